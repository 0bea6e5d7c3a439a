/* A dense array in C order, in the host's byte order. */
#ifndef WS_ARRAY_H
#define WS_ARRAY_H

#include "codegen/support/error.h"
#include "codegen/support/type.h"

#include <stddef.h>

enum { WS_MAX_RANK = 6 };

typedef struct {
    int rank;
    size_t shape[WS_MAX_RANK];
    ws_type type;
    void *data;
    /* What ws_array_free releases: a mapping if `mapped_bytes` is set, else a heap block. NULL if borrowed.
     */
    void *owned;
    size_t mapped_bytes;
} ws_array;

/* Zeroed. */
bool ws_array_create(ws_array *array, int rank, const size_t *shape, ws_type type, ws_error *error);
void ws_array_free(ws_array *array);
size_t ws_array_count(const ws_array *array);

static inline size_t ws_array_bytes(const ws_array *array) {
    return ws_array_count(array) * ws_type_size(array->type);
}

static inline double ws_array_get(const ws_array *array, size_t index) {
    return array->type == WS_FLOAT64 ? ((const double *)array->data)[index]
                                     : ((const float *)array->data)[index];
}

static inline void ws_array_set(ws_array *array, size_t index, double value) {
    if (array->type == WS_FLOAT64)
        ((double *)array->data)[index] = value;
    else
        ((float *)array->data)[index] = (float)value;
}

#endif

/* A dense array in C order, in the host's byte order. */
#ifndef WS_ARRAY_H
#define WS_ARRAY_H

#include "codegen/support/error.h"

#include <stddef.h>

enum { WS_MAX_RANK = 6 };

typedef struct {
    int rank;
    size_t shape[WS_MAX_RANK];
    bool float64;
    void *data;
    /* What ws_array_free releases: a mapping if `mapped_bytes` is set, else a heap block. NULL if borrowed.
     */
    void *owned;
    size_t mapped_bytes;
} ws_array;

/* Zeroed. */
bool ws_array_create(ws_array *array, int rank, const size_t *shape, bool float64, ws_error *error);
void ws_array_free(ws_array *array);
size_t ws_array_count(const ws_array *array);

static inline size_t ws_real_size(bool float64) { return float64 ? sizeof(double) : sizeof(float); }
static inline size_t ws_array_bytes(const ws_array *array) {
    return ws_array_count(array) * ws_real_size(array->float64);
}

static inline double ws_array_get(const ws_array *array, size_t index) {
    return array->float64 ? ((const double *)array->data)[index] : ((const float *)array->data)[index];
}

static inline void ws_array_set(ws_array *array, size_t index, double value) {
    if (array->float64)
        ((double *)array->data)[index] = value;
    else
        ((float *)array->data)[index] = (float)value;
}

#endif

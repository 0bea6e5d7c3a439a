/* A dense array in C order, in the host's byte order, on the host or on a GPU. */
#ifndef WS_ARRAY_H
#define WS_ARRAY_H

#include "codegen/support/type.h"
#include "runtime/device/memory.h"

#include <stddef.h>

enum { WS_MAX_RANK = 6 };

typedef struct {
    int rank;
    size_t shape[WS_MAX_RANK];
    ws_type type;
    void *data;
    /* What ws_array_free releases: the device's memory, a mapping if `mapped_bytes` is set, or else a heap
     * block. NULL if borrowed. */
    void *owned;
    size_t mapped_bytes;
    ws_device *device; /* NULL for the host */
    ws_device *stager; /* if set, `owned` is that GPU's staging memory */
} ws_array;

/* Zeroed. */
bool ws_array_create(ws_array *array, int rank, const size_t *shape, ws_type type, ws_error *error);
/* The same with the rank, shape and type of `like`. A fault becomes the device's, and leaves no data. */
ws_array ws_array_create_on(ws_device *device, ws_array like);
/* The same on the host, not always zeroed, and in the memory that is the fastest to move to and from that
 * device, which may be NULL. The device must outlive it. */
bool ws_array_create_staged(ws_array *array, ws_device *device, ws_array like, ws_error *error);
/* Replaces the array by a copy on the device, or with NULL on the host, unless that can read it where it is.
 */
bool ws_array_move(ws_array *array, ws_device *device, ws_error *error);
/* Brings it to the host, into memory that outlives any device, and does not change if a file is saved again.
 */
bool ws_array_detach(ws_array *array, ws_error *error);
/* Between arrays of one size and type, wherever they lie. It waits for the copy. */
bool ws_array_copy(const ws_array *to, const ws_array *from, ws_error *error);
void ws_array_free(ws_array *array);
size_t ws_array_count(const ws_array *array);

static inline size_t ws_array_bytes(const ws_array *array) {
    return ws_array_count(array) * ws_type_size(array->type);
}

static inline ws_array ws_array_borrow(const ws_array *array) {
    ws_array borrowed = *array;
    borrowed.owned = NULL;
    borrowed.mapped_bytes = 0;
    borrowed.stager = NULL;
    return borrowed;
}

/* These two are for arrays on the host. */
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

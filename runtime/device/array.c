#include "runtime/device/array.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

bool ws_array_create(ws_array *array, int rank, const size_t *shape, ws_type type, ws_error *error) {
    *array = (ws_array){.rank = rank, .type = type};
    double bytes = (double)ws_type_size(type);
    for (int k = 0; k < rank; k++) {
        array->shape[k] = shape[k];
        bytes *= (double)shape[k];
    }
    if (bytes < (double)(SIZE_MAX / 4)) array->owned = calloc(ws_array_bytes(array) + 1, 1);
    array->data = array->owned;
    return array->data || ws_runtime_error(error, "out of memory: an array needs %.3g GB", bytes / 1e9);
}

void ws_array_free(ws_array *array) {
    if (array->mapped_bytes)
        munmap(array->owned, array->mapped_bytes);
    else
        free(array->owned);
    *array = (ws_array){0};
}

size_t ws_array_count(const ws_array *array) {
    size_t count = 1;
    for (int k = 0; k < array->rank; k++) count *= array->shape[k];
    return count;
}

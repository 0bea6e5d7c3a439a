/* The shape of an array: naming it, and changing it. */
#ifndef WS_RESHAPE_H
#define WS_RESHAPE_H

#include "runtime/device/array.h"

typedef struct {
    char text[160];
} ws_shape_text;

/* Such as "500 x 174". */
ws_shape_text ws_shape_name(int rank, const size_t *shape);
/* The number of values, or SIZE_MAX / 64 if there are more. */
size_t ws_shape_count(int rank, const size_t *shape);

/* Axis k becomes what axis order[k] was. On a fault the array is as before. */
bool ws_array_permute(ws_array *array, const int *order, ws_error *error);
bool ws_array_transpose(ws_array *array, ws_error *error);

/* Entry `index` along the first axis, borrowed. */
ws_array ws_array_entry(const ws_array *array, size_t index);

#endif

#include "runtime/io/formats/formats.h"

ws_path ws_shape_name(int rank, const size_t *shape) {
    ws_path name = ws_path_format("%zu", rank ? shape[0] : 1);
    for (int k = 1; k < rank; k++) name = ws_path_format("%s x %zu", name.text, shape[k]);
    return name;
}

size_t ws_shape_count(int rank, const size_t *shape) {
    const size_t most = SIZE_MAX / 64;
    size_t count = 1;
    for (int k = 0; k < rank; k++) count = shape[k] && count > most / shape[k] ? most : count * shape[k];
    return count;
}

/* Copies a plane in tiles, since one side is read or written with a large stride. */
static void copy_plane(const ws_array *from, size_t source, const size_t from_steps[2], ws_array *to,
                       size_t target, size_t to_step, const size_t size[2]) {
    enum { TILE = 32 };
    for (size_t first = 0; first < size[1]; first += TILE) {
        size_t end = first + TILE < size[1] ? first + TILE : size[1];
        for (size_t i = 0; i < size[0]; i++)
            for (size_t j = first; j < end; j++)
                ws_array_set(to, target + i * to_step + j,
                             ws_array_get(from, source + i * from_steps[0] + j * from_steps[1]));
    }
}

bool ws_array_permute(ws_array *array, ws_file_axis *axes, const int *order, ws_error *error) {
    int rank = array->rank, last = rank - 1;
    bool moves = false;
    ws_file_axis old[WS_MAX_RANK];
    memcpy(old, axes, sizeof old);
    for (int k = 0; k < rank; k++) {
        axes[k] = old[order[k]];
        moves |= order[k] != k;
    }
    if (!moves) return true;
    size_t shape[WS_MAX_RANK] = {0}, from[WS_MAX_RANK] = {0};
    int inner = 0; /* the new axis along which the old array is dense */
    for (int k = 0; k < rank; k++) {
        shape[k] = array->shape[order[k]];
        from[k] = ws_shape_count(last - order[k], array->shape + order[k] + 1);
        if (order[k] == last && k != last) inner = k;
    }
    ws_array result;
    if (!ws_array_create(&result, rank, shape, array->type, error)) return false;
    size_t size[2] = {shape[inner], shape[last]}, steps[2] = {from[inner], from[last]};
    size_t count = ws_array_count(array), planes = count ? count / (size[0] * size[1]) : 0;
#pragma omp parallel for if (count > 1 << 22)
    for (size_t plane = 0; plane < planes; plane++) {
        size_t source = 0, target = 0, rest = plane;
        for (int k = last - 1; k >= 0; k--) {
            if (k == inner) continue;
            source += rest % shape[k] * from[k];
            target += rest % shape[k] * ws_shape_count(last - k, shape + k + 1);
            rest /= shape[k];
        }
        copy_plane(array, source, steps, &result, target, ws_shape_count(last - inner, shape + inner + 1),
                   size);
    }
    ws_array_free(array);
    *array = result;
    return true;
}

bool ws_array_transpose(ws_array *array, ws_file_axis *axes, ws_error *error) {
    int order[WS_MAX_RANK] = {0};
    for (int k = 0; k < array->rank; k++) order[k] = array->rank - 1 - k;
    return ws_array_permute(array, axes, order, error);
}

ws_array ws_array_entry(const ws_array *array, size_t index) {
    ws_array entry = {.rank = array->rank - 1, .type = array->type};
    memcpy(entry.shape, array->shape + 1, (size_t)entry.rank * sizeof(size_t));
    entry.data = (char *)array->data + index * ws_array_bytes(&entry);
    return entry;
}

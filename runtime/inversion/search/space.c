#include "runtime/inversion/search/space.h"

#include "codegen/support/hash.h"

#include <math.h>
#include <stdlib.h>

double *ws_new_vectors(ws_space *space, int count) {
    return WS_NEW(&space->arena, double, (size_t)count * space->size);
}

ws_array ws_part_of(const ws_space *space, const double *vector, int k) {
    ws_array part = ws_unknown_shape(&space->problem, 0, 0);
    part.data = (void *)(vector + (size_t)k * space->nodes);
    return part;
}

void ws_gather_gradient(const ws_space *space, ws_variation *gradient, double *vector) {
    for (int k = 0; k < space->count; k++)
        memcpy(vector + (size_t)k * space->nodes, gradient->of[space->ranges[k].material].data,
               space->nodes * sizeof *vector);
    ws_variation_free(gradient);
}

double ws_dot(const ws_space *space, const double *a, const double *b) {
    double sum = 0;
    for (size_t k = 0; k < space->size; k++) sum += a[k] * b[k];
    return sum;
}

uint64_t ws_space_identity(const ws_space *space, uint64_t seed) {
    uint64_t hash = ws_hash(WS_HASH_START + seed, space->start, space->size * sizeof(double));
    for (const ws_range *range = space->ranges; range < space->ranges + space->count; range++)
        hash = ws_hash(ws_hash(hash + (uint64_t)range->material, &range->low, sizeof(double)), &range->high,
                       sizeof(double));
    return ws_hash(hash, space->mask.data, ws_array_bytes(&space->mask));
}

static bool read_mask(ws_space *space, const ws_input *input, ws_error *error) {
    if (!ws_fetch_input(&space->problem, input, &space->mask, error)) return false;
    double *mask = space->mask.data, largest = ws_largest_size(&space->mask);
    for (size_t k = 0; k < space->nodes; k++) {
        if (!(mask[k] >= 0) || isinf(mask[k]))
            return ws_refuse(error, input->place,
                             "the mask holds %g; its values must be finite, and 0 or more", mask[k]);
        mask[k] = sqrt(mask[k]);
    }
    return largest > 0 || ws_refuse(error, input->place, "the mask is 0 everywhere, so no cell could change");
}

static void measure(ws_space *space, int k) {
    const double *values = space->model + (size_t)k * space->nodes, *mask = space->mask.data;
    double low = INFINITY, high = -INFINITY, total = 0, cells = 0;
    for (size_t node = 0; node < space->nodes; node++) {
        if (mask[node] == 0) continue;
        low = fmin(low, values[node]);
        high = fmax(high, values[node]);
        total += fabs(values[node]);
        cells++;
    }
    ws_range *range = &space->ranges[k];
    if (range->low == 0 && range->high == 0) {
        range->low = low - fabs(low) / 4;
        range->high = high + fabs(high) / 4;
    }
    space->scales[k] = total > 0 ? total / cells : range->high > range->low ? range->high - range->low : 1;
}

/* The model is fetched once, since a script's functions are slow. */
static bool read_model(ws_space *space, ws_error *error) {
    ws_problem *problem = &space->problem;
    for (int m = 0; m < problem->equations->material_count; m++) {
        int k = 0;
        while (k < space->count && space->ranges[k].material != m) k++;
        if (k == space->count && !problem->model[m].fetch) continue;
        if (!ws_fetch_input(problem, &problem->model[m], &space->materials[m], error)) return false;
        problem->model[m] = ws_input_lending(&space->materials[m], problem->model[m].place);
        if (k == space->count) continue;
        ws_array part = ws_part_of(space, space->model, k);
        memcpy(part.data, space->materials[m].data, ws_array_bytes(&part));
        ws_array_free(&space->materials[m]);
        space->materials[m] = part;
        measure(space, k);
    }
    memcpy(space->start, space->model, space->size * sizeof(double));
    return true;
}

ws_space *ws_open_space(const ws_problem *problem, const ws_range *ranges, int count, const ws_input *mask,
                        ws_error *error) {
    ws_space *space = calloc(1, sizeof *space);
    if (!space) {
        (void)ws_out_of_memory(error);
        return NULL;
    }
    const int *size = problem->scheme.grid.size;
    space->problem = *problem;
    space->count = count;
    memcpy(space->ranges, ranges, (size_t)count * sizeof *ranges);
    space->nodes = (size_t)size[0] * (size_t)size[1] * (size_t)size[2];
    space->size = space->nodes * (size_t)count;
    space->model = ws_new_vectors(space, 1);
    space->start = ws_new_vectors(space, 1);
    space->line = WS_NEW(&space->arena, double, 2 * (ws_max(ws_max(size[0], size[1]), size[2]) + 1));
    if ((!space->arena.failed || ws_out_of_memory(error)) && read_mask(space, mask, error) &&
        read_model(space, error) && ws_prepare_conditions(space, error))
        return space;
    ws_close_space(space);
    return NULL;
}

void ws_close_space(ws_space *space) {
    if (!space) return;
    for (int m = 0; m < WS_MAX_MATERIALS; m++) ws_array_free(&space->materials[m]);
    ws_array_free(&space->mask);
    ws_arena_free(&space->arena);
    free(space);
}

#include "runtime/inversion/search/space.h"

#include "codegen/support/hash.h"

#include <math.h>
#include <stdlib.h>

double *ws_new_vectors(ws_space *space, int count) {
    return WS_NEW(&space->arena, double, (size_t)count * space->size);
}

ws_array ws_part_of(const ws_space *space, const double *vector, int k) {
    ws_array part = ws_held_shape(&space->portion);
    part.data = (void *)(vector + (size_t)k * space->nodes);
    return part;
}

void ws_gather_gradient(const ws_space *space, ws_variation *gradient, double *vector) {
    for (int k = 0; k < space->count; k++)
        memcpy(vector + (size_t)k * space->nodes, gradient->of[space->ranges[k].material].data,
               space->nodes * sizeof *vector);
    ws_variation_free(gradient);
}

typedef struct {
    const double *a, *b;
} pair;

static double sum_of_products(const void *context, size_t start, size_t count) {
    const pair *p = context;
    double sum = 0;
    for (size_t k = start; k < start + count; k++) sum += p->a[k] * p->b[k];
    return sum;
}

double ws_dot(const ws_space *space, const double *a, const double *b) {
    double sum = 0;
    for (size_t at = 0; at < space->size; at += space->nodes)
        sum += ws_sum_planes(&space->portion, sum_of_products, &(pair){a + at, b + at});
    return sum;
}

double ws_largest_in_part(const ws_space *space, const double *vector, int k) {
    ws_array part = ws_part_of(space, vector, k);
    return ws_largest_of_ranks(&space->portion, ws_largest_size(&part));
}

uint64_t ws_space_identity(const ws_space *space, uint64_t seed) {
    uint64_t hash = WS_HASH_START + seed;
    for (int k = 0; k < space->count; k++) {
        const ws_range *range = &space->ranges[k];
        ws_array start = ws_part_of(space, space->start, k);
        hash = ws_hash_planes(&space->portion, hash + (uint64_t)range->material, &start);
        hash = ws_hash(ws_hash(hash, &range->low, sizeof(double)), &range->high, sizeof(double));
    }
    return ws_hash_planes(&space->portion, hash, &space->mask);
}

static bool read_mask(ws_space *space, const ws_input *input, ws_error *error) {
    if (!ws_fetch_input(&space->portion, input, &space->mask, error)) return false;
    double *mask = space->mask.data;
    for (size_t k = 0; k < space->nodes; k++) {
        if (!(mask[k] >= 0) || isinf(mask[k]))
            return ws_input_error(error, input->place,
                                  "the mask holds %g; its values must be finite, and 0 or more", mask[k]);
        mask[k] = sqrt(mask[k]);
    }
    return ws_largest_of_ranks(&space->portion, ws_largest_size(&space->mask)) != 0 ||
           ws_input_error(error, input->place, "the mask is 0 everywhere, so no cell could change");
}

/* Of `a` where the mask `b` is not 0. */
static double sum_of_sizes(const void *context, size_t start, size_t count) {
    const pair *p = context;
    double sum = 0;
    for (size_t k = start; k < start + count; k++) sum += p->b[k] != 0 ? fabs(p->a[k]) : 0;
    return sum;
}

static double count_unmasked(const void *mask, size_t start, size_t count) {
    double cells = 0;
    for (size_t k = start; k < start + count; k++) cells += ((const double *)mask)[k] != 0;
    return cells;
}

static void measure(ws_space *space, int k) {
    const ws_portion *portion = &space->portion;
    const double *values = space->model + (size_t)k * space->nodes, *mask = space->mask.data;
    double low = INFINITY, high = -INFINITY;
    for (size_t node = 0; node < space->nodes; node++) {
        if (mask[node] == 0) continue;
        low = fmin(low, values[node]);
        high = fmax(high, values[node]);
    }
    low = -ws_largest_of_ranks(portion, -low);
    high = ws_largest_of_ranks(portion, high);
    double total = ws_sum_planes(portion, sum_of_sizes, &(pair){values, mask}),
           cells = ws_sum_planes(portion, count_unmasked, mask);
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
        if (!ws_fetch_input(&space->portion, &problem->model[m], &space->materials[m], error)) return false;
        space->loans[m] = (ws_loan){&space->portion, &space->materials[m]};
        problem->model[m] = ws_input_lending(&space->loans[m], problem->model[m].place);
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

ws_space *ws_open_space(const ws_problem *problem, const ws_portion *portion, const ws_range *ranges,
                        int count, const ws_input *mask, ws_error *error) {
    ws_space *space = calloc(1, sizeof *space);
    if (!space) {
        (void)ws_out_of_memory(error);
        return NULL;
    }
    const int *size = problem->scheme.grid.size;
    space->problem = *problem;
    space->portion = *portion;
    space->count = count;
    memcpy(space->ranges, ranges, (size_t)count * sizeof *ranges);
    space->nodes = (size_t)portion->held.count * portion->plane;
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

#include "runtime/inversion/optimiser/optimiser.h"

double *ws_new_vectors(ws_parameterisation *params, int count) {
    return WS_NEW(&params->arena, double, (size_t)count * params->size);
}

ws_array ws_part_of(const ws_parameterisation *params, const double *vector, int k) {
    ws_array part = ws_held_shape(&params->portion);
    part.data = (void *)(vector + (size_t)k * params->nodes);
    return part;
}

void ws_pack_gradient(const ws_parameterisation *params, ws_variation *gradient, double *vector) {
    for (int k = 0; k < params->count; k++)
        memcpy(vector + (size_t)k * params->nodes, gradient->of[params->bounds[k].material].data,
               params->nodes * sizeof *vector);
    ws_variation_free(gradient);
}

static double share_of_plane(const void *shares, size_t start, size_t count) {
    return ((const double *)shares)[start / count];
}

double ws_dot(const ws_parameterisation *params, const double *a, const double *b) {
    size_t plane = params->portion.plane;
#pragma omp parallel for num_threads(params->threads)
    for (size_t k = 0; k < params->size / plane; k++)
        params->shares[k] = ws_dot_traces(a + k * plane, b + k * plane, plane);
    double sum = 0;
    for (size_t at = 0; at < params->size; at += params->nodes)
        sum += ws_sum_planes(&params->portion, share_of_plane, params->shares + at / plane);
    return sum;
}

double ws_largest_in_part(const ws_parameterisation *params, const double *vector, int k) {
    ws_array part = ws_part_of(params, vector, k);
    return ws_largest_of_ranks(&params->portion, ws_largest_size(&part));
}

uint64_t ws_parameterisation_identity(const ws_parameterisation *params, uint64_t seed) {
    uint64_t hash = WS_HASH_START + seed;
    for (int k = 0; k < params->count; k++) {
        const ws_bounds *range = &params->bounds[k];
        ws_array start = ws_part_of(params, params->start, k);
        hash = ws_hash_planes(&params->portion, hash + (uint64_t)range->material, &start);
        hash = ws_hash(ws_hash(hash, &range->low, sizeof(double)), &range->high, sizeof(double));
    }
    return ws_hash_planes(&params->portion, hash, &params->mask);
}

static bool read_mask(ws_parameterisation *params, const ws_input *input, ws_error *error) {
    if (!ws_fetch_input(&params->portion, input, &params->mask, error)) return false;
    double *mask = params->mask.data;
    for (size_t k = 0; k < params->nodes; k++) {
        if (!(mask[k] >= 0) || isinf(mask[k]))
            return ws_input_error(error, input->place,
                                  "the mask holds %g; its values must be finite, and 0 or more", mask[k]);
        mask[k] = sqrt(mask[k]);
    }
    return ws_largest_of_ranks(&params->portion, ws_largest_size(&params->mask)) != 0 ||
           ws_input_error(error, input->place, "the mask is 0 everywhere, so no cell could change");
}

typedef struct {
    const double *values, *mask;
} masked;

static double sum_of_magnitudes(const void *context, size_t start, size_t count) {
    const masked *p = context;
    double sum = 0;
    for (size_t k = start; k < start + count; k++) sum += p->mask[k] != 0 ? fabs(p->values[k]) : 0;
    return sum;
}

static double count_unmasked(const void *mask, size_t start, size_t count) {
    double cells = 0;
    for (size_t k = start; k < start + count; k++) cells += ((const double *)mask)[k] != 0;
    return cells;
}

static void set_bounds_and_scale(ws_parameterisation *params, int k) {
    const ws_portion *portion = &params->portion;
    const double *values = params->model + (size_t)k * params->nodes, *mask = params->mask.data;
    double low = INFINITY, high = -INFINITY;
    for (size_t node = 0; node < params->nodes; node++) {
        if (mask[node] == 0) continue;
        low = fmin(low, values[node]);
        high = fmax(high, values[node]);
    }
    low = -ws_largest_of_ranks(portion, -low);
    high = ws_largest_of_ranks(portion, high);
    double total = ws_sum_planes(portion, sum_of_magnitudes, &(masked){values, mask}),
           cells = ws_sum_planes(portion, count_unmasked, mask);
    ws_bounds *range = &params->bounds[k];
    if (range->low == 0 && range->high == 0) {
        range->low = low - fabs(low) / 4;
        range->high = high + fabs(high) / 4;
    }
    params->scales[k] = total > 0 ? total / cells : range->high > range->low ? range->high - range->low : 1;
}

/* The model is fetched once, since a script's functions are slow. */
static bool read_model(ws_parameterisation *params, ws_error *error) {
    ws_problem *problem = &params->problem;
    for (int m = 0; m < problem->equations->material_count; m++) {
        int k = 0;
        while (k < params->count && params->bounds[k].material != m) k++;
        if (k == params->count && !problem->model[m].fetch) continue;
        if (!ws_fetch_input(&params->portion, &problem->model[m], &params->materials[m], error)) return false;
        params->loans[m] = (ws_loan){&params->portion, &params->materials[m]};
        problem->model[m] = ws_input_lending(&params->loans[m], problem->model[m].place);
        if (k == params->count) continue;
        ws_array part = ws_part_of(params, params->model, k);
        memcpy(part.data, params->materials[m].data, ws_array_bytes(&part));
        ws_array_free(&params->materials[m]);
        params->materials[m] = part;
        set_bounds_and_scale(params, k);
    }
    memcpy(params->start, params->model, params->size * sizeof(double));
    return true;
}

ws_parameterisation *ws_open_parameterisation(const ws_problem *problem, const ws_portion *portion,
                                              const ws_bounds *bounds, int count, const ws_input *mask,
                                              ws_error *error) {
    ws_parameterisation *params = calloc(1, sizeof *params);
    if (!params) {
        (void)ws_out_of_memory(error);
        return NULL;
    }
    params->problem = *problem;
    params->portion = *portion;
    params->count = count;
    memcpy(params->bounds, bounds, (size_t)count * sizeof *bounds);
    params->nodes = (size_t)portion->held.count * portion->plane;
    params->size = params->nodes * (size_t)count;
    params->model = ws_new_vectors(params, 1);
    params->start = ws_new_vectors(params, 1);
    params->threads = 1;
    params->shares = WS_NEW(&params->arena, double, params->size / portion->plane);
    if ((!params->arena.failed || ws_out_of_memory(error)) && read_mask(params, mask, error) &&
        read_model(params, error) && ws_prepare_conditions(params, error))
        return params;
    ws_close_parameterisation(params);
    return NULL;
}

void ws_prepare_threads(ws_parameterisation *params, const ws_plan *plan) {
    const int *size = params->problem.scheme.grid.size;
    if (params->size > 30000) params->threads = ws_threads_between_steps(plan);
    params->line_room =
        2 * ((size_t)ws_max(ws_max(size[0], size[1]), size[2]) + 1 + WS_MOST_SMOOTHING_RADIUS);
    params->lines = WS_NEW(&params->arena, double, (size_t)params->threads * params->line_room);
}

void ws_close_parameterisation(ws_parameterisation *params) {
    if (!params) return;
    for (int m = 0; m < WS_MAX_MATERIALS; m++) ws_array_free(&params->materials[m]);
    ws_array_free(&params->mask);
    ws_arena_free(&params->arena);
    free(params);
}

/* Along each axis in turn: onto the coarse grid, a Gaussian there, and back by linear interpolation. */
#include "codegen/support/vectorised.h"
#include "runtime/inversion/optimiser/optimiser.h"
#include "runtime/plan/parts.h"

#include <omp.h>

typedef struct {
    int nodes, coarse, radius;
    double ratio; /* of the coarse spacing to the grid's */
    double weights[WS_MOST_SMOOTHING_RADIUS + 1];
    const ws_parameterisation *params;
} line_filter;

static void design(int nodes, double ratio, double deviation, line_filter *filter) {
    filter->nodes = nodes;
    filter->ratio = fmax(ratio, 1);
    filter->coarse = (int)ceil((nodes - 1) / filter->ratio - 1e-9) + 1;
    deviation /= filter->ratio * M_SQRT2; /* it is applied twice, which makes it positive */
    filter->radius = (int)fmin(ceil(3 * deviation), WS_MOST_SMOOTHING_RADIUS);
    double sum = filter->weights[0] = 1;
    for (int k = 1; k <= filter->radius; k++)
        sum += 2 * (filter->weights[k] = exp(-0.5 * (k / deviation) * (k / deviation)));
    for (int k = 0; k <= filter->radius; k++) filter->weights[k] /= sum;
}

static double mirrored(const line_filter *filter, const double *line, int at) {
    int period = 2 * filter->coarse, image = (at % period + period) % period;
    return line[ws_min(image, period - 1 - image)];
}

/* Mirrored at the ends, which keeps it symmetric. `scratch` has room for the radius on both sides. */
WS_VECTORISED static void blur(const line_filter *filter, double *restrict line, double *restrict scratch) {
    int count = filter->coarse;
    double *from = memcpy(scratch + filter->radius, line, (size_t)count * sizeof *line);
    for (int k = 1; k <= filter->radius; k++)
        from[-k] = mirrored(filter, line, -k), from[count - 1 + k] = mirrored(filter, line, count - 1 + k);
    memset(line, 0, (size_t)count * sizeof *line);
    for (int k = -filter->radius; k <= filter->radius; k++) {
        double weight = filter->weights[abs(k)];
#pragma omp simd
        for (int at = 0; at < count; at++) line[at] += weight * from[at + k];
    }
}

static void filter_line(const void *context, double *values, size_t stride) {
    const line_filter *filter = context;
    double *coarse = filter->params->lines + (size_t)omp_get_thread_num() * filter->params->line_room,
           *scratch = coarse + filter->coarse + 1;
    memset(coarse, 0, (size_t)(filter->coarse + 1) * sizeof *coarse);
    for (int node = 0; node < filter->nodes; node++) {
        double at = node / filter->ratio, fraction = at - floor(at),
               value = values[(size_t)node * stride] / filter->ratio;
        coarse[(int)at] += (1 - fraction) * value;
        coarse[(int)at + 1] += fraction * value;
    }
    blur(filter, coarse, scratch);
    blur(filter, coarse, scratch);
    for (int node = 0; node < filter->nodes; node++) {
        double at = node / filter->ratio, fraction = at - floor(at);
        values[(size_t)node * stride] = (1 - fraction) * coarse[(int)at] + fraction * coarse[(int)at + 1];
    }
}

static void apply_mask(const ws_parameterisation *params, bool scaled, double *vector) {
    const double *mask = params->mask.data, *compensation = params->compensation;
#pragma omp parallel for collapse(2) num_threads(params->threads)
    for (int k = 0; k < params->count; k++)
        for (size_t node = 0; node < params->nodes; node++) {
            size_t at = (size_t)k * params->nodes + node;
            vector[at] *=
                mask[node] * (scaled ? params->scales[k] : 1) * (compensation ? compensation[at] : 1);
        }
}

static void smooth(const ws_parameterisation *params, const ws_resolution *resolution, double *vector) {
    const ws_grid *grid = &params->problem.scheme.grid;
    size_t stride = 1;
    for (int axis = WS_FAST; axis >= 0; stride *= (size_t)grid->size[axis--]) {
        line_filter filter;
        filter.params = params;
        design(grid->size[axis], resolution->spacing[axis] / grid->spacing[axis],
               resolution->smoothing[axis] / grid->spacing[axis], &filter);
        if (filter.ratio == 1 && filter.radius == 0) continue;
        if (axis == params->portion.cuts.axis) {
            for (size_t at = 0; at < params->size; at += params->nodes)
                ws_change_lines(&params->portion, vector + at, params->threads, filter_line, &filter);
            continue;
        }
#pragma omp parallel for num_threads(params->threads)
        for (size_t line = 0; line < params->size / (size_t)filter.nodes; line++)
            filter_line(&filter, vector + line / stride * stride * (size_t)filter.nodes + line % stride,
                        stride);
    }
}

void ws_precondition(const ws_parameterisation *params, const ws_resolution *resolution, bool scaled,
                     double *vector) {
    apply_mask(params, scaled, vector);
    smooth(params, resolution, vector);
    apply_mask(params, scaled, vector);
}

static double sum_of_values(const void *values, size_t start, size_t count) {
    double sum = 0;
    for (size_t k = start; k < start + count; k++) sum += ((const double *)values)[k];
    return sum;
}

/* Replaces the squares by their logarithms, relative to each material's mean, and marks the nodes that have
 * one. Logarithms are not ruled by the peaks at sources and receivers. */
static void take_logarithms(const ws_parameterisation *params, double *squares, double *is_lit) {
    for (int material = 0; material < params->count; material++) {
        size_t first = (size_t)material * params->nodes;
        double *own = squares + first, floor = 1e-10 * ws_largest_in_part(params, squares, material);
        for (size_t k = 0; k < params->nodes; k++) {
            is_lit[first + k] = own[k] > floor && ws_array_get(&params->mask, k) != 0;
            own[k] = is_lit[first + k] != 0 ? log(own[k]) : 0;
        }
        double mean = ws_sum_planes(&params->portion, sum_of_values, own) /
                      fmax(ws_sum_planes(&params->portion, sum_of_values, is_lit + first), 1);
        for (size_t k = 0; k < params->nodes; k++) own[k] -= mean * is_lit[first + k];
    }
}

/* The gradient of random residuals is a random field whose variance is the Hessian's diagonal. That holds for
 * any equations, and includes the receivers' side and the mutes. */
bool ws_measure_illumination(ws_parameterisation *params, ws_derivatives *derivatives,
                             const ws_misfit *misfit, ws_error *error) {
    const double water_level = 0.05; /* of the typical illumination */
    double *light = ws_new_vectors(params, 1), *is_lit = ws_new_vectors(params, 1);
    if (params->arena.failed) return ws_out_of_memory(error);
    for (uint64_t seed = 0; seed < 4; seed++) {
        ws_noise noise = {misfit, seed};
        ws_objective objective = ws_noise_objective(&noise);
        ws_variation gradient = {0};
        if (!ws_sum_over_shots(derivatives, &objective, &(double){0}, &gradient, error)) return false;
        ws_pack_gradient(params, &gradient, is_lit);
        for (size_t k = 0; k < params->size; k++) light[k] += is_lit[k] * is_lit[k];
    }
    take_logarithms(params, light, is_lit);
    const ws_limits *limits = ws_limits_of(misfit->plan);
    double wavelength =
        (limits->slowest_speed + limits->fastest_speed) / 2 / ws_dominant_frequency(misfit->plan);
    ws_resolution resolution = {0};
    for (int axis = 0; axis < WS_AXES; axis++)
        resolution.smoothing[axis] =
            ws_axis_used(params->problem.equations->dimensions, axis) *
            (isnormal(wavelength) ? wavelength / 2 : 8 * params->problem.scheme.grid.spacing[axis]);
    smooth(params, &resolution, light);
    smooth(params, &resolution, is_lit);
    for (size_t k = 0; k < params->size; k++)
        light[k] = 1 / sqrt((is_lit[k] > 0 ? exp(light[k] / is_lit[k]) : 0) + water_level);
    params->compensation = light;
    return true;
}

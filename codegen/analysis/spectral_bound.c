#include "codegen/analysis/spectral_bound.h"

#include "codegen/support/vectorised.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ROUNDS = 5, BLOCKS_AT_ONCE = 64 };

ws_factor_peaks ws_plan_peaks(const ws_program *program) {
    ws_factor_peaks peaks = {.total = 1};
    for (int axis = 0; axis < WS_AXES; axis++) {
        peaks.counts[axis] = (program->extents[axis].size + WS_BLOCK_SIDE - 1) / WS_BLOCK_SIDE;
        peaks.total *= (size_t)peaks.counts[axis];
    }
    return peaks;
}

static double larger(double a, double b) { return b > a ? b : a; }

/* From a result to the farthest of its fields, or else of its factors. */
static int reach_along(const ws_patch *patch, int axis, bool to_fields) {
    enum { NOTHING = -1 };
    int reach[WS_MAX_FIELDS + WS_MAX_PATCH_STEPS], most = 0;
    for (int k = 0; k < patch->fields; k++) reach[k] = to_fields ? 0 : NOTHING;
    for (const ws_patch_step *step = patch->steps; step < patch->steps + patch->step_count; step++) {
        int own = reach[step->operand], radius = 0;
        for (int k = 0; step->axis == axis && k < step->count; k++)
            if (step->weights[k] != 0) radius = ws_max(radius, abs(step->first + k));
        own = step->factor >= 0 ? ws_max(own, 0) : own == NOTHING ? own : own + radius;
        reach[step->result] = step->addend >= 0 ? ws_max(own, reach[step->addend]) : own;
        most = ws_max(most, own);
    }
    return most;
}

int ws_reach_of_patch(const ws_patch *patch, int axis) { return reach_along(patch, axis, true); }

/* Gives each block the peaks of its two neighbours along an axis too. `before` has room for a factor's. */
static void spread(const ws_factor_peaks *peaks, double *sizes, int axis, bool periodic, double *before) {
    size_t step = 1;
    for (int later = axis + 1; later < WS_AXES; later++) step *= (size_t)peaks->counts[later];
    size_t line = step * (size_t)peaks->counts[axis], last = line - step;
    memcpy(before, sizes, peaks->total * sizeof *sizes);
    for (const double *end = before + peaks->total; before < end; before += line, sizes += line) {
        for (size_t k = 0; k < last; k++) sizes[k] = larger(sizes[k], before[k + step]);
        for (size_t k = 0; k < last; k++) sizes[k + step] = larger(sizes[k + step], before[k]);
        for (size_t k = 0; periodic && k < step; k++) {
            sizes[k] = larger(sizes[k], before[last + k]);
            sizes[last + k] = larger(sizes[last + k], before[k]);
        }
    }
}

static bool spread_over_reach(const ws_program *program, const ws_patch *patch, ws_factor_peaks *peaks) {
    double *before = malloc(peaks->total * sizeof *before);
    bool ok = before;
    for (int axis = 0; ok && axis < WS_AXES; axis++) {
        bool periodic = program->extents[axis].period;
        /* The last block of a periodic axis may hold a single cell of the period. */
        int times = (reach_along(patch, axis, false) + WS_BLOCK_SIDE - 1) / WS_BLOCK_SIDE + periodic;
        for (int k = 0; peaks->counts[axis] > 1 && k < times * patch->factor_count; k++)
            spread(peaks, peaks->sizes + (size_t)(k / times) * peaks->total, axis, periodic, before);
    }
    free(before);
    return ok;
}

typedef double block_values[BLOCKS_AT_ONCE];

WS_VECTORISED static void apply_step(const ws_patch_step *step, const double *factor, int count,
                                     block_values *arrays) {
    block_values scale = {0}, sum = {0};
    double weight = 0;
    for (int k = 0; k < step->count; k++) weight += fabs(step->weights[k]);
    if (factor) memcpy(scale, factor, (size_t)count * sizeof *scale);
    for (int k = 0; !factor && k < BLOCKS_AT_ONCE; k++) scale[k] = weight;
    if (step->addend >= 0) memcpy(sum, arrays[step->addend], sizeof sum);
    for (int k = 0; k < BLOCKS_AT_ONCE; k++) sum[k] += scale[k] * arrays[step->operand][k];
    memcpy(arrays[step->result], sum, sizeof sum);
}

static bool is_bounded(const ws_spectral_bound *bound, int field, double result) {
    return result <= bound->squared_frequency * bound->vector[field] && result < INFINITY;
}

/* Gives the most that each field of the vector can become anywhere. */
static void try_vector(const ws_patch *patch, const ws_factor_peaks *peaks, ws_spectral_bound *bound,
                       double *most, block_values *arrays) {
    for (int f = 0; f < patch->fields; f++) {
        most[f] = 0;
        for (int k = 0; k < BLOCKS_AT_ONCE; k++) arrays[f][k] = bound->vector[f];
    }
    bound->unproved_count = 0;
    for (size_t first = 0; first < peaks->total; first += BLOCKS_AT_ONCE) {
        int count = peaks->total - first < BLOCKS_AT_ONCE ? (int)(peaks->total - first) : BLOCKS_AT_ONCE;
        for (const ws_patch_step *step = patch->steps; step < patch->steps + patch->step_count; step++)
            apply_step(step,
                       step->factor < 0 ? NULL : peaks->sizes + (size_t)step->factor * peaks->total + first,
                       count, arrays);
        for (int k = 0; k < count; k++) {
            bool is_unproved = false;
            for (int f = 0; f < patch->fields; f++) {
                double result = patch->outputs[f] < 0 ? 0 : arrays[patch->outputs[f]][k];
                most[f] = larger(most[f], result);
                is_unproved |= !is_bounded(bound, f, result);
            }
            bound->unproved_count += bound->is_unproved[first + (size_t)k] = is_unproved;
        }
    }
}

bool ws_bound_blocks(const ws_program *program, const ws_patch *patch, ws_factor_peaks *peaks,
                     ws_spectral_bound *bound) {
    block_values *arrays = malloc((size_t)patch->array_count * sizeof *arrays);
    double most[WS_MAX_FIELDS];
    for (int f = 0; f < patch->fields; f++) bound->vector[f] = 1;
    bool ok = arrays && spread_over_reach(program, patch, peaks);
    /* Any positive vector gives a bound, and power iteration leads to the best. */
    for (int round = 1; ok; round++) {
        try_vector(patch, peaks, bound, most, arrays);
        if (!bound->unproved_count || round == MOST_ROUNDS) break;
        for (int f = 0; f < patch->fields; f++)
            bound->vector[f] = most[f] / bound->squared_frequency + 1e-3 * bound->vector[f];
    }
    free(arrays);
    return ok;
}

bool ws_bound_cells(const ws_patch *patch, const ws_spectral_bound *bound, const int *size, const int *margin,
                    double *factors, double *arrays) {
    int cells = size[0] * size[1] * size[2];
    for (int k = 0; k < patch->factor_count * cells; k++) factors[k] = fabs(factors[k]);
    for (int f = 0; f < patch->fields; f++)
        for (int k = 0; k < cells; k++) arrays[f * cells + k] = bound->vector[f];
    ws_apply_patch(patch, size, factors, arrays, true);
    bool bounded = true;
    for (int f = 0; f < patch->fields; f++)
        for (int x = margin[0]; x < size[0] - margin[0]; x++)
            for (int y = margin[1]; y < size[1] - margin[1]; y++)
                for (int z = margin[2]; z < size[2] - margin[2]; z++)
                    bounded &= is_bounded(bound, f, arrays[f * cells + (x * size[1] + y) * size[2] + z]);
    return bounded;
}

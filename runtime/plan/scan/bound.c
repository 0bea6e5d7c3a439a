/* Bounds the spectrum of a new model, at a small share of what finding the limit costs. */
#include "runtime/plan/scan/scan.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

/* Blocks in which the peaks prove nothing are checked cell by cell, in groups. */
typedef struct {
    const ws_scan *scan;
    const ws_factor_peaks *peaks;
    const ws_spectral_bound *bound;
    int side, counts[WS_AXES], reach[WS_AXES];
} groups;

/* The box around a group's unproved blocks. False if it has none. */
static bool find_unproved(const groups *g, int64_t group, ws_box *open) {
    const int *counts = g->peaks->counts;
    ws_box all;
    for (int axis = WS_FAST; axis >= 0; group /= g->counts[axis--]) {
        all.low[axis] = (int)(group % g->counts[axis]) * g->side;
        all.high[axis] = ws_min(all.low[axis] + g->side, counts[axis]);
    }
    *open = (ws_box){{INT_MAX, INT_MAX, INT_MAX}, {0}};
    int at[WS_AXES];
    for (at[0] = all.low[0]; at[0] < all.high[0]; at[0]++)
        for (at[1] = all.low[1]; at[1] < all.high[1]; at[1]++)
            for (at[2] = all.low[2]; at[2] < all.high[2]; at[2]++) {
                bool is_unproved =
                    g->bound->is_unproved[((int64_t)at[0] * counts[1] + at[1]) * counts[2] + at[2]];
                for (int axis = 0; is_unproved && axis < WS_AXES; axis++) {
                    open->low[axis] = ws_min(open->low[axis], at[axis]);
                    open->high[axis] = ws_max(open->high[axis], at[axis] + 1);
                }
            }
    return open->high[0] > 0;
}

static bool bound_group(const groups *g, int64_t group) {
    ws_box open;
    if (!find_unproved(g, group, &open)) return true;
    int first[WS_AXES], size[WS_AXES];
    for (int axis = 0; axis < WS_AXES; axis++) {
        /* A closure is stable where the wall's materials would be if they went on, so cells past it count
         * too. */
        int box = g->scan->compilation->descriptor.size[axis], reach = g->reach[axis],
            end = open.high[axis] * WS_BLOCK_SIDE;
        first[axis] = (open.low[axis] ? open.low[axis] * WS_BLOCK_SIDE : -reach) - reach;
        size[axis] = (end < box ? end : box + reach) + reach - first[axis];
    }
    double *factors,
        *arrays = size[WS_FAST] <= WS_SPAN ? ws_load_patch(g->scan, first, size, &factors) : NULL;
    bool bounded = arrays && ws_bound_cells(&g->scan->compilation->formulas->patch, g->bound, size, g->reach,
                                            factors, arrays);
    free(arrays);
    return bounded;
}

static bool bound_unproved_blocks(const ws_scan *scan, const ws_factor_peaks *peaks,
                                  const ws_spectral_bound *bound) {
    groups g = {.scan = scan,
                .peaks = peaks,
                .bound = bound,
                .side = scan->compilation->descriptor.dimensions < 3 ? 5 : 2};
    int64_t count = 1;
    double work = (double)bound->unproved_count / pow(g.side, scan->compilation->descriptor.dimensions);
    for (int axis = 0; axis < WS_AXES; axis++) {
        count *= g.counts[axis] = (peaks->counts[axis] + g.side - 1) / g.side;
        g.reach[axis] = ws_reach_of_patch(&scan->compilation->formulas->patch, axis);
        if (ws_axis_used(scan->compilation->descriptor.dimensions, axis))
            work *= g.side * WS_BLOCK_SIDE + 2 * g.reach[axis];
    }
    /* Past this many cells, the scan is the quicker. */
    if (work > fmax(WS_FEW_CELLS, scan->compilation->descriptor.cells / 2)) return false;
    bool bounded = true;
#pragma omp parallel for schedule(dynamic) reduction(&& : bounded) num_threads(work > WS_FEW_CELLS ? scan->threads : 1)
    for (int64_t group = 0; group < count; group++) bounded = bounded && bound_group(&g, group);
    return bounded;
}

bool ws_is_within_bound(const ws_scan *scan, ws_factor_peaks *peaks) {
    const ws_compilation *c = scan->compilation;
    const ws_patch *patch = &c->formulas->patch;
    if (c->system) return false;
    if (!c->symbol || !patch->fields) return !c->symbol;
    ws_spectral_bound bound = {.squared_frequency =
                                   pow(2 / (scan->materials->dt * c->program->frequency_gain), 2),
                               .is_unproved = malloc(peaks->total)};
    bool is_within = bound.is_unproved && ws_bound_blocks(c->program, patch, peaks, &bound);
    if (is_within && bound.unproved_count) {
        ws_materials on_host;
        ws_error error;
        is_within = ws_materials_on(NULL, scan->materials, &on_host, &error) &&
                    bound_unproved_blocks(&(ws_scan){c, &on_host, .threads = scan->threads}, peaks, &bound);
        ws_release_materials(&on_host);
    }
    free(bound.is_unproved);
    return is_within;
}

/* Proves a step stable for a new model, at a small share of what finding the limit costs. */
#include "runtime/plan/internal.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

/* Blocks that are left open are looked at cell by cell, in groups. */
typedef struct {
    const ws_plan *plan;
    const ws_model *model;
    const ws_factor_peaks *peaks;
    const ws_ceiling *ceiling;
    int side, counts[WS_AXES], reach[WS_AXES];
} groups;

/* The blocks that hold a group's open ones. False if it has none. */
static bool find_open(const groups *g, int64_t group, ws_box *open) {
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
                bool is_open = g->ceiling->is_open[((int64_t)at[0] * counts[1] + at[1]) * counts[2] + at[2]];
                for (int axis = 0; is_open && axis < WS_AXES; axis++) {
                    open->low[axis] = ws_min(open->low[axis], at[axis]);
                    open->high[axis] = ws_max(open->high[axis], at[axis] + 1);
                }
            }
    return open->high[0] > 0;
}

static bool clear_group(const groups *g, int64_t group) {
    ws_box open;
    if (!find_open(g, group, &open)) return true;
    int first[WS_AXES], size[WS_AXES];
    for (int axis = 0; axis < WS_AXES; axis++) {
        /* A closure is stable where the wall's materials would be if they went on, so cells past it count
         * too. */
        int box = g->plan->descriptor.size[axis], reach = g->reach[axis],
            end = open.high[axis] * WS_BLOCK_SIDE;
        first[axis] = (open.low[axis] ? open.low[axis] * WS_BLOCK_SIDE : -reach) - reach;
        size[axis] = (end < box ? end : box + reach) + reach - first[axis];
    }
    double *factors,
        *arrays = size[WS_FAST] <= WS_SPAN ? ws_load_patch(g->plan, g->model, first, size, &factors) : NULL;
    bool cleared =
        arrays && ws_clear_cells(&g->plan->formulas.patch, g->ceiling, size, g->reach, factors, arrays);
    free(arrays);
    return cleared;
}

static bool clear_open_blocks(const ws_plan *plan, const ws_model *model, const ws_factor_peaks *peaks,
                              const ws_ceiling *ceiling) {
    groups g = {.plan = plan,
                .model = model,
                .peaks = peaks,
                .ceiling = ceiling,
                .side = plan->job.dimensions < 3 ? 5 : 2};
    int64_t count = 1;
    double work = (double)ceiling->open_count / pow(g.side, plan->job.dimensions);
    for (int axis = 0; axis < WS_AXES; axis++) {
        count *= g.counts[axis] = (peaks->counts[axis] + g.side - 1) / g.side;
        g.reach[axis] = ws_reach_of_patch(&plan->formulas.patch, axis);
        if (ws_axis_used(plan->job.dimensions, axis)) work *= g.side * WS_BLOCK_SIDE + 2 * g.reach[axis];
    }
    /* Past this many cells, the survey is the quicker. */
    if (work > fmax(WS_FEW_CELLS, plan->job.cells / 2)) return false;
    bool cleared = true;
#pragma omp parallel for schedule(dynamic) reduction(&& : cleared) num_threads(work > WS_FEW_CELLS ? plan->report.threads : 1)
    for (int64_t group = 0; group < count; group++) cleared = cleared && clear_group(&g, group);
    return cleared;
}

bool ws_prove_stable(const ws_plan *plan, const ws_model *model, ws_factor_peaks *peaks) {
    const ws_patch *patch = &plan->formulas.patch;
    if (!plan->has_symbol || !patch->fields) return !plan->has_symbol;
    ws_ceiling ceiling = {.squared_frequency = 4 / (plan->job.dt * plan->job.dt),
                          .is_open = malloc(peaks->total)};
    bool proven = ceiling.is_open && ws_clear_blocks(plan->program, patch, peaks, &ceiling) &&
                  (!ceiling.open_count || (model && clear_open_blocks(plan, model, peaks, &ceiling)));
    free(ceiling.is_open);
    return proven;
}

/* Receivers for a problem that has none. */
#include "runtime/workbench/compare/comparison.h"

static const ws_point *lattice(const ws_problem *problem, const ws_grid *grid, int *count, ws_arena *arena) {
    int dimensions = problem->equations->dimensions, along = dimensions == 1 ? 31 : dimensions == 2 ? 7 : 3;
    *count = dimensions == 1 ? along : dimensions == 2 ? along * along : along * along * along;
    ws_point *points = WS_NEW(arena, ws_point, *count);
    for (int k = 0; points && k < *count; k++)
        for (int axis = 0, rest = k; axis < WS_AXES; axis++) {
            if (!ws_axis_used(dimensions, axis)) continue;
            int64_t node = (int64_t)(grid->size[axis] - 1) * (rest % along + 1) / (along + 1);
            points[k].at[axis] = grid->origin[axis] + (double)node * grid->spacing[axis];
            rest /= along;
        }
    return points;
}

bool ws_add_receivers(ws_problem *problem, const ws_grid *grid, ws_arena *arena) {
    ws_shot *shots = WS_NEW(arena, ws_shot, problem->shot_count);
    ws_quantity *record = WS_NEW(arena, ws_quantity, problem->final_count + 1);
    int count;
    const ws_point *points = lattice(problem, grid, &count, arena);
    if (!shots || !record || !points) return false;
    for (int k = 0; k < problem->shot_count; k++) {
        shots[k] = problem->shots[k];
        shots[k].receivers = points;
        shots[k].receiver_count = count;
        shots[k].gauges = NULL;
    }
    record[0].index = problem->equations->statements[0].field;
    for (int k = 0; k < problem->final_count; k++) record[k].index = problem->final[k];
    bool by_snapshots = !problem->final_count && problem->snapshots.count;
    problem->shots = shots;
    problem->record = by_snapshots ? problem->snapshots.quantities : record;
    problem->record_count = by_snapshots ? problem->snapshots.count : ws_max(problem->final_count, 1);
    return true;
}

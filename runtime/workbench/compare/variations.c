/* Problems made from a user's, for measuring it. */
#include "runtime/workbench/compare/comparison.h"

static const ws_point *lattice(const ws_problem *problem, int *count, ws_arena *arena) {
    const ws_grid *grid = &problem->scheme.grid;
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

bool ws_add_receivers(ws_problem *problem, ws_arena *arena) {
    ws_shot *shots = WS_NEW(arena, ws_shot, problem->shot_count);
    ws_quantity *record = WS_NEW(arena, ws_quantity, problem->final_count + 1);
    int count;
    const ws_point *points = lattice(problem, &count, arena);
    if (!shots || !record || !points) return false;
    for (int k = 0; k < problem->shot_count; k++) {
        shots[k] = problem->shots[k];
        shots[k].receivers = points;
        shots[k].receiver_count = count;
    }
    record[0].index = problem->equations->statements[0].field;
    for (int k = 0; k < problem->final_count; k++) record[k].index = problem->final[k];
    bool by_snapshots = !problem->final_count && problem->snapshots.count;
    problem->shots = shots;
    problem->record = by_snapshots ? problem->snapshots.quantities : record;
    problem->record_count = by_snapshots ? problem->snapshots.count : ws_max(problem->final_count, 1);
    return true;
}

const char *ws_why_not_refinable(const ws_problem *problem) {
    const ws_equations *equations = problem->equations;
    if (equations->form == WS_FORM_NEXT) return "a Next stencil belongs to its grid";
    for (const ws_node *node = equations->graph.nodes; node < equations->graph.nodes + equations->graph.count;
         node++)
        if (node->offset[0] || node->offset[1] || node->offset[2]) return "the equations read neighbours";
    for (int f = 0; f < equations->field_count; f++)
        if (problem->initial[f].fetch) return "the initial fields are known only on this grid";
    for (int k = 0; k < 2 * WS_AXES; k++)
        if (ws_axis_used(equations->dimensions, k / 2) &&
            problem->scheme.sides[k / 2][k % 2].kind == WS_SIDE_ZERO)
            return "a \"zero\" side lies beyond the last node, so it would move";
    return NULL;
}

typedef struct {
    ws_input coarse;
    int coarse_size[WS_AXES], size[WS_AXES], times;
    int dimensions;
    ws_grid grid; /* the finer */
} refiner;

/* Linear between nodes, as the scheme's own averages are. Only a periodic axis goes on past its last node. */
static double value_between(const refiner *r, const ws_array *coarse, const int *node) {
    double sum = 0;
    for (int corner = 0; corner < 1 << WS_AXES; corner++) {
        double weight = 1;
        size_t at = 0;
        for (int axis = 0; axis < WS_AXES; axis++) {
            int beyond = corner >> axis & 1;
            double share = (double)(node[axis] % r->times) / r->times;
            weight *= beyond ? share : 1 - share;
            at = at * (size_t)r->coarse_size[axis] +
                 (size_t)((node[axis] / r->times + beyond) % r->coarse_size[axis]);
        }
        if (weight > 0) sum += weight * ws_array_get(coarse, at);
    }
    return sum;
}

/* A function is taken where the node lies, as the coarser runs take it. */
static bool sample_at(const refiner *r, const int *node, double *value) {
    double point[WS_AXES], *next = point;
    for (int axis = 0; axis < WS_AXES; axis++)
        if (ws_axis_used(r->dimensions, axis))
            *next++ = r->grid.origin[axis] + node[axis] * r->grid.spacing[axis];
    return r->coarse.sample && r->coarse.sample(r->coarse.sample_context, point, 1, value);
}

static bool fetch_refined(void *context, ws_array *values, ws_error *error) {
    const refiner *r = context;
    ws_auto_array coarse = {0};
    size_t shape[WS_AXES] = {(size_t)r->size[0], (size_t)r->size[1], (size_t)r->size[2]};
    bool ok = ws_fetch_on_host(&r->coarse, 0, 0, &coarse, error) &&
              ws_array_create(values, WS_AXES, shape, WS_FLOAT64, error);
    for (size_t k = 0; ok && k < shape[0] * shape[1] * shape[2]; k++) {
        int node[WS_AXES] = {(int)(k / shape[2] / shape[1]), (int)(k / shape[2] % shape[1]),
                             (int)(k % shape[2])};
        double value;
        ws_array_set(values, k, sample_at(r, node, &value) ? value : value_between(r, &coarse, node));
    }
    return ok;
}

bool ws_refine_grid(ws_problem *problem, int times, ws_arena *arena) {
    ws_grid *grid = &problem->scheme.grid;
    refiner shape = {.times = times, .dimensions = problem->equations->dimensions};
    for (int axis = 0; axis < WS_AXES; axis++) {
        ws_side *sides = problem->scheme.sides[axis];
        int ends = sides[WS_LOW].kind != WS_SIDE_PERIODIC;
        shape.coarse_size[axis] = grid->size[axis];
        shape.size[axis] = grid->size[axis] = (grid->size[axis] - ends) * times + ends;
        if (ws_axis_used(problem->equations->dimensions, axis)) grid->spacing[axis] /= times;
        sides[WS_LOW].cells *= times;
        sides[WS_HIGH].cells *= times;
    }
    shape.grid = *grid;
    for (int k = problem->equations->material_count + 1; k >= 0; k--) {
        ws_input *input = k > 1 ? &problem->model[k - 2] : k ? &problem->topography : &problem->seafloor;
        if (k == 1) shape.size[WS_FAST] = shape.coarse_size[WS_FAST] = 1;
        if (!input->fetch) continue;
        refiner *r = WS_NEW(arena, refiner, 1);
        if (!r) return false;
        *r = shape;
        r->coarse = *input;
        *input = (ws_input){.fetch = fetch_refined,
                            .context = r,
                            .place = input->place,
                            .sample = input->sample,
                            .sample_context = input->sample_context};
    }
    return true;
}

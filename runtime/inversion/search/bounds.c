/* Keeps models inside their bounds and the equations' conditions, and plans for the worst of them. */
#include "runtime/inversion/derivatives/gauge.h"
#include "runtime/inversion/search/space.h"
#include "runtime/plan/flatten.h"
#include "runtime/plan/internal.h"

#include <math.h>
#include <string.h>

bool ws_prepare_conditions(ws_space *space, ws_error *error) {
    const ws_equations *equations = space->problem.equations;
    /* A condition on anything but one node's materials is left to the plan, which refuses the whole model. */
    uint64_t on_one_node = WS_BIT(WS_CONSTANT) | WS_BIT(WS_MATERIAL) | (WS_BIT(WS_FMA) - WS_BIT(WS_NEG));
    ws_graph graph;
    ws_expr all = WS_ONE;
    bool ok = ws_graph_copy(&graph, &equations->graph);
    for (int c = 0; ok && c < equations->condition_count; c++) {
        const ws_condition *condition = &equations->conditions[c];
        if (!condition->only_warns && !ws_contains(&graph, condition->holds, ~on_one_node))
            all = ws_where(&graph, condition->holds, all, WS_ZERO);
    }
    ok = ok && ws_flatten(&graph, &all, 1, &space->arena, &space->conditions) && !graph.failed;
    ws_graph_free(&graph);
    if (ok) space->registers = WS_NEW(&space->arena, double, space->conditions.register_count *WS_SPAN);
    return space->registers || ws_out_of_memory(error);
}

typedef struct {
    const ws_space *space;
    size_t node;
} node_reader;

static void read_nodes(void *context, const ws_node *leaf, int count, double *values) {
    const node_reader *reader = context;
    const double *material = reader->space->materials[leaf->index].data;
    if (material)
        memcpy(values, material + reader->node, (size_t)count * sizeof *values);
    else
        ws_fill_span(values, count, reader->space->problem.model[leaf->index].constant);
}

static void take_back_bad_cells(ws_space *space, const double *from) {
    for (size_t first = 0; first < space->nodes; first += WS_SPAN) {
        size_t count = space->nodes - first < WS_SPAN ? space->nodes - first : WS_SPAN;
        ws_run_formula(&space->conditions, space->registers, (int)count, read_nodes,
                       &(node_reader){space, first});
        const double *holds = ws_formula_result(&space->conditions, space->registers, 0);
        for (size_t k = 0; k < count; k++)
            for (size_t at = first + k; holds[k] == 0 && at < space->size; at += space->nodes)
                space->model[at] = from[at];
    }
}

void ws_move_model(ws_space *space, const double *from, double length, const double *direction) {
    for (size_t at = 0; at < space->size; at++) {
        const ws_range *range = &space->ranges[at / space->nodes];
        space->model[at] = direction[at] == 0
                               ? from[at]
                               : fmin(fmax(from[at] + length * direction[at], range->low), range->high);
    }
    take_back_bad_cells(space, from);
}

void ws_drop_bound_cells(const ws_space *space, const double *gradient, double *vector) {
    for (size_t at = 0; at < space->size; at++) {
        const ws_range *range = &space->ranges[at / space->nodes];
        if (gradient[at] > 0 ? space->model[at] <= range->low
                             : gradient[at] < 0 && space->model[at] >= range->high)
            vector[at] = 0;
    }
}

static bool check_start(const ws_space *space, ws_plan *gauge, ws_error *error) {
    const int *size = space->problem.scheme.grid.size;
    for (size_t at = 0; at < space->size; at++) {
        const ws_range *range = &space->ranges[at / space->nodes];
        size_t number = at % space->nodes;
        /* A model that was saved on a bound has been rounded. */
        double value = space->model[at], slack = 1e-7 * fabs(value);
        if (ws_array_get(&space->mask, number) == 0 ||
            (value >= range->low - slack && value <= range->high + slack))
            continue;
        number += (size_t)space->portion.held.first * space->portion.plane;
        size_t row = number / (size_t)size[2];
        int node[] = {(int)(row / (size_t)size[1]), (int)(row % (size_t)size[1]),
                      (int)(number % (size_t)size[2])};
        return ws_input_error(
            error, range->place,
            "%s = %g in %s, outside its bounds of %g to %g; widen them, or make the mask 0 there",
            space->problem.equations->materials[range->material].name, value,
            ws_describe_node(gauge, node).text, range->low, range->high);
    }
    return true;
}

/* The fastest waves are taken to lie at a corner of the bounds. A model that beats them is backed off from.
 */
static bool gauge_corners(ws_space *space, ws_plan *gauge, ws_error *error) {
    enum { MOST_BITS = 8 };
    bool ok = true;
    for (unsigned corner = 0; ok && corner < 1U << ws_min(space->count, MOST_BITS); corner++) {
        for (size_t at = 0; at < space->size; at++) {
            size_t k = at / space->nodes;
            if (ws_array_get(&space->mask, at % space->nodes) != 0)
                space->model[at] = corner >> k % MOST_BITS & 1 ? space->ranges[k].high : space->ranges[k].low;
        }
        take_back_bad_cells(space, space->start);
        ok = ws_gauge_also(gauge, error) || error->status == WS_BAD_INPUT;
    }
    memcpy(space->model, space->start, space->size * sizeof(double));
    return ok;
}

bool ws_plan_for_bounds(ws_space *space, const ws_observer *observer, ws_error *error) {
    ws_plan *gauge = ws_open_gauge(&space->problem, &space->portion, error);
    bool ok = gauge && ws_all_ok(&space->portion, check_start(space, gauge, error), error) &&
              gauge_corners(space, gauge, error) && ws_settle_gauge(gauge, error);
    if (ok) {
        const ws_report *report = ws_plan_report(gauge);
        gauge->settings.observer = *observer;
        if (report->stable_dt > 0 && report->dt > report->stable_dt)
            ws_warn(gauge, space->problem.time.place,
                    "dt = %g s is above the limit of %.5g s at the bounds, so the fastest models cannot be "
                    "reached; leave dt out, or narrow the bounds",
                    report->dt, report->stable_dt);
        ws_copy_tuning(gauge, &space->problem);
    }
    ws_plan_free(gauge);
    return ok;
}

/* Keeps models inside their bounds and the equations' conditions, and plans for the worst of them. */
#include "runtime/inversion/optimiser/optimiser.h"

bool ws_prepare_conditions(ws_parameterisation *params, ws_error *error) {
    const ws_equations *equations = params->problem.equations;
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
    ok = ok && ws_flatten(&graph, &all, 1, &params->arena, &params->conditions) && !graph.failed;
    ws_graph_free(&graph);
    if (ok) params->registers = WS_NEW(&params->arena, double, params->conditions.register_count *WS_SPAN);
    return params->registers || ws_out_of_memory(error);
}

typedef struct {
    const ws_parameterisation *params;
    size_t node;
} node_reader;

static void read_nodes(void *context, const ws_node *leaf, int count, double *values) {
    const node_reader *reader = context;
    const double *material = reader->params->materials[leaf->index].data;
    if (material)
        memcpy(values, material + reader->node, (size_t)count * sizeof *values);
    else
        ws_fill_span(values, count, reader->params->problem.model[leaf->index].constant);
}

static void restore_invalid_cells(ws_parameterisation *params, const double *from) {
    for (size_t first = 0; first < params->nodes; first += WS_SPAN) {
        size_t count = params->nodes - first < WS_SPAN ? params->nodes - first : WS_SPAN;
        ws_run_formula(&params->conditions, params->registers, (int)count, read_nodes,
                       &(node_reader){params, first});
        const double *holds = ws_formula_result(&params->conditions, params->registers, 0);
        for (size_t k = 0; k < count; k++)
            for (size_t at = first + k; holds[k] == 0 && at < params->size; at += params->nodes)
                params->model[at] = from[at];
    }
}

void ws_step_model(ws_parameterisation *params, const double *from, double length, const double *direction) {
#pragma omp parallel for num_threads(params->threads)
    for (size_t at = 0; at < params->size; at++) {
        const ws_bounds *range = &params->bounds[at / params->nodes];
        params->model[at] = direction[at] == 0
                                ? from[at]
                                : fmin(fmax(from[at] + length * direction[at], range->low), range->high);
    }
    restore_invalid_cells(params, from);
}

void ws_zero_active_bounds(const ws_parameterisation *params, const double *gradient, double *vector) {
#pragma omp parallel for num_threads(params->threads)
    for (size_t at = 0; at < params->size; at++) {
        const ws_bounds *range = &params->bounds[at / params->nodes];
        if (gradient[at] > 0 ? params->model[at] <= range->low
                             : gradient[at] < 0 && params->model[at] >= range->high)
            vector[at] = 0;
    }
}

static bool check_start(const ws_parameterisation *params, const ws_plan *plan, ws_error *error) {
    const int *size = params->problem.scheme.grid.size;
    for (size_t at = 0; at < params->size; at++) {
        const ws_bounds *range = &params->bounds[at / params->nodes];
        size_t number = at % params->nodes;
        /* A model that was saved on a bound has been rounded. */
        double value = params->model[at], slack = 1e-7 * fabs(value);
        if (ws_array_get(&params->mask, number) == 0 ||
            (value >= range->low - slack && value <= range->high + slack))
            continue;
        number += (size_t)params->portion.held.first * params->portion.plane;
        size_t row = number / (size_t)size[2];
        int node[] = {(int)(row / (size_t)size[1]), (int)(row % (size_t)size[1]),
                      (int)(number % (size_t)size[2])};
        return ws_input_error(
            error, range->place,
            "%s = %g in %s, outside its bounds of %g to %g; widen them, or make the mask 0 there",
            params->problem.equations->materials[range->material].name, value,
            ws_describe_node(ws_compilation_of(plan), node).text, range->low, range->high);
    }
    return true;
}

/* The fastest waves are taken to lie at a corner of the bounds. The line search avoids faster models. */
static bool scan_corners(ws_parameterisation *params, ws_plan *plan, ws_limits *worst, ws_error *error) {
    enum { MOST_BITS = 8 };
    bool ok = true;
    for (unsigned corner = 0; ok && corner < 1U << ws_min(params->count, MOST_BITS); corner++) {
        for (size_t at = 0; at < params->size; at++) {
            size_t k = at / params->nodes;
            if (ws_array_get(&params->mask, at % params->nodes) != 0)
                params->model[at] =
                    corner >> k % MOST_BITS & 1 ? params->bounds[k].high : params->bounds[k].low;
        }
        restore_invalid_cells(params, params->start);
        ws_limits limits;
        if (!ws_scan_plan(plan, &limits, error)) {
            ok = error->status == WS_BAD_INPUT;
            continue;
        }
        if (limits.stable_dt > 0) worst->stable_dt = fmin(worst->stable_dt, limits.stable_dt);
        worst->fastest_speed = fmax(worst->fastest_speed, limits.fastest_speed);
    }
    memcpy(params->model, params->start, params->size * sizeof(double));
    return ok;
}

bool ws_plan_for_bounds(ws_parameterisation *params, const ws_settings *settings, ws_error *error) {
    ws_settings own = {WS_REFERENCE, settings->threads, .without_kernels = true};
    if (params->portion.communicator) {
        own.plan_on_ranks = settings->plan_on_ranks;
        own.split = WS_SPLIT_DOMAIN;
        own.communicator = settings->communicator;
        own.portion = &params->portion;
    }
    ws_plan *plan = ws_plan_create(&params->problem, &own, error);
    if (!plan) return false;
    ws_limits worst = *ws_limits_of(plan);
    worst.cpml_may_grow |= worst.has_several_waves; /* a uniform solid will not stay so */
    bool ok = ws_all_ok(&params->portion, check_start(params, plan, error), error) &&
              scan_corners(params, plan, &worst, error);
    ws_plan_free(plan);
    own.limits = &worst;
    if (!ok || !(plan = ws_plan_create(&params->problem, &own, error))) return false;
    if (worst.stable_dt > 0 && ws_plan_report(plan)->dt > worst.stable_dt)
        ws_warn(&settings->observer, params->problem.time.place,
                "dt = %g s is above the limit of %.5g s at the bounds, so the fastest models cannot be "
                "reached; leave dt out, or narrow the bounds",
                ws_plan_report(plan)->dt, worst.stable_dt);
    ws_fix_discretisation(plan, &params->problem);
    ws_plan_free(plan);
    return true;
}

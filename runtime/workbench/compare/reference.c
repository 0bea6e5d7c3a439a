/* The converged answer: a high order in float64, with the step's error taken out. Interfaces and surfaces
 * make errors that no order removes, so a model with any gets a finer grid. A second, worse run tells how far
 * the answer can be trusted. */
#include "runtime/workbench/compare/comparison.h"

/* Samples past the end, so that the last ones are interpolated from both sides. */
enum { SPARE_SAMPLES = 5, ORDER_AT_INTERFACES = 8 };

const char *ws_why_not_refinable(const ws_problem *problem) {
    const ws_equations *equations = problem->equations;
    bool reads_neighbours = false, knows_spacing = false;
    for (const ws_node *node = equations->graph.nodes; node < equations->graph.nodes + equations->graph.count;
         node++) {
        reads_neighbours |= node->offset[0] || node->offset[1] || node->offset[2];
        knows_spacing |= node->op == WS_SPACING;
    }
    if (!ws_has_time_error(problem)) return "a Next stencil that does not read dt belongs to its grid";
    return reads_neighbours && !knows_spacing ? "the equations read neighbours, but not their spacing" : NULL;
}

static bool is_member(const ws_comparison *c, int first, int k) {
    return c->sweep->variants[k].same_options == k && c->results[k].physics == c->results[first].physics;
}

/* The variants that share a reference. */
typedef struct {
    int first, finest, coarsest, highest_order;
    ws_time time; /* the shortest step and sample, and the longest run */
} group;

static group find_group(const ws_comparison *c, int first) {
    group g = {first, first, first, .time = {.dt = INFINITY, .sample = INFINITY}};
    for (int k = first; k < c->sweep->count; k++) {
        const ws_variant_result *result = &c->results[k];
        if (!is_member(c, first, k)) continue;
        if (result->spacing < c->results[g.finest].spacing) g.finest = k;
        if (result->spacing > c->results[g.coarsest].spacing) g.coarsest = k;
        g.highest_order = ws_max(g.highest_order, result->scheme.order);
        g.time.dt = fmin(g.time.dt, result->report.dt);
        g.time.sample = fmin(g.time.sample, result->report.sample);
        g.time.duration = fmax(g.time.duration, result->duration);
    }
    return g;
}

/* An `absorb` stands for an open side, so its echo is an error. A sponge is taken as it is, unless the
 * variants differ in it. */
static void thicken_layers(const ws_comparison *c, const group *g, ws_scheme *scheme) {
    const ws_variant_result *finest = &c->results[g->finest];
    for (int k = g->first; k < c->sweep->count; k++)
        for (int n = 0;
             n < 2 * WS_AXES && is_member(c, g->first, k) && c->results[k].spacing == finest->spacing; n++) {
            const ws_side *own = &c->results[k].scheme.sides[n / 2][n % 2],
                          *base = &finest->scheme.sides[n / 2][n % 2];
            ws_side *side = &scheme->sides[n / 2][n % 2];
            bool differs =
                own->cells != base->cells || own->speed != base->speed || own->frequency != base->frequency;
            if (!differs && side->kind != WS_SIDE_ABSORB) continue;
            side->cells = ws_max(ws_max(side->cells, 20), 2 * ws_max(own->cells, base->cells));
            /* A C-PML lets through a little of the waves below the frequency that it is tuned for. */
            side->speed = 0;
            side->frequency = side->kind == WS_SIDE_ABSORB ? finest->frequency / 4 : 0;
        }
}

static bool load_reference(ws_comparison *c, const group *g, int refinement, ws_problem *problem,
                           ws_error *error) {
    ws_trial t;
    if (!ws_load_trial(c, g->finest, refinement, &t, error)) return false;
    *problem = t.problem;
    problem->scheme.type = WS_FLOAT64;
    problem->scheme.stores_float16 = false;
    problem->scheme.weights = (ws_weights){0};
    problem->scheme.plain_interfaces = false;
    problem->time = g->time;
    problem->time.duration += SPARE_SAMPLES * g->time.sample;
    problem->time.place = t.given->time.place;
    thicken_layers(c, g, &problem->scheme);
    return true;
}

/* Lowers the order, since a small grid may be too short for wide stencils, and the step until it is stable.
 * Gives the cell updates of one run, or 0 on a fault. */
static double fit_scheme(const ws_comparison *c, const group *g, int refinement, ws_problem *problem,
                         ws_error *error) {
    ws_settings settings = ws_quiet_settings(c);
    /* No order's limit is below 0.4 of another's, but a Next stencil may diffuse. */
    double given = problem->time.dt, share = problem->equations->form == WS_FORM_NEXT ? refinement : 1;
    if (ws_has_time_error(problem)) problem->time.dt *= 0.4 / (refinement * share);
    for (; problem->scheme.order >= 2; problem->scheme.order -= 2) {
        ws_auto_plan *plan = ws_plan_without_kernels(problem, &settings, error);
        if (!plan) continue;
        const ws_report *report = ws_plan_report(plan);
        if (report->stable_dt > 0) problem->time.dt = fmin(given / 2, 0.8 * report->stable_dt);
        return report->cells * problem->shot_count * fmax(g->time.duration / problem->time.dt, 1);
    }
    return 0;
}

/* Receivers beside a source are those that the coarsest grid has there. */
static ws_problem on_coarsest(const ws_comparison *c, const group *g, const ws_problem *problem) {
    ws_problem coarsest = *problem;
    coarsest.scheme.grid = c->results[g->coarsest].scheme.grid;
    return coarsest;
}

/* The error at interfaces falls with the square of the spacing, whatever the order. */
static bool find_uncertainty(ws_comparison *c, const group *g, ws_problem *problem, const ws_recording *first,
                             const ws_recording *limit, ws_reference_info *info, ws_error *error) {
    bool by_grid = info->has_interfaces && info->refinement > 1;
    ws_time time = problem->time;
    if (by_grid && !load_reference(c, g, 1, problem, error)) return false;
    problem->scheme.order = by_grid ? info->order : ws_max(info->order - 4, 2);
    problem->time = time;
    ws_auto_recording worse = {0};
    if (!ws_record_traces(c, *problem, &worse, error)) return false;
    ws_problem coarsest = on_coarsest(c, g, problem);
    info->uncertainty = ws_worst_trace_error(&coarsest, &worse, first).error;
    if (by_grid) info->uncertainty /= info->refinement * info->refinement - 1;
    /* What extrapolation leaves is of the next order. */
    info->uncertainty += pow(ws_worst_trace_error(&coarsest, first, limit).error, 2) +
                         (time.dispersion == WS_KEEP_DISPERSION ? 0 : WS_REMOVAL_ERROR);
    return true;
}

/* The pictures show every variant where the first is worst. */
static bool keep_shown(ws_comparison *c, int k, const ws_problem *problem, const ws_recording *exact,
                       ws_trace_error worst) {
    ws_variant_result *result = &c->results[k];
    if (k == 0) {
        const char *unit = ws_quantity_unit(problem->equations, problem->record[worst.quantity]);
        c->shown = worst;
        c->shown_name = ws_arena_format(
            &c->arena, "%s", ws_quantity_name(problem->equations, problem->record[worst.quantity]));
        c->shown_unit = unit ? ws_arena_format(&c->arena, "%s", unit) : NULL;
    }
    if (c->shown.quantity >= exact->quantities || c->shown.receiver >= exact->receivers) return true;
    const ws_recording *sources[WS_SHOWN_TRACES] = {&result->as_given, &result->without_step, exact};
    for (int n = 0; n < WS_SHOWN_TRACES; n++) {
        if (!(result->shown[n] = WS_NEW(&c->arena, double, exact->samples))) return false;
        memcpy(result->shown[n], ws_trace_of(sources[n], c->shown.quantity, c->shown.receiver),
               (size_t)exact->samples * sizeof(double));
    }
    return true;
}

static bool measure(ws_comparison *c, int k, const ws_problem *problem, const ws_recording *reference,
                    ws_error *error) {
    ws_variant_result *result = &c->results[k];
    ws_auto_recording exact = {0};
    if (!ws_resample(reference, &result->as_given, &exact, error)) return false;
    ws_trace_error worst = ws_worst_trace_error(problem, &result->as_given, &exact);
    result->measured = true;
    result->reference = c->reference_count;
    result->total = worst.error;
    result->space = ws_worst_trace_error(problem, &result->without_step, &exact).error;
    result->time = ws_has_time_error(problem)
                       ? ws_worst_trace_error(problem, &result->as_given, &result->without_step).error
                       : NAN;
    return keep_shown(c, k, problem, &exact, worst) || ws_out_of_memory(error);
}

/* Gives its cell updates, or 0 on a fault. */
static double try_reference(ws_comparison *c, const group *g, ws_reference_info *info, ws_error *error) {
    ws_problem problem;
    if (!load_reference(c, g, info->refinement, &problem, error)) return 0;
    problem.scheme.order = info->has_interfaces && info->refinement > 1
                               ? ws_max(g->highest_order, ORDER_AT_INTERFACES)
                               : WS_MAX_ORDER;
    double updates = 3 * fit_scheme(c, g, info->refinement, &problem, error);
    if (updates == 0) return 0;
    ws_reduce_time_error(&problem, c->results[g->finest].frequency);
    info->order = problem.scheme.order;
    info->spacing = c->results[g->finest].spacing / info->refinement;
    info->dt = problem.time.dt / (info->extrapolated ? 2 : 1);
    ws_note(&c->observer,
            "Running the reference: order %d on a spacing of %s m, with %s times the cell updates of the "
            "finest run",
            info->order, ws_digits(info->spacing, 4).text,
            ws_digits(updates / c->results[g->finest].updates, 2).text);
    ws_auto_recording first = {0}, limit = {0}, saved = {0};
    bool ok = ws_record_limit(c, problem, &first, &limit, error) &&
              find_uncertainty(c, g, &problem, &first, &limit, info, error);
    ws_problem coarsest = on_coarsest(c, g, &problem);
    for (int k = g->first; ok && k < c->sweep->count; k++)
        ok = !is_member(c, g->first, k) || measure(c, k, &coarsest, &limit, error);
    ok = ok && ws_resample(&limit, &c->results[g->finest].as_given, &saved, error) &&
         ws_save_traces(c, g->first, true, &problem, &saved, error);
    return ok ? updates : 0;
}

static ws_reference_info describe(const ws_problem *problem) {
    ws_reference_info info = {.extrapolated = ws_has_time_error(problem),
                              .has_interfaces = ws_has_terrain(problem),
                              .obstacle = ws_why_not_refinable(problem)};
    for (int n = 0; n < 2 * WS_AXES; n++) {
        ws_side_kind kind = problem->scheme.sides[n / 2][n % 2].kind;
        info.has_interfaces |= kind == WS_SIDE_FREE || kind == WS_SIDE_FIXED;
        info.has_zero_side |= kind == WS_SIDE_ZERO && ws_axis_used(problem->equations->dimensions, n / 2);
    }
    for (int m = 0; m < problem->equations->material_count; m++)
        info.has_interfaces |= problem->model[m].fetch != NULL;
    return info;
}

/* Whether the reference is too unsure for the best of the variants. */
static bool is_too_unsure(const ws_comparison *c, const group *g, const ws_reference_info *info) {
    const double good_enough = 1e-3;
    double least = INFINITY;
    for (int k = g->first; k < c->sweep->count; k++)
        if (is_member(c, g->first, k)) least = fmin(least, c->results[k].space);
    return info->uncertainty > fmax(least / 2, good_enough);
}

bool ws_measure_against_reference(ws_comparison *c, int first, ws_error *error) {
    /* The cell updates that take a few seconds, and about a minute. */
    const double cheap = 1e9, affordable = 1e10;
    group g = find_group(c, first);
    ws_trial t;
    if (!ws_load_trial(c, g.finest, 1, &t, error)) return false;
    int dimensions = t.given->equations->dimensions;
    ws_reference_info *info = &c->references[c->reference_count];
    *info = describe(t.given);
    info->first = first;
    info->finest = g.finest;
    bool chooses = !c->refinement && !info->obstacle;
    /* Only an odd refinement leaves the contacts of an array midway between nodes. */
    int finer = c->results[g.finest].has_arrays ? 3 : 2;
    /* Its runs take about five times the steps that the finer grid alone would need. */
    double finer_still = 5 * c->results[g.finest].updates * pow(finer + 2, dimensions + 1);
    info->refinement = !chooses || !info->has_interfaces ? ws_max(c->refinement, 1)
                       : finer_still < cheap             ? finer + 2
                                                         : finer;
    double updates = try_reference(c, &g, info, error);
    int next = info->refinement == 1 ? finer : finer + 2;
    if (updates > 0 && chooses && next > info->refinement && is_too_unsure(c, &g, info) &&
        (next == finer || finer_still < affordable)) {
        info->refinement = next;
        updates = try_reference(c, &g, info, error);
    }
    c->reference_count++;
    for (int k = first; k < c->sweep->count; k++) {
        if (!is_member(c, first, k)) continue;
        ws_free_recording(&c->results[k].as_given);
        ws_free_recording(&c->results[k].without_step);
    }
    return updates > 0 || ws_name_run_in_error(info->refinement > 1
                                                   ? "the reference, whose finer grid --refine 1 does without"
                                                   : "the reference",
                                               error);
}

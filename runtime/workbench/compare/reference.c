/* The converged answer: the highest order in float64, with the step's error taken out. A run four orders
 * lower tells how far it can be trusted, and a finer grid follows if that is not far enough. */
#include "runtime/workbench/compare/comparison.h"

/* Samples past the end, so that the last ones are interpolated from both sides. */
enum { SPARE_SAMPLES = 5 };

/* False for a plain stencil that does not read dt. */
static bool has_time_error(const ws_problem *problem) {
    const ws_equations *equations = problem->equations;
    bool reads_dt = false;
    for (int k = 0; k < equations->statement_count; k++)
        reads_dt |= ws_contains(&equations->graph, equations->statements[k].right, WS_BIT(WS_DT));
    return equations->form != WS_FORM_NEXT || reads_dt;
}

/* Warnings were given for the user's own problem already. */
static ws_settings quiet_settings(const ws_comparison *c) {
    return (ws_settings){.backend = c->request->untimed.backend,
                         .threads = c->request->untimed.threads,
                         .device = c->request->untimed.device,
                         .observer = {.progress = c->observer.progress, .context = c->observer.context}};
}

bool ws_record_at(const ws_comparison *c, ws_problem problem, ws_time time, ws_recording *recording,
                  ws_error *error) {
    ws_settings settings = quiet_settings(c);
    problem.time = time;
    problem.snapshots.count = problem.final_count = 0;
    ws_auto_plan *plan = ws_plan_create(&problem, &settings, error);
    return plan && ws_record_run(plan, recording, NULL, error);
}

/* Leapfrog's error falls with the square of the step. Of a plain stencil's, only the first power is sure. */
static void extrapolate(const ws_problem *problem, const ws_recording *half, ws_recording *quarter) {
    double share = problem->equations->form == WS_FORM_NEXT ? 1 : 1.0 / 3;
    for (size_t k = 0; k < (size_t)half->quantities * (size_t)half->receivers * (size_t)half->samples; k++)
        quarter->values[k] += share * (quarter->values[k] - half->values[k]);
}

/* `time` has the step to start from; `first` gets the run at half of it. */
static bool record_limit(const ws_comparison *c, const ws_problem *problem, ws_time time, ws_recording *first,
                         ws_recording *limit, ws_error *error) {
    if (!has_time_error(problem))
        return ws_record_at(c, *problem, time, first, error) && ws_resample(first, first, limit, error);
    time.dt /= 2;
    if (!ws_record_at(c, *problem, time, first, error)) return false;
    time.dt /= 2;
    if (!ws_record_at(c, *problem, time, limit, error)) return false;
    extrapolate(problem, first, limit);
    return true;
}

bool ws_record_without_step(const ws_comparison *c, const ws_problem *problem, ws_time time,
                            ws_recording *recording, ws_error *error) {
    ws_auto_recording first = {0};
    return record_limit(c, problem, time, &first, recording, error);
}

static bool is_member(const ws_comparison *c, int first, int k) {
    return c->request->variants[k].same_options == k && c->results[k].physics == c->results[first].physics;
}

/* The shortest step and sample of the variants, and the longest run. Where their layers differ, that is what
 * is being compared, so the reference gets thicker ones. */
static void cover_variants(const ws_comparison *c, int first, ws_problem *problem) {
    ws_time *time = &problem->time;
    *time = (ws_time){.dt = INFINITY, .sample = INFINITY, .place = time->place};
    for (int k = first; k < c->request->count; k++) {
        const ws_variant_result *result = &c->results[k];
        if (!is_member(c, first, k)) continue;
        time->dt = fmin(time->dt, result->report.dt);
        time->sample = fmin(time->sample, result->report.sample);
        time->duration = fmax(time->duration, result->duration);
        for (int n = 0; n < 2 * WS_AXES; n++) {
            const ws_side *own = &result->sides[n / 2][n % 2], *base = &c->results[first].sides[n / 2][n % 2];
            ws_side *side = &problem->scheme.sides[n / 2][n % 2];
            if (own->cells == base->cells && own->speed == base->speed && own->frequency == base->frequency)
                continue;
            side->cells = ws_max(side->cells, 2 * ws_max(own->cells, base->cells));
            side->speed = side->frequency = 0;
        }
    }
    time->duration += SPARE_SAMPLES * time->sample;
}

/* A small grid may be too short for the widest stencils. */
static bool choose_order(const ws_comparison *c, ws_problem *problem, ws_error *error) {
    ws_settings settings = quiet_settings(c);
    for (problem->scheme.order = WS_MAX_ORDER; problem->scheme.order >= 2; problem->scheme.order -= 2) {
        ws_compilation *compilation = ws_compile_problem(problem, &settings, error);
        bool compiles = compilation != NULL;
        ws_free_compilation(compilation);
        if (compiles) return true;
    }
    return false;
}

/* No order's limit is below 0.4 of another's, and the first run takes half of this step. */
static double stable_step(const ws_comparison *c, int first, double dt) {
    for (int k = first; k < c->request->count; k++)
        if (is_member(c, first, k) && c->results[k].report.stable_dt > 0)
            dt = fmin(dt, 0.8 * c->results[k].report.stable_dt);
    return dt;
}

static bool record_reference(ws_comparison *c, int first, const ws_problem *given, ws_reference_info *info,
                             ws_recording *reference, ws_error *error) {
    ws_problem problem = *given;
    problem.scheme.type = WS_FLOAT64;
    problem.scheme.weights = (ws_weights){0};
    cover_variants(c, first, &problem);
    problem.time.dt = stable_step(c, first, problem.time.dt) / info->refinement;
    if (info->refinement > 1 && !ws_refine_grid(&problem, info->refinement, &c->arena))
        return ws_out_of_memory(error);
    if (!choose_order(c, &problem, error)) return false;
    info->order = problem.scheme.order;
    info->extrapolated = has_time_error(given);
    info->dt = problem.time.dt / (info->extrapolated ? 4 : 1);
    ws_note(&c->observer, "Running the reference%s", info->refinement > 1 ? ", on a finer grid" : "");

    ws_auto_recording highest = {0}, lower = {0};
    if (!record_limit(c, &problem, problem.time, &highest, reference, error)) return false;
    problem.scheme.order = ws_max(info->order - 4, 2);
    if (info->extrapolated) problem.time.dt /= 2;
    if (!ws_record_at(c, problem, problem.time, &lower, error)) return false;
    info->uncertainty = ws_worst_trace_error(given, &lower, &highest).misfit;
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
    result->total = worst.misfit;
    result->space = ws_worst_trace_error(problem, &result->without_step, &exact).misfit;
    result->time = has_time_error(problem)
                       ? ws_worst_trace_error(problem, &result->as_given, &result->without_step).misfit
                       : NAN;
    return keep_shown(c, k, problem, &exact, worst) || ws_out_of_memory(error);
}

static bool try_reference(ws_comparison *c, int first, const ws_problem *problem, ws_reference_info *info,
                          double *least, ws_error *error) {
    ws_auto_recording reference = {0};
    if (!record_reference(c, first, problem, info, &reference, error))
        return ws_name_run_in_error("the reference", error);
    for (int k = first; k < c->request->count; k++) {
        if (!is_member(c, first, k)) continue;
        if (!measure(c, k, problem, &reference, error)) return false;
        *least = fmin(*least, c->results[k].space);
    }
    return true;
}

bool ws_measure_against_reference(ws_comparison *c, int first, const ws_problem *problem, ws_error *error) {
    const double good_enough = 1e-3;
    ws_reference_info *info = &c->references[c->reference_count];
    *info = (ws_reference_info){.refinement = ws_max(c->request->refinement, 1)};
    for (int n = 0; n < 2 * WS_AXES; n++)
        info->hides_errors |= problem->scheme.sides[n / 2][n % 2].kind == WS_SIDE_FREE;
    for (int m = 0; m < problem->equations->material_count; m++)
        info->hides_errors |= problem->model[m].fetch != NULL;
    info->hides_errors &= !ws_why_not_refinable(problem);
    double least = INFINITY;
    bool ok = try_reference(c, first, problem, info, &least, error);
    if (ok && !c->request->refinement && info->uncertainty > fmax(least / 2, good_enough) &&
        !ws_why_not_refinable(problem)) {
        info->refinement = 2;
        ok = try_reference(c, first, problem, info, &least, error);
    }
    c->reference_count++;
    for (int k = first; k < c->request->count; k++) {
        if (!is_member(c, first, k)) continue;
        ws_free_recording(&c->results[k].as_given);
        ws_free_recording(&c->results[k].without_step);
    }
    return ok;
}

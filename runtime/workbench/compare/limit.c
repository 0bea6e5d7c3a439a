/* A problem's traces as its step goes to 0. */
#include "runtime/workbench/compare/comparison.h"

static bool reads_dt(const ws_equations *equations) {
    bool reads = false;
    for (int k = 0; k < equations->statement_count; k++)
        reads |= ws_contains(&equations->graph, equations->statements[k].right, WS_BIT(WS_DT));
    return reads;
}

bool ws_has_time_error(const ws_problem *problem) {
    return problem->equations->form != WS_FORM_NEXT || reads_dt(problem->equations);
}

ws_settings ws_quiet_settings(const ws_comparison *c) {
    return (ws_settings){.backend = c->sweep->untimed.backend,
                         .threads = c->sweep->untimed.threads,
                         .device = c->sweep->untimed.device,
                         .observer = {.progress = c->observer.progress, .context = c->observer.context}};
}

bool ws_record_traces(const ws_comparison *c, ws_problem problem, ws_recording *recording, ws_error *error) {
    ws_settings settings = ws_quiet_settings(c);
    problem.snapshots.count = problem.final_count = 0;
    ws_auto_plan *plan = ws_plan_create(&problem, &settings, error);
    return plan && ws_record_run(plan, recording, NULL, error);
}

/* Extrapolation leaves about an eighth of the square of the phase error. Removing the step's error first
 * makes that far less, but has a small error of its own. */
void ws_reduce_time_error(ws_problem *problem, double frequency) {
    double top = 2 * M_PI * WS_BAND_TOP * frequency,
           phase = top * problem->time.duration * pow(top * problem->time.dt, 2) / 24;
    bool pays = phase * phase / 8 > 10 * WS_REMOVAL_ERROR && !reads_dt(problem->equations) &&
                problem->equations->method == WS_LEAPFROG;
    problem->time.dispersion = pays ? WS_REMOVE_IF_LINEAR : WS_KEEP_DISPERSION;
}

/* Leapfrog's error falls with the square of the step, and Runge-Kutta's with its fourth power. Of a plain
 * stencil's, only the first power is sure. */
static void extrapolate(const ws_problem *problem, const ws_recording *first, ws_recording *second) {
    double share = problem->equations->form == WS_FORM_NEXT ? 1
                   : problem->equations->method == WS_RK4   ? 1.0 / 15
                                                            : 1.0 / 3;
    for (size_t k = 0; k < (size_t)first->quantities * (size_t)first->receivers * (size_t)first->samples; k++)
        second->values[k] += share * (second->values[k] - first->values[k]);
}

bool ws_record_limit(const ws_comparison *c, ws_problem problem, ws_recording *first, ws_recording *limit,
                     ws_error *error) {
    if (!ws_record_traces(c, problem, first, error)) return false;
    if (!ws_has_time_error(&problem)) return ws_resample(first, first, limit, error);
    problem.time.dt /= 2;
    if (!ws_record_traces(c, problem, limit, error)) return false;
    extrapolate(&problem, first, limit);
    return true;
}

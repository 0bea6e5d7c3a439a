/* Checks every variant, times each, and then has them measured. */
#include "runtime/output/folder.h"
#include "runtime/workbench/compare/comparison.h"

bool ws_name_run_in_error(const char *run, ws_error *error) {
    ws_error_set(error, error->status, WS_NOWHERE, "%s (in %s)", error->message, run);
    return false;
}

typedef struct {
    ws_problem problem; /* with receivers, if it is to be measured */
    const ws_problem *given;
    ws_settings settings;
} loaded;

static bool measures_accuracy(const ws_compare_request *request) {
    return request->count == 1 || request->variants[request->count - 1].same_options != 0;
}

static bool load(ws_comparison *c, int k, loaded *l, ws_error *error) {
    if (!c->request->load(c->request->context, k, &l->given, &l->settings, error)) return false;
    c->observer = l->settings.observer;
    l->problem = *l->given;
    if (l->given->record_count || !measures_accuracy(c->request)) return true;
    c->own_receivers = true;
    return ws_add_receivers(&l->problem, &c->arena) || ws_out_of_memory(error);
}

/* Finds every fault that can be found before anything runs. */
static bool check_variant(ws_comparison *c, int k, ws_error *error) {
    loaded l;
    if (!load(c, k, &l, error)) return false;
    const char *obstacle = c->request->refinement > 1 ? ws_why_not_refinable(l.given) : NULL;
    if (obstacle)
        return ws_input_error(error, l.given->place, "the reference cannot have a finer grid: %s", obstacle);
    if (c->request->variants[k].same_options != k) l.settings.observer.warning = NULL;
    l.settings.observer.note = NULL;
    ws_variant_result *result = &c->results[k];
    ws_auto_plan *plan = ws_plan_without_kernels(l.given, &l.settings, error);
    if (!plan || !ws_choose_schedule(plan, error)) return false;
    const ws_report *report = ws_plan_report(plan);
    result->bytes = ws_bytes_needed(plan, ws_schedule_of(plan));
    result->updates = (double)ws_job_of(plan)->total_steps * l.given->shot_count;
    result->duration = (report->samples - 1) * report->sample;
    memcpy(result->sides, l.given->scheme.sides, sizeof result->sides);
    if (k == 0) c->wavelet_seconds = fmax(result->duration, report->dt);
    return ws_physics_identity(&l.problem, c->wavelet_seconds, &result->physics, error);
}

/* The least of a few timings, where one is too short to trust. Waiting for the compiler does not count. */
static bool time_variant(const loaded *l, ws_variant_result *result, ws_error *error) {
    enum { MOST_RUNS = 5 };
    const double enough_seconds = 0.5, long_seconds = 5;
    ws_auto_plan *plan = ws_plan_create(l->given, &l->settings, error);
    if (!plan) return false;
    ws_await_optimised(plan, NULL);
    double began = ws_now(), setup = ws_plan_report(plan)->seconds.setup;
    result->stepping_seconds = result->wall_seconds = INFINITY;
    for (int run = 0; run < MOST_RUNS && ws_now() - began < (run < 2 ? long_seconds : enough_seconds);
         run++) {
        double start = ws_now();
        if (!ws_record_run(plan, &result->as_given, &result->bits, error)) return false;
        result->wall_seconds = fmin(result->wall_seconds, setup + ws_now() - start);
        result->stepping_seconds = fmin(result->stepping_seconds, ws_plan_report(plan)->seconds.stepping);
    }
    result->report = *ws_plan_report(plan);
    result->updates *= ws_plan_report(plan)->cells;
    return true;
}

static bool run_variant(ws_comparison *c, int k, ws_error *error) {
    loaded l;
    if (!load(c, k, &l, error)) return false;
    ws_note(&c->observer, "Running %s", c->request->variants[k].label);
    l.settings.observer.note = l.settings.observer.warning = NULL;
    ws_variant_result *result = &c->results[k];
    if (!time_variant(&l, result, error)) return false;
    if (!measures_accuracy(c->request) || c->request->variants[k].same_options != k) {
        ws_free_recording(&result->as_given);
        return true;
    }
    ws_time time = {result->duration, result->report.dt, result->report.sample, .place = l.given->time.place};
    return (l.given->record_count || ws_record_at(c, l.problem, time, &result->as_given, error)) &&
           ws_record_without_step(c, &l.problem, time, &result->without_step, error);
}

static bool for_each_variant(ws_comparison *c, bool (*act)(ws_comparison *, int, ws_error *),
                             ws_error *error) {
    for (int k = 0; k < c->request->count; k++)
        if (!act(c, k, error))
            return c->request->count > 1 && ws_name_run_in_error(c->request->variants[k].label, error);
    return true;
}

static bool measure_all(ws_comparison *c, ws_error *error) {
    for (int k = 0; k < c->request->count; k++) {
        loaded l;
        if (c->results[k].measured || c->request->variants[k].same_options != k) continue;
        if (!load(c, k, &l, error) || !ws_measure_against_reference(c, k, &l.problem, error)) return false;
    }
    return true;
}

bool ws_compare_variants(const ws_compare_request *request, ws_presentation presentation, ws_text *report,
                         ws_error *error) {
    if (request->refinement && !measures_accuracy(request))
        return ws_input_error(error, WS_NOWHERE,
                              "--refine is for the reference, and runs that differ only in threads, back "
                              "ends or schedules need none");
    ws_comparison c = {.request = request};
    c.results = WS_NEW(&c.arena, ws_variant_result, request->count);
    c.references = WS_NEW(&c.arena, ws_reference_info, request->count);
    bool ok = (c.results && c.references) || ws_out_of_memory(error);
    ok = ok && for_each_variant(&c, check_variant, error) &&
         ws_claim_pictures(presentation, ws_comparison_pictures, error);
    if (ok) ok = for_each_variant(&c, run_variant, error);
    if (ok && measures_accuracy(request)) ok = measure_all(&c, error);
    if (ok && presentation.pictures) ok = ws_draw_comparison(&c, presentation, error);
    if (ok && presentation.json)
        ok = ws_json_print(ws_comparison_json(&c), report, error);
    else if (ok)
        ws_tabulate_comparison(&c, report);
    for (int k = 0; c.results && k < request->count; k++) {
        ws_free_recording(&c.results[k].as_given);
        ws_free_recording(&c.results[k].without_step);
    }
    ws_arena_free(&c.arena);
    return ok;
}

/* Checks every variant, times each, and then has them measured. */
#include "runtime/output/folder.h"
#include "runtime/workbench/compare/comparison.h"

static bool measures_accuracy(const ws_sweep *sweep) {
    return sweep->count == 1 || sweep->variants[sweep->count - 1].same_options != 0;
}

static int first_spacing(const ws_sweep *sweep, int k) {
    for (const ws_swept_option *option = sweep->options; option < sweep->options + sweep->option_count;
         option++)
        if (strcmp(option->name, "spacing") == 0)
            return k - k / option->stride % option->count * option->stride;
    return k;
}

bool ws_load_trial(ws_comparison *c, int k, int refinement, ws_trial *trial, ws_error *error) {
    ws_loaded_variant loaded;
    if (!c->sweep->load(c->sweep->context, k, refinement, &loaded, error)) return false;
    *trial = (ws_trial){*loaded.problem, loaded.problem, loaded.settings};
    c->observer = loaded.settings.observer;
    ws_variant_result *result = &c->results[k];
    if (refinement == 1) result->scheme = trial->given->scheme;
    result->same_problem = loaded.overrides_spacing ? first_spacing(c->sweep, k) : k;
    if (trial->given->record_count || !measures_accuracy(c->sweep)) return true;
    c->own_receivers = true;
    return ws_add_receivers(&trial->problem, &c->results[result->same_problem].scheme.grid, &c->arena) ||
           ws_out_of_memory(error);
}

/* Finds every fault that can be found before anything runs. */
static bool check_variant(ws_comparison *c, int k, ws_error *error) {
    ws_trial t;
    if (!ws_load_trial(c, k, 1, &t, error)) return false;
    const char *obstacle = c->refinement > 1 ? ws_why_not_refinable(t.given) : NULL;
    if (obstacle)
        return ws_input_error(error, t.given->place, "the reference cannot have a finer grid: %s", obstacle);
    bool is_first = c->sweep->variants[k].same_options == k;
    if (!is_first) t.settings.observer.warning = NULL;
    t.settings.observer.note = NULL;
    ws_variant_result *result = &c->results[k];
    ws_auto_plan *plan = ws_plan_without_kernels(t.given, &t.settings, error);
    if (!plan || !ws_choose_schedule(plan, error)) return false;
    const ws_report *report = ws_plan_report(plan);
    result->frequency = ws_dominant_frequency(plan);
    result->bytes = ws_bytes_needed(plan, ws_schedule_of(plan));
    result->updates = (double)ws_job_of(plan)->total_steps * t.given->shot_count;
    result->duration = (report->samples - 1) * report->sample;
    result->spacing = result->scheme.grid.spacing[ws_axis_named(t.given->equations->dimensions, 'x')];
    for (int m = 0; m < t.given->equations->material_count; m++)
        result->has_arrays |= t.given->model[m].fetch && !t.given->model[m].sample;
    if (k == 0) c->wavelet_seconds = fmax(result->duration, report->dt);
    result->physics = c->results[result->same_problem].physics;
    return (result->same_problem != k ||
            ws_physics_identity(&t.problem, c->wavelet_seconds, &result->physics, error)) &&
           (!is_first || !measures_accuracy(c->sweep) || ws_claim_traces(c, k, &t.problem, error));
}

/* Waiting for the compiler does not count. A long run is timed fewer times. */
static bool time_variant(const ws_trial *t, ws_variant_result *result, ws_error *error) {
    enum { MOST_RUNS = 7 };
    const double enough_seconds = 0.3, long_seconds = 10;
    ws_auto_plan *plan = ws_plan_create(t->given, &t->settings, error);
    if (!plan) return false;
    ws_await_optimised(plan, NULL);
    double began = ws_now(), setup = ws_plan_report(plan)->seconds.setup, wall[MOST_RUNS],
           stepping[MOST_RUNS];
    int runs = 0;
    for (; runs < MOST_RUNS && ws_now() - began < (runs < 3 ? long_seconds : enough_seconds); runs++) {
        double start = ws_now();
        if (!ws_record_run(plan, &result->as_given, &result->bits, error)) return false;
        wall[runs] = setup + ws_now() - start;
        stepping[runs] = ws_plan_report(plan)->seconds.stepping;
    }
    /* The first run also warms the caches. */
    int first = runs > 3;
    result->wall = ws_summarise(wall + first, runs - first);
    result->stepping = ws_summarise(stepping + first, runs - first);
    result->report = *ws_plan_report(plan);
    result->updates *= ws_plan_report(plan)->cells;
    return true;
}

static bool run_variant(ws_comparison *c, int k, ws_error *error) {
    ws_trial t;
    if (!ws_load_trial(c, k, 1, &t, error)) return false;
    ws_note(&c->observer, "Running %s", c->sweep->variants[k].label);
    t.settings.observer.note = t.settings.observer.warning = NULL;
    ws_variant_result *result = &c->results[k];
    if (!time_variant(&t, result, error)) return false;
    if (!measures_accuracy(c->sweep) || c->sweep->variants[k].same_options != k) {
        ws_free_recording(&result->as_given);
        return true;
    }
    ws_time *time = &t.problem.time;
    *time = (ws_time){result->duration, result->report.dt, result->report.sample,
                      .dispersion = time->dispersion, .place = time->place};
    if (!t.given->record_count && !ws_record_traces(c, t.problem, &result->as_given, error)) return false;
    if (ws_has_time_error(t.given)) time->dt /= 2;
    ws_reduce_time_error(&t.problem, result->frequency);
    ws_auto_recording first = {0};
    return ws_save_traces(c, k, false, &t.problem, &result->as_given, error) &&
           ws_record_limit(c, t.problem, &first, &result->without_step, error);
}

static bool for_each_variant(ws_comparison *c, bool (*act)(ws_comparison *, int, ws_error *),
                             ws_error *error) {
    for (int k = 0; k < c->sweep->count; k++)
        if (!act(c, k, error))
            return c->sweep->count > 1 && ws_name_run_in_error(c->sweep->variants[k].label, error);
    return true;
}

static bool measure_all(ws_comparison *c, ws_error *error) {
    for (int k = 0; k < c->sweep->count; k++)
        if (!c->results[k].measured && c->sweep->variants[k].same_options == k &&
            !ws_measure_against_reference(c, k, error))
            return false;
    ws_fit_rates(c);
    return ws_save_index(c, error);
}

bool ws_compare_variants(const ws_sweep *sweep, int refinement, ws_presentation presentation, ws_text *report,
                         ws_error *error) {
    if (refinement && !measures_accuracy(sweep))
        return ws_input_error(error, WS_NOWHERE,
                              "--refine is for the reference, and runs that differ only in threads, back "
                              "ends or schedules need none");
    ws_comparison c = {sweep, refinement, .presentation = presentation};
    c.results = WS_NEW(&c.arena, ws_variant_result, sweep->count);
    c.references = WS_NEW(&c.arena, ws_reference_info, sweep->count);
    bool ok = (c.results && c.references) || ws_out_of_memory(error);
    ok = ok && for_each_variant(&c, check_variant, error) &&
         ws_claim_pictures(presentation, ws_comparison_pictures, error);
    if (ok) ok = for_each_variant(&c, run_variant, error);
    if (ok && measures_accuracy(sweep)) ok = measure_all(&c, error);
    if (ok && presentation.pictures) ok = ws_draw_comparison(&c, error);
    if (ok && presentation.json)
        ok = ws_json_print(ws_comparison_json(&c), report, error);
    else if (ok)
        ws_tabulate_comparison(&c, report);
    for (int k = 0; c.results && k < sweep->count; k++) {
        ws_free_recording(&c.results[k].as_given);
        ws_free_recording(&c.results[k].without_step);
    }
    ws_arena_free(&c.arena);
    return ok;
}

/* A local search from several seeds, within a time budget. */
#include "runtime/workbench/tune/tuner.h"

#include <stdlib.h>

/* A kernel that spills this much is not worth timing; some spilling is normal in the code for corners. */
enum { MOST_SPILLED_BYTES = 6000, MOST_AT_ONCE = 32 };

/* Some is kept back for the final, and for checking the winner. */
static double time_left(const ws_tuning *t) { return t->start + 0.7 * t->budget - ws_now(); }

bool ws_keeps_tuning(const ws_tuning *t) {
    const ws_observer *observer = ws_observer_of_plan(t->plan);
    double cells = t->best_rate > 0 ? t->best_rate : 1;
    return !observer->progress ||
           observer->progress(observer->context, fmin(ws_now() - t->start, t->budget) * cells,
                              t->budget * cells) ||
           ws_runtime_error(t->error, "stopped; nothing was remembered");
}

/* Memory alone would hold it below the best so far, even with a good share of hits in cache. */
static bool cannot_win(const ws_tuning *t, const ws_candidate *candidate) {
    bool in_memory = ws_bytes_needed(t->plan, &candidate->schedule) > 4e8;
    return !candidate->is_listed && in_memory && t->bandwidth > 0 &&
           1.6 * t->bandwidth / ws_bytes_an_update(t, &candidate->schedule) < t->best_rate;
}

static bool shares_kernels(ws_schedule a, ws_schedule b) {
    a.batch = b.batch;
    if (a.kind == WS_STREAM) a.tile[0] = b.tile[0];
    return memcmp(&a, &b, sizeof a) == 0;
}

/* Compiles as many waiting kernels as there are threads, into the cache. Many schedules share their text, so
 * even with no time to compile, some can be tried. */
static void compile_some(ws_tuning *t, bool has_time) {
    ws_text sources[MOST_AT_ONCE + 1] = {{0}};
    ws_kernel_cost costs[MOST_AT_ONCE + 1];
    bool compiled[MOST_AT_ONCE + 1];
    int count = 0, source_of[WS_MAX_CANDIDATES];
    ws_error ignored;
    for (int k = 0; k < t->count; k++) {
        ws_candidate *candidate = &t->candidates[k];
        source_of[k] = -1;
        for (int j = 0; j < t->count && !candidate->compiled; j++)
            if (t->candidates[j].compiled && shares_kernels(t->candidates[j].schedule, candidate->schedule)) {
                candidate->compiled = true;
                candidate->cost = t->candidates[j].cost;
                if (candidate->status == WS_WAITING && t->candidates[j].status == WS_SPILLS)
                    candidate->status = WS_SPILLS;
            }
        if (candidate->status != WS_WAITING || candidate->compiled || !has_time ||
            count == ws_min(t->report->threads, MOST_AT_ONCE))
            continue;
        if (cannot_win(t, candidate)) candidate->status = WS_PRUNED;
        ws_text_free(&sources[count]);
        if (candidate->status == WS_WAITING && !ws_emit_cuda(t->compilation->program, &t->compilation->layout,
                                                             &candidate->schedule, &sources[count], &ignored))
            candidate->status = WS_FAULTY;
        if (candidate->status != WS_WAITING) continue;
        for (source_of[k] = 0; strcmp(sources[source_of[k]].data, sources[count].data) != 0;) source_of[k]++;
        count += source_of[k] == count;
    }
    double start = ws_now();
    const ws_gpu *gpu = &ws_target_of_plan(t->plan)->gpu;
#pragma omp parallel for schedule(dynamic) num_threads(t->report->threads)
    for (int k = 0; k < count; k++) {
        ws_auto_text image = {0};
        ws_error fault;
        compiled[k] =
            ws_compile_cuda(sources[k].data, 10 * gpu->major + gpu->minor, false, &image, &costs[k], &fault);
    }
    t->longest_compile = fmax(t->longest_compile, ws_now() - start);
    for (int k = 0; k < t->count; k++) {
        ws_candidate *candidate = &t->candidates[k];
        if (source_of[k] < 0) continue;
        candidate->compiled = compiled[source_of[k]];
        if (candidate->compiled) candidate->cost = costs[source_of[k]];
        if (!candidate->compiled ||
            (candidate->cost.spilled_bytes > MOST_SPILLED_BYTES && !candidate->is_listed))
            candidate->status = candidate->compiled ? WS_SPILLS : WS_FAULTY;
    }
    for (int k = 0; k <= count; k++) ws_text_free(&sources[k]);
}

double ws_time_candidate(ws_tuning *t, ws_candidate *candidate) {
    double start = ws_now(), seconds = t->gpu ? fmin(t->budget / 400, 0.1) : fmin(t->budget / 150, 0.5), rate;
    double expected = t->best_rate > 0 ? t->best_rate : t->gpu ? 1e10 : 1e8;
    if (!ws_time_schedule(&t->bench, &candidate->schedule, seconds, expected, &rate, t->error)) {
        candidate->status = WS_FAULTY;
        if (candidate->is_listed && !candidate->is_default)
            ws_warn(ws_observer_of_plan(t->plan), WS_NOWHERE, "a listed schedule could not run: %s",
                    t->error->message);
        return 0;
    }
    candidate->status = WS_TIMED;
    candidate->rate = fmax(candidate->rate, rate);
    t->best_rate = fmax(t->best_rate, rate);
    t->least_rate = t->least_rate > 0 ? fmin(t->least_rate, rate) : rate;
    candidate->seconds = ws_now() - start;
    t->longest_trial = fmax(t->longest_trial, candidate->seconds);
    return rate;
}

/* Proposes the neighbours of the best that has not had its turn. Once none of those is near the very best,
 * the search first widens over block sizes. False if nothing is left. */
static bool expand(ws_tuning *t) {
    ws_candidate *next = NULL, *best = t->candidates;
    for (ws_candidate *c = t->candidates; c < t->candidates + t->count; c++) {
        if (c->status != WS_TIMED) continue;
        if (!c->expanded && (!next || c->rate > next->rate)) next = c;
        if (c->rate > best->rate) best = c;
    }
    if (!next) return false;
    if (!t->has_map && best->expanded && (!t->gpu || next->rate < 0.85 * t->best_rate)) {
        t->has_map = true;
        ws_propose_map(t, best->schedule);
        return true;
    }
    next->expanded = true;
    ws_propose_neighbours(t, next->schedule);
    return true;
}

static bool explore(ws_tuning *t) {
    for (int next = 0; next < t->count || expand(t);) {
        if (next == t->count) continue;
        ws_candidate *candidate = &t->candidates[next++];
        if (!ws_keeps_tuning(t)) return false;
        double one_round = t->least_rate > 0
                               ? t->descriptor->cells * candidate->schedule.batch *
                                     ws_steps_a_round(&candidate->schedule, false, 1) / t->least_rate
                               : 0;
        bool is_optional = t->best_rate > 0 && !candidate->is_listed;
        if (is_optional && time_left(t) < t->longest_trial) break;
        if (candidate->status == WS_WAITING && is_optional &&
            (cannot_win(t, candidate) || one_round > time_left(t)))
            candidate->status = WS_PRUNED;
        if (candidate->status == WS_WAITING && t->gpu && !candidate->compiled)
            compile_some(t,
                         candidate->is_listed || time_left(t) > 1.2 * t->longest_compile + t->longest_trial);
        if (candidate->status == WS_WAITING && (candidate->compiled || !t->gpu))
            ws_time_candidate(t, candidate);
    }
    return t->best_rate > 0;
}

static bool propose_listed(ws_tuning *t, const char *list) {
    for (const char *next = list; next && *next; next += strcspn(next, ";"), next += *next == ';') {
        ws_path text = ws_path_format("%.*s", (int)strcspn(next, ";"), next);
        ws_schedule schedule;
        if (!ws_read_schedule(t->plan, text.text, &schedule, t->error)) return false;
        ws_candidate *candidate = ws_propose(t, schedule);
        if (!candidate)
            return ws_input_error(t->error, WS_NOWHERE, "the schedule %s does not fit this grid", text.text);
        candidate->is_listed = true;
        candidate->status = WS_WAITING;
    }
    return true;
}

static bool run_search(ws_tuning *t, const ws_settings *settings) {
    t->compilation = ws_compilation_of(t->plan);
    t->descriptor = &t->compilation->descriptor;
    t->report = ws_plan_report(t->plan);
    t->gpu = ws_target_of_plan(t->plan)->backend == WS_CUDA;
    if (ws_has_aperture(t->compilation->problem))
        return ws_input_error(
            t->error, t->compilation->problem->place,
            "an aperture cannot be tuned; tune a script whose grid is one window, with one shot");
    if (ws_target_of_plan(t->plan)->backend == WS_REFERENCE)
        return ws_input_error(t->error, WS_NOWHERE, "the reference back end is an oracle, and is not tuned");
    if (ws_job_of(t->plan)->total_steps == 0)
        return ws_input_error(t->error, t->compilation->problem->time.place,
                              "a run of no steps has nothing to tune");
    ws_await_optimised(t->plan, NULL);
    t->longest_compile = t->gpu ? t->report->seconds.compile : 0;
    ws_schedule usual;
    if (!ws_choose_default_schedule(t->plan, &usual, t->error) ||
        !ws_open_bench(&t->bench, t->plan, settings->gradient, t->error))
        return false;
    t->bandwidth = ws_measure_bandwidth(&t->bench);

    t->candidates[0] = (ws_candidate){.schedule = usual, .is_default = true, .is_listed = true};
    t->count = 1;
    ws_candidate *stored = t->report->tuned ? ws_propose(t, *ws_schedule_of(t->plan)) : NULL;
    if (stored) {
        stored->is_stored = stored->is_listed = true;
        stored->status = WS_WAITING;
    }
    if (t->gpu) compile_some(t, true);
    if (!propose_listed(t, settings->schedule)) return false;
    ws_propose_seeds(t);
    return explore(t) && ws_choose_winner(t);
}

bool ws_tune(const ws_problem *problem, const ws_settings *settings, double seconds, const char *script,
             ws_presentation presentation, ws_text *table, ws_error *error) {
    if (!ws_claim_pictures(presentation, (const char *[]){"tuning", NULL}, error)) return false;
    ws_tuning *t = calloc(1, sizeof *t);
    if (!t) return ws_out_of_memory(error);
    t->start = ws_now();
    t->budget = seconds;
    t->error = error;
    ws_settings own = *settings;
    own.schedule = NULL;
    own.reloads |= settings->gradient != NULL; /* as in every plan for gradients */
    t->plan = ws_plan_create(problem, &own, error);
    bool ok = t->plan && run_search(t, settings);
    if (ok) ws_store_winner(t, script);
    if (ok) ws_tabulate_search(t, table);
    if (ok && presentation.pictures)
        ok = ws_draw_search(t, ws_picture_path(presentation, "tuning").text, presentation.options, error);
    ws_close_bench(&t->bench);
    ws_plan_free(t->plan);
    free(t);
    return ok;
}

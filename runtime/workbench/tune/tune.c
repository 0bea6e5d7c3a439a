/* A local search from several seeds, within a time budget. */
#include "codegen/emit/emit.h"
#include "runtime/system/clock.h"
#include "runtime/workbench/tune/tuner.h"
#include "runtime/workbench/workbench.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A kernel that spills this much is not worth timing; some spilling is normal in the code for corners. */
enum { MOST_SPILLED_BYTES = 6000, FINALISTS = 3, MOST_AT_ONCE = 32 };

typedef struct {
    ws_tuning search;
    ws_bench *bench;
    ws_arena arena;
    double start, budget;
    double longest_compile, longest_trial, best_rate, least_rate;
    ws_error *error;
} tuner;

/* Some is kept back for timing the finalists again, and for checking the winner. */
static double time_left(const tuner *t) {
    return t->start + t->budget - ws_now() - fmin(0.3 * t->budget, (FINALISTS + 4) * t->longest_trial);
}

static bool keeps_going(const tuner *t) {
    const ws_observer *observer = ws_observer_of_plan(t->search.plan);
    double cells = t->best_rate > 0 ? t->best_rate : 1;
    return !observer->progress ||
           observer->progress(observer->context, fmin(ws_now() - t->start, t->budget) * cells,
                              t->budget * cells) ||
           ws_runtime_error(t->error, "stopped; nothing was remembered");
}

/* Memory alone would hold it below the best so far, even with a good share of hits in cache. */
static bool cannot_win(const tuner *t, const ws_candidate *candidate) {
    const ws_plan *plan = t->search.plan;
    bool in_memory = ws_bytes_needed(plan, &candidate->schedule) > 4e8;
    return !candidate->is_listed && in_memory && t->search.bandwidth > 0 &&
           1.6 * t->search.bandwidth / ws_bytes_an_update(plan, &candidate->schedule) < t->best_rate;
}

static bool shares_kernels(ws_schedule a, ws_schedule b) {
    a.batch = b.batch;
    if (a.kind == WS_STREAM) a.tile[0] = b.tile[0];
    return memcmp(&a, &b, sizeof a) == 0;
}

/* Compiles as many waiting kernels as there are threads, into the cache. Many schedules share their text, so
 * even with no time to compile, some can be tried. */
static void compile_some(tuner *t, bool has_time) {
    ws_plan *plan = t->search.plan;
    ws_text sources[MOST_AT_ONCE + 1] = {{0}};
    ws_kernel_cost costs[MOST_AT_ONCE + 1];
    bool compiled[MOST_AT_ONCE + 1];
    int count = 0, source_of[WS_MAX_CANDIDATES];
    ws_error ignored;
    for (int k = 0; k < t->search.count; k++) {
        ws_candidate *candidate = &t->search.candidates[k];
        source_of[k] = -1;
        for (int j = 0; j < t->search.count && !candidate->compiled; j++)
            if (t->search.candidates[j].compiled &&
                shares_kernels(t->search.candidates[j].schedule, candidate->schedule)) {
                candidate->compiled = true;
                candidate->cost = t->search.candidates[j].cost;
                if (candidate->status == WS_WAITING && t->search.candidates[j].status == WS_SPILLS)
                    candidate->status = WS_SPILLS;
            }
        if (candidate->status != WS_WAITING || candidate->compiled || !has_time ||
            count == ws_min(ws_plan_report(plan)->threads, MOST_AT_ONCE))
            continue;
        if (cannot_win(t, candidate)) candidate->status = WS_PRUNED;
        ws_text_free(&sources[count]);
        if (candidate->status == WS_WAITING &&
            !ws_emit_cuda(ws_compilation_of(plan)->program, &ws_compilation_of(plan)->layout,
                          &candidate->schedule, &sources[count], &ignored))
            candidate->status = WS_FAULTY;
        if (candidate->status != WS_WAITING) continue;
        for (source_of[k] = 0; strcmp(sources[source_of[k]].data, sources[count].data) != 0;) source_of[k]++;
        count += source_of[k] == count;
    }
    double start = ws_now();
#pragma omp parallel for schedule(dynamic) num_threads(ws_plan_report(plan)->threads)
    for (int k = 0; k < count; k++) {
        ws_text image = {0};
        ws_error fault;
        compiled[k] = ws_compile_cuda(
            sources[k].data, 10 * ws_target_of_plan(plan)->gpu.major + ws_target_of_plan(plan)->gpu.minor,
            false, &image, &costs[k], &fault);
        ws_text_free(&image);
    }
    t->longest_compile = fmax(t->longest_compile, ws_now() - start);
    for (int k = 0; k < t->search.count; k++) {
        ws_candidate *candidate = &t->search.candidates[k];
        if (source_of[k] < 0) continue;
        candidate->compiled = compiled[source_of[k]];
        if (candidate->compiled) candidate->cost = costs[source_of[k]];
        if (!candidate->compiled || (candidate->cost.spilled_bytes > MOST_SPILLED_BYTES &&
                                     !candidate->is_default && !candidate->is_listed))
            candidate->status = candidate->compiled ? WS_SPILLS : WS_FAULTY;
    }
    for (int k = 0; k <= count; k++) ws_text_free(&sources[k]);
}

static void time_candidate(tuner *t, ws_candidate *candidate) {
    const ws_plan *plan = t->search.plan;
    double start = ws_now(),
           seconds = !ws_tunes_gpu(plan) ? fmin(t->budget / 60, 0.5) : fmin(t->budget / 400, 0.1), rate;
    double expected = t->best_rate > 0 ? t->best_rate : !ws_tunes_gpu(plan) ? 1e8 : 1e10;
    if (!ws_time_schedule(t->bench, &candidate->schedule, seconds, expected, &rate, t->error)) {
        candidate->status = WS_FAULTY;
        if (candidate->is_listed)
            ws_warn(ws_observer_of_plan(plan), WS_NOWHERE, "a listed schedule could not run: %s",
                    t->error->message);
        return;
    }
    candidate->status = WS_TIMED;
    candidate->rate = fmax(candidate->rate, rate);
    t->best_rate = fmax(t->best_rate, rate);
    t->least_rate = t->least_rate > 0 ? fmin(t->least_rate, rate) : rate;
    t->longest_trial = fmax(t->longest_trial, ws_now() - start);
}

static int faster_first(const void *left, const void *right) {
    const ws_candidate *a = left, *b = right;
    double own = a->status == WS_TIMED ? a->rate : 0, other = b->status == WS_TIMED ? b->rate : 0;
    return (own < other) - (own > other);
}

/* Proposes the neighbours of the best that has not had its turn. False if none is near enough the best. */
static bool expand(tuner *t) {
    ws_candidate *best = NULL;
    for (ws_candidate *c = t->search.candidates; c < t->search.candidates + t->search.count; c++)
        if (c->status == WS_TIMED && !c->expanded && c->rate > 0.85 * t->best_rate &&
            (!best || c->rate > best->rate))
            best = c;
    if (!best) return false;
    best->expanded = true;
    ws_propose_neighbours(&t->search, best->schedule);
    return true;
}

static bool explore(tuner *t) {
    const ws_plan *plan = t->search.plan;
    for (int next = 0; next < t->search.count || expand(t);) {
        if (next == t->search.count) continue;
        ws_candidate *candidate = &t->search.candidates[next++];
        if (!keeps_going(t)) return false;
        double one_round = t->least_rate > 0
                               ? ws_compilation_of(plan)->descriptor.cells * candidate->schedule.batch *
                                     ws_steps_a_round(&candidate->schedule) / t->least_rate
                               : 0;
        bool is_optional = t->best_rate > 0 && !candidate->is_listed;
        if (is_optional && time_left(t) < t->longest_trial) break;
        if (candidate->status == WS_WAITING && is_optional &&
            (cannot_win(t, candidate) || one_round > time_left(t)))
            candidate->status = WS_PRUNED;
        if (candidate->status == WS_WAITING && ws_tunes_gpu(plan) && !candidate->compiled) {
            compile_some(t,
                         candidate->is_listed || time_left(t) > 1.2 * t->longest_compile + t->longest_trial);
        }
        if (candidate->status == WS_WAITING && (candidate->compiled || !ws_tunes_gpu(plan)))
            time_candidate(t, candidate);
    }
    return t->best_rate > 0;
}

static bool check_bits(tuner *t, ws_candidate *candidate) {
    ws_plan *plan = t->search.plan;
    ws_schedule plainest = ws_default_schedule(plan, !ws_tunes_gpu(plan) ? WS_PLAIN : WS_SWEEP);
    plainest.batch = candidate->schedule.batch;
    unsigned long long own = 0, expected = 0;
    int steps = candidate->schedule.steps + 1;
    if (!ws_checksum_schedule(t->bench, &candidate->schedule, steps, &own, t->error) ||
        !ws_checksum_schedule(t->bench, &plainest, steps, &expected, t->error))
        return false;
    candidate->checked = own == expected;
    if (candidate->checked) return true;
    char text[160];
    ws_format_schedule(&candidate->schedule, text, sizeof text);
    ws_warn(ws_observer_of_plan(plan), WS_NOWHERE,
            "%s changes the result, so it is rejected. That is a fault in Wavesmith or in the machine; "
            "please report it",
            text);
    candidate->status = WS_WRONG_BITS;
    return true;
}

static bool choose_winner(tuner *t) {
    ws_tuning *search = &t->search;
    ws_candidate *first = search->candidates;
    qsort(first, (size_t)search->count, sizeof *first, faster_first);
    for (int k = 0; k < ws_min(FINALISTS, search->count) && first[k].status == WS_TIMED; k++)
        if (t->start + t->budget - ws_now() > 4 * t->longest_trial) time_candidate(t, &first[k]);
    do {
        qsort(first, (size_t)search->count, sizeof *first, faster_first);
        if (first->status != WS_TIMED)
            return ws_runtime_error(t->error, "no schedule gave the plain one's result");
        if (!check_bits(t, first)) return false;
    } while (!first->checked);
    ws_remember_schedule(search->plan, &first->schedule);
    return true;
}

static bool propose_listed(tuner *t, const char *list) {
    for (const char *next = list; next && *next; next += strcspn(next, ";"), next += *next == ';') {
        ws_schedule schedule;
        if (!ws_read_schedule(t->search.plan,
                              ws_arena_format(&t->arena, "%.*s", (int)strcspn(next, ";"), next), &schedule,
                              t->error))
            return false;
        ws_candidate *candidate = ws_propose(&t->search, schedule);
        if (!candidate)
            return ws_input_error(t->error, WS_NOWHERE, "the schedule %.*s does not fit this grid",
                                  (int)strcspn(next, ";"), next);
        candidate->is_listed = true;
        candidate->status = WS_WAITING;
    }
    return true;
}

static bool run_search(tuner *t, const char *listed) {
    ws_plan *plan = t->search.plan;
    if (ws_has_aperture(ws_compilation_of(plan)->problem))
        return ws_input_error(
            t->error, ws_compilation_of(plan)->problem->place,
            "an aperture cannot be tuned; tune a script whose grid is one window, with one shot");
    if (ws_target_of_plan(plan)->backend == WS_REFERENCE)
        return ws_input_error(t->error, WS_NOWHERE, "the reference back end is an oracle, and is not tuned");
    if (ws_job_of(plan)->total_steps == 0)
        return ws_input_error(t->error, ws_compilation_of(plan)->problem->time.place,
                              "a run of no steps has nothing to tune");
    ws_await_optimised(plan, NULL);
    t->longest_compile = !ws_tunes_gpu(plan) ? 0 : ws_plan_report(plan)->seconds.compile;
    ws_schedule usual;
    if (!ws_choose_default_schedule(plan, &usual, t->error) || !(t->bench = ws_open_bench(plan, t->error)))
        return false;
    t->search.bandwidth = ws_measure_bandwidth(t->bench);

    t->search.candidates[0] = (ws_candidate){.schedule = usual, .is_default = true};
    t->search.count = 1;
    if (ws_tunes_gpu(plan)) compile_some(t, true);
    if (!propose_listed(t, listed)) return false;
    ws_propose_seeds(&t->search);
    return explore(t) && choose_winner(t);
}

bool ws_tune(const ws_problem *problem, const ws_settings *settings, double seconds,
             ws_presentation presentation, ws_text *table, ws_error *error) {
    if (!ws_claim_pictures(presentation, (const char *[]){"tuning.png", NULL}, error)) return false;
    tuner *t = calloc(1, sizeof *t);
    if (!t) return ws_out_of_memory(error);
    t->start = ws_now();
    t->budget = seconds;
    t->error = error;
    ws_settings own = *settings;
    own.schedule = NULL;
    t->search.plan = ws_plan_create(problem, &own, error);
    bool ok = t->search.plan && run_search(t, settings->schedule);
    if (ok) ws_tabulate_search(&t->search, table);
    if (ok && presentation.pictures)
        ok = ws_draw_search(&t->search, ws_path_format("%s/tuning.png", presentation.pictures).text, error);
    ws_close_bench(t->bench);
    ws_plan_free(t->search.plan);
    ws_arena_free(&t->arena);
    free(t);
    return ok;
}

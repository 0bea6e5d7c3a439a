#include "runtime/inversion/derivatives/derivatives.h"

#include "runtime/inversion/derivatives/born.h"
#include "runtime/inversion/derivatives/gauge.h"
#include "runtime/io/io.h"
#include "runtime/mpi/split.h"
#include "runtime/plan/internal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct ws_derivatives {
    ws_problem problem;
    ws_settings settings;
    ws_portion portion;
    ws_unknowns by;
    ws_gradient_options options;
    ws_arena arena;
    ws_plan *gauge, *latest;
    ws_gradient *reverse;
    ws_born *forward;
    double stepping;
};

static bool spread_unknowns(ws_problem *problem, const ws_unknowns *by, ws_arena *arena, ws_error *error) {
    for (int unknown = 0; unknown < WS_WAVELETS; unknown++)
        if (by->has[unknown]) ws_spread_over_grid(problem, unknown, arena);
    return !arena->failed || ws_out_of_memory(error);
}

bool ws_apportion_derivatives(const ws_problem *problem, const ws_unknowns *by,
                              const ws_gradient_options *options, bool reverse, ws_settings *settings,
                              ws_portion *portion, ws_error *error) {
    ws_problem spread = *problem;
    ws_arena arena = {0};
    if (reverse) spread.snapshots.count = 0;
    bool ok = spread_unknowns(&spread, by, &arena, error) &&
              ws_apportion(&spread, reverse ? by->has : NULL, reverse && options->compressed, settings,
                           portion, error);
    ws_arena_free(&arena);
    return ok;
}

static bool prepare(ws_derivatives *d, ws_error *error) {
    if (d->settings.schedule) d->settings.schedule = ws_arena_format(&d->arena, "%s", d->settings.schedule);
    memcpy(d->options.materials, d->by.has, sizeof d->options.materials);
    memcpy(d->options.initial, d->by.has + WS_FIRST_INITIAL, sizeof d->options.initial);
    if (d->portion.communicator) d->settings.portion = &d->portion;
    if (!spread_unknowns(&d->problem, &d->by, &d->arena, error)) return false;
    d->latest = d->gauge = ws_open_gauge(&d->problem, &d->portion, error);
    if (!d->gauge || !ws_settle_gauge(d->gauge, error)) return false;
    ws_copy_tuning(d->gauge, &d->problem);
    return true;
}

ws_derivatives *ws_open_derivatives(const ws_problem *problem, const ws_settings *settings,
                                    const ws_portion *portion, const ws_unknowns *by,
                                    const ws_gradient_options *options, ws_error *error) {
    ws_derivatives *d = malloc(sizeof *d);
    if (d)
        *d = (ws_derivatives){
            .problem = *problem, .settings = *settings, .portion = *portion, .by = *by, .options = *options};
    if (d ? prepare(d, error) : ws_out_of_memory(error)) return d;
    ws_close_derivatives(d);
    return NULL;
}

void ws_close_derivatives(ws_derivatives *d) {
    if (!d) return;
    ws_free_born(d->forward);
    if (d->reverse) ws_free_gradient(d->reverse);
    ws_plan_free(d->gauge);
    ws_arena_free(&d->arena);
    free(d);
}

const ws_plan *ws_plan_of_derivatives(const ws_derivatives *d) { return d->latest; }
const ws_gradient_budget *ws_reverse_budget(const ws_derivatives *d) {
    return ws_budget_of_gradient(d->reverse);
}

void ws_tally_stepping(ws_derivatives *d) {
    d->latest->report.seconds.stepping = d->stepping;
    d->stepping = 0;
}

bool ws_load_reverse(ws_derivatives *d, ws_error *error) {
    bool ok = d->reverse
                  ? ws_reload_gradient(d->reverse, error)
                  : (d->reverse = ws_plan_gradient(&d->problem, &d->settings, &d->options, error)) != NULL;
    if (ok) d->latest = ws_plan_of_gradient(d->reverse);
    return ok;
}

typedef struct {
    const ws_derivatives *d;
    const ws_objective *objective;
    double *shares; /* of the value, by shot */
    ws_variation *gradient;
    /* A forward run gives a shot's results one by one, and they wait here: first traces, then final fields.
     */
    ws_array *held;
} summation;

static bool wants_shot(void *context, int shot) {
    const ws_objective *objective = ((summation *)context)->objective;
    return objective->batches == 0 || shot % objective->batches == objective->batch;
}

static bool judge(void *context, int shot, const ws_array *traces, ws_array *by_traces,
                  const ws_array *finals, ws_array *by_finals, ws_error *error) {
    summation *sum = context;
    ws_shot_results results = {shot,     ws_plan_report(sum->d->gauge)->sample, traces, finals, by_traces,
                               by_finals};
    double value = 0;
    if (!sum->objective->judge(sum->objective->context, &results, &value, error)) return false;
    sum->shares[shot] = value;
    return true;
}

static bool add_by_wavelet(void *context, int shot, int source, double first, double step, size_t count,
                           const double *values, ws_error *error) {
    const summation *sum = context;
    ws_array of_shot = ws_array_entry(&sum->gradient->of[WS_WAVELETS], (size_t)shot);
    ws_trace trace = {.samples = ws_array_entry(&of_shot, (size_t)source),
                      .interval = ws_plan_report(sum->d->gauge)->sample};
    (void)error;
    if (sum->d->problem.shots[shot].sources[source].wavelet.differentiated) {
        ws_trace_spread(&trace, first + step / 2, step, count, values, 1 / step);
        ws_trace_spread(&trace, first - step / 2, step, count, values, -1 / step);
    } else {
        ws_trace_spread(&trace, first, step, count, values, 1);
    }
    return true;
}

static bool add_by_initial(void *context, int shot, int field, const ws_array *values, ws_error *error) {
    const ws_array *total = &((summation *)context)->gradient->of[WS_FIRST_INITIAL + field];
    (void)shot, (void)error;
    for (size_t k = 0, count = total->data ? ws_array_count(total) : 0; k < count; k++)
        ((double *)total->data)[k] += ws_array_get(values, k);
    return true;
}

static bool sum_with_gradient(summation *sum, ws_error *error) {
    const ws_derivatives *d = sum->d;
    for (int unknown = WS_FIRST_INITIAL; unknown < WS_UNKNOWN_COUNT; unknown++) {
        if (!d->by.has[unknown]) continue;
        ws_array shape = unknown == WS_WAVELETS
                             ? ws_unknown_shape(&d->problem, ws_plan_report(d->gauge)->samples, unknown)
                             : ws_held_shape(&d->portion);
        if (!ws_array_create(&sum->gradient->of[unknown], shape.rank, shape.shape, WS_FLOAT64, error))
            return false;
    }
    ws_loss loss = {.wants_shot = wants_shot,
                    .judge = judge,
                    .by_wavelet = d->by.has[WS_WAVELETS] ? add_by_wavelet : NULL,
                    .by_initial = add_by_initial,
                    .context = sum,
                    .totals = sum->gradient->of + WS_FIRST_INITIAL,
                    .total_count = WS_WAVELETS - WS_FIRST_INITIAL};
    const ws_array *wavelets = &sum->gradient->of[WS_WAVELETS];
    return ws_take_gradient(d->reverse, &loss, sum->gradient->of, error) &&
           (!ws_is_split(&d->settings) || !wavelets->data ||
            ws_allreduce_or(d->settings.communicator, wavelets->data, ws_array_bytes(wavelets), error));
}

static int results_a_shot(const ws_problem *problem) { return problem->record_count + problem->final_count; }

static ws_array *held_of(const summation *sum, int shot) {
    return sum->held + (size_t)shot * (size_t)results_a_shot(&sum->d->problem);
}

static bool hold_traces(void *context, int shot, int which, const ws_array *values, ws_error *error) {
    return ws_scaled_copy(values, 1, values->type, held_of(context, shot) + which, error);
}

static bool hold_final(void *context, int shot, int which, const ws_array *values, ws_error *error) {
    return hold_traces(context, shot, ((summation *)context)->d->problem.record_count + which, values, error);
}

static bool judge_held(void *context, int shot, ws_error *error) {
    summation *sum = context;
    int count = results_a_shot(&sum->d->problem), traces = sum->d->problem.record_count;
    ws_array *held = held_of(sum, shot), *unused = calloc((size_t)count + 1, sizeof *unused);
    bool ok = unused || ws_out_of_memory(error);
    for (int k = 0; ok && k < count; k++)
        ok = ws_array_create(&unused[k], held[k].rank, held[k].shape, WS_FLOAT64, error);
    ok = ok && judge(sum, shot, held, unused, held + traces, unused + traces, error);
    for (int k = 0; unused && k < count; k++) {
        ws_array_free(&held[k]);
        ws_array_free(&unused[k]);
    }
    free(unused);
    return ok;
}

static bool make_room_to_hold(summation *sum, ws_error *error) {
    const ws_problem *problem = &sum->d->problem;
    sum->held = calloc((size_t)problem->shot_count * (size_t)results_a_shot(problem) + 1, sizeof *sum->held);
    return sum->held || ws_out_of_memory(error);
}

static void release_held(summation *sum) {
    for (ws_array *array = sum->held; array && array < held_of(sum, sum->d->problem.shot_count); array++)
        ws_array_free(array);
    free(sum->held);
}

/* With no gradient, ranks that split the shots take them in turn. */
static bool wants_own_shot(void *context, int shot) {
    const summation *sum = context;
    ws_ranks ranks = ws_ranks_of(ws_is_split(&sum->d->settings) ? sum->d->settings.communicator : NULL);
    return wants_shot(context, shot) && shot / ws_max(sum->objective->batches, 1) % ranks.count == ranks.rank;
}

/* Every misfit and gradient is summed here, in float64 and in the order of the shots. */
bool ws_sum_over_shots(ws_derivatives *d, const ws_objective *objective, double *value,
                       ws_variation *gradient, ws_error *error) {
    size_t shots = (size_t)d->problem.shot_count;
    bool in_slabs = ws_is_in_slabs(d->reverse);
    ws_variation unwanted = {0}; /* slabs step together only in a gradient */
    summation sum = {
        .d = d, .objective = objective, .gradient = !gradient && in_slabs ? &unwanted : gradient};
    if (!(sum.shares = calloc(shots, sizeof *sum.shares))) return ws_out_of_memory(error);
    ws_plan *plan = ws_plan_of_gradient(d->reverse);
    ws_sink sink = {.wants_shot = wants_own_shot,
                    .traces = hold_traces,
                    .final = hold_final,
                    .shot_done = judge_held,
                    .context = &sum};
    bool ok = sum.gradient ? sum_with_gradient(&sum, error)
                           : make_room_to_hold(&sum, error) && ws_plan_run(plan, &sink, error);
    release_held(&sum);
    ws_variation_free(&unwanted);
    if (ok && ws_is_split(&d->settings) && !in_slabs)
        ok = ws_allreduce_or(d->settings.communicator, sum.shares, shots * sizeof *sum.shares, error);
    if (!ok && gradient) ws_variation_free(gradient);
    d->stepping += ws_plan_report(plan)->seconds.stepping;
    *value = 0;
    for (size_t shot = 0; shot < shots; shot++) *value += sum.shares[shot];
    free(sum.shares);
    return ok;
}

bool ws_load_forward(ws_derivatives *d, const ws_variation *changes, ws_error *error) {
    const ws_report *report = ws_plan_report(d->gauge);
    if (!ws_check_changes(&d->problem, &d->portion, report->samples, changes, error) ||
        !ws_gauge_admits(d->gauge, error))
        return false;
    if (d->forward && !ws_born_serves(d->forward, changes)) {
        d->latest = d->gauge;
        ws_free_born(d->forward);
        d->forward = NULL;
    }
    if (!d->forward)
        d->forward = ws_plan_born(&d->problem, report, &d->settings, &d->portion, changes, error);
    if (d->forward) d->latest = ws_plan_of_born(d->forward);
    return d->forward;
}

/* A power of two that brings the changes to the size of what they change, so that float32 keeps them. */
static bool choose_factor(ws_derivatives *d, const ws_variation *changes, double *factor, ws_error *error) {
    double largest = 0;
    for (int unknown = 0; unknown < WS_UNKNOWN_COUNT; unknown++) {
        if (!changes->of[unknown].data) continue;
        ws_array values = {0};
        if (unknown != WS_WAVELETS &&
            !ws_fetch_input(&d->portion, ws_input_of(&d->problem, unknown), &values, error))
            return false;
        double size = ws_largest_of_ranks(&d->portion, values.data ? ws_largest_size(&values) : 0),
               change = ws_largest_of_ranks(&d->portion, ws_largest_size(&changes->of[unknown]));
        largest = fmax(largest, change / (size > 0 ? size : 1));
        ws_array_free(&values);
    }
    *factor = isnormal(largest) ? ldexp(1, -ilogb(largest)) : 1;
    return true;
}

static bool run_scaled(ws_derivatives *d, const ws_variation *changes, double *factor, const ws_sink *sink,
                       ws_error *error) {
    bool ok =
        choose_factor(d, changes, factor, error) && ws_run_born(d->forward, changes, *factor, sink, error);
    d->stepping += ws_plan_report(ws_plan_of_born(d->forward))->seconds.stepping;
    return ok;
}

typedef struct {
    const ws_sink *next;
    double factor;
    ws_array restored;
} unscaler;

static bool restore(unscaler *u, const ws_array *values, ws_error *error) {
    ws_array_free(&u->restored);
    return ws_scaled_copy(values, 1 / u->factor, values->type, &u->restored, error);
}

static bool restore_traces(void *context, int shot, int which, const ws_array *values, ws_error *error) {
    unscaler *u = context;
    return restore(u, values, error) && u->next->traces(u->next->context, shot, which, &u->restored, error);
}

static bool restore_snapshot(void *context, int shot, int which, int time, const ws_array *values,
                             ws_error *error) {
    unscaler *u = context;
    return restore(u, values, error) &&
           u->next->snapshot(u->next->context, shot, which, time, &u->restored, error);
}

static bool restore_final(void *context, int shot, int which, const ws_array *values, ws_error *error) {
    unscaler *u = context;
    return restore(u, values, error) && u->next->final(u->next->context, shot, which, &u->restored, error);
}

static bool restore_planes(void *context, int shot, int which, int time, int first, const ws_array *values,
                           ws_error *error) {
    unscaler *u = context;
    return restore(u, values, error) &&
           u->next->planes(u->next->context, shot, which, time, first, &u->restored, error);
}

static bool pass_shot_done(void *context, int shot, ws_error *error) {
    const ws_sink *next = ((unscaler *)context)->next;
    return next->shot_done(next->context, shot, error);
}

bool ws_run_forward(ws_derivatives *d, const ws_variation *changes, const ws_sink *sink, ws_error *error) {
    unscaler u = {.next = sink};
    bool ok = run_scaled(d, changes, &u.factor,
                         &(ws_sink){.traces = sink->traces ? restore_traces : NULL,
                                    .snapshot = sink->snapshot ? restore_snapshot : NULL,
                                    .final = sink->final ? restore_final : NULL,
                                    .planes = sink->planes ? restore_planes : NULL,
                                    .shot_done = sink->shot_done ? pass_shot_done : NULL,
                                    .context = &u},
                         error);
    ws_array_free(&u.restored);
    return ok;
}

typedef struct {
    summation born;
    const double *weights;
    const ws_observed *observed;
    double factor;
} scattered_data;

static bool weigh_scattered(void *context, const ws_shot_results *results, double *value, ws_error *error) {
    const scattered_data *data = context;
    const ws_array *traces = held_of(&data->born, results->shot);
    (void)error;
    for (int q = 0; q < data->born.d->problem.record_count; q++)
        for (size_t k = 0, count = traces[q].data ? ws_array_count(&traces[q]) : 0; k < count; k++) {
            double weight = data->weights[q];
            if (data->observed)
                weight *= ws_observed_weight(data->observed, q, results->shot, (int)(k / traces[q].shape[1]));
            ws_array_set(&results->by_traces[q], k, weight * ws_array_get(&traces[q], k) / data->factor);
        }
    *value = 0;
    return true;
}

/* Rank 0 has got them, but any rank may be dealt any shot on the way back. */
static bool share_scattered(const summation *born, ws_error *error) {
    const ws_derivatives *d = born->d;
    bool ok = true;
    for (int shot = 0; ws_is_split(&d->settings) && shot < d->problem.shot_count; shot++) {
        size_t shape[] = {(size_t)d->problem.shots[shot].receiver_count,
                          (size_t)ws_plan_report(d->gauge)->samples};
        for (ws_array *traces = held_of(born, shot);
             ok && traces < held_of(born, shot) + d->problem.record_count; traces++)
            ok = (traces->data || ws_array_create(traces, 2, shape, d->problem.scheme.type, error)) &&
                 ws_broadcast(d->settings.communicator, 0, traces->data, ws_array_bytes(traces), error);
    }
    return ok;
}

bool ws_gauss_newton(ws_derivatives *d, const double *weights, const ws_observed *observed,
                     const ws_variation *changes, ws_variation *product, ws_error *error) {
    scattered_data data = {.born.d = d, .weights = weights, .observed = observed};
    double unused;
    bool ok = ws_load_forward(d, changes, error) && make_room_to_hold(&data.born, error) &&
              run_scaled(d, changes, &data.factor, &(ws_sink){.traces = hold_traces, .context = &data.born},
                         error) &&
              share_scattered(&data.born, error) &&
              ws_sum_over_shots(d, &(ws_objective){.judge = weigh_scattered, .context = &data}, &unused,
                                product, error);
    release_held(&data.born);
    d->latest = ws_plan_of_gradient(d->reverse);
    return ok;
}

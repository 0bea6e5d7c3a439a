#include "runtime/inversion/derivatives/derivatives.h"

#include "runtime/mpi/split.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct ws_derivatives {
    ws_problem problem;
    ws_settings settings;
    ws_gradient_options options;
    ws_portion portion;
    ws_arena arena;
    ws_plan *reverse, *base; /* the latter has no kernels, and serves the forward mode */
    ws_plan *latest;
    double stepping;
};

ws_derivatives *ws_open_derivatives(const ws_problem *problem, const ws_settings *settings,
                                    const ws_portion *portion, ws_error *error) {
    ws_derivatives *d = malloc(sizeof *d);
    if (!d) return (void)ws_out_of_memory(error), NULL;
    *d = (ws_derivatives){*problem, *settings, *settings->gradient, *portion, .base = NULL};
    d->settings.gradient = &d->options;
    d->settings.reloads = true;
    if (settings->schedule) d->settings.schedule = ws_arena_format(&d->arena, "%s", settings->schedule);
    if (portion->communicator) d->settings.portion = &d->portion;
    return d;
}

void ws_close_derivatives(ws_derivatives *d) {
    if (!d) return;
    ws_plan_free(d->reverse);
    ws_plan_free(d->base);
    ws_arena_free(&d->arena);
    free(d);
}

const ws_plan *ws_plan_of_derivatives(const ws_derivatives *d) { return d->latest; }

void ws_report_stepping(ws_derivatives *d) {
    if (d->latest) ws_mutable_report(d->latest)->seconds.stepping = d->stepping;
    d->stepping = 0;
}

static bool load(ws_derivatives *d, ws_plan **plan, const ws_settings *settings, ws_error *error) {
    if (*plan ? !ws_plan_reload(*plan, error) : !(*plan = ws_plan_create(&d->problem, settings, error)))
        return false;
    ws_fix_discretisation(d->latest = *plan, &d->problem);
    return true;
}

bool ws_load_reverse(ws_derivatives *d, ws_error *error) { return load(d, &d->reverse, &d->settings, error); }

typedef struct {
    ws_derivatives *d;
    const ws_objective *objective;
    bool *wanted;
    double *values; /* by shot */
    ws_tape *tape;
    ws_gradient *gradient; /* NULL if only the value is wanted */
    ws_array *cotangents;
    /* For one process: the shots of the batch lie from `first` up to `end`. */
    int first, end, count, batch_count, done;
    double first_step;
} shot_sum;

static const ws_array *evaluate_shot(void *context, int shot, ws_error *error) {
    shot_sum *sum = context;
    const ws_plan *plan = sum->d->reverse;
    const ws_array *outputs = ws_outputs_on_tape(sum->tape, shot, error);
    for (int k = 0; outputs && k < ws_output_count(plan); k++) {
        ws_array_free(&sum->cotangents[k]);
        if (!ws_array_create(&sum->cotangents[k], outputs[k].rank, outputs[k].shape, WS_FLOAT64, error))
            return NULL;
    }
    int traces = sum->d->problem.record_count;
    if (!outputs) return NULL;
    ws_shot_results results = {shot,
                               ws_plan_report(plan)->sample,
                               outputs,
                               outputs + traces,
                               sum->cotangents,
                               sum->cotangents + traces};
    return sum->objective->evaluate(sum->objective->context, &results, &sum->values[shot], error)
               ? sum->cotangents
               : NULL;
}

static bool run_batch(void *context, const ws_sink *batch, ws_error *error) {
    shot_sum *sum = context;
    ws_plan *plan = sum->d->reverse;
    bool ok = ws_forward(plan, batch, sum->tape, error) &&
              (!sum->gradient || ws_vjp(sum->tape, evaluate_shot, sum, sum->gradient, error));
    for (int shot = 0; ok && !sum->gradient && shot < sum->d->problem.shot_count; shot++)
        ok = !ws_sink_wants(batch, shot) || evaluate_shot(sum, shot, error);
    ws_report *report = ws_mutable_report(plan);
    sum->d->stepping += report->seconds.stepping;
    report->seconds.first_step = sum->first_step = fmin(sum->first_step, report->seconds.first_step);
    return ok;
}

static bool is_in_batch(void *context, int shot) {
    const shot_sum *sum = context;
    return sum->wanted[shot] && shot >= sum->first && shot < sum->end;
}

static bool report_progress(void *context, double done, double total) {
    const shot_sum *sum = context;
    double shot = total / sum->batch_count;
    return ws_tell_progress(&(ws_sink){0}, &sum->d->settings.observer, sum->done * shot + done,
                            sum->count * shot);
}

static bool run_batches(shot_sum *sum, int batch, ws_error *error) {
    bool ok = true;
    for (; ok && sum->done < sum->count; sum->done += sum->batch_count) {
        sum->first = sum->end;
        for (sum->batch_count = 0; sum->batch_count < batch && sum->end < sum->d->problem.shot_count;)
            sum->batch_count += sum->wanted[sum->end++];
        ok = run_batch(
            sum, &(ws_sink){.wants_shot = is_in_batch, .progress = report_progress, .context = sum}, error);
    }
    return ok;
}

static bool sum_shots(shot_sum *sum, bool with_gradient, ws_error *error) {
    ws_derivatives *d = sum->d;
    int shots = d->problem.shot_count, batches = sum->objective->batches;
    for (int shot = 0; shot < shots; shot++)
        sum->count += sum->wanted[shot] = batches == 0 || shot % batches == sum->objective->batch;
    ws_communicator *communicator =
        ws_is_split(&d->settings) && d->settings.split == WS_SPLIT_SHOTS ? d->settings.communicator : NULL;
    int ranks = ws_ranks_of(communicator).count,
        batch = ws_max(ws_min(ws_checkpoints_of(d->reverse)->batch, (sum->count + ranks - 1) / ranks), 1);
    if (!(sum->tape = ws_open_tape(d->reverse, batch, with_gradient, error)) ||
        (with_gradient && !(sum->gradient = ws_open_gradient(d->reverse, error))))
        return false;
    if (!communicator) return run_batches(sum, batch, error);
    ws_shot_work work = {sum->wanted,
                         shots,
                         batch,
                         run_batch,
                         sum,
                         &d->settings.observer,
                         .sums = with_gradient ? ws_partial_sums_of(sum->gradient) : NULL,
                         .memory = d->options.memory};
    return ws_share_shots(communicator, &work, error) &&
           ws_allreduce_or(communicator, sum->values, (size_t)shots * sizeof *sum->values, error);
}

/* Every misfit is summed here, in float64 and in the order of the shots. */
bool ws_sum_over_shots(ws_derivatives *d, const ws_objective *objective, double *value,
                       ws_variation *gradient, ws_error *error) {
    ws_arena arena = {0};
    int shots = d->problem.shot_count, outputs = ws_output_count(d->reverse);
    shot_sum sum = {d,
                    objective,
                    WS_NEW(&arena, bool, shots),
                    WS_NEW(&arena, double, shots),
                    .cotangents = WS_NEW(&arena, ws_array, outputs),
                    .first_step = INFINITY};
    bool ok = arena.failed ? ws_out_of_memory(error) : sum_shots(&sum, gradient, error);
    ws_close_tape(sum.tape);
    ok = ok && (!gradient || ws_finish_gradient(sum.gradient, gradient, error));
    *value = 0;
    for (int shot = 0; ok && shot < shots; shot++) *value += sum.values[shot];
    for (int k = 0; sum.cotangents && k < outputs; k++) ws_array_free(&sum.cotangents[k]);
    ws_close_gradient(sum.gradient);
    ws_arena_free(&arena);
    return ok;
}

/* Its scale brings the changes to the size of what they change, so that float32 keeps them. */
static bool make_tangent(ws_derivatives *d, const ws_plan *plan, const ws_variation *changes,
                         ws_tangent *tangent, ws_error *error) {
    double largest = 0;
    if (!ws_check_changes(&d->problem, &d->portion, ws_plan_report(plan)->samples, changes, error))
        return false;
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
    *tangent = (ws_tangent){changes, d->portion.held.first,
                            .scale = isnormal(largest) ? ldexp(1, -ilogb(largest)) : 1};
    return true;
}

bool ws_load_forward(ws_derivatives *d, const ws_variation *changes, ws_tangent *tangent, ws_error *error) {
    ws_settings settings = d->settings;
    settings.gradient = NULL;
    settings.reloads = false;
    settings.without_kernels = true;
    if (!load(d, &d->base, &settings, error) || !make_tangent(d, d->base, changes, tangent, error))
        return false;
    return (d->latest = ws_prepare_jvp(d->base, tangent, error));
}

bool ws_run_forward(ws_derivatives *d, const ws_tangent *tangent, const ws_sink *sink, ws_error *error) {
    bool ok = ws_jvp(d->base, tangent, sink, error);
    d->stepping += ws_plan_report(d->latest)->seconds.stepping;
    return ok;
}

/* The traces' derivative along a tangent, with its scale. */
typedef struct {
    const ws_derivatives *d;
    ws_tangent tangent;
    const double *weights;
    const ws_observed *observed;
    ws_array *traces; /* each shot's quantities in turn */
} scattered_data;

static ws_array *traces_of(const scattered_data *data, int shot) {
    return data->traces + (size_t)shot * (size_t)data->d->problem.record_count;
}

static bool keep_traces(void *data, ws_result_id id, const ws_array *values, ws_error *error) {
    return ws_scaled_copy(values, 1, values->type, traces_of(data, id.shot) + id.which, error);
}

static bool weigh_scattered(void *context, const ws_shot_results *results, double *value, ws_error *error) {
    const scattered_data *data = context;
    const ws_array *traces = traces_of(data, results->shot);
    (void)error;
    for (int q = 0; q < data->d->problem.record_count; q++)
        for (size_t k = 0, count = traces[q].data ? ws_array_count(&traces[q]) : 0; k < count; k++) {
            double weight = data->weights[q];
            if (data->observed)
                weight *= ws_observed_weight(data->observed, q, results->shot, (int)(k / traces[q].shape[1]));
            ws_array_set(&results->by_traces[q], k,
                         weight * ws_array_get(&traces[q], k) / data->tangent.scale);
        }
    *value = 0;
    return true;
}

/* Rank 0 has got them, but any rank may be given any shot on the way back. */
static bool share_scattered(const scattered_data *data, ws_error *error) {
    const ws_derivatives *d = data->d;
    bool ok = true;
    for (int shot = 0; ws_is_split(&d->settings) && shot < d->problem.shot_count; shot++) {
        size_t shape[] = {(size_t)d->problem.shots[shot].receiver_count,
                          (size_t)ws_plan_report(d->reverse)->samples};
        for (ws_array *traces = traces_of(data, shot); ok && traces < traces_of(data, shot + 1); traces++)
            ok = (traces->data || ws_array_create(traces, 2, shape, d->problem.scheme.type, error)) &&
                 ws_broadcast(d->settings.communicator, 0, traces->data, ws_array_bytes(traces), error);
    }
    return ok;
}

bool ws_gauss_newton(ws_derivatives *d, const double *weights, const ws_observed *observed,
                     const ws_variation *changes, ws_variation *product, ws_error *error) {
    size_t count = (size_t)d->problem.shot_count * (size_t)d->problem.record_count;
    scattered_data data = {d, .weights = weights, .observed = observed,
                           .traces = calloc(count + 1, sizeof(ws_array))};
    if (!data.traces) return ws_out_of_memory(error);
    const ws_plan *born = make_tangent(d, d->reverse, changes, &data.tangent, error)
                              ? ws_prepare_jvp(d->reverse, &data.tangent, error)
                              : NULL;
    data.tangent.keeps_scale = true;
    bool ok = born &&
              ws_jvp(d->reverse, &data.tangent,
                     &(ws_sink){WS_TAKES_TRACES, .take = keep_traces, .context = &data}, error) &&
              share_scattered(&data, error) &&
              ws_sum_over_shots(d, &(ws_objective){.evaluate = weigh_scattered, .context = &data},
                                &(double){0}, product, error);
    if (born) d->stepping += ws_plan_report(born)->seconds.stepping;
    for (size_t k = 0; k < count; k++) ws_array_free(&data.traces[k]);
    free(data.traces);
    return ok;
}

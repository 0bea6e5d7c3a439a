/* The reverse mode, a batch of shots at a time. */
#include "runtime/inversion/derivatives/internal.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

typedef struct {
    ws_derivatives *d;
    const ws_objective *objective;
    ws_cotangent_source *source; /* if set, it takes the place of the objective's function */
    bool *wanted;
    double *values; /* by shot */
    ws_tape *tape;
    ws_gradient *gradient; /* NULL if only the value is wanted */
    ws_array *cotangents;
    /* For one process: the shots of the batch lie from `first` up to `end`. */
    int first, end, count, batch_count, done;
    double first_step;
} shot_sum;

/* Each thread takes the rows that it will fill, which leaves them in its own cache. */
static void clear(const ws_array *values, int threads) {
    size_t rows = values->shape[0], bytes = rows ? ws_array_bytes(values) / rows : 0;
#pragma omp parallel for num_threads(rows *bytes > 400000 ? threads : 1)
    for (size_t row = 0; row < rows; row++) memset((char *)values->data + row * bytes, 0, bytes);
}

static const ws_array *evaluate_shot(void *context, int shot, ws_error *error) {
    shot_sum *sum = context;
    if (sum->source) return sum->source(sum->objective->context, shot, error);
    const ws_plan *plan = sum->d->reverse;
    const ws_array *outputs = ws_outputs_on_tape(sum->tape, shot, error);
    int traces = sum->d->problem.record_count;
    for (int k = 0; outputs && k < ws_output_count(plan); k++) {
        ws_array *own = &sum->cotangents[k];
        ws_array like = outputs[k];
        like.type = WS_FLOAT64;
        if (!own->data || own->shape[0] != like.shape[0]) {
            ws_array_free(own);
            if (!ws_array_create_staged(own, k < traces ? ws_gpu_of_plan(plan) : NULL, like, error))
                return NULL;
        }
        clear(own, ws_threads_between_steps(plan));
    }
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
    ws_shot_work work = {sum->wanted,
                         shots,
                         batch,
                         run_batch,
                         sum,
                         &d->settings.observer,
                         .sums = with_gradient ? ws_partial_sums_of(sum->gradient) : NULL,
                         .memory = d->options.memory};
    if (!communicator) return run_batches(sum, batch, error);
    if (!ws_share_shots(communicator, &work, error) ||
        !ws_allreduce_or(communicator, sum->values, (size_t)shots * sizeof *sum->values, error))
        return false;
    if (!with_gradient) return true;
    double peaks[] = {work.sums->imaging.size, work.sums->imaging.error};
    bool ok = ws_allreduce_max(communicator, ranks, peaks, 2, error);
    work.sums->imaging = (ws_imaging_error){peaks[0], peaks[1]};
    return ok;
}

static bool sum_at_every_step(ws_derivatives *d, const ws_objective *objective, ws_cotangent_source *source,
                              double *value, ws_variation *gradient, ws_error *error);

/* Every misfit is summed here, in float64 and in the order of the shots. */
static bool sum_over_shots(ws_derivatives *d, const ws_objective *objective, ws_cotangent_source *source,
                           double *value, ws_variation *gradient, ws_error *error) {
    ws_arena arena = {0};
    int shots = d->problem.shot_count, outputs = ws_output_count(d->reverse);
    shot_sum sum = {d,
                    objective,
                    source,
                    WS_NEW(&arena, bool, shots),
                    WS_NEW(&arena, double, shots),
                    .cotangents = WS_NEW(&arena, ws_array, outputs),
                    .first_step = INFINITY};
    bool ok = arena.failed ? ws_out_of_memory(error) : sum_shots(&sum, gradient, error);
    ws_close_tape(sum.tape);
    bool repeats = ok && gradient && ws_needs_every_step(sum.gradient);
    ok = ok && (!gradient || repeats || ws_finish_gradient(sum.gradient, gradient, error));
    if (gradient) d->checkpoints = *ws_checkpoints_of(d->reverse);
    *value = 0;
    for (int shot = 0; ok && shot < shots; shot++) *value += sum.values[shot];
    for (int k = 0; sum.cotangents && k < outputs; k++) ws_array_free(&sum.cotangents[k]);
    ws_close_gradient(sum.gradient);
    ws_arena_free(&arena);
    return ok && (!repeats || sum_at_every_step(d, objective, source, value, gradient, error));
}

/* The next gradient tries the interval again, so that none depends on those before it. */
static bool sum_at_every_step(ws_derivatives *d, const ws_objective *objective, ws_cotangent_source *source,
                              double *value, ws_variation *gradient, ws_error *error) {
    if (!d->has_taken_every_step)
        ws_note(&d->settings.observer, "the misfit weighs parts of the traces that are far weaker than those "
                                       "beside them, so every step adds to the gradient");
    d->has_taken_every_step = true;
    bool ok = ws_take_every_step(d->reverse, true, error) &&
              sum_over_shots(d, objective, source, value, gradient, error);
    return ws_take_every_step(d->reverse, false, ok ? error : &(ws_error){0}) && ok;
}

const ws_checkpoint_schedule *ws_checkpoints_used(const ws_derivatives *d) {
    return d->checkpoints.batch ? &d->checkpoints : ws_checkpoints_of(d->reverse);
}

bool ws_sum_over_shots(ws_derivatives *d, const ws_objective *objective, double *value,
                       ws_variation *gradient, ws_error *error) {
    return sum_over_shots(d, objective, NULL, value, gradient, error);
}

/* By all simulations of this process. */
static atomic_size_t bytes_on_tape;

bool ws_holds_tapes(const ws_derivatives *d) { return d->tapes.count > 0; }

void ws_drop_tapes(ws_derivatives *d) {
    for (int k = 0; k < d->tapes.count; k++) ws_close_tape(d->tapes.items[k]);
    free(d->tapes.items);
    memset(&d->tapes, 0, sizeof d->tapes);
    bytes_on_tape -= d->tape_bytes;
    d->tape_bytes = 0;
}

/* False, and none, if there is no room. */
static bool open_tapes(ws_derivatives *d) {
    const ws_checkpoint_schedule *schedule = ws_checkpoints_of(d->reverse);
    size_t others = atomic_fetch_add(&bytes_on_tape, d->tape_bytes = (size_t)schedule->bytes);
    bool ok = schedule->holds_all &&
              (!others || (double)others + schedule->bytes <= 0.5 * ws_bytes_available(d->reverse));
    for (int first = 0; ok && first < d->problem.shot_count; first += schedule->batch) {
        ws_tape *tape = WS_RESERVE(&d->tapes, 1)
                            ? ws_open_tape(d->reverse, ws_min(schedule->batch, d->problem.shot_count - first),
                                           true, &(ws_error){0})
                            : NULL;
        if ((ok = tape)) d->tapes.items[d->tapes.count++] = tape;
    }
    if (!ok) ws_drop_tapes(d);
    return ok;
}

typedef struct {
    const ws_sink *sink;
    ws_span shots;
} taped_batch;

static bool is_taped(void *context, int shot) {
    const ws_span *shots = &((const taped_batch *)context)->shots;
    return shot >= shots->first && shot < shots->first + shots->count;
}

static bool take(void *context, ws_result_id id, const ws_array *values, ws_error *error) {
    const ws_sink *sink = ((const taped_batch *)context)->sink;
    return sink->take(sink->context, id, values, error);
}

bool ws_run_with_tapes(ws_derivatives *d, const ws_sink *sink, ws_error *error) {
    int count = open_tapes(d) ? ws_checkpoints_of(d->reverse)->batch : d->problem.shot_count;
    bool ok = true;
    for (int k = 0; ok && k * count < d->problem.shot_count; k++) {
        ws_sink own = {sink->kinds, .takes_on_device = sink->takes_on_device, .wants_shot = is_taped,
                       .take = take, .context = &(taped_batch){sink, {k * count, count}}};
        ok = ws_forward(d->reverse, &own, d->tapes.count ? d->tapes.items[k] : NULL, error);
        d->stepping += ws_plan_report(d->reverse)->seconds.stepping;
    }
    if (!ok) ws_drop_tapes(d);
    return ok;
}

bool ws_apply_vjp(ws_derivatives *d, ws_cotangent_source *source, void *context, ws_variation *result,
                  ws_error *error) {
    if (!d->tapes.count)
        return sum_over_shots(d, &(ws_objective){.context = context}, source, &(double){0}, result, error);
    ws_gradient *gradient = ws_open_gradient(d->reverse, error);
    bool ok = gradient;
    for (int k = 0; ok && k < d->tapes.count; k++) {
        ok = ws_vjp(d->tapes.items[k], source, context, gradient, error);
        d->stepping += ws_plan_report(d->reverse)->seconds.stepping;
    }
    ws_drop_tapes(d);
    bool repeats = ok && ws_needs_every_step(gradient);
    ok = ok && (repeats || ws_finish_gradient(gradient, result, error));
    ws_close_gradient(gradient);
    return ok && (!repeats || sum_at_every_step(d, &(ws_objective){.context = context}, source, &(double){0},
                                                result, error));
}

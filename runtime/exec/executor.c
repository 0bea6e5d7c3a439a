/* Steps are numbered forwards. The adjoint's own step m undoes step total - 1 - m. */
#include "runtime/exec/internal.h"
#include "runtime/system/clock.h"

#include <math.h>
#include <string.h>

static void open_tape(ws_executor *e) {
    const ws_checkpoint_schedule *schedule = e->setup.schedule;
    int frames = (schedule->taped_steps + schedule->every - 1) / schedule->every;
    ws_open_wavefield(&e->adjoint, e->engine, e->setup.inputs.coefficients, WS_POOL_ADJOINT,
                      e->setup.capacity);
    e->tape = ws_allocate_uncleared(e->device, (size_t)e->setup.capacity * (size_t)frames *
                                                   ws_pool_bytes(e->descriptor, WS_POOL_TAPE));
    ws_share_tape(&e->forward, &e->adjoint, e->tape, frames, schedule->every);
    ws_open_checkpoints(e);
}

ws_executor *ws_open_executor(const ws_executor_setup *setup, ws_error *error) {
    ws_executor *e = calloc(1, sizeof *e);
    if (!e) return (void)ws_out_of_memory(error), NULL;
    e->setup = *setup;
    e->job = setup->job;
    e->engine = setup->engine;
    e->descriptor = e->engine->descriptor;
    e->device = e->engine->device;
    e->device->error.status = WS_OK;
    ws_hold_memory(e->device, true);
    ws_open_wavefield(&e->forward, e->engine, setup->inputs.coefficients, WS_POOL_STATE, setup->capacity);
    if (setup->schedule) open_tape(e);
    e->forward.hooks = e->adjoint.hooks = setup->hooks;
    ws_open_traces(e);
    ws_open_monitor(e);
    if (setup->keeps_outputs)
        e->finals = ws_array_create_on(
            e->device, (ws_array){3,
                                  {(size_t)setup->capacity, (size_t)e->descriptor->final_count,
                                   ws_cell_count(e->descriptor->grid_size)},
                                  .type = e->descriptor->type});
    e->outputs =
        calloc((size_t)(e->descriptor->record_count + e->descriptor->final_count) + 1, sizeof *e->outputs);
    e->next_traces = calloc((size_t)e->descriptor->record_count + 1, sizeof *e->next_traces);
    if (e->outputs && e->next_traces ? ws_device_status(e->device, error) : ws_out_of_memory(error)) return e;
    ws_close_executor(e);
    return NULL;
}

void ws_close_executor(ws_executor *e) {
    if (!e) return;
    for (int k = 0; e->outputs && k < e->descriptor->record_count + e->descriptor->final_count; k++)
        ws_array_free(&e->outputs[k]);
    free(e->outputs);
    ws_drop_next_traces(e);
    free(e->next_traces);
    ws_release(e->device, e->seeding.peaks);
    ws_close_snapshots(e);
    ws_close_monitor(e);
    ws_close_traces(e);
    ws_close_checkpoints(e);
    ws_array_free(&e->finals);
    ws_array_free(&e->state_cotangents);
    ws_release(e->device, e->tape);
    ws_release_staging(e->device, e->staging);
    ws_close_wavefield(&e->adjoint);
    ws_close_wavefield(&e->forward);
    ws_arena_free(&e->arena);
    ws_hold_memory(e->device, false);
    free(e);
}

void ws_begin_run(ws_executor *e, const ws_sink *sink, int shots) {
    e->sink = *sink;
    e->done = 0;
    e->total =
        (double)shots * e->job->total_steps * (e->setup.schedule ? e->setup.schedule->forward_runs + 1 : 1);
    e->times = (ws_run_times){0};
}

static bool choose_coefficients(ws_executor *e, const int *shots, int count, ws_error *error) {
    const ws_array *pools = e->setup.inputs.coefficients;
    if (pools->rank < 2) return true;
    e->forward.first_shot = shots[0];
    e->forward.batch.shared_stride = e->adjoint.batch.shared_stride = (int64_t)pools->shape[1];
    e->forward.batch.shared = e->adjoint.batch.shared =
        (char *)pools->data + (size_t)shots[0] * pools->shape[1] * ws_type_size(pools->type);
    return shots[count - 1] - shots[0] == count - 1 ||
           ws_runtime_error(error, "internal error: shots with models of their own must follow each other");
}

bool ws_load_shots(ws_executor *e, const int *shots, int count, ws_error *error) {
    const ws_run_inputs *inputs = &e->setup.inputs;
    if (!choose_coefficients(e, shots, count, error)) return false;
    ws_close_snapshots(e);
    ws_array_free(&e->traces.sums);
    ws_drop_next_traces(e);
    ws_arena_free(&e->arena);
    ws_shot_points *points = WS_NEW(&e->arena, ws_shot_points, count);
    int *numbers = WS_NEW(&e->arena, int, count), values = 0;
    if (e->arena.failed) return ws_out_of_memory(error);
    e->shots = memcpy(numbers, shots, (size_t)count * sizeof *shots);
    e->step = e->reached = e->monitor.finite_at = -1;
    e->traces.summed = e->monitor.steps.count = e->monitor.history.count = 0;
    for (int k = 0; k < count; k++) {
        if (!inputs->find_points(inputs->context, shots[k], k ? shots[k - 1] : -1, &points[k], &e->arena,
                                 error))
            return false;
        values = ws_max(values, points[k].receivers.matrix.rows);
    }
    bool keeps_raw =
        e->setup.keeps_outputs || e->sink.loads_states || ws_sink_takes(&e->sink, WS_RESULT_STATE);
    ws_load_points(&e->forward, points, count, e->job->total_steps,
                   keeps_raw ? e->job->total_steps : ws_raw_window(e->job, values));
    return ws_device_status(e->device, error) &&
           (e->job->segment ? ws_write_segment_signals(e, error)
                            : inputs->write_signals(inputs->context, &e->forward, e->shots, error)) &&
           ws_load_gains(e, error);
}

static bool report_progress(const ws_executor *e) {
    double cells = e->descriptor->cells;
    bool goes_on =
        ws_tell_progress(&e->sink, &e->setup.observer, fmin(e->done, e->total) * cells, e->total * cells);
    return goes_on ? ws_device_status(e->device, e->error)
                   : ws_runtime_error(e->error, "stopped at step %d of shot %d",
                                      ws_max(e->step - e->job->lead, 0), e->shots[0]);
}

static bool restart(ws_executor *e) {
    const ws_run_inputs *inputs = &e->setup.inputs;
    bool is_first = e->step < 0;
    if (!is_first) ws_clear_state(&e->forward);
    e->step = 0;
    if (e->sink.loads_states) {
        if (!ws_load_state(e)) return false;
    } else if (ws_continues_state(e->job)) {
        if (!ws_take_states(e, is_first)) return false;
    } else {
        if (!inputs->write_initial(inputs->context, &e->forward, e->error) ||
            !ws_fit_scales(e, &e->forward, 0, false))
            return false;
        e->engine->advance(e->engine, &e->forward.batch, WS_INIT, 0, 1);
    }
    if (!is_first) return true;
    e->done += e->step;
    e->device->wait(e->device, true);
    e->since = ws_now();
    if (e->times.first_step_at == 0) e->times.first_step_at = e->since;
    return ws_open_snapshots(e);
}

/* -1 unless the job is a segment. */
static int state_step(const ws_executor *e) { return e->job->segment ? e->job->segment->state_step : -1; }

/* Starts the device's work on the results of a step that is reached for the first time. */
static bool take_results(ws_executor *e) {
    e->reached = e->step;
    ws_accumulate_snapshots(e);
    ws_begin_check(e);
    if (e->step == state_step(e) && !ws_give_states(e)) return false;
    if (e->step != e->job->final_step ||
        !(e->descriptor->final_count || ws_sink_takes(&e->sink, WS_RESULT_STATE)))
        return true;
    if (!ws_check_finite(e, &e->forward, e->step)) return false;
    e->times.stepping += ws_now() - e->since;
    bool ok = ws_take_finals(e);
    e->since = ws_now();
    return ok;
}

static int next_multiple(int step, int unit) { return step - step % unit + unit; }

static int next_stop(ws_executor *e, int end) {
    int step = e->step, next = ws_min(step + e->forward.chunk, end);
    if (e->setup.hooks) next = ws_min(next, next_multiple(step, e->setup.hooks->interval));
    if (e->descriptor->scale_count) next = ws_min(next, next_multiple(step, WS_SCALED_STEPS));
    if (step < e->reached || next == step) return next;
    if (step < e->job->final_step && (e->descriptor->final_count || ws_sink_takes(&e->sink, WS_RESULT_STATE)))
        next = ws_min(next, e->job->final_step);
    if (step < state_step(e)) next = ws_min(next, state_step(e));
    next = ws_min(next, ws_min(next_multiple(step, e->monitor.interval), ws_next_snapshot_step(e)));
    return ws_min(next, ws_make_room_for_traces(e));
}

static bool is_exchange_step(const ws_executor *e, int step, int first) {
    return e->setup.hooks && (step == first || step % e->setup.hooks->interval == 0);
}

/* The search for the waves and the first, whole step would outweigh fewer steps. */
static bool may_skip(const ws_executor *e, int steps) { return !e->setup.hooks && steps >= 3; }

static bool step_forwards(ws_executor *e, int end, bool tapes) {
    e->forward.batch.may_skip = may_skip(e, end - e->step);
    for (int first = e->step;;) {
        int step = e->step;
        bool is_new = step > e->reached;
        if (is_new && !take_results(e)) return false;
        int next = next_stop(e, end);
        if (next > step && step > 0 && step % WS_SCALED_STEPS == 0 &&
            !ws_fit_scales(e, &e->forward, step, false))
            return false;
        if (is_new) e->device->record_event(e->device);
        e->forward.batch.tape_step = step - first;
        e->forward.records = step == e->reached && e->forward.raw.shape[2] > 0;
        e->forward.exchange_due = is_exchange_step(e, step, first);
        e->forward.batch.is_untouched = step > first && !e->descriptor->scale_count;
        if (next > step) ws_advance(&e->forward, tapes ? WS_TAPING : WS_STEP, step, next - step);
        /* Waiting keeps the progress true. */
        if (is_new) e->device->wait(e->device, false);
        if (is_new && !(ws_end_check(e, next) && ws_deliver_snapshots(e))) return false;
        if (next == step) return true;
        e->step = next;
        e->done += (double)(next - step) * e->forward.batch.count;
        if (!report_progress(e)) return false;
    }
}

static bool step_backwards(ws_executor *e, int first) {
    const ws_job *job = e->job;
    int interval = e->setup.hooks ? e->setup.hooks->interval : INT_MAX;
    e->adjoint.batch.may_skip = may_skip(e, e->adjoint_step - first);
    for (int end = e->adjoint_step;;) {
        int step = e->adjoint_step, own_step = job->total_steps - step;
        bool takes_finals =
            e->descriptor->final_count && step == job->final_step && (step > first || first == 0);
        if ((takes_finals || (step > first && own_step % WS_SCALED_STEPS == 0)) &&
            !ws_fit_scales(e, &e->adjoint, own_step, takes_finals))
            return false;
        if (takes_finals) ws_inject_final_cotangents(e);
        if (step == state_step(e) && (step > first || first == 0)) ws_inject_state_cotangents(e);
        if (step == first) return true;
        int next = ws_max(ws_max(step - e->adjoint.chunk, first), (step - 1) / interval * interval);
        if (step > job->final_step && e->descriptor->final_count) next = ws_max(next, job->final_step);
        if (step > state_step(e)) next = ws_max(next, state_step(e));
        if (e->descriptor->scale_count)
            next = ws_max(next, job->total_steps - next_multiple(own_step, WS_SCALED_STEPS));
        e->adjoint.batch.tape_step = step - 1 - first;
        e->adjoint.exchange_due = is_exchange_step(e, step, end);
        e->adjoint.batch.is_untouched =
            step < end && !takes_finals && step != state_step(e) && !e->descriptor->scale_count;
        ws_advance(&e->adjoint, WS_IMAGING, own_step, step - next);
        e->adjoint_step = next;
        e->done += (double)(step - next) * e->adjoint.batch.count;
        if (!report_progress(e)) return false;
    }
}

static bool carry_out(ws_executor *e, ws_action action) {
    switch (action.kind) {
    case WS_RESTART: return restart(e);
    case WS_ADVANCE:
    case WS_TAPE_TO: return step_forwards(e, action.step, action.kind == WS_TAPE_TO);
    case WS_RESTORE: e->step = action.step; return ws_move_checkpoint(e, action.slot, false);
    case WS_SAVE: return ws_move_checkpoint(e, action.slot, true);
    case WS_REVERSE: return step_backwards(e, action.step);
    default: e->engine->advance(e->engine, &e->adjoint.batch, WS_INIT_ADJOINT, 0, 1); return true;
    }
}

bool ws_execute(ws_executor *e, const ws_action *actions, int count, ws_error *error) {
    bool reverses = false;
    e->error = error;
    e->since = ws_now();
    for (int k = 0; k < count; k++) {
        if (!carry_out(e, actions[k])) return false;
        reverses |= actions[k].kind == WS_REVERSE;
    }
    bool ok = reverses ? ws_check_finite(e, &e->adjoint, e->adjoint_step)
                       : ws_check_finite(e, &e->forward, e->step);
    e->times.stepping += ws_now() - e->since;
    return ok;
}

const ws_wavefield *ws_wavefield_of(const ws_executor *e, bool adjoint) {
    return adjoint ? &e->adjoint : &e->forward;
}
int ws_step_of(const ws_executor *e) { return e->step; }
ws_run_times ws_times_of(const ws_executor *e) { return e->times; }

bool ws_run_shots(ws_executor_setup setup, const ws_sink *sink, ws_run_times *times, ws_error *error) {
    const ws_action actions[] = {{.kind = WS_RESTART}, {.kind = WS_ADVANCE, .step = setup.job->total_steps}};
    int *shots = malloc((size_t)setup.job->shot_count * sizeof *shots), wanted = 0;
    if (!shots) return ws_out_of_memory(error);
    for (int shot = setup.job->first_shot; shot < setup.job->first_shot + setup.job->shot_count; shot++)
        if (ws_sink_wants(sink, shot)) shots[wanted++] = shot;
    /* Saved states may be of different steps, so they cannot advance together. */
    setup.capacity = ws_min(sink->loads_states ? 1 : setup.capacity, wanted);
    ws_executor *e = wanted ? ws_open_executor(&setup, error) : NULL;
    bool ok = e || !wanted;
    if (e) ws_begin_run(e, sink, wanted);
    for (int first = 0; ok && first < wanted; first += setup.capacity)
        ok = ws_load_shots(e, shots + first, ws_min(setup.capacity, wanted - first), error) &&
             ws_execute(e, actions, 2, error) && ws_finish_shots(e, error);
    *times = e ? e->times : (ws_run_times){0};
    ws_close_executor(e);
    free(shots);
    return ok;
}

/* The time loop. It keeps the engine one chunk of steps ahead of the host, so a GPU never waits for output.
 */
#include "runtime/exec/job.h"

#include <limits.h>
#include <stdlib.h>

struct ws_run {
    const ws_job *job;
    ws_engine *engine;
    const ws_sink *sink;
    const ws_observer *observer;
    ws_job_times times;
    ws_error *error;
    ws_flight flight;
    int *wanted_shots, *shots; /* the latter from the batch on */
    int wanted, finished;

    /* Of the batch under way; there is none while `album` is NULL. */
    ws_album *album;
    ws_arena points;
    int step, looked;
    double since;
};

bool ws_engine_status(const ws_engine *engine, ws_error *error) {
    if (!ws_engine_ok(engine)) *error = engine->error;
    return ws_engine_ok(engine);
}

ws_array ws_grid_array(const ws_job *job, const int *size, ws_type type, void *data) {
    ws_array array = {.type = type, .data = data};
    for (int axis = 0; axis < WS_AXES; axis++)
        if (ws_axis_used(job->dimensions, axis)) array.shape[array.rank++] = (size_t)size[axis];
    return array;
}

bool ws_report_blow_up(ws_flight *flight, const int *shots, int step, ws_error *error) {
    int slot, array;
    if (!ws_has_blown_up(flight, &slot, &array)) return ws_engine_status(flight->engine, error);
    return ws_runtime_error(
        error,
        "the run blew up: by step %d of shot %d, %s is no longer finite. Try a smaller dt; soften sharp "
        "contrasts in the model; with strong layering or anisotropy, use absorb(cells, { damping = 0.3 }) or "
        "sponge()",
        step, shots[slot], flight->engine->descriptor->arrays[array].name);
}

static bool deliver_finals(ws_run *r) {
    const ws_job *job = r->job;
    const ws_descriptor *descriptor = r->engine->descriptor;
    if (!r->sink->final || !job->final_count) return true;
    ws_array values = ws_grid_array(job, job->grid_size, descriptor->type, NULL);
    values.data = malloc(ws_array_bytes(&values));
    bool ok = values.data || ws_out_of_memory(r->error);
    for (int slot = 0; slot < r->flight.batch.count; slot++)
        for (int k = 0; ok && k < job->final_count; k++) {
            const ws_array_facts *array = ws_storage_of(descriptor, job->finals[k], false, job->steps);
            char *state = ws_shot_state(r->engine, &r->flight.batch, slot);
            ws_read_cells(r->engine, values.data,
                          ws_array_view(descriptor, array, state, job->grid_start, NULL), job->grid_size);
            ok = ws_engine_status(r->engine, r->error) &&
                 r->sink->final(r->sink->context, r->shots[slot], k, &values, r->error);
        }
    free(values.data);
    return ok;
}

/* Waits for the engine, and makes sure that what it holds is fit to be written. */
static bool settle(ws_run *r, int step, double since) {
    ws_look_for_blow_up(&r->flight, step, true);
    r->engine->mark(r->engine);
    r->engine->finish(r->engine);
    r->times.stepping += ws_now() - since;
    return ws_report_blow_up(&r->flight, r->shots, step, r->error);
}

static bool deliver_end(ws_run *r) {
    bool ok = deliver_finals(r);
    for (int slot = 0; ok && r->sink->save_state && slot < r->flight.batch.count; slot++)
        ok = ws_save_state(r->job, &r->flight, slot, r->shots[slot], r->sink, r->error);
    return ok;
}

static bool report_progress(const ws_run *r, int step) {
    const ws_job *job = r->job;
    double done = (double)r->finished * job->total_steps + (double)r->flight.batch.count * step;
    if (!r->observer->progress || r->observer->progress(r->observer->context, done * job->cells,
                                                        (double)r->wanted * job->total_steps * job->cells))
        return true;
    return ws_runtime_error(r->error, "stopped at step %d of shot %d", step, r->shots[0]);
}

/* Up to step `stop`, or if that lies past the end, until all but the traces is delivered. */
static bool step_batch(ws_run *r, int stop) {
    const ws_job *job = r->job;
    ws_engine *engine = r->engine;
    bool has_end = job->final_count || r->sink->save_state;
    for (int step = r->step; step < stop; step = r->step) {
        ws_expose(r->album, step);
        bool at_end = step == job->steps && has_end;
        if (at_end || step == job->total_steps) {
            if (!settle(r, step, r->since) || (at_end && !deliver_end(r))) return false;
            r->since = ws_now();
        } else if (step - r->looked >= ws_min(r->flight.chunk, 32)) {
            ws_look_for_blow_up(&r->flight, r->looked = step, false);
        }
        engine->mark(engine);
        int next = ws_min(ws_min(step + r->flight.chunk, job->total_steps), ws_next_exposure(r->album, step));
        next = ws_min(next, has_end && step < job->steps ? ws_min(job->steps, stop) : stop);
        if (next > step) ws_fly(&r->flight, WS_STEP, step, next - step);
        if (!ws_report_blow_up(&r->flight, r->shots, step, r->error)) return false;
        if (!ws_deliver_snapshots(r->album, r->shots, r->sink, r->error) ||
            !report_progress(r, engine->on_host ? next : step))
            return false;
        if (next == step) break;
        r->step = next;
    }
    return true;
}

static bool deliver_traces(ws_run *r, int slot, char *staging) {
    const ws_job *job = r->job;
    const ws_shot_points *points = &r->flight.batch.shots[slot];
    ws_type type = r->engine->descriptor->type;
    bool ok = true;
    char *series = ws_series_of(&r->flight, slot);
    if (staging) r->engine->download(r->engine, staging, series, r->flight.series_stride);
    ws_array traces;
    size_t shape[2] = {(size_t)points->receiver_count, (size_t)job->to_samples.rows};
    if (!ws_engine_status(r->engine, r->error) || !ws_array_create(&traces, 2, shape, type, r->error))
        return false;
    for (int k = 0; ok && k < job->record_count; k++) {
        ok = ws_make_traces(job, &job->records[k], staging ? staging : series, points->receivers.matrix.rows,
                            r->engine->threads, &traces) ||
             ws_out_of_memory(r->error);
        if (ok) ws_watch_for_growth(job, &r->flight, slot, r->shots[slot], &traces, r->observer);
        ok = ok && r->sink->traces(r->sink->context, r->shots[slot], k, &traces, r->error);
    }
    ws_array_free(&traces);
    return ok;
}

static bool deliver_shots(ws_run *r) {
    ws_engine *engine = r->engine;
    bool records = r->sink->traces && r->job->record_count, ok = true;
    char *staging =
        records && !engine->on_host ? engine->allocate_staging(engine, r->flight.series_stride) : NULL;
    for (int slot = 0; ok && slot < r->flight.batch.count; slot++) {
        if (records) ok = deliver_traces(r, slot, staging);
        ok = ok && (!r->sink->shot_done || r->sink->shot_done(r->sink->context, r->shots[slot], r->error));
    }
    engine->release_staging(engine, staging);
    return ok;
}

static bool set_out(ws_run *r, int *step) {
    if (r->sink->load_state) return ws_load_state(r->job, &r->flight, r->shots[0], r->sink, step, r->error);
    if (!r->job->set_initial(r->job->context, &r->flight, r->error)) return false;
    r->engine->advance(r->engine, &r->flight.batch, WS_START, 0, 1);
    return ws_engine_status(r->engine, r->error);
}

ws_run *ws_open_run(const ws_job *job, ws_engine *engine, const ws_sink *sink, const ws_observer *observer,
                    int most_shots, ws_error *error) {
    ws_run *r = malloc(sizeof *r);
    int *shots = malloc((size_t)job->shot_count * sizeof *shots);
    if (!r || !shots) {
        free(r);
        free(shots);
        (void)ws_out_of_memory(error);
        return NULL;
    }
    *r = (ws_run){.job = job, .engine = engine, .sink = sink, .observer = observer, .wanted_shots = shots};
    for (int shot = 0; shot < job->shot_count; shot++)
        if (!sink->wants_shot || sink->wants_shot(sink->context, shot)) shots[r->wanted++] = shot;
    /* Saved states may be of different steps, so they cannot advance together. */
    int capacity = ws_min(sink->load_state ? 1 : ws_min(engine->schedule.batch, most_shots), r->wanted);
    if (capacity) ws_open_flight(&r->flight, engine, WS_POOL_STATE, capacity);
    if (ws_engine_status(engine, error)) return r;
    ws_close_run(r);
    return NULL;
}

bool ws_start_batch(ws_run *r, ws_error *error) {
    const ws_job *job = r->job;
    int count = ws_min(r->flight.capacity, r->wanted - r->finished);
    r->error = error;
    r->shots = r->wanted_shots + r->finished;
    r->step = 0;
    ws_shot_points *points = WS_NEW(&r->points, ws_shot_points, count);
    bool ok = points || ws_out_of_memory(error);
    for (int k = 0; ok && k < count; k++)
        ok = job->find_points(job->context, r->shots[k], k ? r->shots[k - 1] : -1, &points[k], &r->points,
                              error);
    if (ok) ws_board(&r->flight, points, count, job->total_steps);
    if (!ok || !ws_engine_status(r->engine, error) || !set_out(r, &r->step)) return false;
    if (!(r->album = ws_open_album(job, &r->flight, r->step, r->observer))) return ws_out_of_memory(error);
    r->looked = r->step;
    r->engine->finish(r->engine);
    r->since = ws_now();
    if (r->times.first_step_at == 0) r->times.first_step_at = r->since;
    return true;
}

bool ws_advance_batch(ws_run *r, int step, ws_error *error) {
    r->error = error;
    return step_batch(r, ws_min(step, r->job->total_steps));
}

static void drop_batch(ws_run *r) {
    ws_close_album(r->album);
    ws_arena_free(&r->points);
    r->album = NULL;
    r->points = (ws_arena){0};
}

bool ws_finish_batch(ws_run *r, ws_error *error) {
    r->error = error;
    bool ok = step_batch(r, INT_MAX) && deliver_shots(r);
    drop_batch(r);
    r->finished += r->flight.batch.count;
    return ok;
}

bool ws_pause_batch(ws_run *r, ws_error *error) {
    r->error = error;
    return settle(r, r->step, r->since);
}

void ws_resume_batch(ws_run *r) { r->since = ws_now(); }

ws_run_state ws_state_of_run(ws_run *r) {
    return (ws_run_state){.flight = r->album ? &r->flight : NULL,
                          .shots = r->shots,
                          .step = r->step,
                          .shots_left = r->wanted - r->finished,
                          .times = r->times};
}

void ws_close_run(ws_run *r) {
    if (!r) return;
    drop_batch(r);
    ws_close_flight(&r->flight);
    free(r->wanted_shots);
    free(r);
}

bool ws_run_job(const ws_job *job, ws_engine *engine, const ws_sink *sink, const ws_observer *observer,
                ws_job_times *times, ws_error *error) {
    ws_run *r = ws_open_run(job, engine, sink, observer, INT_MAX, error);
    bool ok = r != NULL;
    while (ok && r->finished < r->wanted) ok = ws_start_batch(r, error) && ws_finish_batch(r, error);
    *times = r ? r->times : (ws_job_times){0};
    ws_close_run(r);
    return ok;
}

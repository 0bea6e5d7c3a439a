/* Snapshots at any time: each channel is summed over the steps around that time, in the engine's memory. */
#include "runtime/exec/job.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { LEVELS = 4 };

typedef struct {
    int first, count;
    double weights[LEVELS];
} exposure;

struct ws_album {
    const ws_job *job;
    ws_flight *flight;
    int channels;
    size_t bytes; /* of one channel of one shot */
    /* Times below `delivered` are done, and those below `complete` have all their steps. */
    int delivered, complete;
    char **sums; /* by time: every shot's channels */
    char *spare, *staging;
};

static exposure exposure_of(const ws_job *job, int time, bool half_step) {
    exposure e = {.count = LEVELS};
    e.first = ws_time_weights(time * job->view_every + 0.5 * half_step, &e.count, e.weights);
    return e;
}

/* The first and the last step that a time needs. */
static void steps_of(const ws_job *job, int time, int *first, int *last) {
    *first = INT_MAX;
    *last = 0;
    for (const ws_recipe *view = job->views; view < job->views + job->view_count; view++)
        for (int c = 0; c < ws_max(view->channel_count, 1); c++) {
            exposure e = exposure_of(job, time, c < view->channel_count && view->channels[c].half_step);
            *first = ws_min(*first, e.first);
            *last = ws_max(*last, e.first + e.count - 1);
        }
}

int ws_last_exposure(const ws_job *job) {
    int latest = 0;
    for (int time = ws_max(job->view_times - 2 * LEVELS, 0), first, last; time < job->view_times; time++) {
        steps_of(job, time, &first, &last);
        latest = ws_max(latest, last);
    }
    return latest;
}

ws_album *ws_open_album(const ws_job *job, ws_flight *flight, int start, const ws_observer *observer) {
    ws_album *album = calloc(1, sizeof *album);
    char **sums = album ? calloc((size_t)job->view_times + 1, sizeof *sums) : NULL;
    if (!sums) {
        free(album);
        return NULL;
    }
    *album = (ws_album){
        .job = job, .flight = flight, .sums = sums, .bytes = ws_value_size(flight->engine->descriptor)};
    for (int axis = 0; axis < WS_AXES; axis++) album->bytes *= (size_t)job->view_size[axis];
    for (int k = 0; k < job->view_count; k++) album->channels += job->views[k].channel_count;
    for (int time = 0, first, last; start > 0 && time < job->view_times; time++) {
        steps_of(job, time, &first, &last);
        if (first < start) album->delivered = album->complete = time + 1;
    }
    if (album->delivered && observer->warning) {
        char message[200];
        snprintf(message, sizeof message,
                 "the first %d snapshots lie before the saved state, and are left as zeros",
                 album->delivered);
        observer->warning(observer->context, message);
    }
    return album;
}

/* Times are in order, but their steps may overlap: none past this one can have started by `step`. */
static int time_limit(const ws_album *album, int step) {
    return (int)fmin(album->job->view_times, (step + LEVELS) / album->job->view_every + 2);
}

int ws_next_exposure(const ws_album *album, int step) {
    int next = INT_MAX;
    for (int time = album->complete, first, last;
         time < album->job->view_times && time <= time_limit(album, step); time++) {
        steps_of(album->job, time, &first, &last);
        if (last > step) next = ws_min(next, ws_max(first, step + 1));
    }
    return next;
}

static char *sum_of(const ws_album *album, int time, int slot, int channel) {
    return album->sums[time] + ((size_t)slot * (size_t)album->channels + (size_t)channel) * album->bytes;
}

static void add_channel(ws_album *album, int time, int step, const ws_channel *channel, int number) {
    const ws_job *job = album->job;
    ws_engine *engine = album->flight->engine;
    exposure e = exposure_of(job, time, channel->half_step);
    if (step < e.first || step >= e.first + e.count) return;
    for (int slot = 0; slot < album->flight->batch.count; slot++)
        for (int t = 0; t < channel->count; t++) {
            const ws_array_facts *array =
                ws_storage_of(engine->descriptor, channel->terms[t].variable, false, step);
            ws_view from =
                ws_array_view(engine->descriptor, array, ws_shot_state(engine, &album->flight->batch, slot),
                              job->view_first, job->view_stride);
            engine->copy(engine, ws_dense_view(sum_of(album, time, slot, number), job->view_size), from,
                         job->view_size, e.weights[step - e.first] * channel->terms[t].weight,
                         step > e.first || t > 0);
        }
}

void ws_expose(ws_album *album, int step) {
    const ws_job *job = album->job;
    ws_engine *engine = album->flight->engine;
    bool viewed = false;
    for (int time = album->complete, first, last; job->view_times && time < time_limit(album, step); time++) {
        steps_of(job, time, &first, &last);
        if (step >= last && time == album->complete) album->complete++;
        if (step < first || step > last) continue;
        if (!album->sums[time]) {
            size_t bytes = (size_t)album->flight->batch.count * (size_t)album->channels * album->bytes;
            album->sums[time] = album->spare ? album->spare : engine->allocate(engine, bytes);
            album->spare = NULL;
        }
        if (!ws_engine_ok(engine)) return;
        if (!viewed) engine->advance(engine, &album->flight->batch, WS_VIEW, step, 1);
        viewed = true;
        int number = 0;
        for (const ws_recipe *view = job->views; view < job->views + job->view_count; view++)
            for (int c = 0; c < view->channel_count; c++)
                add_channel(album, time, step, &view->channels[c], number++);
    }
}

typedef struct {
    const ws_job *job;
    ws_array channels;
    size_t cells, at;
} blend;

static void read_leaf(void *context, const ws_node *leaf, int count, double *values) {
    const blend *b = context;
    if (leaf->op != WS_UNKNOWN) ws_read_job_constant(b->job, leaf, count, values);
    for (int k = 0; leaf->op == WS_UNKNOWN && k < count; k++)
        values[k] = ws_array_get(&b->channels, (size_t)leaf->index * b->cells + b->at + (size_t)k);
}

/* Gives the picture in a new array, unless it is the one channel as it stands. */
static bool develop(const ws_job *job, const ws_recipe *view, ws_array *picture, ws_error *error) {
    if (view->formula.count == 1 && view->formula.code[0].node.op == WS_UNKNOWN) return true;
    blend b = {job, *picture, ws_array_count(picture), 0};
    double *registers = calloc((size_t)view->formula.register_count * WS_SPAN, sizeof *registers);
    bool ok = registers ? ws_array_create(picture, b.channels.rank, b.channels.shape, b.channels.type, error)
                        : ws_out_of_memory(error);
    for (; ok && b.at < b.cells; b.at += WS_SPAN) {
        int count = b.cells - b.at < WS_SPAN ? (int)(b.cells - b.at) : WS_SPAN;
        ws_run_formula(&view->formula, registers, count, read_leaf, &b);
        for (int k = 0; k < count; k++)
            ws_array_set(picture, b.at + (size_t)k, ws_formula_result(&view->formula, registers, 0)[k]);
    }
    free(registers);
    return ok;
}

static bool deliver_shot(ws_album *album, int slot, int shot, const ws_sink *sink, ws_error *error) {
    const ws_job *job = album->job;
    ws_engine *engine = album->flight->engine;
    char *channels = sum_of(album, album->delivered, slot, 0);
    if (!engine->on_host) {
        size_t bytes = (size_t)album->channels * album->bytes;
        if (!album->staging) album->staging = engine->allocate_staging(engine, bytes);
        engine->download(engine, album->staging, channels, bytes);
        channels = album->staging;
    }
    bool ok = ws_engine_status(engine, error);
    for (int k = 0; ok && k < job->view_count; k++) {
        ws_array picture = ws_grid_array(job, job->view_size, engine->descriptor->type, channels);
        ok = develop(job, &job->views[k], &picture, error) &&
             sink->snapshot(sink->context, shot, k, album->delivered, &picture, error);
        ws_array_free(&picture);
        channels += (size_t)job->views[k].channel_count * album->bytes;
    }
    return ok;
}

bool ws_deliver_snapshots(ws_album *album, const int *shots, const ws_sink *sink, ws_error *error) {
    for (; album->delivered < album->complete; album->delivered++) {
        for (int slot = 0; sink->snapshot && slot < album->flight->batch.count; slot++)
            if (!deliver_shot(album, slot, shots[slot], sink, error)) return false;
        album->flight->engine->release(album->flight->engine, album->spare);
        album->spare = album->sums[album->delivered];
        album->sums[album->delivered] = NULL;
    }
    return true;
}

void ws_close_album(ws_album *album) {
    if (!album) return;
    ws_engine *engine = album->flight->engine;
    for (int time = album->delivered; time < album->job->view_times; time++)
        engine->release(engine, album->sums[time]);
    engine->release(engine, album->spare);
    engine->release_staging(engine, album->staging);
    free(album->sums);
    free(album);
}

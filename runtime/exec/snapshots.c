/* Snapshots at any time: each channel is summed over the steps around that time, on the device. */
#include "runtime/exec/internal.h"

#include <math.h>
#include <stdio.h>

ws_interpolation ws_snapshot_interpolation(const ws_job *job, int time, bool half_step) {
    ws_interpolation i = {.count = WS_SNAPSHOT_STEPS};
    i.first =
        ws_lagrange_weights(job->lead + time * job->snapshot_every + 0.5 * half_step, &i.count, i.weights);
    return i;
}

/* The first and the last step that a time needs. */
static void steps_of(const ws_job *job, int time, int *first, int *last) {
    const ws_descriptor *descriptor = job->descriptor;
    *first = INT_MAX;
    *last = 0;
    for (const ws_output_info *view = descriptor->views; view < descriptor->views + descriptor->view_count;
         view++)
        for (int c = 0; c < ws_max(view->channel_count, 1); c++) {
            ws_interpolation i =
                ws_snapshot_interpolation(job, time, c < view->channel_count && view->channels[c].half_step);
            *first = ws_min(*first, i.first);
            *last = ws_max(*last, i.first + i.count - 1);
        }
}

int ws_last_snapshot_step(const ws_job *job) {
    int latest = 0;
    for (int time = ws_max(job->snapshot_count - 2 * WS_SNAPSHOT_STEPS, 0), first, last;
         time < job->snapshot_count; time++) {
        steps_of(job, time, &first, &last);
        latest = ws_max(latest, last);
    }
    return latest;
}

bool ws_open_snapshots(ws_executor *e) {
    ws_snapshot_buffers *s = &e->snapshots;
    *s = (ws_snapshot_buffers){.cells = ws_cell_count(e->job->view_size),
                               .sums = calloc((size_t)e->job->snapshot_count + 1, sizeof *s->sums)};
    for (int k = 0; k < e->descriptor->view_count; k++) {
        s->channels += e->descriptor->views[k].channel_count;
        s->planes += e->descriptor->views[k].channel_count + (e->descriptor->views[k].map >= 0);
    }
    for (int time = 0, first, last; e->step > 0 && time < e->job->snapshot_count; time++) {
        steps_of(e->job, time, &first, &last);
        if (first < e->step) s->delivered = s->complete = time + 1;
    }
    if (s->delivered && e->setup.observer.warning) {
        char message[200];
        snprintf(message, sizeof message,
                 "the first %d snapshots lie before the saved state, and are left as zeros", s->delivered);
        e->setup.observer.warning(e->setup.observer.context, message);
    }
    return s->sums || ws_out_of_memory(e->error);
}

/* Times are in order, but their steps may overlap: none past this one can have started by the present step.
 */
static int time_limit(const ws_executor *e) {
    const ws_job *job = e->job;
    return job->snapshot_count
               ? (int)fmin(job->snapshot_count,
                           ws_max(e->step - job->lead + WS_SNAPSHOT_STEPS, 0) / job->snapshot_every + 2)
               : 0;
}

int ws_next_snapshot_step(const ws_executor *e) {
    int next = INT_MAX;
    for (int time = e->snapshots.complete, first, last;
         time < e->job->snapshot_count && time <= time_limit(e); time++) {
        steps_of(e->job, time, &first, &last);
        if (last > e->step) next = ws_min(next, ws_max(first, e->step + 1));
    }
    return next;
}

static ws_view plane_of(const ws_executor *e, int time, int slot, int plane) {
    const ws_snapshot_buffers *s = &e->snapshots;
    return ws_dense_view(&s->sums[time], ((size_t)slot * (size_t)s->planes + (size_t)plane) * s->cells,
                         e->job->view_size);
}

static void add_channel(ws_executor *e, int time, int slot, const ws_channel *channel, int plane) {
    const ws_job *job = e->job;
    ws_interpolation i = ws_snapshot_interpolation(job, time, channel->half_step);
    for (int t = 0; e->step >= i.first && e->step < i.first + i.count && t < channel->count; t++) {
        ws_view from = ws_field_view(&e->forward, slot, channel->terms[t].variable, e->step, job->view_first);
        for (int axis = 0; axis < WS_AXES; axis++) from.stride[axis] *= job->view_stride[axis];
        e->engine->copy(e->engine, plane_of(e, time, slot, plane), from, job->view_size,
                        i.weights[e->step - i.first] * channel->terms[t].weight, e->step > i.first || t > 0);
    }
}

static void add_step(ws_executor *e, int time, int slot, bool is_last) {
    int plane = 0, result = e->snapshots.channels;
    for (const ws_output_info *view = e->descriptor->views;
         view < e->descriptor->views + e->descriptor->view_count; view++) {
        const ws_operand operands[] = {
            [WS_MAP_NUMBERS] = {{.start = e->setup.inputs.numbers->data, .is_double = true},
                                .component_stride = 1},
            [WS_MAP_INPUTS] = {plane_of(e, time, slot, plane),
                               .component_stride = (long long)e->snapshots.cells},
            [WS_MAP_OUTPUTS] = {.cells = plane_of(e, time, slot, result)}};
        for (int c = 0; c < view->channel_count; c++) add_channel(e, time, slot, &view->channels[c], plane++);
        if (is_last && view->map >= 0)
            e->engine->run_map(e->engine, view->map, operands, WS_MAP_OUTPUTS + 1, e->job->view_size);
        result += view->map >= 0;
    }
}

void ws_accumulate_snapshots(ws_executor *e) {
    ws_snapshot_buffers *s = &e->snapshots;
    ws_array like = {
        3, {(size_t)e->forward.batch.count, (size_t)s->planes, s->cells}, .type = e->descriptor->type};
    bool prepared = false;
    for (int time = s->complete, first, last; time < time_limit(e); time++) {
        steps_of(e->job, time, &first, &last);
        if (e->step >= last && time == s->complete) s->complete++;
        if (e->step < first || e->step > last) continue;
        if (!s->sums[time].data) {
            s->sums[time] = s->spare.data ? s->spare : ws_array_create_on(e->device, like);
            s->spare = (ws_array){0};
        }
        if (!ws_device_ok(e->device)) return;
        if (!prepared) e->engine->advance(e->engine, &e->forward.batch, WS_SNAPSHOT, e->step, 1);
        prepared = true;
        for (int slot = 0; slot < e->forward.batch.count; slot++) add_step(e, time, slot, e->step == last);
    }
}

static bool deliver_shot(ws_executor *e, int time, int slot) {
    const ws_descriptor *descriptor = e->descriptor;
    ws_array values = ws_grid_shape(descriptor->dimensions, e->job->view_size, descriptor->type);
    values.device = e->device;
    for (int k = 0, plane = 0, result = e->snapshots.channels; k < descriptor->view_count;
         plane += descriptor->views[k++].channel_count) {
        values.data = plane_of(e, time, slot, descriptor->views[k].map < 0 ? plane : result++).start;
        if (!ws_deliver(e, (ws_result_id){WS_RESULT_SNAPSHOT, e->shots[slot], .which = k, .time = time},
                        &values))
            return false;
    }
    return true;
}

bool ws_deliver_snapshots(ws_executor *e) {
    ws_snapshot_buffers *s = &e->snapshots;
    for (; ws_device_ok(e->device) && s->delivered < s->complete; s->delivered++) {
        for (int slot = 0; ws_sink_takes(&e->sink, WS_RESULT_SNAPSHOT) && slot < e->forward.batch.count;
             slot++)
            if (!deliver_shot(e, s->delivered, slot)) return false;
        ws_array_free(&s->spare);
        s->spare = s->sums[s->delivered];
        s->sums[s->delivered] = (ws_array){0};
    }
    return true;
}

void ws_close_snapshots(ws_executor *e) {
    ws_snapshot_buffers *s = &e->snapshots;
    for (int time = s->delivered; s->sums && time < e->job->snapshot_count; time++)
        ws_array_free(&s->sums[time]);
    ws_array_free(&s->spare);
    free(s->sums);
    *s = (ws_snapshot_buffers){0};
}

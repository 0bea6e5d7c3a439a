/* Hands a batch's results to the host. */
#include "runtime/exec/internal.h"

#include <string.h>

/* Page-locked memory is the fastest to download into, but slow to get. */
enum { LARGEST_STAGED = 1 << 28 };

bool ws_deliver(ws_executor *e, ws_result_id id, const ws_array *values) {
    if (e->sink.takes_on_device && id.kind == WS_RESULT_TRACES)
        return ws_device_status(e->device, e->error) && e->sink.take(e->sink.context, id, values, e->error);
    ws_array on_host = ws_array_borrow(values);
    size_t bytes = ws_array_bytes(values);
    if (!ws_is_host(values->device) && bytes <= LARGEST_STAGED) {
        if (bytes > e->staging_bytes) {
            ws_release_staging(e->device, e->staging);
            e->staging = ws_allocate_staging(e->device, e->staging_bytes = bytes);
        }
        e->device->transfer(e->device, e->staging, values->data, bytes, WS_DOWNLOAD);
        on_host.data = e->staging;
    }
    if (bytes <= LARGEST_STAGED) on_host.device = NULL;
    bool ok = ws_device_status(e->device, e->error) && ws_array_move(&on_host, NULL, e->error) &&
              e->sink.take(e->sink.context, id, &on_host, e->error);
    ws_array_free(&on_host);
    return ok;
}

ws_view ws_kept_final(const ws_executor *e, int slot, int which) {
    return ws_dense_view(&e->finals, ((size_t)slot * e->finals.shape[1] + (size_t)which) * e->finals.shape[2],
                         e->descriptor->grid_size);
}

/* Fresh pages cost more than the work on them, so shots of one shape share the array. */
static bool shape_output(ws_executor *e, int output, ws_array like) {
    ws_array *array = &e->outputs[output];
    if (array->data && memcmp(array->shape, like.shape, sizeof like.shape) == 0) return true;
    ws_array_free(array);
    return ws_array_create_staged(array, output < e->descriptor->record_count ? e->device : NULL, like,
                                  e->error);
}

static const ws_array *read_final(ws_executor *e, int which, ws_view cells) {
    const ws_descriptor *descriptor = e->descriptor;
    int output = descriptor->record_count + which;
    if (!shape_output(e, output,
                      ws_grid_shape(descriptor->dimensions, descriptor->grid_size, descriptor->type)))
        return NULL;
    ws_read_cells(e->engine, &e->outputs[output], cells, descriptor->grid_size);
    return ws_device_status(e->device, e->error) ? &e->outputs[output] : NULL;
}

bool ws_take_finals(ws_executor *e) {
    const ws_descriptor *descriptor = e->descriptor;
    for (int slot = 0; slot < e->forward.batch.count; slot++) {
        for (int k = 0; k < descriptor->final_count; k++) {
            ws_view cells =
                ws_field_view(&e->forward, slot, descriptor->finals[k], e->step, descriptor->grid_start);
            if (e->finals.data)
                e->engine->copy(e->engine, ws_kept_final(e, slot, k), cells, descriptor->grid_size, 1, false);
            if (!ws_sink_takes(&e->sink, WS_RESULT_FINAL)) continue;
            const ws_array *values = read_final(e, k, cells);
            bool ok =
                values && ws_deliver(e, (ws_result_id){WS_RESULT_FINAL, e->shots[slot], .which = k}, values);
            ws_array_free(&e->outputs[descriptor->record_count + k]);
            if (!ok) return false;
        }
        if (ws_sink_takes(&e->sink, WS_RESULT_STATE) && !ws_save_state(e, slot)) return false;
    }
    return true;
}

static bool join_raw_traces(ws_executor *e, int slot) {
    const ws_halo_hooks *hooks = e->setup.hooks;
    ws_array own = {2,
                    {(size_t)e->job->total_steps, (size_t)e->forward.batch.shots[slot].receivers.matrix.rows},
                    e->descriptor->type,
                    ws_raw_traces_of(&e->forward, slot).start,
                    .device = e->device},
             joined = own;
    bool ok = ws_array_move(&joined, NULL, e->error) &&
              hooks->join_traces(hooks->context, e->shots[slot], &joined, e->error) &&
              (joined.data == own.data || ws_array_copy(&own, &joined, e->error));
    ws_array_free(&joined);
    return ok;
}

bool ws_finish_shots(ws_executor *e, ws_error *error) {
    bool ok = true;
    e->error = error;
    for (int slot = 0; ok && slot < e->forward.batch.count; slot++) {
        if (e->setup.hooks && e->setup.hooks->join_traces) ok = join_raw_traces(e, slot);
        for (int k = 0; ok && ws_sink_takes(&e->sink, WS_RESULT_TRACES) && k < e->descriptor->record_count;
             k++) {
            ws_array traces = ws_make_traces(e, slot, k);
            e->device->record_event(e->device);
            ok = ws_deliver(e, (ws_result_id){WS_RESULT_TRACES, e->shots[slot], .which = k}, &traces);
            ws_array_free(&traces);
        }
        ok = ok && (!e->sink.shot_done || e->sink.shot_done(e->sink.context, e->shots[slot], error));
    }
    return ok;
}

void ws_drop_next_traces(ws_executor *e) {
    for (int k = 0; e->next_traces && k < e->descriptor->record_count; k++) ws_array_free(&e->next_traces[k]);
}

static void make_next_traces(ws_executor *e, int slot) {
    ws_drop_next_traces(e);
    e->next_slot = slot;
    for (int k = 0; k < e->descriptor->record_count; k++) e->next_traces[k] = ws_make_traces(e, slot, k);
    e->device->record_event(e->device);
}

const ws_array *ws_read_output(ws_executor *e, int slot, int output, ws_error *error) {
    int which = output - e->descriptor->record_count;
    e->error = error;
    if (which >= 0) return read_final(e, which, ws_kept_final(e, slot, which));
    bool is_made = e->next_slot == slot && e->next_traces[output].data;
    ws_array traces = is_made ? ws_array_borrow(&e->next_traces[output]) : ws_make_traces(e, slot, output);
    if (!is_made) e->device->record_event(e->device);
    bool ok = ws_device_status(e->device, error) && shape_output(e, output, traces);
    if (ok)
        e->device->transfer(e->device, e->outputs[output].data, traces.data, ws_array_bytes(&traces),
                            WS_DOWNLOAD);
    ws_array_free(&traces);
    if (ok && which == -1 && !ws_is_host(e->device) && slot + 1 < e->forward.batch.count)
        make_next_traces(e, slot + 1);
    return ok && ws_device_status(e->device, error) ? &e->outputs[output] : NULL;
}

/* What all engines do alike. */
#include "runtime/exec/engine.h"

ws_view ws_array_view(const ws_array_info *array, char *pool, const int *first) {
    int64_t offset = array->origin + first[0] * array->stride[0] + first[1] * array->stride[1] + first[2];
    ws_view view = {.stride = {array->stride[0], array->stride[1], 1},
                    array->type == WS_FLOAT64,
                    array->scale < 0 ? 0.0F : 1.0F};
    view.start = pool + offset * (int64_t)ws_view_value_size(view);
    return view;
}

ws_view ws_dense_view(const ws_array *array, size_t first, const int *size) {
    return (ws_view){(char *)array->data + first * ws_type_size(array->type),
                     {(long long)size[1] * size[2], size[2], 1},
                     .is_double = array->type == WS_FLOAT64};
}

ws_view ws_shifted_view(ws_view view, int axis, long long cells) {
    view.start = (char *)view.start + cells * view.stride[axis] * (long long)ws_view_value_size(view);
    return view;
}

char *ws_shot_state(const ws_engine *engine, const ws_batch *batch, int shot) {
    return batch->state + (size_t)shot * ws_pool_bytes(engine->descriptor, batch->pool);
}

/* Each stage keeps further from the outer rows than the one before, by as far as either of them reads. It
 * then needs none of them, and overwrites nothing that they still need. */
static int inset_of(const ws_descriptor *descriptor, ws_span phase, int substep) {
    const ws_stage_info *stages = descriptor->stages + phase.first;
    int inset = 0;
    for (int s = 0; s < phase.count; s++)
        inset += ws_max(stages[s].reach[0], stages[(s + phase.count - 1) % phase.count].reach[0]) *
                 (substep / phase.count + (s <= substep % phase.count));
    return inset;
}

int ws_rows_of_part(const ws_descriptor *descriptor, const ws_batch *batch, ws_phase phase, int substep,
                    ws_span *rows) {
    int size = descriptor->size[0], count = 0;
    rows[0] = (ws_span){0, size};
    if (batch->part == WS_ALL_ROWS) return 1;
    int inset = inset_of(descriptor, descriptor->phases[phase], substep), first = batch->inner.first,
        end = first + batch->inner.count;
    first += first > 0 ? inset : 0;
    end -= end < size ? inset : 0;
    if (first >= end) return batch->part == WS_OUTER_ROWS;
    if (batch->part == WS_INNER_ROWS) rows[count++] = (ws_span){first, end - first};
    if (batch->part == WS_OUTER_ROWS && first > 0) rows[count++] = (ws_span){0, first};
    if (batch->part == WS_OUTER_ROWS && end < size) rows[count++] = (ws_span){end, size - end};
    return count;
}

/* Through a buffer of a few planes along the slowest axis that has any length, so that it needs little room.
 */
static void transfer_cells(ws_engine *engine, const ws_array *values, ws_view cells, const int *size,
                           bool writes) {
    enum { BUFFER_VALUES = 1 << 21 };
    int axis = size[0] > 1 ? 0 : size[1] > 1 ? 1 : 2, part[WS_AXES] = {size[0], size[1], size[2]};
    size_t plane = ws_cell_count(size) / (size_t)size[axis];
    int planes = ws_min(ws_max((int)(BUFFER_VALUES / plane), 1), size[axis]);
    ws_array buffer =
        ws_array_create_on(engine->device, (ws_array){1, {plane * (size_t)planes}, .type = values->type});
    for (int at = 0; at < size[axis] && ws_device_ok(engine->device); at += planes) {
        part[axis] = ws_min(planes, size[axis] - at);
        void *on_host = ws_dense_view(values, (size_t)at * plane, part).start;
        size_t bytes = ws_cell_count(part) * ws_type_size(values->type);
        ws_view dense = ws_dense_view(&buffer, 0, part), own = ws_shifted_view(cells, axis, at);
        if (writes) engine->device->transfer(engine->device, buffer.data, on_host, bytes, WS_UPLOAD);
        engine->copy(engine, writes ? own : dense, writes ? dense : own, part, 1, false);
        if (!writes) ws_download(engine->device, on_host, buffer.data, bytes);
    }
    ws_array_free(&buffer);
}

void ws_write_cells(ws_engine *engine, ws_view to, const ws_array *values, const int *size) {
    ws_array own = ws_array_borrow(values);
    if (ws_is_host(values->device) && !ws_is_host(engine->device))
        transfer_cells(engine, values, to, size, true);
    else if (ws_device_ok(engine->device) && ws_array_move(&own, engine->device, &engine->device->error))
        engine->copy(engine, to, ws_dense_view(&own, 0, size), size, 1, false);
    ws_array_free(&own);
}

void ws_read_cells(ws_engine *engine, const ws_array *values, ws_view from, const int *size) {
    if (ws_is_host(engine->device))
        engine->copy(engine, ws_dense_view(values, 0, size), from, size, 1, false);
    else
        transfer_cells(engine, values, from, size, false);
}

double ws_peak_of(ws_engine *engine, ws_view view, const int *size) {
    double peak = 0, *on_device = ws_allocate(engine->device, sizeof peak);
    engine->find_peaks(engine, view, size, 1, 0, on_device);
    ws_download(engine->device, &peak, on_device, sizeof peak);
    ws_release(engine->device, on_device);
    return peak;
}

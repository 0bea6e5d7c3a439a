/* Copies cells to their images beyond the ends of periodic axes. Every image comes from the cell itself, so
 * boxes can be copied in any order. */
#include "runtime/exec/host/host.h"

#include <string.h>

typedef struct {
    const ws_descriptor *descriptor;
    const ws_array_info *array;
    char *state;
} stored_array;

static void copy_box(const stored_array *own, ws_box box, int64_t shift) {
    const ws_array_info *array = own->array;
    int64_t bytes = ws_cell_bytes(array);
    for (int x = box.low[0]; x < box.high[0]; x++)
        for (int y = box.low[1]; y < box.high[1]; y++) {
            char *row = own->state + bytes * (array->origin + x * array->stride[0] + y * array->stride[1] +
                                              box.low[WS_FAST]);
            memcpy(row + shift * bytes, row, (size_t)((box.high[WS_FAST] - box.low[WS_FAST]) * bytes));
        }
}

/* For every whole number of periods along this axis and those after it. `shift` is in values. */
static void copy_to_images(const stored_array *own, ws_box box, int axis, int64_t shift) {
    while (axis < WS_AXES && !own->descriptor->period[axis]) axis++;
    if (axis == WS_AXES) {
        if (shift) copy_box(own, box, shift);
        return;
    }
    int period = own->descriptor->period[axis], halo = own->descriptor->halo[axis], low = box.low[axis],
        high = ws_min(box.high[axis], period);
    for (int by = -ws_round_up(halo, period); by < period + halo; by += period) {
        box.low[axis] = ws_max(low, -halo - by);
        box.high[axis] = ws_min(high, period + halo - by);
        if (box.low[axis] < box.high[axis])
            copy_to_images(own, box, axis + 1, shift + by * (axis == WS_FAST ? 1 : own->array->stride[axis]));
    }
}

void ws_wrap_box(const ws_descriptor *descriptor, char *state, ws_accesses wrapped, int step,
                 const int *box) {
    for (const ws_access *access = wrapped.list; access < wrapped.list + wrapped.count; access++) {
        stored_array own = {descriptor, ws_storage_of(descriptor, access->array, access->swapped, step),
                            state};
        ws_stored_part parts[2];
        for (int k = ws_stored_parts(descriptor, own.array, box, parts); k--;) {
            for (int axis = 0; axis < WS_AXES; axis++)
                parts[k].box.low[axis] -= parts[k].shift[axis],
                    parts[k].box.high[axis] -= parts[k].shift[axis];
            copy_to_images(&own, parts[k].box, 0, 0);
        }
    }
}

void ws_wrap_on_host(ws_engine *engine, const ws_batch *batch, ws_accesses wrapped, int step) {
    const int *size = engine->descriptor->size;
    for (int shot = 0; shot < batch->count && ws_device_ok(engine->device); shot++)
        ws_wrap_box(engine->descriptor, ws_shot_state(engine, batch, shot), wrapped, step,
                    (int[]){0, 0, 0, size[0], size[1], size[2]});
}

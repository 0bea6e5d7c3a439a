/* One stage on one box of cells, with the sources and receivers that lie in it. Every cell of a step is in
 * exactly one box, whatever the schedule, so its points are met exactly once. */
#include "runtime/exec/host/host.h"
#include "templates/float16.h"

#include <stdlib.h>
#include <string.h>

/* For each shot, set and row x: the first of the set's quads at or after that row. */
static int *row_starts(const ws_descriptor *descriptor, const ws_batch *batch, int shot, int set) {
    return ((const ws_batch_index *)batch->index)->row_starts +
           ((size_t)shot * (size_t)descriptor->set_count + (size_t)set) * ((size_t)descriptor->size[0] + 1);
}

void ws_index_points(ws_engine *engine, ws_batch *batch) {
    const ws_descriptor *descriptor = engine->descriptor;
    ws_batch_index *index = batch->index =
        calloc(1, sizeof *index + (size_t)batch->count * sizeof *index->reached);
    if (index) {
        index->shots = batch->count;
        index->row_starts = calloc(
            (size_t)batch->count * (size_t)descriptor->set_count * ((size_t)descriptor->size[0] + 1) + 1,
            sizeof(int));
    }
    if (!index || !index->row_starts) (void)ws_out_of_memory(&engine->device->error);
    for (int k = 0; index && index->row_starts && k < 2 * batch->count; k++) {
        const ws_points *points = k % 2 ? &batch->shots[k / 2].receivers : &batch->shots[k / 2].sources;
        for (int q = 0; q < points->count;) {
            int set = points->quads[q].set, *starts = row_starts(descriptor, batch, k / 2, set);
            for (int x = 0; x <= descriptor->size[0]; x++) {
                while (q < points->count && points->quads[q].set == set && points->quads[q].cell[0] < x) q++;
                starts[x] = q;
            }
        }
    }
}

int ws_stored_parts(const ws_descriptor *descriptor, const ws_array_info *array, const int *box,
                    ws_stored_part *parts) {
    const ws_stored_part whole = {.box = {{box[0], box[1], box[2]}, {box[3], box[4], box[5]}}};
    int axis = array->edge_axis, count = 0;
    if (axis < 0) parts[count++] = whole;
    for (int side = WS_LOW; axis >= 0 && side <= WS_HIGH; side++) {
        ws_span cells = ws_edge_cells(descriptor, array, side);
        ws_stored_part own = whole;
        own.shift[axis] = side == WS_HIGH ? descriptor->skip[axis] : 0;
        own.box.low[axis] = ws_max(box[axis], cells.first);
        own.box.high[axis] = ws_min(box[WS_AXES + axis], cells.first + cells.count);
        if (own.box.low[axis] < own.box.high[axis]) parts[count++] = own;
    }
    return count;
}

static void add_quad(char *cells, const char *injected, ws_type type) {
    for (int k = 0; k < WS_QUAD; k++)
        if (type == WS_FLOAT64)
            ((double *)cells)[k] += ((const double *)injected)[k];
        else
            ((float *)cells)[k] += ((const float *)injected)[k];
}

static void visit_float16(ws_float16 *cells, float *values, ws_scale scale, bool injecting) {
    for (int k = 0; k < WS_QUAD; k++)
        if (injecting)
            cells[k] = ws_to_float16(ws_from_float16(cells[k]) + values[k] * scale.inverse);
        else
            values[k] = ws_from_float16(cells[k]) * scale.value;
}

/* The first quad from `q` on that lies in the box along y, or `end`. A plane's quads are in order of y. */
static inline int next_in_rows(const ws_quad *quads, const int *starts, int q, int end, const int *box) {
    while (q < end && (quads[q].cell[1] < box[1] || quads[q].cell[1] >= box[WS_AXES + 1])) {
        int high = starts[quads[q].cell[0] + 1];
        if (quads[q].cell[1] >= box[1]) q = high;
        while (q < high) {
            int middle = q + (high - q) / 2;
            if (quads[middle].cell[1] < box[1])
                q = middle + 1;
            else
                high = middle;
        }
    }
    return q;
}

static inline void visit_points(const ws_step_range *range, int shot, int level, ws_accesses accesses,
                                bool injecting, const int *box) {
    const ws_engine *engine = &range->host->engine;
    const ws_descriptor *descriptor = engine->descriptor;
    const ws_batch *batch = range->batch;
    for (const ws_access *access = accesses.list; access < accesses.list + accesses.count; access++) {
        const int *starts = row_starts(descriptor, batch, shot, access->set);
        int first = starts[box[0]], end = starts[box[WS_AXES]];
        if (first == end) continue;
        const ws_array_info *array =
            ws_storage_of(descriptor, access->array, access->swapped, range->step + level);
        const ws_quad *quads =
            injecting ? batch->shots[shot].sources.quads : batch->shots[shot].receivers.quads;
        int64_t size = (int64_t)ws_value_size(descriptor);
        char *state = ws_shot_state(engine, batch, shot);
        char *values =
            injecting
                ? batch->injected +
                      (shot * batch->injected_stride + (int64_t)level * batch->injected_per_step) * size
                : batch->gathered +
                      (shot * batch->gathered_stride + (int64_t)level * batch->gathered_per_step) * size;
        /* The next box along x finds its values in cache. */
        for (int q = end; box[1] == 0 && q < end + ws_min(end - first, 16); q += 4)
            __builtin_prefetch(values + q * size * WS_QUAD);
        for (int q = first; (q = next_in_rows(quads, starts, q, end, box)) < end; q++) {
            const int *cell = quads[q].cell;
            if (cell[2] < box[2] || cell[2] >= box[5]) continue;
            int64_t place = array->origin + cell[0] * array->stride[0] + cell[1] * array->stride[1] + cell[2];
            char *cells = state + place * (array->scale < 0 ? size : (int64_t)sizeof(ws_float16)),
                 *slot = values + q * size * WS_QUAD;
            if (array->scale >= 0)
                visit_float16((ws_float16 *)cells, (float *)slot, ((const ws_scale *)state)[array->scale],
                              injecting);
            else if (injecting)
                add_quad(cells, slot, descriptor->type);
            else if (descriptor->type == WS_FLOAT64)
                memcpy(slot, cells, WS_QUAD * sizeof(double));
            else
                memcpy(slot, cells, WS_QUAD * sizeof(float));
        }
    }
}

/* Gives the part of a box that a stage has to update, or false if there is none. */
static bool find_changes(const ws_step_range *range, int shot, int level, const int *box, int *near) {
    const ws_descriptor *descriptor = range->host->engine.descriptor;
    const ws_reached *reached = &((const ws_batch_index *)range->batch->index)->reached[shot];
    memcpy(near, box, 2 * WS_AXES * sizeof *box);
    if (reached->skips && !ws_narrow_box(range, shot, level, box, near)) return false;
    return !reached->has_cone || ws_narrow_to_cone(descriptor, &reached->sources, range->step - level, near);
}

static inline void do_cells(const ws_step_range *range, int shot, int substep, const int *box, bool wraps) {
    ws_host *host = range->host;
    const ws_descriptor *descriptor = host->engine.descriptor;
    const ws_batch *batch = range->batch;
    ws_span phase = descriptor->phases[range->phase];
    int level = substep / phase.count, odd = (range->step + level) % 2;
    ws_phase own = ws_phase_at(batch, range->phase, level);
    int stage = descriptor->phases[own].first + substep % phase.count, near[2 * WS_AXES];
    bool skips = ((const ws_batch_index *)batch->index)->reached[shot].skips,
         changes = find_changes(range, shot, level, box, near),
         writes_tapes = descriptor->stages[stage].writes_tapes;
    char *state = ws_shot_state(&host->engine, batch, shot),
         *tape = ws_frame_at(descriptor, batch, range->phase, level);
    if (tape) tape += shot * batch->tape_stride * (int64_t)ws_value_size(descriptor);
    const char *shared = batch->shared + shot * batch->shared_stride * (int64_t)ws_value_size(descriptor);
    ws_stage_call call = {host, state, tape, shared, stage, odd};
    visit_points(range, shot, level, descriptor->stages[stage].sampled, false, box);
    if (writes_tapes)
        ws_tape_box(descriptor, &call, box, changes ? near : NULL);
    else if (changes && own == WS_IMAGING)
        ws_image_box(descriptor, &call, near);
    else if (changes)
        ws_call_stage(&call, stage, near);
    if (skips && changes) ws_track_cells(range, shot, level, descriptor->stages[stage].written, near);
    visit_points(range, shot, level, descriptor->stages[stage].injected, true, box);
    if (wraps && (changes || writes_tapes) && descriptor->stages[stage].wrapped.count)
        ws_wrap_box(descriptor, state, descriptor->stages[stage].wrapped, odd, box);
}

void ws_do_box(const ws_step_range *range, int shot, int substep, const int *box, bool wraps) {
    if (range->batch->part == WS_ALL_ROWS) {
        do_cells(range, shot, substep, box, wraps);
        return;
    }
    ws_span rows[2];
    for (int k = ws_rows_of_part(range->host->engine.descriptor, range->batch, range->phase, substep, rows);
         k--;) {
        int first = ws_max(box[0], rows[k].first), end = ws_min(box[WS_AXES], rows[k].first + rows[k].count);
        if (first < end)
            do_cells(range, shot, substep, (int[]){first, box[1], box[2], end, box[4], box[5]}, wraps);
    }
}

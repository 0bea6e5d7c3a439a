/* What all engines do alike. */
#include "runtime/exec/engine.h"

ws_view ws_array_view(const ws_descriptor *descriptor, const ws_array_facts *array, char *pool,
                      const int *first, const int *every) {
    int64_t offset = array->origin + first[0] * array->stride[0] + first[1] * array->stride[1] + first[2];
    ws_view view = {pool + offset * (int64_t)ws_value_size(descriptor),
                    {array->stride[0], array->stride[1], 1}};
    for (int axis = 0; every && axis < WS_AXES; axis++) view.stride[axis] *= every[axis];
    return view;
}

ws_view ws_dense_view(void *start, const int *size) {
    return (ws_view){start, {(long long)size[1] * size[2], size[2], 1}};
}

char *ws_shot_state(const ws_engine *engine, const ws_batch *batch, int shot) {
    return batch->state + (size_t)shot * (size_t)engine->descriptor->pool_size[batch->pool] *
                              ws_value_size(engine->descriptor);
}

/* Each stage keeps further from the outer rows than the one before, by as far as either of them reads. It
 * then needs none of them, and overwrites nothing that they still need. */
static int inset_of(const ws_descriptor *descriptor, ws_span phase, int substep) {
    const ws_stage_facts *stages = descriptor->stages + phase.first;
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

/* Axis by axis, each over the images of those before, so that corners are right. */
static void wrap_array(ws_engine *engine, const ws_array_facts *array, char *state) {
    const ws_descriptor *descriptor = engine->descriptor;
    int first[WS_AXES], size[WS_AXES];
    for (int axis = 0; axis < WS_AXES; axis++)
        size[axis] = array->stored.high[axis] - (first[axis] = array->stored.low[axis]);
    for (int axis = 0; axis < WS_AXES; axis++) {
        int period = descriptor->period[axis], halo = descriptor->halo[axis];
        if (!period) continue;
        for (int done = 0; done < halo; done += period)
            for (int side = 0; side < 2; side++) {
                size[axis] = ws_min(period, halo - done);
                first[axis] = side == WS_LOW ? period - size[axis] : 0;
                ws_view from = ws_array_view(descriptor, array, state, first, NULL);
                first[axis] = side == WS_LOW ? -done - size[axis] : period + done;
                engine->copy(engine, ws_array_view(descriptor, array, state, first, NULL), from, size, 1,
                             false);
            }
        first[axis] = -halo;
        size[axis] = period + 2 * halo;
    }
}

void ws_wrap(ws_engine *engine, const ws_batch *batch, ws_touches wrapped, int step) {
    for (int shot = 0; shot < batch->count; shot++)
        for (const ws_touch *touch = wrapped.list; touch < wrapped.list + wrapped.count; touch++)
            wrap_array(engine, ws_storage_of(engine->descriptor, touch->array, touch->traded, step),
                       ws_shot_state(engine, batch, shot));
}

/* Transfers go in slabs along the slowest axis that has any length, so that they need little room. */
typedef struct {
    int axis, thickness;
    size_t layer; /* values */
} slabs;

static slabs slabs_of(const int *size) {
    enum { SLAB_VALUES = 1 << 21 };
    slabs s = {.axis = size[0] > 1 ? 0 : size[1] > 1 ? 1 : 2, .layer = 1};
    for (int axis = s.axis + 1; axis < WS_AXES; axis++) s.layer *= (size_t)size[axis];
    s.thickness = ws_min(ws_max((int)(SLAB_VALUES / s.layer), 1), size[s.axis]);
    return s;
}

static ws_view slab_view(const ws_engine *engine, ws_view view, slabs s, int at) {
    view.start = (char *)view.start + at * view.stride[s.axis] * (long long)ws_value_size(engine->descriptor);
    return view;
}

static void convert(void *to, const void *from, size_t count, ws_type type) {
    for (size_t k = 0; k < count; k++)
        if (type == WS_FLOAT64)
            ((double *)to)[k] = ((const float *)from)[k];
        else
            ((float *)to)[k] = (float)((const double *)from)[k];
}

void ws_write_cells(ws_engine *engine, ws_view to, const void *values, ws_type type, const int *size) {
    slabs s = slabs_of(size);
    size_t value_size = ws_value_size(engine->descriptor), room = s.layer * (size_t)s.thickness * value_size;
    char *converted = type != engine->descriptor->type ? engine->allocate_staging(engine, room) : NULL;
    char *dense = engine->on_host ? NULL : engine->allocate(engine, room);
    int part[WS_AXES] = {size[0], size[1], size[2]};
    for (int at = 0; at < size[s.axis] && ws_engine_ok(engine); at += s.thickness) {
        part[s.axis] = ws_min(s.thickness, size[s.axis] - at);
        size_t count = s.layer * (size_t)part[s.axis];
        char *from = (char *)values + (size_t)at * s.layer * (ws_type_size(type));
        if (converted) convert(converted, from, count, engine->descriptor->type);
        if (converted) from = converted;
        if (dense) engine->upload(engine, dense, from, count * value_size);
        engine->copy(engine, slab_view(engine, to, s, at), ws_dense_view(dense ? dense : from, part), part, 1,
                     false);
    }
    engine->release(engine, dense);
    engine->release_staging(engine, converted);
}

void ws_read_cells(ws_engine *engine, void *values, ws_view from, const int *size) {
    slabs s = slabs_of(size);
    size_t value_size = ws_value_size(engine->descriptor);
    char *dense =
        engine->on_host ? NULL : engine->allocate(engine, s.layer * (size_t)s.thickness * value_size);
    int part[WS_AXES] = {size[0], size[1], size[2]};
    for (int at = 0; at < size[s.axis] && ws_engine_ok(engine); at += s.thickness) {
        part[s.axis] = ws_min(s.thickness, size[s.axis] - at);
        char *to = (char *)values + (size_t)at * s.layer * value_size;
        engine->copy(engine, ws_dense_view(dense ? dense : to, part), slab_view(engine, from, s, at), part, 1,
                     false);
        engine->mark(engine);
        if (dense) engine->download(engine, to, dense, s.layer * (size_t)part[s.axis] * value_size);
    }
    engine->release(engine, dense);
}

#include "runtime/exec/wavefield.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void ws_open_wavefield(ws_wavefield *field, ws_engine *engine, const ws_array *coefficients, ws_pool pool,
                       int capacity) {
    const ws_descriptor *descriptor = engine->descriptor;
    size_t bytes = (size_t)capacity * ws_pool_bytes(descriptor, pool);
    *field = (ws_wavefield){
        .engine = engine, .batch = {.pool = pool, .shared = coefficients->data}, .capacity = capacity};
    field->batch.first_state = field->batch.state = ws_allocate(engine->device, bytes);
    if (descriptor->scale_count &&
        !(field->scales = calloc((size_t)capacity * (size_t)descriptor->scale_count, sizeof *field->scales)))
        (void)ws_out_of_memory(&engine->device->error);
    if (engine->schedule.kind == WS_STREAM) field->batch.spare_state = ws_allocate(engine->device, bytes);
    /* In a program for gradients WS_INIT writes tapes, even in a plain run. */
    if (pool == WS_POOL_STATE && descriptor->phases[WS_INIT_ADJOINT].count) {
        field->batch.tape_stride = descriptor->pool_size[WS_POOL_TAPE];
        field->batch.tape = field->own_tape =
            ws_allocate(engine->device, (size_t)capacity * ws_pool_bytes(descriptor, WS_POOL_TAPE));
    }
}

void ws_share_tape(ws_wavefield *forward, ws_wavefield *adjoint, void *tape, int frames, int every) {
    adjoint->forward = forward;
    forward->batch.tape = adjoint->batch.tape = tape;
    forward->batch.tape_stride = adjoint->batch.tape_stride =
        frames * forward->engine->descriptor->pool_size[WS_POOL_TAPE];
    forward->batch.tape_every = adjoint->batch.tape_every = every;
    forward->longest_chunk = adjoint->longest_chunk = frames * every;
}

static void unload_points(ws_wavefield *field) {
    ws_device *device = field->engine->device;
    if (field->batch.index) field->engine->forget_batch(field->engine, &field->batch);
    ws_release(device, field->matrices);
    ws_release(device, field->batch.injected);
    ws_release(device, field->batch.gathered);
    ws_array_free(&field->signals);
    ws_array_free(&field->raw);
    ws_array_free(&field->by_weights);
    field->matrices = field->batch.injected = field->batch.gathered = field->batch.index = NULL;
}

/* Long enough that its cost is all stepping, and short enough to report progress and to keep buffers small.
 */
static int chunk_length(const ws_wavefield *field) {
    const ws_engine *engine = field->engine;
    const ws_batch *batch = &field->batch;
    bool on_host = ws_is_host(engine->device);
    /* A core's time for a step goes with the bytes of its arrays. */
    size_t arrays =
        ws_pool_bytes(engine->descriptor, WS_POOL_STATE) + ws_pool_bytes(engine->descriptor, WS_POOL_SHARED);
    double pace =
        on_host ? 1e10 * engine->device->threads / (double)arrays : 1e10 / ws_box_cells(engine->descriptor);
    double bytes = (double)(batch->injected_per_step + batch->gathered_per_step + 1) * batch->count *
                   (double)ws_value_size(engine->descriptor);
    int steps = (int)fmin(240, fmin(pace / batch->count, (on_host ? 16e6 : 512e6) / bytes));
    if (field->longest_chunk) steps = ws_min(steps, field->longest_chunk);
    int unit = ws_steps_a_round(&engine->schedule, batch->pool == WS_POOL_ADJOINT, batch->tape_every);
    return ws_max(steps / unit, 1) * unit;
}

static ws_view steps_of(const ws_array *all, int slot, int values) {
    return ws_dense_view(all, (size_t)slot * all->shape[1] * all->shape[2],
                         (int[]){1, (int)all->shape[1], values});
}

ws_view ws_signals_of(const ws_wavefield *field, int slot) {
    return steps_of(&field->signals, slot, field->batch.shots[slot].signal_count);
}

ws_view ws_raw_traces_of(const ws_wavefield *field, int slot) {
    return steps_of(&field->raw, slot, field->batch.shots[slot].receivers.matrix.rows);
}

ws_view ws_field_view(const ws_wavefield *field, int slot, int array, int step, const int *first) {
    ws_batch batch = field->batch;
    const ws_array_info *own = &field->engine->descriptor->arrays[array];
    if (own->is_sum) batch.state = batch.first_state;
    ws_view view = ws_array_view(ws_storage_of(field->engine->descriptor, array, false, step),
                                 ws_shot_state(field->engine, &batch, slot), first);
    if (own->scale >= 0) view.scale = ws_scales_of(field, slot)[own->scale].value;
    return view;
}

ws_box ws_own_cells(const ws_wavefield *field, int *size) {
    const int *all = field->engine->descriptor->size;
    ws_box box = field->hooks ? field->hooks->own : (ws_box){{0}, {all[0], all[1], all[2]}};
    for (int axis = 0; axis < WS_AXES; axis++) size[axis] = box.high[axis] - box.low[axis];
    return box;
}

/* Copies into one block, which is first only measured. */
typedef struct {
    char *host, *device;
    size_t used;
} packer;

static void *pack(packer *p, const void *bytes, size_t count) {
    size_t at = p->used;
    p->used += (count + 15) / 16 * 16;
    if (!p->host) return NULL;
    if (count) memcpy(p->host + at, bytes, count);
    return p->device + at;
}

static ws_product pack_matrix(packer *p, const ws_sparse *matrix, size_t value_size) {
    size_t entries = (size_t)ws_entry_count(matrix);
    ws_product product = {.rows = matrix->rows};
    product.starts = pack(p, matrix->starts, matrix->rows ? ((size_t)matrix->rows + 1) * sizeof(int) : 0);
    product.columns = pack(p, matrix->columns, entries * sizeof(int));
    product.weights = pack(p, matrix->weights, entries * value_size);
    return product;
}

static void pack_products(ws_wavefield *field, packer *p, ws_product *products) {
    const ws_batch *batch = &field->batch;
    size_t value_size = ws_value_size(field->engine->descriptor);
    ws_product *in = products, *out = products + batch->count;
    for (int k = 0; k < batch->count; k++) {
        const ws_shot_points *shot = &batch->shots[k];
        bool repeated = k > 0 && shot->sources.matrix.weights == shot[-1].sources.matrix.weights;
        in[k] = repeated ? in[k - 1] : pack_matrix(p, &shot->sources.matrix, value_size);
        in[k].in = ws_signals_of(field, k).start;
        in[k].in_per_step = shot->signal_count;
        in[k].out = batch->injected + (size_t)(k * batch->injected_stride) * value_size;
        in[k].out_per_step = batch->injected_per_step;
        repeated = k > 0 && shot->receivers.matrix.weights == shot[-1].receivers.matrix.weights;
        out[k] = repeated ? out[k - 1] : pack_matrix(p, &shot->receivers.matrix, value_size);
        out[k].in = batch->gathered + (size_t)(k * batch->gathered_stride) * value_size;
        out[k].in_per_step = batch->gathered_per_step;
        out[k].out = ws_raw_traces_of(field, k).start;
        out[k].out_per_step = out[k].rows;
    }
    field->injections = pack(p, in, (size_t)batch->count * sizeof *in);
    field->recordings = pack(p, out, (size_t)batch->count * sizeof *out);
}

static void upload_products(ws_wavefield *field) {
    ws_device *device = field->engine->device;
    ws_product *products = calloc(2 * (size_t)field->batch.count, sizeof *products);
    packer p = {0};
    if (products) pack_products(field, &p, products);
    p.device = field->matrices = ws_allocate(device, p.used);
    char *staging = ws_is_host(device) ? NULL : calloc(p.used + 1, 1);
    p.host = ws_is_host(device) ? p.device : staging;
    if (!products || !p.host) (void)ws_out_of_memory(&device->error);
    if (products && ws_device_ok(device)) {
        p.used = 0;
        pack_products(field, &p, products);
        if (staging) device->transfer(device, p.device, p.host, p.used, WS_UPLOAD_ASYNC);
    }
    free(staging);
    free(products);
}

void ws_clear_state(ws_wavefield *field) {
    ws_device *device = field->engine->device;
    if (field->batch.state != field->batch.first_state) field->batch.spare_state = field->batch.state;
    device->zero(device, field->batch.state = field->batch.first_state,
                 (size_t)field->batch.count * ws_pool_bytes(field->engine->descriptor, field->batch.pool));
    ws_reset_scales(field);
}

void ws_load_points(ws_wavefield *field, const ws_shot_points *shots, int count, int steps, int raw_steps) {
    ws_engine *engine = field->engine;
    ws_device *device = engine->device;
    ws_batch *batch = &field->batch;
    ws_type type = engine->descriptor->type;
    bool is_used = batch->shots != NULL;
    int signals = 0, rows = 0;
    unload_points(field);
    batch->shots = shots;
    batch->count = count;
    if (is_used)
        ws_clear_state(field);
    else
        ws_reset_scales(field);
    batch->injected_per_step = batch->gathered_per_step = field->raw_first = 0;
    for (const ws_shot_points *shot = shots; shot < shots + count; shot++) {
        batch->injected_per_step = ws_max(batch->injected_per_step, WS_QUAD * shot->sources.count);
        batch->gathered_per_step = ws_max(batch->gathered_per_step, WS_QUAD * shot->receivers.count);
        signals = ws_max(signals, shot->signal_count);
        rows = ws_max(rows, shot->receivers.matrix.rows);
    }
    field->records = rows > 0;
    field->chunk = chunk_length(field);
    batch->injected_stride = (int64_t)field->chunk * batch->injected_per_step;
    batch->gathered_stride = (int64_t)field->chunk * batch->gathered_per_step;
    batch->injected = ws_allocate(device, (size_t)(count * batch->injected_stride) * ws_type_size(type));
    batch->gathered = ws_allocate(device, (size_t)(count * batch->gathered_stride) * ws_type_size(type));
    field->signals =
        field->forward
            ? ws_array_borrow(&field->forward->raw)
            : ws_array_create_on(
                  device, (ws_array){3, {(size_t)count, (size_t)steps, (size_t)signals}, .type = type});
    field->raw = ws_array_create_on(
        device, (ws_array){3, {(size_t)count, (size_t)raw_steps, (size_t)rows}, .type = type});
    if (ws_device_ok(device)) upload_products(field);
    if (ws_device_ok(device)) engine->index_batch(engine, batch);
}

static void advance_with_exchange(ws_wavefield *field, ws_phase phase, int step, int count) {
    ws_engine *engine = field->engine;
    const ws_halo_hooks *hooks = field->hooks;
    ws_batch *batch = &field->batch;
    field->exchange_due = false;
    hooks->begin_exchange(hooks->context, field, step);
    batch->inner = hooks->inner;
    /* On a copy, so that the field's state stays the one that the outer rows start from. */
    ws_batch inner = *batch;
    inner.part = WS_INNER_ROWS;
    if (inner.inner.count) engine->advance(engine, &inner, phase, step, count);
    hooks->end_exchange(hooks->context, field, step);
    batch->part = inner.inner.count ? WS_OUTER_ROWS : WS_ALL_ROWS;
    engine->advance(engine, batch, phase, step, count);
    batch->part = WS_ALL_ROWS;
}

void ws_advance(ws_wavefield *field, ws_phase phase, int step, int count) {
    ws_engine *engine = field->engine;
    ws_device *device = engine->device;
    ws_batch *batch = &field->batch;
    if (!ws_device_ok(device)) return;
    size_t value_size = ws_value_size(engine->descriptor);
    int steps = (int)field->signals.shape[1], driven = ws_min(ws_max(steps - step, 0), count);
    if (driven < count)
        device->zero(device, batch->injected, (size_t)(batch->count * batch->injected_stride) * value_size);
    if (batch->injected_per_step && driven)
        engine->multiply(engine, field->injections, batch->count, batch->injected_per_step, step, 0, driven);
    if (field->hooks && field->exchange_due)
        advance_with_exchange(field, phase, ws_step_in_run(field, step), count);
    else
        engine->advance(engine, batch, phase, ws_step_in_run(field, step), count);
    if (field->records)
        engine->multiply(engine, field->recordings, batch->count, (int)field->raw.shape[2], 0,
                         step - field->raw_first, count);
    if (field->by_weights.data && batch->gathered_per_step)
        engine->correlate(engine,
                          &(ws_correlation){field->forward->injections, batch->gathered,
                                            field->by_weights.data, batch->gathered_stride,
                                            (long long)field->by_weights.shape[1], batch->gathered_per_step,
                                            steps - 1 - step, count},
                          batch->count, batch->gathered_per_step);
}

void ws_close_wavefield(ws_wavefield *field) {
    if (!field->engine) return;
    unload_points(field);
    ws_release(field->engine->device, field->batch.state);
    ws_release(field->engine->device, field->batch.spare_state);
    ws_release(field->engine->device, field->own_tape);
    free(field->scales);
    *field = (ws_wavefield){0};
}

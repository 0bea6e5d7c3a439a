#include "runtime/exec/batch.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static size_t state_bytes(const ws_flight *flight, int shots) {
    const ws_descriptor *descriptor = flight->engine->descriptor;
    return (size_t)shots * (size_t)descriptor->pool_size[flight->batch.pool] * ws_value_size(descriptor);
}

void ws_open_flight(ws_flight *flight, ws_engine *engine, ws_pool pool, int capacity) {
    *flight = (ws_flight){.engine = engine, .batch.pool = pool, .capacity = capacity};
    flight->batch.state = engine->allocate(engine, state_bytes(flight, capacity));
    if (engine->schedule.kind == WS_STREAM)
        flight->batch.spare_state = engine->allocate(engine, state_bytes(flight, capacity));
    /* In a program for gradients the start writes tapes, even in a plain run. */
    if (pool == WS_POOL_STATE && engine->descriptor->phases[WS_UNSTART].count) {
        flight->batch.tape_stride = engine->descriptor->pool_size[WS_POOL_TAPE];
        flight->batch.tape = flight->own_tape = engine->allocate(
            engine, (size_t)(capacity * flight->batch.tape_stride) * ws_value_size(engine->descriptor));
    }
    flight->flag = (int *)engine->allocate(engine, sizeof(int));
}

static void unboard(ws_flight *flight) {
    ws_engine *engine = flight->engine;
    if (flight->batch.index) engine->forget_batch(engine, &flight->batch);
    engine->release(engine, flight->points);
    engine->release(engine, flight->series);
    engine->release(engine, flight->batch.amounts);
    engine->release(engine, flight->batch.samples);
    flight->points = flight->series = flight->batch.amounts = flight->batch.samples = flight->batch.index =
        NULL;
}

/* Long enough that its cost is all stepping, and short enough to report progress and to keep buffers small.
 */
static int chunk_length(const ws_flight *flight) {
    const ws_engine *engine = flight->engine;
    const ws_batch *batch = &flight->batch;
    double cells = ws_box_cells(engine->descriptor) * batch->count,
           pace = engine->on_host ? 1.5e8 * engine->threads : 1e10;
    double bytes = (double)(batch->amounts_per_step + batch->samples_per_step + 1) * batch->count *
                   (double)ws_value_size(engine->descriptor);
    int steps = (int)fmin(240, fmin(pace / cells, (engine->on_host ? 16e6 : 512e6) / bytes));
    if (flight->longest_chunk) steps = ws_min(steps, flight->longest_chunk);
    int unit = ws_steps_a_round(&engine->schedule);
    return ws_max(steps / unit, 1) * unit;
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
    size_t entries = matrix->rows ? (size_t)matrix->starts[matrix->rows] : 0;
    ws_product product = {.rows = matrix->rows};
    product.starts = pack(p, matrix->starts, matrix->rows ? ((size_t)matrix->rows + 1) * sizeof(int) : 0);
    product.columns = pack(p, matrix->columns, entries * sizeof(int));
    product.weights = pack(p, matrix->weights, entries * value_size);
    return product;
}

static void pack_points(ws_flight *flight, packer *p, ws_product *products) {
    const ws_batch *batch = &flight->batch;
    size_t value_size = ws_value_size(flight->engine->descriptor);
    ws_product *in = products, *out = products + batch->count;
    for (int k = 0; k < batch->count; k++) {
        const ws_shot_points *shot = &batch->shots[k];
        in[k] = pack_matrix(p, &shot->sources.matrix, value_size);
        in[k].in =
            shot->signals_in_place
                ? shot->signals
                : pack(p, shot->signals, (size_t)flight->steps * (size_t)shot->signal_count * value_size);
        in[k].in_per_step = shot->signal_count;
        in[k].out = batch->amounts + (size_t)(k * batch->amounts_stride) * value_size;
        in[k].out_per_step = batch->amounts_per_step;
        bool repeated = k > 0 && shot->receivers.matrix.starts == shot[-1].receivers.matrix.starts;
        out[k] = repeated ? out[k - 1] : pack_matrix(p, &shot->receivers.matrix, value_size);
        out[k].in = batch->samples + (size_t)(k * batch->samples_stride) * value_size;
        out[k].in_per_step = batch->samples_per_step;
        out[k].out = ws_series_of(flight, k);
        out[k].out_per_step = out[k].rows;
    }
    flight->injections = pack(p, in, (size_t)batch->count * sizeof *in);
    flight->recordings = pack(p, out, (size_t)batch->count * sizeof *out);
}

static void upload_points(ws_flight *flight) {
    ws_engine *engine = flight->engine;
    ws_product *products = calloc(2 * (size_t)flight->batch.count, sizeof *products);
    packer p = {0};
    if (products) pack_points(flight, &p, products);
    p.device = flight->points = engine->allocate(engine, p.used);
    char *staging = engine->on_host ? NULL : calloc(p.used + 1, 1);
    p.host = engine->on_host ? p.device : staging;
    if (!products || !p.host) (void)ws_out_of_memory(&engine->error);
    if (products && ws_engine_ok(engine)) {
        p.used = 0;
        pack_points(flight, &p, products);
        if (!engine->on_host) engine->upload(engine, p.device, p.host, p.used);
    }
    free(staging);
    free(products);
}

void ws_board(ws_flight *flight, const ws_shot_points *shots, int count, int steps) {
    ws_engine *engine = flight->engine;
    ws_batch *batch = &flight->batch;
    size_t value_size = ws_value_size(engine->descriptor);
    if (batch->shots) engine->zero(engine, batch->state, state_bytes(flight, count));
    unboard(flight);
    batch->shots = shots;
    batch->count = count;
    flight->steps = steps;
    batch->amounts_per_step = batch->samples_per_step = flight->most_rows = 0;
    for (const ws_shot_points *shot = shots; shot < shots + count; shot++) {
        batch->amounts_per_step = ws_max(batch->amounts_per_step, WS_QUAD * shot->sources.count);
        batch->samples_per_step = ws_max(batch->samples_per_step, WS_QUAD * shot->receivers.count);
        flight->most_rows = ws_max(flight->most_rows, shot->receivers.matrix.rows);
    }
    flight->chunk = chunk_length(flight);
    batch->amounts_stride = (int64_t)flight->chunk * batch->amounts_per_step;
    batch->samples_stride = (int64_t)flight->chunk * batch->samples_per_step;
    flight->series_stride = (size_t)steps * (size_t)flight->most_rows * value_size;
    batch->amounts = engine->allocate(engine, (size_t)(count * batch->amounts_stride) * value_size);
    batch->samples = engine->allocate(engine, (size_t)(count * batch->samples_stride) * value_size);
    flight->series = engine->allocate(engine, (size_t)count * flight->series_stride);
    if (ws_engine_ok(engine)) upload_points(flight);
    if (ws_engine_ok(engine)) engine->index_batch(engine, batch);
}

static void advance_with_relay(ws_flight *flight, ws_phase phase, int step, int count) {
    ws_engine *engine = flight->engine;
    ws_relay *relay = flight->relay;
    ws_batch *batch = &flight->batch;
    relay->due = false;
    relay->begin(flight, step);
    batch->inner = relay->inner;
    /* On a copy, so that the flight's state stays the one that the outer rows start from. */
    ws_batch inner = *batch;
    inner.part = WS_INNER_ROWS;
    if (inner.inner.count) engine->advance(engine, &inner, phase, step, count);
    relay->end(flight, step);
    batch->part = inner.inner.count ? WS_OUTER_ROWS : WS_ALL_ROWS;
    engine->advance(engine, batch, phase, step, count);
    batch->part = WS_ALL_ROWS;
}

static void take_steps(ws_flight *flight, ws_phase phase, int step, int count, bool late) {
    ws_engine *engine = flight->engine;
    ws_batch *batch = &flight->batch;
    if (!ws_engine_ok(engine)) return;
    size_t tables = (size_t)engine->descriptor->tables_size * ws_value_size(engine->descriptor);
    if (engine->descriptor->late_step)
        engine->duplicate(engine, engine->shared,
                          engine->shared + (late ? WS_LATE_TABLES : WS_EARLY_TABLES) * tables, tables);
    if (batch->amounts_per_step)
        engine->multiply(engine, flight->injections, batch->count, batch->amounts_per_step, step, 0, count);
    if (flight->relay && flight->relay->due)
        advance_with_relay(flight, phase, step, count);
    else
        engine->advance(engine, batch, phase, step, count);
    if (flight->most_rows && !flight->silent)
        engine->multiply(engine, flight->recordings, batch->count, flight->most_rows, 0, step, count);
}

void ws_fly(ws_flight *flight, ws_phase phase, int step, int count) {
    const ws_descriptor *descriptor = flight->engine->descriptor;
    bool backwards = phase == WS_ADJOINT;
    int turn = backwards ? flight->steps - descriptor->late_step : descriptor->late_step;
    int before = descriptor->late_step ? ws_min(ws_max(turn - step, 0), count) : count;
    if (before) take_steps(flight, phase, step, before, backwards);
    if (before == count) return;
    char *tape = flight->batch.tape;
    if (tape && phase != WS_STEP)
        flight->batch.tape += (backwards ? -before : before) * descriptor->pool_size[WS_POOL_TAPE] *
                              (int64_t)ws_value_size(descriptor);
    take_steps(flight, phase, step + before, count - before, !backwards);
    flight->batch.tape = tape;
}

void ws_look_for_blow_up(ws_flight *flight, int step, bool everywhere) {
    ws_engine *engine = flight->engine;
    const ws_descriptor *descriptor = engine->descriptor;
    /* A blow-up spreads, so a sample of rows finds it a few steps later at a small share of the cost. */
    int every[WS_AXES] = {everywhere ? 1 : ws_min(31, descriptor->size[0]), 1, 1},
        first[WS_AXES] = {flight->looks / flight->batch.count % every[0]};
    int size[WS_AXES] = {(descriptor->size[0] - 1 - first[0]) / every[0] + 1, descriptor->size[1],
                         descriptor->size[2]};
    /* Shots and rows take turns. */
    int turn = flight->looks++ % flight->batch.count;
    for (int shot = everywhere ? 0 : turn;
         shot < (everywhere ? flight->batch.count : turn + 1) && ws_engine_ok(engine); shot++)
        for (int a = 0; a < descriptor->array_count; a++) {
            const ws_array_facts *array = &descriptor->arrays[a];
            if (!array->whole || !array->carried || array->pool != flight->batch.pool) continue;
            ws_view view = ws_array_view(descriptor, ws_storage_of(descriptor, a, false, step),
                                         ws_shot_state(engine, &flight->batch, shot), first, every);
            engine->scan(engine, view, size, flight->flag, 1 + shot * descriptor->array_count + a);
        }
}

bool ws_has_blown_up(ws_flight *flight, int *shot, int *array) {
    int mark = 0;
    if (ws_engine_ok(flight->engine))
        flight->engine->download(flight->engine, &mark, flight->flag, sizeof mark);
    *shot = (mark - 1) / flight->engine->descriptor->array_count;
    *array = (mark - 1) % flight->engine->descriptor->array_count;
    return mark != 0;
}

void ws_close_flight(ws_flight *flight) {
    if (!flight->engine) return;
    if (flight->relay) flight->relay->close(flight);
    unboard(flight);
    flight->engine->release(flight->engine, flight->batch.state);
    flight->engine->release(flight->engine, flight->batch.spare_state);
    flight->engine->release(flight->engine, flight->flag);
    flight->engine->release(flight->engine, flight->own_tape);
    *flight = (ws_flight){0};
}

/* Launches the steps of a batch. Where launches would take longer than the kernels, a chunk of steps that
 * comes again, in this run or a later one, is recorded as a graph and replayed. */
#include "codegen/support/hash.h"
#include "runtime/exec/cuda/gpu.h"

#include <stdlib.h>
#include <string.h>

/* A streaming pass on some rows. */
typedef struct pass_tiles {
    ws_phase phase;
    ws_span rows[2];
    char *tiles, *tables;
    int count, first_half;
    struct pass_tiles *next;
} pass_tiles;

typedef struct {
    ws_launch launch;
    pass_tiles *passes;
} batch_index;

/* One advance of a batch. */
typedef struct {
    ws_gpu_engine *gpu;
    ws_batch *batch;
    ws_phase phase;
    int step, count;
    bool may_halve, is_halved; /* the second stream has work that the first has not waited for */
    bool has_passed;           /* since the last step of stages */
    uint64_t *hash;            /* if set, launches only add to it */
} advance;

/* Of the batch's part in a pass that ends before `level`; they are cut when first needed. NULL if it has no
 * rows, or on a fault. */
static const pass_tiles *tiles_of(const advance *a, ws_phase phase, int level) {
    ws_gpu_engine *gpu = a->gpu;
    ws_engine *engine = &gpu->engine;
    const ws_batch *batch = a->batch;
    batch_index *index = batch->index;
    ws_span rows[2] = {{0}};
    int spans = ws_rows_of_part(engine->descriptor, batch, a->phase,
                                level * engine->descriptor->phases[phase].count - 1, rows);
    if (!spans || !ws_device_ok(engine->device)) return NULL;
    for (const pass_tiles *known = index->passes; known; known = known->next)
        if (known->phase == phase && memcmp(known->rows, rows, sizeof rows) == 0) return known;
    pass_tiles *made = malloc(sizeof *made);
    ws_tiles tiles = {0};
    if (!made || !ws_cut_tiles(engine->descriptor, &engine->schedule, &gpu->code.tilings[phase], batch, rows,
                               spans, &tiles))
        (void)ws_out_of_memory(&engine->device->error);
    if (made) {
        *made = (pass_tiles){
            phase,
            {rows[0], rows[1]},
            ws_upload_new(engine->device, tiles.list.items, (size_t)tiles.list.count * sizeof(ws_tile)),
            ws_upload_new(engine->device, tiles.tables.items, (size_t)tiles.tables.count * sizeof(int)),
            tiles.list.count,
            tiles.first_half,
            index->passes};
        index->passes = made;
    }
    free(tiles.list.items);
    free(tiles.tables.items);
    return ws_device_ok(engine->device) ? made : NULL;
}

void ws_index_gpu_batch(ws_engine *engine, ws_batch *batch) {
    batch_index *index = batch->index = calloc(1, sizeof *index);
    ws_point_maps maps;
    if (!index || !ws_map_points(engine->descriptor, batch, &maps)) {
        (void)ws_out_of_memory(&engine->device->error);
        return;
    }
    index->launch =
        (ws_launch){.maps = ws_upload_new(engine->device, maps.words,
                                          (size_t)batch->count * maps.stride * sizeof *maps.words),
                    .state_stride = engine->descriptor->pool_size[batch->pool],
                    .map_stride = (long long)maps.stride,
                    .injected_stride = batch->injected_stride,
                    .gathered_stride = batch->gathered_stride,
                    .injected_per_step = batch->injected_per_step,
                    .gathered_per_step = batch->gathered_per_step};
    index->launch.reached =
        ws_upload_new(engine->device, maps.shot_boxes, (size_t)batch->count * sizeof *maps.shot_boxes);
    memcpy(index->launch.source_box, maps.source_box, sizeof maps.source_box);
    memcpy(index->launch.sample_box, maps.sample_box, sizeof maps.sample_box);
    free(maps.words);
    free(maps.shot_boxes);
}

void ws_forget_gpu_batch(ws_engine *engine, ws_batch *batch) {
    batch_index *index = batch->index;
    ws_release(engine->device, (void *)index->launch.maps);
    ws_release(engine->device, index->launch.reached);
    for (pass_tiles *next; index->passes; index->passes = next) {
        next = index->passes->next;
        ws_release(engine->device, index->passes->tiles);
        ws_release(engine->device, index->passes->tables);
        free(index->passes);
    }
    free(index);
}

static ws_launch launch_at(const advance *a, int level) {
    const ws_descriptor *descriptor = a->gpu->engine.descriptor;
    const ws_batch *batch = a->batch;
    int64_t size = (int64_t)ws_value_size(descriptor);
    ws_launch launch = ((const batch_index *)batch->index)->launch;
    launch.state = batch->state;
    launch.next_state = batch->spare_state;
    launch.first_state = batch->first_state;
    launch.shared = batch->shared;
    launch.shared_stride = batch->shared_stride;
    launch.injected = batch->injected + level * size * batch->injected_per_step;
    launch.gathered = batch->gathered + level * size * batch->gathered_per_step;
    launch.tape = ws_frame_at(descriptor, batch, a->phase, level);
    launch.tape_stride = batch->tape_stride;
    launch.odd = (a->step + level) % 2;
    return launch;
}

static void exchange_states(ws_batch *batch) {
    char *state = batch->state;
    batch->state = batch->spare_state;
    batch->spare_state = state;
}

static int launch_kernel(const advance *a, void *stream, int number, const int *shape, ws_launch launch) {
    const ws_gpu_kernel *kernel = &a->gpu->kernels[number];
    if (!a->hash)
        return ws_launch_kernel(a->gpu, stream, kernel->function, shape, shape + 3,
                                (void *[]){&launch, (void *)kernel->image.sizes});
    *a->hash = ws_hash(
        ws_hash(ws_hash(*a->hash, &kernel->function, sizeof kernel->function), shape, 5 * sizeof *shape),
        &launch, sizeof launch);
    return 0;
}

static int launch_tiles(const advance *a, ws_phase phase, ws_launch launch, int first, int end,
                        void *stream) {
    int warps = a->gpu->code.schedule.warps;
    launch.tiles = (const ws_tile *)launch.tiles + first;
    launch.tile_count = end - first;
    return launch_kernel(a, stream, WS_FIRST_STREAM + (int)phase,
                         (int[]){(launch.tile_count + warps - 1) / warps, 1, 1, 32 * warps, 1}, launch);
}

static int hand_over(ws_gpu_engine *gpu, void *from, void *to) {
    int status = gpu->cuda->record_event(gpu->handover, from);
    return status ? status : gpu->cuda->await_event(to, gpu->handover, 0);
}

static int use_halves(advance *a, bool wanted) {
    ws_gpu_engine *gpu = a->gpu;
    if (a->is_halved == wanted) return 0;
    a->is_halved = wanted;
    return wanted ? hand_over(gpu, gpu->stream, gpu->second_stream)
                  : hand_over(gpu, gpu->second_stream, gpu->stream);
}

/* Joins the halves, and renews the periodic images that passes leave out of date, of both time levels. */
static int end_passes(advance *a) {
    ws_engine *engine = &a->gpu->engine;
    ws_span stages = engine->descriptor->phases[a->phase];
    int status = use_halves(a, false);
    for (int k = 0; !status && !a->hash && a->has_passed && k < 2 * stages.count; k++)
        engine->wrap(engine, a->batch, engine->descriptor->stages[stages.first + k / 2].wrapped, k % 2);
    a->has_passed = false;
    return status;
}

static int launch_pass(advance *a, ws_phase phase, int level) {
    ws_gpu_engine *gpu = a->gpu;
    const pass_tiles *known = ((const batch_index *)a->batch->index)->passes,
                     *own = tiles_of(a, phase, level + ws_steps_of(&gpu->code.schedule, phase));
    ws_launch launch = launch_at(a, level);
    exchange_states(a->batch);
    a->has_passed = true;
    if (!own) return 0;
    /* New tiles are uploaded in the first stream. */
    int half = a->may_halve ? own->first_half : 0, status = own->next == known ? use_halves(a, false) : 0;
    launch.tiles = own->tiles;
    launch.tables = own->tables;
    if (!status) status = use_halves(a, half > 0);
    if (!status) status = launch_tiles(a, phase, launch, half, own->count, gpu->stream);
    return status || !half ? status : launch_tiles(a, phase, launch, 0, half, gpu->second_stream);
}

static int pieces(int cells, int each) { return (cells + each - 1) / each; }

/* In 3D no walk crosses into or out of the middle. */
static int walks_in(ws_span rows, const int *inner, int each) {
    int end = rows.first + rows.count, low = ws_min(ws_max(inner[WS_LOW], rows.first), end),
        high = ws_min(ws_max(inner[WS_HIGH], low), end);
    return pieces(low - rows.first, each) + pieces(high - low, each) +
           pieces(end - high, ws_min(each, WS_LAST_WALK));
}

/* In the kernel that is loaded now. */
static bool stage_walks(const ws_gpu_engine *gpu, int stage) {
    return gpu->code.walks[gpu->kernels[WS_FIRST_STAGE + stage].image.sizes != NULL][stage];
}

static int sweep_rows(const advance *a, int stage, ws_launch launch, ws_span rows) {
    ws_gpu_engine *gpu = a->gpu;
    const ws_descriptor *descriptor = gpu->engine.descriptor;
    const ws_schedule *sweep = &gpu->code.sweep;
    bool planar = descriptor->dimensions < 3;
    int lines = planar ? 1 : ws_band_lines(sweep, descriptor->size[1]);
    ws_kernel_numbered(gpu, WS_FIRST_STAGE + stage);
    int walk = stage_walks(gpu, stage) ? sweep->tile[0] : 1;
    int width = sweep->tile[2] * sweep->lanes,
        inner = planar ? 0 : gpu->code.inner[WS_FAST][WS_HIGH] - gpu->code.inner[WS_FAST][WS_LOW];
    int blocks = lines * (pieces(inner, width) + pieces(descriptor->size[WS_FAST] - inner, width)) *
                 (planar ? pieces(rows.count, walk * sweep->tile[1])
                         : walks_in(rows, gpu->code.inner[0], walk) *
                               pieces(descriptor->size[1], lines * sweep->tile[1]));
    launch.first_row = rows.first;
    launch.end_row = rows.first + rows.count;
    return launch_kernel(a, gpu->stream, WS_FIRST_STAGE + stage,
                         (int[]){blocks, a->batch->count, 1, sweep->tile[2], sweep->tile[1]}, launch);
}

/* Launches take turns in their direction, but one whose threads walk goes forwards. */
static bool is_reversed(const ws_gpu_engine *gpu, ws_span stages, int place, int odd) {
    for (int back = 0; back < stages.count; back++)
        if (stage_walks(gpu, stages.first + (place + stages.count - back) % stages.count)) return back % 2;
    return (odd * stages.count + place) % 2;
}

static int launch_step(advance *a, ws_phase phase, int level) {
    ws_gpu_engine *gpu = a->gpu;
    const ws_descriptor *descriptor = gpu->engine.descriptor;
    ws_span stages = descriptor->phases[phase], rows[2];
    ws_launch launch = launch_at(a, level);
    /* Anything may have been written between advances. Every cell of a tape is read, and the signs of an
     * adjoint's zeros can show only where each step images. */
    launch.skips = level > 0 && phase != WS_TAPING && (!ws_is_backwards(phase) || a->batch->tape_every > 1);
    int status = end_passes(a);
    for (int s = 0; !status && s < stages.count; s++) {
        launch.is_reversed = is_reversed(gpu, stages, s, launch.odd);
        for (int k = ws_rows_of_part(descriptor, a->batch, a->phase, level * stages.count + s, rows);
             !status && k--;)
            status = sweep_rows(a, stages.first + s, launch, rows[k]);
        if (!a->hash)
            gpu->engine.wrap(&gpu->engine, a->batch, descriptor->stages[stages.first + s].wrapped,
                             launch.odd);
    }
    return status;
}

static int launch_steps(advance a) {
    int status = 0;
    for (int level = 0; !status && level < a.count;) {
        ws_phase phase = ws_phase_at(a.batch, a.phase, level);
        int steps = ws_steps_of(&a.gpu->code.schedule, phase);
        bool streams = a.gpu->kernels[WS_FIRST_STREAM + phase].function && level + steps <= a.count;
        for (int k = 1; k < steps; k++) streams &= ws_phase_at(a.batch, a.phase, level + k) == phase;
        status = streams ? launch_pass(&a, phase, level) : launch_step(&a, phase, level);
        level += streams ? steps : 1;
    }
    return status ? status : end_passes(&a);
}

/* On a copy of the batch, whose states it gives as they are afterwards. */
static int rehearse(advance a, ws_batch *after) {
    *after = *a.batch;
    a.batch = after;
    a.may_halve = false;
    return launch_steps(a);
}

/* Built node by node. Capturing the stream would clash with any thread that synchronises the device. */
static int record_graph(advance a, ws_gpu_graph *graph) {
    ws_gpu_engine *gpu = a.gpu;
    int status = gpu->cuda->create_graph(&gpu->graph, 0);
    if (!status) status = rehearse(a, &(ws_batch){0});
    if (!status) status = gpu->cuda->instantiate_graph(&graph->launchable, gpu->graph, 0);
    if (gpu->graph) gpu->cuda->destroy_graph(gpu->graph);
    gpu->graph = gpu->last_node = NULL;
    return status;
}

/* Takes up the streams that have been compiled meanwhile, but not between the two parts of the same steps. */
static void load_streams(const advance *a) {
    if (a->gpu->code.schedule.kind != WS_STREAM || !ws_is_stepping(a->phase) ||
        a->batch->part == WS_OUTER_ROWS)
        return;
    ws_kernel_numbered(a->gpu, WS_FIRST_STREAM + (int)a->phase);
    if (a->phase != WS_STEP && a->batch->tape_every > 1)
        ws_kernel_numbered(a->gpu, WS_FIRST_STREAM + (a->phase == WS_TAPING ? WS_STEP : WS_ADJOINT));
}

/* A graph has one branch, so a batch's halves could not fill each other's gaps in it. */
static bool is_launch_bound(const advance *a) {
    static const double MOST_CELLS = 1 << 21, MOST_OPERATIONS = 5e7;
    double cells = ws_box_cells(a->gpu->engine.descriptor) * a->batch->count;
    return cells <= MOST_CELLS &&
           (a->batch->count < 2 || cells * a->gpu->code.tilings[WS_STEP].operations[0] <= MOST_OPERATIONS);
}

static int launch_chunk(advance a) {
    ws_gpu_engine *gpu = a.gpu;
    load_streams(&a);
    if (a.batch->part != WS_ALL_ROWS || a.count < 8 || !is_launch_bound(&a)) return launch_steps(a);
    uint64_t hash = WS_HASH_START;
    advance hashing = a;
    ws_batch after;
    hashing.hash = &hash;
    int status = rehearse(hashing, &after);
    for (ws_gpu_graph *graph = gpu->graphs; graph < gpu->graphs + WS_GPU_GRAPHS; graph++) {
        if (graph->hash != hash) continue;
        if (!status && !graph->launchable) status = record_graph(a, graph);
        *a.batch = after;
        return status ? status : gpu->cuda->launch_graph(graph->launchable, gpu->stream);
    }
    ws_gpu_graph *oldest = &gpu->graphs[gpu->next_graph++ % WS_GPU_GRAPHS];
    if (oldest->launchable) gpu->cuda->destroy_launchable(oldest->launchable);
    *oldest = (ws_gpu_graph){.hash = hash};
    return launch_steps(a);
}

void ws_advance_on_gpu(ws_engine *engine, ws_batch *batch, ws_phase phase, int step, int count) {
    static const char *const names[WS_PHASE_COUNT] = {
        "start", "steps", "snapshot", "taped steps", "imaging steps", "adjoint steps", "adjoint start"};
    ws_gpu_engine *gpu = (ws_gpu_engine *)engine;
    if (!engine->descriptor->phases[phase].count || !ws_enter_gpu(gpu->device)) return;
    if (gpu->cuda->push_range) gpu->cuda->push_range(names[phase]);
    int status =
        launch_chunk((advance){gpu, batch, phase, step, count, .may_halve = batch->part == WS_ALL_ROWS});
    if (gpu->cuda->push_range) gpu->cuda->pop_range();
    ws_leave_gpu(gpu->device, status, "launching the steps");
}

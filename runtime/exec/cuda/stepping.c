/* Launches the steps of a batch. Where launches would take longer than the kernels, a chunk of steps that
 * comes again is recorded as a graph and replayed. */
#include "runtime/exec/cuda/gpu.h"

#include <stdlib.h>
#include <string.h>

enum { GRAPHS = 4, LAUNCH_BOUND_CELLS = 1 << 21 };

typedef struct {
    const char *state, *tape;
    ws_phase phase;
    int odd, count;
    void *launchable; /* NULL the first time that the chunk is seen */
} graph;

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
    graph graphs[GRAPHS];
    int next_graph;
} batch_index;

/* Of the batch's part in a pass; they are cut when first needed. NULL if it has no rows, or on a fault. */
static const pass_tiles *tiles_of(ws_gpu_engine *gpu, const ws_batch *batch, ws_phase phase, int pass) {
    ws_engine *engine = &gpu->engine;
    batch_index *index = batch->index;
    int depth =
        ws_steps_of(&gpu->code.schedule, phase == WS_ADJOINT) * engine->descriptor->phases[phase].count;
    ws_span rows[2] = {{0}};
    int spans = ws_rows_of_part(engine->descriptor, batch, phase, (pass + 1) * depth - 1, rows);
    if (!spans || !ws_device_ok(engine->device)) return NULL;
    for (const pass_tiles *known = index->passes; known; known = known->next)
        if (known->phase == phase && memcmp(known->rows, rows, sizeof rows) == 0) return known;
    pass_tiles *made = malloc(sizeof *made);
    ws_tiles tiles = {0};
    if (!made || !ws_cut_tiles(engine->descriptor, &engine->schedule, &gpu->code.tilings[phase], batch, rows,
                               spans, &tiles))
        (void)ws_out_of_memory(&engine->device->error);
    if (made) {
        *made = (pass_tiles){phase,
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
    ws_gpu_engine *gpu = (ws_gpu_engine *)engine;
    batch_index *index = batch->index = calloc(1, sizeof *index);
    ws_point_maps maps;
    if (!index || !ws_map_points(engine->descriptor, batch, &maps)) {
        (void)ws_out_of_memory(&engine->device->error);
        return;
    }
    index->launch = (ws_launch){
        .maps = ws_upload_new(engine->device, maps.words, (size_t)batch->count * maps.stride * sizeof *maps.words),
        .state_stride = engine->descriptor->pool_size[batch->pool],
        .map_stride = (long long)maps.stride,
        .injected_stride = batch->injected_stride,
        .gathered_stride = batch->gathered_stride,
        .injected_per_step = batch->injected_per_step,
        .gathered_per_step = batch->gathered_per_step};
    memcpy(index->launch.source_box, maps.source_box, sizeof maps.source_box);
    memcpy(index->launch.sample_box, maps.sample_box, sizeof maps.sample_box);
    free(maps.words);
    for (ws_phase phase = 0; phase < WS_PHASE_COUNT; phase++)
        if (gpu->streams[phase] && (phase == WS_ADJOINT) == (batch->pool == WS_POOL_ADJOINT))
            tiles_of(gpu, batch, phase, 0);
}

static void forget_graph(ws_gpu_engine *gpu, graph *g) {
    if (g->launchable) gpu->cuda->destroy_launchable(g->launchable);
    *g = (graph){0};
}

void ws_forget_gpu_batch(ws_engine *engine, ws_batch *batch) {
    batch_index *index = batch->index;
    /* Its graphs may still be running. */
    engine->device->wait(engine->device, true);
    ws_release(engine->device, (void *)index->launch.maps);
    for (pass_tiles *next; index->passes; index->passes = next) {
        next = index->passes->next;
        ws_release(engine->device, index->passes->tiles);
        ws_release(engine->device, index->passes->tables);
        free(index->passes);
    }
    for (int k = 0; k < GRAPHS; k++) forget_graph((ws_gpu_engine *)engine, &index->graphs[k]);
    free(index);
}

static ws_launch launch_at(const ws_gpu_engine *gpu, const ws_batch *batch, ws_phase phase, int step,
                           int level) {
    const ws_descriptor *descriptor = gpu->engine.descriptor;
    int64_t size = (int64_t)ws_value_size(descriptor);
    ws_launch launch = ((const batch_index *)batch->index)->launch;
    launch.state = batch->state;
    launch.next_state = batch->spare_state;
    launch.shared = batch->shared;
    launch.injected = batch->injected + level * size * batch->injected_per_step;
    launch.gathered = batch->gathered + level * size * batch->gathered_per_step;
    launch.tape = batch->tape ? batch->tape + (phase == WS_ADJOINT ? -level : level) * size *
                                                  descriptor->pool_size[WS_POOL_TAPE]
                              : NULL;
    launch.tape_stride = batch->tape_stride;
    launch.odd = (step + level) % 2;
    return launch;
}

static void exchange_states(ws_batch *batch) {
    char *state = batch->state;
    batch->state = batch->spare_state;
    batch->spare_state = state;
}

static int launch_tiles(ws_gpu_engine *gpu, ws_phase phase, ws_launch launch, int first, int end,
                        void *stream) {
    int warps = gpu->code.schedule.warps;
    launch.tiles = (const ws_tile *)launch.tiles + first;
    launch.tile_count = end - first;
    return ws_launch_kernel(gpu, stream, gpu->streams[phase],
                            (int[]){(launch.tile_count + warps - 1) / warps, 1, 1}, (int[]){32 * warps, 1},
                            (void *[]){&launch});
}

static int hand_over(ws_gpu_engine *gpu, void *from, void *to) {
    int status = gpu->cuda->record_event(gpu->handover, from);
    return status ? status : gpu->cuda->await_event(to, gpu->handover, 0);
}

static int launch_passes(ws_gpu_engine *gpu, ws_batch *batch, ws_phase phase, int step, int passes,
                         bool in_halves) {
    const pass_tiles *whole = in_halves && passes ? tiles_of(gpu, batch, phase, 0) : NULL;
    int half = whole ? whole->first_half : 0,
        status = half ? hand_over(gpu, gpu->stream, gpu->second_stream) : 0;
    for (int pass = 0; !status && pass < passes; pass++) {
        ws_launch launch =
            launch_at(gpu, batch, phase, step, pass * ws_steps_of(&gpu->code.schedule, phase == WS_ADJOINT));
        const pass_tiles *own = tiles_of(gpu, batch, phase, pass);
        exchange_states(batch);
        if (!own) continue;
        launch.tiles = own->tiles;
        launch.tables = own->tables;
        status = launch_tiles(gpu, phase, launch, half, own->count, gpu->stream);
        if (!status && half) status = launch_tiles(gpu, phase, launch, 0, half, gpu->second_stream);
    }
    return status || !half ? status : hand_over(gpu, gpu->second_stream, gpu->stream);
}

static int sweep_rows(ws_gpu_engine *gpu, int stage, ws_launch launch, ws_span rows, int shots) {
    const ws_descriptor *descriptor = gpu->engine.descriptor;
    const ws_schedule *sweep = &gpu->code.sweep;
    bool planar = descriptor->dimensions < 3;
    int lines = planar ? 1 : ws_band_lines(sweep, descriptor->size[1]);
    const int cells[WS_AXES] = {sweep->tile[0] * (planar ? sweep->tile[1] : 1),
                                planar ? 1 : lines * sweep->tile[1], sweep->tile[2] * sweep->lanes};
    int blocks = lines;
    for (int axis = 0; axis < WS_AXES; axis++)
        blocks *= ((axis ? descriptor->size[axis] : rows.count) + cells[axis] - 1) / cells[axis];
    launch.first_row = rows.first;
    launch.end_row = rows.first + rows.count;
    return ws_launch_kernel(gpu, gpu->stream, gpu->stages[stage], (int[]){blocks, shots, 1},
                            (int[]){sweep->tile[2], sweep->tile[1]}, (void *[]){&launch});
}

static int launch_step(ws_gpu_engine *gpu, const ws_batch *batch, ws_phase phase, int step, int level) {
    const ws_descriptor *descriptor = gpu->engine.descriptor;
    ws_span stages = descriptor->phases[phase], rows[2];
    ws_launch launch = launch_at(gpu, batch, phase, step, level);
    int status = 0;
    for (int s = 0; !status && s < stages.count; s++) {
        for (int k = ws_rows_of_part(descriptor, batch, phase, level * stages.count + s, rows);
             !status && k--;)
            status = sweep_rows(gpu, stages.first + s, launch, rows[k], batch->count);
        ws_wrap(&gpu->engine, batch, descriptor->stages[stages.first + s].wrapped, launch.odd);
    }
    return status;
}

static int passes_in(const ws_gpu_engine *gpu, ws_phase phase, int count) {
    return gpu->streams[phase] ? count / ws_steps_of(&gpu->code.schedule, phase == WS_ADJOINT) : 0;
}

static int launch_steps(ws_gpu_engine *gpu, ws_batch *batch, ws_phase phase, int step, int count,
                        bool in_halves) {
    int passes = passes_in(gpu, phase, count),
        status = launch_passes(gpu, batch, phase, step, passes, in_halves);
    int level = passes * ws_steps_of(&gpu->code.schedule, phase == WS_ADJOINT);
    for (; !status && level < count; level++) status = launch_step(gpu, batch, phase, step, level);
    return status;
}

/* Built node by node. Capturing the stream would clash with any thread that synchronises the device. */
static int record_graph(ws_gpu_engine *gpu, ws_batch batch, graph *g) {
    const ws_cuda *cuda = gpu->cuda;
    int status = cuda->create_graph(&gpu->graph, 0);
    if (!status) status = launch_steps(gpu, &batch, g->phase, g->odd, g->count, false);
    if (!status) status = cuda->instantiate_graph(&g->launchable, gpu->graph, 0);
    if (gpu->graph) cuda->destroy_graph(gpu->graph);
    gpu->graph = gpu->last_node = NULL;
    return status;
}

static int launch_chunk(ws_gpu_engine *gpu, ws_batch *batch, ws_phase phase, int step, int count) {
    batch_index *index = batch->index;
    if (batch->part != WS_ALL_ROWS) return launch_steps(gpu, batch, phase, step, count, false);
    if (count < 8 || ws_box_cells(gpu->engine.descriptor) * batch->count > LAUNCH_BOUND_CELLS)
        return launch_steps(gpu, batch, phase, step, count, true);
    for (graph *g = index->graphs; g < index->graphs + GRAPHS; g++) {
        if (g->state != batch->state || g->tape != batch->tape || g->phase != phase || g->odd != step % 2 ||
            g->count != count)
            continue;
        int status = g->launchable ? 0 : record_graph(gpu, *batch, g);
        if (passes_in(gpu, phase, count) % 2) exchange_states(batch);
        return status ? status : gpu->cuda->launch_graph(g->launchable, gpu->stream);
    }
    graph *g = &index->graphs[index->next_graph++ % GRAPHS];
    forget_graph(gpu, g);
    *g = (graph){batch->state, batch->tape, phase, step % 2, count, NULL};
    return launch_steps(gpu, batch, phase, step, count, true);
}

void ws_advance_on_gpu(ws_engine *engine, ws_batch *batch, ws_phase phase, int step, int count) {
    static const char *const names[WS_PHASE_COUNT] = {"start",       "steps",         "snapshot",
                                                      "taped steps", "adjoint steps", "adjoint start"};
    ws_gpu_engine *gpu = (ws_gpu_engine *)engine;
    if (!engine->descriptor->phases[phase].count || !ws_enter_gpu(gpu->device)) return;
    if (gpu->cuda->push_range) gpu->cuda->push_range(names[phase]);
    int status = launch_chunk(gpu, batch, phase, step, count);
    if (gpu->cuda->push_range) gpu->cuda->pop_range();
    ws_leave_gpu(gpu->device, status, "launching the steps");
}

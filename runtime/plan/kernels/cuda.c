/* From a program to an engine on a GPU. */
#include "codegen/emit/emit.h"
#include "codegen/emit/pipeline.h"
#include "runtime/device/jit/units.h"
#include "runtime/plan/kernels/kernels.h"


static const ws_point_lookup *lookups_of(const ws_layout *layout, const ws_pipeline *pipeline, int which,
                                         ws_arena *arena) {
    ws_point_lookup *lookups = WS_NEW(arena, ws_point_lookup, pipeline->lookup_counts[which]);
    for (int k = 0; lookups && k < pipeline->lookup_counts[which]; k++) {
        ws_lookup lookup = pipeline->lookups[which][k];
        const ws_storage *storage = &layout->storage[lookup.variable];
        lookups[k] = (ws_point_lookup){which == WS_SOURCES ? storage->inject_set : storage->sample_set,
                                       lookup.level, lookup.lag};
    }
    return lookups;
}

bool ws_plan_tiling(const ws_compilation *compilation, ws_arena *arena, const ws_schedule *schedule, ws_phase phase, ws_tiling *tiling) {
    ws_program *program = compilation->program;
    ws_arena scratch = {0};
    bool ok = true;
    tiling->in_lockstep = ws_walks_in_lockstep(phase);
    for (int kind = 0; ok && kind < WS_TILE_KINDS; kind++) {
        ws_pipeline pipeline;
        ok = ws_plan_pipeline(program, phase, schedule, ws_tile_region(kind), &scratch, &pipeline);
        for (int which = 0; which < 2; which++) {
            tiling->lookups[kind][which] = lookups_of(&compilation->layout, &pipeline, which, arena);
            tiling->lookup_counts[kind][which] = pipeline.lookup_counts[which];
        }
        tiling->overlaps[kind] = pipeline.overlap;
        tiling->occurs[kind] = ws_tile_kind_occurs(program, schedule->lanes, kind);
    }
    for (int axis = 0; axis < WS_AXES; axis++) {
        tiling->middle[axis][0] = program->extents[axis].low_end;
        tiling->middle[axis][1] = program->extents[axis].high_start;
    }
    ws_arena_free(&scratch);
    return ok && !arena->failed;
}

bool ws_plan_launches(const ws_compilation *compilation, const ws_schedule *schedule, ws_gpu_code *code) {
    ws_program *program = compilation->program;
    *code = (ws_gpu_code){.schedule = *schedule, .sweep = ws_sweep_of(program, schedule)};
    bool ok = true;
    for (ws_phase phase = 0; ok && schedule->kind == WS_STREAM && phase < WS_PHASE_COUNT; phase++)
        if (ws_is_stepping(phase) && program->phases[phase].count)
            ok = ws_plan_tiling(compilation, &program->arena, schedule, phase, &code->tilings[phase]);
    return ok;
}

/* Each kernel is a unit, unless there are too few cores for that to pay. Streams take longest, and the stages run
 * in their place until they are ready. */
typedef struct {
    ws_units *units;
    int unit_of[WS_FIRST_MAP + 1]; /* the last is that of all maps */
    int first_stream;              /* of the units */
    bool awaits_streams;
} kernels;

static const void *image_of(void *context, int kernel, ws_error *error) {
    kernels *k = context;
    int unit = k->unit_of[ws_min(kernel, WS_FIRST_MAP)];
    return ws_image_of_unit(k->units, unit, unit < k->first_stream || k->awaits_streams, error);
}

static void close_kernels(void *context) {
    ws_close_units(((kernels *)context)->units);
    free(context);
}

static bool emit_unit(kernels *k, const ws_engine_request *request, ws_phase phase, int place, bool is_wanted, ws_error *error) {
    const ws_compilation *c = request->compilation;
    int kernel = place < 0 ? WS_FIRST_STREAM + (int)phase : WS_FIRST_STAGE + c->program->phases[phase].first + place;
    ws_text source = {0};
    bool ok = ws_emit_cuda_kernel(c->program, &c->layout, &request->schedule, phase, place, &source, error);
    k->unit_of[kernel] = ws_add_unit(k->units, source, is_wanted);
    return ok;
}

static bool emit_units(kernels *k, const ws_engine_request *request, ws_error *error) {
    enum { FEWEST_THREADS = 4 };
    const ws_compilation *c = request->compilation;
    ws_text source = {0};
    ws_emit_cuda_support(c->program, c->program->maps.count, &source);
    ws_add_unit(k->units, source, true);
    if (request->is_trial || request->device->threads < FEWEST_THREADS) {
        source = (ws_text){0};
        bool ok = ws_emit_cuda(c->program, &c->layout, &request->schedule, &source, error);
        int unit = ws_add_unit(k->units, source, true);
        for (int kernel = WS_FIRST_STREAM; kernel < WS_FIRST_MAP; kernel++) k->unit_of[kernel] = unit;
        k->first_stream = unit + 1;
        return ok;
    }
    bool ok = true;
    k->first_stream = 1 + c->program->stage_count;
    for (ws_phase phase = 0; phase < WS_PHASE_COUNT; phase++)
        for (int place = 0; ok && place < c->program->phases[phase].count; place++) ok = emit_unit(k, request, phase, place, true, error);
    for (ws_phase phase = 0; ok && request->schedule.kind == WS_STREAM && phase < WS_PHASE_COUNT; phase++)
        if (ws_is_stepping(phase) && c->program->phases[phase].count) ok = emit_unit(k, request, phase, -1, request->is_long, error);
    return ok;
}

ws_engine *ws_open_cuda(const ws_engine_request *request, const ws_gpu *gpu, ws_error *error) {
    const ws_compilation *c = request->compilation;
    ws_gpu_code code;
    kernels *k = calloc(1, sizeof *k);
    if (k) k->units = ws_open_units(10 * gpu->major + gpu->minor);
    bool ok = k && k->units && ws_plan_launches(c, &request->schedule, &code) ? emit_units(k, request, error) : ws_out_of_memory(error);
    if (!ok || !ws_compile_units(k->units, ws_max(request->device->threads, 2), error)) {
        if (k) close_kernels(k);
        return NULL;
    }
    code.image_of = image_of;
    code.close = close_kernels;
    code.context = k;
    return ws_open_gpu(request->device, &c->descriptor, &code, error);
}

bool ws_await_cuda(ws_engine *engine, bool with_streams, ws_error *error) {
    kernels *k = ((ws_gpu_engine *)engine)->code.context;
    k->awaits_streams |= with_streams;
    for (int unit = 0; unit < k->first_stream; unit++)
        if (!ws_image_of_unit(k->units, unit, true, error)) return false;
    if (with_streams) ws_await_units(k->units);
    return true;
}

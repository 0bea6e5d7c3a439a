/* From a program to an engine on a GPU. */
#include "codegen/emit/emit.h"
#include "runtime/exec/cuda/gpu.h"
#include "runtime/plan/engines/engines.h"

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

bool ws_plan_tiling(ws_program *program, const ws_layout *layout, ws_arena *arena,
                    const ws_schedule *schedule, ws_phase phase, ws_tiling *tiling) {
    ws_arena scratch = {0};
    bool ok = true;
    tiling->abreast = ws_walks_abreast(phase);
    for (int kind = 0; ok && kind < WS_TILE_KINDS; kind++) {
        ws_pipeline pipeline;
        ok = ws_plan_pipeline(program, phase, schedule, ws_tile_region(kind), &scratch, &pipeline);
        for (int which = 0; which < 2; which++) {
            tiling->lookups[kind][which] = lookups_of(layout, &pipeline, which, arena);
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

bool ws_plan_launches(ws_program *program, const ws_layout *layout, const ws_schedule *schedule,
                      ws_gpu_code *code) {
    *code = (ws_gpu_code){.schedule = *schedule,
                          .sweep = ws_sweep_of(program, schedule),
                          .dimensions = program->equations->dimensions};
    bool ok = true;
    for (ws_phase phase = 0; ok && schedule->kind == WS_STREAM && phase < WS_PHASE_COUNT; phase++)
        if (ws_is_stepping(phase) && program->phases[phase].count)
            ok = ws_plan_tiling(program, layout, &program->arena, schedule, phase, &code->tilings[phase]);
    return ok;
}

ws_engine *ws_open_cuda(const ws_engine_request *request, ws_error *error) {
    ws_program *program = request->program;
    ws_gpu gpu;
    ws_cuda *cuda = ws_acquire_gpu(request->device, &gpu, error);
    if (!cuda) return NULL;
    ws_gpu_code code;
    ws_text source = {0}, image = {0};
    bool ok =
        ws_plan_launches(program, request->layout, &request->schedule, &code) || ws_out_of_memory(error);
    ok = ok && ws_emit_cuda(program, request->layout, &code.schedule, &source, error) &&
         ws_compile_cuda(source.data, 10 * gpu.major + gpu.minor, false, &image, NULL, error);
    code.image = image.data;
    ws_engine *engine = ok ? ws_open_gpu(cuda, &code, request->descriptor, request->threads, error) : NULL;
    if (!ok) ws_release_gpu(cuda);
    ws_text_free(&source);
    ws_text_free(&image);
    return engine;
}

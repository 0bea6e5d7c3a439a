/* From a program to an engine on a GPU. */
#include "codegen/emit/emit.h"
#include "runtime/backends/cuda/gpu.h"

bool ws_plan_tiling(ws_program *program, const ws_schedule *schedule, ws_phase phase, ws_tiling *tiling) {
    ws_arena arena = {0};
    bool ok = true;
    for (int kind = 0; ok && kind < WS_TILE_KINDS; kind++) {
        ws_pipeline pipeline;
        ok = ws_plan_pipeline(program, phase, schedule->steps, ws_tile_region(kind), &arena, &pipeline);
        tiling->overlaps[kind] = pipeline.overlap;
        tiling->occurs[kind] = ws_tile_kind_occurs(program, schedule->lanes, kind);
    }
    for (int axis = 0; axis < WS_AXES; axis++) {
        tiling->middle[axis][0] = program->extents[axis].low_end;
        tiling->middle[axis][1] = program->extents[axis].high_start;
    }
    ws_arena_free(&arena);
    return ok;
}

bool ws_plan_launches(ws_program *program, const ws_schedule *schedule, ws_gpu_code *code) {
    *code = (ws_gpu_code){.schedule = *schedule,
                          .sweep = ws_sweep_of(program, schedule),
                          .dimensions = program->equations->dimensions};
    bool ok = true;
    for (ws_phase phase = 0; ok && schedule->kind == WS_STREAM && phase < WS_PHASE_COUNT; phase++)
        if (ws_is_stepping(phase) && program->phases[phase].count)
            ok = ws_plan_tiling(program, schedule, phase, &code->tilings[phase]);
    return ok;
}

ws_engine *ws_open_cuda(const ws_engine_request *request, ws_error *error) {
    ws_program *program = request->program;
    ws_gpu gpu;
    ws_cuda *cuda = ws_acquire_gpu(request->device, &gpu, error);
    if (!cuda) return NULL;
    ws_gpu_code code;
    ws_text source = {0}, image = {0};
    bool ok = ws_plan_launches(program, &request->schedule, &code) || ws_out_of_memory(error);
    ok = ok && ws_emit_cuda(program, request->layout, &code.schedule, &source, error) &&
         ws_compile_cuda(source.data, 10 * gpu.major + gpu.minor, false, &image, NULL, error);
    code.image = image.data;
    ws_engine *engine = ok ? ws_open_gpu(cuda, &code, request->anatomy, request->threads, error) : NULL;
    if (!ok) ws_release_gpu(cuda);
    ws_text_free(&source);
    ws_text_free(&image);
    return engine;
}

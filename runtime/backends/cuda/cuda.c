/* From a program to an engine on a GPU. */
#include "codegen/emit/emit.h"
#include "runtime/backends/cuda/gpu.h"

ws_engine *ws_open_cuda(const ws_engine_request *request, ws_error *error) {
    ws_program *program = request->program;
    ws_gpu gpu;
    ws_cuda *cuda = ws_acquire_gpu(request->device, &gpu, error);
    if (!cuda) return NULL;
    ws_gpu_code code = {.schedule = request->schedule,
                        .sweep = ws_sweep_of(program, &request->schedule),
                        .dimensions = program->equations->dimensions};
    ws_text source = {0}, image = {0};
    bool ok = true;
    for (ws_phase phase = 0; ok && code.schedule.kind == WS_STREAM && phase < WS_PHASE_COUNT; phase++)
        if (ws_is_stepping(phase) && program->phases[phase].count)
            ok = ws_plan_tiling(program, &code.schedule, phase, &code.tilings[phase]) ||
                 ws_out_of_memory(error);
    ok = ok && ws_emit_cuda(program, request->layout, &code.schedule, &source, error) &&
         ws_compile_cuda(source.data, 10 * gpu.major + gpu.minor, false, &image, NULL, error);
    code.image = image.data;
    ws_engine *engine = ok ? ws_open_gpu(cuda, &code, request->anatomy, request->threads, error) : NULL;
    if (!ok) ws_release_gpu(cuda);
    ws_text_free(&source);
    ws_text_free(&image);
    return engine;
}

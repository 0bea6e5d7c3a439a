/* From a program to an engine on a GPU. */
#include "codegen/emit/emit.h"
#include "codegen/emit/pipeline.h"
#include "runtime/plan/kernels/kernels.h"

#include <pthread.h>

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
    *code = (ws_gpu_code){.map_count = program->maps.count, .schedule = *schedule, .sweep = ws_sweep_of(program, schedule)};
    bool ok = true;
    for (ws_phase phase = 0; ok && schedule->kind == WS_STREAM && phase < WS_PHASE_COUNT; phase++)
        if (ws_is_stepping(phase) && program->phases[phase].count)
            ok = ws_plan_tiling(compilation, &program->arena, schedule, phase, &code->tilings[phase]);
    return ok;
}

typedef struct {
    ws_text source, image;
    int architecture;
    bool ok;
    ws_error error;
} unit;

static void *compile_unit(void *context) {
    unit *u = context;
    u->ok = u->source.failed ? ws_out_of_memory(&u->error) : ws_compile_cuda(u->source.data, u->architecture, false, &u->image, NULL, &u->error);
    return NULL;
}

/* The support does not depend on the schedule, and compiles while the stages do. */
ws_engine *ws_open_cuda(const ws_engine_request *request, const ws_gpu *gpu, ws_error *error) {
    const ws_compilation *c = request->compilation;
    unit stages = {.architecture = 10 * gpu->major + gpu->minor}, support = stages;
    ws_gpu_code code;
    pthread_t thread;
    ws_emit_cuda_support(c->program, c->program->maps.count, &support.source);
    bool has_thread = pthread_create(&thread, NULL, compile_unit, &support) == 0;
    if (!ws_plan_launches(c, &request->schedule, &code))
        (void)ws_out_of_memory(&stages.error);
    else if (ws_emit_cuda(c->program, &c->layout, &code.schedule, &stages.source, &stages.error))
        compile_unit(&stages);
    if (has_thread)
        pthread_join(thread, NULL);
    else
        compile_unit(&support);
    code.stage_image = stages.image.data;
    code.support_image = support.image.data;
    if (!stages.ok || !support.ok) *error = stages.ok ? support.error : stages.error;
    ws_engine *engine = stages.ok && support.ok ? ws_open_gpu(request->device, &c->descriptor, &code, error) : NULL;
    for (unit *u = &stages; u; u = u == &stages ? &support : NULL) ws_text_free(&u->source), ws_text_free(&u->image);
    return engine;
}

/* From a program to an engine on a GPU. */
#include "codegen/emit/emit.h"
#include "codegen/emit/pipeline.h"
#include "runtime/device/jit/units.h"
#include "runtime/plan/kernels/kernels.h"

#include <math.h>
#include <string.h>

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

bool ws_plan_tiling(const ws_compilation *compilation, ws_arena *arena, const ws_schedule *schedule,
                    ws_phase phase, ws_tiling *tiling) {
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
        tiling->operations[kind] = ws_tile_operations(program, phase, kind);
        tiling->occurs[kind] = ws_tile_kind_occurs(program, schedule->lanes, kind);
    }
    for (int axis = 0; axis < WS_AXES; axis++) {
        tiling->middle[axis][0] = program->extents[axis].low_end;
        tiling->middle[axis][1] = program->extents[axis].high_start;
        tiling->period[axis] = program->extents[axis].period;
    }
    tiling->cells = tiling->period[WS_FAST] ? tiling->period[WS_FAST] : program->extents[WS_FAST].size;
    ws_arena_free(&scratch);
    return ok && !arena->failed;
}

bool ws_plan_launches(const ws_compilation *compilation, const ws_schedule *schedule, ws_gpu_code *code) {
    ws_program *program = compilation->program;
    *code = (ws_gpu_code){.schedule = *schedule, .sweep = ws_sweep_of(program, schedule)};
    for (int s = 0; s < program->stage_count && code->sweep.tile[0] > 1; s++)
        for (int is_generic = 0; is_generic < 2; is_generic++)
            code->walks[is_generic][s] = ws_stage_walks(program, &program->stages[s], is_generic);
    for (int axis = 0; axis < WS_AXES; axis++)
        memcpy(code->inner[axis], program->extents[axis].inner, sizeof code->inner[axis]);
    bool ok = true;
    for (ws_phase phase = 0; ok && schedule->kind == WS_STREAM && phase < WS_PHASE_COUNT; phase++)
        if (ws_is_stepping(phase) && program->phases[phase].count)
            ok = ws_plan_tiling(compilation, &program->arena, schedule, phase, &code->tilings[phase]);
    return ok;
}

/* A kernel has its sizes as literals, or is generic. The generic one is likely to be in the cache, and stands
 * in until the other is ready. Streams take longest to compile, and until then the stages stand in for them.
 */
typedef struct {
    int literal, generic; /* units, or -1 */
    ws_sizes sizes;
} kernel_units;

typedef struct {
    ws_units *units;
    bool is_whole; /* one unit has all stages and streams, and another all else */
    bool streams;
    int threads, count;
    double updates; /* of cells, that the first run takes */
    kernel_units of[];
} kernels;

static bool is_stream(int kernel) { return kernel >= WS_FIRST_STREAM && kernel < WS_FIRST_STAGE; }

static ws_gpu_image image_of(void *context, int kernel, ws_error *error) {
    kernels *k = context;
    const kernel_units *own = &k->of[kernel];
    bool waits = k->is_whole || !is_stream(kernel);
    const void *image = ws_image_of_unit(k->units, own->literal, waits && own->generic < 0, error);
    if (image || own->generic < 0) return (ws_gpu_image){image, .is_final = image != NULL};
    return (ws_gpu_image){ws_image_of_unit(k->units, own->generic, waits, error), own->sizes.items, false};
}

static void close_kernels(void *context) {
    kernels *k = context;
    ws_close_units(k->units);
    for (int kernel = 0; kernel < k->count; kernel++) free(k->of[kernel].sizes.items);
    free(k);
}

static bool is_ready(const kernels *k, int unit) {
    return unit >= 0 && ws_image_of_unit(k->units, unit, false, &(ws_error){0});
}

static bool emit_kernel(kernels *k, const ws_engine_request *request, ws_phase phase, int place,
                        ws_error *error) {
    enum { MOST_SIZES = 480 }; /* that fit among a kernel's arguments */
    const ws_compilation *c = request->compilation;
    kernel_units *own = &k->of[place < 0 ? WS_FIRST_STREAM + (int)phase
                                         : WS_FIRST_STAGE + c->program->phases[phase].first + place];
    ws_text source = {0}, generic = {0};
    bool ok =
        ws_emit_cuda_kernel(c->program, &c->layout, &request->schedule, phase, place, NULL, &source, error);
    own->literal = ws_add_unit(k->units, source);
    if (!ok || request->is_chosen || is_ready(k, own->literal)) return ok;
    ok = ws_emit_cuda_kernel(c->program, &c->layout, &request->schedule, phase, place, &own->sizes, &generic,
                             error);
    if (own->sizes.count <= MOST_SIZES)
        own->generic = ws_add_unit(k->units, generic);
    else
        ws_text_free(&generic);
    return ok;
}

static int first_unit(const kernel_units *own) { return own->generic < 0 ? own->literal : own->generic; }

/* A process cannot end while it compiles, so what the run would outlast is left out, unless it takes no extra
 * time. So are stages that streams replace. */
static void request_faster(kernels *k, double updates) {
    static const double WORTH_STREAMS = 4e9, WORTH_LITERAL_STAGES = 1e10, WORTH_LITERAL_STREAMS = 4e11;
    for (int kernel = WS_FIRST_STREAM; kernel < WS_FIRST_STAGE && updates > WORTH_STREAMS; kernel++)
        ws_request_unit(k->units, first_unit(&k->of[kernel]));
    for (int kernel = WS_FIRST_STREAM; kernel < (k->streams ? WS_FIRST_STAGE : WS_FIRST_MAP); kernel++) {
        const kernel_units *own = &k->of[kernel];
        bool is_free = is_stream(kernel) && updates > WORTH_STREAMS && !is_ready(k, own->generic);
        if (is_free || updates > (is_stream(kernel) ? WORTH_LITERAL_STREAMS : WORTH_LITERAL_STAGES))
            ws_request_unit(k->units, own->literal);
    }
}

static int add_support(kernels *k, const ws_program *program, bool has_fixed, ws_span maps) {
    ws_text source = {0};
    ws_emit_cuda_support(program, has_fixed, maps, &source);
    return ws_add_unit(k->units, source);
}

static bool emit_whole(kernels *k, const ws_engine_request *request, ws_error *error) {
    const ws_compilation *c = request->compilation;
    ws_text source = {0};
    int support = add_support(k, c->program, true, (ws_span){0, c->program->maps.count});
    bool ok = ws_emit_cuda(c->program, &c->layout, &request->schedule, &source, error);
    int steps = ws_add_unit(k->units, source);
    ws_request_unit(k->units, steps);
    ws_request_unit(k->units, support);
    for (int kernel = 0; kernel < k->count; kernel++)
        k->of[kernel].literal = kernel < WS_FIRST_STREAM || kernel >= WS_FIRST_MAP ? support : steps;
    return ok;
}

static bool is_for_adjoint(const ws_program *program, int kernel) {
    ws_span backwards = program->phases[WS_IMAGING];
    if (kernel >= WS_FIRST_MAP) return kernel - WS_FIRST_MAP == program->material_map;
    return backwards.count && kernel >= WS_FIRST_STAGE + backwards.first;
}

/* In the order that a run needs them. Gives the number of stages that are to be compiled. */
static int request_first_units(kernels *k, const ws_program *program) {
    int stages = 0;
    for (int for_adjoint = 0; for_adjoint < 2; for_adjoint++) {
        for (int kernel = 0; kernel < k->count; kernel++) {
            int unit = first_unit(&k->of[kernel]);
            if (is_stream(kernel) || is_for_adjoint(program, kernel) != for_adjoint) continue;
            ws_request_unit(k->units, unit);
            stages += kernel >= WS_FIRST_STAGE && kernel < WS_FIRST_MAP && unit >= 0 && !is_ready(k, unit);
            /* The executor's kernels are short, but slow to compile. */
            if (kernel == 0) ws_order_by_length(k->units);
        }
        ws_order_by_length(k->units);
    }
    return stages;
}

/* Each kernel is a unit, unless there are too few cores for that to pay. The maps of outputs are small, and
 * share one. */
static bool emit_units(kernels *k, const ws_engine_request *request, ws_error *error) {
    enum { FEWEST_THREADS = 4 };
    const ws_compilation *c = request->compilation;
    for (int kernel = 0; kernel < k->count; kernel++) k->of[kernel] = (kernel_units){-1, .generic = -1};
    if ((k->is_whole = request->is_trial || request->device->threads < FEWEST_THREADS))
        return emit_whole(k, request, error);
    int unit = add_support(k, c->program, true, (ws_span){0}), outputs = c->program->output_map_count;
    for (int kernel = 0; kernel < WS_FIRST_STREAM; kernel++) k->of[kernel].literal = unit;
    for (int map = 0; map < c->program->maps.count; map++) {
        if (!map || map >= outputs)
            unit = add_support(k, c->program, false, (ws_span){map, ws_max(outputs - map, 1)});
        k->of[WS_FIRST_MAP + map].literal = unit;
    }
    bool ok = true;
    for (ws_phase phase = 0; phase < WS_PHASE_COUNT; phase++) {
        bool streams = k->streams && ws_is_stepping(phase) && c->program->phases[phase].count;
        for (int place = streams ? -1 : 0; ok && place < c->program->phases[phase].count; place++)
            ok = emit_kernel(k, request, phase, place, error);
    }
    int starting = request_first_units(k, c->program);
    /* The kernels that a run starts on have the cores to themselves at first, unless there are plenty. */
    if (2 * starting <= k->threads) request_faster(k, k->updates);
    return ok;
}

ws_engine *ws_open_cuda(const ws_engine_request *request, const ws_gpu *gpu, ws_error *error) {
    const ws_compilation *c = request->compilation;
    ws_gpu_code code;
    int count = WS_FIRST_MAP + c->program->maps.count;
    kernels *k = calloc(1, sizeof *k + (size_t)count * sizeof *k->of);
    if (k)
        *k = (kernels){ws_open_units(10 * gpu->major + gpu->minor),
                       .streams = request->schedule.kind == WS_STREAM,
                       .threads = ws_max(request->device->threads, 2), count, request->updates};
    bool ok = k && k->units && ws_plan_launches(c, &request->schedule, &code) ? emit_units(k, request, error)
                                                                              : ws_out_of_memory(error);
    if (!ok || !ws_compile_units(k->units, k->threads, error)) {
        if (k) close_kernels(k);
        return NULL;
    }
    code.image_of = image_of;
    code.close = close_kernels;
    code.context = k;
    return ws_open_gpu(request->device, &c->descriptor, &code, error);
}

/* A stream stands in for its stages, and a short run gains too little by kernels with its sizes in them. */
static int unit_to_await(const kernels *k, int kernel, ws_readiness readiness) {
    static const double WORTH_WAITING = 2e9;
    bool steps = !k->streams || is_stream(kernel);
    bool is_worth_it = readiness == WS_FASTEST || (readiness == WS_ON_SCHEDULE && k->updates > WORTH_WAITING);
    return steps && is_worth_it ? k->of[kernel].literal : first_unit(&k->of[kernel]);
}

bool ws_await_cuda(ws_engine *engine, ws_readiness readiness, ws_error *error) {
    kernels *k = ((ws_gpu_engine *)engine)->code.context;
    ws_span backwards = engine->descriptor->phases[WS_IMAGING];
    if (readiness != WS_ABLE_TO_START) request_faster(k, INFINITY);
    if (!ws_compile_units(k->units, k->threads, error)) return false;
    for (int kernel = 0; kernel < k->count; kernel++) {
        bool can_wait = is_stream(kernel) ||
                        kernel >= (backwards.count ? WS_FIRST_STAGE + backwards.first : WS_FIRST_MAP);
        int unit = unit_to_await(k, kernel, readiness);
        if (unit < 0 || is_ready(k, k->of[kernel].literal) || (can_wait && readiness == WS_ABLE_TO_START))
            continue;
        if (!ws_image_of_unit(k->units, unit, true, error)) return false;
    }
    request_faster(k, k->updates);
    return ws_compile_units(k->units, k->threads, error);
}

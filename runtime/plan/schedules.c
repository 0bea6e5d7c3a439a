/* Which schedule a plan runs: the one asked for, the tuned one, or a default from the program's shape. */
#include "codegen/analysis/cost.h"
#include "codegen/emit/emit.h"
#include "codegen/emit/pipeline.h"
#include "runtime/plan/internal.h"
#include "runtime/plan/kernels/kernels.h"
#include "runtime/system/machine.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool on_gpu(const ws_plan *plan) { return plan->target.backend == WS_CUDA; }

/* Code that is emitted without a GPU is meant for a large one. */
static int multiprocessors(const ws_plan *plan) {
    return plan->target.cuda ? plan->target.gpu.multiprocessors : 132;
}
static double gpu_cache_bytes(const ws_plan *plan) {
    return plan->target.cuda ? plan->target.gpu.cache_bytes : 5e7;
}

static double most_receivers(const ws_problem *problem) {
    double receivers = 0;
    for (int k = 0; k < problem->shot_count; k++)
        receivers = fmax(receivers, problem->shots[k].receiver_count);
    return receivers;
}

double ws_bytes_needed(const ws_plan *plan, const ws_schedule *schedule) {
    const ws_descriptor *descriptor = &plan->compilation->descriptor;
    double shared = (double)descriptor->pool_size[WS_POOL_SHARED] * ws_model_count(plan->compilation);
    double shot = (double)descriptor->pool_size[WS_POOL_STATE] * (schedule->kind == WS_STREAM ? 2 : 1);
    if (plan->discretisation) {
        const ws_job *job = ws_job_of(plan);
        double receivers = most_receivers(plan->compilation->problem), channels = 0, views = 0,
               samples = job->to_samples.rows.count;
        for (int k = 0; k < descriptor->record_count; k++) channels += descriptor->records[k].channel_count;
        for (int k = 0; k < descriptor->view_count; k++)
            views += descriptor->views[k].channel_count + (descriptor->views[k].map >= 0);
        int window = ws_raw_window(job, receivers * channels);
        shot += receivers * (channels * window +
                             (window < job->total_steps ? 2 * descriptor->record_count * samples : 0));
        if (job->snapshot_count)
            shot += views * (double)ws_cell_count(job->view_size) * (ceil(4 / job->snapshot_every) + 1);
        shared += receivers * samples;
    }
    return (shared + shot * schedule->batch) * (double)ws_value_size(descriptor);
}

double ws_bytes_available(const ws_plan *plan) {
    const ws_allocator *allocator = plan->settings.allocator;
    if (on_gpu(plan))
        return plan->target.cuda
                   ? (double)plan->target.gpu.free_memory + (allocator ? (double)allocator->spare_bytes : 0)
                   : INFINITY;
    return ws_memory_limit();
}

static int step_reach(const ws_plan *plan, int axis) {
    return ws_max(ws_phase_reach(&plan->compilation->descriptor, WS_STEP, axis), 1);
}

static double bytes_a_cell(const ws_plan *plan) {
    const ws_descriptor *descriptor = &plan->compilation->descriptor;
    return (double)(descriptor->pool_size[WS_POOL_STATE] + descriptor->pool_size[WS_POOL_SHARED]) *
           (double)ws_value_size(descriptor) / ws_box_cells(descriptor);
}

/* As many shots at once as keep the device busy, in batches of equal size. */
static int default_batch(const ws_plan *plan, ws_schedule schedule) {
    double cells = ws_box_cells(&plan->compilation->descriptor);
    int shots = plan->compilation->problem->shot_count, threads = plan->report.threads;
    schedule.batch = on_gpu(plan) ? (int)fmin(fmin(shots, 1024), ceil(3e7 / cells))
                     : shots >= threads && cells * bytes_a_cell(plan) < 3e7 ? threads
                                                                            : 1;
    while (schedule.batch > 1 &&
           ws_bytes_needed(plan, &schedule) >
               0.7 * ws_bytes_available(plan) / ws_max(plan->settings.ranks_sharing_memory, 1))
        schedule.batch /= 2;
    int batches = (shots + schedule.batch - 1) / schedule.batch;
    return on_gpu(plan) ? (shots + batches - 1) / batches : schedule.batch;
}

/* What a streaming thread holds, and the cells at either end of its warp that it works on in vain. */
typedef struct {
    int vectors, halo;
} stream_needs;

static stream_needs needs_of(const ws_plan *plan, ws_phase phase, int steps, int kind) {
    ws_arena arena = {0};
    ws_pipeline pipeline;
    stream_needs needs = {0};
    if (ws_plan_pipeline(plan->compilation->program, phase, &(ws_schedule){.steps = steps, .back = steps},
                         ws_tile_region(kind), &arena, &pipeline)) {
        for (int k = 0; k < pipeline.version_count; k++)
            needs.vectors += ws_max(pipeline.versions[k].length - 1, 0);
        needs.halo = ws_max(pipeline.overlap.halo[0], pipeline.overlap.halo[1]);
    }
    ws_arena_free(&arena);
    return needs;
}

int ws_live_vectors(const ws_plan *plan, int steps, int kind) {
    return needs_of(plan, WS_STEP, steps, kind).vectors;
}

/* Below 0 if memory ran out. */
static int narrowest_tile(const ws_plan *plan, const ws_schedule *schedule, ws_phase phase) {
    ws_arena arena = {0};
    ws_tiling tiling;
    bool planned = ws_plan_tiling(plan->compilation, &arena, schedule, phase, &tiling);
    ws_arena_free(&arena);
    return planned ? ws_max(ws_narrowest_tile(&tiling, schedule->lanes), 0) : -1;
}

/* The most steps, up to a limit, that leave registers to work with and enough of a warp's cells to keep. A
 * second step saves the most, and so may cost half of them. The few tiles on an edge need keep only some. */
static int steps_that_fit(const ws_plan *plan, ws_phase phase, int steps, int kind, int vectors) {
    const ws_descriptor *descriptor = &plan->compilation->descriptor;
    if (!descriptor->phases[phase].count) return 1;
    for (int halo = 3 * steps; steps > 1; steps--) {
        stream_needs needs = needs_of(plan, phase, steps, kind);
        if (needs.vectors <= vectors && needs.halo <= (steps == 2 ? 16 : halo) &&
            narrowest_tile(plan, &(ws_schedule){.steps = steps, .back = steps, .lanes = 2}, phase) >= 16)
            break;
    }
    /* The steps between two that are taped are seldom a multiple of three. */
    return steps == 3 && descriptor->phases[WS_ADJOINT].count ? 2 : steps;
}

/* A pass ends with its slowest tile. The halves of a batch fill each other's gaps, but one shot needs tiles
 * enough to fill the GPU several times. */
void ws_fit_rows(const ws_plan *plan, ws_schedule *schedule) {
    double fills = schedule->batch > 1 ? 1.5 : 4.5;
    int least = ws_max(2 * schedule->steps * step_reach(plan, 0), 16);
    double rows = ws_box_cells(&plan->compilation->descriptor) * schedule->batch / (24.0 * schedule->lanes);
    schedule->tile[0] =
        (int)fmax(least, fmin(128, rows / (fills * schedule->resident * multiprocessors(plan))));
}

/* On a narrow or small grid the tiles that hold layers set the pace, and they wait for memory unless
 * everything is loaded early. On a large one, three or four steps have better use for the registers. */
static void shape_stream(const ws_plan *plan, ws_schedule *schedule) {
    int words = plan->compilation->descriptor.type == WS_FLOAT64 ? 4 : 2, reach = step_reach(plan, 0);
    double cells = ws_box_cells(&plan->compilation->descriptor) * plan->compilation->problem->shot_count;
    bool narrow = plan->compilation->descriptor.size[WS_FAST] < 1000 || cells < 4e6,
         large = !narrow && cells > 2e7;
    int kind = narrow ? WS_TILE_Z_EDGE : 0, room = narrow ? 110 : 160, steps = narrow || large ? 4 : 3;
    steps = steps_that_fit(plan, WS_STEP, steps, kind, room / words);
    int live = ws_live_vectors(plan, steps, kind) * words;
    *schedule =
        (ws_schedule){.kind = WS_STREAM,
                      .steps = steps,
                      .back = narrow ? steps_that_fit(plan, WS_ADJOINT, steps, WS_TILE_CORNER, 180 / words)
                                     : steps_that_fit(plan, WS_ADJOINT, steps, kind, 140 / words),
                      .lanes = live > 200 ? 1 : 2,
                      .warps = 4,
                      .resident = live > 110 || !large ? 8 : 12,
                      .early = narrow + (reach <= 4 && !(large && steps >= 3)),
                      .unroll = narrow ? 2 : ws_min(reach, 8),
                      .tile = {1, 1, 1}};
    /* Rows that are requested early must still be in the cache when they are needed. */
    const ws_descriptor *descriptor = &plan->compilation->descriptor;
    double bytes = (double)ws_pool_bytes(descriptor, WS_POOL_STATE) +
                   (double)ws_pool_bytes(descriptor, WS_POOL_SHARED) / default_batch(plan, *schedule),
           row = 32.0 * schedule->lanes * schedule->resident * multiprocessors(plan) * bytes /
                 ws_box_cells(descriptor);
    schedule->ahead = (int)fmin(gpu_cache_bytes(plan) / 9 / row, 2);
    if (!schedule->ahead) schedule->unroll = 2;
    schedule->batch = default_batch(plan, *schedule);
    ws_fit_rows(plan, schedule);
}

/* The most arrays that any stage of a step overwrites. */
static int most_overwritten(const ws_program *program) {
    int most = 0;
    const ws_stage *first = program->stages + program->phases[WS_STEP].first;
    for (const ws_stage *stage = first; stage < first + program->phases[WS_STEP].count; stage++) {
        int count = 0;
        for (int k = 0; k < stage->count; k++) count += !program->variables[stage->updates[k].variable].edges;
        most = ws_max(most, count);
    }
    return most;
}

/* A band's planes stay in the GPU's cache until the stencils have passed them. Blocks that walk meet their
 * neighbours along x only at their ends, and do best if all that run at once are on the same rows. */
static void shape_sweep_of_box(const ws_plan *plan, ws_schedule *schedule) {
    enum { CELLS_UNDER_WAY = 160000 };
    ws_program *program = plan->compilation->program;
    const ws_descriptor *descriptor = &plan->compilation->descriptor;
    bool walks = false;
    for (int s = 0; s < program->phases[WS_STEP].count; s++)
        walks |= ws_stage_walks(program, &program->stages[program->phases[WS_STEP].first + s], false);
    double room = gpu_cache_bytes(plan) / bytes_a_cell(plan),
           cells = walks ? fmin(CELLS_UNDER_WAY, room / 10) : room / 3 / (descriptor->halo[0] + 2);
    schedule->band = ws_max((int)(cells / descriptor->size[WS_FAST]), 32);
    schedule->lanes = descriptor->type == WS_FLOAT64 ? 2 : 4;
    /* A walk starts on the planes that the one before ended with, if they have not been pushed out. */
    double planes = gpu_cache_bytes(plan) / 1.5 / CELLS_UNDER_WAY / ws_max(ws_step_cost(program).bytes, 1);
    schedule->tile[0] = (int)fmin(fmax(planes, ws_max(descriptor->halo[0] + 1, 4)), 6);
    schedule->tile[1] = 8;
    schedule->tile[2] = 16;
    schedule->resident = 12;
    schedule->ahead = 1;
}

static void shape_sweep(const ws_plan *plan, ws_schedule *schedule) {
    int dimensions = plan->compilation->program->equations->dimensions,
        widest = plan->compilation->descriptor.type == WS_FLOAT64 ? 2 : 4;
    *schedule = (ws_schedule){.kind = WS_SWEEP,
                              .steps = 1,
                              .lanes = widest / 2,
                              .resident = 16,
                              .unroll = 1,
                              .early = most_overwritten(plan->compilation->program) <= 24,
                              .band = 128,
                              .tile = {1, 4, 32}};
    if (dimensions == 1) schedule->tile[1] = 1, schedule->tile[2] = 128;
    if (dimensions == 2 && plan->compilation->program->scheme.stores_float16) schedule->lanes = widest;
    if (dimensions == 3) shape_sweep_of_box(plan, schedule);
}

ws_schedule ws_default_schedule(const ws_plan *plan, ws_schedule_kind kind) {
    ws_schedule schedule = {.kind = kind, .steps = 1, .tile = {1, 1, 1}, .batch = 1};
    int dimensions = plan->compilation->program->equations->dimensions;
    if (!ws_is_gpu_schedule(kind)) {
        schedule.batch = default_batch(plan, schedule);
        ws_shape_c_kernels(plan, &schedule);
    }
    if (kind == WS_WAVEFRONT) ws_shape_wavefront(plan, &schedule);
    if (kind == WS_STREAM && dimensions == 2) shape_stream(plan, &schedule);
    if (kind == WS_SWEEP) shape_sweep(plan, &schedule);
    schedule.batch = default_batch(plan, schedule);
    return schedule;
}

static bool check_stream(const ws_plan *plan, const ws_schedule *schedule, ws_error *error) {
    if (plan->compilation->program->equations->dimensions != 2)
        return ws_input_error(error, WS_NOWHERE, "only 2D grids can stream; use the sweep schedule");
    if (plan->compilation->descriptor.period[WS_FAST] % schedule->lanes)
        return ws_input_error(error, WS_NOWHERE,
                              "a periodic z can stream only if nz is a multiple of lanes, which is %d",
                              schedule->lanes);
    if (plan->compilation->program->scheme.stores_float16)
        return ws_input_error(error, WS_NOWHERE,
                              "fields with storage = \"float16\" cannot stream; use the sweep schedule");
    for (ws_phase phase = 0; phase < WS_PHASE_COUNT; phase++) {
        if (!ws_is_stepping(phase) || !plan->compilation->descriptor.phases[phase].count) continue;
        int narrowest = narrowest_tile(plan, schedule, phase);
        if (narrowest < 0) return ws_out_of_memory(error);
        if (narrowest < 4 * schedule->lanes)
            return ws_input_error(
                error, WS_NOWHERE,
                "%d steps of these stencils reach too far for a warp of %d cells; use fewer "
                "steps or more lanes",
                schedule->steps, 32 * schedule->lanes);
    }
    return true;
}

bool ws_check_schedule(const ws_plan *plan, const ws_schedule *schedule, ws_error *error) {
    if (ws_is_gpu_schedule(schedule->kind) != on_gpu(plan))
        return ws_input_error(error, WS_NOWHERE, "this back end takes the schedules %s",
                              on_gpu(plan) ? "sweep and stream" : "plain and wavefront");
    if (schedule->kind == WS_WAVEFRONT &&
        schedule->tile[WS_FAST] < plan->compilation->descriptor.period[WS_FAST])
        return ws_input_error(error, WS_NOWHERE,
                              "a tile cannot cut a periodic z; leave z out of the schedule");
    if (schedule->kind == WS_STREAM && !check_stream(plan, schedule, error)) return false;
    if (on_gpu(plan) && (schedule->lanes == 3 ||
                         (size_t)schedule->lanes * ws_value_size(&plan->compilation->descriptor) > 16))
        return ws_input_error(error, WS_NOWHERE, "lanes must be 1, 2 or, in float32, 4");
    if (!on_gpu(plan) && schedule->vector % 32)
        return ws_input_error(error, WS_NOWHERE, "a vector has 32 or 64 bytes");
    if (schedule->kind == WS_SWEEP && (double)schedule->tile[1] * schedule->tile[2] > 1024)
        return ws_input_error(error, WS_NOWHERE, "a block has at most 1024 threads, but y * z is %.0f",
                              (double)schedule->tile[1] * schedule->tile[2]);
    if (schedule->kind == WS_SWEEP && schedule->tile[0] > 1 << 16)
        return ws_input_error(error, WS_NOWHERE, "a sweep walks at most 65536 rows");
    double needed = ws_bytes_needed(plan, schedule), available = ws_bytes_available(plan);
    return needed <= available ||
           ws_input_error(
               error, plan->compilation->problem->place,
               "this run needs %.3g GB of memory, but the %s has %.3g GB; use a coarser or smaller grid%s",
               needed / 1e9, on_gpu(plan) ? "GPU" : "machine", available / 1e9,
               schedule->batch > 1 ? ", or a smaller batch" : ", or fewer receivers or steps");
}

bool ws_read_schedule(const ws_plan *plan, const char *text, ws_schedule *schedule, ws_error *error) {
    ws_schedule_kind kind;
    if (!ws_parse_schedule_kind(text, &kind, error)) return false;
    *schedule = ws_default_schedule(plan, kind);
    if (!ws_parse_schedule(text, schedule, error)) return false;
    schedule->batch = ws_min(schedule->batch, plan->compilation->problem->shot_count);
    return ws_check_schedule(plan, schedule, error);
}

/* Whether each thread's part of a shot stays in the cache of its core. */
static bool fits_cores(const ws_plan *plan) {
    int team = default_batch(plan, (ws_schedule){.kind = WS_PLAIN}) > 1 ? 1 : plan->report.threads;
    return ws_box_cells(&plan->compilation->descriptor) * bytes_a_cell(plan) <=
           0.75 * team * ws_cache_of_a_thread(plan->report.threads);
}

bool ws_choose_default_schedule(const ws_plan *plan, ws_schedule *schedule, ws_error *error) {
    const ws_descriptor *descriptor = &plan->compilation->descriptor;
    double cells = ws_box_cells(descriptor) * plan->compilation->problem->shot_count;
    /* What fits in cache, cannot be cut or cannot fill a GPU gains nothing from blocking. */
    bool blocks = on_gpu(plan) ? descriptor->dimensions == 2 && cells > 1e6
                               : plan->target.backend != WS_REFERENCE && !fits_cores(plan) &&
                                     !(descriptor->dimensions == 1 && descriptor->period[WS_FAST]);
    if (blocks) {
        *schedule = ws_default_schedule(plan, on_gpu(plan) ? WS_STREAM : WS_WAVEFRONT);
        if (ws_check_schedule(plan, schedule, error)) return true;
    }
    ws_error reason = *error;
    *schedule = ws_default_schedule(plan, on_gpu(plan) ? WS_SWEEP : WS_PLAIN);
    if (!ws_check_schedule(plan, schedule, error)) return false;
    if (blocks)
        ws_note(&plan->settings.observer, "taking one pass for each stage, because %s", reason.message);
    return true;
}

bool ws_choose_schedule(ws_plan *plan, ws_error *error) {
    const char *text = plan->settings.schedule;
    if (plan->schedule.batch) return true;
    plan->report.tuned =
        !text && plan->target.backend != WS_REFERENCE && ws_recall_schedule(plan, &plan->schedule);
    bool ok = plan->report.tuned || (text ? ws_read_schedule(plan, text, &plan->schedule, error)
                                          : ws_choose_default_schedule(plan, &plan->schedule, error));
    if (plan->schedule.batch)
        ws_format_schedule(&plan->schedule, plan->report.schedule, sizeof plan->report.schedule);
    return ok;
}

const ws_schedule *ws_schedule_of(const ws_plan *plan) { return &plan->schedule; }

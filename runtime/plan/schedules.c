/* Which schedule a plan runs: the one asked for, the tuned one, or a default from the program's shape. */
#include "codegen/emit/emit.h"
#include "runtime/device/jit/compilers.h"
#include "runtime/exec/cuda/tiles.h"
#include "runtime/plan/internal.h"
#include "runtime/system/machine.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool on_gpu(const ws_plan *plan) { return plan->backend == WS_CUDA; }

double ws_bytes_needed(const ws_plan *plan, const ws_schedule *schedule) {
    const ws_job *job = &plan->job;
    double receivers = 0, channels = 0, views = 0;
    for (int k = 0; k < plan->problem->shot_count; k++)
        receivers = fmax(receivers, plan->problem->shots[k].receiver_count);
    for (int k = 0; k < job->record_count; k++) channels += job->records[k].channel_count;
    for (int k = 0; k < job->view_count; k++) views += job->views[k].channel_count;
    if (job->view_times)
        views *= (double)job->view_size[0] * job->view_size[1] * job->view_size[2] *
                 (ceil(4 / job->view_every) + 1);
    double shot = (double)plan->descriptor.pool_size[WS_POOL_STATE] * (schedule->kind == WS_STREAM ? 2 : 1) +
                  receivers * channels * job->total_steps + views;
    return ((double)plan->descriptor.pool_size[WS_POOL_SHARED] + shot * schedule->batch) *
           (double)ws_value_size(&plan->descriptor);
}

double ws_bytes_available(const ws_plan *plan) {
    if (on_gpu(plan)) return plan->cuda ? (double)plan->gpu.free_memory : INFINITY;
    return ws_memory_limit();
}

/* How far one step reads along an axis, all stages together. */
static int step_reach(const ws_plan *plan, int axis) {
    ws_span step = plan->descriptor.phases[WS_STEP];
    int reach = 0;
    for (int s = step.first; s < step.first + step.count; s++)
        reach += plan->descriptor.stages[s].reach[axis];
    return ws_max(reach, 1);
}

static double bytes_a_cell(const ws_plan *plan) {
    const ws_descriptor *descriptor = &plan->descriptor;
    return (double)(descriptor->pool_size[WS_POOL_STATE] + descriptor->pool_size[WS_POOL_SHARED]) *
           (double)ws_value_size(descriptor) / ws_box_cells(descriptor);
}

/* As many shots at once as keep the device busy, in batches of equal size. */
static int default_batch(const ws_plan *plan, ws_schedule schedule) {
    double cells = ws_box_cells(&plan->descriptor);
    int shots = plan->problem->shot_count, threads = plan->report.threads;
    schedule.batch = on_gpu(plan) ? (int)fmin(fmin(shots, 1024), ceil(3e7 / cells))
                     : shots >= threads && cells * bytes_a_cell(plan) < 3e7 ? threads
                                                                            : 1;
    while (schedule.batch > 1 && ws_bytes_needed(plan, &schedule) > 0.7 * ws_bytes_available(plan))
        schedule.batch /= 2;
    int batches = (shots + schedule.batch - 1) / schedule.batch;
    return on_gpu(plan) ? (shots + batches - 1) / batches : schedule.batch;
}

int ws_widest_vector(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) return 64;
#endif
    return 32;
}

/* A 3D stage reads more rows at once than the processor's own prefetching keeps up with. */
static void shape_c_kernels(const ws_plan *plan, ws_schedule *schedule) {
    bool solid = plan->program->equations->dimensions == 3;
    schedule->vector = solid ? ws_widest_vector() : 32;
    schedule->ahead = solid ? 4 : 0;
}

/* A front should stay in cache while it passes through all the stages. */
static void shape_wavefront(const ws_plan *plan, ws_schedule *schedule) {
    const int *size = plan->descriptor.size;
    int dimensions = plan->program->equations->dimensions, reach = step_reach(plan, 0),
        threads = plan->report.threads;
    schedule->tile[1] = dimensions < 3 ? 1 : ws_min(ws_max(size[1] / (2 * threads), 12), 32);
    schedule->tile[2] = dimensions == 1 ? 2048 : size[2] <= 768 ? size[2] : threads > 4 ? 512 : 1024;
    schedule->tile[0] = dimensions == 2 ? 4 : 1;
    schedule->steps = dimensions == 1 ? 16 : dimensions == 2 ? ws_max(64 / reach, 2) : ws_max(16 / reach, 1);
    /* Many threads have little shared cache each, so they split the steps among them. */
    schedule->passes = dimensions == 3 && threads > 4 ? 4 : 1;
    if (schedule->passes > 1) schedule->steps = ws_max(schedule->steps / 2, 1);
}

int ws_live_vectors(ws_plan *plan, int steps, int kind) {
    ws_arena arena = {0};
    ws_pipeline pipeline;
    int live = 0;
    if (ws_plan_pipeline(plan->program, WS_STEP, &(ws_schedule){.steps = steps}, ws_tile_region(kind), &arena,
                         &pipeline))
        for (int k = 0; k < pipeline.version_count; k++) live += ws_max(pipeline.versions[k].length - 1, 0);
    ws_arena_free(&arena);
    return live;
}

/* A pass ends with its slowest tile. The halves of a batch fill each other's gaps, but one shot needs tiles
 * enough to fill the GPU several times. */
void ws_fit_rows(const ws_plan *plan, ws_schedule *schedule) {
    double fills = schedule->batch > 1 ? 1.5 : 4.5;
    int least = ws_max(2 * schedule->steps * step_reach(plan, 0), 16);
    double rows = ws_box_cells(&plan->descriptor) * schedule->batch / (24.0 * schedule->lanes);
    schedule->tile[0] = (int)fmax(
        least, fmin(128, rows / (fills * schedule->resident * ws_max(plan->gpu.multiprocessors, 1))));
}

/* As many steps as leave registers to work with, and half of a warp's cells to keep. On a narrow or small
 * grid the tiles that hold layers set the pace, and they wait for memory unless everything is loaded early.
 */
static void shape_stream(ws_plan *plan, ws_schedule *schedule) {
    int words = plan->descriptor.type == WS_FLOAT64 ? 4 : 2, reach = step_reach(plan, 0);
    double cells = ws_box_cells(&plan->descriptor) * plan->problem->shot_count;
    bool narrow = plan->descriptor.size[WS_FAST] < 1000 || cells < 4e6, large = !narrow && cells > 2e7;
    int kind = narrow ? WS_TILE_Z_EDGE : 0, room = narrow ? 110 : 160, steps = narrow || large ? 4 : 3;
    while (steps > 1 &&
           (ws_live_vectors(plan, steps, kind) * words > room || steps * step_reach(plan, WS_FAST) > 16))
        steps--;
    int live = ws_live_vectors(plan, steps, kind) * words;
    *schedule = (ws_schedule){.kind = WS_STREAM,
                              .steps = steps,
                              .back = 1,
                              .lanes = live > 200 ? 1 : 2,
                              .warps = 4,
                              .resident = live > 110 || !large ? 8 : 12,
                              .early = narrow ? 2 : reach <= 4,
                              .unroll = narrow ? 2 : ws_min(reach, 8),
                              .ahead = 2,
                              .tile = {1, 1, 1}};
    schedule->batch = default_batch(plan, *schedule);
    ws_fit_rows(plan, schedule);
}

static void shape_sweep(const ws_plan *plan, ws_schedule *schedule) {
    int dimensions = plan->program->equations->dimensions,
        widest = plan->descriptor.type == WS_FLOAT64 ? 2 : 4;
    *schedule = (ws_schedule){.kind = WS_SWEEP,
                              .steps = 1,
                              .lanes = widest / 2,
                              .resident = 16,
                              .unroll = 1,
                              .band = 128,
                              .tile = {1, 4, 32}};
    if (dimensions == 1) schedule->tile[1] = 1, schedule->tile[2] = 128;
    if (dimensions < 3) return;
    schedule->lanes = widest;
    schedule->tile[1] = 8;
    schedule->tile[2] = 16;
    if (step_reach(plan, 0) <= 4) schedule->resident = 24;
}

ws_schedule ws_default_schedule(ws_plan *plan, ws_schedule_kind kind) {
    ws_schedule schedule = {.kind = kind, .steps = 1, .tile = {1, 1, 1}, .batch = 1};
    int dimensions = plan->program->equations->dimensions;
    if (!ws_is_gpu_schedule(kind)) shape_c_kernels(plan, &schedule);
    if (kind == WS_WAVEFRONT) shape_wavefront(plan, &schedule);
    if (kind == WS_STREAM && dimensions == 2) shape_stream(plan, &schedule);
    if (kind == WS_SWEEP) shape_sweep(plan, &schedule);
    schedule.batch = default_batch(plan, schedule);
    return schedule;
}

static bool check_stream(ws_plan *plan, const ws_schedule *schedule, ws_error *error) {
    if (plan->program->equations->dimensions != 2)
        return ws_input_error(error, WS_NOWHERE, "only 2D grids can stream; use the sweep schedule");
    for (ws_phase phase = 0; phase < WS_PHASE_COUNT; phase++) {
        ws_tiling tiling;
        if (!ws_is_stepping(phase) || !plan->descriptor.phases[phase].count) continue;
        ws_arena arena = {0};
        bool planned = ws_plan_tiling(plan->program, &plan->layout, &arena, schedule, phase, &tiling);
        ws_arena_free(&arena);
        if (!planned) return ws_out_of_memory(error);
        if (ws_narrowest_tile(&tiling, schedule->lanes) < 4 * schedule->lanes)
            return ws_input_error(
                error, WS_NOWHERE,
                "%d steps of these stencils reach too far for a warp of %d cells; use fewer "
                "steps or more lanes",
                schedule->steps, 32 * schedule->lanes);
    }
    return true;
}

/* Each is made on the host, while the series that it comes from is still held. */
static double bytes_of_a_gather(const ws_plan *plan) {
    double receivers = 0;
    for (int k = 0; plan->job.record_count && k < plan->problem->shot_count; k++)
        receivers = fmax(receivers, plan->problem->shots[k].receiver_count);
    return receivers * plan->report.samples * (double)ws_value_size(&plan->descriptor);
}

bool ws_check_schedule(ws_plan *plan, const ws_schedule *schedule, ws_error *error) {
    if (ws_is_gpu_schedule(schedule->kind) != on_gpu(plan))
        return ws_input_error(error, WS_NOWHERE, "this back end takes the schedules %s",
                              on_gpu(plan) ? "sweep and stream" : "plain and wavefront");
    if (ws_is_periodic(plan->program) && (schedule->kind == WS_WAVEFRONT || schedule->kind == WS_STREAM))
        return ws_input_error(error, WS_NOWHERE, "a periodic axis cannot be blocked in time");
    if (schedule->kind == WS_STREAM && !check_stream(plan, schedule, error)) return false;
    if (on_gpu(plan) &&
        (schedule->lanes == 3 || (size_t)schedule->lanes * ws_value_size(&plan->descriptor) > 16))
        return ws_input_error(error, WS_NOWHERE, "lanes must be 1, 2 or, in float32, 4");
    if (!on_gpu(plan) && schedule->vector % 32)
        return ws_input_error(error, WS_NOWHERE, "a vector has 32 or 64 bytes");
    if (schedule->kind == WS_SWEEP && (double)schedule->tile[1] * schedule->tile[2] > 1024)
        return ws_input_error(error, WS_NOWHERE, "a block has at most 1024 threads, but y * z is %.0f",
                              (double)schedule->tile[1] * schedule->tile[2]);
    if (schedule->kind == WS_SWEEP && schedule->tile[0] > 1 << 16)
        return ws_input_error(error, WS_NOWHERE, "a sweep walks at most 65536 rows");
    double needed = ws_bytes_needed(plan, schedule), available = ws_bytes_available(plan);
    if (!on_gpu(plan)) needed += bytes_of_a_gather(plan);
    return needed <= available ||
           ws_input_error(
               error, plan->problem->place,
               "this run needs %.3g GB of memory, but the %s has %.3g GB; use a coarser or smaller grid%s",
               needed / 1e9, on_gpu(plan) ? "GPU" : "machine", available / 1e9,
               schedule->batch > 1 ? ", or a smaller batch" : ", or fewer receivers or steps");
}

/* A tuning holds for one program, which includes its shape, on one machine and compiler. */
static bool tuning_key(ws_plan *plan, ws_cache_key *key) {
    ws_text source = {0};
    ws_error ignored;
    ws_compiler compiler = {.identity = "TinyCC"};
    char machine[256];
    if (plan->backend == WS_CPU) ws_find_compiler(&compiler);
    snprintf(machine, sizeof machine, "%s %d %d, %d shots", plan->report.device,
             on_gpu(plan) ? plan->gpu.multiprocessors : plan->report.threads, plan->gpu.compiler_version,
             plan->problem->shot_count);
    bool ok = ws_emit_c(plan->program, &plan->layout, &(ws_schedule){.vector = 32}, &source, &ignored);
    if (ok)
        *key = ws_make_cache_key("tuned", (const char *[]){source.data, machine, compiler.identity, NULL});
    ws_text_free(&source);
    return ok;
}

#define TUNING_FORMAT "wavesmith tuning 1\n"

void ws_remember_schedule(ws_plan *plan, const ws_schedule *schedule) {
    char entry[200] = TUNING_FORMAT;
    ws_cache_key key;
    ws_format_schedule(schedule, entry + strlen(entry), sizeof entry - strlen(entry));
    if (!tuning_key(plan, &key) || !ws_cache_put(&key, entry, strlen(entry)))
        ws_warn(plan, WS_NOWHERE,
                "the cache cannot be written, so the result is not remembered; pass it as --schedule, or set "
                "WAVESMITH_CACHE");
}

bool ws_read_schedule(ws_plan *plan, const char *text, ws_schedule *schedule, ws_error *error) {
    ws_schedule_kind kind;
    if (!ws_parse_schedule_kind(text, &kind, error)) return false;
    *schedule = ws_default_schedule(plan, kind);
    if (!ws_parse_schedule(text, schedule, error)) return false;
    schedule->batch = ws_min(schedule->batch, plan->problem->shot_count);
    return ws_check_schedule(plan, schedule, error);
}

static bool recall_schedule(ws_plan *plan) {
    ws_cache_key key;
    ws_text entry = {0};
    ws_error ignored;
    bool found = tuning_key(plan, &key) && ws_cache_find(&key, NULL, &entry) &&
                 strncmp(ws_text_string(&entry), TUNING_FORMAT, strlen(TUNING_FORMAT)) == 0 &&
                 ws_read_schedule(plan, entry.data + strlen(TUNING_FORMAT), &plan->schedule, &ignored);
    ws_text_free(&entry);
    return found;
}

bool ws_choose_default_schedule(ws_plan *plan, ws_error *error) {
    double cells = ws_box_cells(&plan->descriptor) * plan->problem->shot_count;
    /* What fits in cache, or cannot fill a GPU, gains nothing from blocking. */
    bool blocks = on_gpu(plan) ? plan->program->equations->dimensions == 2 && cells > 2e6
                               : plan->backend != WS_REFERENCE &&
                                     ws_box_cells(&plan->descriptor) * bytes_a_cell(plan) > 4e5;
    if (blocks) {
        plan->schedule = ws_default_schedule(plan, on_gpu(plan) ? WS_STREAM : WS_WAVEFRONT);
        if (ws_check_schedule(plan, &plan->schedule, error)) return true;
    }
    ws_error reason = *error;
    plan->schedule = ws_default_schedule(plan, on_gpu(plan) ? WS_SWEEP : WS_PLAIN);
    if (!ws_check_schedule(plan, &plan->schedule, error)) return false;
    if (blocks)
        ws_note(&plan->settings.observer, "taking one pass for each stage, because %s", reason.message);
    return true;
}

bool ws_choose_schedule(ws_plan *plan, ws_error *error) {
    plan->report.tuned = !plan->settings.schedule && plan->backend != WS_REFERENCE && recall_schedule(plan);
    if (!plan->report.tuned &&
        !(plan->settings.schedule ? ws_read_schedule(plan, plan->settings.schedule, &plan->schedule, error)
                                  : ws_choose_default_schedule(plan, error)))
        return false;
    ws_format_schedule(&plan->schedule, plan->report.schedule, sizeof plan->report.schedule);
    return true;
}

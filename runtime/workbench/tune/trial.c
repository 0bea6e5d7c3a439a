/* Runs a few steps of the real problem under a schedule. */
#include "codegen/emit/emit.h"
#include "runtime/workbench/tune/tuner.h"

#include <math.h>
#include <stdlib.h>

enum { NOISE_VALUES = 1 << 16, MOST_STEPS = 480 };

struct ws_bench {
    ws_plan *plan;
    ws_arena arena;
    ws_shot_points *points;
    int found, steps;
    char *noise;
    ws_engine *engine; /* the plan's, or one with other kernels that borrows its coefficients */
    ws_flight flight;
};

ws_bench *ws_open_bench(ws_plan *plan, ws_error *error) {
    ws_bench *bench = calloc(1, sizeof *bench);
    if (bench) {
        *bench = (ws_bench){
            .plan = plan, .engine = plan->engine, .steps = ws_min(plan->job.total_steps, MOST_STEPS)};
        bench->points = WS_NEW(&bench->arena, ws_shot_points, plan->problem->shot_count);
    }
    if (bench && bench->points) return bench;
    ws_close_bench(bench);
    (void)ws_out_of_memory(error);
    return NULL;
}

static void return_engine(ws_bench *bench) {
    ws_close_flight(&bench->flight);
    if (bench->engine == bench->plan->engine) return;
    bench->engine->shared = NULL;
    bench->engine->close(bench->engine);
    bench->engine = bench->plan->engine;
}

void ws_close_bench(ws_bench *bench) {
    if (!bench) return;
    return_engine(bench);
    bench->engine->release(bench->engine, bench->noise);
    ws_arena_free(&bench->arena);
    free(bench);
}

double ws_measure_bandwidth(ws_bench *bench) {
    ws_engine *engine = bench->plan->engine;
    size_t bytes = (size_t)(engine->on_host ? 128 : 1024) << 20;
    char *from = engine->allocate(engine, bytes), *to = engine->allocate(engine, bytes);
    double least = INFINITY;
    for (int k = 0; k < 3; k++) {
        engine->finish(engine);
        double start = ws_now();
        engine->duplicate(engine, to, from, bytes);
        engine->finish(engine);
        least = fmin(least, ws_now() - start);
    }
    bool ok = ws_engine_ok(engine);
    engine->release(engine, from);
    engine->release(engine, to);
    engine->error.status = WS_OK;
    return ok ? 2 * (double)bytes / least : 0;
}

/* Values that are not 0 make every cell count in a digest, and make a GPU draw the power of a real run. */
static void fill_with_noise(ws_bench *bench) {
    ws_plan *plan = bench->plan;
    ws_engine *engine = bench->engine;
    const ws_descriptor *descriptor = &plan->descriptor;
    const int *size = plan->job.grid_size;
    int count = NOISE_VALUES + 7 * size[0] + 13 * size[1] + size[2];
    if (!bench->noise) {
        float *values = WS_NEW(&bench->arena, float, count);
        uint32_t seed = 1;
        for (int k = 0; values && k < count; k++)
            values[k] = (float)((seed = seed * 1664525 + 1013904223) >> 8) * 0x1p-34F;
        if (values) bench->noise = engine->allocate(engine, (size_t)count * ws_value_size(descriptor));
        if (bench->noise)
            ws_write_cells(engine, (ws_view){bench->noise, {0, 0, 1}}, values, WS_FLOAT32,
                           (int[]){1, 1, count});
    }
    for (int shot = 0; bench->noise && shot < bench->flight.batch.count; shot++)
        for (int a = 0; a < descriptor->array_count; a++) {
            if (plan->program->variables[a].field < 0 || !descriptor->arrays[a].carried ||
                descriptor->arrays[a].pool != WS_POOL_STATE)
                continue;
            ws_view to =
                ws_array_view(descriptor, &descriptor->arrays[a],
                              ws_shot_state(engine, &bench->flight.batch, shot), plan->job.grid_start, NULL);
            engine->copy(engine, to,
                         (ws_view){bench->noise + (size_t)(31 * a) * ws_value_size(descriptor), {7, 13, 1}},
                         size, 1, false);
            ws_wrap(engine, &bench->flight.batch, (ws_touches){&(ws_touch){.array = a}, 1}, 0);
        }
}

static bool take_engine(ws_bench *bench, const ws_schedule *schedule, ws_error *error) {
    ws_plan *plan = bench->plan;
    bool on_host = plan->engine->on_host;
    if (on_host && ws_share_c_kernels(&bench->engine->schedule, schedule)) return true;
    return_engine(bench);
    if (on_host && ws_share_c_kernels(&plan->engine->schedule, schedule)) return true;
    ws_engine *engine = ws_open_engine(plan, schedule, error);
    if (!engine) return false;
    engine->shared = plan->engine->shared;
    bench->engine = engine;
    if (plan->backend == WS_CPU) ws_await_optimised(engine);
    return true;
}

static bool board(ws_bench *bench, const ws_schedule *schedule, ws_error *error) {
    ws_plan *plan = bench->plan;
    for (; bench->found < schedule->batch; bench->found++)
        if (!ws_find_points(plan, bench->found, bench->found - 1, &bench->points[bench->found], &bench->arena,
                            error))
            return false;
    if (!take_engine(bench, schedule, error)) return false;
    bench->engine->schedule = *schedule;
    bench->engine->error.status = WS_OK;
    if (bench->flight.capacity < schedule->batch) {
        ws_close_flight(&bench->flight);
        ws_open_flight(&bench->flight, bench->engine, WS_POOL_STATE, schedule->batch);
    }
    ws_board(&bench->flight, bench->points, schedule->batch, bench->steps);
    return ws_engine_status(bench->engine, error);
}

bool ws_time_schedule(ws_bench *bench, const ws_schedule *schedule, double seconds, double expected_rate,
                      double *rate, ws_error *error) {
    if (!board(bench, schedule, error)) return false;
    ws_engine *engine = bench->engine;
    if (!engine->on_host) fill_with_noise(bench);
    double cells = bench->plan->job.cells * schedule->batch, least = INFINITY, spent = 0;
    int unit = ws_steps_a_round(schedule), most = ws_min(bench->flight.chunk, bench->steps);
    int steps =
        ws_min(unit * (int)fmax(1, fmin(seconds / 3 * expected_rate / cells / unit, MOST_STEPS)), most);
    for (int k = 0; k < 6 && (k < (engine->on_host ? 1 : 3) || spent + least < seconds); k++) {
        engine->finish(engine);
        double start = ws_now();
        ws_fly(&bench->flight, WS_STEP, 0, steps);
        engine->finish(engine);
        least = fmin(least, ws_now() - start);
        spent += ws_now() - start;
    }
    *rate = cells * steps / least;
    return ws_engine_status(engine, error);
}

bool ws_digest_schedule(ws_bench *bench, const ws_schedule *schedule, int steps, unsigned long long *digest,
                        ws_error *error) {
    if (!board(bench, schedule, error)) return false;
    ws_engine *engine = bench->engine;
    const ws_descriptor *descriptor = engine->descriptor;
    ws_flight *flight = &bench->flight;
    /* Noise could drive nonlinear equations to NaN, whose bits mean nothing. */
    if (bench->plan->has_symbol)
        fill_with_noise(bench);
    else if (!ws_write_initial(bench->plan, flight, error))
        return false;
    engine->advance(engine, &flight->batch, WS_START, 0, 1);
    steps = ws_min(steps, bench->steps);
    for (int step = 0; step < steps; step += flight->chunk)
        ws_fly(flight, WS_STEP, step, ws_min(flight->chunk, steps - step));
    unsigned long long *sum = (unsigned long long *)engine->allocate(engine, sizeof *sum);
    for (int shot = 0; sum && shot < schedule->batch; shot++) {
        for (int a = 0; a < descriptor->array_count; a++) {
            const ws_array_facts *array = ws_storage_of(descriptor, a, false, steps);
            int size[WS_AXES];
            for (int axis = 0; axis < WS_AXES; axis++)
                size[axis] = array->stored.high[axis] - array->stored.low[axis];
            if (descriptor->arrays[a].carried && array->pool == WS_POOL_STATE)
                engine->digest(engine,
                               ws_array_view(descriptor, array, ws_shot_state(engine, &flight->batch, shot),
                                             array->stored.low, NULL),
                               size, sum);
        }
        int series[WS_AXES] = {steps, 1, bench->points[shot].receivers.matrix.rows};
        engine->digest(engine, ws_dense_view(ws_series_of(flight, shot), series), series, sum);
    }
    engine->mark(engine);
    engine->download(engine, digest, sum, sizeof *sum);
    engine->release(engine, sum);
    return ws_engine_status(engine, error);
}

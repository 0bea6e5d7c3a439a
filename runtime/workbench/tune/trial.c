/* Runs a few steps of the real problem under a schedule. */
#include "runtime/workbench/tune/tuner.h"

#include <stdlib.h>

enum { NOISE_VALUES = 1 << 16, MOST_STEPS = 480, FRAMES = 4 };

bool ws_open_bench(ws_bench *bench, ws_plan *plan, bool is_gradient, ws_error *error) {
    ws_executor_setup setup = ws_setup_of(plan);
    *bench = (ws_bench){plan, setup, setup.engine->device, setup.engine,
                        .steps = ws_min(setup.job->total_steps, MOST_STEPS)};
    bench->points = WS_NEW(&bench->arena, ws_shot_points, setup.job->shot_count);
    bench->adjoint_points = WS_NEW(&bench->arena, ws_shot_points, setup.job->shot_count);
    if (is_gradient) {
        bench->checkpoints = ws_checkpoints_of(plan);
        bench->steps = ws_min(bench->steps, FRAMES * bench->checkpoints->every);
    }
    bench->shots = WS_NEW(&bench->arena, int, setup.job->shot_count);
    return !bench->arena.failed || ws_out_of_memory(error);
}

static void close_fields(ws_bench *bench) {
    ws_close_wavefield(&bench->adjoint);
    ws_close_wavefield(&bench->field);
    if (bench->tape) ws_release(bench->device, bench->tape);
    bench->tape = NULL;
}

static void open_fields(ws_bench *bench, int batch) {
    const ws_descriptor *descriptor = bench->engine->descriptor;
    close_fields(bench);
    ws_open_wavefield(&bench->field, bench->engine, bench->setup.inputs.coefficients, WS_POOL_STATE, batch);
    if (!bench->checkpoints) return;
    ws_open_wavefield(&bench->adjoint, bench->engine, bench->setup.inputs.coefficients, WS_POOL_ADJOINT,
                      batch);
    bench->tape =
        ws_allocate(bench->device, (size_t)(FRAMES * batch) * ws_pool_bytes(descriptor, WS_POOL_TAPE));
    ws_share_tape(&bench->field, &bench->adjoint, bench->tape, FRAMES, bench->checkpoints->every);
}

static void restore_engine(ws_bench *bench) {
    close_fields(bench);
    if (bench->engine != bench->setup.engine) bench->engine->close(bench->engine);
    bench->engine = bench->setup.engine;
}

void ws_close_bench(ws_bench *bench) {
    restore_engine(bench);
    ws_array_free(&bench->noise);
    ws_arena_free(&bench->arena);
}

double ws_measure_bandwidth(ws_bench *bench) {
    ws_device *device = bench->device;
    size_t bytes = (size_t)(ws_is_host(device) ? 128 : 1024) << 20;
    char *from = ws_allocate(device, bytes), *to = ws_allocate(device, bytes);
    double least = INFINITY;
    for (int k = 0; k < 3; k++) {
        device->wait(device, true);
        double start = ws_now();
        device->transfer(device, to, from, bytes, WS_ON_DEVICE);
        device->wait(device, true);
        least = fmin(least, ws_now() - start);
    }
    bool ok = ws_device_ok(device);
    ws_release(device, from);
    ws_release(device, to);
    device->error.status = WS_OK;
    return ok ? 2 * (double)bytes / least : 0;
}

/* Values that are not 0 make every cell count in a checksum, and make a GPU draw the power of a real run. */
static bool fill_with_noise(ws_bench *bench, const ws_wavefield *field, ws_error *error) {
    ws_engine *engine = bench->engine;
    const ws_descriptor *descriptor = engine->descriptor;
    const int *size = descriptor->grid_size;
    if (!bench->noise.data) {
        size_t count = NOISE_VALUES + 7 * (size_t)size[0] + 13 * (size_t)size[1] + (size_t)size[2];
        uint32_t seed = 1;
        if (!ws_array_create(&bench->noise, 1, &count, descriptor->type, error)) return false;
        for (size_t k = 0; k < count; k++)
            ws_array_set(&bench->noise, k, ((seed = seed * 1664525 + 1013904223) >> 8) * 0x1p-34);
    }
    if (!ws_array_move(&bench->noise, bench->device, error)) return false;
    for (int a = 0; a < descriptor->array_count; a++) {
        if (ws_compilation_of(bench->plan)->program->variables[a].field < 0 ||
            !descriptor->arrays[a].carried || descriptor->arrays[a].pool != WS_POOL_STATE)
            continue;
        ws_view noise = ws_dense_view(&bench->noise, 31 * (size_t)a, size);
        noise.stride[0] = 7;
        noise.stride[1] = 13;
        int own = field == &bench->field ? a : descriptor->arrays[a].adjoint;
        for (int slot = 0; own >= 0 && slot < field->batch.count; slot++)
            engine->copy(engine,
                         ws_field_view(field, slot, own, ws_step_in_run(field, 0), descriptor->grid_start),
                         noise, size, 1, false);
        if (field == &bench->field)
            engine->wrap(engine, &field->batch, (ws_accesses){&(ws_access){.array = a}, 1}, 0);
    }
    return true;
}

static bool take_engine(ws_bench *bench, const ws_schedule *schedule, ws_error *error) {
    bool on_host = ws_is_host(bench->device);
    if (on_host && ws_share_c_kernels(&bench->engine->schedule, schedule)) return true;
    restore_engine(bench);
    if (on_host && ws_share_c_kernels(&bench->engine->schedule, schedule)) return true;
    ws_engine *engine = ws_open_engine(bench->plan, schedule, error);
    if (engine) ws_await_optimised(bench->plan, bench->engine = engine);
    return engine;
}

static bool find_points(ws_bench *bench, int count, ws_error *error) {
    const ws_run_inputs *inputs = &bench->setup.inputs;
    for (int shot = bench->found; shot < count; shot = ++bench->found) {
        if (!inputs->find_points(inputs->context, bench->shots[shot] = shot, shot - 1, &bench->points[shot],
                                 &bench->arena, error))
            return false;
        if (bench->checkpoints)
            ws_transpose_shot(bench->engine->descriptor, &bench->points[shot], NULL, false, &bench->arena,
                              &bench->adjoint_points[shot]);
    }
    return !bench->arena.failed || ws_out_of_memory(error);
}

static bool load(ws_bench *bench, const ws_schedule *schedule, ws_error *error) {
    const ws_run_inputs *inputs = &bench->setup.inputs;
    int batch = bench->checkpoints ? ws_min(schedule->batch, bench->checkpoints->batch) : schedule->batch;
    if (!find_points(bench, batch, error) || !take_engine(bench, schedule, error)) return false;
    bench->engine->schedule = *schedule;
    bench->engine->schedule.batch = batch;
    bench->device->error.status = WS_OK;
    if (bench->field.capacity < batch) open_fields(bench, batch);
    ws_load_points(&bench->field, bench->points, batch, bench->setup.job->total_steps, bench->steps);
    if (bench->checkpoints)
        ws_load_points(&bench->adjoint, bench->adjoint_points, batch, bench->steps, bench->steps);
    return ws_device_status(bench->device, error) &&
           inputs->write_signals(inputs->context, &bench->field, bench->shots, error) &&
           (!bench->checkpoints || fill_with_noise(bench, &bench->adjoint, error));
}

/* For a gradient, forwards and then back. */
static void take_steps(ws_bench *bench, int steps) {
    ws_wavefield *field = &bench->field, *adjoint = &bench->adjoint;
    for (int step = 0; step < steps; step += field->chunk) {
        field->batch.tape_step = step;
        ws_advance(field, bench->checkpoints ? WS_TAPING : WS_STEP, step, ws_min(field->chunk, steps - step));
    }
    for (int step = 0; bench->checkpoints && step < steps; step += adjoint->chunk) {
        adjoint->batch.tape_step = steps - 1 - step;
        ws_advance(adjoint, WS_IMAGING, step, ws_min(adjoint->chunk, steps - step));
    }
}

bool ws_time_schedule(ws_bench *bench, const ws_schedule *schedule, double seconds, double expected_rate,
                      double *rate, ws_error *error) {
    ws_device *device = bench->device;
    if (!load(bench, schedule, error) ||
        (!ws_is_host(device) && !fill_with_noise(bench, &bench->field, error)))
        return false;
    double cells = bench->engine->descriptor->cells * bench->field.batch.count, least = INFINITY, spent = 0;
    int every = bench->checkpoints ? bench->checkpoints->every : 1,
        unit = ws_round_up(ws_steps_a_round(schedule, false, every), every),
        most = ws_min(bench->field.chunk, bench->steps);
    int steps =
        ws_min(unit * (int)fmax(1, fmin(seconds / 3 * expected_rate / cells / unit, MOST_STEPS)), most);
    for (int k = 0; k < 6 && (k < (ws_is_host(device) ? 1 : 3) || spent + least < seconds); k++) {
        device->wait(device, true);
        double start = ws_now();
        take_steps(bench, steps);
        device->wait(device, true);
        least = fmin(least, ws_now() - start);
        spent += ws_now() - start;
    }
    *rate = cells * steps / least;
    return ws_device_status(device, error);
}

static void add_checksum(const ws_wavefield *field, int steps, unsigned long long *sum) {
    ws_engine *engine = field->engine;
    for (int slot = 0; slot < field->batch.count; slot++) {
        for (int a = 0; a < engine->descriptor->array_count; a++) {
            const ws_array_info *array = &engine->descriptor->arrays[a];
            int size[WS_AXES];
            ws_stored_size(array, size);
            if (array->carried && array->pool == field->batch.pool)
                engine->checksum(
                    engine, ws_field_view(field, slot, a, ws_step_in_run(field, steps), array->stored.low),
                    size, sum);
        }
        engine->checksum(engine, ws_raw_traces_of(field, slot),
                         (int[]){1, steps, field->batch.shots[slot].receivers.matrix.rows}, sum);
    }
}

bool ws_checksum_schedule(ws_bench *bench, const ws_schedule *schedule, int steps,
                          unsigned long long *checksum, ws_error *error) {
    ws_wavefield *field = &bench->field;
    /* Noise could drive nonlinear equations to NaN, whose bits mean nothing. */
    if (!load(bench, schedule, error) ||
        !(ws_compilation_of(bench->plan)->symbol
              ? fill_with_noise(bench, field, error)
              : bench->setup.inputs.write_initial(bench->setup.inputs.context, field, error)))
        return false;
    bench->engine->advance(bench->engine, &field->batch, WS_INIT, 0, 1);
    steps = bench->checkpoints ? bench->steps : ws_min(steps, bench->steps);
    take_steps(bench, steps);
    unsigned long long *sum = ws_allocate(bench->device, sizeof *sum);
    if (sum) add_checksum(field, steps, sum);
    if (sum && bench->checkpoints) add_checksum(&bench->adjoint, steps, sum);
    ws_download(bench->device, checksum, sum, sizeof *sum);
    ws_release(bench->device, sum);
    return ws_device_status(bench->device, error);
}

#include "runtime/workbench/emit/standalone/standalone.h"

#include <errno.h>

enum { NPY_LENGTH_AT = 8, NPY_WORDS_AT = 10 };

/* Takes only the planned type and shape, so that it need not parse. Padding may differ from ours. */
static bool skip_npy_header(FILE *file, const ws_array *wanted) {
    char ours[WS_NPY_HEADER_ROOM], found[WS_NPY_HEADER_ROOM];
    size_t size = ws_npy_header(ours, wanted->rank, wanted->shape, wanted->type);
    while (ours[size - 1] != '}') size--;
    if (fread(found, 1, size, file) != size || memcmp(found, ours, NPY_LENGTH_AT) != 0 ||
        memcmp(found + NPY_WORDS_AT, ours + NPY_WORDS_AT, size - NPY_WORDS_AT) != 0)
        return false;
    const unsigned char *length = (const unsigned char *)found + NPY_LENGTH_AT;
    return fseek(file, NPY_WORDS_AT + length[0] + 256L * length[1], SEEK_SET) == 0;
}

static bool read_input(ws_standalone *standalone, const char *name, const ws_array *values, ws_error *error) {
    ws_place place = {ws_arena_format(&standalone->arena, "%s/%s", standalone->inputs, name), 0};
    FILE *file = fopen(place.file, "rb");
    if (!file) return ws_input_error(error, place, "%s", strerror(errno));
    size_t bytes = ws_array_bytes(values);
    bool ok = skip_npy_header(file, values) && fread(values->data, 1, bytes, file) == bytes;
    fclose(file);
    return ok || ws_input_error(error, place,
                                "it must keep the shape that emit gave it, as %zu %s values in C order",
                                ws_array_count(values), ws_type_name(values->type));
}

static bool find_points(void *context, int shot, int previous, ws_shot_points *points, ws_arena *arena,
                        ws_error *error) {
    const ws_standalone *standalone = context;
    (void)previous;
    const ws_standalone_shot *loaded = standalone->shots[shot] =
        ws_load_serialised(ws_arena_format(arena, "%s/" WS_SHOT_FILE, standalone->inputs, shot),
                           standalone->kernels, arena, error);
    if (loaded) *points = loaded->points;
    return loaded && (!standalone->materials || ws_weigh_standalone_shot(standalone, loaded, error));
}

static bool write_signals(void *context, ws_wavefield *field, const int *shots, ws_error *error) {
    const ws_standalone *standalone = context;
    ws_device *device = field->engine->device;
    for (int slot = 0; slot < field->batch.count; slot++) {
        const ws_standalone_shot *shot = standalone->shots[shots[slot]];
        size_t bytes =
            field->signals.shape[1] * (size_t)shot->points.signal_count * ws_type_size(field->signals.type);
        device->transfer(device, ws_signals_of(field, slot).start, shot->signals, bytes, WS_UPLOAD);
    }
    return ws_device_status(device, error);
}

static bool write_initial(void *context, ws_wavefield *batch, ws_error *error) {
    ws_standalone *standalone = context;
    const ws_descriptor *descriptor = &standalone->plan->descriptor;
    bool ok = true;
    for (int f = 0; ok && f < standalone->plan->field_count; f++) {
        const ws_standalone_field *field = &standalone->plan->fields[f];
        if (!field->initial) continue;
        ws_array grid = ws_grid_shape(descriptor->dimensions, descriptor->grid_size, descriptor->type),
                 values;
        ok = ws_array_create(&values, grid.rank, grid.shape, grid.type, error) &&
             read_input(standalone, field->initial, &values, error);
        for (int slot = 0; ok && slot < batch->batch.count; slot++)
            ws_write_cells(batch->engine, ws_field_view(batch, slot, field->array, 0, descriptor->grid_start),
                           &values, descriptor->grid_size);
        ws_array_free(&values);
    }
    return ok && ws_device_status(batch->engine->device, error);
}

static bool allows_growth(void *context, const ws_wavefield *field, const ws_growth *growth,
                          ws_error *error) {
    const ws_standalone *standalone = context;
    return growth->first < standalone->shots[growth->shot]->stable_from ||
           ws_runtime_error(error,
                            "the run is unstable: with no source acting, %s grew %.2g times by step %d of "
                            "shot %d; `wavesmith run` says where",
                            field->engine->descriptor->arrays[growth->array].name, growth->factor,
                            growth->last - standalone->plan->job.lead, growth->shot);
}

static bool load_coefficients(ws_standalone *standalone, ws_device *device, ws_error *error) {
    const ws_descriptor *descriptor = &standalone->plan->descriptor;
    ws_array *pool = &standalone->coefficients, on_host = {0};
    *pool = ws_array_create_on(
        device, (ws_array){1, {(size_t)descriptor->pool_size[WS_POOL_SHARED]}, .type = descriptor->type});
    if (!ws_device_status(device, error)) return false;
    if (ws_is_host(device)) return read_input(standalone, WS_COEFFICIENTS_FILE, pool, error);
    bool ok = ws_array_create(&on_host, 1, pool->shape, pool->type, error) &&
              read_input(standalone, WS_COEFFICIENTS_FILE, &on_host, error) &&
              ws_array_copy(pool, &on_host, error);
    ws_array_free(&on_host);
    return ok;
}

bool ws_open_standalone(ws_standalone *standalone, const char *inputs, uint64_t kernels,
                        const ws_standalone_target *target, ws_error *error) {
    ws_arena *arena = &standalone->arena;
    *standalone = (ws_standalone){.kernels = kernels, .target = target};
    standalone->inputs = ws_arena_format(arena, "%s", inputs);
    ws_standalone_plan *plan = standalone->plan =
        ws_load_serialised(ws_arena_format(arena, "%s/" WS_PLAN_FILE, inputs), kernels, arena, error);
    if (!plan) return false;
    if (!(standalone->shots = WS_NEW(arena, const ws_standalone_shot *, plan->job.shot_count)))
        return ws_out_of_memory(error);
    plan->job.descriptor = &plan->descriptor;
    ws_engine *engine = target->open_engine(plan, &standalone->caller, error);
    standalone->numbers = plan->numbers;
    standalone->setup =
        (ws_executor_setup){&plan->job,
                            engine,
                            {&standalone->coefficients, &standalone->numbers, find_points, write_signals,
                             write_initial, allows_growth, .context = standalone},
                            .capacity = plan->schedule.batch};
    return engine && load_coefficients(standalone, engine->device, error) &&
           ws_array_move(&standalone->numbers, engine->device, error);
}

void ws_close_standalone(ws_standalone *standalone) {
    ws_engine *engine = standalone->setup.engine;
    ws_device *device = engine ? engine->device : NULL;
    ws_array_free(&standalone->coefficients);
    ws_array_free(&standalone->numbers);
    if (engine) engine->close(engine);
    ws_close_device(device);
    ws_close_device(standalone->caller);
    ws_free_standalone_model(standalone, standalone->materials);
    ws_arena_free(&standalone->arena);
    *standalone = (ws_standalone){0};
}

#include "runtime/workbench/emit/standalone/standalone.h"

#include "runtime/io/npy_header.h"
#include "runtime/workbench/emit/standalone/serialised.h"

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
    const ws_shot_points *loaded =
        ws_load_serialised(ws_arena_format(arena, "%s/" WS_SHOT_FILE, standalone->inputs, shot),
                           standalone->kernels, arena, error);
    if (loaded) *points = *loaded;
    return loaded != NULL;
}

static bool set_initial(void *context, ws_flight *flight, ws_error *error) {
    ws_standalone *standalone = context;
    const ws_job *job = &standalone->plan->job;
    const ws_descriptor *descriptor = &standalone->plan->descriptor;
    bool ok = true;
    for (int f = 0; ok && f < standalone->plan->field_count; f++) {
        const ws_standalone_field *field = &standalone->plan->fields[f];
        if (!field->initial) continue;
        ws_array grid = ws_grid_array(job, job->grid_size, descriptor->type, NULL), values;
        ok = ws_array_create(&values, grid.rank, grid.shape, grid.type, error) &&
             read_input(standalone, field->initial, &values, error);
        for (int shot = 0; ok && shot < flight->batch.count; shot++) {
            char *state = ws_shot_state(standalone->engine, &flight->batch, shot);
            ws_view cells =
                ws_array_view(descriptor, &descriptor->arrays[field->array], state, job->grid_start, NULL);
            ws_write_cells(standalone->engine, cells, values.data, values.type, job->grid_size);
        }
        ws_array_free(&values);
    }
    return ok && ws_engine_status(standalone->engine, error);
}

static bool load_coefficients(ws_standalone *standalone, ws_error *error) {
    ws_engine *engine = standalone->engine;
    ws_array pool = {.rank = 1,
                     .shape = {(size_t)engine->descriptor->pool_size[WS_POOL_SHARED]},
                     .type = engine->descriptor->type};
    engine->shared = engine->allocate(engine, ws_array_bytes(&pool));
    pool.data = engine->on_host ? engine->shared : engine->allocate_staging(engine, ws_array_bytes(&pool));
    bool ok = ws_engine_status(engine, error) && read_input(standalone, WS_COEFFICIENTS_FILE, &pool, error);
    if (engine->on_host) return ok;
    if (ok) engine->upload(engine, engine->shared, pool.data, ws_array_bytes(&pool));
    engine->release_staging(engine, pool.data);
    return ok && ws_engine_status(engine, error);
}

bool ws_open_standalone(ws_standalone *standalone, const char *inputs, uint64_t kernels,
                        ws_engine_maker *make_engine, ws_error *error) {
    *standalone = (ws_standalone){.kernels = kernels};
    standalone->inputs = ws_arena_format(&standalone->arena, "%s", inputs);
    standalone->plan = ws_load_serialised(ws_arena_format(&standalone->arena, "%s/" WS_PLAN_FILE, inputs),
                                          kernels, &standalone->arena, error);
    if (!standalone->plan) return false;
    standalone->plan->job.find_points = find_points;
    standalone->plan->job.set_initial = set_initial;
    standalone->plan->job.context = standalone;
    standalone->engine = make_engine(standalone->plan, error);
    return standalone->engine && load_coefficients(standalone, error);
}

void ws_close_standalone(ws_standalone *standalone) {
    if (standalone->engine) standalone->engine->close(standalone->engine);
    ws_arena_free(&standalone->arena);
    *standalone = (ws_standalone){0};
}

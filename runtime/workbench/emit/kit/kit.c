#include "runtime/workbench/emit/kit/kit.h"

#include "runtime/io/npy_header.h"
#include "runtime/workbench/emit/kit/image.h"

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

static bool read_input(ws_kit *kit, const char *name, const ws_array *values, ws_error *error) {
    ws_place place = {ws_arena_format(&kit->arena, "%s/%s", kit->inputs, name), 0};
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
    const ws_kit *kit = context;
    (void)previous;
    const ws_shot_points *loaded = ws_load_image(ws_arena_format(arena, "%s/" WS_KIT_SHOT, kit->inputs, shot),
                                                 kit->kernels, arena, error);
    if (loaded) *points = *loaded;
    return loaded != NULL;
}

static bool set_initial(void *context, ws_flight *flight, ws_error *error) {
    ws_kit *kit = context;
    const ws_job *job = &kit->plan->job;
    const ws_descriptor *descriptor = &kit->plan->descriptor;
    bool ok = true;
    for (int f = 0; ok && f < kit->plan->field_count; f++) {
        const ws_kit_field *field = &kit->plan->fields[f];
        if (!field->initial) continue;
        ws_array grid = ws_grid_array(job, job->grid_size, descriptor->type, NULL), values;
        ok = ws_array_create(&values, grid.rank, grid.shape, grid.type, error) &&
             read_input(kit, field->initial, &values, error);
        for (int shot = 0; ok && shot < flight->batch.count; shot++) {
            char *state = ws_shot_state(kit->engine, &flight->batch, shot);
            ws_view cells =
                ws_array_view(descriptor, &descriptor->arrays[field->array], state, job->grid_start, NULL);
            ws_write_cells(kit->engine, cells, values.data, values.type, job->grid_size);
        }
        ws_array_free(&values);
    }
    return ok && ws_engine_status(kit->engine, error);
}

static bool load_coefficients(ws_kit *kit, ws_error *error) {
    ws_engine *engine = kit->engine;
    ws_array pool = {.rank = 1,
                     .shape = {(size_t)engine->descriptor->pool_size[WS_POOL_SHARED]},
                     .type = engine->descriptor->type};
    engine->shared = engine->allocate(engine, ws_array_bytes(&pool));
    pool.data = engine->on_host ? engine->shared : engine->allocate_staging(engine, ws_array_bytes(&pool));
    bool ok = ws_engine_status(engine, error) && read_input(kit, WS_KIT_COEFFICIENTS, &pool, error);
    if (engine->on_host) return ok;
    if (ok) engine->upload(engine, engine->shared, pool.data, ws_array_bytes(&pool));
    engine->release_staging(engine, pool.data);
    return ok && ws_engine_status(engine, error);
}

bool ws_open_kit(ws_kit *kit, const char *inputs, uint64_t kernels, ws_kit_engine_maker *make_engine,
                 ws_error *error) {
    *kit = (ws_kit){.kernels = kernels};
    kit->inputs = ws_arena_format(&kit->arena, "%s", inputs);
    kit->plan =
        ws_load_image(ws_arena_format(&kit->arena, "%s/" WS_KIT_PLAN, inputs), kernels, &kit->arena, error);
    if (!kit->plan) return false;
    kit->plan->job.find_points = find_points;
    kit->plan->job.set_initial = set_initial;
    kit->plan->job.context = kit;
    kit->engine = make_engine(kit->plan, error);
    return kit->engine && load_coefficients(kit, error);
}

void ws_close_kit(ws_kit *kit) {
    if (kit->engine) kit->engine->close(kit->engine);
    ws_arena_free(&kit->arena);
    *kit = (ws_kit){0};
}

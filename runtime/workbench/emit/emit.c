/* Plans as a run does, and keeps what the plan would have given the executor. */
#include "codegen/emit/plain/plain.h"
#include "codegen/emit/prune.h"
#include "runtime/output/outputs.h"
#include "runtime/workbench/emit/sources.h"

typedef struct {
    ws_plan *plan;
    const ws_compilation *compilation;
    ws_executor_setup setup; /* on the host, for either target */
    ws_wavefield field;
    ws_file_set files;
    ws_standalone_plan standalone;
    ws_gpu_code gpu_code;
    uint64_t kernels;
    const ws_problem *given; /* the plan's own may have its points moved onto other rows */
} emission;

bool ws_emit_kernels(const ws_plan *plan, ws_text *source, ws_error *error) {
    const ws_compilation *c = ws_compilation_of(plan);
    return (ws_target_of_plan(plan)->backend == WS_CUDA ? ws_emit_cuda_to_read : ws_emit_c_to_read)(
        c->program, &c->layout, ws_schedule_of(plan), source, error);
}

static bool add_kernels(emission *e, ws_error *error) {
    const ws_program *program = e->compilation->program;
    bool cuda = ws_target_of_plan(e->plan)->backend == WS_CUDA;
    ws_text *source = ws_file_set_add(&e->files, cuda ? "kernels.cu" : "kernels.c");
    if (!ws_emit_kernels(e->plan, source, error)) return false;
    e->kernels = ws_hash_text(WS_HASH_START, ws_text_string(source));
    ws_text *maps = ws_file_set_add(&e->files, cuda ? "support/maps.cu" : "support/maps.c");
    if (!cuda) {
        ws_emit_c_maps(program, program->output_map_count, INT_MAX, maps);
        return true;
    }
    ws_emit_cuda_support(program, true, (ws_span){0, program->output_map_count}, maps);
    if (!ws_plan_launches(e->compilation, ws_schedule_of(e->plan), &e->gpu_code))
        return ws_out_of_memory(error);
    e->standalone.gpu_code = &e->gpu_code;
    return true;
}

static bool add_initial_field(emission *e, ws_standalone_field *field, ws_error *error) {
    const ws_descriptor *descriptor = &e->compilation->descriptor;
    ws_arena *arena = &e->files.arena;
    ws_array values = ws_grid_shape(descriptor->dimensions, descriptor->grid_size, descriptor->type);
    if (!(values.data = ws_arena_alloc(arena, ws_array_bytes(&values), 1))) return ws_out_of_memory(error);
    ws_read_cells(e->setup.engine, &values,
                  ws_field_view(&e->field, 0, field->array, 0, descriptor->grid_start),
                  descriptor->grid_size);
    field->initial = ws_arena_format(arena, "initial_%s.npy", descriptor->arrays[field->array].name);
    ws_file_set_add_array(&e->files, ws_arena_format(arena, "inputs/%s", field->initial), &values);
    return true;
}

static bool add_fields(emission *e, ws_error *error) {
    const ws_program *program = e->compilation->program;
    ws_standalone_field *fields =
        WS_NEW(&e->files.arena, ws_standalone_field, program->equations->field_count);
    bool ok = fields ? e->setup.inputs.write_initial(e->setup.inputs.context, &e->field, error)
                     : ws_out_of_memory(error);
    e->standalone.fields = fields;
    for (int f = 0; ok && f < program->equations->field_count; f++) {
        if (program->variable_of[f] < 0) continue;
        ws_standalone_field *field = &fields[e->standalone.field_count++];
        field->array = program->variable_of[f];
        if (e->compilation->options.has_initial[f]) ok = add_initial_field(e, field, error);
    }
    return ok;
}

bool ws_load_signals(const ws_executor_setup *setup, ws_wavefield *field, int shot,
                     const ws_shot_points *points, ws_error *error) {
    field->batch.shots = NULL; /* the state is still at rest */
    ws_load_points(field, points, 1, setup->job->total_steps, 0);
    return ws_device_status(setup->engine->device, error) &&
           setup->inputs.write_signals(setup->inputs.context, field, &shot, error);
}

static bool add_shot(emission *e, int number, ws_error *error) {
    ws_auto_arena arena = {0};
    const ws_run_inputs *inputs = &e->setup.inputs;
    ws_standalone_shot *shot = WS_NEW(&arena, ws_standalone_shot, 1);
    if (!shot || !ws_describe_taps(e->plan, number, &arena, shot)) return ws_out_of_memory(error);
    if (!inputs->find_points(inputs->context, number, -1, &shot->points, &arena, error)) return false;
    if (!ws_load_signals(&e->setup, &e->field, number, &shot->points, error) ||
        !ws_find_stable_from(e->plan, number, &shot->stable_from, error))
        return false;
    shot->signals = e->field.signals.data;
    ws_serialise_shot(
        shot, e->setup.job, e->kernels,
        ws_file_set_add(&e->files, ws_arena_format(&e->files.arena, "inputs/" WS_SHOT_FILE, number)));
    return true;
}

static bool add_inputs(emission *e, ws_error *error) {
    e->setup = ws_setup_of(e->plan);
    ws_file_set_add_array(&e->files, "inputs/" WS_COEFFICIENTS_FILE, e->setup.inputs.coefficients);
    ws_open_wavefield(&e->field, e->setup.engine, e->setup.inputs.coefficients, WS_POOL_STATE, 1);
    bool ok = ws_device_status(e->setup.engine->device, error);
    for (int shot = 0; ok && shot < e->setup.job->shot_count; shot++) ok = add_shot(e, shot, error);
    return ok && add_fields(e, error);
}

static ws_standalone_result positions(const ws_outputs *outputs, bool sources, ws_arena *arena) {
    const ws_problem *problem = outputs->problem;
    size_t points = sources ? outputs->most_sources : outputs->most_receivers,
           dimensions = (size_t)problem->equations->dimensions;
    ws_array array = {
        .rank = 3, .shape = {(size_t)problem->shot_count, points, dimensions}, .type = WS_FLOAT64};
    double *values = array.data = WS_NEW(arena, double, ws_array_count(&array));
    for (size_t shot = 0; values && shot < array.shape[0]; shot++)
        ws_list_positions(problem, (int)shot, sources, points, values + shot * points * dimensions);
    return (ws_standalone_result){sources ? "sources.npy" : "receivers.npy", array};
}

/* The arrays that a run writes, under the same names. */
static bool list_results(emission *e, ws_error *error) {
    ws_arena *arena = &e->files.arena;
    ws_outputs outputs;
    bool ok = ws_outputs_plan(&outputs, e->given, e->plan, "npy", error);
    int count = outputs.count;
    ws_standalone_result *list = WS_NEW(arena, ws_standalone_result, count + 2);
    if (ok && list) {
        for (int k = 0; k < count; k++)
            list[k] = (ws_standalone_result){ws_arena_format(arena, "%s", outputs.list[k].file),
                                             outputs.list[k].shape};
        list[count] = positions(&outputs, true, arena);
        list[count + 1] = positions(&outputs, false, arena);
        e->standalone.results = list;
        e->standalone.result_count = count + 2;
    }
    ws_outputs_free(&outputs);
    return ok && (!arena->failed || ws_out_of_memory(error));
}

static bool add_plan(emission *e, ws_error *error) {
    ws_standalone_plan *standalone = &e->standalone;
    standalone->descriptor = e->compilation->descriptor;
    standalone->job = *e->setup.job;
    standalone->job.descriptor = NULL;
    standalone->schedule = *ws_schedule_of(e->plan);
    standalone->numbers = ws_array_borrow(e->setup.inputs.numbers);
    standalone->numbers.device = NULL;
    if (!ws_describe_model(e->plan, e->given, &e->files.arena, &standalone->model))
        return ws_out_of_memory(error);
    if (!list_results(e, error)) return false;
    ws_serialise_plan(standalone, e->kernels, ws_file_set_add(&e->files, "inputs/" WS_PLAN_FILE));
    return true;
}

bool ws_can_stand_alone(const ws_problem *problem, ws_error *error) {
    if (problem->scheme.stores_float16)
        return ws_input_error(error, problem->place,
                              "a standalone program cannot have storage = \"float16\"; leave it out, or see "
                              "the kernels with --stage");
    if (ws_has_shot_models(problem))
        return ws_input_error(
            error, problem->place,
            "these shots have models of their own, and a standalone program has one; emit each alone");
    if (ws_has_aperture(problem))
        return ws_input_error(
            error, problem->place,
            "with an aperture each shot is planned on a grid of its own, and a standalone program "
            "has one grid; leave the aperture out to emit it");
    if (ws_has_terrain(problem) && (problem->snapshots.count || problem->final_count))
        return ws_input_error(error, problem->place,
                              "with topography or seafloor a standalone program writes only traces; leave "
                              "out snapshots and final to emit it");
    return true;
}

/* It names a type, a Fortran module and files. */
static bool check_prefix(const char *prefix, ws_error *error) {
    enum { LONGEST = 16 };
    size_t length = strspn(prefix, "abcdefghijklmnopqrstuvwxyz0123456789_");
    if (prefix[length] || length > LONGEST || *prefix < 'a')
        return ws_input_error(
            error, WS_NOWHERE,
            "the prefix must be up to %d small letters, digits and underscores, with a letter first",
            LONGEST);
    bool is_taken =
        ws_is_reserved_in_c(prefix) || strncmp(prefix, "ws_", strlen("ws_")) == 0 ||
        ws_mentions("ws s c wavesmith kernels example simulate status count step field values message",
                    prefix);
    return !is_taken ||
           ws_input_error(error, WS_NOWHERE,
                          "the prefix '%s' has a meaning in the emitted code already; choose another",
                          prefix);
}

bool ws_emit_folder(const ws_problem *problem, const ws_settings *settings, const char *path,
                    const char *prefix, const ws_write_policy *policy, ws_error *error) {
    if (!check_prefix(prefix, error) || !ws_can_stand_alone(problem, error)) return false;
    emission e = {.plan = ws_plan_without_kernels(problem, settings, error), .given = problem};
    if (e.plan) e.compilation = ws_compilation_of(e.plan);
    bool ok = e.plan && ws_prepare_plan(e.plan, true, error) && add_kernels(&e, error) &&
              add_inputs(&e, error) && add_plan(&e, error);
    if (ok) ws_add_standalone_sources(e.plan, &e.standalone, e.kernels, prefix, &e.files);
    ok = ok && ws_file_set_write(&e.files, path, policy, error);
    ws_file_set_free(&e.files);
    ws_close_wavefield(&e.field);
    ws_plan_free(e.plan);
    return ok;
}

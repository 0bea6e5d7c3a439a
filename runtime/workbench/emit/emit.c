/* Plans as a run does, and keeps what the planner would have handed to the time loop. */
#include "runtime/workbench/workbench.h"

#include "codegen/emit/emit.h"
#include "codegen/support/hash.h"
#include "runtime/exec/cuda/gpu.h"
#include "runtime/exec/host/host.h"
#include "runtime/output/outputs.h"
#include "runtime/workbench/emit/serialise.h"
#include "runtime/workbench/emit/sources.h"

typedef struct {
    ws_plan *plan;
    ws_engine *host; /* holds the coefficients and the initial fields, for either target */
    ws_file_set files;
    ws_standalone_plan standalone;
    ws_gpu_code gpu_code;
    uint64_t kernels;
} emission;

static bool add_kernels(emission *e, ws_error *error) {
    ws_plan *plan = e->plan;
    bool cuda = plan->backend == WS_CUDA;
    ws_text *source = ws_file_set_add(&e->files, cuda ? "kernels.cu" : "kernels.c");
    if (!(cuda ? ws_emit_cuda(plan->program, &plan->layout, &plan->schedule, source, error)
               : ws_emit_c_noting(plan->program, &plan->layout, &plan->schedule, source, error)))
        return false;
    e->kernels = ws_hash_text(WS_HASH_START, ws_text_string(source));
    e->standalone.gpu_code = cuda ? &e->gpu_code : NULL;
    return !cuda || ws_plan_launches(plan->program, &plan->layout, &plan->schedule, &e->gpu_code) ||
           ws_out_of_memory(error);
}

static bool add_coefficients(emission *e, const ws_model *model, ws_error *error) {
    ws_plan *plan = e->plan;
    ws_host *host = ws_open_host(&plan->descriptor, &(ws_schedule){.kind = WS_PLAIN}, plan->report.threads);
    if (!host) return ws_out_of_memory(error);
    e->host = plan->engine = &host->engine;
    if (!ws_install_model(plan, model, error)) return false;
    ws_file_set_add_array(&e->files, "inputs/" WS_COEFFICIENTS_FILE,
                          &(ws_array){.rank = 1,
                                      .shape = {(size_t)plan->descriptor.pool_size[WS_POOL_SHARED]},
                                      .type = plan->descriptor.type,
                                      .data = e->host->shared});
    return true;
}

static bool add_initial_field(emission *e, ws_flight *flight, ws_standalone_field *field, ws_error *error) {
    const ws_plan *plan = e->plan;
    ws_arena *arena = &e->files.arena;
    if (!flight->engine) {
        ws_open_flight(flight, e->host, WS_POOL_STATE, 1);
        if (!ws_engine_status(e->host, error) || !plan->job.set_initial(plan->job.context, flight, error))
            return false;
    }
    ws_array values = ws_grid_array(&plan->job, plan->job.grid_size, plan->descriptor.type, NULL);
    if (!(values.data = ws_arena_alloc(arena, ws_array_bytes(&values), 1))) return ws_out_of_memory(error);
    ws_read_cells(e->host, values.data,
                  ws_array_view(&plan->descriptor, &plan->descriptor.arrays[field->array],
                                flight->batch.state, plan->job.grid_start, NULL),
                  plan->job.grid_size);
    field->initial = ws_arena_format(arena, "initial_%s.npy", plan->program->variables[field->array].name);
    ws_file_set_add_array(&e->files, ws_arena_format(arena, "inputs/%s", field->initial), &values);
    return true;
}

static bool add_fields(emission *e, ws_error *error) {
    const ws_program *program = e->plan->program;
    ws_standalone_field *fields =
        WS_NEW(&e->files.arena, ws_standalone_field, program->equations->field_count);
    ws_flight flight = {0};
    bool ok = fields || ws_out_of_memory(error);
    e->standalone.fields = fields;
    for (int f = 0; ok && f < program->equations->field_count; f++) {
        if (program->variable_of[f] < 0) continue;
        ws_standalone_field *field = &fields[e->standalone.field_count++];
        field->array = program->variable_of[f];
        if (e->plan->usage.has_initial[f]) ok = add_initial_field(e, &flight, field, error);
    }
    ws_close_flight(&flight);
    return ok;
}

static bool add_shots(emission *e, ws_error *error) {
    const ws_job *job = &e->plan->job;
    bool ok = true;
    for (int shot = 0; ok && shot < job->shot_count; shot++) {
        ws_arena arena = {0};
        ws_shot_points points;
        ok = job->find_points(job->context, shot, -1, &points, &arena, error);
        const char *name = ws_arena_format(&e->files.arena, "inputs/" WS_SHOT_FILE, shot);
        if (ok)
            ws_serialise_shot(&points, &e->plan->descriptor, job->total_steps, e->kernels,
                              ws_file_set_add(&e->files, name));
        ws_arena_free(&arena);
    }
    return ok;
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
    bool ok = ws_outputs_plan(&outputs, e->plan->problem, e->plan, "npy", error);
    int count = outputs.first[WS_OUTPUT_KINDS];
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
    const ws_plan *plan = e->plan;
    ws_standalone_plan *standalone = &e->standalone;
    standalone->descriptor = plan->descriptor;
    standalone->job = plan->job;
    standalone->job.find_points = NULL;
    standalone->job.set_initial = NULL;
    standalone->job.context = NULL;
    standalone->schedule = plan->schedule;
    if (!list_results(e, error)) return false;
    ws_serialise_plan(standalone, plan->program->equations->material_count, e->kernels,
                      ws_file_set_add(&e->files, "inputs/" WS_PLAN_FILE));
    return true;
}

bool ws_emit_folder(const ws_problem *problem, const ws_settings *settings, const char *path,
                    const ws_write_policy *policy, ws_error *error) {
    if (ws_has_aperture(problem))
        return ws_input_error(
            error, problem->place,
            "with an aperture each shot is planned on a grid of its own, and a standalone program "
            "has one grid; leave the aperture out to emit it");
    emission e = {.plan = ws_begin_plan(problem, settings, false, error)};
    ws_model model = {0};
    bool ok = e.plan && ws_fetch_model(e.plan, &model, error) && ws_settle_plan(e.plan, &model, error) &&
              add_kernels(&e, error) && add_coefficients(&e, &model, error);
    ws_release_model(&model);
    ok = ok && add_fields(&e, error) && add_shots(&e, error) && add_plan(&e, error);
    if (ok) ws_add_standalone_sources(e.plan, &e.standalone, e.kernels, &e.files);
    ok = ok && ws_file_set_write(&e.files, path, policy, error);
    ws_file_set_free(&e.files);
    ws_plan_free(e.plan);
    return ok;
}

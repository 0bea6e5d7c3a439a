/* Plans as a run does, and keeps what the planner would have handed to the time loop. */
#include "runtime/workbench/emit/standalone.h"

#include "codegen/emit/emit.h"
#include "codegen/support/hash.h"
#include "runtime/exec/cuda/gpu.h"
#include "runtime/exec/host/host.h"
#include "runtime/workbench/emit/pack.h"
#include "runtime/workbench/emit/result_list.h"
#include "runtime/workbench/emit/sources.h"

typedef struct {
    ws_plan *plan;
    ws_engine *host; /* holds the coefficients and the initial fields, for either target */
    ws_parcel parcel;
    ws_kit_plan kit;
    ws_gpu_code gpu_code;
    uint64_t kernels;
} emission;

static bool add_kernels(emission *e, ws_error *error) {
    ws_plan *plan = e->plan;
    bool cuda = plan->backend == WS_CUDA;
    ws_text *source = ws_parcel_add(&e->parcel, cuda ? "kernels.cu" : "kernels.c");
    if (!(cuda ? ws_emit_cuda(plan->program, &plan->layout, &plan->schedule, source, error)
               : ws_emit_c_noting(plan->program, &plan->layout, &plan->schedule, source, error)))
        return false;
    e->kernels = ws_hash_text(WS_HASH_START, ws_text_string(source));
    e->kit.gpu_code = cuda ? &e->gpu_code : NULL;
    return !cuda || ws_plan_launches(plan->program, &plan->layout, &plan->schedule, &e->gpu_code) ||
           ws_out_of_memory(error);
}

static bool add_coefficients(emission *e, const ws_model *model, ws_error *error) {
    ws_plan *plan = e->plan;
    ws_host *host = ws_open_host(&plan->descriptor, &(ws_schedule){.kind = WS_PLAIN}, plan->report.threads);
    if (!host) return ws_out_of_memory(error);
    e->host = plan->engine = &host->engine;
    if (!ws_install_model(plan, model, error)) return false;
    ws_parcel_add_array(&e->parcel, "inputs/" WS_KIT_COEFFICIENTS,
                        &(ws_array){.rank = 1,
                                    .shape = {(size_t)plan->descriptor.pool_size[WS_POOL_SHARED]},
                                    .type = plan->descriptor.type,
                                    .data = e->host->shared});
    return true;
}

static bool add_initial_field(emission *e, ws_flight *flight, ws_kit_field *field, ws_error *error) {
    const ws_plan *plan = e->plan;
    ws_arena *arena = &e->parcel.arena;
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
    ws_parcel_add_array(&e->parcel, ws_arena_format(arena, "inputs/%s", field->initial), &values);
    return true;
}

static bool add_fields(emission *e, ws_error *error) {
    const ws_program *program = e->plan->program;
    ws_kit_field *fields = WS_NEW(&e->parcel.arena, ws_kit_field, program->equations->field_count);
    ws_flight flight = {0};
    bool ok = fields || ws_out_of_memory(error);
    e->kit.fields = fields;
    for (int f = 0; ok && f < program->equations->field_count; f++) {
        if (program->variable_of[f] < 0) continue;
        ws_kit_field *field = &fields[e->kit.field_count++];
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
        const char *name = ws_arena_format(&e->parcel.arena, "inputs/" WS_KIT_SHOT, shot);
        if (ok)
            ws_pack_shot(&points, &e->plan->descriptor, job->total_steps, e->kernels,
                         ws_parcel_add(&e->parcel, name));
        ws_arena_free(&arena);
    }
    return ok;
}

static bool add_plan(emission *e, ws_error *error) {
    const ws_plan *plan = e->plan;
    ws_kit_plan *kit = &e->kit;
    kit->descriptor = plan->descriptor;
    kit->job = plan->job;
    kit->job.find_points = NULL;
    kit->job.set_initial = NULL;
    kit->job.context = NULL;
    kit->schedule = plan->schedule;
    if (!ws_list_kit_results(plan->problem, plan, &e->parcel.arena, &kit->results, error)) return false;
    ws_pack_plan(kit, plan->program->equations->material_count, e->kernels,
                 ws_parcel_add(&e->parcel, "inputs/" WS_KIT_PLAN));
    return true;
}

bool ws_emit_folder(const ws_problem *problem, const ws_settings *settings, const char *path,
                    ws_error *error) {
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
    if (ok) ws_add_standalone_sources(e.plan, &e.kit, e.kernels, &e.parcel);
    ok = ok && ws_deliver_parcel(&e.parcel, path, error);
    ws_parcel_free(&e.parcel);
    ws_plan_free(e.plan);
    return ok;
}

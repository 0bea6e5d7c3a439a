/* From a problem to a plan, in order. */
#include "codegen/emit/emit.h"
#include "codegen/ir/staggering.h"
#include "runtime/exec/host/host.h"
#include "runtime/plan/flatten.h"
#include "runtime/plan/model/audit.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void tell(void (*listener)(void *, const char *), void *context, ws_place place, const char *format,
                 va_list arguments) {
    if (!listener) return;
    ws_error message;
    char words[sizeof message.message];
    vsnprintf(words, sizeof words, format, arguments);
    ws_error_set(&message, WS_OK, place, "%s", words);
    listener(context, message.message);
}

void ws_warn(const ws_plan *plan, ws_place place, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tell(plan->settings.observer.warning, plan->settings.observer.context, place, format, arguments);
    va_end(arguments);
}

void ws_note(const ws_observer *observer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tell(observer->note, observer->context, WS_NOWHERE, format, arguments);
    va_end(arguments);
}

static ws_compile_options usage_of(const ws_problem *problem) {
    ws_compile_options usage = {.records = problem->record,
                                .views = problem->snapshots.quantities,
                                .record_count = problem->record_count,
                                .view_count = problem->snapshots.count,
                                .in_parts = problem->slab != NULL};
    for (int m = 0; m < problem->equations->material_count; m++)
        usage.varies[m] = problem->model[m].fetch != NULL;
    for (int f = 0; f < problem->equations->field_count; f++)
        usage.has_initial[f] = problem->initial[f].fetch || problem->initial[f].constant != 0;
    for (int k = 0; k < problem->final_count; k++) usage.is_saved[problem->final[k]] = true;
    for (const ws_shot *shot = problem->shots; shot < problem->shots + problem->shot_count; shot++)
        for (const ws_source *source = shot->sources; source < shot->sources + shot->source_count; source++)
            for (int t = 0; t < source->term_count; t++) usage.has_source[source->terms[t].field] = true;
    return usage;
}

/* Only on a machine without GPUs does `auto` take the processor in silence. */
static bool choose_gpu(ws_plan *plan, bool needs_device, ws_error *error) {
    ws_settings *settings = &plan->settings;
    bool any = settings->device == WS_ANY_GPU, ok = true;
    ws_text reasons = {0};
    plan->cuda = ws_choose_gpu(&settings->device, &plan->gpu, &reasons);
    if (any && settings->device > 0) settings->on_gpu = (ws_gpu_inputs){0}; /* they lie on GPU 0 */
    const char *why = ws_text_string(&reasons);
    if (needs_device && !plan->cuda && settings->backend == WS_CUDA)
        ok = ws_input_error(error, WS_NOWHERE, "no GPU can be used: %s. Try --backend cpu", why);
    else if (needs_device && *why && (!any || ws_count_gpus()))
        ws_warn(plan, WS_NOWHERE, "running on %s instead: %s", plan->cuda ? "another GPU" : "the processor",
                why);
    ws_text_free(&reasons);
    return ok;
}

static bool choose_backend(ws_plan *plan, bool needs_device, ws_error *error) {
    static const char *const names[] = {
        [WS_CPU] = "cpu", [WS_TCC] = "tcc", [WS_CUDA] = "cuda", [WS_REFERENCE] = "reference"};
    ws_backend wanted = plan->settings.backend;
    ws_schedule_kind kind = WS_SWEEP;
    if (wanted == WS_AUTO && plan->settings.schedule &&
        !ws_parse_schedule_kind(plan->settings.schedule, &kind, error))
        return false;
    bool tries_gpu = wanted == WS_CUDA || (wanted == WS_AUTO && ws_is_gpu_schedule(kind));
    if (tries_gpu && !choose_gpu(plan, needs_device, error)) return false;
    plan->backend = wanted != WS_AUTO ? wanted : plan->cuda ? WS_CUDA : WS_CPU;
    plan->report.backend = names[plan->backend];
    plan->report.threads = plan->settings.threads > 0 ? plan->settings.threads : ws_core_count();
    plan->report.ranks = 1;
    snprintf(plan->report.device, sizeof plan->report.device, "%s",
             plan->cuda ? plan->gpu.name : ws_this_processor().name);
    return true;
}

static const ws_recipe *make_recipes(ws_plan *plan, const ws_output *outputs, int count) {
    ws_recipe *recipes = WS_NEW(&plan->arena, ws_recipe, count);
    for (int k = 0; recipes && k < count; k++) {
        recipes[k] = (ws_recipe){&plan->program->channels[outputs[k].channels.first],
                                 outputs[k].channels.first,
                                 outputs[k].channels.count,
                                 {0}};
        if (!ws_flatten(&plan->program->graph, &outputs[k].value, 1, &plan->arena, &recipes[k].formula))
            return NULL;
    }
    return recipes;
}

static bool outline_job(ws_plan *plan, ws_error *error) {
    const ws_problem *problem = plan->problem;
    const ws_program *program = plan->program;
    int *finals = WS_NEW(&plan->arena, int, problem->final_count);
    ws_job *job = &plan->job;
    *job = (ws_job){.dimensions = problem->equations->dimensions,
                    .dt = problem->time.dt,
                    .cells = 1,
                    .parameters = plan->parameters,
                    .shot_count = problem->shot_count,
                    .records = make_recipes(plan, program->records, program->record_count),
                    .record_count = program->record_count,
                    .views = make_recipes(plan, program->views, program->view_count),
                    .view_count = program->view_count,
                    .finals = finals,
                    .final_count = problem->final_count,
                    .find_points = ws_find_points,
                    .set_initial = ws_write_initial,
                    .context = plan};
    if (!finals || !job->records || !job->views) return ws_out_of_memory(error);
    for (int k = 0; k < problem->final_count; k++) finals[k] = program->variable_of[problem->final[k]];
    for (int axis = 0; axis < WS_AXES; axis++) {
        const ws_extent *extent = &program->extents[axis];
        job->grid_start[axis] = extent->grid_start;
        job->grid_size[axis] = problem->scheme.grid.size[axis];
        for (int side = 0; side < 2; side++)
            job->absorbs[axis][side] = program->scheme.sides[axis][side].kind == WS_SIDE_ABSORB;
        job->cells *= extent->wall[WS_HIGH] - extent->wall[WS_LOW] + 1;
    }
    plan->report.cells = job->cells;
    return true;
}

static bool compile(ws_plan *plan, const ws_scheme *scheme, ws_error *error) {
    const ws_problem *problem = plan->problem;
    plan->usage = usage_of(problem);
    plan->usage.differentiated = plan->settings.differentiated;
    if (!(plan->program = ws_compile(problem->equations, scheme, &plan->usage, error))) return false;
    if (!ws_lay_out(plan->program, plan->backend == WS_CUDA, &plan->layout)) {
        const int *size = problem->scheme.grid.size;
        return ws_input_error(error, problem->place, "a grid of %.3g cells needs more than 1e8 GB of memory",
                              (double)size[0] * size[1] * size[2]);
    }
    return (ws_describe_anatomy(plan->program, &plan->layout, &plan->descriptor) ||
            ws_out_of_memory(error)) &&
           outline_job(plan, error) && ws_prepare_formulas(plan, error);
}

/* Before the model is read, which for too large a grid could take long. */
static bool check_room(ws_plan *plan, ws_error *error) {
    ws_schedule plainest = ws_default_schedule(plan, plan->backend == WS_CUDA ? WS_SWEEP : WS_PLAIN);
    return ws_check_schedule(plan, &plainest, error);
}

ws_plan *ws_begin_plan(const ws_problem *problem, const ws_settings *settings, bool needs_device,
                       ws_error *error) {
    ws_plan *plan = calloc(1, sizeof *plan);
    if (!plan) {
        (void)ws_out_of_memory(error);
        return NULL;
    }
    plan->problem = problem;
    plan->settings = *settings;
    plan->started = ws_now();
    if (settings->schedule) plan->settings.schedule = ws_arena_format(&plan->arena, "%s", settings->schedule);
    if (choose_backend(plan, needs_device, error) && compile(plan, &problem->scheme, error) &&
        (problem->slab || ws_check_points(plan, error)) && (!needs_device || check_room(plan, error)))
        return plan;
    ws_plan_free(plan);
    return NULL;
}

/* Whether layers must damp is known only with the model and the step. Where none does, none pays for it. */
static bool compile_damping(ws_plan *plan, ws_error *error) {
    ws_scheme scheme = plan->problem->scheme;
    memcpy(scheme.sides, plan->sides, sizeof scheme.sides);
    bool same = ws_late_step(&scheme) == plan->descriptor.late_step;
    for (int k = 0; k < 2 * WS_AXES; k++)
        same &= ws_damps_fields(&scheme.sides[k / 2][k % 2]) ==
                ws_damps_fields(&plan->program->scheme.sides[k / 2][k % 2]);
    if (same) return true;
    if (plan->engine) plan->engine->close(plan->engine);
    plan->engine = NULL;
    ws_program_free(plan->program);
    plan->formulas = (ws_model_formulas){0};
    return compile(plan, &scheme, error) && ws_plan_time(plan, error) && ws_tune_layers(plan, error);
}

bool ws_settle_plan(ws_plan *plan, const ws_model *model, ws_error *error) {
    if ((!plan->problem->slab && !ws_survey_model(plan, model, &plan->facts, error)) ||
        !ws_plan_time(plan, error) || !ws_find_frequency(plan, error) || !ws_tune_layers(plan, error) ||
        !compile_damping(plan, error))
        return false;
    ws_check_resolution(plan);
    return ws_choose_schedule(plan, error);
}

ws_engine *ws_open_engine(ws_plan *plan, const ws_schedule *schedule, ws_error *error) {
    ws_text audit = {0};
    if (plan->settings.reloads && plan->backend == WS_CPU && ws_model_varies(plan))
        ws_write_audit_in_c(plan, &audit);
    ws_engine_request request = {plan->program,
                                 &plan->layout,
                                 &plan->descriptor,
                                 *schedule,
                                 plan->report.threads,
                                 plan->settings.device,
                                 &plan->settings.observer,
                                 audit.failed ? NULL : audit.data};
    double start = ws_now();
    ws_engine *engine = plan->backend == WS_CUDA ? ws_open_cuda(&request, error)
                        : plan->backend == WS_REFERENCE
                            ? ws_open_reference(&request, error)
                            : ws_open_cpu(&request, plan->backend == WS_CPU, error);
    plan->report.seconds.compile += ws_now() - start;
    ws_text_free(&audit);
    return engine;
}

bool ws_install_model(ws_plan *plan, const ws_model *model, ws_error *error) {
    return ws_write_coefficients(plan, plan->engine, model, NULL, error) &&
           ws_weigh_sources(plan, model, error);
}

static void name_backend(ws_plan *plan) {
    if (plan->backend == WS_CPU && !ws_is_optimising(plan->engine)) plan->report.backend = "tcc";
}

ws_plan *ws_create_plan(const ws_problem *problem, const ws_settings *settings, ws_model *model,
                        ws_error *error) {
    ws_plan *plan = ws_begin_plan(problem, settings, true, error);
    if (!plan) return NULL;
    /* The processor's usual kernels serve most schedules, so their compiler can work while the model is read.
     */
    ws_schedule usual = ws_default_schedule(plan, WS_PLAIN);
    bool ok = (plan->backend == WS_CUDA || (plan->engine = ws_open_engine(plan, &usual, error))) &&
              ws_fetch_model(plan, model, error) && ws_settle_plan(plan, model, error);
    if (ok && plan->engine && plan->engine->on_host && !ws_share_c_kernels(&usual, &plan->schedule)) {
        plan->engine->close(plan->engine);
        plan->engine = NULL;
    }
    ok = ok && (plan->engine || (plan->engine = ws_open_engine(plan, &plan->schedule, error))) &&
         ws_install_model(plan, model, error) && (!ws_audits_on_gpu(plan) || ws_open_gpu_audit(plan, error));
    if (!ok) {
        ws_plan_free(plan);
        return NULL;
    }
    plan->engine->schedule = plan->schedule;
    name_backend(plan);
    plan->report.seconds.setup = ws_now() - plan->started - plan->report.seconds.compile;
    return plan;
}

ws_plan *ws_plan_create(const ws_problem *problem, const ws_settings *settings, ws_error *error) {
    if (ws_has_aperture(problem)) return ws_plan_apertures(problem, settings, error);
    ws_model model = {0};
    ws_plan *plan = ws_create_plan(problem, settings, &model, error);
    ws_release_model(&model);
    return plan;
}

void ws_report_times(ws_plan *plan, ws_job_times times) {
    plan->report.seconds.stepping = times.stepping;
    plan->report.seconds.first_step = times.first_step_at > 0 ? times.first_step_at - plan->started : 0;
    name_backend(plan);
}

bool ws_plan_run(ws_plan *plan, const ws_sink *sink, ws_error *error) {
    if (plan->aperture) return ws_run_apertures(plan, sink, error);
    ws_job_times times;
    plan->engine->error.status = WS_OK;
    bool ok = ws_run_job(&plan->job, plan->engine, sink, &plan->settings.observer, &times, error);
    ws_report_times(plan, times);
    return ok;
}

const ws_report *ws_plan_report(const ws_plan *plan) { return &plan->report; }

ws_position ws_plan_position(const ws_plan *plan, ws_quantity quantity) {
    ws_staggering staggering = {.equations = plan->program->equations, .graph = &plan->program->graph};
    ws_position position = ws_quantity_position(&staggering, quantity);
    ws_staggering_free(&staggering);
    return position;
}

void ws_plan_free(ws_plan *plan) {
    if (!plan) return;
    ws_free_aperture(plan->aperture);
    ws_close_gpu_audit(plan);
    if (plan->engine) plan->engine->close(plan->engine);
    ws_release_gpu(plan->cuda);
    ws_program_free(plan->program);
    ws_arena_free(&plan->source_arena);
    ws_arena_free(&plan->arena);
    free(plan);
}

bool ws_emit_kernels(const ws_problem *problem, const ws_settings *settings, ws_text *source,
                     ws_error *error) {
    ws_plan *plan = ws_begin_plan(problem, settings, false, error);
    ws_model model = {0};
    bool ok = plan && ws_fetch_model(plan, &model, error) && ws_settle_plan(plan, &model, error) &&
              (plan->backend == WS_CUDA
                   ? ws_emit_cuda(plan->program, &plan->layout, &plan->schedule, source, error)
                   : ws_emit_c_noting(plan->program, &plan->layout, &plan->schedule, source, error));
    ws_release_model(&model);
    ws_plan_free(plan);
    return ok;
}

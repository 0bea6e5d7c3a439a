/* Takes a described simulation through planning and running, for the C API and for sim:run alike. */
#include "dsl/api/handle.h"
#include "dsl/api/operations/keys.h"
#include "dsl/lua/binding/interpreter.h"
#include "runtime/inversion/derivatives/gauge.h"
#include "runtime/io/io.h"

#include <string.h>

static void on_note(void *data, const char *message) {
    const wavesmith_callbacks *callbacks = &((wavesmith *)data)->callbacks;
    if (callbacks->note && wavesmith_mpi_rank(data) == 0) callbacks->note(callbacks->context, message);
}

static void on_warning(void *data, const char *message) {
    const wavesmith_callbacks *callbacks = &((wavesmith *)data)->callbacks;
    if (callbacks->warning && wavesmith_mpi_rank(data) == 0) callbacks->warning(callbacks->context, message);
}

static bool on_progress(void *data, double done, double total) {
    wavesmith *w = data;
    return !w->stopping && (!w->callbacks.progress || wavesmith_mpi_rank(w) > 0 ||
                            w->callbacks.progress(w->callbacks.context, done, total));
}

ws_observer ws_observer_of(wavesmith *w) {
    return (ws_observer){.note = on_note, .warning = on_warning, .progress = on_progress, .context = w};
}

void ws_context_keep_report(ws_context *context, const ws_plan *plan) {
    const ws_report *report = &context->last_report;
    context->last_report = *ws_plan_report(plan);
    context->report = (wavesmith_report){.backend = report->backend,
                                         .schedule = report->schedule,
                                         .device = report->device,
                                         .threads = report->threads,
                                         .shots = context->problem.shot_count,
                                         .steps = report->steps,
                                         .samples = report->samples,
                                         .dt = report->dt,
                                         .sample = report->sample,
                                         .stable_dt = report->stable_dt,
                                         .cells = report->cells,
                                         .compile_seconds = report->seconds.compile,
                                         .stepping_seconds = report->seconds.stepping};
}

bool ws_context_plan(wavesmith *w, ws_context *context, const ws_user_settings *settings, ws_error *error) {
    ws_settings plan_settings = ws_settings_for_plan(settings, ws_observer_of(w));
    plan_settings.reloads = w->bound;
    if (w->bound && !ws_is_split(&plan_settings)) plan_settings.on_gpu = ws_bound_on_gpu(w);
    ws_folder_options folder = ws_settings_for_folder(settings, ws_observer_of(w));
    bool in_slabs = ws_is_split(&plan_settings) && plan_settings.split == WS_SPLIT_DOMAIN;
    if (folder.path && !context->model_summary && !in_slabs && ws_is_lead_rank(settings))
        context->model_summary = ws_model_summary_attach(&context->problem, !folder.no_pictures);
    if (!ws_is_split(&plan_settings))
        context->plan = ws_plan_create(&context->problem, &plan_settings, error);
    else if ((context->split = ws_plan_split(&context->problem, &plan_settings, error)))
        context->plan = ws_plan_of_split(context->split);
    else
        ws_abort_ranks(settings->communicator, error);
    if (context->plan) ws_context_keep_report(context, context->plan);
    return context->plan;
}

bool ws_context_reload(ws_context *context, ws_error *error) {
    return context->split ? ws_reload_split(context->split, error) : ws_plan_reload(context->plan, error);
}

const ws_write_policy *ws_context_policy(wavesmith *w, ws_context *context,
                                         const ws_user_settings *settings) {
    ws_write_policy *policy = &context->policy;
    ws_free_inputs(policy);
    policy->overwrite = settings->overwrite;
    for (int k = 0; k < context->record.input_count; k++)
        ws_add_data_input(policy, context->record.inputs[k]);
    ws_lua_add_inputs(w, policy);
    for (int shot = 0; settings->continue_from && shot < context->problem.shot_count; shot++)
        ws_add_input(policy, ws_path_format("%s/%s", settings->continue_from, ws_state_name(shot).text).text);
    return policy;
}

bool ws_context_open_outputs(wavesmith *w, ws_context *context, const ws_user_settings *settings,
                             ws_error *error) {
    ws_results_free(&context->results);
    if (!ws_check_settings(settings, WS_OPERATION_RUN, error)) return false;
    ws_folder_options options = ws_settings_for_folder(settings, ws_observer_of(w));
    const uint32_t *checksums = context->split ? ws_checksums_of_split(context->split) : NULL;
    if (checksums && !context->model_summary &&
        !(context->model_summary = ws_model_summary_create(&context->problem, false)))
        return ws_out_of_memory(error);
    if (checksums) ws_model_summary_set_checksums(context->model_summary, checksums);
    if (!ws_is_lead_rank(settings)) options.path = NULL;
    options.command = "run";
    if (options.path) options.policy = ws_context_policy(w, context, settings);
    options.model_summary = context->model_summary;
    options.vtk = context->vtk;
    options.animation = context->animation;
    if (options.path &&
        !(context->folder = ws_folder_open(&context->problem, context->plan, &options, error)))
        return false;
    context->sink = context->folder ? *ws_folder_sink(context->folder) : (ws_sink){0};
    return !ws_keeps_results(settings) ||
           ws_results_collect(&context->results, &context->problem, ws_plan_report(context->plan),
                              &context->sink, error);
}

static void close_outputs(ws_context *context) {
    ws_close_stepper(context->stepper);
    ws_folder_close(context->folder);
    context->stepper = NULL;
    context->folder = NULL;
}

bool ws_context_close_outputs(wavesmith *w, ws_context *context, bool ok, ws_error *error) {
    ws_context_keep_report(context, context->plan);
    if (context->folder) ws_lua_add_inputs(w, &context->policy);
    context->record.total_seconds = ws_now() - w->busy_since;
    ok = ok && (!context->folder || ws_folder_finish(context->folder, &context->record, error));
    close_outputs(context);
    if (!ok) ws_results_free(&context->results);
    return ok;
}

bool ws_context_run(wavesmith *w, ws_context *context, const ws_user_settings *settings, ws_error *error) {
    bool ok = ws_context_open_outputs(w, context, settings, error) &&
              (context->split ? ws_run_split(context->split, &context->sink, error) &&
                                    ws_results_share(&context->results, settings->communicator, error)
                              : ws_plan_run(context->plan, &context->sink, error));
    ok = ws_context_close_outputs(w, context, ok, error) &&
         (!context->split || ws_barrier(settings->communicator, error));
    if (!ok && context->split) ws_abort_ranks(settings->communicator, error);
    return ok;
}

void ws_context_rewind(ws_context *context) {
    if (context->stepper) ws_results_free(&context->results);
    close_outputs(context);
}

void ws_context_drop_plans(ws_context *context) {
    ws_context_rewind(context);
    if (context->plan) {
        ws_copy_tuning(context->plan, &context->problem);
        context->problem.time.dt = context->report.dt;
    }
    if (context->keys) ws_close_derivatives(context->keys->derivatives);
    if (context->keys) context->keys->derivatives = NULL;
    if (!context->split) ws_plan_free(context->plan);
    ws_free_split(context->split);
    context->plan = NULL;
    context->split = NULL;
}

void ws_context_clear(wavesmith *w, ws_context *context) {
    ws_context_drop_plans(context);
    ws_results_free(&context->results);
    ws_model_summary_free(context->model_summary);
    ws_free_inputs(&context->policy);
    ws_graph_free(&context->equations.graph);
    ws_arena_free(&context->arena);
    ws_lua_release(w, &context->description);
    memset(context, 0, sizeof *context);
}

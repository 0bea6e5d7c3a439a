/* Takes a problem through planning and running, for the C API and for sim:run alike. */
#include "dsl/api/handle.h"
#include "dsl/api/operations/keys.h"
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

bool ws_context_describe_script(wavesmith *w, ws_context *context, ws_error *error) {
    if (context->source == w->problem && w->owns_problem) return true;
    ws_value *list = ws_new_table(&context->storage);
    if (!list) return ws_out_of_memory(error);
    if (!ws_describe_script(w->interpreter, list, error)) return false;
    const ws_value *options = list->items[1];
    ws_named_text *texts = WS_NEW(&context->storage.arena, ws_named_text, options->count);
    if (!texts) return ws_out_of_memory(error);
    for (size_t k = 0; k < options->count; k++)
        texts[k] = (ws_named_text){options->items[k]->key, options->items[k]->text};
    context->record.script = list->items[0]->text;
    context->record.options = texts;
    context->record.option_count = (int)options->count;
    return true;
}

bool ws_samples_follow_model(const ws_problem *problem) {
    return problem->time.dt == 0 && problem->time.sample == 0 && problem->equations->form != WS_FORM_NEXT;
}

double ws_sample_of(const wavesmith *w) {
    return w->context->report.backend ? w->context->report.sample : w->kept_sample;
}

bool ws_context_open(wavesmith *w, ws_context *context, wavesmith_problem *source,
                     const ws_user_settings *settings, ws_value *call, ws_error *error) {
    ws_observer observer = ws_observer_of(w);
    context->source = source;
    context->problem = ws_problem_to_plan(source, &observer);
    context->problem.segment = &context->segment;
    ws_time *time = &context->problem.time;
    if (context == w->context && w->kept_sample > 0 && !(settings->dt > 0) &&
        ws_samples_follow_model(&context->problem)) {
        time->sample = w->kept_sample;
        if (time->by_steps) time->duration = time->steps * time->sample;
        time->by_steps = false;
    }
    return ws_use_bound_arrays(w, context, error) && ws_adjust_survey(w, context, settings, error) &&
           ws_read_operation_keys(context, call, error) && ws_context_describe_script(w, context, error);
}

bool ws_context_compare_ranks(ws_context *context, const ws_user_settings *settings, ws_error *error) {
    if (!ws_uses_ranks(settings)) return true;
    uint64_t own = ws_hash_problem(context->source, &(bool){false}), first = own;
    if (!ws_broadcast(settings->communicator, 0, &first, sizeof first, error)) return false;
    if (own == first) return ws_barrier(settings->communicator, error);
    ws_error_set(
        error, WS_BAD_INPUT, context->problem.place,
        "this is not rank 0's simulation: its shots, model or equations differ; give every rank the same "
        "script, options, files and math.randomseed");
    ws_abort_ranks(settings->communicator, error);
    return false;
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

/* A state of the first release goes on with the steps that it was made with. */
static void adopt_saved_step(wavesmith *w, ws_time *time, const char *folder) {
    ws_auto_mapping state = {0};
    if (!ws_map_file(ws_path_format("%s/%s", folder, ws_state_name(0).text).text, &state, &(ws_error){0}))
        return;
    double dt = ws_step_of_first_release(state.bytes, state.size);
    if (dt == 0) return;
    if (!(time->dt > 0)) time->dt = dt;
    if (time->dispersion == WS_REMOVE_IF_LINEAR) time->dispersion = WS_KEEP_DISPERSION;
    on_note(w, "the saved state is from release 0.1.0, so its fields are carried over; surfaces, interfaces "
               "and absorbing layers are treated otherwise from there on");
}

static bool check_one_model(const ws_context *context, const ws_user_settings *settings, ws_error *error) {
    return !settings->out || !ws_has_shot_models(&context->problem) ||
           ws_input_error(error, WS_NOWHERE,
                          "an out folder describes one model, but an array is bound for each shot");
}

bool ws_context_plan(wavesmith *w, ws_context *context, const ws_user_settings *settings, ws_error *error) {
    if (settings->continue_from) adopt_saved_step(w, &context->problem.time, settings->continue_from);
    if (!check_one_model(context, settings, error) || !ws_context_compare_ranks(context, settings, error))
        return false;
    ws_settings plan_settings = ws_settings_for_plan(settings, ws_observer_of(w));
    plan_settings.reloads = w->bound;
    plan_settings.compares_contacts = !context->holds_contacts && !ws_uses_ranks(settings);
    plan_settings.allocator = &w->allocator;
    ws_folder_options folder = ws_settings_for_folder(settings, ws_observer_of(w));
    plan_settings.takes_shot_models = true;
    bool in_slabs = ws_is_split(&plan_settings) && plan_settings.split == WS_SPLIT_DOMAIN;
    if (folder.path && !context->model_summary && !in_slabs && ws_is_lead_rank(settings))
        context->model_summary = ws_model_summary_attach(&context->problem, !folder.no_pictures);
    context->plan = ws_plan_create(&context->problem, &plan_settings, error);
    if (!context->plan && ws_uses_ranks(settings)) ws_abort_ranks(settings->communicator, error);
    if (context->plan) ws_context_keep_report(context, context->plan);
    return context->plan;
}

static void add_files(ws_write_policy *policy, const ws_value *files) {
    for (size_t k = 0; files && k < files->count; k++) ws_add_data_input(policy, files->items[k]->text);
}

void ws_context_add_inputs(wavesmith *w, ws_context *context) {
    if (!context->record.script) return;
    ws_tree scratch = {0};
    ws_value *list = ws_new_table(&scratch);
    ws_error error;
    if (list && ws_describe_script(w->interpreter, list, &error))
        add_files(&context->policy, list->items[2]);
    else
        context->policy.out_of_memory = true;
    ws_free_tree(&scratch);
}

const ws_write_policy *ws_context_policy(wavesmith *w, ws_context *context,
                                         const ws_user_settings *settings) {
    ws_write_policy *policy = &context->policy;
    ws_free_inputs(policy);
    policy->overwrite = settings->overwrite;
    if (context->source) add_files(policy, context->source->tree.files);
    add_files(policy, context->storage.files);
    ws_context_add_inputs(w, context);
    for (int shot = 0; settings->continue_from && shot < context->problem.shot_count; shot++)
        ws_add_input(policy, ws_path_format("%s/%s", settings->continue_from, ws_state_name(shot).text).text);
    return policy;
}

bool ws_context_open_outputs(wavesmith *w, ws_context *context, const ws_user_settings *settings,
                             ws_error *error) {
    ws_results_free(&context->results);
    if (!ws_check_settings(settings, WS_OPERATION_RUN, error)) return false;
    ws_folder_options options = ws_settings_for_folder(settings, ws_observer_of(w));
    if (!check_one_model(context, settings, error)) return false;
    const uint32_t *checksums = ws_model_checksums(context->plan);
    if (checksums && !context->model_summary &&
        !(context->model_summary = ws_model_summary_create(&context->problem, false)))
        return ws_out_of_memory(error);
    if (checksums) ws_model_summary_set_checksums(context->model_summary, checksums);
    if (!ws_is_lead_rank(settings)) options.path = NULL;
    options.command = "run";
    if (options.path) options.policy = ws_context_policy(w, context, settings);
    options.model_summary = context->model_summary;
    options.vtk = context->source->vtk;
    options.animation = context->source->animation;
    if (options.path &&
        !(context->folder = ws_folder_open(&context->problem, context->plan, &options, error)))
        return false;
    context->sink = context->folder ? *ws_folder_sink(context->folder) : (ws_sink){0};
    /* A caller that lends arrays on the GPU will want the traces there too. */
    if (w->gpu && !context->folder) context->results.gpu = ws_gpu_of_plan(context->plan);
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
    if (context->folder) ws_context_add_inputs(w, context);
    context->record.total_seconds = ws_now() - w->busy_since;
    ok = ok && (!context->folder || ws_folder_finish(context->folder, &context->record, error));
    close_outputs(context);
    if (!ok) ws_results_free(&context->results);
    return ok;
}

bool ws_context_run(wavesmith *w, ws_context *context, const ws_user_settings *settings, ws_error *error) {
    ws_communicator *ranks = ws_uses_ranks(settings) ? settings->communicator : NULL;
    bool ok = (context == w->context ? ws_start_segment(w, context->plan, false, error)
                                     : ws_check_whole_run(w, error)) &&
              ws_context_open_outputs(w, context, settings, error) &&
              (!context->segment.end || ws_add_state_result(w, context->plan, false, error)) &&
              ws_forward(context->plan, &context->sink, NULL, error) &&
              (!ranks || ws_results_share(&context->results, ranks, error));
    ok = ws_context_close_outputs(w, context, ok, error) && (!ranks || ws_barrier(ranks, error));
    if (!ok && ranks) ws_abort_ranks(ranks, error);
    return ok;
}

void ws_context_rewind(ws_context *context) {
    if (context->stepper) ws_results_free(&context->results);
    close_outputs(context);
}

void ws_context_drop_plans(ws_context *context) {
    ws_context_rewind(context);
    ws_results_detach(&context->results);
    if (context->plan) {
        ws_fix_discretisation(context->plan, &context->problem);
        context->problem.time.dt = context->report.dt;
    }
    if (!context->holds_contacts) {
        context->problem.scheme.has_chosen_contacts = false;
        context->problem.scheme.contacts = (ws_contacts){0};
    }
    if (context->keys) ws_close_derivatives(context->keys->derivatives);
    if (context->keys) context->keys->derivatives = NULL;
    ws_plan_free(context->plan);
    context->plan = NULL;
}

void ws_context_clear(ws_context *context) {
    ws_results_free(&context->results);
    ws_context_drop_plans(context);
    ws_model_summary_free(context->model_summary);
    ws_free_inputs(&context->policy);
    ws_free_tree(&context->storage);
    ws_arena_free(&context->survey.arena);
    free(context->survey.shots);
    memset(context, 0, sizeof *context);
}

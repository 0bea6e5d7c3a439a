/* Takes a described simulation through planning and running, for the C API and for sim:run alike. */
#include "dsl/api/handle.h"
#include "dsl/api/study/study.h"
#include "dsl/lua/binding/interpreter.h"

#include <string.h>

static void on_note(void *context, const char *message) {
    const wavesmith_callbacks *callbacks = &((wavesmith *)context)->callbacks;
    if (callbacks->note && wavesmith_mpi_rank(context) == 0) callbacks->note(callbacks->context, message);
}

static void on_warning(void *context, const char *message) {
    const wavesmith_callbacks *callbacks = &((wavesmith *)context)->callbacks;
    if (callbacks->warning && wavesmith_mpi_rank(context) == 0)
        callbacks->warning(callbacks->context, message);
}

static bool on_progress(void *context, double done, double total) {
    wavesmith *w = context;
    return !w->stopping && (!w->callbacks.progress || wavesmith_mpi_rank(w) > 0 ||
                            w->callbacks.progress(w->callbacks.context, done, total));
}

ws_observer ws_observer_of(wavesmith *w) {
    return (ws_observer){.note = on_note, .warning = on_warning, .progress = on_progress, .context = w};
}

void ws_api_job_keep_report(ws_context *job, const ws_plan *plan) {
    const ws_report *report = &job->last_report;
    job->last_report = *ws_plan_report(plan);
    job->report = (wavesmith_report){.backend = report->backend,
                                     .schedule = report->schedule,
                                     .device = report->device,
                                     .threads = report->threads,
                                     .shots = job->problem.shot_count,
                                     .steps = report->steps,
                                     .samples = report->samples,
                                     .dt = report->dt,
                                     .sample = report->sample,
                                     .stable_dt = report->stable_dt,
                                     .cells = report->cells,
                                     .compile_seconds = report->seconds.compile,
                                     .stepping_seconds = report->seconds.stepping};
}

bool ws_api_job_plan(wavesmith *w, ws_context *job, const ws_choices *choices, ws_error *error) {
    ws_settings settings = ws_choices_for_plan(choices, ws_observer_of(w));
    settings.reloads = w->bound;
    if (w->bound && !ws_is_split(&settings)) settings.on_gpu = ws_bound_on_gpu(w);
    ws_folder_options folder = ws_choices_for_folder(choices, ws_observer_of(w));
    bool in_slabs = ws_is_split(&settings) && settings.split == WS_SPLIT_DOMAIN;
    if (folder.path && !job->model_notes && !in_slabs && ws_choices_lead(choices))
        job->model_notes = ws_model_notes_attach(&job->problem, !folder.no_pictures);
    if (!ws_is_split(&settings))
        job->plan = ws_plan_create(&job->problem, &settings, error);
    else if ((job->split = ws_plan_split(&job->problem, &settings, error)))
        job->plan = ws_plan_of_split(job->split);
    else
        ws_abort_ranks(choices->communicator, error);
    if (job->plan) ws_api_job_keep_report(job, job->plan);
    return job->plan;
}

bool ws_api_job_reload(ws_context *job, ws_error *error) {
    return job->split ? ws_reload_split(job->split, error) : ws_plan_reload(job->plan, error);
}

bool ws_api_job_open_outputs(wavesmith *w, ws_context *job, const ws_choices *choices, ws_error *error) {
    ws_results_free(&job->results);
    if (!ws_choices_agree(choices, error)) return false;
    ws_folder_options options = ws_choices_for_folder(choices, ws_observer_of(w));
    const uint32_t *checksums = job->split ? ws_checksums_of_split(job->split) : NULL;
    if (checksums && !job->model_notes && !(job->model_notes = ws_model_notes_create(&job->problem, false)))
        return ws_out_of_memory(error);
    if (checksums) ws_model_notes_give(job->model_notes, checksums);
    if (!ws_choices_lead(choices)) options.path = NULL;
    options.model_notes = job->model_notes;
    options.vtk = job->vtk;
    options.animation = job->animation;
    if (options.path && !(job->folder = ws_folder_open(&job->problem, job->plan, &options, error)))
        return false;
    job->sink = job->folder ? *ws_folder_sink(job->folder) : (ws_sink){0};
    return !ws_choices_keep_results(choices) ||
           ws_results_collect(&job->results, &job->problem, ws_plan_report(job->plan), &job->sink, error);
}

static void close_outputs(ws_context *job) {
    ws_close_stepper(job->stepper);
    ws_folder_close(job->folder);
    job->stepper = NULL;
    job->folder = NULL;
}

bool ws_api_job_close_outputs(wavesmith *w, ws_context *job, bool ok, ws_error *error) {
    ws_api_job_keep_report(job, job->plan);
    job->record.command = "run";
    job->record.total_seconds = ws_now() - w->busy_since;
    ok = ok && (!job->folder || ws_folder_finish(job->folder, &job->record, error));
    close_outputs(job);
    if (!ok) ws_results_free(&job->results);
    return ok;
}

bool ws_api_job_run(wavesmith *w, ws_context *job, const ws_choices *choices, ws_error *error) {
    bool ok = ws_api_job_open_outputs(w, job, choices, error) &&
              (job->split ? ws_run_split(job->split, &job->sink, error) &&
                                ws_results_share(&job->results, choices->communicator, error)
                          : ws_plan_run(job->plan, &job->sink, error));
    ok = ws_api_job_close_outputs(w, job, ok, error) &&
         (!job->split || ws_barrier(choices->communicator, error));
    if (!ok && job->split) ws_abort_ranks(choices->communicator, error);
    return ok;
}

void ws_api_job_abandon(ws_context *job) {
    if (job->stepper) ws_results_free(&job->results);
    close_outputs(job);
}

void ws_api_job_clear(wavesmith *w, ws_context *job) {
    ws_api_job_abandon(job);
    if (job->study) ws_close_derivatives(job->study->derivatives);
    if (!job->split) ws_plan_free(job->plan);
    ws_free_split(job->split);
    ws_results_free(&job->results);
    ws_model_notes_free(job->model_notes);
    ws_graph_free(&job->equations.graph);
    ws_arena_free(&job->arena);
    ws_lua_release(w, &job->description);
    memset(job, 0, sizeof *job);
}

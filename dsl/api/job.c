/* Takes a described simulation through planning and running, for the C API and for sim:run alike. */
#include "dsl/api/handle.h"
#include "dsl/api/study/study.h"
#include "dsl/binding/interpreter.h"

#include <string.h>
#include <time.h>

double ws_seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void on_note(void *context, const char *message) {
    const wavesmith_callbacks *callbacks = &((wavesmith *)context)->callbacks;
    if (callbacks->note) callbacks->note(callbacks->context, message);
}

static void on_warning(void *context, const char *message) {
    const wavesmith_callbacks *callbacks = &((wavesmith *)context)->callbacks;
    if (callbacks->warning) callbacks->warning(callbacks->context, message);
}

static bool on_progress(void *context, double done, double total) {
    wavesmith *w = context;
    return !w->stopping &&
           (!w->callbacks.progress || w->callbacks.progress(w->callbacks.context, done, total));
}

ws_observer ws_observer_of(wavesmith *w) {
    return (ws_observer){.note = on_note, .warning = on_warning, .progress = on_progress, .context = w};
}

void ws_job_keep_report(ws_job *job, const ws_plan *plan) {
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

bool ws_job_plan(wavesmith *w, ws_job *job, const ws_choices *choices, ws_error *error) {
    ws_settings settings = ws_choices_for_plan(choices, ws_observer_of(w));
    ws_folder_options folder = ws_choices_for_folder(choices, ws_observer_of(w));
    if (folder.path && !job->model_notes)
        job->model_notes = ws_model_notes_attach(&job->problem, !folder.no_pictures);
    job->plan = ws_plan_create(&job->problem, &settings, error);
    if (job->plan) ws_job_keep_report(job, job->plan);
    return job->plan;
}

bool ws_job_reload(ws_job *job, ws_error *error) { return ws_plan_reload(job->plan, error); }

bool ws_job_open_outputs(wavesmith *w, ws_job *job, const ws_choices *choices, ws_error *error) {
    ws_results_free(&job->results);
    if (!ws_choices_agree(choices, error)) return false;
    ws_folder_options options = ws_choices_for_folder(choices, ws_observer_of(w));
    options.model_notes = job->model_notes;
    options.vtk = job->vtk;
    options.animation = job->animation;
    if (options.path && !(job->folder = ws_folder_open(&job->problem, job->plan, &options, error)))
        return false;
    job->sink = job->folder ? *ws_folder_sink(job->folder) : (ws_sink){0};
    return !ws_choices_keep_results(choices) ||
           ws_results_collect(&job->results, &job->problem, ws_plan_report(job->plan), &job->sink, error);
}

static void close_outputs(ws_job *job) {
    ws_close_stepper(job->stepper);
    ws_folder_close(job->folder);
    job->stepper = NULL;
    job->folder = NULL;
}

bool ws_job_close_outputs(wavesmith *w, ws_job *job, bool ok, ws_error *error) {
    ws_job_keep_report(job, job->plan);
    job->record.command = "run";
    job->record.total_seconds = ws_seconds_now() - w->busy_since;
    ok = ok && (!job->folder || ws_folder_finish(job->folder, &job->record, error));
    close_outputs(job);
    if (!ok) ws_results_free(&job->results);
    return ok;
}

bool ws_job_run(wavesmith *w, ws_job *job, const ws_choices *choices, ws_error *error) {
    bool ok = ws_job_open_outputs(w, job, choices, error) && ws_plan_run(job->plan, &job->sink, error);
    return ws_job_close_outputs(w, job, ok, error);
}

void ws_job_abandon(ws_job *job) {
    if (job->stepper) ws_results_free(&job->results);
    close_outputs(job);
}

void ws_job_clear(wavesmith *w, ws_job *job) {
    ws_job_abandon(job);
    if (job->study) ws_close_derivatives(job->study->derivatives);
    if (job->plan) ws_plan_free(job->plan);
    ws_results_free(&job->results);
    ws_model_notes_free(job->model_notes);
    ws_graph_free(&job->equations.graph);
    ws_arena_free(&job->arena);
    ws_lua_release(w, &job->description);
    memset(job, 0, sizeof *job);
}

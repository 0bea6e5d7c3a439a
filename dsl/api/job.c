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

bool ws_job_run(wavesmith *w, ws_job *job, const ws_choices *choices, ws_error *error) {
    ws_results_free(&job->results);
    if (!ws_choices_agree(choices, error)) return false;
    ws_folder_options options = ws_choices_for_folder(choices, ws_observer_of(w));
    options.model_notes = job->model_notes;
    options.vtk = job->vtk;
    options.animation = job->animation;
    ws_folder *folder = options.path ? ws_folder_open(&job->problem, job->plan, &options, error) : NULL;
    if (options.path && !folder) return false;

    ws_sink sink = folder ? *ws_folder_sink(folder) : (ws_sink){0};
    bool ok = !ws_choices_keep_results(choices) ||
              ws_results_collect(&job->results, &job->problem, ws_plan_report(job->plan), &sink, error);
    ok = ok && ws_plan_run(job->plan, &sink, error);
    ws_job_keep_report(job, job->plan);
    job->record.command = "run";
    job->record.total_seconds = ws_seconds_now() - w->busy_since;
    ok = ok && (!folder || ws_folder_finish(folder, &job->record, error));
    ws_folder_close(folder);
    if (!ok) ws_results_free(&job->results);
    return ok;
}

void ws_job_clear(wavesmith *w, ws_job *job) {
    if (job->study) ws_close_derivatives(job->study->derivatives);
    if (job->plan) ws_plan_free(job->plan);
    ws_results_free(&job->results);
    ws_model_notes_free(job->model_notes);
    ws_graph_free(&job->equations.graph);
    ws_arena_free(&job->arena);
    ws_lua_release(w, &job->description);
    memset(job, 0, sizeof *job);
}

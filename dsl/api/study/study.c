#include "dsl/api/study/task.h"
#include "runtime/inversion/derivatives/gauge.h"

#include <stdlib.h>
#include <string.h>

const char *const ws_task_names[] = {"gradient", "born", "hessian", "migrate", "invert", NULL};

static void on_note(void *context, const char *message) {
    wavesmith *w = ((ws_task *)context)->w;
    ws_observer_of(w).note(w, message);
}

static void on_warning(void *context, const char *message) {
    const ws_task *task = context;
    if (!task->muted) ws_observer_of(task->w).warning(task->w, message);
}

static bool on_progress(void *context, double done, double total) {
    wavesmith *w = ((ws_task *)context)->w;
    return ws_observer_of(w).progress(w, done, total);
}

static ws_derivatives *open_derivatives(const ws_task *task, const ws_problem *problem, ws_observer observer,
                                        ws_error *error) {
    ws_settings settings = ws_choices_for_plan(task->choices, observer);
    settings.split = task->split;
    return ws_open_derivatives(problem, &settings, &task->portion, &task->by, &task->options, error);
}

/* Runs and derivatives of one job share dt and the layers, whichever came first. */
static bool keep_derivatives(ws_task *task, ws_error *error) {
    ws_study *study = task->study;
    ws_context *job = task->job;
    bool same =
        memcmp(&study->by, &task->by, sizeof task->by) == 0 &&
        study->options.memory == task->options.memory && study->options.every == task->options.every &&
        study->options.compressed == task->options.compressed &&
        (study->options.traces_only == task->options.traces_only || task->kind == WS_TASK_BORN) &&
        study->cuts.count == task->portion.cuts.count && study->cuts.halo == task->portion.cuts.halo &&
        study->cuts.low_layer == task->portion.cuts.low_layer &&
        study->cuts.high_layer == task->portion.cuts.high_layer;
    if (!study->derivatives || !same) {
        ws_close_derivatives(study->derivatives);
        if (job->plan) ws_copy_tuning(job->plan, &job->problem);
        study->by = task->by;
        study->options = task->options;
        study->cuts = task->portion.cuts;
        study->derivatives = open_derivatives(task, &job->problem, ws_observer_of(task->w), error);
        if (!study->derivatives) return false;
        ws_copy_tuning(ws_plan_of_derivatives(study->derivatives), &job->problem);
    }
    task->optimiser.derivatives = study->derivatives;
    return true;
}

/* Frees the arrays. */
static bool deliver_all(ws_task *task, const char *prefix, ws_variation *arrays, ws_error *error) {
    bool ok = true;
    for (int unknown = 0; ok && unknown < WS_UNKNOWN_COUNT; unknown++)
        ok = !task->by.has[unknown] || ws_deliver_unknown(task, prefix, unknown, &arrays->of[unknown], error);
    ws_variation_free(arrays);
    return ok;
}

static bool take_gradient(ws_task *task, const ws_objective *loss, ws_error *error) {
    const ws_problem *problem = &task->job->problem;
    if (!loss && task->study->loss.judge && !task->study->observed && !task->choices->values[WS_SET_OBSERVED])
        loss = &task->study->loss;
    if (loss && problem->record_count + problem->final_count == 0)
        return ws_input_error(error, problem->place,
                              "a loss needs results; add receivers and record, or final");
    if (loss) task->options.traces_only = false;
    ws_objective objective = loss ? *loss : ws_objective_of(&task->optimiser.misfit);
    ws_variation gradient = {0};
    double misfit;
    return (loss || ws_request_observed(task, error)) && keep_derivatives(task, error) &&
           ws_load_reverse(task->optimiser.derivatives, error) && (loss || ws_request_misfit(task, error)) &&
           ws_open_delivery(task, error) &&
           ws_sum_over_shots(task->optimiser.derivatives, &objective, &misfit, &gradient, error) &&
           deliver_all(task, "gradient_", &gradient, error) &&
           ws_deliver_number(task, "misfit", misfit, error);
}

static bool model_born(ws_task *task, ws_error *error) {
    if (!ws_request_changes(task, error) || !keep_derivatives(task, error) ||
        !ws_load_forward(task->optimiser.derivatives, &task->changes, error) ||
        !ws_open_delivery(task, error))
        return false;
    const ws_report *report = ws_plan_report(ws_plan_of_derivatives(task->optimiser.derivatives));
    ws_sink sink = task->folder ? *ws_folder_sink(task->folder) : (ws_sink){0};
    return (!ws_choices_keep_results(task->choices) ||
            ws_results_collect(&task->job->results, &task->job->problem, report, &sink, error)) &&
           ws_run_forward(task->optimiser.derivatives, &task->changes, &sink, error) &&
           (!ws_choices_split(task->choices) ||
            ws_results_share(&task->job->results, task->choices->communicator, error));
}

static bool apply_hessian(ws_task *task, ws_error *error) {
    if (task->job->problem.record_count == 0)
        return ws_input_error(error, task->job->problem.place,
                              "a Hessian needs traces; add receivers and record");
    ws_variation product = {0};
    return ws_request_changes(task, error) && keep_derivatives(task, error) &&
           ws_load_reverse(task->optimiser.derivatives, error) && ws_open_delivery(task, error) &&
           ws_gauss_newton(task->optimiser.derivatives, task->study->misfit.weights, &task->changes, &product,
                           error) &&
           deliver_all(task, "hessian_", &product, error);
}

static void note_bounds(const ws_optimiser *optimiser) {
    const ws_parameterisation *params = optimiser->params;
    for (const ws_bounds *range = params->bounds; range < params->bounds + params->count; range++)
        ws_note(&optimiser->history.observer, "searching for %s from %g to %g",
                params->problem.equations->materials[range->material].name, range->low, range->high);
}

static bool optimise(ws_task *task, ws_error *error) {
    ws_optimiser *optimiser = &task->optimiser;
    bool inverts = task->kind == WS_TASK_INVERT;
    if (!ws_request_observed(task, error) || !ws_request_optimiser(task, error) ||
        (inverts && !ws_plan_for_bounds(optimiser->params, &task->observer, error)))
        return false;
    optimiser->derivatives = open_derivatives(task, &optimiser->params->problem, task->observer, error);
    if (!optimiser->derivatives || !ws_load_reverse(optimiser->derivatives, error) ||
        !ws_request_misfit(task, error) || !ws_open_delivery(task, error))
        return false;
    if (inverts) note_bounds(optimiser);
    task->muted = true;
    bool ok = (inverts ? ws_invert : ws_migrate)(optimiser, error);
    task->muted = false;
    return ok && ws_deliver_optimised(task, error);
}

static bool carry_out(ws_task *task, const ws_objective *loss, ws_error *error) {
    bool ok = ws_request_options(task, error) && ws_request_portion(task, error) &&
              (task->kind == WS_TASK_GRADIENT  ? take_gradient(task, loss, error)
               : task->kind == WS_TASK_BORN    ? model_born(task, error)
               : task->kind == WS_TASK_HESSIAN ? apply_hessian(task, error)
                                               : optimise(task, error));
    if (task->optimiser.derivatives) ws_tally_stepping(task->optimiser.derivatives);
    if (!ok) return false;
    ws_api_job_keep_report(task->job, ws_plan_of_derivatives(task->optimiser.derivatives));
    return ws_finish_delivery(task, error);
}

bool ws_api_job_study(wavesmith *w, ws_context *job, const ws_choices *choices, ws_task_kind kind,
                      const ws_objective *loss, ws_error *error) {
    ws_results_free(&job->results);
    ws_task *task = malloc(sizeof *task);
    if (!task) return ws_out_of_memory(error);
    *task = (ws_task){.w = w,
                      .job = job,
                      .study = job->study,
                      .choices = choices,
                      .kind = kind,
                      .observer = {on_note, on_warning, on_progress, task}};
    bool split = ws_choices_split(choices);
    bool ok = carry_out(task, loss, error) && (!split || ws_barrier(choices->communicator, error));
    if (!ok && split) ws_abort_ranks(choices->communicator, error);
    if (!ok) ws_results_free(&job->results);
    ws_folder_close(task->folder);
    ws_model_notes_free(task->model_notes);
    if (task->optimiser.params) ws_close_derivatives(task->optimiser.derivatives);
    ws_close_parameterisation(task->optimiser.params);
    ws_close_history(&task->optimiser.history);
    ws_close_observed(task->observed);
    ws_variation_free(&task->changes);
    ws_arena_free(&task->arena);
    free(task);
    return ok;
}

#include "dsl/api/operations/operation.h"

#include <stdlib.h>
#include <string.h>

static void on_note(void *context, const char *message) {
    wavesmith *w = ((ws_operation *)context)->w;
    ws_observer_of(w).note(w, message);
}

static void on_warning(void *context, const char *message) {
    const ws_operation *operation = context;
    if (!operation->muted) ws_observer_of(operation->w).warning(operation->w, message);
}

static bool on_progress(void *context, double done, double total) {
    wavesmith *w = ((ws_operation *)context)->w;
    return ws_observer_of(w).progress(w, done, total);
}

static ws_settings settings_of(const ws_operation *operation, ws_observer observer) {
    ws_settings settings = ws_settings_for_plan(operation->settings, observer);
    settings.split = operation->split;
    settings.gradient = &operation->options;
    settings.allocator = &operation->w->allocator;
    return settings;
}

static bool can_keep_derivatives(const ws_operation *operation) {
    const ws_gradient_options *kept = &operation->keys->options, *wanted = &operation->options;
    const ws_cuts *cuts = &operation->keys->cuts;
    return operation->keys->derivatives && memcmp(&kept->by, &wanted->by, sizeof kept->by) == 0 &&
           kept->memory == wanted->memory && kept->every == wanted->every &&
           kept->compressed == wanted->compressed && kept->keeps_tapes == wanted->keeps_tapes &&
           kept->in_segments == wanted->in_segments &&
           (kept->traces_only == wanted->traces_only || operation->kind == WS_OPERATION_BORN) &&
           cuts->count == operation->portion.cuts.count && cuts->halo == operation->portion.cuts.halo &&
           cuts->low_layer == operation->portion.cuts.low_layer &&
           cuts->high_layer == operation->portion.cuts.high_layer;
}

/* Runs and derivatives of one context share dt and the layers, whichever came first, and the contacts of the
 * first derivative. */
bool ws_load_derivatives(ws_operation *operation, ws_tangent *tangent, ws_error *error) {
    ws_operation_keys *keys = operation->keys;
    ws_context *context = operation->context;
    if (!context->holds_contacts) ws_context_drop_plans(context);
    if (!can_keep_derivatives(operation)) {
        ws_close_derivatives(keys->derivatives);
        if (context->plan) ws_fix_discretisation(context->plan, &context->problem);
        keys->options = operation->options;
        keys->cuts = operation->portion.cuts;
        ws_settings settings = settings_of(operation, ws_observer_of(operation->w));
        keys->derivatives = ws_open_derivatives(&context->problem, &settings, &operation->portion, error);
    }
    ws_derivatives *d = operation->optimiser.derivatives = keys->derivatives;
    if (!d ||
        !(tangent ? ws_load_forward(d, &operation->changes, tangent, error) : ws_load_reverse(d, error)))
        return false;
    ws_fix_discretisation(ws_plan_of_derivatives(d), &context->problem);
    context->holds_contacts = true;
    return true;
}

/* Frees the arrays. */
static bool write_all(ws_operation *operation, const char *prefix, ws_variation *arrays, ws_error *error) {
    bool ok = true;
    for (int unknown = 0; ok && unknown < WS_UNKNOWN_COUNT; unknown++)
        ok = !operation->options.by.has[unknown] ||
             ws_write_unknown(operation, prefix, unknown, &arrays->of[unknown], error);
    ws_variation_free(arrays);
    return ok;
}

static bool take_gradient(ws_operation *operation, const ws_objective *loss, ws_error *error) {
    const ws_problem *problem = &operation->context->problem;
    bool has_data = operation->keys->observed || operation->w->observed || operation->settings->observed;
    /* A misfit that the settings name is meant, even if its data were forgotten. */
    if (!loss && operation->keys->loss.evaluate && !has_data && operation->settings->misfit == WS_UNSET)
        loss = &operation->keys->loss;
    if (loss && problem->record_count + problem->final_count == 0)
        return ws_input_error(error, problem->place,
                              "a loss needs results; add receivers and record, or final");
    if (loss) operation->options.traces_only = false;
    ws_objective objective = loss ? *loss : ws_objective_of(&operation->optimiser.misfit);
    ws_variation gradient = {0};
    double misfit;
    return (loss || ws_request_observed(operation, error)) && ws_load_derivatives(operation, NULL, error) &&
           (loss || ws_request_misfit(operation, error)) && ws_open_results(operation, error) &&
           ws_sum_over_shots(operation->optimiser.derivatives, &objective, &misfit, &gradient, error) &&
           write_all(operation, "gradient_", &gradient, error) &&
           ws_write_number(operation, "misfit", misfit, error);
}

static bool model_born(ws_operation *operation, ws_error *error) {
    ws_tangent tangent;
    if (!ws_request_changes(operation, error) || !ws_load_derivatives(operation, &tangent, error) ||
        !ws_open_results(operation, error))
        return false;
    const ws_report *report = ws_plan_report(ws_plan_of_derivatives(operation->optimiser.derivatives));
    ws_sink sink = operation->folder ? *ws_folder_sink(operation->folder) : (ws_sink){0};
    return (!ws_keeps_results(operation->settings) ||
            ws_results_collect(&operation->context->results, &operation->context->problem, report, &sink,
                               error)) &&
           ws_run_forward(operation->optimiser.derivatives, &tangent, &sink, error) &&
           (!ws_uses_ranks(operation->settings) ||
            ws_results_share(&operation->context->results, operation->settings->communicator, error));
}

static bool apply_hessian(ws_operation *operation, ws_error *error) {
    if (operation->context->problem.record_count == 0)
        return ws_input_error(error, operation->context->problem.place,
                              "a Hessian needs traces; add receivers and record");
    ws_variation product = {0};
    ws_objective quadratic = ws_quadratic_part_of(&operation->optimiser.misfit);
    return ws_request_changes(operation, error) && ws_load_derivatives(operation, NULL, error) &&
           ws_request_misfit(operation, error) && ws_open_results(operation, error) &&
           ws_gauss_newton(operation->optimiser.derivatives, &quadratic, &operation->changes, &product,
                           error) &&
           write_all(operation, "hessian_", &product, error);
}

static void note_bounds(const ws_optimiser *optimiser) {
    const ws_parameterisation *params = optimiser->params;
    for (const ws_bounds *range = params->bounds; range < params->bounds + params->count; range++)
        ws_note(&optimiser->history.observer, "searching for %s from %g to %g",
                params->problem.equations->materials[range->material].name, range->low, range->high);
}

static bool optimise(ws_operation *operation, ws_error *error) {
    ws_optimiser *optimiser = &operation->optimiser;
    ws_settings settings = settings_of(operation, operation->observer);
    bool inverts = operation->kind == WS_OPERATION_INVERT;
    if (!ws_request_observed(operation, error) || !ws_request_optimiser(operation, error) ||
        (inverts && !ws_plan_for_bounds(optimiser->params, &settings, error)))
        return false;
    optimiser->derivatives =
        ws_open_derivatives(&optimiser->params->problem, &settings, &operation->portion, error);
    if (!optimiser->derivatives || !ws_load_reverse(optimiser->derivatives, error) ||
        !ws_request_misfit(operation, error) || !ws_open_results(operation, error))
        return false;
    if (inverts) note_bounds(optimiser);
    operation->muted = true;
    bool ok = (inverts ? ws_invert : ws_migrate)(optimiser, error);
    operation->muted = false;
    return ok && ws_write_optimised(operation, error);
}

static bool perform(ws_operation *operation, const ws_objective *loss, ws_error *error) {
    bool ok = ws_request_options(operation, error) && ws_request_portion(operation, error) &&
              (operation->kind == WS_OPERATION_GRADIENT  ? take_gradient(operation, loss, error)
               : operation->kind == WS_OPERATION_BORN    ? model_born(operation, error)
               : operation->kind == WS_OPERATION_HESSIAN ? apply_hessian(operation, error)
                                                         : optimise(operation, error));
    if (operation->optimiser.derivatives) ws_report_stepping(operation->optimiser.derivatives);
    if (!ok) return false;
    ws_context_keep_report(operation->context, ws_plan_of_derivatives(operation->optimiser.derivatives));
    return ws_finish_results(operation, error);
}

bool ws_run_operation(wavesmith *w, ws_context *context, const ws_user_settings *settings,
                      ws_operation_kind kind, const ws_objective *loss, ws_error *error) {
    ws_results_free(&context->results);
    if (!ws_check_whole_run(w, error) || !ws_context_compare_ranks(context, settings, error)) return false;
    ws_operation *operation = malloc(sizeof *operation);
    if (!operation) return ws_out_of_memory(error);
    *operation = (ws_operation){.w = w,
                                .context = context,
                                .keys = context->keys,
                                .settings = settings,
                                .kind = kind,
                                .observer = {on_note, on_warning, on_progress, operation}};
    bool split = ws_uses_ranks(settings);
    bool ok = perform(operation, loss, error) && (!split || ws_barrier(settings->communicator, error));
    if (!ok && split) ws_abort_ranks(settings->communicator, error);
    if (!ok) ws_results_free(&context->results);
    ws_folder_close(operation->folder);
    ws_model_summary_free(operation->model_summary);
    if (operation->optimiser.params) ws_close_derivatives(operation->optimiser.derivatives);
    ws_close_parameterisation(operation->optimiser.params);
    ws_close_history(&operation->optimiser.history);
    ws_close_observed(operation->observed);
    ws_variation_free(&operation->changes);
    ws_arena_free(&operation->arena);
    free(operation);
    return ok;
}

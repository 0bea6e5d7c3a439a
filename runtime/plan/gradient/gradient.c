#include "runtime/mpi/gradient.h"

#include <stdlib.h>
#include <string.h>

/* A number that is differentiated by needs a value on every node. */
struct ws_constant_input {
    const ws_gradient *gradient;
    const ws_input *given;
};

static bool fetch_constant(void *context, ws_array *values, ws_error *error) {
    const struct ws_constant_input *input = context;
    const int *size = input->gradient->problem.scheme.grid.size;
    if (!ws_array_create(values, 3, (size_t[]){(size_t)size[0], (size_t)size[1], (size_t)size[2]}, WS_FLOAT64,
                         error))
        return false;
    for (size_t k = 0, count = ws_array_count(values); k < count; k++)
        ws_array_set(values, k, input->given->constant);
    return true;
}

static void spread_constants(ws_gradient *gradient) {
    for (int k = 0; k < WS_MAX_MATERIALS + WS_MAX_FIELDS; k++) {
        int field = k - WS_MAX_MATERIALS;
        ws_input *input = field < 0 ? &gradient->problem.model[k] : &gradient->problem.initial[field];
        if (input->fetch || !(field < 0 ? gradient->options.materials[k] : gradient->options.initial[field]))
            continue;
        gradient->inputs[k] = (struct ws_constant_input){
            gradient, field < 0 ? &gradient->given->model[k] : &gradient->given->initial[field]};
        input->fetch = fetch_constant;
        input->context = &gradient->inputs[k];
    }
}

static bool plan_gradient(ws_gradient *gradient, const ws_settings *settings, ws_error *error) {
    ws_problem *problem = &gradient->problem;
    if (ws_has_aperture(problem))
        return ws_input_error(error, problem->place,
                              "gradients are taken on the whole model; leave out the aperture");
    if (!problem->record_count && !problem->final_count)
        return ws_input_error(error, problem->place,
                              "a gradient needs something to compare: give record, or final");
    if (!(gradient->inputs = calloc(WS_MAX_MATERIALS + WS_MAX_FIELDS, sizeof *gradient->inputs)))
        return ws_out_of_memory(error);
    problem->snapshots.count = 0;
    if (gradient->options.traces_only) problem->final_count = 0;
    spread_constants(gradient);
    ws_settings own = *settings;
    own.differentiated = gradient->options.materials;
    const ws_problem *part = ws_split_gradient(gradient, &own, error);
    if (!part || !(gradient->plan = ws_create_plan(part, &own, &gradient->model, error))) return false;
    if (gradient->options.every > 1 && gradient->plan->program->adjoint_needs_tapes)
        return ws_input_error(
            error, problem->place,
            "the adjoint of nonlinear equations needs every step, so the gradient cannot be "
            "subsampled in time");
    if (!ws_prepare_trace_adjoints(gradient) || !ws_prepare_coefficient_chain(gradient))
        return ws_out_of_memory(error);
    if (!ws_plan_budget(gradient, error) || !ws_agree_on_budget(gradient, error)) return false;
    ws_plan *plan = gradient->plan;
    plan->schedule.batch = gradient->budget.batch;
    if (plan->schedule.kind == WS_STREAM && !(settings->schedule && strstr(settings->schedule, "x=")))
        ws_fit_rows(plan, &plan->schedule);
    plan->engine->schedule = plan->schedule;
    ws_format_schedule(&plan->schedule, plan->report.schedule, sizeof plan->report.schedule);
    return true;
}

ws_gradient *ws_plan_gradient(const ws_problem *problem, const ws_settings *settings,
                              const ws_gradient_options *options, ws_error *error) {
    ws_gradient *gradient = calloc(1, sizeof *gradient);
    if (gradient) {
        gradient->problem = *problem;
        gradient->given = problem;
        gradient->options = *options;
        gradient->options.every = ws_max(options->every, 1);
    }
    if (gradient ? plan_gradient(gradient, settings, error) : ws_out_of_memory(error)) return gradient;
    ws_free_gradient(gradient);
    return NULL;
}

bool ws_reload_gradient(ws_gradient *gradient, ws_error *error) {
    ws_release_model(&gradient->model);
    for (int m = 0; m < WS_MAX_MATERIALS; m++)
        gradient->problem.model[m].constant = gradient->given->model[m].constant;
    return ws_reload_gradient_plan(gradient, error);
}

bool ws_take_gradient(ws_gradient *gradient, const ws_loss *loss, ws_array *by_material, ws_error *error) {
    ws_plan *plan = gradient->plan;
    int materials = plan->program->equations->material_count;
    ws_array shape = ws_grid_array(&plan->job, plan->job.grid_size, WS_FLOAT64, NULL);
    ws_totals totals = {
        calloc((size_t)plan->formulas.coefficient_count * (size_t)ws_box_cells(&plan->descriptor) + 1,
               sizeof(double)),
        by_material, NULL};
    bool ok = totals.by_coefficient || ws_out_of_memory(error);
    memset(by_material, 0, (size_t)materials * sizeof *by_material);
    for (int m = 0; ok && m < materials; m++)
        if (gradient->options.materials[m])
            ok = ws_array_create(&by_material[m], shape.rank, shape.shape, WS_FLOAT64, error);
    plan->engine->error.status = WS_OK;
    ok = ok && ws_sweep_shots(gradient, loss, &totals, error) &&
         (ws_pull_coefficients(gradient, &totals) || ws_out_of_memory(error));
    free(totals.by_coefficient);
    for (int m = 0; ok && m < materials; m++)
        ok = !by_material[m].data || ws_leave_slab(gradient, false, &by_material[m], error);
    for (int m = 0; !ok && m < materials; m++) ws_array_free(&by_material[m]);
    return ok;
}

ws_plan *ws_plan_of_gradient(const ws_gradient *gradient) { return gradient->plan; }

const ws_gradient_budget *ws_budget_of_gradient(const ws_gradient *gradient) { return &gradient->budget; }

bool ws_is_in_slabs(const ws_gradient *gradient) { return gradient->domain; }

void ws_free_gradient(ws_gradient *gradient) {
    if (!gradient) return;
    ws_release_model(&gradient->model);
    ws_plan_free(gradient->plan);
    ws_unsplit_gradient(gradient);
    free(gradient->inputs);
    free(gradient);
}

#include "runtime/plan/stepper.h"

#include "runtime/plan/internal.h"

struct ws_stepper {
    ws_plan *plan;
    ws_sink sink;
    ws_executor *executor;
    int shot; /* under way; -1 before the first, and the count after the last */
    ws_array fields[WS_MAX_FIELDS];
};

ws_stepper *ws_open_stepper(ws_plan *plan, const ws_sink *sink, ws_error *error) {
    const ws_problem *problem = plan->compilation->problem;
    if (!plan->model) {
        (void)ws_input_error(
            error, problem->place,
            "with an aperture no shot has the whole grid, so it cannot be stepped or watched; use snapshots");
        return NULL;
    }
    if (ws_has_terrain(problem)) {
        (void)ws_input_error(error, problem->place,
                             "with topography or seafloor the fields do not lie on the grid, so they cannot "
                             "be stepped or watched; use snapshots");
        return NULL;
    }
    ws_stepper *stepper = malloc(sizeof *stepper);
    if (!stepper) return (void)ws_out_of_memory(error), NULL;
    ws_executor_setup setup = ws_setup_of(plan);
    setup.capacity = 1;
    *stepper = (ws_stepper){plan, *sink, ws_open_executor(&setup, error), .shot = -1};
    if (!stepper->executor) return free(stepper), NULL;
    int wanted = 0;
    for (int shot = 0; shot < problem->shot_count; shot++) wanted += ws_sink_wants(sink, shot);
    ws_begin_run(stepper->executor, sink, wanted);
    return stepper;
}

static bool advance(ws_stepper *stepper, int step, ws_error *error) {
    return ws_execute(stepper->executor, &(ws_action){WS_ADVANCE, .step = step}, 1, error);
}

static bool start_next_shot(ws_stepper *stepper, ws_error *error) {
    const ws_job *job = ws_job_of(stepper->plan);
    if (stepper->shot >= 0 &&
        !(advance(stepper, job->total_steps, error) && ws_finish_shots(stepper->executor, error)))
        return false;
    do stepper->shot++;
    while (stepper->shot < job->shot_count && !ws_sink_wants(&stepper->sink, stepper->shot));
    return stepper->shot == job->shot_count ||
           (ws_load_shots(stepper->executor, &stepper->shot, 1, error) &&
            ws_execute(stepper->executor, &(ws_action){.kind = WS_RESTART}, 1, error));
}

bool ws_take_steps(ws_stepper *stepper, int steps, ws_moment *moment, ws_error *error) {
    const ws_job *job = ws_job_of(stepper->plan);
    bool is_between = stepper->shot < 0 ||
                      (stepper->shot < job->shot_count && ws_step_of(stepper->executor) == job->final_step);
    if (is_between && !start_next_shot(stepper, error)) return false;
    *moment = (ws_moment){job->shot_count - 1, job->final_step - job->lead, true};
    if (stepper->shot < job->shot_count) {
        int step = ws_max(ws_step_of(stepper->executor), job->lead);
        step += ws_min(steps, job->final_step - step);
        if (!advance(stepper, step, error)) return false;
        *moment = (ws_moment){stepper->shot, step - job->lead, false};
    }
    ws_report_times(stepper->plan, ws_times_of(stepper->executor));
    return true;
}

const ws_array *ws_view_field(ws_stepper *stepper, int field, ws_error *error) {
    const ws_compilation *c = stepper->plan->compilation;
    int variable = c->program->variable_of[field];
    if (variable < 0) {
        (void)ws_input_error(error, c->problem->place,
                             "no output depends on %s, so it is not computed; list it under final",
                             c->problem->equations->fields[field].name);
        return NULL;
    }
    const ws_descriptor *d = &c->descriptor;
    ws_array *values = &stepper->fields[field], grid = ws_grid_shape(d->dimensions, d->grid_size, d->type);
    if (!values->data && !ws_array_create(values, grid.rank, grid.shape, grid.type, error)) return NULL;
    ws_view cells = ws_field_view(ws_wavefield_of(stepper->executor, false), 0, variable,
                                  ws_step_of(stepper->executor), d->grid_start);
    ws_read_cells(stepper->plan->engine, values, cells, d->grid_size);
    return ws_device_status(stepper->plan->device, error) ? values : NULL;
}

void ws_close_stepper(ws_stepper *stepper) {
    if (!stepper) return;
    ws_close_executor(stepper->executor);
    for (int f = 0; f < WS_MAX_FIELDS; f++) ws_array_free(&stepper->fields[f]);
    free(stepper);
}

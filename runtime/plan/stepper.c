#include "runtime/plan/stepper.h"

#include "runtime/plan/internal.h"

#include <stdlib.h>

struct ws_stepper {
    ws_plan *plan;
    ws_run *run;
    ws_array fields[WS_MAX_FIELDS];
};

ws_stepper *ws_open_stepper(ws_plan *plan, const ws_sink *sink, ws_error *error) {
    if (!plan->engine) {
        (void)ws_input_error(
            error, plan->problem->place,
            "with an aperture no shot has the whole grid, so it cannot be stepped or watched; "
            "use snapshots");
        return NULL;
    }
    ws_stepper *stepper = calloc(1, sizeof *stepper);
    if (!stepper) {
        (void)ws_out_of_memory(error);
        return NULL;
    }
    stepper->plan = plan;
    plan->engine->error.status = WS_OK;
    stepper->run = ws_open_run(&plan->job, plan->engine, sink, &plan->settings.observer, 1, error);
    if (stepper->run) return stepper;
    free(stepper);
    return NULL;
}

bool ws_take_steps(ws_stepper *stepper, int steps, ws_moment *moment, ws_error *error) {
    ws_run *run = stepper->run;
    int last = stepper->plan->job.steps;
    ws_resume_batch(run);
    ws_run_state state = ws_state_of_run(run);
    if (state.flight && state.step == last && !ws_finish_batch(run, error)) return false;
    state = ws_state_of_run(run);
    if (state.shots_left) {
        if (!state.flight && !ws_start_batch(run, error)) return false;
        int step = ws_state_of_run(run).step;
        if (!ws_advance_batch(run, step + ws_min(steps, last - step), error) || !ws_pause_batch(run, error))
            return false;
        state = ws_state_of_run(run);
    }
    *moment = state.flight ? (ws_moment){state.shots[0], state.step, false}
                           : (ws_moment){stepper->plan->job.shot_count - 1, last, true};
    ws_report_times(stepper->plan, state.times);
    return true;
}

const ws_array *ws_view_field(ws_stepper *stepper, int field, ws_error *error) {
    const ws_plan *plan = stepper->plan;
    int variable = plan->program->variable_of[field];
    if (variable < 0) {
        (void)ws_input_error(error, plan->problem->place,
                             "no output depends on %s, so it is not computed; list it under final",
                             plan->problem->equations->fields[field].name);
        return NULL;
    }
    ws_array *values = &stepper->fields[field],
             grid = ws_grid_array(&plan->job, plan->job.grid_size, plan->descriptor.type, NULL);
    if (!values->data && !ws_array_create(values, grid.rank, grid.shape, grid.type, error)) return NULL;
    ws_run_state state = ws_state_of_run(stepper->run);
    ws_view view =
        ws_array_view(&plan->descriptor, ws_storage_of(&plan->descriptor, variable, false, state.step),
                      state.flight->batch.state, plan->job.grid_start, NULL);
    ws_read_cells(plan->engine, values->data, view, plan->job.grid_size);
    return ws_engine_status(plan->engine, error) ? values : NULL;
}

void ws_close_stepper(ws_stepper *stepper) {
    if (!stepper) return;
    ws_close_run(stepper->run);
    for (int f = 0; f < WS_MAX_FIELDS; f++) ws_array_free(&stepper->fields[f]);
    free(stepper);
}

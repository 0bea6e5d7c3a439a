#include "runtime/inversion/derivatives/gauge.h"

#include "runtime/mpi/internal.h"

#include <math.h>

static bool measure(ws_plan *gauge, ws_model_facts *facts, ws_error *error) {
    const ws_portion *portion = gauge->settings.portion;
    if (portion->communicator) return ws_survey_portions(gauge, portion, facts, error);
    ws_model model;
    bool ok = ws_fetch_model(gauge, &model, error) && ws_survey_model(gauge, &model, facts, error);
    ws_release_model(&model);
    return ok;
}

ws_plan *ws_open_gauge(const ws_problem *problem, const ws_portion *portion, ws_error *error) {
    if (ws_has_aperture(problem)) {
        (void)ws_input_error(error, problem->place, "derivatives need the whole model; remove aperture");
        return NULL;
    }
    ws_plan *gauge = ws_begin_plan(
        problem, &(ws_settings){.backend = WS_REFERENCE, .threads = 1, .portion = portion}, false, error);
    if (gauge && measure(gauge, &gauge->facts, error) && ws_plan_time(gauge, error)) return gauge;
    ws_plan_free(gauge);
    return NULL;
}

bool ws_gauge_also(ws_plan *gauge, ws_error *error) {
    ws_model_facts facts, *worst = &gauge->facts;
    if (!measure(gauge, &facts, error)) return false;
    if (facts.stable_dt > 0) worst->stable_dt = fmin(worst->stable_dt, facts.stable_dt);
    worst->fastest_speed = fmax(worst->fastest_speed, facts.fastest_speed);
    return true;
}

bool ws_settle_gauge(ws_plan *gauge, ws_error *error) {
    bool step_changes = !(gauge->problem->time.dt > 0) && gauge->report.stable_dt != gauge->facts.stable_dt;
    if ((step_changes && !ws_plan_time(gauge, error)) || !ws_find_frequency(gauge, error)) return false;
    gauge->report.stable_dt = gauge->facts.stable_dt;
    return ws_tune_layers(gauge, error);
}

bool ws_gauge_admits(ws_plan *gauge, ws_error *error) {
    ws_model_facts facts;
    return measure(gauge, &facts, error) && ws_check_stable(gauge, &facts, gauge->job.dt, error);
}

void ws_copy_tuning(const ws_plan *plan, ws_problem *problem) {
    if (plan->aperture) return; /* each window has its own, and derivatives refuse them */
    problem->time.dt = plan->job.dt;
    for (int axis = 0; axis < WS_AXES; axis++)
        for (int side = 0; side < 2; side++) {
            problem->scheme.sides[axis][side].speed = plan->sides[axis][side].speed;
            problem->scheme.sides[axis][side].frequency = plan->sides[axis][side].frequency;
            problem->scheme.sides[axis][side].damping = plan->sides[axis][side].damping;
            problem->scheme.sides[axis][side].late_step = plan->sides[axis][side].late_step;
        }
}

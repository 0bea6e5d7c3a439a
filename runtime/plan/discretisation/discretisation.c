/* The step, the samples, and the matrices between them. */
#include "runtime/plan/discretisation/discretisation.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_STEPS = INT_MAX / 4 };

/* Traces whose step's error is removed gain nothing from a step that divides the sampling. Fields that are
 * given or taken after whole steps need one, to lie at the times that the script names. */
static double steps_a_sample(const ws_compilation *c, double least) {
    const ws_problem *problem = c->problem;
    bool is_free = problem->record_count && ws_removes_dispersion(c) && !problem->time.by_steps &&
                   !problem->final_count && !ws_has_initial_values(c);
    double steps = INFINITY;
    for (int samples = 1; samples <= (is_free ? WS_LONGEST_PERIOD : 1); samples++)
        steps = fmin(steps, fmax(ws_whole_above(samples * least), samples) / samples);
    return steps;
}

static bool choose_step(ws_discretisation *d, const ws_observer *observer, ws_error *error) {
    const ws_time *time = &d->compilation->problem->time;
    double most = ws_resolve_oscillation(d, 0.9 * d->limits.stable_dt, observer);
    if (time->dt > 0)
        d->job.dt = time->dt;
    else if (d->compilation->program->equations->form == WS_FORM_NEXT)
        d->job.dt = 1;
    else if (most > 0)
        d->job.dt =
            time->sample > 0 ? time->sample / steps_a_sample(d->compilation, time->sample / most) : most;
    else
        return ws_input_error(
            error, time->place,
            "give dt: a stable step can be derived only for linear equations whose waves move, "
            "whose factors do not use dt, and where derivatives couple at most %d fields",
            WS_MAX_WAVE_FIELDS);
    return true;
}

bool ws_has_initial_values(const ws_compilation *c) {
    return memchr(c->options.has_initial, true, sizeof c->options.has_initial);
}

static bool check_room(const ws_discretisation *d, double available_bytes, ws_error *error) {
    const ws_compilation *c = d->compilation;
    const ws_job *job = &d->job;
    double receivers = 0;
    for (int k = 0; k < c->problem->shot_count; k++)
        receivers = fmax(receivers, c->problem->shots[k].receiver_count);
    /* The matrices of a very long run take a while to make, so traces that cannot fit are refused first. */
    double needed =
        receivers * c->descriptor.record_count * d->samples * (double)ws_value_size(&c->descriptor);
    if (job->final_step >= 1e7 && needed > available_bytes)
        return ws_input_error(error, c->problem->time.place,
                              "the traces of %d steps need %.3g GB of memory, but there are %.3g GB; use "
                              "fewer receivers or steps",
                              job->final_step, needed / 1e9, available_bytes / 1e9);
    return true;
}

static bool plan_traces(ws_discretisation *d, ws_error *error) {
    const ws_compilation *c = d->compilation;
    ws_job *job = &d->job;
    bool half_steps = false;
    for (const ws_output_info *record = c->descriptor.records;
         record < c->descriptor.records + c->descriptor.record_count; record++)
        for (int k = 0; k < record->channel_count; k++) half_steps |= record->channels[k].half_step;
    ws_filter to_samples = {d->samples,
                            job->lead,
                            d->sample / job->dt,
                            ws_has_initial_values(c),
                            .warp = {d->corrected_band, true},
                            .ends_at_zero = c->program->equations->method == WS_RK4};
    if (!ws_make_filter(to_samples, &job->to_samples)) return ws_out_of_memory(error);
    job->whole_steps = (int)ws_band_columns(&job->to_samples);
    if (half_steps && !ws_make_filter((ws_filter){job->whole_steps, 0.5, .ratio = 1}, &job->to_whole_steps))
        return ws_out_of_memory(error);
    job->total_steps =
        ws_max(job->total_steps, ws_max(job->whole_steps, (int)ws_band_columns(&job->to_whole_steps)));
    return true;
}

static bool plan_snapshots(ws_discretisation *d, double duration, ws_error *error) {
    const ws_snapshots *snapshots = &d->compilation->problem->snapshots;
    ws_job *job = &d->job;
    double times = ws_whole_below(duration / snapshots->every) + 1;
    if (!(times <= MOST_STEPS) || snapshots->every < job->dt / 16)
        return ws_input_error(
            error, snapshots->place,
            "snapshots every %g s are far closer than the step of %g s; every is in seconds",
            snapshots->every, job->dt);
    job->snapshot_count = (int)times;
    /* Any interval past the end gives the one snapshot at time 0, but 0 times infinity is no time. */
    job->snapshot_every = fmin(snapshots->every / job->dt, 2.0 * MOST_STEPS);
    for (int axis = 0; axis < WS_AXES; axis++) {
        int stride = job->view_stride[axis] = ws_max(snapshots->stride[axis], 1);
        job->view_first[axis] = job->descriptor->grid_start[axis] + snapshots->window.low[axis];
        job->view_size[axis] =
            (snapshots->window.high[axis] - snapshots->window.low[axis] + stride - 1) / stride;
    }
    job->total_steps = ws_max(job->total_steps, ws_last_snapshot_step(job));
    return true;
}

static bool plan_time(ws_discretisation *d, const ws_discretise_request *request, ws_error *error) {
    enum { CHECKS = 32, LONGEST_CHECK_INTERVAL = 1024 };
    const ws_compilation *c = d->compilation;
    const ws_time *time = &c->problem->time;
    ws_job *job = &d->job;
    double duration = time->by_steps ? time->steps * job->dt : time->duration;
    d->sample = time->sample > 0 ? time->sample : job->dt;
    double lead = request->whole ? request->whole->job.lead
                  : ws_starts_at_rest(c->problem)
                      ? ws_count_early_steps(d, request->gradient && request->gradient->by.has[WS_WAVELETS])
                      : 0;
    double steps = lead + (time->by_steps ? time->steps : ws_whole_above(duration / job->dt)),
           samples = ws_whole_below(duration / d->sample) + 1;
    if (!(steps + 2 * WS_FILTER_SAMPLES * d->sample / job->dt <= MOST_STEPS) || !(samples <= MOST_STEPS))
        return ws_input_error(error, time->place,
                              "%.3g steps of %g s and %.3g samples pass the limit of %d; check the units of "
                              "the times, the spacing and the speeds",
                              steps, job->dt, samples, MOST_STEPS);
    if (lead > 0 && ws_has_initial_values(c))
        return ws_input_error(
            error, c->problem->place,
            "a wavelet starts before time 0, so there are no initial values to differentiate by; delay it");
    d->samples = (int)samples;
    job->lead = (int)lead;
    job->final_step = job->total_steps = (int)steps;
    bool is_small = c->descriptor.cells * job->shot_count <= WS_FEW_CELLS;
    job->check_interval =
        request->whole ? request->whole->job.check_interval
                       : ws_min(ws_max(job->final_step / CHECKS, is_small ? 1 : WS_USUAL_CHECK_INTERVAL),
                                LONGEST_CHECK_INTERVAL);
    if (!check_room(d, request->available_bytes, error)) return false;
    if (request->whole) d->frequency = request->whole->frequency;
    if (!request->whole && !ws_analyse_wavelets(d, request->observer, error)) return false;
    if (!ws_choose_dispersion(d, request->observer, error)) return false;
    return (!c->descriptor.record_count || plan_traces(d, error)) &&
           (!c->descriptor.view_count || plan_snapshots(d, duration, error));
}

/* Fields that Next statements write before any reads them are the stages of a method in time. */
static void warn_of_stages(const ws_compilation *c, const ws_observer *observer) {
    const ws_equations *equations = c->program->equations;
    if (equations->form != WS_FORM_NEXT || !memchr(c->options.has_source, true, sizeof c->options.has_source))
        return;
    for (int k = 0; k < equations->statement_count; k++) {
        int field = equations->statements[k].field, reader = 0;
        while (reader < equations->statement_count &&
               !c->program->coupling.reads[equations->statements[reader].field][field])
            reader++;
        if (reader <= k || reader == equations->statement_count ||
            !ws_contains(&equations->graph, equations->statements[k].right, WS_BIT(WS_DT)))
            continue;
        ws_warn(observer, equations->statements[k].place,
                "%s is a stage of the step, but with Next a source is added once a step, which is of first "
                "order in time. "
                "For Runge-Kutta, write Dt equations and give time = { method = \"rk4\" }",
                equations->fields[field].name);
        return;
    }
}

ws_discretisation *ws_discretise(const ws_compilation *compilation, const ws_discretise_request *request,
                                 ws_error *error) {
    ws_discretisation *d = calloc(1, sizeof *d);
    if (!d) return (void)ws_out_of_memory(error), NULL;
    d->compilation = compilation;
    d->limits = request->limits;
    d->job = (ws_job){.descriptor = &compilation->descriptor,
                      .first_shot = request->first_shot,
                      .shot_count = compilation->problem->shot_count};
    bool ok = choose_step(d, request->observer, error) &&
              (request->is_checked || ws_check_stable(compilation, &d->limits, d->job.dt, error)) &&
              plan_time(d, request, error);
    if (ok && request->observer) warn_of_stages(compilation, request->observer);
    if (ok) ws_tune_layers(d, request->observer);
    if (ok) return d;
    ws_free_discretisation(d);
    return NULL;
}

void ws_free_discretisation(ws_discretisation *d) {
    if (!d) return;
    ws_free_band(&d->job.to_whole_steps);
    ws_free_band(&d->job.to_samples);
    free(d);
}

bool ws_departs_from_textbook(const ws_discretisation *d) {
    const ws_program *program = d->compilation->program;
    bool departs = d->corrected_band > 0 || ws_has_initial_values(d->compilation) || program->is_forced ||
                   program->scheme.contacts.end_row;
    for (int k = 0; k < 2 * WS_AXES; k++) {
        const ws_side *side = &d->sides[k / 2][k % 2];
        departs |= ws_is_layer(side, WS_SUPERGRID) ||
                   (side->kind == WS_SIDE_ABSORB && program->equations->form == WS_FORM_DTT) ||
                   (side->kind == WS_SIDE_FREE && program->equations->dimensions > 1);
    }
    return departs;
}

void ws_state_choices(const ws_discretisation *d, ws_problem *problem) {
    problem->time.dt = d->job.dt;
    problem->time.dispersion = d->corrected_band > 0 ? WS_REMOVE_DISPERSION : WS_KEEP_DISPERSION;
    problem->time.corrected_band = d->corrected_band;
    for (int k = 0; k < 2 * WS_AXES; k++) {
        ws_side *side = &problem->scheme.sides[k / 2][k % 2];
        /* A linearised plan has its own list of held values, which is freed with it. */
        if (!side->held_count) *side = d->sides[k / 2][k % 2];
    }
    const ws_scheme *own = &d->compilation->program->scheme;
    problem->scheme.contacts = own->has_chosen_contacts ? own->contacts : d->limits.contacts;
    problem->scheme.has_chosen_contacts = true;
}

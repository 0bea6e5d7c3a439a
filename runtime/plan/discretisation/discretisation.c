/* The step, the samples, and the matrices between them. */
#include "runtime/plan/discretisation/discretisation.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A ratio this near a whole number counts as that number. */
static const double NEARLY = 1e-9;
enum { MOST_STEPS = INT_MAX / 4, TIME_POINTS = 6, FILTER_SAMPLES = 25 };

static double whole_below(double ratio) { return floor(ratio + fmax(NEARLY, 4e-16 * ratio)); }
static double whole_above(double ratio) { return ceil(ratio - fmax(NEARLY, 4e-16 * ratio)); }

static bool choose_step(ws_discretisation *d, ws_error *error) {
    const ws_time *time = &d->compilation->problem->time;
    double most = 0.9 * d->limits.stable_dt;
    if (time->dt > 0)
        d->job.dt = time->dt;
    else if (d->compilation->program->equations->form == WS_FORM_NEXT)
        d->job.dt = 1;
    else if (most > 0)
        d->job.dt = time->sample > 0 ? time->sample / fmax(whole_above(time->sample / most), 1) : most;
    else
        return ws_input_error(
            error, time->place,
            "give dt: a stable step can be derived only for linear equations whose waves move, "
            "whose factors do not use dt, and where derivatives couple at most %d fields",
            WS_MAX_WAVE_FIELDS);
    return true;
}

/* A Kaiser-windowed sinc: flat to 1e-4 up to 80% of the new Nyquist frequency, and 80 dB down from there on.
 */
static int low_pass_weights(double at, double ratio, int width, double *weights) {
    int first = (int)whole_above(at - FILTER_SAMPLES * ratio);
    double sum = 0;
    for (int k = 0; k < width; k++) {
        double distance = (first + k - at) / ratio, share = distance / FILTER_SAMPLES,
               phase = 0.9 * M_PI * distance;
        weights[k] = fabs(share) > 1 + NEARLY ? 0
                                              : (fabs(phase) < 1e-9 ? 1 : sin(phase) / phase) *
                                                    ws_kaiser_window(7.86, share);
        sum += weights[k];
    }
    for (int k = 0; k < width; k++) weights[k] /= sum;
    return first;
}

/* Before its start the input is 0, or if it `reflects`, the start's own continued by point reflection. */
static void add_row(ws_band *matrix, int first, const double *weights, int width, bool reflects) {
    int before = ws_min(ws_max(-first, 0), width);
    double *own =
        ws_add_band_row(matrix, first + before, ws_max(width - before, reflects && before ? 1 - first : 0));
    for (int k = 0; own && k < width; k++) {
        if (k >= before) own[k - before] += weights[k];
        if (k < before && reflects) own[0] += 2 * weights[k], own[-first - k] -= weights[k];
    }
}

/* Row r lies at start + r * ratio. Where the ratio is whole, rows away from the start share their weights. */
static bool make_filter(int rows, double start, double ratio, bool reflects, ws_band *matrix) {
    bool whole = whole_below(ratio) == whole_above(ratio), low_pass = whole_above(ratio) > 1;
    if (whole) ratio = round(ratio);
    int most = low_pass ? (int)whole_below(2 * FILTER_SAMPLES * ratio) + 1 : TIME_POINTS, shared = -1,
        first = 0;
    double *weights = malloc((size_t)most * sizeof *weights);
    matrix->rows.failed |= !weights;
    for (int row = 0; row < rows && ws_band_ok(matrix); row++) {
        if (shared >= 0) {
            ws_repeat_band_row(matrix, shared, first += (int)ratio);
            continue;
        }
        int width = most;
        /* Whole steps are taken off, so that the weights do not depend on how early the run starts. */
        first = low_pass ? (int)start + low_pass_weights(row * ratio, ratio, width, weights)
                         : ws_lagrange_weights(start + row * ratio, &width, weights);
        add_row(matrix, first, weights, width, reflects);
        if (whole && first > 0) shared = row;
    }
    free(weights);
    return ws_band_ok(matrix);
}

static bool has_initial_values(const ws_compilation *c) {
    return memchr(c->options.has_initial, true, sizeof c->options.has_initial);
}

static bool plan_traces(ws_discretisation *d, double available_bytes, ws_error *error) {
    const ws_compilation *c = d->compilation;
    ws_job *job = &d->job;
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
    bool half_steps = false;
    for (const ws_output_info *record = c->descriptor.records;
         record < c->descriptor.records + c->descriptor.record_count; record++)
        for (int k = 0; k < record->channel_count; k++) half_steps |= record->channels[k].half_step;
    if (!make_filter(d->samples, job->lead, d->sample / job->dt, has_initial_values(c), &job->to_samples))
        return ws_out_of_memory(error);
    job->whole_steps = (int)ws_band_columns(&job->to_samples);
    if (half_steps && !make_filter(job->whole_steps, 0.5, 1, false, &job->to_whole_steps))
        return ws_out_of_memory(error);
    job->total_steps =
        ws_max(job->total_steps, ws_max(job->whole_steps, (int)ws_band_columns(&job->to_whole_steps)));
    return true;
}

static bool plan_snapshots(ws_discretisation *d, double duration, ws_error *error) {
    const ws_snapshots *snapshots = &d->compilation->problem->snapshots;
    ws_job *job = &d->job;
    double times = whole_below(duration / snapshots->every) + 1;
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

/* Initial values, and those that a wall holds, are the state at time 0, so a run with any starts there. */
static bool starts_at_rest(const ws_problem *problem) {
    bool at_rest = true;
    for (int f = 0; f < problem->equations->field_count; f++)
        at_rest &= !problem->initial[f].fetch && problem->initial[f].constant == 0;
    for (int k = 0; k < 2 * WS_AXES; k++) {
        const ws_side *side = &problem->scheme.sides[k / 2][k % 2];
        for (int held = 0; side->kind == WS_SIDE_FIXED && held < side->held_count; held++)
            at_rest &= side->held[held].value == 0;
    }
    return at_rest;
}

static bool plan_time(ws_discretisation *d, const ws_discretise_request *request, ws_error *error) {
    enum { CHECKS = 32, LONGEST_CHECK_INTERVAL = 1024 };
    const ws_compilation *c = d->compilation;
    const ws_time *time = &c->problem->time;
    ws_job *job = &d->job;
    double duration = time->by_steps ? time->steps * job->dt : time->duration;
    d->sample = time->sample > 0 ? time->sample : job->dt;
    double lead = request->whole ? request->whole->job.lead
                  : starts_at_rest(c->problem)
                      ? ws_count_early_steps(d, request->gradient && request->gradient->by.has[WS_WAVELETS])
                      : 0;
    double steps = lead + (time->by_steps ? time->steps : whole_above(duration / job->dt)),
           samples = whole_below(duration / d->sample) + 1;
    if (!(steps + 2 * FILTER_SAMPLES * d->sample / job->dt <= MOST_STEPS) || !(samples <= MOST_STEPS))
        return ws_input_error(error, time->place,
                              "%.3g steps of %g s and %.3g samples pass the limit of %d; check the units of "
                              "the times, the spacing and the speeds",
                              steps, job->dt, samples, MOST_STEPS);
    if (lead > 0 && has_initial_values(c))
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
    return (!c->descriptor.record_count || plan_traces(d, request->available_bytes, error)) &&
           (!c->descriptor.view_count || plan_snapshots(d, duration, error));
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
    bool ok = choose_step(d, error) &&
              (request->is_checked || ws_check_stable(compilation, &d->limits, d->job.dt, error)) &&
              plan_time(d, request, error);
    if (ok && request->whole) d->frequency = request->whole->frequency;
    if (ok && (request->whole || ws_analyse_wavelets(d, request->observer, error)) &&
        ws_tune_layers(d, request->observer, error))
        return d;
    ws_free_discretisation(d);
    return NULL;
}

void ws_free_discretisation(ws_discretisation *d) {
    if (!d) return;
    ws_free_band(&d->job.to_whole_steps);
    ws_free_band(&d->job.to_samples);
    free(d);
}

/* The step, the samples, and the filters between them. */
#include "runtime/plan/internal.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

/* A ratio this near a whole number counts as that number. */
static const double NEARLY = 1e-9;
enum { MOST_STEPS = INT_MAX / 4, TIME_POINTS = 6, FILTER_SAMPLES = 25 };

static double whole_below(double ratio) { return floor(ratio + fmax(NEARLY, 4e-16 * ratio)); }
static double whole_above(double ratio) { return ceil(ratio - fmax(NEARLY, 4e-16 * ratio)); }

bool ws_check_stable(ws_plan *plan, const ws_model_facts *facts, double dt, ws_error *error) {
    if (!(facts->stable_dt > 0) || dt <= facts->stable_dt * (1 + 1e-7)) return true;
    bool varies = ws_model_varies(plan);
    return ws_input_error(
        error, plan->problem->time.place,
        "dt = %g s is unstable: at order %d the limit for this model is %.5g s%s%s. Use a smaller step, or "
        "leave dt out to have one chosen",
        dt, plan->program->scheme.order, facts->stable_dt, varies ? ", set by " : "",
        varies ? ws_describe_node(plan, facts->stiffest).text : "");
}

static bool choose_step(ws_plan *plan, ws_error *error) {
    const ws_time *time = &plan->problem->time;
    double most = 0.9 * plan->facts.stable_dt;
    if (time->dt > 0)
        plan->job.dt = time->dt;
    else if (plan->program->equations->form == WS_FORM_NEXT)
        plan->job.dt = 1;
    else if (most > 0)
        plan->job.dt = time->sample > 0 ? time->sample / fmax(whole_above(time->sample / most), 1) : most;
    else
        return ws_input_error(
            error, time->place,
            "give dt: a stable step can be derived only for linear equations whose waves move, "
            "whose factors do not use dt, and where derivatives couple at most %d fields",
            WS_MAX_WAVE_FIELDS);
    return ws_check_stable(plan, &plan->facts, plan->job.dt, error);
}

static double bessel_i0(double x) {
    double sum = 1, term = 1;
    for (int k = 1; term > 1e-17 * sum; k++) sum += term *= x * x / (4.0 * k * k);
    return sum;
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
                                                    bessel_i0(7.86 * sqrt(fmax(1 - share * share, 0)));
        sum += weights[k];
    }
    for (int k = 0; k < width; k++) weights[k] /= sum;
    return first;
}

/* Row r lies at start + r * ratio. Where the ratio is whole, rows away from the start share their weights. */
static bool make_filter(ws_arena *arena, int rows, double start, double ratio, ws_filter *filter) {
    bool whole = whole_below(ratio) == whole_above(ratio), low_pass = whole_above(ratio) > 1;
    if (whole) ratio = round(ratio);
    int width = low_pass              ? (int)whole_below(2 * FILTER_SAMPLES * ratio) + 1
                : whole && start == 0 ? 1
                                      : TIME_POINTS;
    int *first = WS_NEW(arena, int, rows), distinct = whole ? ws_min(low_pass ? 1 : TIME_POINTS, rows) : rows;
    const double **row_weights = WS_NEW(arena, const double *, rows);
    double *weights = WS_NEW(arena, double, (size_t)distinct *(size_t)width);
    if (arena->failed) return false;
    for (int row = 0; row < rows; row++) {
        double *own = weights + (size_t)ws_min(row, distinct - 1) * (size_t)width;
        row_weights[row] = own;
        if (row >= distinct)
            first[row] = first[row - 1] + (int)ratio;
        else
            first[row] = low_pass ? low_pass_weights(row * ratio, ratio, width, own)
                                  : ws_time_weights(start + row * ratio, &(int){width}, own);
    }
    *filter = (ws_filter){rows, width, first, row_weights, false};
    return true;
}

/* How many values a filter reads. */
static int input_length(const ws_filter *filter) {
    int length = 0;
    for (int row = 0; row < filter->rows; row++) length = ws_max(length, filter->first[row] + filter->width);
    return length;
}

/* The filters of a very long run take a while to make, so traces that cannot fit are refused first. */
static bool check_long_traces(const ws_plan *plan, ws_error *error) {
    const ws_job *job = &plan->job;
    double receivers = 0, available = ws_bytes_available(plan);
    for (int k = 0; k < plan->problem->shot_count; k++)
        receivers = fmax(receivers, plan->problem->shots[k].receiver_count);
    double needed = receivers * job->record_count * job->steps * (double)ws_value_size(&plan->descriptor);
    return job->steps < 1e7 || needed <= available ||
           ws_input_error(error, plan->problem->time.place,
                          "the traces of %d steps need %.3g GB of memory, but there are %.3g GB; use fewer "
                          "receivers or steps",
                          job->steps, needed / 1e9, available / 1e9);
}

static bool plan_traces(ws_plan *plan, ws_error *error) {
    ws_job *job = &plan->job;
    if (!check_long_traces(plan, error)) return false;
    bool half_steps = false;
    for (int k = 0; k < job->record_count; k++)
        for (int c = 0; c < job->records[k].channel_count; c++)
            half_steps |= job->records[k].channels[c].half_step;
    if (!make_filter(&plan->arena, plan->report.samples, 0, plan->report.sample / job->dt,
                     &job->to_samples) ||
        !make_filter(&plan->arena, input_length(&job->to_samples), half_steps ? 0.5 : 0, 1,
                     &job->to_whole_steps))
        return ws_out_of_memory(error);
    for (int f = 0; f < WS_MAX_FIELDS; f++) job->to_samples.reflects |= plan->usage.has_initial[f];
    job->total_steps = ws_max(job->total_steps, input_length(&job->to_whole_steps));
    return true;
}

static bool plan_snapshots(ws_plan *plan, double duration, ws_error *error) {
    const ws_snapshots *snapshots = &plan->problem->snapshots;
    ws_job *job = &plan->job;
    double times = whole_below(duration / snapshots->every) + 1;
    if (!(times <= MOST_STEPS) || snapshots->every < job->dt / 16)
        return ws_input_error(
            error, snapshots->place,
            "snapshots every %g s are far closer than the step of %g s; every is in seconds",
            snapshots->every, job->dt);
    plan->report.snapshot_times = job->view_times = (int)times;
    /* Any interval past the end gives the one snapshot at time 0, but 0 times infinity is no time. */
    job->view_every = fmin(snapshots->every / job->dt, 2.0 * MOST_STEPS);
    for (int axis = 0; axis < WS_AXES; axis++) {
        int stride = job->view_stride[axis] = ws_max(snapshots->stride[axis], 1);
        job->view_first[axis] = job->grid_start[axis] + snapshots->window.low[axis];
        plan->report.snapshot_size[axis] = job->view_size[axis] =
            (snapshots->window.high[axis] - snapshots->window.low[axis] + stride - 1) / stride;
    }
    job->total_steps = ws_max(job->total_steps, ws_last_exposure(job));
    return true;
}

bool ws_plan_time(ws_plan *plan, ws_error *error) {
    const ws_time *time = &plan->problem->time;
    ws_report *report = &plan->report;
    ws_job *job = &plan->job;
    if (!choose_step(plan, error)) return false;
    double duration = time->by_steps ? time->steps * job->dt : time->duration,
           sample = time->sample > 0 ? time->sample : job->dt;
    double steps = time->by_steps ? time->steps : whole_above(duration / job->dt),
           samples = whole_below(duration / sample) + 1;
    if (!(steps + 2 * FILTER_SAMPLES * sample / job->dt <= MOST_STEPS) || !(samples <= MOST_STEPS))
        return ws_input_error(
            error, time->place,
            "%.3g steps of %g s and %.3g samples pass the limit of %d; check the units of the "
            "times, the spacing and the speeds",
            steps, job->dt, samples, MOST_STEPS);
    report->dt = job->dt;
    report->stable_dt = plan->facts.stable_dt;
    report->sample = sample;
    report->samples = (int)samples;
    report->steps = job->steps = job->total_steps = (int)steps;
    return (!job->record_count || plan_traces(plan, error)) &&
           (!job->view_count || plan_snapshots(plan, duration, error));
}

/* From the ratio of a wavelet's slope to its size, scaled to give a Ricker wavelet's own frequency. */
static bool measure_frequency(const ws_plan *plan, const ws_wavelet *wavelet, double *frequency,
                              ws_error *error) {
    size_t count = (size_t)plan->job.steps + 1;
    double *values = malloc(count * sizeof *values), size = 0, slope = 0;
    bool ok =
        values ? ws_sample_wavelet(wavelet, 0, plan->job.dt, count, values, error) : ws_out_of_memory(error);
    for (size_t k = 1; ok && k < count; k++) {
        size += values[k] * values[k];
        slope += (values[k] - values[k - 1]) * (values[k] - values[k - 1]);
    }
    free(values);
    *frequency = size > 0 && isfinite(slope) ? sqrt(slope / size / 1.25) / (2 * M_PI * plan->job.dt) : 0;
    return ok;
}

bool ws_find_frequency(ws_plan *plan, ws_error *error) {
    const void *measured = NULL;
    for (const ws_shot *shot = plan->problem->shots; shot < plan->problem->shots + plan->problem->shot_count;
         shot++)
        for (const ws_source *source = shot->sources; source < shot->sources + shot->source_count; source++) {
            double frequency = source->wavelet.frequency;
            if (!(frequency > 0) && (!measured || source->wavelet.context != measured)) {
                if (!measure_frequency(plan, &source->wavelet, &frequency, error)) return false;
                measured = source->wavelet.context;
            }
            plan->frequency = fmax(plan->frequency, frequency);
        }
    return true;
}

void ws_check_resolution(const ws_plan *plan) {
    const ws_scheme *scheme = &plan->program->scheme;
    double spacing = 0, wavelength = plan->facts.slowest_speed / (2.5 * plan->frequency);
    for (int axis = 0; axis < WS_AXES; axis++)
        if (ws_axis_used(plan->program->equations->dimensions, axis))
            spacing = fmax(spacing, scheme->grid.spacing[axis]);
    double least = scheme->order == 2   ? 6
                   : scheme->order == 4 ? 3.3
                                        : 2.6,
           good = scheme->order == 2   ? 15
                  : scheme->order == 4 ? 6
                                       : 4;
    if (!(plan->frequency > 0) || !(wavelength > 0) || wavelength / spacing >= least) return;
    ws_warn(plan, plan->problem->place,
            "only %.2g points per wavelength: the slowest wave, %.4g m/s, is %.3g m long at 2.5 times %.3g "
            "Hz, so it will be "
            "distorted. At order %d a spacing of %.2g m would do",
            wavelength / spacing, plan->facts.slowest_speed, wavelength, plan->frequency, scheme->order,
            wavelength / good);
}

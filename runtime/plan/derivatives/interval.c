/* How often a gradient needs the forward field. Linear equations that start at rest hold no frequency that
 * their sources lack, so the field follows from every n-th step if the sources' signals do. The gradient is
 * then the sum over those steps, with cotangents that the transpose of that interpolation has filtered. */
#include "runtime/exec/interpolator.h"
#include "runtime/plan/internal.h"

#include <math.h>
#include <string.h>

/* Errors of interpolating a signal. The gradient's is up to 30 times that, since its derivatives stress the
 * top of the band. What lies far above, such as the images of a sampled wavelet, hardly propagates. */
static const double NEAR_ERROR = 2.5e-7, FAR_ERROR = 5e-6;
enum { LONGEST_INTERVAL = 129 };

bool ws_may_choose_interval(const ws_problem *problem, const ws_gradient_options *options) {
    bool may = options->every == 0 && problem->scheme.type == WS_FLOAT32 &&
               (options->traces_only || !problem->final_count);
    for (int unknown = WS_FIRST_INITIAL; unknown < WS_UNKNOWN_COUNT; unknown++)
        may &= !options->by.has[unknown];
    for (int f = 0; f < problem->equations->field_count; f++)
        may &= !problem->initial[f].fetch && problem->initial[f].constant == 0;
    return may;
}

int ws_steps_to_reverse(const ws_job *job, int every, bool filters) {
    return filters ? ws_max(job->total_steps, (job->final_step / every + WS_LATER_FRAMES) * every + 1)
                   : job->total_steps;
}

/* Squared, and as a share of the signal's energy; it is counted only until it passes FAR_ERROR. Infinite if
 * memory ran out. */
static double interpolation_error(const ws_array *signal, int every) {
    double *weights = every > 1 ? ws_interpolator(every) : NULL, error = 0, energy = 0;
    const float *values = signal->data;
    int steps = (int)signal->shape[0], later = WS_LATER_FRAMES * every, earlier = WS_EARLIER_FRAMES * every;
    if (!weights) return every > 1 ? INFINITY : 0;
    for (int step = 0; step < steps; step++) energy += (double)values[step] * values[step];
    for (int step = -later; step < steps + earlier && error <= FAR_ERROR * FAR_ERROR * energy; step++) {
        double own = step >= 0 && step < steps ? values[step] : 0, sum = 0;
        for (int at = ws_round_up(ws_max(step - earlier, 0), every); at <= step + later && at < steps;
             at += every)
            sum += weights[later + step - at] * values[at];
        error += (sum - own) * (sum - own);
    }
    free(weights);
    return energy > 0 ? error / energy : 0;
}

static bool is_sampled_by(const ws_array *signal, int every) {
    double error = interpolation_error(signal, every);
    return error <= NEAR_ERROR * NEAR_ERROR ||
           (error <= FAR_ERROR * FAR_ERROR && every > 2 &&
            error - interpolation_error(signal, (every + 1) / 2) <= NEAR_ERROR * NEAR_ERROR);
}

/* In 2D the steps in between go in pairs. */
static bool is_usable(const ws_job *job, int every) {
    bool fits_passes = job->descriptor->dimensions != 2 || every == 2 || every % 2 == 1;
    return fits_passes && ws_steps_to_reverse(job, every, true) <= job->total_steps + job->total_steps / 6;
}

bool ws_choose_interval(ws_plan *plan, int *every, ws_error *error) {
    const ws_problem *problem = plan->compilation->problem;
    const ws_job *job = ws_job_of(plan);
    bool has_traces = false;
    for (const ws_shot *shot = problem->shots; shot < problem->shots + problem->shot_count; shot++)
        for (int s = 0; s < shot->source_count; s++) has_traces |= shot->sources[s].wavelet.fetch != NULL;
    if (*every && !has_traces) return true; /* formulas do not change */
    *every = plan->compilation->program->is_homogeneous ? LONGEST_INTERVAL : 1;
    ws_array last = {0};
    bool ok = true;
    for (int shot = 0; ok && shot < problem->shot_count; shot++)
        for (int source = 0; ok && *every > 1 && source < problem->shots[shot].source_count; source++) {
            ws_array signal = {0};
            ok = ws_read_signal(plan->model, job->first_shot + shot, source, &signal, error);
            bool is_new = ok && (!last.data || memcmp(last.data, signal.data, ws_array_bytes(&signal)) != 0);
            while (is_new && *every > 1 && !(is_usable(job, *every) && is_sampled_by(&signal, *every)))
                (*every)--;
            ws_array_free(&last);
            last = signal;
        }
    if (!last.data) *every = 1;
    ws_array_free(&last);
    return ok;
}

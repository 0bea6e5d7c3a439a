/* What a plan must know of its wavelets: when they start and end, and their band. */
#include "runtime/plan/discretisation/discretisation.h"

#include <math.h>

#define EACH_SOURCE(source, shots, count)                                                                    \
    for (const ws_shot *shot = (shots); shot < (shots) + (count); shot++)                                    \
        for (const ws_source *source = shot->sources; source < shot->sources + shot->source_count; source++)

static bool is_same_wavelet(const ws_source *a, const ws_source *b) {
    return a && a->wavelet.context == b->wavelet.context &&
           a->wavelet.differentiated == b->wavelet.differentiated && a->wavelet.start == b->wavelet.start &&
           a->wavelet.interval == b->wavelet.interval;
}

double ws_count_early_steps(const ws_discretisation *d, bool by_wavelets) {
    const ws_problem *problem = d->compilation->problem;
    double earliest = 0;
    EACH_SOURCE(source, problem->shots, problem->shot_count) {
        if (source->wavelet.fetch) earliest = fmin(earliest, source->wavelet.start + source->delay);
        if (by_wavelets) earliest = fmin(earliest, source->delay);
    }
    return fmax(ceil(-earliest / d->job.dt - 1e-6), 0);
}

/* The steps before its own time 0 that are sampled of a wavelet. */
static int steps_before(const ws_discretisation *d, const ws_wavelet *wavelet) {
    return wavelet->fetch ? (int)fmin(fmax(ceil(-wavelet->start / d->job.dt), 0), d->job.lead) : 0;
}

/* A value for each of so many steps from there on, and one more. */
static bool sample_steps(const ws_discretisation *d, const ws_wavelet *wavelet, int steps, double *values,
                         ws_error *error) {
    return ws_sample_wavelet(wavelet, -steps_before(d, wavelet) * d->job.dt, d->job.dt, (size_t)steps + 1,
                             values, error);
}

/* The step after a wavelet's last change of over a thousandth of its largest. */
static int last_change(const double *values, int steps) {
    double largest = 0;
    for (int k = 0; k < steps; k++) largest = fmax(largest, fabs(values[k + 1] - values[k]));
    while (steps > 0 && fabs(values[steps] - values[steps - 1]) <= 1e-3 * largest) steps--;
    return steps;
}

bool ws_find_end_of_sources(const ws_discretisation *d, const ws_shot *shots, int count, int steps,
                            double *step, ws_error *error) {
    double *values = malloc(((size_t)steps + 1) * sizeof *values);
    const ws_source *sampled = NULL;
    bool ok = values || ws_out_of_memory(error);
    int end = 0;
    EACH_SOURCE(source, shots, count) {
        if (ok && !is_same_wavelet(sampled, source) &&
            (ok = sample_steps(d, &source->wavelet, steps, values, error)))
            end = last_change(values, steps) + d->job.lead - steps_before(d, &source->wavelet);
        sampled = source;
        *step = fmax(*step, end + source->delay / d->job.dt);
    }
    free(values);
    return ok;
}

/* From the ratio of a wavelet's slope to its size, scaled to give a Ricker wavelet's own frequency. */
static double dominant_frequency(const double *values, int count, double dt) {
    double size = 0, slope = 0;
    for (int k = 1; k < count; k++) {
        size += values[k] * values[k];
        slope += (values[k] - values[k - 1]) * (values[k] - values[k - 1]);
    }
    return size > 0 && isfinite(slope) ? sqrt(slope / size / 1.25) / (2 * M_PI * dt) : 0;
}

/* Whether an eighth-order Butterworth high-pass leaves more of the energy than it does of a Ricker wavelet at
 * 2.5 times its frequency. `cycles` is the corner in cycles a step. */
static bool reaches(const double *values, int count, double cycles) {
    enum { SECTIONS = 4 };
    double t = tan(M_PI * cycles), gain[SECTIONS], first[SECTIONS], second[SECTIONS],
           memory[SECTIONS][2] = {{0}}, all = 0, high = 0;
    for (int s = 0; s < SECTIONS; s++) {
        double damping = 2 * sin(M_PI * (2 * s + 1) / (4 * SECTIONS)) * t;
        gain[s] = 1 / (1 + damping + t * t);
        first[s] = 2 * (t * t - 1) * gain[s];
        second[s] = (1 - damping + t * t) * gain[s];
    }
    for (int k = 0; k < count; k++) {
        double value = values[k];
        all += value * value;
        for (int s = 0; s < SECTIONS; s++) {
            double in = gain[s] * value;
            value = in + memory[s][0];
            memory[s][0] = -2 * in - first[s] * value + memory[s][1];
            memory[s][1] = in - second[s] * value;
        }
        high += value * value;
    }
    return high > 1.2e-3 * all;
}

/* The top of a wavelet's band if that lies above `frequency`, or else that. */
static double raise_to_top_of_band(const double *values, int count, double dt, double frequency) {
    double low = frequency * dt, high = 0.5;
    if (!(low > 0 && low < high) || !reaches(values, count, low)) return frequency;
    while (high > 1.01 * low) *(reaches(values, count, sqrt(low * high)) ? &low : &high) = sqrt(low * high);
    return high / dt;
}

static double coarsest_spacing(const ws_discretisation *d) {
    double spacing = 0;
    for (int axis = 0; axis < WS_AXES; axis++)
        if (ws_axis_used(d->compilation->descriptor.dimensions, axis))
            spacing = fmax(spacing, d->compilation->program->scheme.grid.spacing[axis]);
    return spacing;
}

/* Points a wavelength, below which waves are badly distorted, or at which they are carried well. */
static double points_needed(const ws_discretisation *d, bool well) {
    static const double points[2][3] = {{6, 3.3, 2.6}, {15, 6, 4}};
    return points[well][ws_min(d->compilation->program->scheme.order / 2, 3) - 1];
}

static void warn_of_coarse_grid(const ws_discretisation *d, const ws_observer *observer, double top) {
    double wavelength = d->limits.slowest_speed / fmax(top, 2.5 * d->frequency);
    bool is_weak_band = top > 1.1 * 2.5 * d->frequency;
    ws_warn(observer, d->compilation->problem->place,
            "only %.2g points per wavelength: the slowest wave, %.4g m/s, is %.3g m long at %s%.3g Hz%s, so "
            "it will be "
            "distorted. At order %d a spacing of %.2g m would do",
            wavelength / coarsest_spacing(d), d->limits.slowest_speed, wavelength,
            is_weak_band ? "" : "2.5 times ", is_weak_band ? top : d->frequency,
            is_weak_band ? ", which a wavelet's spectrum reaches" : "", d->compilation->program->scheme.order,
            wavelength / points_needed(d, true));
}

static double peak_of(const double *values, int count) {
    double peak = 0;
    for (int k = 0; k < count; k++) peak = fmax(peak, fabs(values[k]));
    return peak;
}

/* The peak after the run of a wavelet that then dies away, or else 0. */
static double later_peak(const ws_discretisation *d, const ws_source *source) {
    enum { COUNT = 256 };
    double times[COUNT], found[COUNT];
    for (int k = 0; k < COUNT; k++) times[k] = (d->job.final_step + pow(1.05, k)) * d->job.dt - source->delay;
    if (!ws_evaluate_wavelet(&source->wavelet, times, COUNT, d->job.dt, found, &(ws_error){0})) return 0;
    double peak = peak_of(found, COUNT);
    return fabs(found[COUNT - 1]) < 0.01 * peak ? peak : 0;
}

/* The largest value that a wavelet loses before time 0, as a share of its peak. One that rises from 0 there,
 * and does not die away before, is meant to be switched on. `values` has room for the run. */
static double share_cut_off(const ws_discretisation *d, const ws_source *source, double *values) {
    enum { COUNT = 256 };
    ws_wavelet plain = source->wavelet;
    double times[2][COUNT], found[2][COUNT], span = ws_max(d->job.final_step, COUNT) * d->job.dt;
    ws_error ignored; /* a formula need not work before its time */
    for (int k = 0; k < COUNT; k++) {
        times[0][k] = -d->job.dt - span * k * k / (COUNT * COUNT) - source->delay;
        times[1][k] = fmin(span * k * k / (COUNT * COUNT), d->job.final_step * d->job.dt) - source->delay;
    }
    if (!ws_evaluate_wavelet(&plain, *times, 2 * COUNT, d->job.dt, *found, &ignored)) return 0;
    double before = peak_of(found[0], COUNT), peak = peak_of(found[1], COUNT);
    plain.differentiated = false;
    if (before > 0.01 * peak &&
        ws_sample_wavelet(&plain, -source->delay, d->job.dt, (size_t)d->job.final_step + 1, values, &ignored))
        peak = fmax(peak, peak_of(values, d->job.final_step + 1));
    if (before > 0.01 * peak) peak = fmax(peak, later_peak(d, source));
    bool is_switched_on =
        fabs(found[1][0]) <= 0.01 * peak && peak_of(found[0] + COUNT / 2, COUNT / 2) > 0.5 * before;
    return is_switched_on || before == 0 ? 0 : before / fmax(before, peak);
}

/* True if it warned. */
static bool warn_if_cut(const ws_discretisation *d, const ws_observer *observer, const ws_source *source,
                        double *values) {
    const ws_wavelet *wavelet = &source->wavelet;
    if (wavelet->fetch && wavelet->start + source->delay > -(d->job.lead + 0.5) * d->job.dt) return false;
    double share = share_cut_off(d, source, values);
    if (share <= 0.01) return false;
    ws_warn(observer, source->place,
            "the wavelet is cut at time 0, and reaches %.0f%% of its peak before that. %s", 100 * share,
            wavelet->fetch ? "The initial values must hold what it did until then"
                           : "Delay it, or give its samples with a negative start; if the cut is meant, make "
                             "it 0 before time 0");
    return true;
}

bool ws_analyse_wavelets(ws_discretisation *d, const ws_observer *observer, ws_error *error) {
    const ws_problem *problem = d->compilation->problem;
    int count = d->job.final_step + 1;
    double *values = malloc((size_t)count * sizeof *values);
    double limit = d->limits.slowest_speed / (points_needed(d, false) * coarsest_spacing(d)), top = limit;
    const ws_source *last = NULL;
    bool ok = values || ws_out_of_memory(error), has_warned = !observer;
    EACH_SOURCE(source, problem->all_shots ? problem->all_shots : problem->shots,
                problem->all_shots ? problem->all_shot_count : problem->shot_count) {
        ws_wavelet wavelet = source->wavelet;
        bool is_new = !is_same_wavelet(last, source);
        if (ok && is_new && !(wavelet.frequency > 0) &&
            (ok = sample_steps(d, &wavelet, count - 1, values, error))) {
            wavelet.frequency = dominant_frequency(values, count, d->job.dt);
            wavelet.differentiated = false;
            if (observer && source->wavelet.differentiated)
                ok = sample_steps(d, &wavelet, count - 1, values, error);
            if (observer && ok) top = raise_to_top_of_band(values, count, d->job.dt, top);
        }
        d->frequency = fmax(d->frequency, wavelet.frequency);
        if (wavelet.may_change) d->later_frequency = limit;
        if (ok && !has_warned && (is_new || source->delay != last->delay))
            has_warned = warn_if_cut(d, observer, source, values);
        last = source;
    }
    free(values);
    if (ok && observer && limit > 0 && fmax(top, 2.5 * d->frequency) > limit)
        warn_of_coarse_grid(d, observer, top);
    return ok;
}

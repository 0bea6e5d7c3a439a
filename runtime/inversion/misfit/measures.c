#include "runtime/inversion/misfit/measures.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

const char *const ws_misfit_names[] = {"l2", "correlation", "envelope", "traveltime", "transport", NULL};

static size_t value_count(const ws_gather_pair *pair) { return pair->gather.traces * pair->gather.samples; }

static double energy_of(const double *values, size_t count) { return ws_dot_traces(values, values, count); }

static bool least_squares(const ws_gather_pair *pair, double *value) {
#pragma omp parallel for simd num_threads(pair->gather.threads)
    for (size_t k = 0; k < value_count(pair); k++)
        pair->derivative[k] = pair->modelled[k] - pair->observed[k];
    bool ok = ws_find_energies(&pair->gather, pair->derivative, &(double *){NULL}, value);
    *value /= 2;
    return ok;
}

/* A new array of the Hilbert transform, which is minus its own transpose. Its window leaves it true to 1%
 * down to a sixteenth of the traces' frequency. */
static double *hilbert(const ws_gather_pair *pair, const double *traces) {
    const ws_gather_layout *gather = &pair->gather;
    double width = pair->longest_period > 0 ? 16 * pair->longest_period / gather->sample : INFINITY;
    int reach = (int)fmin(width, (double)gather->samples);
    double *weights = ws_new_values(gather, 2 * (size_t)reach + 1),
           *result = ws_new_values(gather, value_count(pair));
    if (!weights || !result) return NULL;
    for (int lag = 1; lag <= reach; lag += 2) {
        weights[reach - lag] = (1 + cos(M_PI * lag / width)) / (M_PI * lag);
        weights[reach + lag] = -weights[reach - lag];
    }
    memcpy(result, traces, value_count(pair) * sizeof *result);
    return ws_convolve_gather(gather, weights, -reach, 2 * reach + 1, result) ? result : NULL;
}

/* Half the sum of the squared differences of the envelopes. */
static bool envelope(const ws_gather_pair *pair, double *value) {
    const ws_gather_layout *gather = &pair->gather;
    const double *m = pair->modelled, *o = pair->observed;
    double *turned = hilbert(pair, m), *differences = turned ? hilbert(pair, o) : NULL, *energies, floor;
    if (!differences || !ws_find_energies(gather, o, &energies, &floor)) return false;
    floor *= 1e-8 / (double)value_count(pair); /* it keeps the square root smooth where the traces are 0 */
#pragma omp parallel for num_threads(gather->threads)
    for (size_t k = 0; k < value_count(pair); k++) {
        double own = sqrt(m[k] * m[k] + turned[k] * turned[k] + floor);
        differences[k] = own - sqrt(o[k] * o[k] + differences[k] * differences[k] + floor);
        double slope = own > 0 ? differences[k] / own : 0;
        pair->derivative[k] = slope * m[k];
        turned[k] *= slope;
    }
    const double *back = hilbert(pair, turned);
    if (!back || !ws_find_energies(gather, differences, &energies, value)) return false;
#pragma omp parallel for num_threads(gather->threads)
    for (size_t k = 0; k < value_count(pair); k++) pair->derivative[k] -= back[k];
    *value /= 2;
    return true;
}

/* One trace of each gather, neither of them 0. The misfits of such pairs ignore amplitudes. */
typedef struct {
    const double *modelled, *observed;
    double *derivative, *scratch; /* the latter has room for SCRATCH_TRACES */
    long samples;
    double sample;
    double period; /* of the modelled gather, in samples */
} trace_pair;

enum { SCRATCH_TRACES = 4 };
typedef double trace_measure(const trace_pair *t);

static double minus_correlation(const trace_pair *t) {
    size_t samples = (size_t)t->samples;
    double own = energy_of(t->modelled, samples),
           scale = 1 / sqrt(own) / sqrt(energy_of(t->observed, samples)),
           match = scale * ws_dot_traces(t->modelled, t->observed, samples);
    for (size_t k = 0; k < samples; k++)
        t->derivative[k] = match / own * t->modelled[k] - scale * t->observed[k];
    return -match;
}

/* With the modelled trace `lag` samples later than the observed one. */
static double correlate(const double *modelled, const double *observed, long samples, long lag) {
    if (labs(lag) >= samples) return 0;
    return ws_dot_traces(modelled + (lag > 0 ? lag : 0), observed + (lag < 0 ? -lag : 0),
                         (size_t)(samples - labs(lag)));
}

typedef struct {
    long lag;
    double values[3]; /* one sample before it, at it, and one after */
} correlation_peak;

static correlation_peak climb(const trace_pair *t, long lag) {
    correlation_peak peak = {.lag = lag};
    double *c = peak.values;
    for (int k = 0; k < 3; k++) c[k] = correlate(t->modelled, t->observed, t->samples, lag + k - 1);
    while (fmax(c[0], c[2]) > c[1]) {
        int ahead = c[2] > c[0] ? 2 : 0;
        peak.lag += ahead - 1;
        c[2 - ahead] = c[1];
        c[1] = c[ahead];
        c[ahead] = correlate(t->modelled, t->observed, t->samples, peak.lag + ahead - 1);
    }
    return peak;
}

/* Searches all lags on sums over an eighth of a period, and then climbs each peak that could be the highest.
 */
static correlation_peak highest_peak(const trace_pair *t) {
    long block = (long)fmax(fmin(t->period / 8, (double)t->samples / 16), 1),
         count = (t->samples + block - 1) / block;
    double *modelled = t->scratch, *observed = modelled + count, *coarse = observed + 2 * count - 1, most = 0;
    for (long n = 0; n < count; n++) {
        modelled[n] = observed[n] = 0;
        for (long k = n * block; k < (n + 1) * block && k < t->samples; k++)
            modelled[n] += t->modelled[k], observed[n] += t->observed[k];
    }
    for (long lag = 1 - count; lag < count; lag++)
        most = fmax(most, coarse[lag] = correlate(modelled, observed, count, lag));
    correlation_peak best = {0};
    for (long lag = 1 - count; most > 0 && lag < count; lag++) {
        if (coarse[lag] < 0.8 * most || (lag + 1 < count && coarse[lag + 1] > coarse[lag])) continue;
        correlation_peak peak = climb(t, lag * block);
        if (peak.values[1] > best.values[1]) best = peak;
    }
    return best;
}

/* Half the square of the lag, which is that of the vertex of a parabola through the peak. */
static double traveltime(const trace_pair *t) {
    correlation_peak peak = highest_peak(t);
    const double *c = peak.values, bend = c[0] - 2 * c[1] + c[2],
                 part = bend < 0 ? (c[0] - c[2]) / (2 * bend) : 0,
                 lag = ((double)peak.lag + part) * t->sample;
    const double slopes[] = {0.5 - part, 2 * part, -0.5 - part};
    for (long j = 0; bend < 0 && j < 3; j++)
        for (long k = 0, from = 1 - j - peak.lag; k < t->samples; k++, from++)
            if (from >= 0 && from < t->samples)
                t->derivative[k] += lag * t->sample * slopes[j] / bend * t->observed[from];
    return lag * lag / 2;
}

/* A trace's energy is spread evenly over each sample, and this share over the whole record, so that it is
 * nowhere 0. */
static const double BACKGROUND = 1e-3;

static void fill_density(const double *trace, long samples, double *density) {
    double scale = (1 - BACKGROUND) / energy_of(trace, (size_t)samples);
    for (long k = 0; k < samples; k++)
        density[k] = scale * trace[k] * trace[k] + BACKGROUND / (double)samples;
}

/* Half the squared Wasserstein distance between the energies. It walks both in step, a piece of mass at a
 * time. The derivative by the density is the mean over each sample of the potential, whose slope is the
 * shift. */
static double transport(const trace_pair *t) {
    double *own = t->scratch, *other = own + t->samples, *by_density = t->derivative;
    fill_density(t->modelled, t->samples, own);
    fill_density(t->observed, t->samples, other);
    double cost = 0, potential = 0, shift = 0, own_left = own[0], other_left = other[0];
    for (long k = 0, j = 0; k < t->samples;) {
        bool ends_own = own_left <= other_left || j == t->samples - 1;
        double mass = ends_own ? own_left : other_left, width = mass / own[k],
               next = shift + width - mass / other[j];
        cost += mass * (shift * shift + shift * next + next * next) / 6;
        by_density[k] += width * (potential + width * (2 * shift + next) / 6);
        potential += width * (shift + next) / 2;
        shift = next;
        own_left -= mass;
        other_left -= mass;
        if (!ends_own) other_left = other[++j];
        if (ends_own && ++k < t->samples) own_left = own[k];
    }
    double energy = energy_of(t->modelled, (size_t)t->samples), mean = 0, unit = t->sample * t->sample;
    for (long k = 0; k < t->samples; k++) mean += by_density[k] * t->modelled[k] * t->modelled[k] / energy;
    for (long k = 0; k < t->samples; k++)
        t->derivative[k] = unit * 2 * (1 - BACKGROUND) / energy * t->modelled[k] * (by_density[k] - mean);
    return unit * cost;
}

/* It has no derivative. */
static double is_skipped(const trace_pair *t) { return (double)labs(highest_peak(t).lag) > t->period / 2; }

/* The shares of a gather's energy under which a trace holds only rounding. Each fades in over the next factor
 * of 100, so a trace whose observed share counts at all has its whole modelled share at the true model. */
static const double MODELLED_FLOOR = 1e-14, OBSERVED_FLOOR = 1e-12, FADE = 100;
/* Added to a gather's energy, so that what float32 cannot hold counts as 0 in both precisions. */
static const double LEAST_ENERGY = 1e-52;

typedef struct {
    double value, slope; /* the slope is by the logarithm of the share */
} fade;

static fade fade_in(double share, double floor) {
    double t = share > floor ? fmin(log(share / floor) / log(FADE), 1) : 0;
    return (fade){t * t * (3 - 2 * t), 6 * t * (1 - t) / log(FADE)};
}

/* In samples, from the root-mean-square frequency. `changes` has room for each trace's. */
static double period_of(const ws_gather_pair *pair, double energy, double *changes) {
    size_t samples = pair->gather.samples;
    double total = 0;
#pragma omp parallel for num_threads(pair->gather.threads)
    for (size_t row = 0; row < pair->gather.traces; row++) {
        const double *m = pair->modelled + row * samples;
        changes[row] = energy_of(m, samples - 1) + energy_of(m + 1, samples - 1) -
                       2 * ws_dot_traces(m, m + 1, samples - 1);
    }
    for (size_t row = 0; row < pair->gather.traces; row++) total += changes[row];
    return M_PI / asin(fmin(sqrt(fmax(total, 0) / energy) / 2, 1));
}

/* Sums over the traces, with `o` and `m` for how far the observed and the modelled one have faded in. */
typedef struct {
    double observed, both, measure; /* of o, of o m, and of o m times the measure */
    double by_energy;               /* half the slope of the last by the modelled gather's energy */
} faded_sums;

static bool sum_over_traces(const ws_gather_pair *pair, trace_measure *measure, faded_sums *total) {
    const ws_gather_layout *gather = &pair->gather;
    size_t count = value_count(pair), samples = gather->samples;
    double *energies, energy, *observed_energies, observed_energy,
        *scratch = ws_new_values(gather, (size_t)gather->threads * SCRATCH_TRACES * samples + gather->traces);
    faded_sums *sums = WS_NEW(gather->arena, faded_sums, gather->traces);
    if (!scratch || !sums || !ws_find_energies(gather, pair->modelled, &energies, &energy) ||
        !ws_find_energies(gather, pair->observed, &observed_energies, &observed_energy))
        return ws_out_of_memory(gather->error);
    energy += LEAST_ENERGY;
    observed_energy = fmax(observed_energy, pair->least_energy) + LEAST_ENERGY;
    double period = period_of(pair, energy, scratch);
#pragma omp parallel for num_threads(gather->threads)
    for (size_t row = 0; row < gather->traces; row++) {
        trace_pair t = {pair->modelled + row * samples,
                        pair->observed + row * samples,
                        pair->derivative + row * samples,
                        scratch + (size_t)omp_get_thread_num() * SCRATCH_TRACES * samples,
                        (long)samples,
                        gather->sample,
                        period};
        double own = energies[row],
               weight = fade_in(observed_energies[row] / observed_energy, OBSERVED_FLOOR).value;
        fade presence = fade_in(own / energy, MODELLED_FLOOR);
        double both = weight * presence.value, value = both > 0 ? measure(&t) : 0,
               slope = weight * presence.slope * value;
        sums[row] = (faded_sums){weight, both, both * value, -slope / energy};
        for (size_t k = 0; both > 0 && measure != is_skipped && k < samples; k++)
            t.derivative[k] = both * t.derivative[k] + 2 * slope / own * t.modelled[k];
    }
    *total = (faded_sums){0};
    for (const faded_sums *own = sums; own < sums + gather->traces; own++)
        *total = (faded_sums){total->observed + own->observed, total->both + own->both,
                              total->measure + own->measure, total->by_energy + own->by_energy};
    for (size_t k = 0; total->by_energy != 0 && measure != is_skipped && k < count; k++)
        pair->derivative[k] += 2 * total->by_energy * pair->modelled[k];
    return true;
}

bool ws_measure(ws_misfit_kind kind, const ws_gather_pair *pair, double *value) {
    if (kind == WS_L2) return least_squares(pair, value);
    if (kind == WS_ENVELOPE) return envelope(pair, value);
    faded_sums sums;
    if (!sum_over_traces(pair,
                         kind == WS_CORRELATION  ? minus_correlation
                         : kind == WS_TRAVELTIME ? traveltime
                                                 : transport,
                         &sums))
        return false;
    *value = sums.measure + (kind == WS_CORRELATION ? sums.observed : 0);
    return true;
}

bool ws_count_skipped_cycles(const ws_gather_pair *pair, ws_cycle_count *count) {
    faded_sums sums;
    if (!sum_over_traces(pair, is_skipped, &sums)) return false;
    count->compared += sums.both;
    count->skipped += sums.measure;
    return true;
}

#include "runtime/inversion/misfit.h"

#include <math.h>
#include <stdlib.h>

/* A Butterworth filter, run forwards and then backwards. That has no phase, and is its own transpose. */
enum { SECTIONS = 2 };

typedef struct {
    double gain, a1, a2;
} section;

static void design(double corner, double sample, section *sections) {
    double k = tan(M_PI * corner * sample);
    for (int s = 0; s < SECTIONS; s++) {
        double damping = 2 * sin(M_PI * (2 * s + 1) / (4.0 * SECTIONS)),
               scale = 1 / (1 + damping * k + k * k);
        sections[s] = (section){k * k * scale, 2 * (k * k - 1) * scale, (1 - damping * k + k * k) * scale};
    }
}

static void biquad_pass(const section *sections, double *first, ptrdiff_t count, ptrdiff_t stride) {
    double state[SECTIONS][2] = {{0}};
    for (ptrdiff_t k = 0; k < count; k++) {
        double value = first[k * stride];
        for (int s = 0; s < SECTIONS; s++) {
            double in = sections[s].gain * value;
            value = in + state[s][0];
            state[s][0] = 2 * in + state[s][1] - sections[s].a1 * value;
            state[s][1] = in - sections[s].a2 * value;
        }
        first[k * stride] = value;
    }
}

typedef struct {
    bool filters;
    section sections[SECTIONS];
} low_pass;

static low_pass low_pass_of(const ws_misfit *misfit, double sample) {
    low_pass filter = {.filters = misfit->low_pass > 0 && misfit->low_pass * sample < 0.5};
    if (filter.filters) design(misfit->low_pass, sample, filter.sections);
    return filter;
}

static void filter_trace(const low_pass *filter, double *trace, size_t samples) {
    if (!filter->filters) return;
    biquad_pass(filter->sections, trace, (ptrdiff_t)samples, 1);
    biquad_pass(filter->sections, trace + samples - 1, (ptrdiff_t)samples, -1);
}

static void filter_gather(const low_pass *filter, const ws_array *traces, int threads) {
#pragma omp parallel for num_threads(threads)
    for (size_t row = 0; row < traces->shape[0]; row++)
        filter_trace(filter, (double *)traces->data + row * traces->shape[1], traces->shape[1]);
}

/* Trace by trace and with no copies, since a GPU waits for it. The filter need only see the difference. */
static bool least_squares(const ws_misfit *misfit, const ws_gather_pair *pair, int threads, double *value,
                          ws_error *error) {
    size_t rows = pair->modelled.shape[0], samples = pair->modelled.shape[1];
    double *sums = malloc(rows * sizeof *sums), weight = misfit->weights[pair->which];
    if (!sums) return ws_out_of_memory(error);
    low_pass filter = low_pass_of(misfit, pair->sample);
#pragma omp parallel for num_threads(threads)
    for (size_t row = 0; row < rows; row++) {
        double *difference = (double *)pair->derivative.data + row * samples, sum = 0;
        for (size_t k = 0, at = row * samples; k < samples; k++, at++)
            difference[k] = (misfit->scattered ? 0 : ws_array_get(&pair->modelled, at)) -
                            ws_array_get(&pair->observed, at);
        filter_trace(&filter, difference, samples);
        for (size_t k = 0; k < samples; k++) {
            sum += difference[k] * difference[k];
            difference[k] *= weight;
        }
        filter_trace(&filter, difference, samples);
        sums[row] = sum;
    }
    for (size_t row = 0; row < rows; row++) *value += weight * sums[row] / 2;
    free(sums);
    return true;
}

/* A silent trace has no direction: a dead observed one is left out, and a modelled one has no correlation. */
static double correlate_trace(const double *modelled, const double *observed, size_t samples,
                              double *derivative) {
    double own = 0, other = 0, shared = 0;
    for (size_t k = 0; k < samples; k++) {
        own += modelled[k] * modelled[k];
        other += observed[k] * observed[k];
        shared += modelled[k] * observed[k];
    }
    if (!isnormal(other) || !isnormal(own)) return isnormal(other);
    double scale = 1 / sqrt(own) / sqrt(other), part = shared / own;
    for (size_t k = 0; k < samples; k++) derivative[k] = scale * (part * modelled[k] - observed[k]);
    return 1 - shared * scale;
}

static double correlate(const ws_gather_pair *pair) {
    double sum = 0;
    for (size_t at = 0, samples = pair->modelled.shape[1]; at < ws_array_count(&pair->modelled);
         at += samples)
        sum += correlate_trace((double *)pair->modelled.data + at, (double *)pair->observed.data + at,
                               samples, (double *)pair->derivative.data + at);
    return sum;
}

static bool compare_filtered(const ws_misfit *misfit, const ws_gather_pair *given, int threads, double *value,
                             ws_error *error) {
    ws_gather_pair pair = *given;
    pair.observed = (ws_array){0};
    low_pass filter = low_pass_of(misfit, pair.sample);
    double share = 0, weight = misfit->weights[pair.which];
    bool ok = ws_scaled_copy(&given->modelled, 1, WS_FLOAT64, &pair.modelled, error) &&
              ws_scaled_copy(&given->observed, 1, WS_FLOAT64, &pair.observed, error);
    if (ok) {
        filter_gather(&filter, &pair.modelled, threads);
        filter_gather(&filter, &pair.observed, threads);
        if (misfit->kind == WS_CORRELATION) share = correlate(&pair);
        ok = misfit->kind == WS_CORRELATION || misfit->own(misfit->context, &pair, &share, error);
        filter_gather(&filter, &pair.derivative, threads);
    }
    for (size_t k = 0, count = ws_array_count(&pair.derivative); k < count; k++)
        ((double *)pair.derivative.data)[k] *= weight;
    *value += weight * share;
    ws_array_free(&pair.modelled);
    ws_array_free(&pair.observed);
    return ok;
}

static bool judge(void *context, const ws_shot_results *results, double *value, ws_error *error) {
    const ws_misfit *misfit = context;
    bool ok = true;
    for (int q = 0; ok && q < misfit->count; q++) {
        size_t count = results->traces[q].data ? ws_array_count(&results->traces[q]) : 0;
        if (count == 0 || misfit->weights[q] == 0) continue;
        ws_gather_pair pair = {results->shot,      q,   results->sample,
                               results->traces[q], {0}, results->by_traces[q]};
        ok = ws_read_observed(misfit->observed, q, results->shot, &pair.observed, error) &&
             (misfit->kind == WS_L2 ? least_squares : compare_filtered)(
                 misfit, &pair, count > 50000 ? misfit->threads : 1, value, error);
        ws_array_free(&pair.observed);
    }
    return ok;
}

ws_objective ws_objective_of(const ws_misfit *misfit) {
    return (ws_objective){.judge = judge, .context = (void *)misfit};
}

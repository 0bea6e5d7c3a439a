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

static void sweep(const section *sections, double *first, ptrdiff_t count, ptrdiff_t stride) {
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

static void low_pass(const ws_misfit *misfit, double sample, ws_array *traces) {
    if (!(misfit->low_pass > 0) || misfit->low_pass * sample >= 0.5) return;
    section sections[SECTIONS];
    design(misfit->low_pass, sample, sections);
    ptrdiff_t rows = (ptrdiff_t)traces->shape[0], samples = (ptrdiff_t)traces->shape[1];
#pragma omp parallel for num_threads(rows *samples > 50000 ? misfit->threads : 1)
    for (ptrdiff_t row = 0; row < rows; row++) {
        double *trace = (double *)traces->data + row * samples;
        sweep(sections, trace, samples, 1);
        sweep(sections, trace + samples - 1, samples, -1);
    }
}

/* The filter is linear, so it need only see the difference. */
static double least_squares(const ws_misfit *misfit, ws_gather_pair *pair) {
    const double *modelled = pair->modelled.data, *observed = pair->observed.data;
    double *difference = pair->derivative.data, total = 0;
    size_t count = ws_array_count(&pair->modelled);
    for (size_t k = 0; k < count; k++) difference[k] = (misfit->scattered ? 0 : modelled[k]) - observed[k];
    low_pass(misfit, pair->sample, &pair->derivative);
    for (size_t k = 0; k < count; k++) total += difference[k] * difference[k];
    return total / 2;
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

static bool compare(const ws_misfit *misfit, ws_gather_pair *pair, double *value, ws_error *error) {
    if (misfit->kind == WS_L2) {
        *value = least_squares(misfit, pair);
        return true;
    }
    low_pass(misfit, pair->sample, &pair->modelled);
    low_pass(misfit, pair->sample, &pair->observed);
    if (misfit->kind == WS_OWN_MISFIT) return misfit->own(misfit->context, pair, value, error);
    size_t samples = pair->modelled.shape[1];
    for (size_t at = 0; at < ws_array_count(&pair->modelled); at += samples)
        *value += correlate_trace((double *)pair->modelled.data + at, (double *)pair->observed.data + at,
                                  samples, (double *)pair->derivative.data + at);
    return true;
}

static bool judge(void *context, const ws_shot_results *results, double *value, ws_error *error) {
    const ws_misfit *misfit = context;
    bool ok = true;
    for (int q = 0; ok && q < misfit->count; q++) {
        size_t count = results->traces[q].data ? ws_array_count(&results->traces[q]) : 0;
        if (count == 0 || misfit->weights[q] == 0) continue;
        ws_gather_pair pair = {.shot = results->shot,
                               .which = q,
                               .sample = results->sample,
                               .derivative = results->by_traces[q]};
        double share = 0;
        ok = ws_scaled_copy(&results->traces[q], 1, true, &pair.modelled, error) &&
             ws_read_observed(misfit->observed, q, results->shot, &pair.observed, error) &&
             compare(misfit, &pair, &share, error);
        low_pass(misfit, pair.sample, &pair.derivative);
        for (size_t k = 0; k < count; k++) ((double *)pair.derivative.data)[k] *= misfit->weights[q];
        *value += misfit->weights[q] * share;
        ws_array_free(&pair.modelled);
        ws_array_free(&pair.observed);
    }
    return ok;
}

ws_objective ws_objective_of(const ws_misfit *misfit) {
    return (ws_objective){.judge = judge, .context = (void *)misfit};
}

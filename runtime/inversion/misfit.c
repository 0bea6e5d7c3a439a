#include "runtime/inversion/misfit.h"

/* A Butterworth filter, run forwards and then backwards. That has zero phase, and is its own transpose. */
enum { SECTIONS = 2 };

typedef struct {
    bool filters;
    double gain[SECTIONS], a1[SECTIONS], a2[SECTIONS];
} low_pass;

static low_pass low_pass_of(const ws_misfit *misfit, double sample) {
    low_pass filter = {.filters = misfit->low_pass > 0};
    double k = tan(M_PI * misfit->low_pass * sample);
    for (int s = 0; s < SECTIONS; s++) {
        double damping = 2 * sin(M_PI * (2 * s + 1) / (4.0 * SECTIONS)),
               scale = 1 / (1 + damping * k + k * k);
        filter.gain[s] = k * k * scale;
        filter.a1[s] = 2 * (k * k - 1) * scale;
        filter.a2[s] = (1 - damping * k + k * k) * scale;
    }
    return filter;
}

static void filter_trace(const low_pass *filter, double *trace, size_t samples) {
    for (int backwards = 0; filter->filters && backwards < 2; backwards++) {
        double state[SECTIONS][2] = {{0}};
        for (size_t k = 0; k < samples; k++) {
            double *sample = &trace[backwards ? samples - 1 - k : k], value = *sample;
            for (int s = 0; s < SECTIONS; s++) {
                double in = filter->gain[s] * value;
                value = in + state[s][0];
                state[s][0] = 2 * in + state[s][1] - filter->a1[s] * value;
                state[s][1] = in - filter->a2[s] * value;
            }
            *sample = value;
        }
    }
}

static void filter_gather(const low_pass *filter, const ws_array *traces, int threads) {
#pragma omp parallel for num_threads(threads)
    for (size_t row = 0; row < traces->shape[0]; row++)
        filter_trace(filter, (double *)traces->data + row * traces->shape[1], traces->shape[1]);
}

static double trace_weight(const ws_misfit *misfit, const ws_gather_pair *pair, size_t row) {
    return ws_observed_weight(misfit->observed, pair->which, pair->shot, (int)row);
}

/* Trace by trace and with no copies, since a GPU waits for it. The filter need only see the difference. */
static bool least_squares(const ws_misfit *misfit, const ws_gather_pair *pair, int threads, double *value,
                          ws_error *error) {
    size_t rows = pair->modelled.shape[0], samples = pair->modelled.shape[1];
    double *sums = calloc(rows, sizeof *sums);
    if (!sums) return ws_out_of_memory(error);
    low_pass filter = low_pass_of(misfit, pair->sample);
#pragma omp parallel for num_threads(threads)
    for (size_t row = 0; row < rows; row++) {
        double *difference = (double *)pair->derivative.data + row * samples, sum = 0;
        double weight = misfit->weights[pair->which] * trace_weight(misfit, pair, row);
        if (weight == 0) continue;
        ws_read_observed(misfit->observed, pair->which, pair->shot, (int)row, difference);
        for (size_t k = 0; k < samples; k++)
            difference[k] =
                (misfit->scattered ? 0 : ws_array_get(&pair->modelled, row * samples + k)) - difference[k];
        filter_trace(&filter, difference, samples);
        for (size_t k = 0; k < samples; k++) {
            sum += difference[k] * difference[k];
            difference[k] *= weight;
        }
        filter_trace(&filter, difference, samples);
        sums[row] = weight * sum / 2;
    }
    for (size_t row = 0; row < rows; row++) *value += sums[row];
    free(sums);
    return true;
}

static double dot(const double *a, const double *b, size_t count) {
    double sum = 0;
    for (size_t k = 0; k < count; k++) sum += a[k] * b[k];
    return sum;
}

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

/* The sum over the traces of fade(observed) * (1 - fade(modelled) * correlation). */
static double correlation(const ws_gather_pair *pair, double observed_peak) {
    const double *modelled = pair->modelled.data, *observed = pair->observed.data;
    double *derivative = pair->derivative.data, sum = 0, by_energy = 0;
    size_t count = ws_array_count(&pair->modelled), samples = pair->modelled.shape[1];
    /* The peak of all shots gives no weight to a gather that no wave reaches. */
    double energy = dot(modelled, modelled, count) + LEAST_ENERGY,
           observed_energy =
               fmax(dot(observed, observed, count), observed_peak * observed_peak) + LEAST_ENERGY;
    for (size_t at = 0; at < count; at += samples) {
        const double *m = modelled + at, *o = observed + at;
        double own = dot(m, m, samples), other = dot(o, o, samples);
        double weight = fade_in(other / observed_energy, OBSERVED_FLOOR).value;
        fade presence = fade_in(own / energy, MODELLED_FLOOR);
        sum += weight;
        if (weight == 0 || presence.value == 0) continue;
        double scale = weight / sqrt(own) / sqrt(other), match = scale * dot(m, o, samples);
        sum -= presence.value * match;
        by_energy += presence.slope * match / energy;
        for (size_t k = 0; k < samples; k++)
            derivative[at + k] =
                (presence.value - 2 * presence.slope) * match / own * m[k] - presence.value * scale * o[k];
    }
    for (size_t k = 0; by_energy != 0 && k < count; k++) derivative[k] += 2 * by_energy * modelled[k];
    return sum;
}

static void scale_traces(const ws_misfit *misfit, const ws_gather_pair *pair, double factor,
                         const ws_array *traces) {
    for (size_t row = 0, samples = traces->shape[1]; row < traces->shape[0]; row++) {
        double weight = factor * sqrt(trace_weight(misfit, pair, row)),
               *trace = (double *)traces->data + row * samples;
        for (size_t k = 0; k < samples; k++) trace[k] *= weight;
    }
}

/* Both gathers are weighted and filtered alike, so a dead trace is zeros in both. */
static bool compare_filtered(const ws_misfit *misfit, const ws_gather_pair *given, int threads, double *value,
                             ws_error *error) {
    ws_auto_array modelled = {0}, observed = {0};
    if (!ws_scaled_copy(&given->modelled, 1, WS_FLOAT64, &modelled, error)) return false;
    if (!ws_array_create(&observed, 2, modelled.shape, WS_FLOAT64, error)) return false;
    ws_gather_pair pair = {given->shot, given->which, given->sample, modelled, observed, given->derivative};
    low_pass filter = low_pass_of(misfit, pair.sample);
    for (size_t row = 0; row < observed.shape[0]; row++)
        if (trace_weight(misfit, &pair, row) > 0)
            ws_read_observed(misfit->observed, pair.which, pair.shot, (int)row,
                             ws_array_entry(&observed, row).data);
    scale_traces(misfit, &pair, 1, &modelled);
    scale_traces(misfit, &pair, 1, &observed);
    filter_gather(&filter, &modelled, threads);
    filter_gather(&filter, &observed, threads);
    double share = 0, weight = misfit->weights[pair.which];
    if (misfit->kind == WS_CORRELATION)
        share = correlation(&pair, ws_observed_peak(misfit->observed, pair.which));
    else if (!misfit->own(misfit->context, &pair, &share, error))
        return false;
    filter_gather(&filter, &pair.derivative, threads);
    scale_traces(misfit, &pair, weight, &pair.derivative);
    *value += weight * share;
    return true;
}

static bool evaluate(void *context, const ws_shot_results *results, double *value, ws_error *error) {
    const ws_misfit *misfit = context;
    for (int q = 0; q < misfit->count; q++) {
        ws_gather_pair pair = {results->shot,      q,   results->sample,
                               results->traces[q], {0}, results->by_traces[q]};
        bool live = false;
        for (size_t row = 0; pair.modelled.data && row < pair.modelled.shape[0]; row++)
            live |= trace_weight(misfit, &pair, row) > 0;
        if (!live || misfit->weights[q] == 0) continue;
        int threads = ws_array_count(&pair.modelled) > 50000 ? misfit->threads : 1;
        if (!(misfit->kind == WS_L2 ? least_squares : compare_filtered)(misfit, &pair, threads, value, error))
            return false;
    }
    return true;
}

ws_objective ws_objective_of(const ws_misfit *misfit) {
    return (ws_objective){.evaluate = evaluate, .context = (void *)misfit};
}

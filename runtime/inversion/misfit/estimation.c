/* With A the processed modelled traces at each tap's delay, and d the processed observed ones, the filter f
 * solves (A'A + damping) f = A'd. */
#include "runtime/inversion/misfit/estimation.h"

#include "codegen/support/vectorised.h"

#include <math.h>
#include <omp.h>
#include <string.h>

/* As a share of the processed modelled traces' energy. It holds the filter down where the wavelet has
 * nothing. */
static const double DAMPING = 1e-6;
/* Traces are summed in so many runs, whatever the number of threads. */
enum { RUNS = 32 };

ws_filter_taps ws_place_filter_taps(const double lags[2], double period, double sample) {
    bool given = lags[0] != 0 || lags[1] != 0;
    double stride = fmin(fmax(floor(period / 8 / sample), 1), 1e6), step = stride * sample,
           first = fmax(floor((given ? lags[0] : -1.5 * period) / step + 1e-9), -1e3),
           last = fmin(ceil((given ? lags[1] : 2.5 * period) / step - 1e-9), 1e3);
    return (ws_filter_taps){(int)(first * stride), (int)stride, (int)(last - first) + 1};
}

static long delay_of(const ws_estimation *e, int tap) { return e->taps.first + (long)tap * e->taps.stride; }

WS_VECTORISED static void add_delayed(const double *from, double factor, long delay, size_t samples,
                                      double *to) {
    long first = delay > 0 ? delay : 0, end = (long)samples + (delay < 0 ? delay : 0);
#pragma omp simd
    for (long k = first; k < end; k++) to[k] += factor * from[k - delay];
}

/* Adds the filtered trace, or that of the transposed filter. */
static void add_filtered(const ws_estimation *e, const double *filter, bool transposed, const double *from,
                         size_t samples, double *to) {
    for (int tap = 0; tap < e->taps.count; tap++)
        add_delayed(from, filter[tap], transposed ? -delay_of(e, tap) : delay_of(e, tap), samples, to);
}

/* Adds what one trace gives to the sums. */
typedef void trace_sum(const ws_estimation *e, const ws_estimation_term *term, size_t row, double *scratch,
                       double *sums);

/* Gives `count` sums over all traces, or NULL. Each thread has `room` traces of scratch. */
static double *sum_traces(const ws_estimation *e, trace_sum *add, size_t count, size_t room) {
    const ws_gather_layout *gather = &e->terms->processing->gather;
    double *sums = ws_new_values(gather, RUNS * count),
           *scratch = ws_new_values(gather, (size_t)gather->threads * room * gather->samples);
    if (!sums || !scratch) return NULL;
#pragma omp parallel for num_threads(gather->threads)
    for (size_t run = 0; run < RUNS; run++)
        for (const ws_estimation_term *term = e->terms; term < e->terms + e->term_count; term++)
            for (size_t row = run; row < gather->traces; row += RUNS)
                add(e, term, row, scratch + (size_t)omp_get_thread_num() * room * gather->samples,
                    sums + run * count);
    for (size_t k = count; k < RUNS * count; k++) sums[k % count] += sums[k];
    return sums;
}

/* The lower triangle of A'A, then a row of A'd, and then the energy that scales the damping. */
static void add_normal_equations(const ws_estimation *e, const ws_estimation_term *term, size_t row,
                                 double *columns, double *sums) {
    size_t samples = term->processing->gather.samples, count = (size_t)e->taps.count;
    const double *observed = term->observed + row * samples;
    memset(columns, 0, (count + 1) * samples * sizeof *columns);
    for (size_t i = 0; i <= count; i++)
        add_delayed(term->modelled + row * samples, 1, i < count ? delay_of(e, (int)i) : 0, samples,
                    columns + i * samples);
    ws_process_linearly(term->processing, row, false, columns, count + 1);
    sums[count * (count + 1)] +=
        term->weight * ws_dot_traces(columns + count * samples, columns + count * samples, samples);
    for (size_t i = 0; i < count; i++) {
        const double *column = columns + i * samples;
        for (size_t j = 0; j <= i; j++)
            sums[i * count + j] += term->weight * ws_dot_traces(column, columns + j * samples, samples);
        sums[count * count + i] += term->weight * ws_dot_traces(column, observed, samples);
    }
}

/* In place. A tap whose pivot is 0, as for traces of zeros, stays 0. */
static void solve(const ws_estimation *e, double *x) {
    size_t count = (size_t)e->taps.count;
    const double *factor = e->factor;
    for (size_t i = 0; i < count; i++)
        x[i] = (x[i] - ws_dot_traces(factor + i * count, x, i)) * factor[i * count + i];
    for (size_t i = count; i--;) {
        x[i] *= factor[i * count + i];
        for (size_t j = 0; j < i; j++) x[j] -= factor[i * count + j] * x[i];
    }
}

bool ws_estimate_filter(ws_estimation *e) {
    size_t count = (size_t)e->taps.count;
    double *factor = e->factor = sum_traces(e, add_normal_equations, count * (count + 1) + 1, count + 1);
    if (!factor) return false;
    /* The diagonal holds the pivots' inverses. */
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j <= i; j++) {
            double rest = factor[i * count + j] - ws_dot_traces(factor + i * count, factor + j * count, j);
            if (i == j) rest += DAMPING * factor[count * (count + 1)];
            factor[i * count + j] = i > j ? rest * factor[j * count + j] : rest > 0 ? 1 / sqrt(rest) : 0;
        }
    solve(e, e->filter = factor + count * count);
    return true;
}

void ws_apply_filter(const ws_estimation *e, const ws_estimation_term *term, double *filtered) {
    const ws_gather_layout *gather = &term->processing->gather;
    memset(filtered, 0, gather->traces * gather->samples * sizeof *filtered);
#pragma omp parallel for num_threads(gather->threads)
    for (size_t row = 0; row < gather->traces; row++)
        add_filtered(e, e->filter, false, term->modelled + row * gather->samples, gather->samples,
                     filtered + row * gather->samples);
}

static void add_filter_cotangent(const ws_estimation *e, const ws_estimation_term *term, size_t row,
                                 double *delayed, double *sums) {
    size_t samples = term->processing->gather.samples;
    for (int tap = 0; tap < e->taps.count; tap++) {
        memset(delayed, 0, samples * sizeof *delayed);
        add_delayed(term->modelled + row * samples, 1, delay_of(e, tap), samples, delayed);
        sums[tap] += ws_dot_traces(delayed, term->cotangents + row * samples, samples);
    }
}

/* With g the solution for the filter's cotangent, the filter's change adds
 * (dA g)'(d - A f) - (A g)'(dA f) - (g'f) d(damping). */
static void transpose_trace(const ws_estimation *e, const ws_estimation_term *term, const double *g,
                            size_t row, double *scratch) {
    size_t samples = term->processing->gather.samples;
    const double *modelled = term->modelled + row * samples, *observed = term->observed + row * samples;
    double *cotangent = term->cotangents + row * samples, *residual = scratch, *moved = residual + samples,
           *damped = moved + samples, overlap = ws_dot_traces(g, e->filter, (size_t)e->taps.count);
    memset(scratch, 0, 2 * samples * sizeof *scratch);
    add_filtered(e, e->filter, false, modelled, samples, residual);
    add_filtered(e, g, false, modelled, samples, moved);
    memcpy(damped, modelled, samples * sizeof *damped);
    ws_process_linearly(term->processing, row, false, scratch, 3);
    for (size_t k = 0; k < 3 * samples; k++)
        scratch[k] = term->weight * (k < samples ? observed[k] - scratch[k] : scratch[k]);
    ws_process_linearly(term->processing, row, true, scratch, 3);
    for (size_t k = 0; k < samples; k++) {
        moved[k] = cotangent[k] - moved[k];
        cotangent[k] = -2 * DAMPING * overlap * damped[k];
    }
    add_filtered(e, e->filter, true, moved, samples, cotangent);
    add_filtered(e, g, true, residual, samples, cotangent);
}

bool ws_transpose_estimation(const ws_estimation *e) {
    const ws_gather_layout *gather = &e->terms->processing->gather;
    double *g = sum_traces(e, add_filter_cotangent, (size_t)e->taps.count, 1),
           *scratch = ws_new_values(gather, (size_t)gather->threads * 3 * gather->samples);
    if (!g || !scratch) return false;
    solve(e, g);
    for (const ws_estimation_term *term = e->terms; term < e->terms + e->term_count; term++) {
#pragma omp parallel for num_threads(gather->threads)
        for (size_t row = 0; row < gather->traces; row++)
            transpose_trace(e, term, g, row, scratch + (size_t)omp_get_thread_num() * 3 * gather->samples);
    }
    return true;
}

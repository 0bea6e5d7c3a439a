/* The band matrices that take series in time from some steps to others. */
#include "runtime/plan/discretisation/discretisation.h"

#include <math.h>
#include <string.h>

enum { TIME_POINTS = 6 };

/* A Kaiser-windowed sinc: flat to 1e-4 up to 80% of the new Nyquist frequency, and 80 dB down from there. */
static int low_pass_weights(const ws_filter *filter, double at, int width, double *weights) {
    double ratio = filter->ratio, end = filter->ends_at_zero ? ws_kaiser_window(7.86, 1) : 0;
    int first = (int)ws_whole_above(at - WS_FILTER_SAMPLES * ratio);
    double sum = 0;
    for (int k = 0; k < width; k++) {
        double distance = (first + k - at) / ratio, share = distance / WS_FILTER_SAMPLES,
               phase = 0.9 * M_PI * distance;
        double sinc = fabs(phase) < 1e-9 ? 1 : sin(phase) / phase;
        sum += weights[k] = fabs(share) > 1 + 1e-9 ? 0 : sinc * (ws_kaiser_window(7.86, share) - end);
    }
    for (int k = 0; k < width; k++) weights[k] /= sum;
    return first;
}

static void add_row(const ws_filter *filter, int first, const double *weights, int width, ws_band *matrix) {
    if (filter->columns) width = ws_min(width, filter->columns - first);
    int before = ws_min(ws_max(-first, 0), width);
    double *own = ws_add_band_row(matrix, first + before,
                                  ws_max(width - before, filter->reflects && before ? 1 - first : 0));
    for (int k = 0; own && k < width; k++) {
        if (k >= before) own[k - before] += weights[k];
        if (k < before && filter->reflects) own[0] += 2 * weights[k], own[-first - k] -= weights[k];
    }
}

/* Every `period`-th row from `row` up to `end`. Their plain weights are the same, and `shift` steps apart. */
typedef struct {
    int row, end, period, shift, first, width;
    const double *weights;
} row_run;

static void advance(row_run *run) { run->row += run->period, run->first += run->shift; }

/* Weights that read no step outside the series are stored once. */
static void add_equal_rows(const ws_filter *filter, row_run run, ws_band *matrix) {
    for (int shared = -1; run.row < run.end && ws_band_ok(matrix); advance(&run)) {
        bool is_inside = run.first > 0 && (!filter->columns || run.first + run.width <= filter->columns);
        if (is_inside && shared >= 0)
            ws_repeat_band_row(matrix, shared, run.first);
        else
            add_row(filter, run.first, run.weights, run.width, matrix);
        if (is_inside) shared = matrix->rows.count - 1;
    }
}

/* The correction changes slowly, so it is worked out at both ends of a few rows and interpolated. */
static void add_warped_rows(const ws_filter *filter, row_run run, ws_band *matrix) {
    const ws_warp *warp = &filter->warp;
    double at = filter->start + run.row * filter->ratio - run.first;
    while (run.row < run.end && ws_band_ok(matrix)) {
        double step = filter->start + run.row * filter->ratio;
        int count = run.end - run.row > run.period ? (int)(ws_warp_interval(warp) / run.shift) + 1 : 1;
        double ages[2] = {ws_warp_age(warp, step), ws_warp_age(warp, step + (count - 1.0) * run.shift)};
        ws_span padding = ws_warp_padding(warp, run.width, filter->ratio, ages[1]);
        double *ends = malloc(3 * (size_t)padding.count * sizeof *ends);
        matrix->rows.failed |= !ends;
        if (!ends) return;
        double *blend = ends + padding.count, *last = count > 1 ? blend + padding.count : ends;
        ws_warp_row(warp, run.weights, run.width, filter->ratio, at, ages[0], padding, ends);
        if (ages[0] < step) {
            run.first -= padding.first, run.width = padding.count, run.weights = ends;
            add_equal_rows(filter, run, matrix);
            run.row = run.end;
        } else if (count > 1) {
            ws_warp_row(warp, run.weights, run.width, filter->ratio, at, ages[1], padding, last);
        }
        for (int n = 0; n < count && run.row < run.end; n++, advance(&run)) {
            double share = n / fmax(count - 1, 1);
            for (int k = 0; k < padding.count; k++) blend[k] = ends[k] + share * (last[k] - ends[k]);
            add_row(filter, run.first - padding.first, blend, padding.count, matrix);
        }
        free(ends);
    }
}

/* The fewest rows that span a whole number of steps, or 0 if that takes many. */
static int period_of(double ratio) {
    for (int period = 1; period <= WS_LONGEST_PERIOD; period++)
        if (ws_whole_below(period * ratio) == ws_whole_above(period * ratio)) return period;
    return 0;
}

/* The rows were added run by run, and each run has every `period`-th. */
static void interleave_rows(ws_band *matrix, int period) {
    int count = matrix->rows.count;
    ws_band_row *added = malloc((size_t)count * sizeof *added + 1), *next = added;
    matrix->rows.failed |= !added;
    if (!added) return;
    memcpy(added, matrix->rows.items, (size_t)count * sizeof *added);
    for (int first = 0; first < period; first++)
        for (int row = first; row < count; row += period) next->out = row, matrix->rows.items[row] = *next++;
    free(added);
}

bool ws_make_filter(ws_filter filter, ws_band *matrix) {
    bool low_pass = ws_whole_above(filter.ratio) > 1;
    int period = period_of(filter.ratio), shift = (int)round(period * filter.ratio);
    if (period) filter.ratio = (double)shift / period;
    int most = low_pass ? (int)ws_whole_below(2 * WS_FILTER_SAMPLES * filter.ratio) + 1 : TIME_POINTS;
    double *weights = malloc((size_t)most * sizeof *weights);
    matrix->rows.failed |= !weights;
    for (int row = 0; matrix->rows.count < filter.rows && ws_band_ok(matrix); row++) {
        double at = row * filter.ratio;
        row_run run = {row, row + 1, ws_max(period, 1), shift, .width = most, .weights = weights};
        /* Whole steps are taken off, so that the weights do not depend on how early the run starts. */
        run.first = low_pass ? (int)filter.start + low_pass_weights(&filter, at, most, weights)
                             : ws_lagrange_weights(filter.start + at, &run.width, weights);
        if (low_pass ? period > 0 : period == 1 && run.first > 0) run.end = filter.rows;
        (filter.warp.band > 0 ? add_warped_rows : add_equal_rows)(&filter, run, matrix);
    }
    free(weights);
    if (low_pass && period > 1 && ws_band_ok(matrix)) interleave_rows(matrix, period);
    return ws_band_ok(matrix);
}

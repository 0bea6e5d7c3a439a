/* The band matrices that take series in time from some steps to others. */
#include "runtime/plan/discretisation/discretisation.h"

#include <math.h>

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

/* Rows from `row` up to `end`, whose plain weights are the same but for a shift of whole steps. */
typedef struct {
    int row, end, first, width;
    const double *weights;
} row_run;

/* Weights that read no step outside the series are stored once. */
static void add_equal_rows(const ws_filter *filter, row_run run, ws_band *matrix) {
    for (int shared = -1; run.row < run.end && ws_band_ok(matrix);
         run.row++, run.first += (int)filter->ratio) {
        bool is_inside = run.first > 0 && (!filter->columns || run.first + run.width <= filter->columns);
        if (is_inside && shared >= 0)
            ws_repeat_band_row(matrix, shared, run.first);
        else
            add_row(filter, run.first, run.weights, run.width, matrix);
        if (is_inside) shared = run.row;
    }
}

/* The correction changes slowly, so it is worked out at both ends of a few rows and interpolated. */
static void add_warped_rows(const ws_filter *filter, row_run run, ws_band *matrix) {
    const ws_warp *warp = &filter->warp;
    double at = filter->start + run.row * filter->ratio - run.first;
    while (run.row < run.end && ws_band_ok(matrix)) {
        double step = filter->start + run.row * filter->ratio;
        int count = run.end - run.row > 1 ? (int)(ws_warp_interval(warp) / filter->ratio) + 1 : 1;
        double ages[2] = {ws_warp_age(warp, step), ws_warp_age(warp, step + (count - 1) * filter->ratio)};
        ws_span padding = ws_warp_padding(warp, run.width, filter->ratio, ages[1]);
        double *ends = malloc(3 * (size_t)padding.count * sizeof *ends);
        matrix->rows.failed |= !ends;
        if (!ends) return;
        double *last = ends + padding.count, *blend = last + padding.count;
        ws_warp_row(warp, run.weights, run.width, filter->ratio, at, ages[0], padding, ends);
        if (ages[0] < step) {
            add_equal_rows(
                filter, (row_run){run.row, run.end, run.first - padding.first, padding.count, ends}, matrix);
            run.row = run.end;
        } else {
            ws_warp_row(warp, run.weights, run.width, filter->ratio, at, ages[1], padding, last);
        }
        for (int n = 0; n < count && run.row < run.end; n++, run.row++, run.first += (int)filter->ratio) {
            double share = n / fmax(count - 1, 1);
            for (int k = 0; k < padding.count; k++) blend[k] = ends[k] + share * (last[k] - ends[k]);
            add_row(filter, run.first - padding.first, blend, padding.count, matrix);
        }
        free(ends);
    }
}

bool ws_make_filter(ws_filter filter, ws_band *matrix) {
    bool whole = ws_whole_below(filter.ratio) == ws_whole_above(filter.ratio),
         low_pass = ws_whole_above(filter.ratio) > 1;
    if (whole) filter.ratio = round(filter.ratio);
    int most = low_pass ? (int)ws_whole_below(2 * WS_FILTER_SAMPLES * filter.ratio) + 1 : TIME_POINTS;
    double *weights = malloc((size_t)most * sizeof *weights);
    matrix->rows.failed |= !weights;
    for (row_run run = {.weights = weights}; run.end < filter.rows && ws_band_ok(matrix); run.row = run.end) {
        double at = run.row * filter.ratio;
        run.width = most;
        /* Whole steps are taken off, so that the weights do not depend on how early the run starts. */
        run.first = low_pass ? (int)filter.start + low_pass_weights(&filter, at, most, weights)
                             : ws_lagrange_weights(filter.start + at, &run.width, weights);
        run.end = whole && (low_pass || run.first > 0) ? filter.rows : run.row + 1;
        (filter.warp.band > 0 ? add_warped_rows : add_equal_rows)(&filter, run, matrix);
    }
    free(weights);
    return ws_band_ok(matrix);
}

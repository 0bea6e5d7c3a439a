/* Source estimation: the filter that makes a shot's modelled traces match the observed ones best, in least
 * squares, once both are processed. The equations are linear in the source, so the same filter turns the
 * script's wavelet into the estimate. */
#ifndef WS_ESTIMATION_H
#define WS_ESTIMATION_H

#include "runtime/inversion/misfit/operators.h"

/* Tap k delays a trace by first + k * stride samples. The traces hold only the wavelet's band, so a few taps
 * a period can shape them in any way. */
typedef struct {
    int first, stride, count;
} ws_filter_taps;

enum { WS_MOST_FILTER_TAPS = 257 };

/* For lags from the first to the second, in seconds; if both are 0, for a few periods. */
ws_filter_taps ws_place_filter_taps(const double lags[2], double period, double sample);

/* One recorded quantity of the shot. */
typedef struct {
    const ws_processing *processing;
    const double *modelled, *observed; /* only the latter is processed */
    double weight;
    double *cotangents; /* of the filtered traces, and after the transpose of the modelled ones */
} ws_estimation_term;

typedef struct {
    ws_filter_taps taps;
    const ws_estimation_term *terms; /* at least one */
    int term_count;
    double *filter, *factor; /* the latter is Cholesky's, of the normal equations */
} ws_estimation;

/* Finds the filter. */
bool ws_estimate_filter(ws_estimation *estimation);
/* Of one term's modelled traces. */
void ws_apply_filter(const ws_estimation *estimation, const ws_estimation_term *term, double *filtered);
/* The transpose of the derivative of both, so the filter's own change is included, whatever the misfit. */
bool ws_transpose_estimation(const ws_estimation *estimation);

#endif

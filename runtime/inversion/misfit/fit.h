/* How well a model fits the data: what an inversion reports and writes, beside the misfit. */
#ifndef WS_FIT_H
#define WS_FIT_H

#include "runtime/inversion/misfit/misfit.h"
#include "runtime/plot/plot.h"

typedef struct {
    double misfit;
    ws_cycle_count cycles;
} ws_fit;

/* The share of the traces that are more than half a period off. */
static inline double ws_skipped_share(const ws_fit *fit) {
    return fit->cycles.compared > 0 ? fit->cycles.skipped / fit->cycles.compared : 0;
}

/* Files are PREFIXmodelled_NAME.npy, PREFIXresidual_NAME.npy, PREFIXwavelets.npy and the picture
 * PREFIXfit_NAME. */
typedef struct {
    const char *prefix, *title;
    bool draws;
    ws_picture_options pictures;
    const ws_observer *observer;
} ws_fit_files;

/* Runs all shots forwards. `files` is NULL for none, and on ranks that do not write. */
bool ws_assess_fit(ws_derivatives *derivatives, const ws_misfit *misfit, const ws_fit_files *files,
                   ws_fit *fit, ws_error *error);

#endif

/* Misfits between modelled and observed traces, and their adjoint sources. */
#ifndef WS_MISFIT_H
#define WS_MISFIT_H

#include "runtime/inversion/derivatives/derivatives.h"
#include "runtime/inversion/observed.h"

typedef enum {
    WS_L2,          /* half the sum of squared differences */
    WS_CORRELATION, /* for each trace, 1 minus the normalised correlation at zero lag */
    WS_OWN_MISFIT
} ws_misfit_kind;

/* One quantity of one shot, as (receivers, samples). `own` gets float64, with zeros for dead traces in both
 * gathers, and a zeroed `derivative`. */
typedef struct {
    int shot, which;
    double sample;
    ws_array modelled, observed, derivative;
} ws_gather_pair;

typedef struct {
    const ws_observed *observed;
    int count;             /* of recorded quantities */
    const double *weights; /* of each one's misfit */
    ws_misfit_kind kind;
    bool (*own)(void *context, ws_gather_pair *pair, double *value, ws_error *error);
    void *context;
    double low_pass; /* in Hz, of both before they are compared; 0 for none */
    bool scattered;  /* the observed data are already differences from the modelled ones */
    int threads;
} ws_misfit;

/* Over all shots. It borrows the misfit. */
ws_objective ws_objective_of(const ws_misfit *misfit);

#endif

/* Fits a model to observed data: full-waveform inversion and migration. */
#ifndef WS_OPTIMISER_H
#define WS_OPTIMISER_H

#include "runtime/inversion/misfit.h"
#include "runtime/inversion/optimiser/history.h"
#include "runtime/inversion/optimiser/parameterisation.h"

/* A frequency band of an inversion, which scripts call a stage. */
typedef struct {
    double low_pass; /* Hz; 0 keeps all frequencies */
    int iterations;
    ws_resolution resolution;
} ws_frequency_stage;

typedef struct {
    ws_parameterisation *params;
    ws_derivatives *derivatives; /* of params->problem by its materials, with the reverse mode loaded */
    ws_misfit misfit;
    const ws_frequency_stage *bands;
    int band_count;
    int minibatch; /* shots an iteration; 0 is all */
    bool resume;   /* from the history's checkpoint, if there is one */
    ws_history history;
    /* Over all shots and frequencies, before and after. */
    double initial_misfit, final_misfit;
} ws_optimiser;

/* Bounded L-BFGS, band by band. The result is in params->model. */
bool ws_invert(ws_optimiser *optimiser, ws_error *error);
/* The first band's iterations of conjugate gradients on the Born problem; with none, the plain image. The
 * image is left in params->model. */
bool ws_migrate(ws_optimiser *optimiser, ws_error *error);

#endif

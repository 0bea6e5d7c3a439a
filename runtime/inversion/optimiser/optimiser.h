/* Searches for the model that explains the observed data: migration and full-waveform inversion. */
#ifndef WS_OPTIMISER_H
#define WS_OPTIMISER_H

#include "runtime/inversion/misfit.h"
#include "runtime/inversion/optimiser/history.h"
#include "runtime/inversion/optimiser/parameterisation.h"

typedef struct {
    double low_pass; /* Hz; 0 keeps all frequencies */
    int iterations;
    ws_resolution resolution;
} ws_band;

typedef struct {
    ws_parameterisation *params;
    ws_derivatives *derivatives; /* of the space's problem by its materials, with the reverse mode loaded */
    ws_misfit misfit;
    const ws_band *bands;
    int band_count;
    int minibatch; /* shots an iteration; 0 is all */
    bool resume;   /* from the history's checkpoint, if there is one */
    ws_history history;
    /* Over all shots and frequencies, before and after. */
    double initial_misfit, final_misfit;
} ws_optimiser;

/* Each leaves its result in the space's model, even where that is an image. */
/* Bounded L-BFGS, stage by stage. */
bool ws_invert(ws_optimiser *optimiser, ws_error *error);
/* The first stage's iterations of conjugate gradients on the Born problem; with none, the plain image. */
bool ws_migrate(ws_optimiser *optimiser, ws_error *error);

#endif

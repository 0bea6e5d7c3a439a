/* Searches for the model that explains the observed data: migration and full-waveform inversion. */
#ifndef WS_SEARCH_H
#define WS_SEARCH_H

#include "runtime/inversion/misfit.h"
#include "runtime/inversion/search/journal.h"
#include "runtime/inversion/search/space.h"

typedef struct {
    double low_pass; /* Hz; 0 keeps all frequencies */
    int iterations;
    ws_resolution resolution;
} ws_search_stage;

typedef struct {
    ws_space *space;
    ws_derivatives *derivatives; /* of the space's problem by its materials, with the reverse mode loaded */
    ws_misfit misfit;
    const ws_search_stage *stages;
    int stage_count;
    int batch;   /* shots an iteration; 0 is all */
    bool resume; /* from the journal's checkpoint, if there is one */
    ws_journal journal;
    /* Over all shots and frequencies, before and after. */
    double initial_misfit, final_misfit;
} ws_search;

/* Each leaves its result in the space's model, even where that is an image. */
/* Bounded L-BFGS, stage by stage. */
bool ws_invert(ws_search *search, ws_error *error);
/* The first stage's iterations of conjugate gradients on the Born problem; with none, the plain image. */
bool ws_migrate(ws_search *search, ws_error *error);

#endif

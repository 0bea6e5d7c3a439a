/* One batch of shots on its way forwards and back. */
#ifndef WS_SWEEP_H
#define WS_SWEEP_H

#include "runtime/plan/gradient/internal.h"

typedef struct {
    ws_gradient *gradient;
    ws_plan *plan;
    ws_engine *engine;
    const ws_loss *loss;
    ws_totals *totals;
    ws_error *error;
    ws_flight forward, backward;
    ws_shelf *shelf;
    struct ws_tally *tally; /* if ranks split the shots */
    char *tape;
    int frames;         /* of a shot's tape; blank ones for skipped steps come first */
    double waited;      /* seconds that were not stepping */
    double done, total; /* steps of single shots */

    /* Of the batch. */
    const int *shots;
    int count;
    ws_arena arena;
    int step;                     /* of the forward state */
    ws_array *finals, *by_finals; /* by shot and field */
    double *scales;               /* powers of two that keep each shot's adjoint in range */
    bool judged;
} ws_sweep;

/* judge.c: the host's work between the two directions, and after them */
bool ws_keep_finals(ws_sweep *sweep);
/* Asks the loss for its derivatives, and starts the adjoint with them as sources. */
bool ws_judge_batch(ws_sweep *sweep);
void ws_inject_finals(ws_sweep *sweep);
/* Adds the batch's gradients to the totals, shot by shot. */
bool ws_collect_batch(ws_sweep *sweep);

#endif

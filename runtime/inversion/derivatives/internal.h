#ifndef WS_DERIVATIVES_INTERNAL_H
#define WS_DERIVATIVES_INTERNAL_H

#include "runtime/inversion/derivatives/derivatives.h"
#include "runtime/mpi/split.h"

struct ws_derivatives {
    ws_problem problem;
    ws_settings settings;
    ws_gradient_options options;
    ws_portion portion;
    ws_arena arena;
    ws_plan *reverse, *base; /* the latter has no kernels, and serves the forward mode */
    ws_plan *latest;
    double stepping;
    WS_VECTOR(ws_tape *) tapes;
    size_t tape_bytes;
    ws_checkpoint_schedule checkpoints; /* of the last gradient */
    bool has_taken_every_step;
};

#endif

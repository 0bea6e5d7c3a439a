/* The parts of the pass that fuses stages. */
#ifndef WS_FUSION_H
#define WS_FUSION_H

#include "codegen/passes/builder.h"

/* The stages of the phase that tapes or images, if there is one. The other is that without its occasional
 * updates. */
typedef struct {
    ws_program *program;
    bool is_backwards, may_copy;
    ws_stage *stages;
    int count;
} ws_step_stages;

/* What two stages become. The second may be left empty. */
typedef struct {
    int places[2];
    ws_stage stages[2];
    ws_stage moved; /* the updates of the second that join the first */
} ws_move;

/* moves.c: each gives false if the step would not have the same bits. */

/* `moved` goes into an earlier stage. */
bool ws_plan_advance(const ws_step_stages *step, int to, int from, ws_stage moved, ws_move *move);
/* The updates of edge arrays go into the next stage, where they can: all, or only those of temporaries. */
bool ws_plan_postponement(const ws_step_stages *step, int place, bool only_temporaries, ws_move *move);
/* Whether the move makes receivers read a variable before the first of the two stages. */
bool ws_moves_samples(const ws_step_stages *step, const ws_move *move, int variable);
/* Whether a variable is read by receivers or snapshots, or has sources. */
bool ws_is_output(const ws_program *program, int variable);

/* inlining.c: rewrites updates to read the arrays as they were before a stage. False if they cannot. */
bool ws_inline_stage(ws_program *program, const ws_stage *before, ws_update *updates, int count);

/* sweep_time.c: an estimate for a GPU, in the time that it takes to move one value for each cell of the box.
 * It stops once it is past the limit. */
double ws_sweep_time(ws_program *program, const ws_stage *stage, double limit);
/* In nodes. */
int ws_stage_size(ws_program *program, const ws_stage *stage);

#endif

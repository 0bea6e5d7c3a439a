/* Gradients by a communicator, with the bits of one process. Each call does nothing on a gradient that is not
 * split.
 *
 * Split by shots, ranks draw batches as they come free, and rank 0 adds up the shots in their order.
 * Split by slabs, every rank keeps all the receivers and asks the loss about the whole of each shot. */
#ifndef WS_CLUSTER_GRADIENT_H
#define WS_CLUSTER_GRADIENT_H

#include "runtime/plan/gradient/sweep.h"

/* The problem that this rank is to plan, or NULL on a fault. */
const ws_problem *ws_split_gradient(ws_gradient *gradient, const ws_settings *settings, ws_error *error);
/* Of this rank's machine, or of its GPU; this one included. */
int ws_ranks_sharing_memory(const ws_gradient *gradient);
/* Once the plan and its budget are made. */
bool ws_agree_on_budget(ws_gradient *gradient, ws_error *error);
/* Fetches and installs the model. If any slab refuses it, all do. */
bool ws_reload_gradient_plan(ws_gradient *gradient, ws_error *error);
void ws_unsplit_gradient(ws_gradient *gradient);

/* Shots, in tally.c. They are counted among the wanted ones. */
int ws_batch_size(const ws_gradient *gradient, int shots);
bool ws_open_tally(ws_sweep *sweep, int shots);
/* Moves `hand` on to this rank's next batch. It starts and ends as an empty one. */
bool ws_draw_batch(ws_sweep *sweep, int shots, ws_span *hand);
/* Once a shot has been added to the totals, which are empty again afterwards. */
bool ws_hand_in_shot(ws_sweep *sweep, int slot);
/* Between steps: attends to the other ranks, and is false if one has failed. */
bool ws_sweep_is_well(ws_sweep *sweep);
/* If all is `ok`, every rank's totals become those of all shots. */
bool ws_close_tally(ws_sweep *sweep, bool ok);

/* Slabs. The most steps that may follow `step` before an exchange, forwards or backwards. */
int ws_steps_to_exchange(const ws_sweep *sweep, int step, bool forwards);
/* It takes place with the flight's next steps, so it also serves a checkpoint that is loaded before them. */
bool ws_exchange(const ws_sweep *sweep, ws_flight *flight);
bool ws_join_series(const ws_sweep *sweep, int shot, const ws_array *series);
/* Puts an array of the whole grid, or of this rank's portion, in place of the slab's. */
bool ws_leave_slab(const ws_gradient *gradient, bool whole, ws_array *values, ws_error *error);
const void *ws_slab_within(const ws_gradient *gradient, const ws_array *whole);
bool ws_owns_source(const ws_gradient *gradient, const ws_source *source);

#endif

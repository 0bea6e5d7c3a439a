/* Gradients by a team, with the bits of one process. Each call does nothing on a gradient that is not split.
 *
 * Split by shots, the ranks take batches in turn, and pass the running totals on in the order of the shots.
 * Split by slabs, every rank keeps all the receivers and asks the loss about the whole of each shot. */
#ifndef WS_CLUSTER_GRADIENT_H
#define WS_CLUSTER_GRADIENT_H

#include "runtime/gradient/sweep.h"

/* The problem that this rank is to plan, or NULL on a fault. */
const ws_problem *ws_split_gradient(ws_gradient *gradient, const ws_settings *settings, ws_error *error);
/* Once the plan and its budget are made. */
bool ws_agree_on_budget(ws_gradient *gradient, ws_error *error);
bool ws_resurvey_gradient(ws_gradient *gradient, ws_error *error);
void ws_unsplit_gradient(ws_gradient *gradient);
bool ws_sweep_is_well(const ws_sweep *sweep);

/* Shots. Batches count from 0. */
int ws_batch_size(const ws_gradient *gradient, int shots);
bool ws_takes_batch(const ws_gradient *gradient, int batch);
bool ws_await_totals(const ws_sweep *sweep, int batch);
/* After the last batch, every rank gets them. */
bool ws_pass_totals(const ws_sweep *sweep, int batch, bool last);

/* Slabs. The most steps that may follow `step` before an exchange, forwards or backwards. */
int ws_steps_to_exchange(const ws_sweep *sweep, int step, bool forwards);
/* It takes place with the flight's next steps, so it also serves a checkpoint that is loaded before them. */
bool ws_exchange(const ws_sweep *sweep, ws_flight *flight);
bool ws_join_series(const ws_sweep *sweep, int shot, const ws_array *series);
/* Puts an array of the whole grid in place of the slab's, and the other way round. */
bool ws_join_slabs(const ws_gradient *gradient, ws_array *values, ws_error *error);
const void *ws_slab_within(const ws_gradient *gradient, const ws_array *whole);
bool ws_owns_source(const ws_gradient *gradient, const ws_source *source);

#endif

/* One problem, planned and run by a communicator of ranks with the bits of one process. Every rank makes the
 * same calls, and aborts the others after an error. Only rank 0's sink gets results. It may get a later
 * shot's first, but shots are done in order. */
#ifndef WS_SPLIT_H
#define WS_SPLIT_H

#include "runtime/mpi/communicator.h"
#include "runtime/plan/derivatives.h"

static inline bool ws_is_split(const ws_settings *settings) {
    return settings->split != WS_UNSPLIT && ws_ranks_of(settings->communicator).count > 1;
}

/* Has plans with these settings span the ranks. This rank gets its own GPU and its share of the cores, where
 * the user chose none. */
void ws_share_machine(ws_settings *settings);

/* One for each material, if no rank holds the whole model; else NULL. */
const uint32_t *ws_model_checksums(const ws_plan *plan);

typedef struct {
    const bool *wanted; /* by shot */
    int shot_count;
    int batch; /* the most shots that this rank takes at once */
    /* Runs the shots that its sink wants. */
    bool (*run)(void *context, const ws_sink *batch, ws_error *error);
    void *context;
    const ws_observer *observer;
    ws_sink sink; /* every rank's must take the same kinds as rank 0's */
    /* May be NULL. What `run` adds to on each rank ends as that of all shots, added in their order. */
    ws_partial_sums *sums;
    double memory; /* that rank 0 may use, in bytes; 0 takes half of the machine's */
} ws_shot_work;

/* Gives the ranks batches of shots as they come free. */
bool ws_share_shots(ws_communicator *communicator, const ws_shot_work *work, ws_error *error);

#endif

/* One problem, planned and run by a communicator of ranks with the bits of one process. Every rank makes the
 * same calls, and aborts the others after an error. */
#ifndef WS_SPLIT_H
#define WS_SPLIT_H

#include "runtime/mpi/communicator.h"
#include "runtime/plan/plan.h"

typedef struct ws_split_plan ws_split_plan;

static inline bool ws_is_split(const ws_settings *settings) {
    return settings->split != WS_UNSPLIT && ws_ranks_of(settings->communicator).count > 1;
}

/* Gives this rank its own GPU and its share of the cores, where the user chose none. */
void ws_share_machine(ws_settings *settings);

/* NULL on a fault. */
ws_split_plan *ws_plan_split(const ws_problem *problem, const ws_settings *settings, ws_error *error);
/* For the report and the positions of the whole problem. It belongs to the split plan. */
ws_plan *ws_plan_of_split(const ws_split_plan *split);
/* One for each material, if no rank holds the whole model; else NULL. */
const uint32_t *ws_checksums_of_split(const ws_split_plan *split);
bool ws_reload_split(ws_split_plan *split, ws_error *error);
/* Only rank 0's sink is used. It may get a later shot's results first, but shots are done in order. */
bool ws_run_split(ws_split_plan *split, const ws_sink *sink, ws_error *error);
void ws_free_split(ws_split_plan *split);

#endif

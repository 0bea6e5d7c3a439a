/* Several steps of a 2D program as a pipeline along x. Every value that a step writes is a new version, kept
 * in a queue of rows; at position j of the walk, a version with lag L gains row j - L. Lags are the least
 * that the dependences allow. */
#ifndef WS_PIPELINE_H
#define WS_PIPELINE_H

#include "codegen/ir/regions.h"
#include "codegen/support/schedule.h"

typedef struct {
    int variable, level; /* the step that writes it, or whose tape or coefficient it is; else -1 */
    bool loaded;
    int lag, length;             /* of its queue; the length is 0 if nothing uses it */
    int lead;                    /* rows that its loads run ahead of their first use */
    int rows_before, rows_after; /* needed beyond those that the tile owns */
    int halo[2];                 /* cells at each end of the warp that hold nothing useful */
    bool read_nearby;
} ws_version;

/* Updates that share their work, done together for one row. */
typedef struct {
    int level, lag;
    const ws_update *updates;
    int count;
    const int *reads;  /* the version of each variable */
    int first_written; /* the version of updates[0]; the others follow */
} ws_task;

/* A version that goes to the receivers in step `level`, or with level -1, to memory, as `variable`. */
typedef struct {
    int version, variable, level;
} ws_outlet;

/* At each position of the walk, a thread looks up whether its cells in row j - lag are a point of `variable`.
 * It needs the answer at the next.
 */
typedef struct {
    int variable, level, lag;
} ws_lookup;

typedef struct {
    ws_version *versions;
    ws_task *tasks;
    ws_outlet *outlets;
    ws_lookup *lookups[2];
    int version_count, task_count, outlet_count, lookup_counts[2];
    ws_overlap overlap;
} ws_pipeline;

ws_region ws_tile_region(int kind);
/* The loads and arithmetic of a step, for each cell of such a tile. */
int ws_tile_operations(ws_program *program, ws_phase phase, int kind);
/* A middle too narrow for two warps gets no tiles of its own. A periodic z has only a middle. */
bool ws_tile_kind_occurs(ws_program *program, int lanes, int kind);

/* Imaging is bound by memory, so the warps of a block wait for each other at every row. The cells that
 * they share are then read once, and whole rows move together. Other phases lose more by waiting. */
static inline bool ws_walks_in_lockstep(ws_phase phase) { return phase == WS_IMAGING; }

bool ws_plan_pipeline(ws_program *program, ws_phase phase, const ws_schedule *schedule, ws_region region,
                      ws_arena *arena, ws_pipeline *pipeline);

#endif

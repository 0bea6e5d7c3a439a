/* Several steps of a 2D program as a pipeline along x. Every value that a step writes is a new version, kept
 * in a queue of rows; at position j of the walk, a version with lag L gains row j - L. Lags are the least
 * that the dependences allow. */
#ifndef WS_PIPELINE_H
#define WS_PIPELINE_H

#include "codegen/emit/schedule.h"
#include "codegen/ir/regions.h"

typedef struct {
    int variable, level; /* the step that writes it, or whose tape or coefficient it is; else -1 */
    bool loaded;
    int lag, length;             /* of its queue; the length is 0 if nothing uses it */
    int lead;                    /* rows that its loads run ahead of their first use */
    int rows_before, rows_after; /* needed beyond those that the tile owns */
    int spoilt[2];               /* cells at each end of the warp that hold nothing useful */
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

enum { WS_SOURCES, WS_SAMPLES };

/* The room that a tile needs around what it owns. */
typedef struct {
    int walk_before, walk_after;   /* positions of the walk beyond the owned rows */
    int first_position;            /* of any use, since rows before the box are zeros */
    int need_before, need_after;   /* rows that the owned ones depend on */
    int touch_before, touch_after; /* rows addressed beyond the owned ones */
    int spoilt[2];
    int reach; /* the most that one read goes along z */
} ws_overlap;

typedef struct {
    ws_version *versions;
    ws_task *tasks;
    ws_outlet *outlets;
    ws_lookup *lookups[2];
    int version_count, task_count, outlet_count, lookup_counts[2];
    ws_overlap overlap;
} ws_pipeline;

/* Tiles are of these kinds, or-ed. A quiet one is in the middle, and has no points. */
enum { WS_TILE_Z_EDGE = 1, WS_TILE_X_EDGE = 2, WS_TILE_QUIET = 4, WS_TILE_KINDS = 5 };
ws_region ws_tile_region(int kind);
/* A middle too narrow for two warps gets no tiles of its own. */
bool ws_tile_kind_occurs(const ws_program *program, int lanes, int kind);

/* An adjoint is bound by memory, so the warps of a block wait for each other at every row. The cells that
 * they share are then read once, and whole rows move together. Other phases lose more by waiting. */
static inline bool ws_walks_abreast(ws_phase phase) { return phase == WS_ADJOINT; }

bool ws_plan_pipeline(ws_program *program, ws_phase phase, const ws_schedule *schedule, ws_region region,
                      ws_arena *arena, ws_pipeline *pipeline);

#endif

/* What a stage does in a part of the box: the dependences that schedules are derived from. */
#ifndef WS_REGIONS_H
#define WS_REGIONS_H

#include "codegen/ir/program.h"

/* A set of segments along each axis. The middle alone means its inner part. With WS_BEYOND, no choice along
 * the axis is settled. */
enum { WS_BEYOND = 8 };
typedef struct {
    unsigned segments[WS_AXES];
} ws_region;

#define WS_WHOLE_BOX ((ws_region){{WS_EVERYWHERE, WS_EVERYWHERE, WS_EVERYWHERE}})

/* The segments that have any cells. */
unsigned ws_segments_present(const ws_extent *extent);

/* The stage's updates that apply anywhere in the region, without the choices that it settles; the same bits
 * there. `updates` has room for all. */
int ws_specialise_stage(ws_program *program, const ws_stage *stage, ws_region region, ws_update *updates);

/* Of an update so specialised: it changes only the cells that have sources. */
bool ws_only_takes_sources(ws_program *program, const ws_update *update);

/* The nodes of all the updates' code, as ws_graph_order gives them. */
ws_expr *ws_order_of_updates(ws_graph *graph, const ws_update *updates, int update_count, int *count);

/* The offsets read, as a closed range that includes 0. */
typedef struct {
    int low[WS_AXES], high[WS_AXES];
    bool any;
} ws_reach;

/* Of one variable, or of all if `variable` is -1. */
ws_reach ws_reach_of(ws_program *program, const ws_update *updates, int count, int variable);
static inline int ws_reach_along(ws_reach reach, int axis) {
    return ws_max(-reach.low[axis], reach.high[axis]);
}

bool ws_reads_nearby(ws_program *program, const ws_stage *stage, int variable);
/* An update that swaps time levels writes both. */
bool ws_stage_writes(const ws_program *program, const ws_stage *stage, int variable);
/* Whether a step writes one in several stages. Skipped cells would keep the wrong stage's zeros, whose signs
 * could spread. */
bool ws_reuses_temporaries(const ws_program *program);

/* Checks the rules at the top of program.h. A failure is the compiler's fault. */
bool ws_verify_program(ws_program *program, ws_error *error);

#endif

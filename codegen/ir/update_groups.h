/* Which updates of a stage belong together. */
#ifndef WS_UPDATE_GROUPS_H
#define WS_UPDATE_GROUPS_H

#include "codegen/ir/program.h"

/* Gives each update the place of one member of its group. Updates that have a computed value in common are in
 * one group. */
void ws_group_updates(ws_graph *graph, const ws_update *updates, int count, int *group);

/* Cuts a stage into parts that may run one after another, in any order, and that each read about `most_rows`
 * rows along x at once if they can. With 0 the parts are the smallest that share no more than single
 * operations. `parts` has room for one for each update. Gives their number, or 0 if memory ran out. */
int ws_split_stage(ws_program *program, const ws_stage *stage, int most_rows, ws_arena *arena,
                   ws_stage *parts);

#endif

/* What one step costs on a cell in the middle of the grid, counted in the program. */
#ifndef WS_COST_H
#define WS_COST_H

#include "codegen/ir/program.h"

typedef struct {
    int flops;         /* a fused multiply-add counts as two, and any other operation but a sign as one */
    int reads, writes; /* arrays, once for each stage that touches them */
    int bytes;         /* of those */
    int plane_bytes;   /* the same, but once for each plane along x that is read */
} ws_cost;

ws_cost ws_stage_cost(ws_program *program, const ws_stage *stage);
ws_cost ws_phase_cost(ws_program *program, ws_phase phase);
static inline ws_cost ws_step_cost(ws_program *program) { return ws_phase_cost(program, WS_STEP); }

#endif

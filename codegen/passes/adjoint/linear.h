/* A linear step, as readings.c analyses it for linear.c. */
#ifndef WS_LINEAR_H
#define WS_LINEAR_H

#include "codegen/passes/adjoint/transposer.h"

/* An update's read of an array, and what it hands back. */
typedef struct {
    int reader;
    ws_expr leaf, cotangent;
    bool keeps_factor; /* the cotangent is times the reader's factor, which its derivative lacks */
} ws_reading;

/* Each stage counts as two parts. The first updates the layers' memory, which the second then loads. */
typedef struct {
    ws_transposer *t;
    /* For each variable. A seed is what stands for the cotangent of its new value. */
    const ws_update *updates[WS_MAX_VARIABLES];
    int parts[WS_MAX_VARIABLES];
    ws_expr scales[WS_MAX_VARIABLES], seeds[WS_MAX_VARIABLES];
    /* The memory of the first parts, stage after stage. */
    ws_expr loads[WS_MAX_VARIABLES], new_values[WS_MAX_VARIABLES];
    ws_span memory_of[WS_MAX_STAGES];
    int memory_count;
    WS_VECTOR(ws_reading) readings;
    int first_state; /* the parts before it write only temporaries */
} ws_linear_step;

static inline ws_expr ws_adjoint_load(const ws_transposer *t, int forward) {
    return ws_leaf(t->graph, WS_LOAD, t->program->adjoint_of[forward]);
}

/* False if the step is not of this kind. It may add stencils either way. */
bool ws_analyse_linear_step(ws_linear_step *s);
/* Whether a variable has an earlier time level, and so its adjoint too. */
bool ws_keeps_two_levels(const ws_linear_step *s, int v);
/* The masks around an update's value, around `inner` instead. With WS_NONE, what they enclose. */
ws_expr ws_with_masks(ws_graph *graph, ws_expr e, ws_expr inner);
/* `e` on the cells that have the variable. */
ws_expr ws_on_own_cells(ws_program *program, int v, ws_expr e);

#endif

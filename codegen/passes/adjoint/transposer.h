/* What the two ways of building an adjoint share. */
#ifndef WS_TRANSPOSER_H
#define WS_TRANSPOSER_H

#include "codegen/passes/builder.h"
#include "codegen/rewrite/reverse.h"

/* Temporaries and tapes are used again by other stages and phases. */
typedef struct {
    int variable;
    ws_expr holds; /* WS_NONE while it is free */
} ws_slot;

typedef struct {
    ws_builder *builder;
    ws_program *program;
    ws_graph *graph;
    int forward_count; /* variables */
    int temporary_count, tape_count;
    ws_slot temporaries[WS_MAX_VARIABLES], tapes[WS_MAX_VARIABLES];
    ws_stage *taping; /* the stage in hand, with the tapes' updates */
    ws_memo reads;
    ws_memo factors, parts; /* the stage's forward values that cotangents are multiplied by, and theirs */
    ws_memo whole;          /* those of either that are needed off the edges */
    int factor_count, part_count;
} ws_transposer;

/* Where an array exists; with no edges, everywhere. */
typedef struct {
    int axis;
    unsigned edges;
} ws_zone;

static inline bool ws_is_nearby(const ws_node *node) {
    return node->op == WS_STENCIL ||
           (node->op == WS_LOAD && (node->offset[0] || node->offset[1] || node->offset[2]));
}

/* A guard for ws_reverse: the cells that have the variable. */
static inline ws_expr ws_guard_of(ws_builder *builder, const ws_variable *variable) {
    return variable->edges ? ws_on_edges(builder, variable->edge_axis, variable->edges, WS_ONE, WS_ZERO)
                           : WS_NONE;
}

/* arrays.c */
/* Whether an expression in the materials changes with those that are differentiated. */
bool ws_has_derivative(ws_builder *builder, ws_expr e);
bool ws_reads_variable(ws_graph *graph, ws_expr e, int variable, bool only_nearby);
/* In a subdomain, the whole grid's variable of the same name. Else NULL. */
const ws_variable *ws_variable_in_whole(const ws_transposer *t, int v);
/* A slot that holds `value` already, or else a free or a new one. Gives whether it was empty. */
bool ws_take_slot(ws_transposer *t, ws_role role, ws_expr value, ws_zone where, int *variable);

/* tapes.c */
bool ws_reads_forward_state(ws_transposer *t, ws_expr e);
/* Makes room in a stage for its tapes, which stay taken from then on. False if memory ran out. */
bool ws_begin_taping(ws_transposer *t, ws_stage *stage);
/* All of a stage's cotangents are announced before any is given its tapes. */
void ws_announce_cotangent(ws_transposer *t, ws_expr e);
ws_expr ws_with_tapes(ws_transposer *t, ws_expr e);

/* transpose.c */
/* Moves the profiles that multiply stencils on edges into their rows, so that the cotangents lack them. */
ws_expr ws_fold_profiles(ws_builder *builder, ws_expr e);
unsigned ws_layer_edges(const ws_program *program, int axis);
/* A cotangent as weight * value, on the edges where it is not 0. */
typedef struct {
    ws_zone where;
    ws_expr weight, value;
} ws_cotangent;
ws_cotangent ws_split_cotangent(ws_transposer *t, ws_node read, ws_expr cotangent);
/* What an operand gains from a read of its neighbours, if `variable` holds that cotangent's value. */
ws_expr ws_transpose_read(ws_transposer *t, ws_node read, ws_cotangent cotangent, int variable);
/* The same through temporaries, whose updates it adds to the substep. */
ws_expr ws_pull_back(ws_transposer *t, ws_node read, ws_expr cotangent);

/* joining.c: ends a substep, whose updates join the last stage of the adjoint where they can */
void ws_join_substep(ws_builder *builder);

/* general.c */
void ws_transpose_stages(ws_transposer *shared);

/* linear.c: false, with no stage changed, if the step is not of its kind */
bool ws_transpose_linear_step(ws_transposer *t);

/* scales.c: for each forward variable, the factor that its adjoint can be stored with, or WS_ONE.
 * `updates` has the one update of each, or a NULL. */
void ws_choose_scales(ws_transposer *t, const ws_update *const *updates, ws_expr *scales);

/* subsampling.c */
/* Whether a step keeps a state of 0. */
bool ws_keeps_rest(ws_program *program);
/* The phase WS_ADJOINT, from WS_IMAGING. */
void ws_build_plain_adjoint(ws_builder *builder);

#endif

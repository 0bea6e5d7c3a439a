/* Where within a cell each part of an equation is evaluated. */
#ifndef WS_STAGGERING_H
#define WS_STAGGERING_H

#include "codegen/ir/algebra.h"
#include "codegen/ir/equations.h"

#define WS_FIELD_READS (WS_BIT(WS_FIELD) | WS_BIT(WS_RATE))

static inline bool ws_moves_operand(ws_op op) {
    return op == WS_INTERPOLATE || op == WS_NEARBY || op == WS_HARMONIC || op == WS_HARMONIC_TANGENT;
}

typedef struct {
    const ws_equations *equations;
    ws_graph *graph; /* holds the equations' nodes, and perhaps more */
    ws_memo preferences, checked;
} ws_staggering;

void ws_staggering_free(ws_staggering *staggering);

/* For an operator whose result is wanted at `result`. */
ws_position ws_operand_position(ws_staggering *staggering, ws_expr operator, ws_position result);
ws_position ws_quantity_position(ws_staggering *staggering, ws_quantity quantity);

/* Refuses equations or observables that use a field where it does not lie. */
bool ws_check_staggering(ws_staggering *staggering, ws_error *error);

/* Such as "(x+1/2, z)". */
typedef struct {
    char text[40];
} ws_position_text;
ws_position_text ws_describe_position(int dimensions, ws_position position);

#endif

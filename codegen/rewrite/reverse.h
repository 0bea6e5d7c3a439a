/* Reverse-mode differentiation of expressions on one cell. */
#ifndef WS_REVERSE_H
#define WS_REVERSE_H

#include "codegen/ir/algebra.h"

typedef struct {
    ws_expr value, weight;
    /* A WS_EDGE or WS_WHERE whose first branch is where the value counts, or WS_NONE. Elsewhere it may be
     * anything, even NaN. */
    ws_expr guard;
} ws_seed;

typedef struct {
    ws_expr leaf, derivative;
} ws_partial;

/* The derivatives of the sum of weight * value by each leaf whose operator is in `by`, leaving out zeros. A
 * choice is applied after the arithmetic beneath it, so a branch that is not taken does no harm. The caller
 * frees the list; NULL marks the graph failed. */
ws_partial *ws_reverse(ws_graph *graph, const ws_seed *seeds, int seed_count, uint64_t by, int *count);

/* a + b, where a term that is 0 off an edge is added only on it. */
ws_expr ws_add_on_edges(ws_graph *graph, ws_expr a, ws_expr b);

#endif

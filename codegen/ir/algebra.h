/* Symbolic work on a graph. Running out of memory marks the graph failed. */
#ifndef WS_ALGEBRA_H
#define WS_ALGEBRA_H

#include "codegen/ir/graph.h"

/* An int for each key, -1 until set. A zeroed memo is empty. */
typedef struct {
    int *values;
    size_t capacity;
} ws_memo;

static inline int ws_memo_get(const ws_memo *memo, int key) {
    return memo->values && (size_t)key < memo->capacity ? memo->values[key] : -1;
}
/* Returns `value`. */
int ws_memo_set(ws_memo *memo, ws_graph *graph, int key, int value);
void ws_memo_free(ws_memo *memo);

/* Rebuilds expressions from the leaves up. */
typedef struct ws_rewriter {
    ws_graph *graph;
    /* The replacement of `e`, or WS_NONE to rebuild it from its rewritten operands. */
    ws_expr (*replace)(struct ws_rewriter *rewriter, ws_expr e);
    void *context;
    uint64_t only;  /* if set, expressions with none of these operators stay as they are */
    bool keep_bits; /* applies no identities */
    ws_memo done;
} ws_rewriter;

ws_expr ws_rewrite(ws_rewriter *rewriter, ws_expr e);
/* `e` with its operands rewritten. */
ws_expr ws_rewrite_operands(ws_rewriter *rewriter, ws_expr e);
/* One expression, after which the rewriter is freed. */
ws_expr ws_rewrite_once(ws_rewriter rewriter, ws_expr e);

/* Puts to[k] for from[k], all at once. */
ws_expr ws_substitute(ws_graph *graph, ws_expr e, const ws_expr *from, const ws_expr *to, int count);
bool ws_depends_on(ws_graph *graph, ws_expr e, ws_expr part);

/* The change of `e` when its operand k changes by change[k]. */
ws_expr ws_chain_rule(ws_graph *graph, ws_expr e, const ws_expr change[3]);
ws_expr ws_differentiate(ws_graph *graph, ws_expr e, ws_expr by);

/* Solves matrix * x = right in place, without pivoting. `divide` may guard against a zero pivot. */
typedef ws_expr ws_divider(ws_graph *graph, ws_expr numerator, ws_expr pivot);
void ws_solve_symbolic(ws_graph *graph, int n, ws_expr *matrix, ws_expr *right, ws_divider *divide);

#endif

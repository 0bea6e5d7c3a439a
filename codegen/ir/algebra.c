#include "codegen/ir/algebra.h"

#include <stdlib.h>
#include <string.h>

int ws_memo_set(ws_memo *memo, ws_graph *graph, int key, int value) {
    if (!memo->values || (size_t)key >= memo->capacity) {
        size_t capacity = 2 * (size_t)key + 64;
        int *values = realloc(memo->values, capacity * sizeof *values);
        if (!values) {
            graph->failed = true;
            return value;
        }
        memset(values + memo->capacity, 0xff, (capacity - memo->capacity) * sizeof *values);
        *memo = (ws_memo){values, capacity};
    }
    return memo->values[key] = value;
}

void ws_memo_free(ws_memo *memo) {
    free(memo->values);
    *memo = (ws_memo){0};
}

ws_expr ws_rewrite_operands(ws_rewriter *rewriter, ws_expr e) {
    ws_node node = rewriter->graph->nodes[e];
    for (int k = 0; k < ws_op_arity(node.op); k++) node.operand[k] = ws_rewrite(rewriter, node.operand[k]);
    return rewriter->keep_bits ? ws_graph_intern(rewriter->graph, node) : ws_graph_add(rewriter->graph, node);
}

ws_expr ws_rewrite(ws_rewriter *rewriter, ws_expr e) {
    if (rewriter->graph->failed) return WS_ZERO;
    if (rewriter->only && !ws_contains(rewriter->graph, e, rewriter->only)) return e;
    ws_expr result = ws_memo_get(&rewriter->done, e);
    if (result != WS_NONE) return result;
    result = rewriter->replace(rewriter, e);
    if (result == WS_NONE) result = ws_rewrite_operands(rewriter, e);
    return ws_memo_set(&rewriter->done, rewriter->graph, e, result);
}

ws_expr ws_rewrite_once(ws_rewriter rewriter, ws_expr e) {
    ws_expr result = ws_rewrite(&rewriter, e);
    ws_memo_free(&rewriter.done);
    return result;
}

static ws_expr replace_nothing(ws_rewriter *rewriter, ws_expr e) {
    (void)rewriter, (void)e;
    return WS_NONE;
}

ws_expr ws_substitute(ws_graph *graph, ws_expr e, const ws_expr *from, const ws_expr *to, int count) {
    if (count == 0) return e;
    ws_rewriter rewriter = {.graph = graph, .replace = replace_nothing};
    for (int k = 0; k < count; k++) {
        rewriter.only |= WS_BIT(graph->nodes[from[k]].op);
        ws_memo_set(&rewriter.done, graph, from[k], to[k]);
    }
    return ws_rewrite_once(rewriter, e);
}

bool ws_depends_on(ws_graph *graph, ws_expr e, ws_expr part) {
    if (e < part || !ws_contains(graph, e, WS_BIT(graph->nodes[part].op))) return false;
    int count;
    ws_expr *order = ws_graph_order(graph, &e, 1, &count);
    bool found = false;
    for (int k = 0; k < count && !found; k++) found = order[k] == part;
    free(order);
    return found;
}

static ws_expr power_rule(ws_graph *g, ws_expr e, ws_expr a, ws_expr b, const ws_expr change[3]) {
    ws_expr by_base = ws_mul(g, b, ws_binary(g, WS_POW, a, ws_sub(g, b, WS_ONE)));
    ws_expr by_exponent = ws_mul(g, e, ws_unary(g, WS_LOG, a));
    return ws_add(g, ws_mul(g, by_base, change[0]), ws_mul(g, by_exponent, change[1]));
}

ws_expr ws_chain_rule(ws_graph *g, ws_expr e, const ws_expr change[3]) {
    ws_node node = g->nodes[e];
    ws_expr a = node.operand[0], b = node.operand[1], da = change[0], db = change[1];
    if (da == WS_ZERO && db == WS_ZERO && change[2] == WS_ZERO) return WS_ZERO;
    switch (node.op) {
    case WS_NAMED: return da;
    case WS_NEG: return ws_unary(g, WS_NEG, da);
    case WS_ABS: return ws_where(g, ws_binary(g, WS_LT, a, WS_ZERO), ws_unary(g, WS_NEG, da), da);
    case WS_SQRT: /* taken as flat at 0, where a field at rest would otherwise give 0 / 0 */
        return ws_where(g, e, ws_div(g, da, ws_add(g, e, e)), WS_ZERO);
    case WS_EXP: return ws_mul(g, e, da);
    case WS_LOG: return ws_div(g, da, a);
    case WS_SIN: return ws_mul(g, ws_unary(g, WS_COS, a), da);
    case WS_COS: return ws_unary(g, WS_NEG, ws_mul(g, ws_unary(g, WS_SIN, a), da));
    case WS_ADD:
    case WS_SUB: return ws_binary(g, node.op, da, db);
    case WS_MUL: return ws_add(g, ws_mul(g, da, b), ws_mul(g, a, db));
    case WS_DIV: return ws_div(g, ws_sub(g, da, ws_mul(g, e, db)), b);
    case WS_POW: return power_rule(g, e, a, b, change);
    case WS_MIN: return ws_where(g, ws_binary(g, WS_LT, a, b), da, db);
    case WS_MAX: return ws_where(g, ws_binary(g, WS_LT, b, a), da, db);
    case WS_WHERE: return ws_where(g, a, db, change[2]);
    case WS_INSIDE:
    case WS_EDGE:
    case WS_WITHIN:
        node.operand[0] = da;
        node.operand[1] = db;
        return ws_graph_add(g, node);
    default: return WS_ZERO;
    }
}

static ws_expr replace_by_derivative(ws_rewriter *rewriter, ws_expr e) {
    ws_graph *graph = rewriter->graph;
    ws_expr by = *(const ws_expr *)rewriter->context, change[3] = {0};
    if (e == by) return WS_ONE;
    if (!ws_contains(graph, e, WS_BIT(graph->nodes[by].op))) return WS_ZERO;
    for (int k = 0; k < ws_op_arity(graph->nodes[e].op); k++)
        change[k] = ws_rewrite(rewriter, graph->nodes[e].operand[k]);
    return ws_chain_rule(graph, e, change);
}

ws_expr ws_differentiate(ws_graph *graph, ws_expr e, ws_expr by) {
    return ws_rewrite_once((ws_rewriter){.graph = graph, .replace = replace_by_derivative, .context = &by},
                           e);
}

void ws_solve_symbolic(ws_graph *graph, int n, ws_expr *matrix, ws_expr *right, ws_divider *divide) {
    for (int p = 0; p < n; p++) {
        ws_expr pivot = matrix[p * n + p];
        for (int j = p + 1; j < n; j++) matrix[p * n + j] = divide(graph, matrix[p * n + j], pivot);
        right[p] = divide(graph, right[p], pivot);
        for (int i = 0; i < n; i++) {
            if (i == p) continue;
            ws_expr factor = matrix[i * n + p];
            for (int j = p + 1; j < n; j++)
                matrix[i * n + j] =
                    ws_sub(graph, matrix[i * n + j], ws_mul(graph, factor, matrix[p * n + j]));
            right[i] = ws_sub(graph, right[i], ws_mul(graph, factor, right[p]));
        }
    }
}

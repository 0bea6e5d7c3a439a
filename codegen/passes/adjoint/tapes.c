/* Forward values that an adjoint multiplies by are written to tapes. If a stage has more of them than of the
 * parts that they are made of, the parts are taped instead. */
#include "codegen/passes/adjoint/transposer.h"

#include <stdlib.h>
#include <string.h>

enum { READS_FORWARD = 1, READS_ADJOINT = 2 };

static int reads_of(ws_transposer *t, ws_expr e) {
    if (ws_memo_get(&t->reads, e) >= 0) return ws_memo_get(&t->reads, e);
    ws_node node = t->graph->nodes[e];
    int reads = 0;
    if (node.op == WS_LOAD || node.op == WS_STENCIL)
        reads = node.index >= t->forward_count                             ? READS_ADJOINT
                : t->program->variables[node.index].role == WS_COEFFICIENT ? 0
                                                                           : READS_FORWARD;
    for (int k = 0; k < ws_op_arity(node.op); k++) reads |= reads_of(t, node.operand[k]);
    return ws_memo_set(&t->reads, t->graph, e, reads);
}

bool ws_reads_forward_state(ws_transposer *t, ws_expr e) { return reads_of(t, e) & READS_FORWARD; }

bool ws_begin_taping(ws_transposer *t, ws_stage *stage) {
    ws_update *updates = WS_NEW(&t->program->arena, ws_update, stage->count + WS_MAX_VARIABLES);
    if (!updates) return false;
    stage->updates = memcpy(updates, stage->updates, (size_t)stage->count * sizeof *updates);
    t->taping = stage;
    ws_memo_free(&t->factors);
    ws_memo_free(&t->parts);
    ws_memo_free(&t->whole);
    t->factor_count = t->part_count = 0;
    for (int k = 0; k < t->tape_count; k++)
        if (t->tapes[k].holds != WS_NONE) t->tapes[k].holds = WS_ZERO;
    return true;
}

static bool reads_coefficient(const ws_transposer *t, ws_expr e) {
    int count;
    bool found = false;
    ws_expr *order = ws_graph_order(t->graph, &e, 1, &count);
    for (int n = 0; n < count; n++) {
        const ws_node *node = &t->graph->nodes[order[n]];
        found |= node->op == WS_LOAD && t->program->variables[node->index].role == WS_COEFFICIENT;
    }
    free(order);
    return found;
}

static bool is_arithmetic(ws_op op) { return op == WS_NEG || op == WS_ADD || op == WS_SUB || op == WS_MUL; }

/* Whether the adjoint could work a forward value out again, from coefficients and tapes of its parts. */
static bool can_recompute(const ws_transposer *t, ws_expr e) {
    return is_arithmetic(t->graph->nodes[e].op) && reads_coefficient(t, e);
}

static void count_parts(ws_transposer *t, ws_expr e) {
    if (reads_of(t, e) != READS_FORWARD || ws_memo_get(&t->parts, e) >= 0) return;
    ws_memo_set(&t->parts, t->graph, e, 1);
    bool splits = can_recompute(t, e);
    t->part_count += !splits;
    for (int k = 0; splits && k < ws_op_arity(t->graph->nodes[e].op); k++)
        count_parts(t, t->graph->nodes[e].operand[k]);
}

enum { HAS_FACTORS, IS_FACTOR };

static void count_factors(ws_transposer *t, ws_expr e) {
    int reads = reads_of(t, e);
    if (!(reads & READS_FORWARD) || ws_memo_get(&t->factors, e) >= 0) return;
    ws_memo_set(&t->factors, t->graph, e, reads == READS_FORWARD ? IS_FACTOR : HAS_FACTORS);
    if (reads == READS_FORWARD && t->graph->nodes[e].op == WS_NEG) {
        count_factors(t, t->graph->nodes[e].operand[0]);
        return;
    }
    t->factor_count += reads == READS_FORWARD;
    count_parts(t, e);
    for (int k = 0; reads != READS_FORWARD && k < ws_op_arity(t->graph->nodes[e].op); k++)
        count_factors(t, t->graph->nodes[e].operand[k]);
}

/* Marks what is needed off the edges too. */
static void mark_whole(ws_transposer *t, ws_expr e) {
    if (!(reads_of(t, e) & READS_FORWARD) || ws_memo_get(&t->whole, e) >= 0) return;
    ws_memo_set(&t->whole, t->graph, e, 1);
    ws_op op = t->graph->nodes[e].op;
    bool may_split = reads_of(t, e) != READS_FORWARD || is_arithmetic(op);
    for (int k = op == WS_EDGE; may_split && k < ws_op_arity(op); k++)
        mark_whole(t, t->graph->nodes[e].operand[k]);
}

void ws_announce_cotangent(ws_transposer *t, ws_expr e) {
    count_factors(t, e);
    mark_whole(t, e);
}

typedef struct {
    ws_transposer *t;
    ws_zone where;
} taper;

static ws_expr put_on_tape(ws_rewriter *rewriter, ws_expr e) {
    const taper *own = rewriter->context;
    ws_transposer *t = own->t;
    int reads = reads_of(t, e), tape;
    ws_node node = t->graph->nodes[e];
    if (!(reads & READS_FORWARD)) return e;
    if (node.op == WS_NEG) return WS_NONE;
    /* A sum of two values that are taped anyway takes no tape. */
    if ((node.op == WS_ADD || node.op == WS_SUB) && ws_memo_get(&t->factors, node.operand[0]) == IS_FACTOR &&
        ws_memo_get(&t->factors, node.operand[1]) == IS_FACTOR)
        return WS_NONE;
    if (reads == READS_FORWARD && t->part_count < t->factor_count && can_recompute(t, e)) return WS_NONE;
    if (reads == READS_FORWARD) {
        ws_zone where = ws_memo_get(&t->whole, e) >= 0 ? (ws_zone){0} : own->where;
        if (ws_take_slot(t, WS_TAPE, e, where, &tape) && !t->builder->failed)
            t->taping->updates[t->taping->count++] =
                (ws_update){.variable = tape, .value = e, .statement = -1};
        return ws_leaf(t->graph, WS_LOAD, tape);
    }
    if (node.op != WS_EDGE || own->where.edges) return WS_NONE;
    taper inner = {t, {node.axis, (unsigned)node.index}};
    node.operand[0] = ws_rewrite_once(
        (ws_rewriter){.graph = t->graph, .replace = put_on_tape, .context = &inner}, node.operand[0]);
    node.operand[1] = ws_rewrite(rewriter, node.operand[1]);
    return ws_graph_add(t->graph, node);
}

ws_expr ws_with_tapes(ws_transposer *t, ws_expr e) {
    return ws_rewrite_once(
        (ws_rewriter){.graph = t->graph, .replace = put_on_tape, .context = &(taper){t, {0}}}, e);
}

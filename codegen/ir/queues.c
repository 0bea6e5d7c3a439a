#include "codegen/ir/queues.h"

#include "codegen/ir/algebra.h"
#include "codegen/ir/regions.h"

#include <stdlib.h>

static ws_expr shift_node(ws_rewriter *rewriter, ws_expr e) {
    const int32_t *offset = rewriter->context;
    ws_node node = rewriter->graph->nodes[e];
    for (int k = 0; k < ws_op_arity(node.op); k++) node.operand[k] = ws_rewrite(rewriter, node.operand[k]);
    for (int axis = 0; node.op == WS_LOAD && axis < WS_AXES; axis++) node.offset[axis] += offset[axis];
    if (ws_has_shift(node.op)) node.offset[WS_SHIFT] += offset[node.axis];
    return ws_graph_intern(rewriter->graph, node);
}

ws_expr ws_shift(ws_graph *graph, ws_expr code, const int32_t *offset) {
    if (!offset[0] && !offset[1] && !offset[2]) return code;
    return ws_rewrite_once((ws_rewriter){.graph = graph, .replace = shift_node, .context = (void *)offset},
                           code);
}

/* Nodes that differ only by a shift along x have one shape, and each its own row. */
typedef struct {
    ws_expr node, shape;
    int depth, row;
    bool has_row, is_needed;
} member;

static member describe(const ws_graph *graph, ws_expr e, const member *members, const ws_memo *place_of,
                       ws_graph *shapes) {
    ws_node shape = graph->nodes[e];
    member own = {.node = e, .depth = shape.depth};
    int32_t *row = shape.op == WS_LOAD                         ? &shape.offset[0]
                   : ws_has_shift(shape.op) && shape.axis == 0 ? &shape.offset[WS_SHIFT]
                                                               : NULL;
    if (row) own.has_row = true, own.row = *row, *row = 0;
    for (int k = 0; k < ws_op_arity(shape.op); k++) {
        const member *operand = &members[ws_memo_get(place_of, shape.operand[k])];
        if (operand->has_row && !own.has_row) own.has_row = true, own.row = operand->row;
        shape.value = 4096 * shape.value + (operand->has_row ? operand->row - own.row : 0);
        shape.operand[k] = operand->shape;
    }
    own.shape = ws_graph_intern(shapes, shape);
    return own;
}

static int outermost_first(const void *left, const void *right) {
    const member *a = left, *b = right;
    return a->depth != b->depth   ? b->depth - a->depth
           : a->shape != b->shape ? a->shape - b->shape
                                  : b->row - a->row;
}

/* Members of one shape, the newest first. A queue with many gaps takes more registers than it is worth. */
static void plan_shape(ws_rewriter *rewriter, member *first, const member *end, ws_queues *queues) {
    ws_graph *graph = rewriter->graph;
    const member *newest = NULL;
    int count = 0, length = 0;
    for (const member *m = first; m < end; m++) {
        if (!m->is_needed) continue;
        if (!count++) newest = m;
        length = newest->row - m->row + 1;
    }
    if (count < 2 || (count < length && (count < 3 || 2 * count <= length)) ||
        !ws_contains(graph, newest->node, WS_BIT(WS_LOAD)))
        return;
    for (member *m = first; m < end; m++) {
        if (!m->is_needed || m == newest) continue;
        m->is_needed = false;
        ws_memo_set(&rewriter->done, graph, m->node,
                    ws_graph_intern(graph, (ws_node){.op = WS_UNKNOWN,
                                                     .index = queues->count,
                                                     .offset = {newest->row - m->row}}));
    }
    WS_APPEND(queues, (ws_queue){.newest = newest->node, .length = length});
}

static void plan_members(ws_graph *graph, member *members, int count, ws_update *updates, int update_count,
                         int most, ws_queues *queues) {
    ws_rewriter rewriter = {.graph = graph, .replace = ws_rewrite_operands, .keep_bits = true};
    ws_memo needed = {0};
    for (int k = 0; k < update_count; k++) ws_memo_set(&needed, graph, updates[k].code, 1);
    qsort(members, (size_t)count, sizeof *members, outermost_first);
    for (member *first = members, *end = first; first < members + count; first = end) {
        for (; end < members + count && end->shape == first->shape; end++)
            end->is_needed = ws_memo_get(&needed, end->node) > 0;
        plan_shape(&rewriter, first, end, queues);
        for (const member *m = first; m < end; m++)
            for (int k = 0; m->is_needed && k < ws_op_arity(graph->nodes[m->node].op); k++)
                ws_memo_set(&needed, graph, graph->nodes[m->node].operand[k], 1);
    }
    for (int k = 0; k < queues->count; k++) most -= queues->items[k].length;
    if (most < 0) queues->count = 0;
    for (int k = 0; k < update_count && queues->count; k++)
        updates[k].code = ws_rewrite(&rewriter, updates[k].code);
    for (int k = 0; k < queues->count; k++)
        queues->items[k].newest_in_updates = ws_rewrite(&rewriter, queues->items[k].newest);
    ws_memo_free(&needed);
    ws_memo_free(&rewriter.done);
}

ws_queues ws_plan_queues(ws_graph *graph, ws_update *updates, int count, int most) {
    ws_queues queues = {0};
    if (!most) return queues;
    ws_graph shapes;
    ws_memo place_of = {0};
    int nodes;
    ws_expr *order = ws_order_of_updates(graph, updates, count, &nodes);
    member *members = calloc((size_t)nodes + 1, sizeof *members);
    graph->failed |= !ws_graph_init(&shapes) || !members;
    for (int n = 0; n < nodes && !graph->failed; n++) {
        members[n] = describe(graph, order[n], members, &place_of, &shapes);
        ws_memo_set(&place_of, graph, order[n], n);
        graph->failed |= shapes.failed;
    }
    if (members && !graph->failed) plan_members(graph, members, nodes, updates, count, most, &queues);
    graph->failed |= queues.failed;
    ws_graph_free(&shapes);
    ws_memo_free(&place_of);
    free(members);
    free(order);
    return queues;
}

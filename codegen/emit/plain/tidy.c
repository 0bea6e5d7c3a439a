/* In the plain source every array covers the whole box, and what exists only on the edges is 0 off them, or
 * 1 if it is a factor. So
 * many choices need not be written. Signs move outwards, where they join a sum. */
#include "codegen/emit/plain/writer.h"
#include "codegen/ir/regions.h"

static bool is_op(const ws_graph *graph, ws_expr e, ws_op op) { return graph->nodes[e].op == op; }

/* Takes a minus sign off an expression, if it has one. */
static bool drop_sign(ws_graph *graph, ws_expr *e) {
    ws_node node = graph->nodes[*e];
    bool is_negative = node.op == WS_NEG || (node.op == WS_CONSTANT && node.value < 0);
    if (is_negative) *e = ws_unary(graph, WS_NEG, *e);
    return is_negative;
}

/* With its number first, and only one. */
static ws_expr product_of(ws_graph *graph, ws_expr a, ws_expr b) {
    if (is_op(graph, b, WS_CONSTANT) && !is_op(graph, a, WS_CONSTANT)) return product_of(graph, b, a);
    ws_node rest = graph->nodes[b];
    if (!is_op(graph, a, WS_CONSTANT) || (rest.op != WS_MUL && rest.op != WS_DIV) ||
        !is_op(graph, rest.operand[0], WS_CONSTANT))
        return ws_mul(graph, a, b);
    return ws_binary(graph, rest.op, ws_mul(graph, a, rest.operand[0]), rest.operand[1]);
}

/* As in the derivative of a square. */
static bool are_equal(const ws_graph *graph, ws_expr a, ws_expr b) {
    const ws_node *left = &graph->nodes[a], *right = &graph->nodes[b];
    return a == b || (left->op == WS_MUL && right->op == WS_MUL && left->operand[0] == right->operand[1] &&
                      left->operand[1] == right->operand[0]);
}

static ws_expr move_signs(ws_graph *graph, ws_node node) {
    ws_expr a = node.operand[0], b = node.operand[1];
    bool first = drop_sign(graph, &a), second = drop_sign(graph, &b);
    if (node.op == WS_MUL || node.op == WS_DIV) {
        ws_expr product = node.op == WS_MUL ? product_of(graph, a, b) : ws_div(graph, a, b);
        return first != second ? ws_unary(graph, WS_NEG, product) : product;
    }
    second ^= node.op == WS_SUB;
    if (first != second) return first ? ws_sub(graph, b, a) : ws_sub(graph, a, b);
    ws_expr sum = are_equal(graph, a, b) ? product_of(graph, ws_constant(graph, 2), a) : ws_add(graph, a, b);
    return first ? ws_unary(graph, WS_NEG, sum) : sum;
}

/* The edges on which a profile has other values than that. */
static unsigned edges_unlike(const ws_program *program, const ws_node *node, double value) {
    const ws_profile *profile = &program->profiles[node->index];
    const ws_extent *extent = &program->extents[profile->axis];
    if (profile->kind != WS_PROFILE_GIVEN) return WS_EVERYWHERE;
    unsigned segments = 0;
    for (int row = 0; row < ws_edge_rows(extent); row++)
        if (profile->values[row] != value) segments |= ws_segment_of(extent, ws_edge_cell(extent, row));
    return segments;
}

/* Whether `e` is the old or the new value of an array that exists only on a choice's edges. */
static bool is_only_on(const ws_program *program, ws_expr e, const ws_node *choice) {
    const ws_node *node = &program->graph.nodes[e];
    int v = node->op == WS_LOAD && !node->offset[choice->axis] ? node->index : -1;
    for (int s = 0; node->op == WS_NAMED && s < program->stage_count; s++)
        for (int k = 0; k < program->stages[s].count; k++) {
            const ws_update *update = &program->stages[s].updates[k];
            const ws_node *root = &program->graph.nodes[update->value];
            const ws_variable *variable = &program->variables[update->variable];
            if (root->op == WS_NAMED && root->index == node->index && variable->role == WS_STATE &&
                !variable->adjoint)
                v = update->variable;
        }
    return v >= 0 && program->variables[v].edges == (unsigned)choice->index &&
           program->variables[v].edge_axis == choice->axis;
}

/* Whether the first branch of a WS_EDGE gives the second off those edges. */
static bool holds_everywhere(ws_plain_writer *w, const ws_node *choice) {
    const ws_program *program = w->program;
    const ws_node *nodes = program->graph.nodes, *there = &nodes[choice->operand[0]],
                  *first = &nodes[there->operand[0]];
    bool by_profile = first->op == WS_PROFILE && first->axis == choice->axis;
    switch (there->op) {
    case WS_ADD:
    case WS_SUB:
        return there->operand[0] == choice->operand[1] && is_only_on(program, there->operand[1], choice);
    case WS_MUL:
        if (!by_profile || there->operand[1] != choice->operand[1]) return false;
        if (program->profiles[first->index].kind != WS_PROFILE_SPONGE &&
            edges_unlike(program, first, 1) & ~(unsigned)choice->index)
            return false;
        return w->is_factor[first->index] = true;
    case WS_WHERE:
        return by_profile && there->operand[2] == choice->operand[1] &&
               !(edges_unlike(program, first, 0) & ~(unsigned)choice->index);
    default: return false;
    }
}

typedef struct {
    ws_expr profile; /* is not 0 */
    int axis;
    unsigned segments;
} known_place;

static ws_expr settle_choice(ws_rewriter *rewriter, ws_expr e) {
    const known_place *known = rewriter->context;
    ws_node node = rewriter->graph->nodes[e];
    if (node.op == WS_NAMED) return e;
    if (node.op == WS_WHERE && node.operand[0] == known->profile)
        return ws_rewrite(rewriter, node.operand[1]);
    unsigned common = (unsigned)node.index & known->segments;
    if (node.op != WS_EDGE || node.axis != known->axis || (common && common != known->segments))
        return WS_NONE;
    return ws_rewrite(rewriter, node.operand[!common]);
}

static ws_expr tidy(ws_rewriter *rewriter, ws_expr e) {
    ws_plain_writer *w = rewriter->context;
    const ws_program *program = w->program;
    ws_graph *graph = rewriter->graph;
    ws_node node = graph->nodes[e], condition = graph->nodes[node.operand[0]];
    if (node.op == WS_EDGE) {
        unsigned present = ws_segments_present(&program->extents[node.axis]);
        if (!(present & ~(unsigned)node.index) || holds_everywhere(w, &node))
            return ws_rewrite(rewriter, node.operand[0]);
    }
    /* On a free surface, for one, no layer of another side acts. */
    if (node.op == WS_WHERE && condition.op == WS_PROFILE) {
        known_place known = {node.operand[0], condition.axis, edges_unlike(program, &condition, 0)};
        node.operand[1] = ws_rewrite_once(
            (ws_rewriter){.graph = graph, .replace = settle_choice, .context = &known}, node.operand[1]);
        e = ws_graph_add(graph, node);
    }
    e = ws_rewrite_operands(rewriter, e);
    node = graph->nodes[e];
    if (node.op == WS_ABS && drop_sign(graph, &node.operand[0])) return ws_graph_add(graph, node);
    return node.op >= WS_ADD && node.op <= WS_DIV ? move_signs(graph, node) : e;
}

ws_expr ws_tidy(ws_plain_writer *w, ws_expr e) {
    return ws_rewrite_once((ws_rewriter){.graph = w->graph, .replace = tidy, .context = w}, e);
}

void ws_tidy_program(ws_plain_writer *w) {
    ws_program *program = w->program;
    ws_rewriter rewriter = {.graph = w->graph, .replace = tidy, .context = w};
    for (ws_stage *stage = program->stages; stage < program->stages + program->stage_count; stage++)
        for (int k = 0; k < stage->count; k++)
            stage->updates[k].code = ws_rewrite(&rewriter, stage->updates[k].value);
    ws_memo_free(&rewriter.done);
}

#include "codegen/rewrite/mapping.h"

#include "codegen/ir/coupling.h"
#include "codegen/ir/staggering.h"

typedef struct {
    ws_metrics metrics;
    const ws_coupling *coupling; /* NULL in observables, whose derivatives assume nothing on the surface */
} mapping;

static ws_expr derivative(ws_graph *g, int axis, ws_expr e) {
    return ws_graph_add(g, (ws_node){.op = WS_DERIVATIVE, .axis = axis, .operand = {e}});
}

static ws_expr shifted(ws_graph *g, int axis, ws_expr e) {
    if (!ws_contains(g, e, WS_FIELD_READS)) return e;
    return ws_graph_add(g, (ws_node){.op = WS_INTERPOLATE, .index = 1 << axis, .operand = {e}});
}

/* Whether an expression that reads fields is on the tractions' side, which each derivative changes. */
static bool is_weak(const ws_graph *g, const ws_coupling *coupling, ws_expr e) {
    const ws_node *node = &g->nodes[e];
    if (node->op == WS_FIELD || node->op == WS_RATE) return coupling->is_weak[node->index];
    int k = ws_op_arity(node->op) - 1;
    while (!ws_contains(g, node->operand[k], WS_FIELD_READS)) k--;
    return is_weak(g, coupling, node->operand[k]) != (node->op == WS_DERIVATIVE);
}

static ws_expr true_derivative(ws_graph *g, const ws_metrics *m, int axis, ws_expr e, bool weak) {
    if (axis == WS_FAST) return ws_div(g, derivative(g, axis, e), m->jacobian);
    ws_expr slope = m->slope[axis];
    if (weak) {
        ws_expr cross = derivative(g, WS_FAST, shifted(g, WS_FAST, ws_mul(g, slope, shifted(g, axis, e))));
        return ws_div(g, ws_sub(g, derivative(g, axis, ws_mul(g, m->jacobian, e)), cross), m->jacobian);
    }
    ws_expr cross = shifted(g, axis, ws_mul(g, slope, shifted(g, WS_FAST, derivative(g, WS_FAST, e))));
    return ws_sub(g, derivative(g, axis, e), ws_div(g, cross, m->jacobian));
}

static ws_expr map_derivative(ws_rewriter *rewriter, ws_expr e) {
    const mapping *m = rewriter->context;
    ws_graph *g = rewriter->graph;
    ws_node node = g->nodes[e];
    if (node.op != WS_DERIVATIVE && node.op != WS_SECOND_DERIVATIVE) return WS_NONE;
    bool has_sides = m->coupling && ws_contains(g, e, WS_FIELD_READS),
         weak = has_sides && is_weak(g, m->coupling, node.operand[0]);
    ws_expr once = true_derivative(g, &m->metrics, node.axis, ws_rewrite(rewriter, node.operand[0]), weak);
    return node.op == WS_DERIVATIVE ? once
                                    : true_derivative(g, &m->metrics, node.axis, once, has_sides && !weak);
}

bool ws_map_equations(ws_equations *equations, ws_metrics metrics, ws_error *error) {
    ws_graph *graph = &equations->graph;
    ws_coupling coupling;
    ws_staggering staggering = {.equations = equations, .graph = graph};
    bool ok = ws_check_staggering(&staggering, error) && ws_find_coupling(equations, graph, &coupling, error);
    ws_staggering_free(&staggering);
    ws_rewriter in_statements = {graph, map_derivative, .context = &(mapping){metrics, &coupling}};
    ws_rewriter in_observables = {graph, map_derivative, .context = &(mapping){metrics, NULL}};
    for (int k = 0; ok && k < equations->statement_count; k++)
        equations->statements[k].right = ws_rewrite(&in_statements, equations->statements[k].right);
    for (int k = 0; ok && k < equations->observable_count; k++)
        equations->observables[k].value = ws_rewrite(&in_observables, equations->observables[k].value);
    ws_memo_free(&in_statements.done);
    ws_memo_free(&in_observables.done);
    return ok;
}

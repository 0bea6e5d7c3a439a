/* Spells out every rounding: stencils become sums in a fixed order, and a product that feeds a sum is fused
 * with it. Nothing after this pass may reorder or contract arithmetic. */
#include "codegen/passes/builder.h"

static ws_expr expand(ws_rewriter *rewriter, ws_expr e) {
    return rewriter->graph->nodes[e].op == WS_STENCIL ? ws_expand_stencil(rewriter->context, e) : WS_NONE;
}

static ws_expr fused(ws_graph *graph, ws_expr product, bool negate, ws_expr addend) {
    ws_node factors = graph->nodes[product];
    ws_expr first = negate ? ws_unary(graph, WS_NEG, factors.operand[0]) : factors.operand[0];
    return ws_graph_intern(graph, (ws_node){.op = WS_FMA, .operand = {first, factors.operand[1], addend}});
}

static ws_expr fuse(ws_rewriter *rewriter, ws_expr e) {
    ws_graph *graph = rewriter->graph;
    ws_expr plain = ws_rewrite_operands(rewriter, e);
    ws_node node = graph->nodes[plain];
    ws_expr a = node.operand[0], b = node.operand[1];
    if (node.op != WS_ADD && node.op != WS_SUB) return plain;
    if (graph->nodes[b].op == WS_MUL) return fused(graph, b, node.op == WS_SUB, a);
    if (graph->nodes[a].op == WS_MUL)
        return fused(graph, a, false, node.op == WS_SUB ? ws_unary(graph, WS_NEG, b) : b);
    return plain;
}

void ws_fix_roundings(ws_builder *builder) {
    ws_program *program = builder->program;
    ws_rewriter expander = {.graph = builder->graph, .replace = expand, .context = builder};
    ws_rewriter fuser = {.graph = builder->graph, .replace = fuse};
    /* The step goes first, so that it gets the plain names. */
    for (int k = 0; k < program->stage_count; k++) {
        ws_stage *stage = &program->stages[(k + program->phases[WS_STEP].first) % program->stage_count];
        for (ws_update *update = stage->updates; update < stage->updates + stage->count; update++)
            update->code = ws_rewrite(&fuser, ws_rewrite(&expander, update->value));
    }
    ws_memo_free(&expander.done);
    ws_memo_free(&fuser.done);
}

/* The adjoint of a step that adds nothing to the gradient. */
#include "codegen/passes/adjoint/transposer.h"

static ws_expr at_rest(ws_rewriter *rewriter, ws_expr e) {
    const ws_program *program = rewriter->context;
    ws_node node = program->graph.nodes[e];
    if (node.op == WS_LOAD || node.op == WS_STENCIL)
        return program->variables[node.index].role == WS_COEFFICIENT ? e : WS_ZERO;
    return node.op == WS_NAMED ? ws_rewrite(rewriter, node.operand[0]) : WS_NONE;
}

bool ws_keeps_rest(ws_program *program) {
    ws_rewriter rewriter = {.graph = &program->graph, .replace = at_rest, .context = program};
    const ws_stage *first = program->stages + program->phases[WS_STEP].first;
    bool keeps = true;
    for (const ws_stage *stage = first; stage < first + program->phases[WS_STEP].count; stage++)
        for (int k = 0; k < stage->count; k++)
            keeps &= ws_rewrite(&rewriter, stage->updates[k].value) == WS_ZERO;
    ws_memo_free(&rewriter.done);
    return keeps;
}

/* Moves `e` past the masks around it, and gives their number. */
static int strip_masks(const ws_graph *graph, ws_expr *e) {
    for (int masks = 0;; *e = graph->nodes[*e].operand[0]) {
        const ws_node *node = &graph->nodes[*e];
        if (node->op != WS_NAMED && (node->op != WS_WITHIN || node->operand[1] != WS_ZERO)) return masks;
        masks += node->op == WS_WITHIN;
    }
}

/* An update that only clears the cells where the forward array is held at 0 can wait for the next imaging
 * step, since all that reads those cells masks them too. */
static bool only_masks(ws_program *program, const ws_update *update) {
    ws_expr value = update->value;
    int masks = strip_masks(&program->graph, &value), writers = 0;
    if (update->takes_sources || value != ws_leaf(&program->graph, WS_LOAD, update->variable)) return false;
    const ws_stage *first = program->stages + program->phases[WS_STEP].first;
    for (const ws_stage *stage = first; stage < first + program->phases[WS_STEP].count; stage++)
        for (const ws_update *forward = stage->updates; forward < stage->updates + stage->count; forward++) {
            if (program->adjoint_of[forward->variable] != update->variable) continue;
            value = forward->value;
            if (writers++ || strip_masks(&program->graph, &value) != masks) return false;
        }
    return writers == 1;
}

void ws_build_plain_adjoint(ws_builder *builder) {
    ws_program *program = builder->program;
    ws_span imaging = program->phases[WS_IMAGING];
    program->is_homogeneous = ws_keeps_rest(program);
    program->phases[WS_ADJOINT] = (ws_span){program->stage_count, imaging.count};
    for (int place = 0; place < imaging.count; place++) {
        ws_stage whole = program->stages[imaging.first + place], own = whole;
        if (!(own.updates = WS_NEW(&program->arena, ws_update, whole.count))) return;
        own.count = 0;
        for (const ws_update *update = whole.updates; update < whole.updates + whole.count; update++)
            if (!program->variables[update->variable].is_sum && !only_masks(program, update))
                own.updates[own.count++] = *update;
        program->stages[ws_next_index(builder, &program->stage_count, WS_MAX_STAGES, "stages")] = own;
    }
}

/* A plain program keeps a factor such as rho * vp^2 where its equation has it. Only those that would bury the
 * equation, or cost more than its stencils, are worked out beforehand. */
#include "codegen/passes/builder.h"

#include <math.h>

enum { LONGEST_KEPT = 15 };

/* Takes the nodes of `e`, as it would be written out, from `room`. False if it may not stay in a stage. */
static bool fits(const ws_graph *graph, ws_expr e, int *room) {
    const uint64_t costly = WS_BIT(WS_COORDINATE) | WS_BIT(WS_EXP) | WS_BIT(WS_LOG) | WS_BIT(WS_SIN) |
                            WS_BIT(WS_COS) | WS_BIT(WS_POW);
    const ws_node *node = &graph->nodes[e];
    /* Coordinates, and products of extreme numbers, need double precision. */
    bool ok = --*room >= 0 && !(node->ops & costly) &&
              !(node->offset[0] || node->offset[1] || node->offset[2]) &&
              (node->value == 0 || fabs(log10(fabs(node->value))) < 15);
    for (int k = 0; ok && k < ws_op_arity(node->op); k++) ok = fits(graph, node->operand[k], room);
    return ok;
}

static ws_expr hoist_factor(ws_rewriter *rewriter, ws_expr e) {
    ws_builder *builder = rewriter->context;
    ws_program *program = builder->program;
    ws_graph *graph = builder->graph;
    if (ws_contains(graph, e, WS_DYNAMIC)) return WS_NONE;
    bool varies = ws_contains(graph, e, WS_BIT(WS_MATERIAL));
    /* A gradient is summed for coefficients alone. */
    if (graph->nodes[e].op == WS_CONSTANT ||
        (fits(graph, e, &(int){LONGEST_KEPT}) && !(varies && builder->options->has_adjoint)))
        return e;
    if (varies) {
        int v = ws_add_variable(builder, builder->subject, "_coef", WS_COEFFICIENT, 0);
        program->variables[v].definition = e;
        return ws_leaf(graph, WS_LOAD, v);
    }
    int k = ws_next_index(builder, &program->uniform_count, WS_MAX_UNIFORMS, "uniform coefficients");
    program->uniforms[k] = (ws_uniform){ws_arena_format(&program->arena, "%s_coef", builder->subject), e};
    return ws_leaf(graph, WS_UNIFORM, k);
}

void ws_hoist_long_factors(ws_builder *builder) {
    ws_program *program = builder->program;
    ws_rewriter rewriter = {.graph = builder->graph, .replace = hoist_factor, .context = builder};
    /* The equations go first, so that coefficients are named after their fields. */
    for (int rest = 0; rest < 2; rest++)
        for (ws_stage *stage = program->stages; stage < program->stages + program->stage_count; stage++)
            for (ws_update *update = stage->updates; update < stage->updates + stage->count; update++) {
                if ((update->statement < 0) != rest) continue;
                builder->subject = program->variables[update->variable].name;
                update->value = ws_rewrite(&rewriter, update->value);
            }
    ws_memo_free(&rewriter.done);
}

/* Chooses the arrays that are stored in float16: the fields and their adjoints. Temporaries, the layers'
 * memory, tapes and sums keep the precision of the arithmetic. */
#include "codegen/passes/builder.h"

/* The degree of an expression in the arrays that change. */
enum { CONSTANT, LINEAR, NONLINEAR };

static int degree_of(ws_builder *builder, ws_memo *known, ws_expr e) {
    if (ws_memo_get(known, e) >= 0) return ws_memo_get(known, e);
    ws_node node = builder->graph->nodes[e];
    if (node.op == WS_LOAD || node.op == WS_STENCIL)
        return builder->program->variables[node.index].role == WS_COEFFICIENT ? CONSTANT : LINEAR;
    const uint64_t linear = WS_BIT(WS_NEG) | WS_BIT(WS_ADD) | WS_BIT(WS_SUB) | WS_BIT(WS_MUL) |
                            WS_BIT(WS_NAMED) | WS_BIT(WS_EDGE) | WS_BIT(WS_WITHIN);
    int degree = CONSTANT;
    for (int k = 0; k < ws_op_arity(node.op); k++) {
        int own = degree_of(builder, known, node.operand[k]);
        bool passes =
            WS_BIT(node.op) & linear || (node.op == WS_DIV && k == 0) || (node.op == WS_WHERE && k > 0);
        if (!passes) own *= NONLINEAR;
        degree = node.op == WS_MUL ? degree + own : ws_max(degree, own);
    }
    return ws_memo_set(known, builder->graph, e, ws_min(degree, NONLINEAR));
}

/* The scales follow from how much each field adds to the others, which must not depend on their values. */
static void require_linear(ws_builder *builder) {
    const ws_program *program = builder->program;
    ws_memo known = {0};
    for (int s = 0; s < program->phases[WS_SNAPSHOT].first; s++)
        for (int k = 0; k < program->stages[s].count; k++) {
            const ws_update *update = &program->stages[s].updates[k];
            if (degree_of(builder, &known, update->value) == NONLINEAR)
                ws_build_error(
                    builder, builder->equations->statements[ws_max(update->statement, 0)].place,
                    "storage = \"float16\" needs equations that are linear in the fields, since it "
                    "must foresee their sizes; leave storage out");
        }
    ws_memo_free(&known);
}

void ws_store_in_float16(ws_builder *builder) {
    ws_program *program = builder->program;
    require_linear(builder);
    for (int v = 0; v < program->variable_count; v++) {
        ws_variable *own = &program->variables[v];
        if (own->role != WS_STATE || own->field < 0 || own->adjoint) continue;
        int adjoint = builder->options->has_adjoint ? program->adjoint_of[v] : -1;
        ws_variable *other = adjoint < 0 ? own : &program->variables[adjoint];
        own->is_float16 = other->is_float16 = true;
        bool is_change = v > 0 && v == program->variables[program->variable_of[own->field]].change;
        own->scale = other->scale = own->field + is_change * builder->equations->field_count;
    }
}

/* An update of the form a * old + s * rest hands s times its adjoint to all that `rest` reads. If the adjoint
 * is stored with that factor, they can read it as it is. What it was where s is 0 is then lost, so no
 * derivative may need it there. */
#include "codegen/passes/adjoint/transposer.h"

#include <stdlib.h>

static bool vanishes_with(ws_graph *graph, ws_expr e, ws_expr part) {
    return ws_substitute(graph, e, &part, &(ws_expr){WS_ZERO}, 1) == WS_ZERO;
}

/* Whether the derivatives of `e` are sure to be 0 wherever `factor` is. */
static bool is_flat_at_zeros(ws_builder *builder, ws_expr e, ws_expr factor, int depth) {
    enum { DEEPEST = 8 };
    ws_graph *graph = builder->graph;
    ws_node node = graph->nodes[factor];
    if (node.op == WS_DT || node.op == WS_EXP || (node.op == WS_CONSTANT && factor != WS_ZERO)) return true;
    if (depth < DEEPEST && (node.op == WS_NEG || node.op == WS_DIV || node.op == WS_MUL))
        return is_flat_at_zeros(builder, e, node.operand[0], depth + 1) &&
               (node.op != WS_MUL || is_flat_at_zeros(builder, e, node.operand[1], depth + 1));
    if (!vanishes_with(graph, e, factor)) return false;
    if (!ws_has_derivative(builder, factor) ||
        vanishes_with(graph, ws_differentiate(graph, e, factor), factor))
        return true;
    return node.op == WS_WHERE && depth < DEEPEST &&
           is_flat_at_zeros(builder, node.operand[1], node.operand[1], depth + 1) &&
           is_flat_at_zeros(builder, node.operand[2], node.operand[2], depth + 1);
}

/* The derivative by a source's weight is the adjoint on its cell. */
static bool suits_sources(const ws_transposer *t, int variable, ws_expr definition) {
    ws_program *program = t->program;
    const ws_compile_options *options = t->builder->options;
    for (const ws_response *r = program->responses; r < program->responses + program->response_count; r++) {
        if (r->variable != variable) continue;
        ws_expr factor = options->source_factors[r->field];
        if (factor == WS_NONE) return false;
        ws_expr weight = factor == WS_ZERO
                             ? r->gain
                             : ws_mul(t->graph, r->gain,
                                      ws_lower_static(program, options->varies, factor,
                                                      program->equations->fields[r->field].position));
        if (ws_has_derivative(t->builder, weight) && !is_flat_at_zeros(t->builder, weight, definition, 0))
            return false;
    }
    return true;
}

/* A profile can scale an array on its edges, if no point touches that. */
static bool may_scale(const ws_transposer *t, int v, ws_node leaf) {
    const ws_program *program = t->program;
    const ws_variable *variable = &program->variables[v];
    if (leaf.op == WS_PROFILE)
        return variable->edges && variable->edge_axis == leaf.axis && !variable->injected &&
               variable->sampled_before < 0;
    if (leaf.op != WS_LOAD || ws_is_nearby(&leaf) || program->variables[leaf.index].role != WS_COEFFICIENT)
        return false;
    ws_expr definition = program->variables[leaf.index].definition;
    return (program->adjoint_of[leaf.index] < 0 || is_flat_at_zeros(t->builder, definition, definition, 0)) &&
           suits_sources(t, v, definition);
}

/* Whether the update hands the factor once to all that it reads but its own old values. */
static bool is_common(const ws_transposer *t, const ws_update *update, const ws_partial *partials, int count,
                      ws_expr factor) {
    for (const ws_partial *p = partials; p < partials + count; p++) {
        ws_node read = t->graph->nodes[p->leaf];
        bool is_own = !ws_is_nearby(&read) && (read.index == update->variable ||
                                               read.index == t->program->variables[update->variable].partner);
        if (p->leaf == factor || t->program->adjoint_of[read.index] < 0) continue;
        if (is_own ? ws_depends_on(t->graph, p->derivative, factor)
                   : !vanishes_with(t->graph, p->derivative, factor))
            return false;
    }
    ws_expr slope = ws_differentiate(t->graph, update->value, factor);
    return slope != WS_ZERO && !ws_depends_on(t->graph, slope, factor);
}

static ws_expr scale_of(const ws_transposer *t, const ws_update *update) {
    int nodes, count;
    ws_expr *order = ws_graph_order(t->graph, &update->value, 1, &nodes), scale = WS_ONE;
    ws_partial *partials = ws_reverse(t->graph, &(ws_seed){update->value, WS_ONE, WS_NONE}, 1,
                                      WS_BIT(WS_LOAD) | WS_BIT(WS_STENCIL), &count);
    for (int n = 0; n < nodes && scale == WS_ONE; n++) {
        ws_node leaf = t->graph->nodes[order[n]];
        if (may_scale(t, update->variable, leaf) && is_common(t, update, partials, count, order[n]))
            scale = order[n];
    }
    free(order);
    free(partials);
    return scale;
}

void ws_choose_scales(ws_transposer *t, const ws_update *const *updates, ws_expr *scales) {
    for (int v = 0; v < t->forward_count; v++) {
        const ws_variable *in_whole = ws_variable_in_whole(t, v);
        bool may = updates[v] && t->program->variables[v].role == WS_STATE &&
                   (!in_whole || in_whole->has_scaled_adjoint);
        scales[v] = may ? scale_of(t, updates[v]) : WS_ONE;
    }
    /* The sum for a coefficient carries the factor too, so all its terms must. */
    for (bool changed = true; changed;) {
        changed = false;
        for (int v = 0; v < t->forward_count; v++) {
            ws_node scale = t->graph->nodes[scales[v]];
            for (int u = 0; scale.op == WS_LOAD && t->program->adjoint_of[scale.index] >= 0 &&
                            scales[v] != WS_ONE && u < t->forward_count;
                 u++)
                if (updates[u] && scales[u] != scales[v] &&
                    ws_depends_on(t->graph, updates[u]->value, scales[v]))
                    scales[v] = WS_ONE, changed = true;
        }
    }
}

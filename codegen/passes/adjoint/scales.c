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

/* Materials go on unchanged through a layer. */
static int material_node(const ws_program *program, int axis, int cell) {
    return ws_min(ws_max(cell - program->extents[axis].grid_start, 0), program->scheme.grid.size[axis] - 1);
}

static bool joins_equal_values(const ws_program *program, const ws_stencil *stencil, ws_node leaf) {
    int axis = stencil->axis;
    if (leaf.op != WS_MATERIAL)
        return !(leaf.op == WS_COORDINATE || ws_has_shift(leaf.op)) || leaf.axis != axis;
    for (int row = 0; row < ws_edge_rows(&program->extents[axis]); row++) {
        int cell = ws_edge_cell(&program->extents[axis], row) + leaf.offset[axis];
        for (int offset = -WS_BAND; offset <= WS_BAND; offset++)
            if (stencil->rows[row][WS_BAND + offset] != 0 &&
                material_node(program, axis, cell) != material_node(program, axis, cell + offset))
                return false;
    }
    return true;
}

/* Whether a coefficient is the same on all cells that a stencil joins, in any model. */
static bool commutes(const ws_transposer *t, const ws_stencil *stencil, ws_expr definition) {
    int count;
    bool same = !stencil->count && stencil->edges;
    ws_expr *order = ws_graph_order(t->graph, &definition, 1, &count);
    for (int n = 0; same && n < count; n++)
        same = joins_equal_values(t->program, stencil, t->graph->nodes[order[n]]);
    free(order);
    return same;
}

/* Whether `v` reads an array that is only a stencil of `v` itself, as a supergrid layer's loss is. If that
 * commutes with the factor, the array's adjoint can carry the factor there and back. */
static bool passes_factor(const ws_transposer *t, const ws_update *const *updates, int v, ws_expr load,
                          ws_expr factor) {
    ws_graph *graph = t->graph;
    ws_node read = graph->nodes[load];
    const ws_variable *array = &t->program->variables[read.index];
    if (graph->nodes[factor].op != WS_LOAD || ws_is_nearby(&read) || !updates[read.index] ||
        array->injected || array->sampled_before >= 0)
        return false;
    int count;
    ws_partial *partials = ws_reverse(graph, &(ws_seed){updates[read.index]->value, WS_ONE, WS_NONE}, 1,
                                      WS_BIT(WS_LOAD) | WS_BIT(WS_STENCIL), &count);
    ws_expr leaf = count == 1 ? partials[0].leaf : WS_ZERO;
    free(partials);
    ws_node stencil = graph->nodes[leaf];
    bool passes = stencil.op == WS_STENCIL && stencil.index == v &&
                  commutes(t, &t->program->stencils[stencil.offset[0]],
                           t->program->variables[graph->nodes[factor].index].definition);
    for (int u = 0; passes && u < t->forward_count; u++)
        passes =
            !updates[u] || ((u == v || !ws_reads_variable(graph, updates[u]->value, read.index, false)) &&
                            (u == read.index || !ws_depends_on(graph, updates[u]->value, leaf)));
    return passes;
}

/* Whether the update hands the factor once to all that it reads but its own old values. */
static bool is_common(const ws_transposer *t, const ws_update *const *updates, int v,
                      const ws_partial *partials, int count, ws_expr factor) {
    for (const ws_partial *p = partials; p < partials + count; p++) {
        ws_node read = t->graph->nodes[p->leaf];
        if (p->leaf == factor || t->program->adjoint_of[read.index] < 0) continue;
        bool is_own =
            !ws_is_nearby(&read) && (read.index == v || read.index == t->program->variables[v].partner);
        bool lacks_factor = !ws_depends_on(t->graph, p->derivative, factor);
        if (is_own ? !lacks_factor
                   : !vanishes_with(t->graph, p->derivative, factor) &&
                         !(lacks_factor && passes_factor(t, updates, v, p->leaf, factor)))
            return false;
    }
    ws_expr slope = ws_differentiate(t->graph, updates[v]->value, factor);
    return slope != WS_ZERO && !ws_depends_on(t->graph, slope, factor);
}

static ws_expr scale_of(const ws_transposer *t, const ws_update *const *updates, int v) {
    const ws_update *update = updates[v];
    int nodes, count;
    ws_expr *order = ws_graph_order(t->graph, &update->value, 1, &nodes), scale = WS_ONE;
    ws_partial *partials = ws_reverse(t->graph, &(ws_seed){update->value, WS_ONE, WS_NONE}, 1,
                                      WS_BIT(WS_LOAD) | WS_BIT(WS_STENCIL), &count);
    for (int n = 0; n < nodes && scale == WS_ONE; n++) {
        ws_node leaf = t->graph->nodes[order[n]];
        if (may_scale(t, v, leaf) && is_common(t, updates, v, partials, count, order[n])) scale = order[n];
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
        scales[v] = may ? scale_of(t, updates, v) : WS_ONE;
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

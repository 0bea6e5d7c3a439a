/* The transposes of reads of neighbours. The edges are deep enough that the middle of a stencil's is the
 * plain stencil reversed. */
#include "codegen/passes/adjoint/transposer.h"

static double entry(const ws_extent *extent, const ws_stencil *stencil, int row, int offset) {
    if (row < 0 || row >= extent->size) return 0;
    if (stencil->edges & ws_segment_of(extent, row))
        return stencil->rows[ws_edge_row(extent, row)][WS_BAND + offset];
    return offset >= stencil->first && offset < stencil->first + stencil->count
               ? stencil->weights[offset - stencil->first]
               : 0;
}

static ws_expr apply_transpose(ws_builder *builder, int variable, int index) {
    const ws_stencil *stencil = &builder->program->stencils[index];
    const ws_extent *extent = &builder->program->extents[stencil->axis];
    /* A first derivative's transpose is kept as minus a first derivative, which has the usual weights. */
    double sign = stencil->family == WS_STAGGERED || stencil->family == WS_CENTRED ? -1 : 1;
    ws_stencil turned = {.axis = stencil->axis,
                         .family = stencil->family,
                         .first = 1 - stencil->first - stencil->count,
                         .count = stencil->count,
                         .edges = stencil->edges,
                         .is_scaled = stencil->is_scaled};
    for (int k = 0; k < stencil->count; k++)
        turned.weights[k] = sign * stencil->weights[stencil->count - 1 - k] + 0.0;
    if (turned.edges && !(turned.rows = ws_arena_alloc(&builder->program->arena, (size_t)ws_edge_rows(extent),
                                                       sizeof *turned.rows)))
        return WS_ZERO;
    for (int row = 0; turned.edges && row < ws_edge_rows(extent); row++) {
        int cell = ws_edge_cell(extent, row);
        for (int offset = -WS_BAND; offset <= WS_BAND && turned.edges & ws_segment_of(extent, cell); offset++)
            turned.rows[row][WS_BAND + offset] = sign * entry(extent, stencil, cell + offset, -offset) + 0.0;
    }
    ws_expr value = ws_stencil_node(builder, variable, &turned);
    return sign < 0 ? ws_unary(builder->graph, WS_NEG, value) : value;
}

/* A stencil whose rows on those edges are multiplied by a profile's values. WS_NONE unless the middle of its
 * transpose would still be plain. */
static ws_expr scale_rows(ws_builder *builder, ws_node read, unsigned edges, const double *values) {
    const ws_stencil *stencil = &builder->program->stencils[read.offset[0]];
    const ws_extent *extent = &builder->program->extents[stencil->axis];
    ws_stencil scaled = *stencil;
    scaled.edges |= edges;
    if (!ws_allocate_rows(builder, &scaled)) return WS_NONE;
    for (int row = 0; row < ws_edge_rows(extent); row++) {
        int cell = ws_edge_cell(extent, row);
        unsigned segment = ws_segment_of(extent, cell);
        for (int offset = -WS_BAND; offset <= WS_BAND && scaled.edges & segment; offset++) {
            double weight = entry(extent, stencil, cell, offset), factor = edges & segment ? values[row] : 1;
            if (weight != 0 && factor != 1 && ws_segment_of(extent, cell + offset) == WS_MIDDLE)
                return WS_NONE;
            scaled.rows[row][WS_BAND + offset] = factor * weight;
        }
    }
    return ws_stencil_node(builder, read.index, &scaled);
}

static ws_expr fold_profile(ws_rewriter *rewriter, ws_expr e) {
    ws_builder *builder = rewriter->context;
    const ws_node *nodes = rewriter->graph->nodes;
    ws_node choice = nodes[e], product = nodes[choice.operand[0]], read = nodes[choice.operand[1]],
            factor = nodes[product.operand[0]];
    if (choice.op != WS_EDGE || read.op != WS_STENCIL || product.op != WS_MUL ||
        product.operand[1] != choice.operand[1] || factor.op != WS_PROFILE)
        return WS_NONE;
    const ws_profile *profile = &builder->program->profiles[factor.index];
    bool folds = profile->kind == WS_PROFILE_GIVEN && profile->axis == choice.axis &&
                 builder->program->stencils[read.offset[0]].axis == choice.axis;
    return folds ? scale_rows(builder, read, (unsigned)choice.index, profile->values) : WS_NONE;
}

ws_expr ws_fold_profiles(ws_builder *builder, ws_expr e) {
    return ws_rewrite_once(
        (ws_rewriter){
            .graph = builder->graph, .replace = fold_profile, .context = builder, .only = WS_BIT(WS_PROFILE)},
        e);
}

unsigned ws_layer_edges(const ws_program *program, int axis) {
    return ws_edges_of(&program->extents[axis], ws_sides_of_kind(program, axis, WS_SIDE_ABSORB));
}

/* Whether the read crosses the edges of a choice into an array that goes on past them. */
static bool crosses(const ws_program *program, ws_node read, ws_node choice) {
    const ws_variable *operand = &program->variables[read.index];
    return (read.op == WS_STENCIL ? program->stencils[read.offset[0]].axis == choice.axis
                                  : read.offset[choice.axis] != 0) &&
           !(operand->edges && operand->edge_axis == choice.axis);
}

/* The edge of a layer is deep enough to hold all that the layer adds to a stencil. */
static bool is_in_layer(const ws_program *program, ws_node read, ws_node choice) {
    return choice.op == WS_EDGE && read.op == WS_STENCIL &&
           (unsigned)choice.index == ws_layer_edges(program, choice.axis);
}

ws_cotangent ws_split_cotangent(ws_transposer *t, ws_node read, ws_expr cotangent) {
    ws_cotangent parts = {.weight = WS_ONE, .value = cotangent};
    ws_node top = t->graph->nodes[cotangent];
    if (top.op == WS_EDGE && top.operand[1] == WS_ZERO &&
        (!crosses(t->program, read, top) || is_in_layer(t->program, read, top))) {
        parts.where = (ws_zone){top.axis, (unsigned)top.index};
        top = t->graph->nodes[parts.value = top.operand[0]];
    }
    /* Reads that differ only by a weight share their value. */
    for (int k = 0; k < 2 && top.op == WS_MUL && parts.weight == WS_ONE; k++) {
        ws_op op = t->graph->nodes[top.operand[k]].op;
        if (op == WS_CONSTANT || op == WS_UNIFORM)
            parts.weight = top.operand[k], parts.value = top.operand[!k];
    }
    return parts;
}

ws_expr ws_transpose_read(ws_transposer *t, ws_node read, ws_cotangent cotangent, int variable) {
    ws_node opposite = {
        .op = WS_LOAD, .index = variable, .offset = {-read.offset[0], -read.offset[1], -read.offset[2]}};
    ws_expr gain = ws_mul(t->graph, cotangent.weight,
                          read.op == WS_STENCIL ? apply_transpose(t->builder, variable, read.offset[0])
                                                : ws_graph_add(t->graph, opposite));
    return cotangent.where.edges
               ? ws_on_edges(t->builder, cotangent.where.axis, cotangent.where.edges, gain, WS_ZERO)
               : gain;
}

static ws_expr difference(ws_graph *graph, ws_expr a, ws_expr b) {
    ws_node top = graph->nodes[a];
    for (int k = 0; k < 2; k++) {
        if (top.operand[k] != b) continue;
        if (top.op == WS_ADD) return top.operand[!k];
        if (top.op == WS_MUL) return ws_mul(graph, ws_sub(graph, top.operand[!k], WS_ONE), b);
    }
    return ws_sub(graph, a, b);
}

ws_expr ws_pull_back(ws_transposer *t, ws_node read, ws_expr cotangent) {
    ws_node top = t->graph->nodes[cotangent];
    /* In 3D, keeping apart what a layer adds saves whole arrays. In 2D they stay in cache or in registers,
     * and a second stencil costs more. */
    if (t->program->equations->dimensions == 3 && is_in_layer(t->program, read, top) &&
        crosses(t->program, read, top) && top.operand[1] != WS_ZERO) {
        ws_expr added = ws_on_edges(t->builder, top.axis, (unsigned)top.index,
                                    difference(t->graph, top.operand[0], top.operand[1]), WS_ZERO);
        ws_expr everywhere = ws_pull_back(t, read, top.operand[1]);
        return ws_add_on_edges(t->graph, everywhere, ws_pull_back(t, read, added));
    }
    ws_cotangent parts = ws_split_cotangent(t, read, cotangent);
    int temporary;
    if (ws_take_slot(t, WS_TEMPORARY, parts.value, parts.where, &temporary))
        ws_add_update(t->builder, temporary, parts.value, false);
    return ws_transpose_read(t, read, parts, temporary);
}

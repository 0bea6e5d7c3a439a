/* Sides that hold a field at a value other than 0. A closure takes its operand as 0 beyond a wall, or on a
 * free side, so it must act on the departure from that value. The difference is a force on the rows nearby,
 * which leaves the operator and its energy as they are. */
#include "codegen/ir/walls.h"
#include "codegen/passes/builder.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    const ws_side *side;
    bool is_driven, reads_others;
} held_reads;

static ws_expr put_held_value(ws_rewriter *rewriter, ws_expr e) {
    held_reads *reads = rewriter->context;
    ws_node node = rewriter->graph->nodes[e];
    if (node.op != WS_FIELD && node.op != WS_RATE) return WS_NONE;
    const ws_held_value *held = ws_find_held(reads->side, node.index);
    double value = held && node.op == WS_FIELD ? held->value : 0;
    reads->is_driven |= value != 0;
    reads->reads_others |= !held;
    return ws_constant(rewriter->graph, value);
}

ws_held_operand ws_operand_on_sides(ws_builder *builder, ws_expr operand, ws_position position, int axis) {
    ws_held_operand held = {{WS_ZERO, WS_ZERO}};
    for (int side = 0; side < 2; side++) {
        held_reads reads = {.side = &builder->program->scheme.sides[axis][side]};
        if (!ws_drives_fields(reads.side)) continue;
        ws_rewriter rewriter = {
            .graph = builder->graph, .replace = put_held_value, .context = &reads, .only = WS_FIELD_READS};
        ws_expr value = ws_rewrite_once(rewriter, operand);
        /* A field that is not held has no value there, which only a sum can leave out. */
        if (reads.is_driven && (!reads.reads_others || ws_is_linear(builder->graph, operand)))
            held.value[side] = ws_lower(builder, value, position);
    }
    return held;
}

/* The weight that a row would give to a constant, had the side not closed it, less the weight that it gives.
 */
static double missing_weight(const ws_stencil *stencil, ws_line line, int side, int row) {
    const ws_extent *extent = line.extent;
    int cell = ws_edge_cell(extent, row);
    bool has_row = ws_segment_of(extent, cell) & stencil->edges;
    const double *weights = has_row ? stencil->rows[row] : stencil->weights;
    int first = cell + (has_row ? -WS_BAND : stencil->first);
    double beyond = 0, missing = 0;
    for (int k = 0; k < stencil->count; k++) missing += stencil->weights[k];
    for (int k = 0; k < (has_row ? WS_BAND_WIDTH : stencil->count); k++) {
        missing -= weights[k];
        if (ws_is_beyond(line, side, first + k)) beyond += weights[k];
    }
    if (line.closure[side] == WS_ZERO_BEYOND) return beyond;
    bool is_nearer = (2 * cell < extent->wall[WS_LOW] + extent->wall[WS_HIGH]) == (side == WS_LOW);
    return is_nearer && cell <= extent->wall[WS_HIGH] && fabs(missing) > 1e-10 ? missing : 0;
}

static ws_expr force_at_side(ws_builder *builder, ws_expr applied, int side, ws_expr held) {
    ws_program *program = builder->program;
    ws_node node = builder->graph->nodes[applied];
    const ws_stencil *stencil = &program->stencils[node.offset[0]];
    ws_line line = ws_line_of(program, node.index, stencil->axis);
    if (line.closure[side] == WS_EVEN || line.closure[side] == WS_ODD_ABOUT_WALL) return WS_ZERO;
    unsigned edges = ws_edges_of(line.extent, 1U << side);
    double *values = WS_NEW(&program->arena, double, ws_edge_rows(line.extent));
    bool any = false;
    for (int row = 0; values && row < ws_edge_rows(line.extent); row++)
        if (ws_segment_of(line.extent, ws_edge_cell(line.extent, row)) & edges)
            any |= (values[row] = missing_weight(stencil, line, side, row)) != 0;
    if (!any) return WS_ZERO;
    const char *stem = ws_arena_format(&program->arena, "held%d_%s", node.offset[0], side ? "high" : "low");
    ws_expr weight = ws_given_profile(builder, stem, stencil->axis, line.half, values);
    if (stencil->is_scaled)
        weight = ws_mul(builder->graph, weight, ws_stencil_scale(builder, stencil->axis, stencil->family));
    return ws_on_edges(builder, stencil->axis, edges, ws_mul(builder->graph, weight, held), WS_ZERO);
}

ws_expr ws_add_held_values(ws_builder *builder, ws_expr value, ws_expr applied, ws_held_operand held) {
    ws_graph *g = builder->graph;
    for (int side = 0; side < 2 && !builder->failed && !g->failed; side++)
        if (held.value[side] != WS_ZERO)
            value = ws_add(g, value, force_at_side(builder, applied, side, held.value[side]));
    return value;
}

ws_expr ws_hold_neighbour(ws_builder *builder, const ws_node *read, ws_expr value) {
    for (int axis = 0; axis < WS_AXES; axis++) {
        int offset = read->offset[axis], side = offset > 0;
        ws_line line = ws_line_of(builder->program, builder->program->variable_of[read->index], axis);
        double held = ws_held_at(&builder->program->scheme.sides[axis][side], read->index);
        if (!offset || held == 0 || line.closure[side] == WS_ODD_ABOUT_WALL) continue;
        int end = side == WS_LOW ? line.extent->wall[WS_LOW] - offset : ws_end_inside(line.extent, line.half);
        value = ws_within(builder, axis, end - abs(offset), end, ws_constant(builder->graph, held), value);
    }
    return value;
}

/* Keeps wide stencils from reading across a strong contrast, such as air on water or water on rock.
 *
 * A wide derivative of half cells is the difference of two neighbours after a filter, and that of nodes is
 * the filter of their difference. Leaving the filter out on the same half cells in both keeps them each
 * other's transposes, so energy is still conserved. Flat contacts get that in their stencils' rows
 * (ir/sbp.h); the others get it here, through a mask that follows from the model. */
#include "codegen/ir/walls.h"
#include "codegen/passes/builder.h"
#include "codegen/rewrite/factors.h"

/* Below this ratio of a factor on two neighbouring nodes, the wide stencil is the more accurate. */
static const double CONTACT_RATIO = 12;

ws_expr ws_contact_after_node(ws_builder *builder, int axis) {
    ws_graph *g = builder->graph;
    ws_wave_factors factors =
        ws_find_wave_factors(builder->equations, g, &builder->program->coupling, 1U << axis);
    ws_expr found = WS_ZERO;
    int32_t next[WS_AXES] = {axis == 0, axis == 1, axis == 2};
    for (int k = factors.count; k--;) {
        ws_expr here = ws_unary(g, WS_ABS, ws_lower(builder, factors.list[k], 0)),
                there = ws_shift_static(builder, here, next);
        if (here == there) continue;
        ws_expr limit = ws_mul(g, ws_constant(g, CONTACT_RATIO), ws_binary(g, WS_MIN, here, there));
        found = ws_where(g, ws_binary(g, WS_LT, limit, ws_binary(g, WS_MAX, here, there)), WS_ONE, found);
    }
    return found;
}

ws_expr ws_carries_all_waves(ws_builder *builder) {
    ws_graph *g = builder->graph;
    ws_wave_factors factors = ws_find_wave_factors(builder->equations, g, &builder->program->coupling, ~0U);
    ws_expr all = WS_ONE;
    for (int k = 0; k < factors.count; k++)
        all = ws_where(g, ws_lower(builder, factors.list[k], 0), all, WS_ZERO);
    return all;
}

/* 1 on the half cells whose filter would read across a contact, on any line of nodes around `position`. */
static ws_expr mask_at(ws_builder *builder, int axis, ws_position position) {
    ws_expr contact = ws_contact_after_node(builder, axis), mask = WS_ZERO;
    int reach = builder->program->scheme.order / 2 - 2;
    for (unsigned corner = 0; corner < 8; corner++)
        for (int along = -reach; along <= reach && !(corner & ~(position & ~(1U << axis))); along++) {
            int32_t offset[WS_AXES] = {(int32_t)(corner & 1), (int32_t)(corner >> 1 & 1),
                                       (int32_t)(corner >> 2)};
            offset[axis] = along;
            mask = ws_where(builder->graph, ws_shift_static(builder, contact, offset), WS_ONE, mask);
        }
    return mask;
}

/* Rows that are closed or narrowed already take no mask. */
static ws_expr on_plain_rows(ws_builder *builder, int variable, int axis, ws_expr value) {
    ws_program *program = builder->program;
    ws_line line = ws_line_of(program, variable, axis);
    ws_sbp_axis rows = ws_sbp_axis_of(program, line);
    if (!ws_has_special_rows(&rows)) return value;
    int count = ws_edge_rows(line.extent);
    double *plain = WS_NEW(&program->arena, double, count);
    for (int row = 0; plain && row < count; row++)
        plain[row] = ws_is_plain_around(&rows, ws_edge_cell(line.extent, row));
    ws_expr factor = ws_given_profile(builder, "plain", axis, true, plain);
    return ws_on_edges(builder, axis, ws_edges_of(line.extent, WS_LOW_EDGE | WS_HIGH_EDGE),
                       ws_mul(builder->graph, factor, value), value);
}

ws_expr ws_narrow_at_contacts(ws_builder *builder, ws_expr wide, int variable, int axis,
                              ws_held_operand held) {
    ws_program *program = builder->program;
    ws_graph *g = builder->graph;
    ws_pair_weights filter, difference = {1, {1}};
    ws_difference_filter(program->sbp.interior, &filter);
    if (!(program->scheme.contacts.axes >> axis & 1) || !filter.radius || filter.pair[0] == 0) return wide;
    ws_position position = program->variables[variable].position;
    bool half = position >> axis & 1;
    ws_expr inner = ws_apply_pairs(builder, variable, axis, half ? WS_SECOND : WS_STAGGERED,
                                   half ? &filter : &difference);
    inner = ws_add_held_values(builder, inner, inner, held);
    ws_expr masked =
        on_plain_rows(builder, variable, axis, ws_mul(g, mask_at(builder, axis, position), inner));
    if (masked == WS_ZERO) return wide;
    int temporary = ws_store(builder, masked, position | 1U << axis);
    unsigned edges = program->variables[temporary].edges = program->extents[WS_FAST].contact_edges;
    program->variables[temporary].edge_axis = edges ? WS_FAST : 0;
    ws_expr outer = ws_apply_pairs(builder, temporary, axis, half ? WS_STAGGERED : WS_SECOND,
                                   half ? &difference : &filter);
    ws_expr share = ws_mul(g, ws_constant(g, filter.pair[0] / program->sbp.interior->pair[0]),
                           ws_stencil_scale(builder, axis, WS_STAGGERED));
    ws_expr narrowed = ws_sub(g, wide, ws_mul(g, share, outer));
    return edges ? ws_on_edges(builder, WS_FAST, edges, narrowed, wide) : narrowed;
}

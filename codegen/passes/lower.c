/* From an equation's expression to reads of arrays at one position. Every operator ends up applied to a whole
 * array, so its operand goes to a temporary unless it is a field. */
#include "codegen/ir/walls.h"
#include "codegen/passes/builder.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    const int32_t *offset;
    int *moved;
} shift;

/* Operators nested on materials copy their operand again at every level, so the work has a limit. */
static ws_expr move_material(ws_rewriter *rewriter, ws_expr e) {
    const shift *by = rewriter->context;
    ws_node node = rewriter->graph->nodes[e];
    rewriter->graph->failed |= ++*by->moved > 4 * WS_MAX_NODES;
    if (!ws_is_on_grid(node.op)) return WS_NONE;
    for (int axis = 0; axis < WS_AXES; axis++) node.offset[axis] += by->offset[axis];
    return ws_graph_add(rewriter->graph, node);
}

ws_expr ws_shift_static(ws_builder *builder, ws_expr e, const int32_t *offset) {
    shift by = {offset, &builder->moved_nodes};
    return ws_rewrite_once(
        (ws_rewriter){
            .graph = builder->graph, .replace = move_material, .context = &by, .only = WS_BIT(WS_MATERIAL)},
        e);
}

/* The values of `e`, which lies on the nodes, on those around `position`. */
static int corner_values(ws_builder *builder, ws_expr e, ws_position position, ws_expr *values) {
    int count = 0;
    for (unsigned corner = 0; corner < 8; corner++) {
        if (corner & ~position) continue;
        int32_t offset[WS_AXES] = {(int32_t)(corner & 1), (int32_t)(corner >> 1 & 1), (int32_t)(corner >> 2)};
        values[count++] = ws_contains(builder->graph, e, WS_DYNAMIC)
                              ? ws_read_shifted(builder, ws_store(builder, e, 0), offset)
                              : ws_shift_static(builder, e, offset);
    }
    return count;
}

/* In pairs, so that equal values keep their exact mean. */
static ws_expr mean(ws_graph *graph, const ws_expr *values, int count) {
    if (count == 1) return values[0];
    ws_expr sum = ws_add(graph, mean(graph, values, count / 2), mean(graph, values + count / 2, count / 2));
    return ws_mul(graph, sum, ws_constant(graph, 0.5));
}

static ws_expr corrected(ws_builder *builder, ws_expr of, ws_position position, ws_expr value) {
    const ws_equations *equations = builder->equations;
    for (const ws_correction *c = equations->corrections;
         c < equations->corrections + equations->correction_count; c++)
        if (c->of == of && c->position == position)
            return ws_mul(builder->graph, value, ws_leaf(builder->graph, WS_MATERIAL, c->material));
    return value;
}

static ws_expr lower_material(ws_builder *builder, ws_expr e, ws_position position) {
    int material = builder->graph->nodes[e].index;
    if (!builder->options->varies[material]) return ws_leaf(builder->graph, WS_PARAMETER, material);
    ws_expr values[8];
    int count = corner_values(builder, e, position, values);
    return corrected(builder, e, position, mean(builder->graph, values, count));
}

static ws_expr harmonic_mean(ws_builder *builder, ws_expr on_nodes, ws_position position) {
    ws_graph *graph = builder->graph;
    if (!position || !ws_contains(graph, on_nodes, WS_DYNAMIC | WS_BIT(WS_MATERIAL))) return on_nodes;
    ws_expr values[8], least = WS_NONE;
    int count = corner_values(builder, on_nodes, position, values);
    for (int k = 0; k < count; k++) {
        ws_expr size = ws_unary(graph, WS_ABS, values[k]);
        least = k == 0 ? size : ws_binary(graph, WS_MIN, least, size);
        values[k] = ws_div(graph, WS_ONE, values[k]);
    }
    return ws_where(graph, least, ws_div(graph, WS_ONE, mean(graph, values, count)), WS_ZERO);
}

static ws_expr harmonic_tangent(ws_builder *builder, ws_expr on_nodes, ws_expr change, ws_position position) {
    ws_graph *graph = builder->graph;
    if (!position) return change;
    ws_expr values[8], changes[8], whole = harmonic_mean(builder, on_nodes, position);
    int count = corner_values(builder, on_nodes, position, values);
    corner_values(builder, change, position, changes);
    for (int k = 0; k < count; k++) {
        ws_expr share = ws_div(graph, whole, values[k]);
        changes[k] = ws_mul(graph, ws_mul(graph, share, share), changes[k]);
    }
    return ws_where(graph, whole, mean(graph, changes, count), WS_ZERO);
}

/* Interpolation reaches further near a face. */
static int interpolation_reach(const ws_builder *builder, int axis) {
    int order = builder->program->scheme.order;
    bool has_face = builder->program->extents[axis].seafloor ||
                    ws_is_one_sided(builder->closures[0][axis][WS_LOW]) ||
                    ws_is_one_sided(builder->closures[0][axis][WS_HIGH]);
    return ws_max(order / 2, has_face ? ws_corner_rows(order) : 0);
}

static ws_expr holds_nearby(ws_builder *builder, ws_expr on_nodes, ws_position position) {
    for (int axis = 0; axis < WS_AXES; axis++) {
        if (!(position >> axis & 1)) continue;
        int reach = interpolation_reach(builder, axis);
        int32_t offset[WS_AXES] = {0};
        ws_expr any = on_nodes;
        for (offset[axis] = 1 - reach; offset[axis] <= reach; offset[axis]++) {
            ws_expr there = ws_shift_static(builder, on_nodes, offset);
            if (there != on_nodes) any = ws_binary(builder->graph, WS_MAX, any, there);
        }
        on_nodes = any;
    }
    return on_nodes;
}

/* Whether a lowered expression changes sign in a wall's mirror; -1 if its arrays have no images there. */
static int oddness(ws_builder *builder, ws_memo *known, ws_expr e, int axis, int side) {
    const uint64_t arrays = WS_BIT(WS_LOAD) | WS_BIT(WS_STENCIL) | WS_BIT(WS_UNKNOWN);
    if (!ws_contains(builder->graph, e, arrays | WS_BIT(WS_COORDINATE))) return 0;
    if (ws_memo_get(known, e) >= 0) return ws_memo_get(known, e) - 1;
    ws_node node = builder->graph->nodes[e];
    int odd[3] = {0}, result = 0;
    for (int k = 0; k < ws_op_arity(node.op); k++)
        odd[k] = oddness(builder, known, node.operand[k], axis, side);
    switch (node.op) {
    case WS_UNKNOWN:
    case WS_LOAD:
    case WS_STENCIL: {
        const ws_stencil *stencil =
            node.op == WS_STENCIL ? &builder->program->stencils[node.offset[0]] : NULL;
        bool flips = stencil && stencil->axis == axis &&
                     (stencil->family == WS_STAGGERED || stencil->family == WS_CENTRED);
        if (node.op == WS_UNKNOWN) {
            if (node.index < WS_NORMAL_DERIVATIVE) break;
            ws_normal normal = builder->substep.normals[node.index - WS_NORMAL_DERIVATIVE];
            node.index = normal.variable;
            flips = normal.axis == axis;
        }
        ws_closure closure = builder->program->variables[node.index].closure[axis][side];
        result = closure == WS_ZERO_BEYOND || ws_is_one_sided(closure) ? -1 : (closure != WS_EVEN) != flips;
        break;
    }
    case WS_COORDINATE: {
        const ws_grid *grid = &builder->program->scheme.grid;
        result = node.axis == axis &&
                 fabs(grid->origin[axis] / grid->spacing[axis] + side * (grid->size[axis] - 1)) < 1e-9;
        break;
    }
    case WS_MUL:
    case WS_DIV: result = odd[0] < 0 || odd[1] < 0 ? -1 : odd[0] != odd[1]; break;
    case WS_ADD:
    case WS_SUB:
        /* A factor such as 1 + x is neither, and is closer to even. */
        result = odd[0] < 0 || odd[1] < 0                 ? -1
                 : ws_contains(builder->graph, e, arrays) ? odd[0] || odd[1]
                                                          : odd[0] && odd[1];
        break;
    case WS_NEG:
    case WS_SIN:
    case WS_NAMED: result = odd[0]; break;
    case WS_EDGE: result = odd[1]; break;
    case WS_WITHIN: result = odd[0] ? odd[0] : odd[1]; break;
    case WS_WHERE: result = odd[1] ? odd[1] : odd[2]; break;
    default: result = odd[0] < 0 || odd[1] < 0 ? -1 : 0;
    }
    return ws_memo_set(known, builder->graph, e, result + 1) - 1;
}

static ws_closure closure_of(ws_builder *builder, ws_expr value, ws_position position, int axis, int side) {
    ws_side_kind kind = builder->program->scheme.sides[axis][side].kind;
    if (kind != WS_SIDE_FREE && kind != WS_SIDE_MIRROR && kind != WS_SIDE_FIXED) return WS_ZERO_BEYOND;
    if (ws_is_one_sided(builder->closures[0][axis][side])) return WS_ONE_SIDED;
    ws_memo known = {0};
    int odd = oddness(builder, &known, value, axis, side);
    ws_memo_free(&known);
    if (odd <= 0) return odd < 0 ? WS_ZERO_BEYOND : WS_EVEN;
    return kind == WS_SIDE_FIXED && !(position >> axis & 1) ? WS_ODD_ABOUT_WALL : WS_ODD;
}

/* Whether a lowered expression is on the tractions' side, which each derivative changes; -1 if it reads no
 * field. */
static int weakness(const ws_builder *builder, ws_expr e) {
    const ws_node *node = &builder->graph->nodes[e];
    const ws_program *program = builder->program;
    if (!(node->ops & (WS_BIT(WS_LOAD) | WS_BIT(WS_STENCIL)))) return -1;
    if (node->op == WS_LOAD) return program->variables[node->index].is_weak;
    if (node->op == WS_STENCIL)
        return program->variables[node->index].is_weak !=
               (program->stencils[node->offset[0]].family == WS_STAGGERED);
    int found = -1;
    for (int k = ws_op_arity(node->op); found < 0 && k--;) found = weakness(builder, node->operand[k]);
    return found;
}

int ws_store(ws_builder *builder, ws_expr value, ws_position position) {
    ws_node node = builder->graph->nodes[value];
    if (node.op == WS_LOAD && !node.offset[0] && !node.offset[1] && !node.offset[2]) return node.index;
    int key = value * 8 + (int)position, v = ws_memo_get(&builder->substep.stored, key);
    if (v >= 0) return v;
    v = ws_add_variable(builder, builder->subject, "_term", WS_TEMPORARY, position);
    builder->program->variables[v].is_weak = weakness(builder, value) > 0;
    for (int axis = 0; axis < WS_AXES; axis++)
        for (int side = 0; side < 2; side++)
            builder->program->variables[v].closure[axis][side] =
                closure_of(builder, value, position, axis, side);
    ws_add_update(builder, v, ws_apply_sides(builder, v, value), true);
    return ws_memo_set(&builder->substep.stored, builder->graph, key, v);
}

/* Materials go on unchanged past the grid, so their operators need no closure. */
static ws_expr static_operator(ws_builder *builder, ws_expr operand, bool operand_half, int axis,
                               int family) {
    ws_graph *graph = builder->graph;
    if (!ws_contains(graph, operand, WS_BIT(WS_MATERIAL))) return family == WS_MIDPOINT ? operand : WS_ZERO;
    ws_taps taps = ws_interior_row(&builder->program->scheme, family, operand_half);
    ws_expr sum = WS_ZERO;
    for (int k = 0; k < taps.count; k++) {
        int32_t offset[WS_AXES] = {0};
        offset[axis] = taps.cell[k];
        sum = ws_add(
            graph, sum,
            ws_mul(graph, ws_constant(graph, taps.weight[k]), ws_shift_static(builder, operand, offset)));
    }
    return sum;
}

static unsigned layer_edges(const ws_builder *builder, int axis) {
    unsigned sides = builder->substep.stepping ? ws_sides_of_kind(builder->program, axis, WS_SIDE_ABSORB) : 0;
    return ws_edges_of(&builder->program->extents[axis], sides);
}

/* For a spacing of 1. A layer leaves the part `unstretched` of a first derivative alone. */
static ws_expr apply_operator(ws_builder *builder, ws_expr operand, ws_position from, int axis, int family,
                              ws_expr unstretched, ws_held_operand held) {
    ws_graph *graph = builder->graph;
    if (!ws_contains(graph, operand, WS_DYNAMIC))
        return static_operator(builder, operand, from >> axis & 1, axis, family);
    int variable = ws_store(builder, operand, from);
    ws_expr value = family == WS_STAGGERED ? ws_normal_derivative(builder, variable, axis) : WS_NONE;
    if (value == WS_NONE) value = ws_apply_stencil(builder, variable, axis, family);
    if (held.value[WS_LOW] != WS_ZERO || held.value[WS_HIGH] != WS_ZERO)
        value = ws_add_held_values(builder, value, ws_apply_stencil(builder, variable, axis, family), held);
    if (family == WS_STAGGERED) value = ws_narrow_at_contacts(builder, value, variable, axis, held);
    double leading =
        ws_keeps_units(builder) ? 1 : ws_scheme_weights(&builder->program->scheme, family).pair[0];
    ws_position to = family == WS_STAGGERED ? from ^ 1U << axis : from;
    if (family == WS_SECOND) {
        value = ws_absorb_second(builder, value, variable, axis);
    } else if (unstretched != WS_ZERO) {
        if (!ws_keeps_units(builder))
            unstretched =
                ws_mul(graph, ws_constant(graph, builder->program->scheme.grid.spacing[axis] / leading),
                       unstretched);
        ws_expr rest = ws_absorb(builder, ws_sub(graph, value, unstretched), variable, axis, to);
        value =
            ws_on_edges(builder, axis, layer_edges(builder, axis), ws_add(graph, rest, unstretched), value);
    } else if (family != WS_MIDPOINT) {
        value = ws_absorb(builder, value, variable, axis, to);
    }
    return ws_mul(graph, ws_constant(graph, leading), value);
}

/* What a derivative such as Dx(r * v) owes to the coordinate. A layer stretches the coordinate as it does
 * the axis, so that part is as it was. */
static ws_expr owed_to_coordinate(ws_builder *builder, const ws_node *derivative, ws_position position) {
    ws_graph *g = builder->graph;
    if (derivative->op != WS_DERIVATIVE || !layer_edges(builder, derivative->axis) ||
        !ws_contains(g, derivative->operand[0], WS_BIT(WS_COORDINATE)))
        return WS_ZERO;
    ws_expr part = ws_differentiate(
        g, derivative->operand[0], ws_graph_add(g, (ws_node){.op = WS_COORDINATE, .axis = derivative->axis}));
    return ws_contains(g, part, WS_FIELD_READS)
               ? ws_lower(builder, ws_unary(g, WS_INTERPOLATE, part), position)
               : WS_ZERO;
}

static ws_expr lower_spacing(ws_builder *builder, int axis) {
    return ws_keeps_units(builder) ? ws_graph_add(builder->graph, (ws_node){.op = WS_SPACING, .axis = axis})
                                   : ws_constant(builder->graph, builder->program->scheme.grid.spacing[axis]);
}

static ws_expr lower_operator(ws_builder *builder, ws_expr e, ws_position position) {
    ws_graph *graph = builder->graph;
    ws_node node = graph->nodes[e];
    ws_position from = ws_operand_position(&builder->staggering, e, position);
    ws_expr value = ws_lower(builder, node.operand[0], from);
    if (node.op == WS_INSIDE) return ws_inside_walls(builder, value, position);
    if (node.op == WS_NEARBY) return holds_nearby(builder, value, position);
    if (node.op == WS_HARMONIC)
        return corrected(builder, e, position, harmonic_mean(builder, value, position));
    if (node.op == WS_HARMONIC_TANGENT)
        return corrected(
            builder, ws_unary(graph, WS_HARMONIC, node.operand[0]), position,
            harmonic_tangent(builder, value, ws_lower(builder, node.operand[1], from), position));
    if (node.op == WS_INTERPOLATE) {
        for (int axis = 0; axis < WS_AXES; axis++) {
            if (!((from ^ position) >> axis & 1)) continue;
            value = apply_operator(builder, value, from, axis, WS_MIDPOINT, WS_ZERO,
                                   ws_operand_on_sides(builder, node.operand[0], from, axis));
            from ^= 1U << axis;
        }
        return value;
    }
    ws_expr spacing = lower_spacing(builder, node.axis);
    bool second = node.op == WS_SECOND_DERIVATIVE;
    ws_expr unstretched = owed_to_coordinate(builder, &node, position);
    ws_held_operand held = ws_operand_on_sides(builder, node.operand[0], from, node.axis);
    builder->stretched = (ws_memory_owner){e, .position = position};
    value = apply_operator(builder, value, from, node.axis,
                           second             ? WS_SECOND
                           : from != position ? WS_STAGGERED
                                              : WS_CENTRED,
                           unstretched, held);
    if (!second && graph->nodes[node.operand[0]].op == WS_FIELD)
        value = ws_drop_held_strain(builder, value, graph->nodes[node.operand[0]].index, node.axis, position);
    if (ws_keeps_units(builder) && ws_contains(graph, value, WS_DYNAMIC)) return value;
    return ws_div(graph, value, second ? ws_mul(graph, spacing, spacing) : spacing);
}

static ws_expr lower_field(ws_builder *builder, const ws_node *node) {
    ws_graph *graph = builder->graph;
    int variable = builder->program->variable_of[node->index];
    ws_expr old = ws_read_shifted(builder, ws_stage_input(builder, variable), node->offset);
    old = ws_hold_neighbour(builder, node, old);
    bool solving = builder->substep.solving[node->index] && builder->equations->method == WS_LEAPFROG;
    ws_expr new = ws_leaf(graph, WS_UNKNOWN, WS_NEW_VALUE_OF + node->index), half = ws_constant(graph, 0.5);
    if (node->op == WS_FIELD)
        return solving && builder->equations->form == WS_FORM_DT
                   ? ws_mul(graph, half, ws_add(graph, old, new))
                   : old;

    int partner = builder->program->variables[variable].partner;
    if (partner < 0 || builder->equations->form != WS_FORM_DTT) {
        ws_build_error(builder, builder->place, "Dt[%s] can be read only where that field has a Dtt equation",
                       builder->equations->fields[node->index].name);
        return WS_ZERO;
    }
    /* Centred on this step inside an equation, and on the half step before it in an output. */
    int kept = builder->program->variables[variable].change;
    ws_expr change = kept && !solving
                         ? ws_leaf(graph, WS_LOAD, kept)
                         : ws_sub(graph, solving ? new : old, ws_previous_level(builder, variable));
    return ws_div(graph, solving ? ws_mul(graph, half, change) : change, ws_leaf(graph, WS_DT, 0));
}

ws_expr ws_lower(ws_builder *builder, ws_expr e, ws_position position) {
    ws_graph *graph = builder->graph;
    if (builder->failed || graph->failed) return WS_ZERO;
    int key = e * 8 + (int)position;
    ws_expr value = ws_memo_get(&builder->substep.lowered, key);
    if (value != WS_NONE) return value;
    ws_node node = graph->nodes[e];
    if (node.op == WS_SPACING) {
        value = lower_spacing(builder, node.axis);
    } else if (node.op == WS_MATERIAL) {
        value = lower_material(builder, e, position);
    } else if (node.op == WS_COORDINATE) {
        ws_expr values[8];
        value = mean(graph, values, corner_values(builder, e, position & 1U << node.axis, values));
    } else if (node.op == WS_FIELD || node.op == WS_RATE) {
        value = lower_field(builder, &node);
    } else if (node.op >= WS_DERIVATIVE) {
        value = lower_operator(builder, e, position);
    } else {
        for (int k = 0; k < ws_op_arity(node.op); k++)
            node.operand[k] = ws_lower(builder, node.operand[k], position);
        value = ws_graph_add(graph, node);
    }
    return ws_memo_set(&builder->substep.lowered, graph, key, value);
}

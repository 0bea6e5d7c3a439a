/* Lays out the box of cells, and decides what each wall does to each field. */
#include "codegen/ir/walls.h"
#include "codegen/passes/builder.h"

#include <limits.h>
#include <stdlib.h>

/* The most temporaries that any chain of operators passes through. */
static int nesting(ws_graph *graph, ws_memo *known, ws_expr e) {
    if (!ws_contains(graph, e, WS_FIELD_READS)) return 0;
    if (ws_memo_get(known, e) >= 0) return ws_memo_get(known, e);
    ws_node node = graph->nodes[e];
    int depth = 0;
    for (int k = 0; k < ws_op_arity(node.op); k++)
        depth = ws_max(depth, nesting(graph, known, node.operand[k]));
    if (node.op >= WS_DERIVATIVE && node.op != WS_INSIDE) {
        const ws_node *operand = &graph->nodes[node.operand[0]];
        bool bare =
            operand->op == WS_FIELD && !operand->offset[0] && !operand->offset[1] && !operand->offset[2];
        if (!bare) depth += node.op == WS_INTERPOLATE || depth > 0 ? 2 : 1;
    }
    return ws_memo_set(known, graph, e, depth);
}

static int deepest_nesting(ws_builder *builder) {
    const ws_equations *equations = builder->equations;
    ws_memo known = {0};
    int depth = 0;
    for (int k = 0; k < equations->statement_count; k++)
        depth = ws_max(depth, nesting(builder->graph, &known, equations->statements[k].right));
    for (int k = 0; k < equations->observable_count; k++)
        depth = ws_max(depth, nesting(builder->graph, &known, equations->observables[k].value));
    ws_memo_free(&known);
    return depth;
}

static int layer_cells(const ws_side *side) {
    return side->kind == WS_SIDE_ABSORB || side->kind == WS_SIDE_SPONGE ? side->cells : 0;
}

/* Whether a derivative along the axis is taken between the nodes, of values that lie there too. */
static bool is_centred_between_nodes(ws_builder *builder, ws_expr e, ws_position position, int axis) {
    int count = 0;
    bool found = false;
    ws_expr *order = position >> axis & 1 ? ws_graph_order(builder->graph, &e, 1, &count) : NULL;
    for (int n = 0; n < count; n++) {
        ws_node node = builder->graph->nodes[order[n]];
        found |= (node.op == WS_DERIVATIVE || node.op == WS_SECOND_DERIVATIVE) && node.axis == axis &&
                 ws_operand_position(&builder->staggering, order[n], position) >> axis & 1;
    }
    free(order);
    return found;
}

/* The high layer's first values between the nodes belong to the grid's last cell. Staggered stencils on those
 * reach one cell less than their radius, but centred ones do not, and those on temporaries may be either. */
static bool reaches_whole_radius(ws_builder *builder, int axis) {
    const ws_equations *equations = builder->equations;
    bool reaches = deepest_nesting(builder) > 0 || builder->program->scheme.contacts.axes >> axis & 1;
    for (const ws_statement *s = equations->statements;
         s < equations->statements + equations->statement_count; s++)
        reaches |= is_centred_between_nodes(builder, s->right, equations->fields[s->field].position, axis);
    for (int k = 0; k < equations->observable_count; k++)
        reaches |= is_centred_between_nodes(
            builder, equations->observables[k].value,
            ws_quantity_position(&builder->staggering, (ws_quantity){true, k}), axis);
    return reaches;
}

/* Cells from the wall inwards that differ from the middle. */
static int edge_depth(ws_builder *builder, int axis, int side) {
    const ws_scheme *scheme = &builder->program->scheme;
    const ws_side *wall = &scheme->sides[axis][side];
    const ws_equations *equations = builder->equations;
    bool second_derivatives = false, staggered = false, interpolates = false;
    for (int k = 0; k < equations->statement_count; k++)
        second_derivatives |=
            ws_contains(builder->graph, equations->statements[k].right, WS_BIT(WS_SECOND_DERIVATIVE));
    for (int k = 0; k < equations->statement_count; k++)
        interpolates |= ws_contains(builder->graph, equations->statements[k].right,
                                    WS_BIT(WS_INTERPOLATE) | WS_BIT(WS_COORDINATE));
    for (int f = 0; f < equations->field_count; f++) staggered |= equations->fields[f].position >> axis & 1;
    switch (wall->kind) {
    case WS_SIDE_PERIODIC: return 0;
    case WS_SIDE_ZERO: return side == WS_HIGH && staggered;
    case WS_SIDE_SPONGE: return wall->cells + side;
    /* What a layer does to adjoints and a supergrid's interpolation is felt a radius away, and what it does
     * to second derivatives a cell away. */
    case WS_SIDE_ABSORB:
        if ((wall->method == WS_SUPERGRID && interpolates) ||
            (second_derivatives && builder->options->has_first_layout))
            return wall->cells + side + scheme->order / 2;
        if (builder->options->has_adjoint)
            return wall->cells + scheme->order / 2 +
                   (side && (scheme->order == 2 || interpolates || reaches_whole_radius(builder, axis)));
        if (wall->method == WS_SUPERGRID) return wall->cells + side + 1;
        return wall->cells + (side == WS_HIGH || second_derivatives);
    /* Deep enough for the transposed stencils too. */
    default:
        if (ws_is_one_sided(builder->closures[0][axis][side]))
            return ws_max(ws_corner_rows(scheme->order) + scheme->order / 2, 6) + side;
        return ws_max(scheme->order, 6) + side;
    }
}

/* Only edges can have stencils of their own, so the nearer one grows to hold the contacts and the sea floor.
 */
static void cover_contacts(const ws_scheme *scheme, ws_extent *extent) {
    const ws_contacts *contacts = &scheme->contacts;
    bool has_contacts = (contacts->flat_count || contacts->axes) && scheme->order > 2;
    if (extent->period || (!has_contacts && !scheme->seafloor)) return;
    int first = has_contacts ? contacts->first_row - scheme->order : INT_MAX,
        end = has_contacts ? contacts->end_row + scheme->order : 0;
    for (int k = 0; has_contacts && k < contacts->flat_count; k++)
        extent->contacts[extent->contact_count++] = extent->grid_start + contacts->flat[k];
    if (scheme->seafloor) {
        int depth = ws_max(ws_corner_rows(scheme->order) + scheme->order / 2, 4);
        extent->seafloor = extent->grid_start + scheme->seafloor;
        first = ws_min(first, scheme->seafloor - depth);
        end = ws_max(end, scheme->seafloor + 1 + depth);
    }
    first += extent->grid_start;
    end += extent->grid_start;
    extent->contact_edges =
        first + end < 2 * extent->grid_start + scheme->grid.size[WS_FAST] ? WS_LOW_EDGE : WS_HIGH_EDGE;
    if (extent->contact_edges == WS_LOW_EDGE)
        extent->low_end = ws_max(extent->low_end, ws_round_up(end, WS_VECTOR_CELLS));
    else
        extent->high_start = ws_min(extent->high_start, ws_max(first, 0) / WS_VECTOR_CELLS * WS_VECTOR_CELLS);
}

static void plan_extent(ws_builder *builder, int axis, int margin) {
    const ws_scheme *scheme = &builder->program->scheme;
    const ws_side *sides = scheme->sides[axis];
    ws_extent *extent = &builder->program->extents[axis];
    int nodes = scheme->grid.size[axis],
        unit = axis == WS_FAST && !builder->options->plain ? WS_VECTOR_CELLS : 1;
    if ((double)nodes + layer_cells(&sides[WS_LOW]) + layer_cells(&sides[WS_HIGH]) + 2.0 * margin >
        INT_MAX / 2.0) {
        ws_build_error(builder, builder->place, "the grid is too long: an axis holds at most %d cells",
                       INT_MAX / 2);
        return;
    }
    for (int side = 0; side < 2; side++) extent->margin[side] = sides[side].kind == WS_SIDE_ZERO ? margin : 0;
    extent->period = sides[WS_LOW].kind == WS_SIDE_PERIODIC ? nodes : 0;
    extent->wall[WS_LOW] = extent->margin[WS_LOW];
    extent->grid_start = extent->wall[WS_LOW] + layer_cells(&sides[WS_LOW]);
    extent->wall[WS_HIGH] = extent->grid_start + nodes - 1 + layer_cells(&sides[WS_HIGH]);
    extent->size = ws_round_up(extent->wall[WS_HIGH] + 1 + extent->margin[WS_HIGH], unit);
    extent->low_end = ws_round_up(extent->wall[WS_LOW] + edge_depth(builder, axis, WS_LOW), unit);
    extent->high_start =
        ws_max(extent->wall[WS_HIGH] + 1 - edge_depth(builder, axis, WS_HIGH), 0) / unit * unit;
    if (axis == WS_FAST) cover_contacts(scheme, extent);
    if (extent->low_end >= extent->high_start) extent->low_end = extent->high_start = extent->size;
    extent->contact_edges = ws_edges_of(extent, extent->contact_edges);
    extent->inner[WS_LOW] = extent->low_end;
    extent->inner[WS_HIGH] = extent->high_start;
}

static bool is_half(const ws_builder *builder, int field, int axis) {
    return builder->equations->fields[field].position >> axis & 1;
}

/* Whether one mirror image, or its negative, makes all `chosen` fields odd. If so, it sets the closures. */
static bool try_images(ws_builder *builder, int axis, int side, const bool *chosen) {
    const ws_coupling *coupling = &builder->program->coupling;
    bool seen[2] = {false, false};
    for (int f = 0; f < builder->equations->field_count; f++) seen[coupling->odd[axis][f]] |= chosen[f];
    if (!coupling->symmetric[axis] || seen[false] == seen[true]) return false;
    for (int f = 0; f < builder->equations->field_count; f++)
        builder->closures[f][axis][side] = coupling->odd[axis][f] == seen[true] ? WS_ODD : WS_EVEN;
    return true;
}

static void close_mirror(ws_builder *builder, int axis, int side) {
    for (int f = 0; f < builder->equations->field_count; f++)
        builder->closures[f][axis][side] = builder->program->coupling.odd[axis][f] ? WS_ODD : WS_EVEN;
}

static void close_free(ws_builder *builder, int axis, int side) {
    const ws_equations *equations = builder->equations;
    const ws_scheme *scheme = &builder->program->scheme;
    const ws_side *wall = &scheme->sides[axis][side];
    ws_place place = wall->place;
    const char *name = ws_side_name(equations->dimensions, axis, side);
    char letter = ws_axis_letter(equations->dimensions, axis);
    bool traction[WS_MAX_FIELDS] = {0}, any = false, staggered = false;
    for (int f = 0; f < equations->field_count; f++) {
        any |= traction[f] = equations->fields[f].traction >> axis & 1;
        staggered |= is_half(builder, f, axis);
    }
    if (!any)
        ws_build_error(builder, place,
                       "the %s side is \"free\", but the equations do not say which fields vanish there; add "
                       "traction(\"%c\", { ... }) to them",
                       name, letter);
    if (scheme->is_mapped) {
        /* Tractions vanish only weakly, since on a slope they mix. A pressure does not, and holding it at 0
         * removes a spurious wave along the surface. */
        for (int f = 0; f < equations->field_count; f++) {
            bool is_pressure = !equations->fields[f].position &&
                               __builtin_popcount(equations->fields[f].traction) == equations->dimensions;
            builder->closures[f][axis][side] = is_pressure ? WS_ONE_SIDED_ZERO : WS_ONE_SIDED;
        }
        return;
    }
    if (equations->form != WS_FORM_DT) {
        close_mirror(builder, axis, side);
        for (int f = 0; f < equations->field_count; f++)
            if (traction[f]) builder->closures[f][axis][side] = WS_ODD;
        return;
    }
    if (!ws_drives_fields(wall) && try_images(builder, axis, side, traction)) return;
    if (!staggered)
        ws_build_error(builder, place,
                       "a \"free\" %s side for these tractions needs fields staggered along %c; give field() "
                       "their axes",
                       name, letter);
    int fewest = 2 * ws_max(scheme->order, 6);
    if (scheme->grid.size[axis] + layer_cells(&scheme->sides[axis][!side]) < fewest)
        ws_build_error(builder, place, "a \"free\" %s side needs at least %d nodes along %c at order %d",
                       name, fewest, letter, scheme->order);
    for (int f = 0; f < equations->field_count; f++)
        builder->closures[f][axis][side] =
            traction[f] && !ws_drives_fields(wall) ? WS_ONE_SIDED_ZERO : WS_ONE_SIDED;
}

static void close_fixed(ws_builder *builder, int axis, int side) {
    const ws_side *wall = &builder->program->scheme.sides[axis][side];
    bool held[WS_MAX_FIELDS] = {0}, on_nodes = true;
    for (int k = 0; k < wall->held_count; k++) {
        held[wall->held[k].field] = true;
        on_nodes &= !is_half(builder, wall->held[k].field, axis);
    }
    /* Reflecting only some fields of a first-order system would break its energy balance. */
    if (builder->equations->form == WS_FORM_DT && !(on_nodes && try_images(builder, axis, side, held)))
        return;
    for (int f = 0; f < builder->equations->field_count; f++)
        if (held[f] && !is_half(builder, f, axis)) builder->closures[f][axis][side] = WS_ODD_ABOUT_WALL;
}

static void close_side(ws_builder *builder, int axis, int side) {
    const ws_scheme *scheme = &builder->program->scheme;
    const ws_side *wall = &scheme->sides[axis][side];
    int dimensions = builder->equations->dimensions;
    const char *name = ws_side_name(dimensions, axis, side);
    if (wall->kind == WS_SIDE_PERIODIC && scheme->sides[axis][!side].kind != WS_SIDE_PERIODIC)
        ws_build_error(builder, wall->place, "the %s side is periodic, so the %s side must be too", name,
                       ws_side_name(dimensions, axis, !side));
    if (wall->kind == WS_SIDE_ABSORB && builder->equations->form == WS_FORM_NEXT)
        ws_build_error(builder, wall->place, "absorb() needs Dt or Dtt equations; with Next, use sponge()");
    if (wall->kind != WS_SIDE_FREE && wall->kind != WS_SIDE_MIRROR && wall->kind != WS_SIDE_FIXED) return;
    if (scheme->grid.size[axis] < 2)
        ws_build_error(builder, wall->place, "the %s side needs at least 2 nodes across the grid", name);
    (wall->kind == WS_SIDE_FREE     ? close_free
     : wall->kind == WS_SIDE_MIRROR ? close_mirror
                                    : close_fixed)(builder, axis, side);
}

void ws_plan_domain(ws_builder *builder) {
    ws_program *program = builder->program;
    bool has_faces = program->scheme.seafloor;
    int margin = deepest_nesting(builder) * builder->program->scheme.order / 2;
    for (int axis = 0; axis < WS_AXES; axis++) {
        if (!ws_axis_used(builder->equations->dimensions, axis)) {
            builder->program->extents[axis] = (ws_extent){.size = 1, .high_start = 1, .inner = {0, 1}};
            builder->program->scheme.sides[axis][WS_LOW] = builder->program->scheme.sides[axis][WS_HIGH] =
                (ws_side){0};
            continue;
        }
        for (int side = 0; side < 2; side++) {
            close_side(builder, axis, side);
            has_faces |= ws_is_one_sided(builder->closures[0][axis][side]);
        }
        plan_extent(builder, axis, margin);
    }
    program->arena.failed |= !ws_prepare_sbp(&program->scheme, has_faces, &program->sbp);
    program->frequency_gain =
        program->scheme.is_mapped ? ws_sbp_gain(&program->sbp, program->scheme.seafloor) : 1;
}

/* `there` on a side's outermost values and beyond them. */
static ws_expr on_wall(ws_builder *builder, int axis, int side, ws_position position, ws_expr there,
                       ws_expr elsewhere) {
    const ws_extent *extent = &builder->program->extents[axis];
    return ws_within(builder, axis, side == WS_LOW ? extent->wall[WS_LOW] + 1 : 0,
                     side == WS_LOW ? extent->size : ws_end_inside(extent, position >> axis & 1) - 1,
                     elsewhere, there);
}

static ws_expr hold_fixed(ws_builder *builder, const ws_variable *variable, int axis, ws_expr value) {
    for (int side = 0; side < 2; side++) {
        const ws_side *wall = &builder->program->scheme.sides[axis][side];
        const ws_held_value *held = ws_find_held(wall, variable->field);
        if (held && wall->kind == WS_SIDE_FIXED)
            value = on_wall(builder, axis, side, variable->position, ws_constant(builder->graph, held->value),
                            value);
    }
    return value;
}

/* Whether a side holds a stress whose derivative along `along` moves the velocity. */
static bool holds_stress_of(const ws_builder *builder, const ws_side *wall, int velocity, int along,
                            ws_position position) {
    bool holds = false;
    for (int k = 0; k < wall->held_count; k++) {
        const ws_field *stress = &builder->equations->fields[wall->held[k].field];
        holds |= stress->traction && stress->position == position &&
                 builder->program->coupling.reads[velocity][wall->held[k].field] & WS_READ_ODD << 2 * along;
    }
    return holds;
}

ws_expr ws_drop_held_strain(ws_builder *builder, ws_expr value, int velocity, int along,
                            ws_position position) {
    /* In a flow the same derivative also carries the velocity along. */
    if (!builder->substep.stepping || builder->equations->form != WS_FORM_DT ||
        !builder->program->coupling.fits_leapfrog)
        return value;
    for (int axis = 0; axis < WS_AXES; axis++)
        for (int side = 0; side < 2; side++)
            if (builder->closures[velocity][axis][side] == WS_ZERO_BEYOND &&
                holds_stress_of(builder, &builder->program->scheme.sides[axis][side], velocity, along,
                                position))
                value = on_wall(builder, axis, side, position, WS_ZERO, value);
    return value;
}

/* Where a mapped grid's free side is a fluid's, its normal stresses are a pressure, and are held likewise. */
static ws_expr hold_fluid_surface(ws_builder *builder, ws_expr value) {
    const ws_program *program = builder->program;
    for (int side = 0; side < 2 && program->scheme.is_mapped; side++) {
        int wall = program->extents[WS_FAST].wall[side];
        if (program->scheme.sides[WS_FAST][side].kind == WS_SIDE_FREE)
            value = ws_within(builder, WS_FAST, wall, wall + 1,
                              ws_mul(builder->graph, ws_carries_all_waves(builder), value), value);
    }
    return value;
}

static bool is_weak_normal_stress(const ws_builder *builder, const ws_variable *variable) {
    return variable->role != WS_TEMPORARY && variable->field >= 0 && !variable->position &&
           builder->equations->fields[variable->field].traction &&
           (variable->closure[WS_FAST][WS_LOW] == WS_ONE_SIDED ||
            variable->closure[WS_FAST][WS_HIGH] == WS_ONE_SIDED);
}

ws_expr ws_inside_walls(ws_builder *builder, ws_expr value, ws_position position) {
    if (!position) value = hold_fluid_surface(builder, value);
    for (int axis = 0; axis < WS_AXES; axis++) {
        const ws_extent *extent = &builder->program->extents[axis];
        if (ws_sides_of_kind(builder->program, axis, WS_SIDE_ZERO))
            value = ws_within(builder, axis, extent->wall[WS_LOW],
                              ws_end_inside(extent, position >> axis & 1), value, WS_ZERO);
    }
    return value;
}

ws_expr ws_apply_sides(ws_builder *builder, int v, ws_expr value) {
    const ws_variable *variable = &builder->program->variables[v];
    int live[WS_AXES][2];
    if (is_weak_normal_stress(builder, variable)) value = hold_fluid_surface(builder, value);
    for (int axis = 0; axis < WS_AXES; axis++) {
        const ws_extent *extent = &builder->program->extents[axis];
        bool half = variable->position >> axis & 1;
        live[axis][0] = extent->wall[WS_LOW];
        live[axis][1] = ws_end_inside(extent, half);
        value = hold_fixed(builder, variable, axis, value);
        for (int side = 0; side < 2; side++) {
            ws_closure closure = variable->closure[axis][side];
            int inwards = variable->role == WS_TEMPORARY
                              ? -extent->margin[side]
                              : !half && (closure == WS_ODD || closure == WS_ONE_SIDED_ZERO);
            live[axis][side] += side == WS_LOW ? inwards : -inwards;
        }
    }
    for (int axis = 0; axis < WS_AXES; axis++)
        value = ws_within(builder, axis, live[axis][0], live[axis][1], value, WS_ZERO);
    return value;
}

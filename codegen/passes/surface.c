/* A flat free side, derived from the equations. Tractions on its nodes are held at 0, or at its load, and
 * the derivatives across it there are whatever keeps them so. With no load that does no work, so the energy
 * of ir/sbp.h is still conserved. */
#include "codegen/ir/walls.h"
#include "codegen/passes/builder.h"

enum { MAX_TRACTIONS = 12 };

static ws_expr placeholder(ws_builder *builder, int normal) {
    return ws_leaf(builder->graph, WS_UNKNOWN, WS_NORMAL_DERIVATIVE + normal);
}

ws_expr ws_normal_derivative(ws_builder *builder, int variable, int axis) {
    ws_line line = ws_line_of(builder->program, variable, axis);
    if (!builder->substep.stepping || !line.half || line.is_weak || builder->program->scheme.is_mapped ||
        (line.closure[WS_LOW] != WS_ONE_SIDED && line.closure[WS_HIGH] != WS_ONE_SIDED))
        return WS_NONE;
    int normal = ws_next_index(builder, &builder->substep.normal_count, WS_MAX_FIELDS,
                               "derivatives across free sides");
    builder->substep.normals[normal] = (ws_normal){variable, axis};
    return placeholder(builder, normal);
}

static ws_expr surface_rows(ws_builder *builder, int axis) {
    ws_program *program = builder->program;
    const ws_extent *extent = &program->extents[axis];
    double *values = WS_NEW(&program->arena, double, ws_edge_rows(extent));
    if (!values) return WS_ZERO;
    for (int side = 0; side < 2; side++)
        if (program->scheme.sides[axis][side].kind == WS_SIDE_FREE)
            values[ws_edge_row(extent, extent->wall[side])] = 1;
    return ws_given_profile(builder, "surface", axis, false, values);
}

static unsigned free_edges(const ws_program *program, int axis) {
    return ws_edges_of(&program->extents[axis], ws_sides_of_kind(program, axis, WS_SIDE_FREE));
}

/* `there` on the free sides of an axis. */
static ws_expr on_surface(ws_builder *builder, int axis, ws_expr there, ws_expr elsewhere) {
    return ws_on_edges(builder, axis, free_edges(builder->program, axis),
                       ws_where(builder->graph, surface_rows(builder, axis), there, elsewhere), elsewhere);
}

/* A vacuum on the surface has no stiffness, so the derivative across it does not matter. With a reciprocal,
 * the adjoint divides only once too. */
static ws_expr divide_unless_vacuum(ws_graph *graph, ws_expr numerator, ws_expr pivot) {
    return ws_mul(graph, numerator, ws_where(graph, pivot, ws_div(graph, WS_ONE, pivot), WS_ZERO));
}

static ws_expr less_load(ws_builder *builder, int field, int axis, ws_expr traction) {
    for (int side = 0; side < 2; side++) {
        const ws_side *own = &builder->program->scheme.sides[axis][side];
        int wall = builder->program->extents[axis].wall[side];
        ws_expr load = ws_constant(builder->graph, own->kind == WS_SIDE_FREE ? ws_held_at(own, field) : 0);
        traction = ws_sub(builder->graph, traction, ws_within(builder, axis, wall, wall + 1, load, WS_ZERO));
    }
    return traction;
}

/* Each traction with one derivative across its side. Where free sides meet, they all hold at once. */
typedef struct {
    int count;
    ws_expr tractions[MAX_TRACTIONS];
    int normals[MAX_TRACTIONS], axes[MAX_TRACTIONS];
} conditions;

static void find_conditions(ws_builder *builder, const ws_expr *values, int axis, conditions *c) {
    const ws_equations *equations = builder->equations;
    int end = c->count, unknowns = c->count;
    for (int f = 0; free_edges(builder->program, axis) && f < equations->field_count; f++)
        if (builder->substep.solving[f] &&
            (equations->fields[f].traction & ~equations->fields[f].position) >> axis & 1)
            c->tractions[ws_next_index(builder, &end, MAX_TRACTIONS, "tractions on free sides")] =
                less_load(builder, f, axis, values[f]);
    for (int n = 0; n < builder->substep.normal_count; n++) {
        bool used = false;
        for (int k = c->count; k < end && builder->substep.normals[n].axis == axis; k++)
            used |= ws_depends_on(builder->graph, c->tractions[k], placeholder(builder, n));
        if (used) c->normals[ws_next_index(builder, &unknowns, MAX_TRACTIONS, "tractions on free sides")] = n;
    }
    while (unknowns == end && c->count < end) c->axes[c->count++] = axis;
    if (unknowns == c->count) return;
    char letter = ws_axis_letter(equations->dimensions, axis);
    ws_build_error(
        builder, builder->place,
        "a free side cannot be derived: traction(\"%c\", ...) names %d fields that lie on the side, but "
        "their equations take D%c of %d staggered fields. Name one traction for each",
        letter, end - c->count, letter, unknowns - c->count);
}

typedef struct {
    int count;
    ws_expr placeholders[WS_MAX_FIELDS], one_sided[WS_MAX_FIELDS], closed[WS_MAX_FIELDS];
} replacements;

/* A slope has its own version of what depends on it, which cannot keep the name. */
static ws_expr drop_name(ws_rewriter *rewriter, ws_expr e) {
    ws_node node = rewriter->graph->nodes[e];
    return node.op == WS_NAMED ? ws_rewrite(rewriter, node.operand[0]) : WS_NONE;
}

static void solve_slopes(ws_builder *builder, const conditions *c, const replacements *r, ws_expr *slopes) {
    ws_graph *graph = builder->graph;
    ws_expr matrix[MAX_TRACTIONS * MAX_TRACTIONS], known[WS_MAX_FIELDS];
    for (int i = 0; i < c->count; i++) {
        ws_expr traction = ws_rewrite_once(
            (ws_rewriter){.graph = graph, .replace = drop_name, .only = WS_BIT(WS_UNKNOWN)}, c->tractions[i]);
        for (int n = 0; n < r->count; n++) known[n] = r->one_sided[n];
        for (int j = 0; j < c->count; j++) {
            int n = c->normals[j];
            ws_expr stiffness = ws_differentiate(graph, traction, r->placeholders[n]);
            if (ws_contains(graph, stiffness, WS_BIT(WS_UNKNOWN)))
                ws_build_error(builder, builder->place,
                               "a free side needs tractions that are linear in the derivatives across it");
            bool same_side = c->axes[j] == c->axes[i];
            known[n] = same_side ? WS_ZERO : on_surface(builder, c->axes[j], WS_ZERO, known[n]);
            if (!same_side) stiffness = on_surface(builder, c->axes[j], stiffness, WS_ZERO);
            /* Picking the row here also keeps the division in the kernel, so that it costs no array. */
            matrix[i * c->count + j] = on_surface(builder, c->axes[i], stiffness, WS_ZERO);
        }
        slopes[i] = ws_unary(graph, WS_NEG, ws_substitute(graph, traction, r->placeholders, known, r->count));
    }
    ws_solve_symbolic(graph, c->count, matrix, slopes, divide_unless_vacuum);
}

void ws_close_surfaces(ws_builder *builder, const ws_expr *values) {
    ws_substep *substep = &builder->substep;
    replacements r = {.count = substep->normal_count};
    for (int n = 0; n < r.count; n++) {
        r.placeholders[n] = placeholder(builder, n);
        r.one_sided[n] = r.closed[n] =
            ws_apply_stencil(builder, substep->normals[n].variable, substep->normals[n].axis, WS_STAGGERED);
    }
    conditions c = {0};
    ws_expr slopes[MAX_TRACTIONS];
    for (int axis = 0; axis < WS_AXES; axis++) find_conditions(builder, values, axis, &c);
    solve_slopes(builder, &c, &r, slopes);
    for (int j = 0; j < c.count; j++)
        r.closed[c.normals[j]] = on_surface(builder, c.axes[j], slopes[j], r.one_sided[c.normals[j]]);
    for (int k = 0; k < substep->pending_count; k++)
        substep->pending[k].update.value = ws_substitute(builder->graph, substep->pending[k].update.value,
                                                         r.placeholders, r.closed, r.count);
}

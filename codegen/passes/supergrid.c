/* An absorbing layer in which energy can only fall (Petersson and Sjögreen, 2014). The axis is stretched ever
 * more, so that waves slow down and get shorter, and a fourth difference takes out what the grid no longer
 * resolves. That acts on the velocities, or on rates, so a static field stays as it is. */
#include "codegen/ir/walls.h"
#include "codegen/passes/builder.h"

#include <math.h>

unsigned ws_supergrid_edges(const ws_builder *builder, int axis) {
    unsigned sides = 0;
    for (int side = 0; side < 2 && builder->substep.stepping; side++)
        if (ws_is_layer(&builder->program->scheme.sides[axis][side], WS_SUPERGRID)) sides |= 1U << side;
    return ws_edges_of(&builder->program->extents[axis], sides);
}

/* The share of the way through a supergrid layer at a place in cells, and that layer's width. */
static double share_at(const ws_program *program, int axis, double at, double *cells) {
    double node = at - program->extents[axis].grid_start;
    const ws_side *side = &program->scheme.sides[axis][node > 0];
    double depth = node > 0 ? node - (program->scheme.grid.size[axis] - 1) : -node;
    *cells = side->cells;
    return ws_is_layer(side, WS_SUPERGRID) && depth > 0 ? fmin(depth / side->cells, 1) : 0;
}

/* This profile and the dissipation's were fitted for the least echo of waves 10 to 100 cells long. */
double ws_supergrid_slowing(const ws_program *program, int axis, double at) {
    double cells, share = share_at(program, axis, at, &cells);
    return ws_op_apply(WS_EXP, -(3 + fmin(cells / 10, 8)) * share * share - pow(share, 8), 0, 0);
}

/* At most what the slower waves leave of the step's limit. It keeps to cells with the layer's own materials.
 */
static double dissipation_at(const ws_program *program, int axis, double at) {
    double cells, share = share_at(program, axis, at, &cells),
                  slowing = ws_supergrid_slowing(program, axis, at);
    if (share * cells < 0.99) return 0;
    return fmin(1 - ws_op_apply(WS_EXP, -15 * ws_op_apply(WS_POW, share, 2.2, 0), 0, 0),
                1 - slowing * slowing);
}

ws_expr ws_slowing_profile(ws_builder *builder, int axis, bool half) {
    const ws_extent *extent = &builder->program->extents[axis];
    double *values = WS_NEW(&builder->program->arena, double, ws_edge_rows(extent));
    for (int row = 0; values && row < ws_edge_rows(extent); row++)
        values[row] = ws_supergrid_slowing(builder->program, axis, ws_edge_cell(extent, row) + 0.5 * half);
    return ws_given_profile(builder, "slowing", axis, half, values);
}

/* The fourth difference, symmetric in the stretched axis's energy, and with eigenvalues from 0 to 1. */
static ws_expr fourth_difference(ws_builder *builder, int variable, int axis) {
    static const double second[3] = {0.25, -0.5, 0.25};
    ws_program *program = builder->program;
    const ws_extent *extent = &program->extents[axis];
    bool half = program->variables[variable].position >> axis & 1;
    ws_stencil stencil = {.axis = axis, .family = -1, .edges = ws_supergrid_edges(builder, axis)};
    if (!ws_allocate_rows(builder, &stencil)) return WS_ZERO;
    for (int row = 0; row < ws_edge_rows(extent); row++) {
        double at = ws_edge_cell(extent, row) + 0.5 * half;
        for (int i = -1; i <= 1; i++) {
            /* Dividing by this mean bounds the eigenvalues however thin the layer is. */
            double mean = 0;
            for (int j = -1; j <= 1; j++)
                mean += fabs(second[j + 1]) * ws_supergrid_slowing(program, axis, at + i + j);
            double weight =
                dissipation_at(program, axis, at + i) * ws_supergrid_slowing(program, axis, at) / mean;
            for (int j = -1; j <= 1; j++)
                stencil.rows[row][WS_BAND + i + j] += weight * second[i + 1] * second[j + 1];
        }
    }
    return ws_stencil_node(builder, variable, &stencil);
}

static bool is_dissipated(const ws_builder *builder, int field) {
    const ws_coupling *coupling = &builder->program->coupling;
    bool carries_waves = false;
    for (int f = 0; f < builder->equations->field_count; f++)
        carries_waves |= builder->program->variable_of[f] >= 0 && coupling->statement[f] >= 0 &&
                         coupling->reads[f][field] & WS_READ_DERIVATIVE;
    if (!carries_waves || builder->program->variable_of[field] < 0 || coupling->statement[field] < 0)
        return false;
    /* A flow may carry any field into the layer. */
    return builder->equations->form == WS_FORM_DTT || !coupling->is_weak[field] || !coupling->fits_leapfrog;
}

/* The array that holds what a field loses in the layers of one axis. */
static int loss_variable(ws_builder *builder, int field, int axis) {
    ws_program *program = builder->program;
    int *known = &builder->losses[field][axis];
    if (*known) return *known;
    const ws_variable *own = &program->variables[program->variable_of[field]];
    char suffix[] = {'_', 'l', 'o', 's', 's', ws_axis_letter(builder->equations->dimensions, axis), '\0'};
    *known = ws_add_variable(builder, own->name, suffix, own->partner < 0 ? WS_STATE : WS_TEMPORARY,
                             own->position);
    program->variables[*known].owner.field = field;
    program->variables[*known].edge_axis = axis;
    program->variables[*known].edges = ws_supergrid_edges(builder, axis);
    return *known;
}

static ws_expr loss_in_a_step(ws_builder *builder, int variable, int axis) {
    int before = builder->program->variables[variable].partner,
        change = builder->program->variables[variable].change;
    ws_expr loss = fourth_difference(builder, change ? change : variable, axis);
    if (before >= 0 && !change) loss = ws_sub(builder->graph, loss, fourth_difference(builder, before, axis));
    return ws_mul(builder->graph, ws_layer_profile(builder, WS_PROFILE_DISSIPATION, axis, false), loss);
}

/* A stage cannot read the neighbours of what it writes. So the loss of a Dt field is worked out by the other
 * leapfrog group, and that of a Dtt field in a stage before its own. */
void ws_prepare_dissipation(ws_builder *builder) {
    ws_program *program = builder->program;
    bool is_dtt = builder->equations->form == WS_FORM_DTT, solves_group[2] = {false, false};
    for (int f = 0; f < builder->equations->field_count; f++)
        solves_group[program->coupling.goes_first[f]] |=
            builder->substep.solving[f] && program->coupling.statement[f] >= 0;
    for (int f = 0; f < builder->equations->field_count; f++) {
        if (!is_dissipated(builder, f) || !solves_group[program->coupling.goes_first[f] ^ !is_dtt]) continue;
        for (int axis = 0; axis < WS_AXES; axis++) {
            if (!ws_supergrid_edges(builder, axis)) continue;
            ws_expr loss = loss_in_a_step(builder, program->variable_of[f], axis);
            ws_add_update(builder, loss_variable(builder, f, axis), loss, is_dtt);
        }
    }
}

ws_expr ws_dissipate(ws_builder *builder, int field, ws_expr value) {
    for (int axis = 0; axis < WS_AXES; axis++) {
        unsigned edges = ws_supergrid_edges(builder, axis);
        if (!edges || !is_dissipated(builder, field)) continue;
        ws_expr loss =
            builder->equations->method == WS_RK4
                ? loss_in_a_step(builder, ws_stage_input(builder, builder->program->variable_of[field]), axis)
                : ws_leaf(builder->graph, WS_LOAD, loss_variable(builder, field, axis));
        value = ws_on_edges(builder, axis, edges, ws_sub(builder->graph, value, loss), value);
    }
    return value;
}

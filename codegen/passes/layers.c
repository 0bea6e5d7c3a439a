/* Absorbing layers as a transformation of any equations. C-PML stretches each derivative across a layer by a
 * recursive convolution, whose memory exists only on that edge. A sponge scales every field each step,
 * and so does a C-PML that is damped. supergrid.c has the layer that cannot grow. */
#include "codegen/passes/builder.h"

ws_expr ws_layer_profile(ws_builder *builder, ws_profile_kind kind, int axis, bool half) {
    static const char *const stems[] = {[WS_PROFILE_DECAY] = "decay",
                                        [WS_PROFILE_GAIN] = "gain",
                                        [WS_PROFILE_SPONGE] = "sponge",
                                        [WS_PROFILE_DISSIPATION] = "dissipation"};
    ws_expr value = ws_given_profile(builder, stems[kind], axis, half, NULL);
    if (!builder->graph->failed) builder->program->profiles[builder->graph->nodes[value].index].kind = kind;
    return value;
}

static unsigned cpml_edges(const ws_builder *builder, int axis) {
    unsigned sides = 0;
    for (int side = 0; side < 2 && builder->substep.stepping; side++)
        if (ws_is_layer(&builder->program->scheme.sides[axis][side], WS_CPML)) sides |= 1U << side;
    return ws_edges_of(&builder->program->extents[axis], sides);
}

static unsigned damped_edges(const ws_builder *builder, int axis) {
    unsigned sides = 0;
    for (int side = 0; side < 2 && builder->substep.stepping; side++)
        if (ws_damps_fields(&builder->program->scheme.sides[axis][side])) sides |= 1U << side;
    return ws_edges_of(&builder->program->extents[axis], sides);
}

/* Each stage of a Runge-Kutta step asks for the same variables, in the same order. */
static int memory_variable(ws_builder *builder, int operand, int axis, ws_position position) {
    ws_runge_kutta *state = &builder->runge_kutta;
    int *known = &state->memories[ws_next_index(builder, &state->memory_count, WS_MAX_VARIABLES, "arrays")];
    if (state->stage > 0) return *known;
    char suffix[] = {'_', 'p', 's', 'i', ws_axis_letter(builder->equations->dimensions, axis), '\0'};
    *known = ws_add_variable(builder, builder->program->variables[operand].name, suffix, WS_STATE, position);
    builder->program->variables[*known].edge_axis = axis;
    builder->program->variables[*known].edges = cpml_edges(builder, axis);
    builder->program->variables[*known].owner = builder->stretched;
    return *known;
}

/* Adds a memory variable that convolves `input` in time, and gives its value. If it is `stored`, that is a
 * plain read of an array, whose neighbours may be read too. */
static ws_expr convolve(ws_builder *builder, ws_expr input, int operand, int axis, ws_position position,
                        bool stored) {
    ws_graph *graph = builder->graph;
    int v = memory_variable(builder, operand, axis, position);
    bool half = position >> axis & 1;
    ws_expr old = ws_leaf(graph, WS_LOAD, ws_stage_input(builder, v));
    ws_expr kept = ws_mul(graph, ws_layer_profile(builder, WS_PROFILE_DECAY, axis, half), old);
    ws_expr gained = ws_mul(graph, ws_layer_profile(builder, WS_PROFILE_GAIN, axis, half), input);
    if (builder->equations->method == WS_RK4)
        return ws_advance_memory(builder, v, ws_add(graph, kept, gained)), old;
    ws_expr new = ws_named(builder, builder->program->variables[v].name, "_new", ws_add(graph, kept, gained));
    ws_add_update(builder, v, new, stored);
    return stored ? old : new;
}

ws_expr ws_absorb(ws_builder *builder, ws_expr derivative, int variable, int axis, ws_position position) {
    ws_graph *graph = builder->graph;
    unsigned edges = cpml_edges(builder, axis), slowed = ws_supergrid_edges(builder, axis);
    if (edges) {
        ws_expr memory = convolve(builder, derivative, variable, axis, position, false);
        derivative = ws_on_edges(builder, axis, edges, ws_add(graph, derivative, memory), derivative);
    }
    if (!slowed) return derivative;
    ws_expr slowing = ws_slowing_profile(builder, axis, position >> axis & 1);
    return ws_on_edges(builder, axis, slowed, ws_mul(graph, slowing, derivative), derivative);
}

/* A second derivative is exactly the difference of a flux on two neighbouring cells. Stretching that flux,
 * and no other first derivative, leaves nothing over for long waves to reflect from. */
ws_expr ws_absorb_second(ws_builder *builder, ws_expr derivative, int variable, int axis) {
    ws_program *program = builder->program;
    ws_graph *graph = builder->graph;
    const unsigned edges[2] = {cpml_edges(builder, axis), ws_supergrid_edges(builder, axis)};
    ws_position position = program->variables[variable].position, between = position ^ 1U << axis;
    ws_pair_weights weights = ws_flux_weights(&program->scheme);
    double leading = ws_scheme_weights(&program->scheme, WS_SECOND).pair[0];
    ws_expr inner = derivative;
    for (int slows = 0; slows < 2; slows++) {
        if (!edges[slows]) continue;
        ws_expr flux = ws_apply_pairs(builder, variable, axis, WS_STAGGERED, &weights);
        ws_expr memory = slows ? WS_ZERO : convolve(builder, flux, variable, axis, between, true);
        int change = slows ? ws_add_variable(builder, program->variables[variable].name, "_flux",
                                             WS_TEMPORARY, between)
                           : graph->nodes[memory].index;
        program->variables[change].edge_axis = axis;
        program->variables[change].edges = edges[slows];
        if (slows)
            ws_add_update(
                builder, change,
                ws_mul(graph, ws_sub(graph, ws_slowing_profile(builder, axis, between >> axis & 1), WS_ONE),
                       flux),
                true);
        ws_expr difference = ws_apply_pairs(builder, change, axis, WS_STAGGERED, &(ws_pair_weights){1, {1}});
        ws_expr share = ws_mul(graph, ws_constant(graph, weights.pair[0] / leading),
                               ws_stencil_scale(builder, axis, WS_SECOND));
        inner = ws_on_edges(builder, axis, edges[slows],
                            ws_add(graph, inner, ws_mul(graph, share, difference)), inner);
    }
    return ws_absorb(builder, inner, variable, axis, position);
}

ws_expr ws_sponge(ws_builder *builder, ws_expr value, ws_position position) {
    for (int axis = 0; axis < WS_AXES; axis++) {
        unsigned edges = damped_edges(builder, axis);
        if (!edges) continue;
        ws_expr factor = ws_layer_profile(builder, WS_PROFILE_SPONGE, axis, position >> axis & 1);
        value = ws_on_edges(builder, axis, edges, ws_mul(builder->graph, factor, value), value);
    }
    return value;
}

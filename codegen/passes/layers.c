/* Absorbing layers as a transformation of any equations. C-PML stretches each derivative across a layer by a
 * recursive convolution, whose memory exists only on that edge. A sponge scales every field each step,
 * and so does a C-PML that is damped. */
#include "codegen/passes/builder.h"

static ws_expr layer_profile(ws_builder *builder, ws_profile_kind kind, int axis, bool half) {
    const char *stem = kind == WS_PROFILE_DECAY ? "decay" : kind == WS_PROFILE_GAIN ? "gain" : "sponge";
    const char *name =
        ws_arena_format(&builder->program->arena, "%s_%c%s", stem,
                        ws_axis_letter(builder->equations->dimensions, axis), half ? "_half" : "");
    return ws_profile_value(
        builder,
        ws_add_profile(builder, (ws_profile){.name = name, .kind = kind, .axis = axis, .half = half}));
}

static unsigned cpml_edges(const ws_builder *builder, int axis) {
    if (!builder->substep.stepping) return 0;
    return ws_edges_of(&builder->program->extents[axis],
                       ws_sides_of_kind(builder->program, axis, WS_SIDE_ABSORB));
}

static unsigned damped_edges(const ws_builder *builder, int axis) {
    unsigned sides = 0;
    for (int side = 0; side < 2 && builder->substep.stepping; side++)
        if (ws_damps_fields(&builder->program->scheme.sides[axis][side])) sides |= 1U << side;
    return ws_edges_of(&builder->program->extents[axis], sides);
}

/* Adds a memory variable that convolves `input` in time, and gives its update. */
static ws_update *add_memory_variable(ws_builder *builder, ws_expr input, int operand, int axis,
                                      ws_position position, bool early) {
    ws_graph *graph = builder->graph;
    char suffix[] = {'_', 'p', 's', 'i', ws_axis_letter(builder->equations->dimensions, axis), '\0'};
    int v = ws_add_variable(builder, builder->program->variables[operand].name, suffix, WS_STATE, position);
    ws_variable *memory = &builder->program->variables[v];
    memory->edge_axis = axis;
    memory->edges = cpml_edges(builder, axis);
    bool half = position >> axis & 1;
    ws_expr kept =
        ws_mul(graph, layer_profile(builder, WS_PROFILE_DECAY, axis, half), ws_leaf(graph, WS_LOAD, v));
    ws_expr gained = ws_mul(graph, layer_profile(builder, WS_PROFILE_GAIN, axis, half), input);
    return ws_add_update(builder, v, ws_named(builder, memory->name, "_new", ws_add(graph, kept, gained)),
                         early);
}

ws_expr ws_apply_cpml(ws_builder *builder, ws_expr derivative, int variable, int axis, ws_position position) {
    unsigned edges = cpml_edges(builder, axis);
    if (!edges) return derivative;
    ws_expr memory = add_memory_variable(builder, derivative, variable, axis, position, false)->value;
    return ws_on_edges(builder, axis, edges, ws_add(builder->graph, derivative, memory), derivative);
}

/* The inner stretch uses centred weights: the square of the staggered ones exceeds the second derivative at
 * short waves, which then grow in the layer. */
ws_expr ws_apply_cpml_second(ws_builder *builder, ws_expr derivative, int variable, int axis) {
    ws_graph *graph = builder->graph;
    const ws_scheme *scheme = &builder->program->scheme;
    unsigned edges = cpml_edges(builder, axis);
    if (!edges) return derivative;
    ws_position position = builder->program->variables[variable].position;
    ws_expr slope = ws_apply_stencil(builder, variable, axis, WS_CENTRED, WS_FROM_CELLS);
    int inner = add_memory_variable(builder, slope, variable, axis, position, true)->variable;
    double centred = ws_scheme_weights(scheme, WS_CENTRED).pair[0];
    ws_expr scale = ws_constant(graph, centred * centred / ws_scheme_weights(scheme, WS_SECOND).pair[0]);
    ws_expr once =
        ws_add(graph, derivative,
               ws_mul(graph, scale, ws_apply_stencil(builder, inner, axis, WS_CENTRED, WS_FROM_CELLS)));
    ws_expr memory = add_memory_variable(builder, once, variable, axis, position, false)->value;
    return ws_on_edges(builder, axis, edges, ws_add(graph, once, memory), derivative);
}

ws_expr ws_sponge(ws_builder *builder, ws_expr value, ws_position position) {
    for (int axis = 0; axis < WS_AXES; axis++) {
        unsigned edges = damped_edges(builder, axis);
        if (!edges) continue;
        ws_expr factor = layer_profile(builder, WS_PROFILE_SPONGE, axis, position >> axis & 1);
        value = ws_on_edges(builder, axis, edges, ws_mul(builder->graph, factor, value), value);
    }
    return value;
}

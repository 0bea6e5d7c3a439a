/* The classical Runge-Kutta step of du/dt = F(u, t), as four substeps that each write one array a field:
 *
 *     a = u + dt/2 F(u, t)
 *     b = u + dt/2 F(a, t + dt/2)
 *     c = u + dt F(b, t + dt/2)
 *     u = u + ((a - u) + 2 (b - u) + (c - u)) / 3 + dt/6 F(c, t + dt)
 *
 * A sponge is an integrating factor, so that it keeps the order and does not limit the step. */
#include "codegen/passes/builder.h"

static const struct {
    const char *suffix; /* of what it writes */
    double share, time; /* of dt: the factor of F, and when F is taken */
} stages[WS_RK_STAGES] = {{"_a", 0.5, 0}, {"_b", 0.5, 0.5}, {"_c", 1, 0.5}, {"", 1.0 / 6, 1}};

int ws_stage_input(const ws_builder *builder, int variable) {
    int value = builder->runge_kutta.values[variable][builder->runge_kutta.stage];
    return value ? value : variable;
}

static int add_stage_output(ws_builder *builder, int v) {
    ws_program *program = builder->program;
    int stage = builder->runge_kutta.stage;
    if (stage == WS_RK_STAGES - 1) return v;
    int output = ws_add_variable(builder, program->variables[v].name, stages[stage].suffix, WS_TEMPORARY, 0);
    ws_variable copy = program->variables[v];
    copy.name = program->variables[output].name;
    copy.role = WS_TEMPORARY;
    copy.field = -1;
    program->variables[output] = copy;
    return builder->runge_kutta.values[v][stage + 1] = (short)output;
}

/* What is left of a value after so many half steps in a sponge, which leaves a layer's memory alone. */
static ws_expr decayed(ws_builder *builder, int v, ws_expr value, int half_steps) {
    const ws_variable *variable = &builder->program->variables[v];
    while (variable->field >= 0 && half_steps--) value = ws_sponge(builder, value, variable->position);
    return value;
}

/* `change` is dt times F. */
static ws_expr stage_value(ws_builder *builder, int v, ws_expr change) {
    ws_graph *g = builder->graph;
    int stage = builder->runge_kutta.stage;
    change = ws_mul(g, ws_constant(g, stages[stage].share), change);
    ws_expr start = decayed(builder, v, ws_leaf(g, WS_LOAD, v), stage < 2 ? 1 : 2), sum = WS_ZERO;
    if (stage < WS_RK_STAGES - 1) return ws_add(g, start, decayed(builder, v, change, stage != 1));
    for (int k = 1; k < WS_RK_STAGES; k++) {
        ws_expr value = decayed(builder, v, ws_leaf(g, WS_LOAD, builder->runge_kutta.values[v][k]), k < 3);
        /* Kept whole, so that a static field is not moved by rounding. */
        ws_expr gained =
            ws_named(builder, builder->program->variables[v].name, "_gained", ws_sub(g, value, start));
        sum = ws_add(g, sum, ws_mul(g, ws_constant(g, k == 2 ? 2 : 1), gained));
    }
    return ws_add(g, start, ws_add(g, ws_div(g, sum, ws_constant(g, 3)), change));
}

void ws_advance_memory(ws_builder *builder, int variable, ws_expr change) {
    ws_add_update(builder, add_stage_output(builder, variable), stage_value(builder, variable, change),
                  false);
}

static void build_stage(ws_builder *builder, const int *fields, int count) {
    ws_program *program = builder->program;
    ws_graph *g = builder->graph;
    int stage = builder->runge_kutta.stage;
    ws_expr values[WS_MAX_FIELDS] = {0};
    ws_begin_substep(builder, ws_arena_format(&program->arena, "runge_kutta%d", stage + 1), true);
    builder->runge_kutta.memory_count = 0;
    for (int k = 0; k < count; k++) builder->substep.solving[fields[k]] = true;
    for (int k = 0; k < count; k++) {
        int v = program->variable_of[fields[k]];
        ws_expr change = ws_mul(g, ws_leaf(g, WS_DT, 0), ws_driven_right_side(builder, fields[k]));
        values[k] = stage_value(builder, v, ws_dissipate(builder, fields[k], change));
        ws_add_update(builder, add_stage_output(builder, v), ws_apply_sides(builder, v, values[k]), false)
            ->statement = program->coupling.statement[fields[k]];
    }
    ws_finish_fields(builder, fields, values, count, stages[stage].time);
}

void ws_build_runge_kutta(ws_builder *builder, const int *fields, int count) {
    ws_runge_kutta *state = &builder->runge_kutta;
    for (state->stage = 0; count && state->stage < WS_RK_STAGES; state->stage++)
        build_stage(builder, fields, count);
    state->stage = 0;
}

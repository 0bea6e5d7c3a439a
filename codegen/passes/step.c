/* The stages that start a run and take one step, for each form of equation. */
#include "codegen/passes/builder.h"

#include <stdlib.h>

static ws_expr source_of(ws_builder *builder, int field) {
    return builder->options->has_source[field] ? ws_leaf(builder->graph, WS_UNKNOWN, WS_SOURCE_OF + field)
                                               : WS_ZERO;
}

/* A field without an equation has a right-hand side that keeps it as it is. */
static ws_expr right_side(ws_builder *builder, int field) {
    const ws_equations *equations = builder->equations;
    int statement = builder->program->coupling.statement[field];
    builder->subject = equations->fields[field].name;
    if (statement < 0)
        return equations->form == WS_FORM_NEXT
                   ? ws_leaf(builder->graph, WS_LOAD, builder->program->variable_of[field])
                   : WS_ZERO;
    builder->place = equations->statements[statement].place;
    return ws_lower(builder, equations->statements[statement].right, equations->fields[field].position);
}

ws_expr ws_driven_right_side(ws_builder *builder, int field) {
    ws_expr right = right_side(builder, field);
    return ws_add(builder->graph, right, source_of(builder, field));
}

ws_expr ws_previous_level(ws_builder *builder, int v) {
    ws_graph *g = builder->graph;
    const ws_variable *variable = &builder->program->variables[v];
    return variable->change ? ws_sub(g, ws_leaf(g, WS_LOAD, v), ws_leaf(g, WS_LOAD, variable->change))
                            : ws_leaf(g, WS_LOAD, variable->partner);
}

/* The new value, which may still depend on the new values of its own substep. */
static ws_expr advance(ws_builder *builder, int field) {
    ws_graph *g = builder->graph;
    int v = builder->program->variable_of[field];
    const ws_variable *variable = &builder->program->variables[v];
    ws_expr dt = ws_leaf(g, WS_DT, 0), old = ws_leaf(g, WS_LOAD, v), right = right_side(builder, field);
    if (builder->equations->form == WS_FORM_NEXT)
        return ws_add(g, right, ws_mul(g, dt, source_of(builder, field)));
    ws_expr change = ws_mul(g, dt, ws_add(g, right, source_of(builder, field)));
    if (builder->equations->form == WS_FORM_DT || variable->partner < 0)
        return ws_add(g, ws_dissipate(builder, field, old), change);
    ws_expr older = ws_sponge(builder, ws_previous_level(builder, v), variable->position);
    return ws_add(g, ws_dissipate(builder, field, ws_sub(g, ws_mul(g, ws_constant(g, 2), old), older)),
                  ws_mul(g, dt, change));
}

typedef struct {
    int count;
    int fields[WS_MAX_FIELDS];
    ws_expr unknowns[WS_MAX_FIELDS], values[WS_MAX_FIELDS];
    bool needs[WS_MAX_FIELDS][WS_MAX_FIELDS], solved[WS_MAX_FIELDS];
} implicit_system;

static void find_needs(ws_graph *graph, implicit_system *s) {
    for (int i = 0; i < s->count; i++)
        for (int j = 0; j < s->count; j++)
            s->needs[i][j] = i == j || ws_depends_on(graph, s->values[i], s->unknowns[j]);
    for (int k = 0; k < s->count; k++)
        for (int i = 0; i < s->count; i++)
            for (int j = 0; s->needs[i][k] && j < s->count; j++) s->needs[i][j] |= s->needs[k][j];
}

/* Solves the fields that need each other's new values, given as `members`. */
static void solve_cycle(ws_builder *builder, implicit_system *s, const int *members, int n) {
    ws_graph *graph = builder->graph;
    ws_expr unknowns[WS_MAX_FIELDS], zeros[WS_MAX_FIELDS] = {0}, right[WS_MAX_FIELDS];
    ws_expr *matrix = WS_NEW(&builder->program->arena, ws_expr, n * n);
    if (!matrix) return;
    for (int i = 0; i < n; i++) unknowns[i] = s->unknowns[members[i]];
    for (int i = 0; i < n; i++) {
        right[i] = ws_substitute(graph, s->values[members[i]], unknowns, zeros, n);
        for (int j = 0; j < n; j++)
            matrix[i * n + j] = ws_sub(graph, i == j ? WS_ONE : WS_ZERO,
                                       ws_differentiate(graph, s->values[members[i]], unknowns[j]));
    }
    ws_solve_symbolic(graph, n, matrix, right, ws_div);
    for (int i = 0; i < n; i++) s->values[members[i]] = right[i];
}

/* Fields that are solved together see each other before walls and sponges act, so their tangents must too. */
static bool changes_with(const ws_builder *builder, const implicit_system *s, int change, int k) {
    int original = s->fields[change] - builder->equations->field_count / 2;
    for (int j = 0; builder->equations->linearised && j < s->count; j++)
        if (s->fields[j] == original) return s->needs[j][k] && s->needs[k][j];
    return false;
}

/* -1 unless something gives or reads the rate of a Dtt field. */
static int rate_variable(const ws_builder *builder, int field) {
    int rate = ws_rate_field(builder->equations, field);
    return rate < 0 ? -1 : builder->program->variable_of[rate];
}

static void add_field_update(ws_builder *builder, implicit_system *s, int k) {
    ws_program *program = builder->program;
    int v = program->variable_of[s->fields[k]];
    const ws_variable *variable = &program->variables[v];
    ws_expr value = ws_apply_sides(builder, v, ws_sponge(builder, s->values[k], variable->position));
    ws_update *update = ws_add_update(builder, v, ws_named(builder, variable->name, "_new", value), false);
    update->swaps = variable->partner >= 0;
    update->statement = program->coupling.statement[s->fields[k]];
    int rate = rate_variable(builder, s->fields[k]);
    ws_expr change = rate < 0 && !variable->change
                         ? WS_ZERO
                         : ws_sub(builder->graph, update->value, ws_leaf(builder->graph, WS_LOAD, v));
    if (variable->change) ws_add_update(builder, variable->change, change, false);
    if (rate >= 0)
        ws_add_update(builder, rate, ws_div(builder->graph, change, ws_leaf(builder->graph, WS_DT, 0)),
                      false);
    for (int other = 0; other < s->count; other++)
        if (!s->solved[other] && s->needs[other][k])
            s->values[other] =
                ws_substitute(builder->graph, s->values[other], &s->unknowns[k],
                              changes_with(builder, s, other, k) ? &s->values[k] : &update->value, 1);
}

static void solve_with_needs(ws_builder *builder, implicit_system *s, int k) {
    int members[WS_MAX_FIELDS], n = 0;
    for (int j = 0; j < s->count; j++)
        if (s->needs[k][j] && !s->needs[j][k] && !s->solved[j]) solve_with_needs(builder, s, j);
    for (int j = 0; j < s->count; j++)
        if (s->needs[k][j] && s->needs[j][k]) members[n++] = j;
    solve_cycle(builder, s, members, n);
    for (int i = 0; i < n; i++) s->solved[members[i]] = true;
    for (int i = 0; i < n; i++) add_field_update(builder, s, members[i]);
}

/* Takes the sources out of the stages from `first` on, and keeps what each would have added. */
static void extract_responses(ws_builder *builder, int first) {
    ws_program *program = builder->program;
    ws_expr zero = WS_ZERO;
    for (int f = 0; f < builder->equations->field_count; f++) {
        if (!builder->options->has_source[f] || !builder->substep.solving[f]) continue;
        ws_expr source = source_of(builder, f);
        for (int s = first; s < program->stage_count; s++)
            for (ws_update *u = program->stages[s].updates;
                 u < program->stages[s].updates + program->stages[s].count; u++) {
                ws_expr gain = ws_differentiate(builder->graph, u->value, source);
                u->value = ws_substitute(builder->graph, u->value, &source, &zero, 1);
                /* A layer's memory is driven only inside the layer, and no source on a free side is. */
                if (gain == WS_ZERO || (program->variables[u->variable].field < 0 && u->statement < 0))
                    continue;
                if (ws_contains(builder->graph, gain,
                                WS_BIT(WS_LOAD) | WS_BIT(WS_STENCIL) | WS_BIT(WS_UNKNOWN)))
                    ws_build_error(
                        builder, builder->place,
                        "a source on %s needs the factors of its own group's fields to depend on materials "
                        "alone; put the source on another field, or write the step with Next",
                        builder->equations->fields[f].name);
                int k = ws_next_index(builder, &program->response_count, WS_MAX_RESPONSES,
                                      "responses to sources");
                program->responses[k] = (ws_response){f, u->variable, s, gain};
                program->variables[u->variable].injected = u->takes_sources = true;
            }
    }
}

void ws_finish_fields(ws_builder *builder, const int *fields, const ws_expr *values, int count,
                      double source_time) {
    ws_expr by_field[WS_MAX_FIELDS] = {0};
    for (int k = 0; k < count; k++) by_field[fields[k]] = values[k];
    if (!builder->program->scheme.is_mapped) ws_close_surfaces(builder, by_field);
    int first = builder->program->stage_count;
    ws_end_substep(builder, source_time);
    extract_responses(builder, first);
}

/* Steps the listed fields together. */
static void build_substep(ws_builder *builder, const int *fields, int count, double source_time) {
    ws_program *program = builder->program;
    implicit_system *s = count ? WS_NEW(&program->arena, implicit_system, 1) : NULL;
    if (!s) return;
    const char *first_name = program->variables[program->variable_of[fields[0]]].name;
    ws_begin_substep(builder, ws_arena_format(&program->arena, "update_%s", first_name), true);
    s->count = count;
    for (int k = 0; k < count; k++) builder->substep.solving[s->fields[k] = fields[k]] = true;
    for (int k = 0; k < count; k++) {
        s->unknowns[k] = ws_leaf(builder->graph, WS_UNKNOWN, WS_NEW_VALUE_OF + fields[k]);
        s->values[k] = advance(builder, fields[k]);
    }
    if (builder->equations->method == WS_LEAPFROG) ws_prepare_dissipation(builder);
    find_needs(builder->graph, s);
    for (int k = 0; k < count; k++)
        if (!s->solved[k]) solve_with_needs(builder, s, k);
    ws_finish_fields(builder, fields, s->values, count, source_time);
}

/* The needed fields: first those with equations, in the script's order. */
static int list_fields(const ws_builder *builder, int *fields) {
    const ws_program *program = builder->program;
    int count = 0;
    for (int k = 0; k < builder->equations->statement_count; k++)
        if (program->variable_of[builder->equations->statements[k].field] >= 0)
            fields[count++] = builder->equations->statements[k].field;
    for (int f = 0; f < builder->equations->field_count; f++)
        if (program->variable_of[f] >= 0 && program->coupling.statement[f] < 0 &&
            !builder->equations->fields[f].is_rate)
            fields[count++] = f;
    return count;
}

void ws_build_step(ws_builder *builder) {
    const ws_coupling *coupling = &builder->program->coupling;
    int fields[WS_MAX_FIELDS], count = list_fields(builder, fields), stepped = 0;
    while (stepped < count && coupling->statement[fields[stepped]] >= 0) stepped++;
    if (builder->equations->form == WS_FORM_NEXT)
        for (int k = 0; k < stepped; k++) build_substep(builder, &fields[k], 1, 0);
    if (builder->equations->form == WS_FORM_DTT) build_substep(builder, fields, stepped, 0);
    bool leapfrogs = builder->equations->form == WS_FORM_DT && builder->equations->method == WS_LEAPFROG;
    if (builder->equations->method == WS_RK4) ws_build_runge_kutta(builder, fields, stepped);
    for (int first = 1; first >= 0 && leapfrogs; first--) {
        int group[WS_MAX_FIELDS] = {0}, size = 0;
        for (int k = 0; k < stepped; k++)
            if (coupling->goes_first[fields[k]] == first) group[size++] = fields[k];
        build_substep(builder, group, size, first ? 0 : 0.5);
    }
    build_substep(builder, fields + stepped, count - stepped, 0.5);
}

static bool starts_off_zero(const ws_builder *builder, int field) {
    for (int axis = 0; axis < WS_AXES; axis++)
        for (int side = 0; side < 2; side++)
            if (ws_held_at(&builder->program->scheme.sides[axis][side], field) != 0) return true;
    return builder->options->has_initial[field];
}

static ws_expr at_rest(ws_rewriter *rewriter, ws_expr e) {
    return rewriter->graph->nodes[e].op == WS_RATE ? WS_ZERO : WS_NONE;
}

/* A given rate is the change over the step before time 0. At rest, u(-dt) = u(dt), which is u + dt^2 / 2
 * times the right-hand side. */
static void start_previous_level(ws_builder *builder, const ws_statement *statement) {
    ws_graph *g = builder->graph;
    int v = builder->program->variable_of[statement->field],
        rate = ws_rate_field(builder->equations, statement->field);
    const ws_variable *variable = &builder->program->variables[v];
    builder->subject = variable->name;
    ws_expr change;
    if (rate >= 0 && builder->options->has_initial[rate]) {
        ws_expr given = ws_leaf(g, WS_LOAD, builder->program->variable_of[rate]);
        change = ws_unary(g, WS_NEG, ws_mul(g, ws_leaf(g, WS_DT, 0), given));
    } else {
        ws_expr right = ws_rewrite_once((ws_rewriter){.graph = g, .replace = at_rest}, statement->right),
                dt = ws_leaf(g, WS_DT, 0);
        change = ws_mul(g, ws_mul(g, ws_constant(g, 0.5), ws_mul(g, dt, dt)),
                        ws_lower(builder, right, variable->position));
    }
    ws_expr before = ws_apply_sides(builder, v, ws_add(g, ws_leaf(g, WS_LOAD, v), change));
    if (variable->change)
        ws_add_update(builder, variable->change, ws_sub(g, ws_leaf(g, WS_LOAD, v), before), false);
    else
        ws_add_update(builder, variable->partner, before, false);
}

/* The state holds the first leapfrog group half a step before time 0. A field of it that is not given must
 * reach 0 at time 0. */
static void start_half_a_step_early(ws_builder *builder, const ws_statement *statement) {
    const ws_coupling *coupling = &builder->program->coupling;
    ws_graph *g = builder->graph;
    int field = statement->field, v = builder->program->variable_of[field];
    bool is_driven = false;
    for (int f = 0; f < builder->equations->field_count; f++)
        is_driven |= coupling->reads[field][f] && starts_off_zero(builder, f);
    if (!is_driven || !ws_is_on_half_steps(builder->equations, coupling, field) ||
        !builder->options->is_left_out[field])
        return;
    ws_expr change =
        ws_mul(g, ws_mul(g, ws_constant(g, 0.5), ws_leaf(g, WS_DT, 0)), right_side(builder, field));
    ws_add_update(builder, v, ws_apply_sides(builder, v, ws_sub(g, ws_leaf(g, WS_LOAD, v), change)), false);
}

void ws_build_start(ws_builder *builder) {
    const ws_equations *equations = builder->equations;
    const int *variable_of = builder->program->variable_of;
    ws_begin_substep(builder, "hold_walls", false);
    for (int f = 0; f < equations->field_count; f++)
        if (variable_of[f] >= 0 && !equations->fields[f].is_rate && starts_off_zero(builder, f))
            ws_add_update(
                builder, variable_of[f],
                ws_apply_sides(builder, variable_of[f], ws_leaf(builder->graph, WS_LOAD, variable_of[f])),
                false);
    ws_end_substep(builder, 0);
    ws_begin_substep(builder, "start_at_rest", false);
    for (int k = 0; equations->form != WS_FORM_NEXT && k < equations->statement_count; k++)
        if (variable_of[equations->statements[k].field] >= 0)
            (equations->form == WS_FORM_DTT ? start_previous_level
                                            : start_half_a_step_early)(builder, &equations->statements[k]);
    ws_end_substep(builder, 0);
}

#include "codegen/passes/builder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int ws_next_index(ws_builder *builder, int *count, int limit, const char *what) {
    if (*count < limit) return (*count)++;
    ws_build_error(builder, builder->place,
                   "these equations need more than %d %s, which is the limit; simplify them", limit, what);
    return limit - 1;
}

static bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

/* Users' names reach the code only if they are plain words. Emitters always add a suffix, so keywords are
 * safe. */
static const char *safe_stem(const char *name) {
    size_t length = strlen(name);
    if (length > 40 || !is_letter(name[0])) return "field";
    for (size_t k = 0; k < length; k++)
        if (!is_letter(name[k]) && name[k] != '_' && (name[k] < '0' || name[k] > '9')) return "field";
    return name;
}

static bool is_variable_name(const ws_program *program, const char *name) {
    for (int v = 0; v < program->variable_count; v++)
        if (strcmp(program->variables[v].name, name) == 0) return true;
    return false;
}

static bool is_label(const ws_program *program, const char *name) {
    for (int k = 0; k < program->label_count; k++)
        if (strcmp(program->labels[k], name) == 0) return true;
    return false;
}

static const char *unique_name(ws_program *program, const char *stem, const char *suffix,
                               bool (*taken)(const ws_program *, const char *)) {
    const char *name = ws_arena_format(&program->arena, "%s%s", safe_stem(stem), suffix);
    if (!*name || !taken(program, name)) return name;
    /* Numbers are taken in order, so the first free one is found by bisection. */
    int used = 1, unused = 2 * WS_MAX_LABELS;
    char numbered[96];
    while (unused - used > 1) {
        int k = ws_min(2 * used, (used + unused) / 2);
        snprintf(numbered, sizeof numbered, "%s%d", name, k);
        *(taken(program, numbered) ? &used : &unused) = k;
    }
    return ws_arena_format(&program->arena, "%s%d", name, unused);
}

int ws_add_variable(ws_builder *builder, const char *stem, const char *suffix, ws_role role,
                    ws_position position) {
    ws_program *program = builder->program;
    const char *name = builder->failed ? "" : unique_name(program, stem, suffix, is_variable_name);
    int v = ws_next_index(builder, &program->variable_count, WS_MAX_VARIABLES, "arrays");
    program->variables[v] = (ws_variable){.name = name,
                                          .role = role,
                                          .type = program->scheme.type,
                                          .position = position,
                                          .field = -1,
                                          .partner = -1,
                                          .scaled_by = -1,
                                          .mask = WS_ONE,
                                          .sampled_before = -1};
    return v;
}

int ws_add_profile(ws_builder *builder, ws_profile profile) {
    ws_program *program = builder->program;
    for (int k = 0; k < program->profile_count; k++)
        if (strcmp(program->profiles[k].name, profile.name) == 0) return k;
    int k = ws_next_index(builder, &program->profile_count, WS_MAX_PROFILES, "boundary profiles");
    program->profiles[k] = profile;
    return k;
}

ws_expr ws_profile_value(ws_builder *builder, int profile) {
    int axis = builder->program->profiles[profile].axis;
    return ws_graph_add(builder->graph, (ws_node){.op = WS_PROFILE, .index = profile, .axis = axis});
}

ws_expr ws_given_profile(ws_builder *builder, const char *stem, int axis, bool half, const double *values) {
    const char *name =
        ws_arena_format(&builder->program->arena, "%s_%c%s", stem,
                        ws_axis_letter(builder->equations->dimensions, axis), half ? "_half" : "");
    return ws_profile_value(
        builder,
        ws_add_profile(builder, (ws_profile){.name = name, .axis = axis, .half = half, .values = values}));
}

ws_expr ws_named(ws_builder *builder, const char *stem, const char *suffix, ws_expr value) {
    ws_program *program = builder->program;
    if (builder->failed) return value;
    const char *name = unique_name(program, stem, suffix, is_label);
    int label = ws_next_index(builder, &program->label_count, WS_MAX_LABELS, "named values");
    program->labels[label] = name;
    return ws_graph_add(builder->graph, (ws_node){.op = WS_NAMED, .index = label, .operand = {value}});
}

unsigned ws_edges_of(const ws_extent *extent, unsigned sides) {
    return sides && extent->low_end == extent->size ? WS_LOW_EDGE : sides;
}

unsigned ws_sides_of_kind(const ws_program *program, int axis, ws_side_kind kind) {
    const ws_side *sides = program->scheme.sides[axis];
    return (sides[WS_LOW].kind == kind ? WS_LOW_EDGE : 0U) |
           (sides[WS_HIGH].kind == kind ? WS_HIGH_EDGE : 0U);
}

ws_expr ws_on_edges(ws_builder *builder, int axis, unsigned edges, ws_expr there, ws_expr elsewhere) {
    if (!edges) return elsewhere;
    return ws_graph_add(
        builder->graph,
        (ws_node){.op = WS_EDGE, .axis = axis, .index = (int)edges, .operand = {there, elsewhere}});
}

ws_expr ws_within(ws_builder *builder, int axis, int first, int end, ws_expr there, ws_expr elsewhere) {
    if (first <= 0 && end >= builder->program->extents[axis].size) return there;
    return ws_graph_add(
        builder->graph,
        (ws_node){.op = WS_WITHIN, .axis = axis, .offset = {first, end}, .operand = {there, elsewhere}});
}

void ws_begin_substep(ws_builder *builder, const char *name, bool stepping) {
    ws_substep *substep = &builder->substep;
    ws_memo_free(&substep->lowered);
    ws_memo_free(&substep->stored);
    memset(substep->solving, 0, sizeof substep->solving);
    substep->name = name;
    substep->stepping = stepping;
    substep->is_output = substep->is_recorded = false;
    substep->pending_count = substep->normal_count = 0;
}

ws_update *ws_add_update(ws_builder *builder, int variable, ws_expr value, bool early) {
    ws_pending *pending =
        &builder->substep
             .pending[ws_next_index(builder, &builder->substep.pending_count, WS_MAX_VARIABLES, "arrays")];
    *pending = (ws_pending){{.variable = variable, .value = value, .statement = -1}, early};
    return &pending->update;
}

enum { UNVISITED = -1, VISITING = -2 };

/* One more than the level of any early update that this one reads. */
static int level_of(ws_builder *builder, int *levels, int k) {
    const ws_substep *substep = &builder->substep;
    if (levels[k] == VISITING)
        ws_build_error(
            builder, builder->place,
            "a free side's condition depends on itself through an interpolated or nested derivative; "
            "write the derivative across that side directly in the equation of the traction");
    if (levels[k] != UNVISITED) return ws_max(levels[k], 0);
    levels[k] = VISITING;
    int count, level = 0;
    ws_expr *order = ws_graph_order(builder->graph, &substep->pending[k].update.value, 1, &count);
    for (int n = 0; n < count; n++) {
        ws_node node = builder->graph->nodes[order[n]];
        if (node.op != WS_LOAD && node.op != WS_STENCIL) continue;
        for (int other = 0; other < substep->pending_count; other++) {
            bool own_old_value = other == k && builder->program->variables[node.index].role == WS_STATE;
            if (substep->pending[other].early && substep->pending[other].update.variable == node.index &&
                !own_old_value)
                level = ws_max(level, level_of(builder, levels, other) + 1);
        }
    }
    free(order);
    return levels[k] = level;
}

void ws_end_substep(ws_builder *builder, double source_time) {
    ws_program *program = builder->program;
    const ws_substep *substep = &builder->substep;
    int levels[WS_MAX_VARIABLES], last = 0;
    for (int k = 0; k < substep->pending_count; k++) levels[k] = UNVISITED;
    for (int k = 0; k < substep->pending_count; k++)
        last = ws_max(last, level_of(builder, levels, k) + substep->pending[k].early);
    for (int level = 0; level <= last && !builder->failed; level++) {
        ws_stage stage = {.updates = WS_NEW(&program->arena, ws_update, substep->pending_count),
                          .source_time = source_time};
        for (int k = 0; stage.updates && k < substep->pending_count; k++)
            if ((substep->pending[k].early ? levels[k] : last) == level)
                stage.updates[stage.count++] = substep->pending[k].update;
        if (stage.count == 0) continue;
        stage.name = level == last ? substep->name
                                   : ws_arena_format(&program->arena, "%s_part%d", substep->name, level + 1);
        program->stages[ws_next_index(builder, &program->stage_count, WS_MAX_STAGES, "stages")] = stage;
    }
}

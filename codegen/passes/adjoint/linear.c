/* The adjoint of a linear step that starts at rest and gives only traces. Nothing outside then sees the
 * adjoint's arrays, so each holds what is cheapest to read: the cotangent of its variable's new value, masked
 * as that is, and times the factor that scales.c finds. Stencils apply to those arrays themselves, and the
 * step has much the shape of the forward one.
 *
 * An array gets its value in the stage that undoes its update, from the arrays of all that read it. So the
 * adjoint of step n finds that step's cotangents, images with them, and leaves those of step n - 1. */
#include "codegen/passes/adjoint/linear.h"

#include <stdlib.h>

#define EACH_READING(r, s)                                                                                   \
    for (ws_reading *r = (s)->readings.items; r < (s)->readings.items + (s)->readings.count; r++)

static int operand_of(const ws_linear_step *s, const ws_reading *r) {
    return s->t->graph->nodes[r->leaf].index;
}

static bool is_by_coefficient(const ws_linear_step *s, const ws_reading *r, int place) {
    return s->parts[r->reader] / 2 == place &&
           s->t->program->variables[operand_of(s, r)].role == WS_COEFFICIENT;
}

/* Gives the cotangents by a stage's coefficients their tapes, which it writes before its layers' memory is
 * stored. */
static void add_tapes(ws_linear_step *s, int place) {
    ws_transposer *t = s->t;
    ws_span memory = s->memory_of[place];
    if (!ws_begin_taping(t, &t->program->stages[t->program->phases[WS_TAPING].first + place])) return;
    EACH_READING(r, s) {
        if (!is_by_coefficient(s, r, place)) continue;
        if (s->parts[r->reader] % 2)
            r->cotangent = ws_substitute(t->graph, r->cotangent, s->loads + memory.first,
                                         s->new_values + memory.first, memory.count);
        ws_announce_cotangent(t, r->cotangent);
    }
    EACH_READING(r, s) {
        if (is_by_coefficient(s, r, place)) r->cotangent = ws_with_tapes(t, r->cotangent);
    }
}

/* What the operand gains if its stencil can apply to the reader's own array, and else WS_NONE. */
static ws_expr read_in_place(ws_linear_step *s, const ws_reading *r) {
    ws_transposer *t = s->t;
    ws_node read = t->graph->nodes[r->leaf];
    const ws_variable *reader = &t->program->variables[r->reader],
                      *operand = &t->program->variables[read.index];
    ws_cotangent split = ws_split_cotangent(t, read, r->cotangent);
    ws_zone where = split.where;
    bool same_cells = reader->edges == where.edges && (!where.edges || reader->edge_axis == where.axis);
    /* A layer's memory is 0 on the cells beside the middle. */
    bool is_cut_anyway = !reader->edges && read.op == WS_STENCIL && operand->role == WS_STATE &&
                         operand->edges == where.edges && operand->edge_axis == where.axis &&
                         where.edges == ws_layer_edges(t->program, where.axis);
    if (split.value != s->seeds[r->reader] || !(same_cells || is_cut_anyway) ||
        (s->parts[r->reader] == s->parts[read.index] && !ws_keeps_two_levels(s, r->reader)))
        return WS_NONE;
    return ws_transpose_read(t, read, split, t->program->adjoint_of[r->reader]);
}

/* What a variable gains from all that take one stencil of it. Whole arrays are summed first, and then read
 * once. */
static ws_expr gain_from_leaf(ws_linear_step *s, ws_expr leaf) {
    ws_transposer *t = s->t;
    int whole = 0;
    ws_expr gain = WS_ZERO, rest = WS_ZERO;
    EACH_READING(r, s) whole += r->leaf == leaf && !t->program->variables[r->reader].edges;
    for (int on_edges = 0; on_edges < 2; on_edges++) {
        EACH_READING(r, s) {
            if (r->leaf != leaf || (t->program->variables[r->reader].edges != 0) != on_edges) continue;
            ws_expr own = on_edges || whole == 1 ? read_in_place(s, r) : WS_NONE;
            if (own == WS_NONE) rest = ws_add_on_edges(t->graph, rest, r->cotangent);
            if (own != WS_NONE) gain = ws_add_on_edges(t->graph, gain, own);
        }
    }
    if (rest == WS_ZERO) return gain;
    return ws_add_on_edges(t->graph, ws_pull_back(t, t->graph->nodes[leaf], rest), gain);
}

/* A cotangent as it was a step later. */
static ws_expr one_step_later(const ws_linear_step *s, const ws_reading *r) {
    ws_expr now = ws_adjoint_load(s->t, r->reader),
            later = ws_adjoint_load(s->t, s->t->program->variables[r->reader].partner);
    return ws_substitute(s->t->graph, r->cotangent, &now, &later, 1);
}

static bool is_first_of_leaf(const ws_linear_step *s, const ws_reading *own) {
    const ws_reading *r = s->readings.items;
    while (r->leaf != own->leaf) r++;
    return r == own;
}

/* Whether the reader's adjoint has the factor of `v` already, since `v` handed it on with that. */
static bool returns_factor(const ws_linear_step *s, int v, int reader) {
    EACH_READING(r, s) {
        if (r->reader == v && reader != v && operand_of(s, r) == reader && r->keeps_factor) return true;
    }
    return false;
}

/* It adds the updates of the temporaries that it reads to the substep. */
static ws_expr new_adjoint(ws_linear_step *s, int v) {
    ws_graph *graph = s->t->graph;
    const ws_variable *variable = &s->t->program->variables[v];
    ws_expr kept = WS_ZERO, gained = WS_ZERO;
    EACH_READING(r, s) {
        ws_node read = graph->nodes[r->leaf];
        if (read.index != v && read.index != variable->partner) continue;
        if (ws_is_nearby(&read)) {
            ws_expr *sum = returns_factor(s, v, r->reader) ? &kept : &gained;
            if (is_first_of_leaf(s, r)) *sum = ws_add_on_edges(graph, *sum, gain_from_leaf(s, r->leaf));
            continue;
        }
        ws_expr *sum = r->reader == v ? &kept : &gained;
        *sum = ws_add_on_edges(graph, *sum, read.index == v ? r->cotangent : one_step_later(s, r));
    }
    ws_expr sum = ws_add(graph, kept, ws_mul(graph, s->scales[v], gained));
    return ws_with_masks(graph, s->updates[v]->value, ws_on_own_cells(s->t->program, v, sum));
}

static void add_sums(ws_linear_step *s, int part) {
    ws_transposer *t = s->t;
    for (int c = 0; c < t->forward_count; c++) {
        ws_expr sum = WS_ZERO;
        if (t->program->variables[c].role != WS_COEFFICIENT) continue;
        EACH_READING(r, s)
        if (operand_of(s, r) == c && s->parts[r->reader] == part)
            sum = ws_add_on_edges(t->graph, sum, r->cotangent);
        if (sum != WS_ZERO)
            ws_add_update(t->builder, t->program->adjoint_of[c],
                          ws_add_on_edges(t->graph, ws_adjoint_load(t, c), sum), false);
    }
}

static void describe_adjoint(ws_linear_step *s, int v, ws_update *update) {
    ws_program *program = s->t->program;
    ws_variable *forward = &program->variables[v], *adjoint = &program->variables[update->variable];
    forward->has_scaled_adjoint = s->scales[v] != WS_ONE;
    forward->goes_first = s->parts[v] % 2 == 0;
    ws_node scale = program->graph.nodes[s->scales[v]];
    adjoint->injected = update->takes_sources = forward->sampled_before >= 0;
    if (forward->injected) adjoint->sampled_before = program->stage_count - program->phases[WS_IMAGING].first;
    if ((update->swaps = ws_keeps_two_levels(s, v))) {
        adjoint->partner = program->adjoint_of[forward->partner];
        program->variables[adjoint->partner].partner = update->variable;
    }
    adjoint->mask = ws_with_masks(&program->graph, s->updates[v]->value, WS_ONE);
    if (scale.op != WS_LOAD) return;
    adjoint->scaled_by = scale.index;
    if (program->adjoint_of[scale.index] >= 0)
        program->variables[program->adjoint_of[scale.index]].scaled_by = scale.index;
}

static void undo_part(ws_linear_step *s, int part) {
    ws_transposer *t = s->t;
    ws_program *program = t->program;
    const char *name = program->stages[program->phases[WS_STEP].first + part / 2].name,
               *suffix = part % 2 ? "" : "_layers";
    ws_expr values[WS_MAX_VARIABLES];
    /* Temporaries are not used twice, so that any stage can write them. */
    for (int k = 0; k < t->temporary_count; k++) t->temporaries[k].holds = WS_ZERO;
    ws_begin_substep(t->builder, ws_arena_format(&program->arena, "pull_for_%s%s", name, suffix), false);
    for (int v = 0; v < t->forward_count; v++)
        values[v] = s->updates[v] && s->parts[v] == part ? new_adjoint(s, v) : WS_NONE;
    ws_join_substep(t->builder);
    ws_begin_substep(t->builder, ws_arena_format(&program->arena, "undo_%s%s", name, suffix), false);
    for (int v = 0; v < t->forward_count; v++)
        if (values[v] != WS_NONE)
            describe_adjoint(s, v, ws_add_update(t->builder, program->adjoint_of[v], values[v], false));
    add_sums(s, part);
    if (part % 2)
        ws_end_substep(t->builder, 0);
    else
        ws_join_substep(t->builder);
}

static void build(ws_linear_step *s) {
    ws_program *program = s->t->program;
    ws_builder *builder = s->t->builder;
    int parts = 2 * program->phases[WS_STEP].count;
    for (int place = program->phases[WS_STEP].count; place--;) add_tapes(s, place);
    program->phases[WS_IMAGING].first = program->stage_count;
    for (int k = 1; k <= parts && !builder->failed; k++) undo_part(s, (s->first_state + parts - k) % parts);
    program->phases[WS_IMAGING].count = program->stage_count - program->phases[WS_IMAGING].first;
    if (builder->options->subsamples && !builder->failed) ws_build_plain_adjoint(builder);
}

bool ws_transpose_linear_step(ws_transposer *t) {
    ws_program *program = t->program;
    const ws_compile_options *options = t->builder->options;
    if (options->has_segments || options->final_count || options->plain || !program->starts_at_rest ||
        program->scheme.stores_float16 || (options->whole && !options->whole->has_linear_adjoint))
        return false;
    ws_linear_step *s = WS_NEW(&program->arena, ws_linear_step, 1);
    if (!s) return false;
    s->t = t;
    int stencils = program->stencil_count, profiles = program->profile_count;
    if ((program->has_linear_adjoint = ws_analyse_linear_step(s)))
        build(s);
    else
        program->stencil_count = stencils, program->profile_count = profiles;
    program->graph.failed |= s->readings.failed;
    free(s->readings.items);
    return program->has_linear_adjoint;
}

/* The adjoint of a linear step that starts at rest and gives only traces. Nothing outside then sees the
 * adjoint's arrays, so each holds what is cheapest to read: the cotangent of its variable's new value, masked
 * as that is, and times the factor that scales.c finds. Stencils apply to those arrays themselves, and the
 * step has much the shape of the forward one.
 *
 * An array gets its value in the stage that undoes its update, from the arrays of all that read it. So the
 * adjoint of step n finds that step's cotangents, images with them, and leaves those of step n - 1. */
#include "codegen/ir/regions.h"
#include "codegen/passes/adjoint/transposer.h"

#include <stdlib.h>

/* An update's read of an array, and what it hands back. */
typedef struct {
    int reader;
    ws_expr leaf, cotangent;
} reading;

typedef struct {
    ws_transposer *t;
    /* For each variable. A stage has two places, the first for its layers' memory. */
    const ws_update *updates[WS_MAX_VARIABLES];
    int places[WS_MAX_VARIABLES];
    ws_expr scales[WS_MAX_VARIABLES], seeds[WS_MAX_VARIABLES];
    ws_expr loads[WS_MAX_VARIABLES], new_values[WS_MAX_VARIABLES]; /* of the memory that goes first */
    int memory_count;
    WS_VECTOR(reading) readings;
    int first_state; /* place */
} linear_step;

static ws_expr adjoint_load(const ws_transposer *t, int forward) {
    return ws_leaf(t->graph, WS_LOAD, t->program->adjoint_of[forward]);
}

/* The masks around an update's value, around `inner` instead. With WS_NONE, what they enclose. */
static ws_expr with_masks(ws_graph *graph, ws_expr e, ws_expr inner) {
    ws_node node = graph->nodes[e];
    if (node.op == WS_NAMED) return with_masks(graph, node.operand[0], inner);
    if (node.op != WS_WITHIN || node.operand[1] != WS_ZERO) return inner == WS_NONE ? e : inner;
    node.operand[0] = with_masks(graph, node.operand[0], inner);
    return inner == WS_NONE ? node.operand[0] : ws_graph_add(graph, node);
}

static ws_expr settle_choice(ws_rewriter *rewriter, ws_expr e) {
    const ws_variable *variable = rewriter->context;
    ws_node node = rewriter->graph->nodes[e];
    return node.op == WS_EDGE && node.axis == variable->edge_axis && (unsigned)node.index == variable->edges
               ? ws_rewrite(rewriter, node.operand[0])
               : WS_NONE;
}

/* `e` on the cells that have the variable. */
static ws_expr on_own_cells(ws_program *program, int v, ws_expr e) {
    return ws_rewrite_once((ws_rewriter){.graph = &program->graph,
                                         .replace = settle_choice,
                                         .context = &program->variables[v],
                                         .only = WS_BIT(WS_EDGE)},
                           e);
}

/* Whether the rest of its stage reads an edge array, and only its new value. */
static bool can_go_first(const ws_transposer *t, const ws_stage *stage, const ws_update *update) {
    const ws_variable *variable = &t->program->variables[update->variable],
                      *in_whole = ws_variable_in_whole(t, update->variable);
    if (in_whole && !in_whole->goes_first) return false;
    ws_expr old = ws_leaf(t->graph, WS_LOAD, update->variable);
    bool can = variable->role == WS_STATE && variable->edges && t->graph->nodes[update->value].op == WS_NAMED,
         is_read = false;
    for (const ws_update *other = stage->updates; can && other < stage->updates + stage->count; other++) {
        if (other == update) continue;
        ws_expr rest = ws_substitute(t->graph, other->value, &update->value, &(ws_expr){WS_ONE}, 1);
        is_read |= rest != other->value;
        can = !ws_depends_on(t->graph, rest, old);
    }
    return can && is_read;
}

/* False unless each variable has one update at most. */
static bool place_updates(linear_step *s) {
    ws_program *program = s->t->program;
    ws_span step = program->phases[WS_STEP];
    s->first_state = 2 * step.count;
    for (int place = 0; place < step.count; place++) {
        const ws_stage *stage = &program->stages[step.first + place];
        ws_update *updates = WS_NEW(&program->arena, ws_update, stage->count);
        int first = s->memory_count;
        for (int k = 0; updates && k < stage->count; k++) {
            int v = stage->updates[k].variable;
            bool goes_first = can_go_first(s->t, stage, &stage->updates[k]);
            if (s->updates[v]) return false;
            updates[k] = stage->updates[k];
            s->updates[v] = &updates[k];
            s->places[v] = 2 * place + !goes_first;
            if (program->variables[v].role == WS_STATE) s->first_state = ws_min(s->first_state, 2 * place);
            if (!goes_first) continue;
            s->loads[s->memory_count] = ws_leaf(s->t->graph, WS_LOAD, v);
            s->new_values[s->memory_count++] = updates[k].value;
        }
        for (int k = 0; updates && k < stage->count; k++)
            if (s->places[updates[k].variable] % 2)
                updates[k].value = ws_substitute(s->t->graph, updates[k].value, s->new_values + first,
                                                 s->loads + first, s->memory_count - first);
    }
    return !program->arena.failed;
}

static bool keeps_two_levels(const linear_step *s, int v) {
    return s->updates[v] && s->updates[v]->swaps &&
           s->t->program->adjoint_of[s->t->program->variables[v].partner] >= 0;
}

/* Whether the cotangent will be there when the array that was read needs it. */
static bool is_in_time(const linear_step *s, int reader, ws_node read) {
    const ws_variable *variables = s->t->program->variables, *operand = &variables[read.index];
    bool is_temporary = variables[reader].role == WS_TEMPORARY;
    if (operand->role == WS_COEFFICIENT) return !is_temporary;
    if (!s->updates[read.index])
        return operand->partner >= 0 && !ws_is_nearby(&read) && keeps_two_levels(s, reader) &&
               keeps_two_levels(s, operand->partner) && s->places[reader] == s->places[operand->partner];
    /* A temporary lasts for one step. Those before all state are undone first, and so in the next. */
    return s->places[read.index] < s->places[reader] ||
           (operand->role == WS_STATE && (!is_temporary || s->places[reader] < s->first_state));
}

/* Lists the update's reads of coefficients, or those of other arrays. False if one cannot be undone. */
static bool list_readings(linear_step *s, int v, ws_expr value, bool of_coefficients) {
    ws_transposer *t = s->t;
    ws_seed seed = {on_own_cells(t->program, v, with_masks(t->graph, value, WS_NONE)), s->seeds[v],
                    ws_guard_of(t->builder, &t->program->variables[v])};
    int count;
    ws_partial *partials = ws_reverse(t->graph, &seed, 1, WS_BIT(WS_LOAD) | WS_BIT(WS_STENCIL), &count);
    bool ok = true;
    for (int k = 0; ok && k < count; k++) {
        ws_node read = t->graph->nodes[partials[k].leaf];
        if (t->program->adjoint_of[read.index] < 0 ||
            (t->program->variables[read.index].role == WS_COEFFICIENT) != of_coefficients)
            continue;
        ws_expr cotangent = partials[k].derivative;
        ok = is_in_time(s, v, read) &&
             (of_coefficients ? !ws_is_nearby(&read) : !ws_reads_forward_state(t, cotangent));
        if (s->scales[v] != WS_ONE)
            cotangent = ws_substitute(t->graph, cotangent, &s->scales[v], &(ws_expr){WS_ONE}, 1);
        WS_APPEND(&s->readings, (reading){v, partials[k].leaf, cotangent});
    }
    free(partials);
    return ok;
}

/* Points must touch an array as the step finds it, or as it leaves it. */
static bool suits_points(const linear_step *s, int v) {
    const ws_variable *variable = &s->t->program->variables[v];
    if (variable->sampled_before < 0 && !variable->injected) return true;
    return s->updates[v] && s->places[v] % 2 &&
           (variable->role == WS_STATE || (s->places[v] < s->first_state && !variable->injected));
}

static bool analyse(linear_step *s) {
    if (!ws_keeps_rest(s->t->program) || !place_updates(s)) return false;
    ws_choose_scales(s->t, s->updates, s->scales);
    for (int v = 0; v < s->t->forward_count; v++) {
        if (!suits_points(s, v)) return false;
        if (!s->updates[v]) continue;
        ws_expr value = s->updates[v]->value, adjoint = adjoint_load(s->t, v);
        /* Periodic images lie on masked cells. */
        s->seeds[v] = ws_is_periodic(s->t->program) ? with_masks(s->t->graph, value, adjoint) : adjoint;
        if (!list_readings(s, v, value, true) ||
            !list_readings(s, v, ws_fold_profiles(s->t->builder, value), false))
            return false;
    }
    return true;
}

#define EACH_READING(r, s)                                                                                   \
    for (reading *r = (s)->readings.items; r < (s)->readings.items + (s)->readings.count; r++)

static int operand_of(const linear_step *s, const reading *r) { return s->t->graph->nodes[r->leaf].index; }

/* Gives the cotangents by coefficients their tapes. Those are written by the stages as they were. */
static void add_tapes(linear_step *s, int place) {
    ws_transposer *t = s->t;
    ws_expr loads[WS_MAX_VARIABLES], new_values[WS_MAX_VARIABLES];
    int count = 0;
    for (int k = 0; k < s->memory_count; k++)
        if (s->places[t->graph->nodes[s->loads[k]].index] == 2 * place)
            loads[count] = s->loads[k], new_values[count++] = s->new_values[k];
    if (!ws_begin_taping(t, &t->program->stages[t->program->phases[WS_TAPING].first + place])) return;
    for (int pass = 0; pass < 2; pass++) EACH_READING(r, s) {
            if (s->places[r->reader] / 2 != place ||
                t->program->variables[operand_of(s, r)].role != WS_COEFFICIENT)
                continue;
            if (pass == 0 && s->places[r->reader] % 2)
                r->cotangent = ws_substitute(t->graph, r->cotangent, loads, new_values, count);
            if (pass == 0) ws_announce_cotangent(t, r->cotangent);
            if (pass == 1) r->cotangent = ws_with_tapes(t, r->cotangent);
        }
}

/* What the operand gains if its stencil can apply to the reader's own array, and else WS_NONE. */
static ws_expr read_in_place(linear_step *s, const reading *r) {
    ws_transposer *t = s->t;
    ws_node read = t->graph->nodes[r->leaf];
    const ws_variable *reader = &t->program->variables[r->reader],
                      *operand = &t->program->variables[read.index];
    ws_cotangent parts = ws_split_cotangent(t, read, r->cotangent);
    ws_zone where = parts.where;
    bool same_cells = reader->edges == where.edges && (!where.edges || reader->edge_axis == where.axis);
    /* A layer's memory is 0 on the cells beside the middle. */
    bool is_cut_anyway = !reader->edges && read.op == WS_STENCIL && operand->role == WS_STATE &&
                         operand->edges == where.edges && operand->edge_axis == where.axis &&
                         where.edges == ws_layer_edges(t->program, where.axis);
    if (parts.value != s->seeds[r->reader] || !(same_cells || is_cut_anyway) ||
        (s->places[r->reader] == s->places[read.index] && !keeps_two_levels(s, r->reader)))
        return WS_NONE;
    return ws_transpose_read(t, read, parts, t->program->adjoint_of[r->reader]);
}

/* What a variable gains from all that take one stencil of it. Whole arrays are summed first, and then read
 * once. */
static ws_expr gain_from_leaf(linear_step *s, ws_expr leaf) {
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
static ws_expr one_step_later(const linear_step *s, const reading *r) {
    ws_expr now = adjoint_load(s->t, r->reader),
            later = adjoint_load(s->t, s->t->program->variables[r->reader].partner);
    return ws_substitute(s->t->graph, r->cotangent, &now, &later, 1);
}

static bool is_first_of_leaf(const linear_step *s, const reading *own) {
    const reading *r = s->readings.items;
    while (r->leaf != own->leaf) r++;
    return r == own;
}

/* It adds the updates of the temporaries that it reads to the substep. */
static ws_expr new_adjoint(linear_step *s, int v) {
    ws_graph *graph = s->t->graph;
    const ws_variable *variable = &s->t->program->variables[v];
    ws_expr kept = WS_ZERO, gained = WS_ZERO;
    EACH_READING(r, s) {
        ws_node read = graph->nodes[r->leaf];
        if (read.index != v && read.index != variable->partner) continue;
        if (ws_is_nearby(&read)) {
            if (is_first_of_leaf(s, r)) gained = ws_add_on_edges(graph, gained, gain_from_leaf(s, r->leaf));
            continue;
        }
        ws_expr *sum = r->reader == v ? &kept : &gained;
        *sum = ws_add_on_edges(graph, *sum, read.index == v ? r->cotangent : one_step_later(s, r));
    }
    ws_expr sum = ws_add(graph, kept, ws_mul(graph, s->scales[v], gained));
    return with_masks(graph, s->updates[v]->value, on_own_cells(s->t->program, v, sum));
}

static void add_sums(linear_step *s, int place) {
    ws_transposer *t = s->t;
    for (int c = 0; c < t->forward_count; c++) {
        ws_expr sum = WS_ZERO;
        if (t->program->variables[c].role != WS_COEFFICIENT) continue;
        EACH_READING(r, s)
        if (operand_of(s, r) == c && s->places[r->reader] == place)
            sum = ws_add_on_edges(t->graph, sum, r->cotangent);
        if (sum != WS_ZERO)
            ws_add_update(t->builder, t->program->adjoint_of[c],
                          ws_add_on_edges(t->graph, adjoint_load(t, c), sum), false);
    }
}

static void describe_adjoint(linear_step *s, int v, ws_update *update) {
    ws_program *program = s->t->program;
    ws_variable *forward = &program->variables[v], *adjoint = &program->variables[update->variable];
    forward->has_scaled_adjoint = s->scales[v] != WS_ONE;
    forward->goes_first = s->places[v] % 2 == 0;
    ws_node scale = program->graph.nodes[s->scales[v]];
    adjoint->injected = update->takes_sources = forward->sampled_before >= 0;
    if (forward->injected) adjoint->sampled_before = program->stage_count - program->phases[WS_IMAGING].first;
    if ((update->swaps = keeps_two_levels(s, v))) {
        adjoint->partner = program->adjoint_of[forward->partner];
        program->variables[adjoint->partner].partner = update->variable;
    }
    adjoint->mask = with_masks(&program->graph, s->updates[v]->value, WS_ONE);
    if (scale.op != WS_LOAD) return;
    adjoint->scaled_by = scale.index;
    if (program->adjoint_of[scale.index] >= 0)
        program->variables[program->adjoint_of[scale.index]].scaled_by = scale.index;
}

static void undo_place(linear_step *s, int place) {
    ws_transposer *t = s->t;
    ws_program *program = t->program;
    const char *name = program->stages[program->phases[WS_STEP].first + place / 2].name,
               *part = place % 2 ? "" : "_layers";
    ws_expr values[WS_MAX_VARIABLES];
    /* Temporaries are not used twice, so that any stage can write them. */
    for (int k = 0; k < t->temporary_count; k++) t->temporaries[k].holds = WS_ZERO;
    ws_begin_substep(t->builder, ws_arena_format(&program->arena, "pull_for_%s%s", name, part), false);
    for (int v = 0; v < t->forward_count; v++)
        values[v] = s->updates[v] && s->places[v] == place ? new_adjoint(s, v) : WS_NONE;
    ws_join_substep(t->builder);
    ws_begin_substep(t->builder, ws_arena_format(&program->arena, "undo_%s%s", name, part), false);
    for (int v = 0; v < t->forward_count; v++)
        if (values[v] != WS_NONE)
            describe_adjoint(s, v, ws_add_update(t->builder, program->adjoint_of[v], values[v], false));
    add_sums(s, place);
    if (place % 2)
        ws_end_substep(t->builder, 0);
    else
        ws_join_substep(t->builder);
}

bool ws_transpose_linear_step(ws_transposer *t) {
    ws_program *program = t->program;
    const ws_compile_options *options = t->builder->options;
    if (options->has_segments || options->final_count || options->plain || !program->starts_at_rest ||
        program->scheme.stores_float16 || (options->whole && !options->whole->has_linear_adjoint))
        return false;
    linear_step *s = WS_NEW(&program->arena, linear_step, 1);
    if (!s) return false;
    s->t = t;
    int stencils = program->stencil_count, profiles = program->profile_count;
    bool can = program->has_linear_adjoint = analyse(s);
    if (!can) program->stencil_count = stencils, program->profile_count = profiles;
    int places = 2 * program->phases[WS_STEP].count;
    for (int place = places / 2 - 1; can && place >= 0; place--) add_tapes(s, place);
    if (can) program->phases[WS_IMAGING].first = program->stage_count;
    for (int k = 1; can && k <= places && !t->builder->failed; k++)
        undo_place(s, (s->first_state + places - k) % places);
    if (can) program->phases[WS_IMAGING].count = program->stage_count - program->phases[WS_IMAGING].first;
    if (can && options->subsamples && !t->builder->failed) ws_build_plain_adjoint(t->builder);
    program->graph.failed |= s->readings.failed;
    free(s->readings.items);
    return can;
}

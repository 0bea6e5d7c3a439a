/* Finds what each update of a step hands back to the arrays that it reads, and whether linear.c can use that.
 */
#include "codegen/passes/adjoint/linear.h"

#include <stdlib.h>

ws_expr ws_with_masks(ws_graph *graph, ws_expr e, ws_expr inner) {
    ws_node node = graph->nodes[e];
    if (node.op == WS_NAMED) return ws_with_masks(graph, node.operand[0], inner);
    if (node.op != WS_WITHIN || node.operand[1] != WS_ZERO) return inner == WS_NONE ? e : inner;
    node.operand[0] = ws_with_masks(graph, node.operand[0], inner);
    return inner == WS_NONE ? node.operand[0] : ws_graph_add(graph, node);
}

static ws_expr settle_choice(ws_rewriter *rewriter, ws_expr e) {
    const ws_variable *variable = rewriter->context;
    ws_node node = rewriter->graph->nodes[e];
    return node.op == WS_EDGE && node.axis == variable->edge_axis && (unsigned)node.index == variable->edges
               ? ws_rewrite(rewriter, node.operand[0])
               : WS_NONE;
}

ws_expr ws_on_own_cells(ws_program *program, int v, ws_expr e) {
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
static bool place_updates(ws_linear_step *s) {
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
            s->parts[v] = 2 * place + !goes_first;
            if (program->variables[v].role == WS_STATE) s->first_state = ws_min(s->first_state, 2 * place);
            if (!goes_first) continue;
            s->loads[s->memory_count] = ws_leaf(s->t->graph, WS_LOAD, v);
            s->new_values[s->memory_count++] = updates[k].value;
        }
        s->memory_of[place] = (ws_span){first, s->memory_count - first};
        for (int k = 0; updates && k < stage->count; k++)
            if (s->parts[updates[k].variable] % 2)
                updates[k].value = ws_substitute(s->t->graph, updates[k].value, s->new_values + first,
                                                 s->loads + first, s->memory_of[place].count);
    }
    return !program->arena.failed;
}

bool ws_keeps_two_levels(const ws_linear_step *s, int v) {
    return s->updates[v] && s->updates[v]->swaps &&
           s->t->program->adjoint_of[s->t->program->variables[v].partner] >= 0;
}

/* Whether the cotangent will be there when the array that was read needs it. */
static bool is_in_time(const ws_linear_step *s, int reader, ws_node read) {
    const ws_variable *variables = s->t->program->variables, *operand = &variables[read.index];
    bool is_temporary = variables[reader].role == WS_TEMPORARY;
    if (operand->role == WS_COEFFICIENT) return !is_temporary;
    if (!s->updates[read.index])
        return operand->partner >= 0 && !ws_is_nearby(&read) && ws_keeps_two_levels(s, reader) &&
               ws_keeps_two_levels(s, operand->partner) && s->parts[reader] == s->parts[operand->partner];
    /* A temporary lasts for one step. Those before all state are undone first, and so in the next. */
    return s->parts[read.index] < s->parts[reader] ||
           (operand->role == WS_STATE && (!is_temporary || s->parts[reader] < s->first_state));
}

/* Lists the update's reads of coefficients, or those of other arrays. False if one cannot be undone. */
static bool list_readings(ws_linear_step *s, int v, ws_expr value, bool of_coefficients) {
    ws_transposer *t = s->t;
    ws_seed seed = {ws_on_own_cells(t->program, v, ws_with_masks(t->graph, value, WS_NONE)), s->seeds[v],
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
        bool keeps_factor = s->scales[v] != WS_ONE && !ws_depends_on(t->graph, cotangent, s->scales[v]);
        if (s->scales[v] != WS_ONE)
            cotangent = ws_substitute(t->graph, cotangent, &s->scales[v], &(ws_expr){WS_ONE}, 1);
        WS_APPEND(&s->readings, (ws_reading){v, partials[k].leaf, cotangent, keeps_factor});
    }
    free(partials);
    return ok;
}

/* Points must touch an array as the step finds it, or as it leaves it. */
static bool suits_points(const ws_linear_step *s, int v) {
    const ws_variable *variable = &s->t->program->variables[v];
    if (variable->sampled_before < 0 && !variable->injected) return true;
    return s->updates[v] && s->parts[v] % 2 &&
           (variable->role == WS_STATE || (s->parts[v] < s->first_state && !variable->injected));
}

bool ws_analyse_linear_step(ws_linear_step *s) {
    if (!ws_keeps_rest(s->t->program) || !place_updates(s)) return false;
    ws_choose_scales(s->t, s->updates, s->scales);
    for (int v = 0; v < s->t->forward_count; v++) {
        if (!suits_points(s, v)) return false;
        if (!s->updates[v]) continue;
        ws_expr value = s->updates[v]->value, adjoint = ws_adjoint_load(s->t, v);
        /* Periodic images lie on masked cells. */
        s->seeds[v] = ws_is_periodic(s->t->program) ? ws_with_masks(s->t->graph, value, adjoint) : adjoint;
        if (!list_readings(s, v, value, true) ||
            !list_readings(s, v, ws_fold_profiles(s->t->builder, value), false))
            return false;
    }
    return true;
}

/* Gives a program the arrays of its adjoint, and chooses how its stages are built. */
#include "codegen/passes/adjoint/transposer.h"

#include <stdlib.h>
#include <string.h>

bool ws_has_derivative(ws_builder *builder, ws_expr e) {
    int count;
    bool found = false;
    ws_partial *partials =
        ws_reverse(builder->graph, &(ws_seed){e, WS_ONE, WS_NONE}, 1, WS_BIT(WS_MATERIAL), &count);
    for (int k = 0; k < count; k++)
        found |= builder->options->differentiated[builder->graph->nodes[partials[k].leaf].index];
    free(partials);
    return found;
}

bool ws_reads_variable(ws_graph *graph, ws_expr e, int variable, bool only_nearby) {
    int count;
    bool found = false;
    ws_expr *order = ws_graph_order(graph, &e, 1, &count);
    for (int n = 0; n < count; n++) {
        const ws_node *node = &graph->nodes[order[n]];
        found |= node->index == variable && (ws_is_nearby(node) || (node->op == WS_LOAD && !only_nearby));
    }
    free(order);
    return found;
}

const ws_variable *ws_variable_in_whole(const ws_transposer *t, int v) {
    const ws_program *whole = t->builder->options->whole;
    for (int k = 0; whole && k < whole->variable_count; k++)
        if (strcmp(whole->variables[k].name, t->program->variables[v].name) == 0) return &whole->variables[k];
    return NULL;
}

/* A subdomain has no side that the whole lacks, so it can do what that does. */
static void check_against_whole(const ws_transposer *t) {
    const ws_program *whole = t->builder->options->whole;
    bool agrees = !whole || whole->has_linear_adjoint == t->program->has_linear_adjoint;
    for (int v = 0; v < t->forward_count; v++) {
        const ws_variable *own = &t->program->variables[v], *other = ws_variable_in_whole(t, v);
        agrees &= !other || (own->has_scaled_adjoint == other->has_scaled_adjoint &&
                             own->goes_first == other->goes_first);
    }
    if (!agrees)
        ws_build_error(t->builder, t->builder->place,
                       "the adjoint of these equations differs between subdomains; split by shots instead");
}

/* A coefficient's adjoint is the gradient by it, summed over the steps. */
static void add_adjoints(ws_transposer *t) {
    ws_program *program = t->program;
    for (int v = 0; v < t->forward_count; v++) {
        const ws_variable *forward = &program->variables[v];
        bool used = forward->role == WS_COEFFICIENT ? ws_has_derivative(t->builder, forward->definition)
                                                    : !program->variables[v].is_scratch;
        int a = program->adjoint_of[v] =
            used ? ws_add_variable(t->builder, forward->name, "_bar",
                                   forward->role == WS_TEMPORARY ? WS_TEMPORARY : WS_STATE, forward->position)
                 : -1;
        if (a < 0) continue;
        program->variables[a].adjoint = true;
        program->variables[a].is_sum = forward->role == WS_COEFFICIENT;
        program->variables[a].edge_axis = forward->edge_axis;
        program->variables[a].edges = forward->edges;
    }
}

bool ws_take_slot(ws_transposer *t, ws_role role, ws_expr value, ws_zone where, int *variable) {
    ws_slot *slots = role == WS_TAPE ? t->tapes : t->temporaries;
    int *count = role == WS_TAPE ? &t->tape_count : &t->temporary_count, free_slot = -1;
    for (int k = 0; k < *count; k++) {
        const ws_variable *v = &t->program->variables[ *variable = slots[k].variable];
        bool same_zone = v->edges == where.edges && (!v->edges || v->edge_axis == where.axis);
        if (slots[k].holds == value && (same_zone || !v->edges)) return false;
        if (slots[k].holds == WS_NONE && same_zone && free_slot < 0) free_slot = k;
    }
    if (free_slot < 0) {
        free_slot = ws_next_index(t->builder, count, WS_MAX_VARIABLES, "arrays");
        slots[free_slot].variable =
            ws_add_variable(t->builder, role == WS_TAPE ? "tape" : "pull", "", role, 0);
        ws_variable *v = &t->program->variables[slots[free_slot].variable];
        v->adjoint = role != WS_TAPE;
        v->edge_axis = where.edges ? where.axis : 0;
        v->edges = where.edges;
    }
    slots[free_slot].holds = value;
    *variable = slots[free_slot].variable;
    return true;
}

void ws_build_adjoint(ws_builder *builder) {
    ws_program *program = builder->program;
    ws_transposer *t = WS_NEW(&program->arena, ws_transposer, 1);
    if (!t) return;
    t->builder = builder;
    t->program = program;
    t->graph = builder->graph;
    t->forward_count = program->variable_count;
    add_adjoints(t);
    ws_span step = program->phases[WS_STEP];
    program->phases[WS_TAPING] = (ws_span){program->stage_count, step.count};
    for (int k = 0; k < step.count; k++)
        program->stages[ws_next_index(builder, &program->stage_count, WS_MAX_STAGES, "stages")] =
            program->stages[step.first + k];
    if (!builder->failed && !ws_transpose_linear_step(t)) ws_transpose_stages(t);
    check_against_whole(t);
    ws_memo_free(&t->reads);
    ws_memo_free(&t->factors);
    ws_memo_free(&t->parts);
    ws_memo_free(&t->whole);
}

/* Turns expressions into a formula. */
#include "codegen/ir/formula.h"

#include <stdlib.h>

typedef struct {
    ws_instruction *code;
    int count, register_count, free_count;
    int *register_of, *uses, *free_list;
    bool *is_root, *is_short;
} assembler;

static int take_register(assembler *a) {
    return a->free_count ? a->free_list[--a->free_count] : a->register_count++;
}

static ws_expr unnamed(const ws_graph *graph, ws_expr e) {
    while (graph->nodes[e].op == WS_NAMED) e = graph->nodes[e].operand[0];
    return e;
}

static bool is_same_everywhere(const ws_graph *graph, ws_expr e) {
    const uint64_t arithmetic = WS_BIT(WS_FMA + 1) - WS_BIT(WS_NEG);
    return !ws_contains(graph, e,
                        ~(arithmetic | WS_BIT(WS_CONSTANT) | WS_BIT(WS_WEIGHT) | WS_BIT(WS_DT) |
                          WS_BIT(WS_PARAMETER) | WS_BIT(WS_UNIFORM) | WS_BIT(WS_NAMED)));
}

static void release_operands(assembler *a, const ws_graph *graph, ws_expr e, bool short_ones) {
    for (int k = 0; k < ws_op_arity(graph->nodes[e].op); k++) {
        ws_expr operand = unnamed(graph, graph->nodes[e].operand[k]);
        if (a->is_short[operand] == short_ones && --a->uses[operand] == 0)
            a->free_list[a->free_count++] = a->register_of[operand];
    }
}

static void assemble(assembler *a, const ws_graph *graph, ws_expr e) {
    const ws_node *node = &graph->nodes[e];
    a->is_short[e] = !a->is_root[e] && is_same_everywhere(graph, e);
    ws_instruction step = {.node = *node, .short_result = a->is_short[e]};
    bool is_choice = node->op == WS_EDGE || node->op == WS_WITHIN;
    if (is_choice) {
        int condition = take_register(a);
        a->code[a->count++] = (ws_instruction){.node = *node, .result = condition};
        a->free_list[a->free_count++] = condition;
        step.node = (ws_node){.op = WS_WHERE, .operand = {condition}};
    }
    for (int k = 0; k < ws_op_arity(node->op); k++) {
        ws_expr operand = unnamed(graph, node->operand[k]);
        step.node.operand[is_choice + k] = a->register_of[operand];
        step.short_operand[is_choice + k] = a->is_short[operand];
    }
    /* Every run reads a short operand again, so the result must not take its place. */
    release_operands(a, graph, e, false);
    step.result = a->register_of[e] = take_register(a);
    release_operands(a, graph, e, true);
    a->code[a->count++] = step;
}

bool ws_flatten(ws_graph *graph, const ws_expr *roots, int count, ws_arena *arena, ws_formula *formula) {
    int nodes;
    ws_expr *order = ws_graph_order(graph, roots, count, &nodes);
    ws_arena scratch = {0};
    assembler a = {.code = WS_NEW(arena, ws_instruction, 2 * nodes),
                   .register_of = WS_NEW(&scratch, int, graph->count),
                   .uses = WS_NEW(&scratch, int, graph->count),
                   .free_list = WS_NEW(&scratch, int, nodes + 2),
                   .is_root = WS_NEW(&scratch, bool, graph->count),
                   .is_short = WS_NEW(&scratch, bool, graph->count)};
    int *results = WS_NEW(arena, int, count);
    bool ok = order && a.code && results && !scratch.failed;
    for (int k = 0; ok && k < count; k++) {
        a.uses[unnamed(graph, roots[k])]++;
        a.is_root[unnamed(graph, roots[k])] = true;
    }
    for (int n = 0; ok && n < nodes; n++)
        for (int k = 0; graph->nodes[order[n]].op != WS_NAMED && k < ws_op_arity(graph->nodes[order[n]].op);
             k++)
            a.uses[unnamed(graph, graph->nodes[order[n]].operand[k])]++;
    for (int n = 0; ok && n < nodes; n++)
        if (graph->nodes[order[n]].op != WS_NAMED) assemble(&a, graph, order[n]);
    for (int k = 0; ok && k < count; k++) results[k] = a.register_of[unnamed(graph, roots[k])];
    *formula = (ws_formula){
        .code = a.code, .results = results, .count = a.count, .register_count = ws_max(a.register_count, 1)};
    free(order);
    ws_arena_free(&scratch);
    return ok;
}

#include "runtime/plan/flatten.h"

#include <stdlib.h>

typedef struct {
    ws_instruction *code;
    int count, register_count, free_count;
    int *register_of, *uses, *free_list;
} assembler;

static int take_register(assembler *a) {
    return a->free_count ? a->free_list[--a->free_count] : a->register_count++;
}

static ws_expr unnamed(const ws_graph *graph, ws_expr e) {
    while (graph->nodes[e].op == WS_NAMED) e = graph->nodes[e].operand[0];
    return e;
}

static void assemble(assembler *a, const ws_graph *graph, ws_expr e) {
    ws_node node = graph->nodes[e];
    int arity = ws_op_arity(node.op), condition = -1;
    if (node.op == WS_EDGE || node.op == WS_WITHIN) {
        condition = take_register(a);
        a->code[a->count++] = (ws_instruction){node, condition};
        a->free_list[a->free_count++] = condition;
    }
    for (int k = 0; k < arity; k++) {
        ws_expr operand = unnamed(graph, node.operand[k]);
        node.operand[k] = a->register_of[operand];
        if (--a->uses[operand] == 0) a->free_list[a->free_count++] = a->register_of[operand];
    }
    if (condition >= 0)
        node = (ws_node){.op = WS_WHERE, .operand = {condition, node.operand[0], node.operand[1]}};
    a->code[a->count++] = (ws_instruction){node, a->register_of[e] = take_register(a)};
}

bool ws_flatten(ws_graph *graph, const ws_expr *roots, int count, ws_arena *arena, ws_formula *formula) {
    int nodes;
    ws_expr *order = ws_graph_order(graph, roots, count, &nodes);
    ws_arena scratch = {0};
    assembler a = {.code = WS_NEW(arena, ws_instruction, 2 * nodes),
                   .register_of = WS_NEW(&scratch, int, graph->count),
                   .uses = WS_NEW(&scratch, int, graph->count),
                   .free_list = WS_NEW(&scratch, int, nodes + 2)};
    int *results = WS_NEW(arena, int, count);
    bool ok = order && a.code && results && !scratch.failed;
    for (int k = 0; ok && k < count; k++) a.uses[unnamed(graph, roots[k])]++;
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

#include "codegen/ir/update_groups.h"

#include "codegen/ir/algebra.h"
#include "codegen/ir/regions.h"

#include <stdlib.h>

static int root_of(int *group, int k) {
    while (group[k] != k) k = group[k] = group[group[k]];
    return k;
}

static void join(int *group, int from, int to) {
    int root = root_of(group, to);
    group[root_of(group, from)] = root;
}

static void group_updates(ws_graph *graph, const ws_update *updates, int count, int least_depth, int *group) {
    ws_memo owner = {0};
    for (int k = 0; k < count; k++) {
        group[k] = k;
        int nodes;
        ws_expr *order = ws_graph_order(graph, &updates[k].code, 1, &nodes);
        for (int n = 0; n < nodes; n++) {
            if (graph->nodes[order[n]].depth < least_depth || !ws_contains(graph, order[n], WS_BIT(WS_LOAD)))
                continue;
            int other = ws_memo_get(&owner, order[n]);
            if (other >= 0) join(group, other, k);
            ws_memo_set(&owner, graph, order[n], k);
        }
        free(order);
    }
    for (int k = 0; k < count; k++) group[k] = root_of(group, k);
    ws_memo_free(&owner);
}

void ws_group_updates(ws_graph *graph, const ws_update *updates, int count, int *group) {
    group_updates(graph, updates, count, 1, group);
}

/* An update that reads what another overwrites must see the old value, so they stay together. */
static void join_readers_to_writers(ws_program *program, const ws_stage *stage, int *writer, int *group) {
    for (int v = 0; v < program->variable_count; v++) writer[v] = -1;
    for (int k = 0; k < stage->count; k++) writer[ws_target_of(program, &stage->updates[k])] = k;
    for (int k = 0; k < stage->count; k++) {
        int nodes;
        ws_expr *order = ws_graph_order(&program->graph, &stage->updates[k].code, 1, &nodes);
        for (int n = 0; n < nodes; n++) {
            const ws_node *node = &program->graph.nodes[order[n]];
            if (node->op == WS_LOAD && writer[node->index] >= 0) join(group, writer[node->index], k);
        }
        free(order);
    }
}

static int rows_read(ws_program *program, const ws_update *updates, int count) {
    int rows = 0;
    for (int v = 0; v < program->variable_count; v++) {
        if (program->variables[v].edges) continue;
        ws_reach reach = ws_reach_of(program, updates, count, v);
        if (reach.any) rows += reach.high[0] - reach.low[0] + 1;
    }
    return rows;
}

int ws_split_stage(ws_program *program, const ws_stage *stage, int most_rows, ws_arena *arena,
                   ws_stage *parts) {
    int *group = WS_NEW(arena, int, stage->count), *writer = WS_NEW(arena, int, program->variable_count);
    bool *taken = WS_NEW(arena, bool, stage->count);
    ws_update *sorted = WS_NEW(arena, ws_update, stage->count);
    if (arena->failed) return 0;
    group_updates(&program->graph, stage->updates, stage->count, most_rows ? 1 : 2, group);
    join_readers_to_writers(program, stage, writer, group);
    int count = 0;
    for (int first = 0; first < stage->count; first++) {
        int root = root_of(group, first), size = 0;
        if (taken[root]) continue;
        taken[root] = true;
        for (int k = first; k < stage->count; k++)
            if (root_of(group, k) == root) sorted[size++] = stage->updates[k];
        ws_stage *last = count ? &parts[count - 1] : NULL;
        if (last && most_rows && rows_read(program, last->updates, last->count + size) <= most_rows)
            last->count += size;
        else
            parts[count++] = (ws_stage){stage->name, sorted, size, stage->source_time};
        sorted += size;
    }
    return count;
}

#include "codegen/ir/map.h"

#include "codegen/ir/algebra.h"
#include "codegen/support/vector.h"

#include <string.h>

typedef WS_VECTOR(ws_map_access) access_list;

static ws_expr number_read(ws_rewriter *rewriter, ws_expr e) {
    access_list *reads = rewriter->context;
    ws_node node = rewriter->graph->nodes[e];
    ws_map_access read = {.offset = {node.offset[0], node.offset[1], node.offset[2]}};
    if (node.op == WS_MATERIAL) {
        read.operand = WS_MAP_MATERIALS + node.index;
    } else if (node.op == WS_COORDINATE) {
        read.operand = WS_MAP_COORDINATES + node.axis;
    } else if (node.op == WS_UNKNOWN) {
        read.operand = node.index < WS_FIRST_COTANGENT ? WS_MAP_INPUTS : WS_MAP_COTANGENTS;
        read.component = node.index % WS_FIRST_COTANGENT;
    } else if (node.op == WS_PARAMETER) {
        read.component = 1 + node.index;
    } else if (node.op != WS_DT) {
        return WS_NONE;
    }
    WS_APPEND(reads, read);
    return ws_leaf(rewriter->graph, read.operand == WS_MAP_NUMBERS ? WS_UNIFORM : WS_LOAD, reads->count - 1);
}

bool ws_make_map(ws_graph *graph, const ws_expr *values, const ws_map_access *targets, int count,
                 ws_arena *arena, ws_map *map) {
    access_list reads = {0};
    ws_rewriter rewriter = {.graph = graph, .replace = number_read, .context = &reads, .keep_bits = true};
    ws_expr *roots = WS_NEW(arena, ws_expr, count);
    for (int k = 0; roots && k < count; k++) roots[k] = ws_rewrite(&rewriter, values[k]);
    ws_map_access *accesses = WS_NEW(arena, ws_map_access, reads.count + count);
    bool ok = roots && accesses && !reads.failed && ws_flatten(graph, roots, count, arena, &map->formula);
    for (int k = 0; ok && k < reads.count + count; k++)
        accesses[k] = k < reads.count ? reads.items[k] : targets[k - reads.count];
    if (ok)
        map->info =
            (ws_map_info){accesses, accesses + reads.count, reads.count, count, map->formula.register_count};
    ws_memo_free(&rewriter.done);
    free(reads.items);
    return ok;
}

static void copy_read(void *spans, const ws_node *leaf, int count, double *values) {
    memcpy(values, (double *)spans + (size_t)leaf->index * WS_SPAN, (size_t)count * sizeof *values);
}

void ws_interpret_map(const ws_map *map, double *spans, int count) {
    double *results = spans + (size_t)map->info.read_count * WS_SPAN;
    double *registers = results + (size_t)map->info.write_count * WS_SPAN;
    ws_run_formula(&map->formula, registers, count, copy_read, spans);
    for (int k = 0; k < map->info.write_count; k++)
        memcpy(results + (size_t)k * WS_SPAN, ws_formula_result(&map->formula, registers, k),
               (size_t)count * sizeof *results);
}

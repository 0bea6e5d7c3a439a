#include "codegen/analysis/cost.h"

#include "codegen/ir/regions.h"

#include <stdlib.h>

static int flops_of(ws_op op) { return op == WS_FMA ? 2 : op > WS_NEG && op < WS_FMA; }

/* An axis too short to have a middle counts whole. */
static ws_region middle_of(const ws_program *program) {
    ws_region region = WS_WHOLE_BOX;
    for (int axis = 0; axis < WS_AXES; axis++)
        if (ws_segments_present(&program->extents[axis]) & WS_MIDDLE) region.segments[axis] = WS_MIDDLE;
    return region;
}

static int bytes_of(const ws_program *program, int variable) {
    return program->variables[variable].is_float16 ? 2 : (int)ws_type_size(program->scheme.type);
}

ws_cost ws_stage_cost(ws_program *program, const ws_stage *stage) {
    ws_arena arena = {0};
    ws_update *updates = WS_NEW(&arena, ws_update, stage->count);
    bool read[WS_MAX_VARIABLES] = {0};
    uint64_t planes[WS_MAX_VARIABLES] = {0};
    program->graph.failed |= arena.failed;
    ws_cost cost = {.writes =
                        arena.failed ? 0 : ws_specialise_stage(program, stage, middle_of(program), updates)};
    for (int k = 0; k < cost.writes; k++) cost.bytes += bytes_of(program, updates[k].variable);
    cost.plane_bytes = cost.bytes;
    int count = 0;
    ws_expr *order = cost.writes ? ws_order_of_updates(&program->graph, updates, cost.writes, &count) : NULL;
    for (int n = 0; order && n < count; n++) {
        const ws_node *node = &program->graph.nodes[order[n]];
        cost.flops += flops_of(node->op);
        if (node->op != WS_LOAD) continue;
        uint64_t plane = UINT64_C(1) << (node->offset[0] & 63);
        cost.plane_bytes += planes[node->index] & plane ? 0 : bytes_of(program, node->index);
        planes[node->index] |= plane;
        if (read[node->index]) continue;
        read[node->index] = true;
        cost.reads++;
        cost.bytes += bytes_of(program, node->index);
    }
    free(order);
    ws_arena_free(&arena);
    return cost;
}

ws_cost ws_phase_cost(ws_program *program, ws_phase phase) {
    ws_cost sum = {0};
    for (int s = 0; s < program->phases[phase].count; s++) {
        ws_cost cost = ws_stage_cost(program, &program->stages[program->phases[phase].first + s]);
        sum = (ws_cost){sum.flops + cost.flops, sum.reads + cost.reads, sum.writes + cost.writes,
                        sum.bytes + cost.bytes, sum.plane_bytes + cost.plane_bytes};
    }
    return sum;
}

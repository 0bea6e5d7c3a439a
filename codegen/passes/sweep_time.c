/* Estimates what a stage costs a GPU. It is bound either by the values that it moves to and from memory, or
 * by its loads: each holds registers until the slowest is back, even if a cache serves it. */
#include "codegen/ir/queues.h"
#include "codegen/ir/regions.h"
#include "codegen/passes/fusion.h"

#include <math.h>
#include <stdlib.h>

/* Against a value from memory, as measured on an H200. A load from another plane misses the nearest cache. */
static const double LOAD = 0.22, OTHER_PLANE = 0.33, OPERATION = 0.016, LAUNCH = 0.3;
/* A walk loses some of what its neighbours would have left in the cache. Without one, a thread is started for
 * each row, and nothing is requested in advance. */
static const double WALKING = 1.2, START = 2;
/* Of an axis. It is not the grid's own, so that grids of all sizes share their kernels. */
static const double SHARE_OF_EDGES = 0.15;
/* In a larger stage, the compiler keeps more for a walk than a thread has registers for. */
enum { MOST_NODES_TO_WALK = 440, LANES = 4 };

/* Counts the one or two vectors that hold the cells, unless they are counted. */
static int count_vectors(ws_graph *graph, ws_node load, ws_memo *seen) {
    int count = 0, offset = load.offset[WS_FAST], part = (offset % LANES + LANES) % LANES;
    for (int k = 0; k <= (part > 0); k++) {
        load.offset[WS_FAST] = offset - part + k * LANES;
        ws_expr vector = ws_graph_intern(graph, load);
        count += ws_memo_get(seen, vector) < 0;
        ws_memo_set(seen, graph, vector, 1);
    }
    return count;
}

static double time_of_updates(ws_program *program, const ws_update *updates, int count, bool walks) {
    ws_graph *graph = &program->graph;
    uint64_t planes[WS_MAX_VARIABLES] = {0};
    ws_memo seen = {0};
    int nodes, arrays = count, loads = 0, other_planes = 0, operations = 0;
    ws_expr *order = ws_order_of_updates(graph, updates, count, &nodes);
    for (int n = 0; n < nodes; n++) {
        ws_node node = graph->nodes[order[n]];
        operations += node.op > WS_NEG && node.op <= WS_FMA;
        if (node.op != WS_LOAD) continue;
        uint64_t plane = UINT64_C(1) << (node.offset[0] & 63);
        loads += count_vectors(graph, node, &seen);
        arrays += !planes[node.index];
        other_planes += planes[node.index] && !(planes[node.index] & plane);
        planes[node.index] |= plane;
    }
    free(order);
    ws_memo_free(&seen);
    double memory = (walks ? WALKING : 1) * arrays,
           work = LOAD * loads + OTHER_PLANE * other_planes + OPERATION * operations + (walks ? 0 : START);
    return pow(pow(memory, 4) + pow(work, 4), 0.25);
}

static double time_in(ws_program *program, const ws_stage *stage, ws_region region, bool walks) {
    ws_update *updates = malloc((size_t)(stage->count + 1) * sizeof *updates);
    program->graph.failed |= !updates;
    int all = updates ? ws_specialise_stage(program, stage, region, updates) : 0, count = 0;
    for (int k = 0; k < all; k++)
        if (!ws_only_takes_sources(program, &updates[k])) updates[count++] = updates[k];
    free(ws_plan_queues(&program->graph, updates, count, walks ? WS_MOST_QUEUED : 0).items);
    double time = time_of_updates(program, updates, count, walks);
    free(updates);
    return time;
}

int ws_stage_size(ws_program *program, const ws_stage *stage) {
    int count;
    free(ws_order_of_updates(&program->graph, stage->updates, stage->count, &count));
    return count;
}

/* What each axis's edges add to the middle is taken to add up where they meet. */
static double time_of_box(ws_program *program, const ws_stage *stage, bool walks, double limit) {
    if (walks && ws_stage_size(program, stage) > MOST_NODES_TO_WALK) return INFINITY;
    ws_region middle = WS_WHOLE_BOX;
    for (int axis = 0; axis < WS_AXES; axis++)
        if (ws_segments_present(&program->extents[axis]) & WS_MIDDLE) middle.segments[axis] = WS_MIDDLE;
    double inner = time_in(program, stage, middle, walks), time = inner + LAUNCH;
    for (int axis = 0; axis < WS_AXES && time < limit; axis++) {
        ws_region edge = middle;
        edge.segments[axis] = walks && axis == 0 ? WS_EVERYWHERE | WS_BEYOND : WS_LOW_EDGE | WS_HIGH_EDGE;
        if (middle.segments[axis] == WS_MIDDLE && ws_edge_rows(&program->extents[axis]))
            time += SHARE_OF_EDGES * (time_in(program, stage, edge, walks) - inner);
    }
    return time;
}

double ws_sweep_time(ws_program *program, const ws_stage *stage, double limit) {
    if (!stage->count) return 0;
    double time = time_of_box(program, stage, false, limit);
    return fmin(time, time_of_box(program, stage, true, fmin(time, limit)));
}

bool ws_stage_walks(ws_program *program, const ws_stage *stage, bool is_generic) {
    if (!ws_reach_along(ws_reach_of(program, stage->updates, stage->count, -1), 0)) return false;
    if (program->equations->dimensions < 3) return true;
    double time = (is_generic ? 0.97 : 1) * time_of_box(program, stage, false, INFINITY);
    return time_of_box(program, stage, true, time) < time;
}

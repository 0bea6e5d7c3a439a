#include "codegen/ir/regions.h"

#include "codegen/ir/algebra.h"

#include <stdlib.h>

unsigned ws_segments_present(const ws_extent *extent) {
    return (extent->low_end > 0 ? WS_LOW_EDGE : 0U) |
           (extent->high_start > extent->low_end ? WS_MIDDLE : 0U) |
           (extent->size > extent->high_start ? WS_HIGH_EDGE : 0U);
}

typedef struct {
    const ws_program *program;
    ws_region region;
} specialiser;

/* Whether the cells from `first` to `end` - 1 meet those that a choice picks its first operand on, and
 * whether they meet the others. */
static void meet_choice(const ws_extent *extent, const ws_node *choice, int first, int end, bool *meets) {
    if (first >= end) return;
    first += choice->offset[WS_SHIFT];
    end += choice->offset[WS_SHIFT];
    if (choice->op == WS_WITHIN) {
        meets[0] |= ws_max(first, choice->offset[0]) < ws_min(end, choice->offset[1]);
        meets[1] |= first < choice->offset[0] || end > choice->offset[1];
        return;
    }
    meets[!((unsigned)choice->index & WS_LOW_EDGE)] |= first < extent->low_end;
    meets[!((unsigned)choice->index & WS_HIGH_EDGE)] |= end > extent->high_start;
    meets[1] |= ws_max(first, extent->low_end) < ws_min(end, extent->high_start);
}

static ws_expr resolve_choice(ws_rewriter *rewriter, ws_expr e) {
    const specialiser *s = rewriter->context;
    ws_node node = rewriter->graph->nodes[e];
    if (node.op != WS_EDGE && node.op != WS_WITHIN) return WS_NONE;
    const ws_extent *extent = &s->program->extents[node.axis];
    unsigned here = s->region.segments[node.axis];
    bool meets[2] = {here & WS_BEYOND, here & WS_BEYOND};
    if (here & WS_LOW_EDGE) meet_choice(extent, &node, 0, extent->low_end, meets);
    if (here & WS_HIGH_EDGE) meet_choice(extent, &node, extent->high_start, extent->size, meets);
    if (here == WS_MIDDLE)
        meet_choice(extent, &node, extent->inner[WS_LOW], extent->inner[WS_HIGH], meets);
    else if (here & WS_MIDDLE)
        meet_choice(extent, &node, extent->low_end, extent->high_start, meets);
    return meets[0] && meets[1] ? WS_NONE : ws_rewrite(rewriter, node.operand[meets[1]]);
}

int ws_specialise_stage(ws_program *program, const ws_stage *stage, ws_region region, ws_update *updates) {
    specialiser s = {program, region};
    ws_rewriter rewriter = {.graph = &program->graph,
                            .replace = resolve_choice,
                            .context = &s,
                            .only = WS_BIT(WS_EDGE) | WS_BIT(WS_WITHIN),
                            .keep_bits = true};
    int count = 0;
    for (int k = 0; k < stage->count; k++) {
        const ws_variable *variable = &program->variables[stage->updates[k].variable];
        if (variable->edges && !(variable->edges & region.segments[variable->edge_axis])) continue;
        updates[count] = stage->updates[k];
        ws_expr code = updates[count].code = ws_rewrite(&rewriter, stage->updates[k].code);
        /* Many adjoint updates change something only on an edge. */
        bool idle = variable->adjoint && !stage->updates[k].takes_sources && !stage->updates[k].swaps &&
                    code == ws_leaf(&program->graph, WS_LOAD, stage->updates[k].variable);
        count += !idle;
    }
    ws_memo_free(&rewriter.done);
    return count;
}

bool ws_only_takes_sources(ws_program *program, const ws_update *update) {
    return update->takes_sources && !update->swaps &&
           update->code == ws_leaf(&program->graph, WS_LOAD, update->variable);
}

static void widen(ws_graph *graph, ws_memo *seen, ws_expr e, int variable, ws_reach *reach) {
    if (!ws_contains(graph, e, WS_BIT(WS_LOAD)) || ws_memo_get(seen, e) > 0) return;
    ws_memo_set(seen, graph, e, 1);
    const ws_node *node = &graph->nodes[e];
    for (int k = 0; k < ws_op_arity(node->op); k++) widen(graph, seen, node->operand[k], variable, reach);
    if (node->op != WS_LOAD || (variable >= 0 && node->index != variable)) return;
    reach->any = true;
    for (int axis = 0; axis < WS_AXES; axis++) {
        reach->low[axis] = ws_min(reach->low[axis], node->offset[axis]);
        reach->high[axis] = ws_max(reach->high[axis], node->offset[axis]);
    }
}

ws_reach ws_reach_of(ws_program *program, const ws_update *updates, int count, int variable) {
    ws_reach reach = {0};
    ws_memo seen = {0};
    for (int k = 0; k < count; k++) widen(&program->graph, &seen, updates[k].code, variable, &reach);
    ws_memo_free(&seen);
    return reach;
}

bool ws_stage_writes(const ws_program *program, const ws_stage *stage, int variable) {
    for (const ws_update *update = stage->updates; update < stage->updates + stage->count; update++)
        if (update->variable == variable || ws_target_of(program, update) == variable) return true;
    return false;
}

bool ws_reuses_temporaries(const ws_program *program) {
    ws_span stages = program->phases[WS_STEP];
    for (int v = 0; v < program->variable_count; v++) {
        int writers = 0;
        for (int s = 0; s < stages.count && program->variables[v].role == WS_TEMPORARY; s++)
            writers += ws_stage_writes(program, &program->stages[stages.first + s], v);
        if (writers > 1) return true;
    }
    return false;
}

bool ws_reads_nearby(ws_program *program, const ws_stage *stage, int variable) {
    ws_reach reach = ws_reach_of(program, stage->updates, stage->count, variable);
    return ws_reach_along(reach, 0) || ws_reach_along(reach, 1) || ws_reach_along(reach, 2);
}

bool ws_verify_program(ws_program *program, ws_error *error) {
    const uint64_t left_over = WS_BIT(WS_DT) | WS_BIT(WS_MATERIAL) | WS_BIT(WS_PARAMETER) | WS_BIT(WS_FIELD) |
                               WS_BIT(WS_STENCIL) | WS_BIT(WS_UNKNOWN);
    for (const ws_stage *stage = program->stages; stage < program->stages + program->stage_count; stage++)
        for (const ws_update *update = stage->updates; update < stage->updates + stage->count; update++) {
            const ws_variable *variable = &program->variables[update->variable];
            if (ws_contains(&program->graph, update->code, left_over))
                return ws_runtime_error(error, "internal error: the update of %s is not fully lowered",
                                        variable->name);
            if (ws_reads_nearby(program, stage, ws_target_of(program, update)))
                return ws_runtime_error(error,
                                        "internal error: %s overwrites %s while it reads its neighbours",
                                        stage->name, variable->name);
        }
    return true;
}

ws_expr *ws_order_of_updates(ws_graph *graph, const ws_update *updates, int update_count, int *count) {
    ws_expr *roots = malloc((size_t)(update_count + 1) * sizeof *roots);
    graph->failed |= !roots;
    *count = 0;
    for (int k = 0; roots && k < update_count; k++) roots[k] = updates[k].code;
    ws_expr *order = roots ? ws_graph_order(graph, roots, update_count, count) : NULL;
    free(roots);
    return order;
}

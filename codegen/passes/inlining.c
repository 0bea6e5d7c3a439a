/* Lets updates run in the stage before their own. Where they read what that stage writes, they work it out
 * again, on each cell that they read it on. */
#include "codegen/ir/queues.h"
#include "codegen/ir/regions.h"
#include "codegen/passes/fusion.h"

#include <stdlib.h>

enum { MOST_COPIES = 256 };

typedef struct {
    ws_program *program;
    const ws_stage *before;
    const ws_expr *nodes; /* of the updates */
    int node_count, copies;
    bool is_refused;
} inliner;

static bool is_read_along_x(const inliner *self, const ws_node *read) {
    for (int n = 0; n < self->node_count; n++) {
        const ws_node *other = &self->program->graph.nodes[self->nodes[n]];
        if (other->op == WS_LOAD && other->index == read->index && other->offset[0] &&
            other->offset[1] == read->offset[1] && other->offset[2] == read->offset[2])
            return true;
    }
    return false;
}

/* The update's value, or 0 where a read would find no array. All reads of one line along x get the same
 * masks, so that they can share a queue. */
static ws_expr masked(const inliner *self, const ws_update *update, const ws_node *read) {
    ws_program *program = self->program;
    const ws_variable *variable = &program->variables[update->variable];
    ws_expr code = update->code;
    if (variable->edges)
        code = ws_graph_intern(&program->graph, (ws_node){.op = WS_EDGE,
                                                          .index = (int)variable->edges,
                                                          .axis = variable->edge_axis,
                                                          .operand = {code, WS_ZERO}});
    for (int axis = 0; axis < WS_AXES; axis++)
        if (axis ? read->offset[axis] != 0 : is_read_along_x(self, read))
            code = ws_graph_intern(&program->graph, (ws_node){.op = WS_WITHIN,
                                                              .axis = axis,
                                                              .offset = {0, program->extents[axis].size},
                                                              .operand = {code, WS_ZERO}});
    return code;
}

/* Tapes have no halo, and coefficients no periodic images. An edge array is reached from the nearer edge. */
static bool can_be_read(const ws_program *program, const ws_node *load) {
    const ws_variable *variable = &program->variables[load->index];
    for (int axis = 0; axis < WS_AXES; axis++) {
        const ws_extent *extent = &program->extents[axis];
        int distance = abs(load->offset[axis]), middle = extent->high_start - extent->low_end;
        if (!distance) continue;
        if (variable->role == WS_TAPE) return false;
        if (axis == WS_FAST) distance = ws_round_up(distance, WS_VECTOR_CELLS / 2);
        if (variable->edges && variable->edge_axis == axis && middle && middle < 2 * distance) return false;
    }
    return true;
}

static ws_expr work_out_again(ws_rewriter *rewriter, ws_expr e) {
    inliner *self = rewriter->context;
    ws_program *program = self->program;
    ws_node read = program->graph.nodes[e];
    if (read.op != WS_LOAD) return WS_NONE;
    for (const ws_update *update = self->before->updates;
         update < self->before->updates + self->before->count; update++) {
        if (update->variable != read.index && ws_target_of(program, update) != read.index) continue;
        for (int axis = 0; axis < WS_AXES; axis++)
            self->is_refused |= read.offset[axis] && program->extents[axis].period;
        /* What is stored differs from the update's value by the sources, or by rounding to 16 bits. */
        self->is_refused |= update->swaps || update->takes_sources ||
                            program->variables[read.index].is_float16 || ++self->copies > MOST_COPIES ||
                            program->graph.count > WS_MAX_NODES / 4 ||
                            program->graph.nodes[update->code].depth > WS_MAX_DEPTH / 4;
        return self->is_refused ? e : ws_shift(&program->graph, masked(self, update, &read), read.offset);
    }
    return e;
}

bool ws_inline_stage(ws_program *program, const ws_stage *before, ws_update *updates, int count) {
    ws_graph *graph = &program->graph;
    inliner self = {.program = program, .before = before};
    ws_expr *order = ws_order_of_updates(graph, updates, count, &self.node_count);
    self.nodes = order;
    ws_rewriter rewriter = {.graph = graph,
                            .replace = work_out_again,
                            .context = &self,
                            .only = WS_BIT(WS_LOAD),
                            .keep_bits = true};
    for (int k = 0; k < count; k++) {
        self.is_refused |= graph->nodes[updates[k].code].depth > WS_MAX_DEPTH / 2;
        updates[k].value = updates[k].code = ws_rewrite(&rewriter, updates[k].code);
    }
    ws_memo_free(&rewriter.done);
    free(order);
    order = ws_order_of_updates(graph, updates, count, &self.node_count);
    for (int n = 0; n < self.node_count; n++)
        self.is_refused |=
            graph->nodes[order[n]].op == WS_LOAD && !can_be_read(program, &graph->nodes[order[n]]);
    free(order);
    return !self.is_refused && !graph->failed;
}

/* A stencil's transposed matrix. The edges are deep enough that its middle is the plain stencil reversed. */
#include "codegen/passes/builder.h"

static double entry(const ws_extent *extent, const ws_stencil *stencil, int row, int offset) {
    if (row < 0 || row >= extent->size) return 0;
    if (stencil->edges & ws_segment_of(extent, row))
        return stencil->rows[ws_edge_row(extent, row)][WS_BAND + offset];
    return offset >= stencil->first && offset < stencil->first + stencil->count
               ? stencil->weights[offset - stencil->first]
               : 0;
}

ws_expr ws_apply_transpose(ws_builder *builder, int variable, int index) {
    const ws_stencil *stencil = &builder->program->stencils[index];
    const ws_extent *extent = &builder->program->extents[stencil->axis];
    /* A first derivative's transpose is kept as minus a first derivative, which has the usual weights. */
    double sign = stencil->family == WS_STAGGERED || stencil->family == WS_CENTRED ? -1 : 1;
    ws_stencil turned = {.axis = stencil->axis,
                         .family = stencil->family,
                         .first = 1 - stencil->first - stencil->count,
                         .count = stencil->count,
                         .edges = stencil->edges,
                         .is_scaled = stencil->is_scaled};
    for (int k = 0; k < stencil->count; k++)
        turned.weights[k] = sign * stencil->weights[stencil->count - 1 - k] + 0.0;
    if (turned.edges && !(turned.rows = ws_arena_alloc(&builder->program->arena, (size_t)ws_edge_rows(extent),
                                                       sizeof *turned.rows)))
        return WS_ZERO;
    for (int row = 0; turned.edges && row < ws_edge_rows(extent); row++) {
        int cell = ws_edge_cell(extent, row);
        for (int offset = -WS_BAND; offset <= WS_BAND && turned.edges & ws_segment_of(extent, cell); offset++)
            turned.rows[row][WS_BAND + offset] = sign * entry(extent, stencil, cell + offset, -offset) + 0.0;
    }
    ws_expr value = ws_stencil_node(builder, variable, &turned);
    return sign < 0 ? ws_unary(builder->graph, WS_NEG, value) : value;
}

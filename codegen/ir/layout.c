#include "codegen/ir/layout.h"

#include "codegen/ir/regions.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void find_reach(ws_program *program, const ws_stage *stages, int *halo, bool *read_nearby) {
    for (const ws_stage *stage = stages; stage < stages + program->stage_count; stage++) {
        int count;
        ws_expr *order = ws_order_of_updates(&program->graph, stage->updates, stage->count, &count);
        for (int n = 0; n < count; n++) {
            const ws_node *node = &program->graph.nodes[order[n]];
            for (int axis = 0; node->op == WS_LOAD && axis < WS_AXES; axis++) {
                halo[axis] = ws_max(halo[axis], abs(node->offset[axis]));
                read_nearby[node->index] |= node->offset[axis] != 0;
            }
        }
        free(order);
    }
    halo[WS_FAST] = ws_round_up(halo[WS_FAST], WS_VECTOR_CELLS);
}

/* Edge arrays that are read nearby have zeros between their two parts. Those are saved with a state, so
 * fusion must not change them. */
static void find_halos(ws_program *program, ws_layout *layout, bool *read_nearby) {
    find_reach(program, program->unfused, layout->halo, read_nearby);
    for (int axis = 0; axis < WS_AXES; axis++) {
        int gap = 0;
        for (int v = 0; v < program->variable_count; v++)
            if (program->variables[v].edges && program->variables[v].edge_axis == axis && read_nearby[v])
                gap = layout->halo[axis];
        layout->skip[axis] =
            ws_max(program->extents[axis].high_start - program->extents[axis].low_end - gap, 0);
    }
    if (program->unfused != program->stages) find_reach(program, program->stages, layout->halo, read_nearby);
    for (int v = 0; v < program->variable_count; v++)
        if (program->variables[v].is_scratch) read_nearby[v] = read_nearby[program->variables[v].partner];
}

static ws_pool pool_of(const ws_variable *variable) {
    if (variable->role == WS_COEFFICIENT) return WS_POOL_SHARED;
    return variable->role == WS_TAPE ? WS_POOL_TAPE : variable->adjoint ? WS_POOL_ADJOINT : WS_POOL_STATE;
}

static int block_for(const ws_program *program, ws_layout *layout, const ws_variable *variable,
                     bool read_nearby) {
    static const char *const pools[WS_POOL_COUNT] = {"fields", "coefs", "tapes", "adjoints"};
    static const char *const sides[4] = {"", "_low", "_high", ""};
    ws_block wanted = {.pool = pool_of(variable),
                       .type = variable->type,
                       .edge_axis = variable->edge_axis,
                       .edges = variable->edges};
    wanted.holds_sums = variable->is_sum;
    wanted.is_float16 = variable->is_float16;
    wanted.padded = variable->edges ? read_nearby : wanted.pool != WS_POOL_TAPE;
    if (variable->edges)
        snprintf(wanted.name, sizeof wanted.name, "%s_%c%s%s", pools[wanted.pool],
                 ws_axis_letter(program->equations->dimensions, wanted.edge_axis), sides[wanted.edges],
                 wanted.padded ? "_wide" : "_edge");
    else
        snprintf(wanted.name, sizeof wanted.name, "%s%s", variable->is_sum ? "sums" : pools[wanted.pool],
                 wanted.is_float16 ? "16" : "");
    for (int b = 0; b < layout->block_count; b++)
        if (strcmp(layout->blocks[b].name, wanted.name) == 0) return b;
    layout->blocks[layout->block_count] = wanted;
    return layout->block_count++;
}

/* Rows start on cache lines. On a processor an odd number of them keeps neighbouring rows in different sets.
 */
static int64_t whole_lines(int64_t values, int line, bool odd) {
    return ((values + line - 1) / line | odd) * line;
}

static double place_block(const ws_program *program, ws_layout *layout, ws_block *block, int line,
                          bool for_gpu) {
    int first[WS_AXES], end[WS_AXES], halo[WS_AXES], packed = block->is_float16 ? 2 : 1;
    line *= packed;
    for (int axis = 0; axis < WS_AXES; axis++) {
        const ws_extent *extent = &program->extents[axis];
        bool folded = block->edges && block->edge_axis == axis;
        first[axis] = folded && !(block->edges & WS_LOW_EDGE) ? extent->high_start - layout->skip[axis] : 0;
        end[axis] = !folded                       ? extent->size
                    : block->edges & WS_HIGH_EDGE ? extent->size - layout->skip[axis]
                                                  : extent->low_end;
        halo[axis] = block->padded ? layout->halo[axis] : 0;
    }
    /* The zeros after one row are also those before the next, unless they are periodic images. */
    int64_t row = end[WS_FAST] - first[WS_FAST] + halo[WS_FAST] * (program->extents[WS_FAST].period ? 2 : 1);
    bool short_rows = block->edges && block->edge_axis == WS_FAST;
    /* Tapes pass through a processor's cache only once, and fill its memory. */
    bool is_dense = short_rows || (!for_gpu && block->pool == WS_POOL_TAPE);
    if (!is_dense) row = whole_lines(row, line, !for_gpu);
    double count =
        (double)row * block->members * (end[1] - first[1] + 2 * halo[1]) * (end[0] - first[0] + 2 * halo[0]);
    if (count > 1e17) return count;
    int rows = end[1] - first[1] + 2 * halo[1];
    if (!for_gpu && !short_rows && program->equations->dimensions == 3) {
        /* A processor prefetches well only along long runs, so each array's rows follow each other. */
        block->stride[1] = row;
        block->spacing = whole_lines(row * rows, line, true);
        block->stride[0] = block->spacing * block->members;
    } else {
        block->spacing = row;
        block->stride[1] = row * block->members;
        if (!is_dense) block->stride[1] = whole_lines(block->stride[1], line, !for_gpu);
        block->stride[0] = block->stride[1] * rows;
    }
    if (!is_dense) block->stride[0] = whole_lines(block->stride[0], line, !for_gpu);
    int64_t start = layout->pool_size[block->pool] * packed + whole_lines(halo[WS_FAST], line, false);
    /* A 3D sweep's columns start with the inner part of the middle. */
    if (for_gpu && !short_rows && program->equations->dimensions == 3)
        start += (line - program->extents[WS_FAST].inner[WS_LOW] % line) % line;
    block->origin = start + (halo[0] - first[0]) * block->stride[0] +
                    (halo[1] - first[1]) * block->stride[1] - first[WS_FAST];
    layout->pool_size[block->pool] =
        whole_lines(start + (end[0] - first[0] + 2 * halo[0]) * block->stride[0], line, false) / packed;
    return count;
}

bool ws_lay_out(ws_program *program, bool for_gpu, ws_layout *layout) {
    bool read_nearby[WS_MAX_VARIABLES] = {0};
    int line = (for_gpu ? 128 : 64) / (int)ws_type_size(program->scheme.type);
    memset(layout, 0, sizeof *layout);
    find_halos(program, layout, read_nearby);

    layout->tables_size = whole_lines(program->uniform_count + 1, line, false);
    for (int p = 0; p < program->profile_count; p++) {
        int axis = program->profiles[p].axis;
        layout->profiles[p] = layout->tables_size;
        layout->tables_size += whole_lines(program->extents[axis].size - layout->skip[axis], line, false);
    }
    layout->pool_size[WS_POOL_SHARED] = layout->tables_size;
    for (int v = 0; v < program->variable_count; v++)
        if (program->variables[v].is_float16)
            layout->pool_size[pool_of(&program->variables[v])] =
                whole_lines(2 * (int64_t)ws_scale_count(program), line, false);

    for (int v = 0; v < program->variable_count; v++) {
        const ws_variable *variable = &program->variables[v];
        ws_storage *storage = &layout->storage[v];
        storage->block = block_for(program, layout, variable, read_nearby[v]);
        storage->read_nearby = read_nearby[v];
        storage->offset = variable->is_unused ? 0 : layout->blocks[storage->block].members++;
        storage->inject_set = variable->injected ? layout->set_count++ : -1;
        storage->sample_set = variable->sampled_before >= 0 ? layout->set_count++ : -1;
    }
    double total = 0;
    for (int b = 0; b < layout->block_count && total <= 1e17; b++)
        total += place_block(program, layout, &layout->blocks[b], line, for_gpu);
    for (int v = 0; v < program->variable_count; v++)
        layout->storage[v].offset *= layout->blocks[layout->storage[v].block].spacing;
    return total <= 1e17;
}

int64_t ws_address(const ws_program *program, const ws_layout *layout, int variable, const int *cell) {
    const ws_block *block = &layout->blocks[layout->storage[variable].block];
    int at[WS_AXES] = {cell[0], cell[1], cell[2]};
    if (block->edges) at[block->edge_axis] = ws_fold(program, layout, block->edge_axis, at[block->edge_axis]);
    return block->origin + layout->storage[variable].offset + at[0] * block->stride[0] +
           at[1] * block->stride[1] + at[2];
}

bool ws_has_swapped(const ws_program *program, ws_phase phase, int done, int variable) {
    if (program->variables[variable].partner < 0 || !ws_is_stepping(phase)) return false;
    const ws_stage *first = program->stages + program->phases[phase].first;
    for (const ws_stage *stage = first; stage < first + done; stage++)
        for (const ws_update *update = stage->updates; update < stage->updates + stage->count; update++)
            if (update->swaps && (update->variable == variable || ws_target_of(program, update) == variable))
                return true;
    return false;
}

/* One stage as one CUDA kernel, in place. A thread holds a vector along z and walks a few rows along x, with
 * the rows that it will read again in a register queue. A warp runs only the code of the edges that it is on.
 */
#include "codegen/emit/cuda.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const ws_schedule *schedule;
    const ws_stage *stage;
    ws_phase phase;
    int place;
    ws_region region;
    ws_update *updates;
    int count;
    /* The range of x offsets that each variable's queue holds; empty if it has none. */
    int queue_low[WS_MAX_VARIABLES], queue_high[WS_MAX_VARIABLES];
} sweep;

static bool has_queue(const sweep *s, int variable) {
    return s->queue_high[variable] > s->queue_low[variable];
}

static const char *address_of(ws_coder *coder, int variable, const int32_t *offset) {
    return ws_cell_address(coder, ws_block_name(coder, variable), variable, offset);
}

static bool is_overwritten(const ws_program *program, const sweep *s, int variable) {
    bool found = false;
    for (int k = 0; k < s->count; k++) found |= ws_target_of(program, &s->updates[k]) == variable;
    return found;
}

static const char *read_value(ws_coder *coder, const ws_node *node) {
    const sweep *s = coder->context;
    const ws_program *program = coder->program;
    if (node->op == WS_PROFILE) return ws_cuda_profile(coder, node);
    int v = node->index;
    if (has_queue(s, v) && !node->offset[1] && !node->offset[2])
        return ws_code(coder, "%s_queue[%d]", program->variables[v].name, s->queue_high[v] - node->offset[0]);
    const char *exists = ws_exists_code(coder, v, s->region);
    const char *address = address_of(coder, v, (int32_t[]){node->offset[0], node->offset[1], 0});
    bool overwritten = is_overwritten(program, s, v);
    if (overwritten && s->schedule->early) return ws_code(coder, "%s_old", program->variables[v].name);
    if (!overwritten && strcmp(exists, "true") == 0) return ws_accessor_code(coder, v, node->offset);
    if (node->offset[2]) return ws_code(coder, "fetch_shifted<%d>(%s, %s)", node->offset[2], exists, address);
    return ws_cuda_read(coder, overwritten ? "load" : "fetch", exists, address);
}

static const char *in_box_code(ws_coder *coder, const char *box) {
    int dimensions = coder->program->equations->dimensions;
    return ws_code(coder, "in_box(launch.%s, %s, %s, %s)", box, dimensions > 1 ? "x" : "0",
                   dimensions > 2 ? "y" : "0", coder->index[WS_FAST]);
}

static const char *find_point_code(ws_coder *coder, const char *condition, int set) {
    int dimensions = coder->program->equations->dimensions;
    return ws_code(coder, "FIND_POINT(%s, %d, %s, %s, %s)", condition, set,
                   dimensions > 1 ? coder->index[0] : "0", dimensions > 2 ? coder->index[1] : "0",
                   coder->index[WS_FAST]);
}

static void store_value(ws_coder *coder, const ws_update *update, const char *value) {
    const sweep *s = coder->context;
    const ws_variable *variable = &coder->program->variables[update->variable];
    value = ws_unscaled_code(coder, update->variable, value);
    if (update->takes_sources)
        value = ws_code(coder, "inject(%s, injected, %s_source%s)", value, variable->name,
                        variable->is_float16 ? ws_code(coder, ", INVERSE%d", variable->scale) : "");
    ws_cuda_store(coder, ws_exists_code(coder, update->variable, s->region),
                  address_of(coder, ws_target_of(coder->program, update), NULL), value);
}

static bool is_sampled(const ws_program *program, const sweep *s, int v) {
    return ws_is_stepping(s->phase) && program->variables[v].sampled_before == s->place &&
           program->variables[v].adjoint == ws_is_backwards(s->phase);
}

static void write_points(ws_coder *coder, const sweep *s) {
    const ws_program *program = coder->program;
    for (int k = 0; k < s->count; k++) {
        int v = s->updates[k].variable, set = coder->layout->storage[v].inject_set;
        if (s->updates[k].takes_sources)
            ws_put(coder, "const int %s_source = %s;", program->variables[v].name,
                   find_point_code(coder, in_box_code(coder, "source_box"), set));
    }
    bool any = false;
    for (int v = 0; v < program->variable_count; v++) {
        if (!is_sampled(program, s, v)) continue;
        if (!any) ws_put(coder, "if (%s) {", in_box_code(coder, "sample_box"));
        any = true;
        ws_put(coder, "sample(%s, gathered, %s);",
               ws_scaled_code(coder, v, ws_code(coder, "load(%s)", address_of(coder, v, NULL))),
               find_point_code(coder, "true", coder->layout->storage[v].sample_set));
    }
    if (any) ws_put(coder, "}");
}

static void plan_queues(ws_program *program, sweep *s) {
    memset(s->queue_low, 0, sizeof s->queue_low);
    memset(s->queue_high, 0, sizeof s->queue_high);
    for (int k = 0; k < s->count && s->schedule->tile[0] > 1; k++) {
        int nodes;
        ws_expr *order = ws_graph_order(&program->graph, &s->updates[k].code, 1, &nodes);
        for (int n = 0; n < nodes; n++) {
            const ws_node *node = &program->graph.nodes[order[n]];
            if (node->op != WS_LOAD || node->offset[1] || node->offset[2] ||
                program->variables[node->index].edges)
                continue;
            s->queue_low[node->index] = ws_min(s->queue_low[node->index], node->offset[0]);
            s->queue_high[node->index] = ws_max(s->queue_high[node->index], node->offset[0]);
        }
        free(order);
    }
}

static void fill_queues(ws_coder *coder, const sweep *s) {
    const char *walking = coder->index[0];
    coder->index[0] = "first";
    for (int v = 0; v < coder->program->variable_count; v++) {
        if (!has_queue(s, v)) continue;
        const char *name = coder->program->variables[v].name;
        const char *pointer = ws_block_address(coder, coder->layout->storage[v].block, "state");
        ws_put(coder, "vec %s_queue[%d];", name, s->queue_high[v] - s->queue_low[v] + 1);
        ws_put(coder, "#pragma unroll");
        ws_put(coder, "for (int k = 1; k <= %d; k++) %s_queue[k] = fetch(%s + (%d - k) * %s_x);",
               s->queue_high[v] - s->queue_low[v], name, ws_cell_address(coder, pointer, v, NULL),
               s->queue_high[v], ws_block_name(coder, v));
    }
    coder->index[0] = walking;
}

static void request_ahead(ws_coder *coder, const sweep *s, const ws_needs *needs) {
    for (int v = 0; v < coder->program->variable_count; v++) {
        if (!needs->variables[v]) continue;
        const char *wanted = ws_both(coder, ws_code(coder, "x + %d < end", s->schedule->ahead),
                                     ws_exists_code(coder, v, s->region));
        ws_put(coder, "if (%s) prefetch(%s);", wanted,
               address_of(coder, v, (int32_t[]){s->queue_high[v] + s->schedule->ahead, 0, 0}));
    }
}

/* A load that follows a store has to wait for it, so the stage's own arrays are loaded first. */
static void load_early(ws_coder *coder, const sweep *s) {
    ws_program *program = coder->program;
    for (int v = 0; v < program->variable_count; v++)
        if (is_overwritten(program, s, v) && ws_reach_of(program, s->updates, s->count, v).any)
            ws_put(
                coder, "const vec %s_old = %s;", program->variables[v].name,
                ws_cuda_read(coder, "load", ws_exists_code(coder, v, s->region), address_of(coder, v, NULL)));
}

static void write_walk(ws_coder *coder, sweep *s) {
    ws_program *program = coder->program;
    bool walks = program->equations->dimensions > 1;
    s->count = ws_specialise_stage(program, s->stage, s->region, s->updates);
    ws_needs needs = {0};
    ws_add_needs(coder, s->updates, s->count, &needs);
    for (int v = 0; v < program->variable_count; v++)
        if (is_sampled(program, s, v))
            needs.variables[v] = needs.blocks[coder->layout->storage[v].block] = true;
    plan_queues(program, s);
    ws_write_uniforms(coder, &needs);
    ws_write_time_levels(coder, &needs, s->phase, s->place);
    fill_queues(coder, s);
    if (walks) {
        ws_put(coder, "#pragma unroll %d", s->schedule->unroll);
        ws_put(coder, "for (int x = first; x < end; x++) {");
    }
    ws_write_block_pointers(coder, &needs, s->phase);
    if (s->schedule->tile[0] > 1 && s->schedule->ahead) request_ahead(coder, s, &needs);
    for (int v = 0; v < program->variable_count; v++)
        if (has_queue(s, v))
            ws_put(coder, "%s_queue[0] = fetch(%s);", program->variables[v].name,
                   address_of(coder, v, (int32_t[]){s->queue_high[v], 0, 0}));
    if (s->schedule->early) load_early(coder, s);
    write_points(coder, s);
    ws_write_updates(coder, s->updates, s->count);
    for (int v = 0; v < program->variable_count; v++)
        if (has_queue(s, v)) ws_put(coder, "shift_queue(%s_queue);", program->variables[v].name);
    if (walks) ws_put(coder, "}");
}

/* Blocks are numbered z fastest, and blockIdx.y is the shot. In 2D threadIdx.y goes along x. */
static void write_place_in_plane(ws_coder *coder, const ws_schedule *schedule) {
    const char *fast = coder->index[WS_FAST];
    bool walks = coder->program->equations->dimensions == 2;
    ws_put(coder, "const int WIDTH = %d * LANES, COLUMNS = (SIZE_2 + WIDTH - 1) / WIDTH;", schedule->tile[2]);
    ws_put(coder, "const int corner = blockIdx.x %% COLUMNS * WIDTH, %s = corner + threadIdx.x * LANES;",
           fast);
    if (walks) {
        ws_put(coder,
               "const int first = FIRST_ROW + (blockIdx.x / COLUMNS * %d + threadIdx.y) * %d, end = "
               "min(first + %d, END_ROW);",
               schedule->tile[1], schedule->tile[0], schedule->tile[0]);
        ws_put(coder,
               "[[maybe_unused]] const bool x_in_middle = first >= MIDDLE_0 && end <= HIGH_0, z_in_middle = "
               "corner >= MIDDLE_2 "
               "&& corner + WIDTH <= HIGH_2;");
    }
    ws_put(coder, "if (%s >= SIZE_2%s) return;", fast, walks ? " || first >= end" : "");
}

/* Blocks are numbered by column, then y within a band, then x, so that a band's neighbouring planes meet in
 * cache. */
static void write_place_in_box(ws_coder *coder, const ws_schedule *schedule) {
    int rows = schedule->tile[0];
    ws_write_comment(coder, "The middle of z is cut into columns, and so are its two edges, side by side. "
                            "Widths are in threads.");
    ws_put(coder, "const unsigned WIDTH = %d, DEPTH = %d, LINES = %s;", schedule->tile[2], schedule->tile[1],
           ws_size_code(coder, ws_band_lines(schedule, coder->program->extents[1].size), false));
    ws_put(coder, "const unsigned INNER = (HIGH_2 - MIDDLE_2) / LANES, OUTER = SIZE_2 / LANES - INNER;");
    ws_put(coder, "const unsigned INNER_COLUMNS = (INNER + WIDTH - 1) / WIDTH, COLUMNS = INNER_COLUMNS + "
                  "(OUTER + WIDTH - 1) / WIDTH;");
    ws_put(coder, "const unsigned PLANES = (END_ROW - FIRST_ROW + %d) / %d;", rows - 1, rows);
    ws_put(coder, "const unsigned column = blockIdx.x %% COLUMNS, line = blockIdx.x / COLUMNS, band = line / "
                  "(LINES * PLANES);");
    ws_put(coder,
           "const int first = FIRST_ROW + line / LINES %% PLANES * %d, end = min(first + %d, END_ROW);", rows,
           rows);
    ws_put(coder, "const bool z_in_middle = column < INNER_COLUMNS;");
    ws_put(coder, "const unsigned corner = (z_in_middle ? column : column - INNER_COLUMNS) * WIDTH;");
    ws_write_comment(coder, "A narrow column takes more rows to a block, so that no thread idles.");
    ws_put(coder, "const unsigned item = (line %% LINES * DEPTH + threadIdx.y) * WIDTH + threadIdx.x, left = "
                  "(z_in_middle ? INNER : OUTER) - corner;");
    ws_put(coder,
           "const unsigned row = left >= WIDTH ? item / WIDTH : z_in_middle ? item / max(INNER %% WIDTH, "
           "1u) : item / max(OUTER %% WIDTH, 1u);");
    ws_put(coder, "const int y = band * LINES * DEPTH + row, along = (corner + item - row * min(left, "
                  "WIDTH)) * LANES;");
    ws_put(
        coder,
        "const int z = z_in_middle ? MIDDLE_2 + along : along < MIDDLE_2 ? along : along + INNER * LANES;");
    ws_put(coder, "if (row >= LINES * DEPTH || y >= SIZE_1) return;");
    ws_put(coder,
           "[[maybe_unused]] const bool x_in_middle = first >= MIDDLE_0 && end <= HIGH_0, y_in_middle = "
           "!ON_EITHER(1, y);");
}

/* Code for where the axes in a set are on their edges, and the others are not. */
static void write_case(ws_coder *coder, sweep *s, unsigned on_edges) {
    const ws_program *program = coder->program;
    int dimensions = program->equations->dimensions;
    const char *condition = "true";
    for (int axis = 0; axis < WS_AXES; axis++) {
        bool is_edge = on_edges >> axis & 1,
             is_exact = dimensions == 3 && (axis > 0 || s->schedule->tile[0] == 1);
        s->region.segments[axis] = !is_edge   ? WS_MIDDLE
                                   : is_exact ? WS_LOW_EDGE | WS_HIGH_EDGE
                                              : WS_EVERYWHERE;
        if (!(ws_segments_present(&program->extents[axis]) &
              (is_edge ? WS_LOW_EDGE | WS_HIGH_EDGE : WS_MIDDLE)))
            return;
        if (ws_axis_used(dimensions, axis))
            condition = ws_both(coder, condition,
                                ws_code(coder, "%s%c_in_middle", is_edge ? "!" : "", ws_letter(coder, axis)));
    }
    ws_put(coder, "if (%s) {", condition);
    write_walk(coder, s);
    ws_put(coder, "return;");
    ws_put(coder, "}");
}

void ws_write_sweep(ws_coder *coder, const ws_schedule *schedule, ws_phase phase, int place) {
    enum { X = 1, Y = 2, Z = 4 };
    /* Each case takes time to compile, so the rarer ones share the general code. */
    static const unsigned cases[] = {0, Z, Y, X, Y | Z, X | Z};
    ws_program *program = coder->program;
    int index = program->phases[phase].first + place, dimensions = program->equations->dimensions;
    sweep *s = WS_NEW(&coder->arena, sweep, 1);
    if (!s) return;
    const ws_stage *stage = &program->stages[index];
    ws_schedule own = *schedule;
    own.tile[0] =
        ws_rows_to_walk(schedule, ws_reach_along(ws_reach_of(program, stage->updates, stage->count, -1), 0));
    *s = (sweep){&own, stage, phase, place, .updates = WS_NEW(&coder->arena, ws_update, stage->count + 1)};
    if (coder->arena.failed) return;
    coder->read = read_value;
    coder->store = store_value;
    coder->context = s;

    int threads = schedule->tile[1] * schedule->tile[2];
    ws_write_comment(coder, stage->name);
    ws_put(coder, "extern \"C\" __global__ void __launch_bounds__(%d, %d) stage_%d(%s) {", threads,
           ws_max(ws_min(32 * schedule->resident / threads, 16), 1), index, ws_parameters_code(coder));
    if (dimensions > 1)
        ws_put(coder, "const int FIRST_ROW = %s, END_ROW = %s;", program->in_parts ? "launch.first_row" : "0",
               program->in_parts ? "launch.end_row" : "SIZE_0");
    (dimensions == 3 ? write_place_in_box : write_place_in_plane)(coder, &own);
    ws_put(coder, "SHOT_POINTERS(blockIdx.y);");
    const ws_extent *fast = &program->extents[WS_FAST];
    bool is_shallow = 4 * ws_edge_rows(fast) > fast->size,
         is_frequent = phase == WS_STEP || phase == WS_ADJOINT || !program->phases[WS_ADJOINT].count;
    int count = coder->sizes ? 1 : dimensions == 2 ? 2 : is_shallow && is_frequent ? 6 : 4;
    if (!ws_is_stepping(phase) || dimensions == 1) count = 0;
    for (int k = 0; k < count; k++) write_case(coder, s, cases[k]);
    s->region = WS_WHOLE_BOX;
    write_walk(coder, s);
    ws_put(coder, "}\n");
}

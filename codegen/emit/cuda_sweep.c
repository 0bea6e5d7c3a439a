/* One stage as one CUDA kernel, in place. A thread holds a vector along z and walks a few rows along x, with
 * the rows that it will read again in a register queue. Blocks clear of the edges run code without them. */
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

static const char *read_value(ws_coder *coder, const ws_node *node) {
    const sweep *s = coder->context;
    const ws_program *program = coder->program;
    if (node->op == WS_PROFILE) return ws_cuda_profile(coder, node);
    int v = node->index;
    if (has_queue(s, v) && !node->offset[1] && !node->offset[2])
        return ws_code(coder, "%s_queue[%d]", program->variables[v].name, s->queue_high[v] - node->offset[0]);
    const char *exists = ws_exists_code(coder, v, s->region);
    const char *address = address_of(coder, v, (int32_t[]){node->offset[0], node->offset[1], 0});
    bool overwritten = false;
    for (int k = 0; k < s->count; k++) overwritten |= ws_target_of(program, &s->updates[k]) == v;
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
    if (update->takes_sources)
        value = ws_code(coder, "inject(%s, injected, %s_source)", value,
                        coder->program->variables[update->variable].name);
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
        ws_put(coder, "sample(load(%s), gathered, %s);", address_of(coder, v, NULL),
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
        ws_put(coder, "if (%s) request(%s);", wanted,
               address_of(coder, v, (int32_t[]){s->queue_high[v] + s->schedule->ahead, 0, 0}));
    }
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
    if (walks && s->schedule->ahead) request_ahead(coder, s, &needs);
    for (int v = 0; v < program->variable_count; v++)
        if (has_queue(s, v))
            ws_put(coder, "%s_queue[0] = fetch(%s);", program->variables[v].name,
                   address_of(coder, v, (int32_t[]){s->queue_high[v], 0, 0}));
    write_points(coder, s);
    ws_write_updates(coder, s->updates, s->count);
    for (int v = 0; v < program->variable_count; v++)
        if (has_queue(s, v)) ws_put(coder, "age(%s_queue);", program->variables[v].name);
    if (walks) ws_put(coder, "}");
}

/* Blocks are numbered z fastest, then y within a band, then x, so that a band's neighbouring planes meet in
 * cache; blockIdx.y is the shot. In 2D threadIdx.y goes along x. */
static void write_thread_place(ws_coder *coder, const ws_schedule *schedule) {
    int dimensions = coder->program->equations->dimensions, rows = schedule->tile[0];
    const char *fast = coder->index[WS_FAST];
    if (dimensions > 1)
        ws_put(coder, "%s",
               coder->program->in_parts ? "const int FIRST_ROW = launch.first_row, END_ROW = launch.end_row;"
                                        : "const int FIRST_ROW = 0, END_ROW = SIZE_0;");
    ws_put(coder, "const int WIDTH = %d * LANES, COLUMNS = (SIZE_2 + WIDTH - 1) / WIDTH;", schedule->tile[2]);
    ws_put(coder, "const int corner = blockIdx.x %% COLUMNS * WIDTH, %s = corner + threadIdx.x * LANES;",
           fast);
    if (dimensions == 3) {
        ws_put(coder, "const int DEPTH = %d, LINES = %s;", schedule->tile[1],
               ws_size_code(coder, ws_band_lines(schedule, coder->program->extents[1].size), false));
        ws_put(coder, "const int PLANES = (END_ROW - FIRST_ROW + %d) / %d;", rows - 1, rows);
        ws_put(coder, "const int line = blockIdx.x / COLUMNS, band = line / (LINES * PLANES);");
        ws_put(coder, "const int front = (band * LINES + line %% LINES) * DEPTH, y = front + threadIdx.y;");
        ws_put(coder,
               "const int first = FIRST_ROW + line / LINES %% PLANES * %d, end = min(first + %d, END_ROW);",
               rows, rows);
    } else if (dimensions == 2) {
        ws_put(coder,
               "const int first = FIRST_ROW + (blockIdx.x / COLUMNS * %d + threadIdx.y) * %d, end = "
               "min(first + %d, "
               "END_ROW);",
               schedule->tile[1], rows, rows);
    }
    ws_put(coder, "if (%s >= SIZE_2%s) return;", fast,
           dimensions == 3   ? " || y >= SIZE_1"
           : dimensions == 2 ? " || first >= end"
                             : "");
    ws_put(coder, "SHOT_POINTERS(blockIdx.y);");
}

void ws_write_sweep(ws_coder *coder, const ws_schedule *schedule, ws_phase phase, int place) {
    ws_program *program = coder->program;
    int index = program->phases[phase].first + place, dimensions = program->equations->dimensions;
    sweep *s = WS_NEW(&coder->arena, sweep, 1);
    ws_update *updates = WS_NEW(&coder->arena, ws_update, program->stages[index].count);
    if (!s || !updates) return;
    *s = (sweep){.schedule = schedule,
                 .stage = &program->stages[index],
                 .phase = phase,
                 .place = place,
                 .updates = updates};
    coder->read = read_value;
    coder->store = store_value;
    coder->context = s;

    int threads = schedule->tile[1] * schedule->tile[2];
    ws_write_comment(coder, s->stage->name);
    ws_put(coder, "extern \"C\" __global__ void __launch_bounds__(%d, %d) stage_%d(%s) {", threads,
           ws_max(ws_min(32 * schedule->resident / threads, 16), 1), index, ws_parameters_code(coder));
    write_thread_place(coder, schedule);
    const char *rows_clear =
        ws_both(coder, dimensions > 1 ? "first >= MIDDLE_0 && end <= HIGH_0" : "true",
                dimensions > 2 ? "front >= MIDDLE_1 && front + DEPTH <= HIGH_1" : "true");
    const char *conditions[] = {ws_both(coder, rows_clear, "corner >= MIDDLE_2 && corner + WIDTH <= HIGH_2"),
                                rows_clear};
    const ws_region regions[] = {{{WS_MIDDLE, WS_MIDDLE, WS_MIDDLE}},
                                 {{WS_MIDDLE, WS_MIDDLE, WS_EVERYWHERE}}};
    bool has_middle = ws_is_stepping(phase) && dimensions > 1;
    for (int axis = 0; axis < WS_FAST; axis++)
        has_middle &= (ws_segments_present(&program->extents[axis]) & WS_MIDDLE) != 0;
    const ws_extent *fast = &program->extents[WS_FAST];
    for (int k = fast->high_start - fast->low_end < schedule->tile[2] * schedule->lanes; has_middle && k < 2;
         k++) {
        ws_put(coder, "if (%s) {", conditions[k]);
        s->region = regions[k];
        write_walk(coder, s);
        ws_put(coder, "return;");
        ws_put(coder, "}");
    }
    s->region = WS_WHOLE_BOX;
    write_walk(coder, s);
    ws_put(coder, "}\n");
}

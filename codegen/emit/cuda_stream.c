/* Several whole steps of a 2D program as one CUDA kernel. A warp walks along x with a pipeline of register
 * queues, gets z neighbours by shuffle, and goes through memory once, from one copy of the state to another.
 * Tiles overlap, and each keeps only the cells that it owns. The walk has no branches, so that loads can be
 * issued early; instead each kind of tile has a walk of its own. Along a periodic axis it reads the cells
 * themselves, and leaves their images out of date. */
#include "codegen/emit/cuda.h"
#include "codegen/emit/pipeline.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const ws_schedule *schedule;
    ws_phase phase;
    int kind;
    ws_region region;
    ws_pipeline pipeline;
    const ws_task *task;
    int lag;         /* of the row being written */
    ws_text windows; /* the names declared in this task */
} stream;

static const char *queue_name(ws_coder *coder, const stream *s, int version) {
    const ws_version *v = &s->pipeline.versions[version];
    const char *name = ws_code(coder, "%s_step%d", coder->program->variables[v->variable].name, v->level + 1);
    /* An adjoint array may be written several times a step. */
    int earlier = 0;
    for (const ws_version *other = s->pipeline.versions; other < v; other++)
        earlier += other->variable == v->variable && other->level == v->level;
    return earlier ? ws_code(coder, "%s_%d", name, earlier + 1) : name;
}

static const char *inside_code(ws_coder *coder, const stream *s) {
    return ws_both(coder,
                   s->kind & WS_TILE_X_EDGE && !coder->program->extents[0].period ? "INSIDE(0, x)" : "true",
                   s->kind & WS_TILE_Z_EDGE ? "INSIDE(2, z)" : "true");
}

static const char *present_code(ws_coder *coder, const stream *s, int variable) {
    return ws_both(coder, inside_code(coder, s), ws_exists_code(coder, variable, s->region));
}

static unsigned clamped_axes(const stream *s) {
    return (s->kind & WS_TILE_X_EDGE ? 1U : 0U) | (s->kind & WS_TILE_Z_EDGE ? 1U << WS_FAST : 0U);
}

/* Reads need no condition: where a variable does not exist they give 0 or, on an edge array, a value that is
 * not used. */
static const char *block_pointer(ws_coder *coder, const stream *s, int block, bool writing) {
    ws_pool pool = coder->layout->blocks[block].pool;
    coder->clamped = writing ? 0 : clamped_axes(s);
    const char *pointer = ws_block_address(coder, block,
                                           pool == WS_POOL_SHARED                    ? "shared"
                                           : pool == WS_POOL_TAPE                    ? "tape"
                                           : coder->layout->blocks[block].holds_sums ? "first_state"
                                           : writing                                 ? "next_state"
                                                                                     : "state");
    coder->clamped = 0;
    return pointer;
}

/* Away from the edges of x, each block has a pointer that follows the walk. */
static const char *row_pointer_name(ws_coder *coder, int block, bool writing) {
    return ws_code(coder, "%s_%s", coder->layout->blocks[block].name, writing ? "out" : "in");
}

/* `level` is the step of the pass at whose start the variable is meant. */
static const char *address_of(ws_coder *coder, const stream *s, int v, int level, bool writing) {
    const ws_program *program = coder->program;
    const ws_variable *variable = &program->variables[v];
    int block = coder->layout->storage[v].block;
    const char *pointer = s->kind & WS_TILE_X_EDGE ? block_pointer(coder, s, block, writing)
                                                   : row_pointer_name(coder, block, writing);
    if (!(s->kind & WS_TILE_X_EDGE) && s->lag)
        pointer = ws_code(coder, "%s %c %d * %s_x", pointer, s->lag < 0 ? '+' : '-', abs(s->lag),
                          ws_block_name(coder, v));
    if (variable->partner < 0) return ws_cell_address(coder, pointer, v, NULL);
    return ws_code(coder, "%s + (%sodd ? %s_home : %s_home)", pointer, level % 2 ? "!" : "",
                   program->variables[variable->partner].name, variable->name);
}

static const char *const point_kinds[2] = {"source", "sample"};

static const char *lookup_code(ws_coder *coder, const stream *s, int which, int variable, int level) {
    int k = 0;
    while (s->pipeline.lookups[which][k].variable != variable || s->pipeline.lookups[which][k].level != level)
        k++;
    return ws_code(coder, "%s_point%d[1]", point_kinds[which], k);
}

static const char *read_value(ws_coder *coder, const ws_node *node) {
    stream *s = coder->context;
    if (node->op == WS_PROFILE) return ws_cuda_profile(coder, node);
    int version = s->task->reads[node->index];
    if (version < 0)
        return ws_code(coder, "fetch(%s)", address_of(coder, s, node->index, s->task->level, false));
    int age = s->task->lag - node->offset[0] - s->pipeline.versions[version].lag;
    const char *queue = queue_name(coder, s, version);
    if (!node->offset[WS_FAST]) return ws_code(coder, "%s[%d]", queue, age);
    const char *window = ws_code(coder, "%s_row%d", queue, age), *key = ws_code(coder, " %s ", window);
    if (!strstr(ws_text_string(&s->windows), key)) {
        ws_reach reach = ws_reach_of(coder->program, s->task->updates, s->task->count, node->index);
        ws_put(coder, "const window<%d, %d> %s(%s[%d]);", reach.low[WS_FAST], reach.high[WS_FAST], window,
               queue, age);
        ws_text_add(&s->windows, key);
    }
    return ws_code(coder, "%s.at<%d>()", window, node->offset[WS_FAST]);
}

/* Whether the update's own masks already give 0 beyond both ends of an axis. */
static bool is_masked(const ws_program *program, ws_expr code, int axis) {
    for (const ws_node *node = &program->graph.nodes[code];; node = &program->graph.nodes[node->operand[0]]) {
        if (node->op != WS_NAMED && (node->op != WS_WITHIN || node->operand[1] != WS_ZERO)) return false;
        if (node->op == WS_WITHIN && node->axis == axis)
            return node->offset[0] >= 0 && node->offset[1] <= program->extents[axis].size;
    }
}

static void store_value(ws_coder *coder, const ws_update *update, const char *value) {
    const stream *s = coder->context;
    int version = s->task->first_written + (int)(update - s->task->updates);

    if (s->pipeline.versions[version].read_nearby) {
        stream unmasked = {.kind = s->kind, .region = s->region};
        if (is_masked(coder->program, update->code, 0)) unmasked.kind &= ~WS_TILE_X_EDGE;
        if (is_masked(coder->program, update->code, WS_FAST)) unmasked.kind &= ~WS_TILE_Z_EDGE;
        const char *present = present_code(coder, &unmasked, update->variable);
        if (strcmp(present, "true") != 0) value = ws_code(coder, "choose(%s, %s, splat(0))", present, value);
    }
    if (update->takes_sources && s->kind != WS_TILE_INTERIOR)
        value = ws_code(coder, "inject(%s, source_values, %s)", value,
                        lookup_code(coder, s, WS_SOURCES, update->variable, s->task->level));
    ws_put(coder, "%s[0] = %s;", queue_name(coder, s, version), value);
}

static void write_outlets(ws_coder *coder, const stream *s, int version, int age) {
    const char *value = ws_code(coder, "%s[%d]", queue_name(coder, s, version), age);
    for (const ws_outlet *outlet = s->pipeline.outlets;
         outlet < s->pipeline.outlets + s->pipeline.outlet_count; outlet++) {
        if (outlet->version != version) continue;
        int level = ws_steps_of(s->schedule, s->phase);
        if (outlet->level < 0)
            ws_cuda_store(coder, ws_both(coder, "OWNED", ws_exists_code(coder, outlet->variable, s->region)),
                          address_of(coder, s, outlet->variable, level, true), value);
        else if (s->kind != WS_TILE_INTERIOR)
            ws_put(coder, "sample(%s, samples, %s);", value,
                   lookup_code(coder, s, WS_SAMPLES, outlet->variable, outlet->level));
    }
}

static void open_row(ws_coder *coder, stream *s, int lag) {
    s->lag = lag;
    ws_put(coder, "{");
    ws_put(coder, "[[maybe_unused]] const int x = j %c %d;", lag < 0 ? '+' : '-', lag < 0 ? -lag : lag);
}

static void request_row(ws_coder *coder, const stream *s, int variable, int level, int lead) {
    const ws_variable *v = &coder->program->variables[variable];
    if (!s->schedule->ahead || (v->role == WS_COEFFICIENT && level > 0)) return;
    ws_put(coder, "prefetch(true, %s + %d * %s_x);", address_of(coder, s, variable, level, false),
           s->schedule->ahead + 1 - lead, ws_block_name(coder, variable));
}

static void write_loads(ws_coder *coder, stream *s) {
    for (int which = 0; which < 2 && s->kind != WS_TILE_INTERIOR; which++)
        for (int k = 0; k < s->pipeline.lookup_counts[which]; k++)
            ws_put(coder, "%s_point%d[0] = __ldg(%s_table + %d);", point_kinds[which], k, point_kinds[which],
                   32 * k);
    for (int k = 0; k < s->pipeline.version_count; k++) {
        const ws_version *v = &s->pipeline.versions[k];
        if (!v->loaded || !v->length) continue;
        open_row(coder, s, v->lag);
        bool needs_zeros = v->read_nearby && coder->program->variables[v->variable].edges;
        ws_put(coder, "%s[0] = %s;", queue_name(coder, s, k),
               ws_cuda_read(coder, "fetch", needs_zeros ? present_code(coder, s, v->variable) : "true",
                            address_of(coder, s, v->variable, ws_max(v->level, 0), false)));
        request_row(coder, s, v->variable, ws_max(v->level, 0), v->lead);
        ws_put(coder, "}");
    }
    for (int k = 0; k < s->pipeline.version_count; k++) {
        bool leaves = false;
        for (int o = 0; s->pipeline.versions[k].loaded && o < s->pipeline.outlet_count; o++)
            leaves |= s->pipeline.outlets[o].version == k &&
                      (s->pipeline.outlets[o].level < 0 || s->kind != WS_TILE_INTERIOR);
        if (!leaves) continue;
        open_row(coder, s, s->pipeline.versions[k].lag + s->pipeline.versions[k].lead);
        write_outlets(coder, s, k, s->pipeline.versions[k].lead);
        ws_put(coder, "}");
    }
}

static void write_task(ws_coder *coder, stream *s, const ws_task *task) {
    s->task = task;
    ws_text_free(&s->windows);
    open_row(coder, s, task->lag);
    ws_needs needs = {0};
    ws_add_needs(coder, task->updates, task->count, &needs);
    for (int v = 0; v < coder->program->variable_count; v++) {
        ws_role role = coder->program->variables[v].role;
        bool from_memory =
            task->reads[v] < 0 && (role == WS_COEFFICIENT || (role == WS_TAPE && s->phase == WS_IMAGING));
        if (needs.variables[v] && from_memory) request_row(coder, s, v, task->level, 0);
    }
    ws_write_updates(coder, task->updates, task->count);
    for (int k = 0; k < task->count; k++) write_outlets(coder, s, task->first_written + k, 0);
    ws_put(coder, "}");
}

/* Declares the walk's pointers, or moves them on by a row. */
static void write_row_pointers(ws_coder *coder, const stream *s, const ws_needs *needs, bool declaring) {
    for (int k = 0; k < 2 * coder->layout->block_count && !(s->kind & WS_TILE_X_EDGE); k++) {
        const ws_block *block = &coder->layout->blocks[k / 2];
        bool writing = k % 2, read_only = block->pool == WS_POOL_SHARED ||
                                          (block->pool == WS_POOL_TAPE && s->phase == WS_IMAGING);
        if (!needs->blocks[k / 2] || (writing ? read_only : block->pool == WS_POOL_TAPE && !read_only))
            continue;
        if (!declaring) {
            ws_put(coder, "%s += %s_x;", row_pointer_name(coder, k / 2, writing), block->name);
            continue;
        }
        coder->index[0] = "tile.start";
        ws_put(coder, "[[maybe_unused]] %sreal *%s = %s;", writing ? "" : "const ",
               row_pointer_name(coder, k / 2, writing), block_pointer(coder, s, k / 2, writing));
        coder->index[0] = "x";
    }
    for (int which = 0; which < 2 && s->kind != WS_TILE_INTERIOR; which++) {
        for (int k = 0; k < s->pipeline.lookup_counts[which]; k++)
            ws_put(coder, declaring ? "int %s_point%d[2] = {-1, -1};" : "shift_rows(%s_point%d);",
                   point_kinds[which], k);
        if (!declaring)
            ws_put(coder, "%s_table += tile.tables[%d] ? %d : 0;", point_kinds[which], which,
                   32 * s->pipeline.lookup_counts[which]);
    }
}

static void write_walk(ws_coder *coder, stream *s) {
    const ws_pipeline *pipeline = &s->pipeline;
    s->region = ws_tile_region(s->kind);
    if (!ws_plan_pipeline(coder->program, s->phase, s->schedule, s->region, &coder->arena, &s->pipeline))
        return;
    ws_needs needs = {0};
    for (int t = 0; t < pipeline->task_count; t++)
        ws_add_needs(coder, pipeline->tasks[t].updates, pipeline->tasks[t].count, &needs);
    for (int k = 0; k < pipeline->version_count; k++)
        needs.blocks[coder->layout->storage[pipeline->versions[k].variable].block] |=
            pipeline->versions[k].length > 0;
    ws_write_uniforms(coder, &needs);

    write_row_pointers(coder, s, &needs, true);
    for (int k = 0; k < pipeline->version_count; k++)
        if (pipeline->versions[k].length)
            ws_put(coder, "[[maybe_unused]] vec %s[%d] = {};", queue_name(coder, s, k),
                   pipeline->versions[k].length);
    /* Only the plain middle is worth much code, unless the grid is so narrow that most tiles are on an edge.
     */
    int unroll = s->kind == WS_TILE_INTERIOR                          ? s->schedule->unroll
                 : s->kind & WS_TILE_X_EDGE || s->schedule->early < 2 ? 1
                                                                      : ws_min(s->schedule->unroll, 2);
    ws_put(coder, "#pragma unroll %d", unroll);
    ws_put(coder, "for (int j = tile.start; j < tile.end_row + %d; j++) {", pipeline->overlap.walk_after);
    if (ws_walks_in_lockstep(s->phase)) ws_put(coder, "keep_in_lockstep();");
    write_loads(coder, s);
    for (int t = 0; t < pipeline->task_count; t++) write_task(coder, s, &pipeline->tasks[t]);
    for (int k = 0; k < pipeline->version_count; k++)
        if (pipeline->versions[k].length > 1) ws_put(coder, "shift_rows(%s);", queue_name(coder, s, k));
    write_row_pointers(coder, s, &needs, false);
    ws_put(coder, "}");
    ws_text_free(&s->windows);
}

void ws_write_stream(ws_coder *coder, const ws_schedule *schedule, ws_phase phase) {
    static const char *const descriptions[WS_TILE_KINDS] = {[0] = "In the middle, with sources or receivers.",
                                                            [WS_TILE_Z_LOW] = "On the low edge of z.",
                                                            [WS_TILE_Z_HIGH] = "On the high edge of z.",
                                                            [WS_TILE_Z_EDGE] = "On an edge of z.",
                                                            [WS_TILE_X_EDGE] = "On an edge of x.",
                                                            [WS_TILE_CORNER] = "In a corner.",
                                                            [WS_TILE_INTERIOR] = "In the middle."};
    stream s = {.schedule = schedule, .phase = phase};
    coder->read = read_value;
    coder->store = store_value;
    coder->context = &s;
    ws_put(coder, "#define OWNED (owns_cells && x >= tile.first_row && x < tile.end_row)");
    ws_put(coder, "extern \"C\" __global__ void __launch_bounds__(%d, %d) stream_%d(%s) {",
           32 * schedule->warps, ws_max(schedule->resident / schedule->warps, 1), (int)phase,
           ws_parameters_code(coder));
    ws_write_comment(coder, "The shuffle tells the compiler that a warp has one tile.");
    ws_put(coder, "const int number = blockIdx.x * %d + __shfl_sync(~0u, int(threadIdx.x / 32), 0);",
           schedule->warps);
    ws_put(coder, "if (number >= launch.tile_count) return;");
    ws_put(coder, "const ws_tile tile = ((const ws_tile *)launch.tiles)[number];");
    ws_put(coder, "int z = tile.z + int(threadIdx.x %% 32) * LANES;");
    ws_put(coder, "const bool owns_cells = z >= tile.first_owned && z < tile.end_owned;");
    int period = coder->program->extents[WS_FAST].period;
    if (period) ws_put(coder, "z = wrapped(z, %s);", ws_size_code(coder, period, false));
    ws_put(coder, "[[maybe_unused]] const int *source_table = (const int *)launch.tables + tile.tables[0] + "
                  "threadIdx.x %% 32;");
    ws_put(coder, "[[maybe_unused]] const int *sample_table = (const int *)launch.tables + tile.tables[1] + "
                  "threadIdx.x %% 32;");
    ws_put(coder, "SHOT_POINTERS(tile.shot);");
    ws_put(coder, "[[maybe_unused]] const real *const source_values = held(injected);");
    ws_put(coder, "[[maybe_unused]] real *const samples = held(gathered);");
    for (s.kind = WS_TILE_KINDS - 1; s.kind >= 0; s.kind--) {
        if (!ws_tile_kind_occurs(coder->program, schedule->lanes, s.kind)) continue;
        ws_put(coder, "if (tile.kind == %d) {", s.kind);
        ws_write_comment(coder, descriptions[s.kind]);
        write_walk(coder, &s);
        ws_put(coder, "}");
    }
    ws_put(coder, "}");
    ws_put(coder, "#undef OWNED\n");
}

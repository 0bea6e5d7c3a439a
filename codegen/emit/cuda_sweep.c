/* One stage as one CUDA kernel, in place. A thread holds a vector along z and walks a few rows along x, with
 * what it will need again in register queues. A warp runs only the code of the edges that it is on. */
#include "codegen/emit/cuda.h"
#include "codegen/ir/queues.h"
#include "codegen/passes/passes.h"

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
    ws_queues queues;
    bool are_queues_full;
    ws_memo names; /* the number of each vector that is read under a condition */
    int name_count, cases;
} sweep;

static const char *address_of(ws_coder *coder, int variable, const int32_t *offset) {
    return ws_cell_address(coder, ws_block_name(coder, variable), variable, offset);
}

static bool is_overwritten(const ws_program *program, const sweep *s, int variable) {
    bool found = false;
    for (int k = 0; k < s->count; k++) found |= ws_target_of(program, &s->updates[k]) == variable;
    return found;
}

static const char *queue_name(ws_coder *coder, const sweep *s, int queue) {
    const ws_node *newest = &coder->program->graph.nodes[s->queues.items[queue].newest];
    bool is_plain = newest->op == WS_LOAD && !newest->offset[1] && !newest->offset[2];
    return is_plain ? ws_code(coder, "%s_queue", coder->program->variables[newest->index].name)
                    : ws_code(coder, "queue%d", queue + 1);
}

/* The place in a queue that has these cells from an earlier row, or NULL. */
static const char *queued_code(ws_coder *coder, const sweep *s, const ws_node *load) {
    for (int k = 0; s->are_queues_full && k < s->queues.count; k++) {
        const ws_node *newest = &coder->program->graph.nodes[s->queues.items[k].newest];
        int age = newest->offset[0] - load->offset[0];
        if (newest->op == WS_LOAD && newest->index == load->index && newest->offset[1] == load->offset[1] &&
            newest->offset[2] == load->offset[2] && age > 0 && age < s->queues.items[k].length &&
            !coder->program->variables[load->index].is_float16)
            return ws_code(coder, "%s[%d]", queue_name(coder, s, k), age);
    }
    return NULL;
}

static const char *exists_code(ws_coder *coder, const sweep *s, const ws_node *load) {
    const ws_variable *variable = &coder->program->variables[load->index];
    int shift = variable->edges ? load->offset[variable->edge_axis] : 0;
    return shift ? ws_on_edges_code(coder, variable->edge_axis, variable->edges, shift)
                 : ws_exists_code(coder, load->index, s->region);
}

/* A vector that starts at a multiple of its length. */
static const char *read_whole_vector(ws_coder *coder, sweep *s, const ws_node *node) {
    ws_program *program = coder->program;
    if (node->op == WS_PROFILE) return ws_cuda_profile(coder, node);
    const char *queued = queued_code(coder, s, node), *name = program->variables[node->index].name,
               *exists = exists_code(coder, s, node);
    bool overwritten = is_overwritten(program, s, node->index);
    if (queued) return queued;
    if (overwritten && s->schedule->early) return ws_code(coder, "%s_old", name);
    if (!overwritten && strcmp(exists, "true") == 0)
        return ws_accessor_code(coder, node->index, node->offset);
    const char *code = ws_cuda_read(coder, overwritten ? "load" : "fetch", exists,
                                    address_of(coder, node->index, node->offset));
    if (overwritten) return code;
    ws_expr e = ws_graph_intern(&program->graph, *node);
    if (ws_memo_get(&s->names, e) < 0)
        ws_put(coder, "const vec %s_read%d = %s;", name,
               ws_memo_set(&s->names, &program->graph, e, ++s->name_count), code);
    return ws_code(coder, "%s_read%d", name, ws_memo_get(&s->names, e));
}

static const char *read_value(ws_coder *coder, const ws_node *node) {
    sweep *s = coder->context;
    if (node->op == WS_UNKNOWN)
        return ws_code(coder, "%s[%d]", queue_name(coder, s, node->index), node->offset[0]);
    int lanes = s->schedule->lanes, part = (node->offset[WS_FAST] % lanes + lanes) % lanes;
    if (!part || (node->op == WS_PROFILE && node->axis != WS_FAST)) return read_whole_vector(coder, s, node);
    ws_node low = *node, high = *node;
    low.offset[WS_FAST] -= part;
    high.offset[WS_FAST] += lanes - part;
    if (node->op == WS_LOAD && !queued_code(coder, s, &low) && !queued_code(coder, s, &high) &&
        strcmp(exists_code(coder, s, node), "true") == 0)
        return ws_accessor_code(coder, node->index, node->offset);
    const char *first = read_whole_vector(coder, s, &low);
    return ws_code(coder, "join<%d>(%s, %s)", part, first, read_whole_vector(coder, s, &high));
}

static bool is_sampled(const ws_program *program, const sweep *s, int v) {
    return ws_is_stepping(s->phase) && program->variables[v].sampled_before == s->place &&
           program->variables[v].adjoint == ws_is_backwards(s->phase);
}

static void look_up(ws_coder *coder, int variable, const char *kind, int set) {
    int dimensions = coder->program->equations->dimensions;
    const char *row = ws_code(coder, "%s, %s", dimensions > 1 ? "x" : "0", dimensions > 2 ? "y" : "0");
    ws_put(coder, "const uint2 %s_%ss = POINTS(launch.%s_box, %d, %s, %s);",
           coder->program->variables[variable].name, kind, kind, set, row, coder->index[WS_FAST]);
}

/* They are loaded first and used last, so that nothing else waits for them. */
static void look_up_points(ws_coder *coder, const sweep *s) {
    for (const ws_update *update = s->updates; update < s->updates + s->count; update++)
        if (update->takes_sources)
            look_up(coder, update->variable, "source", coder->layout->storage[update->variable].inject_set);
    for (int v = 0; v < coder->program->variable_count; v++)
        if (is_sampled(coder->program, s, v))
            look_up(coder, v, "sample", coder->layout->storage[v].sample_set);
}

static const char *point_code(ws_coder *coder, int variable, const char *kind) {
    return ws_code(coder, "find_point(%s_%ss, %s)", coder->program->variables[variable].name, kind,
                   coder->index[WS_FAST]);
}

static void write_sample(ws_coder *coder, sweep *s, int v) {
    ws_node own = {.op = WS_LOAD, .index = v};
    const char *value = ws_reach_of(coder->program, s->updates, s->count, v).any
                            ? read_whole_vector(coder, s, &own)
                            : ws_code(coder, "load(%s)", address_of(coder, v, NULL));
    ws_put(coder, "if (%s_samples.x) sample(%s, gathered, %s);", coder->program->variables[v].name,
           ws_scaled_code(coder, v, value), point_code(coder, v, "sample"));
}

static void store_value(ws_coder *coder, const ws_update *update, const char *value) {
    sweep *s = coder->context;
    int v = update->variable, target = ws_target_of(coder->program, update);
    const ws_variable *variable = &coder->program->variables[v];
    if (is_sampled(coder->program, s, target)) write_sample(coder, s, target);
    value = ws_unscaled_code(coder, v, value);
    if (update->takes_sources)
        value = ws_code(coder, "inject(%s, injected, %s%s)", value, point_code(coder, v, "source"),
                        variable->is_float16 ? ws_code(coder, ", INVERSE%d", variable->scale) : "");
    const char *wanted = ws_exists_code(coder, v, s->region);
    if (ws_only_takes_sources(coder->program, update))
        wanted = ws_both(coder, wanted, ws_code(coder, "%s >= 0", point_code(coder, v, "source")));
    ws_cuda_store(coder, wanted, address_of(coder, target, NULL), value);
}

static void write_statements(ws_coder *coder, sweep *s, const ws_update *updates, int count, bool fills) {
    WS_VECTOR(ws_kept_value) list = {0};
    for (int q = 0; q < s->queues.count; q++) {
        const ws_queue *queue = &s->queues.items[q];
        for (int age = fills; age < (fills ? queue->length : 1); age++)
            WS_APPEND(&list, (ws_kept_value){ws_code(coder, "%s[%d]", queue_name(coder, s, q), age),
                                             fills ? ws_shift(&coder->program->graph, queue->newest,
                                                              (int32_t[]){-age, 0, 0})
                                                   : queue->newest_in_updates});
    }
    s->are_queues_full = !fills;
    ws_write_statements(coder, updates, count, list.items, list.count);
    coder->out->failed |= list.failed;
    free(list.items);
}

static void request_row(ws_coder *coder, const sweep *s, const ws_needs *needs, int ahead) {
    for (int v = 0; v < coder->program->variable_count; v++) {
        ws_reach reach =
            needs->variables[v] ? ws_reach_of(coder->program, s->updates, s->count, v) : (ws_reach){0};
        if (!reach.any) continue;
        const char *wanted =
            ws_both(coder, ws_code(coder, "x + %d < end", ahead), ws_exists_code(coder, v, s->region));
        ws_put(coder, "prefetch(%s, %s);", wanted,
               address_of(coder, v, (int32_t[]){reach.high[0] + ahead, 0, 0}));
    }
}

static void start_walk(ws_coder *coder, sweep *s, const ws_needs *needs) {
    for (int q = 0; q < s->queues.count; q++)
        ws_put(coder, "vec %s[%d];", queue_name(coder, s, q), s->queues.items[q].length);
    ws_put(coder, "{");
    ws_put(coder, "const int x = first;");
    ws_write_block_pointers(coder, needs, s->phase);
    for (int ahead = 0; ahead < s->schedule->ahead; ahead++) request_row(coder, s, needs, ahead);
    write_statements(coder, s, NULL, 0, true);
    ws_memo_free(&s->names);
    ws_put(coder, "}");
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
    bool has_rows = program->equations->dimensions > 1, walks = has_rows && s->schedule->tile[0] > 1;
    if (walks && s->region.segments[0] != WS_MIDDLE) s->region.segments[0] = WS_EVERYWHERE | WS_BEYOND;
    s->count = ws_specialise_stage(program, s->stage, s->region, s->updates);
    ws_needs needs = {0};
    ws_add_needs(coder, s->updates, s->count, &needs);
    for (int v = 0; v < program->variable_count; v++)
        if (is_sampled(program, s, v))
            needs.variables[v] = needs.blocks[coder->layout->storage[v].block] = true;
    ws_write_uniforms(coder, &needs);
    ws_write_time_levels(coder, &needs, s->phase, s->place);
    ws_update *queued = memcpy(s->updates + s->count, s->updates, (size_t)s->count * sizeof *queued);
    s->queues = ws_plan_queues(&program->graph, queued, s->count,
                               walks ? 4 * WS_MOST_QUEUED / s->schedule->lanes : 0);
    if (walks) start_walk(coder, s, &needs);
    if (has_rows) {
        ws_put(coder, "#pragma unroll %d", s->schedule->unroll);
        ws_put(coder, "for (int x = first; x < end; x++) {");
    }
    ws_write_block_pointers(coder, &needs, s->phase);
    if (has_rows && s->schedule->ahead) request_row(coder, s, &needs, walks ? s->schedule->ahead : 0);
    look_up_points(coder, s);
    if (s->schedule->early) load_early(coder, s);
    write_statements(coder, s, queued, s->count, false);
    for (int v = 0; v < program->variable_count; v++)
        if (is_sampled(program, s, v) && !is_overwritten(program, s, v)) write_sample(coder, s, v);
    ws_memo_free(&s->names);
    for (int q = 0; q < s->queues.count; q++) ws_put(coder, "shift_rows(%s);", queue_name(coder, s, q));
    if (has_rows) ws_put(coder, "}");
    free(s->queues.items);
}

/* Code for where the axes in a set are on their edges, and the others are not. */
static void write_case(ws_coder *coder, sweep *s, unsigned on_edges) {
    const ws_program *program = coder->program;
    int dimensions = program->equations->dimensions;
    const char *condition = "true";
    for (int axis = 0; axis < WS_AXES; axis++) {
        const ws_extent *extent = &program->extents[axis];
        int inner = extent->inner[WS_HIGH] - extent->inner[WS_LOW];
        bool is_edge = on_edges >> axis & 1,
             is_exact = dimensions == 3 && inner + ws_edge_rows(extent) == extent->size;
        s->region.segments[axis] = !is_edge   ? WS_MIDDLE
                                   : is_exact ? WS_LOW_EDGE | WS_HIGH_EDGE
                                              : WS_EVERYWHERE;
        if (inner == (is_edge ? extent->size : 0)) return;
        if (ws_axis_used(dimensions, axis))
            condition = ws_both(coder, condition,
                                ws_code(coder, "%s%c_in_middle", is_edge ? "!" : "", ws_letter(coder, axis)));
    }
    ws_put(coder, "%sif (%s) {", s->cases++ ? "} else " : "", condition);
    write_walk(coder, s);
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
    if (own.tile[0] > 1 && !ws_stage_walks(program, stage, coder->sizes)) {
        own.tile[0] = 1;
        /* A request for the row in hand only adds to the traffic, unless loads are as narrow as float16's. */
        if (!program->scheme.stores_float16) own.ahead = 0;
    }
    *s =
        (sweep){&own, stage, phase, place, .updates = WS_NEW(&coder->arena, ws_update, 2 * stage->count + 1)};
    if (coder->arena.failed) return;
    coder->read = read_value;
    coder->store = store_value;
    coder->context = s;

    int threads = schedule->tile[1] * schedule->tile[2];
    ws_write_comment(coder, stage->name);
    ws_put(coder, "extern \"C\" __global__ void __launch_bounds__(%d, %d) stage_%d(%s) {", threads,
           ws_max(ws_min(32 * schedule->resident / threads, 16), 1), index, ws_parameters_code(coder));
    ws_write_thread_place(coder, &own);
    ws_put(coder, "SHOT_POINTERS(blockIdx.y);");
    bool skips = ws_skips_cells(program, phase);
    if (skips) ws_write_skip(coder, phase);
    bool is_frequent = phase == WS_STEP || phase == WS_ADJOINT || !program->phases[WS_ADJOINT].count;
    int count = coder->sizes ? 1 : dimensions == 2 ? 2 : is_frequent ? 6 : 4;
    if (!ws_is_stepping(phase) || dimensions == 1) count = 0;
    for (int k = 0; k < count; k++) write_case(coder, s, cases[k]);
    s->region = WS_WHOLE_BOX;
    ws_put(coder, s->cases ? "} else {" : "{");
    write_walk(coder, s);
    ws_put(coder, "}");
    if (skips) ws_write_tracking(coder, phase, place);
    ws_put(coder, "}\n");
}

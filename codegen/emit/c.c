/* C kernels: for each stage, one loop for each kind of region, so that the middle has no layer code. */
#include "codegen/emit/coder.h"
#include "codegen/emit/emit.h"
#include "codegen/ir/update_groups.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

extern const char ws_template_c_vectors[], ws_template_c_float16[];

/* Low edge, middle and high edge, in the order of their cells. */
static const unsigned segments[3] = {WS_LOW_EDGE, WS_MIDDLE, WS_HIGH_EDGE};

/* In 3D, more rows than this overflow the first cache and the prefetchers. In 2D the same rows come again at
 * once, and splitting a stage only loses. */
enum { MOST_ROWS = 16 };

/* Spans start and end on multiples of WS_VECTOR_CELLS, so a wider vector may overhang them. */
static bool overhangs(const ws_coder *coder) {
    const ws_schedule *schedule = coder->context;
    return schedule->vector > WS_VECTOR_CELLS * (int)ws_type_size(coder->program->scheme.type);
}

static const char *read_value(ws_coder *coder, const ws_node *node) {
    if (node->op == WS_LOAD && coder->program->variables[node->index].is_float16)
        return ws_code(coder, "widen(&%s)", ws_accessor_code(coder, node->index, node->offset));
    if (node->op == WS_LOAD) return ws_accessor_code(coder, node->index, node->offset);
    return ws_code(coder, node->axis == WS_FAST ? "load(%s)" : "splat(*(%s))",
                   ws_profile_address(coder, node));
}

static void store_value(ws_coder *coder, const ws_update *update, const char *value) {
    int target = ws_target_of(coder->program, update);
    const char *cells = ws_accessor_code(coder, target, (int32_t[WS_AXES]){0});
    if (coder->program->variables[target].is_float16)
        ws_put(coder, "NARROW(&%s, %s);", cells, ws_unscaled_code(coder, target, value));
    else if (overhangs(coder))
        ws_put(coder, "STORE_IN_SPAN(%s, %s);", cells, value);
    else if (coder->program->variables[target].role == WS_TAPE)
        ws_put(coder, "STORE_NON_TEMPORAL(%s, %s);", cells, value);
    else
        ws_put(coder, "%s = %s;", cells, value);
}

typedef struct {
    ws_coder *coder;
    const ws_stage *stage;
    ws_phase phase;
    int place; /* in its phase */
    const char *name;
    ws_update *updates, *others;
} stage_coder;

static int specialise_along(const stage_coder *s, int axis, unsigned along, ws_update *updates) {
    ws_region region = WS_WHOLE_BOX;
    region.segments[axis] = along;
    return ws_specialise_stage(s->coder->program, s->stage, region, updates);
}

static bool is_like_middle(const stage_coder *s, int axis, unsigned segment) {
    int count = specialise_along(s, axis, segment, s->updates);
    bool same = count == specialise_along(s, axis, WS_MIDDLE, s->others);
    for (int k = 0; same && k < count; k++) same = s->updates[k].code == s->others[k].code;
    return same;
}

/* The two edges share code unless something exists on only one of them. */
static bool edges_are_alike(const stage_coder *s, int axis) {
    ws_program *program = s->coder->program;
    int count = specialise_along(s, axis, WS_LOW_EDGE | WS_HIGH_EDGE, s->updates);
    bool alike = true;
    for (int k = 0; alike && k < count; k++) {
        const ws_variable *variable = &program->variables[s->updates[k].variable];
        alike = !variable->edges || variable->edge_axis != axis ||
                variable->edges == (WS_LOW_EDGE | WS_HIGH_EDGE);
        int nodes;
        ws_expr *order = ws_graph_order(&program->graph, &s->updates[k].code, 1, &nodes);
        for (int n = 0; n < nodes; n++)
            alike &=
                program->graph.nodes[order[n]].op != WS_EDGE || program->graph.nodes[order[n]].axis != axis;
        free(order);
    }
    return alike;
}

/* For each segment, the set of segments that share its code; 0 if it has no cells. */
static void group_segments(const stage_coder *s, int axis, unsigned *groups) {
    unsigned present = ws_segments_present(&s->coder->program->extents[axis]), middle = present & WS_MIDDLE;
    for (int k = 0; middle && k < 3; k += 2)
        if (present & segments[k] && is_like_middle(s, axis, segments[k])) middle |= segments[k];
    unsigned edges = present & ~middle;
    bool together = edges == (WS_LOW_EDGE | WS_HIGH_EDGE) && edges_are_alike(s, axis);
    for (int k = 0; k < 3; k++)
        groups[k] = middle & segments[k] ? middle : together && k != 1 ? edges : present & segments[k];
}

static const char *span_name(const stage_coder *s, ws_region region) {
    const char *name = s->name;
    for (int axis = 0; axis < WS_AXES; axis++) {
        unsigned along = region.segments[axis];
        if (along & WS_MIDDLE) continue;
        name = ws_code(s->coder, "%s_%c%s", name, ws_letter(s->coder, axis),
                       along == WS_LOW_EDGE    ? "low"
                       : along == WS_HIGH_EDGE ? "high"
                                               : "edge");
    }
    return name == s->name ? ws_code(s->coder, "%s_middle", name) : name;
}

/* Asks for what lies ahead in the leading row of every plane. The short rows on an edge of the fast axis have
 * nothing ahead, so there it asks for the next row. */
static void request_ahead(const stage_coder *s, const ws_needs *needs, int count) {
    ws_coder *coder = s->coder;
    const ws_schedule *schedule = coder->context;
    int cells = schedule->ahead * (coder->program->scheme.type == WS_FLOAT64 ? 8 : 16);
    ws_text requests = {0};
    for (int v = 0; cells && v < coder->program->variable_count; v++) {
        const ws_variable *variable = &coder->program->variables[v];
        if (!needs->variables[v] || (variable->role == WS_TAPE && s->phase != WS_IMAGING)) continue;
        bool short_rows = variable->edges && variable->edge_axis == WS_FAST;
        ws_reach reach = ws_reach_of(coder->program, s->updates, count, v);
        for (int x = reach.low[0]; x <= reach.high[0]; x++) {
            int32_t offset[WS_AXES] = {x, (x ? 0 : reach.high[1]) + short_rows, short_rows ? 0 : cells};
            ws_text_format(&requests, " PREFETCH(%s);", ws_accessor_code(coder, v, offset));
        }
    }
    if (requests.length) ws_put(coder, "%s", requests.data + 1);
    ws_text_free(&requests);
}

/* No blocking keeps tapes in cache, and memory cannot keep up with the stages that read them. So those ask
 * for their next row, and the stages after them for a row of the next tile. */
static void request_tapes(const stage_coder *s, const ws_needs *needs) {
    enum { NEXT_TILE = 8 };
    ws_coder *coder = s->coder;
    ws_program *program = coder->program;
    if (s->phase != WS_IMAGING || program->equations->dimensions != 2) return;
    const ws_stage *before = &program->stages[program->phases[WS_IMAGING].first + ws_max(s->place - 1, 0)];
    for (int v = 0; v < program->variable_count; v++) {
        if (program->variables[v].role != WS_TAPE || program->variables[v].edges) continue;
        if (!needs->variables[v] && !ws_reach_of(program, before->updates, before->count, v).any) continue;
        const char *block = ws_block_address(coder, coder->layout->storage[v].block, "tape");
        int32_t offset[WS_AXES] = {needs->variables[v] ? 1 : NEXT_TILE};
        ws_put(coder, "PREFETCH(*(%s));", ws_cell_address(coder, block, v, offset));
    }
}

/* False if the stage does nothing there. */
static bool write_span(const stage_coder *s, ws_region region) {
    ws_coder *coder = s->coder;
    int count = ws_specialise_stage(coder->program, s->stage, region, s->updates);
    if (count == 0) return false;
    ws_needs needs = {0};
    ws_add_needs(coder, s->updates, count, &needs);
    const char *fast = coder->index[WS_FAST];
    ws_put(coder, "NOINLINE static void %s(SPAN_PARAMETERS) {", span_name(s, region));
    ws_put(coder, "MAY_BE_UNUSED;");
    ws_write_uniforms(coder, &needs);
    ws_write_time_levels(coder, &needs, s->phase, s->place);
    ws_put(coder, "for (long %s = first%s; %s < end; %s += LANES) {", fast,
           overhangs(coder) ? " & -LANES" : "", fast, fast);
    ws_write_block_pointers(coder, &needs, s->phase);
    ws_write_updates(coder, s->updates, count);
    request_ahead(s, &needs, count);
    request_tapes(s, &needs);
    ws_put(coder, "}");
    ws_put(coder, "}\n");
    return true;
}

/* Writes a part's spans, and adds their entries to the stage's table. */
static void write_part(const stage_coder *s, int part, ws_text *table) {
    unsigned groups[WS_AXES][3];
    for (int axis = 0; axis < WS_AXES; axis++) group_segments(s, axis, groups[axis]);
    /* The middle comes first, since it is the one to read. */
    static const int order[3] = {1, 0, 2};
    const char *names[8][8][8] = {{{0}}};
    for (int n = 0; n < 27; n++) {
        int i = order[n / 9], j = order[n / 3 % 3], k = order[n % 3];
        ws_region region = {{groups[0][i], groups[1][j], groups[2][k]}};
        if (!groups[0][i] || !groups[1][j] || !groups[2][k]) continue;
        const char **name = &names[groups[0][i]][groups[1][j]][groups[2][k]];
        if (!*name) *name = write_span(s, region) ? span_name(s, region) : "";
        if (**name) ws_text_format(table, "        [%d][%d][%d][%d] = %s,\n", part, i, j, k, *name);
    }
}

/* Gives the name of its function. */
static const char *write_stage(ws_coder *coder, ws_phase phase, int place) {
    ws_program *program = coder->program;
    int index = program->phases[phase].first + place;
    const ws_stage *stage = &program->stages[index];
    const char *name = ws_code(coder, "%s_stage%d", stage->name, index);
    ws_stage *parts = WS_NEW(&coder->arena, ws_stage, stage->count);
    ws_update *updates = WS_NEW(&coder->arena, ws_update, 2 * stage->count);
    int most_rows = program->equations->dimensions == 3 ? MOST_ROWS : INT_MAX;
    int count = parts && updates ? ws_split_stage(program, stage, most_rows, &coder->arena, parts) : 0;
    ws_text table = {0};
    for (int k = 0; k < count; k++)
        write_part(&(stage_coder){coder, &parts[k], phase, place,
                                  count > 1 ? ws_code(coder, "%s_part%d", name, k) : name, updates,
                                  updates + stage->count},
                   k, &table);
    ws_put(coder, "static void %s(void *state, const void *shared, void *tape, int odd, const int *box) {",
           name);
    ws_text_format(coder->out, "    static span *const spans[%d][3][3][3] = {\n%s    };\n", ws_max(count, 1),
                   table.length ? table.data : "        [0][0][0][0] = 0,\n");
    ws_put(coder, "each_span(spans, %d, state, shared, tape, odd, box);", count);
    ws_put(coder, "}\n");
    ws_text_free(&table);
    return name;
}

/* A reader's copy is for gcc or clang, and for one precision and width of vector. */
static void drop_unused(ws_coder *coder, size_t end, int vector_bytes) {
    int real_bytes = (int)ws_type_size(coder->program->scheme.type), lanes = vector_bytes / real_bytes;
    const ws_known_condition conditions[] = {
        {"#ifdef __TINYC__", false},
        {"#ifndef WS_MATH_H", true},
        {"#ifndef WS_FLOAT16_H", true},
        {"#ifndef WS_MATH", true},
        {"#ifdef WS_MATH_H", true},
        {"#if REAL_BYTES == 4", real_bytes == 4},
        {"#if VECTOR_BYTES / REAL_BYTES == 4", lanes == 4},
        {"#elif VECTOR_BYTES / REAL_BYTES == 8", lanes == 8},
        {"#if VECTOR_BYTES / REAL_BYTES > 8", lanes > 8},
        {vector_bytes == 64 ? "#elif VECTOR_BYTES == 32 && defined __FMA__ && defined __has_builtin"
                            : "#if VECTOR_BYTES == 64 && defined __AVX512F__",
         false},
        {0}};
    ws_drop_unused(coder, end, conditions);
}

/* With a note on the schedule, it is a reader's copy. */
static bool emit(ws_program *program, const ws_layout *layout, ws_schedule schedule, const char *note,
                 ws_text *out, ws_error *error) {
    ws_coder coder = ws_open_coder(program, layout, out);
    coder.read = read_value;
    coder.store = store_value;
    coder.context = &schedule;
    int dimensions = program->equations->dimensions;
    ws_write_declarations(
        &coder,
        ws_code(&coder,
                "%s. The caller carries it out:\n"
                " * a stage's function updates any box of cells, so this text serves any tiles and steps",
                note ? note : "any"));
    ws_write_math(&coder);
    ws_text_fill(out, ws_template_c_vectors,
                 (ws_hole[]){{"x", dimensions > 1 ? "x" : "unused_x"},
                             {"y", dimensions > 2 ? "y" : "unused_y"},
                             {"z", coder.index[WS_FAST]},
                             {"bytes", ws_code(&coder, "%d", schedule.vector)},
                             {NULL, NULL}});
    if (program->scheme.stores_float16)
        ws_text_format(out, "\n#define FAST_INDEX %s\n%s", coder.index[WS_FAST], ws_template_c_float16);
    ws_put(&coder, "%s", "");
    ws_write_accessors(&coder, "CELLS", "STORED");
    size_t helpers = out->length;
    ws_text table = {0};
    /* The step comes first, since it is the one to read. */
    for (ws_phase k = 0, phase = WS_STEP; k < WS_PHASE_COUNT; k++, phase = (phase + 1) % WS_PHASE_COUNT)
        for (int place = 0; place < program->phases[phase].count; place++)
            ws_text_format(&table, "    [%d] = %s,\n", program->phases[phase].first + place,
                           write_stage(&coder, phase, place));
    ws_text_format(
        out, "void (*const wavesmith_stages[])(void *, const void *, void *, int, const int *) = {\n%s};\n",
        ws_text_string(&table));
    ws_text_free(&table);
    if (note) drop_unused(&coder, helpers, schedule.vector);
    return ws_close_coder(&coder, error);
}

bool ws_emit_c(ws_program *program, const ws_layout *layout, const ws_schedule *schedule, ws_text *out,
               ws_error *error) {
    return emit(program, layout, *schedule, NULL, out, error);
}

bool ws_emit_c_to_read(ws_program *program, const ws_layout *layout, const ws_schedule *schedule,
                       ws_text *out, ws_error *error) {
    char note[160];
    ws_format_schedule(schedule, note, sizeof note);
    return emit(program, layout, *schedule, note, out, error);
}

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
enum { MOST_ROWS = 24 };

/* A loop may take several planes along x at once, so that they share what they load. All loads then come
 * before the first store, which the compiler could not know to be safe. */
typedef struct {
    ws_schedule schedule;
    int plane;                       /* that is being written */
    WS_VECTOR(const char *) put_off; /* stores; none if the loop takes one plane */
    bool puts_off;
    ws_text *tables; /* that name the functions; NULL in a reader's copy, which has no sections */
} target;

/* Spans start and end on multiples of WS_VECTOR_CELLS, so a wider vector may overhang them. */
static bool overhangs(const ws_coder *coder) {
    const target *t = coder->context;
    return t->schedule.vector > WS_VECTOR_CELLS * (int)ws_type_size(coder->program->scheme.type);
}

/* A vector as wide as a cache line would straddle two. Its neighbours along the row are cut from whole ones.
 */
static bool is_shifted(const ws_coder *coder, const ws_node *load) {
    const target *t = coder->context;
    const ws_variable *variable = &coder->program->variables[load->index];
    int lanes = t->schedule.vector / (int)ws_type_size(coder->program->scheme.type);
    return t->schedule.vector == 64 && load->offset[WS_FAST] && abs(load->offset[WS_FAST]) < lanes &&
           !(variable->edges && variable->edge_axis == WS_FAST);
}

static const char *read_value(ws_coder *coder, const ws_node *node) {
    if (node->op != WS_LOAD)
        return ws_code(coder, node->axis == WS_FAST ? "load(%s)" : "splat(*(%s))",
                       ws_profile_address(coder, node));
    int32_t offset[WS_AXES] = {node->offset[0] + ((const target *)coder->context)->plane, node->offset[1],
                               node->offset[2]};
    if (coder->program->variables[node->index].is_float16)
        return ws_code(coder, "widen(&%s)", ws_accessor_code(coder, node->index, offset));
    if (!is_shifted(coder, node)) return ws_accessor_code(coder, node->index, offset);
    offset[WS_FAST] = 0;
    return ws_code(coder, "SHIFTED(%s,%+d)", ws_accessor_code(coder, node->index, offset),
                   node->offset[WS_FAST]);
}

static const char *store_code(ws_coder *coder, int variable, const char *value) {
    const char *cells =
        ws_accessor_code(coder, variable, (int32_t[WS_AXES]){((const target *)coder->context)->plane});
    if (coder->program->variables[variable].is_float16)
        return ws_code(coder, "NARROW(&%s, %s);", cells, ws_unscaled_code(coder, variable, value));
    if (coder->program->variables[variable].role == WS_TAPE)
        return ws_code(coder, "STORE_NON_TEMPORAL(%s, %s);", cells, value);
    return ws_code(coder, overhangs(coder) ? "STORE_IN_SPAN(%s, %s);" : "%s = %s;", cells, value);
}

static void store_value(ws_coder *coder, const ws_update *update, const char *value) {
    target *t = coder->context;
    int variable = ws_target_of(coder->program, update);
    if (!t->puts_off) {
        ws_put(coder, "%s", store_code(coder, variable, value));
        return;
    }
    const char *result = ws_code(coder, "results[%d]", t->put_off.count);
    ws_put(coder, "%s = %s;", result, value);
    WS_APPEND(&t->put_off, store_code(coder, variable, result));
}

typedef struct {
    ws_coder *coder;
    const ws_stage *stage, *whole; /* a part, and what it is of */
    ws_phase phase;
    int place; /* in its phase */
    const char *name;
    ws_update *updates, *others;
    int planes; /* that its loops take at once */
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
    return ws_code(s->coder, "%s%s%s", name, name == s->name ? "_middle" : "",
                   s->planes > 1 ? "_unrolled" : "");
}

/* Asks for what lies ahead in the leading row of every plane, and for the planes that the next ones add. The
 * short rows on an edge of the fast axis have nothing ahead, so there it asks for the next row. */
static void request_ahead(const stage_coder *s, const ws_needs *needs, int count) {
    ws_coder *coder = s->coder;
    const ws_schedule *schedule = &((const target *)coder->context)->schedule;
    int cells = schedule->ahead * (coder->program->scheme.type == WS_FLOAT64 ? 8 : 16);
    ws_text requests = {0};
    for (int v = 0; v < coder->program->variable_count; v++) {
        const ws_variable *variable = &coder->program->variables[v];
        if (!needs->variables[v] || (variable->role == WS_TAPE && s->phase != WS_IMAGING)) continue;
        bool short_rows = variable->edges && variable->edge_axis == WS_FAST;
        ws_reach reach = ws_reach_of(coder->program, s->updates, count, v);
        for (int x = reach.low[0]; cells && x < reach.high[0] + s->planes; x++) {
            int32_t offset[WS_AXES] = {x, (x >= 0 && x < s->planes ? reach.high[1] : 0) + short_rows,
                                       short_rows ? 0 : cells};
            ws_text_format(&requests, " PREFETCH(%s);", ws_accessor_code(coder, v, offset));
        }
        /* The part that reads an array furthest ahead is the first to meet it. */
        if (!schedule->early ||
            reach.high[0] < ws_reach_of(coder->program, s->whole->updates, s->whole->count, v).high[0])
            continue;
        for (int x = reach.high[0] + s->planes; x < reach.high[0] + 2 * s->planes; x++)
            ws_text_format(&requests, " PREFETCH_FAR(%s);",
                           ws_accessor_code(coder, v, (int32_t[WS_AXES]){x}));
    }
    if (requests.length) ws_put(coder, "%s", requests.data + 1);
    ws_text_free(&requests);
}

/* No blocking keeps tapes and sums in cache, and memory cannot keep up with the stages that read them. So
 * those ask for their next row, and the stages after them for a row of the next tile's tapes. */
static void request_tapes(const stage_coder *s, const ws_needs *needs) {
    enum { NEXT_TILE = 8 };
    ws_coder *coder = s->coder;
    ws_program *program = coder->program;
    if (s->phase != WS_IMAGING || program->equations->dimensions != 2) return;
    const ws_stage *before = &program->stages[program->phases[WS_IMAGING].first + ws_max(s->place - 1, 0)];
    for (int v = 0; v < program->variable_count; v++) {
        if (program->variables[v].edges) continue;
        if (program->variables[v].is_sum && needs->variables[v])
            ws_put(coder, "PREFETCH(%s);", ws_accessor_code(coder, v, (int32_t[WS_AXES]){1}));
        if (program->variables[v].role != WS_TAPE) continue;
        if (!needs->variables[v] && !ws_reach_of(program, before->updates, before->count, v).any) continue;
        const char *block = ws_block_address(coder, coder->layout->storage[v].block, "tape");
        int32_t offset[WS_AXES] = {needs->variables[v] ? 1 : NEXT_TILE};
        ws_put(coder, "PREFETCH(*(%s));", ws_cell_address(coder, block, v, offset));
    }
}

/* Steps that tape or image are few where there are others, and bound by memory where there are not. */
static bool is_frequent(ws_phase phase) { return phase == WS_STEP || phase == WS_ADJOINT; }

/* Rows are short in 3D, so calls count. Elsewhere the compiler's time counts for more. */
static bool is_inlined(const stage_coder *s) {
    return s->planes > 1 || (s->coder->program->equations->dimensions == 3 && is_frequent(s->phase));
}

/* Opens a function that a stage's table names. Its kind is "span" or "rows". */
static void open_function(ws_coder *coder, const char *kind, const char *name, const char *parameters) {
    ws_text *tables = ((const target *)coder->context)->tables;
    if (tables) ws_text_format(tables, "HIDDEN %s %s;\n", kind, name);
    ws_put(coder, "NOINLINE %s void %s(%s) {", tables ? "HIDDEN" : "static", name, parameters);
}

static void write_planes(const stage_coder *s, int count) {
    ws_coder *coder = s->coder;
    target *t = coder->context;
    const char *index = coder->index[0];
    t->puts_off = true;
    ws_put(coder, "vec results[%d];", s->planes * count);
    for (; t->plane < s->planes; t->plane++) {
        if (t->plane) coder->index[0] = ws_code(coder, "(%s + %d)", index, t->plane);
        ws_put(coder, "{");
        ws_write_updates(coder, s->updates, count);
        ws_put(coder, "}");
    }
    coder->index[0] = index;
    for (int k = 0; k < t->put_off.count; k++) ws_put(coder, "%s", t->put_off.items[k]);
    coder->out->failed |= t->put_off.failed;
    t->plane = t->put_off.count = 0;
    t->puts_off = false;
}

static void write_level_pointers(ws_coder *coder, const ws_needs *needs) {
    for (int v = 0; v < coder->program->variable_count; v++) {
        const ws_variable *variable = &coder->program->variables[v];
        if (!needs->variables[v] || variable->partner < 0) continue;
        ws_put(coder, "%s *%s_cells = %s;", variable->is_float16 ? "ws_float16" : "real", variable->name,
               ws_cell_address(coder, ws_block_name(coder, v), v, NULL));
        ws_put(coder, "AS_ONE_POINTER(%s_cells);", variable->name);
    }
}

/* False if the stage does nothing there. */
static bool write_span(const stage_coder *s, ws_region region) {
    ws_coder *coder = s->coder;
    /* Edges are grouped with the middle only if their code is the same. */
    ws_region settled = region;
    for (int axis = 0; axis < WS_AXES; axis++)
        if (region.segments[axis] & WS_MIDDLE) settled.segments[axis] = WS_MIDDLE;
    int count = ws_specialise_stage(coder->program, s->stage, settled, s->updates);
    if (count == 0) return false;
    ws_needs needs = {0};
    ws_add_needs(coder, s->updates, count, &needs);
    const char *fast = coder->index[WS_FAST];
    if (is_inlined(s))
        ws_put(coder, "INLINE void %s(SPAN_PARAMETERS) {", span_name(s, region));
    else
        open_function(coder, "span", span_name(s, region), "SPAN_PARAMETERS");
    ws_put(coder, "MAY_BE_UNUSED;");
    ws_write_uniforms(coder, &needs);
    ws_write_time_levels(coder, &needs, s->phase, s->place);
    ws_put(coder, "for (long %s = first%s; %s < end; %s += LANES) {", fast,
           overhangs(coder) ? " & -LANES" : "", fast, fast);
    ws_write_block_pointers(coder, &needs, s->phase);
    write_level_pointers(coder, &needs);
    if (s->planes > 1)
        write_planes(s, count);
    else
        ws_write_updates(coder, s->updates, count);
    request_ahead(s, &needs, count);
    request_tapes(s, &needs);
    ws_put(coder, "}");
    ws_put(coder, "}\n");
    return true;
}

/* Gives the table's entry for rows with these spans, any of which may be "". Inlined ones get a function. */
static const char *write_rows(const stage_coder *s, ws_region region, const char *const *spans) {
    ws_coder *coder = s->coder;
    if (!*spans[0] && !*spans[1] && !*spans[2]) return "";
    if (!is_inlined(s))
        return ws_code(coder, ".spans = {%s, %s, %s}", *spans[0] ? spans[0] : "0", *spans[1] ? spans[1] : "0",
                       *spans[2] ? spans[2] : "0");
    region.segments[WS_FAST] = WS_MIDDLE;
    const char *name = ws_code(coder, "rows_of_%s", span_name(s, region));
    open_function(coder, "rows", name, "ROWS_PARAMETERS");
    ws_put(coder, "EACH_ROW {");
    static const char *const bounds[] = {"0", "MIDDLE_2", "HIGH_2", "SIZE_2"};
    for (int first = 0, end = 0; first < 3; first = end) {
        while (end < 3 && spans[end] == spans[first]) end++;
        if (*spans[first]) ws_put(coder, "CALL_SPAN(%s, %s, %s);", spans[first], bounds[first], bounds[end]);
    }
    ws_put(coder, "}");
    ws_put(coder, "}\n");
    return ws_code(coder, ".%s = %s", s->planes > 1 ? "unrolled" : "whole", name);
}

/* Writes a part's functions, and adds their entries to the stage's table. */
static void write_part(const stage_coder *s, int part, ws_text *table) {
    unsigned groups[WS_AXES][3];
    for (int axis = 0; axis < WS_AXES; axis++) group_segments(s, axis, groups[axis]);
    /* The middle comes first, since it is the one to read. */
    static const int order[3] = {1, 0, 2};
    const char *names[8][8] = {{0}};
    for (int n = 0; n < 9; n++) {
        int i = order[n / 3], j = order[n % 3];
        ws_region region = {{groups[0][i], groups[1][j]}};
        /* In 2D the edges along x have few of the cells, and are not worth the compiler's time. */
        bool is_minor = !(groups[0][i] & WS_MIDDLE) && s->coder->program->equations->dimensions < 3;
        if (!groups[0][i] || !groups[1][j] || (s->planes > 1 && is_minor)) continue;
        const char **name = &names[groups[0][i]][groups[1][j]], *by_group[8] = {""}, *spans[3];
        if (!*name && ((const target *)s->coder->context)->tables) ws_text_add(s->coder->out, WS_NEW_SECTION);
        for (int k = 0; !*name && k < 3; k++) {
            unsigned group = region.segments[WS_FAST] = groups[WS_FAST][order[k]];
            if (!by_group[group]) by_group[group] = write_span(s, region) ? span_name(s, region) : "";
            spans[order[k]] = by_group[group];
        }
        if (!*name) *name = write_rows(s, region, spans);
        if (**name) ws_text_format(table, "        [%d][%d][%d]%s,\n", part, i, j, *name);
    }
}

static bool shares_planes(ws_program *program, ws_phase phase, const ws_stage *part) {
    bool shares = false;
    for (const ws_update *update = part->updates; update < part->updates + part->count; update++)
        shares |= !program->variables[update->variable].edges &&
                  ws_reach_along(ws_reach_of(program, update, 1, -1), 0);
    return shares && is_frequent(phase);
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
    int unroll = ((const target *)coder->context)->schedule.unroll;
    for (int k = 0; k < count; k++) {
        stage_coder part = {coder,   &parts[k],
                            stage,   phase,
                            place,   count > 1 ? ws_code(coder, "%s_part%d", name, k) : name,
                            updates, updates + stage->count,
                            1};
        write_part(&part, k, &table);
        part.planes = unroll;
        if (unroll > 1 && shares_planes(program, phase, &parts[k])) write_part(&part, k, &table);
    }
    ws_text *functions = coder->out, *tables = ((const target *)coder->context)->tables;
    if (tables) coder->out = tables;
    ws_put(coder, "static void %s(void *state, const void *shared, void *tape, int odd, const int *box) {",
           name);
    ws_text_format(coder->out, "    static const row_code parts[%d][3][3] = {\n%s    };\n", ws_max(count, 1),
                   table.length ? table.data : "        [0][0][0].whole = 0,\n");
    ws_put(coder, "each_row(parts, %d, state, shared, tape, odd, box);", count);
    ws_put(coder, "}\n");
    coder->out = functions;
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
        {"#if VECTOR_BYTES == 64", vector_bytes == 64},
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
    coder.has_level_pointers = true;
    ws_text tables = {0};
    target own = {.schedule = schedule, .tables = note ? NULL : &tables};
    coder.context = &own;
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
                             {"unroll", ws_code(&coder, "%d", ws_max(schedule.unroll, 1))},
                             {NULL, NULL}});
    if (program->scheme.stores_float16) ws_text_format(out, "\n%s", ws_template_c_float16);
    ws_put(&coder, "%s", "");
    ws_write_accessors(&coder, "CELLS", "STORED");
    size_t helpers = out->length;
    ws_text table = {0};
    /* The step comes first, since it is the one to read. */
    for (ws_phase k = 0, phase = WS_STEP; k < WS_PHASE_COUNT; k++, phase = (phase + 1) % WS_PHASE_COUNT)
        for (int place = 0; place < program->phases[phase].count; place++)
            ws_text_format(&table, "    [%d] = %s,\n", program->phases[phase].first + place,
                           write_stage(&coder, phase, place));
    if (!note) ws_text_format(out, WS_NEW_SECTION "%s", ws_text_string(&tables));
    out->failed |= tables.failed;
    ws_text_free(&tables);
    ws_text_format(
        out, "void (*const wavesmith_stages[])(void *, const void *, void *, int, const int *) = {\n%s};\n",
        ws_text_string(&table));
    ws_text_free(&table);
    free((void *)own.put_off.items);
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

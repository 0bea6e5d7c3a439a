#include "codegen/emit/coder.h"

#include "codegen/ir/print.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const char ws_template_math[], ws_template_float16[];

enum { LINE_WIDTH = 110, LONGEST_INLINE = 150 };

ws_coder ws_open_coder(ws_program *program, const ws_layout *layout, ws_text *out) {
    ws_coder coder = {.program = program, .layout = layout, .out = out};
    for (int axis = 0; axis < WS_AXES; axis++)
        coder.index[axis] = ws_code(&coder, "%c", ws_letter(&coder, axis));
    return coder;
}

bool ws_close_coder(ws_coder *coder, ws_error *error) {
    bool failed = coder->arena.failed || coder->out->failed || coder->program->graph.failed;
    ws_arena_free(&coder->arena);
    ws_memo_free(&coder->size_of_bound);
    return !failed || ws_out_of_memory(error);
}

void ws_drop_unused(ws_coder *coder, size_t end, const ws_known_condition *conditions) {
    ws_text *out = coder->out, kept = {0};
    if (out->failed) return;
    ws_write_used_helpers(&kept, ws_code(coder, "%.*s", (int)end, out->data), out->data + end, conditions);
    ws_text_add(&kept, out->data + end);
    ws_text_free(out);
    *out = kept;
}

char ws_letter(const ws_coder *coder, int axis) {
    return ws_axis_letter(coder->program->equations->dimensions, axis);
}

/* The space to break a long line at: after the outermost comma that fits, or else the last space. */
static size_t break_point(const char *line, size_t width) {
    size_t best = 0, last_space = 0;
    int depth = 0, best_depth = 1000;
    for (size_t k = 1; k <= width; k++) {
        depth += (line[k] == '(') - (line[k] == ')');
        if (line[k] != ' ') continue;
        last_space = k;
        if (line[k - 1] == ',' && depth <= best_depth && k > width / 3) best = k, best_depth = depth;
    }
    return best ? best : last_space;
}

static void write_wrapped(ws_coder *coder, const char *line, const char *continuation) {
    for (const char *lead = "";; lead = continuation) {
        size_t width = (size_t)ws_max(LINE_WIDTH - 4 * coder->indent - (int)strlen(lead), 40);
        size_t cut = strlen(line) > width && *line != '#' ? break_point(line, width) : 0;
        ws_text_format(coder->out, "%*s%s%.*s\n", *line && *line != '#' ? 4 * coder->indent : 0, "", lead,
                       (int)(cut ? cut : strlen(line)), line);
        if (!cut) return;
        line += cut + 1;
    }
}

void ws_put(ws_coder *coder, const char *format, ...) {
    char *line;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&line, format, arguments);
    va_end(arguments);
    if (length < 0) {
        coder->out->failed = true;
        return;
    }
    coder->indent -= line[0] == '}';
    write_wrapped(coder, line, "        ");
    coder->indent += length > 0 && line[length - 1] == '{';
    free(line);
}

void ws_write_comment(ws_coder *coder, const char *words) {
    write_wrapped(coder, ws_code(coder, "/* %s */", words), "   ");
}

const char *ws_size_code(ws_coder *coder, int64_t value, bool is_long) {
    if (!coder->sizes) return ws_code(coder, "%lld%s", (long long)value, is_long ? "L" : "");
    WS_APPEND(coder->sizes, value);
    return ws_code(coder, "%s(sizes.of[%d])", is_long ? "long" : "int", coder->sizes->count - 1);
}

typedef struct {
    ws_coder *coder;
    const ws_update *updates;
    int count, temporaries;
    ws_memo uses, slot_of, label_uses;
    const char **texts;
    int text_count;
    bool *stored;
} statements;

static const char *literal(ws_coder *coder, double value) {
    bool single = coder->program->scheme.type == WS_FLOAT32;
    if (single) value = fabs(value) < 0x1p-126 ? 0 : (float)value;
    if (!isfinite(value))
        return isnan(value) ? "(real)(1e308 * 1e308 * 0)"
               : value > 0  ? "(real)(1e308 * 1e308)"
                            : "(real)(-1e308 * 1e308)";
    ws_number_text number = ws_number(value, single);
    return ws_code(coder, "%s%s%s", number.text, strpbrk(number.text, ".e") ? "" : ".0", single ? "f" : "");
}

static bool is_infix(ws_op op) { return op == WS_NEG || (op >= WS_ADD && op <= WS_DIV); }

const char *ws_index_code(ws_coder *coder, int axis, int shift) {
    if (!shift) return coder->index[axis];
    return ws_code(coder, "%s %c %d", coder->index[axis], shift < 0 ? '-' : '+', abs(shift));
}

/* A generic kernel has room for few sizes, so each bound is listed once. */
static const char *bound_code(ws_coder *coder, int axis, int bound) {
    ws_graph *graph = &coder->program->graph;
    if (!coder->sizes || !bound) return ws_code(coder, "%d", bound);
    ws_expr key = ws_graph_intern(graph, (ws_node){.op = WS_UNKNOWN, .index = bound, .axis = axis});
    if (ws_memo_get(&coder->size_of_bound, key) < 0) {
        ws_memo_set(&coder->size_of_bound, graph, key, coder->sizes->count);
        return ws_size_code(coder, bound, false);
    }
    return ws_code(coder, "int(sizes.of[%d])", ws_memo_get(&coder->size_of_bound, key));
}

static const char *range_code(ws_coder *coder, const ws_node *node, const char *const *operands) {
    const char *index = ws_index_code(coder, node->axis, node->offset[WS_SHIFT]);
    const char *first = bound_code(coder, node->axis, node->offset[0]),
               *end = bound_code(coder, node->axis, node->offset[1]);
    if (node->axis == WS_FAST)
        return ws_code(coder, "between(%s, %s, %s, %s, %s)", index, first, end, operands[0], operands[1]);
    return ws_code(coder, "choose(%s >= %s && %s < %s, %s, %s)", index, first, index, end, operands[0],
                   operands[1]);
}

/* A shifted vector may lie partly on an edge. */
static const char *edge_code(ws_coder *coder, const ws_node *node, const char *const *operands) {
    static const char *const ranges[] = {"", "0, MIDDLE_2", "HIGH_2, SIZE_2", "MIDDLE_2, HIGH_2"};
    int shift = node->offset[WS_SHIFT], on_both = node->index == (WS_LOW_EDGE | WS_HIGH_EDGE);
    if (node->axis == WS_FAST && shift)
        return ws_code(coder, "between(%s, %s, %s, %s)", ws_index_code(coder, WS_FAST, shift),
                       ranges[node->index], operands[on_both], operands[!on_both]);
    return ws_code(coder, "choose(%s, %s, %s)",
                   ws_on_edges_code(coder, node->axis, (unsigned)node->index, shift), operands[0],
                   operands[1]);
}

static const char *code_of(statements *s, ws_expr e);

static const char *operation_code(statements *s, const ws_node *node) {
    ws_coder *coder = s->coder;
    const ws_program *program = coder->program;
    const char *operands[3] = {"", "", ""};
    for (int k = 0; k < ws_op_arity(node->op); k++) {
        operands[k] = code_of(s, node->operand[k]);
        if (node->op != WS_NAMED && strlen(operands[k]) > LONGEST_INLINE) {
            const char *name = ws_code(coder, "t%d", ++s->temporaries);
            ws_put(coder, "const vec %s = %s;", name, operands[k]);
            operands[k] = name;
        }
        bool inlined = strpbrk(operands[k], " -") != NULL;
        if (is_infix(node->op) && is_infix(program->graph.nodes[node->operand[k]].op) && inlined)
            operands[k] = ws_code(coder, "(%s)", operands[k]);
    }
    switch (node->op) {
    case WS_CONSTANT: return ws_code(coder, "splat(%s)", literal(coder, node->value));
    case WS_WEIGHT: return ws_code(coder, "splat(%s)", program->labels[node->index]);
    case WS_UNIFORM: return ws_code(coder, "%s_value", program->uniforms[node->index].name);
    case WS_LOAD: return ws_scaled_code(coder, node->index, coder->read(coder, node));
    case WS_PROFILE:
    case WS_UNKNOWN: return coder->read(coder, node);
    case WS_NAMED: return operands[0];
    case WS_NEG: return ws_code(coder, "-%s", operands[0]);
    case WS_FMA: return ws_code(coder, "fused(%s, %s, %s)", operands[0], operands[1], operands[2]);
    case WS_WHERE: return ws_code(coder, "where(%s, %s, %s)", operands[0], operands[1], operands[2]);
    case WS_WITHIN: return range_code(coder, node, operands);
    case WS_EDGE: return edge_code(coder, node, operands);
    default:
        if (is_infix(node->op))
            return ws_code(coder, "%s %s %s", operands[0], ws_op_name(node->op), operands[1]);
        return ws_code(coder, "vec_%s(%s%s%s)", ws_op_name(node->op), operands[0], *operands[1] ? ", " : "",
                       operands[1]);
    }
}

/* An update may be stored at once if nothing still to be written reads what it overwrites. */
static void store_early(statements *s, ws_expr e, const char *code) {
    ws_graph *graph = &s->coder->program->graph;
    for (int k = 0; k < s->count; k++) {
        if (s->updates[k].code != e || s->stored[k]) continue;
        ws_expr old = ws_leaf(graph, WS_LOAD, ws_target_of(s->coder->program, &s->updates[k]));
        int uses = ws_memo_get(&s->uses, old);
        s->stored[k] = uses <= 0 || (uses == 1 && ws_depends_on(graph, e, old));
        if (s->stored[k]) s->coder->store(s->coder, &s->updates[k], code);
    }
}

static bool is_result(const statements *s, ws_expr e) {
    for (int k = 0; k < s->count; k++)
        if (s->updates[k].code == e) return true;
    return false;
}

/* A fused stage works out a named value on several cells. */
static const char *name_of(statements *s, int label) {
    ws_program *program = s->coder->program;
    int uses = ws_memo_set(&s->label_uses, &program->graph, label,
                           ws_max(ws_memo_get(&s->label_uses, label), 0) + 1);
    return uses == 1 ? program->labels[label] : ws_code(s->coder, "%s_copy%d", program->labels[label], uses);
}

static const char *code_of(statements *s, ws_expr e) {
    ws_coder *coder = s->coder;
    ws_graph *graph = &coder->program->graph;
    if (ws_memo_get(&s->slot_of, e) >= 0) return s->texts[ws_memo_get(&s->slot_of, e)];
    ws_node node = graph->nodes[e];
    const char *code = operation_code(s, &node);
    bool simple = ws_op_arity(node.op) == 0, result = is_result(s, e);
    if (result || (!simple && (node.op == WS_NAMED || ws_memo_get(&s->uses, e) > 1))) {
        const char *name =
            node.op == WS_NAMED ? name_of(s, node.index) : ws_code(coder, "t%d", ++s->temporaries);
        ws_put(coder, "const vec %s = %s;", name, code);
        code = name;
    }
    s->texts[s->text_count] = code;
    ws_memo_set(&s->slot_of, graph, e, s->text_count++);
    if (result) store_early(s, e, code);
    return code;
}

static int count_uses(statements *s, ws_expr e) {
    ws_graph *graph = &s->coder->program->graph;
    int uses = ws_max(ws_memo_get(&s->uses, e), 0), nodes = uses == 0;
    ws_memo_set(&s->uses, graph, e, uses + 1);
    for (int k = 0; uses == 0 && !graph->failed && k < ws_op_arity(graph->nodes[e].op); k++)
        nodes += count_uses(s, graph->nodes[e].operand[k]);
    return nodes;
}

static void quote_equation(ws_coder *coder, int statement) {
    ws_text words = {0};
    ws_print_statement(&words, coder->program->equations, statement);
    ws_write_comment(coder, ws_text_string(&words));
    ws_text_free(&words);
}

void ws_write_updates(ws_coder *coder, const ws_update *updates, int count) {
    ws_write_statements(coder, updates, count, NULL, 0);
}

void ws_write_statements(ws_coder *coder, const ws_update *updates, int count,
                         const ws_kept_value *assignments, int assignment_count) {
    statements s = {.coder = coder, .updates = updates, .count = count};
    int nodes = 0;
    for (int k = 0; k < count; k++) nodes += count_uses(&s, updates[k].code);
    for (int k = 0; k < assignment_count; k++) nodes += count_uses(&s, assignments[k].code);
    s.texts = WS_NEW(&coder->arena, const char *, nodes + 1);
    s.stored = WS_NEW(&coder->arena, bool, count + 1);
    bool ready = s.texts && s.stored && !coder->program->graph.failed;
    /* Fields lead, so that a layer's memory is updated just where it is used, and frees its register. */
    for (int k = 0; ready && k < 2 * count; k++) {
        const ws_update *update = &updates[k % count];
        if ((update->statement >= 0) != (k < count)) continue;
        if (update->statement >= 0) quote_equation(coder, update->statement);
        code_of(&s, update->code);
    }
    for (int k = 0; ready && k < count; k++)
        if (!s.stored[k]) coder->store(coder, &updates[k], code_of(&s, updates[k].code));
    for (int k = 0; ready && k < assignment_count; k++)
        ws_put(coder, "%s = %s;", assignments[k].target, code_of(&s, assignments[k].code));
    ws_memo_free(&s.uses);
    ws_memo_free(&s.label_uses);
    ws_memo_free(&s.slot_of);
}

void ws_write_weights(ws_coder *coder) {
    const ws_program *program = coder->program;
    for (const ws_node *node = program->graph.nodes; node < program->graph.nodes + program->graph.count;
         node++)
        if (node->op == WS_WEIGHT)
            ws_put(coder, "#define %s (%s)", program->labels[node->index], literal(coder, node->value));
}

void ws_write_math(ws_coder *coder) {
    const ws_program *program = coder->program;
    const uint64_t functions =
        WS_BIT(WS_EXP) | WS_BIT(WS_LOG) | WS_BIT(WS_SIN) | WS_BIT(WS_COS) | WS_BIT(WS_POW);
    bool needed = false;
    for (const ws_stage *stage = program->stages; stage < program->stages + program->stage_count; stage++)
        for (int k = 0; k < stage->count; k++)
            needed |= ws_contains(&program->graph, stage->updates[k].code, functions);
    if (needed) ws_text_format(coder->out, "%s\n", ws_template_math);
    if (program->scheme.stores_float16) ws_text_format(coder->out, "%s\n", ws_template_float16);
}

/* Expressions as C. What is a stencil, is used twice, or would make a line too long gets a local. */
#include "codegen/emit/plain/writer.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* In nodes. Short expressions are written again wherever they are used. */
enum { LONGEST_REPEATED = 3, LONGEST_REPEATED_FACTOR = 15, LONGEST_STATEMENT = 40 };
enum { CHOICE, COMPARISON, SUM, PRODUCT, SIGN, ATOM };

typedef struct {
    int uses, size;
    int assignment; /* one more than that whose result it is, or 0 */
    bool is_local, is_listed;
    const char *code; /* once it has a name */
} node_state;

typedef struct {
    ws_expr value;
    const ws_assignment *assignment; /* NULL for a local */
} statement;

typedef struct {
    ws_plain_writer *w;
    const ws_assignment *assignments;
    bool *is_listed;
    node_state *nodes;
    WS_VECTOR(statement) statements;
    const char *line; /* declarations that are not yet written */
} block;

static bool is_single(const ws_plain_writer *w) {
    return !w->in_double && w->program->scheme.type == WS_FLOAT32;
}

static const char *literal(ws_plain_writer *w, double value, bool may_be_int) {
    if (is_single(w)) value = fabs(value) < FLT_MIN ? 0 : (float)value;
    if (!isfinite(value)) return isnan(value) ? "NAN" : value > 0 ? "INFINITY" : "-INFINITY";
    ws_number_text number = ws_number(value, is_single(w));
    bool is_whole = !strpbrk(number.text, ".e");
    if (is_whole && may_be_int && fabs(value) < 1e7) return ws_words(w, "%s", number.text);
    return ws_words(w, "%s%s%s", number.text, is_whole ? ".0" : "", is_single(w) ? "f" : "");
}

const char *ws_literal(ws_plain_writer *w, double value) { return literal(w, value, true); }

static bool has_offset(const ws_node *node) { return node->offset[0] || node->offset[1] || node->offset[2]; }

static const char *element(ws_plain_writer *w, const char *array, const ws_node *node) {
    return ws_words(w, "%s[%s]", array, has_offset(node) ? ws_cell_code(w, node->offset) : "i");
}

static const char *coordinate_code(ws_plain_writer *w, const ws_node *node) {
    int offset = node->offset[node->axis];
    const char *cell = offset ? ws_words(w, "(@ %c %d)", offset < 0 ? '-' : '+', abs(offset)) : "@";
    if (w->program->extents[node->axis].period) cell = ws_words(w, "WRAP(%s, n@)", cell);
    return ws_for_axes(w, 1U << node->axis, ws_words(w, "origin_@ + %s * d@", cell), "");
}

static const char *leaf_code(ws_plain_writer *w, const ws_node *node) {
    switch (node->op) {
    case WS_DT: return "dt";
    case WS_SPACING: return ws_words(w, "d%c", ws_letter_of(w, node->axis));
    case WS_PARAMETER: return w->materials[node->index];
    case WS_MATERIAL: return element(w, w->materials[node->index], node);
    case WS_COORDINATE: return coordinate_code(w, node);
    case WS_LOAD: return element(w, w->variables[node->index], node);
    case WS_PROFILE: return ws_words(w, "%s[%c]", w->profiles[node->index], ws_letter_of(w, node->axis));
    case WS_UNIFORM: return w->uniforms[node->index];
    case WS_UNKNOWN: return w->unknowns[node->index];
    default: return ws_literal(w, node->value);
    }
}

static const char *code_of(block *b, ws_expr e, int binding);

static const char *comparison_code(block *b, const ws_node *node) {
    bool turns = b->w->graph->nodes[node->operand[0]].op == WS_CONSTANT;
    const char *sign = node->op == WS_EQ   ? "=="
                       : node->op == WS_LT ? (turns ? ">" : "<")
                       : turns             ? ">="
                                           : "<=";
    return ws_words(b->w, "%s %s %s", code_of(b, node->operand[turns], SUM), sign,
                    code_of(b, node->operand[!turns], SUM));
}

static bool is_choice(const ws_node *node) {
    return node->op == WS_WHERE || node->op == WS_EDGE || node->op == WS_WITHIN;
}
static const ws_expr *branches_of(const ws_node *choice) {
    return choice->operand + (choice->op == WS_WHERE);
}

static const char *condition_code(block *b, const ws_node *node) {
    ws_plain_writer *w = b->w;
    const ws_node *first = &w->graph->nodes[node->operand[0]];
    if (node->op == WS_EDGE) return ws_edges_code(w, node->axis, (unsigned)node->index);
    if (node->op == WS_WITHIN) return ws_range_code(w, node->axis, node->offset[0], node->offset[1]);
    if (first->op >= WS_LT && first->op <= WS_EQ && !b->nodes[node->operand[0]].code)
        return comparison_code(b, first);
    return ws_words(w, "%s != 0", code_of(b, node->operand[0], SUM));
}

static const char *choice_code(block *b, const ws_node *node) {
    ws_plain_writer *w = b->w;
    const ws_node *nodes = w->graph->nodes;
    const ws_expr *branches = branches_of(node);
    const char *condition = condition_code(b, node);
    /* A choice within a choice, with the same alternative, is one. */
    for (; is_choice(node = &nodes[branches[0]]) && !b->nodes[branches[0]].code &&
           branches_of(node)[1] == branches[1];
         branches = branches_of(node))
        condition = ws_both_code(w, condition, condition_code(b, node));
    /* Two whole numbers would make it an int. */
    bool are_numbers = nodes[branches[0]].op == WS_CONSTANT && nodes[branches[1]].op == WS_CONSTANT;
    return ws_words(w, "%s ? %s : %s", *condition ? condition : "1",
                    are_numbers ? literal(w, nodes[branches[0]].value, false)
                                : code_of(b, branches[0], COMPARISON),
                    code_of(b, branches[1], CHOICE));
}

static const char *call_code(block *b, const ws_node *node) {
    bool has_prefix = node->op == WS_ABS || node->op == WS_MIN || node->op == WS_MAX;
    const char *arguments = "";
    for (int k = 0; k < ws_op_arity(node->op); k++)
        arguments = ws_join(b->w, arguments, ", ", code_of(b, node->operand[k], CHOICE));
    return ws_words(b->w, "%s%s%s(%s)", has_prefix ? "f" : "", ws_op_name(node->op),
                    is_single(b->w) ? "f" : "", arguments);
}

/* 6 for a factor of 1/6, which has no short decimal; and else 0. */
static int divisor_of(const ws_node *factor) {
    double whole = factor->op == WS_CONSTANT && factor->value > 1e-3 ? round(1 / factor->value) : 0;
    return whole > 2 && fabs(whole * factor->value - 1) < 1e-15 && 1000 % (int)whole ? (int)whole : 0;
}

/* In brackets, unless it binds at least that tightly. */
static const char *spell(block *b, ws_expr e, int binding) {
    ws_plain_writer *w = b->w;
    const ws_node *node = &w->graph->nodes[e];
    ws_expr first = node->operand[0], second = node->operand[1];
    const char *code;
    int own = ATOM;
    switch (node->op) {
    case WS_NAMED: return code_of(b, first, binding);
    case WS_NEG: own = SUM, code = ws_words(w, "-%s", code_of(b, first, PRODUCT)); break;
    case WS_ADD:
    case WS_SUB:
    case WS_MUL:
    case WS_DIV: {
        own = node->op == WS_ADD || node->op == WS_SUB ? SUM : PRODUCT;
        if (node->op == WS_MUL && divisor_of(&w->graph->nodes[first])) {
            code = ws_words(w, "%s / %d", code_of(b, second, PRODUCT), divisor_of(&w->graph->nodes[first]));
            break;
        }
        bool chains = node->op == WS_MUL && w->graph->nodes[second].op == WS_MUL;
        code = ws_words(w, "%s %s %s", code_of(b, first, own), ws_op_name(node->op),
                        code_of(b, second, own + !chains));
        break;
    }
    case WS_LT:
    case WS_LE:
    case WS_EQ: code = ws_words(w, "(real)(%s)", comparison_code(b, node)); break;
    case WS_WHERE:
    case WS_EDGE:
    case WS_WITHIN: own = CHOICE, code = choice_code(b, node); break;
    default: code = ws_op_arity(node->op) ? call_code(b, node) : leaf_code(w, node);
    }
    return own < binding ? ws_words(w, "(%s)", code) : code;
}

static const char *code_of(block *b, ws_expr e, int binding) {
    return b->nodes[e].code ? b->nodes[e].code : spell(b, e, binding);
}

static int size_as_operand(const block *b, ws_expr e) {
    return b->nodes[e].is_local || b->nodes[e].assignment ? 1 : b->nodes[e].size;
}

static void count_uses(block *b, ws_expr e) {
    const ws_node *node = &b->w->graph->nodes[e];
    if (b->nodes[e].uses++ || b->nodes[e].assignment) return;
    for (int k = 0; k < ws_op_arity(node->op); k++) count_uses(b, node->operand[k]);
}

/* It only ever multiplies a mean. */
static bool is_correction(const ws_plain_writer *w, const ws_node *material) {
    bool found = false;
    for (int k = 0; k < w->program->equations->correction_count; k++)
        found |= w->program->equations->corrections[k].material == material->index;
    return found;
}

static void choose_locals(block *b, ws_expr e) {
    const uint64_t arrays = WS_BIT(WS_LOAD) | WS_BIT(WS_STENCIL) | WS_BIT(WS_PROFILE) | WS_BIT(WS_UNKNOWN);
    const ws_node *node = &b->w->graph->nodes[e];
    node_state *own = &b->nodes[e];
    if (own->size || own->assignment) return;
    for (int k = 0; k < ws_op_arity(node->op); k++) choose_locals(b, node->operand[k]);
    for (;;) {
        ws_expr largest = node->operand[0];
        own->size = 1;
        for (int k = 0; k < ws_op_arity(node->op); k++) {
            own->size += size_as_operand(b, node->operand[k]);
            if (size_as_operand(b, node->operand[k]) > size_as_operand(b, largest))
                largest = node->operand[k];
        }
        if (own->size <= LONGEST_STATEMENT) break;
        b->nodes[largest].is_local = true;
    }
    bool repeats = (!b->w->in_double || (node->op >= WS_LT && node->op <= WS_EQ)) &&
                   own->size <= (node->ops & arrays ? LONGEST_REPEATED : LONGEST_REPEATED_FACTOR);
    /* Materials become doubles before anything is done with them. */
    own->is_local = node->op == WS_STENCIL || (node->op == WS_NAMED && own->size > 2) ||
                    node->op == WS_COORDINATE ||
                    (node->op == WS_MATERIAL && b->w->in_double && !is_correction(b->w, node)) ||
                    (own->uses > 1 && own->size > 1 && !repeats);
}

static void list_assignment(block *b, int k);

static void list_locals(block *b, ws_expr e) {
    const ws_node *node = &b->w->graph->nodes[e];
    if (b->nodes[e].is_listed) return;
    b->nodes[e].is_listed = true;
    if (b->nodes[e].assignment) {
        list_assignment(b, b->nodes[e].assignment - 1);
        return;
    }
    for (int k = 0; k < ws_op_arity(node->op); k++) list_locals(b, node->operand[k]);
    if (b->nodes[e].is_local) WS_APPEND(&b->statements, (statement){e, NULL});
}

static void list_assignment(block *b, int k) {
    if (b->is_listed[k]) return;
    b->is_listed[k] = true;
    list_locals(b, b->assignments[k].value);
    WS_APPEND(&b->statements, (statement){b->assignments[k].value, &b->assignments[k]});
}

/* Whether the code of `e` would have the leaf in it. */
static bool spells(const block *b, ws_expr e, ws_expr leaf, bool is_declared_here) {
    const ws_node *node = &b->w->graph->nodes[e];
    bool found = e == leaf;
    if (!is_declared_here && (b->nodes[e].is_local || b->nodes[e].assignment)) return false;
    for (int k = 0; !found && k < ws_op_arity(node->op); k++)
        found = spells(b, node->operand[k], leaf, false);
    return found;
}

/* Such as rho_10, for the value one cell further along x. */
static const char *material_name(ws_plain_writer *w, const ws_node *node) {
    const char *name = node->op == WS_COORDINATE ? ws_words(w, "%c_", ws_letter_of(w, node->axis))
                                                 : ws_words(w, "%s_", w->materials[node->index]);
    for (int axis = 0; axis < WS_AXES; axis++)
        if (ws_letter_of(w, axis) != '-')
            name = ws_words(w, "%s%s%d", name, node->offset[axis] < 0 ? "m" : "", abs(node->offset[axis]));
    return name;
}

/* Short locals in double precision share a line. */
static void end_declarations(block *b) {
    if (b->line) ws_put_line(b->w, "%s;", b->line);
    b->line = NULL;
}

static void declare(block *b, ws_expr e, const char *wanted) {
    ws_plain_writer *w = b->w;
    const char *name = ws_new_name(w, wanted), *item = ws_words(w, "%s = %s", name, spell(b, e, CHOICE));
    if (!w->in_double || (b->line && strlen(b->line) + strlen(item) + 4 * (size_t)w->indent > 106))
        end_declarations(b);
    b->line = b->line ? ws_join(w, b->line, ", ", item)
                      : ws_words(w, "const %s %s", w->in_double ? "double" : "real", item);
    b->nodes[e].code = name;
}

static void write_local(block *b, ws_expr e) {
    const ws_node *node = &b->w->graph->nodes[e];
    declare(b, e,
            node->op == WS_NAMED ? b->w->program->labels[node->index]
                                 : ws_words(b->w, "t%d", ++b->w->locals));
}

/* Stencils and materials come first, so that what is made of them stands together. */
static void write_reads(block *b) {
    ws_plain_writer *w = b->w;
    const statement *end = b->statements.items + b->statements.count;
    for (const statement *s = b->statements.items; s < end; s++)
        if (!s->assignment && w->graph->nodes[s->value].op == WS_STENCIL)
            b->nodes[s->value].code = ws_write_stencil(w, &w->graph->nodes[s->value]);
    for (int m = -1; m < w->program->equations->material_count; m++)
        for (const statement *s = b->statements.items; s < end; s++) {
            const ws_node *node = &w->graph->nodes[s->value];
            if (!s->assignment &&
                (m < 0 ? node->op == WS_COORDINATE : node->op == WS_MATERIAL && node->index == m))
                declare(b, s->value, material_name(w, node));
        }
}

static void write_assignment(block *b, int place) {
    ws_plain_writer *w = b->w;
    const ws_assignment *a = b->statements.items[place].assignment;
    const ws_node *node = &w->graph->nodes[a->value];
    for (const statement *later = &b->statements.items[place + 1];
         a->old != WS_NONE && later < b->statements.items + b->statements.count; later++)
        if (!b->nodes[a->old].code && spells(b, later->value, a->old, !later->assignment))
            declare(b, a->old, ws_words(w, "%s_old", w->variables[w->graph->nodes[a->old].index]));
    end_declarations(b);
    bool compounds =
        !b->nodes[a->value].code && (node->op == WS_ADD || node->op == WS_SUB) && node->operand[0] == a->old;
    const char *sign = compounds ? ws_op_name(node->op) : a->adds ? "+" : "";
    if (a->value != a->old)
        ws_put_line(w, "%s%s %s= %s;",
                    a->condition && *a->condition ? ws_words(w, "if (%s) ", a->condition) : "", a->target,
                    sign, code_of(b, compounds ? node->operand[1] : a->value, CHOICE));
    if (a->result != WS_NONE) b->nodes[a->result].code = a->target;
}

void ws_write_assignments(ws_plain_writer *w, const ws_assignment *assignments, int count) {
    block b = {
        w,   assignments, WS_NEW(&w->arena, bool, count), calloc((size_t)w->graph->count, sizeof *b.nodes),
        {0}, NULL};
    bool ok = b.is_listed && b.nodes;
    for (int k = 0; ok && k < count; k++)
        if (assignments[k].result != WS_NONE) b.nodes[assignments[k].result].assignment = k + 1;
    for (int k = 0; ok && k < count; k++) count_uses(&b, assignments[k].value);
    for (int k = 0; ok && k < count; k++) choose_locals(&b, assignments[k].value);
    for (int k = 0; ok && k < count; k++) list_assignment(&b, k);
    write_reads(&b);
    for (int k = 0; k < b.statements.count; k++) {
        const statement *s = &b.statements.items[k];
        if (s->assignment)
            write_assignment(&b, k);
        else if (!b.nodes[s->value].code)
            write_local(&b, s->value);
    }
    w->arena.failed |= !ok || b.statements.failed;
    free(b.statements.items);
    free(b.nodes);
}

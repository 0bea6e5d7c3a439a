#include "codegen/ir/staggering.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ALL_AXES = 7 };

/* Along `fixed` axes an expression can only lie at `half`; along the other `preferred` ones it lies there
 * unless told otherwise.
 */
typedef struct {
    unsigned fixed, preferred, half;
} preference;

static preference merge(preference a, preference b) {
    unsigned from_b = (b.fixed & ~a.fixed) | ~a.preferred;
    return (preference){a.fixed | b.fixed, a.preferred | b.preferred, (a.half & ~from_b) | (b.half & from_b)};
}

static preference prefer(ws_staggering *staggering, ws_expr e) {
    if (!ws_contains(staggering->graph, e, WS_FIELD_READS)) return (preference){0};
    int known = ws_memo_get(&staggering->preferences, e);
    if (known >= 0) return (preference){(unsigned)known & 7, (unsigned)known >> 3 & 7, (unsigned)known >> 6};

    ws_node node = staggering->graph->nodes[e];
    preference p = {0};
    for (int k = 0; k < ws_op_arity(node.op); k++) p = merge(p, prefer(staggering, node.operand[k]));
    if (node.op == WS_FIELD || node.op == WS_RATE)
        p = (preference){ALL_AXES, ALL_AXES, staggering->equations->fields[node.index].position};
    if (ws_moves_operand(node.op)) p.fixed = 0;
    if (node.op == WS_INTERPOLATE) p.half ^= (unsigned)node.index;
    if (node.op == WS_DERIVATIVE) {
        p.fixed &= ~(1U << node.axis);
        p.half ^= 1U << node.axis;
    }
    ws_memo_set(&staggering->preferences, staggering->graph, e,
                (int)(p.fixed | p.preferred << 3 | p.half << 6));
    return p;
}

ws_position ws_operand_position(ws_staggering *staggering, ws_expr operator, ws_position result) {
    ws_node node = staggering->graph->nodes[operator];
    if (node.op == WS_INTERPOLATE) return prefer(staggering, node.operand[0]).half;
    if (ws_moves_operand(node.op)) return 0;
    if (node.op != WS_DERIVATIVE) return result;
    unsigned along = 1U << node.axis;
    return (result & ~along) | (prefer(staggering, node.operand[0]).half & along);
}

ws_position ws_quantity_position(ws_staggering *staggering, ws_quantity quantity) {
    const ws_equations *equations = staggering->equations;
    if (!quantity.is_observable) return equations->fields[quantity.index].position;
    for (int f = 0; f < equations->field_count; f++)
        if (equations->fields[f].position)
            return prefer(staggering, equations->observables[quantity.index].value).half;
    return 0;
}

ws_position_text ws_describe_position(int dimensions, ws_position position) {
    ws_position_text words = {"("};
    for (int axis = 0; axis < WS_AXES; axis++) {
        if (!ws_axis_used(dimensions, axis)) continue;
        size_t used = strlen(words.text);
        snprintf(words.text + used, sizeof words.text - used, "%c%s%s", ws_axis_letter(dimensions, axis),
                 position >> axis & 1 ? "+1/2" : "", axis == WS_FAST ? ")" : ", ");
    }
    return words;
}

typedef struct {
    ws_staggering *staggering;
    const char *subject;
    ws_position subject_position;
    ws_place place;
    ws_error *error;
    ws_expr whole;
} check;

/* A difference that is written out with offsets may join two positions, as on a rotated grid. */
static bool is_read_at_offsets(const check *c, int field) {
    int count;
    bool found = false;
    ws_expr *order = ws_graph_order(c->staggering->graph, &c->whole, 1, &count);
    for (int n = 0; n < count; n++) {
        const ws_node *node = &c->staggering->graph->nodes[order[n]];
        found |= node->op == WS_FIELD && node->index == field &&
                 (node->offset[0] || node->offset[1] || node->offset[2]);
    }
    free(order);
    return found;
}

static bool report_mismatch(const check *c, const ws_field *field, ws_position wanted,
                            const ws_node *inside) {
    int dimensions = c->staggering->equations->dimensions;
    char user[32] = "it";
    if (inside && (inside->op == WS_DERIVATIVE || inside->op == WS_SECOND_DERIVATIVE)) {
        char letter = ws_axis_letter(dimensions, inside->axis);
        snprintf(user, sizeof user, "its D%c%.*s", letter, inside->op == WS_SECOND_DERIVATIVE, &letter);
    } else if (inside) {
        snprintf(user, sizeof user, "its %s()", ws_op_name(inside->op));
    }
    return ws_input_error(
        c->error, c->place,
        "%s lies at %s, so %s needs %s at %s, but %s lies at %s. Check the field and the axis, "
        "change the axes given to field(), or wrap the term in interpolate()",
        c->subject, ws_describe_position(dimensions, c->subject_position).text, user, field->name,
        ws_describe_position(dimensions, wanted).text, field->name,
        ws_describe_position(dimensions, field->position).text);
}

static bool check_at(const check *c, ws_expr e, ws_position position, const ws_node *inside) {
    ws_staggering *staggering = c->staggering;
    int key = e * 8 + (int)position;
    if (!ws_contains(staggering->graph, e, WS_FIELD_READS) || ws_memo_get(&staggering->checked, key) > 0)
        return true;
    ws_node node = staggering->graph->nodes[e];
    if (node.op == WS_FIELD || node.op == WS_RATE) {
        const ws_field *field = &staggering->equations->fields[node.index];
        return field->position == position || (!inside && is_read_at_offsets(c, node.index)) ||
               report_mismatch(c, field, position, inside);
    }
    if (node.op >= WS_DERIVATIVE) inside = &node;
    for (int k = 0; k < ws_op_arity(node.op); k++)
        if (!check_at(c, node.operand[k], ws_operand_position(staggering, e, position), inside)) return false;
    return ws_memo_set(&staggering->checked, staggering->graph, key, 1);
}

bool ws_check_staggering(ws_staggering *staggering, ws_error *error) {
    const ws_equations *equations = staggering->equations;
    for (int k = 0; k < equations->statement_count; k++) {
        const ws_statement *statement = &equations->statements[k];
        const ws_field *field = &equations->fields[statement->field];
        check c = {staggering, field->name, field->position, statement->place, error, statement->right};
        ws_memo_free(&staggering->checked);
        if (!check_at(&c, statement->right, c.subject_position, NULL)) return false;
    }
    for (int k = 0; k < equations->observable_count; k++) {
        const ws_observable *observable = &equations->observables[k];
        check c = {staggering,
                   observable->name,
                   ws_quantity_position(staggering, (ws_quantity){true, k}),
                   observable->place,
                   error,
                   observable->value};
        if (!check_at(&c, observable->value, c.subject_position, NULL)) return false;
    }
    return true;
}

void ws_staggering_free(ws_staggering *staggering) {
    ws_memo_free(&staggering->preferences);
    ws_memo_free(&staggering->checked);
}

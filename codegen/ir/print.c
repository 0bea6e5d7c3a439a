#include "codegen/ir/print.h"

#include <string.h>

enum { LONGEST = 400, SUM = 1, PRODUCT, POWER };

typedef struct {
    ws_text *text;
    const ws_equations *equations;
    const ws_graph *graph;
    size_t limit;
} printer;

void ws_print_name(ws_text *text, const char *name) {
    for (const char *c = name; *c; c++) {
        bool plain = (*c >= 'a' && *c <= 'z') || (*c >= 'A' && *c <= 'Z') || (*c >= '0' && *c <= '9');
        ws_text_append(text, plain ? c : "_", 1);
    }
}

static void print_offsets(const printer *p, const ws_node *node) {
    const char *separator = "{";
    for (int axis = 0; axis < WS_AXES; axis++) {
        if (!node->offset[axis]) continue;
        ws_text_format(p->text, "%s%c=%d", separator, ws_axis_letter(p->equations->dimensions, axis),
                       node->offset[axis]);
        separator = ",";
    }
    if (*separator == ',') ws_text_add(p->text, "}");
}

static void print_read(const printer *p, const char *name, const ws_node *node) {
    ws_print_name(p->text, name);
    print_offsets(p, node);
}

static void print(const printer *p, ws_expr e, int binding);

static void print_infix(const printer *p, const ws_node *node, int binding) {
    int own = node->op == WS_ADD || node->op == WS_SUB ? SUM : PRODUCT;
    if (node->op == WS_MUL && node->operand[0] == node->operand[1]) {
        print(p, node->operand[0], POWER + 1);
        ws_text_add(p->text, binding > POWER ? "^2 " : "^2");
        return;
    }
    if (own < binding) ws_text_add(p->text, "(");
    print(p, node->operand[0], own);
    ws_text_format(p->text, " %s ", ws_op_name(node->op));
    print(p, node->operand[1], own + 1);
    if (own < binding) ws_text_add(p->text, ")");
}

static void print_call(const printer *p, const ws_node *node) {
    char letter = ws_axis_letter(p->equations->dimensions, node->axis);
    ws_text_add(p->text, ws_op_name(node->op));
    if (node->op == WS_DERIVATIVE || node->op == WS_SECOND_DERIVATIVE) ws_text_append(p->text, &letter, 1);
    if (node->op == WS_SECOND_DERIVATIVE) ws_text_append(p->text, &letter, 1);
    for (int k = 0; k < ws_op_arity(node->op); k++) {
        ws_text_add(p->text, k ? ", " : "(");
        print(p, node->operand[k], 0);
    }
    if (ws_op_arity(node->op)) ws_text_add(p->text, ")");
}

static void print(const printer *p, ws_expr e, int binding) {
    if (p->text->length > p->limit || p->text->failed) return;
    const ws_node *node = &p->graph->nodes[e];
    switch (node->op) {
    case WS_CONSTANT: ws_text_add(p->text, ws_number(node->value, false).text); break;
    case WS_SPACING:
        ws_text_format(p->text, "d%c", ws_axis_letter(p->equations->dimensions, node->axis));
        break;
    case WS_FIELD: print_read(p, p->equations->fields[node->index].name, node); break;
    case WS_PARAMETER:
    case WS_MATERIAL: print_read(p, p->equations->materials[node->index].name, node); break;
    case WS_COORDINATE:
        ws_text_format(p->text, "coordinate(\"%c\")", ws_axis_letter(p->equations->dimensions, node->axis));
        print_offsets(p, node);
        break;
    case WS_RATE:
        ws_text_add(p->text, "Dt[");
        ws_print_name(p->text, p->equations->fields[node->index].name);
        ws_text_add(p->text, "]");
        break;
    case WS_NEG:
        ws_text_add(p->text, "-");
        print(p, node->operand[0], POWER);
        break;
    case WS_ADD:
    case WS_SUB:
    case WS_MUL:
    case WS_DIV: print_infix(p, node, binding); break;
    default: print_call(p, node);
    }
}

void ws_print_expression(ws_text *text, const ws_equations *equations, const ws_graph *graph, ws_expr e) {
    printer p = {text, equations, graph, text->length + LONGEST};
    print(&p, e, 0);
    if (text->length <= p.limit) return;
    text->data[text->length = p.limit] = '\0';
    ws_text_add(text, " ...");
}

void ws_print_statement(ws_text *text, const ws_equations *equations, int statement) {
    static const char *const forms[] = {"Dt[", "Dtt[", "Next["};
    ws_text_add(text, forms[equations->form]);
    ws_print_name(text, equations->fields[equations->statements[statement].field].name);
    ws_text_add(text, "] = ");
    ws_print_expression(text, equations, &equations->graph, equations->statements[statement].right);
}

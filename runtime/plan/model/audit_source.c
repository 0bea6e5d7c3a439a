#include "runtime/plan/model/audit.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

extern const char ws_template_audit_c[];

enum { MOST_INSTRUCTIONS = 2000 };

static bool is_read(const ws_node *node) {
    return node->op != WS_CONSTANT && node->op != WS_WEIGHT && (node->op < WS_NEG || node->op > WS_FMA);
}

bool ws_stage_audit(const ws_formula *audit, ws_arena *arena, ws_formula *staged) {
    ws_instruction *code = WS_NEW(arena, ws_instruction, audit->count);
    int *results = WS_NEW(arena, int, audit->result_count), count = 0;
    if (!code || !results) return false;
    for (const ws_instruction *step = audit->code; step < audit->code + audit->count; step++)
        if (is_read(&step->node)) {
            code[count] = (ws_instruction){.node = step->node, .result = count};
            count++;
        }
    for (int k = 0; k < audit->result_count; k++) results[k] = count + k;
    *staged = (ws_formula){code, results, count, audit->result_count, count + audit->result_count, false};
    return true;
}

static void write_arithmetic(ws_text *out, const ws_node *node) {
    static const char *const spellings[WS_OP_COUNT] = {[WS_NEG] = "-r$a$",
                                                       [WS_ABS] = "AUDIT_ABS(r$a$)",
                                                       [WS_ADD] = "r$a$ + r$b$",
                                                       [WS_SUB] = "r$a$ - r$b$",
                                                       [WS_MUL] = "r$a$ * r$b$",
                                                       [WS_DIV] = "r$a$ / r$b$",
                                                       [WS_MIN] = "AUDIT_CHOOSE(r$a$ < r$b$, r$a$, r$b$)",
                                                       [WS_MAX] = "AUDIT_CHOOSE(r$b$ < r$a$, r$a$, r$b$)",
                                                       [WS_LT] = "AUDIT_TRUTH(r$a$ < r$b$)",
                                                       [WS_LE] = "AUDIT_TRUTH(r$a$ <= r$b$)",
                                                       [WS_EQ] = "AUDIT_TRUTH(r$a$ == r$b$)",
                                                       [WS_WHERE] = "AUDIT_CHOOSE(r$a$ != 0.0, r$b$, r$c$)"};
    const ws_expr *operand = node->operand;
    if (!spellings[node->op]) {
        ws_text_format(out, "AUDIT_CALL(%d, %s, r%d, r%d, r%d)", (int)node->op, ws_op_name(node->op),
                       operand[0], operand[1], operand[2]);
        return;
    }
    char numbers[3][12];
    for (int k = 0; k < 3; k++) snprintf(numbers[k], sizeof numbers[k], "%d", operand[k]);
    ws_text_fill(out, spellings[node->op],
                 (ws_hole[]){{"a", numbers[0]}, {"b", numbers[1]}, {"c", numbers[2]}, {0}});
}

typedef void leaf_writer(ws_text *out, const ws_plan *plan, const ws_node *leaf, int number);

/* Gives how many leaves it read. */
static int write_instructions(ws_text *out, const ws_plan *plan, leaf_writer *write_leaf) {
    const ws_formula *formula = &plan->formulas.audit;
    int leaves = 0;
    for (int r = 0; r < formula->register_count; r++)
        ws_text_format(out, "        audit_value r%d = {0};\n", r);
    for (const ws_instruction *step = formula->code; step < formula->code + formula->count; step++) {
        uint64_t bits;
        memcpy(&bits, &step->node.value, sizeof bits);
        ws_text_format(out, "        r%d = ", step->result);
        if (is_read(&step->node))
            write_leaf(out, plan, &step->node, leaves++);
        else if (step->node.op == WS_CONSTANT || step->node.op == WS_WEIGHT)
            ws_text_format(out, "AUDIT_CONSTANT(0x%" PRIx64 "ULL)", bits);
        else
            write_arithmetic(out, &step->node);
        ws_text_add(out, ";\n");
    }
    return leaves;
}

static void write_staged_leaf(ws_text *out, const ws_plan *plan, const ws_node *leaf, int number) {
    (void)plan, (void)leaf;
    ws_text_format(out, "AUDIT_SPAN(%d)", number);
}

void ws_write_audit_in_c(const ws_plan *plan, ws_text *source) {
    const ws_formula *formula = &plan->formulas.audit;
    if (formula->count > MOST_INSTRUCTIONS) return;
    ws_text body = {0};
    int leaves = write_instructions(&body, plan, write_staged_leaf);
    for (int k = 0; k < formula->result_count; k++)
        ws_text_format(&body, "        AUDIT_SPAN(%d) = r%d;\n", leaves + k, formula->results[k]);
    char span[12];
    snprintf(span, sizeof span, "%d", WS_SPAN);
    ws_text_fill(source, ws_template_audit_c,
                 (ws_hole[]){{"span", span}, {"body", ws_text_string(&body)}, {0}});
    source->failed |= body.failed;
    ws_text_free(&body);
}

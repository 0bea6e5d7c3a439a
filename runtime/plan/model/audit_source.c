#include "runtime/plan/model/audit.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

extern const char ws_template_audit_c[], ws_template_audit_cuda[], ws_template_math[];

enum { MOST_INSTRUCTIONS = 2000 };

static ws_number_text whole(int number) {
    ws_number_text result;
    snprintf(result.text, sizeof result.text, "%d", number);
    return result;
}

static bool is_read(const ws_node *node) {
    return node->op != WS_CONSTANT && node->op != WS_WEIGHT && (node->op < WS_NEG || node->op > WS_FMA);
}

bool ws_stage_audit(const ws_formula *audit, ws_arena *arena, ws_formula *staged) {
    ws_instruction *code = WS_NEW(arena, ws_instruction, audit->count);
    int count = 0;
    if (!code) return false;
    for (const ws_instruction *step = audit->code; step < audit->code + audit->count; step++)
        if (is_read(&step->node)) {
            code[count] = (ws_instruction){.node = step->node, .result = count};
            count++;
        }
    *staged = (ws_formula){.code = code, .count = count, .register_count = ws_max(count, 1)};
    return true;
}

static void write_arithmetic(ws_text *out, const ws_node *node) {
    static const char *const spellings[WS_OP_COUNT] = {[WS_NEG] = "-r$a$",
                                                       [WS_ABS] = "AUDIT_ABS(r$a$)",
                                                       [WS_ADD] = "r$a$ + r$b$",
                                                       [WS_SUB] = "r$a$ - r$b$",
                                                       [WS_MUL] = "r$a$ * r$b$",
                                                       [WS_DIV] = "r$a$ / r$b$",
                                                       [WS_MIN] = "AUDIT_MIN(r$a$, r$b$)",
                                                       [WS_MAX] = "AUDIT_MAX(r$a$, r$b$)",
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
    ws_text_fill(out, spellings[node->op],
                 (ws_hole[]){{"a", whole(operand[0]).text},
                             {"b", whole(operand[1]).text},
                             {"c", whole(operand[2]).text},
                             {0}});
}

typedef void leaf_writer(ws_text *out, const ws_node *leaf, int number);

static void write_instructions(ws_text *out, const ws_plan *plan, leaf_writer *write_leaf) {
    const ws_formula *formula = &plan->formulas.audit;
    int leaves = 0;
    for (int r = 0; r < formula->register_count; r++)
        ws_text_format(out, "        audit_value r%d = {0};\n", r);
    for (const ws_instruction *step = formula->code; step < formula->code + formula->count; step++) {
        uint64_t bits;
        memcpy(&bits, &step->node.value, sizeof bits);
        ws_text_format(out, "        r%d = ", step->result);
        if (is_read(&step->node))
            write_leaf(out, &step->node, leaves++);
        else if (step->node.op == WS_CONSTANT || step->node.op == WS_WEIGHT)
            ws_text_format(out, "AUDIT_CONSTANT(0x%" PRIx64 "ULL)", bits);
        else
            write_arithmetic(out, &step->node);
        ws_text_add(out, ";\n");
    }
}

static void write_staged_leaf(ws_text *out, const ws_node *leaf, int number) {
    (void)leaf;
    ws_text_format(out, "AUDIT_SPAN(leaves, %d)", number);
}

void ws_write_audit_in_c(const ws_plan *plan, ws_text *source) {
    const ws_formula *formula = &plan->formulas.audit;
    if (formula->count > MOST_INSTRUCTIONS) return;
    ws_text body = {0};
    write_instructions(&body, plan, write_staged_leaf);
    const int *result = formula->results;
    for (int c = 0; c < plan->formulas.coefficient_count; c++)
        ws_text_format(&body, "        sound &= audit_store_%s(rows[%d], k, r%d);\n",
                       ws_type_c_name(plan->descriptor.type), c, *result++);
    for (int f = 0; f < plan->formulas.patch.factor_count; f++)
        ws_text_format(&body, "        audit_raise(&AUDIT_SPAN(peaks, %d), r%d);\n", f, *result++);
    ws_text_format(&body, "        sound &= (audit_bits)(r%d != 0.0);\n", *result);
    ws_text_fill(source, ws_template_audit_c,
                 (ws_hole[]){{"span", whole(WS_SPAN).text}, {"body", ws_text_string(&body)}, {0}});
    source->failed |= body.failed;
    ws_text_free(&body);
}

static void write_cuda_leaf(ws_text *out, const ws_node *leaf, int number) {
    (void)number;
    if (leaf->op == WS_MATERIAL)
        ws_text_format(out, "material_at(inputs, %d, node_of(x + %d, y + %d, z + %d))", leaf->index,
                       leaf->offset[0], leaf->offset[1], leaf->offset[2]);
    else
        ws_text_format(out, "ws_from_bits(inputs[%d])", leaf->op == WS_DT ? 0 : 2 * leaf->index + 1);
}

static void write_cuda_results(ws_text *out, const ws_plan *plan, const ws_factor_peaks *peaks) {
    const ws_model_formulas *formulas = &plan->formulas;
    const int *result = formulas->audit.results;
    for (int c = 0; c < formulas->coefficient_count; c++) {
        const ws_array_facts *array = &plan->descriptor.arrays[formulas->coefficient_variables[c]];
        ws_text_format(out,
                       "        sound &= store(pool + %" PRId64 "LL + x * %" PRId64 "LL + y * %" PRId64
                       "LL + z, r%d);\n",
                       array->origin, array->stride[0], array->stride[1], *result++);
    }
    for (int f = 0; f < formulas->patch.factor_count; f++)
        ws_text_format(out, "        raise_peak(peaks + %zuLL + block, r%d);\n", (size_t)f * peaks->total,
                       *result++);
    ws_text_format(out, "        sound &= r%d != 0;\n", *result);
}

bool ws_write_audit_in_cuda(const ws_plan *plan, const ws_factor_peaks *peaks, ws_text *source) {
    const ws_formula *leaves = &plan->formulas.staged_audit;
    for (const ws_instruction *step = leaves->code; step < leaves->code + leaves->count; step++)
        if (step->node.op != WS_MATERIAL && step->node.op != WS_DT && step->node.op != WS_PARAMETER)
            return false;
    ws_text body = {0}, node = {0};
    write_instructions(&body, plan, write_cuda_leaf);
    write_cuda_results(&body, plan, peaks);
    for (int64_t axis = WS_FAST, stride = 1; axis >= 0; stride *= plan->job.grid_size[axis--])
        ws_text_format(&node, "%s%" PRId64 "LL * node_along(%c, %d, %d, %d)", node.length ? " + " : "",
                       stride, "xyz"[axis], plan -> job.grid_start[axis], plan->job.grid_size[axis],
                       plan->descriptor.period[axis] != 0);
    const int *size = plan->descriptor.size;
    ws_text_format(source, "#define WS_MATH inline __device__\n%s\n", ws_template_math);
    ws_text_fill(source, ws_template_audit_cuda,
                 (ws_hole[]){{"stored", ws_type_c_name(plan->descriptor.type)},
                             {"nx", whole(size[0]).text},
                             {"ny", whole(size[1]).text},
                             {"nz", whole(size[2]).text},
                             {"side", whole(WS_BLOCK_SIDE).text},
                             {"materials", whole(WS_MAX_MATERIALS).text},
                             {"node", ws_text_string(&node)},
                             {"body", ws_text_string(&body)},
                             {0}});
    source->failed |= body.failed || node.failed;
    ws_text_free(&body);
    ws_text_free(&node);
    return true;
}

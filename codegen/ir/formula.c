#include "codegen/ir/formula.h"

#include <math.h>
#include <stdlib.h>

double *ws_new_registers(const ws_formula *formula) {
    return aligned_alloc(64, (size_t)formula->register_count * WS_SPAN * sizeof(double));
}

#define EACH(value)                                                                                          \
    for (; count >= WS_RUN; count -= WS_RUN, out += WS_RUN, a += a_step, b += b_step, c += c_step) {         \
        WS_UNROLLED_VECTORS for (int k = 0; k < WS_RUN; k++) out[k] = (value);                               \
    }                                                                                                        \
    _Pragma("omp simd") for (int k = 0; k < count; k++) out[k] = (value);                                    \
    break

/* With both values read beforehand, a choice needs no branch. */
static inline double choose(double condition, double yes, double no) { return condition != 0 ? yes : no; }

WS_VECTORISED static void apply(const ws_instruction *step, bool single, int count, double *registers) {
    const ws_op op = step->node.op;
    const double *a = registers + (size_t)step->node.operand[0] * WS_SPAN,
                 *b = registers + (size_t)step->node.operand[1] * WS_SPAN,
                 *c = registers + (size_t)step->node.operand[2] * WS_SPAN;
    const size_t a_step = step->short_operand[0] ? 0 : WS_RUN, b_step = step->short_operand[1] ? 0 : WS_RUN,
                 c_step = step->short_operand[2] ? 0 : WS_RUN;
    double *out = registers + (size_t)step->result * WS_SPAN;
    switch (op) {
    case WS_NEG: EACH(-a[k]);
    case WS_ABS: EACH(fabs(a[k]));
    case WS_SQRT: EACH(sqrt(a[k]));
    case WS_ADD: EACH(a[k] + b[k]);
    case WS_SUB: EACH(a[k] - b[k]);
    case WS_MUL: EACH(a[k] * b[k]);
    case WS_DIV: EACH(a[k] / b[k]);
    case WS_MIN: EACH(a[k] < b[k] ? a[k] : b[k]);
    case WS_MAX: EACH(b[k] < a[k] ? a[k] : b[k]);
    case WS_LT: EACH(a[k] < b[k] ? 1.0 : 0.0);
    case WS_LE: EACH(a[k] <= b[k] ? 1.0 : 0.0);
    case WS_EQ: EACH(a[k] == b[k] ? 1.0 : 0.0);
    case WS_WHERE: EACH(choose(a[k], b[k], c[k]));
    default:
        for (size_t k = 0; k < (size_t)count; k++) {
            double x = a[a_step ? k : k % WS_RUN], y = b[b_step ? k : k % WS_RUN],
                   z = c[c_step ? k : k % WS_RUN];
            out[k] = op == WS_FMA && single ? fmaf((float)x, (float)y, (float)z) : ws_op_apply(op, x, y, z);
        }
    }
}

/* A double has more than twice a float's digits, so rounding its sum, product, quotient or root again gives
 * exactly the float32 result. */
WS_VECTORISED static void round_to_float(int count, double *values) {
#pragma omp simd
    for (int k = 0; k < count; k++) values[k] = (float)values[k];
}

WS_VECTORISED static void fill(double *values, int count, double value) {
    ws_fill_span(values, count, value);
}

void ws_run_formula(const ws_formula *formula, double *registers, int count, ws_leaf_reader *read,
                    void *context) {
    for (const ws_instruction *step = formula->code; step < formula->code + formula->count; step++) {
        const ws_node *node = &step->node;
        double *out = registers + (size_t)step->result * WS_SPAN;
        int cells = step->short_result ? ws_min(count, WS_RUN) : count;
        if (node->op == WS_CONSTANT || node->op == WS_WEIGHT)
            fill(out, cells, node->value);
        else if (node->op < WS_NEG || node->op > WS_FMA)
            read(context, node, cells, out);
        else
            apply(step, formula->single, cells, registers);
        if (formula->single) round_to_float(cells, out);
    }
}

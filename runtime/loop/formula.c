#include "runtime/loop/formula.h"

#include <math.h>

#define EACH(value)                                                                                          \
    _Pragma("omp simd") for (int k = 0; k < count; k++) out[k] = (value);                                    \
    break

WS_VECTORISED static void apply(ws_op op, bool single, int count, const double *a, const double *b,
                                const double *c, double *out) {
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
    case WS_WHERE:
#pragma omp simd
        for (int k = 0; k < count; k++) {
            double yes = b[k], no = c[k];
            out[k] = a[k] != 0 ? yes : no;
        }
        break;
    default:
        for (int k = 0; k < count; k++)
            out[k] = op == WS_FMA && single ? fmaf((float)a[k], (float)b[k], (float)c[k])
                                            : ws_op_apply(op, a[k], b[k], c[k]);
    }
}

/* A double has more than twice a float's digits, so rounding its sum, product, quotient or root again gives
 * exactly the float32 result. */
WS_VECTORISED static void round_to_float(int count, double *values) {
#pragma omp simd
    for (int k = 0; k < count; k++) values[k] = (float)values[k];
}

void ws_run_formula(const ws_formula *formula, double *registers, int count, ws_leaf_reader *read,
                    void *context) {
    for (const ws_instruction *step = formula->code; step < formula->code + formula->count; step++) {
        const ws_node *node = &step->node;
        double *out = registers + (size_t)step->result * WS_SPAN;
        if (node->op == WS_CONSTANT || node->op == WS_WEIGHT)
            ws_fill_span(out, count, node->value);
        else if (node->op < WS_NEG || node->op > WS_FMA)
            read(context, node, count, out);
        else
            apply(node->op, formula->single, count, registers + (size_t)node->operand[0] * WS_SPAN,
                  registers + (size_t)node->operand[1] * WS_SPAN,
                  registers + (size_t)node->operand[2] * WS_SPAN, out);
        if (formula->single) round_to_float(count, out);
    }
}

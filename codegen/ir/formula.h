/* Expressions as a flat list of instructions, run on a span of cells at a time in double precision. */
#ifndef WS_FORMULA_H
#define WS_FORMULA_H

#include "codegen/ir/graph.h"
#include "codegen/support/abi.h"
#include "codegen/support/arena.h"
#include "codegen/support/vectorised.h"

/* Arithmetic goes in runs of cells. What is the same in every cell is worked out on the first run alone. */
enum { WS_RUN = 16 };

/* A leaf fills its register through the caller. So do WS_EDGE and WS_WITHIN, with 1 where they hold. */
typedef struct {
    ws_node node; /* its operands are registers */
    int result;
    bool short_result, short_operand[3]; /* they fill one run */
} ws_instruction;

typedef struct {
    const ws_instruction *code;
    const int *results; /* the register of each root */
    int count, register_count;
    bool single; /* rounds as float32 arithmetic does */
} ws_formula;

typedef void ws_leaf_reader(void *context, const ws_node *leaf, int count, double *values);

/* False if memory ran out. */
bool ws_flatten(ws_graph *graph, const ws_expr *roots, int count, ws_arena *arena, ws_formula *formula);
/* On whole cache lines, which is faster. Free them; NULL if memory ran out. */
double *ws_new_registers(const ws_formula *formula);

/* `registers` has register_count spans; `count` is at most WS_SPAN. */
void ws_run_formula(const ws_formula *formula, double *registers, int count, ws_leaf_reader *read,
                    void *context);

static inline double *ws_formula_result(const ws_formula *formula, double *registers, int root) {
    return registers + (size_t)formula->results[root] * WS_SPAN;
}

static inline void ws_fill_span(double *values, int count, double value) {
#pragma omp simd
    for (int k = 0; k < count; k++) values[k] = value;
}

#endif

/* Expressions as a flat list of instructions, run on a span of cells at a time in double precision. */
#ifndef WS_FORMULA_H
#define WS_FORMULA_H

#include "codegen/equations/graph.h"

enum { WS_SPAN = 128 };

/* A leaf fills its register through the caller. So do WS_EDGE and WS_WITHIN, with 1 where they hold. */
typedef struct {
    ws_node node; /* its operands are registers */
    int result;
} ws_instruction;

typedef struct {
    const ws_instruction *code;
    const int *results; /* the register of each root */
    int count, register_count;
    bool single; /* rounds as float32 arithmetic does */
} ws_formula;

typedef void ws_leaf_reader(void *context, const ws_node *leaf, int count, double *values);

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

/* Compiles a function twice, so that one binary uses AVX and fused multiply-adds where they exist. */
#if defined __x86_64__ && !defined __clang__ && !defined __FMA__
#define WS_VECTORISED __attribute__((target_clones("fma", "default")))
#else
#define WS_VECTORISED
#endif

#endif

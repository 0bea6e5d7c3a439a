/* The factors of the derivatives that carry waves, such as 1 / rho, lam + 2 mu and mu. Those that only couple
 * one wave to another, such as lam, are not among them: they may pass through 0 in a smooth medium. */
#ifndef WS_FACTORS_H
#define WS_FACTORS_H

#include "codegen/ir/coupling.h"

enum { WS_MAX_WAVE_FACTORS = 32 };

typedef struct {
    ws_expr list[WS_MAX_WAVE_FACTORS]; /* in the materials; not lowered */
    int count;
} ws_wave_factors;

/* Along a set of axes. `graph` holds the equations' nodes. */
ws_wave_factors ws_find_wave_factors(const ws_equations *equations, ws_graph *graph,
                                     const ws_coupling *coupling, unsigned axes);

#endif

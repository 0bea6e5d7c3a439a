/* The stability of the Runge-Kutta step, from the eigenvalues of a whole symbol. */
#ifndef WS_RUNGE_KUTTA_H
#define WS_RUNGE_KUTTA_H

#include "codegen/analysis/symbol.h"

/* The most radians a step at which an undamped wave is stable. */
#define WS_RK4_RADIANS 2.8284271247461903

/* What a step multiplies a mode by; `z` is dt times its eigenvalue. */
double _Complex ws_runge_kutta_factor(double _Complex z);

typedef struct {
    double steps_a_second; /* the fewest that are stable */
    double damping;        /* the fastest decay of any plane wave, a second */
    double speed;          /* of the fastest wave along any axis */
} ws_runge_kutta_limits;

ws_runge_kutta_limits ws_limit_runge_kutta(const ws_symbol *symbol, const double *coefficients);
/* As ws_find_ill_posed_growth. */
double ws_find_ill_posed_system(const ws_symbol *symbol, const double *coefficients,
                                double direction[WS_AXES]);
/* An expression in a node's materials that grows with the terms within groups, such as flow and damping. */
ws_expr ws_within_group_score(ws_program *program, const ws_symbol *symbol);

#endif

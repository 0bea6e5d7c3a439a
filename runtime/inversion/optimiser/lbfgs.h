/* The limited-memory BFGS estimate of the inverse Hessian. It starts from the preconditioner, so that every
 * direction is masked, smooth and on the coarse grid. */
#ifndef WS_LBFGS_H
#define WS_LBFGS_H

#include "runtime/inversion/optimiser/parameterisation.h"

enum { WS_LBFGS_PAIRS = 8 };

typedef struct {
    const ws_parameterisation *params;
    double *steps, *gradient_changes; /* the s and y vectors: ring buffers of WS_LBFGS_PAIRS */
    double *scratch;                  /* one vector */
    int added;                        /* pairs since the last reset to 0 */
} ws_lbfgs;

/* False, and nothing is kept, where the misfit did not curve upwards along the step. */
bool ws_lbfgs_add(ws_lbfgs *lbfgs, const double *step, const double *change);
/* Multiplies the vector by the estimate. With no pairs, the result has no meaningful length. */
void ws_lbfgs_apply(const ws_lbfgs *lbfgs, const ws_resolution *resolution, double *vector);

#endif

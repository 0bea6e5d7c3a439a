#include "runtime/inversion/optimiser/optimiser.h"

static double *slot(const ws_lbfgs *lbfgs, double *ring, int pair) {
    return ring + (size_t)(pair % WS_LBFGS_PAIRS) * lbfgs->params->size;
}

bool ws_lbfgs_add(ws_lbfgs *lbfgs, const double *step, const double *change) {
    if (!(ws_dot(lbfgs->params, step, change) > 0)) return false;
    memcpy(slot(lbfgs, lbfgs->steps, lbfgs->added), step, lbfgs->params->size * sizeof *step);
    memcpy(slot(lbfgs, lbfgs->gradient_changes, lbfgs->added), change, lbfgs->params->size * sizeof *change);
    lbfgs->added++;
    return true;
}

static void add_multiple(const ws_parameterisation *params, double factor, const double *from, double *to) {
    for (size_t k = 0; k < params->size; k++) to[k] += factor * from[k];
}

/* Makes the preconditioner agree with the curvature along the last step. */
static void rescale(const ws_lbfgs *lbfgs, const ws_resolution *resolution, double *vector) {
    const ws_parameterisation *params = lbfgs->params;
    const double *change = slot(lbfgs, lbfgs->gradient_changes, lbfgs->added - 1);
    memcpy(lbfgs->scratch, change, params->size * sizeof *change);
    ws_precondition(params, resolution, true, lbfgs->scratch);
    double factor = ws_dot(params, slot(lbfgs, lbfgs->steps, lbfgs->added - 1), change) /
                    ws_dot(params, change, lbfgs->scratch);
    for (size_t k = 0; k < params->size; k++) vector[k] *= factor;
}

void ws_lbfgs_apply(const ws_lbfgs *lbfgs, const ws_resolution *resolution, double *vector) {
    const ws_parameterisation *params = lbfgs->params;
    int kept = ws_min(lbfgs->added, WS_LBFGS_PAIRS), oldest = lbfgs->added - kept;
    double alphas[WS_LBFGS_PAIRS] = {0}, curvatures[WS_LBFGS_PAIRS] = {0};
    for (int k = kept - 1; k >= 0; k--) {
        const double *step = slot(lbfgs, lbfgs->steps, oldest + k),
                     *change = slot(lbfgs, lbfgs->gradient_changes, oldest + k);
        curvatures[k] = ws_dot(params, step, change);
        alphas[k] = ws_dot(params, step, vector) / curvatures[k];
        add_multiple(params, -alphas[k], change, vector);
    }
    ws_precondition(params, resolution, true, vector);
    if (kept > 0) rescale(lbfgs, resolution, vector);
    for (int k = 0; k < kept; k++) {
        double beta =
            ws_dot(params, slot(lbfgs, lbfgs->gradient_changes, oldest + k), vector) / curvatures[k];
        add_multiple(params, alphas[k] - beta, slot(lbfgs, lbfgs->steps, oldest + k), vector);
    }
}

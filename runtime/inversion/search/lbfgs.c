#include "runtime/inversion/search/lbfgs.h"

#include <string.h>

static double *slot(const ws_lbfgs *lbfgs, double *ring, int pair) {
    return ring + (size_t)(pair % WS_LBFGS_PAIRS) * lbfgs->space->size;
}

bool ws_lbfgs_add(ws_lbfgs *lbfgs, const double *step, const double *turn) {
    if (!(ws_dot(lbfgs->space, step, turn) > 0)) return false;
    memcpy(slot(lbfgs, lbfgs->steps, lbfgs->added), step, lbfgs->space->size * sizeof *step);
    memcpy(slot(lbfgs, lbfgs->turns, lbfgs->added), turn, lbfgs->space->size * sizeof *turn);
    lbfgs->added++;
    return true;
}

static void add_multiple(const ws_space *space, double factor, const double *from, double *to) {
    for (size_t k = 0; k < space->size; k++) to[k] += factor * from[k];
}

/* Makes the preconditioner agree with the curvature along the last step. */
static void rescale(const ws_lbfgs *lbfgs, const ws_resolution *resolution, double *vector) {
    const ws_space *space = lbfgs->space;
    const double *turn = slot(lbfgs, lbfgs->turns, lbfgs->added - 1);
    memcpy(lbfgs->spare, turn, space->size * sizeof *turn);
    ws_precondition(space, resolution, true, lbfgs->spare);
    double factor =
        ws_dot(space, slot(lbfgs, lbfgs->steps, lbfgs->added - 1), turn) / ws_dot(space, turn, lbfgs->spare);
    for (size_t k = 0; k < space->size; k++) vector[k] *= factor;
}

void ws_lbfgs_apply(const ws_lbfgs *lbfgs, const ws_resolution *resolution, double *vector) {
    const ws_space *space = lbfgs->space;
    int kept = ws_min(lbfgs->added, WS_LBFGS_PAIRS), oldest = lbfgs->added - kept;
    double shares[WS_LBFGS_PAIRS] = {0}, curvatures[WS_LBFGS_PAIRS] = {0};
    for (int k = kept - 1; k >= 0; k--) {
        const double *step = slot(lbfgs, lbfgs->steps, oldest + k),
                     *turn = slot(lbfgs, lbfgs->turns, oldest + k);
        curvatures[k] = ws_dot(space, step, turn);
        shares[k] = ws_dot(space, step, vector) / curvatures[k];
        add_multiple(space, -shares[k], turn, vector);
    }
    ws_precondition(space, resolution, true, vector);
    if (kept > 0) rescale(lbfgs, resolution, vector);
    for (int k = 0; k < kept; k++) {
        double share = ws_dot(space, slot(lbfgs, lbfgs->turns, oldest + k), vector) / curvatures[k];
        add_multiple(space, shares[k] - share, slot(lbfgs, lbfgs->steps, oldest + k), vector);
    }
}

/* The stable step of Runge-Kutta in a model. The step is explicit in every term, so flow and damping limit it
 * as waves do. Each may be strongest on a node of its own, so the limit is that of a medium with both. */
#include "codegen/analysis/runge_kutta.h"

#include "runtime/plan/scan/scan.h"

#include <math.h>
#include <string.h>

/* By how much contrasts and closures raise the highest frequency over the stiffest node's; NaN on a fault. */
static double extra_frequency(const ws_scan *scan, const ws_limits *limits) {
    if (!(limits->stable_dt > 0)) return 0;
    double *terms = ws_shared_terms_at(scan, scan->compilation->symbol, limits->stiffest);
    double extra =
        terms ? fmax(2 / limits->stable_dt - ws_highest_frequency(scan->compilation->symbol, terms), 0) : NAN;
    free(terms);
    return extra;
}

bool ws_limit_system(const ws_scan *scan, const int *node, ws_limits *limits) {
    const ws_symbol *system = scan->compilation->system;
    double extra = extra_frequency(scan, limits);
    if (!(limits->stable_dt > 0)) memcpy(limits->stiffest, node, sizeof limits->stiffest);
    double *terms = ws_shared_terms_at(scan, system, limits->stiffest),
           *within = ws_shared_terms_at(scan, system, node);
    bool ok = terms && within && !isnan(extra);
    if (ok) {
        for (int t = 0; t < system->term_count; t++)
            if (system->terms[t].is_within_group) terms[t] = within[t];
        ws_runge_kutta_limits found = ws_limit_runge_kutta(system, terms);
        double steps = found.steps_a_second + extra / WS_RK4_RADIANS;
        if (steps * limits->stable_dt > 1) memcpy(limits->stiffest, node, sizeof limits->stiffest);
        limits->stable_dt = steps > 0 && isfinite(steps) ? 1 / steps : 0;
        limits->damping = found.damping;
        if (!scan->compilation->program->coupling.fits_leapfrog) limits->fastest_speed = found.speed;
    }
    free(terms);
    free(within);
    return ok;
}

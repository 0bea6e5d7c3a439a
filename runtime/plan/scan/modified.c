/* The stable step of equations whose own terms read dt, such as a modified equation of higher order in time.
 */
#include "codegen/analysis/growth.h"
#include "runtime/plan/scan/scan.h"

#include <math.h>
#include <string.h>

/* `materials` are the scan's. Lack of memory counts as unstable. */
static bool is_stable(const ws_scan *scan, ws_materials *materials, const int *node, double dt) {
    materials->dt = dt;
    double *terms = ws_shared_terms_at(scan, scan->compilation->symbol, node);
    bool stable = terms && ws_is_stable_step(scan->compilation->symbol, terms, dt);
    free(terms);
    return stable;
}

/* The first step that is unstable on a node, as a multiple of `plain`; 0 if none is found. */
static double find_gain(const ws_scan *scan, ws_materials *materials, const int *node, double plain) {
    enum { STRIDES = 60, BISECTIONS = 24 };
    const double stride = 1.15;
    double good = 1.0 / 16;
    if (!is_stable(scan, materials, node, good * plain)) return 0;
    for (int k = 0; is_stable(scan, materials, node, good * stride * plain); k++) {
        if (k == STRIDES) return 0;
        good *= stride;
    }
    double bad = good * stride;
    for (int k = 0; k < BISECTIONS; k++) {
        double middle = (good + bad) / 2;
        *(is_stable(scan, materials, node, middle * plain) ? &good : &bad) = middle;
    }
    return good;
}

/* The limit without those terms counts contrasts and surfaces. The terms scale it as they do the stiffest
 * node's. Speeds are those of the equations that the scheme stands for. */
bool ws_scan_model(const ws_scan *scan, ws_limits *limits, ws_error *error) {
    const ws_compilation *c = scan->compilation;
    if (!c->symbol || c->system || !ws_symbol_reads_dt(c->symbol))
        return ws_scan_at_step(scan, true, limits, error);
    ws_materials materials = *scan->materials;
    ws_scan own = *scan;
    own.materials = &materials;
    materials.dt = 0;
    ws_limits plain;
    if (!ws_scan_at_step(&own, false, &plain, error)) return false;
    if (plain.stable_dt > 0)
        plain.stable_dt *= find_gain(&own, &materials, plain.stiffest, 2 / plain.highest_frequency);
    double dt = scan->materials->dt;
    *limits = plain;
    if (plain.stable_dt > 0 && dt > plain.stable_dt * (1 + 1e-7)) return true; /* and the step is refused */
    if (!ws_scan_at_step(scan, true, limits, error)) return false;
    if (!(plain.stable_dt > 0) || dt > limits->stable_dt) return true;
    limits->stable_dt = plain.stable_dt;
    limits->fastest_speed = plain.fastest_speed;
    memcpy(limits->stiffest, plain.stiffest, sizeof plain.stiffest);
    return true;
}

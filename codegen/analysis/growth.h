/* Whether the equations themselves make waves grow, where the materials are frozen. */
#ifndef WS_GROWTH_H
#define WS_GROWTH_H

#include "codegen/analysis/symbol.h"

/* The fastest growth of any plane wave, per second, that is not an artefact of the step. `materials` has a
 * value for each. False if the equations are not linear, or if memory ran out. */
bool ws_find_gain(ws_program *program, const double *materials, double dt, double *rate);

/* Ill-posed equations make short waves grow in place of travelling, which no step or spacing can cure. This
 * gives the fastest such growth of waves four cells long, per second, and its direction; or else 0. */
double ws_find_ill_posed_growth(const ws_symbol *symbol, const double *coefficients,
                                double direction[WS_AXES]);

/* Whether a leapfrog step of `dt` is stable for every plane wave. The coefficients are those at that step. */
bool ws_is_stable_step(const ws_symbol *symbol, const double *coefficients, double dt);

#endif

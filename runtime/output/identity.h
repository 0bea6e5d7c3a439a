#ifndef WS_IDENTITY_H
#define WS_IDENTITY_H

#include "runtime/plan/problem.h"

/* A hash of the problem on its grid, without what only sets its accuracy: order, weights, precision, step and
 * the layers' thickness and tuning. Wavelets count for that many seconds. */
bool ws_physics_identity(const ws_problem *problem, double seconds, uint64_t *identity, ws_error *error);

#endif

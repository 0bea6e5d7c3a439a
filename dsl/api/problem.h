/* For code that needs a handle's problem, and none of its other parts. */
#ifndef WS_API_PROBLEM_H
#define WS_API_PROBLEM_H

#include "dsl/include/wavesmith.h"
#include "runtime/plan/problem.h"

/* That of the loaded script, until the next load or setting. NULL on a fault, which the handle then has. */
const ws_problem *ws_problem_of(wavesmith *w);

#endif

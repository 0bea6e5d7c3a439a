/* What tests need of a plan that the public interface keeps to itself. */
#ifndef WS_TEST_PLANS_H
#define WS_TEST_PLANS_H

#include "runtime/plan/plan.h"

/* So that not one step of a plan on the cpu back end runs TinyCC's code. */
void await_system_compiler(ws_plan *plan);

#endif

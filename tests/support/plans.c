#include "tests/support/plans.h"

#include "runtime/plan/internal.h"

void await_system_compiler(ws_plan *plan) { ws_await_optimised(plan->engine); }

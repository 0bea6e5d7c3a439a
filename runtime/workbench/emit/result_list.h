#ifndef WS_RESULT_LIST_H
#define WS_RESULT_LIST_H

#include "codegen/support/arena.h"
#include "runtime/plan/plan.h"
#include "runtime/workbench/emit/kit/results.h"

/* The arrays that a run of a settled plan writes, under the same names. */
bool ws_list_kit_results(const ws_problem *problem, const ws_plan *plan, ws_arena *arena,
                         ws_kit_results *results, ws_error *error);

#endif

/* Turns expressions into a formula. */
#ifndef WS_FLATTEN_H
#define WS_FLATTEN_H

#include "codegen/support/arena.h"
#include "runtime/exec/formula.h"

/* False if memory ran out. */
bool ws_flatten(ws_graph *graph, const ws_expr *roots, int count, ws_arena *arena, ws_formula *formula);

#endif

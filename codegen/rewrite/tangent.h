/* Forward-mode derivatives as equations: each field gets a tangent field. They are compiled like any
 * others, so they get every boundary and schedule. */
#ifndef WS_TANGENT_H
#define WS_TANGENT_H

#include "codegen/ir/algebra.h"
#include "codegen/ir/equations.h"
#include "codegen/support/arena.h"

/* The tangent of field, material or observable k has the index k plus the original count of its kind. */
typedef struct ws_linearised {
    ws_equations equations;
    const ws_equations *original;
    bool changes[WS_MAX_MATERIALS];
    ws_rewriter rewriter;
    ws_arena names;
} ws_linearised;

/* `changes` tells which materials change. Free the result either way. */
bool ws_tangent_equations(const ws_equations *original, const bool *changes, ws_linearised *result,
                          ws_error *error);
/* The tangent of any expression of the original equations. */
ws_expr ws_tangent_of(ws_linearised *linearised, ws_expr e);
void ws_linearised_free(ws_linearised *linearised);

#endif

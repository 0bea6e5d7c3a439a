/* Equations on a grid whose rows follow a surface (O'Reilly and Petersson, 2020). Fields keep their Cartesian
 * components. Derivatives on the tractions' side take the form that is minus the transpose of the others', so
 * energy is conserved for any surface. */
#ifndef WS_MAPPING_H
#define WS_MAPPING_H

#include "codegen/ir/equations.h"

/* Each is a material, or a constant where the grid does not need it. */
typedef struct {
    ws_expr slope[WS_FAST]; /* of a row, along x and y */
    ws_expr jacobian;       /* the height of a cell, over the spacing */
} ws_metrics;

/* Rewrites the statements and the observables in place. */
bool ws_map_equations(ws_equations *equations, ws_metrics metrics, ws_error *error);

#endif

/* Stencils and points at walls, which are the outermost nodes of an axis: mirror images and one-sided rows.
 */
#ifndef WS_WALLS_H
#define WS_WALLS_H

#include "codegen/ir/program.h"

/* One axis of one array. */
typedef struct {
    const ws_extent *extent;
    const ws_closure *closure; /* low and high */
    bool half;
} ws_line;

static inline ws_line ws_line_of(const ws_program *program, int variable, int axis) {
    const ws_variable *v = &program->variables[variable];
    return (ws_line){&program->extents[axis], v->closure[axis], v->position >> axis & 1};
}

static inline bool ws_is_one_sided(ws_closure closure) {
    return closure == WS_ONE_SIDED || closure == WS_ONE_SIDED_ZERO;
}

/* A weighted sum of cells along one axis. */
enum { WS_MAX_TAPS = 48 };
typedef struct {
    int count;
    int cell[WS_MAX_TAPS];
    double weight[WS_MAX_TAPS];
} ws_taps;

void ws_add_tap(ws_taps *taps, int cell, double weight);
/* Adds a cell or, beyond a reflecting wall, the cells that it is an image of. */
void ws_add_image(ws_taps *taps, ws_line line, int cell, double weight);

/* The offset of the nearer of the two points of pair 0 that lies before the result. */
static inline int ws_first_before(int family, bool operand_half) {
    return (family == WS_STAGGERED || family == WS_MIDPOINT) && !operand_half ? 0 : -1;
}

/* The row that gives the result at `cell`. With `slope_share`, a derivative onto the nodes takes its value on
 * a one-sided wall as known, and the weight of that value is returned there. */
ws_taps ws_operator_row(const ws_program *program, ws_line line, int family, int cell, double *slope_share);

/* The row of cell 0, far from any wall. */
ws_taps ws_interior_row(const ws_scheme *scheme, int family, bool operand_half);

/* The weights that read an array at a place, given in cells of the box. */
ws_taps ws_point_taps(ws_line line, double at);
/* Needed once, if any wall is one-sided. */
void ws_find_duals(ws_program *program);
/* The weights that stand for a Dirac function at such a place, for a spacing of 1. */
ws_taps ws_delta_taps(const ws_program *program, ws_line line, double at);
/* What must go with the weight that those put on a one-sided wall itself, in all but the tractions. */
ws_taps ws_dipole_taps(const ws_program *program, ws_line line, const ws_taps *delta);

#endif

/* Stencils and points at walls, which are the outermost nodes of an axis: mirror images and one-sided rows.
 */
#ifndef WS_WALLS_H
#define WS_WALLS_H

#include "codegen/ir/program.h"

/* One axis of one array. */
typedef struct {
    const ws_extent *extent;
    const ws_closure *closure; /* low and high */
    bool half, is_weak;
} ws_line;

static inline ws_line ws_line_of(const ws_program *program, int variable, int axis) {
    const ws_variable *v = &program->variables[variable];
    return (ws_line){&program->extents[axis], v->closure[axis], v->position >> axis & 1, v->is_weak};
}

/* A staggered value after the last node lies beyond the wall. */
static inline int ws_end_inside(const ws_extent *extent, bool half) {
    return extent->wall[WS_HIGH] + 1 - (half && !extent->period);
}

static inline bool ws_is_beyond(ws_line line, int side, int cell) {
    return side == WS_LOW ? cell < line.extent->wall[WS_LOW] : cell + line.half > line.extent->wall[WS_HIGH];
}

static inline bool ws_is_one_sided(ws_closure closure) {
    return closure == WS_ONE_SIDED || closure == WS_ONE_SIDED_ZERO;
}

ws_sbp_axis ws_sbp_axis_of(const ws_program *program, ws_line line);

static inline bool ws_has_special_rows(const ws_sbp_axis *axis) {
    return axis->is_face[WS_LOW] || axis->is_face[WS_HIGH] || axis->seafloor || axis->contact_count;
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

/* The row that gives the result at `cell`. */
ws_taps ws_operator_row(const ws_program *program, ws_line line, int family, int cell);
/* The same for any weights, and with images, but no other closure. */
ws_taps ws_centred_row(ws_line line, int family, const ws_pair_weights *weights, int cell);
/* The row of cell 0, far from any wall. */
ws_taps ws_interior_row(const ws_scheme *scheme, int family, bool operand_half);

/* The weights that read an array at a place, given in cells of the box. */
ws_taps ws_point_taps(ws_line line, double at);
/* The same from the cells `first` to `last` alone. Cuts that lie past the walls are none. */
ws_taps ws_point_taps_within(ws_line line, double at, int first, int last);
/* Adds a fourth difference to them, so that they neither read nor drive the sawtooth of a mapped grid's face.
 */
void ws_cancel_sawtooth(const ws_program *program, ws_line line, ws_taps *taps);
/* Turns such weights into a Dirac function, for a spacing of 1. */
void ws_divide_by_quadrature(const ws_program *program, ws_line line, ws_taps *taps);

#endif

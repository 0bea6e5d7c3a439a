/* Staggered operators that sum by parts, so that energy is conserved in any model.
 *
 * One matrix S, with a row between each two nodes, gives the derivative both ways: S / H takes nodes to half
 * cells, and minus its transpose over H takes them back, where H is each cell's quadrature weight. A second
 * matrix gives both interpolations alike. They differ from the plain stencil near a face, which is a
 * one-sided wall or either side of a sea floor, and near a flat contact, where the stencil is narrowed. */
#ifndef WS_SBP_H
#define WS_SBP_H

#include "codegen/ir/weights.h"

enum { WS_MAX_CORNER = WS_MAX_RADIUS + 3, WS_SAWTOOTH_NODES = 16 };

/* The corner of both matrices at a face, counted from it. */
typedef struct {
    ws_pair_weights interior[2]; /* of the derivative, and of the interpolation */
    int rows;                    /* of half cells; 0 if there is only the closure of order 2 */
    double corner[2][WS_MAX_CORNER][WS_MAX_CORNER + 1];
    double quadrature[2][WS_MAX_CORNER + 1]; /* on nodes, and between them */
    double sawtooth[WS_SAWTOOTH_NODES];      /* see ws_sawtooth */
} ws_sbp;

static inline int ws_corner_rows(int order) { return order == 2 ? 0 : ws_max(order / 2 + 3, 6); }

/* With `has_faces` it fits the corner to the scheme's weights. False if memory ran out. */
bool ws_prepare_sbp(const ws_scheme *scheme, bool has_faces, ws_sbp *sbp);

/* One axis, in cells. Half cell j lies between nodes j and j + 1. */
typedef struct {
    const ws_sbp *sbp;
    int wall[2];
    bool is_face[2];
    /* The last node above a sea floor, or 0. The next one lies in the same place, and the half cell between
     * them holds the jump across the floor. */
    int seafloor;
    const int *contacts; /* half cells */
    int contact_count;
} ws_sbp_axis;

double ws_quadrature_weight(const ws_sbp_axis *axis, bool half, int cell);
/* The weight of cell `from` in the result at cell `to`. A `weak` derivative takes its operand as 0 on a face;
 * it is minus the transpose of the other kind, which assumes nothing. */
double ws_sbp_derivative(const ws_sbp_axis *axis, bool operand_half, bool weak, int to, int from);
double ws_sbp_interpolation(const ws_sbp_axis *axis, bool operand_half, int to, int from);
/* A traction that vanishes only weakly can hold a sawtooth, which exerts no force. This is its value on a
 * node, for the face that lies at `face_node`. */
double ws_sawtooth(const ws_sbp_axis *axis, int face_node, int node);
/* Whether the derivative is the plain stencil all around a half cell, so that it may be narrowed there. */
bool ws_is_plain_around(const ws_sbp_axis *axis, int half_cell);
/* By how much a weak derivative at a face, and across a sea floor, may raise the highest frequency. */
double ws_sbp_gain(const ws_sbp *sbp, bool has_seafloor);

/* A staggered stencil is the difference of two neighbours, after a symmetric filter. This gives the filter's
 * weights off its middle, and returns its response to a constant. */
double ws_difference_filter(const ws_pair_weights *staggered, ws_pair_weights *filter);

#endif

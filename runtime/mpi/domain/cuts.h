/* Slabs along x. */
#ifndef WS_CUTS_H
#define WS_CUTS_H

#include "runtime/plan/parts.h"

/* Where the grid is cut along x. Ranks from `count` on have no slab. */
typedef struct {
    int axis, nodes, count;
    int low_layer, high_layer; /* cells, which weigh on the outer slabs */
    int halo;                  /* nodes that a slab keeps beyond each cut */
    int interval;              /* steps between exchanges */
    bool periodic;
} ws_cuts;

ws_cuts ws_choose_cuts(const ws_compilation *whole, int ranks);
/* Adapts the halo and the interval to another compilation of the same grid. False if that needs a halo over
 * `widest`. */
bool ws_fit_cuts(const ws_compilation *whole, int widest, ws_cuts *cuts);
/* The first node that a rank owns. It owns those before the next rank's. */
int ws_cut_at(const ws_cuts *cuts, int rank);
int ws_owner_of(const ws_compilation *whole, const ws_cuts *cuts, const ws_point *point);
/* The rank across a cut, or -1. */
int ws_neighbour(const ws_cuts *cuts, int rank, int side);

/* The values in one plane across the axis of the cuts. */
size_t ws_plane_values(const ws_cuts *cuts, const int *size);

#endif

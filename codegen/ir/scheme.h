/* How equations are made discrete: the grid, the weights and the boundaries. */
#ifndef WS_SCHEME_H
#define WS_SCHEME_H

#include "codegen/ir/equations.h"
#include "codegen/support/type.h"

typedef enum {
    WS_SIDE_ZERO,
    WS_SIDE_ABSORB,
    WS_SIDE_SPONGE,
    WS_SIDE_FREE,
    WS_SIDE_PERIODIC,
    WS_SIDE_MIRROR,
    WS_SIDE_FIXED
} ws_side_kind;

typedef struct {
    int field;
    double value;
} ws_held_value;

enum { WS_NEVER = -1 };

typedef struct {
    ws_side_kind kind;
    int cells;               /* absorb and sponge */
    double speed, frequency; /* what a layer is tuned for; 0 takes it from the model or the wavelet */
    /* While `late_step` is 0, it and a `damping` of 0 are left to the plan. */
    double damping; /* of the fields themselves in `absorb`, as a share of the layer's strength */
    int late_step;  /* from which `absorb` damps them more; or WS_NEVER */
    const ws_held_value *held;
    int held_count;
    ws_place place;
} ws_side;

static inline bool ws_damps_late(const ws_side *side) {
    return side->kind == WS_SIDE_ABSORB && side->late_step > 0;
}

/* Whether a step scales the fields in this side's layer. */
static inline bool ws_damps_fields(const ws_side *side) {
    return side->kind == WS_SIDE_SPONGE || (side->kind == WS_SIDE_ABSORB && side->damping > 0) ||
           ws_damps_late(side);
}

typedef enum { WS_STAGGERED, WS_CENTRED, WS_SECOND, WS_WEIGHT_FAMILIES } ws_weight_family;

typedef struct {
    /* Order / 2 weights a family, nearest pair of points first, for a spacing of 1. The middle weight of a
     * second derivative follows from the others. A family whose first weight is 0 is computed. */
    double given[WS_WEIGHT_FAMILIES][WS_MAX_ORDER / 2];
    /* Computed weights are Taylor's if this is 0, else fitted for waves of at least this many points. */
    double points_per_wavelength;
} ws_weights;

typedef struct {
    ws_grid grid;
    int order;
    ws_weights weights;
    ws_type type;
    ws_side sides[WS_AXES][2];
} ws_scheme;

/* The step from which some layers damp more, or 0. */
static inline int ws_late_step(const ws_scheme *scheme) {
    for (int k = 0; k < 2 * WS_AXES; k++)
        if (ws_damps_late(&scheme->sides[k / 2][k % 2])) return scheme->sides[k / 2][k % 2].late_step;
    return 0;
}

#endif

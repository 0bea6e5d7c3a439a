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

/* What `absorb` is made of. Until a plan has chosen, it compiles as C-PML. */
typedef enum { WS_UNCHOSEN_LAYER, WS_CPML, WS_SUPERGRID } ws_layer_method;

typedef struct {
    ws_side_kind kind;
    int cells;               /* absorb and sponge */
    double speed, frequency; /* what a layer is tuned for; 0 takes it from the model or the wavelet */
    ws_layer_method method;
    double damping;            /* of the fields themselves in a C-PML, as a share of its strength */
    const ws_held_value *held; /* of a fixed side, or the tractions of a free one that carries a load */
    int held_count;
    ws_place place;
} ws_side;

/* NULL if the side does not hold the field. */
static inline const ws_held_value *ws_find_held(const ws_side *side, int field) {
    for (int k = 0; k < side->held_count; k++)
        if (side->held[k].field == field) return &side->held[k];
    return NULL;
}

static inline double ws_held_at(const ws_side *side, int field) {
    const ws_held_value *held = ws_find_held(side, field);
    return held ? held->value : 0;
}

/* Whether it holds any field at a value other than 0. */
static inline bool ws_drives_fields(const ws_side *side) {
    for (int k = 0; k < side->held_count; k++)
        if (side->held[k].value != 0) return true;
    return false;
}

static inline bool ws_is_layer(const ws_side *side, ws_layer_method method) {
    return side->kind == WS_SIDE_ABSORB && (side->method == WS_SUPERGRID) == (method == WS_SUPERGRID);
}

/* Whether a step scales the fields in this side's layer. */
static inline bool ws_damps_fields(const ws_side *side) {
    return side->kind == WS_SIDE_SPONGE || (side->kind == WS_SIDE_ABSORB && side->damping > 0);
}

typedef enum { WS_STAGGERED, WS_CENTRED, WS_SECOND, WS_WEIGHT_FAMILIES } ws_weight_family;

typedef struct {
    /* Order / 2 weights a family, nearest pair of points first, for a spacing of 1. The middle weight of a
     * second derivative follows from the others. A family whose first weight is 0 is computed. */
    double given[WS_WEIGHT_FAMILIES][WS_MAX_ORDER / 2];
    /* Computed weights are Taylor's if this is 0, else fitted for waves of at least this many points. */
    double points_per_wavelength;
} ws_weights;

enum { WS_MAX_FLAT_CONTACTS = 64 };

/* Where a model has strong contrasts between neighbouring nodes. Rows are nodes along the fast axis. */
typedef struct {
    int flat[WS_MAX_FLAT_CONTACTS], flat_count; /* rows after which one spans the whole grid */
    unsigned axes;                              /* along which there are others */
    int first_row, end_row;                     /* that hold them all */
} ws_contacts;

typedef struct {
    ws_grid grid;
    int order;
    ws_weights weights;
    ws_type type;
    bool stores_float16; /* its fields, each divided by a scale */
    ws_side sides[WS_AXES][2];
    bool plain_interfaces; /* the model is taken on the nodes, and contacts get no care */
    bool has_chosen_contacts;
    ws_contacts contacts;
    bool is_mapped; /* the grid follows the ground or a sea floor */
    int seafloor;   /* the last row above that floor, or 0 */
} ws_scheme;

#endif

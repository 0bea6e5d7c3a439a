/* A model that is a function, as the cells of the grid see it.
 *
 * Where it is smooth, values between nodes are interpolated at the scheme's order. Where it jumps, bisection
 * finds the place between two nodes, and each cell that the jump cuts gets the mean of its parts. Both enter
 * the equations as ratios to the plain means of the nodes, so a gradient still passes through the nodes. */
#ifndef WS_AVERAGING_H
#define WS_AVERAGING_H

#include "codegen/ir/formula.h"
#include "codegen/rewrite/factors.h"
#include "runtime/plan/earth/earth.h"

/* What lies between a node and the next. From WS_FIRST_JUMP on it is a jump, in 128ths of the way. */
enum { WS_SMOOTH, WS_ROUGH, WS_FIRST_JUMP, WS_JUMP_PLACES = 128 };

/* Some planes of the model, on the host. */
typedef struct {
    const ws_averaging *averaging;
    int first[WS_AXES], size[WS_AXES];
    size_t stride[WS_AXES], count;
    bool wraps[WS_AXES];
    ws_array values[WS_MAX_MATERIALS];
    bool is_function[WS_MAX_MATERIALS];
    ws_array finer[WS_MAX_MATERIALS]; /* of files: whole, on the refined grid */
    unsigned char *gaps[WS_AXES];     /* after each node */
    double *registers;
} ws_model_planes;

typedef struct {
    struct ws_averaging *averaging;
    ws_array values; /* until they are fetched */
} ws_averaged_input;

/* The factors of the normal strains in the normal stresses, by axis, and the materials that scale them. */
typedef struct {
    bool exists;
    ws_expr entries[WS_AXES][WS_AXES];
    int ratios[WS_AXES][WS_AXES];
} ws_laminate;

struct ws_averaging {
    ws_coupling coupling; /* of the user's equations */
    ws_wave_factors wave_factors;
    ws_laminate laminate;
    const ws_problem *problem;
    int given_count, laminate_end; /* materials: the user's, and after them the laminate's ratios */
    ws_input given[WS_MAX_MATERIALS];
    int refinement[WS_AXES]; /* points a cell that hold all of the files */
    /* Its roots are the wave factors, then whether all conditions hold, then the laminate's entries. */
    ws_formula factors;
    int factor_count;
    ws_formula quantities[WS_MAX_MATERIALS];  /* what each of the equations' corrections takes the mean of */
    unsigned char parallel[WS_MAX_MATERIALS]; /* the normals of the layers that act on it side by side */
    int most_registers;
    ws_averaged_input results[WS_MAX_MATERIALS];
    int first_plane, planes; /* of those */
};

/* The materials of a few nodes, or of trials for one. */
enum { WS_MOST_TRIALS = 17 };
typedef struct {
    int count;
    double values[WS_MOST_TRIALS][WS_MAX_MATERIALS];
} ws_media;

static inline bool ws_is_averaged(const ws_model_planes *p, int m) {
    return p->is_function[m] || p->finer[m].data;
}
void ws_add_medium(const ws_model_planes *planes, size_t node, ws_media *media);
/* The results are in the planes' registers. */
void ws_evaluate_media(const ws_model_planes *planes, const ws_formula *formula, const ws_media *media);

/* The node that far along an axis; past the planes, the last that there is. */
static inline size_t ws_node_along(const ws_model_planes *p, size_t node, int axis, int distance) {
    int size = p->size[axis], index = (int)(node / p->stride[axis] % (size_t)size), other = index + distance;
    other = p->wraps[axis] ? (other % size + size) % size : ws_min(ws_max(other, 0), size - 1);
    return node + (size_t)(other - index) * p->stride[axis];
}

/* jumps.c */
/* Marks the gaps whose change, in some material, its neighbours do not explain. */
void ws_mark_rough_gaps(ws_model_planes *planes);
/* Fills the gaps, and finds which materials are functions that can be taken between the nodes. */
void ws_find_jumps(ws_model_planes *planes);

/* The nodes whose media fill a cell, and their shares of it. */
typedef struct {
    int count, normal;
    size_t nodes[12];
    double shares[12];
} ws_mixture;

/* Empty if no jump cuts the cell at that position after a node. */
ws_mixture ws_mixture_at(const ws_model_planes *planes, size_t node, ws_position position);

/* Sums over the parts of a cell. It starts as 0, but for the axis that is normal to the layers. */
typedef struct {
    int normal;
    double total, inverse_factors[WS_MAX_WAVE_FACTORS], exchanged[WS_AXES * WS_AXES];
    double sums[WS_MAX_MATERIALS], lows[WS_MAX_MATERIALS], highs[WS_MAX_MATERIALS];
} ws_blend;

/* Leaves out the media that do not carry the same kinds of wave as the first. */
void ws_add_to_blend(const ws_model_planes *planes, const ws_media *media, const double *shares,
                     ws_blend *blend);
/* Moves the materials that may be averaged, until the wave factors are the harmonic means of the blend's:
 * that is the mean density and the mean compliances. False if none are found that meet the equations'
 * conditions. */
bool ws_fit_blend(const ws_model_planes *planes, const ws_blend *blend, double *materials);

/* laminate.c */
/* Whether some equation differentiates the field along the axis, so that it cannot jump that way. */
bool ws_is_continuous(const ws_equations *equations, const ws_coupling *coupling, int field, int axis);
/* It leaves equations without normal stresses as they are. */
void ws_add_laminate_ratios(ws_earth *earth, const ws_coupling *coupling, ws_laminate *laminate);
/* Both read a medium whose factors are in the registers: a part of the cell, and then the fit to all parts.
 */
void ws_add_to_laminate(const ws_model_planes *planes, int medium, double share, ws_blend *blend);
void ws_find_laminate_ratios(const ws_model_planes *planes, const ws_blend *blend, int medium,
                             double *materials);

/* finer.c, which takes beds to be level */
void ws_average_finer_files(const ws_model_planes *planes, size_t node, double *materials);
/* Over the cell at that position after a node. */
double ws_mean_of_finer_files(const ws_model_planes *planes, const ws_formula *quantity, bool is_harmonic,
                              size_t node, ws_position position);

#endif

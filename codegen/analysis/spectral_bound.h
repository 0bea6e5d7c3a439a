/* Proves that no mode of a patch's operator passes some frequency. No eigenvalue of a matrix is larger than
 * the most by which the matrix of its entries' sizes scales any element of a positive vector (Collatz and
 * Wielandt). The vector here has one value for each field. In most cells the bound follows from the largest
 * size that each factor has in the blocks around them; those at a contrast may need their own rows of the
 * matrix. */
#ifndef WS_SPECTRAL_BOUND_H
#define WS_SPECTRAL_BOUND_H

#include "codegen/analysis/patch.h"

/* Blocks tile the box from its first cell, in C order. */
typedef struct {
    int counts[WS_AXES];
    size_t total;
    double *sizes; /* each factor's blocks in turn */
} ws_factor_peaks;

/* With no sizes yet. */
ws_factor_peaks ws_plan_peaks(const ws_program *program);

typedef struct {
    double squared_frequency;
    double vector[WS_MAX_FIELDS];
    bool *is_unproved; /* for each block: the bound is not proved there yet */
    size_t unproved_count;
} ws_spectral_bound;

/* Chooses the vector, and proves the bound in the blocks where it can. It overwrites the peaks. False if
 * memory ran out. */
bool ws_bound_blocks(const ws_program *program, const ws_patch *patch, ws_factor_peaks *peaks,
                     ws_spectral_bound *bound);

/* How many cells along an axis from a result the fields in it may lie. */
int ws_reach_of_patch(const ws_patch *patch, int axis);
/* Whether the bound holds on the cells of a box, but for a `margin` of that reach. Its arguments are
 * ws_apply_patch's, and it overwrites them. */
bool ws_bound_cells(const ws_patch *patch, const ws_spectral_bound *bound, const int *size, const int *margin,
                    double *factors, double *arrays);

#endif

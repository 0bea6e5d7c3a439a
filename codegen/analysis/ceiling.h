/* Proves that no mode of a patch's operator passes some frequency. No eigenvalue of a matrix is larger than
 * the most by which the matrix of its entries' sizes scales any element of a positive vector (Collatz and
 * Wielandt). The vector here has one value for each field. Most cells are cleared by the largest size that
 * each factor has in the blocks around them; those at a contrast may need their own rows of the matrix. */
#ifndef WS_CEILING_H
#define WS_CEILING_H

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
    bool *is_open; /* for each block: it is not cleared */
    size_t open_count;
} ws_ceiling;

/* Chooses the vector, and clears what blocks it can. It spoils the peaks. False if memory ran out. */
bool ws_clear_blocks(const ws_program *program, const ws_patch *patch, ws_factor_peaks *peaks,
                     ws_ceiling *ceiling);

/* How many cells along an axis from a result the fields in it may lie. */
int ws_reach_of_patch(const ws_patch *patch, int axis);
/* Whether the cells of a box are cleared, but for a `margin` of that reach. Its arguments are
 * ws_apply_patch's, and it spoils them. */
bool ws_clear_cells(const ws_patch *patch, const ws_ceiling *ceiling, const int *size, const int *margin,
                    double *factors, double *arrays);

#endif

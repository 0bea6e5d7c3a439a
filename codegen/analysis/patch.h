/* Linear equations acting on a small box of cells, with every material where the scheme puts it. This is the
 * operator whose eigenvalues are minus the squared angular frequencies; like the symbol, it has no damping.
 */
#ifndef WS_PATCH_H
#define WS_PATCH_H

#include "codegen/ir/program.h"

enum { WS_MAX_PATCH_STEPS = 2048 };

/* result = addend + the operand times a factor or, with none, through a stencil. -1 stands for none. */
typedef struct {
    int result, operand, addend, factor;
    int axis, first, count;
    double weights[WS_BAND_WIDTH];
} ws_patch_step;

/* Steps work on numbered arrays, of which the first `fields` are the operator's input. */
typedef struct {
    int fields, array_count, step_count, factor_count;
    int outputs[WS_MAX_FIELDS]; /* the array of each field's result, or -1 if that is 0 */
    ws_patch_step *steps;
    ws_expr *factors; /* in the materials */
} ws_patch;

/* For equations that have a symbol; false if they are too long. It lives as long as the program. */
bool ws_find_patch(ws_program *program, const bool *varies, ws_patch *patch);

/* Replaces the fields by the result. Each array and factor is a dense box of `size`, and 0 beyond it. */
void ws_apply_patch(const ws_patch *patch, const int *size, const double *factors, double *arrays,
                    bool unsigned_weights);

#endif

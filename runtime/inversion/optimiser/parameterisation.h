/* The model as the optimiser sees it: one vector of the fitted materials' values, one material after the
 * other. Under MPI, a rank's vectors hold only its own planes. */
#ifndef WS_PARAMETERISATION_H
#define WS_PARAMETERISATION_H

#include "codegen/ir/formula.h"
#include "runtime/inversion/derivatives/variation.h"

typedef struct {
    int material;
    double low, high; /* both 0: a quarter beyond the range of the starting model */
    ws_place place;
} ws_bounds;

/* In metres; 0 for none. */
typedef struct {
    double smoothing[WS_AXES]; /* the standard deviation of a Gaussian */
    double spacing[WS_AXES];   /* of the grid that updates are interpolated from */
} ws_resolution;

typedef struct {
    ws_problem problem; /* reads its model from `materials` */
    ws_portion portion;
    ws_array materials[WS_MAX_MATERIALS];
    ws_loan loans[WS_MAX_MATERIALS];
    int count; /* of fitted materials */
    ws_bounds bounds[WS_MAX_MATERIALS];
    double scales[WS_MAX_MATERIALS]; /* each one's mean magnitude */
    size_t nodes, size;
    double *model, *start;
    double *line;  /* scratch for the preconditioner */
    ws_array mask; /* its square root, which applies on both sides of the smoothing */
    ws_formula conditions;
    double *registers;
    ws_arena arena;
} ws_parameterisation;

/* Starts at the problem's model. Cells where the mask is 0 never change. NULL on a fault. */
ws_parameterisation *ws_open_parameterisation(const ws_problem *problem, const ws_portion *portion,
                                              const ws_bounds *bounds, int count, const ws_input *mask,
                                              ws_error *error);
void ws_close_parameterisation(ws_parameterisation *params);
/* Zeroed, and freed with the parameterisation. NULL if memory ran out. */
double *ws_new_vectors(ws_parameterisation *params, int count);
/* The part of a vector that belongs to the k-th fitted material, borrowed. */
ws_array ws_part_of(const ws_parameterisation *params, const double *vector, int k);
/* Moves a gradient by the materials into a vector, and frees it. */
void ws_pack_gradient(const ws_parameterisation *params, ws_variation *gradient, double *vector);
double ws_dot(const ws_parameterisation *params, const double *a, const double *b);
/* The largest magnitude in the k-th part. */
double ws_largest_in_part(const ws_parameterisation *params, const double *vector, int k);
/* A hash of the starting model, the bounds and the mask. */
uint64_t ws_parameterisation_identity(const ws_parameterisation *params, uint64_t seed);

/* bounds.c */
bool ws_prepare_conditions(ws_parameterisation *params, ws_error *error);
/* Refuses a start outside the bounds, and settles dt and the layers for all models inside them. */
bool ws_plan_for_bounds(ws_parameterisation *params, const ws_settings *settings, ws_error *error);
/* Makes the model `from` plus `length` times `direction`, cut off at the bounds. A cell that would break one
 * of the equations' conditions stays as it is in `from`. */
void ws_step_model(ws_parameterisation *params, const double *from, double length, const double *direction);
/* Zeroes `vector` where the gradient would take the model past a bound. */
void ws_zero_active_bounds(const ws_parameterisation *params, const double *gradient, double *vector);

/* precondition.c */
/* Turns a gradient into a direction: masks, smooths and coarsens it, by a symmetric positive operator. With
 * `scaled`, each material counts relative to its scale. */
void ws_precondition(const ws_parameterisation *params, const ws_resolution *resolution, bool scaled,
                     double *vector);

#endif

/* Names, checks and portions of the arrays of unknowns. */
#ifndef WS_VARIATION_H
#define WS_VARIATION_H

#include "runtime/mpi/domain/portion.h"

/* "vp", "initial_vz" or "wavelets"; "" if the equations have no such unknown. */
ws_path ws_unknown_name(const ws_equations *equations, int unknown);
/* Refuses arrays of the wrong shape, and values that are not finite. */
bool ws_check_changes(const ws_problem *problem, const ws_portion *portion, int samples,
                      const ws_variation *changes, ws_error *error);

/* The portion's values, also where they are one number, as a new float64 array. */
bool ws_fetch_input(const ws_portion *portion, const ws_input *input, ws_array *values, ws_error *error);
/* Of a material or an initial field. */
static inline ws_input *ws_input_of(ws_problem *problem, int unknown) {
    return unknown < WS_FIRST_INITIAL ? &problem->model[unknown]
                                      : &problem->initial[unknown - WS_FIRST_INITIAL];
}
/* A portion's values. An input that borrows them serves only plans of that portion. */
typedef struct {
    const ws_portion *portion;
    const ws_array *values;
} ws_loan;
ws_input ws_input_lending(const ws_loan *loan, ws_place place);

/* A new array of `factor` times the values. */
bool ws_scaled_copy(const ws_array *values, double factor, ws_type type, ws_array *copy, ws_error *error);
double ws_largest_size(const ws_array *values);

#endif

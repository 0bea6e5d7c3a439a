/* What derivatives are taken by, and one array for each: a change, or a gradient. */
#ifndef WS_VARIATION_H
#define WS_VARIATION_H

#include "codegen/support/arena.h"
#include "runtime/mpi/domain/portion.h"

/* Unknowns are numbered: the materials, the initial fields, and then all wavelets as one. */
enum {
    WS_FIRST_INITIAL = WS_MAX_MATERIALS,
    WS_WAVELETS = WS_FIRST_INITIAL + WS_MAX_FIELDS,
    WS_UNKNOWN_COUNT
};

typedef struct {
    bool has[WS_UNKNOWN_COUNT];
} ws_unknowns;

/* An array with no data is absent. Materials and fields are on the planes that this rank holds; wavelets are
 * (shots, sources, samples), traces with the record's sampling that add to the script's. */
typedef struct {
    ws_array of[WS_UNKNOWN_COUNT];
} ws_variation;

/* "vp", "initial_vz" or "wavelets"; "" if the equations have no such unknown. */
ws_path ws_unknown_name(const ws_equations *equations, int unknown);
/* An array with no data, of the whole grid. `samples` counts only for wavelets. */
ws_array ws_unknown_shape(const ws_problem *problem, int samples, int unknown);
/* Refuses arrays of the wrong shape, and values that are not finite. */
bool ws_check_changes(const ws_problem *problem, const ws_portion *portion, int samples,
                      const ws_variation *changes, ws_error *error);
void ws_variation_free(ws_variation *variation);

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
/* Makes a material or an initial field that is a number into an array. The problem must stay where it is. */
bool ws_spread_over_grid(ws_problem *problem, int unknown, ws_arena *arena);

/* A new array of `factor` times the values. */
bool ws_scaled_copy(const ws_array *values, double factor, ws_type type, ws_array *copy, ws_error *error);
double ws_largest_size(const ws_array *values);

#endif

/* Points as sparse matrices between cells and signals. */
#ifndef WS_TAPS_H
#define WS_TAPS_H

#include "codegen/ir/walls.h"
#include "runtime/plan/parts.h"

/* A cell of one array takes part in one signal or raw trace: its `line`. */
typedef struct {
    int set, cell[WS_AXES], line, number;
    double weight;
} ws_entry;

typedef WS_VECTOR(ws_entry) ws_entries;

/* With `into_cells` the matrix has a row for each cell of each quad, else one for each of `lines`. Entries that
 * coincide are added. Unless it is NULL, `places` gets each entry's place in the matrix, by its number. It frees
 * the list. */
bool ws_build_points(ws_entries *list, bool into_cells, int lines, ws_type type, ws_arena *arena, ws_points *points, int *places);
/* The cells that each channel of each of a shot's receivers reads. False if memory ran out. */
bool ws_place_receivers(const ws_compilation *c, const ws_shot *shot, ws_arena *arena, ws_points *points);
/* The cells that a source at `point` spreads over in a field, with weights that integrate to 1. Unless
 * `dipole_axis` is -1, it gives what ws_dipole_taps adds along that axis instead. */
void ws_source_taps(const ws_compilation *c, int variable, const ws_point *point, int dipole_axis, ws_taps taps[WS_AXES]);

/* The cell and the weight of the n-th of all the combinations of taps. */
static inline double ws_tap_at(const ws_taps *taps, int n, int *cell) {
    double weight = 1;
    for (int axis = WS_FAST; axis >= 0; n /= taps[axis--].count) {
        cell[axis] = taps[axis].cell[n % taps[axis].count];
        weight *= taps[axis].weight[n % taps[axis].count];
    }
    return weight;
}

#endif

/* Points as sparse matrices between cells and signals. */
#ifndef WS_TAPS_H
#define WS_TAPS_H

#include "codegen/ir/walls.h"
#include "runtime/plan/internal.h"

/* A cell of one array takes part in one signal or series. */
typedef struct {
    int set, cell[WS_AXES], line;
    double weight;
} ws_entry;

typedef struct {
    ws_entry *entries;
    size_t count, capacity;
    bool failed;
} ws_entries;

void ws_add_entry(ws_entries *list, ws_entry entry);
/* With `into_cells` the matrix has a row for each cell of each quad, else one for each of `lines`. Entries
 * that coincide are added. It frees the list. */
bool ws_build_points(ws_entries *list, bool into_cells, int lines, ws_type type, ws_arena *arena,
                     ws_points *points);

/* Where a point lies along an axis, in cells of the box. */
double ws_place_of(const ws_plan *plan, const ws_point *point, int axis);
/* Adds the cells that each channel of each of a shot's receivers reads. */
void ws_list_receiver_taps(const ws_plan *plan, const ws_shot *shot, ws_entries *list);
/* Has a slab's receivers add their cells in the order that the whole's would. */
void ws_order_like_whole(const ws_plan *plan, const ws_points *receivers);
/* The cells that a source at `point` spreads over in a field, with weights that integrate to 1. Unless
 * `dipole_axis` is -1, it gives what ws_dipole_taps adds along that axis instead. */
void ws_source_taps(const ws_plan *plan, int variable, const ws_point *point, int dipole_axis,
                    ws_taps taps[WS_AXES]);

#endif

/* Points as sparse matrices between cells and signals. */
#ifndef WS_TAPS_H
#define WS_TAPS_H

#include "codegen/ir/walls.h"
#include "runtime/plan/scan/scan.h"

/* A cell of one array takes part in one signal or raw trace: its `line`. */
typedef struct {
    int set, cell[WS_AXES], line, number;
    double weight;
} ws_entry;

typedef WS_VECTOR(ws_entry) ws_entries;

/* With `into_cells` the matrix has a row for each cell of each quad, else one for each of `lines`. Entries
 * that coincide are added. Unless it is NULL, `places` gets each entry's place in the matrix, by its number.
 * It frees the list. */
bool ws_build_points(ws_entries *list, bool into_cells, int lines, ws_type type, ws_arena *arena,
                     ws_points *points, int *places);
/* The cells that each channel of each of a shot's receivers reads. False if memory ran out. */
bool ws_place_receivers(const ws_compilation *c, const ws_contact_map *contacts, const ws_shot *shot,
                        ws_arena *arena, ws_points *points);

/* Takes a part of a point's weights: the product of those along each axis. */
typedef void ws_taps_visitor(void *context, const ws_taps taps[WS_AXES]);
/* Visits the cells that a source spreads over in a variable, with weights that integrate to 1. */
void ws_spread_source(const ws_compilation *c, const ws_contact_map *contacts, const ws_source *source,
                      int variable, ws_taps_visitor *visit, void *context);

/* A window takes the whole's taps, so that their weights have the same bits. */
static inline const ws_compilation *ws_placing(const ws_compilation *c) { return c->whole ? c->whole : c; }

/* medium.c */
enum { WS_MEDIUM_SIDE = 12 };

/* The nodes around a point, in cells of the whole. */
typedef struct {
    const ws_compilation *compilation;
    const ws_contact_map *map;
    double at[WS_AXES];
    bool is_near_contact; /* else all are its own */
    int origin[WS_AXES], own[WS_AXES];
    bool is_own[WS_MEDIUM_SIDE][WS_MEDIUM_SIDE][WS_MEDIUM_SIDE];
} ws_medium;

/* Right on a contact, a pressure takes the fluid and all else the solid. */
void ws_find_medium(const ws_compilation *c, const ws_contact_map *map, const ws_point *point,
                    bool is_pressure, ws_medium *medium);
/* Visits the weights that read an array with these lines at the point. */
void ws_spread_point(const ws_medium *medium, const ws_line lines[WS_AXES], ws_taps_visitor *visit,
                     void *context);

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

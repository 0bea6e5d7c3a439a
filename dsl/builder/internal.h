/* What the builder's files share. */
#ifndef WS_BUILDER_INTERNAL_H
#define WS_BUILDER_INTERNAL_H

#include "codegen/support/hash.h"
#include "dsl/builder/builder.h"
#include "runtime/system/text/spelling.h"

enum { WS_MAX_NODES_AN_AXIS = 1000000000, WS_MAX_LAYER_CELLS = 10000 };

/* equations.c */
void ws_finish_equations(wavesmith_problem *p, ws_given keys);
/* A number, or an expression that reads no field. It stays in the draft. */
wavesmith_expr ws_read_coefficient(wavesmith_problem *p, ws_given given);
/* From the draft into the equations. */
ws_expr ws_use_expression(wavesmith_problem *p, wavesmith_expr e);

/* About the fewest points a wavelength that an order can be fitted for with a phase error under 0.5%. */
static inline double ws_optimised_points(int order) { return 2 + 16.0 / order; }
void ws_read_sides(wavesmith_problem *p, ws_given given);
void ws_read_scheme(wavesmith_problem *p, ws_given keys);
void ws_read_inputs(wavesmith_problem *p, ws_given keys);
void ws_read_shots(wavesmith_problem *p, ws_given keys);
void ws_read_outputs(wavesmith_problem *p, ws_given keys);

/* The first recorded quantity that needs the receivers' directions, or NULL. */
const char *ws_directed_record(const ws_problem *problem);

uint64_t ws_hash_inputs(wavesmith_problem *p, uint64_t hash, bool *exact);
uint64_t ws_hash_wavelet(uint64_t hash, const ws_wavelet *wavelet);

/* overrides.c */
void ws_override_grid(wavesmith_problem *p, ws_given keys);
void ws_override_scheme(wavesmith_problem *p, ws_given keys);
void ws_note_overrides(const wavesmith_problem *p, const ws_observer *observer);

/* regridding.c: an input of one grid, on another that covers the same box */
typedef struct {
    ws_input given;
    ws_grid from, to;
    int dimensions;
    ws_position position;
    bool periodic[WS_AXES];
    bool is_medium; /* it may jump, midway between two nodes */
} ws_regridding;
ws_input ws_regrid(ws_regridding regridding, ws_given given, ws_tree *owner);
/* receivers.c */
/* In the problem's memory: one group for all shots, or from a file that tells shots apart, one for each. */
typedef struct {
    ws_positions positions;
    const ws_gauge *gauges; /* NULL, or one for each point */
} ws_receivers;

ws_receivers ws_read_receivers(wavesmith_problem *p, ws_given given);

/* files.c */
static inline bool ws_names_file(ws_given given) { return given.kind == WS_VALUE_TEXT || ws_has_keys(given); }
/* Gives the path, or NULL on a fault, and adds it to the owner's files. `more` are other keys that may be
 * there. */
const char *ws_read_file_options(ws_given given, const char *const *more, ws_tree *owner,
                                 ws_read_options *options);
ws_map_frame ws_read_map(ws_given given);
/* Notes how much of a table was read, or else gives the reader's fault its place. */
void ws_end_reading(ws_given given, const char *path, bool ok, const ws_table_summary *table, ws_tree *owner);

#endif

/* Positions of sources and receivers, from tables and from SEG-Y or SU headers. */
#ifndef WS_SURVEY_H
#define WS_SURVEY_H

#include "runtime/io/io.h"

/* By the name in the table's header, else by number from 1. A zeroed one is not chosen. */
typedef struct {
    const char *name;
    int number;
} ws_column;

/* With no columns chosen, those headed x, y, z (or depth) and shot are used. A table with no header needs
 * one column an axis, or DENISE's layout for sources. */
typedef struct {
    ws_column axes[WS_AXES]; /* as in axes.h: x is axes[2] in 1D, else axes[0] */
    ws_column shot;
    double scale; /* multiplies the positions; 0 leaves them */
} ws_positions_options;

/* Group g is points[starts[g]] up to, but without, points[starts[g + 1]]. A group is a shot: groups come in
 * the order of their first rows, and a table with no shot column is one group. */
typedef struct {
    ws_point *points;
    int *starts;
    int count, group_count;
    bool by_shot; /* the file tells shots apart */
} ws_positions;

/* From a text table or an .npy of (points, axes) or (shots, points, axes); from SEG-Y or SU, the receivers.
 * `options` may be NULL. */
bool ws_read_positions(const char *path, int dimensions, const ws_positions_options *options,
                       ws_positions *points, ws_error *error);

/* From SEG-Y or SU. Both get one group a shot, and `sources` has one point in each. */
bool ws_read_survey(const char *path, int dimensions, ws_positions *sources, ws_positions *receivers,
                    ws_error *error);

void ws_positions_free(ws_positions *points);

#endif

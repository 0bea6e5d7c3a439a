/* Positions of sources and receivers, and the table of traces that ties them to recorded samples. */
#ifndef WS_SURVEY_H
#define WS_SURVEY_H

#include "runtime/io/io.h"

/* By the name in the table's header, else by number from 1. A zeroed one is not chosen. */
typedef struct {
    const char *name;
    int number;
} ws_column;

/* With no columns chosen, those headed x, y, z (or depth) and shot are used. A table with no headings needs
 * one column an axis, or DENISE's layout for sources. */
typedef struct {
    ws_column axes[WS_AXES]; /* as in axes.h: x is axes[2] in 1D, else axes[0] */
    ws_column shot;
    double scale;              /* multiplies the positions; 0 takes the unit from the headings */
    ws_table_summary *summary; /* filled if it is not NULL */
} ws_positions_options;

/* Group g is points[starts[g]] up to, but without, points[starts[g + 1]]. A group is a shot: groups come in
 * the order of their first rows, and a table with no shot column is one group. */
typedef struct {
    ws_point *points;
    int *starts;
    int count, group_count;

} ws_positions;

/* From a text table or an .npy of (points, axes) or (shots, points, axes); from SEG-Y or SU, the receivers.
 * `options` may be NULL. */
bool ws_read_positions(const char *path, int dimensions, const ws_positions_options *options,
                       ws_positions *points, ws_error *error);

/* From SEG-Y or SU. Both get one group a shot, and `sources` has one point in each. */
bool ws_read_survey(const char *path, int dimensions, ws_positions *sources, ws_positions *receivers,
                    ws_error *error);

void ws_positions_free(ws_positions *points);

typedef enum { WS_AT_SOURCE, WS_AT_RECEIVER } ws_trace_end;

typedef struct {
    int shot;            /* from 0, in order of appearance; -1 for padding and auxiliary traces */
    int record, channel; /* the numbers of the shot and the receiver in the file */
    double at[2][3];     /* by ws_trace_end: x, y and z in metres, with z down */
    double offset;       /* in metres, as a header states it; 0 if none does */
    size_t place;        /* among the file's traces */
    double start;        /* the time of the first sample, in seconds */
    double weight;       /* 0 for a dead trace, else 1 */
} ws_trace_row;

/* The traces of one quantity, in the order of their file. Samples stay in the file until they are read. */
typedef struct {
    const char *path;
    ws_trace_row *rows;
    size_t count, samples;
    int shot_count;
    double interval;         /* seconds; 0 if nothing says */
    double resolution[2][3]; /* of each coordinate, in metres; infinite for one that the file leaves out */
    bool angular;            /* x and y are latitudes and longitudes */
    struct ws_segy *segy;    /* NULL if the samples are in `values` */
    ws_array values;
} ws_trace_table;

/* From SEG-Y or SU, or from an .npy with any sources.npy, receivers.npy and run.json beside it. Of the
 * options, which may be NULL, only the format and the byte order count. Free the table either way. */
bool ws_trace_table_read(const char *path, const ws_read_options *options, ws_trace_table *table,
                         ws_error *error);
/* Borrows (shots, receivers, samples) or (traces, samples). `positions` has the sources and the receivers as
 * a run gives them; either may be empty. */
bool ws_trace_table_borrow(const char *name, const ws_array *values, const ws_array positions[2],
                           ws_trace_table *table, ws_error *error);
void ws_trace_table_free(ws_trace_table *table);
void ws_trace_table_samples(const ws_trace_table *table, const ws_trace_row *row, double *samples);
bool ws_trace_table_locates(const ws_trace_table *table, ws_trace_end end);

#endif

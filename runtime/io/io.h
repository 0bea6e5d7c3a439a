/* Arrays, positions and traces in files of any format. A truncated or inconsistent file is refused, never
 * padded. segy.h and npy_header.h serve writers that stream. */
#ifndef WS_IO_H
#define WS_IO_H

#include "codegen/support/axes.h"
#include "runtime/device/array.h"
#include "runtime/system/map_frame.h"
#include "runtime/system/replace.h"

#define ws_auto_array __attribute__((cleanup(ws_array_free))) ws_array

/* Such as "500 x 174". */
ws_path ws_shape_name(int rank, const size_t *shape);
/* The number of values, or SIZE_MAX / 64 if there are more. */
size_t ws_shape_count(int rank, const size_t *shape);

/* Entry `index` along the first axis, borrowed. */
ws_array ws_array_entry(const ws_array *array, size_t index);

typedef enum {
    WS_RAW,
    WS_NPY,
    WS_TEXT,
    WS_SEGY,
    WS_SU,
    WS_SEG2,
    WS_RSF,
    WS_VTI,
    WS_VTK,
    WS_UNKNOWN_FORMAT
} ws_format;

/* By `word` if there is one, else by the extension, which may be unknown. */
bool ws_format_choose(const char *path, const char *word, ws_format *format, ws_error *error);
/* The same for reading, where SEG-2 is also known by its first bytes, and a folder is one of SEG-2 files. */
bool ws_format_of_input(const char *path, const char *word, ws_format *format, ws_error *error);
static inline bool ws_has_trace_headers(ws_format format) {
    return format == WS_SEGY || format == WS_SU || format == WS_SEG2;
}
/* The paths of a folder's SEG-2 files, in the order of the numbers in their names. */
json_t *ws_list_seg2_files(const char *folder);
/* Adds a file to the inputs, with the file of values that an RSF header names; or a folder's SEG-2 files. */
void ws_add_data_input(ws_write_policy *policy, const char *path);
/* Adds what describes the traces in a run's folder: the run.json and the survey beside `path`. */
void ws_add_run_inputs(ws_write_policy *policy, const char *path);
bool ws_npy_write(const char *path, const ws_array *array, ws_error *error);

/* What was made of a text table. It stays zeroed for any other file. */
typedef struct {
    size_t rows, skipped; /* the latter: titles and comments */
    char heading[64];     /* of a single column */
} ws_table_summary;

/* Zeroed options read a file as it describes itself. Words are checked here, so pass the user's own.
 * `shape` is the file's. */
typedef struct {
    const char *format;     /* npy, raw, text, segy, su, seg2 or rsf; NULL goes by the extension */
    const char *type;       /* of a raw file: float32 (default), float64, int16, uint8... */
    const char *byte_order; /* little or big; raw files default to little, SEG-Y and SU are detected */
    int rank;               /* 0 if no shape is given */
    size_t shape[WS_MAX_RANK];
    bool transpose;            /* reverses the axes */
    double scale;              /* multiplies the values; 0 leaves them */
    ws_table_summary *summary; /* filled if it is not NULL */
    /* The rest is for ws_read_onto_grid. A spacing or origin, in the grid's order, implies `resample`. */
    bool resample, node_for_node; /* with neither, a spacing in the file must be the grid's */
    double spacing[WS_MAX_RANK], origin[WS_MAX_RANK];
    bool has_origin;
    bool keeps_zeros;      /* next to a 0, such as a fluid's vs, resampling takes the nearer value */
    double *spacing_found; /* if it is not NULL, it gets the spacing that was resampled from */
} ws_read_options;

/* What a file says about one axis, in metres or seconds. A spacing of 0 means that it says nothing. The
 * origin is NaN where traces start at different times. */
typedef struct {
    double spacing, origin;
    char label[32], unit[16];
} ws_file_axis;

/* A grid's own axes, without the unused ones. */
typedef struct {
    int rank;
    size_t shape[WS_AXES];
    ws_file_axis axes[WS_AXES];
} ws_grid_axes;

ws_grid_axes ws_axes_of_grid(int dimensions, const ws_grid *grid);

/* `options` may be NULL, and so may `axes`, which otherwise has room for WS_MAX_RANK. The array may be a
 * private mapping of the file. It is float64 if float32 would lose digits of the file's type. */
bool ws_read_array(const char *path, const ws_read_options *options, ws_array *array, ws_file_axis *axes,
                   ws_error *error);

/* Image data of up to three axes, as XML (.vti) or in the legacy form (.vtk). Two axes are x and z. */
bool ws_vtk_write(const char *path, bool legacy, const char *name, const ws_array *array,
                  const ws_file_axis *axes, ws_error *error);

/* One value a node, shaped (nx, [ny,] nz): what ws_input.fetch has to give. */
bool ws_read_onto_grid(const char *path, const ws_read_options *options, int dimensions, const ws_grid *grid,
                       ws_array *values, ws_error *error);

typedef struct {
    ws_array samples; /* rank 1 */
    double interval;  /* seconds; 0 if the file has none */
    double start;
} ws_trace;

/* One trace, or a table of two columns: evenly spaced times, and values. */
bool ws_read_trace(const char *path, const ws_read_options *options, ws_trace *trace, ws_error *error);

/* Positions of sources and receivers, and the table of traces that ties them to recorded samples. */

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
    ws_map_frame map;          /* if it is given, the columns are always easting, northing and depth */
    ws_path *note;             /* if it is not NULL, it may get a note on how a line was projected */
} ws_positions_options;

/* Group g is points[starts[g]] up to, but without, points[starts[g + 1]]. A group is a shot: groups come in
 * the order of their first rows, and a table with no shot column is one group. */
typedef struct {
    ws_point *points;
    int *starts;
    int count, group_count;
} ws_positions;

/* From a text table or an .npy of (points, axes) or (shots, points, axes); from trace headers, the receivers.
 * `options` may be NULL. */
bool ws_read_positions(const char *path, int dimensions, const ws_positions_options *options,
                       ws_positions *points, ws_error *error);

/* From trace headers. Both get one group a shot, and `sources` has one point in each. Of the options, which
 * may be NULL, only the map and the note count. */
bool ws_read_survey(const char *path, int dimensions, const ws_positions_options *options,
                    ws_positions *sources, ws_positions *receivers, ws_error *error);

void ws_positions_free(ws_positions *points);
/* Puts x, y and z on the axes of a grid. */
ws_point ws_point_at(const double *xyz, int dimensions);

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
    struct ws_segy *segy;    /* the samples are in this, in the next, or else in `values` */
    struct ws_seg2 *seg2;
    ws_array values;
} ws_trace_table;

/* From SEG-Y, SU, SEG-2 or a folder of SEG-2 files, or from an .npy with any sources.npy, receivers.npy and
 * run.json beside it. Of the options, which may be NULL, only the format and the byte order count. Free the
 * table either way. */
bool ws_trace_table_read(const char *path, const ws_read_options *options, ws_trace_table *table,
                         ws_error *error);
/* Borrows (shots, receivers, samples) or (traces, samples). `positions` has the sources and the receivers as
 * a run gives them; either may be empty. */
bool ws_trace_table_borrow(const char *name, const ws_array *values, const ws_array positions[2],
                           ws_trace_table *table, ws_error *error);
void ws_trace_table_free(ws_trace_table *table);
void ws_trace_table_samples(const ws_trace_table *table, const ws_trace_row *row, double *samples);
bool ws_trace_table_locates(const ws_trace_table *table, ws_trace_end end);
/* Lets the system take back the memory of a large file's samples, which are read again when they are needed.
 */
void ws_trace_table_release(const ws_trace_table *table);

/* Whether the positions in trace headers vary in y, so that a grid without that axis needs them projected. */
bool ws_traces_leave_x_axis(const ws_trace_table *table);
/* The straight line that fits them best. Its x runs eastwards, from 0 at the first point. */
ws_map_frame ws_fit_line(const ws_trace_table *table);
/* Takes them from the map to the grid, and refuses those that lie far off a grid with no y axis. `note` gets
 * what a user should know of a projection, or stays as it is. */
bool ws_project_traces(ws_trace_table *table, const ws_map_frame *map, int dimensions, ws_path *note,
                       ws_error *error);

/* An array with all that is known of it: what convert and plot handle. */

typedef struct {
    const char *path;
    ws_array values;
    ws_file_axis axes[WS_MAX_RANK];
    char name[64], unit[32];
    ws_trace_table traces; /* has no rows, or one for each row of `values` along the last axis */
} ws_dataset;

/* Free it either way. */
bool ws_dataset_read(const char *path, const ws_read_options *options, ws_dataset *dataset, ws_error *error);
void ws_dataset_free(ws_dataset *dataset);

/* Keeps one entry of the first axis, and drops that axis. `what` names an entry, for the message. */
bool ws_dataset_pick(ws_dataset *dataset, size_t entry, const char *what, ws_error *error);
/* Keeps one shot, counted from 0, without any padding. In SEG-Y and SU the headers tell shots apart. */
bool ws_dataset_pick_shot(ws_dataset *dataset, size_t shot, ws_error *error);
size_t ws_dataset_shot_count(const ws_dataset *dataset);
/* Refuses traces that start at different times. */
bool ws_dataset_check_starts(const ws_dataset *dataset, ws_error *error);

/* `format` is as for reading, and also vti or vtk; `type` is for raw files. Either may be NULL. SEG-Y and SU
 * take their interval from the last axis, in microseconds or, for depths, in millimetres. */
bool ws_dataset_write(const ws_dataset *dataset, const char *path, const char *format, const char *type,
                      ws_error *error);

#endif

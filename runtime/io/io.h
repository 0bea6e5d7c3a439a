/* Arrays in files of any format. A truncated or inconsistent file is refused, never padded.
 * survey.h has positions and recorded traces, and dataset.h what convert and plot handle.
 * segy.h and npy_header.h serve writers that stream. */
#ifndef WS_IO_H
#define WS_IO_H

#include "codegen/support/axes.h"
#include "runtime/device/array.h"
#include "runtime/system/disk.h"
#include "runtime/system/replace.h"

typedef struct {
    char text[160];
} ws_shape_text;

/* Such as "500 x 174". */
ws_shape_text ws_shape_name(int rank, const size_t *shape);
/* The number of values, or SIZE_MAX / 64 if there are more. */
size_t ws_shape_count(int rank, const size_t *shape);

/* Axis k becomes what axis order[k] was. On a fault the array is as before. */
bool ws_array_permute(ws_array *array, const int *order, ws_error *error);
bool ws_array_transpose(ws_array *array, ws_error *error);

/* Entry `index` along the first axis, borrowed. */
ws_array ws_array_entry(const ws_array *array, size_t index);

typedef enum { WS_RAW, WS_NPY, WS_TEXT, WS_SEGY, WS_SU, WS_RSF, WS_VTI, WS_VTK, WS_UNKNOWN_FORMAT } ws_format;

/* By `word` if there is one, else by the extension, which may be unknown. */
bool ws_format_choose(const char *path, const char *word, ws_format *format, ws_error *error);
/* Adds a file to the inputs, with the file of values that an RSF header names. */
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
    const char *format;     /* npy, raw, text, segy, su or rsf; NULL goes by the extension */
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
} ws_read_options;

/* What a file says about one axis, in metres or seconds. A spacing of 0 means that it says nothing. The
 * origin is NaN where traces start at different times. */
typedef struct {
    double spacing, origin;
    char label[32], unit[16];
} ws_file_axis;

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

#endif

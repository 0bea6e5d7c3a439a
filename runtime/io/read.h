/* Arrays from files of any format. A truncated or inconsistent file is refused, never padded. */
#ifndef WS_READ_H
#define WS_READ_H

#include "codegen/ir/scheme.h"
#include "runtime/device/array.h"

/* Zeroed options read a file as it describes itself. Words are checked here, so pass the user's own.
 * `shape` is the file's; `spacing` and `origin` follow the axes after any transposition. */
typedef struct {
    const char *format;     /* npy, raw, text, segy, su or rsf; NULL goes by the extension */
    const char *type;       /* of a raw file: float32 (default), float64, int16, uint8... */
    const char *byte_order; /* little or big; raw files default to little, SEG-Y and SU are detected */
    int rank;               /* 0 if no shape is given */
    size_t shape[WS_MAX_RANK];
    bool transpose; /* reverses the axes */
    double scale;   /* multiplies the values; 0 leaves them */
    /* Interpolate onto the grid. A spacing given here implies it, and replaces the file's own. */
    bool resample;
    double spacing[WS_MAX_RANK], origin[WS_MAX_RANK];
    bool has_origin;
} ws_read_options;

/* What a file says about one axis, in metres or seconds. A spacing of 0 means that it says nothing. */
typedef struct {
    double spacing, origin;
    char label[32], unit[16];
} ws_file_axis;

/* `options` may be NULL, and so may `axes`, which otherwise has room for WS_MAX_RANK. The array may be a
 * private mapping of the file. It is float64 if float32 would lose digits of the file's type. */
bool ws_read_array(const char *path, const ws_read_options *options, ws_array *array, ws_file_axis *axes,
                   ws_error *error);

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

/* The trace at first + k * step by band-limited interpolation; 0 outside it. Needs an interval. */
void ws_trace_sample(const ws_trace *trace, double first, double step, size_t count, double *values);
/* The transpose of that, times `factor`, added to the trace. */
void ws_trace_spread(ws_trace *trace, double first, double step, size_t count, const double *values,
                     double factor);

#endif

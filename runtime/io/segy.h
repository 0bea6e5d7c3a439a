/* SEG-Y and SU. segyio supplies the layout of the headers and their encoding. Traces are moved in bulk here,
 * since segyio 1.8 seeks for each one and knows only five of the sample formats. */
#ifndef WS_SEGY_H
#define WS_SEGY_H

#include "runtime/io/formats/elements.h"
#include "runtime/io/formats/formats.h"

/* An open file. It borrows the mapping. */
typedef struct {
    const ws_mapping *file;
    ws_element element;
    size_t first_trace, trace_size, traces, samples;
    double interval, start; /* seconds; the interval is 0 if none is stated */
    bool su, in_feet;
} ws_segy;

bool ws_segy_open(const ws_mapping *file, bool su, ws_byte_order order, ws_segy *segy, ws_error *error);
/* (traces, samples). */
bool ws_segy_samples(const ws_segy *segy, ws_array *array, ws_error *error);
ws_trace_header ws_segy_header(const ws_segy *segy, size_t trace);
/* The time of its first sample, in seconds. */
double ws_segy_start(const ws_segy *segy, size_t trace);
ws_trace_geometry ws_segy_geometry(const ws_segy *segy, size_t trace);
/* Between the two byte orders. */
void ws_trace_header_swap(ws_trace_header *header);

/* How traces are to be written: IEEE float32, big-endian in SEG-Y and little-endian in SU. */
typedef struct {
    bool su, in_feet;
    int samples, microseconds;
    int scalar; /* of all coordinates, as the headers state it */
} ws_segy_layout;

/* Refuses what the headers cannot hold. `reach` is the largest size of any coordinate. */
bool ws_segy_plan(bool su, size_t samples, double interval, double reach, ws_place place,
                  ws_segy_layout *layout, ws_error *error);
/* Where a trace starts in the file. */
size_t ws_segy_offset(const ws_segy_layout *layout, size_t trace);
ws_trace_header ws_segy_make_header(const ws_segy_layout *layout, size_t trace,
                                    const ws_trace_geometry *geometry);

/* Writes what precedes the traces, before or after them. `title` goes in the text header. */
bool ws_segy_seal(const char *path, const ws_segy_layout *layout, const char *title, size_t traces_a_shot,
                  ws_error *error);

/* Gives the header of row `row` of the values being written. */
typedef ws_trace_header ws_header_source(const void *context, size_t row);
/* Writes the rows of `values` as the traces from `first` on. */
bool ws_segy_put(const char *path, const ws_segy_layout *layout, size_t first, const ws_array *values,
                 ws_header_source *header_of, const void *context, ws_error *error);

#endif

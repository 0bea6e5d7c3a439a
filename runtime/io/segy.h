/* SEG-Y and SU. segyio decodes and encodes the fields of the headers. Samples are moved in bulk here, since
 * segyio 1.8 seeks for each trace, and knows neither revision 2 nor most of the sample formats. */
#ifndef WS_SEGY_H
#define WS_SEGY_H

#include "runtime/io/formats/formats.h"

#include <segyio/segy.h>

enum { WS_TRACE_HEADER_SIZE = 240, WS_SEGY_HEADER_SIZE = 3600 };

/* Fields of revision 2, by their first byte counted from 1 as segyio's are. */
enum {
    WS_BIN_EXTENDED_SAMPLES = 3269,
    WS_BIN_EXTENDED_INTERVAL = 3273,
    WS_BIN_BYTE_ORDER_MARK = 3297,
    WS_BIN_EXTRA_TRACE_HEADERS = 3507,
    WS_BIN_TRACE_COUNT = 3513,
    WS_BIN_FIRST_TRACE = 3521,
    WS_BIN_TRAILERS = 3529
};

/* Big-endian, as segyio wants it. */
typedef struct {
    char bytes[WS_TRACE_HEADER_SIZE];
} ws_trace_header;

/* An open file. Offsets and sizes are in bytes. */
typedef struct ws_segy {
    ws_mapping file; /* borrowed */
    ws_element element;
    size_t first_trace, trace_size, traces, samples;
    size_t extra_headers; /* of each trace */
    double interval;      /* seconds; 0 if none is stated */
    bool su, in_feet;
} ws_segy;

/* A NULL `byte_order` is told from the headers. */
bool ws_segy_open(const ws_mapping *file, bool su, const char *byte_order, ws_segy *segy, ws_error *error);
/* For loops over all traces, so that little of a large file is in memory at a time. */
static inline void ws_segy_pass_trace(const ws_segy *segy, size_t trace) {
    if (trace % 4096 == 4095) ws_release_pages(&segy->file);
}
/* Decodes one trace into the array, from index `first`. */
void ws_segy_decode(const ws_segy *segy, size_t trace, ws_array *array, size_t first);
/* (traces, samples). */
bool ws_segy_samples(const ws_segy *segy, ws_array *array, ws_error *error);

/* Between the two byte orders. */
void ws_trace_header_swap(ws_trace_header *header);
/* The time of the first sample, in seconds. */
double ws_segy_start(const ws_segy *segy, size_t trace);
/* Fills the table's rows and resolutions. A row's shot is 0 or -1. */
void ws_segy_describe(const ws_segy *segy, ws_trace_table *table);
/* The header as a file of revision 1, or an SU file, must have it to mean the same. */
ws_trace_header ws_segy_copy_header(const ws_segy *segy, size_t trace, bool su);
/* Whether those copies are in feet. */
bool ws_segy_copies_feet(const ws_segy *segy, bool su);

/* How traces are to be written: IEEE float32, big-endian in SEG-Y and little-endian in SU. */
typedef struct {
    bool su, in_feet;
    int samples, microseconds; /* the latter is 0 if it is not whole, and the file is then of revision 2 */
    double interval;           /* in microseconds */
    int scalar;                /* of all coordinates, as the headers state it */
} ws_segy_layout;

/* The finest scalar with which headers hold coordinates of up to that magnitude. */
int ws_segy_scalar(double largest);
/* Refuses what the headers cannot hold. `largest` is the greatest magnitude of any coordinate. */
bool ws_segy_plan(bool su, size_t samples, double interval, double largest, ws_place place,
                  ws_segy_layout *layout, ws_error *error);
/* Where a trace starts in the file. */
size_t ws_segy_offset(const ws_segy_layout *layout, size_t trace);
ws_trace_header ws_segy_make_header(const ws_segy_layout *layout, size_t trace, const ws_trace_row *row);

/* Writes what precedes the traces, before or after them. `title` goes in the text header. */
bool ws_segy_write_file_header(const char *path, const ws_segy_layout *layout, const char *title,
                               size_t traces_a_shot, ws_error *error);

/* One row of `values`, as the next trace. */
void ws_segy_add_trace(ws_writer *writer, const ws_segy_layout *layout, ws_trace_header header,
                       const ws_array *values, size_t row);

#endif

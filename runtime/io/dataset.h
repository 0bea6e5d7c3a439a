/* An array with all that its file, or the run.json beside it, says about it. */
#ifndef WS_DATASET_H
#define WS_DATASET_H

#include "runtime/io/formats/segy.h"

typedef struct {
    const char *path;
    ws_array values;
    ws_file_axis axes[WS_MAX_RANK];
    char name[64], unit[32];
    /* These are NULL, or have an entry for each row along the last axis. */
    ws_trace_geometry *geometry; /* a row that only pads a short shot has channel -1 */
    ws_trace_header *headers;    /* of a SEG-Y or SU file */
    bool from_su, in_feet;
} ws_dataset;

/* Free it either way. */
bool ws_dataset_read(const char *path, const ws_read_options *options, ws_dataset *dataset, ws_error *error);
void ws_dataset_free(ws_dataset *dataset);

/* Keeps one entry of the first axis, which then goes. `what` names an entry, for the message. */
bool ws_dataset_pick(ws_dataset *dataset, size_t entry, const char *what, ws_error *error);
/* Keeps one shot, counted from 0, without any padding. In SEG-Y and SU the headers tell shots apart. */
bool ws_dataset_pick_shot(ws_dataset *dataset, size_t shot, ws_error *error);
size_t ws_dataset_shot_count(const ws_dataset *dataset);

/* `format` is as for reading, and also vti or vtk; `type` is for raw files. Either may be NULL. SEG-Y and SU
 * take their interval from the last axis, in microseconds or, for depths, in millimetres. */
bool ws_dataset_write(const ws_dataset *dataset, const char *path, const char *format, const char *type,
                      ws_error *error);

#endif

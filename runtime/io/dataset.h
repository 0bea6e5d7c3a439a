/* An array with all that is known of it: what convert and plot handle. */
#ifndef WS_DATASET_H
#define WS_DATASET_H

#include "runtime/io/survey.h"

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

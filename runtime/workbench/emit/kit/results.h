/* The files that a standalone program writes. */
#ifndef WS_KIT_RESULTS_H
#define WS_KIT_RESULTS_H

#include "runtime/device/array.h"

typedef struct {
    const char *file;
    ws_array array; /* shots first; only the survey's positions come with data */
} ws_kit_result;

/* In order: traces, snapshots, final fields, and then the sources' and the receivers' positions. */
typedef struct {
    const ws_kit_result *list;
    int count;
} ws_kit_results;

#endif

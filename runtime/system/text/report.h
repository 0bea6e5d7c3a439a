/* The JSON that a run leaves in its folder: run.json, and the record of its finished shots. */
#ifndef WS_REPORT_H
#define WS_REPORT_H

#include "runtime/system/disk.h"
#include "runtime/system/text/json.h"

/* Their member "format". It rises only when an older reader would misread them. */
enum { WS_REPORT_FORMAT = 1 };

/* Refuses a later format. A file that is absent or is not JSON gives NULL. Release it with json_decref. */
bool ws_load_report(const char *path, json_t **report, ws_error *error);

#endif

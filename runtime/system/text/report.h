/* The JSON that a run leaves in its folder: run.json, and the record of its finished shots. */
#ifndef WS_REPORT_H
#define WS_REPORT_H

#include "runtime/system/disk.h"
#include "runtime/system/text/json.h"

/* Their member "format". It rises only when an older reader would misread them. */
enum { WS_REPORT_FORMAT = 1 };

/* Refuses a later format. A file that is absent or unreadable gives empty text. Unmap it either way. */
bool ws_map_report(const char *path, ws_mapping *file, ws_str *text, ws_error *error);

#endif

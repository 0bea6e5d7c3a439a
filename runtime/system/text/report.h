/* Reading run.json, and the count of finished shots that precedes it. */
#ifndef WS_REPORT_H
#define WS_REPORT_H

#include "runtime/system/disk.h"
#include "runtime/system/text/json.h"

/* Their member "format". It rises only when an older reader would misread them. */
enum { WS_REPORT_FORMAT = 1 };

/* Refuses a later format. A file that is absent or is not Wavesmith's gives NULL. Release it with
 * json_decref. */
bool ws_load_report(const char *path, json_t **report, ws_error *error);
/* An object with the name and the fingerprint of each file that the run wrote. NULL if there is no such
 * report. */
json_t *ws_files_of_report(const char *path);

#endif

/* Jansson, with the conversions that all of Wavesmith's JSON shares, and the reading of run.json. */
#ifndef WS_JSON_H
#define WS_JSON_H

#include "runtime/system/disk.h"

#include <jansson.h>

/* A whole number is an integer; NaN and the infinities are null. */
json_t *ws_json_number(double value);
/* Bytes that are not UTF-8 become U+FFFD; NULL is null. */
json_t *ws_json_string(const char *string);
/* The string at that key, or "". */
const char *ws_json_get_string(const json_t *object, const char *key);
/* The number at that key, or 0. */
double ws_json_get_number(const json_t *object, const char *key);

/* Both release `value`, and take NULL as a failed allocation. */
bool ws_json_print(json_t *value, ws_text *text, ws_error *error);
bool ws_json_save(json_t *value, const char *path, ws_error *error);

/* The "format" of run.json and of the count of finished shots. It rises if an older reader would misread
 * them. */
enum { WS_REPORT_FORMAT = 1 };

/* Refuses a later format. A file that is absent or is not Wavesmith's gives NULL. Release it with
 * json_decref. */
bool ws_load_report(const char *path, json_t **report, ws_error *error);
/* An object with the name and the fingerprint of each file that the run wrote. NULL if there is no such
 * report. */
json_t *ws_files_of_report(const char *path);

#endif

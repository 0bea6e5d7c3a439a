/* Jansson, with the conversions that all of Wavesmith's JSON shares. */
#ifndef WS_JSON_H
#define WS_JSON_H

#include "codegen/support/text.h"

#include <jansson.h>

/* A whole number is an integer; NaN and the infinities are null. */
json_t *ws_json_number(double value);
/* Bytes that are not UTF-8 become U+FFFD; NULL is null. */
json_t *ws_json_string(const char *string);
/* The string at that key, or "". */
const char *ws_json_get_string(const json_t *object, const char *key);
/* The number at that key, or 0. */
double ws_json_get_number(const json_t *object, const char *key);

/* NULL if the file is absent or is not JSON. */
json_t *ws_json_load(const char *path);
/* Both release `value`, and take NULL as a failed allocation. */
bool ws_json_print(json_t *value, ws_text *text, ws_error *error);
bool ws_json_save(json_t *value, const char *path, ws_error *error);

#endif

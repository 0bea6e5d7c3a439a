/* Just enough to find values again in JSON that Wavesmith wrote. What is missing or broken is an empty span.
 */
#ifndef WS_JSON_H
#define WS_JSON_H

#include "runtime/system/text/words.h"

/* Escapes in keys are not undone. */
ws_str ws_json_member(ws_str object, const char *key);
/* Takes the next item off a list, which then holds the rest. */
ws_str ws_json_next(ws_str *list);
/* Without its quotes, and with escapes as they are. */
ws_str ws_json_string(ws_str value);
/* 0 if it is not a finite number. */
double ws_json_number(ws_str value);

#endif

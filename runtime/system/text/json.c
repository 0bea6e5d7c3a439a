#include "runtime/system/text/json.h"

#include <math.h>
#include <string.h>

/* Skips the bracket, comma or colon that the span starts with, and stops at the next one on that level. */
ws_span ws_json_next(ws_span *list) {
    ws_span rest = ws_span_trim(*list);
    *list = ws_span_of("");
    if (!rest.length || !strchr("[{,:", rest.start[0])) return *list;
    size_t depth = 0;
    bool quoted = false;
    for (size_t k = 1; k < rest.length; k++) {
        char c = rest.start[k];
        if (c == '"') quoted = !quoted;
        if (quoted) {
            k += c == '\\';
        } else if (c == '[' || c == '{') {
            depth++;
        } else if (depth && (c == ']' || c == '}')) {
            depth--;
        } else if (!depth && c && strchr(",:]}", c)) {
            *list = (ws_span){rest.start + k, rest.length - k};
            return ws_span_trim((ws_span){rest.start + 1, k - 1});
        }
    }
    return *list;
}

ws_span ws_json_member(ws_span object, const char *key) {
    for (;;) {
        ws_span name = ws_json_string(ws_json_next(&object)), value = ws_json_next(&object);
        if (!value.length || (name.length == strlen(key) && memcmp(name.start, key, name.length) == 0))
            return value;
    }
}

ws_span ws_json_string(ws_span value) {
    bool quoted = value.length >= 2 && value.start[0] == '"' && value.start[value.length - 1] == '"';
    return quoted ? (ws_span){value.start + 1, value.length - 2} : ws_span_of("");
}

double ws_json_number(ws_span value) {
    double number;
    return ws_parse_number(value, '.', &number) && isfinite(number) ? number : 0;
}

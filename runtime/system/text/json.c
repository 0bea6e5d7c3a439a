#include "runtime/system/text/json.h"

#include <math.h>
#include <string.h>

/* Skips the bracket, comma or colon that the span starts with, and stops at the next one on that level. */
ws_str ws_json_next(ws_str *list) {
    ws_str rest = ws_str_trim(*list);
    *list = ws_str_of("");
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
            *list = (ws_str){rest.start + k, rest.length - k};
            return ws_str_trim((ws_str){rest.start + 1, k - 1});
        }
    }
    return *list;
}

ws_str ws_json_member(ws_str object, const char *key) {
    for (;;) {
        ws_str name = ws_json_string(ws_json_next(&object)), value = ws_json_next(&object);
        if (!value.length || (name.length == strlen(key) && memcmp(name.start, key, name.length) == 0))
            return value;
    }
}

ws_str ws_json_string(ws_str value) {
    bool quoted = value.length >= 2 && value.start[0] == '"' && value.start[value.length - 1] == '"';
    return quoted ? (ws_str){value.start + 1, value.length - 2} : ws_str_of("");
}

double ws_json_number(ws_str value) {
    double number;
    return ws_parse_number(value, '.', &number) && isfinite(number) ? number : 0;
}

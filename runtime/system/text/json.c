#include "runtime/system/text/json.h"

#include "runtime/system/text/words.h"

#include <math.h>

json_t *ws_json_number(double value) {
    if (!isfinite(value)) return json_null();
    return fabs(value) < 1e15 && value == trunc(value) ? json_integer((json_int_t)value) : json_real(value);
}

json_t *ws_json_string(const char *string) {
    if (!string) return json_null();
    ws_auto_text valid = {0};
    for (const char *start = string; *string; start = string)
        if (ws_next_character(&string) == WS_NOT_UTF8)
            ws_text_add(&valid, "\ufffd");
        else
            ws_text_append(&valid, start, (size_t)(string - start));
    return valid.failed ? NULL : json_string(ws_text_string(&valid));
}

const char *ws_json_get_string(const json_t *object, const char *key) {
    const char *string = json_string_value(json_object_get(object, key));
    return string ? string : "";
}

double ws_json_get_number(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

static int append(const char *bytes, size_t count, void *text) {
    ws_text_append(text, bytes, count);
    return 0;
}

bool ws_json_print(json_t *value, ws_text *text, ws_error *error) {
    bool printed = json_dump_callback(value, append, text, JSON_INDENT(2)) == 0;
    json_decref(value);
    ws_text_add(text, "\n");
    return (printed && !text->failed) || ws_out_of_memory(error);
}

bool ws_json_save(json_t *value, const char *path, ws_error *error) {
    ws_auto_text text = {0};
    return ws_json_print(value, &text, error) && ws_write_file(path, text.data, text.length, NULL, 0, error);
}

#include "runtime/system/text/report.h"

bool ws_map_report(const char *path, ws_mapping *file, ws_str *text, ws_error *error) {
    ws_error ignored;
    *text = ws_map(path, file, &ignored) ? (ws_str){(const char *)file->bytes, file->size} : ws_str_of("");
    double format = ws_json_number(ws_json_member(*text, "format"));
    /* Other programs write a run.json too. */
    bool ours = ws_json_member(*text, "backend").length || ws_json_member(*text, "problem").length;
    return !ours || format <= WS_REPORT_FORMAT ||
           ws_input_error(error, WS_IN_FILE(path),
                          "it has format %g, which needs a later Wavesmith than " WAVESMITH_VERSION, format);
}

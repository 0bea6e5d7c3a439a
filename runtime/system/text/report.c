#include "runtime/system/text/report.h"

bool ws_load_report(const char *path, json_t **report, ws_error *error) {
    *report = ws_json_load(path);
    double format = ws_json_get_number(*report, "format");
    /* Other programs write a run.json too. */
    bool ours = json_object_get(*report, "backend") || json_object_get(*report, "problem");
    if (!ours || format <= WS_REPORT_FORMAT) return true;
    json_decref(*report);
    *report = NULL;
    return ws_input_error(error, WS_IN_FILE(path),
                          "it has format %g, which needs a later Wavesmith than " WAVESMITH_VERSION, format);
}

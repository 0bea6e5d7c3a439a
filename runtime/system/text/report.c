#include "runtime/system/text/report.h"

bool ws_load_report(const char *path, json_t **report, ws_error *error) {
    *report = ws_json_load(path);
    double format = ws_json_get_number(*report, "format");
    /* Other programs write a run.json too. */
    bool ours = format >= 1 && (json_object_get(*report, "schedule") || json_object_get(*report, "problem"));
    if (ours && format <= WS_REPORT_FORMAT) return true;
    json_decref(*report);
    *report = NULL;
    return !ours ||
           ws_input_error(error, WS_IN_FILE(path),
                          "it has format %g, which needs a later Wavesmith than " WAVESMITH_VERSION, format);
}

/* Version 0.1.0 kept no fingerprints, but wrote run.json last. In their place stands the time by which a file
 * must have been written, with a second to spare for a copy of the folder. */
json_t *ws_files_of_report(const char *path) {
    json_t *report, *name;
    if (!ws_load_report(path, &report, &(ws_error){0}) || !report) return NULL;
    json_t *files = json_incref(json_object_get(report, "fingerprints"));
    if (!files) {
        json_t *deadline = json_real(ws_modified_at(path) + 1);
        files = json_object();
        size_t index;
        json_array_foreach (json_object_get(report, "files"), index, name)
            json_object_set(files, json_string_value(name), deadline);
        if (json_object_get(report, "iterations")) json_object_set(files, "iterations/", deadline);
        json_decref(deadline);
    }
    json_decref(report);
    return files;
}

#include "runtime/system/text/json.h"

bool ws_load_report(const char *path, json_t **report, ws_error *error) {
    ws_auto_mapping file = {0};
    *report =
        ws_map_file(path, &file, &(ws_error){0}) ? json_loadb((char *)file.bytes, file.size, 0, NULL) : NULL;
    double format = ws_json_get_number(*report, "format");
    /* Other programs write a run.json too. */
    bool ours = format >= 1 && (json_object_get(*report, "schedule") || json_object_get(*report, "problem"));
    if (ours && format <= WS_REPORT_FORMAT) return true;
    json_decref(*report);
    *report = NULL;
    return !ours ||
           ws_file_error(error, path,
                         "it has format %g, which needs a later Wavesmith than " WAVESMITH_VERSION, format);
}

/* Version 0.1.0 kept no fingerprints, but wrote run.json last. In their place stands the time by which a file
 * must have been written, with a second to spare for a copy of the folder. */
json_t *ws_files_of_report(const char *path) {
    json_auto_t *report = NULL;
    if (!ws_load_report(path, &report, &(ws_error){0}) || !report) return NULL;
    if (json_object_get(report, "fingerprints")) return json_incref(json_object_get(report, "fingerprints"));
    json_auto_t *deadline = json_real(ws_modified_at(path) + 1);
    json_t *files = json_object(), *names = json_object_get(report, "files");
    for (size_t k = 0; k < json_array_size(names); k++)
        json_object_set(files, json_string_value(json_array_get(names, k)), deadline);
    if (json_object_get(report, "iterations")) json_object_set(files, "iterations/", deadline);
    return files;
}

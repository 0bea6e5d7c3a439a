/* Applies the rule of system/replace.h to what a results folder holds already. */
#include "runtime/output/staging.h"

/* `files` are those of the folder's run.json. Version 0.1.0 has one entry for all of `iterations`. */
static bool is_own(const ws_staging *staging, const json_t *files, const char *name) {
    const json_t *fingerprint = json_object_get(files, name);
    if (!fingerprint && strstr(name, "iterations/") == name)
        fingerprint = json_object_get(files, "iterations/");
    ws_path path = ws_in_folder(staging, name);
    return ws_is_unchanged(path.text, fingerprint) || ws_is_own_picture(path.text);
}

static bool may_replace(const ws_staging *staging, const char *name, void *files, ws_error *error) {
    return ws_may_replace(staging->policy, ws_in_folder(staging, name).text, is_own(staging, files, name),
                          error);
}

static bool is_no_input(const ws_staging *staging, const char *name, void *staged, ws_error *error) {
    ws_path path = staged ? ws_staging_path(staging, name) : ws_in_folder(staging, name);
    return ws_may_replace(staging->policy, path.text, true, error);
}

json_t *ws_report_checksum(json_t *report) {
    json_object_del(report, "crc32");
    char *text = json_dumps(report, JSON_COMPACT);
    json_t *checksum = text ? json_sprintf("%08" PRIx32, ws_checksum(text, strlen(text))) : NULL;
    free(text);
    return checksum;
}

bool ws_may_replace_files(const ws_staging *staging, ws_file_group group, json_t *files, ws_error *error) {
    ws_path path = ws_in_folder(staging, "run.json");
    json_auto_t *report = NULL;
    if (!ws_load_report(path.text, &report, error)) return false;
    json_auto_t *stated = json_incref(json_object_get(report, "crc32")), *found = ws_report_checksum(report);
    bool unchanged = report && (!json_object_get(report, "fingerprints") || json_equal(stated, found));
    return ws_may_replace(staging->policy, path.text, unchanged, error) &&
           ws_visit_files(staging, group, may_replace, files, error);
}

static bool claim_shots(const ws_staging *staging, ws_error *error) {
    ws_path path = ws_in_unfinished(staging, WS_PROGRESS_FILE);
    json_auto_t *progress = NULL;
    if (staging->begun || !ws_path_exists(path.text)) return true;
    if (!ws_load_report(path.text, &progress, error)) return false;
    ws_path what = ws_path_format("an unfinished run, with %.0f of its shots done",
                                  ws_json_get_number(progress, "shots"));
    return ws_may_discard(staging->policy, staging->path.text, what.text, "finish it with run --resume, ",
                          error);
}

/* A checkpoint that run.json does not list is that of an optimiser that was stopped. */
static bool claim_iterations(const ws_staging *staging, json_t *files, bool resumes, ws_error *error) {
    bool has_checkpoint = ws_path_exists(ws_in_folder(staging, WS_CHECKPOINT_FILE).text);
    if (!ws_visit_files(staging, WS_IN_ITERATIONS, is_no_input, NULL, error)) return false;
    if (resumes && has_checkpoint) return true;
    if (has_checkpoint && !is_own(staging, files, WS_CHECKPOINT_FILE))
        return ws_may_discard(staging->policy, staging->path.text, "an unfinished inversion or migration",
                              "finish it with --resume, ", error);
    return ws_visit_files(staging, WS_IN_ITERATIONS, may_replace, files, error);
}

bool ws_staging_claim(ws_staging *staging, json_t *patterns, bool resumes_iterations, ws_error *error) {
    staging->patterns = json_incref(patterns);
    ws_path report = ws_in_folder(staging, "run.json");
    json_auto_t *files = ws_files_of_report(report.text);
    if (!claim_shots(staging, error) || !ws_visit_files(staging, WS_STAGED, is_no_input, staging, error))
        return false;
    return claim_iterations(staging, files, resumes_iterations, error) &&
           ws_may_replace_files(staging, WS_CLAIMED, files, error);
}

static bool remove_claimed(const ws_staging *staging, const char *name, void *context, ws_error *error) {
    (void)context, (void)error;
    ws_remove_own(staging->policy, ws_in_folder(staging, name).text);
    return true;
}

void ws_staging_clear_iterations(const ws_staging *staging) {
    ws_visit_files(staging, WS_IN_ITERATIONS, remove_claimed, NULL, &(ws_error){0});
}

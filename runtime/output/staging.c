#include "runtime/output/staging.h"
#include "runtime/system/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* In `unfinished`, while it publishes: the new run.json and the old one. */
static const char ready_name[] = "ready", previous_name[] = "previous";
/* Of a run's time, what waiting for the disk between shots may take. */
static const double SYNCING_SHARE = 0.02;

ws_path ws_staging_path(const ws_staging *staging, const char *name) {
    return ws_in_unfinished(staging, ws_path_format("%s.part", name).text);
}

static int by_name(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

static bool matches(const ws_staging *staging, ws_file_group group, const char *name) {
    bool found = group == WS_STAGED && fnmatch("*.part", name, FNM_PERIOD) == 0;
    for (size_t k = 0; group != WS_STAGED && !found && k < json_array_size(staging->patterns); k++)
        found = fnmatch(json_string_value(json_array_get(staging->patterns, k)), name, FNM_PATHNAME) == 0;
    return found;
}

static bool visit_folder(const ws_staging *staging, ws_file_group group, const char *prefix,
                         ws_file_visitor *act, void *context, ws_error *error) {
    ws_path folder = group == WS_STAGED ? ws_in_unfinished(staging, "") : ws_in_folder(staging, prefix);
    struct dirent **entries;
    int count = scandir(folder.text, &entries, NULL, by_name);
    if (count < 0)
        return errno == ENOENT || errno == ENOTDIR ||
               ws_runtime_error(error, "%s: cannot list it: %s", folder.text, strerror(errno));
    bool ok = true;
    for (int k = 0; k < count; k++) {
        ws_path name = ws_path_format("%s%s", prefix, entries[k]->d_name);
        free(entries[k]);
        if (!ok || !matches(staging, group, name.text)) continue;
        if (group == WS_STAGED) name.text[strlen(name.text) - strlen(".part")] = '\0';
        ok = act(staging, name.text, context, error);
    }
    free((void *)entries);
    return ok;
}

bool ws_visit_files(const ws_staging *staging, ws_file_group group, ws_file_visitor *act, void *context,
                    ws_error *error) {
    if (group != WS_IN_ITERATIONS) return visit_folder(staging, group, "", act, context, error);
    return visit_folder(staging, group, "iterations/", act, context, error) &&
           visit_folder(staging, group, "stages/", act, context, error);
}

/* Deletes only what staging writes, in case the user keeps something there. */
static void clear(const ws_staging *staging) {
    unlink(ws_in_unfinished(staging, WS_PROGRESS_FILE).text);
    unlink(ws_in_unfinished(staging, ready_name).text);
    DIR *folder = opendir(ws_in_unfinished(staging, "").text);
    if (!folder) return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (fnmatch("*.part", entry->d_name, 0) == 0) unlink(ws_in_unfinished(staging, entry->d_name).text);
    closedir(folder);
    rmdir(ws_in_unfinished(staging, "").text);
}

static bool move(const char *from, const char *to, ws_error *error) {
    return rename(from, to) == 0 ||
           ws_runtime_error(error, "cannot move %s to %s: %s", from, to, strerror(errno));
}

static bool move_out(const ws_staging *staging, const char *name, void *context, ws_error *error) {
    (void)context;
    return move(ws_staging_path(staging, name).text, ws_in_folder(staging, name).text, error);
}

typedef struct {
    bool wait;
    off_t largest; /* files past this are left to the system */
} syncing;

static bool sync_result(const ws_staging *staging, const char *name, void *context, ws_error *error) {
    const syncing *how = context;
    ws_path path = ws_staging_path(staging, name);
    struct stat status;
    return (stat(path.text, &status) == 0 && status.st_size > how->largest) ||
           ws_sync_file(path.text, how->wait, error);
}

/* The results must be on the disk before the file that lists them. */
static bool sync_results(const ws_staging *staging, bool all, ws_error *error) {
    off_t largest = all ? INT64_MAX : 64 << 20;
    return ws_visit_files(staging, WS_STAGED, sync_result, &(syncing){false, largest}, error) &&
           ws_visit_files(staging, WS_STAGED, sync_result, &(syncing){true, largest}, error);
}

/* Old files that have changed are the user's now, and stay. So do iterations that the new run wrote. Any
 * other checkpoint was given up in ws_staging_claim. */
static void delete_previous(const ws_staging *staging, const json_t *old_files) {
    json_auto_t *new_files = ws_files_of_report(ws_in_unfinished(staging, ready_name).text);
    json_t *fingerprint;
    const char *name;
    json_object_foreach ((json_t *)old_files, name, fingerprint) {
        bool is_iteration =
            fnmatch("iterations/*", name, FNM_PATHNAME) == 0 || fnmatch("stages/*", name, FNM_PATHNAME) == 0;
        ws_path path = ws_in_folder(staging, name);
        if ((is_iteration ? !json_object_get(new_files, name) : !strchr(name, '/')) &&
            ws_is_unchanged(path.text, fingerprint))
            ws_remove_own(staging->policy, path.text);
    }
    if (!json_object_get(new_files, WS_CHECKPOINT_FILE))
        ws_remove_own(staging->policy, ws_in_folder(staging, WS_CHECKPOINT_FILE).text);
    unlink(ws_in_unfinished(staging, previous_name).text);
    rmdir(ws_in_folder(staging, "iterations").text); /* fails unless it is empty */
    rmdir(ws_in_folder(staging, "stages").text);
}

/* Can be repeated after being stopped anywhere. It checks again, since files may have come meanwhile. */
static bool complete(const ws_staging *staging, ws_error *error) {
    ws_path report = ws_in_folder(staging, "run.json"), previous = ws_in_unfinished(staging, previous_name);
    bool has_report = ws_path_exists(report.text);
    json_auto_t *old_files = ws_files_of_report(has_report ? report.text : previous.text);
    if (!ws_may_replace_files(staging, WS_STAGED, old_files, error)) {
        ws_error_set(error, error->status, WS_NOWHERE, "%s. Finished results wait in %s", error->message,
                     ws_in_unfinished(staging, "").text);
        return false;
    }
    unlink(ws_in_unfinished(staging, WS_PROGRESS_FILE).text);
    if (has_report && !move(report.text, previous.text, error)) return false;
    delete_previous(staging, old_files);
    if (!ws_visit_files(staging, WS_STAGED, move_out, NULL, error)) return false;
    if (!move(ws_in_unfinished(staging, ready_name).text, report.text, error)) return false;
    clear(staging);
    return true;
}

static bool lock(ws_staging *staging, ws_error *error) {
    const char *path = staging->path.text;
    if (!*path) return ws_input_error(error, WS_NOWHERE, "the output folder's name is empty");
    if (!ws_make_folder(path, error)) return false;
    int folder = access(path, W_OK | X_OK) == 0 ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder < 0)
        return ws_file_error(error, path, "cannot write in this folder: %s; choose another", strerror(errno));
    /* Some network file systems have no locks, and are used without. */
    if (flock(folder, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(folder);
        return ws_file_error(error, path,
                             "another run is writing in this folder; wait for it, or choose another");
    }
    staging->lock = folder;
    return true;
}

bool ws_staging_open(ws_staging *staging, const char *path, const char *command,
                     const ws_write_policy *policy, ws_error *error) {
    *staging = (ws_staging){ws_path_format("%s", path), policy, .lock = -1, .opened_at = ws_now()};
    staging->created = !ws_path_exists(path);
    ws_path ready = ws_in_unfinished(staging, ready_name);
    json_auto_t *unpublished = NULL, *report = NULL;
    if (!lock(staging, error) || !ws_load_report(ready.text, &unpublished, error)) return false;
    if (!(unpublished ? complete(staging, error) : ws_may_replace(policy, ready.text, false, error)))
        return false;
    if (!ws_load_report(ws_in_folder(staging, "run.json").text, &report, error)) return false;
    const char *earlier = ws_json_get_string(report, "command");
    return !report || strcmp(earlier, command) == 0 ||
           ws_may_discard(policy, path, ws_path_format("the results of %.20s", earlier).text, "", error);
}

bool ws_staging_resume(ws_staging *staging, uint64_t identity, bool *published, ws_error *error) {
    ws_path progress = ws_in_unfinished(staging, WS_PROGRESS_FILE),
            report = ws_in_folder(staging, "run.json");
    bool unfinished = ws_path_exists(progress.text);
    json_auto_t *content = NULL;
    *published = false;
    if (!ws_load_report(unfinished ? progress.text : report.text, &content, error)) return false;
    const char *found = ws_json_get_string(content, "problem");
    double shots = ws_json_get_number(content, "shots");
    bool named = *found && (unfinished || strcmp(ws_json_get_string(content, "command"), "run") == 0);
    bool same = strcmp(found, ws_path_format("%016" PRIx64, identity).text) == 0;
    /* Beside another problem's finished results, a run that got no shot done has nothing to take up. */
    if (!unfinished && (!named || (!same && ws_path_exists(ws_in_unfinished(staging, "").text)))) return true;
    if (!same || shots < 0 || shots > INT32_MAX)
        return ws_file_error(
            error, staging->path.text,
            "cannot resume: this folder is from a different problem (the equations, model, survey, "
            "outputs or version differ); choose another folder, or give --overwrite in place of --resume");
    staging->finished_shots = staging->synced_shots = (int)shots;
    staging->begun = unfinished;
    *published = !unfinished;
    return true;
}

static bool add_size(const ws_staging *staging, const char *name, void *total, ws_error *error) {
    struct stat status;
    (void)error;
    if (stat(ws_staging_path(staging, name).text, &status) == 0)
        *(double *)total += 512.0 * (double)status.st_blocks;
    return true;
}

double ws_staging_room(const ws_staging *staging) {
    struct statvfs disk;
    if (statvfs(staging->path.text, &disk) != 0 || disk.f_blocks == 0) return INFINITY;
    double room = (double)(geteuid() ? disk.f_bavail : disk.f_bfree) * (double)disk.f_frsize;
    ws_visit_files(staging, WS_STAGED, add_size, &room, &(ws_error){0});
    return room;
}

bool ws_staging_begin(ws_staging *staging, ws_error *error) {
    if (staging->begun) return true;
    clear(staging);
    staging->begun = ws_make_folder(ws_in_unfinished(staging, "").text, error);
    if (!staging->begun) error->status = WS_FAILED;
    return staging->begun;
}

static bool write_progress(ws_staging *staging, ws_error *error) {
    double start = ws_now();
    if (!sync_results(staging, true, error)) return false;
    json_t *progress =
        json_pack("{si so si}", "format", WS_REPORT_FORMAT, "problem",
                  json_sprintf("%016" PRIx64, staging->identity), "shots", staging->finished_shots);
    if (!ws_json_save(progress, ws_in_unfinished(staging, WS_PROGRESS_FILE).text, error)) return false;
    staging->synced_shots = staging->finished_shots;
    staging->syncing_seconds += ws_now() - start;
    return true;
}

bool ws_staging_note_progress(ws_staging *staging, uint64_t identity, int finished_shots, ws_error *error) {
    staging->identity = identity;
    staging->finished_shots = finished_shots;
    if (staging->syncing_seconds > SYNCING_SHARE * (ws_now() - staging->opened_at)) return true;
    if (write_progress(staging, error)) return true;
    /* A sync that failed may pass the next time, with data lost. */
    staging->finished_shots = staging->synced_shots;
    return false;
}

static bool list_file(const ws_staging *staging, const char *name, void *report, ws_error *error) {
    bool is_iteration = strchr(name, '/');
    ws_path path = is_iteration ? ws_in_folder(staging, name) : ws_staging_path(staging, name);
    int failed =
        json_object_set_new(json_object_get(report, "fingerprints"), name, ws_fingerprint(path.text));
    if (!is_iteration) failed |= json_array_append_new(json_object_get(report, "files"), json_string(name));
    return !failed || ws_out_of_memory(error);
}

static bool write_report(const ws_staging *staging, json_t *given, const char *path, ws_error *error) {
    json_auto_t *report = given;
    if (json_object_update_new(report, json_pack("{s[] s{}}", "files", "fingerprints")))
        return ws_out_of_memory(error);
    if (!ws_visit_files(staging, WS_STAGED, list_file, report, error)) return false;
    if (!ws_visit_files(staging, WS_IN_ITERATIONS, list_file, report, error)) return false;
    json_object_set_new(report, "crc32", ws_report_checksum(report));
    return ws_json_save(json_incref(report), path, error);
}

bool ws_staging_publish(ws_staging *staging, json_t *report, ws_error *error) {
    ws_path draft = ws_in_unfinished(staging, ".ready.part");
    /* Syncing large files can take longer than the run, and is worth it only if older ones are at stake. */
    bool replaces = ws_path_exists(ws_in_folder(staging, "run.json").text);
    bool ok = write_report(staging, report, draft.text, error) && ws_sync_file(draft.text, false, error);
    ok = ok && sync_results(staging, replaces, error) && ws_sync_file(draft.text, true, error);
    if (!ok || !move(draft.text, ws_in_unfinished(staging, ready_name).text, error)) {
        staging->finished_shots = staging->synced_shots;
        return false;
    }
    staging->begun = false;
    return complete(staging, error);
}

void ws_staging_close(ws_staging *staging) {
    if (staging->lock < 0) return;
    ws_error ignored;
    if (staging->begun && staging->finished_shots > staging->synced_shots) write_progress(staging, &ignored);
    if (staging->begun && staging->synced_shots == 0) clear(staging);
    if (staging->created) rmdir(staging->path.text); /* fails unless it is empty */
    json_decref(staging->patterns);
    close(staging->lock);
    staging->lock = -1;
}

#include "runtime/output/staging.h"

#include "runtime/system/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

static const char suffix[] = ".part";
/* Staging's own files: the count of finished shots, the new run.json and the old one. */
static const char progress_name[] = "progress", ready_name[] = "ready", previous_name[] = "previous";
/* Of a run's time, what waiting for the disk between shots may take. */
static const double SYNCING_SHARE = 0.02;

static ws_path inner(const ws_staging *staging, const char *name) {
    return ws_path_format("%s/unfinished/%s", staging->path.text, name);
}

static ws_path outer(const ws_staging *staging, const char *name) {
    return ws_path_format("%s/%s", staging->path.text, name);
}

ws_path ws_staging_path(const ws_staging *staging, const char *name) {
    return inner(staging, ws_path_format("%s%s", name, suffix).text);
}

static bool is_part(const char *name) {
    return strlen(name) > strlen(suffix) && strcmp(name + strlen(name) - strlen(suffix), suffix) == 0;
}

/* Those that start with a point are still being written. */
static int is_result(const struct dirent *entry) { return entry->d_name[0] != '.' && is_part(entry->d_name); }
static int by_name(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

typedef bool result_visitor(const ws_staging *staging, const char *name, void *context, ws_error *error);

static bool visit_results(const ws_staging *staging, result_visitor *visit, void *context, ws_error *error) {
    struct dirent **entries;
    int count = scandir(inner(staging, "").text, &entries, is_result, by_name);
    if (count < 0)
        return ws_runtime_error(error, "%s: cannot list it: %s", inner(staging, "").text, strerror(errno));
    bool ok = true;
    for (int k = 0; k < count; k++) {
        char *name = entries[k]->d_name;
        name[strlen(name) - strlen(suffix)] = '\0';
        ok = ok && visit(staging, name, context, error);
        free(entries[k]);
    }
    free((void *)entries);
    return ok;
}

/* Deletes only what staging writes, in case the user keeps something there. */
static void clear(const ws_staging *staging) {
    unlink(inner(staging, progress_name).text);
    unlink(inner(staging, ready_name).text);
    DIR *folder = opendir(inner(staging, "").text);
    if (!folder) return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (is_part(entry->d_name)) unlink(inner(staging, entry->d_name).text);
    closedir(folder);
    rmdir(inner(staging, "").text);
}

static bool move(const char *from, const char *to, ws_error *error) {
    return rename(from, to) == 0 ||
           ws_runtime_error(error, "cannot move %s to %s: %s", from, to, strerror(errno));
}

static bool move_out(const ws_staging *staging, const char *name, void *context, ws_error *error) {
    (void)context;
    return move(ws_staging_path(staging, name).text, outer(staging, name).text, error);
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

/* What vouches for the results must not reach the disk before they do. */
static bool sync_results(const ws_staging *staging, bool all, ws_error *error) {
    off_t largest = all ? INT64_MAX : 64 << 20;
    return visit_results(staging, sync_result, &(syncing){false, largest}, error) &&
           visit_results(staging, sync_result, &(syncing){true, largest}, error);
}

static void delete_previous(const ws_staging *staging, const char *const *inputs, int input_count) {
    ws_path path = inner(staging, previous_name);
    json_t *report = ws_json_load(path.text), *item;
    size_t index;
    json_array_foreach(json_object_get(report, "files"), index, item) {
        const char *name = json_string_value(item);
        if (!name || strchr(name, '/')) continue;
        ws_path old = outer(staging, name);
        bool is_input = false;
        for (int k = 0; k < input_count; k++) is_input |= ws_same_file(old.text, inputs[k]);
        if (!is_input) unlink(old.text);
    }
    json_decref(report);
    unlink(path.text);
}

/* Can be repeated after being stopped anywhere. */
static bool complete(const ws_staging *staging, const char *const *inputs, int input_count, ws_error *error) {
    ws_path report = outer(staging, "run.json");
    unlink(inner(staging, progress_name).text);
    if (ws_path_exists(report.text) && !move(report.text, inner(staging, previous_name).text, error))
        return false;
    delete_previous(staging, inputs, input_count);
    if (!visit_results(staging, move_out, NULL, error) ||
        !move(inner(staging, ready_name).text, report.text, error))
        return false;
    clear(staging);
    return true;
}

/* A later version's results could not be replaced whole. */
static bool is_known(ws_path report, ws_error *error) {
    json_t *content;
    bool ok = ws_load_report(report.text, &content, error);
    json_decref(content);
    return ok;
}

bool ws_staging_open(ws_staging *staging, const char *path, ws_error *error) {
    *staging = (ws_staging){.path = ws_path_format("%s", path),
                            .lock = -1,
                            .created = !ws_path_exists(path),
                            .opened_at = ws_now()};
    if (!*path) return ws_input_error(error, WS_NOWHERE, "the output folder's name is empty");
    if (!ws_make_folder(path, error)) return false;
    int folder = access(path, W_OK | X_OK) == 0 ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder < 0)
        return ws_input_error(error, WS_IN_FILE(path), "cannot write in this folder: %s; choose another",
                              strerror(errno));
    /* Some network file systems have no locks, and are used without. */
    if (flock(folder, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(folder);
        return ws_input_error(error, WS_IN_FILE(path),
                              "another run is writing in this folder; wait for it, or choose another");
    }
    staging->lock = folder;
    if (!is_known(outer(staging, "run.json"), error) || !is_known(inner(staging, progress_name), error))
        return false;
    return !ws_path_exists(inner(staging, ready_name).text) || complete(staging, NULL, 0, error);
}

bool ws_staging_resume(ws_staging *staging, uint64_t identity, bool *published, ws_error *error) {
    ws_path progress = inner(staging, progress_name), report = outer(staging, "run.json");
    bool unfinished = ws_path_exists(progress.text);
    *published = false;
    if (!unfinished && !ws_path_exists(report.text)) return true;
    json_t *content = ws_json_load(unfinished ? progress.text : report.text);
    const char *found = ws_json_get_string(content, "problem");
    double shots = ws_json_get_number(content, "shots");
    bool named = *found, same = strcmp(found, ws_path_format("%016" PRIx64, identity).text) == 0;
    json_decref(content);
    /* Beside another problem's finished results, a run that got no shot done has nothing to take up. */
    if (!unfinished && (!named || (!same && ws_path_exists(inner(staging, "").text)))) return true;
    if (!same || shots < 0 || shots > INT32_MAX)
        return ws_input_error(
            error, WS_IN_FILE(staging->path.text),
            "cannot resume: this folder is from a different problem (the equations, model, survey, "
            "outputs or version differ); run without --resume, or choose another folder");
    staging->finished_shots = staging->noted_shots = (int)shots;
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
    ws_error ignored;
    visit_results(staging, add_size, &room, &ignored);
    return room;
}

bool ws_staging_begin(ws_staging *staging, ws_error *error) {
    if (staging->begun) return true;
    clear(staging);
    staging->begun = ws_make_folder(inner(staging, "").text, error);
    if (!staging->begun) error->status = WS_FAILED;
    return staging->begun;
}

static bool write_progress(ws_staging *staging, ws_error *error) {
    double start = ws_now();
    if (!sync_results(staging, true, error)) return false;
    json_t *progress =
        json_pack("{si so si}", "format", WS_REPORT_FORMAT, "problem",
                  json_sprintf("%016" PRIx64, staging->identity), "shots", staging->finished_shots);
    if (!ws_json_save(progress, inner(staging, progress_name).text, error)) return false;
    staging->noted_shots = staging->finished_shots;
    staging->syncing_seconds += ws_now() - start;
    return true;
}

bool ws_staging_note_progress(ws_staging *staging, uint64_t identity, int finished_shots, ws_error *error) {
    staging->identity = identity;
    staging->finished_shots = finished_shots;
    if (staging->syncing_seconds > SYNCING_SHARE * (ws_now() - staging->opened_at)) return true;
    if (write_progress(staging, error)) return true;
    staging->finished_shots =
        staging->noted_shots; /* a sync that failed may pass the next time, with data lost */
    return false;
}

static bool add_item(const ws_staging *staging, const char *name, void *context, ws_error *error) {
    struct stat status;
    /* Found now, while the earlier results are still whole. */
    if (lstat(outer(staging, name).text, &status) == 0 && S_ISDIR(status.st_mode))
        return ws_runtime_error(error, "%s: a folder is in the way of this result; move it",
                                outer(staging, name).text);
    return json_array_append_new(context, json_string(name)) == 0 || ws_out_of_memory(error);
}

bool ws_staging_publish(ws_staging *staging, json_t *report, const char *const *inputs, int input_count,
                        ws_error *error) {
    json_object_set_new(report, "files", json_array());
    if (!visit_results(staging, add_item, json_object_get(report, "files"), error)) {
        json_decref(report);
        return false;
    }
    ws_path draft = inner(staging, ".ready.part");
    /* Waiting for large files can take longer than the run, and is worth it only if older ones are at stake.
     */
    bool replaces = ws_path_exists(outer(staging, "run.json").text);
    if (!ws_json_save(report, draft.text, error) || !ws_sync_file(draft.text, false, error) ||
        !sync_results(staging, replaces, error) || !ws_sync_file(draft.text, true, error) ||
        !move(draft.text, inner(staging, ready_name).text, error)) {
        staging->finished_shots = staging->noted_shots;
        return false;
    }
    staging->begun = false;
    return complete(staging, inputs, input_count, error);
}

void ws_staging_close(ws_staging *staging) {
    if (staging->lock < 0) return;
    ws_error ignored;
    if (staging->begun && staging->finished_shots > staging->noted_shots) write_progress(staging, &ignored);
    if (staging->begun && staging->noted_shots == 0) clear(staging);
    if (staging->created) rmdir(staging->path.text); /* fails unless it is empty */
    close(staging->lock);
    staging->lock = -1;
}

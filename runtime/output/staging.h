/* How results reach a folder without ever looking whole too early, or mixing with those of another run.
 *
 * They grow as unfinished/NAME.part. Publishing takes the old run.json away, deletes the files that it lists,
 * moves the new files in, and moves the new run.json in last. If that is cut short, the next run completes
 * it. Only an optimiser writes in place, to the subfolders `iterations` and `stages`. */
#ifndef WS_STAGING_H
#define WS_STAGING_H

#include "runtime/system/replace.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    ws_path path;
    const ws_write_policy *policy;
    json_t *patterns; /* for fnmatch: all that the command may write */
    int lock;         /* a descriptor of the folder; -1 if it is not held */
    bool created;     /* the folder is ours alone, and goes again if nothing is written */
    bool begun;
    int finished_shots, synced_shots; /* the second are safe on the disk */
    uint64_t identity;
    double opened_at, syncing_seconds;
} ws_staging;

/* Makes the folder, and locks it against other runs. Refuses one with another command's results. Close it
 * either way. */
bool ws_staging_open(ws_staging *staging, const char *path, const char *command,
                     const ws_write_policy *policy, ws_error *error);
/* Takes up what a run of the same problem left, and sets `finished_shots`; refuses that of another problem.
 * `published` tells that the run had ended, so that nothing is left to do. */
bool ws_staging_resume(ws_staging *staging, uint64_t identity, bool *published, ws_error *error);
/* Refuses if files that match the patterns, or unfinished work that is not resumed, may not be replaced. */
bool ws_staging_claim(ws_staging *staging, json_t *patterns, bool resumes_iterations, ws_error *error);
/* Free bytes, counting those that an earlier unfinished run would give back. */
double ws_staging_room(const ws_staging *staging);
/* Throws away what an earlier run left unfinished. Only the first call does anything. */
bool ws_staging_begin(ws_staging *staging, ws_error *error);
/* Deletes the claimed files in `iterations` and `stages`. */
void ws_staging_clear_iterations(const ws_staging *staging);
ws_path ws_staging_path(const ws_staging *staging, const char *name);
/* Shots that end in quick succession are noted together, at the latest on closing. */
bool ws_staging_note_progress(ws_staging *staging, uint64_t identity, int finished_shots, ws_error *error);
/* Adds the list of files to the report, and releases it. */
bool ws_staging_publish(ws_staging *staging, json_t *report, ws_error *error);
void ws_staging_close(ws_staging *staging);

/* The rest is shared by staging.c and claim.c. */

#define WS_PROGRESS_FILE "progress" /* in `unfinished`: the count of finished shots */
#define WS_CHECKPOINT_FILE "iterations/checkpoint.bin"

static inline ws_path ws_in_unfinished(const ws_staging *staging, const char *name) {
    return ws_path_format("%s/unfinished/%s", staging->path.text, name);
}

static inline ws_path ws_in_folder(const ws_staging *staging, const char *name) {
    return ws_path_format("%s/%s", staging->path.text, name);
}

typedef bool ws_file_visitor(const ws_staging *staging, const char *name, void *context, ws_error *error);
/* The results in `unfinished`; or the files that match the command's patterns, in the folder or in
 * `iterations` and `stages`. */
typedef enum { WS_STAGED, WS_CLAIMED, WS_IN_ITERATIONS } ws_file_group;

/* Names are those that the files have, or will have, from the folder on. */
bool ws_visit_files(const ws_staging *staging, ws_file_group group, ws_file_visitor *act, void *context,
                    ws_error *error);

/* Whether run.json and the files of the group's names may be replaced. The old run.json lists `files`. */
bool ws_may_replace_files(const ws_staging *staging, ws_file_group group, json_t *files, ws_error *error);
/* Of a report's content. It first removes the report's own checksum. */
json_t *ws_report_checksum(json_t *report);

#endif

/* What staging.c and claim.c share: the files of a results folder. */
#ifndef WS_STAGING_FILES_H
#define WS_STAGING_FILES_H

#include "runtime/output/staging.h"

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
 * `iterations`. */
typedef enum { WS_STAGED, WS_CLAIMED, WS_IN_ITERATIONS } ws_file_group;

/* Names are those that the files have, or will have, from the folder on. */
bool ws_visit_files(const ws_staging *staging, ws_file_group group, ws_file_visitor *act, void *context,
                    ws_error *error);

/* Whether run.json and the group's namesakes may be replaced. `files` are those that the old run.json lists.
 */
bool ws_may_replace_files(const ws_staging *staging, ws_file_group group, json_t *files, ws_error *error);
/* Of a report's content. It first removes the report's own checksum. */
json_t *ws_report_checksum(json_t *report);

#endif

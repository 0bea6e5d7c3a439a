/* The rule for what a command may replace or delete. Every file that a user gets goes through it.
 *
 * - Never one of the command's own inputs.
 * - Otherwise a file that Wavesmith wrote, and that has not changed since.
 * - With `overwrite`, also any other file that has a result's name, unfinished work, and another command's
 * results.
 *
 * What Wavesmith wrote is known by fingerprints: in run.json for a run, in a picture itself, and in a hidden
 * list for other files.
 */
#ifndef WS_REPLACE_H
#define WS_REPLACE_H

#include "runtime/system/text/json.h"

/* A zeroed one has no inputs. */
typedef struct {
    json_t *inputs; /* an object: each file's identity, and its path */
    bool overwrite, out_of_memory;
} ws_write_policy;

/* Files are told apart by device and inode, so any spelling of a path will do. */
void ws_add_input(ws_write_policy *policy, const char *path);
void ws_free_inputs(ws_write_policy *policy);

/* `is_own` tells that Wavesmith wrote the file and that it is unchanged. True if nothing has that name. */
bool ws_may_replace(const ws_write_policy *policy, const char *path, bool is_own, ws_error *error);
/* For work that the command would discard. `what` is in the folder, and `other_way` may be "". */
bool ws_may_discard(const ws_write_policy *policy, const char *folder, const char *what,
                    const char *other_way, ws_error *error);
/* Deletes a file that Wavesmith wrote and that is unchanged, unless it is an input. */
void ws_remove_own(const ws_write_policy *policy, const char *path);

/* Of a file as it is now: its CRC-32, or for a large one its size and time, which cost nothing to take. */
json_t *ws_fingerprint(const char *path);
/* Takes NULL. */
bool ws_is_unchanged(const char *path, const json_t *fingerprint);
/* The names in a list whose files are unchanged, as an object's keys. A line of the list is a fingerprint, a
 * space and a name, from the list's folder on. With `only`, other names are skipped. */
json_t *ws_read_file_list(const char *list, const char *only);

/* For a file that belongs to no run. Claim it before any work and, unless it is a picture, register it once
 * written. */
bool ws_claim_file(const ws_write_policy *policy, const char *path, ws_error *error);
void ws_register_file(const char *path);
/* Writes a PNG, SVG or PDF file with its fingerprint. Pictures can be drawn again, so any command may replace
 * another's. */
bool ws_write_picture(const char *path, const void *bytes, size_t size, ws_error *error);
bool ws_is_own_picture(const char *path);

#endif

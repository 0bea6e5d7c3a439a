/* How results reach a folder without ever looking whole too early, or mixing with those of another run.
 *
 * They grow as unfinished/NAME.part. Publishing takes the old run.json away, deletes the files that it lists,
 * moves the new files in, and moves the new run.json in last. If that is cut short, the next run completes
 * it. */
#ifndef WS_STAGING_H
#define WS_STAGING_H

#include "runtime/system/text/report.h"

typedef struct {
    ws_path path;
    int lock;     /* a descriptor of the folder; -1 if it is not held */
    bool created; /* the folder is ours alone, and goes again if nothing is written */
    bool begun;
    int finished_shots, noted_shots; /* the second are safe on the disk */
    uint64_t identity;
    double opened_at, syncing_seconds;
} ws_staging;

/* Makes the folder and keeps other runs out of it. Close it either way. */
bool ws_staging_open(ws_staging *staging, const char *path, ws_error *error);
/* Takes up what a run of the same problem left, and sets `finished_shots`; refuses that of another problem.
 * `published` tells that the run had ended, so that nothing is left to do. */
bool ws_staging_resume(ws_staging *staging, uint64_t identity, bool *published, ws_error *error);
/* Free bytes, counting those that an earlier unfinished run would give back. */
double ws_staging_room(const ws_staging *staging);
/* Throws away what an earlier run left unfinished. Only the first call does anything. */
bool ws_staging_begin(ws_staging *staging, ws_error *error);
ws_path ws_staging_path(const ws_staging *staging, const char *name);
/* Shots that end in quick succession are noted together, at the latest on closing. */
bool ws_staging_note_progress(ws_staging *staging, uint64_t identity, int finished_shots, ws_error *error);
/* Old files that are among `inputs` stay, unless a new one has their name. */
bool ws_staging_publish(ws_staging *staging, json_t *report, const char *const *inputs, int input_count,
                        ws_error *error);
void ws_staging_close(ws_staging *staging);

#endif

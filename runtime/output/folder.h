/* The folder that a run writes.
 *
 *     folder = ws_folder_open(&problem, plan, &options, error);    after ws_plan_create
 *     ok = ws_plan_run(plan, ws_folder_sink(folder), error) && ws_folder_finish(folder, &record, error);
 *     ws_folder_close(folder);
 *
 * Results grow in the subfolder `unfinished`, and take the place of earlier ones only when all is written. */
#ifndef WS_FOLDER_H
#define WS_FOLDER_H

#include "runtime/output/model_notes.h"
#include "runtime/plan/plan.h"
#include "runtime/system/disk.h"

/* Zeroed options, with a path, give .npy files and pictures. */
typedef struct {
    const char *path;
    const char *trace_format; /* the user's word: npy, segy or su; NULL is npy */
    bool no_pictures;
    bool vtk, animation;         /* snapshots also as .vti files with a .pvd, and as a GIF */
    bool resume;                 /* skip the shots that an interrupted run of the same problem finished */
    bool save_state;             /* write state_SHOT.bin */
    const char *continue_from;   /* a folder with saved states to start from, or NULL */
    ws_model_notes *model_notes; /* attached before planning; without them the model is fetched again */
    ws_observer observer;        /* for notes and warnings */
} ws_folder_options;

typedef struct {
    const char *name, *value;
} ws_named_text;

/* What it takes to repeat the run, for run.json. Any of it may be missing. */
typedef struct {
    const char *command, *script; /* such as "run" and "shot.lua" */
    const ws_named_text *options; /* name=value, as given or defaulted */
    const char *const *inputs;    /* paths of the files read, script included; hashed here */
    struct json_t *extra;         /* an object of more keys */
    int option_count, input_count;
    double total_seconds; /* up to the call; the time to finish the folder is added */
} ws_run_record;

typedef struct ws_folder ws_folder;

/* Refuses what could not be written, such as too many samples for SEG-Y, before touching anything. The
 * problem and the plan must outlive the folder. NULL on a fault. */
ws_folder *ws_folder_open(const ws_problem *problem, const ws_plan *plan, const ws_folder_options *options,
                          ws_error *error);
const ws_sink *ws_folder_sink(ws_folder *folder);
/* Adds NAME.npy to the results, such as a gradient. */
bool ws_folder_add_array(ws_folder *folder, const char *name, const ws_array *values, ws_error *error);
/* The same for an array that the caller writes: gives its path. */
bool ws_folder_place_array(ws_folder *folder, const char *name, ws_path *path, ws_error *error);
/* Where to write another result, such as a picture, after the first array. */
ws_path ws_folder_file(const ws_folder *folder, const char *name);
/* Draws the pictures, writes run.json and moves everything into place. `given` may be NULL. */
bool ws_folder_finish(ws_folder *folder, const ws_run_record *given, ws_error *error);
/* Without ws_folder_finish, finished shots stay in `unfinished` for `resume`. Takes NULL. */
void ws_folder_close(ws_folder *folder);

#endif

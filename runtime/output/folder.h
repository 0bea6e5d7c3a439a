/* The folder that a run writes.
 *
 *     folder = ws_folder_open(&problem, plan, &options, error);    after ws_plan_create
 *     ok = ws_forward(plan, ws_folder_sink(folder), NULL, error) && ws_folder_finish(folder, &record, error);
 *     ws_folder_close(folder);
 *
 * Results grow in the subfolder `unfinished`, and take the place of earlier ones only when all is written. */
#ifndef WS_FOLDER_H
#define WS_FOLDER_H

#include "runtime/plan/plan.h"
#include "runtime/plot/plot.h"
#include "runtime/system/replace.h"

/* What the output folder needs to know of the model: a checksum and small panels of each material. */

typedef struct ws_model_summary ws_model_summary;

/* Wraps the problem's inputs, so that the summary is made whenever a plan fetches them. A costly model is
 * then not computed again for the folder. Free it after the plan. NULL if out of memory. */
ws_model_summary *ws_model_summary_attach(ws_problem *problem, bool with_panels);
/* A summary that fetches each material when it is first asked for. */
ws_model_summary *ws_model_summary_create(const ws_problem *problem, bool with_panels);
/* For a model that this process must not fetch: each material's checksum, and no panels. */
void ws_model_summary_set_checksums(ws_model_summary *summary, const uint32_t *checksums);
void ws_model_summary_free(ws_model_summary *summary);

/* Zeroed options, with a path, a command and a policy, give .npy files and pictures. */
typedef struct {
    const char *path, *command;
    const ws_write_policy *policy; /* its inputs may grow until the folder is finished */
    json_t *more_files;       /* patterns, for fnmatch, of the files that the caller will add; may be NULL */
    const char *trace_format; /* the user's word: npy, segy or su; NULL is npy */
    bool no_pictures;
    ws_picture_options pictures;
    bool vtk, animation;             /* snapshots also as .vti files with a .pvd, and as a GIF */
    bool resume;                     /* take up the shots or the iterations that the same command left */
    bool save_state;                 /* write state_SHOT.bin */
    const char *continue_from;       /* a folder with saved states to start from, or NULL */
    ws_model_summary *model_summary; /* attached before planning; without it the model is fetched again */
    ws_observer observer;            /* for notes and warnings */
} ws_folder_options;

typedef struct {
    const char *name, *value;
} ws_named_text;

/* What it takes to repeat the run, for run.json. Any of it may be missing. */
typedef struct {
    const char *script;
    const ws_named_text *options; /* name=value, as given or defaulted */
    struct json_t *extra;         /* an object of more keys */
    int option_count;
    double total_seconds; /* up to the call; the time to finish the folder is added */
} ws_run_record;

typedef struct ws_folder ws_folder;

static inline ws_path ws_state_name(int shot) { return ws_path_format("state_%d.bin", shot); }

/* Refuses what could not be written, or may not be replaced, before touching anything. The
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
/* Deletes the files in the subfolders `iterations` and `stages` that `more_files` match. */
void ws_folder_clear_iterations(void *folder);
/* Draws the pictures, writes run.json and moves everything into place. */
bool ws_folder_finish(ws_folder *folder, const ws_run_record *record, ws_error *error);
/* Without ws_folder_finish, finished shots stay in `unfinished` for `resume`. Takes NULL. */
void ws_folder_close(ws_folder *folder);

/* A hash of the problem on its grid, without what only sets its accuracy: order, weights, precision, step and
 * the layers' thickness and tuning. Wavelets count for that many seconds. */
bool ws_physics_identity(const ws_problem *problem, double seconds, uint64_t *identity, ws_error *error);

#endif

/* The files of a standalone folder, other than its kernels. */
#ifndef WS_STANDALONE_SOURCES_H
#define WS_STANDALONE_SOURCES_H

#include "runtime/workbench/emit/standalone/standalone.h"
#include "runtime/workbench/internal.h"

/* Files gathered in memory, and then put in a folder that may hold a user's own. */

typedef struct ws_pending_file {
    const char *name;
    ws_text head;
    const void *body; /* borrowed */
    size_t body_size;
    struct ws_pending_file *next;
} ws_pending_file;

/* A zeroed one is empty. Running out of memory is reported when the files are written. */
typedef struct {
    ws_arena arena;
    ws_pending_file *files, spare;
} ws_file_set;

/* Gives the new file's text to fill. The name must outlive the files. */
ws_text *ws_file_set_add(ws_file_set *files, const char *name);
/* As .npy. The values are borrowed. */
void ws_file_set_add_array(ws_file_set *files, const char *name, const ws_array *values);
/* The folder keeps a list of what was written. Earlier files that are no longer in the set are removed. */
bool ws_file_set_write(const ws_file_set *files, const char *folder, const ws_write_policy *policy,
                       ws_error *error);
void ws_file_set_free(ws_file_set *files);

/* Refuses what an emitted program cannot do. */
bool ws_can_stand_alone(const ws_problem *problem, ws_error *error);
/* Gives a wavefield at rest the points and the signals of one shot. */
bool ws_load_signals(const ws_executor_setup *setup, ws_wavefield *field, int shot,
                     const ws_shot_points *points, ws_error *error);

/* formulas.c. Each is false if memory ran out. */
bool ws_describe_model(const ws_plan *plan, const ws_problem *given, ws_arena *arena,
                       ws_standalone_model *model);
bool ws_describe_taps(const ws_plan *plan, int number, ws_arena *arena, ws_standalone_shot *shot);

/* Serialises a plan's structures. They are copied whole, so only a new pointer needs code here. */

void ws_serialise_plan(const ws_standalone_plan *plan, uint64_t kernels, ws_text *bytes);
void ws_serialise_shot(const ws_standalone_shot *shot, const ws_job *job, uint64_t kernels, ws_text *bytes);

/* Files of the source tree, which bundle.cmake compiles in. The list ends with a NULL path. */
typedef struct {
    const char *path, *text;
    bool for_c, for_cuda; /* is part of that target's runtime */
} ws_bundled_file;
extern const ws_bundled_file ws_bundle[];

void ws_add_standalone_sources(const ws_plan *plan, const ws_standalone_plan *standalone, uint64_t kernels,
                               const char *prefix, ws_file_set *files);

#endif

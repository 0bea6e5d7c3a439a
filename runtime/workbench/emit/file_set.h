/* Files gathered in memory, and then put in a folder that may hold a user's own. */
#ifndef WS_FILE_SET_H
#define WS_FILE_SET_H

#include "codegen/support/arena.h"
#include "codegen/support/text.h"
#include "runtime/device/array.h"
#include "runtime/system/replace.h"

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

#endif

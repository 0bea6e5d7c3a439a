/* Files gathered in memory, and then put in a folder that may hold a user's own. */
#ifndef WS_PARCEL_H
#define WS_PARCEL_H

#include "codegen/support/arena.h"
#include "codegen/support/text.h"
#include "runtime/device/array.h"

typedef struct ws_parcel_file {
    const char *name;
    ws_text head;
    const void *body; /* borrowed */
    size_t body_size;
    struct ws_parcel_file *next;
} ws_parcel_file;

/* A zeroed one is empty. Running out of memory is reported on delivery. */
typedef struct {
    ws_arena arena;
    ws_parcel_file *files, spare;
} ws_parcel;

/* Gives the new file's text to fill. The name must outlive the parcel. */
ws_text *ws_parcel_add(ws_parcel *parcel, const char *name);
/* As .npy. The values are borrowed. */
void ws_parcel_add_array(ws_parcel *parcel, const char *name, const ws_array *values);
/* The folder keeps a list of what was delivered, with checksums. Only files that still match it are replaced
 * or removed. */
bool ws_deliver_parcel(const ws_parcel *parcel, const char *folder, ws_error *error);
void ws_parcel_free(ws_parcel *parcel);

#endif

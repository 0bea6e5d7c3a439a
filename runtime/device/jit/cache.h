/* Compiled code and tuning results on disk. The folder is private to its user and bounded in size; an entry
 * ends with its own size and checksum, and appears whole or not at all. Without a working cache, runs
 * compile each time. */
#ifndef WS_CACHE_H
#define WS_CACHE_H

#include "codegen/support/text.h"
#include "runtime/system/disk.h"

typedef struct {
    char name[64];
} ws_cache_key;

/* From all that the entry depends on. The list ends with NULL. */
ws_cache_key ws_make_cache_key(const char *extension, const char *const *parts);

/* Either of `path` and `content` may be NULL. */
bool ws_cache_find(const ws_cache_key *key, ws_path *path, ws_text *content);
bool ws_cache_put(const ws_cache_key *key, const void *bytes, size_t count);

bool ws_cache_remove(const ws_cache_key *key);
/* The entries with that extension, in the order of their names; free the list. Gives their number, and the
 * folder. */
int ws_cache_list(const char *extension, ws_cache_key **keys, ws_path *folder);

/* A new private folder, in the cache if possible. */
bool ws_make_work_folder(ws_path *folder);
void ws_remove_work_folder(const ws_path *folder);

#endif

/* A file of structures as they lie in memory, with offsets in place of their pointers. It holds a
 * header, the structures, and then the place of every pointer. The first structure is the root. */
#ifndef WS_SERIALISED_H
#define WS_SERIALISED_H

#include "codegen/support/arena.h"
#include "codegen/support/hash.h"

#include <stdint.h>

_Static_assert(sizeof(void *) == sizeof(uint64_t) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "these files are for little-endian 64-bit machines");

#define WS_SERIALISED_MAGIC "wavesmith image"

typedef struct {
    char magic[16];
    uint64_t kernels;  /* a hash of those that it was made for */
    uint64_t checksum; /* of all that follows it */
    uint64_t size, pointer_count;
} ws_serialised_header;

static inline uint64_t ws_serialised_checksum(const char *bytes, size_t size) {
    size_t start = offsetof(ws_serialised_header, size);
    return ws_hash(WS_HASH_START, bytes + start, size - start);
}

/* Gives the root, in the arena, or NULL. */
void *ws_load_serialised(const char *path, uint64_t kernels, ws_arena *arena, ws_error *error);

#endif

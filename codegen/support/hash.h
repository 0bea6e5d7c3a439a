/* FNV-1a: tells different things apart, though not against someone who tries to make them collide. */
#ifndef WS_HASH_H
#define WS_HASH_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define WS_HASH_START UINT64_C(0xcbf29ce484222325)

static inline uint64_t ws_hash(uint64_t hash, const void *bytes, size_t count) {
    for (size_t k = 0; k < count; k++) hash = (hash ^ ((const unsigned char *)bytes)[k]) * 0x100000001b3;
    return hash;
}

static inline uint64_t ws_hash_text(uint64_t hash, const char *text) {
    return ws_hash(hash, text, strlen(text) + 1);
}

#endif

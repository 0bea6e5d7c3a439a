/* Many small allocations that end together. A zeroed arena is empty and ready. */
#ifndef WS_ARENA_H
#define WS_ARENA_H

#include "codegen/support/error.h"

#include <stddef.h>

typedef struct {
    struct ws_arena_block *blocks;
    bool failed; /* stays set once an allocation has failed */
} ws_arena;

/* Zeroed, or NULL. A count of 0 still gives a pointer. */
void *ws_arena_alloc(ws_arena *arena, size_t count, size_t size);
#define WS_NEW(arena, type, count) ((type *)ws_arena_alloc(arena, (size_t)(count), sizeof(type)))

/* Gives "" on failure, so that names need no check each. */
const char *ws_arena_format(ws_arena *arena, const char *format, ...) WS_PRINTF(2);
void ws_arena_free(ws_arena *arena);

#endif

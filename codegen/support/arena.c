#include "codegen/support/arena.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

struct ws_arena_block {
    struct ws_arena_block *next;
    max_align_t data[];
};

void *ws_arena_alloc(ws_arena *arena, size_t count, size_t size) {
    struct ws_arena_block *block = NULL;
    if (size == 0 || count <= SIZE_MAX / 2 / size) block = calloc(1, sizeof *block + count * size);
    if (!block) {
        arena->failed = true;
        return NULL;
    }
    block->next = arena->blocks;
    arena->blocks = block;
    return block->data;
}

const char *ws_arena_format(ws_arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = length < 0 ? NULL : WS_NEW(arena, char, length + 1);
    if (!text) return "";
    va_start(arguments, format);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

void ws_arena_free(ws_arena *arena) {
    while (arena->blocks) {
        struct ws_arena_block *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
    arena->failed = false;
}

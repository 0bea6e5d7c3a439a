/* The two compilers of generated C. */
#ifndef WS_COMPILERS_H
#define WS_COMPILERS_H

#include "runtime/device/jit/cache.h"

#include <stdatomic.h>

typedef struct {
    const void *functions; /* its table wavesmith_stages */
    void *handle;
    void (*unload)(void *handle);
} ws_module;

bool ws_compile_with_tinycc(const char *source, ws_module *module, ws_error *error);

typedef struct {
    ws_path path;
    char identity[4400]; /* changes when the compiler does */
} ws_compiler;

/* The one that WAVESMITH_CC names, or else the first of cc, gcc and clang on the PATH, or pip's Zig. */
bool ws_find_compiler(ws_compiler *compiler);
bool ws_find_program(const char *name, ws_path *path);
bool ws_load_cached(const ws_compiler *compiler, const char *source, ws_module *module);
/* Starts the compiler without a shell, on up to so many cores, waits for it, and caches the result. `cancel`
 * ends it early. */
bool ws_compile_with_system(const ws_compiler *compiler, const char *source, int cores,
                            const atomic_bool *cancel, ws_module *module, ws_error *error);

enum { WS_MOST_C_UNITS = 32 };
/* Fills at most so many empty texts, which together define what the source does, and gives their number. */
int ws_share_sections(const char *source, int cores, ws_text *units);

#endif

/* libtcc, which compiles in memory in a millisecond or so. */
#include "runtime/device/jit/compilers.h"

#include <libtcc.h>
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

/* libtcc has global state, and does not guard the setting up of its own lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void take_lock(void) { pthread_mutex_lock(&lock); }
static void release_lock(void) { pthread_mutex_unlock(&lock); }

__attribute__((constructor)) static void prepare_libtcc(void) {
    pthread_atfork(take_lock, release_lock, release_lock);
}

static void keep_first_error(void *context, const char *message) {
    ws_error *error = context;
    if (error->status == WS_OK)
        (void)ws_runtime_error(error, "internal error: TinyCC refused the kernels: %s", message);
}

#ifdef TCC_RELOCATE_AUTO
/* Left to itself, TinyCC 0.9.27 makes part of the heap executable for good. The mapping starts with its size.
 */
static void unload(void *mapping) { munmap(mapping, *(size_t *)mapping); }

static bool relocate(TCCState *state, ws_module *module) {
    enum { FRONT = 64 };
    int needed = tcc_relocate(state, NULL);
    size_t size = FRONT + (size_t)needed;
    char *mapping = needed < 0 ? MAP_FAILED
                               : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return false;
    memcpy(mapping, &size, sizeof size);
    module->handle = mapping;
    return tcc_relocate(state, mapping + FRONT) == 0 && mprotect(mapping, size, PROT_READ | PROT_EXEC) == 0;
}
#else
static void unload(void *state) {
    take_lock();
    tcc_delete(state);
    release_lock();
}

static bool relocate(TCCState *state, ws_module *module) {
    module->handle = state;
    return tcc_relocate(state) == 0;
}
#endif

static const void *compile(TCCState *state, const char *source, ws_module *module) {
    static const struct {
        const char *name;
        void (*address)(void);
    } externals[] = {{"fmaf", (void (*)(void))fmaf},     {"fma", (void (*)(void))fma},
                     {"sqrt", (void (*)(void))sqrt},     {"fabs", (void (*)(void))fabs},
                     {"memset", (void (*)(void))memset}, {"memmove", (void (*)(void))memmove}};
    tcc_set_options(state, "-nostdlib -nostdinc -Wall -Werror");
    if (tcc_set_output_type(state, TCC_OUTPUT_MEMORY) < 0 || tcc_compile_string(state, source) < 0)
        return NULL;
    for (size_t k = 0; k < sizeof externals / sizeof *externals; k++)
        tcc_add_symbol(state, externals[k].name, (const void *)externals[k].address);
    return relocate(state, module) ? tcc_get_symbol(state, "wavesmith_stages") : NULL;
}

/* Hardened systems forbid it, and libtcc would then end the process. */
static bool may_run_new_code(void) {
    void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) return false;
    bool allowed = mprotect(page, 1, PROT_READ | PROT_WRITE | PROT_EXEC) == 0;
    munmap(page, 1);
    return allowed;
}

bool ws_compile_with_tinycc(const char *source, ws_module *module, ws_error *error) {
    if (!may_run_new_code())
        return ws_runtime_error(error,
                                "this system forbids the executable memory that TinyCC needs; install gcc or "
                                "clang, and use the cpu back end");
    ws_error first_error = {0};
    /* It reads numbers by the locale, so 1.5f would be 1 in German. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) return ws_out_of_memory(error);
    locale_t own = uselocale(plain);
    *module = (ws_module){.unload = unload};
    take_lock();
    TCCState *state = tcc_new();
    if (state) {
        tcc_set_error_func(state, &first_error, keep_first_error);
        module->functions = compile(state, source, module);
        tcc_set_error_func(state, NULL, NULL);
        if (module->handle != state) tcc_delete(state);
    }
    release_lock();
    uselocale(own);
    freelocale(plain);
    if (module->functions) return true;
    if (module->handle) unload(module->handle);
    *module = (ws_module){0};
    return ws_runtime_error(
        error, "%s", first_error.status ? first_error.message : "TinyCC could not make executable memory");
}

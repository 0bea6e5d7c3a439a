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

static void keep_complaint(void *context, const char *message) {
    ws_error *error = context;
    if (error->status == WS_OK)
        (void)ws_runtime_error(error, "internal error: TinyCC refused the kernels: %s", message);
}

static void unload(void *handle) {
    pthread_mutex_lock(&lock);
    tcc_delete(handle);
    pthread_mutex_unlock(&lock);
}

static ws_stage_function *const *compile(TCCState *state, const char *source) {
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
#ifdef TCC_RELOCATE_AUTO
    if (tcc_relocate(state, TCC_RELOCATE_AUTO) < 0) return NULL;
#else
    if (tcc_relocate(state) < 0) return NULL;
#endif
    return tcc_get_symbol(state, "wavesmith_stages");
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
    ws_error complaint = {0};
    /* It reads numbers by the locale, so 1.5f would be 1 in German. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) return ws_out_of_memory(error);
    locale_t own = uselocale(plain);
    pthread_mutex_lock(&lock);
    TCCState *state = tcc_new();
    if (state) tcc_set_error_func(state, &complaint, keep_complaint);
    *module = (ws_module){state ? compile(state, source) : NULL, state, unload};
    if (state) tcc_set_error_func(state, NULL, NULL);
    pthread_mutex_unlock(&lock);
    uselocale(own);
    freelocale(plain);
    if (module->functions) return true;
    if (state) unload(state);
    *module = (ws_module){0};
    return ws_runtime_error(error, "%s",
                            complaint.status ? complaint.message : "TinyCC could not make executable memory");
}

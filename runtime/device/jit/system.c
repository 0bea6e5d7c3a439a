/* The system's C compiler, run as a program, and the shared objects that it makes. */
#include "codegen/support/arena.h"
#include "runtime/device/jit/compilers.h"
#include "runtime/system/machine.h"
#include "runtime/system/python_packages.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __aarch64__
#define THIS_PROCESSOR "-mcpu=native"
#else
#define THIS_PROCESSOR "-march=native"
#endif
/* With many prefetches in a loop, gcc 13 can take minutes to order its instructions, to no gain. */
#define FLAGS                                                                                                \
    "-O2", THIS_PROCESSOR, "-std=c11", "-ffp-contract=off", "-fno-math-errno", "-fno-schedule-insns2", "-w", \
        "-pipe", "-fPIC"

bool ws_find_program(const char *name, ws_path *path) {
    const char *folders = strchr(name, '/') ? "" : getenv("PATH");
    for (const char *next = folders; next; next = strchr(next, ':') ? strchr(next, ':') + 1 : NULL) {
        int length = (int)strcspn(next, ":");
        /* A relative folder on the PATH would run whatever lies in the current one. */
        if (*next != '/' && !strchr(name, '/')) continue;
        struct stat status;
        *path = ws_path_format("%.*s%s%s", length, next, length ? "/" : "", name);
        if (stat(path->text, &status) == 0 && S_ISREG(status.st_mode) && access(path->text, X_OK) == 0)
            return true;
    }
    return false;
}

bool ws_find_compiler(ws_compiler *compiler) {
    const char *chosen = getenv("WAVESMITH_CC");
    bool found = chosen && *chosen
                     ? ws_find_program(chosen, &compiler->path)
                     : ws_find_program("cc", &compiler->path) || ws_find_program("gcc", &compiler->path) ||
                           ws_find_program("clang", &compiler->path) ||
                           ws_find_in_python_packages("ziglang/zig", &compiler->path);
    struct stat status;
    if (!found || stat(compiler->path.text, &status) != 0) return false;
    ws_processor processor = ws_this_processor();
    snprintf(compiler->identity, sizeof compiler->identity, "%s %jd %jd %s %" PRIx64, compiler->path.text,
             (intmax_t)status.st_size, (intmax_t)status.st_mtime, processor.name, processor.features);
    return true;
}

static void unload(void *handle) { dlclose(handle); }

static bool load(const char *path, ws_module *module) {
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    *module = (ws_module){handle ? dlsym(handle, "wavesmith_stages") : NULL, handle, unload};
    if (module->functions) return true;
    if (handle) dlclose(handle);
    *module = (ws_module){0};
    return false;
}

static ws_cache_key key_for(const ws_compiler *compiler, const char *source) {
    return ws_make_cache_key("so", (const char *[]){compiler->identity, source, FLAGS, NULL});
}

bool ws_load_cached(const ws_compiler *compiler, const char *source, ws_module *module) {
    ws_cache_key key = key_for(compiler, source);
    ws_path path;
    return ws_cache_find(&key, &path, NULL) && load(path.text, module);
}

/* In a process group of its own, with its temporary files and Zig's caches in the work folder, so that it can
 * be ended cleanly. */
static int spawn(char *const *words, const ws_path *folder, pid_t *child) {
    enum { FOLDERS = 3 };
    const char *const variables[FOLDERS] = {"TMPDIR=", "ZIG_GLOBAL_CACHE_DIR=", "ZIG_LOCAL_CACHE_DIR="};
    ws_path own[FOLDERS], log = ws_path_format("%s/log", folder->text);
    size_t count = 0;
    while (environ && environ[count]) count++;
    char **environment = (char **)calloc(count + FOLDERS + 1, sizeof *environment);
    if (!environment) return ENOMEM;
    for (int k = 0; k < FOLDERS; k++) {
        own[k] = ws_path_format("%s%s", variables[k], folder->text);
        environment[k] = own[k].text;
    }
    for (size_t k = 0, kept = FOLDERS; k < count; k++) {
        bool is_replaced = false;
        for (int n = 0; n < FOLDERS; n++)
            is_replaced |= strncmp(environ[k], variables[n], strlen(variables[n])) == 0;
        if (!is_replaced) environment[kept++] = environ[k];
    }
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.text, O_WRONLY | O_CREAT | O_APPEND, 0600);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    int failure = posix_spawn(child, words[0], &files, &attributes, words, environment);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    free((void *)environment);
    return failure;
}

static bool await(pid_t child, const atomic_bool *cancel) {
    int status = 0;
    for (pid_t ended; (ended = waitpid(child, &status, WNOHANG)) != child;) {
        /* A host that ignores SIGCHLD leaves nothing to wait for; the output then tells. */
        if (ended < 0 && errno != EINTR) return true;
        if (cancel && atomic_load(cancel)) kill(-child, SIGKILL);
        usleep(1000);
    }
    return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

static bool report_log(const char *program, const ws_path *folder, ws_error *error) {
    void *log = NULL;
    size_t count = 0;
    if (!ws_read_file(ws_path_format("%s/log", folder->text).text, &log, &count, error)) count = 0;
    (void)ws_runtime_error(error, "%s failed: %.*s", program, count < 600 ? (int)count : 600,
                           count ? (char *)log : "");
    if (count) free(log);
    return false;
}

/* Most often the cache is on a file system that is mounted noexec. */
static bool refuse_loading(const char *program, ws_error *error) {
    const char *cause = dlerror();
    return ws_runtime_error(
        error, "what %s made cannot be loaded (%s); WAVESMITH_CACHE moves the folder that it is in", program,
        cause ? cause : "it has no kernels");
}

/* Zig would first build a C library. The few functions that kernels call are in the process already. */
static bool is_zig(const char *program) { return strcmp(ws_path_name(program), "zig") == 0; }

/* The arguments end with NULL. */
static bool start(const ws_path *folder, const char *program, const char *const *arguments, pid_t *child,
                  ws_error *error) {
    static const char *const flags[] = {FLAGS};
    const char *words[sizeof flags / sizeof *flags + WS_MOST_C_UNITS + 16] = {program}, **end = words + 1;
    if (is_zig(program)) *end++ = "cc", *end++ = "-g0", *end++ = "-nostdlib";
    for (size_t k = 0; k < sizeof flags / sizeof *flags; k++) *end++ = flags[k];
    while (*arguments) *end++ = *arguments++;
    int failure = spawn((char *const *)words, folder, child);
    return !failure || ws_runtime_error(error, "%s cannot be started: %s", program, strerror(failure));
}

/* Compiles a source's units side by side, and links them. */
static bool make_library(const ws_path *folder, const char *program, const char *source, int cores,
                         const char *output, const atomic_bool *cancel, ws_error *error) {
    ws_text units[WS_MOST_C_UNITS] = {0};
    pid_t children[WS_MOST_C_UNITS];
    ws_arena arena = {0};
    const char *link[WS_MOST_C_UNITS + 5] = {"-shared", "-o", output}, **objects = link + 3;
    int count = ws_share_sections(source, cores, units), started = 0;
    bool ok = true, succeeded = true;
    for (int k = 0; k < count; k++) {
        const char *input = ws_arena_format(&arena, "%s/kernels%d.c", folder->text, k);
        objects[k] = ws_arena_format(&arena, "%s/kernels%d.o", folder->text, k);
        ok = ok && (!(units[k].failed || arena.failed) || ws_out_of_memory(error)) &&
             ws_write_file(input, "", 0, units[k].data, units[k].length, error) &&
             start(folder, program, (const char *[]){"-c", "-o", objects[k], input, NULL}, &children[k],
                   error);
        started += ok;
        ws_text_free(&units[k]);
    }
    for (int k = 0; k < started; k++) succeeded &= await(children[k], cancel);
    objects[count] = is_zig(program) ? NULL : "-lm";
    if (ok && succeeded && (ok = start(folder, program, link, children, error)))
        succeeded = await(children[0], cancel);
    ws_arena_free(&arena);
    return ok && (succeeded || report_log(program, folder, error));
}

static bool build_in(const ws_path *folder, const ws_compiler *compiler, const char *source, int cores,
                     const atomic_bool *cancel, ws_module *module, ws_error *error) {
    const char *program = compiler->path.text;
    ws_path output = ws_path_format("%s/kernels.so", folder->text);
    if (!make_library(folder, program, source, cores, output.text, cancel, error)) return false;
    if (!load(output.text, module)) return refuse_loading(program, error);
    ws_cache_key key = key_for(compiler, source);
    ws_mapping object;
    if (ws_map_file(output.text, &object, &(ws_error){0})) ws_cache_put(&key, object.bytes, object.size);
    ws_unmap(&object);
    return true;
}

bool ws_compile_with_system(const ws_compiler *compiler, const char *source, int cores,
                            const atomic_bool *cancel, ws_module *module, ws_error *error) {
    ws_path folder;
    if (!ws_make_work_folder(&folder))
        return ws_runtime_error(error, "no temporary folder can be made: %s", strerror(errno));
    bool ok = build_in(&folder, compiler, source, cores, cancel, module, error);
    ws_remove_work_folder(&folder);
    return ok;
}

/* The system's C compiler, run as a program, and the shared objects that it makes. */
#include "codegen/support/hash.h"
#include "runtime/device/jit/compilers.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __aarch64__
#define THIS_PROCESSOR "-mcpu=native"
#else
#define THIS_PROCESSOR "-march=native"
#endif
/* With many prefetches in a loop, gcc 13 can take minutes to order its instructions, to no gain. */
static const char *const optimising_flags[] = {
    "-O2",   THIS_PROCESSOR, "-std=c11", "-ffp-contract=off", "-fno-math-errno", "-fno-schedule-insns2", "-w",
    "-pipe", "-fPIC",        NULL};

void ws_identify_processor(char *name, size_t size, uint64_t *features) {
    FILE *file = fopen("/proc/cpuinfo", "re");
    char *line = NULL;
    size_t room = 0;
    snprintf(name, size, "processor");
    *features = WS_HASH_START;
    while (file && getline(&line, &room, file) > 1) {
        const char *value = strchr(line, ':');
        if (value && strncmp(line, "model name", 10) == 0)
            snprintf(name, size, "%.*s", (int)strcspn(value + 2, "\n"), value + 2);
        if (strncmp(line, "flags", 5) == 0 || strncmp(line, "Features", 8) == 0 ||
            strncmp(line, "CPU part", 8) == 0)
            *features = ws_hash_text(*features, line);
    }
    free(line);
    if (file) fclose(file);
}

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
                           ws_find_program("clang", &compiler->path);
    struct stat status;
    if (!found || stat(compiler->path.text, &status) != 0) return false;
    char processor[128];
    uint64_t features;
    ws_identify_processor(processor, sizeof processor, &features);
    snprintf(compiler->identity, sizeof compiler->identity, "%s %jd %jd %s %" PRIx64, compiler->path.text,
             (intmax_t)status.st_size, (intmax_t)status.st_mtime, processor, features);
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
    const char *parts[16] = {compiler->identity, source};
    memcpy(parts + 2, optimising_flags, sizeof optimising_flags);
    return ws_make_cache_key("so", parts);
}

bool ws_load_cached(const ws_compiler *compiler, const char *source, ws_module *module) {
    ws_cache_key key = key_for(compiler, source);
    ws_path path;
    return ws_cache_find(&key, &path, NULL) && load(path.text, module);
}

/* In a process group of its own, with its temporary files in the work folder, so that it can be ended
 * cleanly. */
static int spawn(char *const *words, const ws_path *folder, pid_t *child) {
    const char *search = getenv("PATH");
    ws_path path = ws_path_format("PATH=%s", search ? search : ""),
            temporary = ws_path_format("TMPDIR=%s", folder->text);
    ws_path log = ws_path_format("%s/log", folder->text);
    const char *libraries = getenv("LD_LIBRARY_PATH");
    ws_path library_path = ws_path_format("LD_LIBRARY_PATH=%s", libraries ? libraries : "");
    char *environment[] = {path.text, temporary.text, libraries ? library_path.text : NULL, NULL};
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.text, O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    int failure = posix_spawn(child, words[0], &files, &attributes, words, environment);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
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

static bool build(const char *program, const char *const *flags, const char *source,
                  const atomic_bool *cancel, const ws_cache_key *key, ws_module *module, ws_error *error) {
    ws_path folder;
    if (!ws_make_work_folder(&folder))
        return ws_runtime_error(error, "no temporary folder can be made: %s", strerror(errno));
    ws_path input = ws_path_format("%s/kernels.c", folder.text),
            output = ws_path_format("%s/kernels.so", folder.text);
    const char *words[32] = {program};
    size_t count = 1;
    while (*flags) words[count++] = *flags++;
    memcpy(words + count, (const char *[]){"-shared", "-o", output.text, input.text, "-lm"},
           5 * sizeof *words);
    pid_t child;
    bool ok = ws_write_file(input.text, "", 0, source, strlen(source), error);
    int failure = ok ? spawn((char *const *)words, &folder, &child) : 0;
    if (failure) ok = ws_runtime_error(error, "%s cannot be started: %s", program, strerror(failure));
    ok = ok && (await(child, cancel) || report_log(program, &folder, error));
    ok = ok && (load(output.text, module) || refuse_loading(program, error));
    void *bytes;
    ws_error ignored;
    if (ok && key && ws_read_file(output.text, &bytes, &count, &ignored)) {
        ws_cache_put(key, bytes, count);
        free(bytes);
    }
    ws_remove_work_folder(&folder);
    return ok;
}

bool ws_compile_with_system(const ws_compiler *compiler, const char *source, const atomic_bool *cancel,
                            ws_module *module, ws_error *error) {
    ws_cache_key key = key_for(compiler, source);
    return build(compiler->path.text, optimising_flags, source, cancel, &key, module, error);
}

bool ws_compile_with_program(const char *program, const char *const *flags, const char *source,
                             ws_module *module, ws_error *error) {
    return build(program, flags, source, NULL, NULL, module, error);
}

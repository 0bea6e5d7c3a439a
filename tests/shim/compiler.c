/* Stands in for NVRTC: the host's C++ compiler turns the kernels into a shared object. */
#include "tests/shim/module.h"

#include <ctype.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern const char shim_module_text[], shim_device_text[];

enum { COMPILATION_FAILED = 6, PATH_SIZE = 4096 };

typedef struct {
    char *bytes;
    size_t count;
} blob;

typedef struct {
    char *source;
    blob log, object;
} program;

/* Slower to compile and much faster to run, for grids that are not tiny. */
static bool optimises(void) { return getenv("SHIM_OPTIMISE") != NULL; }

/* The version is part of the cache's key: no real NVRTC has this one, and it follows the headers. */
int nvrtcVersion(int *major, int *minor) {
    unsigned hash = optimises();
    for (const char *c = shim_module_text; *c; c++) hash = hash * 31 + (unsigned char)*c;
    for (const char *c = shim_device_text; *c; c++) hash = hash * 31 + (unsigned char)*c;
    *major = 1000 + (int)(hash % 999983);
    *minor = 0;
    return 0;
}

int nvrtcGetNumSupportedArchs(int *count) {
    *count = 1;
    return 0;
}

int nvrtcGetSupportedArchs(int *architectures) {
    *architectures = 90;
    return 0;
}

int nvrtcCreateProgram(program **made, const char *source, const char *name, int header_count,
                       const char *const *headers, const char *const *header_names) {
    (void)name, (void)headers, (void)header_names;
    if (header_count || !(*made = calloc(1, sizeof **made))) return 1;
    return !((*made)->source = strdup(source));
}

int nvrtcDestroyProgram(program **p) {
    free((*p)->source);
    free((*p)->log.bytes);
    free((*p)->object.bytes);
    free(*p);
    *p = NULL;
    return 0;
}

static void write_exports(FILE *file, const char *source) {
    for (const char *at = source; (at = strstr(at, "__global__"));) {
        const char *open = strchr(at, '('), *bounds = strstr(at, "__launch_bounds__");
        long most_threads = SHIM_MAX_THREADS;
        if (bounds && bounds < open) {
            most_threads = strtol(open + 1, NULL, 10);
            open = strchr(open + 1, '(');
        }
        const char *name = open;
        while (isalnum((unsigned char)name[-1]) || name[-1] == '_') name--;
        fprintf(file, "SHIM_EXPORT(%.*s, %ld)\n", (int)(open - name), name, most_threads);
        at = open;
    }
}

static bool write_source(const char *path, const char *source) {
    FILE *file = fopen(path, "we");
    if (!file) return false;
    fprintf(file, "%s\n%s\n#line 1 \"kernels.cu\"\n%s\n", shim_module_text, shim_device_text, source);
    write_exports(file, source);
    return fclose(file) == 0;
}

static blob take_file(const char *path) {
    blob content = {0};
    FILE *file = fopen(path, "rbe");
    if (!file) return content;
    fseek(file, 0, SEEK_END);
    size_t size = (size_t)ftell(file);
    fseek(file, 0, SEEK_SET);
    if ((content.bytes = calloc(size + 1, 1))) content.count = fread(content.bytes, 1, size, file);
    fclose(file);
    unlink(path);
    return content;
}

/* A misaligned vector, or an index outside a register queue, traps. */
static bool run_compiler(const char *source, const char *object, const char *log) {
    const char *words[] = {SHIM_COMPILER,
                           "-std=c++17",
                           optimises() ? "-O1" : "-O0",
                           "-march=native",
                           "-ffp-contract=off",
                           "-fno-math-errno",
                           "-fno-strict-aliasing",
                           "-fno-exceptions",
                           "-fno-asynchronous-unwind-tables",
                           "-fsanitize=alignment,bounds",
                           "-fsanitize-undefined-trap-on-error",
                           "-fvisibility=hidden",
                           "-w",
                           "-pipe",
                           "-fPIC",
                           "-shared",
                           "-nostdlib",
                           "-s",
                           "-o",
                           object,
                           source,
                           "-lm",
                           "-lc",
                           NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log, O_WRONLY | O_CREAT, 0600);
    pid_t child;
    int status = posix_spawn(&child, words[0], &actions, NULL, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return !status && waitpid(child, &status, 0) == child && status == 0;
}

static bool has_flag(int count, const char *const *flags, const char *flag) {
    while (count-- > 0)
        if (strcmp(flags[count], flag) == 0) return true;
    return false;
}

int nvrtcCompileProgram(program *p, int flag_count, const char *const *flags) {
    if (!has_flag(flag_count, flags, "--fmad=false") || !has_flag(flag_count, flags, "--ftz=true")) {
        p->log.bytes = strdup("error: without --fmad=false and --ftz=true a GPU rounds differently");
        p->log.count = p->log.bytes ? strlen(p->log.bytes) : 0;
        return COMPILATION_FAILED;
    }
    char folder[PATH_SIZE - 32], source[PATH_SIZE], object[PATH_SIZE], log[PATH_SIZE];
    const char *temporary = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/shim-XXXXXX", temporary ? temporary : "/tmp");
    if (!mkdtemp(folder)) return COMPILATION_FAILED;
    snprintf(source, sizeof source, "%s/kernels.cpp", folder);
    snprintf(object, sizeof object, "%s/kernels.so", folder);
    snprintf(log, sizeof log, "%s/log", folder);
    bool ok = write_source(source, p->source) && run_compiler(source, object, log);
    p->log = take_file(log);
    p->object = take_file(object);
    unlink(source);
    rmdir(folder);
    return ok && p->object.count ? 0 : COMPILATION_FAILED;
}

int nvrtcGetProgramLogSize(const program *p, size_t *size) {
    *size = p->log.count + 1;
    return 0;
}

int nvrtcGetProgramLog(const program *p, char *log) {
    memcpy(log, p->log.bytes ? p->log.bytes : "", p->log.count + 1);
    return 0;
}

int nvrtcGetCUBINSize(const program *p, size_t *size) {
    *size = sizeof(shim_image) + p->object.count;
    return 0;
}

int nvrtcGetCUBIN(const program *p, char *image) {
    memcpy(image, &(shim_image){SHIM_MAGIC, p->object.count}, sizeof(shim_image));
    memcpy(image + sizeof(shim_image), p->object.bytes, p->object.count);
    return 0;
}

int nvrtcGetPTXSize(const program *p, size_t *size) { return nvrtcGetCUBINSize(p, size); }
int nvrtcGetPTX(const program *p, char *image) { return nvrtcGetCUBIN(p, image); }

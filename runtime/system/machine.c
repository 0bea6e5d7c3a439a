#include "runtime/system/machine.h"

#include "codegen/support/hash.h"
#include "runtime/system/disk.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

ws_processor ws_this_processor(void) {
    ws_processor processor = {"processor", WS_HASH_START};
    FILE *file = fopen("/proc/cpuinfo", "re");
    char *line = NULL;
    size_t room = 0;
    while (file && getline(&line, &room, file) > 1) {
        sscanf(line, "model name : %127[^\n]", processor.name);
        if (strncmp(line, "flags", 5) == 0 || strncmp(line, "Features", 8) == 0 ||
            strncmp(line, "CPU part", 8) == 0)
            processor.features = ws_hash_text(processor.features, line);
    }
    free(line);
    if (file) fclose(file);
    return processor;
}

static ws_caches caches;

/* The rates are typical ones. */
static void read_caches(void) {
    long own = sysconf(_SC_LEVEL2_CACHE_SIZE), shared = sysconf(_SC_LEVEL3_CACHE_SIZE);
    caches = (ws_caches){own > 0 ? (double)own : 1 << 20,
                         shared > 0 ? (double)shared : 16 << 20,
                         10,
                         12,
                         6,
                         64,
                         .slice = 2 << 20};
#ifdef __x86_64__
    /* AMD's cores share theirs in small groups, though the system may give the sum. It is near enough for
     * prefetching to hide most of the wait. */
    if (__builtin_cpu_is("amd")) {
        caches.slice = caches.shared = fmin(caches.shared, 32 << 20);
        caches.shared_rate = 96;
        caches.unforeseen_rate = 4;
    }
#endif
}

ws_caches ws_this_caches(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_caches);
    return caches;
}

/* "" if the file cannot be read. */
static ws_path first_line(const char *path) {
    ws_path line = {""};
    FILE *file = fopen(path, "re");
    if (file && !fgets(line.text, sizeof line.text, file)) line.text[0] = '\0';
    if (file) fclose(file);
    return line;
}

static double least_limit(const char *mount, char *group, const char *name) {
    double least = INFINITY;
    for (char *end = strchr(group, '\n'); end; end = strrchr(group, '/')) {
        *end = '\0';
        ws_path limit = first_line(ws_path_format("%s%s/%s", mount, group, name).text);
        unsigned long long bytes = strtoull(limit.text, NULL, 10); /* 0 for "max" */
        if (bytes) least = fmin(least, (double)bytes);
    }
    return least;
}

double ws_cgroup_memory_limit(const char *membership, const char *mount) {
    double least = INFINITY;
    FILE *file = fopen(membership, "re");
    /* A line is "0::GROUP" in version 2, and "N:memory:GROUP" in version 1. */
    for (ws_path line; file && fgets(line.text, sizeof line.text, file);) {
        char *version1 = strstr(line.text, ":memory:");
        if (strncmp(line.text, "0::", 3) == 0)
            least = fmin(least, least_limit(mount, line.text + 3, "memory.max"));
        else if (version1)
            least = fmin(least, least_limit(ws_path_format("%s/memory", mount).text, version1 + 8,
                                            "memory.limit_in_bytes"));
    }
    if (file) fclose(file);
    return least;
}

static double memory_limit;

static void read_memory_limit(void) {
    memory_limit = fmin((double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE),
                        ws_cgroup_memory_limit("/proc/self/cgroup", "/sys/fs/cgroup"));
}

double ws_memory_limit(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_memory_limit);
    return memory_limit;
}

/* Reads a line such as "Name: 12 kB". */
static double bytes_listed(const char *path, const char *name, double otherwise) {
    FILE *file = fopen(path, "re");
    for (ws_path line; file && fgets(line.text, sizeof line.text, file);)
        if (strncmp(line.text, name, strlen(name)) == 0)
            otherwise = 1024 * strtod(line.text + strlen(name), NULL);
    if (file) fclose(file);
    return otherwise;
}

double ws_free_memory(size_t idle) {
    const char *own = "/proc/self/smaps_rollup";
    double held = bytes_listed(own, "Anonymous:", 0) - bytes_listed(own, "LazyFree:", 0);
    return fmin(ws_memory_limit() - held, bytes_listed("/proc/meminfo", "MemAvailable:", INFINITY)) +
           fmin((double)idle, held);
}

static bool is_forked_child(void) {
    enum { FORKED_WITHOUT_EXEC = 0x40, FLAGS_FIELD = 7 };
    ws_path status = first_line("/proc/self/stat");
    const char *field = strrchr(status.text, ')');
    for (int k = 0; field && k < FLAGS_FIELD; k++) field = strchr(field + 1, ' ');
    return field && strtoul(field, NULL, 10) & FORKED_WITHOUT_EXEC;
}

static void end_idle_threads(void) { omp_pause_resource_all(omp_pause_soft); }

/* A child of fork has none of libgomp's threads, and would wait for them for ever. Ending them first makes
 * both processes start new ones. Where the fork came before this code was loaded, ending them would hang. */
__attribute__((constructor)) static void prepare_for_fork(void) {
    if (!is_forked_child()) pthread_atfork(end_idle_threads, NULL, NULL);
}

/* The processor and the memory that this process may use. */
#ifndef WS_MACHINE_H
#define WS_MACHINE_H

#include <omp.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    char name[128];
    uint64_t features; /* a hash of its instruction sets */
} ws_processor;

ws_processor ws_this_processor(void);

/* Sizes are in bytes, and rates in bytes a cycle. */
typedef struct {
    double own, shared; /* a core's second-level cache, and the third level */
    double shared_rate,
        unforeseen_rate; /* at which the latter holds up a core; and again, for what was not prefetched */
    double core_memory_rate, memory_rate; /* at which one core reads memory, and all together */
    double slice;                         /* of the third level: the most that a thread can count on */
} ws_caches;

ws_caches ws_this_caches(void);
/* Its share of the second level. Two threads often share a core, and a virtual machine does not tell.
 * Counting on half loses a tenth where they do not, but counting on all can lose half where they do. */
static inline double ws_cache_of_a_thread(int threads) {
    return ws_this_caches().own / (threads > 1 ? 2 : 1);
}

static inline int ws_core_count(void) { return omp_get_max_threads(); }

/* In bytes: the machine's memory, or the limit of this process's control groups if that is less. */
double ws_memory_limit(void);
/* What this process does not hold of that, and other programs leave. What it holds `idle` counts as free. */
double ws_free_memory(size_t idle);
/* The least limit of the groups that `membership` lists and of their ancestors, or infinity. */
double ws_cgroup_memory_limit(const char *membership, const char *mount);

#endif

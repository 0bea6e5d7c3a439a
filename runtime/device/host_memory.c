/* The host as a device. Its work is done when a call returns. */
#include "runtime/device/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* A block's size is kept in front of it, and as much room behind lets a wide vector overhang. Large ones are
 * mapped, to be returned whole and to get huge pages. */
enum { FRONT = 64, PAGE = 4096, LARGE = 1 << 21, IDLE_BLOCKS = 256 };

/* New pages cost as much as the steps that fill them, so large blocks are kept for the next run. They never
 * raise the peak by much, and the system may take their pages back. */
typedef struct {
    ws_device device;
    char *idle[IDLE_BLOCKS];
    bool may_be_taken[IDLE_BLOCKS];
    size_t idle_sizes[IDLE_BLOCKS], mapped, used, most_used;
} host_device;

/* Gives its slot, or -1 if there is none. */
static int unmap_smallest(host_device *host) {
    int smallest = -1;
    for (int k = 0; k < IDLE_BLOCKS; k++)
        if (host->idle[k] && (smallest < 0 || host->idle_sizes[k] < host->idle_sizes[smallest])) smallest = k;
    if (smallest < 0) return -1;
    munmap(host->idle[smallest], host->idle_sizes[smallest]);
    host->mapped -= host->idle_sizes[smallest];
    host->idle[smallest] = NULL;
    return smallest;
}

/* Some systems take such pages within seconds, before a run's later steps or batches need them. Writing keeps
 * them. */
static void keep_pages(host_device *host, int slot) {
    size_t size = host->may_be_taken[slot] ? host->idle_sizes[slot] : 0;
#pragma omp parallel for schedule(static) num_threads(size > 16 * (size_t)LARGE ? host->device.threads : 1)
    for (size_t at = 0; at < size; at += PAGE) host->idle[slot][at] = 0;
    host->may_be_taken[slot] = false;
}

static char *map_block(host_device *host, size_t total) {
    char *block = NULL;
    for (int k = 0; k < IDLE_BLOCKS; k++) {
        if (!host->idle[k] || host->idle_sizes[k] != total) continue;
        keep_pages(host, k);
        if (!block) block = host->idle[k], host->idle[k] = NULL;
    }
    size_t peak = host->most_used > host->used + total ? host->most_used : host->used + total;
    if (!block) {
        while (host->mapped + total > peak + peak / 16 && unmap_smallest(host) >= 0) {
        }
        block = mmap(NULL, total, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (block == MAP_FAILED) return NULL;
        madvise(block, total, MADV_HUGEPAGE);
        host->mapped += total;
    }
    host->used += total;
    host->most_used = peak;
    return block;
}

static void *reserve(ws_device *device, size_t bytes, bool staging) {
    (void)staging;
    size_t total = (bytes + 3 * FRONT - 1) / FRONT * FRONT;
    char *block = total < LARGE ? aligned_alloc(FRONT, total) : map_block((host_device *)device, total);
    if (!block) return NULL;
    memset(block, 0, FRONT);
    memset(block + FRONT + bytes, 0, total - FRONT - bytes);
    memcpy(block, &total, sizeof total);
    return block + FRONT;
}

static void unreserve(ws_device *device, void *memory, bool staging) {
    (void)staging;
    host_device *host = (host_device *)device;
    char *block = (char *)memory - FRONT;
    size_t total;
    memcpy(&total, block, sizeof total);
    if (total < LARGE) {
        free(block);
        return;
    }
    int slot = 0;
    while (slot < IDLE_BLOCKS && host->idle[slot]) slot++;
    if (slot == IDLE_BLOCKS) slot = unmap_smallest(host);
    host->idle[slot] = block;
    host->idle_sizes[slot] = total;
    host->may_be_taken[slot] = false;
    host->used -= total;
    for (int k = 0; k < IDLE_BLOCKS; k++)
        if (host->idle[k] && !host->may_be_taken[k])
            host->may_be_taken[k] = madvise(host->idle[k], host->idle_sizes[k], MADV_FREE) == 0;
}

/* With no source it zeroes. That is also the first touch, which spreads the pages over the memory banks. */
static void transfer(ws_device *device, void *to, const void *from, size_t bytes, ws_direction direction) {
    (void)direction;
    size_t pieces = ws_device_ok(device) ? (bytes + LARGE - 1) / LARGE : 0;
#pragma omp parallel for schedule(static) num_threads(pieces > 2 ? device->threads : 1)
    for (size_t k = 0; k < pieces; k++) {
        size_t at = k * LARGE, count = k + 1 < pieces ? LARGE : bytes - at;
        if (from)
            memcpy((char *)to + at, (const char *)from + at, count);
        else
            memset((char *)to + at, 0, count);
    }
}

static void zero(ws_device *device, void *memory, size_t bytes) {
    transfer(device, memory, NULL, bytes, WS_ON_DEVICE);
}
static void record_event(ws_device *device) { (void)device; }
static void wait_for_work(ws_device *device, bool all) { (void)device, (void)all; }

static void close_host(ws_device *device) {
    while (unmap_smallest((host_device *)device) >= 0) {
    }
    free(device);
}

ws_device *ws_open_host_device(int threads, ws_error *error) {
    host_device *host = calloc(1, sizeof *host);
    if (!host) return (void)ws_out_of_memory(error), NULL;
    ws_device *device = &host->device;
    *device = (ws_device){.gpu = -1,
                          .threads = threads,
                          .reserve = reserve,
                          .unreserve = unreserve,
                          .zero = zero,
                          .transfer = transfer,
                          .record_event = record_event,
                          .wait = wait_for_work,
                          .close = close_host};
    return device;
}

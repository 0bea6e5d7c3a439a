/* The host as a device. Its work is done when a call returns. */
#include "runtime/device/mapped_blocks.h"
#include "runtime/device/memory.h"

#include <stdlib.h>
#include <string.h>

/* A block's size is kept in front of it, and as much room behind lets a wide vector overhang. Large ones are
 * mapped, to be returned whole and to get huge pages. */
enum { FRONT = 64, LARGE = WS_HUGE_PAGE };

typedef struct {
    ws_device device;
    ws_mapped_blocks blocks;
} host_device;

static ws_mapped_blocks *blocks_of(ws_device *device) { return &((host_device *)device)->blocks; }

static void *reserve(ws_device *device, size_t bytes, bool staging) {
    (void)staging;
    size_t total = (bytes + 3 * FRONT - 1) / FRONT * FRONT;
    char *block =
        total < LARGE ? aligned_alloc(FRONT, total) : ws_map_block(blocks_of(device), total, device->threads);
    if (!block) return NULL;
    memset(block, 0, FRONT);
    memset(block + FRONT + bytes, 0, total - FRONT - bytes);
    memcpy(block, &total, sizeof total);
    return block + FRONT;
}

static void unreserve(ws_device *device, void *memory, bool staging) {
    (void)staging;
    char *block = (char *)memory - FRONT;
    size_t total;
    memcpy(&total, block, sizeof total);
    if (total < LARGE)
        free(block);
    else
        ws_keep_block(blocks_of(device), block, total);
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
    ws_unmap_idle_blocks(blocks_of(device));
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

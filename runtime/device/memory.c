/* What all devices do alike: the cache of blocks. */
#include "runtime/device/memory.h"

enum { LARGEST_CACHED = 8 << 20, MOST_CACHED = 64 << 20 };

bool ws_device_status(const ws_device *device, ws_error *error) {
    if (!ws_device_ok(device)) *error = device->error;
    return ws_device_ok(device);
}

static void drop_idle_blocks(ws_device *device, size_t larger_than) {
    for (ws_cached_block *block = device->cache; block < device->cache + WS_CACHED_BLOCKS; block++) {
        if (!block->idle || block->bytes <= larger_than) continue;
        device->unreserve(device, block->memory, block->staging);
        *block = (ws_cached_block){0};
    }
}

static ws_cached_block *free_slot(ws_device *device, size_t bytes) {
    ws_cached_block *slot = NULL;
    size_t lent = bytes;
    for (ws_cached_block *block = device->cache; block < device->cache + WS_CACHED_BLOCKS; block++) {
        bytes += block->bytes;
        lent += block->idle ? 0 : block->bytes;
        if (!block->memory) slot = block;
    }
    if (device->holds && lent > device->peak_held) device->peak_held = lent;
    return bytes <= MOST_CACHED + device->peak_held ? slot : NULL;
}

static bool is_kept(const ws_device *device, size_t bytes) {
    return device->holds || bytes <= LARGEST_CACHED;
}

void ws_hold_memory(ws_device *device, bool holds) {
    if ((device->holds += holds ? 1 : -1)) return;
    device->peak_held = 0;
    drop_idle_blocks(device, LARGEST_CACHED);
    if (!free_slot(device, 0)) drop_idle_blocks(device, 0);
}

static void *take(ws_device *device, size_t bytes, bool staging) {
    if (!ws_device_ok(device)) return NULL;
    if (!bytes) bytes = 1;
    for (ws_cached_block *block = device->cache; block < device->cache + WS_CACHED_BLOCKS; block++)
        if (block->idle && block->bytes == bytes && block->staging == staging) {
            block->idle = false;
            return block->memory;
        }
    const ws_allocator *allocator = bytes > LARGEST_CACHED && !staging ? device->allocator : NULL;
    if (allocator && !free_slot(device, 0)) drop_idle_blocks(device, 0);
    ws_cached_block *own = allocator && allocator->allocate ? free_slot(device, 0) : NULL;
    if (own)
        *own = (ws_cached_block){allocator->allocate(allocator->context, device->gpu, bytes),
                                 .is_callers = true};
    if (own && own->memory) return own->memory;
    if (is_kept(device, bytes) && !free_slot(device, bytes)) drop_idle_blocks(device, 0);
    void *memory = device->reserve(device, bytes, staging);
    if (!memory) {
        drop_idle_blocks(device, 0);
        memory = device->reserve(device, bytes, staging);
    }
    ws_cached_block *slot = memory && is_kept(device, bytes) ? free_slot(device, bytes) : NULL;
    if (slot) *slot = (ws_cached_block){memory, bytes, .staging = staging};
    if (!memory && ws_device_ok(device))
        (void)ws_runtime_error(&device->error, "out of %smemory: %.3g GB more were needed%s",
                               ws_is_host(device) ? ""
                               : staging          ? "page-locked host "
                                                  : "GPU ",
                               (double)bytes / 1e9,
                               ws_is_host(device) ? "" : "; try a smaller batch in --schedule");
    return memory;
}

/* All work is in one stream, so an idle block can be handed out again while kernels still use it. */
static void give_back(ws_device *device, void *memory, bool staging) {
    if (!memory) return;
    ws_cached_block *block = device->cache;
    while (block < device->cache + WS_CACHED_BLOCKS && block->memory != memory) block++;
    if (block == device->cache + WS_CACHED_BLOCKS) {
        device->unreserve(device, memory, staging);
    } else if (block->is_callers) {
        /* A device that has failed waits for nothing, but its kernels may still be running. */
        ws_error fault = device->error;
        device->error.status = WS_OK;
        device->wait(device, true);
        if (fault.status != WS_OK) device->error = fault;
        device->allocator->release(device->allocator->context, memory);
        *block = (ws_cached_block){0};
    } else {
        block->idle = true;
        if (!is_kept(device, block->bytes)) drop_idle_blocks(device, LARGEST_CACHED);
    }
}

void *ws_allocate(ws_device *device, size_t bytes) {
    void *memory = take(device, bytes, false);
    device->zero(device, memory, bytes);
    return memory;
}

void *ws_allocate_uncleared(ws_device *device, size_t bytes) { return take(device, bytes, false); }
void *ws_allocate_staging(ws_device *device, size_t bytes) { return take(device, bytes, true); }
void ws_release(ws_device *device, void *memory) { give_back(device, memory, false); }
void ws_release_staging(ws_device *device, void *memory) { give_back(device, memory, true); }

void *ws_upload_new(ws_device *device, const void *bytes, size_t count) {
    void *memory = take(device, count, false);
    device->transfer(device, memory, bytes, count, WS_UPLOAD_ASYNC);
    return memory;
}

void ws_download(ws_device *device, void *to, const void *from, size_t bytes) {
    device->record_event(device);
    device->transfer(device, to, from, bytes, WS_DOWNLOAD);
}

void ws_close_device(ws_device *device) {
    if (!device) return;
    drop_idle_blocks(device, 0);
    device->close(device);
}

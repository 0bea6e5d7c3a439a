/* Copies of a batch's state: on the device, or in a temporary file, which the system keeps in the host's
 * memory for as long as there is room. */
#include "runtime/exec/internal.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { PIECE_BYTES = 1 << 22 };

static size_t stored_bytes(const ws_executor *e, size_t values) {
    return e->setup.schedule->compressed ? ws_packed_bytes(values) : values * ws_value_size(e->descriptor);
}

void ws_open_checkpoints(ws_executor *e) {
    const ws_checkpoint_schedule *schedule = e->setup.schedule;
    ws_checkpoint_store *store = &e->checkpoints;
    store->slot_bytes =
        stored_bytes(e, (size_t)e->setup.capacity * (size_t)e->descriptor->pool_size[WS_POOL_STATE]);
    store->memory = ws_allocate(
        e->device, schedule->spills ? PIECE_BYTES : (size_t)schedule->checkpoints * store->slot_bytes);
    if (schedule->spills) store->staging = ws_allocate_staging(e->device, PIECE_BYTES);
}

static void move(const ws_executor *e, char *stored, char *state, size_t values, bool saving) {
    if (e->setup.schedule->compressed)
        e->engine->pack(e->engine, stored, state, values, saving);
    else
        e->device->transfer(e->device, saving ? stored : state, saving ? state : stored,
                            stored_bytes(e, values), WS_ON_DEVICE);
}

bool ws_move_checkpoint(ws_executor *e, int slot, bool saving) {
    const ws_checkpoint_store *store = &e->checkpoints;
    size_t size = ws_value_size(e->descriptor), at = (size_t)slot * store->slot_bytes,
           piece = PIECE_BYTES / size;
    size_t values = (size_t)e->forward.batch.count * (size_t)e->descriptor->pool_size[WS_POOL_STATE];
    int file = e->setup.checkpoint_file;
    if (!store->staging) move(e, store->memory + at, e->forward.batch.state, values, saving);
    for (size_t done = 0; store->staging && done < values && ws_device_ok(e->device); done += piece) {
        size_t count = values - done < piece ? values - done : piece, bytes = stored_bytes(e, count);
        char *state = e->forward.batch.state + done * size;
        if (saving) {
            move(e, store->memory, state, count, true);
            ws_download(e->device, store->staging, store->memory, bytes);
        }
        errno = ENOSPC;
        if ((saving ? pwrite(file, store->staging, bytes, (off_t)at)
                    : pread(file, store->staging, bytes, (off_t)at)) != (ssize_t)bytes)
            return ws_runtime_error(
                e->error,
                "the file of checkpoints failed: %s; raise --memory, or set WAVESMITH_CACHE to a "
                "disk with room",
                strerror(errno));
        if (!saving) {
            e->device->transfer(e->device, store->memory, store->staging, bytes, WS_UPLOAD);
            move(e, store->memory, state, count, false);
        }
        at += bytes;
    }
    if (!saving) ws_read_scales(&e->forward);
    return ws_device_status(e->device, e->error);
}

void ws_close_checkpoints(ws_executor *e) {
    ws_release(e->device, e->checkpoints.memory);
    ws_release_staging(e->device, e->checkpoints.staging);
}

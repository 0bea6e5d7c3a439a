/* Copies of a batch's state: in the engine's memory, or in a temporary file, which the system keeps in the
 * host's memory for as long as there is room. */
#include "runtime/device/jit/cache.h"
#include "runtime/plan/gradient/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PIECE_BYTES = 1 << 22 };

struct ws_shelf {
    ws_flight *flight;
    bool compressed;
    size_t slot_bytes;
    char *memory; /* every slot, or one piece on its way to the file */
    char *staging;
    int file;
};

static bool open_file(ws_shelf *shelf, ws_error *error) {
    ws_path folder;
    if (ws_make_work_folder(&folder)) {
        shelf->file =
            open(ws_path_format("%s/checkpoints", folder.text).text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        ws_remove_work_folder(&folder);
    }
    return shelf->file >= 0 ||
           ws_runtime_error(error, "no temporary file for checkpoints can be made: %s; raise --memory",
                            strerror(errno));
}

ws_shelf *ws_open_shelf(const ws_gradient *gradient, ws_flight *flight, ws_error *error) {
    ws_engine *engine = flight->engine;
    ws_shelf *shelf = calloc(1, sizeof *shelf);
    if (!shelf) {
        (void)ws_out_of_memory(error);
        return NULL;
    }
    size_t values = (size_t)flight->capacity * (size_t)engine->descriptor->pool_size[WS_POOL_STATE];
    bool compressed = gradient->options.compressed, spills = gradient->budget.spills;
    *shelf = (ws_shelf){flight, compressed,
                        compressed ? ws_packed_bytes(values) : values * ws_value_size(engine->descriptor),
                        .file = -1};
    shelf->memory = engine->allocate(
        engine, spills ? PIECE_BYTES : (size_t)gradient->budget.checkpoints * shelf->slot_bytes);
    if (spills) shelf->staging = engine->allocate_staging(engine, PIECE_BYTES);
    if (ws_engine_status(engine, error) && (!spills || open_file(shelf, error))) return shelf;
    ws_close_shelf(shelf);
    return NULL;
}

static void move(const ws_shelf *shelf, char *kept, char *state, size_t values, bool keeping) {
    ws_engine *engine = shelf->flight->engine;
    if (shelf->compressed)
        engine->pack(engine, kept, state, values, keeping);
    else
        engine->duplicate(engine, keeping ? kept : state, keeping ? state : kept,
                          values * ws_value_size(engine->descriptor));
}

static bool exchange(ws_shelf *shelf, int slot, bool keeping, ws_error *error) {
    ws_engine *engine = shelf->flight->engine;
    size_t size = ws_value_size(engine->descriptor), at = (size_t)slot * shelf->slot_bytes;
    size_t values = (size_t)shelf->flight->batch.count * (size_t)engine->descriptor->pool_size[WS_POOL_STATE];
    if (shelf->file < 0) move(shelf, shelf->memory + at, shelf->flight->batch.state, values, keeping);
    for (size_t done = 0; shelf->file >= 0 && done < values && ws_engine_ok(engine);
         done += PIECE_BYTES / size) {
        size_t count = values - done < PIECE_BYTES / size ? values - done : PIECE_BYTES / size,
               bytes = shelf->compressed ? ws_packed_bytes(count) : count * size;
        if (keeping) {
            move(shelf, shelf->memory, shelf->flight->batch.state + done * size, count, true);
            engine->mark(engine);
            engine->download(engine, shelf->staging, shelf->memory, bytes);
        }
        errno = ENOSPC;
        if ((keeping ? pwrite(shelf->file, shelf->staging, bytes, (off_t)at)
                     : pread(shelf->file, shelf->staging, bytes, (off_t)at)) != (ssize_t)bytes)
            return ws_runtime_error(
                error,
                "the file of checkpoints failed: %s; raise --memory, or set WAVESMITH_CACHE to a "
                "disk with room",
                strerror(errno));
        if (!keeping) {
            engine->upload(engine, shelf->memory, shelf->staging, bytes);
            move(shelf, shelf->memory, shelf->flight->batch.state + done * size, count, false);
        }
        at += bytes;
    }
    return ws_engine_status(engine, error);
}

bool ws_shelve(ws_shelf *shelf, int slot, ws_error *error) { return exchange(shelf, slot, true, error); }
bool ws_unshelve(ws_shelf *shelf, int slot, ws_error *error) { return exchange(shelf, slot, false, error); }

void ws_close_shelf(ws_shelf *shelf) {
    if (!shelf) return;
    ws_engine *engine = shelf->flight->engine;
    engine->release(engine, shelf->memory);
    engine->release_staging(engine, shelf->staging);
    if (shelf->file >= 0) close(shelf->file);
    free(shelf);
}

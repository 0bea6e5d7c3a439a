/* A device owns memory and a stream of work: the host, or one GPU. Its pointers may be a GPU's, so others
 * only do arithmetic on them. Calls take effect in order, but may return before they have. After a fault
 * `error` is set, and later calls do nothing. */
#ifndef WS_DEVICE_MEMORY_H
#define WS_DEVICE_MEMORY_H

#include "codegen/support/error.h"

#include <stddef.h>

typedef enum {
    WS_UPLOAD,       /* waits for the copy */
    WS_UPLOAD_ASYNC, /* does not, but has read the source, which must not be staging memory */
    WS_UPLOAD_AHEAD, /* waits only for the last event, so nothing after that may use the target */
    WS_DOWNLOAD,     /* waits only for the last event */
    WS_ON_DEVICE
} ws_direction;

typedef struct {
    void *memory; /* NULL for none */
    size_t bytes;
    bool staging, idle, is_callers;
} ws_cached_block;

enum { WS_CACHED_BLOCKS = 96 };

/* A caller's pool of a GPU's memory. What it gives is idle, and what it gets back is. */
typedef struct {
    void *(*allocate)(void *context, int gpu, size_t bytes); /* NULL if there is no room */
    void (*release)(void *context, void *memory);
    void *context;
    size_t spare_bytes; /* that it holds, and has not given out */
} ws_allocator;

typedef struct ws_device ws_device;
struct ws_device {
    int gpu;     /* its number, or -1 for the host */
    int threads; /* for the host's work */
    ws_error error;
    const ws_allocator *allocator; /* may be NULL; it gives the blocks that are too large to keep */
    /* NULL if there is no room. Staging memory is the host's, and is the fastest to transfer. */
    void *(*reserve)(ws_device *device, size_t bytes, bool staging);
    void (*unreserve)(ws_device *device, void *memory, bool staging);
    void (*zero)(ws_device *device, void *memory, size_t bytes);
    void (*transfer)(ws_device *device, void *to, const void *from, size_t bytes, ws_direction direction);
    void (*record_event)(ws_device *device);
    /* For all work, or only for that before the last event. */
    void (*wait)(ws_device *device, bool all);
    /* Has later work wait for what another device on the same GPU has been given so far. */
    void (*follow)(ws_device *device, ws_device *other);
    void (*close)(ws_device *device);
    /* Small blocks are kept, since the system takes longer over each than a small run's steps do. */
    ws_cached_block cache[WS_CACHED_BLOCKS];
    int holds;        /* see ws_hold_memory */
    size_t peak_held; /* the most that the cache has lent at once since the first of them */
};

/* What host devices keep for their next runs, and the system does not count as free yet. */
size_t ws_idle_host_bytes(void);

/* Each gives NULL on a fault. */
ws_device *ws_open_host_device(int threads, ws_error *error);
ws_device *ws_open_gpu_device(int gpu, int threads, ws_error *error);
/* For memory that a caller of the library owns, and works on in a stream of its own. */
ws_device *ws_open_external_device(int gpu, ws_error *error);
/* Also forgets that device's last fault. */
void ws_use_stream(ws_device *device, void *stream);
/* Refuses bytes that do not lie on that device. `what` they are goes into the message. */
bool ws_check_external(ws_device *device, const void *address, size_t bytes, const char *what,
                       ws_error *error);
void ws_close_device(ws_device *device);

static inline bool ws_is_host(const ws_device *device) { return !device || device->gpu < 0; }
static inline bool ws_device_ok(const ws_device *device) { return device->error.status == WS_OK; }
/* False, with the device's error, if it has one. */
bool ws_device_status(const ws_device *device, ws_error *error);

/* Only the first gives zeros. */
void *ws_allocate(ws_device *device, size_t bytes);
void *ws_allocate_uncleared(ws_device *device, size_t bytes);
void *ws_allocate_staging(ws_device *device, size_t bytes);
/* They take NULL, and work after a fault. */
void ws_release(ws_device *device, void *memory);
void ws_release_staging(ws_device *device, void *memory);
/* Between a call with `holds` and one without, large blocks are kept for reuse too, as far as that does not
 * raise the peak. Such pairs may nest. */
void ws_hold_memory(ws_device *device, bool holds);
/* A new block with a copy of the host's bytes. */
void *ws_upload_new(ws_device *device, const void *bytes, size_t count);
/* After all work so far. */
void ws_download(ws_device *device, void *to, const void *from, size_t bytes);

#endif

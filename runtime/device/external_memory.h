/* A GPU's memory that a caller of the library owns, and the stream that orders the caller's work on it. */
#ifndef WS_EXTERNAL_MEMORY_H
#define WS_EXTERNAL_MEMORY_H

#include "codegen/support/error.h"

#include <stddef.h>

/* A zeroed one has the default stream, and wakes the GPU when first needed. */
typedef struct {
    struct ws_cuda *cuda;
    int device;
    void *stream;
} ws_external_gpu;

/* Refuses bytes that do not lie on that GPU. `what` they are goes into the message. */
bool ws_check_external(ws_external_gpu *gpu, int device, const void *address, size_t bytes, const char *what,
                       ws_error *error);
/* For bytes that have been checked. Both go on the stream, and wait for it. */
bool ws_read_external(const ws_external_gpu *gpu, void *to, const void *from, size_t bytes, ws_error *error);
bool ws_write_external(const ws_external_gpu *gpu, void *to, const void *from, size_t bytes, ws_error *error);
void ws_release_external_gpu(ws_external_gpu *gpu);

#endif

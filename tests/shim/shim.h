/* A CUDA driver that runs kernels on the host, and is stricter than a GPU: what a GPU might get away with
 * ends the process. Work waits in its stream until something needs it, so a missing wait gives wrong values.
 * Device memory starts as NaN, lies between guard pages, and is closed to the host. */
#ifndef SHIM_H
#define SHIM_H

#include "tests/shim/module.h"

#include <stdbool.h>
#include <stddef.h>

/* The driver's own status codes. */
enum {
    SHIM_INVALID_VALUE = 1,
    SHIM_OUT_OF_MEMORY = 2,
    SHIM_BUSY = 46,
    SHIM_NO_DEVICE = 100,
    SHIM_INVALID_IMAGE = 200,
    SHIM_NOT_FOUND = 500
};

/* driver.c */
_Noreturn __attribute__((format(printf, 1, 2))) void shim_fault(const char *format, ...);
void *shim_new(size_t bytes);
/* Calls take turns. Entering checks that the thread has pushed the context; leaving gives `status`. */
void shim_enter(void);
int shim_leave(int status);

/* memory.c */
void shim_open_memory(bool open);
void shim_check_device(const void *address, unsigned long bytes);
bool shim_is_pinned(const void *address, size_t bytes);
int shim_allocation_count(void);

/* streams.c */
void shim_finish_streams(void);

/* threads.c */
void shim_run_grid(const shim_kernel *kernel, shim_index grid, shim_index size, void **arguments);

#endif

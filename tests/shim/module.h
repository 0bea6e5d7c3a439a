/* What the stand-in driver and a compiled module know of each other. */
#ifndef SHIM_MODULE_H
#define SHIM_MODULE_H

enum { SHIM_WARP = 32, SHIM_MAX_THREADS = 1024, SHIM_MAX_ARGUMENTS = 16 };

typedef struct {
    unsigned x, y, z;
} shim_index;

/* The running thread's place, and what it can ask of the device. */
typedef struct {
    shim_index thread, block, block_size, grid_size;
    void (*barrier)(void);
    /* Offers a value to the lanes in `mask`, and gives the one that lane `from` offered. */
    unsigned long long (*exchange)(unsigned mask, unsigned long long value, unsigned from);
    void (*check_read)(const void *address, unsigned long bytes);
} shim_device;

/* A module exports one as shim_kernel_NAME for each kernel. */
typedef struct {
    void (*run)(const shim_device *device, void **arguments);
    int most_threads, flushes_denormals, argument_count;
    unsigned long argument_sizes[SHIM_MAX_ARGUMENTS];
} shim_kernel;

/* In place of a cubin: this, and then a shared object. */
typedef struct {
    char magic[8];
    unsigned long long bytes;
} shim_image;

#define SHIM_MAGIC "SIMT v1"

#endif

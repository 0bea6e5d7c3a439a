/* NVIDIA GPUs, and the compiler for them. The driver and NVRTC are loaded at run time. */
#ifndef WS_DEVICE_GPU_H
#define WS_DEVICE_GPU_H

#include "codegen/support/text.h"

typedef struct {
    char name[128];
    int major, minor, multiprocessors, driver_version, compiler_version;
    int block_threads, block_size[3], grid_size[3], shared_bytes, registers, cache_bytes;
    size_t memory, free_memory;
} ws_gpu;

typedef struct ws_cuda ws_cuda;

enum { WS_ANY_GPU = -1 };

/* 0 without a driver or a GPU. A driver that fails to start counts as one GPU, which cannot be acquired. */
int ws_count_gpus(void);
/* Retains the GPU's primary context, which is slow to create, until ws_release_gpu. NULL, with the reason, if
 * there is no such GPU or no NVRTC for it. With a NULL `gpu` it needs no NVRTC. */
ws_cuda *ws_acquire_gpu(int device, ws_gpu *gpu, ws_error *error);
/* The same, but replaces WS_ANY_GPU by the first that works. Adds to `reasons` why any did not. */
ws_cuda *ws_choose_gpu(int *device, ws_gpu *gpu, ws_text *reasons);
void ws_release_gpu(ws_cuda *cuda);

typedef struct {
    int registers, spilled_bytes; /* the most of any kernel */
} ws_kernel_cost;

/* A cubin, or PTX if that is asked for or the GPU is newer than NVRTC, from the cache or from NVRTC. Needs no
 * GPU. `cost` may be NULL. Without an `image` it only says whether the cache has it. */
bool ws_compile_cuda(const char *source, int architecture, bool ptx, ws_text *image, ws_kernel_cost *cost,
                     ws_error *error);

/* The processor and every GPU, for people. */
void ws_describe_devices(ws_text *text);

#endif

/* Makes an engine for a program. Each gives NULL on a fault. What they are given must outlive the engine. */
#ifndef WS_BACKENDS_H
#define WS_BACKENDS_H

#include "runtime/exec/engine.h"
#include "runtime/plan/plan.h"

typedef struct {
    ws_program *program;
    const ws_layout *layout;
    const ws_descriptor *descriptor;
    ws_schedule schedule;
    int threads, device;
    const ws_observer *observer;
    const char *more_c; /* compiled with the kernels for a processor; may be NULL */
} ws_engine_request;

ws_engine *ws_open_reference(const ws_engine_request *request, ws_error *error);

/* With `optimise`, TinyCC's code serves only until the system compiler's is ready. */
ws_engine *ws_open_cpu(const ws_engine_request *request, bool optimise, ws_error *error);
/* Waits for the system compiler. False if the engine will stay on TinyCC's code. */
bool ws_await_optimised(ws_engine *engine);
/* Whether the system compiler's code is, or may yet be, in use. */
bool ws_is_optimising(const ws_engine *engine);
/* A symbol of that code, or NULL while it is not ready. */
void *ws_find_optimised(const ws_engine *engine, const char *name);
/* The processor, its vector width and the compiler, for people and to tell machines apart. */
void ws_describe_processor(ws_text *text);

ws_engine *ws_open_cuda(const ws_engine_request *request, ws_error *error);

typedef struct {
    char name[128];
    int major, minor, multiprocessors, driver_version, compiler_version;
    int block_threads, block_size[3], grid_size[3], shared_bytes, registers, cache_bytes;
    size_t memory, free_memory;
} ws_gpu;

/* Refuses, with the reason, if there is no such GPU or nothing to compile for it with. It keeps the GPU awake
 * until ws_release_gpu, since waking one takes long. With a NULL `gpu` it needs no compiler. */
typedef struct ws_cuda ws_cuda;
ws_cuda *ws_acquire_gpu(int device, ws_gpu *gpu, ws_error *error);
void ws_release_gpu(ws_cuda *cuda);
/* 0 without a driver. It wakes none of them. */
int ws_count_gpus(void);

typedef struct {
    int registers, spilled_bytes; /* the most of any kernel */
} ws_kernel_cost;

/* A cubin, or PTX if that is asked for or the GPU is newer than NVRTC, from the cache or from NVRTC. Needs no
 * GPU. `cost` may be NULL. */
bool ws_compile_cuda(const char *source, int architecture, bool ptx, ws_text *image, ws_kernel_cost *cost,
                     ws_error *error);

bool ws_describe_anatomy(ws_program *program, const ws_layout *layout, ws_descriptor *descriptor);

#endif

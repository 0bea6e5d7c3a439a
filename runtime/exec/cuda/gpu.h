/* The engine for a GPU. Everything stays on the device, and nothing waits for it between steps. */
#ifndef WS_GPU_H
#define WS_GPU_H

#include "runtime/device/cuda/stream.h"
#include "runtime/exec/cuda/tiles.h"
#include "runtime/exec/engine.h"

/* Compiled kernels and how they are launched. */
typedef struct {
    const void *stage_image, *support_image; /* which may be the same */
    int map_count; /* that the support has */
    ws_schedule schedule, sweep;
    ws_tiling tilings[WS_PHASE_COUNT];
} ws_gpu_code;

enum { WS_COPY_CELLS, WS_FIND_PEAKS, WS_CHECKSUM_CELLS, WS_PACK_VALUES, WS_MULTIPLY, WS_CORRELATE, WS_MULTIPLY_BAND, WS_SUPPORT_KERNELS };

typedef struct {
    ws_engine engine;
    ws_gpu_device *device;
    ws_cuda *cuda;
    ws_gpu_code code;
    void *stage_module, *support_module, *stream;
    /* Half of a batch streams here, so that each half's passes fill the ends of the other's. */
    void *second_stream, *handover;
    void *graph, *last_node; /* while a graph is being built, launches go into it */
    void *support[WS_SUPPORT_KERNELS], *streams[WS_PHASE_COUNT], *stages[WS_MAX_STAGES], *maps[];
} ws_gpu_engine;

/* NULL on a fault. */
ws_engine *ws_open_gpu(ws_device *device, const ws_descriptor *descriptor, const ws_gpu_code *code, ws_error *error);

/* For the engine's own files. */

int ws_launch_kernel(ws_gpu_engine *gpu, void *stream, void *kernel, const int *grid, const int *block, void **arguments);

void ws_index_gpu_batch(ws_engine *engine, ws_batch *batch);
void ws_forget_gpu_batch(ws_engine *engine, ws_batch *batch);
void ws_advance_on_gpu(ws_engine *engine, ws_batch *batch, ws_phase phase, int step, int count);

#endif

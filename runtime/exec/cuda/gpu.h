/* The engine for a GPU. Everything stays on the device, and nothing waits for it between steps. */
#ifndef WS_GPU_H
#define WS_GPU_H

#include "runtime/device/cuda/driver.h"
#include "runtime/exec/cuda/tiles.h"
#include "runtime/exec/engine.h"

/* Compiled kernels and how they are launched. */
typedef struct {
    const void *image;
    ws_schedule schedule, sweep;
    int dimensions;
    ws_tiling tilings[WS_PHASE_COUNT];
} ws_gpu_code;

/* Small blocks are kept for the next run, since the driver takes longer over each than a small run's steps
 * do. */
typedef struct {
    void *memory; /* NULL for none */
    size_t bytes;
    bool pinned, idle;
} ws_kept_block;

enum { WS_KEPT_BLOCKS = 64 };

typedef struct {
    ws_engine engine;
    ws_cuda *cuda;
    ws_gpu_code code;
    /* Downloads have a stream of their own, so that they overlap with stepping. */
    void *module, *stream, *download_stream, *marked;
    /* Half of a batch streams here, so that each half's passes fill the ends of the other's. */
    void *second_stream, *handover;
    void *graph, *last_node; /* while a graph is being built, launches go into it */
    void *copy_cells, *scan_cells, *digest_cells, *pack_values, *multiply, *streams[WS_PHASE_COUNT],
        *stages[WS_MAX_STAGES];
    ws_kept_block kept[WS_KEPT_BLOCKS];
} ws_gpu_engine;

/* All but the image. False if memory ran out. */
bool ws_plan_launches(ws_program *program, const ws_layout *layout, const ws_schedule *schedule,
                      ws_gpu_code *code);

/* Takes over the GPU, even if it fails. */
ws_engine *ws_open_gpu(ws_cuda *cuda, const ws_gpu_code *code, const ws_descriptor *descriptor, int threads,
                       ws_error *error);

/* For the engine's own files. */

/* Makes the GPU's context current, unless the engine has failed. */
bool ws_enter_gpu(ws_gpu_engine *gpu);
/* Keeps the status of what was done as the engine's error. */
void ws_leave_gpu(ws_gpu_engine *gpu, int status, const char *doing);
int ws_launch_kernel(ws_gpu_engine *gpu, void *stream, void *kernel, const int *grid, const int *block,
                     void **arguments);

void *ws_take_gpu_memory(ws_gpu_engine *gpu, size_t bytes, bool pinned);
/* Also after a fault, and only once no kernel can be using the memory. */
void ws_return_gpu_memory(ws_gpu_engine *gpu, void *memory, bool pinned);
/* With the context current. */
void ws_free_idle_blocks(ws_gpu_engine *gpu);

void ws_index_gpu_batch(ws_engine *engine, ws_batch *batch);
void ws_forget_gpu_batch(ws_engine *engine, ws_batch *batch);
void ws_advance_on_gpu(ws_engine *engine, ws_batch *batch, ws_phase phase, int step, int count);

#endif

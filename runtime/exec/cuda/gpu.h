/* The engine for a GPU. Everything stays on the device, and nothing waits for it between steps. */
#ifndef WS_GPU_H
#define WS_GPU_H

#include "codegen/support/vector.h"
#include "runtime/device/cuda/stream.h"
#include "runtime/exec/cuda/tiles.h"
#include "runtime/exec/engine.h"

/* Kernels are numbered: those of the support, each phase's stream, the stages and the maps. */
enum {
    WS_COPY_CELLS,
    WS_FIND_PEAKS,
    WS_FIND_PRODUCT_PEAK,
    WS_CHECKSUM_CELLS,
    WS_PACK_VALUES,
    WS_MULTIPLY,
    WS_CORRELATE,
    WS_MULTIPLY_BAND,
    WS_WRAP_CELLS,
    WS_FIRST_STREAM
};
enum { WS_FIRST_STAGE = WS_FIRST_STREAM + WS_PHASE_COUNT, WS_FIRST_MAP = WS_FIRST_STAGE + WS_MAX_STAGES };

typedef struct {
    const void *bytes;
    const int64_t *sizes; /* the second argument of a generic kernel */
    bool is_final;        /* no faster one will follow */
} ws_gpu_image;

/* Where kernels come from, and how they are launched. */
typedef struct {
    /* The image that holds a kernel. It has no bytes on a fault, and for a stream that the stages must stand
     * in for. */
    ws_gpu_image (*image_of)(void *context, int kernel, ws_error *error);
    void (*close)(void *context); /* may be NULL */
    void *context;
    ws_schedule schedule, sweep;
    /* For kernels with their sizes in them, and for generic ones. In the other stages each thread takes one
     * row. */
    bool walks[2][WS_MAX_STAGES];
    int inner[WS_AXES][2]; /* the cells that need no code for an axis's edges */
    ws_tiling tilings[WS_PHASE_COUNT];
} ws_gpu_code;

typedef struct {
    const void *image;
    void *module;
} ws_gpu_module;

typedef struct {
    ws_gpu_image image;
    void *function; /* NULL until it is loaded */
} ws_gpu_kernel;

/* A chunk of steps, known by the hash of its launches. */
typedef struct {
    uint64_t hash;
    void *launchable; /* NULL until the chunk comes a second time */
} ws_gpu_graph;

enum { WS_GPU_GRAPHS = 128 };

typedef struct {
    ws_engine engine;
    ws_gpu_device *device;
    ws_cuda *cuda;
    ws_gpu_code code;
    WS_VECTOR(ws_gpu_module) modules;
    void *stream;
    /* Half of a batch streams here, so that each half's passes fill the ends of the other's. */
    void *second_stream, *handover;
    void *graph, *last_node; /* while a graph is being built, launches go into it */
    ws_gpu_graph graphs[WS_GPU_GRAPHS];
    int next_graph;
    ws_gpu_kernel kernels[];
} ws_gpu_engine;

/* It closes the code's context, also after a fault, which gives NULL. */
ws_engine *ws_open_gpu(ws_device *device, const ws_descriptor *descriptor, const ws_gpu_code *code,
                       ws_error *error);

/* For the engine's own files. */

/* Loads the best that there is by now. NULL as for `image_of`; a fault becomes the device's, and launching
 * NULL does nothing. */
void *ws_kernel_numbered(ws_gpu_engine *gpu, int number);
int ws_launch_kernel(ws_gpu_engine *gpu, void *stream, void *kernel, const int *grid, const int *block,
                     void **arguments);

void ws_index_gpu_batch(ws_engine *engine, ws_batch *batch);
void ws_forget_gpu_batch(ws_engine *engine, ws_batch *batch);
void ws_advance_on_gpu(ws_engine *engine, ws_batch *batch, ws_phase phase, int step, int count);

#endif

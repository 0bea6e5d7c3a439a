/* Loads a GPU's kernels, and launches those around the time step. */
#include "runtime/exec/cuda/gpu.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

int ws_launch_kernel(ws_gpu_engine *gpu, void *stream, void *kernel, const int *grid, const int *block,
                     void **arguments) {
    if (!kernel) return 0;
    ws_kernel_node node = {.kernel = kernel,
                           .grid = {(unsigned)grid[0], (unsigned)grid[1], (unsigned)grid[2]},
                           .block = {(unsigned)block[0], (unsigned)block[1], 1},
                           .arguments = arguments};
    void *previous = gpu->last_node;
    if (gpu->graph)
        return gpu->cuda->add_kernel_node(&gpu->last_node, gpu->graph, previous ? &previous : NULL,
                                          previous != NULL, &node);
    return gpu->cuda->launch(kernel, node.grid[0], node.grid[1], node.grid[2], node.block[0], node.block[1],
                             1, 0, stream, arguments, NULL);
}

static void launch(ws_engine *engine, void *kernel, const int *grid, const int *block, void **arguments) {
    ws_gpu_engine *gpu = (ws_gpu_engine *)engine;
    if (grid[0] && grid[1] && grid[2] && ws_enter_gpu(gpu->device))
        ws_leave_gpu(gpu->device, ws_launch_kernel(gpu, gpu->stream, kernel, grid, block, arguments),
                     "launching a kernel");
}

static void *kernel_of(ws_engine *engine, int number) {
    return ws_kernel_numbered((ws_gpu_engine *)engine, number);
}

/* A thread takes a few cells of at least `least_rows` rows. */
static void launch_on_rows(ws_engine *engine, void *kernel, const int *size, int count, int least_rows,
                           void **arguments) {
    int width = size[2] <= 1    ? 1
                : size[2] <= 8  ? 8
                : size[2] <= 32 ? 32
                                : 128,
        block[2] = {width, 256 / width};
    int64_t rows = ((int64_t)size[0] * size[1] + (int64_t)block[1] * least_rows - 1) / block[1] / least_rows;
    int columns = ws_min((size[2] + 4 * width - 1) / (4 * width), 8192),
        most_rows = ws_max(8192 / ws_max(columns * count, 1), 1);
    launch(engine, kernel, (int[]){columns, rows < most_rows ? (int)rows : most_rows, count}, block,
           arguments);
}

static void launch_on_cells(ws_engine *engine, void *kernel, const int *size, int count, void **arguments) {
    launch_on_rows(engine, kernel, size, count, 1, arguments);
}

/* Each thread ends with an atomic operation on the same word. */
enum { ROWS_OF_A_REDUCTION = 12 };

static void copy(ws_engine *engine, ws_view to, ws_view from, const int *size, double weight, bool add) {
    int n[4] = {size[0], size[1], size[2], add};
    launch_on_cells(engine, kernel_of(engine, WS_COPY_CELLS), size, 1,
                    (void *[]){&to, &from, &n[0], &n[1], &n[2], &weight, &n[3]});
}

static void find_peaks(ws_engine *engine, ws_view view, const int *size, int count, long long stride,
                       double *peaks) {
    int n[3] = {size[0], size[1], size[2]};
    launch_on_rows(engine, kernel_of(engine, WS_FIND_PEAKS), size, count, ROWS_OF_A_REDUCTION,
                   (void *[]){&view, &n[0], &n[1], &n[2], &stride, &peaks});
}

static void find_product_peak(ws_engine *engine, ws_view a, ws_view b, const int *size, double *peak) {
    int n[3] = {size[0], size[1], size[2]};
    launch_on_rows(engine, kernel_of(engine, WS_FIND_PRODUCT_PEAK), size, 1, ROWS_OF_A_REDUCTION,
                   (void *[]){&a, &b, &n[0], &n[1], &n[2], &peak});
}

static void checksum(ws_engine *engine, ws_view view, const int *size, unsigned long long *sum) {
    int n[3] = {size[0], size[1], size[2]};
    launch_on_cells(engine, kernel_of(engine, WS_CHECKSUM_CELLS), size, 1,
                    (void *[]){&view, &n[0], &n[1], &n[2], &sum});
}

static void pack(ws_engine *engine, void *packed, void *values, size_t count, bool packing) {
    int direction = packing, grid[3] = {count < 1 << 22 ? (int)(count / 1024 + 1) : 4096, 1, 1};
    launch(engine, kernel_of(engine, WS_PACK_VALUES), grid, (int[]){256, 1},
           (void *[]){&packed, &values, &count, &direction});
}

static void multiply(ws_engine *engine, const ws_product *products, int count, int most_rows, int in_step,
                     int out_step, int steps) {
    int block[2] = {most_rows > 64 ? 128 : 64, 1},
        grid[3] = {(most_rows + block[0] - 1) / block[0], steps, count};
    launch(engine, kernel_of(engine, WS_MULTIPLY), grid, block, (void *[]){&products, &in_step, &out_step});
}

static void correlate(ws_engine *engine, const ws_correlation *correlation, int count, int most_rows) {
    launch(engine, kernel_of(engine, WS_CORRELATE), (int[]){(most_rows + 31) / 32, 1, count}, (int[]){32, 1},
           (void *[]){(void *)correlation});
}

static void multiply_band(ws_engine *engine, const ws_band_product *product) {
    launch_on_cells(engine, kernel_of(engine, WS_MULTIPLY_BAND),
                    (int[]){product->outer, product->row_count, product->lanes}, 1,
                    (void *[]){(void *)product});
}

static void run_map(ws_engine *engine, int map, const ws_operand *operands, int count, const int *size) {
    int n[3] = {size[0], size[1], size[2]};
    void *on_device = ws_upload_new(engine->device, operands, (size_t)count * sizeof *operands);
    launch_on_cells(engine, kernel_of(engine, WS_FIRST_MAP + map), size, 1,
                    (void *[]){&on_device, &n[0], &n[1], &n[2]});
    ws_release(engine->device, on_device);
}

/* One launch takes all shots and many arrays. */
static void wrap(ws_engine *engine, const ws_batch *batch, ws_accesses wrapped, int step) {
    enum { THREADS = 256, MOST_BLOCKS = 1024 };
    const ws_descriptor *d = engine->descriptor;
    ws_wrapping own = {.state = batch->state, .shot_stride = (long long)ws_pool_bytes(d, batch->pool)};
    double images = 0;
    for (int axis = 0; axis < WS_AXES; axis++) {
        own.period[axis] = d->period[axis];
        own.halo[axis] = d->halo[axis];
        if (d->period[axis]) images = fmax(images, 2 * d->halo[axis] * ws_box_cells(d) / d->size[axis]);
    }
    for (int k = 0; images > 0 && k < wrapped.count; k++) {
        const ws_array_info *array = ws_storage_of(d, wrapped.list[k].array, wrapped.list[k].swapped, step);
        ws_view view = ws_array_view(array, batch->state, array->stored.low);
        int slot = k % WS_WRAPPED_AT_ONCE;
        own.arrays[slot].first = (char *)view.start - batch->state;
        ws_stored_size(array, own.arrays[slot].size);
        for (int axis = 0; axis < WS_AXES; axis++)
            own.arrays[slot].stride[axis] = view.stride[axis] * ws_cell_bytes(array);
        if (slot + 1 == WS_WRAPPED_AT_ONCE || k + 1 == wrapped.count)
            launch(engine, kernel_of(engine, WS_WRAP_CELLS),
                   (int[]){(int)fmin(ceil(images / THREADS), MOST_BLOCKS), slot + 1, batch->count},
                   (int[]){THREADS, 1}, (void *[]){&own});
    }
}

static void close_gpu(ws_engine *engine) {
    ws_gpu_engine *gpu = (ws_gpu_engine *)engine;
    const ws_cuda *cuda = gpu->cuda;
    if (cuda->push_context(cuda->context) == 0) {
        cuda->finish_stream(gpu->stream);
        for (int k = 0; k < WS_GPU_GRAPHS; k++)
            if (gpu->graphs[k].launchable) cuda->destroy_launchable(gpu->graphs[k].launchable);
        if (gpu->handover) cuda->destroy_event(gpu->handover);
        if (gpu->second_stream) cuda->destroy_stream(gpu->second_stream);
        for (int k = 0; k < gpu->modules.count; k++) cuda->unload_module(gpu->modules.items[k].module);
        cuda->pop_context(&(void *){0});
    }
    if (gpu->code.close) gpu->code.close(gpu->code.context);
    free(gpu->modules.items);
    free(gpu);
}

static int load_kernel(ws_gpu_engine *gpu, const void *image, int number) {
    static const char *const names[] = {"copy_cells",     "find_peaks",    "find_product_peak",
                                        "checksum_cells", "pack_values",   "multiply",
                                        "correlate",      "multiply_band", "wrap_cells"};
    ws_gpu_module found = {image, NULL};
    for (int k = 0; k < gpu->modules.count; k++)
        if (gpu->modules.items[k].image == image) found = gpu->modules.items[k];
    if (!found.module) {
        int status = WS_RESERVE(&gpu->modules, 1) ? gpu->cuda->load_module(&found.module, image)
                                                  : WS_CUDA_OUT_OF_MEMORY;
        if (status) return status;
        gpu->modules.items[gpu->modules.count++] = found;
    }
    int first = number >= WS_FIRST_MAP     ? WS_FIRST_MAP
                : number >= WS_FIRST_STAGE ? WS_FIRST_STAGE
                                           : WS_FIRST_STREAM;
    char name[32];
    snprintf(name, sizeof name, "%s_%d",
             first == WS_FIRST_MAP     ? "map"
             : first == WS_FIRST_STAGE ? "stage"
                                       : "stream",
             number - first);
    return gpu->cuda->find_kernel(&gpu->kernels[number].function, found.module,
                                  number < WS_FIRST_STREAM ? names[number] : name);
}

void *ws_kernel_numbered(ws_gpu_engine *gpu, int number) {
    ws_device *device = gpu->engine.device;
    ws_gpu_kernel *kernel = &gpu->kernels[number];
    if (kernel->image.is_final || !ws_device_ok(device)) return kernel->function;
    ws_gpu_image image = gpu->code.image_of(gpu->code.context, number, &device->error);
    if (image.bytes != kernel->image.bytes && image.bytes && ws_enter_gpu(gpu->device)) {
        ws_leave_gpu(gpu->device, load_kernel(gpu, image.bytes, number), "loading the kernels");
        kernel->image = image;
    }
    return kernel->function;
}

static int create_second_stream(ws_gpu_engine *gpu) {
    int status = gpu->cuda->create_stream(&gpu->second_stream, WS_STREAM_NON_BLOCKING);
    return status ? status : gpu->cuda->create_event(&gpu->handover, WS_EVENT_WITHOUT_TIMING);
}

ws_engine *ws_open_gpu(ws_device *device, const ws_descriptor *descriptor, const ws_gpu_code *code,
                       ws_error *error) {
    ws_gpu_engine *gpu =
        calloc(1, sizeof *gpu + (size_t)(WS_FIRST_MAP + descriptor->map_count) * sizeof *gpu->kernels);
    if (!gpu && code->close) code->close(code->context);
    if (!gpu) return (void)ws_out_of_memory(error), NULL;
    gpu->engine = (ws_engine){descriptor,
                              code->schedule,
                              device,
                              copy,
                              find_peaks,
                              find_product_peak,
                              checksum,
                              pack,
                              multiply,
                              correlate,
                              multiply_band,
                              run_map,
                              wrap,
                              ws_index_gpu_batch,
                              ws_forget_gpu_batch,
                              ws_advance_on_gpu,
                              close_gpu};
    gpu->device = (ws_gpu_device *)device;
    gpu->cuda = gpu->device->cuda;
    gpu->stream = gpu->device->stream;
    gpu->code = *code;
    if (ws_enter_gpu(gpu->device)) ws_leave_gpu(gpu->device, create_second_stream(gpu), "creating streams");
    if (ws_device_status(device, error)) return &gpu->engine;
    close_gpu(&gpu->engine);
    return NULL;
}

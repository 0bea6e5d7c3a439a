/* A GPU engine's transfers and small kernels. */
#include "runtime/exec/cuda/gpu.h"

#include <stdio.h>
#include <stdlib.h>

bool ws_enter_gpu(ws_gpu_engine *gpu) {
    if (!ws_engine_ok(&gpu->engine)) return false;
    int status = gpu->cuda->push_context(gpu->cuda->context);
    return !status ||
           ws_runtime_error(&gpu->engine.error, "the GPU failed: %s", ws_cuda_error_text(gpu->cuda, status));
}

void ws_leave_gpu(ws_gpu_engine *gpu, int status, const char *doing) {
    gpu->cuda->pop_context(&(void *){0});
    if (status && ws_engine_ok(&gpu->engine))
        (void)ws_runtime_error(&gpu->engine.error, "the GPU failed while %s: %s", doing,
                               ws_cuda_error_text(gpu->cuda, status));
}

int ws_launch_kernel(ws_gpu_engine *gpu, void *stream, void *kernel, const int *grid, const int *block,
                     void **arguments) {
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

static void zero(ws_engine *engine, void *memory, size_t bytes) {
    ws_gpu_engine *gpu = (ws_gpu_engine *)engine;
    if (bytes && ws_enter_gpu(gpu))
        ws_leave_gpu(gpu, gpu->cuda->fill(memory, 0, bytes, gpu->stream), "clearing memory");
}

static char *allocate(ws_engine *engine, size_t bytes) {
    char *memory = ws_take_gpu_memory((ws_gpu_engine *)engine, bytes, false);
    zero(engine, memory, bytes);
    return memory;
}

static char *allocate_staging(ws_engine *engine, size_t bytes) {
    return ws_take_gpu_memory((ws_gpu_engine *)engine, bytes, true);
}

static void release(ws_engine *engine, void *memory) {
    ws_return_gpu_memory((ws_gpu_engine *)engine, memory, false);
}

static void release_staging(ws_engine *engine, void *memory) {
    ws_return_gpu_memory((ws_gpu_engine *)engine, memory, true);
}

static void upload(ws_engine *engine, void *to, const void *from, size_t bytes) {
    ws_gpu_engine *gpu = (ws_gpu_engine *)engine;
    if (!bytes || !ws_enter_gpu(gpu)) return;
    int status = gpu->cuda->upload(to, from, bytes, gpu->stream);
    ws_leave_gpu(gpu, status ? status : gpu->cuda->finish_stream(gpu->stream), "uploading");
}

static void duplicate(ws_engine *engine, void *to, const void *from, size_t bytes) {
    ws_gpu_engine *gpu = (ws_gpu_engine *)engine;
    if (bytes && ws_enter_gpu(gpu))
        ws_leave_gpu(gpu, gpu->cuda->duplicate(to, from, bytes, gpu->stream), "copying");
}

static void pack(ws_engine *engine, void *packed, void *values, size_t count, bool packing) {
    ws_gpu_engine *gpu = (ws_gpu_engine *)engine;
    int direction = packing, grid[3] = {count < 1 << 22 ? (int)(count / 1024 + 1) : 4096, 1, 1};
    if (ws_enter_gpu(gpu))
        ws_leave_gpu(gpu,
                     ws_launch_kernel(gpu, gpu->stream, gpu->pack_values, grid, (int[]){256, 1},
                                      (void *[]){&packed, &values, &count, &direction}),
                     "launching a kernel");
}

static void mark(ws_engine *engine) {
    ws_gpu_engine *gpu = (ws_gpu_engine *)engine;
    if (ws_enter_gpu(gpu))
        ws_leave_gpu(gpu, gpu->cuda->record_event(gpu->marked, gpu->stream), "running kernels");
}

static void download(ws_engine *engine, void *to, const void *from, size_t bytes) {
    ws_gpu_engine *gpu = (ws_gpu_engine *)engine;
    if (!bytes || !ws_enter_gpu(gpu)) return;
    int status = gpu->cuda->await_event(gpu->download_stream, gpu->marked, 0);
    if (!status) status = gpu->cuda->download(to, from, bytes, gpu->download_stream);
    ws_leave_gpu(gpu, status ? status : gpu->cuda->finish_stream(gpu->download_stream),
                 "running kernels or downloading");
}

static void upload_ahead(ws_engine *engine, void *to, const void *from, size_t bytes) {
    ws_gpu_engine *gpu = (ws_gpu_engine *)engine;
    if (!bytes || !ws_enter_gpu(gpu)) return;
    int status = gpu->cuda->await_event(gpu->download_stream, gpu->marked, 0);
    if (!status) status = gpu->cuda->upload(to, from, bytes, gpu->download_stream);
    ws_leave_gpu(gpu, status ? status : gpu->cuda->finish_stream(gpu->download_stream), "uploading");
}

static void finish(ws_engine *engine) {
    ws_gpu_engine *gpu = (ws_gpu_engine *)engine;
    if (ws_enter_gpu(gpu)) ws_leave_gpu(gpu, gpu->cuda->finish_stream(gpu->stream), "running kernels");
}

static void launch_on_cells(ws_gpu_engine *gpu, void *kernel, const int *size, void **arguments) {
    int width = size[2] <= 8 ? 8 : size[2] <= 32 ? 32 : 128, block[2] = {width, 256 / width};
    int64_t rows = ((int64_t)size[0] * size[1] + block[1] - 1) / block[1];
    int columns = ws_min((size[2] + 4 * width - 1) / (4 * width), 8192),
        most_rows = 8192 / ws_max(columns, 1);
    int grid[3] = {columns, rows < most_rows ? (int)rows : most_rows, 1};
    if (grid[0] && grid[1] && ws_enter_gpu(gpu))
        ws_leave_gpu(gpu, ws_launch_kernel(gpu, gpu->stream, kernel, grid, block, arguments),
                     "launching a kernel");
}

static void copy(ws_engine *engine, ws_view to, ws_view from, const int *size, double weight, bool add) {
    ws_gpu_engine *gpu = (ws_gpu_engine *)engine;
    int n[4] = {size[0], size[1], size[2], add};
    launch_on_cells(gpu, gpu->copy_cells, size, (void *[]){&to, &from, &n[0], &n[1], &n[2], &weight, &n[3]});
}

static void scan(ws_engine *engine, ws_view view, const int *size, int *flag, int value) {
    ws_gpu_engine *gpu = (ws_gpu_engine *)engine;
    int n[3] = {size[0], size[1], size[2]};
    launch_on_cells(gpu, gpu->scan_cells, size, (void *[]){&view, &n[0], &n[1], &n[2], &flag, &value});
}

static void digest(ws_engine *engine, ws_view view, const int *size, unsigned long long *sum) {
    ws_gpu_engine *gpu = (ws_gpu_engine *)engine;
    int n[3] = {size[0], size[1], size[2]};
    launch_on_cells(gpu, gpu->digest_cells, size, (void *[]){&view, &n[0], &n[1], &n[2], &sum});
}

static void multiply(ws_engine *engine, const ws_product *products, int count, int most_rows, int in_step,
                     int out_step, int steps) {
    ws_gpu_engine *gpu = (ws_gpu_engine *)engine;
    int block[2] = {most_rows > 64 ? 128 : 64, 1},
        grid[3] = {(most_rows + block[0] - 1) / block[0], steps, count};
    if (ws_enter_gpu(gpu))
        ws_leave_gpu(gpu,
                     ws_launch_kernel(gpu, gpu->stream, gpu->multiply, grid, block,
                                      (void *[]){&products, &in_step, &out_step}),
                     "launching a kernel");
}

static void close_gpu(ws_engine *engine) {
    ws_gpu_engine *gpu = (ws_gpu_engine *)engine;
    const ws_cuda *cuda = gpu->cuda;
    release(engine, engine->shared);
    if (cuda->push_context(cuda->context) == 0) {
        ws_free_idle_blocks(gpu);
        if (gpu->marked) cuda->destroy_event(gpu->marked);
        if (gpu->handover) cuda->destroy_event(gpu->handover);
        if (gpu->second_stream) cuda->destroy_stream(gpu->second_stream);
        if (gpu->stream) cuda->destroy_stream(gpu->stream);
        if (gpu->download_stream) cuda->destroy_stream(gpu->download_stream);
        if (gpu->module) cuda->unload_module(gpu->module);
        cuda->pop_context(&(void *){0});
    }
    ws_release_gpu(gpu->cuda);
    free(gpu);
}

static int find_numbered(ws_gpu_engine *gpu, void **kernel, const char *stem, int number) {
    char name[32];
    snprintf(name, sizeof name, "%s_%d", stem, number);
    return gpu->cuda->find_kernel(kernel, gpu->module, name);
}

static int load_kernels(ws_gpu_engine *gpu) {
    enum { NON_BLOCKING = 1, WITHOUT_TIMING = 2 };
    const ws_cuda *cuda = gpu->cuda;
    int status = cuda->create_stream(&gpu->stream, NON_BLOCKING);
    if (!status) status = cuda->create_stream(&gpu->download_stream, NON_BLOCKING);
    if (!status) status = cuda->create_stream(&gpu->second_stream, NON_BLOCKING);
    if (!status) status = cuda->create_event(&gpu->handover, WITHOUT_TIMING);
    if (!status) status = cuda->create_event(&gpu->marked, WITHOUT_TIMING);
    if (!status) status = cuda->load_module(&gpu->module, gpu->code.image);
    if (!status) status = cuda->find_kernel(&gpu->copy_cells, gpu->module, "copy_cells");
    if (!status) status = cuda->find_kernel(&gpu->scan_cells, gpu->module, "scan_cells");
    if (!status) status = cuda->find_kernel(&gpu->digest_cells, gpu->module, "digest_cells");
    if (!status) status = cuda->find_kernel(&gpu->pack_values, gpu->module, "pack_values");
    if (!status) status = cuda->find_kernel(&gpu->multiply, gpu->module, "multiply");
    for (ws_phase phase = 0; phase < WS_PHASE_COUNT; phase++) {
        ws_span span = gpu->engine.descriptor->phases[phase];
        for (int s = span.first; !status && s < span.first + span.count; s++)
            status = find_numbered(gpu, &gpu->stages[s], "stage", s);
        if (!status && span.count && ws_is_stepping(phase) && gpu->code.schedule.kind == WS_STREAM)
            status = find_numbered(gpu, &gpu->streams[phase], "stream", (int)phase);
    }
    return status;
}

ws_engine *ws_open_gpu(ws_cuda *cuda, const ws_gpu_code *code, const ws_descriptor *descriptor, int threads,
                       ws_error *error) {
    ws_gpu_engine *gpu = calloc(1, sizeof *gpu);
    if (!gpu) {
        ws_release_gpu(cuda);
        (void)ws_out_of_memory(error);
        return NULL;
    }
    gpu->engine = (ws_engine){.descriptor = descriptor,
                              .schedule = code->schedule,
                              .threads = threads,
                              .allocate = allocate,
                              .release = release,
                              .allocate_staging = allocate_staging,
                              .release_staging = release_staging,
                              .zero = zero,
                              .upload = upload,
                              .mark = mark,
                              .download = download,
                              .upload_ahead = upload_ahead,
                              .finish = finish,
                              .duplicate = duplicate,
                              .pack = pack,
                              .copy = copy,
                              .scan = scan,
                              .digest = digest,
                              .multiply = multiply,
                              .index_batch = ws_index_gpu_batch,
                              .forget_batch = ws_forget_gpu_batch,
                              .advance = ws_advance_on_gpu,
                              .close = close_gpu};
    gpu->cuda = cuda;
    gpu->code = *code;
    if (ws_enter_gpu(gpu)) ws_leave_gpu(gpu, load_kernels(gpu), "loading the kernels");
    if (ws_engine_ok(&gpu->engine)) return &gpu->engine;
    *error = gpu->engine.error;
    close_gpu(&gpu->engine);
    return NULL;
}

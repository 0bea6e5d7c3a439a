#include "runtime/device/cuda/stream.h"

#include <stdlib.h>

bool ws_enter_gpu(ws_gpu_device *gpu) {
    if (!ws_device_ok(&gpu->device)) return false;
    int status = gpu->cuda->push_context(gpu->cuda->context);
    return !status ||
           ws_runtime_error(&gpu->device.error, "the GPU failed: %s", ws_cuda_error_text(gpu->cuda, status));
}

void ws_leave_gpu(ws_gpu_device *gpu, int status, const char *doing) {
    gpu->cuda->pop_context(&(void *){0});
    if (status && ws_device_ok(&gpu->device))
        (void)ws_runtime_error(&gpu->device.error, "the GPU failed while %s: %s", doing,
                               ws_cuda_error_text(gpu->cuda, status));
}

static void *reserve(ws_device *device, size_t bytes, bool staging) {
    ws_gpu_device *gpu = (ws_gpu_device *)device;
    void *memory = NULL;
    if (!ws_enter_gpu(gpu)) return NULL;
    int status = (staging ? gpu->cuda->allocate_pinned : gpu->cuda->allocate)(&memory, bytes);
    ws_leave_gpu(gpu, status == WS_CUDA_OUT_OF_MEMORY ? 0 : status, "allocating memory");
    return status ? NULL : memory;
}

static void unreserve(ws_device *device, void *memory, bool staging) {
    ws_gpu_device *gpu = (ws_gpu_device *)device;
    if (gpu->cuda->push_context(gpu->cuda->context) != 0) return;
    int status = gpu->cuda->finish_stream(gpu->stream);
    (staging ? gpu->cuda->release_pinned : gpu->cuda->release)(memory);
    ws_leave_gpu(gpu, status, "running kernels");
}

static void zero(ws_device *device, void *memory, size_t bytes) {
    ws_gpu_device *gpu = (ws_gpu_device *)device;
    if (bytes && ws_enter_gpu(gpu))
        ws_leave_gpu(gpu, gpu->cuda->fill(memory, 0, bytes, gpu->stream), "clearing memory");
}

static void transfer(ws_device *device, void *to, const void *from, size_t bytes, ws_direction direction) {
    ws_gpu_device *gpu = (ws_gpu_device *)device;
    const ws_cuda *cuda = gpu->cuda;
    if (!bytes || !ws_enter_gpu(gpu)) return;
    void *stream =
        direction == WS_DOWNLOAD || direction == WS_UPLOAD_AHEAD ? gpu->transfer_stream : gpu->stream;
    int status = stream != gpu->stream ? cuda->await_event(stream, gpu->event, 0) : 0;
    if (!status)
        status = (direction == WS_DOWNLOAD    ? cuda->download
                  : direction == WS_ON_DEVICE ? cuda->duplicate
                                              : cuda->upload)(to, from, bytes, stream);
    if (!status && direction != WS_ON_DEVICE && direction != WS_UPLOAD_ASYNC)
        status = cuda->finish_stream(stream);
    ws_leave_gpu(gpu, status,
                 gpu->is_external ? "copying on the caller's stream" : "running kernels or copying");
}

static void record_event(ws_device *device) {
    ws_gpu_device *gpu = (ws_gpu_device *)device;
    if (ws_enter_gpu(gpu))
        ws_leave_gpu(gpu, gpu->cuda->record_event(gpu->event, gpu->stream), "running kernels");
}

static void wait_for_work(ws_device *device, bool all) {
    ws_gpu_device *gpu = (ws_gpu_device *)device;
    if (!ws_enter_gpu(gpu)) return;
    int status = all ? 0 : gpu->cuda->await_event(gpu->transfer_stream, gpu->event, 0);
    ws_leave_gpu(gpu, status ? status : gpu->cuda->finish_stream(all ? gpu->stream : gpu->transfer_stream),
                 "running kernels");
}

static void follow(ws_device *device, ws_device *other) {
    ws_gpu_device *gpu = (ws_gpu_device *)device, *first = (ws_gpu_device *)other;
    if (!ws_enter_gpu(gpu)) return;
    int status = gpu->cuda->record_event(first->event, first->stream);
    ws_leave_gpu(gpu, status ? status : gpu->cuda->await_event(gpu->stream, first->event, 0),
                 "waiting for another stream");
}

static void close_gpu(ws_device *device) {
    ws_gpu_device *gpu = (ws_gpu_device *)device;
    const ws_cuda *cuda = gpu->cuda;
    if (cuda && cuda->push_context(cuda->context) == 0) {
        if (gpu->event) cuda->destroy_event(gpu->event);
        if (gpu->stream && !gpu->is_external) cuda->destroy_stream(gpu->stream);
        if (gpu->transfer_stream && !gpu->is_external) cuda->destroy_stream(gpu->transfer_stream);
        cuda->pop_context(&(void *){0});
    }
    ws_release_gpu(gpu->cuda);
    free(gpu);
}

static ws_device *open_device(int number, int threads, bool is_external, ws_error *error) {
    ws_gpu_device *gpu = malloc(sizeof *gpu);
    if (!gpu) return (void)ws_out_of_memory(error), NULL;
    *gpu = (ws_gpu_device){{.gpu = number,
                            .threads = threads,
                            .reserve = reserve,
                            .unreserve = unreserve,
                            .zero = zero,
                            .transfer = transfer,
                            .record_event = record_event,
                            .wait = wait_for_work,
                            .follow = follow,
                            .close = close_gpu},
                           .cuda = ws_acquire_gpu(number, NULL, error),
                           .is_external = is_external};
    if (gpu->cuda && ws_enter_gpu(gpu)) {
        int status = gpu->cuda->create_event(&gpu->event, WS_EVENT_WITHOUT_TIMING);
        if (!status && !is_external) status = gpu->cuda->create_stream(&gpu->stream, WS_STREAM_NON_BLOCKING);
        if (!status && !is_external)
            status = gpu->cuda->create_stream(&gpu->transfer_stream, WS_STREAM_NON_BLOCKING);
        ws_leave_gpu(gpu, status, "creating streams");
    }
    if (gpu->cuda && ws_device_status(&gpu->device, error)) return &gpu->device;
    close_gpu(&gpu->device);
    return NULL;
}

ws_device *ws_open_gpu_device(int gpu, int threads, ws_error *error) {
    return open_device(gpu, threads, false, error);
}

ws_device *ws_open_external_device(int gpu, ws_error *error) { return open_device(gpu, 1, true, error); }

void ws_use_stream(ws_device *device, void *stream) {
    ((ws_gpu_device *)device)->stream = ((ws_gpu_device *)device)->transfer_stream = stream;
    device->error.status = WS_OK;
}

/* -1 for the host's memory, and for none. */
static int gpu_of(const ws_cuda *cuda, const void *address) {
    enum { MEMORY_TYPE = 2, DEVICE_ORDINAL = 9, DEVICE_MEMORY = 2 };
    int type = 0, number = -1;
    if (cuda->push_context(cuda->context) != 0) return -1;
    bool known = cuda->pointer_attribute(&type, MEMORY_TYPE, address) == 0 &&
                 cuda->pointer_attribute(&number, DEVICE_ORDINAL, address) == 0;
    cuda->pop_context(&(void *){0});
    return known && type == DEVICE_MEMORY ? number : -1;
}

bool ws_check_external(ws_device *device, const void *address, size_t bytes, const char *what,
                       ws_error *error) {
    const ws_cuda *cuda = ((ws_gpu_device *)device)->cuda;
    int found = bytes ? gpu_of(cuda, address) : device->gpu;
    if (found < 0)
        return ws_input_error(error, WS_NOWHERE,
                              "%s is said to be on a GPU, but the driver knows no such memory", what);
    if (found != device->gpu)
        return ws_input_error(error, WS_NOWHERE, "%s is on GPU %d, but the setting device is %d", what, found,
                              device->gpu);
    return !bytes || gpu_of(cuda, (const char *)address + bytes - 1) == device->gpu ||
           ws_input_error(error, WS_NOWHERE, "%s runs past the end of its memory on the GPU", what);
}

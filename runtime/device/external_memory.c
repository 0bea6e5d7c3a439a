#include "runtime/device/external_memory.h"

#include "runtime/device/cuda/driver.h"

/* -1 for the host's memory, and for none. */
static int device_of(const ws_cuda *cuda, const void *address) {
    enum { MEMORY_TYPE = 2, DEVICE_ORDINAL = 9, DEVICE_MEMORY = 2 };
    int type = 0, device = -1;
    if (cuda->push_context(cuda->context) != 0) return -1;
    bool known = cuda->pointer_attribute(&type, MEMORY_TYPE, address) == 0 &&
                 cuda->pointer_attribute(&device, DEVICE_ORDINAL, address) == 0;
    cuda->pop_context(&(void *){0});
    return known && type == DEVICE_MEMORY ? device : -1;
}

bool ws_check_external(ws_external_gpu *gpu, int device, const void *address, size_t bytes, const char *what,
                       ws_error *error) {
    if (gpu->device != device) ws_release_external_gpu(gpu);
    gpu->device = device;
    if (!gpu->cuda && !(gpu->cuda = ws_acquire_gpu(device, NULL, error)))
        return ws_input_error(error, WS_NOWHERE, "%s is said to be on a GPU, but %s", what, error->message);
    int found = bytes ? device_of(gpu->cuda, address) : device;
    if (found < 0)
        return ws_input_error(error, WS_NOWHERE,
                              "%s is said to be on a GPU, but the driver knows no such memory", what);
    if (found != device)
        return ws_input_error(error, WS_NOWHERE, "%s is on GPU %d, but the setting device is %d", what, found,
                              device);
    return !bytes || device_of(gpu->cuda, (const char *)address + bytes - 1) == device ||
           ws_input_error(error, WS_NOWHERE, "%s runs past the end of its memory on the GPU", what);
}

static bool transfer(const ws_external_gpu *gpu, bool upwards, void *to, const void *from, size_t bytes,
                     ws_error *error) {
    const ws_cuda *cuda = gpu->cuda;
    int status = bytes ? cuda->push_context(cuda->context) : 0;
    if (bytes && !status) {
        status = (upwards ? cuda->upload : cuda->download)(to, from, bytes, gpu->stream);
        if (!status) status = cuda->finish_stream(gpu->stream);
        cuda->pop_context(&(void *){0});
    }
    return !status || ws_runtime_error(error, "the GPU failed while copying on the caller's stream: %s",
                                       ws_cuda_error_text(cuda, status));
}

bool ws_read_external(const ws_external_gpu *gpu, void *to, const void *from, size_t bytes, ws_error *error) {
    return transfer(gpu, false, to, from, bytes, error);
}

bool ws_write_external(const ws_external_gpu *gpu, void *to, const void *from, size_t bytes,
                       ws_error *error) {
    return transfer(gpu, true, to, from, bytes, error);
}

void ws_release_external_gpu(ws_external_gpu *gpu) {
    ws_release_gpu(gpu->cuda);
    gpu->cuda = NULL;
}

#include "runtime/device/cuda/driver.h"

#include <dlfcn.h>
#include <stdlib.h>

const char *ws_cuda_error_text(const ws_cuda *cuda, int status) {
    const char *text = NULL;
    return cuda->error_text(status, &text) == 0 && text ? text : "unknown error";
}

/* The driver starts threads of its own, so it is never unloaded. */
static bool load_driver(ws_cuda *cuda, ws_error *error) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return ws_input_error(error, WS_NOWHERE, "the NVIDIA driver, libcuda.so.1, is not installed");
#define WS_LOAD_CALL(member, symbol, parameters)                                                             \
    if (!(*(void **)&cuda->member = dlsym(library, #symbol)))                                                \
        return ws_input_error(error, WS_NOWHERE, "the NVIDIA driver lacks %s; CUDA 11.4 or later is needed", \
                              #symbol);
    WS_DRIVER_CALLS(WS_LOAD_CALL)
    const char *tracers[] = {"libnvtx3interop.so.1", "libnvToolsExt.so.1"};
    for (int k = 0; k < 2 && !cuda->push_range && getenv("NVTX_INJECTION64_PATH"); k++) {
        void *tracer = dlopen(tracers[k], RTLD_NOW | RTLD_LOCAL);
        if (tracer && (*(void **)&cuda->pop_range = dlsym(tracer, "nvtxRangePop")))
            *(void **)&cuda->push_range = dlsym(tracer, "nvtxRangePushA");
    }
    return true;
}

static int describe(const ws_cuda *cuda, ws_gpu *gpu) {
    const struct {
        int *value, attribute;
    } wanted[] = {{&gpu->block_threads, 1}, {&gpu->block_size[0], 2},
                  {&gpu->block_size[1], 3}, {&gpu->block_size[2], 4},
                  {&gpu->grid_size[0], 5},  {&gpu->grid_size[1], 6},
                  {&gpu->grid_size[2], 7},  {&gpu->shared_bytes, 8},
                  {&gpu->registers, 12},    {&gpu->multiprocessors, 16},
                  {&gpu->cache_bytes, 38},  {&gpu->major, 75},
                  {&gpu->minor, 76}};
    int status = cuda->device_name(gpu->name, sizeof gpu->name, cuda->device);
    for (size_t k = 0; !status && k < sizeof wanted / sizeof *wanted; k++)
        status = cuda->attribute(wanted[k].value, wanted[k].attribute, cuda->device);
    return status ? status : cuda->version(&gpu->driver_version);
}

static int measure_memory(const ws_cuda *cuda, ws_gpu *gpu) {
    int status = cuda->push_context(cuda->context);
    if (status) return status;
    status = cuda->memory_info(&gpu->free_memory, &gpu->memory);
    cuda->pop_context(&(void *){0});
    return status;
}

static bool open_context(ws_cuda *cuda, int device, ws_gpu *gpu, ws_error *error) {
    int count = 0, status = cuda->init(0);
    if (!status) status = cuda->device_count(&count);
    if (!status && device >= count)
        return ws_input_error(error, WS_NOWHERE, "there is no GPU %d: the driver sees %d", device, count);
    if (!status) status = cuda->get_device(&cuda->device, device);
    if (!status && gpu) status = describe(cuda, gpu);
    if (!status && gpu &&
        !ws_nvrtc_version(10 * gpu->major + gpu->minor, gpu->driver_version, &gpu->compiler_version, error))
        return false;
    /* The primary context is also PyTorch's, so that its memory can be used in place. */
    if (!status) status = cuda->retain_context(&cuda->context, cuda->device);
    if (!status && gpu) status = measure_memory(cuda, gpu);
    return !status ||
           ws_input_error(error, WS_NOWHERE, "the NVIDIA driver says: %s", ws_cuda_error_text(cuda, status));
}

ws_cuda *ws_acquire_gpu(int device, ws_gpu *gpu, ws_error *error) {
    ws_cuda *cuda = calloc(1, sizeof *cuda);
    if (gpu) *gpu = (ws_gpu){0};
    if (cuda ? load_driver(cuda, error) && open_context(cuda, device, gpu, error) : ws_out_of_memory(error))
        return cuda;
    ws_release_gpu(cuda);
    return NULL;
}

int ws_driver_version(void) {
    ws_cuda cuda = {0};
    ws_error ignored;
    int version = 0;
    return load_driver(&cuda, &ignored) && !cuda.version(&version) ? version : 0;
}

int ws_count_gpus(void) {
    ws_cuda cuda = {0};
    ws_error ignored;
    if (!load_driver(&cuda, &ignored)) return cuda.init != NULL;
    int count = 0, status = cuda.init(0);
    if (!status) status = cuda.device_count(&count);
    return status ? status != WS_CUDA_NO_DEVICE && status != WS_CUDA_STUB_LIBRARY : count;
}

void ws_release_gpu(ws_cuda *cuda) {
    if (cuda && cuda->context) cuda->release_context(cuda->device);
    free(cuda);
}

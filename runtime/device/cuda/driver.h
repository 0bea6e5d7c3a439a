/* The CUDA driver, loaded at run time so that the program builds and starts without it. */
#ifndef WS_DRIVER_H
#define WS_DRIVER_H

#include "runtime/device/gpu.h"

/* The driver's CUDA_KERNEL_NODE_PARAMS_v1. */
typedef struct {
    void *kernel;
    unsigned grid[3], block[3], shared_bytes;
    void **arguments, **extra;
} ws_kernel_node;

/* Each is the member, the symbol and the parameters. All give a status, 0 for success. Handles and device
 * addresses are pointers. A symbol without its _v2 would be the old entry, with 32-bit sizes. */
#define WS_DRIVER_CALLS(X)                                                                                   \
    X(init, cuInit, (unsigned))                                                                              \
    X(error_text, cuGetErrorString, (int, const char **))                                                    \
    X(version, cuDriverGetVersion, (int *))                                                                  \
    X(device_count, cuDeviceGetCount, (int *))                                                               \
    X(get_device, cuDeviceGet, (int *, int))                                                                 \
    X(device_name, cuDeviceGetName, (char *, int, int))                                                      \
    X(attribute, cuDeviceGetAttribute, (int *, int, int))                                                    \
    X(retain_context, cuDevicePrimaryCtxRetain, (void **, int))                                              \
    X(release_context, cuDevicePrimaryCtxRelease_v2, (int))                                                  \
    X(push_context, cuCtxPushCurrent_v2, (void *))                                                           \
    X(pop_context, cuCtxPopCurrent_v2, (void **))                                                            \
    X(memory_info, cuMemGetInfo_v2, (size_t *, size_t *))                                                    \
    X(pointer_attribute, cuPointerGetAttribute, (void *, int, const void *))                                 \
    X(allocate, cuMemAlloc_v2, (void **, size_t))                                                            \
    X(release, cuMemFree_v2, (void *))                                                                       \
    X(allocate_pinned, cuMemAllocHost_v2, (void **, size_t))                                                 \
    X(release_pinned, cuMemFreeHost, (void *))                                                               \
    X(fill, cuMemsetD8Async, (void *, unsigned char, size_t, void *))                                        \
    X(upload, cuMemcpyHtoDAsync_v2, (void *, const void *, size_t, void *))                                  \
    X(download, cuMemcpyDtoHAsync_v2, (void *, const void *, size_t, void *))                                \
    X(duplicate, cuMemcpyDtoDAsync_v2, (void *, const void *, size_t, void *))                               \
    X(load_module, cuModuleLoadData, (void **, const void *))                                                \
    X(unload_module, cuModuleUnload, (void *))                                                               \
    X(find_kernel, cuModuleGetFunction, (void **, void *, const char *))                                     \
    X(launch, cuLaunchKernel,                                                                                \
      (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **,        \
       void **))                                                                                             \
    X(create_stream, cuStreamCreate, (void **, unsigned))                                                    \
    X(destroy_stream, cuStreamDestroy_v2, (void *))                                                          \
    X(finish_stream, cuStreamSynchronize, (void *))                                                          \
    X(await_event, cuStreamWaitEvent, (void *, void *, unsigned))                                            \
    X(create_event, cuEventCreate, (void **, unsigned))                                                      \
    X(destroy_event, cuEventDestroy_v2, (void *))                                                            \
    X(record_event, cuEventRecord, (void *, void *))                                                         \
    X(create_graph, cuGraphCreate, (void **, unsigned))                                                      \
    X(add_kernel_node, cuGraphAddKernelNode,                                                                 \
      (void **, void *, void *const *, size_t, const ws_kernel_node *))                                      \
    X(instantiate_graph, cuGraphInstantiateWithFlags, (void **, void *, unsigned long long))                 \
    X(destroy_graph, cuGraphDestroy, (void *))                                                               \
    X(launch_graph, cuGraphLaunch, (void *, void *))                                                         \
    X(destroy_launchable, cuGraphExecDestroy, (void *))

struct ws_cuda {
    void *context;
    int device;
#define WS_MEMBER(member, symbol, parameters) int(*member) parameters;
    WS_DRIVER_CALLS(WS_MEMBER)
#undef WS_MEMBER
    /* NVTX, for Nsight's timeline; NULL without it. */
    int (*push_range)(const char *name);
    int (*pop_range)(void);
};

enum { WS_CUDA_OUT_OF_MEMORY = 2, WS_CUDA_STUB_LIBRARY = 34, WS_CUDA_NO_DEVICE = 100 };

const char *ws_cuda_error_text(const ws_cuda *cuda, int status);
/* Versions are 1000 * major + 10 * minor, and architectures 10 * major + minor. 0 without a driver. */
int ws_driver_version(void);
/* Refuses, with the reason, if no NVRTC suits that GPU and that version of the driver. */
bool ws_nvrtc_version(int architecture, int driver, int *version, ws_error *error);

#endif

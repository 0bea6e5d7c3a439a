/* A GPU as a device, for those that launch kernels on it. */
#ifndef WS_CUDA_STREAM_H
#define WS_CUDA_STREAM_H

#include "runtime/device/cuda/driver.h"
#include "runtime/device/memory.h"

typedef struct {
    ws_device device;
    ws_cuda *cuda;
    void *stream, *event;
    /* Transfers that wait only for the event overlap with later work here. An external device has `stream`.
     */
    void *transfer_stream;
    bool is_external;
} ws_gpu_device;

/* Makes the GPU's context current, unless the device has failed. */
bool ws_enter_gpu(ws_gpu_device *gpu);
/* Keeps the status of what was done as the device's error. */
void ws_leave_gpu(ws_gpu_device *gpu, int status, const char *doing);

enum { WS_STREAM_NON_BLOCKING = 1, WS_EVENT_WITHOUT_TIMING = 2 };

#endif

#include "dsl/include/wavesmith.h"

#include <dlpack/dlpack.h>

const char *wavesmith_from_dlpack(const struct DLManagedTensor *tensor, wavesmith_array *values) {
    const DLTensor *given = &tensor->dl_tensor;
    DLDeviceType device = given->device.device_type;
    bool on_gpu = device == kDLCUDA || device == kDLCUDAManaged;
    if (!on_gpu && device != kDLCPU && device != kDLCUDAHost) return "it must be in host or CUDA memory";
    DLDataType type = given->dtype;
    if (type.code != kDLFloat || type.lanes != 1 || (type.bits != 32 && type.bits != 64))
        return "it must be an array of float32 or float64";
    if (given->ndim < 1 || given->ndim > WAVESMITH_MAX_RANK) return "it must have 1 to 6 axes";
    *values = (wavesmith_array){.type = type.bits == 32 ? WAVESMITH_FLOAT32 : WAVESMITH_FLOAT64,
                                .rank = given->ndim,
                                .memory = on_gpu ? WAVESMITH_CUDA : WAVESMITH_HOST};
    int64_t stride = 1;
    for (int axis = given->ndim - 1; axis >= 0; axis--) {
        int64_t size = given->shape[axis];
        if (size < 1) return "it must not be empty";
        if (given->strides && size > 1 && given->strides[axis] != stride)
            return "it must be contiguous, in C order";
        values->shape[axis] = (size_t)size;
        stride *= size;
    }
    values->data = (const char *)given->data + given->byte_offset;
    return NULL;
}

/* Lists the machine's devices, and chooses among its GPUs. */
#include "codegen/support/axes.h"
#include "runtime/device/gpu.h"
#include "runtime/device/jit/compilers.h"
#include "runtime/system/machine.h"

ws_cuda *ws_choose_gpu(int *device, ws_gpu *gpu, ws_text *reasons) {
    int first = ws_max(*device, 0), end = *device == WS_ANY_GPU ? ws_max(ws_count_gpus(), 1) : first + 1;
    for (*device = first; *device < end; ++*device) {
        ws_error reason;
        ws_cuda *cuda = ws_acquire_gpu(*device, gpu, &reason);
        if (cuda) return cuda;
        if (reasons->length) ws_text_add(reasons, "; ");
        if (end - first > 1) ws_text_format(reasons, "GPU %d: ", *device);
        ws_text_add(reasons, reason.message);
    }
    *device = first;
    return NULL;
}

static const char *vector_units(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) return "512 bits (AVX-512), of which kernels use 256";
    if (__builtin_cpu_supports("avx2")) return "256 bits (AVX2)";
    return __builtin_cpu_supports("avx") ? "256 bits (AVX)" : "128 bits (SSE2)";
#else
    return "128 bits (NEON)";
#endif
}

static void describe_gpu(ws_text *text, int device, const ws_gpu *gpu) {
    ws_text_format(
        text,
        "GPU %d: %s\n  compute capability  %d.%d\n  multiprocessors     %d SMs\n  memory              %.1f "
        "GB, %.1f GB free; "
        "%.0f MB of L2\n  block limits        %d threads, at most %d x %d x %d; %d KB shared; %d registers\n"
        "  grid limits         %d x %d x %d blocks\n  CUDA                driver %d.%d, NVRTC %d.%d\n",
        device, gpu->name, gpu->major, gpu->minor, gpu->multiprocessors, (double)gpu->memory / 1e9,
        (double)gpu->free_memory / 1e9, gpu->cache_bytes / 1048576.0, gpu->block_threads, gpu->block_size[0],
        gpu->block_size[1], gpu->block_size[2], gpu->shared_bytes / 1024, gpu->registers, gpu->grid_size[0],
        gpu->grid_size[1], gpu->grid_size[2], gpu->driver_version / 1000, gpu->driver_version % 1000 / 10,
        gpu->compiler_version / 1000, gpu->compiler_version % 1000 / 10);
}

void ws_describe_devices(ws_text *text) {
    ws_compiler compiler;
    ws_text_format(text,
                   "CPU: %s\n  cores               %d\n  vector width        %s\n  system compiler     %s\n",
                   ws_this_processor().name, ws_core_count(), vector_units(),
                   ws_find_compiler(&compiler) ? compiler.path.text : "none, so runs stay on TinyCC's code");
    for (int device = 0, count = ws_count_gpus(); device < ws_max(count, 1); device++) {
        ws_gpu gpu;
        ws_error reason;
        ws_cuda *cuda = ws_acquire_gpu(device, &gpu, &reason);
        if (cuda)
            describe_gpu(text, device, &gpu);
        else if (count)
            ws_text_format(text, "GPU %d: cannot be used (%s)\n", device, reason.message);
        else
            ws_text_format(text, "GPU: none (%s)\n", reason.message);
        ws_release_gpu(cuda);
    }
}

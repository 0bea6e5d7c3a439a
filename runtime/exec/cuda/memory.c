/* A GPU engine's memory, on the device or pinned on the host. */
#include "runtime/exec/cuda/gpu.h"

enum { LARGEST_KEPT = 8 << 20, MOST_KEPT = 64 << 20 };

void ws_free_idle_blocks(ws_gpu_engine *gpu) {
    for (ws_kept_block *block = gpu->kept; block < gpu->kept + WS_KEPT_BLOCKS; block++) {
        if (!block->idle) continue;
        (block->pinned ? gpu->cuda->release_pinned : gpu->cuda->release)(block->memory);
        *block = (ws_kept_block){0};
    }
}

static ws_kept_block *room_to_keep(ws_gpu_engine *gpu, size_t bytes) {
    ws_kept_block *room = NULL;
    for (ws_kept_block *block = gpu->kept; block < gpu->kept + WS_KEPT_BLOCKS; block++) {
        bytes += block->bytes;
        if (!block->memory) room = block;
    }
    return bytes <= MOST_KEPT ? room : NULL;
}

static int allocate(ws_gpu_engine *gpu, void **memory, size_t bytes, bool pinned) {
    int (*call)(void **, size_t) = pinned ? gpu->cuda->allocate_pinned : gpu->cuda->allocate;
    int status = call(memory, bytes);
    if (status == WS_CUDA_OUT_OF_MEMORY) {
        ws_free_idle_blocks(gpu);
        status = call(memory, bytes);
    }
    if (status || bytes > LARGEST_KEPT) return status;
    if (!room_to_keep(gpu, bytes)) ws_free_idle_blocks(gpu);
    ws_kept_block *room = room_to_keep(gpu, bytes);
    if (room) *room = (ws_kept_block){*memory, bytes, pinned, false};
    return 0;
}

void *ws_take_gpu_memory(ws_gpu_engine *gpu, size_t bytes, bool pinned) {
    if (!ws_engine_ok(&gpu->engine)) return NULL;
    if (!bytes) bytes = 1;
    for (ws_kept_block *block = gpu->kept; block < gpu->kept + WS_KEPT_BLOCKS; block++)
        if (block->idle && block->bytes == bytes && block->pinned == pinned) {
            block->idle = false;
            return block->memory;
        }
    void *memory = NULL;
    if (!ws_enter_gpu(gpu)) return NULL;
    int status = allocate(gpu, &memory, bytes, pinned);
    if (status == WS_CUDA_OUT_OF_MEMORY)
        (void)ws_runtime_error(
            &gpu->engine.error,
            "out of %s memory: %.3g GB more were needed; try a smaller batch in --schedule",
            pinned ? "page-locked host" : "GPU", (double)bytes / 1e9);
    ws_leave_gpu(gpu, status, "allocating memory");
    return status ? NULL : memory;
}

void ws_return_gpu_memory(ws_gpu_engine *gpu, void *memory, bool pinned) {
    if (!memory || gpu->cuda->push_context(gpu->cuda->context) != 0) return;
    int status = gpu->cuda->finish_stream(gpu->stream);
    ws_kept_block *block = gpu->kept;
    while (block < gpu->kept + WS_KEPT_BLOCKS && block->memory != memory) block++;
    if (block < gpu->kept + WS_KEPT_BLOCKS)
        block->idle = true;
    else
        (pinned ? gpu->cuda->release_pinned : gpu->cuda->release)(memory);
    ws_leave_gpu(gpu, status, "running kernels");
}

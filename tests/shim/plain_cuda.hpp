// What the plain CUDA source uses, for the host's compiler. The tests turn each k<<<b, t>>>(...) into a launch().
// Kernels run only when the host waits for them, so a missing wait gives wrong values.
#include <cstdlib>
#include <functional>
#include <vector>

#define __global__
#define __device__

struct dim3 {
    unsigned x, y, z;
    dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};
static dim3 blockIdx, blockDim, threadIdx;
static std::vector<std::function<void()>> queued;

// From the last index to the first, which is not the order of the C loops.
template <class Body> void each_index(dim3 size, dim3 &index, Body body) {
    for (index.z = size.z; index.z--;)
        for (index.y = size.y; index.y--;)
            for (index.x = size.x; index.x--;) body();
}

inline void launch(dim3 blocks, dim3 threads, std::function<void()> kernel) {
    queued.push_back([=] { each_index(blocks, blockIdx, [&] { each_index(blockDim = threads, threadIdx, kernel); }); });
}

enum cudaError_t { cudaSuccess, cudaErrorMemoryAllocation };

inline cudaError_t cudaDeviceSynchronize() {
    for (auto &work : queued) work();
    queued.clear();
    return cudaSuccess;
}
inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline const char *cudaGetErrorString(cudaError_t) { return "out of memory"; }
inline cudaError_t cudaMallocManaged(void **memory, size_t bytes) {
    return (*memory = malloc(bytes)) ? cudaSuccess : cudaErrorMemoryAllocation;
}
inline cudaError_t cudaFree(void *memory) {
    cudaDeviceSynchronize();
    free(memory);
    return cudaSuccess;
}
template <class T> void atomicAdd(T *address, T value) { *address += value; }

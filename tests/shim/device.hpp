// The part of CUDA C++ that the kernels use, for the host's compiler. It follows module.h.

#define __device__
#define __global__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __shared__ static // blocks run one at a time

static const shim_device *shim;
#define threadIdx (shim->thread)
#define blockIdx (shim->block)
#define blockDim (shim->block_size)
#define gridDim (shim->grid_size)

template <class T> struct alignas(2 * sizeof(T)) shim_pair { T x, y; };
template <class T> struct alignas(16) shim_quad { T x, y, z, w; };
typedef shim_pair<float> float2;
typedef shim_pair<double> double2;
typedef shim_pair<int> int2;
typedef shim_pair<unsigned> uint2;
typedef shim_quad<float> float4;
typedef shim_quad<int> int4;
typedef shim_quad<unsigned> uint4;

static inline float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
static inline double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
static inline float fabs(float a) { return __builtin_fabsf(a); }
static inline double fabs(double a) { return __builtin_fabs(a); }
static inline float sqrt(float a) { return __builtin_sqrtf(a); }
static inline double sqrt(double a) { return __builtin_sqrt(a); }
template <class A, class B> static inline auto min(A a, B b) -> decltype(a + b) { return a < b ? a : b; }
template <class A, class B> static inline auto max(A a, B b) -> decltype(a + b) { return a < b ? b : a; }
static inline int __popc(unsigned bits) { return __builtin_popcount(bits); }

template <class T> static inline T __ldg(const T *address) {
    shim->check_read(address, sizeof(T));
    return *address;
}

// Threads only give way at barriers and shuffles, so these are atomic as they stand.
static inline unsigned long long atomicAdd(unsigned long long *address, unsigned long long value) {
    return (*address += value) - value;
}
static inline unsigned long long atomicMax(unsigned long long *address, unsigned long long value) {
    unsigned long long old = *address;
    if (value > old) *address = value;
    return old;
}
static inline void atomicMin(int *address, int value) { *address = min(*address, value); }
static inline void atomicMax(int *address, int value) { *address = max(*address, value); }
static inline int atomicCAS(int *address, int expected, int value) {
    int old = *address;
    if (old == expected) *address = value;
    return old;
}

static inline unsigned shim_lane() {
    return ((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x) % SHIM_WARP;
}

template <class T> static inline T __shfl_sync(unsigned mask, T value, unsigned from) {
    union {
        unsigned long long bits;
        T value;
    } word = {0};
    word.value = value;
    word.bits = shim->exchange(mask, word.bits, from % SHIM_WARP);
    return word.value;
}
template <class T> static inline T __shfl_up_sync(unsigned mask, T value, unsigned away) {
    unsigned lane = shim_lane();
    return __shfl_sync(mask, value, lane >= away ? lane - away : lane);
}
template <class T> static inline T __shfl_down_sync(unsigned mask, T value, unsigned away) {
    unsigned lane = shim_lane();
    return __shfl_sync(mask, value, lane + away < SHIM_WARP ? lane + away : lane);
}
template <class T> static inline T __shfl_xor_sync(unsigned mask, T value, unsigned bits) {
    return __shfl_sync(mask, value, shim_lane() ^ bits);
}
static inline void __syncwarp(unsigned mask = ~0u) { shim->exchange(mask, 0, shim_lane()); }
static inline void __syncthreads() { shim->barrier(); }

// Unpacks the arguments of a launch by the kernel's own parameter types.
template <auto KERNEL, class... Done> static void shim_call(void (*)(), void **, Done &...done) {
    KERNEL(done...);
}
template <auto KERNEL, class Next, class... Rest, class... Done>
static void shim_call(void (*)(Next, Rest...), void **arguments, Done &...done) {
    shim_call<KERNEL>((void (*)(Rest...))0, arguments + 1, done..., *(Next *)*arguments);
}

template <auto KERNEL, class... Parameters>
static constexpr shim_kernel shim_describe(void (*)(Parameters...), int most_threads, bool flushes) {
    auto run = [](const shim_device *device, void **arguments) {
        shim = device;
        shim_call<KERNEL>(KERNEL, arguments);
    };
    return {run, most_threads, flushes, sizeof...(Parameters), {sizeof(Parameters)...}};
}

// A GPU flushes float32 only, but the host's switch covers both precisions.
#define SHIM_EXPORT(name, most_threads)                                                                      \
    extern "C" __attribute__((visibility("default"))) const shim_kernel shim_kernel_##name =                 \
        shim_describe<name>(name, most_threads, sizeof(real) == 4);

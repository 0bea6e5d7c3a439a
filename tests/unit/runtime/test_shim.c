/* The shim runs right kernels, and catches wrong ones. */
#include "runtime/device/cuda/driver.h"
#include "tests/support/agreement.h"

#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

enum { CELLS = 64 };

#define KERNEL(name, body)                                                                                   \
    "extern \"C\" __global__ void __launch_bounds__(64) " name "(float *a) {" body "}\n"

static const char *const kernels[] = {
    "typedef float real;\n",
    KERNEL("shuffle", "a[threadIdx.x] = __shfl_down_sync(~0u, float(threadIdx.x), 3);"),
    KERNEL("reverse", "__shared__ float s[64]; s[threadIdx.x] = threadIdx.x; __syncthreads();"
                      "a[threadIdx.x] = s[63 - threadIdx.x];"),
    KERNEL("underflow", "volatile float tiny = 1e-30f; a[threadIdx.x] = tiny * 1e-10f;"),
    KERNEL("misaligned", "*(float4 *)(a + 2) = float4{};"),
    KERNEL("writes_after", "a[64] = 0;"),
    KERNEL("writes_before", "a[-1] = 0;"),
    KERNEL("reads_before", "a[0] = __ldg(a - 1);"),
    KERNEL("diverges", "if (threadIdx.x != 5) a[0] = __shfl_down_sync(~0u, 1.f, 1);"),
};

static ws_cuda *cuda;
static void *module, *stream;

static int open_shim(void **state) {
    (void)state;
    ws_gpu gpu;
    ws_error error;
    ws_text source = {0}, image = {0};
    for (size_t k = 0; k < sizeof kernels / sizeof *kernels; k++) ws_text_add(&source, kernels[k]);
    cuda = use_gpu_shim() ? ws_acquire_gpu(0, &gpu, &error) : NULL;
    bool ok = cuda && ws_compile_cuda(source.data, 90, false, &image, NULL, &error) &&
              !cuda->push_context(cuda->context) && !cuda->load_module(&module, image.data) &&
              !cuda->create_stream(&stream, 1);
    ws_text_free(&source);
    ws_text_free(&image);
    return !ok;
}

static int close_shim(void **state) {
    (void)state;
    int status = cuda->destroy_stream(stream) || cuda->unload_module(module);
    ws_release_gpu(cuda);
    return status;
}

/* With no kernel named, the host reads the device's memory itself. */
static int launch(const char *name, unsigned threads, float *result) {
    void *kernel, *cells;
    if (cuda->allocate(&cells, CELLS * sizeof *result)) return -1;
    if (!name) result[0] = *(volatile float *)cells;
    int status = cuda->find_kernel(&kernel, module, name);
    if (!status) status = cuda->launch(kernel, 1, 1, 1, threads, 1, 1, 0, stream, (void *[]){&cells}, NULL);
    if (!status) status = cuda->download(result, cells, CELLS * sizeof *result, stream);
    cuda->release(cells);
    return status;
}

static void threads_cooperate(void **state) {
    (void)state;
    float a[CELLS] = {0};
    for (int order = 0; order < 3; order++) {
        assert_int_equal(launch("shuffle", CELLS, a), 0);
        for (int k = 0; k < CELLS; k++) assert_true(a[k] == (float)(k % 32 < 29 ? k + 3 : k));
        assert_int_equal(launch("reverse", CELLS, a), 0);
        for (int k = 0; k < CELLS; k++) assert_true(a[k] == (float)(63 - k));
    }
}

static void denormals_are_flushed_and_new_memory_is_poisoned(void **state) {
    (void)state;
    float a[CELLS] = {1};
    assert_int_equal(launch("underflow", 1, a), 0);
    assert_true(a[0] == 0 && isnan(a[1]));
}

static void a_block_over_its_bounds_is_refused(void **state) {
    (void)state;
    float a[CELLS];
    assert_int_not_equal(launch("shuffle", 96, a), 0);
}

static int ending_signal(const char *name) {
    pid_t child = fork();
    if (child == 0) {
        float a[CELLS];
        signal(SIGSEGV, SIG_DFL);
        signal(SIGILL, SIG_DFL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        close(STDERR_FILENO);
        _exit(launch(name, CELLS, a));
    }
    int status = 0;
    waitpid(child, &status, 0);
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

static void faults_end_the_process(void **state) {
    (void)state;
    assert_int_equal(ending_signal("shuffle"), 0);
    assert_in_range(ending_signal("misaligned"), SIGILL, SIGTRAP);
    assert_int_equal(ending_signal("writes_after"), SIGSEGV);
    assert_int_equal(ending_signal("writes_before"), SIGABRT);
    assert_int_equal(ending_signal("reads_before"), SIGABRT);
    assert_int_equal(ending_signal("diverges"), SIGABRT);
    assert_int_equal(ending_signal(NULL), SIGSEGV);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(threads_cooperate),
                                       cmocka_unit_test(denormals_are_flushed_and_new_memory_is_poisoned),
                                       cmocka_unit_test(a_block_over_its_bounds_is_refused),
                                       cmocka_unit_test(faults_end_the_process)};
    return cmocka_run_group_tests(tests, open_shim, close_shim);
}

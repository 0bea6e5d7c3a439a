/* The real NVRTC, where it is installed, takes the generated kernels. It needs no GPU. */
#include "runtime/device/cuda/driver.h"
#include "tests/support/agreement.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static void skip_without_nvrtc(void) {
    ws_error error;
    if (!ws_nvrtc_version(90, 0, &(int){0}, &error)) skip();
}

static void assert_compiles(int seed, const char *dimensions, const char *schedule) {
    wavesmith *w = wavesmith_create();
    const char *source = NULL;
    if (wavesmith_set(w, "schedule", schedule) ||
        load_random_simulation(w, seed, (const char *[]){"dimensions", dimensions, NULL}) ||
        wavesmith_emit_stage(w, "cuda", "kernels", &source))
        fail_msg("seed %d: %s", seed, wavesmith_message(w));
    ws_text image = {0};
    ws_kernel_cost cost = {0};
    ws_error error;
    if (!ws_compile_cuda(source, 90, false, &image, &cost, &error))
        fail_msg("seed %d: %s", seed, error.message);
    assert_memory_equal(image.data, "\177ELF", 4);
    assert_in_range(cost.registers, 8, 255);
    ws_text_free(&image);
    wavesmith_destroy(w);
}

static void sweeps_compile(void **state) {
    (void)state;
    skip_without_nvrtc();
    assert_compiles(1, "1", "sweep");
    assert_compiles(2, "2", "sweep:x=4,ahead=1");
    assert_compiles(3, "3", "sweep");
}

static void streams_compile(void **state) {
    (void)state;
    skip_without_nvrtc();
    assert_compiles(5, "2", "stream:steps=1,lanes=2,unroll=1,ahead=1");
}

static void a_refusal_quotes_the_compiler(void **state) {
    (void)state;
    skip_without_nvrtc();
    ws_text image = {0};
    ws_error error;
    assert_false(ws_compile_cuda("__global__ void k() { missing(); }", 90, false, &image, NULL, &error));
    assert_non_null(strstr(error.message, "\"missing\" is undefined"));
}

static void a_gpu_newer_than_nvrtc_gets_ptx(void **state) {
    (void)state;
    skip_without_nvrtc();
    ws_text image = {0};
    ws_error error;
    if (!ws_compile_cuda("__global__ void k(float *v) { v[0] = v[1] * v[2] + v[3]; }", 990, false, &image,
                         NULL, &error))
        fail_msg("%s", error.message);
    assert_non_null(strstr(image.data, "mul.rn.ftz.f32"));
    assert_non_null(strstr(image.data, "add.rn.ftz.f32"));
    assert_int_equal(image.data[image.length - 1], 0);
    ws_text_free(&image);
}

static void too_old_a_gpu_or_driver_is_refused(void **state) {
    (void)state;
    skip_without_nvrtc();
    ws_error error;
    assert_false(ws_nvrtc_version(20, 0, &(int){0}, &error));
    assert_non_null(strstr(error.message, "compute capability 2.0"));
    if (getenv("WAVESMITH_NVRTC")) return;
    assert_false(ws_nvrtc_version(90, 10020, &(int){0}, &error));
    assert_non_null(strstr(error.message, "install CUDA 10,"));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(sweeps_compile), cmocka_unit_test(streams_compile),
                                       cmocka_unit_test(a_refusal_quotes_the_compiler),
                                       cmocka_unit_test(a_gpu_newer_than_nvrtc_gets_ptx),
                                       cmocka_unit_test(too_old_a_gpu_or_driver_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

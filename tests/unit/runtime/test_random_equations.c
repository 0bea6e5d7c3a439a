/* Random equations under random schedules give the interpreter's bits on every back end. RANDOM_SEED is the
 * first seed, and RANDOM_CASES takes the place of each test's own number of them. */
#include "runtime/device/jit/compilers.h"
#include "tests/support/agreement.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

/* The interpreter is several times slower under the sanitizers. */
#ifdef __SANITIZE_ADDRESS__
enum { THINNING = 4 };
#else
enum { THINNING = 1 };
#endif

static void assert_agreement(const char *backend, int offset, int cases, int schedules) {
    ws_text faults = {0};
    int first = number_from_environment("RANDOM_SEED", 1) + offset;
    for (int k = 0; k < number_from_environment("RANDOM_CASES", 1 + (cases - 1) / THINNING); k++)
        compare_backends(first + k, NULL, backend, schedules, &faults);
    if (faults.length) fail_msg("in tests/support/random/simulation.lua:\n%s", faults.data);
}

static void assert_agreement_with(const char *compiler, int offset, int cases) {
    ws_path path;
    if (!ws_find_program(compiler, &path)) skip();
    setenv("WAVESMITH_CC", compiler, 1);
    assert_agreement("cpu", offset, cases, 2);
}

static void tinycc_agrees(void **state) {
    (void)state;
    assert_agreement("tcc", 0, 12, 2);
}

static void gcc_agrees(void **state) {
    (void)state;
    assert_agreement_with("gcc", 1000, 3);
}

static void clang_agrees(void **state) {
    (void)state;
    assert_agreement_with("clang", 2000, 2);
}

static void cuda_agrees(void **state) {
    (void)state;
    assert_true(use_gpu_shim());
    assert_agreement("cuda", 3000, 4, 1);
}

static void float16_agrees(void **state) {
    (void)state;
    ws_text faults = {0};
    const char *const in_float16[] = {"storage", "float16", "precision", "float32", "linear", "true", NULL};
    unsetenv("WAVESMITH_CC");
    for (int seed = 1; seed <= 2; seed += THINNING) compare_backends(seed, in_float16, "cpu", 1, &faults);
    if (faults.length) fail_msg("with storage=float16 precision=float32 linear=true:\n%s", faults.data);
}

static void skipped_cells_change_no_bit(void **state) {
    (void)state;
    ws_text faults = {0};
    int first = number_from_environment("RANDOM_SEED", 1);
    for (int k = 0; k < number_from_environment("RANDOM_CASES", 8 / THINNING); k++)
        compare_backends(first + k, (const char *[]){"confined", "true", NULL}, "tcc", 1, &faults);
    if (faults.length) fail_msg("with confined=true:\n%s", faults.data);
}

static void periodic_axes_are_blocked_in_time_and_skipped(void **state) {
    (void)state;
    ws_text faults = {0};
    int first = number_from_environment("RANDOM_SEED", 1);
    for (int k = 0; k < number_from_environment("RANDOM_CASES", 8 / THINNING); k++)
        compare_backends(first + k,
                         (const char *[]){"confined", k % 2 ? "true" : "false", "periodic", "0.7", NULL},
                         "tcc", 2, &faults);
    if (faults.length) fail_msg("with periodic=0.7, and every other seed confined:\n%s", faults.data);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(tinycc_agrees),
                                       cmocka_unit_test(gcc_agrees),
                                       cmocka_unit_test(clang_agrees),
                                       cmocka_unit_test(cuda_agrees),
                                       cmocka_unit_test(float16_agrees),
                                       cmocka_unit_test(skipped_cells_change_no_bit),
                                       cmocka_unit_test(periodic_axes_are_blocked_in_time_and_skipped)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

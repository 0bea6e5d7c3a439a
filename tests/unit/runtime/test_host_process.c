/* The library is a guest in its caller's process: the locale and the float mode are not its own. */
#include "tests/support/agreement.h"

#include <locale.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static const char *const backends[] = {"reference", "tcc", "cpu", "cuda"};

static const char tiny_fields[] =
    "return simulation { precision = option('precision'),\n"
    "  equations = equations(function() local u = field('u'); Next[u] = 1e-10 * u{ x = 1 } end),\n"
    "  grid = { nx = 160, nz = 200, spacing = 1 }, initial = { u = option('start', 0) },\n"
    "  time = { steps = 1 }, final = { 'u' } }";

static size_t count_nonzero(const char *backend, const char *precision, const char *start) {
    wavesmith *w = wavesmith_create();
    wavesmith_array u = {0};
    if (wavesmith_set_option(w, "precision", precision) || wavesmith_set_option(w, "start", start) ||
        wavesmith_load_text(w, "tiny", tiny_fields) || plan_at_random(w, backend, 1) ||
        wavesmith_set(w, "threads", "4") || wavesmith_run(w) || wavesmith_get_result(w, "final_u", &u))
        fail_msg("%s", wavesmith_message(w));
    size_t count = 0;
    for (size_t k = 0; k < u.shape[1] * u.shape[2]; k++)
        count +=
            u.type == WAVESMITH_FLOAT64 ? ((const double *)u.data)[k] != 0 : ((const float *)u.data)[k] != 0;
    wavesmith_destroy(w);
    return count;
}

static bool keeps_denormals(void) {
    volatile float tiny = 1e-30F, product = tiny * 1e-10F;
    return product * 1e10F > 0;
}

/* Flushing is what keeps the speed normal, so a thread that did not flush would show here. */
static void only_float32_is_flushed_and_only_in_kernels(void **state) {
    (void)state;
    for (size_t k = 0; k < 4; k++) {
        assert_int_equal(count_nonzero(backends[k], "float32", "1e-20"), 159 * 200);
        assert_int_equal(count_nonzero(backends[k], "float32", "1e-30"), 0);
        assert_int_equal(count_nonzero(backends[k], "float64", "1e-300"), 159 * 200);
        bool kept = true;
#pragma omp parallel num_threads(4) reduction(&& : kept)
        kept = keeps_denormals();
        assert_true(kept);
    }
}

static const char fractions[] =
    "return simulation { equations = physics.elastic, order = 6,\n"
    "  grid = { nx = 21, nz = 17, spacing = 2.5 }, boundary = { all = absorb(4), top = 'free' },\n"
    "  model = { vp = 3000.5, vs = function(x, z) return 1500.25 + z end, rho = 2200 },\n"
    "  time = { steps = 30, dt = 0.00025 }, receivers = { { 20.5, 11.5 } }, record = { 'p' },\n"
    "  sources = { { at = { 25.5, 15.5 }, wavelet = ricker(90.5), pressure = 1.5 } } }";

static void run_fractions(wavesmith *w, const char *backend, wavesmith_array *traces) {
    if (wavesmith_load_text(w, "fractions", fractions) || plan_at_random(w, backend, 2) || wavesmith_run(w) ||
        wavesmith_get_result(w, "p", traces))
        fail_msg("%s: %s", backend, wavesmith_message(w));
}

static void german_numbers_change_nothing(void **state) {
    (void)state;
    wavesmith *plain = wavesmith_create();
    wavesmith_array wanted = {0}, got = {0};
    run_fractions(plain, "reference", &wanted);
    assert_true(wanted.data && ((const float *)wanted.data)[30] != 0);
    assert_non_null(setlocale(LC_ALL, "de_DE"));
    assert_string_equal(localeconv()->decimal_point, ",");
    for (size_t k = 0; k < 4; k++) {
        wavesmith *w = wavesmith_create();
        run_fractions(w, backends[k], &got);
        assert_memory_equal(got.data, wanted.data, 31 * sizeof(float));
        wavesmith_destroy(w);
    }
    assert_string_equal(localeconv()->decimal_point, ",");
    setlocale(LC_ALL, "C");
    wavesmith_destroy(plain);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_float32_is_flushed_and_only_in_kernels),
                                       cmocka_unit_test(german_numbers_change_nothing)};
    return !use_gpu_shim() || cmocka_run_group_tests(tests, NULL, NULL);
}

#include "codegen/analysis/eigenvalues.h"
#include "codegen/analysis/fractions.h"

#include <complex.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

static void expect_eigenvalues(double complex *matrix, int n, const double complex *wanted) {
    bool taken[WS_MAX_WAVE_FIELDS] = {0};
    ws_triangularise(matrix, n);
    for (int k = 0; k < n; k++) {
        int i = 0;
        while (i < n && (taken[i] || !(cabs(matrix[i * n + i] - wanted[k]) < 1e-9))) i++;
        assert_true(i < n);
        taken[i] = true;
    }
}

static void eigenvalues_survive_repeats_and_mixed_units(void **state) {
    (void)state;
    /* I + 3 u u*, with u of length 1, whose rows and columns are then scaled against each other. */
    const double complex u[] = {0.5, 0.5 * I, -0.5, 0.3 + 0.4 * I};
    const double units[] = {1, 1e10, 1e-7, 1e3};
    double complex matrix[16];
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++)
            matrix[4 * i + j] = ((i == j) + 3 * u[i] * conj(u[j])) * units[i] / units[j];
    expect_eigenvalues(matrix, 4, (double complex[]){4, 1, 1, 1});
}

static void a_cycle_does_not_stall_the_iteration(void **state) {
    (void)state;
    double complex matrix[16] = {[1] = 1, [6] = 1, [11] = 1, [12] = 1};
    expect_eigenvalues(matrix, 4, (double complex[]){1, -1, I, -I});
}

static void fractions_are_the_weights(void **state) {
    (void)state;
    for (int order = 2; order <= WS_MAX_ORDER; order += 2)
        for (int family = 0; family < WS_FAMILY_COUNT; family++)
            for (int k = family == WS_SECOND ? -1 : 0; k < order / 2; k++) {
                ws_spelt_weight weight = ws_spell_weight(&(ws_scheme){.order = order}, family, k);
                char *end;
                double value = (double)strtoll(weight.text, &end, 10);
                if (*end == '/') value /= (double)strtoll(end + 1, &end, 10);
                assert_true(!*end && fabs(value / weight.value - 1) < 1e-14);
            }
    assert_string_equal(ws_spell_weight(&(ws_scheme){.order = 8}, WS_STAGGERED, 3).text, "-5/7168");
    assert_string_equal(ws_spell_weight(&(ws_scheme){.order = 8}, WS_SECOND, -1).text, "-205/72");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(eigenvalues_survive_repeats_and_mixed_units),
                                       cmocka_unit_test(a_cycle_does_not_stall_the_iteration),
                                       cmocka_unit_test(fractions_are_the_weights)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

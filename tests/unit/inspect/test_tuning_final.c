#include "runtime/workbench/tune/tuner.h"
#include "tests/unit/files/scratch.h"

static void a_gain_is_told_from_noise(void **state) {
    (void)state;
    /* The machine drifts by far more than the gain. */
    ws_candidate usual = {.rates = {1, 2, 1.5, 0.7, 1.1}, .rounds = 5},
                 steady = {.rates = {1.05, 2.11, 1.57, 0.736, 1.154}, .rounds = 5},
                 lucky = {.rates = {1.6, 1.9, 1.45, 0.72, 1.05}, .rounds = 5};
    ws_gain real = ws_gain_over(&steady, &usual), chance = ws_gain_over(&lucky, &usual);
    assert_near(real.share, 0.05, 0.002);
    assert_true(real.noise > 0 && real.noise < 0.01);
    assert_true(chance.share > real.share && chance.noise > chance.share);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_gain_is_told_from_noise)};
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}

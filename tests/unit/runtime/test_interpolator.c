/* The interpolation between a tape's frames. */
#include "runtime/exec/interpolator.h"
#include "tests/unit/files/scratch.h"

#include <math.h>

/* The largest error for a sine of so many cycles a frame. */
static double error_of(int every, double frequency) {
    double *weights = ws_interpolator(every), most = 0;
    assert_non_null(weights);
    for (int step = 0; step < every; step++) {
        double sum = 0;
        for (int frame = -WS_LATER_FRAMES; frame < WS_EARLIER_FRAMES; frame++)
            sum += weights[(WS_LATER_FRAMES + frame) * every + step] * sin(1 - 2 * M_PI * frequency * frame);
        most = fmax(most, fabs(sum - sin(1 + 2 * M_PI * frequency * step / every)));
    }
    free(weights);
    return most;
}

static void slow_sines_are_exact_at_any_interval(void **state) {
    (void)state;
    for (int every = 2; every <= 129; every += every < 13 ? 1 : 29) {
        for (int k = 0; k <= 10; k++) assert_true(error_of(every, 0.02 * k) < 2.5e-7);
        assert_true(error_of(every, 0.35) < 2e-4);
        assert_true(error_of(every, 0.6) > 0.1);
    }
}

static void noise_is_hardly_amplified(void **state) {
    (void)state;
    enum { EVERY = 8 };
    double *weights = ws_interpolator(EVERY), energy = 0;
    assert_non_null(weights);
    for (int k = 0; k <= WS_FRAMES_READ * EVERY; k++) energy += weights[k] * weights[k];
    free(weights);
    assert_true(energy / EVERY < 1.1);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(slow_sines_are_exact_at_any_interval),
                                       cmocka_unit_test(noise_is_hardly_amplified)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The gradient call as an embedding program uses it: again and again, with new values in its arrays. */
#include "dsl/include/wavesmith.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

enum { NODES = 60 };

static const char script[] =
    "return simulation { equations = physics.acoustic, precision = 'float64', grid = { nx = 60, spacing = 10 "
    "},"
    "  model = { rho = 1000 }, boundary = { all = absorb(8) }, time = { duration = 0.2, sample = 0.004 },"
    "  sources = { { at = 100, wavelet = ricker(20), pressure = 1 } }, receivers = { 400 }, record = 'p' }";

static void fill(double *vp, double value) {
    for (int k = 0; k < NODES; k++) vp[k] = value;
}

static wavesmith *load(const double *vp) {
    wavesmith *w = wavesmith_create();
    assert_false(
        wavesmith_set(w, "backend", "tcc") || wavesmith_load_text(w, "case.lua", script) ||
        wavesmith_bind(
            w, "vp", &(wavesmith_array){.data = vp, .type = WAVESMITH_FLOAT64, .rank = 1, .shape = {NODES}}));
    return w;
}

static const double *result(wavesmith *w, const char *name) {
    wavesmith_array array;
    if (wavesmith_get_result(w, name, &array)) fail_msg("%s", wavesmith_message(w));
    return array.data;
}

/* Refuses if it has a context. */
static bool energy(void *context, int shot, const wavesmith_loss_term *terms, int count, double *loss) {
    assert_true(shot == 0 && count == 1 && strcmp(terms[0].name, "p") == 0);
    for (size_t k = 0; k < terms[0].values.shape[1]; k++) {
        terms[0].derivative[k] = ((const double *)terms[0].values.data)[k];
        *loss += terms[0].derivative[k] * terms[0].derivative[k] / 2;
    }
    return !context;
}

static void a_new_model_keeps_the_plan_and_its_step(void **state) {
    (void)state;
    double vp[NODES], first[NODES];
    fill(vp, 3000);
    wavesmith *w = load(vp);
    assert_false(wavesmith_gradient(w, energy, NULL));
    double dt = wavesmith_get_report(w)->dt;
    memcpy(first, result(w, "gradient_vp"), sizeof first);

    fill(vp, 1500);
    assert_false(wavesmith_gradient(w, energy, NULL));
    assert_true(wavesmith_get_report(w)->compile_seconds == 0);
    assert_memory_not_equal(first, result(w, "gradient_vp"), sizeof first);
    assert_false(wavesmith_run(w));
    assert_true(wavesmith_get_report(w)->dt == dt);

    fill(vp, 9000);
    assert_int_equal(wavesmith_gradient(w, energy, NULL), WAVESMITH_BAD_INPUT);
    assert_non_null(strstr(wavesmith_message(w), "unstable"));
    assert_false(wavesmith_bind_change(
        w, "rho", &(wavesmith_array){.data = vp, .type = WAVESMITH_FLOAT64, .rank = 1, .shape = {NODES}}));
    assert_int_equal(wavesmith_born(w), WAVESMITH_BAD_INPUT);
    assert_non_null(strstr(wavesmith_message(w), "unstable"));

    fill(vp, 3000);
    assert_false(wavesmith_gradient(w, energy, NULL));
    assert_memory_equal(first, result(w, "gradient_vp"), sizeof first);
    wavesmith_destroy(w);
}

static void faults_leave_the_handle_usable(void **state) {
    double vp[NODES];
    fill(vp, 3000);
    wavesmith *w = load(vp);
    assert_int_equal(wavesmith_gradient(w, energy, state), WAVESMITH_FAILED);
    assert_int_equal(wavesmith_get_result(w, "gradient_vp", &(wavesmith_array){0}), WAVESMITH_BAD_INPUT);
    assert_int_equal(wavesmith_invert(w), WAVESMITH_BAD_INPUT);
    assert_false(wavesmith_bind_change(
        w, "roh", &(wavesmith_array){.data = vp, .type = WAVESMITH_FLOAT64, .rank = 1, .shape = {NODES}}));
    assert_int_equal(wavesmith_hessian(w), WAVESMITH_BAD_INPUT);
    assert_non_null(strstr(wavesmith_message(w), "did you mean 'rho'"));
    assert_false(wavesmith_gradient(w, energy, NULL));
    assert_true(*result(w, "misfit") > 0);
    wavesmith_destroy(w);
}

static wavesmith_array copy_of(wavesmith *w, const char *name) {
    wavesmith_array array;
    if (wavesmith_get_result(w, name, &array)) fail_msg("%s", wavesmith_message(w));
    size_t bytes = sizeof(double);
    for (int k = 0; k < array.rank; k++) bytes *= array.shape[k];
    array.data = memcpy(test_malloc(bytes), array.data, bytes);
    return array;
}

static void bind_segment(wavesmith *w, const double *samples, const wavesmith_array *state) {
    assert_false(wavesmith_bind(w, "state", state) ||
                 wavesmith_bind(w, "segment",
                                &(wavesmith_array){
                                    .data = samples, .type = WAVESMITH_FLOAT64, .rank = 1, .shape = {2}}));
}

/* Half the energy of the late samples, differentiated both ways through the state that leads to them. */
static void both_modes_pass_through_a_state(void **unused) {
    (void)unused;
    const double early[] = {0, 49}, late[] = {49, 51};
    double vp[NODES], ones[NODES], reverse = 0, forward = 0;
    fill(vp, 3000);
    fill(ones, 1);
    wavesmith *w = load(vp);
    size_t tape;
    assert_false(
        wavesmith_set(w, "by", "vp,state") || wavesmith_set(w, "dt", "0.002") ||
        wavesmith_bind_change(
            w, "vp",
            &(wavesmith_array){.data = ones, .type = WAVESMITH_FLOAT64, .rank = 1, .shape = {NODES}}));
    bind_segment(w, early, NULL);
    assert_false(wavesmith_run(w));
    wavesmith_array state = copy_of(w, "state");
    assert_false(wavesmith_jvp(w));
    wavesmith_array change = copy_of(w, "state");

    bind_segment(w, late, &state);
    assert_false(wavesmith_run_with_tape(w, &tape));
    wavesmith_array traces = copy_of(w, "p");
    assert_false(wavesmith_vjp(w, tape, (const char *[]){"p"}, &traces, 1));
    wavesmith_array by_state = copy_of(w, "gradient_state");
    for (int k = 0; k < NODES; k++) reverse += result(w, "gradient_vp")[k];
    assert_false(wavesmith_bind_change(w, "state", &change) || wavesmith_jvp(w));
    for (size_t k = 0; k < traces.shape[2]; k++)
        forward += result(w, "p")[k] * ((const double *)traces.data)[k];

    bind_segment(w, early, NULL);
    assert_false(wavesmith_vjp(w, 0, (const char *[]){"state"}, &by_state, 1));
    assert_true(fabs(reverse - forward) > 1e-3 * fabs(forward));
    for (int k = 0; k < NODES; k++) reverse += result(w, "gradient_vp")[k];
    assert_true(fabs(reverse - forward) < 1e-10 * fabs(forward));
    wavesmith_destroy(w);
    const void *copies[] = {state.data, change.data, traces.data, by_state.data};
    for (int k = 0; k < 4; k++) test_free((void *)copies[k]);
}

static void a_tape_does_not_read_an_array_that_is_no_longer_bound(void **state) {
    (void)state;
    double vp[2][NODES], expected[NODES];
    fill(vp[0], 3000);
    fill(vp[1], 3000);
    wavesmith *w = load(vp[0]);
    size_t tape = 0;
    assert_false(wavesmith_set(w, "by", "vp") || wavesmith_run_with_tape(w, &tape));
    wavesmith_array traces = copy_of(w, "p");
    assert_false(wavesmith_vjp(w, tape, (const char *[]){"p"}, &traces, 1));
    memcpy(expected, result(w, "gradient_vp"), sizeof expected);

    assert_false(wavesmith_run_with_tape(w, &tape) || !tape);
    assert_false(wavesmith_bind(
        w, "vp", &(wavesmith_array){.data = vp[1], .type = WAVESMITH_FLOAT64, .rank = 1, .shape = {NODES}}));
    fill(vp[0], NAN);
    assert_false(wavesmith_vjp(w, tape, (const char *[]){"p"}, &traces, 1));
    assert_memory_equal(expected, result(w, "gradient_vp"), sizeof expected);
    wavesmith_destroy(w);
    test_free((void *)traces.data);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_model_keeps_the_plan_and_its_step),
        cmocka_unit_test(faults_leave_the_handle_usable),
        cmocka_unit_test(both_modes_pass_through_a_state),
        cmocka_unit_test(a_tape_does_not_read_an_array_that_is_no_longer_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

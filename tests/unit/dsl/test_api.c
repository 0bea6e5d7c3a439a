/* The public header, used as an embedding program would use it. */
#include "wavesmith.h"

#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

enum { NX = 6, NZ = 5 };

/* Each step multiplies u by k, so every result is known exactly. */
static const char growth[] =
    "local growth = equations(function()\n"
    "  local u, k = field('u'), material('k', { min = 0, plausible = { 0, 9 } })\n"
    "  Next[u] = k * u\n"
    "end)\n"
    "return simulation {\n"
    "  equations = growth, grid = { nx = 6, nz = 5, spacing = 1 },\n"
    "  model = { k = option('k', 2) }, initial = { u = function(x, z) return x + z end },\n"
    "  time = { steps = option('steps', 3) }, final = { 'u' }, record = { 'u' },\n"
    "  shots = { { receivers = { { 1, 2 } } }, { receivers = { { 3, 1 }, { 2, 3 } } } },\n"
    "  snapshots = { fields = { 'u' }, every = 1, stride = 2 },\n"
    "}\n";

static int create(void **state) {
    *state = wavesmith_create();
    return *state ? (int)wavesmith_set(*state, "backend", "reference") : -1;
}

static int destroy(void **state) {
    wavesmith_destroy(*state);
    return 0;
}

static void expect_ok(wavesmith *w, wavesmith_status status) {
    if (status != WAVESMITH_OK) fail_msg("%s", wavesmith_message(w));
}

static void expect_refusal(wavesmith *w, wavesmith_status status, const char *words) {
    assert_int_equal(status, WAVESMITH_BAD_INPUT);
    if (!strstr(wavesmith_message(w), words)) fail_msg("no '%s' in: %s", words, wavesmith_message(w));
}

static float result_at(wavesmith *w, const char *name, size_t index) {
    wavesmith_array result = {0};
    expect_ok(w, wavesmith_get_result(w, name, &result));
    assert_int_equal(result.type, WAVESMITH_FLOAT32);
    return ((const float *)result.data)[index];
}

static void results_come_shaped_like_files(void **state) {
    wavesmith *w = *state;
    expect_ok(w, wavesmith_set_option(w, "k", "3"));
    expect_ok(w, wavesmith_load_text(w, "growth", growth));
    assert_null(wavesmith_get_report(w));
    expect_ok(w, wavesmith_run(w));
    assert_int_equal(wavesmith_get_report(w)->steps, 3);
    assert_string_equal(wavesmith_get_report(w)->backend, "reference");

    wavesmith_array result;
    expect_ok(w, wavesmith_get_result(w, "snapshots_u", &result));
    assert_memory_equal(result.shape, ((size_t[]){2, 4, 3, 3}), 4 * sizeof(size_t));
    assert_true(result_at(w, "snapshots_u", 2 * 4 * 9 - 1) == 27 * 8);
    assert_true(result_at(w, "final_u", 2 * NX * NZ - 1) == 27 * 9);
    assert_true(result_at(w, "u", 3) == 27 * 3 && result_at(w, "u", 7) == 0 &&
                result_at(w, "u", 15) == 27 * 5);
    expect_ok(w, wavesmith_get_result(w, "receivers", &result));
    const double *points = result.data;
    assert_true(points[1] == 2 && isnan(points[2]) && points[7] == 3);
    expect_refusal(w, wavesmith_get_result(w, "finl_u", &result), "did you mean 'final_u'?");
}

static void bound_arrays_are_read_at_each_run(void **state) {
    wavesmith *w = *state;
    double k[NX][NZ] = {[5][4] = 2};
    wavesmith_array array = {.data = k, .type = WAVESMITH_FLOAT64, .rank = 2, .shape = {NX, NZ}};
    expect_ok(w, wavesmith_load_text(w, "growth", growth));
    expect_ok(w, wavesmith_bind(w, "k", &array));
    expect_ok(w, wavesmith_plan(w));
    for (int value = 2; value < 5; value++) {
        k[5][4] = value;
        expect_ok(w, wavesmith_run(w));
        assert_true(result_at(w, "final_u", NX * NZ - 1) == (float)(9 * value * value * value));
        assert_true(result_at(w, "final_u", 7) == 0);
    }
    k[1][1] = -1;
    expect_refusal(w, wavesmith_run(w), "k must be at least 0");
    array.shape[0] = NZ, array.shape[1] = NX;
    expect_ok(w, wavesmith_bind(w, "k", &array));
    expect_refusal(w, wavesmith_run(w), "is 5 x 6, but the grid is 6 x 5");
    expect_ok(w, wavesmith_bind(w, "k", NULL));
    expect_ok(w, wavesmith_run(w));
    assert_true(result_at(w, "final_u", 7) == 8 * 3);
    expect_ok(w, wavesmith_bind(w, "K", &array));
    expect_refusal(w, wavesmith_run(w), "did you mean 'k'?");
    expect_ok(w, wavesmith_bind(w, "K", NULL));
    expect_ok(w, wavesmith_bind(w, "u", &array));
    expect_refusal(w, wavesmith_run(w), "did you mean 'initial_u'?");
}

static void a_handle_outlives_its_faults(void **state) {
    wavesmith *w = *state;
    wavesmith_array result;
    expect_refusal(w, wavesmith_run(w), "no simulation");
    expect_refusal(w, wavesmith_get_result(w, "u", &result), "run first");
    expect_refusal(w, wavesmith_set(w, "thread", "2"), "did you mean 'threads'?");
    expect_refusal(w, wavesmith_set(w, "threads", "-2"), "whole number");
    expect_refusal(w, wavesmith_bind(w, "k", &(wavesmith_array){0}), "needs data");
    expect_refusal(w, wavesmith_load_text(w, "bad", "\nreturn simulation { grid = 1 }"),
                   "bad:2: grid must be");
    expect_refusal(w, wavesmith_load_text(w, "bad", "return 1"), "returns 1");
    expect_refusal(w, wavesmith_load_text(w, "bad", "error {}"), "bad:1: ");
    assert_false(wavesmith_has_simulation(w));
    expect_ok(w, wavesmith_load_text(w, "growth", growth));
    expect_ok(w, wavesmith_set(w, "resume", "true"));
    expect_refusal(w, wavesmith_run(w), "need a folder");
    expect_ok(w, wavesmith_set(w, "resume", NULL));
    expect_ok(w, wavesmith_run(w));
}

static void count_warning(void *count, const char *message) {
    *(int *)count += strstr(message, "k is outside the usual 0 to 9") != NULL;
}

static bool give_up(void *context, double done, double total) {
    (void)context;
    assert_true(done <= total);
    return false;
}

static void callbacks_warn_and_stop(void **state) {
    wavesmith *w = *state;
    int warnings = 0;
    wavesmith_set_callbacks(
        w, &(wavesmith_callbacks){.warning = count_warning, .progress = give_up, .context = &warnings});
    expect_ok(w, wavesmith_set_option(w, "k", "10"));
    expect_ok(w, wavesmith_load_text(w, "growth", growth));
    assert_int_equal(wavesmith_run(w), WAVESMITH_FAILED);
    assert_int_equal(warnings, 1);
    wavesmith_set_callbacks(w, NULL);
    wavesmith_stop(w);
    assert_int_equal(wavesmith_run(w), WAVESMITH_FAILED);
    expect_ok(w, wavesmith_run(w));
}

static void a_script_runs_by_itself(void **state) {
    wavesmith *w = *state;
    const char *text =
        "local sim = simulation { equations = physics.viscoacoustic { reference = 10 },\n"
        "  grid = { nx = 4, spacing = 1 }, model = { vp = { 300, 300, 300, 300 }, rho = 1000, qp = 50 },\n"
        "  initial = { p = function(x) return x end }, time = { steps = 0 }, final = 'p' }\n"
        "local p = sim:run().final_p[1]\n"
        "collectgarbage()\n"
        "assert(#p == 4 and p[4] == 3 and p[5] == nil and p[0] == nil)\n"
        "assert(not pcall(sim.run, sim:with { model = { vp = { 1 }, rho = 1, qp = 9 } }))\n"
        "assert(coroutine.wrap(function() return sim:with { initial = { p = p } }:run() end)()\n"
        "  .final_p[1][3] == 2)\n"
        "assert(abs(sampled({ 0, 1, 0 }, 0.5)(0.5) - 1) < 1e-9)\n";
    expect_ok(w, wavesmith_load_text(w, "own", text));
    assert_false(wavesmith_has_simulation(w));
}

static void *run_growth(void *w) {
    return wavesmith_load_text(w, "growth", growth) || wavesmith_run(w) ? NULL : w;
}

static void handles_on_two_threads_are_independent(void **state) {
    wavesmith *w = *state, *other = wavesmith_create();
    expect_ok(other, wavesmith_set(other, "backend", "tcc"));
    expect_ok(other, wavesmith_set_option(other, "steps", "5"));
    pthread_t thread;
    void *finished = NULL;
    assert_int_equal(pthread_create(&thread, NULL, run_growth, other), 0);
    assert_non_null(run_growth(w));
    assert_int_equal(pthread_join(thread, &finished), 0);
    assert_non_null(finished);
    assert_true(result_at(w, "final_u", 1) == 8 && result_at(other, "final_u", 1) == 32);
    wavesmith_destroy(other);
}

#define WITH_HANDLE(test) cmocka_unit_test_setup_teardown(test, create, destroy)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_HANDLE(results_come_shaped_like_files), WITH_HANDLE(bound_arrays_are_read_at_each_run),
        WITH_HANDLE(a_handle_outlives_its_faults),   WITH_HANDLE(callbacks_warn_and_stop),
        WITH_HANDLE(a_script_runs_by_itself),        WITH_HANDLE(handles_on_two_threads_are_independent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

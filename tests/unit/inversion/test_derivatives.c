/* Both modes against each other and against central differences, in float64. RANDOM_CASES and RANDOM_SEED in
 * the environment widen the random sweep. */
#include "tests/support/agreement.h"
#include "tests/support/derivatives.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

/* Under the sanitizers, a share of the cases is enough. */
#ifdef __SANITIZE_ADDRESS__
enum { THINNING = 8 };
#else
enum { THINNING = 1 };
#endif

static wavesmith *create_on(const char *backend) {
    wavesmith *w = wavesmith_create();
    assert_false(wavesmith_set(w, "backend", backend) || wavesmith_set(w, "threads", "1"));
    return w;
}

static void load_stock(wavesmith *w, const char *physics, int dimensions, int walls) {
    if (wavesmith_set_option(w, "physics", physics) ||
        wavesmith_set_option(w, "dimensions", (char[]){(char)('0' + dimensions), 0}) ||
        wavesmith_set_option(w, "walls", (char[]){(char)('0' + walls), 0}) ||
        wavesmith_load_file(w, "tests/support/stock.lua"))
        fail_msg("%s", wavesmith_message(w));
}

/* Frees the handle. A difference that straddles a kink, or drowns in rounding, gets another step. */
static bool is_exact(wavesmith *w, const char *label) {
    static const double steps[] = {1e-5, 1e-6, 1e-7};
    derivative_probe probe = {.differences = 1};
    wavesmith_status status = WAVESMITH_OK;
    for (int k = 0; !status && k < 3 && !(probe.differences < 1e-6); k++)
        status = probe_derivatives(w, steps[k], &probe);
    bool exact = !status && probe.transpose < 1e-12 && probe.differences < 1e-6;
    if (status) print_error("%s: %s\n", label, wavesmith_message(w));
    if (!status && !exact)
        print_error("%s: the dot products differ by %.2g, and the differences by %.2g\n", label,
                    probe.transpose, probe.differences);
    wavesmith_destroy(w);
    return exact;
}

static void stock_physics_is_exact(void **state) {
    int faults = 0;
    for (int dimensions = 2; dimensions <= 3; dimensions++)
        for (int walls = 1; walls <= 4; walls += THINNING) {
            char label[64];
            snprintf(label, sizeof label, "%dD, walls=%d", dimensions, walls);
            wavesmith *w = create_on("tcc");
            load_stock(w, *state, dimensions, walls);
            faults += !is_exact(w, label);
        }
    assert_int_equal(faults, 0);
}

static void runge_kutta_is_exact(void **state) {
    for (int walls = 1; walls <= 3; walls += THINNING) {
        wavesmith *w = create_on("tcc");
        assert_false(wavesmith_set_option(w, "method", "rk4"));
        load_stock(w, *state, 2, walls);
        assert_true(is_exact(w, "rk4"));
    }
}

static void second_derivatives_are_exact(void **state) {
    wavesmith *w = create_on("tcc");
    derivative_probe probe = {1, .differences = 1};
    load_stock(w, *state, 2, 1);
    if (probe_second_derivatives(w, 1e-5, &probe)) fail_msg("%s", wavesmith_message(w));
    if (!(probe.transpose < 1e-12 && probe.differences < 1e-6))
        fail_msg("the dot products differ by %.2g, and the differences by %.2g", probe.transpose,
                 probe.differences);
    wavesmith_destroy(w);
}

static void awkward_case_is_exact(void **state) {
    char script[1024];
    snprintf(
        script, sizeof script,
        "local function below(depth, value) return function(_, z) return z < depth and 0 or value end end\n"
        "return simulation { precision = 'float64', grid = { nx = 13, nz = 13, spacing = 1 },\n"
        "  time = { steps = 12, dt = 0.1 }, receivers = { { 1, 4 } }, record = 'vx', final = 'vx',\n"
        "  sources = { { at = { 1, 3 }, wavelet = ricker(1, 0.3), into = { vx = 1 } } }, %s }",
        (const char *)*state);
    wavesmith *w = create_on("tcc");
    assert_false(wavesmith_load_text(w, "case.lua", script));
    assert_true(is_exact(w, "case.lua"));
}

static const char vacuum_water_and_rock[] =
    "equations = physics.elastic, boundary = { all = absorb(3) },"
    "model = { vp = below(1, 2), vs = below(5, 1), rho = below(1, 1) }";
static const char even_functions_in_a_mirror[] =
    "boundary = { all = 'mirror' }, equations = equations(function() "
    "local v, s = field('vx', 'x'), field('s') Dt[v] = Dx(s) Dt[s] = Dx(abs(v)) + Dx(exp(v)) end)";
static const char damping_in_a_sponge[] =
    "boundary = { all = sponge(3) }, model = { a = 1 }, equations = equations(function() "
    "local v, s = field('vx', 'x'), field('s') Dt[v] = Dx(s) - material('a') * v Dt[s] = Dx(v) end)";

static const char free_side_and_periodic_z[] =
    "equations = physics.elastic, model = { vp = 2, vs = 1, rho = 1 }, "
    "boundary = { right = 'free', top = 'periodic', bottom = 'periodic' }";

static void random_equations_are_exact(void **state) {
    (void)state;
    int first = number_from_environment("RANDOM_SEED", 1), faults = 0;
    for (int seed = first; seed < first + number_from_environment("RANDOM_CASES", 24 / THINNING); seed++) {
        char label[32];
        snprintf(label, sizeof label, "seed %d", seed);
        wavesmith *w = create_on("tcc");
        assert_false(load_random_simulation(w, seed, (const char *[]){"precision", "float64", NULL}));
        faults += !is_exact(w, label);
    }
    assert_int_equal(faults, 0);
}

static uint64_t bits_with(const char *precision, const char *const *settings) {
    wavesmith *w = create_on("reference");
    for (; *settings; settings += 2) assert_false(wavesmith_set(w, settings[0], settings[1]));
    assert_false(wavesmith_set_option(w, "precision", precision) || wavesmith_set_option(w, "steps", "40"));
    load_stock(w, "elastic", 2, 1);
    derivative_probe probe;
    if (probe_derivatives(w, 0, &probe)) fail_msg("%s", wavesmith_message(w));
    wavesmith_destroy(w);
    return probe.bits;
}

static void every_way_to_run_gives_the_same_bits(void **state) {
    static const char *const ways[][9] = {
        {"backend", "tcc", "threads", "3", "schedule", "plain:batch=2"},
        {"backend", "tcc", "schedule", "wavefront:steps=3,x=4,batch=1", "memory", "300kB"},
        {"backend", "cpu", "threads", "2"},
        {"backend", "cuda", "schedule", "sweep:batch=2"},
        {"backend", "cuda", "schedule", "stream:steps=2,batch=1", "memory", "600kB"},
    };
    assert_true(use_gpu_shim());
    uint64_t expected = bits_with(*state, (const char *[]){NULL});
    assert_true(bits_with(*state, (const char *[]){"every", "2", NULL}) != expected);
    for (size_t k = 0; k<sizeof ways / sizeof *ways; k += THINNING> 1 ? 4 : 1)
        if (bits_with(*state, ways[k]) != expected)
            fail_msg("way %zu, on %s, gives other bits", k, ways[k][1]);
}

#define CASE(test, word)                                                                                     \
    { #test ": " word, test, NULL, NULL, word }
#define AWKWARD(script)                                                                                      \
    { #script, awkward_case_is_exact, NULL, NULL, (void *)(script) }

int main(int count, char **words) {
    const struct CMUnitTest tests[] = {
        CASE(stock_physics_is_exact, "scalar"),
        CASE(stock_physics_is_exact, "acoustic"),
        CASE(stock_physics_is_exact, "viscoacoustic"),
        CASE(stock_physics_is_exact, "elastic"),
        CASE(stock_physics_is_exact, "viscoelastic"),
        CASE(stock_physics_is_exact, "vti"),
        CASE(stock_physics_is_exact, "tti"),
        CASE(runge_kutta_is_exact, "acoustic"),
        CASE(runge_kutta_is_exact, "viscoelastic"),
        CASE(second_derivatives_are_exact, "scalar"),
        CASE(second_derivatives_are_exact, "elastic"),
        AWKWARD(vacuum_water_and_rock),
        AWKWARD(even_functions_in_a_mirror),
        AWKWARD(damping_in_a_sponge),
        AWKWARD(free_side_and_periodic_z),
        cmocka_unit_test(random_equations_are_exact),
        CASE(every_way_to_run_gives_the_same_bits, "float32"),
#ifndef __SANITIZE_ADDRESS__
        CASE(every_way_to_run_gives_the_same_bits, "float64"),
#endif
    };
    if (count > 1) cmocka_set_test_filter(words[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

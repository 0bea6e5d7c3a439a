/* The adjoint of a linear step from rest, against Born data in float64. RANDOM_CASES and RANDOM_SEED in the
 * environment widen the random sweeps. */
#include "tests/support/agreement.h"
#include "tests/support/derivatives.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

static wavesmith *create_on(const char *backend) {
    wavesmith *w = wavesmith_create();
    assert_false(wavesmith_set(w, "backend", backend) || wavesmith_set(w, "threads", "1"));
    return w;
}

/* Frees the handle. */
static derivative_probe probe_of(wavesmith *w, bool by_wavelets, const char *label) {
    derivative_probe probe = {.transpose = 1};
    if (probe_derivatives_at_rest(w, by_wavelets, &probe)) fail_msg("%s: %s", label, wavesmith_message(w));
    wavesmith_destroy(w);
    return probe;
}

static derivative_probe exact_probe_of(wavesmith *w, bool by_wavelets, const char *label) {
    derivative_probe probe = probe_of(w, by_wavelets, label);
    if (!(probe.transpose < 1e-12)) fail_msg("%s: the dot products differ by %.2g", label, probe.transpose);
    return probe;
}

static void load_stock(wavesmith *w, const char *physics, int dimensions, int walls) {
    if (wavesmith_set_option(w, "physics", physics) || wavesmith_set_option(w, "only_traces", "true") ||
        wavesmith_set_option(w, "dimensions", (char[]){(char)('0' + dimensions), 0}) ||
        wavesmith_set_option(w, "walls", (char[]){(char)('0' + walls), 0}) ||
        wavesmith_load_file(w, "tests/support/stock.lua"))
        fail_msg("%s", wavesmith_message(w));
}

static void stock_physics_is_exact(void **state) {
    int linear = 0;
    for (int k = 0; k < 8; k++) {
        char label[64];
        snprintf(label, sizeof label, "%dD, walls=%d", 2 + k / 4, 1 + k % 4);
        wavesmith *w = create_on("tcc");
        load_stock(w, *state, 2 + k / 4, 1 + k % 4);
        linear += exact_probe_of(w, k % 3 == 2, label).is_linear;
    }
    assert_true(linear >= 4);
}

typedef struct {
    const char *keys;
    bool by_wavelets;
    int scaled_fields;
} with_zeros;

/* Sources and receivers lie among the zeros, and some of their cells in the layers. */
static void zero_coefficients_lose_nothing(void **state) {
    const with_zeros *own = *state;
    char script[2048];
    snprintf(
        script, sizeof script,
        "local function below(depth, value) return function(_, z) return z < depth and 0 or value end end\n"
        "local function drive(kind, value) return { { at = { 1.3, 2.6 }, wavelet = ricker(1, 0.3), [kind] = "
        "value },\n"
        "  { at = { 6, 6.2 }, wavelet = ricker(1, 0.3), [kind] = value } } end\n"
        "local function scalar(factor) return equations(function() local u = field('u')\n"
        "  Dtt[u] = factor(material('c')) * (Dxx(u) + Dzz(u)) end) end\n"
        "return simulation { precision = 'float64', grid = { nx = 13, nz = 13, spacing = 1 },\n"
        "  boundary = { all = absorb(3, { damping = 0 }) }, interfaces = 'plain', time = { steps = 30, dt = "
        "0.1 },\n"
        "  receivers = { { 1.5, 2.2 }, { 5, 4.5 }, { 11.5, 0.4 } }, %s }",
        own->keys);
    wavesmith *w = create_on("tcc");
    if (wavesmith_load_text(w, "case.lua", script)) fail_msg("%s", wavesmith_message(w));
    derivative_probe probe = exact_probe_of(w, own->by_wavelets, "case.lua");
    assert_true(probe.is_linear);
    assert_int_equal(probe.scaled_fields, own->scaled_fields);
}

#define SCALAR(factor)                                                                                       \
    "equations = scalar(function(c) return " factor " end), model = { c = below(3, 2) }, record = 'u', "
#define INTO_U "sources = drive('into', { u = 1 })"
#define ELASTIC                                                                                              \
    "equations = physics.elastic, model = { vp = below(3, 2), vs = below(5, 1), rho = below(3, 1) }, "       \
    "record = { 'vx', 'p', 'sxz' }, "

static const with_zeros square = {SCALAR("c^2") INTO_U, false, 1},
                        square_by_wavelets = {SCALAR("c^2") INTO_U, true, 0},
                        plain_factor = {SCALAR("c") INTO_U, false, 0},
                        sum_of_squares_and_one = {SCALAR("(c + 1)^2 - 1") INTO_U, false, 0},
                        force_by_vacuum = {ELASTIC "sources = drive('force', { 1, 2 })", false, 3},
                        moment_in_water = {ELASTIC "sources = drive('moment_rate', { xz = 1 })", false, 3};

static const with_zeros source_that_varies = {
    "equations = equations(function() local u, c = field('u'), material('c') Dtt[u] = c^2 * (Dxx(u) + "
    "Dzz(u)) "
    "source('push', function() return { [u] = c + 1 } end) end), model = { c = below(3, 2) }, record = 'u', "
    "sources = drive('push', 1)",
    false, 0};

typedef struct {
    const char *density;
    int scaled_fields;
} in_supergrid;

/* A velocity's adjoint takes its coefficient through the dissipation, unless that varies in the layer. */
static void supergrid_layers_lose_nothing(void **state) {
    const in_supergrid *own = *state;
    char script[2048];
    snprintf(
        script, sizeof script,
        "local parts = require('wavesmith.physics.parts')\n"
        "local solid = equations(function(axes)\n"
        "  local vp, vs, rho = parts.isotropic_materials(axes)\n"
        "  local s, e = parts.solid(axes, %s)\n"
        "  local rates = parts.hooke(axes, e, vp^2, vp^2 - 2 * vs^2, harmonic(vs^2))\n"
        "  for _, ab in ipairs(parts.components(axes)) do Dt[s[ab]] = rates[ab] end end)\n"
        "local function rough(mean) return function(x, z) return mean + 0.1 * math.sin(x + 2 * z) end end\n"
        "return simulation { equations = solid, precision = 'float64', interfaces = 'plain',\n"
        "  grid = { nx = 13, nz = 13, spacing = 1 }, boundary = { all = absorb(12), top = 'free' },\n"
        "  model = { vp = rough(2), vs = rough(1), rho = rough(1) }, time = { steps = 70, dt = 0.2 },\n"
        "  sources = { { at = { 2.3, 9.6 }, wavelet = ricker(0.3, 3), pressure = 1 } },\n"
        "  receivers = { { 0.5, 2.2 }, { 11.5, 11.4 } }, record = { 'vx', 'vz' } }",
        own->density);
    wavesmith *w = create_on("tcc");
    if (wavesmith_load_text(w, "case.lua", script)) fail_msg("%s", wavesmith_message(w));
    derivative_probe probe = exact_probe_of(w, false, "case.lua");
    assert_true(probe.is_linear);
    assert_int_equal(probe.scaled_fields, own->scaled_fields);
}

static const in_supergrid own_density = {"rho", 3},
                          density_by_position = {"rho * (2 + coordinate('x') / 20)", 1},
                          density_of_neighbours = {"rho + rho { x = -2 }", 1};

/* A layer's adjoint reaches a cell further into the grid for some of these than for others. */
static void edges_hold_all_that_layers_add(void **state) {
    (void)state;
    static const char *const second = "Dtt[u] = c^2 * (Dxx(u) + Dzz(u))",
                             *const first = "Dt[w] = c * Dx(u) Dt[u] = c * Dx(w)";
    const char *const cases[][2] = {{"field('u')", second},
                                    {"field('u', 'xz')", second},
                                    {"field('u'), field('w')", first},
                                    {"field('u', 'x'), field('w', 'x')", first},
                                    {"field('u'), field('w', 'x')", first}};
    for (size_t k = 0; k < 2 * sizeof cases / sizeof *cases; k++) {
        char script[1024];
        snprintf(
            script, sizeof script,
            "local own = equations(function() local u, w = %s local c = material('c') %s end)\n"
            "return simulation { equations = own, precision = 'float64', order = %d, model = { c = 1 },\n"
            "  grid = { nx = 15, nz = 13, spacing = 1 }, boundary = { all = absorb(3, { damping = 0 }) },\n"
            "  sources = { { at = { 11.3, 9.6 }, wavelet = ricker(0.3, 3), into = { u = 1 } } },\n"
            "  time = { steps = 50, dt = 0.2 }, receivers = { { 9.5, 10.2 }, { 13, 11 } }, record = 'u' }",
            cases[k / 2][0], cases[k / 2][1], k % 2 ? 4 : 6);
        wavesmith *w = create_on("tcc");
        if (wavesmith_load_text(w, "case.lua", script)) fail_msg("%s", wavesmith_message(w));
        assert_true(exact_probe_of(w, false, cases[k / 2][0]).is_linear);
    }
}

static void random_equations_are_exact(void **state) {
    (void)state;
    int first = number_from_environment("RANDOM_SEED", 1),
        cases = number_from_environment("RANDOM_CASES", 40), linear = 0, faults = 0;
    for (int seed = first; seed < first + cases; seed++) {
        char label[32];
        snprintf(label, sizeof label, "seed %d", seed);
        wavesmith *w = create_on("tcc");
        assert_false(load_random_linear_simulation(w, seed, "float64"));
        derivative_probe probe = probe_of(w, seed % 4 == 0, label);
        linear += probe.is_linear;
        if (!(probe.transpose < 1e-12))
            faults++, print_error("%s: the dot products differ by %.2g\n", label, probe.transpose);
    }
    assert_int_equal(faults, 0);
    assert_true(linear >= cases / 4);
}

static uint64_t bits_with(const char *physics, int dimensions, const char *const *settings) {
    wavesmith *w = create_on("reference");
    for (; *settings; settings += 2) assert_false(wavesmith_set(w, settings[0], settings[1]));
    assert_false(wavesmith_set_option(w, "precision", "float32") || wavesmith_set_option(w, "steps", "21") ||
                 wavesmith_set(w, "every", "3"));
    load_stock(w, physics, dimensions, 1);
    derivative_probe probe = probe_of(w, false, physics);
    assert_true(probe.is_linear && probe.scaled_fields);
    return probe.bits;
}

static void every_way_to_run_gives_the_same_bits(void **state) {
    static const char *const ways[][9] = {
        {"backend", "tcc", "schedule", "wavefront:steps=3,back=3,x=4,z=8,batch=1", "threads", "3"},
        {"backend", "cuda", "schedule", "stream:steps=2,back=2,batch=2"},
    };
    assert_true(use_gpu_shim());
    uint64_t expected = bits_with(*state, 2, (const char *[]){NULL});
    for (size_t k = 0; k < sizeof ways / sizeof *ways; k++)
        if (bits_with(*state, 2, ways[k]) != expected)
            fail_msg("way %zu, on %s, gives other bits", k, ways[k][1]);
}

static void random_schedules_give_the_same_bits(void **state) {
    (void)state;
    int first = number_from_environment("RANDOM_SEED", 1);
    ws_text faults = {0};
    for (int seed = first; seed < first + number_from_environment("RANDOM_CASES", 12); seed++)
        compare_gradients(seed, NULL, "tcc", &faults);
    assert_string_equal(ws_text_string(&faults), "");
    ws_text_free(&faults);
}

#define CASE(test, word)                                                                                     \
    { #test ": " word, test, NULL, NULL, word }
#define WITH(test, name)                                                                                     \
    { #name, test, NULL, NULL, (void *)&(name) }
#define ZEROS(name) WITH(zero_coefficients_lose_nothing, name)

int main(int count, char **words) {
    const struct CMUnitTest tests[] = {
        CASE(stock_physics_is_exact, "scalar"),
        CASE(stock_physics_is_exact, "acoustic"),
        CASE(stock_physics_is_exact, "viscoacoustic"),
        CASE(stock_physics_is_exact, "elastic"),
        CASE(stock_physics_is_exact, "viscoelastic"),
        CASE(stock_physics_is_exact, "vti"),
        ZEROS(square),
        ZEROS(square_by_wavelets),
        ZEROS(plain_factor),
        ZEROS(sum_of_squares_and_one),
        ZEROS(force_by_vacuum),
        ZEROS(moment_in_water),
        ZEROS(source_that_varies),
        WITH(supergrid_layers_lose_nothing, own_density),
        WITH(supergrid_layers_lose_nothing, density_by_position),
        WITH(supergrid_layers_lose_nothing, density_of_neighbours),
        cmocka_unit_test(edges_hold_all_that_layers_add),
        cmocka_unit_test(random_equations_are_exact),
        CASE(every_way_to_run_gives_the_same_bits, "scalar"),
        cmocka_unit_test(random_schedules_give_the_same_bits),
    };
    if (count > 1) cmocka_set_test_filter(words[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Problems that are built through C calls, beside the scripts that say the same. */
#include "dsl/api/handle.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define APPLY(operation, ...)                                                                                \
    wavesmith_apply(p, operation, sizeof((wavesmith_expr[]){__VA_ARGS__}) / sizeof(wavesmith_expr),          \
                    (wavesmith_expr[]){__VA_ARGS__})

#define COMMON_KEYS                                                                                          \
    "grid = { nx = 21, nz = 15, spacing = 10 }, time = { duration = 0.06 }, receivers = { { 120, 33 } },"    \
    "boundary = { all = absorb(4), top = 'free' }, record = 'p', final = 'vx',"

static wavesmith *create(void) {
    wavesmith *w = wavesmith_create();
    assert_int_equal(wavesmith_set(w, "backend", "reference"), WAVESMITH_OK);
    return w;
}

static void put_point(wavesmith_table *table, const char *key, double x, double z) {
    wavesmith_table *point = wavesmith_put_table(table, key);
    wavesmith_put_number(point, NULL, x);
    wavesmith_put_number(point, NULL, z);
}

/* Gives the source, which drives nothing yet. */
static wavesmith_table *put_common_keys(wavesmith_table *keys) {
    wavesmith_table *grid = wavesmith_put_table(keys, "grid"),
                    *boundary = wavesmith_put_table(keys, "boundary");
    wavesmith_put_number(grid, "nx", 21);
    wavesmith_put_number(grid, "nz", 15);
    wavesmith_put_number(grid, "spacing", 10);
    wavesmith_put_number(wavesmith_put_table(keys, "time"), "duration", 0.06);
    put_point(wavesmith_put_table(keys, "receivers"), NULL, 120, 33);
    wavesmith_put_number(wavesmith_put_table(boundary, "all"), "absorb", 4);
    wavesmith_put_text(boundary, "top", "free");
    wavesmith_put_text(keys, "record", "p");
    wavesmith_put_text(keys, "final", "vx");
    wavesmith_table *source = wavesmith_put_table(wavesmith_put_table(keys, "sources"), NULL);
    wavesmith_table *wavelet = wavesmith_put_table(source, "wavelet");
    wavesmith_put_number(wavelet, "ricker", 30);
    wavesmith_put_number(wavelet, "delay", 0.04);
    put_point(source, "at", 85, 52);
    return source;
}

/* Gives whether the problem needed Lua. */
static bool expect_same_bits(wavesmith_problem *p, const char *script) {
    wavesmith *built = create(), *scripted = create();
    if (wavesmith_load_problem(built, p) || wavesmith_run(built)) fail_msg("%s", wavesmith_message(built));
    if (wavesmith_load_text(scripted, "twin", script) || wavesmith_run(scripted))
        fail_msg("%s", wavesmith_message(scripted));
    for (const char *const *name = WS_NAMES("p", "final_vx"); *name; name++) {
        wavesmith_array a, b;
        assert_int_equal(wavesmith_get_result(built, *name, &a), WAVESMITH_OK);
        assert_int_equal(wavesmith_get_result(scripted, *name, &b), WAVESMITH_OK);
        assert_memory_equal(a.shape, b.shape, sizeof a.shape);
        size_t count = a.shape[1] * a.shape[2];
        assert_memory_equal(a.data, b.data, count * sizeof(float));
        assert_true(((const float *)a.data)[count / 2] != 0);
    }
    bool needed_lua = built->interpreter;
    wavesmith_destroy(built);
    wavesmith_destroy(scripted);
    return needed_lua;
}

static bool gradient_with_depth(void *context, const double *points, size_t count, double *values) {
    (void)context;
    for (size_t k = 0; k < count; k++) values[k] = 1500 + points[2 * k] + 2 * points[2 * k + 1];
    return true;
}

static void own_equations_give_a_scripts_bits_without_lua(void **state) {
    (void)state;
    wavesmith_problem *p = wavesmith_problem_create(2);
    wavesmith_expr vx = wavesmith_field(p, "vx", "x", NULL), vz = wavesmith_field(p, "vz", "z", NULL);
    wavesmith_expr s = wavesmith_field(p, "s", NULL, NULL), c = wavesmith_material(p, "c", NULL);
    wavesmith_table *left = wavesmith_options(p);
    wavesmith_put_number(left, "x", -1);
    wavesmith_expr modulus = APPLY("*", c, wavesmith_shift(p, c, left));
    wavesmith_equation(p, "Dt", vx, APPLY("Dx", s));
    wavesmith_equation(p, "Dt", vz, APPLY("Dz", s));
    wavesmith_equation(p, "Dt", s, APPLY("*", modulus, APPLY("+", APPLY("Dx", vx), APPLY("Dz", vz))));
    wavesmith_observable(p, "p", APPLY("-", s), NULL);
    wavesmith_traction(p, "z", s);
    wavesmith_condition(p, APPLY("lt", wavesmith_constant(p, 0), c), "c must be positive", false);
    wavesmith_table *keys = wavesmith_keys(p);
    wavesmith_put_expr(wavesmith_put_table(put_common_keys(keys), "into"), "s",
                       APPLY("^", c, wavesmith_constant(p, 2)));
    wavesmith_put_function(wavesmith_put_table(keys, "model"), "c", gradient_with_depth, NULL);
    assert_false(expect_same_bits(
        p, "return simulation {" COMMON_KEYS "model = { c = function(x, z) return 1500 + x + 2 * z end },"
           "sources = { { at = { 85, 52 }, wavelet = ricker(30, 0.04), push = 1 } },"
           "equations = equations(function()"
           "  local vx, vz, s, c = field('vx', 'x'), field('vz', 'z'), field('s'), material('c')"
           "  Dt[vx] = Dx(s) Dt[vz] = Dz(s) Dt[s] = c * c { x = -1 } * (Dx(vx) + Dz(vz))"
           "  observable('p', -s) traction('z', { s }) source('push', function() return { [s] = c^2 } end)"
           "end) }"));
}

static void a_stock_physics_is_named(void **state) {
    (void)state;
    wavesmith_problem *p = wavesmith_problem_create(2);
    wavesmith_table *keys = wavesmith_keys(p), *physics = wavesmith_put_table(keys, "equations");
    wavesmith_put_text(physics, "name", "viscoacoustic");
    wavesmith_put_number(physics, "reference", 10);
    put_point(put_common_keys(keys), "force", 0.6, 0.8);
    wavesmith_table *model = wavesmith_put_table(keys, "model");
    wavesmith_put_number(model, "vp", 2000);
    wavesmith_put_number(model, "rho", 1000);
    wavesmith_put_number(model, "qp", 30);
    assert_true(expect_same_bits(
        p, "return simulation {" COMMON_KEYS "equations = physics.viscoacoustic { reference = 10 },"
           "model = { vp = 2000, rho = 1000, qp = 30 },"
           "sources = { { at = { 85, 52 }, wavelet = ricker(30, 0.04), force = { 0.6, 0.8 } } } }"));
}

static void expect_refusal(wavesmith *w, wavesmith_status status, const char *words) {
    assert_int_equal(status, WAVESMITH_BAD_INPUT);
    if (!strstr(wavesmith_message(w), words)) fail_msg("no '%s' in: %s", words, wavesmith_message(w));
}

/* Valid as it is. Later calls are at line 7. */
static wavesmith_problem *decay(wavesmith_expr *u) {
    wavesmith_problem *p = wavesmith_problem_create(1);
    *u = wavesmith_field(p, "u", NULL, NULL);
    wavesmith_equation(p, "Next", *u, APPLY("*", wavesmith_constant(p, 0.5), *u));
    wavesmith_table *grid = wavesmith_put_table(wavesmith_keys(p), "grid");
    wavesmith_put_number(grid, "nx", 4);
    wavesmith_put_number(grid, "spacing", 1);
    wavesmith_put_number(wavesmith_put_table(wavesmith_keys(p), "time"), "steps", 2);
    wavesmith_set_place(p, "mine.py", 7);
    return p;
}

static void the_first_fault_is_reported_at_its_place(void **state) {
    (void)state;
    static const char *const messages[] = {
        "Dz uses the axis z",
        "there is no operation '+' on 1 operand",
        "999 is no expression",
        "the field v has no equation",
        "order must be an even number",
        "the simulation has no key 'recrod'; did you mean 'record'?",
        "the simulation is given the key 'time' twice",
        "equations names a stock physics, but",
        "receivers must be a list of points, or a file, not an array that lacks"};
    wavesmith *w = create();
    for (size_t k = 0; k < sizeof messages / sizeof *messages; k++) {
        wavesmith_expr u;
        wavesmith_problem *p = decay(&u);
        wavesmith_table *keys = wavesmith_keys(p);
        if (k == 0) wavesmith_equation(p, "Dt", u, APPLY("Dz", u));
        if (k == 1) APPLY("+", u);
        if (k == 2) APPLY("abs", 999);
        if (k == 3) wavesmith_field(p, "v", NULL, NULL);
        if (k == 4) wavesmith_put_number(keys, "order", 3);
        if (k == 5) wavesmith_put_text(keys, "recrod", "u");
        if (k == 6) wavesmith_put_table(keys, "time");
        if (k == 7) wavesmith_put_text(keys, "equations", "elastic");
        if (k == 8) wavesmith_put_array(keys, "receivers", &(wavesmith_array){0});
        expect_refusal(w, wavesmith_load_problem(w, p), ws_path_format("mine.py:7: %s", messages[k]).text);
        assert_false(wavesmith_has_simulation(w));
    }
    expect_refusal(w, wavesmith_load_problem(w, wavesmith_problem_create(4)), "1 to 3 dimensions");
    assert_int_equal(wavesmith_load_problem(w, NULL), WAVESMITH_FAILED);
    wavesmith_destroy(w);
}

static bool watch(void *context, wavesmith *w, const wavesmith_moment *now) {
    (void)context, (void)w, (void)now;
    return true;
}

static void what_a_call_would_ignore_is_refused(void **state) {
    (void)state;
    wavesmith *w = create();
    assert_int_equal(wavesmith_load_problem(w, decay(&(wavesmith_expr){0})), WAVESMITH_OK);
    assert_int_equal(wavesmith_run(w), WAVESMITH_OK);
    wavesmith_set_watcher(w, 0, watch, NULL);
    expect_refusal(w, wavesmith_run(w), "every 1 or more steps");
    wavesmith_set_watcher(w, 0, NULL, NULL);
    assert_int_equal(wavesmith_set(w, "continue", "earlier"), WAVESMITH_OK);
    expect_refusal(w, wavesmith_born(w), "only a run can continue");
    assert_int_equal(wavesmith_set(w, "continue", NULL), WAVESMITH_OK);
    assert_int_equal(wavesmith_set_option(w, "order", "8"), WAVESMITH_OK);
    expect_refusal(w, wavesmith_run(w), "no script has seen");
    wavesmith_destroy(w);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(own_equations_give_a_scripts_bits_without_lua),
        cmocka_unit_test(a_stock_physics_is_named),
        cmocka_unit_test(the_first_fault_is_reported_at_its_place),
        cmocka_unit_test(what_a_call_would_ignore_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

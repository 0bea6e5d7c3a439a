/* A plan that is given new models: what it admits, the bits that it gives, and the memory that it keeps. */
#include "dsl/api/handle.h"
#include "runtime/plan/parts.h"

#include <malloc.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

enum { MOST_NODES = 150 * 41, VP = 0, RHO, VS, MATERIALS };

static const char script[] =
    "local name, nx, ny, nz = option('physics'), option('nx', 0), option('ny', 0), option('nz', 0)\n"
    "local stock, model, side, dt = physics[name], {}, option('side'), option('dt', 0.5)\n"
    "if name == 'tti' then\n"
    "  model = { epsilon = 0.2, delta = 0.1, tilt = function(x, z) return (x + z) / 40 end }\n"
    "end\n"
    "local layer = absorb(5, { speed = 3000, frequency = 10 })\n"
    "return simulation {\n"
    "  equations = stock, model = model, order = option('order', 4),\n"
    "  interfaces = 'plain', -- a plan keeps the contacts of its first model\n"
    "  precision = name == 'tti' and 'float64' or 'float32',\n"
    "  grid = { nx = nx, ny = ny > 0 and ny or nil, nz = nz > 0 and nz or nil, spacing = 10 },\n"
    "  boundary = side == 'free' and { all = layer, top = 'free' } or { all = side },\n"
    "  time = { steps = 4, dt = dt > 0 and dt or nil }, record = { 'p' },\n"
    "  sources = { { at = { 33, ny + nz > 0 and 24 or nil, ny > 0 and 21 or nil },\n"
    "    wavelet = ricker(10, 0), pressure = 1 } },\n"
    "  receivers = { { 41, ny + nz > 0 and 30 or nil, ny > 0 and 32 or nil } },\n"
    "}";

typedef struct {
    const char *physics, *side, *backend;
    int order, materials, size[3];
    float values[MATERIALS][MOST_NODES];
} setting;

static void expect_ok(wavesmith *w, wavesmith_status status) {
    if (status != WAVESMITH_OK) fail_msg("%s", wavesmith_message(w));
}

static void set_number(wavesmith *w, const char *name, double value) {
    expect_ok(w, wavesmith_set_option(w, name, ws_number(value, false).text));
}

static wavesmith *open_with(setting *s, double dt) {
    static const char *const names[] = {"vp", "rho", "vs"}, *const axes[] = {"nx", "ny", "nz"};
    wavesmith *w = wavesmith_create();
    wavesmith_array array = {.type = WAVESMITH_FLOAT32};
    for (int axis = 0; axis < 3; axis++) {
        set_number(w, axes[axis], s->size[axis]);
        if (s->size[axis]) array.shape[array.rank++] = (size_t)s->size[axis];
    }
    set_number(w, "order", s->order);
    set_number(w, "dt", dt);
    wavesmith_set_option(w, "physics", s->physics);
    wavesmith_set_option(w, "side", s->side);
    wavesmith_set(w, "backend", s->backend);
    wavesmith_set(w, "threads", "1");
    expect_ok(w, wavesmith_load_text(w, "repeated.lua", script));
    for (int m = 0; m < ws_min(s->materials, MATERIALS); m++) {
        array.data = s->values[m];
        expect_ok(w, wavesmith_bind(w, names[m], &array));
    }
    return w;
}

static float random_share(uint32_t *seed) {
    return (float)((*seed = *seed * 1664525 + 1013904223) >> 8) / 0x1p24F;
}

/* Rough sediment, with a lump of fast rock that touches water or air. Both may wrap around the grid. */
static void make_model(setting *s, uint32_t seed, float speed) {
    static const float kinds[][MATERIALS] = {
        {2000, 2000, 1000}, {4000, 2600, 2200}, {1500, 1000, 0}, {340, 1.2F, 0}};
    int size[3], corner[3], fluid = 2 + (int)(seed % 2);
    seed = seed * 2654435761U;
    for (int axis = 0; axis < 3; axis++) {
        size[axis] = ws_max(s->size[axis], 1);
        corner[axis] = (int)(random_share(&seed) * (float)size[axis]);
    }
    for (int node = 0; node < size[0] * size[1] * size[2]; node++) {
        int x = (node / size[2] / size[1] + corner[0]) % size[0], y = (node / size[2] + corner[1]) % size[1],
            z = (node + corner[2]) % size[2],
            kind = y >= 12 || z >= 14 || x >= 20 ? 0
                   : x < 14                      ? 1
                                                 : fluid;
        for (int m = 0; m < MATERIALS; m++)
            s->values[m][node] =
                kinds[kind][m] * (m == RHO ? 1 : speed) * (kind ? 1 : 1 + 0.1F * random_share(&seed));
    }
}

static void assert_same_traces(wavesmith *a, wavesmith *b) {
    wavesmith_array traces[2];
    expect_ok(a, wavesmith_get_result(a, "p", &traces[0]));
    expect_ok(b, wavesmith_get_result(b, "p", &traces[1]));
    ws_array got = {.rank = 1,
                    .shape = {5},
                    .type = traces[0].type == WAVESMITH_FLOAT64 ? WS_FLOAT64 : WS_FLOAT32,
                    .data = (void *)traces[0].data};
    assert_true(ws_array_get(&got, 4) != 0);
    assert_memory_equal(got.data, traces[1].data, ws_array_bytes(&got));
}

static double limit_of(setting *s) {
    const char *backend = s->backend;
    s->backend = "reference";
    wavesmith *w = open_with(s, 0);
    s->backend = backend;
    expect_ok(w, wavesmith_plan(w));
    double limit = wavesmith_get_report(w)->stable_dt;
    wavesmith_destroy(w);
    return limit;
}

/* The limit goes inversely with the speeds. A limit at a contrast keeps a margin of 1.5%, which a proof may
 * use. */
static void bracket(setting *s) {
    const double dt = 0.001;
    make_model(s, 0, 0.1F);
    wavesmith *w = open_with(s, dt);
    expect_ok(w, wavesmith_plan(w));
    if (strcmp(s->backend, "cpu") == 0) ws_await_optimised(w->context->plan, NULL);
    for (uint32_t seed = 1; seed <= 4; seed++) {
        make_model(s, seed, 1);
        float critical = (float)(limit_of(s) / dt);
        make_model(s, seed, 1.02F * critical);
        if (wavesmith_run(w) != WAVESMITH_BAD_INPUT || !strstr(wavesmith_message(w), "is unstable"))
            fail_msg("%s at order %d, seed %u: an unstable model was admitted", s->physics, s->order, seed);
        make_model(s, seed, (seed <= 2 ? 0.99F : 0.7F) * critical);
        expect_ok(w, wavesmith_run(w));
        assert_true(wavesmith_get_report(w)->compile_seconds == 0);
        const char *backend = s->backend;
        s->backend = "reference";
        wavesmith *fresh = open_with(s, dt);
        s->backend = backend;
        expect_ok(fresh, wavesmith_run(fresh));
        assert_same_traces(w, fresh);
        wavesmith_destroy(fresh);
    }
    wavesmith_destroy(w);
}

static void a_new_model_fares_as_in_a_new_plan(void **state) {
    (void)state;
    static setting settings[] = {{"scalar", "zero", "reference", 8, 1, {41, 0, 37}, {{0}}},
                                 {"acoustic", "periodic", "reference", 16, 2, {150, 0, 0}, {{0}}},
                                 {"acoustic", "mirror", "reference", 2, 2, {25, 14, 17}, {{0}}},
                                 {"elastic", "periodic", "reference", 4, 3, {41, 0, 150}, {{0}}},
                                 {"elastic", "free", "cpu", 4, 3, {41, 0, 37}, {{0}}},
                                 {"tti", "zero", "cpu", 2, 3, {41, 0, 37}, {{0}}}};
    for (size_t k = 0; k < sizeof settings / sizeof *settings; k++) bracket(&settings[k]);
}

static void count_warning(void *count, const char *message) {
    *(int *)count += strstr(message, "usual") != NULL;
}

static void every_node_of_a_new_model_is_checked(void **state) {
    (void)state;
    static setting s = {"elastic", "free", "cpu", 4, 3, {41, 0, 37}, {{0}}};
    static const struct {
        int material, node;
        float value;
        const char *words;
    } faults[] = {{VP, 0, NAN, "vp = nan in cell (0, 0)"},
                  {VS, 41 * 37 - 1, INFINITY, "vs = inf in cell (40, 36)"},
                  {RHO, 37 * 7 + 8, -1, "rho = -1 in cell (7, 8)"},
                  {VS, 37 * 40, 3000, "in cell (40, 0)"},
                  {RHO, 37 * 3 + 5, 1e38F, "set by cell (3, 5)"}};
    make_model(&s, 0, 0.5F);
    wavesmith *w = open_with(&s, 0.001);
    expect_ok(w, wavesmith_plan(w));
    ws_await_optimised(w->context->plan, NULL);
    for (size_t k = 0; k < sizeof faults / sizeof *faults; k++) {
        make_model(&s, 0, 0.5F);
        s.values[faults[k].material][faults[k].node] = faults[k].value;
        assert_int_equal(wavesmith_run(w), WAVESMITH_BAD_INPUT);
        if (!strstr(wavesmith_message(w), faults[k].words)) fail_msg("%s", wavesmith_message(w));
    }
    for (int node = 0; node < MOST_NODES; node++) s.values[RHO][node] = 1e-44F;
    assert_int_equal(wavesmith_run(w), WAVESMITH_BAD_INPUT);
    assert_non_null(strstr(wavesmith_message(w), "is not finite near cell (0, 0)"));
    int warnings = 0;
    wavesmith_set_callbacks(w, &(wavesmith_callbacks){.warning = count_warning, .context = &warnings});
    make_model(&s, 0, 0.5F);
    expect_ok(w, wavesmith_run(w));
    assert_int_equal(warnings, 0);
    s.values[VS][99] = 0.9F;
    expect_ok(w, wavesmith_run(w));
    assert_int_equal(warnings, 1);
    wavesmith_destroy(w);
}

#ifdef __SANITIZE_ADDRESS__
size_t __sanitizer_get_current_allocated_bytes(void); // NOLINT
static size_t bytes_in_use(void) { return __sanitizer_get_current_allocated_bytes(); }
#else
static size_t bytes_in_use(void) { return mallinfo2().uordblks + mallinfo2().hblkhd; }
#endif

/* A sampler's proposals are often refused, so those calls count too. */
static void ten_thousand_runs_keep_no_memory(void **state) {
    (void)state;
    static setting s = {"acoustic", "zero", "tcc", 2, 2, {24, 0, 0}, {{0}}};
    enum { RUNS = 10000, SETTLED = 100 };
    make_model(&s, 0, 1);
    wavesmith *w = open_with(&s, 0.001);
    size_t before = 0;
    for (int run = -SETTLED; run < RUNS; run++) {
        if (run == 0) before = bytes_in_use();
        int fate = (run + SETTLED) % 10;
        make_model(&s, 2 * (uint32_t)run, fate == 1 ? 9 : fate == 2 ? -1 : fate == 3 ? 0.001F : 1);
        assert_int_equal(wavesmith_run(w), fate == 1 || fate == 2 ? WAVESMITH_BAD_INPUT : WAVESMITH_OK);
    }
    /* The least that could leak is a block of 32 bytes in every tenth run. */
    assert_in_range(bytes_in_use(), 0, before + RUNS);
    wavesmith_destroy(w);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_new_model_fares_as_in_a_new_plan),
                                       cmocka_unit_test(every_node_of_a_new_model_is_checked),
                                       cmocka_unit_test(ten_thousand_runs_keep_no_memory)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The dot-product test, on the engine alone: <F x, y> = <x, F' y>, where x is the initial fields and a
 * wavelet, and F x is the traces and the final fields. Gradients by materials are checked by central
 * differences. */
#include "dsl/api/handle.h"
#include "runtime/plan/gradient/gradient.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

static double noise(size_t k, int seed) {
    double scrambled = 43758.5453 * sin(12.9898 * (double)k + 78.233 * seed);
    return scrambled - floor(scrambled) - 0.5;
}

typedef struct {
    const ws_problem *problem;
    double forward, backward;
    double weights[8]; /* bring each output to a size near 1 */
} products;

static double weigh(const ws_array *values, ws_array *by, int seed, double *weight) {
    double sum = 0, most = 0;
    for (size_t k = 0; k < ws_array_count(values); k++) most = fmax(most, fabs(ws_array_get(values, k)));
    assert_true(most > 0);
    if (*weight == 0) *weight = 1 / most;
    for (size_t k = 0; k < ws_array_count(values); k++) {
        ws_array_set(by, k, *weight * noise(k, seed));
        sum += ws_array_get(by, k) * ws_array_get(values, k);
    }
    return sum;
}

static bool judge(void *context, int shot, const ws_array *traces, ws_array *by_traces,
                  const ws_array *finals, ws_array *by_finals, ws_error *error) {
    products *p = context;
    (void)error;
    for (int k = 0; k < p->problem->record_count; k++)
        p->forward += weigh(&traces[k], &by_traces[k], shot + 3 * k, &p->weights[k]);
    for (int k = 0; k < p->problem->final_count; k++)
        p->forward += weigh(&finals[k], &by_finals[k], shot + 5 * k, &p->weights[4 + k]);
    return true;
}

static bool by_wavelet(void *context, int shot, int source, double first, double step, size_t count,
                       const double *values, ws_error *error) {
    products *p = context;
    const ws_wavelet *wavelet = &p->problem->shots[shot].sources[source].wavelet;
    double *samples = calloc(count, sizeof *samples);
    assert_true(ws_sample_wavelet(wavelet, first, step, count, samples, error));
    for (size_t k = 0; k < count; k++) p->backward += samples[k] * values[k];
    free(samples);
    return true;
}

static bool by_initial(void *context, int shot, int field, const ws_array *values, ws_error *error) {
    products *p = context;
    const ws_input *input = &p->problem->initial[field];
    ws_array initial;
    (void)shot;
    assert_true(input->fetch(input->context, &initial, error));
    for (size_t k = 0; k < ws_array_count(values); k++)
        p->backward += ws_array_get(&initial, k) * ws_array_get(values, k);
    ws_array_free(&initial);
    return true;
}

/* A material times 1 + size * noise. */
typedef struct {
    ws_input plain;
    double size;
} nudged;

static bool fetch_nudged(void *context, ws_array *values, ws_error *error) {
    const nudged *n = context;
    assert_true(n->plain.fetch(n->plain.context, values, error) && values->type);
    for (size_t k = 0; k < ws_array_count(values); k++)
        ws_array_set(values, k, ws_array_get(values, k) * (1 + n->size * noise(k, 9)));
    return true;
}

static products take(ws_gradient *gradient, products p, ws_array *by_material) {
    ws_error error = {0};
    p.forward = p.backward = 0;
    ws_loss loss = {.judge = judge, .by_wavelet = by_wavelet, .by_initial = by_initial, .context = &p};
    if (!ws_reload_gradient(gradient, &error) || !ws_take_gradient(gradient, &loss, by_material, &error))
        fail_msg("%s", error.message);
    return p;
}

static void check_material(ws_gradient *gradient, products p, nudged *material, const ws_array *derivative) {
    double losses[2], predicted = 0;
    ws_array values, unused[WS_MAX_MATERIALS];
    assert_true(material->plain.fetch(material->plain.context, &values, &(ws_error){0}));
    for (size_t k = 0; k < ws_array_count(&values); k++)
        predicted += ws_array_get(derivative, k) * ws_array_get(&values, k) * noise(k, 9);
    ws_array_free(&values);
    for (int side = 0; side < 2; side++) {
        material->size = side ? 1e-5 : -1e-5;
        losses[side] = take(gradient, p, unused).forward;
        for (int m = 0; m < p.problem->equations->material_count; m++) ws_array_free(&unused[m]);
    }
    material->size = 0;
    double measured = (losses[1] - losses[0]) / 2e-5;
    if (!(fabs(measured - predicted) < 1e-6 * fabs(measured)))
        fail_msg("the gradient gives %.12g, and differences %.12g", predicted, measured);
}

static void check_transpose(void **state) {
    char script[4096];
    snprintf(script, sizeof script,
             "local function rough(v) return function(x, z) return v * (1 + 0.1 * math.sin(0.71 * x + 0.37 * "
             "z)) end end\n"
             "local layer = absorb(6, { speed = 3000, frequency = 20 })\n"
             "return simulation { precision = 'float64', grid = { nx = 23, nz = 27, spacing = 10 },\n"
             "  receivers = line({ 13, 3 }, { 211, 247 }, 5), time = { steps = 61, dt = 0.001, sample = "
             "0.002 }, %s }",
             (const char *)*state);
    wavesmith *w = wavesmith_create();
    if (wavesmith_set(w, "backend", "tcc") || wavesmith_load_text(w, "case.lua", script) || wavesmith_plan(w))
        fail_msg("%s", wavesmith_message(w));
    ws_problem problem = w->context->problem;
    ws_gradient_options options = {0};
    nudged materials[8];
    const int count = problem.equations->material_count;
    for (int m = 0; m < count; m++) {
        materials[m] = (nudged){problem.model[m], 0};
        problem.model[m] = (ws_input){.fetch = fetch_nudged, .context = &materials[m]};
        options.materials[m] = true;
    }
    for (int f = 0; f < problem.equations->field_count; f++)
        options.initial[f] = problem.initial[f].fetch != NULL;
    ws_error error = {0};
    ws_settings settings = {.backend = WS_TCC, .threads = 1};
    ws_gradient *gradient = ws_plan_gradient(&problem, &settings, &options, &error);
    if (!gradient) fail_msg("%s", error.message);
    /* Too little room to tape it all. */
    options.memory = 0.4 * ws_budget_of_gradient(gradient)->bytes;
    ws_free_gradient(gradient);
    if (!(gradient = ws_plan_gradient(&problem, &settings, &options, &error))) fail_msg("%s", error.message);
    assert_true(ws_budget_of_gradient(gradient)->checkpoints > 0);

    ws_array by_material[WS_MAX_MATERIALS];
    products p = take(gradient, (products){.problem = &problem}, by_material);
    if (!(fabs(p.forward - p.backward) < 1e-12 * fabs(p.forward)))
        fail_msg("<F x, y> = %.17g, but <x, F' y> = %.17g", p.forward, p.backward);
    for (int m = 0; m < count; m++) {
        check_material(gradient, p, &materials[m], &by_material[m]);
        ws_array_free(&by_material[m]);
    }
    ws_free_gradient(gradient);
    wavesmith_destroy(w);
}

#define ELASTIC                                                                                              \
    "equations = physics.elastic, model = { vp = rough(3000), vs = rough(1600), rho = rough(2200) }, "       \
    "record = { 'vx', 'p', 'uz' }, "                                                                         \
    "final = { 'sxz' }, initial = { vz = rough(1e-9) }, sources = { { at = { 104, 12 }, wavelet = "          \
    "ricker(40), force = { 1, 2 } }, "                                                                       \
    "{ at = { 61, 4 }, wavelet = ricker(30), pressure = 3e3 } }, "
#define SECOND_ORDER                                                                                         \
    "equations = equations(function() local u = field('u') traction('z', { u }) "                            \
    "Dtt[u] = material('c')^2 * (Dxx(u) + Dz(material('k') * Dz(u))) - 20 * material('k') * Dt[u] end), "    \
    "model = { c = rough(2000), k = rough(1) }, record = { 'u' }, final = { 'u' }, initial = { u = "         \
    "rough(1e-6) }, "                                                                                        \
    "sources = { { at = { 104, 12 }, wavelet = ricker(40, 0.01), into = { u = 1 } } }, "
#define PLAIN                                                                                                \
    "equations = equations(function() local u = field('u') "                                                 \
    "Next[u] = 0.5 * u + 0.2 * material('k') * u{ x = 2, z = -1 } + 0.1 * u{ x = -1 } + 0.1 * u{ z = 1 } "   \
    "end), "                                                                                                 \
    "model = { k = rough(1) }, record = { 'u' }, final = { 'u' }, initial = { u = rough(1e-6) }, "           \
    "sources = { { at = { 104, 12 }, wavelet = ricker(40), into = { u = 1 } } }, "
#define CASE(name, script)                                                                                   \
    { name, check_transpose, NULL, NULL, script }

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE("layers", ELASTIC "boundary = { all = layer }"),
        CASE("free surface", ELASTIC "boundary = { all = layer, top = 'free' }"),
        CASE("two free sides, order 8", ELASTIC
             "order = 8, boundary = { all = sponge(4, { speed = 3000 }), top = 'free', left = 'free' }"),
        CASE("periodic and mirror",
             ELASTIC "boundary = { all = 'periodic', top = 'free', bottom = 'mirror' }"),
        CASE("second order in time", SECOND_ORDER "boundary = { all = layer, top = 'free' }"),
        CASE("plain stencil", PLAIN "boundary = { all = 'mirror', left = 'zero' }"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

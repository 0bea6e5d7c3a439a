/* The dot-product test, on the plan alone: <F x, y> = <x, F' y>, where x is the initial fields and a
 * wavelet, and F x is the traces and the final fields. Gradients by materials are checked by central
 * differences. */
#include "dsl/api/handle.h"
#include "runtime/plan/derivatives.h"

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
    ws_tape *tape;
    ws_array cotangents[8];
    double forward;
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

static const ws_array *weigh_outputs(void *context, int shot, ws_error *error) {
    products *p = context;
    const ws_array *outputs = ws_outputs_on_tape(p->tape, shot, error);
    for (int k = 0; outputs && k < p->problem->record_count + p->problem->final_count; k++) {
        assert_true(ws_array_create(&p->cotangents[k], outputs[k].rank, outputs[k].shape, WS_FLOAT64, error));
        p->forward += weigh(&outputs[k], &p->cotangents[k], 3 * k, &p->weights[k]);
    }
    return outputs ? p->cotangents : NULL;
}

enum { SAMPLES = 31 };

static bool fetch_noise(void *source, ws_array *samples, ws_error *error) {
    assert_true(ws_array_create(samples, 1, &(size_t){SAMPLES}, WS_FLOAT64, error));
    for (size_t k = 0; k < SAMPLES; k++) ws_array_set(samples, k, noise(k, *(const int *)source));
    return true;
}

/* <x, F' y> */
static double product_with_inputs(const ws_problem *problem, const ws_variation *gradient) {
    double sum = 0;
    for (int f = 0; f < problem->equations->field_count; f++) {
        const ws_array *by = &gradient->of[WS_FIRST_INITIAL + f];
        ws_array initial = {0};
        assert_true(!by->data || ws_fetch_on_host(&problem->initial[f], 0, 0, &initial, &(ws_error){0}));
        for (size_t k = 0; by->data && k < ws_array_count(by); k++)
            sum += ws_array_get(&initial, k) * ws_array_get(by, k);
        ws_array_free(&initial);
    }
    const ws_array *by = &gradient->of[WS_WAVELETS];
    assert_int_equal(by->shape[2], SAMPLES);
    for (size_t k = 0; k < ws_array_count(by); k++)
        sum += noise(k % SAMPLES, (int)(k / SAMPLES)) * ws_array_get(by, k);
    return sum;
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

static products take(ws_plan *plan, products p, ws_variation *result) {
    ws_error error = {0};
    ws_gradient *gradient = NULL;
    p.forward = 0;
    if (!ws_plan_reload(plan, &error) || !(p.tape = ws_open_tape(plan, 1, true, &error)) ||
        !ws_forward(plan, &(ws_sink){0}, p.tape, &error) || !(gradient = ws_open_gradient(plan, &error)) ||
        !ws_vjp(p.tape, weigh_outputs, &p, gradient, &error) || !ws_finish_gradient(gradient, result, &error))
        fail_msg("%s", error.message);
    for (int k = 0; k < ws_output_count(plan); k++) ws_array_free(&p.cotangents[k]);
    ws_close_gradient(gradient);
    ws_close_tape(p.tape);
    return p;
}

static void check_material(ws_plan *plan, products p, nudged *material, const ws_array *derivative) {
    double losses[2], predicted = 0;
    ws_array values;
    ws_variation unused = {0};
    assert_true(material->plain.fetch(material->plain.context, &values, &(ws_error){0}));
    for (size_t k = 0; k < ws_array_count(&values); k++)
        predicted += ws_array_get(derivative, k) * ws_array_get(&values, k) * noise(k, 9);
    ws_array_free(&values);
    for (int side = 0; side < 2; side++) {
        material->size = side ? 1e-5 : -1e-5;
        losses[side] = take(plan, p, &unused).forward;
        ws_variation_free(&unused);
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
        options.by.has[m] = true;
    }
    for (int f = 0; f < problem.equations->field_count; f++)
        options.by.has[WS_FIRST_INITIAL + f] = problem.initial[f].fetch != NULL;
    options.by.has[WS_WAVELETS] = true;
    static const int numbers[] = {0, 1};
    ws_source sources[2];
    ws_shot shot = problem.shots[0];
    for (int s = 0; s < shot.source_count; s++) {
        sources[s] = shot.sources[s];
        sources[s].wavelet = (ws_wavelet){
            .fetch = fetch_noise, .context = (void *)&numbers[s], .interval = problem.time.sample};
    }
    shot.sources = sources;
    problem.shots = &shot;
    ws_error error = {0};
    ws_settings settings = {.backend = WS_TCC, .threads = 1, .gradient = &options};
    ws_plan *plan = ws_plan_create(&problem, &settings, &error);
    if (!plan) fail_msg("%s", error.message);
    /* Too little room to tape it all. */
    options.memory = 0.4 * ws_checkpoints_of(plan)->bytes;
    ws_plan_free(plan);
    if (!(plan = ws_plan_create(&problem, &settings, &error))) fail_msg("%s", error.message);
    assert_true(ws_checkpoints_of(plan)->checkpoints > 0);

    ws_variation gradient = {0};
    products p = take(plan, (products){.problem = &problem}, &gradient);
    double backward = product_with_inputs(&problem, &gradient);
    if (!(fabs(p.forward - backward) < 1e-12 * fabs(p.forward)))
        fail_msg("<F x, y> = %.17g, but <x, F' y> = %.17g", p.forward, backward);
    for (int m = 0; m < count; m++) check_material(plan, p, &materials[m], &gradient.of[m]);
    ws_variation_free(&gradient);
    ws_plan_free(plan);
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

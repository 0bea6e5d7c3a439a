/* The predicted stable step against where runs really blow up, for every stock physics. */
#include "dsl/api/handle.h"
#include "runtime/plan/parts.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

/* A periodic box of noise holds waves of every length and direction. */
static const char script[] =
    "local name, n = option('physics'), option('dimensions', 2) == 2 and 24 or 8\n"
    "local stock, model = physics[name], { vp = 3000 }\n"
    "if name ~= 'scalar' then model.rho = 2200 end\n"
    "if name:find('elastic') or name:find('ti$') then model.vs = 1500 end\n"
    "if name:find('visco') then stock, model.qp = stock { reference = 10 }, 30 end\n"
    "if name == 'viscoelastic' then model.qs = 20 end\n"
    "if name:find('ti$') then model.epsilon, model.delta, model.gamma = 0.25, 0.1, n == 8 and 0.15 or nil "
    "end\n"
    "if name == 'tti' then model.tilt, model.azimuth = 35, n == 8 and 20 or nil end\n"
    "local watched = name == 'scalar' and 'p' or 'vz'\n"
    "return simulation {\n"
    "  equations = stock, model = model, order = option('order', 2), precision = 'float64',\n"
    "  grid = { nx = n, ny = n == 8 and n or nil, nz = n, spacing = n == 8 and { 10, 11, 12 } or { 10, 12 } "
    "},\n"
    "  boundary = { all = 'periodic' }, time = { steps = 120 }, final = { watched },\n"
    "  initial = { [watched] = function() return math.random() - 0.5 end },\n"
    "}";

static bool keep_peak(void *peak, ws_result_id id, const ws_array *values, ws_error *error) {
    (void)id, (void)error;
    for (size_t k = 0; k < ws_array_count(values); k++)
        *(double *)peak = fmax(*(double *)peak, fabs(ws_array_get(values, k)));
    return true;
}

/* Given the limits, a plan takes any step. A run that is stopped for growing has no peak. */
static double peak_at(const ws_problem *given, double share_of_limit) {
    ws_error error;
    ws_settings settings = {.backend = WS_TCC, .threads = 1};
    ws_plan *first = ws_plan_without_kernels(given, &settings, &error);
    if (!first) fail_msg("%s", error.message);
    ws_problem problem = *given;
    settings.limits = ws_limits_of(first);
    problem.time.dt = share_of_limit * settings.limits->stable_dt;
    ws_plan *plan = ws_plan_create(&problem, &settings, &error);
    if (!plan) fail_msg("%s", error.message);
    double peak = 0;
    if (!ws_forward(plan, &(ws_sink){WS_TAKES_FINALS, .take = keep_peak, .context = &peak}, NULL, &error)) {
        if (!strstr(error.message, "unstable")) fail_msg("%s", error.message);
        peak = INFINITY;
    }
    ws_plan_free(first);
    ws_plan_free(plan);
    return peak;
}

static void bracket(const char *physics, const char *dimensions, const char *order) {
    wavesmith *w = wavesmith_create();
    wavesmith_set_option(w, "physics", physics);
    wavesmith_set_option(w, "dimensions", dimensions);
    wavesmith_set_option(w, "order", order);
    const ws_problem *problem = wavesmith_load_text(w, "noise.lua", script) ? NULL : ws_problem_of(w);
    if (!problem) {
        fail_msg("%s", wavesmith_message(w));
        return;
    }
    double below = peak_at(problem, 0.98), above = peak_at(problem, 1.02);
    if (!(below > 1e-3 && below < 10 && above > 1e6))
        fail_msg("%s in %sD at order %s: the peak is %g at 0.98 of the limit, and %g at 1.02", physics,
                 dimensions, order, below, above);
    wavesmith_destroy(w);
}

static void runs_blow_up_within_two_percent_of_the_limit(void **state) {
    (void)state;
    const char *physics[] = {"scalar", "acoustic", "elastic", "viscoacoustic", "viscoelastic", "vti", "tti"};
    const char *orders[] = {"2", "4", "8"};
    for (size_t p = 0; p < sizeof physics / sizeof *physics; p++)
        for (size_t o = 0; o < sizeof orders / sizeof *orders; o++) {
            bracket(physics[p], "2", orders[o]);
            bracket(physics[p], "3", orders[o]);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(runs_blow_up_within_two_percent_of_the_limit)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

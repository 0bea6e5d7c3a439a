/* Steps in two parts, with hooks that take the outer rows away while the inner ones step. */
#include "dsl/api/handle.h"
#include "runtime/plan/parts.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { ROWS = 200, COLUMNS = 16, STEPS = 12, INNER_FIRST = 30, INNER_END = 180 };

static const char script[] =
    "return simulation { equations = physics.acoustic, grid = { nx = 200, nz = 16, spacing = 10 },\n"
    "  model = { vp = 2000, rho = 1000 }, time = { steps = 12 }, final = { 'p' },\n"
    "  initial = { p = function(x, z) return math.sin(x / 70 + z / 50) end },\n"
    "  sources = { { at = { 420, 70 }, wavelet = ricker(40, 0.01), pressure = 1e3 } } }";

typedef struct {
    float outer[ROWS][COLUMNS], middle[COLUMNS];
} taken_rows;

static float *row_of(const ws_wavefield *field, int step, int row) {
    const ws_descriptor *descriptor = field->engine->descriptor;
    return ws_field_view(field, 0, descriptor->finals[0], step,
                         (int[]){row, 0, descriptor->grid_start[WS_FAST]})
        .start;
}

static bool is_outer(int row) { return row < INNER_FIRST || row >= INNER_END; }

static void take_rows(void *context, ws_wavefield *field, int step) {
    taken_rows *t = context;
    for (int row = 0; row < ROWS; row++)
        for (int k = 0; is_outer(row) && k < COLUMNS; k++) {
            t->outer[row][k] = row_of(field, step, row)[k];
            row_of(field, step, row)[k] = NAN;
        }
}

static void return_rows(void *context, ws_wavefield *field, int step) {
    taken_rows *t = context;
    memcpy(t->middle, row_of(field, STEPS, ROWS / 2), sizeof t->middle);
    for (int row = 0; row < ROWS; row++)
        if (is_outer(row)) memcpy(row_of(field, step, row), t->outer[row], sizeof t->outer[row]);
}

static bool keep_values(void *context, double *values, int count,
                        ws_error *error) { /* NOLINT(readability-non-const-parameter) */
    (void)context, (void)values, (void)count, (void)error;
    return true;
}

static bool keep_final(void *final, ws_result_id id, const ws_array *values, ws_error *error) {
    (void)id, (void)error;
    memcpy(final, values->data, ws_array_bytes(values));
    return true;
}

static void the_inner_rows_finish_before_the_outer_ones_return(void **state) {
    (void)state;
    const char *schedules[] = {"plain", "wavefront:steps=3"};
    wavesmith *w = wavesmith_create();
    assert_int_equal(wavesmith_load_text(w, "hooks", script), WAVESMITH_OK);
    for (size_t k = 0; k < 2; k++) {
        ws_error error;
        float expected[ROWS][COLUMNS], got[ROWS][COLUMNS];
        ws_settings settings = {.backend = WS_TCC, .threads = 2, .schedule = schedules[k]};
        ws_plan *plan = ws_plan_create(ws_problem_of(w), &settings, &error);
        if (!plan) abort();
        if (!ws_forward(plan, &(ws_sink){WS_TAKES_FINALS, .take = keep_final, .context = expected}, NULL,
                        &error))
            fail_msg("%s", error.message);
        taken_rows t;
        ws_halo_hooks hooks = {STEPS,        {{0}, {1, 1, 1}}, {INNER_FIRST, INNER_END - INNER_FIRST},
                               take_rows,    return_rows,      keep_values,
                               .context = &t};
        ws_executor_setup setup = ws_setup_of(plan);
        setup.hooks = &hooks;
        if (!ws_run_shots(setup, &(ws_sink){WS_TAKES_FINALS, .take = keep_final, .context = got},
                          &(ws_run_times){0}, &error))
            fail_msg("%s", error.message);
        assert_memory_equal(t.middle, expected[ROWS / 2], sizeof t.middle);
        assert_memory_equal(got, expected, sizeof got);
        ws_plan_free(plan);
    }
    wavesmith_destroy(w);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_inner_rows_finish_before_the_outer_ones_return)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

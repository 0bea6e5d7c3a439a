/* Steps in two parts, with a relay that takes the outer rows away while the inner ones step. */
#include "dsl/api/handle.h"
#include "runtime/plan/internal.h"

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
    ws_relay relay;
    const ws_job *job;
    float outer[ROWS][COLUMNS], middle[COLUMNS];
} thief;

static float *row_of(const ws_flight *flight, int step, int row) {
    const ws_job *job = ((thief *)flight->relay)->job;
    const ws_descriptor *descriptor = flight->engine->descriptor;
    return ws_array_view(descriptor, ws_storage_of(descriptor, job->finals[0], false, step),
                         flight->batch.state, (int[]){row, 0, job->grid_start[WS_FAST]}, NULL)
        .start;
}

static bool is_outer(int row) { return row < INNER_FIRST || row >= INNER_END; }

static void take_rows(ws_flight *flight, int step) {
    thief *t = (thief *)flight->relay;
    for (int row = 0; row < ROWS; row++)
        for (int k = 0; is_outer(row) && k < COLUMNS; k++) {
            t->outer[row][k] = row_of(flight, step, row)[k];
            row_of(flight, step, row)[k] = NAN;
        }
}

static void return_rows(ws_flight *flight, int step) {
    thief *t = (thief *)flight->relay;
    memcpy(t->middle, row_of(flight, STEPS, ROWS / 2), sizeof t->middle);
    for (int row = 0; row < ROWS; row++)
        if (is_outer(row)) memcpy(row_of(flight, step, row), t->outer[row], sizeof t->outer[row]);
}

static void leave(ws_flight *flight) { (void)flight; }

static bool keep_final(void *final, int shot, int which, const ws_array *values, ws_error *error) {
    (void)shot, (void)which, (void)error;
    memcpy(final, values->data, ws_array_bytes(values));
    return true;
}

static void the_inner_rows_finish_before_the_outer_ones_return(void **state) {
    (void)state;
    const char *schedules[] = {"plain", "wavefront:steps=3"};
    wavesmith *w = wavesmith_create();
    assert_int_equal(wavesmith_load_text(w, "relay", script), WAVESMITH_OK);
    for (size_t k = 0; k < 2; k++) {
        ws_error error;
        float expected[ROWS][COLUMNS], got[ROWS][COLUMNS];
        ws_settings settings = {.backend = WS_TCC, .threads = 2, .schedule = schedules[k]};
        ws_plan *plan = ws_plan_create(ws_problem_of(w), &settings, &error);
        if (!plan) abort();
        if (!ws_plan_run(plan, &(ws_sink){.final = keep_final, .context = expected}, &error))
            fail_msg("%s", error.message);
        ws_sink sink = {.final = keep_final, .context = got};
        thief t = {{true, {INNER_FIRST, INNER_END - INNER_FIRST}, take_rows, return_rows, leave},
                   .job = &plan->job};
        ws_run *run = ws_open_run(&plan->job, plan->engine, &sink, &plan->settings.observer, 1, &error);
        assert_true(run && ws_start_batch(run, &error));
        ws_state_of_run(run).flight->relay = &t.relay;
        if (!ws_finish_batch(run, &error)) fail_msg("%s", error.message);
        assert_memory_equal(t.middle, expected[ROWS / 2], sizeof t.middle);
        assert_memory_equal(got, expected, sizeof got);
        ws_close_run(run);
        ws_plan_free(plan);
    }
    wavesmith_destroy(w);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_inner_rows_finish_before_the_outer_ones_return)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

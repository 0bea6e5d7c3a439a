/* Stepping and watching, through the public header. */
#include "wavesmith.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

/* Each step multiplies u by k. Nothing needs the field idle. */
static const char growth[] =
    "return simulation {\n"
    "  equations = equations(function()\n"
    "    local u, idle = field('u'), field('idle')\n"
    "    Next[u] = material('k') * u\n"
    "    Next[idle] = idle + u\n"
    "  end),\n"
    "  grid = { nx = 3, nz = 2, spacing = 1 }, model = { k = 2 }, initial = { u = 1 },\n"
    "  time = { steps = 5 }, record = { 'u' }, receivers = { { 1, 1 } }, shots = { {}, {} },\n"
    "  sources = { { at = { 0, 0 }, wavelet = ricker(0.1), into = { u = 1 } } },\n"
    "}\n";

static int load(void **state) {
    wavesmith *w = *state = wavesmith_create();
    return !w || wavesmith_set(w, "backend", "tcc") || wavesmith_set(w, "threads", "1") ||
           wavesmith_load_text(w, "growth", growth);
}

static int destroy(void **state) {
    wavesmith_destroy(*state);
    return 0;
}

#define EXPECT_OK(w, call) assert_string_equal((call) ? wavesmith_message(w) : "", "")

/* In the corner that the source does not touch. */
static int corner(wavesmith *w) {
    wavesmith_array u = {0};
    EXPECT_OK(w, wavesmith_get_field(w, "u", &u));
    assert_true(u.rank == 2 && u.shape[0] == 3 && u.shape[1] == 2);
    return u.data ? (int)((const float *)u.data)[5] : -1;
}

static void steps_stop_at_the_end_of_each_shot(void **state) {
    wavesmith *w = *state;
    const int asked[] = {0, 3, 9, 1, 4}, shots[] = {0, 0, 0, 1, 1}, steps[] = {0, 3, 5, 1, 5};
    wavesmith_moment now;
    wavesmith_array array;
    for (int k = 0; k < 5; k++) {
        EXPECT_OK(w, wavesmith_step(w, asked[k], &now));
        assert_true(now.shot == shots[k] && now.step == steps[k] && !now.finished);
        assert_int_equal(corner(w), 1 << steps[k]);
        assert_int_equal(wavesmith_get_result(w, "u", &array), WAVESMITH_BAD_INPUT);
    }
    assert_int_equal(wavesmith_get_field(w, "idle", &array), WAVESMITH_BAD_INPUT);
    assert_non_null(strstr(wavesmith_message(w), "list it under final"));
    EXPECT_OK(w, wavesmith_step(w, 1, &now));
    assert_true(now.finished);
    assert_int_equal(wavesmith_get_field(w, "u", &array), WAVESMITH_BAD_INPUT);
    EXPECT_OK(w, wavesmith_get_result(w, "u", &array));
    assert_int_equal((int)((const float *)array.data)[11], 32);

    EXPECT_OK(w, wavesmith_step(w, 2, NULL));
    wavesmith_rewind(w);
    EXPECT_OK(w, wavesmith_step(w, 1, NULL));
    assert_int_equal(corner(w), 2);
}

typedef struct {
    int seen[8], count, most;
} sightings;

static bool look(void *context, wavesmith *w, const wavesmith_moment *now) {
    sightings *s = context;
    s->seen[s->count++] = 100 * now->shot + corner(w);
    assert_int_equal(wavesmith_run(w), WAVESMITH_BAD_INPUT);
    return s->count < s->most;
}

static void a_watcher_sees_the_fields_and_can_stop_the_run(void **state) {
    wavesmith *w = *state;
    sightings s = {.most = 8};
    wavesmith_set_watcher(w, 2, look, &s);
    EXPECT_OK(w, wavesmith_run(w));
    assert_memory_equal(s.seen, ((int[]){4, 16, 32, 104, 116, 132, 0}), 7 * sizeof(int));
    assert_non_null(wavesmith_result_name(w, 0));
    s = (sightings){.most = 2};
    assert_int_equal(wavesmith_run(w), WAVESMITH_FAILED);
    assert_string_equal(wavesmith_message(w), "stopped by the watcher at step 4 of shot 0");
    assert_null(wavesmith_result_name(w, 0));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(steps_stop_at_the_end_of_each_shot, load, destroy),
        cmocka_unit_test_setup_teardown(a_watcher_sees_the_fields_and_can_stop_the_run, load, destroy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

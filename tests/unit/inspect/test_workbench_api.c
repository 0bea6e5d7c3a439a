/* check, compare and emit through the C API, where the sanitizers watch them. */
#include "dsl/include/wavesmith.h"
#include "runtime/exec/host/host.h"
#include "runtime/workbench/emit/standalone/standalone.h"
#include "tests/unit/files/scratch.h"

#include <ftw.h>
#include <stdio.h>

static const char script[] =
    "return simulation {\n"
    "  equations = physics.elastic, order = option('order', 4), grid = { nx = 14, nz = 12, spacing = 10 },\n"
    "  model = { vp = function(x) return 3000 + x end, vs = 1700, rho = 2000 },\n"
    "  boundary = { all = 'mirror' }, time = { duration = 0.02, sample = 0.002 },\n"
    "  sources = { { at = { 30, 40 }, wavelet = ricker(25, 0.01), force = { 0, 1 } } },\n"
    "  receivers = { { 85, 52 } }, record = { 'vz' }, final = { 'vx' },\n"
    "}";

static void expect(wavesmith *w, wavesmith_status status, const char *const *text, const char *words) {
    if (status) fail_msg("%s", wavesmith_message(w));
    if (!strstr(*text, words)) fail_msg("'%s' lacks '%s'", *text, words);
}

static wavesmith *loaded(void) {
    wavesmith *w = wavesmith_create();
    wavesmith_set(w, "backend", "tcc");
    wavesmith_set(w, "threads", "1");
    wavesmith_set(w, "out", ".");
    assert_int_equal(wavesmith_load_file(w, text_file("case.lua", script)), WAVESMITH_OK);
    return w;
}

static void check_and_stages_leave_the_handle_usable(void **state) {
    (void)state;
    wavesmith *w = loaded();
    const char *text;
    expect(w, wavesmith_check(w, 0, 0.01, false, &text), &text, "The cheapest is order");
    expect(w, wavesmith_check(w, 40, 0, true, &text), &text, "\"frequency\": 40");
    assert_int_equal(wavesmith_check(w, NAN, 0, true, &text), WAVESMITH_BAD_INPUT);
    const char *stages[] = {"equations", "lower", "hoist", "round", "layout"};
    for (int k = 0; k < 5; k++) expect(w, wavesmith_emit_stage(w, "c", stages[k], &text), &text, "sxz");
    assert_int_equal(wavesmith_run(w), WAVESMITH_OK);
    wavesmith_destroy(w);
}

static void compare_restores_what_it_swept(void **state) {
    (void)state;
    wavesmith *w = loaded();
    const char *text;
    wavesmith_sweep sweeps[] = {{"threads", (const char *[]){"1", "2"}, 2, false},
                                {"order", (const char *[]){"2", "6"}, 2, false}};
    expect(w, wavesmith_compare(w, "case.lua", sweeps, 2, 2, false, &text), &text, "order=6 threads=2");
    assert_int_equal(wavesmith_load_file(w, "case.lua"), WAVESMITH_OK);
    expect(w, wavesmith_check(w, 0, 0, true, &text), &text, "\"order\": 4");
    assert_non_null(strstr(text, "\"threads\": 1"));
    sweeps[1].is_setting = true;
    assert_int_equal(wavesmith_compare(w, "case.lua", sweeps, 2, 0, false, &text), WAVESMITH_BAD_INPUT);
    wavesmith_destroy(w);
}

static ws_engine *without_kernels(const ws_standalone_plan *plan, ws_device **caller, ws_error *error) {
    *caller = NULL;
    return &ws_open_host(ws_open_host_device(1, error), &plan->descriptor, &plan->schedule)->engine;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void emitted_inputs_load_again(void **state) {
    (void)state;
    wavesmith *w = loaded();
    assert_int_equal(wavesmith_emit_folder(w, "cuda", "standalone"), WAVESMITH_OK);
    assert_int_equal(wavesmith_emit_folder(w, "c", "standalone"), WAVESMITH_OK);
    wavesmith_destroy(w);

    ws_error error;
    ws_mapping file;
    ws_standalone standalone;
    const ws_standalone_target target = {.open_engine = without_kernels};
    assert_done(ws_map_file("standalone/inputs/" WS_PLAN_FILE, &file, &error), error);
    uint64_t kernels = ((const ws_serialised_header *)file.bytes)->kernels;
    assert_done(ws_open_standalone(&standalone, "standalone/inputs", kernels, &target, &error), error);
    assert_string_equal(standalone.plan->results[1].file, "final_vx.npy");
    assert_near(ws_array_get(&standalone.plan->results[3].array, 0), 85, 0);
    for (size_t size = 0; size < file.size; size = 2 * size + 1)
        assert_refused(
            ws_load_serialised(file_of("cut", file.bytes, size), kernels, &standalone.arena, &error), error,
            "damaged");
    ws_close_standalone(&standalone);
    ws_unmap(&file);
    assert_int_equal(nftw("standalone", remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(check_and_stages_leave_the_handle_usable),
                                       cmocka_unit_test(compare_restores_what_it_swept),
                                       cmocka_unit_test(emitted_inputs_load_again)};
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}

/* What a folder says about itself: run.json, the record of finished shots, and the list that emit keeps. */
#include "runtime/inversion/observed.h"
#include "runtime/io/formats/formats.h"
#include "runtime/output/staging.h"
#include "runtime/workbench/emit/sources.h"
#include "tests/fuzz/harness.h"

#include <unistd.h>

static void make_run(void) {
    double values[2 * 3 * 4] = {1, 2, 3, 4, 5, 6};
    ws_array traces = {.rank = 3, .shape = {2, 3, 4}, .type = WS_FLOAT64, .data = values}, points = traces;
    points.shape[2] = 2;
    ws_error error;
    REQUIRE(ws_make_folder("run", &error) && ws_make_folder("emitted", &error) &&
            ws_npy_write("run/u.npy", &traces, &error) && ws_npy_write("run/sources.npy", &points, &error) &&
            ws_npy_write("run/receivers.npy", &points, &error));
}

static void observe(void) {
    static const ws_equations equations = {.dimensions = 2, .field_count = 1, .fields = {{.name = "u"}}};
    static const ws_point receivers[3];
    static const ws_shot shots[] = {{.receivers = receivers, .receiver_count = 3},
                                    {.receivers = receivers, .receiver_count = 2}};
    static const ws_quantity record;
    static const ws_problem problem = {
        .equations = &equations, .shots = shots, .shot_count = 2, .record = &record, .record_count = 1};
    ws_error error;
    ws_observed *observed = ws_open_observed(&problem, "run", &error);
    if (fuzz_accepted(observed, &error))
        fuzz_accepted(ws_check_observed(observed, &(ws_report){.sample = 0.002, .samples = 4},
                                        &(ws_observer){0}, &error),
                      &error);
    ws_close_observed(observed);
}

static void resume_and_publish(const char *name, const uint8_t *bytes, size_t count) {
    ws_staging staging;
    ws_error error;
    bool published;
    ws_write_policy policy = {.overwrite = true};
    REQUIRE(ws_make_folder("out/unfinished", &error));
    fuzz_file(name, bytes, count);
    if (fuzz_accepted(ws_staging_open(&staging, "out", "run", &policy, &error), &error)) {
        if (fuzz_accepted(ws_staging_resume(&staging, 0x123456789abcdef0, &published, &error), &error))
            REQUIRE(staging.finished_shots >= 0);
        fuzz_accepted(ws_staging_claim(&staging, NULL, false, &error), &error);
        REQUIRE(ws_staging_begin(&staging, &error) && ws_staging_publish(&staging, json_object(), &error));
        REQUIRE(ws_path_exists("out/run.json"));
    }
    ws_staging_close(&staging);
    unlink(name);
}

static void emit_over(const uint8_t *bytes, size_t count) {
    ws_file_set files = {0};
    ws_error error;
    fuzz_file("emitted/.emitted", bytes, count);
    fuzz_file("emitted/old.c", "old", 3);
    ws_text_add(ws_file_set_add(&files, "new.c"), "new");
    fuzz_accepted(ws_file_set_write(&files, "emitted", &(ws_write_policy){0}, &error), &error);
    ws_file_set_free(&files);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    if (!ws_path_exists("run")) make_run();
    if (count && bytes[0] == '#') {
        emit_over(bytes, count);
    } else {
        fuzz_file("run/run.json", bytes, count);
        fuzz_readers("run/u.npy", ws_hash(WS_HASH_START, bytes, count) >> 8);
        observe();
        resume_and_publish(count % 2 ? "out/run.json" : "out/unfinished/progress", bytes, count);
    }
    REQUIRE(ws_path_exists("run/u.npy"));
    return 0;
}

/* Cut and scrambled files are read or refused, and nothing else. This finds the most under the sanitizers. */
#include "runtime/io/io.h"
#include "runtime/io/segy.h"
#include "tests/unit/files/scratch.h"

static const char *const names[] = {"a.npy", "a.rsf", "a.sgy", "a.su", "a.csv"};

static unsigned char *sound_file(const char *name, size_t *size) {
    float values[24];
    for (int k = 0; k < 24; k++) values[k] = 1.5f * (float)k - 7;
    ws_dataset dataset = {.values = {.rank = 3, .shape = {1, 12, 2}, .data = values},
                          .axes = {{0}, {10, 5, "x", "m"}, {0.004, 0, "time", "s"}}};
    ws_error error;
    void *bytes = NULL;
    assert_done(ws_dataset_write(&dataset, name, NULL, NULL, &error) &&
                    ws_read_file(name, &bytes, size, &error),
                error);
    return bytes;
}

static void a_cut_file_is_refused(void **state) {
    (void)state;
    enum { BINARY_FORMATS = 4, TRACE_BYTES = WS_TRACE_HEADER_SIZE + 2 * sizeof(float) };
    for (size_t format = 0; format < BINARY_FORMATS; format++) {
        size_t size = 0;
        unsigned char *bytes = sound_file(names[format], &size);
        for (size_t kept = 0; kept < size; kept += size < 500 ? 1 : 7) {
            /* Nothing in SEG-Y or SU tells how many traces there were. */
            if (format >= 2 && (size - kept) % TRACE_BYTES == 0) continue;
            ws_array array;
            ws_error error;
            assert_refused(ws_read_array(file_of(names[format], bytes, kept), NULL, &array, NULL, &error),
                           error, names[format]);
        }
        free(bytes);
    }
}

static bool is_read(const char *name) {
    ws_error error = {0};
    ws_positions points;
    if (ws_read_positions(name, 2, NULL, &points, &error))
        assert_int_equal(points.starts[points.group_count], points.count);
    ws_positions_free(&points);
    ws_dataset dataset;
    bool ok = ws_dataset_read(name, NULL, &dataset, &error);
    assert_true(ok ? ws_array_count(&dataset.values) > 0 : error.status == WS_BAD_INPUT);
    ws_dataset_free(&dataset);
    return ok;
}

static void a_scrambled_file_is_read_or_refused(void **state) {
    (void)state;
    static const char syntax[] = "0123456789 \t\r\n,;.\"'#=()-eD\xff\xc2";
    const char *wanted = getenv("WAVESMITH_SCRAMBLES");
    long rounds = wanted ? strtol(wanted, NULL, 10) : 1000;
    unsigned seed = 7;
    for (size_t format = 0; format < sizeof names / sizeof *names; format++) {
        size_t size = 0;
        unsigned char *bytes = sound_file(names[format], &size), changed[8192];
        long read = 0;
        for (long round = 0; round < rounds; round++) {
            memcpy(changed, bytes, size);
            for (int edits = 1 + rand_r(&seed) % 8; edits > 0; edits--) {
                size_t at = (format == 2 ? 3200 : 0) + (size_t)rand_r(&seed) % (size < 640 ? size : 640);
                int pick = rand_r(&seed);
                changed[at] = (unsigned char)(pick % 4 ? syntax[(size_t)pick / 4 % sizeof syntax] : pick / 4);
            }
            read += is_read(file_of(names[format], changed, size));
        }
        assert_in_range(read, 1, rounds - 1);
        free(bytes);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_cut_file_is_refused),
                                       cmocka_unit_test(a_scrambled_file_is_read_or_refused)};
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}

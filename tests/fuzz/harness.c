#include "tests/fuzz/harness.h"

#include "runtime/io/io.h"
#include "runtime/plan/problem.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void fuzz_failure(const char *what, const char *file, int line) {
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, what);
    abort();
}

int LLVMFuzzerInitialize(int *count, char ***words) {
    (void)count, (void)words;
    ws_path folder = ws_path_format("%s/fuzz-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    REQUIRE(mkdtemp(folder.text) && chdir(folder.text) == 0);
    return setenv("WAVESMITH_CACHE", "cache", 1);
}

/* The sanitizer cannot see past the end of a mapped file, so the linker sends mappings to the heap. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
void *__real_mmap(void *at, size_t size, int protection, int flags, int descriptor, off_t offset);
int __real_munmap(void *at, size_t size);
int __sanitizer_get_ownership(const volatile void *block);

void *__wrap_mmap(void *at, size_t size, int protection, int flags, int descriptor, off_t offset) {
    if (descriptor < 0) return __real_mmap(at, size, protection, flags, descriptor, offset);
    void *bytes = malloc(size);
    REQUIRE(bytes && pread(descriptor, bytes, size, offset) == (ssize_t)size);
    return bytes;
}

int __wrap_munmap(void *at, size_t size) {
    if (!__sanitizer_get_ownership(at)) return __real_munmap(at, size);
    free(at);
    return 0;
}

int __wrap_madvise(void *at, size_t size, int advice) {
    (void)at, (void)size, (void)advice;
    return 0;
}

/* Inputs can name files, and get none outside the folder. */
int __real_open(const char *path, int flags, mode_t mode);

int __wrap_open(const char *path, int flags, mode_t mode) {
    if (*path != '/' && !strstr(path, "../")) return __real_open(path, flags, mode);
    errno = ENOENT;
    return -1;
}
/* NOLINTEND(bugprone-reserved-identifier) */

const char *fuzz_file(const char *name, const void *bytes, size_t count) {
    ws_error error;
    unlink(name);
    REQUIRE(ws_write_at(name, 0, bytes, count, &error));
    return name;
}

char *fuzz_text(const uint8_t *bytes, size_t count) {
    char *text = calloc(count + 1, 1);
    if (!text) abort();
    return memcpy(text, bytes, count);
}

ws_path fuzz_fixture(const char *name) { return ws_path_format("%s/%s", getenv("WAVESMITH_FIXTURES"), name); }

bool fuzz_accepted(bool ok, const ws_error *error) {
    if (!ok && error->status != WS_BAD_INPUT) fuzz_failure(error->message, __FILE__, __LINE__);
    REQUIRE(ok || error->message[0]);
    return ok;
}

void fuzz_touch(const ws_array *values) {
    volatile double last = 0;
    for (size_t k = 0, count = ws_array_count(values); k < count; k++) last = ws_array_get(values, k);
    (void)last;
}

static size_t choose(uint64_t *choices, size_t among) {
    size_t choice = *choices % among;
    *choices /= among;
    return choice;
}

static void read_dataset(const char *path, const ws_read_options *options, uint64_t choices) {
    static const char *const copies[] = {"copy.npy", "copy.rsf", "copy.csv", "copy.sgy",
                                         "copy.su",  "copy.bin", "copy.vti", "copy.vtk"};
    ws_error error;
    ws_dataset dataset, again = {0};
    bool ok = fuzz_accepted(ws_dataset_read(path, options, &dataset, &error), &error);
    if (ok && choose(&choices, 2))
        ok = fuzz_accepted(ws_dataset_pick_shot(&dataset, choose(&choices, 2), &error), &error);
    if (ok) fuzz_touch(&dataset.values);
    size_t format = choose(&choices, 8);
    if (ok) unlink(copies[format]);
    /* What is written must be read back, and .npy and text keep every value. */
    if (ok && fuzz_accepted(ws_dataset_write(&dataset, copies[format], NULL, NULL, &error), &error) &&
        format < 5) {
        if (!ws_dataset_read(copies[format], NULL, &again, &error))
            fuzz_failure(error.message, __FILE__, __LINE__);
        REQUIRE(dataset.traces.rows || ws_array_count(&again.values) == ws_array_count(&dataset.values));
        for (size_t k = 0; (format == 0 || format == 2) && k < ws_array_count(&again.values); k++) {
            double was = ws_array_get(&dataset.values, k), is = ws_array_get(&again.values, k);
            REQUIRE(isnan(was)                          ? isnan(is)
                    : dataset.values.type == WS_FLOAT64 ? is == was
                                                        : (float)is == (float)was);
        }
    }
    ws_dataset_free(&dataset);
    ws_dataset_free(&again);
}

static void read_model(const char *path, ws_read_options options, int dimensions, bool resample) {
    ws_grid grid = {.size = {dimensions > 1 ? 3 : 1, dimensions > 2 ? 2 : 1, 4}, .spacing = {10, 10, 10}};
    ws_error error;
    ws_array values;
    options.resample = resample;
    if (!fuzz_accepted(ws_read_onto_grid(path, &options, dimensions, &grid, &values, &error), &error)) return;
    REQUIRE(ws_array_count(&values) == (size_t)(grid.size[0] * grid.size[1] * grid.size[2]));
    fuzz_touch(&values);
    ws_array_free(&values);
}

static void read_wavelet(const char *path, const ws_read_options *options) {
    ws_error error;
    ws_trace trace;
    if (!fuzz_accepted(ws_read_trace(path, options, &trace, &error), &error)) return;
    REQUIRE(trace.interval >= 0 && isfinite(trace.interval) && isfinite(trace.start));
    if (trace.interval > 0) ws_interpolate_trace(&trace.samples, trace.start, trace.interval, 0.003, 0.003);
    ws_array_free(&trace.samples);
}

static void read_positions(const char *path, int dimensions, bool chosen) {
    ws_positions_options options = {.axes = {{"east", 0}, {NULL, 3}, {NULL, 2}}, .shot = {NULL, 1}};
    ws_error error;
    ws_positions points;
    if (!fuzz_accepted(ws_read_positions(path, dimensions, chosen ? &options : NULL, &points, &error),
                       &error))
        return;
    REQUIRE(points.starts[0] == 0 && points.starts[points.group_count] == points.count);
    for (int k = 0; k < points.count * WS_AXES; k++)
        REQUIRE(isfinite(points.points[k / WS_AXES].at[k % WS_AXES]));
    ws_positions_free(&points);
}

void fuzz_readers(const char *path, uint64_t choices) {
    static const char *const types[] = {"float64", "float16", "ibm", "int16", "uint8", "int64"};
    ws_read_options options = {.transpose = choose(&choices, 4) == 0};
    if (choose(&choices, 4) == 0) options.byte_order = choose(&choices, 2) ? "big" : "little";
    if (strstr(path, ".bin") && choose(&choices, 2)) options.type = types[choose(&choices, 6)];
    if (choose(&choices, 8) == 0) options = (ws_read_options){.rank = 2, .shape = {3, 4}, .scale = 1000};
    int dimensions = 1 + (int)choose(&choices, 3);
    read_model(path, options, dimensions, choose(&choices, 2));
    read_wavelet(path, &options);
    read_positions(path, dimensions, choose(&choices, 4) == 0);
    read_dataset(path, &options, choices);
}

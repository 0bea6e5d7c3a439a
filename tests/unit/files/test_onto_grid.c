#include "runtime/io/formats/formats.h"
#include "runtime/plan/problem.h"
#include "tests/unit/files/scratch.h"

#include <stdio.h>

static const ws_grid grid = {.size = {5, 1, 3}, .spacing = {10, 1, 10}};

static float plane(double x, double z) { return (float)(1500 + 2 * x + 30 * z); }

/* The plane on nx by nz nodes from the origin, in either order. */
static ws_array sampled(float *values, size_t nx, size_t nz, double spacing, bool z_slowest) {
    for (size_t x = 0; x < nx; x++)
        for (size_t z = 0; z < nz; z++)
            values[z_slowest ? z * nx + x : x * nz + z] = plane((double)x * spacing, (double)z * spacing);
    return (ws_array){.rank = 2, .shape = {z_slowest ? nz : nx, z_slowest ? nx : nz}, .data = values};
}

static void expect_plane(const char *path, ws_read_options options, double scale, bool mapped) {
    ws_array values;
    ws_error error;
    assert_done(ws_read_onto_grid(path, &options, 2, &grid, &values, &error), error);
    assert_true(values.rank == 2 && values.shape[0] == 5 && values.shape[1] == 3);
    assert_int_equal(values.mapped_bytes > 0, mapped);
    for (int x = 0; x < 5; x++)
        for (int z = 0; z < 3; z++)
            assert_near(ws_array_get(&values, (size_t)(3 * x + z)), scale * plane(10 * x, 10 * z), 1e-3);
    ws_array_free(&values);
}

static void expect_refusal(const char *path, ws_read_options options, const char *words) {
    ws_array values;
    ws_error error;
    assert_refused(ws_read_onto_grid(path, &options, 2, &grid, &values, &error), error, words);
}

static void native_floats_are_mapped_and_scaling_leaves_the_file_alone(void **state) {
    (void)state;
    float values[15];
    ws_array array = sampled(values, 5, 3, 10, false);
    ws_error error;
    assert_true(ws_npy_write("a.NPY", &array, &error));
    expect_plane("a.NPY", (ws_read_options){.scale = 2}, 2, true);
    expect_plane("a.NPY", (ws_read_options){0}, 1, true);
    expect_plane(file_of("a.vp", values, sizeof values), (ws_read_options){0}, 1, true);
}

static void swapped_axes_are_refused_or_transposed(void **state) {
    (void)state;
    float values[15];
    ws_array array = sampled(values, 5, 3, 10, true);
    ws_error error;
    assert_true(ws_npy_write("a.npy", &array, &error) && ws_plain_text_write("a.dat", &array, ' ', &error));
    expect_refusal("a.npy", (ws_read_options){0},
                   "is 3 x 5, but the grid is 5 x 3 (nx, nz); the axes look swapped");
    const char *const paths[] = {"a.npy", "a.dat", file_of("a.bin", values, sizeof values)};
    for (int k = 0; k < 3; k++) expect_plane(paths[k], (ws_read_options){.transpose = true}, 1, false);
}

static void a_wrong_raw_size_names_its_likely_cause(void **state) {
    (void)state;
    float values[18] = {0};
    double wide[15];
    uint32_t swapped[15];
    sampled(values, 5, 3, 10, false);
    memcpy(swapped, values, sizeof swapped);
    for (int k = 0; k < 15; k++) {
        wide[k] = values[k];
        swapped[k] = __builtin_bswap32(swapped[k]);
    }
    ws_read_options plain = {0};
    expect_refusal(file_of("a", values, 59), plain,
                   "expected 60 bytes for 5 x 3 float32 values, but found 59");
    expect_refusal(file_of("a", values, 68), plain, "Fortran record");
    expect_refusal(file_of("a", values, 72), plain, "it would fit 6 x 3");
    expect_refusal(file_of("a", wide, sizeof wide), plain, "looks like float64");
    expect_plane("a", (ws_read_options){.type = "float64"}, 1, true);
    expect_refusal(file_of("a", swapped, sizeof swapped), plain, "big-endian");
    expect_plane("a", (ws_read_options){.byte_order = "big"}, 1, false);
}

static void resampling_is_exact_for_a_plane_and_never_pads(void **state) {
    (void)state;
    float values[7 * 4];
    ws_array array = sampled(values, 7, 4, 7, false);
    ws_file_axis axes[] = {{0.007, 0, "x", "km"}, {7, 0, "z", "m"}};
    ws_error error;
    assert_true(ws_rsf_write("a.rsf", &array, axes, &error) && ws_npy_write("a.npy", &array, &error));
    expect_plane("a.rsf", (ws_read_options){.resample = true}, 1, false);
    expect_plane("a.npy", (ws_read_options){.spacing = {7, 7}}, 1, false);
    expect_refusal("a.npy", (ws_read_options){.spacing = {7, 7}, .node_for_node = true}, "resample is false");
    expect_refusal("a.npy", (ws_read_options){.resample = true}, "needs the file's spacing");
    expect_refusal("a.npy", (ws_read_options){.spacing = {5, 7}},
                   "covers x = 0 to 30 m, but the grid runs from 0 to 40");
    expect_refusal("a.rsf", (ws_read_options){.resample = true, .has_origin = true, .origin = {0, 8}},
                   "covers z = 8");
}

static void a_spacing_in_the_header_must_be_the_grids(void **state) {
    (void)state;
    float values[15];
    ws_array array = sampled(values, 5, 3, 10, false);
    ws_error error;
    assert_true(ws_rsf_write("a.rsf", &array, (ws_file_axis[]){{0.01, 0, "", ""}, {10, 0, "", "m"}}, &error));
    expect_plane("a.rsf", (ws_read_options){0}, 1, true);
    assert_true(ws_rsf_write("a.rsf", &array, (ws_file_axis[]){{10, 0, "", "rod"}, {4, 0, "", "m"}}, &error));
    expect_refusal("a.rsf", (ws_read_options){0}, "along z is 4, but the grid's is 10 m");
    expect_refusal("a.rsf", (ws_read_options){.resample = true}, "'rod' is unknown");
    expect_plane("a.rsf", (ws_read_options){.node_for_node = true}, 1, true);
}

static void a_cube_labelled_z_x_y_is_reordered(void **state) {
    (void)state;
    float values[] = {0, 1, 100, 101, 200, 201, 10, 11, 110, 111, 210, 211}; /* 100 x + 10 y + z */
    ws_array array = {.rank = 3, .shape = {2, 3, 2}, .data = values}, cube;
    ws_file_axis axes[] = {{.label = "Y"}, {.label = "X"}, {.label = "Z"}};
    ws_error error;
    assert_true(ws_rsf_write("a.rsf", &array, axes, &error));
    assert_done(ws_read_onto_grid("a.rsf", NULL, 3, &(ws_grid){.size = {3, 2, 2}}, &cube, &error), error);
    assert_memory_equal(cube.data, ((float[]){0, 1, 10, 11, 100, 101, 110, 111, 200, 201, 210, 211}),
                        sizeof values);
    ws_array_free(&cube);
}

static double pulse(double t) { return exp(-2500 * (t - 0.1) * (t - 0.1)) * sin(200 * t); }

static void a_trace_is_interpolated_within_its_band(void **state) {
    (void)state;
    char text[4096] = "time (ms);amplitude\n";
    for (int k = 0; k < 50; k++)
        snprintf(text + strlen(text), 40, "%d;%.9e\n", 4 + 4 * k, pulse(0.004 + 0.004 * k));
    ws_trace trace;
    ws_error error;
    assert_done(ws_read_trace(text_file("w.csv", text), &(ws_read_options){.scale = 3}, &trace, &error),
                error);
    assert_near(trace.interval, 0.004, 1e-15);
    for (int k = 0; k < 400; k++)
        assert_near(
            ws_interpolate_trace(&trace.samples, trace.start, trace.interval, -0.01 + 0.0007 * k, 0.0007),
            3 * pulse(-0.01 + 0.0007 * k), 1e-4);
    ws_array_free(&trace.samples);
    assert_refused(ws_read_trace(text_file("w.txt", "0 1\n1 2\n3 1\n4 0\n"), NULL, &trace, &error), error,
                   "evenly");
}

static void one_column_may_have_decimal_commas_but_no_count(void **state) {
    (void)state;
    ws_trace trace;
    ws_error error;
    assert_done(ws_read_trace(text_file("w.txt", "0\n0,05\n-1,5\n"), NULL, &trace, &error), error);
    assert_int_equal(trace.samples.shape[0], 3);
    assert_memory_equal(trace.samples.data, ((double[]){0, 0.05, -1.5}), 3 * sizeof(double));
    ws_array_free(&trace.samples);
    text_file("w.txt", "9\n0\n0.1\n0.5\n1\n0.5\n0.1\n0\n0\n0\n");
    assert_refused(ws_read_trace("w.txt", NULL, &trace, &error), error, "count of the samples");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(native_floats_are_mapped_and_scaling_leaves_the_file_alone),
        cmocka_unit_test(swapped_axes_are_refused_or_transposed),
        cmocka_unit_test(a_wrong_raw_size_names_its_likely_cause),
        cmocka_unit_test(resampling_is_exact_for_a_plane_and_never_pads),
        cmocka_unit_test(a_spacing_in_the_header_must_be_the_grids),
        cmocka_unit_test(a_cube_labelled_z_x_y_is_reordered),
        cmocka_unit_test(a_trace_is_interpolated_within_its_band),
        cmocka_unit_test(one_column_may_have_decimal_commas_but_no_count),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}

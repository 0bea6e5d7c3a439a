#include "runtime/plot/drawing/drawing.h"
#include "tests/unit/files/scratch.h"

static bool is_red(const ws_canvas *canvas, int x, int y) {
    uint8_t palette[256][3];
    ws_canvas_palette(canvas, palette);
    const uint8_t *rgb = palette[canvas->pixels[y * canvas->width + x]];
    return rgb[0] > rgb[1] + 60 && rgb[0] > rgb[2] + 60;
}

static void a_power_law_is_straight_on_logarithmic_axes(void **state) {
    (void)state;
    const double x[] = {1, 10, 100, 0, NAN, 1e4}, y[] = {1e-8, 1e-6, 1e-4, 1, 1, 1};
    ws_series series = {.x = x, .y = y, .count = 6, .colour = WS_RED};
    ws_chart chart = {"", {1, 1e4, true, false, {""}}, {1e-8, 1, true, false, {""}}, &series, 1};
    ws_canvas canvas;
    ws_error error;
    assert_true(ws_canvas_create(&canvas, 600, 500, WS_SEQUENTIAL, &error));
    ws_chart_draw(&canvas, (ws_rectangle){100, 40, 400, 400}, &chart);
    /* The points that cannot be shown leave a gap after the first half. */
    for (int k = 5; k < 395; k += 10) assert_int_equal(is_red(&canvas, 100 + k, 439 - k), k < 200);
    ws_canvas_free(&canvas);
}

static void a_long_curve_keeps_its_peaks(void **state) {
    (void)state;
    ws_array array;
    ws_error error;
    assert_true(ws_array_create(&array, 1, (size_t[]){1000003}, WS_FLOAT32, &error));
    ws_array_set(&array, 777777, 5);
    ws_array_set(&array, 1000002, -3);
    ws_arena arena = {0};
    ws_picture_view views[WS_MOST_VIEWS];
    assert_int_equal(ws_views_of(&array, &(ws_file_axis){0}, NULL, &arena, views), 1);
    assert_in_range(views->columns, 1000, 10000);
    double low, high;
    ws_view_limits(views, WS_AS_FIELD, &low, &high);
    assert_true(low == -3 && high == 5);
    ws_arena_free(&arena);
    ws_array_free(&array);
}

static void a_cube_is_sliced_through_the_point(void **state) {
    (void)state;
    float values[4 * 3 * 2];
    for (int k = 0; k < 24; k++) values[k] = (float)k;
    ws_array cube = {.rank = 3, .shape = {4, 3, 2}, .data = values};
    ws_file_axis axes[] = {{10, 0, "x", "m"}, {10, 100, "y", "m"}, {10, 0, "z", "m"}};
    ws_arena arena = {0};
    ws_picture_view views[WS_MOST_VIEWS];
    assert_int_equal(
        ws_views_of(&cube, axes, &(ws_view_request){.through = (double[]){9, 121, -50}}, &arena, views), 3);
    assert_string_equal(views[0].place.text, "y = 120 m");
    assert_memory_equal(views[0].values, ((double[]){4, 5, 10, 11, 16, 17, 22, 23}), 8 * sizeof(double));
    assert_memory_equal(views[1].values, ((double[]){6, 7, 8, 9, 10, 11}), 6 * sizeof(double));
    assert_memory_equal(views[2].values, ((double[]){0, 2, 4, 6}), 4 * sizeof(double));
    ws_arena_free(&arena);
}

static void extreme_values_and_text_still_give_a_picture(void **state) {
    (void)state;
    const double extremes[] = {0, 1e-320, 1.7e308, INFINITY, NAN};
    for (size_t k = 0; k < 2 * sizeof extremes / sizeof *extremes; k++) {
        double size = extremes[k / 2], values[] = {size, -size, 0, size};
        ws_array array = {
            .rank = 2, .shape = {k % 2 ? 4 : 2, k % 2 ? 1 : 2}, .type = WS_FLOAT64, .data = values};
        ws_file_axis axes[] = {{size, -size, "\xff\xe2", "m"}, {1, 1e18, "", "m"}};
        ws_arena arena = {0};
        ws_picture_view views[WS_MOST_VIEWS];
        assert_int_equal(ws_views_of(&array, axes, NULL, &arena, views), 1);
        ws_panel panel = {.view = views[0], .title = ws_caption_format("%0200d", 1)};
        ws_figure figure = {{"\xf0\x9f\x8c\x8a %s"}, WS_AS_FIELD, &panel, 1, 0};
        ws_error error;
        ws_mapping file = {0};
        assert_done(ws_figure_save(&figure, "a.png", &error) && ws_map_file("a.png", &file, &error), error);
        assert_memory_equal(file.bytes, "\x89PNG", 4);
        ws_unmap(&file);
        ws_arena_free(&arena);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_power_law_is_straight_on_logarithmic_axes),
                                       cmocka_unit_test(a_long_curve_keeps_its_peaks),
                                       cmocka_unit_test(a_cube_is_sliced_through_the_point),
                                       cmocka_unit_test(extreme_values_and_text_still_give_a_picture)};
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}

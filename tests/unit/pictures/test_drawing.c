#include "runtime/plot/drawing/drawing.h"
#include "tests/unit/files/scratch.h"

static bool is_red(const ws_page *page, int x, int y) {
    cairo_surface_t *surface = cairo_get_target(page->cairo);
    cairo_surface_flush(surface);
    uint32_t rgb = ((const uint32_t *)cairo_image_surface_get_data(surface))[y * page->width + x];
    return (rgb >> 16 & 255) > (rgb >> 8 & 255) + 60 && (rgb >> 16 & 255) > (rgb & 255) + 60;
}

static void a_power_law_is_straight_on_logarithmic_axes(void **state) {
    (void)state;
    const double x[] = {1, 10, 100, 0, NAN, 1e4}, y[] = {1e-8, 1e-6, 1e-4, 1, 1, 1};
    ws_chart chart = {.x = {1, 1e4, .logarithmic = true}, .y = {1e-8, 1, .logarithmic = true}};
    ws_add_series(&chart, (ws_series){.colour = WS_RED});
    for (int k = 0; k < 6; k++) ws_add_point(&chart, x[k], y[k]);
    ws_auto_page page = {0};
    ws_error error;
    assert_true(ws_page_open(&page, (ws_picture_options){0}, (ws_page_request){600, 500, 60, 50}, &error));
    assert_true(ws_chart_draw(&page, (ws_rectangle){100, 40, 400, 400}, &chart, &error));
    ws_chart_free(&chart);
    /* The points that cannot be shown leave a gap after the first half. */
    for (int k = 5; k < 395; k += 10) assert_int_equal(is_red(&page, 100 + k, 439 - k), k < 200);
}

static void a_long_curve_keeps_its_peaks(void **state) {
    (void)state;
    ws_array array;
    ws_error error;
    assert_true(ws_array_create(&array, 1, (size_t[]){1000003}, WS_FLOAT32, &error));
    ws_array_set(&array, 777777, 5);
    ws_array_set(&array, 1000002, -3);
    ws_auto_figure figure = {.style = WS_AS_FIELD};
    ws_add_panels(&figure, &array, &(ws_file_axis){0}, (ws_panel_request){0});
    assert_int_equal(figure.panel_count, 1);
    assert_in_range(figure.panels->columns, 1000, 10000);
    ws_share_limits(&figure, 0);
    assert_true(figure.panels->low == -3 && figure.panels->high == 5);
    ws_array_free(&array);
}

static void a_cube_is_sliced_through_the_point(void **state) {
    (void)state;
    float values[4 * 3 * 2];
    for (int k = 0; k < 24; k++) values[k] = (float)k;
    ws_array cube = {.rank = 3, .shape = {4, 3, 2}, .data = values};
    ws_file_axis axes[] = {{10, 0, "x", "m"}, {10, 100, "y", "m"}, {10, 0, "z", "m"}};
    ws_auto_figure figure = {.style = WS_AS_FIELD};
    ws_add_panels(&figure, &cube, axes, (ws_panel_request){.through = (double[]){9, 121, -50}});
    assert_int_equal(figure.panel_count, 3);
    assert_string_equal(figure.panels[0].title.text, "y = 120 m");
    assert_memory_equal(figure.panels[0].values, ((double[]){4, 5, 10, 11, 16, 17, 22, 23}),
                        8 * sizeof(double));
    assert_memory_equal(figure.panels[1].values, ((double[]){6, 7, 8, 9, 10, 11}), 6 * sizeof(double));
    assert_memory_equal(figure.panels[2].values, ((double[]){0, 2, 4, 6}), 4 * sizeof(double));
}

static void extreme_values_and_text_still_give_a_picture(void **state) {
    (void)state;
    const double extremes[] = {0, 1e-320, 1.7e308, INFINITY, NAN};
    for (size_t k = 0; k < 2 * sizeof extremes / sizeof *extremes; k++) {
        double size = extremes[k / 2], values[] = {size, -size, 0, size};
        ws_array array = {
            .rank = 2, .shape = {k % 2 ? 4 : 2, k % 2 ? 1 : 2}, .type = WS_FLOAT64, .data = values};
        ws_file_axis axes[] = {{size, -size, "\xff\xe2", "m"}, {1, 1e18, "", "m"}};
        ws_auto_figure figure = {{"\xf0\x9f\x8c\x8a %s"}, .style = WS_AS_FIELD};
        ws_add_panels(&figure, &array, axes, (ws_panel_request){.title = ws_caption_format("%0200d", 1)});
        ws_error error;
        ws_mapping file = {0};
        assert_done(ws_figure_save(&figure, "a.png", &error) && ws_map_file("a.png", &file, &error), error);
        assert_memory_equal(file.bytes, "\x89PNG", 4);
        for (figure.options.format = WS_SVG; figure.options.format <= WS_PDF; figure.options.format++)
            assert_done(ws_figure_save(&figure, "a", &error), error);
        ws_unmap(&file);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_power_law_is_straight_on_logarithmic_axes),
                                       cmocka_unit_test(a_long_curve_keeps_its_peaks),
                                       cmocka_unit_test(a_cube_is_sliced_through_the_point),
                                       cmocka_unit_test(extreme_values_and_text_still_give_a_picture)};
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}

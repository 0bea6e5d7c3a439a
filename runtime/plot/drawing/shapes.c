#include "runtime/plot/drawing/drawing.h"

void ws_use_rgb(ws_page *page, uint32_t rgb) {
    cairo_set_source_rgb(page->cairo, (rgb >> 16 & 255) / 255.0, (rgb >> 8 & 255) / 255.0,
                         (rgb & 255) / 255.0);
}

void ws_draw_box(ws_page *page, ws_rectangle box, uint32_t rgb) {
    ws_use_rgb(page, rgb);
    cairo_rectangle(page->cairo, box.left, box.top, box.width, box.height);
    cairo_fill(page->cairo);
}

static void stroke(ws_page *page, double width, ws_colour colour) {
    ws_use_rgb(page, ws_rgb_of(colour));
    cairo_set_line_width(page->cairo, width);
    cairo_stroke(page->cairo);
}

void ws_draw_outline(ws_page *page, ws_rectangle box) {
    cairo_rectangle(page->cairo, box.left - 0.5, box.top - 0.5, box.width + 1, box.height + 1);
    stroke(page, 1, WS_BLACK);
}

void ws_draw_line(ws_page *page, ws_xy from, ws_xy to, double width, ws_colour colour) {
    cairo_move_to(page->cairo, from.x, from.y);
    cairo_line_to(page->cairo, to.x, to.y);
    stroke(page, width, colour);
}

void ws_draw_marker(ws_page *page, ws_xy at, ws_marker marker, double radius, ws_colour colour) {
    /* Polygons whose corners lie at two distances in turn. Angles are in turns, from straight up. */
    static const struct {
        int corners;
        double start, distances[2];
    } shapes[] = {[WS_SQUARE] = {4, 0.125, {1.2, 1.2}},
                  [WS_TRIANGLE] = {3, 0, {1.25, 1.25}},
                  [WS_DIAMOND] = {4, 0, {1.3, 1}},
                  [WS_WEDGE] = {3, 0.5, {1.25, 1.25}},
                  [WS_CROSS] = {8, 0.125, {1.5, 0.45}},
                  [WS_STAR] = {10, 0, {1.1, 0.46}},
                  [WS_RING] = {0}};
    if (marker == WS_NO_MARKER) return;
    for (int k = 0; k < shapes[marker].corners; k++) {
        double angle = 2 * M_PI * (shapes[marker].start + (double)k / shapes[marker].corners),
               distance = radius * shapes[marker].distances[k % 2];
        cairo_line_to(page->cairo, at.x + distance * sin(angle), at.y - distance * cos(angle));
    }
    if (!shapes[marker].corners) cairo_arc(page->cairo, at.x, at.y, radius, 0, 2 * M_PI);
    cairo_close_path(page->cairo);
    if (marker == WS_RING) {
        stroke(page, 1.5, colour);
        return;
    }
    ws_use_rgb(page, ws_rgb_of(colour));
    cairo_fill(page->cairo);
}

ws_image ws_begin_image(ws_page *page, ws_rectangle area) {
    double scale = page->pixels_a_unit;
    int left = (int)lround(scale * area.left), top = (int)lround(scale * area.top);
    ws_image image = {.width = (int)lround(scale * (area.left + area.width)) - left,
                      .height = (int)lround(scale * (area.top + area.height)) - top,
                      .area = area};
    cairo_surface_t *surface = cairo_get_target(page->cairo);
    if (page->format != WS_PNG)
        surface = image.surface = cairo_image_surface_create(CAIRO_FORMAT_RGB24, image.width, image.height);
    cairo_surface_flush(surface);
    image.pixels = (uint32_t *)cairo_image_surface_get_data(surface);
    image.stride = cairo_image_surface_get_stride(surface) / 4;
    if (!image.pixels) image.width = image.height = 0;
    if (image.pixels && !image.surface) image.pixels += top * image.stride + left;
    return image;
}

void ws_end_image(ws_page *page, ws_image *image) {
    cairo_surface_mark_dirty(image->surface ? image->surface : cairo_get_target(page->cairo));
    if (!image->surface) return;
    ws_rectangle area = image->area;
    cairo_save(page->cairo);
    cairo_translate(page->cairo, area.left, area.top);
    cairo_scale(page->cairo, (double)area.width / ws_max(image->width, 1),
                (double)area.height / ws_max(image->height, 1));
    cairo_set_source_surface(page->cairo, image->surface, 0, 0);
    cairo_pattern_set_filter(cairo_get_source(page->cairo), CAIRO_FILTER_NEAREST);
    cairo_paint(page->cairo);
    cairo_restore(page->cairo);
    cairo_surface_destroy(image->surface);
}

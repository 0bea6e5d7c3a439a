/* Curves, their markers and their entries in a legend. */
#include "runtime/plot/drawing/drawing.h"

enum { SAMPLE_WIDTH = 34 };

/* The caller saves and restores the state. */
static void use_pen(ws_page *page, const ws_series *series) {
    static const struct {
        int count;
        double lengths[6];
    } dashes[WS_DASHES] = {{0},
                           {2, {7, 3}},
                           {2, {1.5, 2.5}},
                           {4, {9, 2.5, 1.5, 2.5}},
                           {2, {14, 4}},
                           {2, {3.5, 3.5}},
                           {6, {8, 2, 1.5, 2, 1.5, 2}},
                           {4, {12, 3, 5, 3}}};
    cairo_set_dash(page->cairo, dashes[series->dash].lengths, dashes[series->dash].count, 0);
    cairo_set_line_width(page->cairo, series->width > 0 ? series->width : 1.5);
    cairo_set_line_join(page->cairo, CAIRO_LINE_JOIN_BEVEL);
    ws_use_rgb(page, ws_rgb_of(series->colour));
}

static void draw_marker(ws_page *page, ws_xy at, const ws_series *series, bool rimmed) {
    bool star = series->marker == WS_STAR;
    double radius = star ? 7 : rimmed ? 3 : series->marker == WS_RING ? 8 : 4;
    if (rimmed) ws_draw_marker(page, at, series->marker, radius + (star ? 2.5 : 1.6), WS_BLACK);
    ws_draw_marker(page, at, series->marker, radius, series->colour);
}

static ws_xy place_of(const ws_plot *plot, const ws_chart *chart, int point) {
    return (ws_xy){ws_plot_x(plot, chart->points.items[point].x),
                   ws_plot_y(plot, chart->points.items[point].y)};
}

/* Cairo's coordinates are fixed-point numbers. */
static void line_to(ws_page *page, ws_xy at) {
    const double far = 2e4;
    cairo_line_to(page->cairo, fmin(fmax(at.x, -far), far), fmin(fmax(at.y, -far), far));
}

/* Whether a curve that has gone from `start` through `second` to `last` goes straight on to `next`. */
static bool goes_straight(ws_xy start, ws_xy second, ws_xy last, ws_xy next, double tolerance) {
    double dx = second.x - start.x, dy = second.y - start.y;
    double aside = dx * (next.y - start.y) - dy * (next.x - start.x);
    return dx * (next.x - last.x) + dy * (next.y - last.y) > 0 &&
           aside * aside < tolerance * tolerance * (dx * dx + dy * dy);
}

/* Points on straight stretches are left out, which makes long traces quick to draw and small to store. */
static void draw_curve(ws_page *page, const ws_plot *plot, const ws_chart *chart, const ws_series *series) {
    double tolerance = page->format == WS_PNG ? 0.3 / page->pixels_a_unit : 0.05;
    cairo_save(page->cairo);
    cairo_rectangle(page->cairo, plot->area.left, plot->area.top, plot->area.width, plot->area.height);
    cairo_clip(page->cairo);
    use_pen(page, series);
    ws_xy start = {NAN, NAN}, second = start, last = start;
    for (int k = series->first; k <= series->end; k++) {
        ws_xy next = k < series->end ? place_of(plot, chart, k) : (ws_xy){NAN, NAN};
        if (!isfinite(last.x + last.y)) {
            cairo_new_sub_path(page->cairo);
            second = last;
        } else if (!goes_straight(start, second, last, next, tolerance)) {
            line_to(page, last);
            start = last;
            second = next;
        }
        last = next;
    }
    cairo_stroke(page->cairo);
    cairo_restore(page->cairo);
}

static bool is_near(ws_xy at, ws_rectangle box, int margin) {
    double x = at.x - box.left, y = at.y - box.top;
    return x > -margin && x < box.width + margin && y > -margin && y < box.height + margin;
}

void ws_draw_series(ws_page *page, const ws_plot *plot, const ws_chart *chart, bool overlay) {
    for (int s = 0; s < chart->series.count; s++) {
        const ws_series *series = &chart->series.items[s];
        double least_gap = !overlay ? 0 : series->marker == WS_STAR ? 12 : 9;
        if (!series->points_only) draw_curve(page, plot, chart, series);
        ws_xy last = {INFINITY, INFINITY};
        for (int k = series->first; k < series->end && series->marker; k++) {
            ws_xy at = place_of(plot, chart, k);
            bool crowded = hypot(at.x - last.x, at.y - last.y) < least_gap && k + 1 < series->end;
            if (crowded || !is_near(at, plot->area, 2)) continue;
            draw_marker(page, at, series, overlay);
            last = at;
        }
    }
}

int ws_legend_entry_width(const ws_series *series) {
    return *series->label.text ? SAMPLE_WIDTH + 20 + ws_text_width(WS_TICK_SIZE, series->label.text) : 0;
}

int ws_draw_legend_entry(ws_page *page, int x, int y, const ws_series *series, bool rimmed) {
    if (!*series->label.text) return 0;
    if (!series->points_only) {
        cairo_save(page->cairo);
        use_pen(page, series);
        cairo_move_to(page->cairo, x, y + 0.5);
        cairo_line_to(page->cairo, x + SAMPLE_WIDTH, y + 0.5);
        cairo_stroke(page->cairo);
        cairo_restore(page->cairo);
    }
    draw_marker(page, (ws_xy){x + SAMPLE_WIDTH / 2.0, y + 0.5}, series, rimmed);
    int start = x + SAMPLE_WIDTH + 6;
    ws_draw_text(page, start, y, (ws_text_style){WS_TICK_SIZE, .room = page->width - start},
                 series->label.text);
    return ws_legend_entry_width(series);
}

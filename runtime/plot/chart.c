#include "runtime/plot/drawing/drawing.h"

#include <math.h>

enum { SAMPLE_WIDTH = 26, ROW_HEIGHT = 20 };
static const double line_width = 1.5, dash_length = 7;

static void fit(ws_plot_axis *axis, const ws_chart *chart, bool across) {
    if (axis->from != axis->to) return;
    double low = INFINITY, high = -INFINITY;
    bool has_markers = false;
    for (const ws_series *series = chart->series; series < chart->series + chart->series_count; series++) {
        has_markers |= series->marker != WS_NO_MARKER;
        for (size_t k = 0; k < series->count; k++) {
            double value = across ? series->x[k] : series->y[k];
            if (axis->logarithmic) value = log10(value);
            if (!isfinite(value)) continue;
            low = fmin(low, value);
            high = fmax(high, value);
        }
    }
    if (low > high) low = high = 0;
    double margin = across && !has_markers ? 0 : 0.05 * (high - low);
    if (high - low <= 1e-9 * fabs(high)) margin = high != 0 && !axis->logarithmic ? 0.1 * fabs(high) : 1;
    axis->from = axis->logarithmic ? pow(10, low - margin) : low - margin;
    axis->to = axis->logarithmic ? pow(10, high + margin) : high + margin;
}

/* `travelled` carries the pattern of dashes from one piece of a curve to the next. */
static void draw_segment(ws_canvas *canvas, const ws_series *series, const double from[2], const double to[2],
                         double *travelled) {
    double dx = to[0] - from[0], dy = to[1] - from[1], length = hypot(dx, dy);
    if (!series->dashed || !(length < 1e4)) {
        ws_draw_line(canvas, from[0], from[1], to[0], to[1], line_width, series->colour);
        return;
    }
    int steps = (int)ceil(length);
    for (int k = 0; k < steps; k++) {
        *travelled += length / steps;
        if (fmod(*travelled, 2 * dash_length) < dash_length)
            ws_draw_line(canvas, from[0] + dx * k / steps, from[1] + dy * k / steps,
                         from[0] + dx * (k + 1) / steps, from[1] + dy * (k + 1) / steps, line_width,
                         series->colour);
    }
}

static void draw_marker(ws_canvas *canvas, double x, double y, const ws_series *series, bool rimmed) {
    bool star = series->marker == WS_STAR;
    double radius = star ? 7 : rimmed ? 3 : 4;
    if (rimmed) ws_draw_marker(canvas, x, y, series->marker, radius + (star ? 2.5 : 1.6), WS_BLACK);
    ws_draw_marker(canvas, x, y, series->marker, radius, series->colour);
}

static void draw_series(ws_canvas *canvas, const ws_plot *plot, const ws_series *series, bool overlay) {
    ws_rectangle area = plot->area, outer = canvas->clip;
    double last[2] = {NAN, NAN}, travelled = 0;
    canvas->clip = area;
    for (size_t k = 0; k < series->count && !series->points_only; k++) {
        double at[2] = {ws_plot_x(plot, series->x[k]), ws_plot_y(plot, series->y[k])};
        draw_segment(canvas, series, last, at, &travelled);
        last[0] = at[0];
        last[1] = at[1];
    }
    canvas->clip = outer; /* a marker on the edge shows whole */
    last[0] = last[1] = INFINITY;
    double least_gap = !overlay ? 0 : series->marker == WS_STAR ? 12 : 9;
    for (size_t k = 0; k < series->count && series->marker; k++) {
        double x = ws_plot_x(plot, series->x[k]), y = ws_plot_y(plot, series->y[k]);
        bool inside = x > area.left - 2 && x < area.left + area.width + 2 && y > area.top - 2 &&
                      y < area.top + area.height + 2;
        if (!inside || (hypot(x - last[0], y - last[1]) < least_gap && k + 1 < series->count)) continue;
        draw_marker(canvas, x, y, series, overlay);
        last[0] = x;
        last[1] = y;
    }
}

void ws_series_overlay(ws_canvas *canvas, const ws_plot *plot, const ws_series *series) {
    draw_series(canvas, plot, series, true);
}

int ws_legend_entry_width(const ws_series *series) {
    return series->label ? SAMPLE_WIDTH + 16 + ws_text_width(WS_TICK_SIZE, series->label) : 0;
}

int ws_draw_legend_entry(ws_canvas *canvas, int x, int y, const ws_series *series, bool rimmed) {
    if (!series->label) return 0;
    if (!series->points_only)
        draw_segment(canvas, series, (double[]){x, y + 0.5}, (double[]){x + SAMPLE_WIDTH, y + 0.5},
                     &(double){0});
    draw_marker(canvas, x + SAMPLE_WIDTH / 2.0, y + 0.5, series, rimmed);
    ws_draw_text(canvas, x + SAMPLE_WIDTH + 6, y, (ws_text_style){WS_TICK_SIZE, 0, false}, series->label);
    return ws_legend_entry_width(series);
}

static size_t points_under(const ws_plot *plot, const ws_chart *chart, ws_rectangle box) {
    size_t count = 0;
    for (const ws_series *series = chart->series; series < chart->series + chart->series_count; series++)
        for (size_t k = 0; k < series->count; k++) {
            double x = ws_plot_x(plot, series->x[k]) - box.left, y = ws_plot_y(plot, series->y[k]) - box.top;
            count += x > -8 && x < box.width + 8 && y > -8 && y < box.height + 8;
        }
    return count;
}

/* In the corner where it hides the fewest points. */
static void draw_legend(ws_canvas *canvas, const ws_plot *plot, const ws_chart *chart) {
    enum { INSET = 10, PADDING = 6 };
    ws_rectangle box = {0, 0, 0, 2 * PADDING}, best = box, area = plot->area;
    for (int k = 0; k < chart->series_count; k++) {
        box.width = (int)fmax(box.width, ws_legend_entry_width(&chart->series[k]) + PADDING);
        box.height += chart->series[k].label ? ROW_HEIGHT : 0;
    }
    if (box.height == 2 * PADDING) return;
    size_t fewest = SIZE_MAX;
    for (int corner = 0; corner < 4; corner++) {
        box.left = area.left + (corner & 1 ? INSET : area.width - box.width - INSET);
        box.top = area.top + (corner & 2 ? area.height - box.height - INSET : INSET);
        size_t hidden = points_under(plot, chart, box);
        if (hidden >= fewest) continue;
        fewest = hidden;
        best = box;
    }
    ws_draw_box(canvas, best, WS_WHITE);
    ws_draw_outline(canvas, best, WS_GREY);
    for (int k = 0, y = best.top + PADDING + ROW_HEIGHT / 2; k < chart->series_count; k++)
        if (ws_draw_legend_entry(canvas, best.left + PADDING, y, &chart->series[k], false)) y += ROW_HEIGHT;
}

void ws_chart_draw(ws_canvas *canvas, ws_rectangle area, const ws_chart *chart) {
    ws_plot plot = {area, chart->x, chart->y};
    fit(&plot.x, chart, true);
    fit(&plot.y, chart, false);
    ws_draw_grid(canvas, &plot);
    for (int k = 0; k < chart->series_count; k++) draw_series(canvas, &plot, &chart->series[k], false);
    draw_legend(canvas, &plot, chart);
    ws_draw_axes(canvas, &plot, chart->title);
}

bool ws_charts_save(const char *path, const ws_chart *charts, int count, ws_error *error) {
    ws_rectangle area = {WS_LEFT_MARGIN + 6, WS_TOP_MARGIN + 6, 820, count == 1 ? 500 : 260};
    int pitch = WS_TOP_MARGIN + area.height + WS_BOTTOM_MARGIN;
    ws_canvas canvas;
    if (!ws_canvas_create(&canvas, area.left + area.width + 36, count * pitch + 12, WS_SEQUENTIAL, error))
        return false;
    for (int k = 0; k < count; k++, area.top += pitch) ws_chart_draw(&canvas, area, &charts[k]);
    bool ok = ws_canvas_save_png(&canvas, path, error);
    ws_canvas_free(&canvas);
    return ok;
}

#include "runtime/plot/drawing/drawing.h"

enum { SAMPLE_WIDTH = 26, ROW_HEIGHT = 20 };
static const double line_width = 1.5, dash_length = 7;

void ws_add_series(ws_chart *chart, ws_series series) {
    series.first = series.end = chart->points.count;
    WS_APPEND(&chart->series, series);
    chart->points.failed |= chart->series.failed;
}

void ws_add_point(ws_chart *chart, double x, double y) {
    WS_APPEND(&chart->points, (ws_xy){x, y});
    if (!chart->points.failed) chart->series.items[chart->series.count - 1].end++;
}

void ws_chart_free(ws_chart *chart) {
    free(chart->series.items);
    free(chart->points.items);
}

static void fit(ws_plot_axis *axis, const ws_chart *chart, bool across) {
    if (axis->from != axis->to) return;
    double low = INFINITY, high = -INFINITY;
    bool has_markers = false;
    for (int k = 0; k < chart->series.count; k++)
        has_markers |= chart->series.items[k].marker != WS_NO_MARKER;
    for (int k = 0; k < chart->points.count; k++) {
        double value = across ? chart->points.items[k].x : chart->points.items[k].y;
        if (axis->logarithmic) value = log10(value);
        if (!isfinite(value)) continue;
        low = fmin(low, value);
        high = fmax(high, value);
    }
    if (low > high) low = high = 0;
    double margin = across && !has_markers ? 0 : 0.05 * (high - low);
    if (high - low <= 1e-9 * fabs(high)) margin = high != 0 && !axis->logarithmic ? 0.1 * fabs(high) : 1;
    axis->from = axis->logarithmic ? pow(10, low - margin) : low - margin;
    axis->to = axis->logarithmic ? pow(10, high + margin) : high + margin;
}

/* `travelled` carries the pattern of dashes from one piece of a curve to the next. */
static void draw_segment(ws_canvas *canvas, const ws_series *series, ws_xy from, ws_xy to,
                         double *travelled) {
    double dx = to.x - from.x, dy = to.y - from.y, length = hypot(dx, dy);
    if (!series->dashed || !(length < 1e4)) {
        ws_draw_line(canvas, from.x, from.y, to.x, to.y, line_width, series->colour);
        return;
    }
    int steps = (int)ceil(length);
    for (int k = 0; k < steps; k++) {
        *travelled += length / steps;
        if (fmod(*travelled, 2 * dash_length) < dash_length)
            ws_draw_line(canvas, from.x + dx * k / steps, from.y + dy * k / steps,
                         from.x + dx * (k + 1) / steps, from.y + dy * (k + 1) / steps, line_width,
                         series->colour);
    }
}

static void draw_marker(ws_canvas *canvas, double x, double y, const ws_series *series, bool rimmed) {
    bool star = series->marker == WS_STAR;
    double radius = star ? 7 : rimmed ? 3 : 4;
    if (rimmed) ws_draw_marker(canvas, x, y, series->marker, radius + (star ? 2.5 : 1.6), WS_BLACK);
    ws_draw_marker(canvas, x, y, series->marker, radius, series->colour);
}

static ws_xy pixel_of(const ws_plot *plot, const ws_chart *chart, int point) {
    return (ws_xy){ws_plot_x(plot, chart->points.items[point].x),
                   ws_plot_y(plot, chart->points.items[point].y)};
}

static bool is_near(ws_xy at, ws_rectangle box, int margin) {
    double x = at.x - box.left, y = at.y - box.top;
    return x > -margin && x < box.width + margin && y > -margin && y < box.height + margin;
}

void ws_draw_series(ws_canvas *canvas, const ws_plot *plot, const ws_chart *chart, bool overlay) {
    for (int s = 0; s < chart->series.count; s++) {
        const ws_series *series = &chart->series.items[s];
        ws_rectangle outer = canvas->clip;
        double travelled = 0, least_gap = !overlay ? 0 : series->marker == WS_STAR ? 12 : 9;
        canvas->clip = plot->area;
        for (int k = series->first + 1; k < series->end && !series->points_only; k++)
            draw_segment(canvas, series, pixel_of(plot, chart, k - 1), pixel_of(plot, chart, k), &travelled);
        canvas->clip = outer; /* a marker on the edge shows whole */
        ws_xy last = {INFINITY, INFINITY};
        for (int k = series->first; k < series->end && series->marker; k++) {
            ws_xy at = pixel_of(plot, chart, k);
            bool crowded = hypot(at.x - last.x, at.y - last.y) < least_gap && k + 1 < series->end;
            if (crowded || !is_near(at, plot->area, 2)) continue;
            draw_marker(canvas, at.x, at.y, series, overlay);
            last = at;
        }
    }
}

int ws_legend_entry_width(const ws_series *series) {
    return *series->label.text ? SAMPLE_WIDTH + 16 + ws_text_width(WS_TICK_SIZE, series->label.text) : 0;
}

int ws_draw_legend_entry(ws_canvas *canvas, int x, int y, const ws_series *series, bool rimmed) {
    if (!*series->label.text) return 0;
    if (!series->points_only)
        draw_segment(canvas, series, (ws_xy){x, y + 0.5}, (ws_xy){x + SAMPLE_WIDTH, y + 0.5}, &(double){0});
    draw_marker(canvas, x + SAMPLE_WIDTH / 2.0, y + 0.5, series, rimmed);
    ws_draw_text(canvas, x + SAMPLE_WIDTH + 6, y, (ws_text_style){WS_TICK_SIZE, 0, false},
                 series->label.text);
    return ws_legend_entry_width(series);
}

/* In the corner where it hides the fewest points. */
static void draw_legend(ws_canvas *canvas, const ws_plot *plot, const ws_chart *chart) {
    enum { INSET = 10, PADDING = 6 };
    ws_rectangle box = {0, 0, 0, 2 * PADDING}, best = box, area = plot->area;
    for (int k = 0; k < chart->series.count; k++) {
        box.width = (int)fmax(box.width, ws_legend_entry_width(&chart->series.items[k]) + PADDING);
        box.height += *chart->series.items[k].label.text ? ROW_HEIGHT : 0;
    }
    if (box.height == 2 * PADDING) return;
    int fewest = INT_MAX;
    for (int corner = 0; corner < 4; corner++) {
        box.left = area.left + (corner & 1 ? INSET : area.width - box.width - INSET);
        box.top = area.top + (corner & 2 ? area.height - box.height - INSET : INSET);
        int hidden = 0;
        for (int k = 0; k < chart->points.count; k++) hidden += is_near(pixel_of(plot, chart, k), box, 8);
        if (hidden >= fewest) continue;
        fewest = hidden;
        best = box;
    }
    ws_draw_box(canvas, best, WS_WHITE);
    ws_draw_outline(canvas, best, WS_GREY);
    for (int k = 0, y = best.top + PADDING + ROW_HEIGHT / 2; k < chart->series.count; k++)
        if (ws_draw_legend_entry(canvas, best.left + PADDING, y, &chart->series.items[k], false))
            y += ROW_HEIGHT;
}

bool ws_chart_draw(ws_canvas *canvas, ws_rectangle area, const ws_chart *chart, ws_error *error) {
    ws_plot plot = {area, chart->x, chart->y};
    fit(&plot.x, chart, true);
    fit(&plot.y, chart, false);
    ws_draw_grid(canvas, &plot);
    ws_draw_series(canvas, &plot, chart, false);
    draw_legend(canvas, &plot, chart);
    ws_draw_axes(canvas, &plot, chart->title.text);
    return !chart->points.failed || ws_out_of_memory(error);
}

bool ws_charts_save(const char *path, ws_chart *charts, int count, ws_error *error) {
    ws_rectangle area = {WS_LEFT_MARGIN + 6, WS_TOP_MARGIN + 6, 820, count == 1 ? 500 : 260};
    int pitch = WS_TOP_MARGIN + area.height + WS_BOTTOM_MARGIN;
    ws_auto_canvas canvas = {0};
    bool ok =
        ws_canvas_create(&canvas, area.left + area.width + 36, count * pitch + 12, WS_SEQUENTIAL, error);
    for (int k = 0; k < count; k++, area.top += pitch) {
        ok = ok && ws_chart_draw(&canvas, area, &charts[k], error);
        ws_chart_free(&charts[k]);
    }
    return ok && ws_canvas_save_png(&canvas, path, error);
}

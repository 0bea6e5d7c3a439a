#include "runtime/plot/drawing/drawing.h"

enum { ROW_HEIGHT = 20, RIGHT_MARGIN = 24, EDGE = 4 };

ws_series ws_nth_series(int n, ws_caption label, bool has_markers) {
    /* Past the first round of colours, the patterns shift against them. */
    return (ws_series){label, (ws_colour)(n % WS_BLACK),
                       has_markers ? (ws_marker)(WS_DOT + n % (WS_STAR - WS_DOT)) : WS_NO_MARKER,
                       .dash = (n + n / WS_BLACK) % WS_DASHES};
}

void ws_add_series(ws_chart *chart, ws_series series) {
    series.first = series.end = chart->points.count;
    WS_APPEND(&chart->series, series);
    chart->points.failed |= chart->series.failed;
}

void ws_add_point(ws_chart *chart, double x, double y) {
    WS_APPEND(&chart->points, (ws_xy){x, y});
    if (!chart->points.failed) chart->series.items[chart->series.count - 1].end++;
}

void ws_add_label(ws_chart *chart, ws_chart_label label) {
    WS_APPEND(&chart->labels, label);
    chart->points.failed |= chart->labels.failed;
}

void ws_chart_free(ws_chart *chart) {
    free(chart->labels.items);
    free(chart->series.items);
    free(chart->points.items);
    *chart = (ws_chart){0};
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
    double margin = across && !has_markers ? 0 : (chart->labels.count ? 0.1 : 0.05) * (high - low);
    if (high - low <= 1e-9 * fabs(high)) margin = high != 0 && !axis->logarithmic ? 0.1 * fabs(high) : 1;
    axis->from = axis->logarithmic ? pow(10, low - margin) : low - margin;
    axis->to = axis->logarithmic ? pow(10, high + margin) : high + margin;
}

static void draw_labels(ws_page *page, const ws_plot *plot, const ws_chart *chart) {
    uint32_t palette[WS_PALETTE_SIZE];
    ws_make_palette(WS_SEQUENTIAL, palette);
    for (int k = 0; k < chart->labels.count; k++) {
        const ws_chart_label *label = &chart->labels.items[k];
        double x = ws_plot_x(plot, label->at.x), y = ws_plot_y(plot, label->at.y);
        if (!(x > 0 && x < page->width && y > 0 && y < page->height)) continue;
        int width = ws_text_width(WS_TICK_SIZE, label->text.text) + 8;
        ws_text_style style = {WS_TICK_SIZE, 0.5, .white = label->is_shaded && label->shade < 0.6};
        if (label->is_shaded)
            ws_draw_box(page, (ws_rectangle){(int)x - width / 2, (int)y - 9, width, 18},
                        palette[ws_map_level((float)label->shade)]);
        ws_draw_text(page, (int)x, (int)y - (label->is_shaded ? 0 : 16), style, label->text.text);
    }
}

bool ws_chart_draw(ws_page *page, ws_rectangle area, const ws_chart *chart, ws_error *error) {
    ws_plot plot = {area, chart->x, chart->y};
    fit(&plot.x, chart, true);
    fit(&plot.y, chart, false);
    ws_draw_grid(page, &plot);
    ws_draw_series(page, &plot, chart, false);
    draw_labels(page, &plot, chart);
    ws_draw_axes(page, &plot, chart->title.text);
    return !chart->points.failed || ws_out_of_memory(error);
}

static bool same_entry(const ws_series *a, const ws_series *b) {
    return strcmp(a->label.text, b->label.text) == 0 && a->colour == b->colour && a->marker == b->marker &&
           a->dash == b->dash;
}

static bool is_listed_before(const ws_chart *charts, int count, const ws_series *series) {
    for (const ws_chart *chart = charts; chart < charts + count; chart++)
        for (int k = 0; k < chart->series.count; k++)
            if (same_entry(&chart->series.items[k], series)) return true;
    return false;
}

/* One legend serves all the charts. It lies below them, where it hides nothing. Gives its height; with no
 * page it only measures. */
static int draw_legend(ws_page *page, int width, int top, const ws_chart *charts, int count) {
    int left = width > 600 ? WS_LEFT_MARGIN : 3 * EDGE, x = width, rows = 0;
    for (int n = 0; n < count; n++)
        for (int k = 0; k < charts[n].series.count; k++) {
            const ws_series *series = &charts[n].series.items[k];
            int length = ws_legend_entry_width(series);
            if (!length || is_listed_before(charts, n, series)) continue;
            if (x + length > width + 10) x = left, rows++;
            if (page) ws_draw_legend_entry(page, x, top + rows * ROW_HEIGHT - ROW_HEIGHT / 2, series, false);
            x += length;
        }
    return rows * ROW_HEIGHT;
}

/* Of a page whose charts have areas of that size. */
static int height_for(const ws_chart *charts, int count, int width, int height) {
    return count * (WS_TOP_MARGIN + height + WS_BOTTOM_MARGIN) + 2 * EDGE +
           draw_legend(NULL, width, 0, charts, count);
}

bool ws_charts_save(const char *path, ws_chart *charts, int count, ws_error *error) {
    enum { WIDTH = 930, LEAST_WIDTH = 380 };
    ws_page_request request = {WIDTH, height_for(charts, count, WIDTH, count == 1 ? 500 : 260), LEAST_WIDTH,
                               height_for(charts, count, LEAST_WIDTH, count == 1 ? 150 : 110)};
    ws_auto_page page = {0};
    bool ok = ws_page_open(&page, charts->options, request, error);
    ws_rectangle area = {WS_LEFT_MARGIN, EDGE + WS_TOP_MARGIN, page.width - WS_LEFT_MARGIN - RIGHT_MARGIN,
                         ws_max((page.height - height_for(charts, count, page.width, 0)) / count, 1)};
    for (int k = 0; k < count; k++, area.top += WS_TOP_MARGIN + area.height + WS_BOTTOM_MARGIN)
        ok = ok && ws_chart_draw(&page, area, &charts[k], error);
    if (ok) draw_legend(&page, page.width, area.top - WS_TOP_MARGIN, charts, count);
    for (int k = 0; k < count; k++) ws_chart_free(&charts[k]);
    return ok && ws_page_save(&page, path, error);
}

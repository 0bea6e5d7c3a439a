#include "runtime/plot/drawing/drawing.h"

#include <stdarg.h>
#include <stdlib.h>

ws_caption ws_caption_format(const char *format, ...) {
    ws_caption caption;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(caption.text, sizeof caption.text, format, arguments);
    va_end(arguments);
    return caption;
}

ws_caption ws_caption_with_unit(const char *name, const char *unit) {
    if (!unit || !*unit) return ws_caption_format("%s", name);
    ws_caption caption = ws_caption_format("%.60s (%.40s)", name, unit);
    for (char *c = caption.text; (c = strchr(c, '^')); c++) /* m^3 and m³ are equally long */
        if (c[1] == '2' || c[1] == '3') {
            c[0] = '\xc2';
            c[1] = c[1] == '2' ? '\xb2' : '\xb3';
        }
    return caption;
}

static ws_caption rounded(double value, int digits) {
    double near = strtod(ws_caption_format("%.*g", digits, value).text, NULL);
    ws_caption caption = ws_caption_format("%s", ws_number(near + 0.0, false).text);
    char *exponent = strchr(caption.text, 'e');
    if (exponent) snprintf(exponent, 8, "e%d", (int)strtol(exponent + 1, NULL, 10) % 1000);
    return caption;
}

ws_caption ws_caption_number(double value) { return rounded(value, 4); }

static double share_of(const ws_plot_axis *axis, double value) {
    if (axis->logarithmic) return log(value / axis->from) / log(axis->to / axis->from);
    return (value - axis->from) / (axis->to - axis->from);
}

double ws_plot_x(const ws_plot *plot, double value) {
    return plot->area.left + share_of(&plot->x, value) * plot->area.width;
}

double ws_plot_y(const ws_plot *plot, double value) {
    return plot->area.top + (1 - share_of(&plot->y, value)) * plot->area.height;
}

enum { MOST_TICKS = 32 };
typedef struct {
    int count;
    double values[MOST_TICKS];
} ticks;

static void add_tick(ticks *list, double value, double low, double high) {
    double slack = 1e-9 * fmin(high - low, fabs(value));
    if (list->count < MOST_TICKS && value >= low - slack && value <= high + slack)
        list->values[list->count++] = value;
}

/* Round values, at least `gap` apart on an axis of that length. */
static ticks ticks_of(const ws_plot_axis *axis, int length, int gap) {
    double low = fmin(axis->from, axis->to), high = fmax(axis->from, axis->to);
    double most = fmax((double)length / gap, 2.5);
    ticks list = {0};
    if (!(high > low) || !isfinite(high - low)) return list;
    if (axis->logarithmic && low > 0 && high > 3 * low) {
        double decades = log10(high) - log10(low);
        int stride = (int)ceil(decades / most), first = (int)floor(log10(low) / stride) * stride;
        for (int power = first; power <= (int)ceil(log10(high)); power += stride)
            for (int lead = 1; lead <= (3 * decades <= most || decades < 2 ? 5 : 1);
                 lead += lead == 1 ? 1 : 3)
                add_tick(&list, lead * pow(10, power), low, high);
        return list;
    }
    double least = (high - low) / most, power = pow(10, floor(log10(least))), lead = least / power;
    double step = power * (lead <= 1 ? 1 : lead <= 2 ? 2 : lead <= 5 ? 5 : 10);
    if (axis->whole) step = fmax(step, 1);
    for (int k = 0; k < MOST_TICKS; k++) add_tick(&list, (floor(low / step) + k) * step, low, high);
    return list;
}

static ticks x_ticks(const ws_plot *plot) { return ticks_of(&plot->x, plot->area.width, 56); }
static ticks y_ticks(const ws_plot *plot) { return ticks_of(&plot->y, plot->area.height, 34); }

static int within(double at, int first, int length) {
    return (int)fmin(fmax(floor(at), first - 1), first + length);
}

void ws_draw_grid(ws_page *page, const ws_plot *plot) {
    ws_rectangle area = plot->area;
    ticks across = x_ticks(plot), upward = y_ticks(plot);
    for (int k = 0; k < across.count; k++) {
        int x = within(ws_plot_x(plot, across.values[k]), area.left, area.width);
        ws_draw_box(page, (ws_rectangle){x, area.top, 1, area.height}, ws_rgb_of(WS_PALE));
    }
    for (int k = 0; k < upward.count; k++) {
        int y = within(ws_plot_y(plot, upward.values[k]), area.top, area.height);
        ws_draw_box(page, (ws_rectangle){area.left, y, area.width, 1}, ws_rgb_of(WS_PALE));
    }
}

/* `side` is -1 for the left of the area and 1 for its right. */
static void draw_y_axis(ws_page *page, const ws_plot *plot, int side, int room) {
    ws_rectangle area = plot->area;
    ticks list = y_ticks(plot);
    int edge = side < 0 ? area.left - 1 : area.left + area.width, widest = 0;
    for (int k = 0; k < list.count; k++) {
        int y = within(ws_plot_y(plot, list.values[k]), area.top, area.height);
        ws_caption label = rounded(list.values[k], 9);
        widest = (int)fmax(widest, ws_text_width(WS_TICK_SIZE, label.text));
        ws_draw_box(page, (ws_rectangle){side < 0 ? edge - 4 : edge, y, 5, 1}, ws_rgb_of(WS_BLACK));
        ws_draw_text(page, edge + 8 * side, y, (ws_text_style){.size = WS_TICK_SIZE, side < 0}, label.text);
    }
    ws_draw_text(page, edge + side * (int)fmin(widest + 24, room - 10), area.top + area.height / 2,
                 (ws_text_style){.size = WS_LABEL_SIZE, 0.5, area.height + 2 * WS_TOP_MARGIN, .upward = true},
                 plot->y.label.text);
}

void ws_draw_axes(ws_page *page, const ws_plot *plot, const char *title) {
    ws_rectangle area = plot->area;
    int bottom = area.top + area.height, middle = area.left + area.width / 2;
    ws_draw_outline(page, area);
    ticks list = x_ticks(plot);
    for (int k = 0; k < list.count; k++) {
        int x = within(ws_plot_x(plot, list.values[k]), area.left, area.width);
        ws_draw_box(page, (ws_rectangle){x, bottom, 1, 5}, ws_rgb_of(WS_BLACK));
        ws_draw_text(page, x, bottom + 15, (ws_text_style){.size = WS_TICK_SIZE, 0.5},
                     rounded(list.values[k], 9).text);
    }
    ws_draw_text(page, middle, bottom + 36, (ws_text_style){.size = WS_LABEL_SIZE, 0.5, area.width + 40},
                 plot->x.label.text);
    draw_y_axis(page, plot, -1, WS_LEFT_MARGIN);
    ws_draw_text(page, middle, area.top - 16, (ws_text_style){.size = WS_LABEL_SIZE, 0.5, area.width + 40},
                 title);
}

void ws_draw_colour_bar(ws_page *page, ws_rectangle area, const ws_plot_axis *values) {
    enum { GAP = 16, WIDTH = 14 };
    ws_plot bar = {.area = {area.left + area.width + GAP, area.top, WIDTH, area.height}, .y = *values};
    uint32_t palette[WS_PALETTE_SIZE];
    ws_make_palette(page->map, palette);
    ws_image image = ws_begin_image(page, bar.area);
    for (int y = 0; y < image.height; y++)
        for (int x = 0; x < image.width; x++)
            image.pixels[y * image.stride + x] =
                palette[ws_map_level(1 - ((float)y + 0.5f) / (float)image.height)];
    ws_end_image(page, &image);
    ws_draw_outline(page, bar.area);
    draw_y_axis(page, &bar, 1, WS_BAR_MARGIN - GAP - WIDTH);
}

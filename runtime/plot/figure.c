#include "runtime/plot/drawing/drawing.h"

#include <math.h>

enum { HEADLINE = 36, EDGE = 6, WIDEST_AREA = 860 };

static void range_of(const double *values, size_t count, double *low, double *high) {
    *low = INFINITY;
    *high = -INFINITY;
    for (size_t k = 0; k < count; k++) {
        if (!isfinite(values[k])) continue;
        if (values[k] < *low) *low = values[k];
        if (values[k] > *high) *high = values[k];
    }
    if (*low > *high) *low = *high = 0;
}

/* The magnitude that the given fraction of the values exceed, to within a few percent. */
static double magnitude_exceeded_by(const double *values, size_t count, double peak, double share) {
    enum { BINS = 256, PER_OCTAVE = 16, STRIDE = 7 };
    size_t counts[BINS] = {0}, above = 0;
    for (size_t k = 0; k < count; k += STRIDE) {
        double bin = -PER_OCTAVE * log2(fabs(values[k]) / peak);
        if (bin >= 0 && bin < BINS) counts[(int)bin]++;
    }
    int bin = 0;
    while (bin < BINS && (double)((above += counts[bin]) * STRIDE) < share * (double)count) bin++;
    return peak * exp2(-(double)bin / PER_OCTAVE);
}

void ws_view_limits(const ws_picture_view *view, ws_figure_style style, double *low, double *high) {
    size_t count = (size_t)view->columns * (size_t)(view->rows ? view->rows : 1);
    range_of(view->values + (view->rows ? 0 : count), count, low, high);
    double peak = fmax(fabs(*low), fabs(*high));
    bool both_signs = fmin(-*low, *high) > 0.02 * peak;
    if (style == WS_AS_MODEL || !view->rows || !(both_signs || peak == 0 || style == WS_AS_GATHER)) return;
    if (peak > 0)
        peak = style == WS_AS_GATHER
                   ? fmax(magnitude_exceeded_by(view->values, count, peak, 0.015), peak / 300)
                   : fmax(magnitude_exceeded_by(view->values, count, peak, 0.002), peak / 10);
    *low = -peak;
    *high = peak;
}

void ws_share_limits(ws_panel *panels, int count, ws_figure_style style) {
    double low = INFINITY, high = -INFINITY;
    bool centred = false;
    for (int k = 0; k < count; k++) {
        double own_low, own_high;
        ws_view_limits(&panels[k].view, style, &own_low, &own_high);
        centred |= own_high > 0 && own_low == -own_high;
        low = fmin(low, own_low);
        high = fmax(high, own_high);
    }
    for (int k = 0; k < count; k++) {
        panels[k].low = centred ? -fmax(-low, high) : low;
        panels[k].high = centred ? fmax(-low, high) : high;
    }
}

/* Where a pixel's centre falls among the cells. */
typedef struct {
    int low, high;
    double share;
} interpolation;

static interpolation interpolation_at(int pixel, int pixels, int cells, bool smooth) {
    double at = fmin(fmax((pixel + 0.5) * cells / pixels - 0.5, 0), cells - 1);
    int low = (int)(smooth ? at : at + 0.5);
    return (interpolation){low, smooth && low + 1 < cells ? low + 1 : low, smooth ? at - low : 0};
}

static void paint(ws_canvas *canvas, ws_rectangle area, const ws_picture_view *view, ws_figure_style style,
                  const ws_plot_axis *colours) {
    interpolation columns[WIDEST_AREA] = {{0}};
    for (int x = 0; x < area.width; x++)
        columns[x] = interpolation_at(x, area.width, view->columns, style == WS_AS_FIELD);
    double gain = 1 / (colours->to - colours->from);
    for (int y = 0; y < area.height; y++) {
        interpolation row = interpolation_at(y, area.height, view->rows, style != WS_AS_MODEL);
        uint8_t *pixels = canvas->pixels + (area.top + y) * canvas->width + area.left;
        for (int x = 0; x < area.width; x++) {
            const double *left = view->values + columns[x].low * view->rows;
            const double *right = view->values + columns[x].high * view->rows;
            double upper = left[row.low] + columns[x].share * (right[row.low] - left[row.low]);
            double lower = left[row.high] + columns[x].share * (right[row.high] - left[row.high]);
            pixels[x] = ws_map_pixel((float)((upper + row.share * (lower - upper) - colours->from) * gain));
        }
    }
}

static ws_plot_axis limits_of(const ws_panel *panel, ws_figure_style style) {
    ws_plot_axis limits = {.from = panel->low, .to = panel->high, .label = panel->quantity};
    if (limits.from == limits.to) ws_view_limits(&panel->view, style, &limits.from, &limits.to);
    return limits;
}

static void draw_curve(ws_canvas *canvas, ws_rectangle area, const ws_panel *panel) {
    const ws_picture_view *view = &panel->view;
    ws_series curve = {.x = view->values,
                       .y = view->values + view->columns,
                       .count = (size_t)view->columns,
                       .marker = view->columns < 3 ? WS_DOT : WS_NO_MARKER};
    ws_chart chart = {panel->title.text,
                      view->across,
                      {.from = panel->low, .to = panel->high, .label = panel->quantity},
                      &curve,
                      1};
    ws_chart_draw(canvas, area, &chart);
    /* Overlays have no height here, and stand on the axis. */
    ws_plot axis = {{area.left, area.top + area.height, area.width, 0}, view->across, {.to = 1}};
    for (int k = 0; k < panel->overlay_count; k++) ws_series_overlay(canvas, &axis, &panel->overlays[k]);
}

static void draw_plane(ws_canvas *canvas, ws_rectangle area, const ws_panel *panel, ws_figure_style style) {
    ws_plot_axis colours = limits_of(panel, style);
    if (canvas->map == WS_DIVERGING) {
        colours.to = fmax(fabs(colours.from), fabs(colours.to));
        colours.from = -colours.to;
    }
    if (colours.to - colours.from <= 1e-6 * fabs(colours.to)) {
        double margin = colours.to != 0 ? 0.1 * fabs(colours.to) : 1;
        colours.from -= margin;
        colours.to += margin;
    }
    ws_plot plot = {area, panel->view.across, panel->view.down};
    paint(canvas, area, &panel->view, style, &colours);
    ws_draw_axes(canvas, &plot, panel->title.text);
    ws_draw_colour_bar(canvas, area, &colours);
    for (int k = 0; k < panel->overlay_count; k++) ws_series_overlay(canvas, &plot, &panel->overlays[k]);
}

/* Lengths keep their proportions, unless that would leave a sliver. */
static ws_rectangle area_within(const ws_picture_view *view, int width, int height) {
    if (!view->rows) return (ws_rectangle){0, 0, width, height / 2 + 30};
    if (!view->to_scale) return (ws_rectangle){0, 0, width, height};
    double ratio = fabs((view->across.to - view->across.from) / (view->down.to - view->down.from));
    ratio = fmin(fmax(ratio, 0.4), 4);
    return (ws_rectangle){0, 0, (int)fmin(width, height * ratio), (int)fmin(height, width / ratio)};
}

typedef struct {
    int columns, most_width, most_height; /* of an area */
    int pitch_x, pitch_y;
} layout;

static layout layout_with(const ws_figure *figure, int columns) {
    int rows = (figure->panel_count + columns - 1) / columns;
    layout plan = {.columns = columns,
                   .most_width = columns == 1   ? WIDEST_AREA
                                 : columns == 2 ? 520
                                                : 330,
                   .most_height = rows == 1   ? 600
                                  : rows == 2 ? 380
                                              : 280};
    for (const ws_panel *panel = figure->panels; panel < figure->panels + figure->panel_count; panel++) {
        ws_rectangle area = area_within(&panel->view, plan.most_width, plan.most_height);
        plan.pitch_x =
            (int)fmax(plan.pitch_x, WS_LEFT_MARGIN + area.width + (panel->view.rows ? WS_BAR_MARGIN : 30));
        plan.pitch_y = (int)fmax(plan.pitch_y, WS_TOP_MARGIN + area.height + WS_BOTTOM_MARGIN);
    }
    return plan;
}

/* The number of columns that comes nearest to a screen's proportions. */
static layout choose_layout(const ws_figure *figure) {
    if (figure->columns) return layout_with(figure, figure->columns);
    layout best = {0};
    double least = INFINITY;
    for (int columns = 1; columns <= 3 && columns <= figure->panel_count; columns++) {
        layout plan = layout_with(figure, columns);
        int rows = (figure->panel_count + columns - 1) / columns;
        double cost = fabs(log(columns * plan.pitch_x / (1.5 * rows * plan.pitch_y))) +
                      0.6 * (rows * columns - figure->panel_count);
        if (cost >= least) continue;
        least = cost;
        best = plan;
    }
    return best;
}

static ws_colour_map choose_map(const ws_figure *figure) {
    bool all_zero = true;
    for (int k = 0; k < figure->panel_count && figure->style != WS_AS_MODEL; k++) {
        ws_plot_axis limits = limits_of(&figure->panels[k], figure->style);
        if (limits.to > 0 && limits.from == -limits.to) return WS_DIVERGING;
        all_zero &= limits.from == 0 && limits.to == 0;
    }
    return all_zero && figure->style != WS_AS_MODEL ? WS_DIVERGING : WS_SEQUENTIAL;
}

bool ws_figure_draw(const ws_figure *figure, ws_canvas *canvas, ws_error *error) {
    if (figure->panel_count < 1) return ws_runtime_error(error, "a figure has nothing to show");
    layout plan = choose_layout(figure);
    const ws_panel *first = figure->panels;
    int rows = (figure->panel_count + plan.columns - 1) / plan.columns, legend = 0;
    for (int k = 0; k < first->overlay_count; k++) legend += ws_legend_entry_width(&first->overlays[k]);
    int headline = WS_LEFT_MARGIN + ws_text_width(WS_TITLE_SIZE, figure->title.text) + 30 + legend;
    int width = (int)fmax(plan.columns * plan.pitch_x, headline) + 2 * EDGE;
    int top = first->title.text[0] ? HEADLINE : HEADLINE - WS_TOP_MARGIN / 2;
    if (!ws_canvas_create(canvas, width, top + rows * plan.pitch_y + EDGE, choose_map(figure), error))
        return false;
    ws_draw_text(canvas, EDGE + WS_LEFT_MARGIN, HEADLINE / 2 + 4, (ws_text_style){WS_TITLE_SIZE, 0, false},
                 figure->title.text);
    for (int k = 0, x = width - EDGE - legend; k < first->overlay_count; k++)
        x += ws_draw_legend_entry(canvas, x, HEADLINE / 2 + 4, &first->overlays[k], true);
    for (int k = 0; k < figure->panel_count; k++) {
        const ws_panel *panel = &figure->panels[k];
        ws_rectangle area = area_within(&panel->view, plan.most_width, plan.most_height);
        area.left = EDGE + k % plan.columns * plan.pitch_x + WS_LEFT_MARGIN;
        area.top = top + k / plan.columns * plan.pitch_y + WS_TOP_MARGIN;
        if (panel->view.rows)
            draw_plane(canvas, area, panel, figure->style);
        else
            draw_curve(canvas, area, panel);
    }
    return true;
}

bool ws_figure_save(const ws_figure *figure, const char *path, ws_error *error) {
    ws_canvas canvas = {0};
    bool ok = ws_figure_draw(figure, &canvas, error) && ws_canvas_save_png(&canvas, path, error);
    ws_canvas_free(&canvas);
    return ok;
}

#include "runtime/plot/drawing/drawing.h"

enum { HEADLINE = 36, EDGE = 6 };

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

/* The limits that a figure of that style gives to the panel by itself. */
static ws_plot_axis fitted_limits(const ws_panel *panel, ws_figure_style style) {
    /* The share of the values that are clipped, and the least share of the peak that is not. */
    static const double clipping[][2] = {
        [WS_AS_GATHER] = {0.015, 1.0 / 300}, [WS_AS_FIELD] = {0.002, 0.1}, [WS_AS_KERNEL] = {0.01, 0}};
    size_t count = (size_t)panel->columns * (size_t)ws_max(panel->rows, 1);
    const double *values = panel->values + (panel->rows ? 0 : count);
    double low = INFINITY, high = -INFINITY;
    for (size_t k = 0; k < count; k++) {
        if (isfinite(values[k]) && values[k] < low) low = values[k];
        if (isfinite(values[k]) && values[k] > high) high = values[k];
    }
    if (low > high) low = high = 0;
    double peak = fmax(fabs(low), fabs(high));
    bool centred = style == WS_AS_FIELD ? fmin(-low, high) > 0.02 * peak : style != WS_AS_MODEL;
    if (!centred || !panel->rows || peak == 0) return (ws_plot_axis){low, high, .label = panel->quantity};
    peak = fmax(magnitude_exceeded_by(values, count, peak, clipping[style][0]), peak * clipping[style][1]);
    return (ws_plot_axis){-peak, peak, .label = panel->quantity};
}

void ws_share_limits(ws_figure *figure, int first) {
    double low = INFINITY, high = -INFINITY;
    bool centred = false;
    for (int k = first; k < figure->panel_count && !figure->arena.failed; k++) {
        ws_plot_axis own = fitted_limits(&figure->panels[k], figure->style);
        centred |= own.to > 0 && own.from == -own.to;
        low = fmin(low, own.from);
        high = fmax(high, own.to);
    }
    for (int k = first; k < figure->panel_count; k++) {
        figure->panels[k].low = centred ? -fmax(-low, high) : low;
        figure->panels[k].high = centred ? fmax(-low, high) : high;
    }
}

/* Where a pixel's centre falls among the cells. */
typedef struct {
    int low, high;
    float share;
} interpolation;

static interpolation interpolation_at(int pixel, int pixels, int cells, bool smooth) {
    double at = fmin(fmax((pixel + 0.5) * cells / pixels - 0.5, 0), cells - 1);
    int low = (int)(smooth ? at : at + 0.5);
    return (interpolation){low, smooth && low + 1 < cells ? low + 1 : low, smooth ? (float)(at - low) : 0};
}

static void paint_smooth_row(uint32_t *pixels, int width, const interpolation *columns, const float *shares,
                             const uint32_t *palette) {
    for (int x = 0; x < width; x++) {
        float left = shares[columns[x].low];
        pixels[x] = palette[ws_map_level(left + columns[x].share * (shares[columns[x].high] - left))];
    }
}

/* Each row of pixels is first interpolated down the panel's columns, and then across them. */
static bool paint(ws_page *page, ws_rectangle area, const ws_panel *panel, ws_figure_style style,
                  const ws_plot_axis *colours) {
    uint32_t palette[WS_PALETTE_SIZE];
    ws_make_palette(page->map, palette);
    ws_image image = ws_begin_image(page, area);
    ws_arena arena = {0};
    interpolation *columns = WS_NEW(&arena, interpolation, image.width);
    float *shares = WS_NEW(&arena, float, panel->columns);
    uint32_t *cells = WS_NEW(&arena, uint32_t, panel->columns);
    bool ok = !arena.failed, smooth = style >= WS_AS_FIELD;
    for (int x = 0; ok && x < image.width; x++)
        columns[x] = interpolation_at(x, image.width, panel->columns, smooth);
    double gain = 1 / (colours->to - colours->from);
    for (int y = 0; ok && y < image.height; y++) {
        interpolation row = interpolation_at(y, image.height, panel->rows, style != WS_AS_MODEL);
        const double *values = panel->values;
        for (int k = 0; k < panel->columns; k++, values += panel->rows)
            shares[k] =
                (float)((values[row.low] + row.share * (values[row.high] - values[row.low]) - colours->from) *
                        gain);
        uint32_t *pixels = image.pixels + y * image.stride;
        if (smooth) paint_smooth_row(pixels, image.width, columns, shares, palette);
        for (int k = 0; !smooth && k < panel->columns; k++) cells[k] = palette[ws_map_level(shares[k])];
        for (int x = 0; !smooth && x < image.width; x++) pixels[x] = cells[columns[x].low];
    }
    ws_arena_free(&arena);
    ws_end_image(page, &image);
    return ok;
}

static ws_plot_axis limits_of(const ws_panel *panel, ws_figure_style style) {
    if (panel->low == panel->high) return fitted_limits(panel, style);
    return (ws_plot_axis){panel->low, panel->high, .label = panel->quantity};
}

static bool draw_curve(ws_page *page, ws_rectangle area, const ws_panel *panel, ws_error *error) {
    ws_chart chart = {panel->title, panel->across, .y = {panel->low, panel->high, .label = panel->quantity}};
    ws_add_series(&chart, (ws_series){.marker = panel->columns < 3 ? WS_DOT : WS_NO_MARKER});
    for (int k = 0; k < panel->columns; k++)
        ws_add_point(&chart, panel->values[k], panel->values[panel->columns + k]);
    bool ok = ws_chart_draw(page, area, &chart, error);
    ws_chart_free(&chart);
    /* Overlays have no height here, and stand on the axis. */
    ws_plot axis = {{area.left, area.top + area.height, area.width, 0}, panel->across, {.to = 1}};
    ws_draw_series(page, &axis, &panel->overlay, true);
    return ok;
}

static bool draw_plane(ws_page *page, ws_rectangle area, const ws_panel *panel, ws_figure_style style) {
    ws_plot_axis colours = limits_of(panel, style);
    if (page->map == WS_DIVERGING) {
        colours.to = fmax(fabs(colours.from), fabs(colours.to));
        colours.from = -colours.to;
    }
    if (colours.to - colours.from <= 1e-6 * fabs(colours.to)) {
        double margin = colours.to != 0 ? 0.1 * fabs(colours.to) : 1;
        colours.from -= margin;
        colours.to += margin;
    }
    ws_plot plot = {area, panel->across, panel->down};
    if (!paint(page, area, panel, style, &colours)) return false;
    ws_draw_axes(page, &plot, panel->title.text);
    ws_draw_colour_bar(page, area, &colours);
    ws_draw_series(page, &plot, &panel->overlay, true);
    return true;
}

/* Lengths keep their proportions, unless that would leave a sliver. */
static ws_rectangle area_within(const ws_panel *panel, int width, int height) {
    if (!panel->rows || !panel->to_scale) return (ws_rectangle){0, 0, width, height};
    double ratio = fabs((panel->across.to - panel->across.from) / (panel->down.to - panel->down.from));
    ratio = fmin(fmax(ratio, 0.4), 4);
    return (ws_rectangle){0, 0, (int)fmin(width, height * ratio), (int)fmin(height, width / ratio)};
}

typedef struct {
    int columns, rows, pitch_x, pitch_y;
} layout;

static int margins_across(const ws_panel *panel) {
    return WS_LEFT_MARGIN + (panel->rows ? WS_BAR_MARGIN : 30);
}

static layout layout_with(const ws_figure *figure, int columns) {
    int rows = (figure->panel_count + columns - 1) / columns;
    static const int widths[] = {860, 520, 330}, heights[] = {600, 380, 280};
    int width = widths[ws_min(columns, 3) - 1], height = heights[ws_min(rows, 3) - 1];
    layout plan = {columns, rows, 0, 0};
    for (const ws_panel *panel = figure->panels; panel < figure->panels + figure->panel_count; panel++) {
        ws_rectangle area = area_within(panel, width, panel->rows ? height : height / 2 + 30);
        plan.pitch_x = ws_max(plan.pitch_x, margins_across(panel) + area.width);
        plan.pitch_y = ws_max(plan.pitch_y, WS_TOP_MARGIN + area.height + WS_BOTTOM_MARGIN);
    }
    return plan;
}

/* The number of columns that comes nearest to a screen's proportions. */
static layout choose_layout(const ws_figure *figure) {
    if (figure->columns) return layout_with(figure, figure->columns);
    layout best = layout_with(figure, 1);
    double least = INFINITY;
    for (int columns = 1; columns <= 3 && columns <= figure->panel_count; columns++) {
        layout plan = layout_with(figure, columns);
        double cost = fabs(log(columns * plan.pitch_x / (1.5 * plan.rows * plan.pitch_y))) +
                      0.6 * (plan.rows * columns - figure->panel_count);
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

/* The least page has areas of the same proportions, whose longer side is 170. */
static ws_page_request page_for(const ws_figure *figure, layout plan, int top, int headline) {
    int across = margins_across(figure->panels), down = WS_TOP_MARGIN + WS_BOTTOM_MARGIN;
    double share = fmin(170.0 / ws_max(plan.pitch_x - across, plan.pitch_y - down), 0.9);
    return (ws_page_request){ws_max(plan.columns * plan.pitch_x, headline) + 2 * EDGE,
                             top + plan.rows * plan.pitch_y + EDGE,
                             plan.columns * (across + (int)(share * (plan.pitch_x - across))) + 2 * EDGE,
                             top + plan.rows * (down + (int)(share * (plan.pitch_y - down))) + EDGE};
}

bool ws_figure_draw(const ws_figure *figure, ws_page *page, ws_error *error) {
    if (figure->arena.failed) return ws_out_of_memory(error);
    layout plan = choose_layout(figure);
    const ws_panel *first = figure->panels;
    int legend = 0;
    for (int k = 0; k < first->overlay.series.count; k++)
        legend += ws_legend_entry_width(&first->overlay.series.items[k]);
    int headline = WS_LEFT_MARGIN + ws_text_width(WS_TITLE_SIZE, figure->title.text) + 30 + legend;
    int top = first->title.text[0] ? HEADLINE : HEADLINE - WS_TOP_MARGIN / 2;
    if (!ws_page_open(page, figure->options, page_for(figure, plan, top, headline), error)) return false;
    page->map = choose_map(figure);
    int left = EDGE + (headline < page->width ? WS_LEFT_MARGIN : 0), right = page->width - EDGE - legend;
    ws_draw_text(page, left, HEADLINE / 2 + 4,
                 (ws_text_style){WS_TITLE_SIZE, .room = ws_max(right - left, 30)}, figure->title.text);
    for (int k = 0; k < first->overlay.series.count; k++)
        right += ws_draw_legend_entry(page, right, HEADLINE / 2 + 4, &first->overlay.series.items[k], true);
    plan.pitch_x = (page->width - 2 * EDGE) / plan.columns;
    plan.pitch_y = (page->height - top - EDGE) / plan.rows;
    for (int k = 0; k < figure->panel_count; k++) {
        const ws_panel *panel = &figure->panels[k];
        ws_rectangle area = area_within(panel, ws_max(plan.pitch_x - margins_across(panel), 4),
                                        ws_max(plan.pitch_y - WS_TOP_MARGIN - WS_BOTTOM_MARGIN, 4));
        area.left = EDGE + k % plan.columns * plan.pitch_x + WS_LEFT_MARGIN;
        area.top = top + k / plan.columns * plan.pitch_y + WS_TOP_MARGIN;
        if (panel->overlay.points.failed || (panel->rows && !draw_plane(page, area, panel, figure->style)))
            return ws_out_of_memory(error);
        if (!panel->rows && !draw_curve(page, area, panel, error)) return false;
    }
    return true;
}

bool ws_figure_save(const ws_figure *figure, const char *path, ws_error *error) {
    ws_auto_page page = {0};
    return ws_figure_draw(figure, &page, error) && ws_page_save(&page, path, error);
}

void ws_figure_free(ws_figure *figure) {
    for (int k = 0; k < figure->panel_count; k++) ws_chart_free(&figure->panels[k].overlay);
    ws_arena_free(&figure->arena);
}

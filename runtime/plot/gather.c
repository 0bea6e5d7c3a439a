#include "runtime/plot/plot.h"

#include <math.h>

enum { MOST_OVERLAID = 4, MOST_WIGGLES = 24 };

/* A few traces share an axis of amplitude. More are stacked, each scaled to its own peak. */
static bool save_curves(const char *path, const ws_array *traces, const ws_file_axis *axes, const char *title,
                        const char *quantity, double clip, ws_arena *arena, ws_error *error) {
    int count = (int)traces->shape[0];
    bool stacked = count > MOST_OVERLAID;
    ws_series series[MOST_WIGGLES];
    ws_caption scaled_title = ws_caption_format("%.100s, each trace scaled to its peak", title);
    const char *name = axes[0].spacing == 0 && axes[0].label[0] ? axes[0].label : "receiver";
    ws_chart chart = {.title = title,
                      .y = {.from = -clip, .to = clip, .label = ws_caption_format("%s", quantity)},
                      .series = series,
                      .series_count = count};
    for (int k = 0; k < count; k++) {
        ws_array trace = ws_array_entry(traces, (size_t)k);
        ws_picture_view view[WS_MOST_VIEWS];
        if (!ws_views_of(&trace, axes + 1, NULL, arena, view)) return ws_out_of_memory(error);
        double *y = view->values + view->columns, low, high;
        ws_view_limits(view, WS_AS_MODEL, &low, &high);
        double peak = fmax(-low, high);
        for (int j = 0; stacked && j < view->columns; j++) y[j] = k + (peak > 0 ? 0.7 * y[j] / peak : 0);
        chart.x = view->across;
        series[k] =
            (ws_series){.label = stacked || count == 1 ? NULL : ws_arena_format(arena, "%s %d", name, k),
                        .x = view->values,
                        .y = y,
                        .count = (size_t)view->columns,
                        .colour = stacked ? WS_BLUE : (ws_colour)k};
    }
    if (stacked) {
        chart.title = scaled_title.text;
        chart.y = (ws_plot_axis){
            .from = -0.9, .to = count - 0.1, .whole = true, .label = ws_caption_format("%s", name)};
    }
    return ws_charts_save(path, &chart, 1, error);
}

bool ws_gather_save(const char *path, const ws_array *traces, const ws_file_axis *axes, const char *title,
                    const char *quantity, double clip, ws_error *error) {
    ws_arena arena = {0};
    ws_picture_view views[WS_MOST_VIEWS];
    bool ok;
    if (traces->shape[0] <= (clip > 0 ? MOST_OVERLAID : MOST_WIGGLES)) {
        ok = save_curves(path, traces, axes, title, quantity, clip, &arena, error);
    } else if (ws_views_of(traces, axes, NULL, &arena, views)) {
        ws_panel panel = {
            .view = views[0], .quantity = ws_caption_format("%s", quantity), .low = -clip, .high = clip};
        ws_figure figure = {ws_caption_format("%s", title), WS_AS_GATHER, &panel, 1, 0};
        ok = ws_figure_save(&figure, path, error);
    } else {
        ok = ws_out_of_memory(error);
    }
    ws_arena_free(&arena);
    return ok;
}

ws_file_axis ws_receiver_axis(const double *first, size_t pitch, size_t count, const char *letters) {
    ws_file_axis best = {.label = "receiver"};
    size_t stride = pitch / sizeof(double);
    for (size_t axis = 0; axis < 3 && count > 1; axis++) {
        const double *at = first + axis;
        double step = (at[(count - 1) * stride] - at[0]) / (double)(count - 1);
        for (size_t k = 0; k < count; k++)
            if (fabs(at[k * stride] - at[0] - (double)k * step) > 0.1 * fabs(step)) step = 0;
        if (fabs(step) > fabs(best.spacing)) best = (ws_file_axis){step, at[0], {letters[axis]}, "m"};
    }
    return best;
}

#include "runtime/plot/plot.h"

enum { MOST_OVERLAID = 4, MOST_WIGGLES = 24 };

/* A few traces share an axis of amplitude. More are stacked, each scaled to its own peak. */
static bool save_curves(const char *path, ws_picture_options options, const ws_array *traces,
                        const ws_file_axis *axes, const char *title, const char *quantity, double clip,
                        ws_error *error) {
    int count = (int)traces->shape[0];
    bool stacked = count > MOST_OVERLAID;
    const char *name = axes[0].spacing == 0 && axes[0].label[0] ? axes[0].label : "receiver";
    ws_chart chart = {ws_caption_format(stacked ? "%.100s, each trace scaled to its peak" : "%s", title),
                      .y = {-clip, clip, .label = ws_caption_format("%s", quantity)}, .options = options};
    if (stacked)
        chart.y = (ws_plot_axis){-0.9, count - 0.1, .whole = true, .label = ws_caption_format("%s", name)};
    for (int k = 0; k < count; k++) {
        ws_array trace = ws_array_entry(traces, (size_t)k);
        ws_auto_figure reduced = {0};
        ws_add_panels(&reduced, &trace, axes + 1, (ws_panel_request){0});
        if ((chart.points.failed |= reduced.arena.failed)) break;
        ws_share_limits(&reduced, 0);
        const ws_panel *curve = reduced.panels;
        double *x = curve->values, *y = x + curve->columns, peak = fmax(-curve->low, curve->high);
        ws_caption label = stacked || count == 1 ? (ws_caption){""} : ws_caption_format("%s %d", name, k);
        ws_add_series(&chart, ws_nth_series(stacked ? 0 : k, label, false));
        for (int j = 0; j < curve->columns; j++)
            ws_add_point(&chart, x[j], !stacked ? y[j] : k + (peak > 0 ? 0.7 * y[j] / peak : 0));
        chart.x = curve->across;
    }
    return ws_charts_save(path, &chart, 1, error);
}

bool ws_gather_save(const char *path, ws_picture_options options, const ws_array *traces,
                    const ws_file_axis *axes, const char *title, const char *quantity, double clip,
                    ws_error *error) {
    if (traces->shape[0] <= (clip > 0 ? MOST_OVERLAID : MOST_WIGGLES))
        return save_curves(path, options, traces, axes, title, quantity, clip, error);
    ws_auto_figure figure = {ws_caption_format("%s", title), .style = WS_AS_GATHER, .options = options};
    ws_add_panels(&figure, traces, axes,
                  (ws_panel_request){.quantity = ws_caption_format("%s", quantity), -clip, clip});
    return ws_figure_save(&figure, path, error);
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

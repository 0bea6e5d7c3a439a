/* Draws the caller's arrays. */
#include "dsl/api/handle.h"
#include "runtime/plot/plot.h"

#include <stdio.h>

static const char *or_empty(const char *text) { return text ? text : ""; }

wavesmith_status wavesmith_draw(wavesmith *w, const wavesmith_picture *picture, const char *path) {
    /* In the order of ws_figure_style. */
    int style = ws_find_name(WS_NAMES("model", "gather", "field", "kernel"), or_empty(picture->style));
    int format = ws_picture_format_of(path);
    ws_array values = ws_callers_array(&picture->values);
    if (style < 0) return ws_refuse_call(w, "the style must be model, gather, field or kernel");
    if (format < 0) return ws_refuse_call(w, "end a picture's name with .png, .svg or .pdf");
    if (!values.data || picture->values.memory != WAVESMITH_HOST || values.rank > WS_AXES ||
        ws_array_count(&values) == 0 || (style == WS_AS_GATHER && values.rank != 2))
        return ws_refuse_call(w, "a picture needs values on the host, with 1 to 3 axes, or 2 for a gather");
    ws_file_axis axes[WS_MAX_RANK] = {{0}};
    for (int k = 0; k < values.rank; k++) {
        const wavesmith_axis *given = &picture->axes[k];
        axes[k] = (ws_file_axis){.spacing = given->spacing, .origin = given->origin};
        snprintf(axes[k].label, sizeof axes[k].label, "%s", or_empty(given->label));
        snprintf(axes[k].unit, sizeof axes[k].unit, "%s", or_empty(given->unit));
    }
    ws_picture_options options = ws_settings_for_pictures(&w->settings);
    options.format = (ws_picture_format)format;
    const char *title = or_empty(picture->title), *quantity = or_empty(picture->quantity);
    if (style == WS_AS_GATHER) {
        if (picture->receivers)
            axes[0] = ws_receiver_axis(picture->receivers, 3 * sizeof(double), values.shape[0], "xyz");
        return ws_end_call(w, ws_gather_save(path, options, &values, axes, title, quantity, 0, &w->error));
    }
    ws_auto_figure figure = {ws_caption_format("%s", title), (ws_figure_style)style, .options = options};
    ws_add_panels(&figure, &values, axes, (ws_panel_request){.quantity = ws_caption_format("%s", quantity)});
    return ws_end_call(w, ws_figure_save(&figure, path, &w->error));
}

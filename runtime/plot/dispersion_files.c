#include "codegen/support/text.h"
#include "runtime/plot/plot.h"

/* Views put the first row at the top, but frequency and speed rise upward. */
static void flip_rows(ws_picture_view *view) {
    view->down = (ws_plot_axis){.from = view->down.to, .to = view->down.from, .label = view->down.label};
    for (double *column = view->values; column < view->values + view->columns * view->rows;
         column += view->rows) {
        for (int top = 0, bottom = view->rows - 1; top < bottom; top++, bottom--) {
            double value = column[top];
            column[top] = column[bottom];
            column[bottom] = value;
        }
    }
}

bool ws_dispersion_draw(const ws_dispersion *result, const char *title, const char *path, ws_error *error) {
    ws_arena arena = {0};
    double *wavenumbers = WS_NEW(&arena, double, result->picks);
    for (size_t k = 0; wavenumbers && k < result->picks; k++)
        wavenumbers[k] = result->frequency[k] / result->speed[k];
    ws_series curves[2] = {
        {"picked curve", wavenumbers, result->frequency, result->picks, WS_RED, WS_DOT, true, false},
        {NULL, result->frequency, result->speed, result->picks, WS_RED, WS_DOT, true, false}};
    ws_panel panels[2];
    bool ok = wavenumbers;
    for (int k = 0; ok && k < 2; k++) {
        ws_picture_view views[WS_MOST_VIEWS];
        ok = ws_views_of(k ? &result->image : &result->fk, k ? result->image_axes : result->fk_axes, NULL,
                         &arena, views);
        if (ok) flip_rows(views);
        panels[k] = (ws_panel){.view = views[0],
                               .title = ws_caption_format(k ? "phase shift" : "f-k"),
                               .quantity = ws_caption_format(k ? "coherence" : "relative amplitude"),
                               .high = 1,
                               .overlays = &curves[k],
                               .overlay_count = 1};
    }
    ws_figure figure = {ws_caption_format("%s", title), WS_AS_FIELD, panels, 2, 2};
    ok = ok ? ws_figure_save(&figure, path, error) : ws_out_of_memory(error);
    ws_arena_free(&arena);
    return ok;
}

bool ws_dispersion_write(const ws_dispersion *result, const char *path, ws_error *error) {
    ws_text text = {0};
    ws_text_add(&text, "frequency_hz,phase_velocity_m_s,coherence\n");
    for (size_t k = 0; k < result->picks; k++)
        ws_text_format(&text, "%s,%s,%s\n", ws_number(result->frequency[k], true).text,
                       ws_number(result->speed[k], true).text, ws_caption_number(result->coherence[k]).text);
    bool ok =
        text.failed ? ws_out_of_memory(error) : ws_write_file(path, text.data, text.length, NULL, 0, error);
    ws_text_free(&text);
    return ok;
}

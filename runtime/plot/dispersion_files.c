#include "runtime/plot/plot.h"

bool ws_dispersion_draw(const ws_dispersion *result, const char *title, const char *path,
                        ws_picture_options options, ws_error *error) {
    ws_auto_figure figure = {ws_caption_format("%s", title), WS_AS_FIELD, .columns = 2, .options = options};
    ws_add_panels(&figure, &result->fk, result->fk_axes,
                  (ws_panel_request){{"f-k"}, {"relative amplitude"}, 0, 1, .upward = true});
    ws_add_panels(&figure, &result->image, result->image_axes,
                  (ws_panel_request){{"phase shift"}, {"coherence"}, 0, 1, .upward = true});
    ws_chart *on_fk = &figure.panels[0].overlay, *on_image = &figure.panels[1].overlay;
    ws_series picked = {{"picked curve"}, WS_RED, WS_DOT, .points_only = true};
    ws_add_series(on_fk, picked);
    ws_add_series(on_image, picked);
    for (size_t k = 0; k < result->picks; k++) {
        ws_add_point(on_fk, result->frequency[k] / result->speed[k], result->frequency[k]);
        ws_add_point(on_image, result->frequency[k], result->speed[k]);
    }
    return ws_figure_save(&figure, path, error);
}

bool ws_dispersion_write(const ws_dispersion *result, const char *path, ws_error *error) {
    ws_writer table;
    if (!ws_writer_open(&table, path, error)) return false;
    ws_writer_format(&table, "frequency_hz,phase_velocity_m_s,coherence\n");
    for (size_t k = 0; k < result->picks; k++)
        ws_writer_format(&table, "%s,%s,%s\n", ws_number(result->frequency[k], true).text,
                         ws_number(result->speed[k], true).text,
                         ws_caption_number(result->coherence[k]).text);
    return ws_writer_commit(&table, error);
}

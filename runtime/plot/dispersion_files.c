#include "runtime/plot/plot.h"

/* That of a mode at one of the images' frequencies, or NULL. */
static const ws_dispersion_peak *peak_of(const ws_dispersion *result, int mode, int row, double *frequency) {
    *frequency = result->image_axes[0].origin + row * result->image_axes[0].spacing;
    for (int k = 0; k < WS_DISPERSION_PEAKS; k++)
        if (result->peaks[row][k].mode == mode) return &result->peaks[row][k];
    return NULL;
}

static void draw_mode(const ws_dispersion *result, int mode, ws_chart *on_fk, ws_chart *on_image) {
    ws_series series = ws_nth_series(mode, ws_caption_format("mode %d", mode), true);
    series.colour = (const ws_colour[]){WS_ORANGE, WS_PINK, WS_BLACK, WS_BROWN}[mode % 4];
    series.points_only = true;
    ws_add_series(on_fk, series);
    ws_add_series(on_image, series);
    for (int row = 0; row < WS_DISPERSION_FREQUENCIES; row += 3) {
        double frequency;
        const ws_dispersion_peak *peak = peak_of(result, mode, row, &frequency);
        if (peak) ws_add_point(on_fk, frequency / peak->speed, frequency);
        if (peak) ws_add_point(on_image, frequency, peak->speed);
    }
}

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
    for (int mode = 0; result->mode_count > 1 && mode < result->mode_count; mode++)
        draw_mode(result, mode, on_fk, on_image);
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

bool ws_dispersion_write_modes(const ws_dispersion *result, const char *path, ws_error *error) {
    ws_writer table;
    if (!ws_writer_open(&table, path, error)) return false;
    ws_writer_format(&table, "mode,frequency_hz,phase_velocity_m_s,relative_amplitude\n");
    for (int mode = 0; mode < result->mode_count; mode++)
        for (int row = 0; row < WS_DISPERSION_FREQUENCIES; row++) {
            double frequency;
            const ws_dispersion_peak *peak = peak_of(result, mode, row, &frequency);
            if (peak)
                ws_writer_format(&table, "%d,%s,%s,%s\n", mode, ws_number(frequency, true).text,
                                 ws_number(peak->speed, true).text, ws_caption_number(peak->amplitude).text);
        }
    return ws_writer_commit(&table, error);
}

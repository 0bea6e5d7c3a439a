/* Dispersion curves: the error of each wave's speed against its frequency, without and with the step's. */
#include "runtime/workbench/check/analysis.h"

enum { POINTS = 80, MOST_CURVES = 6 };

/* The charts are for space alone, and for both. Curves end where the grid can no longer hold the wave. */
static void add_wave(const ws_analysis *a, ws_chart charts[2], ws_wave wave, bool diagonal) {
    ws_error_parts errors[POINTS];
    double speed = 0, top = charts->x.to;
    for (int k = 0; k < POINTS; k++) {
        wave.frequency = top * (k + 1) / POINTS;
        bool travels = ws_find_wavenumber(a->symbol, &wave);
        bool held = travels && wave.wavenumber * ws_coarsest_spacing(a->program) <= M_PI;
        errors[k] = held ? ws_speed_error(a->symbol, &wave, a->report->dt) : (ws_error_parts){NAN, NAN, NAN};
        if (travels) speed = ws_phase_speed(&wave);
    }
    const char *direction = a->dimensions == 1 ? "" : diagonal ? ", diagonal" : ", along an axis";
    ws_caption label = ws_caption_format("%s m/s%s", ws_caption_number(speed).text, direction);
    for (int both = 0; both < 2 && speed != 0; both++) {
        ws_add_series(&charts[both],
                      (ws_series){label, (ws_colour)(wave.branch % WS_BLACK), .dash = diagonal});
        for (int k = 0; k < POINTS; k++)
            ws_add_point(&charts[both], top * (k + 1) / POINTS,
                         100 * (both ? errors[k].both : errors[k].space));
    }
}

static void add_waves(const ws_analysis *a, ws_chart charts[2]) {
    const double *spacing = a->program->scheme.grid.spacing;
    ws_wave straight = {.coefficients = a->coefficients[0]}, slanted = straight;
    int coarsest = WS_FAST;
    for (int axis = 0; axis < WS_AXES; axis++) {
        if (!ws_axis_used(a->dimensions, axis)) continue;
        slanted.direction[axis] = 1 / sqrt(a->dimensions);
        if (spacing[axis] > spacing[coarsest]) coarsest = axis;
    }
    straight.direction[coarsest] = 1;
    /* The slowest branches are the least accurate, so they come first. */
    for (int branch = a->symbol->size - 1; branch >= 0 && charts->series.count + 2 <= MOST_CURVES; branch--) {
        straight.branch = slanted.branch = branch;
        add_wave(a, charts, straight, false);
        if (a->dimensions > 1) add_wave(a, charts, slanted, true);
    }
}

bool ws_draw_speed_errors(const ws_analysis *a, const char *path, ws_picture_options options,
                          ws_error *error) {
    double speed = a->limits->slowest_speed > 0 ? a->limits->slowest_speed : a->limits->fastest_speed;
    double top = a->frequency > 0 ? 3 * a->frequency : speed / (3 * ws_coarsest_spacing(a->program));
    ws_chart empty = {.x = {0, top, .label = {"frequency (Hz)"}},
                      .y.label = {"error of the phase speed (%)"},
                      .options = options};
    ws_chart charts[] = {empty, empty};
    charts[0].title =
        ws_caption_format("Stencils alone: order %d, in the slowest material", a->program->scheme.order);
    charts[1].title = ws_caption_format("With the step of %s s", ws_caption_number(a->report->dt).text);
    add_waves(a, charts);
    ws_series band = {
        {"the wavelet's peak, and the top of its band"}, WS_BLACK, WS_TRIANGLE, .points_only = true};
    for (int k = 0; k < 2 && a->frequency > 0; k++) {
        ws_add_series(&charts[k], band);
        ws_add_point(&charts[k], a->frequency, 0);
        ws_add_point(&charts[k], WS_BAND_TOP * a->frequency, 0);
    }
    return ws_charts_save(path, charts, 2, error);
}

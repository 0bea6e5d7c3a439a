/* Dispersion curves: the error of each wave's speed against its frequency, without and with the step's. */
#include "runtime/workbench/check/analysis.h"

enum { POINTS = 80, MOST_CURVES = 6, MOST_VARIANTS = 12 };

/* In percent. It ends where the grid can no longer hold the wave. */
typedef struct {
    double frequencies[POINTS], space[POINTS], both[POINTS];
    double speed; /* at the highest frequency that travels; 0 if none does */
} curve;

static curve follow(const ws_analysis *a, ws_wave wave, double top) {
    curve c = {0};
    for (int k = 0; k < POINTS; k++) {
        c.frequencies[k] = wave.frequency = top * (k + 1) / POINTS;
        bool travels = ws_find_wavenumber(a->symbol, &wave);
        bool held = travels && wave.wavenumber * ws_coarsest_spacing(a->program) <= M_PI;
        ws_error_parts error = held ? ws_speed_error(a->symbol, &wave, (ws_time_step){.dt = a->report->dt})
                                    : (ws_error_parts){NAN, NAN, NAN};
        c.space[k] = 100 * error.space;
        c.both[k] = 100 * error.both;
        if (travels) c.speed = ws_phase_speed(&wave);
    }
    return c;
}

static void add_curve(ws_chart *chart, ws_series series, const curve *c, const double *errors) {
    ws_add_series(chart, series);
    for (int k = 0; k < POINTS; k++)
        ws_add_point(chart, c->frequencies[k], chart->y.logarithmic ? fabs(errors[k]) : errors[k]);
}

/* In the slowest material, along the coarsest axis or the diagonal. */
static ws_wave wave_of(const ws_analysis *a, int branch, bool diagonal) {
    const double *spacing = a->program->scheme.grid.spacing;
    ws_wave wave = {a->coefficients[0], a->at_step[0], .branch = branch};
    int coarsest = WS_FAST;
    for (int axis = 0; axis < WS_AXES; axis++) {
        if (!ws_axis_used(a->dimensions, axis)) continue;
        if (diagonal) wave.direction[axis] = 1 / sqrt(a->dimensions);
        if (spacing[axis] > spacing[coarsest]) coarsest = axis;
    }
    if (!diagonal) wave.direction[coarsest] = 1;
    return wave;
}

static ws_chart empty_chart(const ws_analysis *a, ws_caption title) {
    double speed = a->limits->slowest_speed > 0 ? a->limits->slowest_speed : a->limits->fastest_speed;
    double top = a->frequency > 0 ? 3 * a->frequency : speed / (3 * ws_coarsest_spacing(a->program));
    if (!(a->frequency > 0)) top = fmax(top, a->limits->oscillation / M_PI);
    return (ws_chart){
        title, {0, top, .label = {"frequency (Hz)"}}, .y.label = {"error of the phase speed (%)"}};
}

static void mark_band(const ws_analysis *a, ws_chart *chart) {
    if (!(a->frequency > 0)) return;
    ws_add_series(chart, (ws_series){{"the dominant frequency, and the top of its band"},
                                     WS_BLACK,
                                     WS_TRIANGLE,
                                     .points_only = true});
    ws_add_point(chart, a->frequency, 0);
    ws_add_point(chart, WS_BAND_TOP * a->frequency, 0);
}

bool ws_draw_speed_errors(const ws_analysis *a, const char *path, ws_picture_options options,
                          ws_error *error) {
    ws_chart charts[] = {
        empty_chart(a, ws_caption_format("Stencils alone: order %d, in the slowest material",
                                         a->program->scheme.order)),
        empty_chart(a, ws_caption_format("With the step of %s s", ws_caption_number(a->report->dt).text))};
    double drawn[2] = {NAN, NAN};
    /* The slowest branches are the least accurate, so they come first. */
    for (int branch = a->symbol->size - 1; branch >= 0 && charts->series.count + 2 <= MOST_CURVES; branch--)
        for (int diagonal = 0; diagonal <= (a->dimensions > 1); diagonal++) {
            curve c = follow(a, wave_of(a, branch, diagonal), charts->x.to);
            /* A wave and its twin that goes the other way are drawn once. */
            if (c.speed == 0 || fabs(c.speed / drawn[diagonal] - 1) < 1e-6) continue;
            drawn[diagonal] = c.speed;
            const char *direction = a->dimensions == 1 ? "" : diagonal ? ", diagonal" : ", along an axis";
            ws_series series = ws_nth_series(
                charts->series.count,
                ws_caption_format("%s m/s%s", ws_caption_number(c.speed).text, direction), false);
            add_curve(&charts[0], series, &c, c.space);
            add_curve(&charts[1], series, &c, c.both);
        }
    for (int k = 0; k < 2; k++) mark_band(a, &charts[k]);
    charts->options = options;
    return ws_charts_save(path, charts, 2, error);
}

void ws_add_speed_errors(const ws_analysis *a, const char *label, ws_chart charts[WS_SWEEP_CHARTS]) {
    if (!charts->x.label.text[0]) {
        charts[0] = empty_chart(a, (ws_caption){"Stencils alone: the slowest wave, along an axis"});
        charts[1] = empty_chart(a, (ws_caption){"The size of that error"});
        charts[1].y = (ws_plot_axis){1e-4, 100, .logarithmic = true, .label = charts[1].y.label};
        charts[2] = empty_chart(a, (ws_caption){"With the step's error"});
        mark_band(a, &charts[2]);
    }
    curve c = {0};
    for (int branch = a->symbol->size - 1; branch >= 0 && c.speed == 0; branch--)
        c = follow(a, wave_of(a, branch, false), charts->x.to);
    if (c.speed == 0 || charts->series.count == MOST_VARIANTS) return;
    ws_series series = ws_nth_series(charts->series.count, ws_caption_format("%s", label), false);
    for (int k = 0; k < WS_SWEEP_CHARTS; k++) add_curve(&charts[k], series, &c, k < 2 ? c.space : c.both);
}

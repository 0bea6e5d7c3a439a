/* Dispersion curves: the error of each wave's speed against its frequency, without and with the step's. */
#include "runtime/plot/plot.h"
#include "runtime/workbench/check/analysis.h"

enum { POINTS = 80, MOST_BRANCHES = 3, MOST_SERIES = 2 * MOST_BRANCHES + 1 };

typedef struct {
    const ws_plan *plan;
    double frequencies[POINTS], errors[2][MOST_SERIES][POINTS];
    ws_caption labels[MOST_SERIES];
    ws_series series[2][MOST_SERIES]; /* space alone, and both */
    int count;
} curves;

static void add_series(curves *c, int chart, ws_colour colour, bool dashed) {
    c->series[chart][c->count] =
        (ws_series){c->labels[c->count].text, c->frequencies, c->errors[chart][c->count], POINTS, colour,
                    .dashed = dashed};
}

/* Curves end where the grid can no longer hold the wave. */
static void add_wave(curves *c, ws_wave wave, bool diagonal) {
    const ws_plan *plan = c->plan;
    double speed = 0;
    for (int k = 0; k < POINTS; k++) {
        wave.frequency = c->frequencies[k];
        bool travels = ws_find_wavenumber(ws_compilation_of(plan)->symbol, &wave),
             held =
                 travels && wave.wavenumber * ws_coarsest_spacing(ws_compilation_of(plan)->program) <= M_PI;
        ws_error_parts error =
            held ? ws_speed_error(ws_compilation_of(plan)->symbol, &wave, ws_job_of(plan)->dt)
                 : (ws_error_parts){NAN, NAN, NAN};
        c->errors[0][c->count][k] = 100 * error.space;
        c->errors[1][c->count][k] = 100 * error.both;
        if (travels) speed = ws_phase_speed(&wave);
    }
    if (speed == 0) return;
    c->labels[c->count] = ws_caption_format("%s m/s%s", ws_caption_number(speed).text,
                                            ws_compilation_of(plan)->descriptor.dimensions == 1 ? ""
                                            : diagonal                                          ? ", diagonal"
                                                       : ", along an axis");
    for (int chart = 0; chart < 2; chart++)
        add_series(c, chart, (ws_colour)(wave.branch % WS_BLACK), diagonal);
    c->count++;
}

static void add_waves(curves *c, const double *coefficients) {
    const ws_program *program = ws_compilation_of(c->plan)->program;
    int dimensions = ws_compilation_of(c->plan)->descriptor.dimensions, coarsest = WS_FAST;
    ws_wave straight = {.coefficients = coefficients}, slanted = straight;
    for (int axis = 0; axis < WS_AXES; axis++) {
        if (!ws_axis_used(dimensions, axis)) continue;
        slanted.direction[axis] = 1 / sqrt(dimensions);
        if (program->scheme.grid.spacing[axis] > program->scheme.grid.spacing[coarsest]) coarsest = axis;
    }
    straight.direction[coarsest] = 1;
    /* The slowest branches are the least accurate, so they come first. */
    for (int branch = ws_compilation_of(c->plan)->symbol->size - 1;
         branch >= 0 && c->count + 2 <= 2 * MOST_BRANCHES; branch--) {
        straight.branch = slanted.branch = branch;
        add_wave(c, straight, false);
        if (dimensions > 1) add_wave(c, slanted, true);
    }
}

bool ws_draw_speed_errors(const ws_analysis *f, const char *path, ws_error *error) {
    const ws_plan *plan = f->plan;
    curves c = {.plan = plan};
    double speed = ws_limits_of(plan)->slowest_speed > 0 ? ws_limits_of(plan)->slowest_speed
                                                         : ws_limits_of(plan)->fastest_speed;
    double top = f->frequency > 0 ? 3 * f->frequency
                                  : speed / (3 * ws_coarsest_spacing(ws_compilation_of(plan)->program));
    for (int k = 0; k < POINTS; k++) c.frequencies[k] = top * (k + 1) / POINTS;
    add_waves(&c, f->coefficients[0]);

    double band[2] = {f->frequency, WS_BAND_TOP * f->frequency}, zeros[2] = {0};
    ws_caption band_label = ws_caption_format("the wavelet's peak, and the top of its band");
    for (int chart = 0; chart < 2 && f->frequency > 0; chart++)
        c.series[chart][c.count] =
            (ws_series){band_label.text, band, zeros, 2, WS_BLACK, WS_TRIANGLE, .points_only = true};
    c.count += f->frequency > 0;

    ws_caption titles[2] = {
        ws_caption_format("Stencils alone: order %d, in the slowest material",
                          ws_compilation_of(plan)->program->scheme.order),
        ws_caption_format("With the step of %s s", ws_caption_number(ws_job_of(plan)->dt).text)};
    ws_chart charts[2];
    for (int chart = 0; chart < 2; chart++)
        charts[chart] = (ws_chart){titles[chart].text,
                                   {0, top, .label = {"frequency (Hz)"}},
                                   {.label = {"error of the phase speed (%)"}},
                                   c.series[chart],
                                   c.count};
    return ws_charts_save(path, charts, 2, error);
}

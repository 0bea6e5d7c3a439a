/* A comparison as pictures: traces and their differences, error against cost, and speed. */
#include "runtime/workbench/compare/comparison.h"

/* More would repeat the colours. */
enum { MOST_SHOWN = WS_BLACK };

const char *const ws_comparison_pictures[] = {"compare_traces", "compare_cost", "compare_speed", NULL};

static ws_caption label_of(const ws_comparison *c, int k) {
    return ws_caption_format("%s", c->request->variants[k].options_label);
}

/* The times in which the first reference exceeds 1% of its peak, with a margin. */
static ws_plot_axis active_times(const ws_variant_result *result) {
    const double *trace = result->shown[WS_REFERENCE_TRACE], *given = result->shown[WS_AS_GIVEN];
    double peak = 0;
    int first = result->report.samples, last = 0;
    for (int k = 0; k < result->report.samples; k++) peak = fmax(peak, fabs(trace[k]));
    for (int k = 0; k < result->report.samples; k++)
        if (fmax(fabs(trace[k]), fabs(given[k])) >= 0.01 * peak) first = ws_min(first, k), last = k;
    int margin = (last - first) / 10 + 1;
    return (ws_plot_axis){ws_max(first - margin, 0) * result->report.sample,
                          ws_min(last + margin, result->report.samples - 1) * result->report.sample,
                          .label = {"time (s)"}};
}

static bool draw_traces(const ws_comparison *c, const char *path, ws_picture_options options,
                        ws_error *error) {
    enum { TRACES, GAPS, SPACE_GAPS, CHARTS };
    const ws_variant_result *first = c->results;
    ws_chart empty = {.x = active_times(first),
                      .y.label = ws_caption_with_unit(c->shown_name, c->shown_unit)};
    ws_chart charts[CHARTS] = {empty, empty, empty};
    charts[TRACES].title = ws_caption_format("%s at receiver %d, where the first run is worst", c->shown_name,
                                             c->shown.receiver);
    charts[GAPS].title = (ws_caption){"Difference from the reference"};
    charts[SPACE_GAPS].title = (ws_caption){"The same as dt goes to 0: the error in space alone"};
    for (ws_chart *chart = charts; chart < charts + CHARTS; chart++)
        for (int k = 0; k < c->request->count && chart->series.count < MOST_SHOWN; k++) {
            const ws_variant_result *result = &c->results[k];
            const double *trace = result->shown[chart == &charts[SPACE_GAPS] ? WS_WITHOUT_STEP : WS_AS_GIVEN];
            const double *exact = chart == &charts[TRACES] ? NULL : result->shown[WS_REFERENCE_TRACE];
            if (!trace) continue;
            ws_add_series(chart, (ws_series){label_of(c, k), .colour = (ws_colour)chart->series.count});
            for (int n = 0; n < result->report.samples; n++)
                ws_add_point(chart, n * result->report.sample, trace[n] - (exact ? exact[n] : 0));
        }
    ws_caption label = ws_caption_format(c->reference_count > 1 ? "reference of the first" : "reference");
    ws_add_series(&charts[TRACES], (ws_series){label, WS_BLACK, .dash = 1});
    for (int n = 0; n < first->report.samples; n++)
        ws_add_point(&charts[TRACES], n * first->report.sample, first->shown[WS_REFERENCE_TRACE][n]);
    charts->options = options;
    return ws_charts_save(path, charts, CHARTS, error);
}

/* Each run is a star, with a line to where it would be without its step's error. */
static bool draw_cost(const ws_comparison *c, const char *path, ws_picture_options options, ws_error *error) {
    ws_chart chart = {{"Error against cost"},
                      {INFINITY, 0, .logarithmic = true, .label = {"wall time (s)"}},
                      .y = {.logarithmic = true, .label = {"misfit (%)"}}};
    for (int k = 0, count = 0; k < c->request->count && count < MOST_SHOWN; k++) {
        const ws_variant_result *result = &c->results[k];
        if (!result->measured) continue;
        ws_add_series(&chart, (ws_series){{""}, (ws_colour)count, WS_DOT, .dash = 1});
        ws_add_point(&chart, result->wall_seconds, 100 * result->total);
        ws_add_point(&chart, result->wall_seconds, 100 * result->space);
        ws_add_series(&chart, (ws_series){label_of(c, k), (ws_colour)count++, WS_STAR, .points_only = true});
        ws_add_point(&chart, result->wall_seconds, 100 * result->total);
        /* Fitted tightly, the axis would make much of differences that are only noise. */
        chart.x.from = fmin(chart.x.from, result->wall_seconds / 2);
        chart.x.to = fmax(chart.x.to, result->wall_seconds * 2);
    }
    ws_add_series(&chart, (ws_series){{"as dt goes to 0"}, WS_GREY, WS_DOT, .dash = 1});
    chart.options = options;
    return ws_charts_save(path, &chart, 1, error);
}

/* One curve for each set of runs that differ only in their threads. */
static bool draw_speed(const ws_comparison *c, const char *path, ws_picture_options options,
                       ws_error *error) {
    const ws_variant *variants = c->request->variants;
    ws_chart chart = {
        {"Speed-up over the first run"}, {.whole = true, .label = {"threads"}}, .y.label = {"speed-up"}};
    for (int base = 0; base < c->request->count && chart.series.count < MOST_SHOWN; base++) {
        if (variants[base].same_but_threads != base) continue;
        ws_caption label = ws_caption_format("from %s", variants[base].label);
        ws_add_series(&chart, (ws_series){label, (ws_colour)chart.series.count, .marker = WS_DOT});
        for (int k = base; k < c->request->count; k++)
            if (variants[k].same_but_threads == base)
                ws_add_point(&chart, c->results[k].report.threads, ws_speed_up(c, k));
    }
    chart.options = options;
    return ws_charts_save(path, &chart, 1, error);
}

bool ws_draw_comparison(const ws_comparison *c, ws_presentation presentation, ws_error *error) {
    static bool (*const draw[])(const ws_comparison *, const char *, ws_picture_options,
                                ws_error *) = {draw_traces, draw_cost, draw_speed};
    bool wanted[] = {c->reference_count > 0, c->reference_count > 0, ws_varies_threads(c)};
    ws_path drawn = {""};
    for (int k = 0; k < 3; k++) {
        if (!wanted[k]) continue;
        if (!draw[k](c, ws_picture_path(presentation, ws_comparison_pictures[k]).text, presentation.options,
                     error))
            return false;
        drawn = ws_path_format("%s%s%s", drawn.text, *drawn.text ? ", " : "",
                               ws_picture_name(presentation.options, ws_comparison_pictures[k]).text);
    }
    if (*drawn.text) ws_note(&c->observer, "Drew %s in %s", drawn.text, presentation.pictures);
    return true;
}

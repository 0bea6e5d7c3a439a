/* A comparison as pictures: traces and their differences, convergence, error against cost, and speed. */
#include "runtime/workbench/compare/comparison.h"

/* More curves could not be told apart. */
enum { MOST_SHOWN = 12, MOST_TRACES = 8, MOST_CHARTS = 3 };

const char *const ws_comparison_pictures[] = {"compare_traces", "compare_convergence", "compare_cost",
                                              "compare_speed", NULL};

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

/* Of each curve, only the first run: the others would lie on the reference. */
static int chart_traces(const ws_comparison *c, ws_chart *charts) {
    enum { TRACES, GAPS, SPACE_GAPS, CHARTS };
    const ws_variant_result *first = c->results;
    if (!c->reference_count) return 0;
    for (int k = 0; k < CHARTS; k++)
        charts[k] = (ws_chart){.x = active_times(first),
                               .y.label = ws_caption_with_unit(c->shown_name, c->shown_unit)};
    charts[TRACES].title = ws_caption_format("%s at receiver %d, where the first run is worst", c->shown_name,
                                             c->shown.receiver);
    charts[GAPS].title = (ws_caption){"Difference from the reference"};
    charts[SPACE_GAPS].title = (ws_caption){"The same as dt goes to 0"};
    ws_caption label = ws_caption_format(c->reference_count > 1 ? "reference of the first" : "reference");
    ws_add_series(&charts[TRACES], (ws_series){label, WS_LIGHT_GREY, .width = 5});
    for (int n = 0; n < first->report.samples; n++)
        ws_add_point(&charts[TRACES], n * first->report.sample, first->shown[WS_REFERENCE_TRACE][n]);
    bool has_one_curve = c->along && c->along->count * c->along->stride == c->sweep->count &&
                         c->sweep->variants[c->along->stride - 1].same_options == 0;
    for (ws_chart *chart = charts; chart < charts + CHARTS; chart++)
        for (int k = 0, count = 0; k < c->sweep->count && count < MOST_TRACES; k++) {
            const ws_variant_result *result = &c->results[k];
            const double *trace = result->shown[chart == &charts[SPACE_GAPS] ? WS_WITHOUT_STEP : WS_AS_GIVEN];
            const double *exact = chart == &charts[TRACES] ? NULL : result->shown[WS_REFERENCE_TRACE];
            if (!trace || !(has_one_curve || ws_starts_curve(c, k))) continue;
            ws_add_series(
                chart,
                ws_nth_series(count++, ws_caption_format("%s", c->sweep->variants[k].options_label), false));
            for (int n = 0; n < result->report.samples; n++)
                ws_add_point(chart, n * result->report.sample, trace[n] - (exact ? exact[n] : 0));
        }
    return CHARTS;
}

/* The j-th variant of the curve that starts at `first`, by falling spacing or step, however they were listed.
 */
static int on_curve(const ws_comparison *c, int first, int j) {
    for (int n = 0; c->along && n < c->along->count; n++) {
        int k = first + n * c->along->stride, rank = 0;
        for (int m = 0; m < c->along->count; m++) {
            double own = ws_point_on_curve(c, k).x,
                   other = ws_point_on_curve(c, first + m * c->along->stride).x;
            rank += other > own || (other == own && m < n);
        }
        if (rank == j) return k;
    }
    return first;
}

/* A level line at the error of the least sure reference, if any run comes near it. */
static void add_uncertainty(const ws_comparison *c, ws_chart *chart) {
    double most = 0, least = INFINITY, left = INFINITY, right = 0;
    for (int k = 0; k < c->reference_count; k++) most = fmax(most, 100 * c->references[k].uncertainty);
    for (const ws_xy *point = chart->points.items; point && point < chart->points.items + chart->points.count;
         point++)
        least = fmin(least, point->y), left = fmin(left, point->x), right = fmax(right, point->x);
    if (!(most > least / 10)) return;
    ws_add_series(chart, (ws_series){{"the reference's own error"}, WS_LIGHT_GREY, .width = 3});
    ws_add_point(chart, left, most);
    ws_add_point(chart, right, most);
}

static void add_curve(const ws_comparison *c, int first, bool of_part, ws_chart *chart) {
    ws_add_series(chart, ws_nth_series(chart->series.count, ws_curve_label(c, first), true));
    ws_xy last[2] = {{NAN, NAN}, {NAN, NAN}};
    for (int j = 0; j < c->along->count; j++) {
        int k = on_curve(c, first, j);
        ws_xy point = ws_point_on_curve(c, k);
        last[j % 2] = (ws_xy){point.x, 100 * (of_part ? point.y : c->results[k].total)};
        ws_add_point(chart, last[j % 2].x, last[j % 2].y);
    }
    double rate = of_part ? c->results[first].rates.part : c->results[first].rates.total;
    if (isfinite(rate))
        ws_add_label(chart, (ws_chart_label){{sqrt(last[0].x * last[1].x), sqrt(last[0].y * last[1].y)},
                                             .text = ws_caption_format("rate %s", ws_digits(rate, 2).text)});
}

static int chart_convergence(const ws_comparison *c, ws_chart *charts) {
    if (!c->along) return 0;
    for (int part = 0; part < 2; part++) {
        charts[part] = (ws_chart){
            ws_caption_format(!part         ? "The whole error"
                              : c->along_dt ? "The part from time"
                                            : "The part from space"),
            {.logarithmic = true, .label = ws_caption_format(c->along_dt ? "dt (s)" : "spacing (m)")},
            .y = {.logarithmic = true, .label = {"error (%)"}}};
        for (int k = 0; k < c->sweep->count && charts[part].series.count < MOST_SHOWN; k++)
            if (ws_starts_curve(c, k)) add_curve(c, k, part, &charts[part]);
        if (!(part && c->along_dt)) add_uncertainty(c, &charts[part]);
    }
    return 2;
}

/* Each run has a bar for the spread of its time. */
static int chart_cost(const ws_comparison *c, ws_chart *chart) {
    if (!c->reference_count) return 0;
    *chart = (ws_chart){{"Error against cost"},
                        {INFINITY, 0, .logarithmic = true, .label = {"wall time (s)"}},
                        .y = {.logarithmic = true, .label = {"error (%)"}}};
    for (int first = 0, count = 0; first < c->sweep->count && count < MOST_SHOWN; first++) {
        if (!ws_starts_curve(c, first)) continue;
        int length = c->along ? c->along->count : 1;
        ws_series curve = ws_nth_series(count++, ws_curve_label(c, first), true);
        curve.points_only = length == 1;
        ws_add_series(chart, curve);
        for (int j = 0; j < length; j++) {
            const ws_variant_result *result = &c->results[on_curve(c, first, j)];
            ws_add_point(chart, result->wall.median, 100 * result->total);
            /* Fitted tightly, the axis would make much of differences that are only noise. */
            chart->x.from = fmin(chart->x.from, result->wall.median / 2);
            chart->x.to = fmax(chart->x.to, result->wall.median * 2);
        }
        ws_add_series(chart, (ws_series){.colour = curve.colour, .width = 1});
        for (int j = 0; j < length; j++) {
            const ws_variant_result *result = &c->results[on_curve(c, first, j)];
            ws_add_point(chart, result->wall.median - result->wall.spread, 100 * result->total);
            ws_add_point(chart, result->wall.median + result->wall.spread, 100 * result->total);
            ws_add_point(chart, NAN, NAN);
        }
    }
    add_uncertainty(c, chart);
    return 1;
}

/* One curve for each set of runs that differ only in their threads. */
static int chart_speed(const ws_comparison *c, ws_chart *chart) {
    const ws_variant *variants = c->sweep->variants;
    if (!ws_varies_threads(c)) return 0;
    *chart = (ws_chart){
        {"Speed-up over the first run"}, {.whole = true, .label = {"threads"}}, .y.label = {"speed-up"}};
    for (int base = 0; base < c->sweep->count && chart->series.count < MOST_SHOWN; base++) {
        if (variants[base].same_but_threads != base) continue;
        ws_add_series(chart, ws_nth_series(chart->series.count,
                                           ws_caption_format("from %s", variants[base].label), true));
        for (int k = base; k < c->sweep->count; k++)
            if (variants[k].same_but_threads == base)
                ws_add_point(chart, c->results[k].report.threads, ws_speed_up(c, k));
    }
    return 1;
}

bool ws_draw_comparison(const ws_comparison *c, ws_error *error) {
    /* Each gives how many charts it has filled in: none, if its picture does not apply. */
    static int (*const fill[])(const ws_comparison *, ws_chart *) = {chart_traces, chart_convergence,
                                                                     chart_cost, chart_speed};
    ws_path drawn = {""};
    for (int k = 0; ws_comparison_pictures[k]; k++) {
        ws_chart charts[MOST_CHARTS];
        int count = fill[k](c, charts);
        if (!count) continue;
        ws_path path = ws_picture_path(c->presentation, ws_comparison_pictures[k]);
        charts->options = c->presentation.options;
        if (!ws_charts_save(path.text, charts, count, error)) return false;
        drawn = ws_path_format("%s%s%s", drawn.text, *drawn.text ? ", " : "", ws_path_name(path.text));
    }
    if (*drawn.text) ws_note(&c->observer, "Drew %s in %s", drawn.text, c->presentation.pictures);
    return true;
}

/* A comparison as pictures: traces and their differences, error against cost, and speed. */
#include "runtime/plot/plot.h"
#include "runtime/system/disk.h"
#include "runtime/workbench/compare/comparison.h"

#include <math.h>

/* More would repeat the colours. */
enum { MOST_SHOWN = WS_BLACK };

typedef struct {
    ws_comparison *c;
    const char *folder;
    ws_text *drawn;
    ws_error *error;
} picture_set;

static bool save(const picture_set *g, const char *name, const ws_chart *charts, int count) {
    ws_text_format(g->drawn, "%s%s", g->drawn->length ? ", " : "", name);
    if (g->c->arena.failed) return ws_out_of_memory(g->error);
    return ws_charts_save(ws_path_format("%s/%s", g->folder, name).text, charts, count, g->error);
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

static bool draw_traces(const picture_set *g) {
    enum { TRACES, GAPS, SPACE_GAPS, CHARTS };
    ws_comparison *c = g->c;
    ws_series series[CHARTS][MOST_SHOWN + 1];
    int count = 0;
    for (int k = 0; k < c->request->count && count < MOST_SHOWN; k++) {
        const ws_variant_result *result = &c->results[k];
        size_t samples = (size_t)result->report.samples;
        if (!result->shown[WS_AS_GIVEN]) continue;
        double *times = WS_NEW(&c->arena, double, 3 * samples);
        if (!times) return ws_out_of_memory(g->error);
        double *gaps = times + samples, *space_gaps = gaps + samples;
        for (size_t n = 0; n < samples; n++) {
            times[n] = (double)n * result->report.sample;
            gaps[n] = result->shown[WS_AS_GIVEN][n] - result->shown[WS_REFERENCE_TRACE][n];
            space_gaps[n] = result->shown[WS_WITHOUT_STEP][n] - result->shown[WS_REFERENCE_TRACE][n];
        }
        const double *values[CHARTS] = {result->shown[WS_AS_GIVEN], gaps, space_gaps};
        for (int chart = 0; chart < CHARTS; chart++)
            series[chart][count] = (ws_series){c->request->variants[k].options_label, times, values[chart],
                                               samples, .colour = (ws_colour)count};
        count++;
    }
    if (!count) return true;
    series[TRACES][count] = (ws_series){c->reference_count > 1 ? "reference of the first" : "reference",
                                        series[TRACES][0].x,
                                        c->results[0].shown[WS_REFERENCE_TRACE],
                                        series[TRACES][0].count,
                                        WS_BLACK,
                                        .dashed = true};
    ws_caption title = ws_caption_format("%s at receiver %d, where the first run is worst", c->shown_name,
                                         c->shown.receiver);
    const char *titles[CHARTS] = {title.text, "Difference from the reference",
                                  "The same as dt goes to 0: the error in space alone"};
    ws_chart charts[CHARTS];
    for (int chart = 0; chart < CHARTS; chart++)
        charts[chart] = (ws_chart){titles[chart],
                                   active_times(&c->results[0]),
                                   {.label = ws_caption_with_unit(c->shown_name, c->shown_unit)},
                                   series[chart],
                                   count + (chart == TRACES)};
    return save(g, "compare_traces.png", charts, CHARTS);
}

/* Each run is a star, with a line to where it would be without its step's error. */
static bool draw_cost(const picture_set *g) {
    const ws_comparison *c = g->c;
    double seconds[MOST_SHOWN][2], misfits[MOST_SHOWN][2], least = INFINITY, most = 0;
    ws_series series[2 * MOST_SHOWN + 1];
    int count = 0;
    for (int k = 0; k < c->request->count && count < MOST_SHOWN; k++) {
        if (!c->results[k].measured) continue;
        double *x = seconds[count], *y = misfits[count];
        x[0] = x[1] = c->results[k].wall_seconds;
        least = fmin(least, x[0]);
        most = fmax(most, x[0]);
        y[0] = 100 * c->results[k].total;
        y[1] = 100 * c->results[k].space;
        series[2 * count] = (ws_series){NULL, x, y, 2, (ws_colour)count, WS_DOT, .dashed = true};
        series[2 * count + 1] = (ws_series){
            c->request->variants[k].options_label, x, y, 1, (ws_colour)count, WS_STAR, .points_only = true};
        count++;
    }
    series[2 * count] = (ws_series){"as dt goes to 0", .colour = WS_GREY, .marker = WS_DOT, .dashed = true};
    /* Fitted tightly, the axis would make much of differences that are only noise. */
    ws_chart chart = {"Error against cost",
                      {least / 2, most * 2, .logarithmic = true, .label = {"wall time (s)"}},
                      {.logarithmic = true, .label = {"misfit (%)"}},
                      series,
                      2 * count + 1};
    return save(g, "compare_cost.png", &chart, 1);
}

/* One curve for each set of runs that differ only in their threads. */
static bool draw_speed(const picture_set *g) {
    ws_comparison *c = g->c;
    ws_series series[MOST_SHOWN];
    int count = 0, total = c->request->count;
    for (int base = 0; base < total && count < MOST_SHOWN; base++) {
        if (c->request->variants[base].same_but_threads != base) continue;
        double *threads = WS_NEW(&c->arena, double, 2 * total);
        if (!threads) return ws_out_of_memory(g->error);
        ws_series *s = &series[count];
        *s = (ws_series){ws_arena_format(&c->arena, "from %s", c->request->variants[base].label),
                         threads,
                         threads + total,
                         0,
                         (ws_colour)count++,
                         .marker = WS_DOT};
        for (int k = base; k < total; k++) {
            if (c->request->variants[k].same_but_threads != base) continue;
            threads[s->count] = c->results[k].report.threads;
            threads[(size_t)total + s->count++] = ws_speed_up(c, k);
        }
    }
    ws_chart chart = {"Speed-up over the first run",
                      {.whole = true, .label = {"threads"}},
                      {.label = {"speed-up"}},
                      series,
                      count};
    return save(g, "compare_speed.png", &chart, 1);
}

bool ws_draw_comparison(ws_comparison *c, const char *folder, ws_text *drawn, ws_error *error) {
    picture_set g = {c, folder, drawn, error};
    return (!c->reference_count || (draw_traces(&g) && draw_cost(&g))) &&
           (!ws_sweeps_threads(c) || draw_speed(&g));
}

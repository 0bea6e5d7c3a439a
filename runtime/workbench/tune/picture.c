/* A search as two charts: speed against the size of a block, beside the memory's limit; and a map of speed
 * over two of the block's sizes. */
#include "runtime/workbench/tune/tuner.h"

enum { MOST_SERIES = 5, MOST_BINS = 24 };

static double block_cells(const ws_tuning *t, const ws_schedule *s) {
    if (s->kind == WS_PLAIN) return ws_box_cells(t->descriptor);
    if (s->kind == WS_STREAM) return 32.0 * s->lanes * s->tile[0];
    return (double)s->tile[0] * s->tile[1] * s->tile[2] * (s->kind == WS_SWEEP ? s->lanes : 1);
}

static ws_caption family_of(const ws_schedule *s) {
    if (s->kind == WS_PLAIN) return (ws_caption){"plain"};
    if (s->kind == WS_SWEEP) return ws_caption_format("sweep, %d lanes", s->lanes);
    if (s->kind == WS_STREAM) return ws_caption_format("%d steps, %d lanes", s->steps, s->lanes);
    int least = 1 << 2 * (int)(log2(s->steps) / 2);
    return ws_caption_format("%d to %d steps", least, 4 * least - 1);
}

static void add_families(const ws_tuning *t, const ws_candidate *end, ws_chart *chart) {
    for (const ws_candidate *best = t->candidates; best < end && chart->series.count < MOST_SERIES; best++) {
        ws_caption family = family_of(&best->schedule);
        int k = 0;
        while (k < chart->series.count && strcmp(chart->series.items[k].label.text, family.text) != 0) k++;
        if (k < chart->series.count) continue;
        ws_series series = ws_nth_series(k, family, true);
        series.points_only = true;
        ws_add_series(chart, series);
        for (const ws_candidate *c = best; c < end; c++)
            if (strcmp(family_of(&c->schedule).text, family.text) == 0)
                ws_add_point(chart, block_cells(t, &c->schedule), c->rate / 1e9);
    }
}

static void mark(const ws_tuning *t, const ws_candidate *c, const char *label, ws_marker marker,
                 ws_chart *chart) {
    if (!c) return;
    ws_add_series(chart, (ws_series){ws_caption_format("%s", label), WS_BLACK, marker, .points_only = true});
    ws_add_point(chart, block_cells(t, &c->schedule), c->rate / 1e9);
}

/* The rate at which the least traffic of a schedule would take all of the memory's bandwidth. One far above
 * the others is only named. */
static void add_limits(const ws_tuning *t, const ws_candidate *end, ws_chart *chart) {
    const ws_candidate *winner = ws_winner_of(t);
    ws_schedule schedules[] = {ws_default_schedule(t->plan, t->gpu ? WS_SWEEP : WS_PLAIN), winner->schedule};
    double left = INFINITY, right = 0, limits[2];
    for (const ws_candidate *c = t->candidates; c < end; c++) {
        left = fmin(left, block_cells(t, &c->schedule) / 1.5);
        right = fmax(right, block_cells(t, &c->schedule) * 1.5);
    }
    chart->x.from = left;
    chart->x.to = right;
    for (int k = 0; t->bandwidth > 0 && k < (schedules[0].kind == schedules[1].kind ? 1 : 2); k++) {
        limits[k] = t->bandwidth / ws_bytes_an_update(t, &schedules[k]) / 1e9;
        ws_caption label =
            ws_caption_format("memory's limit %s: %s", k ? "for the winner" : "without time blocking",
                              ws_digits(limits[k], 3).text);
        ws_add_series(chart, (ws_series){label, WS_BLACK, .dash = k + 1});
        if (k && limits[k] > 3 * fmax(limits[0], t->best_rate / 1e9)) continue;
        chart->y.logarithmic |= limits[k] > 4 * t->best_rate / 1e9;
        ws_add_point(chart, left, limits[k]);
        ws_add_point(chart, right, limits[k]);
    }
}

typedef struct {
    double rate;
    bool has_winner, has_default;
} bin;

/* In doublings. */
static double size_along(const ws_tuning *t, ws_schedule schedule, int axis) {
    return log2(*ws_block_sizes_of(t, &schedule).values[axis]);
}

/* Of the kind that did best among those with blocks. Sizes that are close share a box, with their best rate.
 */
static bool chart_map(const ws_tuning *t, const ws_candidate *end, ws_chart *chart) {
    const ws_candidate *first = ws_winner_of(t);
    for (const ws_candidate *c = t->candidates; c < end && first->schedule.kind == WS_PLAIN; c++) first = c;
    ws_schedule schedule = first->schedule;
    if (schedule.kind == WS_PLAIN) return false;
    double low[2] = {INFINITY, INFINITY}, high[2] = {0}, width[2], slowest = INFINITY, fastest = 0;
    for (const ws_candidate *c = t->candidates; c < end; c++)
        for (int k = 0; k < 2 && c->schedule.kind == schedule.kind; k++) {
            low[k] = fmin(low[k], floor(size_along(t, c->schedule, k)));
            high[k] = fmax(high[k], ceil(size_along(t, c->schedule, k)));
        }
    for (int k = 0; k < 2; k++) width[k] = high[k] - low[k] > 3 ? 1 : 0.5;
    bin bins[MOST_BINS][MOST_BINS] = {{{0}}};
    for (const ws_candidate *c = t->candidates; c < end; c++) {
        if (c->schedule.kind != schedule.kind) continue;
        int at[2];
        for (int k = 0; k < 2; k++)
            at[k] = (int)fmin(round((size_along(t, c->schedule, k) - low[k]) / width[k]), MOST_BINS - 1);
        bin *own = &bins[at[0]][at[1]];
        *own = (bin){own->has_winner ? own->rate
                     : c->is_winner  ? c->rate
                                     : fmax(own->rate, c->rate),
                     own->has_winner || c->is_winner, own->has_default || c->is_default};
    }
    for (int n = 0; n < MOST_BINS * MOST_BINS; n++) {
        double rate = bins[n / MOST_BINS][n % MOST_BINS].rate;
        if (rate > 0) slowest = fmin(slowest, rate), fastest = fmax(fastest, rate);
    }
    ws_block_sizes sizes = ws_block_sizes_of(t, &schedule);
    *chart = (ws_chart){.title = {"The best GPts/s near each block size"}};
    for (int k = 0; k < 2; k++)
        *(k ? &chart->y : &chart->x) =
            (ws_plot_axis){exp2(low[k] - 0.6 * width[k]), exp2(high[k] + 0.6 * width[k]), true, true,
                           ws_caption_format("%s", sizes.names[k])};
    for (int i = 0; i < MOST_BINS; i++)
        for (int j = 0; j < MOST_BINS; j++) {
            bin own = bins[i][j];
            if (own.rate == 0) continue;
            ws_add_label(
                chart, (ws_chart_label){{exp2(low[0] + i * width[0]), exp2(low[1] + j * width[1])},
                                        ws_caption_format("%s%s%s", own.has_winner ? "★ " : "",
                                                          own.has_default ? "○ " : "",
                                                          ws_digits(own.rate / 1e9, 3).text),
                                        true,
                                        fastest > slowest ? (own.rate - slowest) / (fastest - slowest) : 1});
        }
    return true;
}

bool ws_draw_search(const ws_tuning *t, const char *path, ws_picture_options options, ws_error *error) {
    ws_chart charts[2] = {{ws_caption_format("Schedules on %s", t->report->device),
                           {.logarithmic = true, .label = {"cells in a block or tile"}},
                           .y.label = {"GPts/s"},
                           .options = options}};
    const ws_candidate *end = t->candidates;
    while (end < t->candidates + t->count && end->status == WS_TIMED) end++;
    add_families(t, end, charts);
    mark(t, ws_default_of(t), "default", WS_RING, charts);
    mark(t, ws_winner_of(t), "winner", WS_STAR, charts);
    add_limits(t, end, charts);
    return ws_charts_save(path, charts, 1 + chart_map(t, end, &charts[1]), error);
}

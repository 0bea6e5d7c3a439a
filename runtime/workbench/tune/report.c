/* A search as a ranked table, and as a picture of rate against block size. */
#include "runtime/workbench/tune/tuner.h"

#include <stdlib.h>

enum { MOST_ROWS = 40, MOST_SERIES = 6 };

static void add_row(const ws_tuning *search, int rank, ws_text *table) {
    const ws_candidate *c = &search->candidates[rank];
    char schedule[160];
    ws_format_schedule(&c->schedule, schedule, sizeof schedule);
    double share =
        search->bandwidth > 0 ? c->rate * ws_bytes_an_update(search, &c->schedule) / search->bandwidth : 0;
    ws_text_format(table, "%4d %9.3f %9.0f%%", rank + 1, c->rate / 1e9, 100 * share);
    if (search->gpu) ws_text_format(table, " %10d %8d", c->cost.registers, c->cost.spilled_bytes);
    ws_text_format(table, "  %s%s%s\n", schedule, c->is_default ? "  (default)" : "",
                   c->checked ? "  (bits checked)" : "");
}

void ws_tabulate_search(const ws_tuning *search, ws_text *table) {
    int counts[WS_WRONG_BITS + 1] = {0};
    ws_text_format(table,
                   "%s, %s; copies %.0f GB/s, read plus written\n\nrank    GPts/s  bandwidth%s  schedule\n",
                   search->report->device, search->report->backend, search->bandwidth / 1e9,
                   search->gpu ? "  registers  spilled" : "");
    for (int k = 0; k < search->count; k++) {
        const ws_candidate *c = &search->candidates[k];
        counts[c->status]++;
        if (c->status == WS_TIMED && (k < MOST_ROWS || c->is_default || c->is_listed))
            add_row(search, k, table);
    }
    ws_text_format(table,
                   "\nTimed %d. Pruned %d by the cost model and %d by spills; %d could not run, and %d were "
                   "left for lack of time.\n",
                   counts[WS_TIMED], counts[WS_PRUNED], counts[WS_SPILLS],
                   counts[WS_FAULTY] + counts[WS_WRONG_BITS], counts[WS_WAITING]);
    ws_text_add(table,
                "Bandwidth is the share of the copy rate that the schedule's least traffic would take.\n");
}

static double block_cells(const ws_tuning *search, const ws_schedule *s) {
    if (s->kind == WS_PLAIN) return ws_box_cells(search->descriptor);
    if (s->kind == WS_STREAM) return 32.0 * s->lanes * s->tile[0];
    return (double)s->tile[0] * s->tile[1] * s->tile[2] * (s->kind == WS_SWEEP ? s->lanes : 1);
}

static ws_caption family_of(const ws_schedule *s) {
    if (s->kind == WS_PLAIN) return (ws_caption){"plain"};
    if (s->kind == WS_SWEEP) return ws_caption_format("sweep, %d lanes", s->lanes);
    if (s->kind == WS_STREAM) return ws_caption_format("%d steps, %d lanes", s->steps, s->lanes);
    return ws_caption_format("%d steps", s->steps);
}

bool ws_draw_search(const ws_tuning *search, const char *path, ws_picture_options options, ws_error *error) {
    ws_chart chart = {ws_caption_format("Schedules on %s", search->report->device),
                      {.logarithmic = true, .label = {"cells in a block or tile"}},
                      .y.label = {"GPts/s"},
                      .options = options};
    const ws_candidate *end = search->candidates;
    while (end < search->candidates + search->count && end->status == WS_TIMED) end++;
    for (const ws_candidate *best = search->candidates; best < end && chart.series.count < MOST_SERIES;
         best++) {
        ws_caption family = family_of(&best->schedule);
        int k = 0;
        while (k < chart.series.count && strcmp(chart.series.items[k].label.text, family.text) != 0) k++;
        if (k < chart.series.count) continue;
        ws_marker marker = k ? (ws_marker)(WS_DOT + k % 3) : WS_STAR;
        ws_add_series(&chart, (ws_series){family, (ws_colour)k, marker, .points_only = true});
        for (const ws_candidate *c = best; c < end; c++)
            if (strcmp(family_of(&c->schedule).text, family.text) == 0)
                ws_add_point(&chart, block_cells(search, &c->schedule), c->rate / 1e9);
    }
    return ws_charts_save(path, &chart, 1, error);
}

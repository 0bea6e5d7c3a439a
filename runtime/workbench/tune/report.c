/* A search as a ranked table, and as a picture of rate against block size. */
#include "runtime/plot/plot.h"
#include "runtime/workbench/tune/tuner.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_ROWS = 40, MOST_SERIES = 6 };

static void add_row(const ws_tuning *search, int rank, ws_text *table) {
    const ws_candidate *c = &search->candidates[rank];
    char schedule[160];
    ws_format_schedule(&c->schedule, schedule, sizeof schedule);
    double share = search->bandwidth > 0
                       ? c->rate * ws_bytes_an_update(search->plan, &c->schedule) / search->bandwidth
                       : 0;
    ws_text_format(table, "%4d %9.3f %9.0f%%", rank + 1, c->rate / 1e9, 100 * share);
    if (ws_target_of_plan(search->plan)->backend == WS_CUDA)
        ws_text_format(table, " %10d %8d", c->cost.registers, c->cost.spilled_bytes);
    ws_text_format(table, "  %s%s%s\n", schedule, c->is_default ? "  (default)" : "",
                   c->checked ? "  (bits checked)" : "");
}

void ws_tabulate_search(const ws_tuning *search, ws_text *table) {
    const ws_plan *plan = search->plan;
    int counts[WS_WRONG_BITS + 1] = {0};
    ws_text_format(table,
                   "%s, %s; copies %.0f GB/s, read plus written\n\nrank    GPts/s  bandwidth%s  schedule\n",
                   ws_plan_report(plan)->device, ws_plan_report(plan)->backend, search->bandwidth / 1e9,
                   ws_target_of_plan(plan)->backend == WS_CUDA ? "  registers  spilled" : "");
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

static double block_cells(const ws_plan *plan, const ws_schedule *s) {
    if (s->kind == WS_PLAIN) return ws_box_cells(&ws_compilation_of(plan)->descriptor);
    if (s->kind == WS_STREAM) return 32.0 * s->lanes * s->tile[0];
    return (double)s->tile[0] * s->tile[1] * s->tile[2] * (s->kind == WS_SWEEP ? s->lanes : 1);
}

static const char *family_of(ws_arena *arena, const ws_schedule *s) {
    if (s->kind == WS_PLAIN) return "plain";
    if (s->kind == WS_SWEEP) return ws_arena_format(arena, "sweep, %d lanes", s->lanes);
    return s->kind == WS_STREAM ? ws_arena_format(arena, "%d steps, %d lanes", s->steps, s->lanes)
                                : ws_arena_format(arena, "%d steps", s->steps);
}

bool ws_draw_search(const ws_tuning *search, const char *path, ws_error *error) {
    ws_arena arena = {0};
    ws_series series[MOST_SERIES];
    double *values = WS_NEW(&arena, double, 2 * MOST_SERIES * search->count);
    int count = 0;
    for (const ws_candidate *c = search->candidates;
         values && c < search->candidates + search->count && c->status == WS_TIMED; c++) {
        const char *label = family_of(&arena, &c->schedule);
        int k = 0;
        while (k < count && strcmp(series[k].label, label) != 0) k++;
        if (k == MOST_SERIES) continue;
        double *x = values + 2 * k * search->count, *y = x + search->count;
        if (k == count)
            series[count++] = (ws_series){label,
                                          x,
                                          y,
                                          0,
                                          (ws_colour)(k % WS_BLACK),
                                          k ? (ws_marker)(WS_DOT + k % 3) : WS_STAR,
                                          .points_only = true};
        x[series[k].count] = block_cells(search->plan, &c->schedule);
        y[series[k].count++] = c->rate / 1e9;
    }
    ws_caption title = ws_caption_format("Schedules on %s", ws_plan_report(search->plan)->device);
    ws_chart chart = {title.text,
                      {.logarithmic = true, .label = {"cells in a block or tile"}},
                      {.label = {"GPts/s"}},
                      series,
                      count};
    bool ok = values ? ws_charts_save(path, &chart, 1, error) : ws_out_of_memory(error);
    ws_arena_free(&arena);
    return ok;
}

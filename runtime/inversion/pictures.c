#include "runtime/inversion/pictures.h"

#include "runtime/output/outputs.h"
#include "runtime/plot/plot.h"

#include <math.h>
#include <stdlib.h>

/* One panel, or three for a cube. Gives their number. */
static int add_panels(const ws_problem *problem, const ws_array *values, const char *title,
                      ws_caption quantity, ws_arena *arena, ws_panel *panels) {
    ws_file_axis axes[WS_AXES];
    ws_picture_view views[WS_MOST_VIEWS];
    ws_grid_axes(problem, 0, axes);
    int count =
        ws_views_of(values, axes, &(ws_view_request){.through = ws_slicing_point(problem, 0)}, arena, views);
    for (int k = 0; k < count; k++)
        panels[k] = (ws_panel){.view = views[k],
                               .title = ws_caption_format("%s%s%.60s", title, *title && count > 1 ? ", " : "",
                                                          views[k].place.text),
                               .quantity = quantity};
    return count;
}

static bool save(ws_figure figure, ws_panel *panels, ws_arena *arena, const char *path, ws_error *error) {
    figure.panels = panels;
    bool ok = arena->failed ? ws_out_of_memory(error) : ws_figure_save(&figure, path, error);
    ws_arena_free(arena);
    return ok;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Gradients peak sharply at sources and receivers, so the colours end below the largest hundredth. */
static double clip_level(const ws_picture_view *view, ws_arena *arena) {
    size_t count = (size_t)view->columns * (size_t)view->rows;
    double *magnitudes = WS_NEW(arena, double, count);
    if (!magnitudes || count == 0) return 0;
    for (size_t k = 0; k < count; k++) magnitudes[k] = fabs(view->values[k]);
    qsort(magnitudes, count, sizeof *magnitudes, ascending);
    return magnitudes[count * 99 / 100];
}

bool ws_draw_kernel(const ws_problem *problem, const char *title, const ws_array *values, const char *path,
                    ws_error *error) {
    ws_panel panels[WS_MOST_VIEWS];
    ws_arena arena = {0};
    ws_figure figure = {.title = ws_caption_format("%.100s", title), .style = WS_AS_FIELD};
    figure.panel_count = add_panels(problem, values, "", figure.title, &arena, panels);
    double clip = 0;
    for (int k = 0; k < figure.panel_count; k++) clip = fmax(clip, clip_level(&panels[k].view, &arena));
    for (int k = 0; k < figure.panel_count; k++) panels[k].low = -(panels[k].high = clip);
    return save(figure, panels, &arena, path, error);
}

bool ws_draw_inverted_model(const ws_parameterisation *params, int k, const ws_array *start,
                            const ws_array *model, const char *path, ws_error *error) {
    const ws_material *material = &params->problem.equations->materials[params->bounds[k].material];
    ws_caption quantity = ws_caption_with_unit(material->name, material->unit);
    ws_panel panels[2 * WS_MOST_VIEWS];
    ws_arena arena = {0};
    ws_figure figure = {.title = ws_caption_format("%.100s", material->name), .style = WS_AS_MODEL};
    figure.columns = add_panels(&params->problem, start, "start", quantity, &arena, panels);
    figure.panel_count = figure.columns + add_panels(&params->problem, model, "inverted", quantity, &arena,
                                                     panels + figure.columns);
    if (!arena.failed) ws_share_limits(panels, figure.panel_count, figure.style);
    return save(figure, panels, &arena, path, error);
}

/* A line for each stage, since each measures other frequencies. */
bool ws_draw_misfits(const ws_history *history, const char *path, ws_error *error) {
    ws_arena arena = {0};
    ws_series *lines = WS_NEW(&arena, ws_series, history->count);
    double *x = WS_NEW(&arena, double, 2 * history->count), *y = WS_NEW(&arena, double, 2 * history->count);
    ws_chart chart = {.title = "Misfit",
                      .x = {.whole = true, .label = {"iteration"}},
                      .y = {.logarithmic = true, .label = {"misfit"}},
                      .series = lines};
    for (int k = 0; !arena.failed && k < history->count; k++) {
        const ws_iteration *row = &history->log[k];
        if (k == 0 || row->band != row[-1].band) {
            const char *label = row->low_pass > 0 ? ws_arena_format(&arena, "below %s Hz",
                                                                    ws_caption_number(row->low_pass).text)
                                                  : "all frequencies";
            lines[chart.series_count++] =
                (ws_series){label, x, y, 1, (ws_colour)(row->band % WS_BLACK), .marker = WS_DOT};
            *x++ = k;
            *y++ = row->before;
        }
        *x++ = k + 1;
        *y++ = row->after;
        lines[chart.series_count - 1].count++;
    }
    bool ok = arena.failed ? ws_out_of_memory(error) : ws_charts_save(path, &chart, 1, error);
    ws_arena_free(&arena);
    return ok;
}

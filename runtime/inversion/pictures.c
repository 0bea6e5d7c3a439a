#include "runtime/inversion/optimiser/optimiser.h"
#include "runtime/plot/plot.h"

static void add_panels(ws_figure *figure, const ws_problem *problem, const ws_array *values, ws_caption title,
                       ws_caption quantity) {
    ws_grid_axes grid = ws_axes_of_grid(problem->equations->dimensions, &problem->scheme.grid);
    ws_add_panels(figure, values, grid.axes,
                  (ws_panel_request){title, quantity, .through = ws_slicing_point(problem, 0)});
}

bool ws_draw_kernel(const ws_problem *problem, const char *title, const ws_array *values, const char *path,
                    ws_picture_options options, ws_error *error) {
    ws_auto_figure figure = {ws_caption_format("%.100s", title), .style = WS_AS_KERNEL, .options = options};
    add_panels(&figure, problem, values, (ws_caption){""}, figure.title);
    return ws_figure_save(&figure, path, error);
}

bool ws_draw_inverted_model(const ws_parameterisation *params, int k, const ws_array *start,
                            const ws_array *model, const char *path, ws_picture_options options,
                            ws_error *error) {
    const ws_material *material = &params->problem.equations->materials[params->bounds[k].material];
    ws_caption quantity = ws_caption_with_unit(material->name, material->unit);
    ws_auto_figure figure = {ws_caption_format("%.100s", material->name), WS_AS_MODEL, .columns = 1,
                             .options = options};
    add_panels(&figure, &params->problem, start, (ws_caption){"start"}, quantity);
    add_panels(&figure, &params->problem, model, (ws_caption){"inverted"}, quantity);
    ws_share_limits(&figure, 0);
    return ws_figure_save(&figure, path, error);
}

/* A line for each stage, since each measures other frequencies. */
bool ws_draw_misfits(const ws_history *history, const char *path, ws_picture_options options,
                     ws_error *error) {
    ws_chart chart = {{"Misfit"},
                      .x = {.whole = true, .label = {"iteration"}},
                      .y = {.logarithmic = true, .label = {"misfit"}},
                      .options = options};
    for (int k = 0; k < history->count; k++) {
        const ws_iteration *row = &history->log[k];
        if (k == 0 || row->band != row[-1].band) {
            ws_caption label = ws_caption_format("below %s Hz", ws_caption_number(row->low_pass).text);
            if (row->low_pass <= 0) label = (ws_caption){"all frequencies"};
            ws_add_series(&chart, ws_nth_series(row->band, label, true));
            ws_add_point(&chart, k, row->before);
        }
        ws_add_point(&chart, k + 1, row->after);
    }
    return ws_charts_save(path, &chart, 1, error);
}

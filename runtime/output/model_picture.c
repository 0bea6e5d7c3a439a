/* model.png: the materials, with the survey on them. */
#include "runtime/output/outputs.h"
#include "runtime/plot/plot.h"

enum { MOST_PANELS = 9, MOST_MARKS = 5000 };

/* Shots that share a list of receivers show it once, and a huge survey is thinned. */
static ws_series marks_of(const ws_problem *problem, const ws_picture_view *view, bool sources,
                          ws_arena *arena) {
    int dimensions = problem->equations->dimensions, axes[2];
    for (int k = 0; k < 2; k++)
        axes[k] = dimensions == 3 ? view->axes[k] : dimensions == 2 ? 2 * view->axes[k] : WS_FAST;
    double *x = WS_NEW(arena, double, MOST_MARKS), *y = WS_NEW(arena, double, MOST_MARKS);
    size_t total = 0, count = 0;
    for (int pass = 0; x && y && pass < 2; pass++) {
        size_t seen = 0;
        for (const ws_shot *shot = problem->shots; shot < problem->shots + problem->shot_count; shot++) {
            if (!sources && shot > problem->shots && shot->receivers == shot[-1].receivers) continue;
            for (int k = 0; k < (sources ? shot->source_count : shot->receiver_count); k++, seen++) {
                if (pass == 0 || seen % (total / MOST_MARKS + 1)) continue;
                const double *at = sources ? shot->sources[k].point.at : shot->receivers[k].at;
                x[count] = at[axes[0]];
                y[count++] = at[axes[1]];
            }
        }
        total = seen;
    }
    return (ws_series){.label = !count    ? NULL
                                : sources ? "sources"
                                          : "receivers",
                       .x = x,
                       .y = y,
                       .count = count,
                       .colour = sources ? WS_RED : WS_WHITE,
                       .marker = sources ? WS_STAR : WS_TRIANGLE,
                       .points_only = true};
}

static void add_panels(const ws_problem *problem, const ws_material *material, const ws_picture_view *views,
                       int count, ws_arena *arena, ws_panel *panels, ws_figure *figure) {
    for (int k = 0; k < count && figure->panel_count < MOST_PANELS; k++) {
        ws_series *marks = WS_NEW(arena, ws_series, 2);
        if (!marks) return;
        for (int sources = 0; sources < 2; sources++)
            marks[sources] = marks_of(problem, &views[k], sources, arena);
        panels[figure->panel_count++] =
            (ws_panel){.view = views[k],
                       .title = ws_caption_format("%.40s%s%.60s", material->name, count > 1 ? ", " : "",
                                                  views[k].place.text),
                       .quantity = ws_caption_with_unit(material->name, material->unit),
                       .overlays = marks,
                       .overlay_count = 2};
    }
    if (count < 2) return;
    ws_share_limits(panels + figure->panel_count - count, count, WS_AS_MODEL);
    figure->columns = count;
}

/* A uniform material, as two cells an axis that span the grid. */
static int uniform_views(const ws_problem *problem, double value, ws_arena *arena, ws_picture_view *views) {
    double values[] = {value, value, value, value, value, value, value, value};
    ws_file_axis axes[WS_AXES];
    ws_array array = {
        .rank = ws_grid_axes(problem, 0, axes), .shape = {2, 2, 2}, .type = WS_FLOAT64, .data = values};
    for (int axis = 0, k = 0; axis < WS_AXES; axis++) {
        if (!ws_axis_used(array.rank, axis)) continue;
        double cell = axes[k].spacing, length = cell * problem->scheme.grid.size[axis];
        axes[k].spacing = array.rank == 1 ? length : length / 2;
        axes[k++].origin += (array.rank == 1 ? 0 : length / 4) - cell / 2;
    }
    int count = ws_views_of(&array, axes, NULL, arena, views);
    for (int k = 0; k < count; k++) views[k].place = ws_caption_format("uniform");
    return count;
}

bool ws_draw_model(const ws_outputs *outputs, ws_model_summary *summary, ws_error *error) {
    const ws_problem *problem = outputs->problem;
    const ws_equations *equations = problem->equations;
    ws_panel panels[MOST_PANELS];
    ws_figure figure = {.title = ws_caption_format("Model"), .style = WS_AS_MODEL, .panels = panels};
    ws_arena arena = {0};
    bool ok = true;
    for (int k = 0; ok && k < equations->material_count && figure.panel_count < MOST_PANELS; k++) {
        if (!problem->model[k].fetch) continue;
        const ws_material_summary *material = ws_summary_of(summary, k, error);
        ok = material;
        if (ok)
            add_panels(problem, &equations->materials[k], material->views, material->view_count, &arena,
                       panels, &figure);
    }
    if (ok && figure.panel_count == 0 && equations->material_count > 0 && !problem->model[0].fetch) {
        ws_picture_view views[WS_MOST_VIEWS];
        int count = uniform_views(problem, problem->model[0].constant, &arena, views);
        add_panels(problem, &equations->materials[0], views, count, &arena, panels, &figure);
    }
    ok = ok && (!arena.failed || ws_out_of_memory(error)) &&
         (figure.panel_count == 0 ||
          ws_figure_save(&figure, ws_staging_path(&outputs->staging, "model.png").text, error));
    ws_arena_free(&arena);
    return ok;
}

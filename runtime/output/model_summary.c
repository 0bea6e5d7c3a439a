/* Keeps a checksum and small panels of each material as it is fetched, and draws the model from them. */
#include "runtime/output/outputs.h"

enum { MOST_SHOWN = 6, MOST_MARKS = 5000 };

typedef struct {
    ws_input input;
    const ws_problem *problem;
    const ws_material *material;
    bool is_shown, shares_picture, is_current;
    uint32_t checksum; /* only where there are several shots */
    ws_figure figure;
} material_summary;

struct ws_model_summary {
    int count;
    material_summary materials[];
};

static ws_panel_request request_for(const ws_material *material) {
    return (ws_panel_request){ws_caption_format("%.40s", material->name),
                              .quantity = ws_caption_with_unit(material->name, material->unit)};
}

static bool fetch_and_summarise(void *context, ws_array *values, ws_error *error) {
    material_summary *own = context;
    if (!ws_fetch_on_host(&own->input, 0, 0, values, error)) return false;
    own->checksum = own->problem->shot_count > 1 ? ws_checksum(values->data, ws_array_bytes(values)) : 0;
    own->is_current = true;
    ws_figure_free(&own->figure);
    own->figure.panel_count = 0;
    ws_grid_axes grid = ws_axes_of_problem(own->problem);
    ws_array shaped = {grid.rank, .type = values->type,
                       .data = values->data}; /* a fetch need not give the shape */
    memcpy(shaped.shape, grid.shape, sizeof grid.shape);
    ws_panel_request request = request_for(own->material);
    request.through = ws_slicing_point(own->problem, 0);
    request.small = own->shares_picture;
    if (own->is_shown) ws_add_panels(&own->figure, &shaped, grid.axes, request);
    return true;
}

static bool make_current(material_summary *own, ws_error *error) {
    ws_auto_array values = {0};
    return own->is_current || fetch_and_summarise(own, &values, error);
}

ws_model_summary *ws_model_summary_create(const ws_problem *problem, bool with_panels) {
    int count = problem->equations->material_count;
    ws_model_summary *summary = calloc(1, sizeof *summary + (size_t)count * sizeof *summary->materials);
    for (int k = 0, varying = 0; summary && k < count; k++) {
        varying += problem->model[k].fetch != NULL;
        summary->materials[summary->count++] = (material_summary){
            problem->model[k], problem, &problem->equations->materials[k],
            .is_shown = with_panels && varying <= MOST_SHOWN, .shares_picture = varying > 3};
    }
    return summary;
}

ws_model_summary *ws_model_summary_attach(ws_problem *problem, bool with_panels) {
    ws_model_summary *summary = ws_model_summary_create(problem, with_panels);
    for (int k = 0; summary && k < summary->count; k++) {
        ws_input *input = &problem->model[k];
        if (input->fetch)
            *input = (ws_input){input->constant,
                                fetch_and_summarise,
                                &summary->materials[k],
                                .place = input->place,
                                .sample = input->sample,
                                .refine = input->refine,
                                .sample_context = input->sample_context};
    }
    return summary;
}

void ws_model_summary_set_checksums(ws_model_summary *summary, const uint32_t *checksums) {
    for (int k = 0; k < summary->count; k++) {
        summary->materials[k].checksum = checksums[k];
        summary->materials[k].figure.panel_count = 0;
        summary->materials[k].is_current = true;
    }
}

void ws_model_summary_free(ws_model_summary *summary) {
    for (int k = 0; summary && k < summary->count; k++) ws_figure_free(&summary->materials[k].figure);
    free(summary);
}

bool ws_material_checksum(ws_model_summary *summary, int material, double *checksum, ws_error *error) {
    if (!make_current(&summary->materials[material], error)) return false;
    *checksum = summary->materials[material].checksum;
    return true;
}

/* Shots that share a list of receivers show it once. */
static int marks_in(const ws_problem *problem, const ws_shot *shot, bool sources) {
    if (sources) return shot->source_count;
    return shot > problem->shots && shot->receivers == shot[-1].receivers ? 0 : shot->receiver_count;
}

/* A huge survey is thinned. */
static void add_marks(const ws_problem *problem, bool sources, ws_panel *panel) {
    static const ws_series styles[] = {{{"receivers"}, WS_WHITE, WS_TRIANGLE, .points_only = true},
                                       {{"sources"}, WS_RED, WS_STAR, .points_only = true}};
    static const int grid_axes[][WS_AXES] = {{WS_FAST}, {0, WS_FAST}, {0, 1, WS_FAST}};
    const int *axis = grid_axes[problem->equations->dimensions - 1];
    const ws_shot *end = problem->shots + problem->shot_count;
    long total = 0, seen = 0;
    for (const ws_shot *shot = problem->shots; shot < end; shot++) total += marks_in(problem, shot, sources);
    if (total) ws_add_series(&panel->overlay, styles[sources]);
    for (const ws_shot *shot = problem->shots; shot < end; shot++)
        for (int k = 0; k < marks_in(problem, shot, sources); k++) {
            const double *at = sources ? shot->sources[k].point.at : shot->receivers[k].at;
            if (seen++ % (total / MOST_MARKS + 1) == 0)
                ws_add_point(&panel->overlay, at[axis[panel->axes[0]]], at[axis[panel->axes[1]]]);
        }
}

/* The first material, as two cells an axis that span the grid. */
static void add_uniform(const ws_problem *problem, ws_figure *figure) {
    double value = problem->model[0].constant,
           values[] = {value, value, value, value, value, value, value, value};
    ws_grid_axes grid = ws_axes_of_problem(problem);
    for (int k = 0; k < grid.rank; k++) {
        double cell = grid.axes[k].spacing, length = cell * (double)grid.shape[k];
        grid.axes[k].spacing = grid.rank == 1 ? length : length / 2;
        grid.axes[k].origin += (grid.rank == 1 ? 0 : length / 4) - cell / 2;
    }
    ws_panel_request request = request_for(problem->equations->materials);
    ws_add_panels(figure, &(ws_array){grid.rank, {2, 2, 2}, WS_FLOAT64, .data = values}, grid.axes, request);
    for (int k = 0; k < figure->panel_count; k++)
        figure->panels[k].title = ws_caption_format("%s, uniform", request.title.text);
}

bool ws_draw_model(const ws_outputs *outputs, ws_model_summary *summary, ws_error *error) {
    const ws_problem *problem = outputs->problem;
    ws_auto_figure figure = {{"Model"}, .style = WS_AS_MODEL, .options = outputs->pictures};
    for (int m = 0; m < summary->count && figure.panel_count < WS_MOST_PANELS; m++) {
        const ws_figure *own = &summary->materials[m].figure;
        if (!problem->model[m].fetch) continue;
        if (!make_current(&summary->materials[m], error)) return false;
        for (int k = 0; k < own->panel_count; k++) figure.panels[figure.panel_count++] = own->panels[k];
        figure.columns = ws_max(figure.columns, own->columns);
        figure.arena.failed |= own->arena.failed;
    }
    if (figure.panel_count == 0 && summary->count > 0 && !problem->model[0].fetch)
        add_uniform(problem, &figure);
    for (int k = 0; k < 2 * figure.panel_count; k++) add_marks(problem, k % 2, &figure.panels[k / 2]);
    return figure.panel_count == 0 ||
           ws_figure_save(
               &figure,
               ws_staging_path(&outputs->staging, ws_picture_name(outputs->pictures, "model").text).text,
               error);
}

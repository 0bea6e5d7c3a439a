#include "runtime/output/model_summary.h"

#include "runtime/output/outputs.h"

#include <stdlib.h>

enum { MOST_VIEWED = 6 };

typedef struct {
    ws_material_summary material;
    ws_input input;
    const ws_problem *problem;
    ws_arena arena;
    bool wants_views, shares_picture, is_current;
} entry;

struct ws_model_summary {
    entry entries[WS_MAX_MATERIALS];
};

const double *ws_slicing_point(const ws_problem *problem, int shot) {
    bool has_source = problem->equations->dimensions == 3 && problem->shots[shot].source_count > 0;
    return has_source ? problem->shots[shot].sources[0].point.at : NULL;
}

static bool fetch_and_summarise(void *context, ws_array *values, ws_error *error) {
    entry *own = context;
    const ws_problem *problem = own->problem;
    if (!ws_fetch_on_host(&own->input, 0, 0, values, error)) return false;
    ws_arena_free(&own->arena);
    own->arena = (ws_arena){0};
    own->material.checksum = problem->shot_count > 1 ? ws_checksum(values->data, ws_array_bytes(values)) : 0;
    own->is_current = true;
    if (!own->wants_views) return true;
    ws_file_axis axes[WS_AXES];
    ws_array shaped = *values; /* a fetch need not give the shape */
    shaped.rank = ws_grid_axes(problem, 0, axes);
    for (int axis = 0, k = 0; axis < WS_AXES; axis++)
        if (ws_axis_used(shaped.rank, axis)) shaped.shape[k++] = (size_t)problem->scheme.grid.size[axis];
    ws_view_request request = {.through = ws_slicing_point(problem, 0), .small = own->shares_picture};
    own->material.view_count = ws_views_of(&shaped, axes, &request, &own->arena, own->material.views);
    return true;
}

ws_model_summary *ws_model_summary_create(const ws_problem *problem, bool with_views) {
    ws_model_summary *summary = calloc(1, sizeof *summary);
    for (int k = 0, viewed = 0; summary && k < problem->equations->material_count; k++) {
        viewed += problem->model[k].fetch != NULL;
        summary->entries[k] = (entry){.input = problem->model[k],
                                      .problem = problem,
                                      .shares_picture = viewed > 3,
                                      .wants_views = with_views && viewed <= MOST_VIEWED};
    }
    return summary;
}

ws_model_summary *ws_model_summary_attach(ws_problem *problem, bool with_views) {
    ws_model_summary *summary = ws_model_summary_create(problem, with_views);
    for (int k = 0; summary && k < problem->equations->material_count; k++) {
        if (!problem->model[k].fetch) continue;
        problem->model[k].fetch_planes = NULL;
        problem->model[k].fetch = fetch_and_summarise;
        problem->model[k].context = &summary->entries[k];
    }
    return summary;
}

void ws_model_summary_set_checksums(ws_model_summary *summary, const uint32_t *checksums) {
    for (int k = 0; k < WS_MAX_MATERIALS; k++) {
        summary->entries[k].material = (ws_material_summary){.checksum = checksums[k]};
        summary->entries[k].is_current = true;
    }
}

void ws_model_summary_free(ws_model_summary *summary) {
    for (int k = 0; summary && k < WS_MAX_MATERIALS; k++) ws_arena_free(&summary->entries[k].arena);
    free(summary);
}

const ws_material_summary *ws_summary_of(ws_model_summary *summary, int material, ws_error *error) {
    entry *own = &summary->entries[material];
    ws_array values = {0};
    bool ok = own->is_current || fetch_and_summarise(own, &values, error);
    ws_array_free(&values);
    return ok ? &own->material : NULL;
}

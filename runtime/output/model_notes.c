#include "runtime/output/model_notes.h"

#include "runtime/output/outputs.h"

#include <stdlib.h>

enum { MOST_VIEWED = 6 };

typedef struct {
    ws_material_note note;
    ws_input input;
    const ws_problem *problem;
    ws_arena arena;
    bool wants_views, shares_picture, taken;
} watcher;

struct ws_model_notes {
    watcher watchers[WS_MAX_MATERIALS];
};

const double *ws_slicing_point(const ws_problem *problem, int shot) {
    bool has_source = problem->equations->dimensions == 3 && problem->shots[shot].source_count > 0;
    return has_source ? problem->shots[shot].sources[0].point.at : NULL;
}

static bool fetch_and_note(void *context, ws_array *values, ws_error *error) {
    watcher *watch = context;
    const ws_problem *problem = watch->problem;
    if (!watch->input.fetch(watch->input.context, values, error)) return false;
    ws_arena_free(&watch->arena);
    watch->arena = (ws_arena){0};
    watch->note.checksum = problem->shot_count > 1 ? ws_checksum(values->data, ws_array_bytes(values)) : 0;
    watch->taken = true;
    if (!watch->wants_views) return true;
    ws_file_axis axes[WS_AXES];
    ws_array shaped = *values; /* a fetch need not give the shape */
    shaped.rank = ws_grid_axes(problem, 0, axes);
    for (int axis = 0, k = 0; axis < WS_AXES; axis++)
        if (ws_axis_used(shaped.rank, axis)) shaped.shape[k++] = (size_t)problem->scheme.grid.size[axis];
    ws_view_request request = {.through = ws_slicing_point(problem, 0), .small = watch->shares_picture};
    watch->note.view_count = ws_views_of(&shaped, axes, &request, &watch->arena, watch->note.views);
    return true;
}

ws_model_notes *ws_model_notes_create(const ws_problem *problem, bool with_views) {
    ws_model_notes *notes = calloc(1, sizeof *notes);
    for (int k = 0, viewed = 0; notes && k < problem->equations->material_count; k++) {
        viewed += problem->model[k].fetch != NULL;
        notes->watchers[k] = (watcher){.input = problem->model[k],
                                       .problem = problem,
                                       .shares_picture = viewed > 3,
                                       .wants_views = with_views && viewed <= MOST_VIEWED};
    }
    return notes;
}

ws_model_notes *ws_model_notes_attach(ws_problem *problem, bool with_views) {
    ws_model_notes *notes = ws_model_notes_create(problem, with_views);
    for (int k = 0; notes && k < problem->equations->material_count; k++) {
        if (!problem->model[k].fetch) continue;
        problem->model[k].fetch_planes = NULL;
        problem->model[k].fetch = fetch_and_note;
        problem->model[k].context = &notes->watchers[k];
    }
    return notes;
}

void ws_model_notes_give(ws_model_notes *notes, const uint32_t *checksums) {
    for (int k = 0; k < WS_MAX_MATERIALS; k++) {
        notes->watchers[k].note = (ws_material_note){.checksum = checksums[k]};
        notes->watchers[k].taken = true;
    }
}

void ws_model_notes_free(ws_model_notes *notes) {
    for (int k = 0; notes && k < WS_MAX_MATERIALS; k++) ws_arena_free(&notes->watchers[k].arena);
    free(notes);
}

const ws_material_note *ws_note_of(ws_model_notes *notes, int material, ws_error *error) {
    watcher *watch = &notes->watchers[material];
    ws_array values = {0};
    bool ok = watch->taken || fetch_and_note(watch, &values, error);
    ws_array_free(&values);
    return ok ? &watch->note : NULL;
}

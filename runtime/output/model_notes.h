/* What the output folder needs to know of the model: a checksum and a small view of each material. */
#ifndef WS_MODEL_NOTES_H
#define WS_MODEL_NOTES_H

#include "runtime/plan/problem.h"
#include "runtime/plot/plot.h"

typedef struct {
    uint32_t checksum; /* only where there are several shots */
    ws_picture_view views[WS_MOST_VIEWS];
    int view_count;
} ws_material_note;

typedef struct ws_model_notes ws_model_notes;

/* Changes the problem's inputs so that notes are taken whenever a plan fetches them. A model that is costly
 * to compute is then not computed again for the folder. Free the notes after the plan. NULL if out of memory.
 */
ws_model_notes *ws_model_notes_attach(ws_problem *problem, bool with_views);
/* Notes that fetch for themselves. */
ws_model_notes *ws_model_notes_create(const ws_problem *problem, bool with_views);
/* For a model that this process must not fetch: each material's checksum, and no views. */
void ws_model_notes_give(ws_model_notes *notes, const uint32_t *checksums);
void ws_model_notes_free(ws_model_notes *notes);

/* Of a material that has a `fetch`, which is called if no note was taken yet. NULL on a fault. */
const ws_material_note *ws_note_of(ws_model_notes *notes, int material, ws_error *error);

/* Where pictures slice a cube, as x, y and z: at the shot's first source. NULL, for the middle, if it has
 * none. */
const double *ws_slicing_point(const ws_problem *problem, int shot);

#endif

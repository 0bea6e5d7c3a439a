/* What the output folder needs to know of the model: a checksum and a small view of each material. */
#ifndef WS_MODEL_SUMMARY_H
#define WS_MODEL_SUMMARY_H

#include "runtime/plan/problem.h"
#include "runtime/plot/plot.h"

typedef struct {
    uint32_t checksum; /* only where there are several shots */
    ws_picture_view views[WS_MOST_VIEWS];
    int view_count;
} ws_material_summary;

typedef struct ws_model_summary ws_model_summary;

/* Wraps the problem's inputs, so that the summary is made whenever a plan fetches them. A costly model is
 * then not computed again for the folder. Free it after the plan. NULL if out of memory. */
ws_model_summary *ws_model_summary_attach(ws_problem *problem, bool with_views);
/* A summary that fetches each material when it is first asked for. */
ws_model_summary *ws_model_summary_create(const ws_problem *problem, bool with_views);
/* For a model that this process must not fetch: each material's checksum, and no views. */
void ws_model_summary_set_checksums(ws_model_summary *summary, const uint32_t *checksums);
void ws_model_summary_free(ws_model_summary *summary);

/* Of a material that has a `fetch`. NULL on an error. */
const ws_material_summary *ws_summary_of(ws_model_summary *summary, int material, ws_error *error);

/* Where pictures slice a cube, as x, y and z: at the shot's first source. NULL, for the middle, if it has
 * none. */
const double *ws_slicing_point(const ws_problem *problem, int shot);

#endif

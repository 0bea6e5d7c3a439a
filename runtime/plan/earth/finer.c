/* Averages files that are finer than the grid over each whole cell, so that thin beds count in full. */
#include "runtime/plan/earth/averaging.h"

#include <math.h>
#include <string.h>

bool ws_find_refinement(const ws_problem *problem, int *factors) {
    for (int axis = 0; axis < WS_AXES; axis++) factors[axis] = 1;
    for (const ws_input *input = problem->model; input < problem->model + problem->equations->material_count;
         input++)
        if (input->refine) input->refine(input->sample_context, factors, NULL, &(ws_error){0});
    return ws_cell_count(factors) > 1;
}

/* Walks over the points of the finer grid in the cell at some position after a node. */
typedef struct {
    const ws_model_planes *planes;
    ws_box box;
    double middle[WS_AXES];
    int next[WS_AXES];
    ws_media media;
    double shares[WS_MOST_TRIALS];
} cell_walk;

static void start_walk(cell_walk *w, const ws_model_planes *p, size_t node, ws_position position) {
    w->planes = p;
    w->media.count = 0;
    for (int axis = 0; axis < WS_AXES; axis++) {
        int factor = p->averaging->refinement[axis],
            last = (p->averaging->problem->scheme.grid.size[axis] - 1) * factor;
        int index = p->first[axis] + (int)(node / p->stride[axis] % (size_t)p->size[axis]),
            half = (int)(position >> axis & 1);
        w->middle[axis] = (index + 0.5 * half) * factor;
        /* A layer continues the outermost cell, which should then be a whole one. */
        const ws_side *sides = p->averaging->problem->scheme.sides[axis];
        if (factor > 1 && last && sides[WS_LOW].cells) w->middle[axis] = fmax(w->middle[axis], 0.5 * factor);
        if (factor > 1 && last && sides[WS_HIGH].cells)
            w->middle[axis] = fmin(w->middle[axis], last - 0.5 * factor);
        w->next[axis] = w->box.low[axis] = ws_min(ws_max((int)ceil(w->middle[axis] - 0.5 * factor), 0), last);
        w->box.high[axis] = ws_min((int)(w->middle[axis] + 0.5 * factor), last) + 1;
    }
}

/* What is not a finer file is that of the nearest node. */
static void add_point(const ws_model_planes *p, const int *point, ws_media *media) {
    const ws_averaging *a = p->averaging;
    size_t node = 0, fine = 0;
    for (int axis = 0; axis < WS_AXES; axis++) {
        int factor = a->refinement[axis], nearest = (point[axis] + factor / 2) / factor - p->first[axis];
        node += (size_t)ws_min(ws_max(nearest, 0), p->size[axis] - 1) * p->stride[axis];
        fine = fine * (size_t)((a->problem->scheme.grid.size[axis] - 1) * factor + 1) + (size_t)point[axis];
    }
    ws_add_medium(p, node, media);
    for (int m = 0; m < a->given_count; m++)
        if (p->finer[m].data) media->values[media->count - 1][m] = ws_array_get(&p->finer[m], fine);
}

/* Adds the next few points to the media, with half shares on the cell's faces. False if none are left. */
static bool take_points(cell_walk *w) {
    if (w->next[0] == w->box.high[0]) return false;
    while (w->media.count < WS_MOST_TRIALS && w->next[0] < w->box.high[0]) {
        double *share = &w->shares[w->media.count];
        *share = 1;
        for (int axis = 0; axis < WS_AXES; axis++)
            if (2 * fabs(w->next[axis] - w->middle[axis]) == w->planes->averaging->refinement[axis])
                *share /= 2;
        add_point(w->planes, w->next, &w->media);
        for (int axis = WS_FAST; ++w->next[axis] == w->box.high[axis] && axis > 0; axis--)
            w->next[axis] = w->box.low[axis];
    }
    return true;
}

void ws_average_finer_files(const ws_model_planes *p, size_t node, double *materials) {
    const ws_averaging *a = p->averaging;
    ws_blend blend = {.normal = WS_FAST};
    cell_walk w;
    start_walk(&w, p, node, 0);
    add_point(p, (int[]){(int)w.middle[0], (int)w.middle[1], (int)w.middle[2]}, &w.media);
    memcpy(materials, w.media.values[0], (size_t)a->given_count * sizeof *materials);
    w.shares[0] = 0;
    /* The middle stays first, since only the media that carry its kinds of wave count. */
    for (; take_points(&w); w.media.count = 1) ws_add_to_blend(p, &w.media, w.shares, &blend);
    if (!ws_fit_blend(p, &blend, materials))
        memcpy(materials, w.media.values[0], (size_t)a->given_count * sizeof *materials);
}

double ws_mean_of_finer_files(const ws_model_planes *p, const ws_formula *quantity, bool is_harmonic,
                              size_t node, ws_position position) {
    double sum = 0, total = 0;
    cell_walk w;
    for (start_walk(&w, p, node, position); take_points(&w); w.media.count = 0) {
        ws_evaluate_media(p, quantity, &w.media);
        for (int k = 0; k < w.media.count; k++) {
            double value = ws_formula_result(quantity, p->registers, 0)[k];
            sum += is_harmonic ? w.shares[k] / value : w.shares[k] * value;
            total += w.shares[k];
        }
    }
    return is_harmonic ? total / sum : sum / total;
}

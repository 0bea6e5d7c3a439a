/* Whether a model may guide waves that grow in absorbing layers. */
#include "runtime/plan/flatten.h"
#include "runtime/plan/internal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* An aperture may cut the model anywhere, so then planes are sampled right across it. */
enum { MOST_PLANES = 17 };
/* An interface between nodes is often smeared over one more. */
enum { STEP_NODES = 2 };

typedef struct {
    const ws_plan *plan;
    const ws_model *model;
    ws_formula slowest;
    double *registers;
} survey;

static ws_model_reader reader_on(const ws_plan *plan, const ws_model *model, const int *node) {
    ws_model_reader reader = {plan, model, {0}};
    for (int axis = 0; axis < WS_AXES; axis++) reader.cell[axis] = node[axis] + plan->job.grid_start[axis];
    return reader;
}

static bool look_for_mixing(const survey *s, const int *node, bool *mixes) {
    const ws_plan *plan = s->plan;
    double *terms = malloc((size_t)plan->symbol.term_count * sizeof *terms);
    bool found = false, ok = terms != NULL;
    if (ok && ws_owns_node(s->model, node) && (ok = ws_terms_at(plan, s->model, node, terms))) {
        ws_model_reader reader = reader_on(plan, s->model, node);
        ws_run_formula(&s->slowest, s->registers, 1, ws_read_model, &reader);
        found = sqrt(*ws_formula_result(&s->slowest, s->registers, 0)) <
                0.99 * ws_fastest_speed(&plan->symbol, terms);
    }
    free(terms);
    ok = ok && ws_pool_findings(s->model, &found, sizeof found);
    *mixes |= found;
    return ok;
}

/* The largest ratio of the squared slowest speed, `reach` nodes along `across`, to that on a node. */
static double step_on_plane(const survey *s, int axis, int plane, int across, int reach) {
    const int *size = s->plan->job.grid_size;
    int first[WS_AXES] = {0}, end[WS_AXES] = {size[0], size[1], size[2]}, node[WS_AXES];
    first[axis] = plane;
    end[axis] = plane + 1;
    double found = 0, own[WS_SPAN];
    for (node[0] = first[0]; node[0] < end[0]; node[0]++)
        for (node[1] = first[1]; node[1] < end[1]; node[1]++)
            for (node[2] = first[2]; node[2] < end[2] && ws_owns_node(s->model, node); node[2] += WS_SPAN) {
                ws_model_reader reader = reader_on(s->plan, s->model, node);
                int count = ws_min(WS_SPAN, end[2] - node[2]);
                ws_run_formula(&s->slowest, s->registers, count, ws_read_model, &reader);
                memcpy(own, ws_formula_result(&s->slowest, s->registers, 0), (size_t)count * sizeof *own);
                reader.cell[across] += reach;
                ws_run_formula(&s->slowest, s->registers, count, ws_read_model, &reader);
                const double *deeper = ws_formula_result(&s->slowest, s->registers, 0);
                for (int k = 0; k < count; k++)
                    if (isfinite(deeper[k])) found = fmax(found, deeper[k] / own[k]);
            }
    return found;
}

static bool survey_axis(const survey *s, int axis, double *step) {
    const ws_plan *plan = s->plan;
    const ws_share *share = s->model->share;
    size_t ranks = share ? (size_t)share->ranks : 1;
    int planes = ws_has_aperture(plan->problem) ? MOST_PLANES : 2, last = plan->job.grid_size[axis] - 1;
    double *found = calloc(ranks, sizeof *found);
    if (!found) return false;
    double *own = &found[share ? share->rank : 0];
    for (int across = 0; across < WS_AXES; across++)
        for (int side = 0; side < 2 && across != axis; side++)
            for (int p = 0; p < planes && plan->program->scheme.sides[across][side].kind == WS_SIDE_FREE; p++)
                *own = fmax(*own, step_on_plane(s, axis, (int)((int64_t)last * p / (planes - 1)), across,
                                                side == WS_LOW ? STEP_NODES : -STEP_NODES));
    bool ok = ws_pool_findings(s->model, found, ranks * sizeof *found);
    for (size_t rank = 0; rank < ranks; rank++) *step = fmax(*step, sqrt(found[rank]));
    free(found);
    return ok;
}

bool ws_survey_guides(ws_plan *plan, const ws_model *model, ws_model_facts *facts) {
    if (plan->job.dimensions == 1 || !(facts->stable_dt > 0)) return true;
    ws_arena arena = {0};
    survey s = {.plan = plan, .model = model};
    ws_expr root = ws_slowest_speed_squared(plan->program, &plan->symbol);
    bool ok =
        ws_flatten(&plan->program->graph, &root, 1, &arena, &s.slowest) &&
        (s.registers = ws_arena_alloc(&arena, (size_t)s.slowest.register_count, sizeof(double[WS_SPAN]))) &&
        look_for_mixing(&s, facts->stiffest, &facts->mixes_waves) &&
        look_for_mixing(&s, facts->slowest, &facts->mixes_waves);
    for (int axis = 0; ok && facts->mixes_waves && axis < WS_AXES; axis++)
        if (plan->job.absorbs[axis][WS_LOW] || plan->job.absorbs[axis][WS_HIGH])
            ok = survey_axis(&s, axis, &facts->speed_step[axis]);
    ws_arena_free(&arena);
    return ok;
}

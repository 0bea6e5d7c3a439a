/* Whether a model may guide waves that grow in absorbing layers. */
#include "runtime/plan/flatten.h"
#include "runtime/plan/internal.h"

#include <math.h>
#include <stdlib.h>

/* An aperture may cut the model anywhere, so then planes are sampled right across it. */
enum { MOST_PLANES = 17 };

typedef struct {
    double least, most; /* of the slowest speed, squared */
} range;

typedef struct {
    const ws_plan *plan;
    const ws_model *model;
    ws_formula slowest;
    double *registers;
} survey;

static bool crosses_free_side(const ws_scheme *scheme, int axis) {
    bool absorbs = false, crosses = false;
    for (int k = 0; k < 2 * WS_AXES; k++) {
        ws_side_kind kind = scheme->sides[k / 2][k % 2].kind;
        absorbs |= k / 2 == axis && kind == WS_SIDE_ABSORB;
        crosses |= k / 2 != axis && kind == WS_SIDE_FREE;
    }
    return absorbs && crosses;
}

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

static range range_on_plane(const survey *s, int axis, int plane) {
    const int *size = s->plan->job.grid_size;
    int first[WS_AXES] = {0}, end[WS_AXES] = {size[0], size[1], size[2]}, node[WS_AXES];
    first[axis] = plane;
    end[axis] = plane + 1;
    range found = {INFINITY, 0};
    for (node[0] = first[0]; node[0] < end[0]; node[0]++)
        for (node[1] = first[1]; node[1] < end[1]; node[1]++)
            for (node[2] = first[2]; node[2] < end[2] && ws_owns_node(s->model, node); node[2] += WS_SPAN) {
                ws_model_reader reader = reader_on(s->plan, s->model, node);
                int count = ws_min(WS_SPAN, end[2] - node[2]);
                ws_run_formula(&s->slowest, s->registers, count, ws_read_model, &reader);
                const double *squares = ws_formula_result(&s->slowest, s->registers, 0);
                for (int k = 0; k < count; k++)
                    if (isfinite(squares[k]))
                        found = (range){fmin(found.least, squares[k]), fmax(found.most, squares[k])};
            }
    return found;
}

static bool survey_axis(const survey *s, int axis, double *layering) {
    const ws_plan *plan = s->plan;
    const ws_model *model = s->model;
    size_t ranks = model->share ? (size_t)model->share->ranks : 1;
    int planes = ws_has_aperture(plan->problem) ? MOST_PLANES : 2, last = plan->job.grid_size[axis] - 1;
    range(*ranges)[MOST_PLANES] = calloc(ranks, sizeof *ranges);
    bool ok = ranges != NULL;
    for (int p = 0; ok && p < planes; p++)
        ranges[model->share ? model->share->rank : 0][p] =
            range_on_plane(s, axis, (int)((int64_t)last * p / (planes - 1)));
    ok = ok && ws_pool_findings(model, ranges, ranks * sizeof *ranges);
    for (int p = 0; ok && p < planes; p++) {
        range all = ranges[0][p];
        for (size_t rank = 1; rank < ranks; rank++)
            all = (range){fmin(all.least, ranges[rank][p].least), fmax(all.most, ranges[rank][p].most)};
        *layering = fmax(*layering, sqrt(all.most / all.least));
    }
    free(ranges);
    return ok;
}

bool ws_survey_guides(ws_plan *plan, const ws_model *model, ws_model_facts *facts) {
    if (plan->job.dimensions == 1 || !(facts->stable_dt > 0)) return true;
    ws_arena arena = {0};
    survey s = {.plan = plan, .model = model};
    ws_expr root = ws_slowest_speed_squared(plan->program, &plan->symbol);
    bool ok = ws_flatten(&plan->program->graph, &root, 1, &arena, &s.slowest) &&
              (s.registers = WS_NEW(&arena, double, s.slowest.register_count *WS_SPAN)) &&
              look_for_mixing(&s, facts->stiffest, &facts->mixes_waves) &&
              look_for_mixing(&s, facts->slowest, &facts->mixes_waves);
    for (int axis = 0; ok && facts->mixes_waves && axis < WS_AXES; axis++)
        if (crosses_free_side(&plan->program->scheme, axis))
            ok = survey_axis(&s, axis, &facts->layering[axis]);
    ws_arena_free(&arena);
    return ok;
}

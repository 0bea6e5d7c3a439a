/* Reverse-time migration is the transpose of Born modelling, applied to the data that the background model
 * does not explain. Its least-squares form solves the normal equations by preconditioned conjugate gradients.
 */
#include "codegen/support/hash.h"
#include "runtime/inversion/search/search.h"

typedef struct {
    ws_search *search;
    double *image, *residual, *direction, *work;
    double alignment; /* of the residual with its preconditioned self */
} migration;

/* Sets the next direction, conjugate to those before. */
static void turn(migration *m) {
    const ws_space *space = m->search->space;
    memcpy(m->work, m->residual, space->size * sizeof(double));
    ws_precondition(space, &m->search->stages[0].resolution, true, m->work);
    double alignment = ws_dot(space, m->residual, m->work),
           kept = m->alignment > 0 ? alignment / m->alignment : 0;
    for (size_t k = 0; k < space->size; k++) m->direction[k] = m->work[k] + kept * m->direction[k];
    m->alignment = alignment;
}

static bool iterate(migration *m, ws_error *error) {
    ws_search *search = m->search;
    const ws_space *space = search->space;
    ws_variation changes = {0}, product = {0};
    for (int k = 0; k < space->count; k++)
        changes.of[space->ranges[k].material] = ws_part_of(space, m->direction, k);
    if (!ws_gauss_newton(search->derivatives, search->misfit.weights, &changes, &product, error))
        return false;
    ws_gather_gradient(space, &product, m->work);
    double curvature = ws_dot(space, m->direction, m->work), length = m->alignment / curvature;
    if (!(curvature > 0)) {
        m->alignment = 0;
        return true;
    }
    for (size_t k = 0; k < space->size; k++) {
        m->image[k] += length * m->direction[k];
        m->residual[k] -= length * m->work[k];
    }
    ws_iteration done = {.evaluations = 1, .before = search->final_misfit};
    done.after = search->final_misfit -= length * m->alignment / 2;
    turn(m);
    return ws_record_iteration(&search->journal, done, space, m->image, error);
}

static bool solve(migration *m, ws_error *error) {
    ws_search *search = m->search;
    const ws_search_stage *stage = &search->stages[0];
    uint64_t hash = ws_space_identity(search->space, search->journal.identity);
    search->journal.initial_misfit = search->initial_misfit;
    search->journal.identity = ws_hash(hash, &stage->resolution, sizeof stage->resolution);
    search->journal.state = (const ws_state_block[]){{&m->alignment, sizeof(double), 0},
                                                     {&search->final_misfit, sizeof(double), 0},
                                                     {m->image, 0, 1},
                                                     {m->residual, 0, 1},
                                                     {m->direction, 0, 1},
                                                     {0}};
    turn(m);
    bool ok = !search->resume || ws_resume_journal(&search->journal, search->space, error);
    while (ok && search->journal.count < stage->iterations && m->alignment > 0) ok = iterate(m, error);
    search->journal.state = NULL;
    return ok;
}

bool ws_migrate(ws_search *search, ws_error *error) {
    ws_space *space = search->space;
    bool least_squares = search->stages[0].iterations > 0;
    if (least_squares && search->misfit.kind != WS_L2)
        return ws_input_error(error, space->problem.place, "least-squares migration needs the misfit l2");
    migration m = {search,
                   ws_new_vectors(space, 1),
                   ws_new_vectors(space, 1),
                   ws_new_vectors(space, 1),
                   ws_new_vectors(space, 1),
                   0};
    if (space->arena.failed) return ws_out_of_memory(error);
    ws_objective objective = ws_objective_of(&search->misfit);
    ws_variation gradient = {0};
    if (!ws_sum_over_shots(search->derivatives, &objective, &search->initial_misfit, &gradient, error))
        return false;
    search->final_misfit = search->initial_misfit;
    ws_gather_gradient(space, &gradient, m.residual);
    for (size_t k = 0; k < space->size; k++) m.residual[k] = -m.residual[k];
    if (least_squares && !solve(&m, error)) return false;
    if (!least_squares) ws_precondition(space, &search->stages[0].resolution, false, m.residual);
    memcpy(space->model, least_squares ? m.image : m.residual, space->size * sizeof(double));
    return true;
}

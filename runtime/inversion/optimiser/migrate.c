/* Reverse-time migration is the transpose of Born modelling, applied to the data that the background model
 * does not explain. Its least-squares form solves the normal equations by preconditioned conjugate gradients.
 */
#include "runtime/inversion/optimiser/optimiser.h"

typedef struct {
    ws_optimiser *optimiser;
    double *image, *residual, *direction, *work;
    double residual_norm; /* squared, in the metric of the preconditioner */
} migration;

/* Sets the next direction, conjugate to those before. */
static void next_direction(migration *m) {
    const ws_parameterisation *params = m->optimiser->params;
    memcpy(m->work, m->residual, params->size * sizeof(double));
    ws_precondition(params, &m->optimiser->bands[0].resolution, true, m->work);
    double residual_norm = ws_dot(params, m->residual, m->work),
           kept = m->residual_norm > 0 ? residual_norm / m->residual_norm : 0;
    for (size_t k = 0; k < params->size; k++) m->direction[k] = m->work[k] + kept * m->direction[k];
    m->residual_norm = residual_norm;
}

/* Into `work`. */
static bool apply_hessian(migration *m, const double *vector, ws_error *error) {
    ws_optimiser *optimiser = m->optimiser;
    const ws_parameterisation *params = optimiser->params;
    ws_variation changes = {0}, product = {0};
    for (int k = 0; k < params->count; k++)
        changes.of[params->bounds[k].material] = ws_part_of(params, vector, k);
    ws_objective quadratic = ws_quadratic_part_of(&optimiser->misfit);
    if (!ws_gauss_newton(optimiser->derivatives, &quadratic, &changes, &product, error)) return false;
    ws_pack_gradient(params, &product, m->work);
    return true;
}

/* From the image alone. `descent` is the residual of an empty one. */
static bool restart(migration *m, const double *descent, ws_error *error) {
    const ws_parameterisation *params = m->optimiser->params;
    if (!apply_hessian(m, m->image, error)) return false;
    for (size_t k = 0; k < params->size; k++) m->residual[k] = descent[k] - m->work[k];
    m->optimiser->final_misfit =
        m->optimiser->initial_misfit -
        (ws_dot(params, m->image, descent) + ws_dot(params, m->image, m->residual)) / 2;
    m->residual_norm = 0;
    next_direction(m);
    return true;
}

static bool iterate(migration *m, ws_error *error) {
    ws_optimiser *optimiser = m->optimiser;
    const ws_parameterisation *params = optimiser->params;
    if (!apply_hessian(m, m->direction, error) || !ws_await_history(&optimiser->history, error)) return false;
    double curvature = ws_dot(params, m->direction, m->work), length = m->residual_norm / curvature;
    if (!(curvature > 0)) {
        m->residual_norm = 0;
        return true;
    }
    for (size_t k = 0; k < params->size; k++) {
        m->image[k] += length * m->direction[k];
        m->residual[k] -= length * m->work[k];
    }
    ws_iteration done = {.evaluations = 1, .before = optimiser->final_misfit};
    done.after = optimiser->final_misfit -= length * m->residual_norm / 2;
    next_direction(m);
    return ws_record_iteration(&optimiser->history, done, params, m->image, error);
}

static bool solve(migration *m, ws_error *error) {
    ws_optimiser *optimiser = m->optimiser;
    const ws_frequency_stage *band = &optimiser->bands[0];
    uint64_t hash = ws_parameterisation_identity(optimiser->params, optimiser->history.identity);
    optimiser->history.initial_misfit = optimiser->initial_misfit;
    optimiser->history.identity = ws_hash(hash, &band->resolution, sizeof band->resolution);
    optimiser->history.state = (const ws_state_block[]){{&m->residual_norm, sizeof(double), 0},
                                                        {&optimiser->final_misfit, sizeof(double), 0},
                                                        {m->image, 0, 1},
                                                        {m->residual, 0, 1},
                                                        {m->direction, 0, 1},
                                                        {0}};
    next_direction(m);
    double *descent = optimiser->resume ? ws_new_vectors(optimiser->params, 1) : NULL;
    if (descent) memcpy(descent, m->residual, optimiser->params->size * sizeof *descent);
    bool ok =
        !optimiser->resume || (descent ? ws_resume_optimiser(optimiser, error) : ws_out_of_memory(error));
    if (ok && descent && optimiser->history.is_carried_over) ok = restart(m, descent, error);
    while (ok && optimiser->history.count < band->iterations && m->residual_norm > 0) ok = iterate(m, error);
    ok = ws_await_history(&optimiser->history, ok ? error : &(ws_error){0}) && ok;
    optimiser->history.state = NULL;
    return ok;
}

bool ws_migrate(ws_optimiser *optimiser, ws_error *error) {
    ws_parameterisation *params = optimiser->params;
    bool least_squares = optimiser->bands[0].iterations > 0;
    if (least_squares && !ws_check_quadratic(&optimiser->misfit, "least-squares migration", error))
        return false;
    if (!least_squares && optimiser->resume)
        return ws_input_error(error, WS_NOWHERE,
                              "a migration with no iterations has nothing to resume; leave resume out");
    migration m = {optimiser,
                   ws_new_vectors(params, 1),
                   ws_new_vectors(params, 1),
                   ws_new_vectors(params, 1),
                   ws_new_vectors(params, 1),
                   0};
    ws_prepare_threads(params, optimiser->misfit.plan);
    if (params->arena.failed) return ws_out_of_memory(error);
    if (optimiser->illumination &&
        !ws_measure_illumination(params, optimiser->derivatives, &optimiser->misfit, error))
        return false;
    ws_objective objective = ws_objective_of(&optimiser->misfit);
    ws_variation gradient = {0};
    if (!ws_sum_over_shots(optimiser->derivatives, &objective, &optimiser->initial_misfit, &gradient, error))
        return false;
    optimiser->final_misfit = optimiser->initial_misfit;
    ws_pack_gradient(params, &gradient, m.residual);
    for (size_t k = 0; k < params->size; k++) m.residual[k] = -m.residual[k];
    if (least_squares && !solve(&m, error)) return false;
    if (!least_squares) ws_precondition(params, &optimiser->bands[0].resolution, false, m.residual);
    memcpy(params->model, least_squares ? m.image : m.residual, params->size * sizeof(double));
    return true;
}

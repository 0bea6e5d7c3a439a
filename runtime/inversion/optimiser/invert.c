/* Full-waveform inversion: projected L-BFGS with a backtracking line search. */
#include "runtime/inversion/optimiser/optimiser.h"

/* The most that any cell moves, as a fraction of its material's scale: before any curvature is known, and
 * ever. */
static const double FIRST_STEP = 0.02, LARGEST_STEP = 0.2;
static const double SUFFICIENT_DECREASE = 1e-4;
enum { MOST_EVALUATIONS = 6, MOST_REJECTIONS = 20, PAIRS = 8 };

/* The limited-memory BFGS estimate of the inverse Hessian. It starts from the preconditioner, so that every
 * direction is masked, smooth and on the coarse grid. */
typedef struct {
    const ws_parameterisation *params;
    double *steps, *gradient_changes; /* the s and y vectors: ring buffers of PAIRS */
    double *scratch;                  /* one vector */
    int added;                        /* pairs since the last reset to 0 */
} hessian_estimate;

static double *slot(const hessian_estimate *lbfgs, double *ring, int pair) {
    return ring + (size_t)(pair % PAIRS) * lbfgs->params->size;
}

/* False, and nothing is kept, where the misfit did not curve upwards along the step. */
static bool add_pair(hessian_estimate *lbfgs, const double *step, const double *change) {
    if (!(ws_dot(lbfgs->params, step, change) > 0)) return false;
    memcpy(slot(lbfgs, lbfgs->steps, lbfgs->added), step, lbfgs->params->size * sizeof *step);
    memcpy(slot(lbfgs, lbfgs->gradient_changes, lbfgs->added), change, lbfgs->params->size * sizeof *change);
    lbfgs->added++;
    return true;
}

static void add_multiple(const ws_parameterisation *params, double factor, const double *from, double *to) {
#pragma omp parallel for simd num_threads(params->threads)
    for (size_t k = 0; k < params->size; k++) to[k] += factor * from[k];
}

/* Makes the preconditioner agree with the curvature along the last step. */
static void rescale(const hessian_estimate *lbfgs, const ws_resolution *resolution, double *vector) {
    const ws_parameterisation *params = lbfgs->params;
    const double *change = slot(lbfgs, lbfgs->gradient_changes, lbfgs->added - 1);
    memcpy(lbfgs->scratch, change, params->size * sizeof *change);
    ws_precondition(params, resolution, true, lbfgs->scratch);
    double factor = ws_dot(params, slot(lbfgs, lbfgs->steps, lbfgs->added - 1), change) /
                    ws_dot(params, change, lbfgs->scratch);
    for (size_t k = 0; k < params->size; k++) vector[k] *= factor;
}

/* Multiplies the vector by the estimate. With no pairs, the result has no meaningful length. */
static void apply_estimate(const hessian_estimate *lbfgs, const ws_resolution *resolution, double *vector) {
    const ws_parameterisation *params = lbfgs->params;
    int kept = ws_min(lbfgs->added, PAIRS), oldest = lbfgs->added - kept;
    double alphas[PAIRS] = {0}, curvatures[PAIRS] = {0};
    for (int k = kept - 1; k >= 0; k--) {
        const double *step = slot(lbfgs, lbfgs->steps, oldest + k),
                     *change = slot(lbfgs, lbfgs->gradient_changes, oldest + k);
        curvatures[k] = ws_dot(params, step, change);
        alphas[k] = ws_dot(params, step, vector) / curvatures[k];
        add_multiple(params, -alphas[k], change, vector);
    }
    ws_precondition(params, resolution, true, vector);
    if (kept > 0) rescale(lbfgs, resolution, vector);
    for (int k = 0; k < kept; k++) {
        double beta =
            ws_dot(params, slot(lbfgs, lbfgs->gradient_changes, oldest + k), vector) / curvatures[k];
        add_multiple(params, alphas[k] - beta, slot(lbfgs, lbfgs->steps, oldest + k), vector);
    }
}

typedef struct {
    ws_optimiser *optimiser;
    ws_parameterisation *params;
    hessian_estimate lbfgs;
    ws_misfit compared; /* with the stage's method */
    ws_objective objective;
    double penalty_weight; /* of the total variation in this stage; below 0 until its first misfit is known */
    struct {
        int band, done; /* iterations of that band */
        double first_step;
    } at;
    double *model, *gradient, *direction, *trial_gradient; /* the first two are of the last accepted model */
    double misfit;
    int evaluations;
} inversion;

static size_t vector_bytes(const inversion *v) { return v->params->size * sizeof(double); }

static bool evaluate(inversion *v, double *misfit, double *gradient, ws_error *error) {
    ws_variation by = {0};
    if (!ws_sum_over_shots(v->optimiser->derivatives, &v->objective, misfit, &by, error)) return false;
    ws_pack_gradient(v->params, &by, gradient);
    v->evaluations++;
    if (v->penalty_weight < 0)
        v->penalty_weight = v->optimiser->bands[v->at.band].total_variation * fabs(*misfit);
    return v->penalty_weight == 0 ||
           ws_add_total_variation(v->params, v->penalty_weight, misfit, gradient, error);
}

static bool restore_model(inversion *v, ws_error *error) {
    memcpy(v->params->model, v->model, vector_bytes(v));
    return ws_load_reverse(v->optimiser->derivatives, error);
}

/* Gives the length to try first, or 0 if there is no descent direction. */
static double choose_direction(inversion *v) {
    const ws_parameterisation *params = v->params;
    for (size_t k = 0; k < params->size; k++) v->direction[k] = -v->gradient[k];
    ws_zero_active_bounds(params, v->gradient, v->direction);
    apply_estimate(&v->lbfgs, &v->optimiser->bands[v->at.band].resolution, v->direction);
    ws_zero_active_bounds(params, v->gradient, v->direction);
    double move = 0;
    for (int k = 0; k < params->count; k++)
        move = fmax(move, ws_largest_in_part(params, v->direction, k) / params->scales[k]);
    if (!(ws_dot(params, v->gradient, v->direction) < 0) || !isnormal(move)) return 0;
    return v->lbfgs.added > 0 ? fmin(1, LARGEST_STEP / move) : v->at.first_step / move;
}

static void accept(inversion *v, double misfit) {
#pragma omp parallel for simd num_threads(v->params->threads)
    for (size_t k = 0; k < v->params->size; k++) {
        v->direction[k] = v->params->model[k] - v->model[k];
        v->gradient[k] = v->trial_gradient[k] - v->gradient[k];
    }
    if (!add_pair(&v->lbfgs, v->direction, v->gradient))
        v->at.first_step = fmin(2 * v->at.first_step, LARGEST_STEP);
    memcpy(v->model, v->params->model, vector_bytes(v));
    memcpy(v->gradient, v->trial_gradient, vector_bytes(v));
    v->misfit = misfit;
}

/* Whether it finds a lower misfit or not, the plan is left with the accepted model. */
static bool line_search(inversion *v, bool *found, ws_error *error) {
    double length = choose_direction(v);
    *found = false;
    for (int tried = 0, refused = 0; length > 0 && tried < MOST_EVALUATIONS && refused < MOST_REJECTIONS;) {
        ws_step_model(v->params, v->model, length, v->direction);
        /* The trial's gradient is not needed yet, so its vector holds the step. */
        for (size_t k = 0; k < v->params->size; k++) v->trial_gradient[k] = v->params->model[k] - v->model[k];
        double slope = ws_dot(v->params, v->gradient, v->trial_gradient), misfit;
        if (!(slope < 0) || !ws_load_reverse(v->optimiser->derivatives, error)) {
            if (slope < 0 && error->status != WS_BAD_INPUT) return false;
            refused++;
            length /= 2;
            continue;
        }
        if (!evaluate(v, &misfit, v->trial_gradient, error)) return false;
        if (misfit <= v->misfit + SUFFICIENT_DECREASE * slope && misfit < v->misfit) {
            if (!ws_await_history(&v->optimiser->history, error)) return false;
            accept(v, misfit);
            return *found = true;
        }
        tried++;
        length *=
            fmin(fmax(-slope / (2 * (misfit - v->misfit - slope)), 0.1), 0.5); /* a parabola's lowest point */
    }
    return restore_model(v, error);
}

/* A batch is every n-th shot, so that it spans the survey. The golden ratio keeps successive ones apart. */
static void choose_minibatch(inversion *v) {
    int batch = v->optimiser->minibatch, shots = v->params->problem.shot_count;
    if (batch <= 0 || batch >= shots) return;
    int batches = v->objective.batches = (shots + batch - 1) / batch, jump = (int)lround(0.618 * batches);
    for (int factor = 2; factor <= jump; factor++)
        if (jump % factor == 0 && batches % factor == 0) jump--, factor = 1;
    v->objective.batch = (int)((long long)v->optimiser->history.count * jump % batches);
}

static bool run_band(inversion *v, ws_error *error) {
    ws_optimiser *optimiser = v->optimiser;
    const ws_frequency_stage *band = &optimiser->bands[v->at.band];
    double low_pass = band->method.low_pass;
    v->compared.method = band->method;
    if (v->at.done == 0) v->penalty_weight = -1;
    if (low_pass > 0 || optimiser->band_count > 1)
        ws_note(&optimiser->history.observer, "stage %d of %d: %s", v->at.band + 1, optimiser->band_count,
                low_pass > 0 ? ws_path_format("below %g Hz", low_pass).text : "all frequencies");
    for (bool known = false; v->at.done < band->iterations; known = v->objective.batches == 0) {
        choose_minibatch(v);
        if (!known && !evaluate(v, &v->misfit, v->gradient, error)) return false;
        double before = v->misfit;
        bool found;
        if (!line_search(v, &found, error)) return false;
        if (!found && v->lbfgs.added > 0) {
            v->lbfgs.added = 0;
            if (!line_search(v, &found, error)) return false;
        }
        if (!found && v->objective.batches == 0) {
            ws_note(&optimiser->history.observer, "no step lowers the misfit further, so this stage ends");
            break;
        }
        v->at.done++;
        ws_iteration done = {v->at.band, v->evaluations, low_pass, before, v->misfit};
        v->evaluations = 0;
        if (!ws_record_iteration(&optimiser->history, done, v->params, v->model, error)) return false;
    }
    return true;
}

static void note_skipped(const ws_optimiser *optimiser, const char *when, const ws_fit *fit) {
    ws_misfit_kind first = optimiser->bands->method.kind;
    bool is_at_risk = ws_skipped_share(fit) > 0.25 && (first == WS_L2 || first == WS_CORRELATION);
    ws_note(&optimiser->history.observer, "%s, %.0f%% of the traces are more than half a period off%s", when,
            100 * ws_skipped_share(fit),
            is_at_risk ? ", and may be fitted to the wrong cycle; begin with lower frequencies, or with "
                         "misfit = \"traveltime\""
                       : "");
}

/* Files wait for the first iteration, which clears away an earlier run's. */
static bool assess_band(inversion *v, ws_fit *fit, ws_error *error) {
    const ws_history *history = &v->optimiser->history;
    bool writes = history->folder && !history->read_only && history->count > 0;
    ws_path prefix = ws_path_format("%s/stages/%d_", writes ? history->folder : "", v->at.band + 1),
            title = ws_path_format("after stage %d", v->at.band + 1);
    ws_fit_files files = {prefix.text, title.text, v->optimiser->draws, v->optimiser->pictures,
                          &history->observer};
    if (writes && !ws_make_folder(ws_path_beside(prefix.text, "").text, error)) return false;
    if (!ws_assess_fit(v->optimiser->derivatives, &v->compared, writes ? &files : NULL, fit, error))
        return false;
    note_skipped(v->optimiser, title.text, fit);
    return true;
}

static uint64_t hash_method(uint64_t hash, const ws_misfit_method *method) {
    hash = ws_hash(hash + 2 * (uint64_t)method->kind + method->estimates_wavelets, method->lags,
                   sizeof method->lags);
    return ws_hash_process(hash, method->process);
}

/* But for the low-pass filter. */
static bool is_like_whole(const ws_optimiser *optimiser, const ws_frequency_stage *band) {
    return hash_method(0, &band->method) == hash_method(0, &optimiser->misfit.method) &&
           band->method.context == optimiser->misfit.method.context;
}

/* Without the counts of iterations, so that a resumed run may add some. The initial misfit stands for the
 * method outside the stages. */
static uint64_t hash_settings(const ws_optimiser *optimiser) {
    uint64_t hash = ws_parameterisation_identity(optimiser->params, optimiser->history.identity);
    for (const ws_frequency_stage *band = optimiser->bands; band < optimiser->bands + optimiser->band_count;
         band++) {
        hash = ws_hash(ws_hash(hash, &band->method.low_pass, sizeof(double)), &band->resolution,
                       sizeof band->resolution);
        if (!is_like_whole(optimiser, band)) hash = hash_method(hash, &band->method);
        if (band->total_variation > 0) hash = ws_hash(hash, &band->total_variation, sizeof(double));
    }
    return ws_hash(hash, &optimiser->minibatch, sizeof optimiser->minibatch);
}

static bool run_bands(inversion *v, ws_error *error) {
    ws_optimiser *optimiser = v->optimiser;
    if (optimiser->resume && !(ws_resume_optimiser(optimiser, error) && restore_model(v, error)))
        return false;
    if (optimiser->history.is_carried_over) v->lbfgs.added = 0;
    ws_fit fit = {0};
    for (; v->at.band < optimiser->band_count; v->at.band++) {
        if (!run_band(v, error) || !assess_band(v, &fit, error)) return false;
        v->at.done = v->lbfgs.added = 0;
        v->at.first_step = FIRST_STEP;
    }
    const ws_frequency_stage *last = &optimiser->bands[optimiser->band_count - 1];
    if (last->method.low_pass > 0 || !is_like_whole(optimiser, last)) {
        if (!ws_assess_fit(optimiser->derivatives, &optimiser->misfit, NULL, &fit, error)) return false;
        note_skipped(optimiser, "over all frequencies", &fit);
    }
    optimiser->final_misfit = fit.misfit;
    optimiser->final_skipped = ws_skipped_share(&fit);
    return true;
}

static bool invert(ws_optimiser *optimiser, ws_error *error) {
    ws_parameterisation *params = optimiser->params;
    bool has_penalty = false;
    for (int k = 0; k < optimiser->band_count; k++) has_penalty |= optimiser->bands[k].total_variation > 0;
    inversion v = {optimiser, params, {.params = params}, optimiser->misfit, .at.first_step = FIRST_STEP};
    v.objective = ws_objective_of(&v.compared);
    double **vectors[] = {&v.model, &v.gradient, &v.direction, &v.trial_gradient, &v.lbfgs.scratch};
    for (size_t k = 0; k < sizeof vectors / sizeof *vectors; k++) *vectors[k] = ws_new_vectors(params, 1);
    v.lbfgs.steps = ws_new_vectors(params, PAIRS);
    v.lbfgs.gradient_changes = ws_new_vectors(params, PAIRS);
    ws_prepare_threads(params, optimiser->misfit.plan);
    if (params->arena.failed) return ws_out_of_memory(error);
    memcpy(v.model, params->start, vector_bytes(&v));
    ws_fit fit;
    if (!ws_assess_fit(optimiser->derivatives, &optimiser->misfit, NULL, &fit, error)) return false;
    note_skipped(optimiser, "at the start", &fit);
    optimiser->initial_misfit = fit.misfit;
    optimiser->initial_skipped = ws_skipped_share(&fit);
    if (optimiser->illumination &&
        !ws_measure_illumination(params, optimiser->derivatives, &optimiser->misfit, error))
        return false;
    optimiser->history.identity = hash_settings(optimiser);
    optimiser->history.initial_misfit = optimiser->initial_misfit;
    optimiser->history.state =
        (const ws_state_block[]){{&v.at, sizeof v.at, 0},
                                 {&v.lbfgs.added, sizeof v.lbfgs.added, 0},
                                 {v.model, 0, 1},
                                 {v.lbfgs.steps, 0, PAIRS},
                                 {v.lbfgs.gradient_changes, 0, PAIRS},
                                 {has_penalty ? &v.penalty_weight : NULL, sizeof(double), 0},
                                 {0}};
    bool ok = run_bands(&v, error);
    ok = ws_await_history(&optimiser->history, ok ? error : &(ws_error){0}) && ok;
    optimiser->history.state = NULL;
    return ok;
}

bool ws_invert(ws_optimiser *optimiser, ws_error *error) {
    ws_hold_plan_memory(ws_reverse_plan(optimiser->derivatives), true);
    bool ok = invert(optimiser, error);
    ws_hold_plan_memory(ws_reverse_plan(optimiser->derivatives), false);
    return ok;
}

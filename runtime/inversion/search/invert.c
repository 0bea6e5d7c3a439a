/* Full-waveform inversion: projected L-BFGS with a backtracking line search. */
#include "codegen/support/hash.h"
#include "runtime/inversion/search/lbfgs.h"
#include "runtime/inversion/search/search.h"

#include <math.h>

/* The most that any cell moves, as a share of its material's size: with no curvature known, and ever. */
static const double FIRST_MOVE = 0.02, LARGEST_MOVE = 0.2;
static const double SUFFICIENT_DECREASE = 1e-4;
enum { MOST_EVALUATIONS = 6, MOST_REFUSALS = 20 };

typedef struct {
    ws_search *search;
    ws_space *space;
    ws_lbfgs lbfgs;
    ws_objective objective;
    struct {
        int stage, done; /* iterations of that stage */
        double first_move;
    } at;
    double *model, *gradient, *direction, *trial_gradient; /* the first two are of the last accepted model */
    double misfit;
    int evaluations;
} inversion;

static size_t vector_bytes(const inversion *v) { return v->space->size * sizeof(double); }

static bool evaluate(inversion *v, double *misfit, double *gradient, ws_error *error) {
    ws_variation by = {0};
    if (!ws_sum_over_shots(v->search->derivatives, &v->objective, misfit, &by, error)) return false;
    ws_gather_gradient(v->space, &by, gradient);
    v->evaluations++;
    return true;
}

static bool return_to_model(inversion *v, ws_error *error) {
    memcpy(v->space->model, v->model, vector_bytes(v));
    return ws_load_reverse(v->search->derivatives, error);
}

/* Gives the length to try first, or 0 if there is no way down. */
static double choose_direction(inversion *v) {
    const ws_space *space = v->space;
    for (size_t k = 0; k < space->size; k++) v->direction[k] = -v->gradient[k];
    ws_drop_bound_cells(space, v->gradient, v->direction);
    ws_lbfgs_apply(&v->lbfgs, &v->search->stages[v->at.stage].resolution, v->direction);
    ws_drop_bound_cells(space, v->gradient, v->direction);
    double move = 0;
    for (int k = 0; k < space->count; k++)
        move = fmax(move, ws_largest_in_part(space, v->direction, k) / space->scales[k]);
    if (!(ws_dot(space, v->gradient, v->direction) < 0) || !isnormal(move)) return 0;
    return v->lbfgs.added > 0 ? fmin(1, LARGEST_MOVE / move) : v->at.first_move / move;
}

static void accept(inversion *v, double misfit) {
    for (size_t k = 0; k < v->space->size; k++) {
        v->direction[k] = v->space->model[k] - v->model[k];
        v->gradient[k] = v->trial_gradient[k] - v->gradient[k];
    }
    if (!ws_lbfgs_add(&v->lbfgs, v->direction, v->gradient))
        v->at.first_move = fmin(2 * v->at.first_move, LARGEST_MOVE);
    memcpy(v->model, v->space->model, vector_bytes(v));
    memcpy(v->gradient, v->trial_gradient, vector_bytes(v));
    v->misfit = misfit;
}

/* Whether it finds a lower misfit or not, the plan is left with the accepted model. */
static bool search_line(inversion *v, bool *found, ws_error *error) {
    double length = choose_direction(v);
    *found = false;
    for (int tried = 0, refused = 0; length > 0 && tried < MOST_EVALUATIONS && refused < MOST_REFUSALS;) {
        ws_move_model(v->space, v->model, length, v->direction);
        /* The trial's gradient comes later, so its room is free for the move. */
        for (size_t k = 0; k < v->space->size; k++) v->trial_gradient[k] = v->space->model[k] - v->model[k];
        double slope = ws_dot(v->space, v->gradient, v->trial_gradient), misfit;
        if (!(slope < 0) || !ws_load_reverse(v->search->derivatives, error)) {
            if (slope < 0 && error->status != WS_BAD_INPUT) return false;
            refused++;
            length /= 2;
            continue;
        }
        if (!evaluate(v, &misfit, v->trial_gradient, error)) return false;
        if (misfit <= v->misfit + SUFFICIENT_DECREASE * slope && misfit < v->misfit) {
            accept(v, misfit);
            return *found = true;
        }
        tried++;
        length *=
            fmin(fmax(-slope / (2 * (misfit - v->misfit - slope)), 0.1), 0.5); /* a parabola's lowest point */
    }
    return return_to_model(v, error);
}

/* A batch is every n-th shot, so that it spans the survey. The golden ratio keeps successive ones apart. */
static void choose_batch(inversion *v) {
    int batch = v->search->batch, shots = v->space->problem.shot_count;
    if (batch <= 0 || batch >= shots) return;
    int batches = v->objective.batches = (shots + batch - 1) / batch, jump = (int)lround(0.618 * batches);
    for (int factor = 2; factor <= jump; factor++)
        if (jump % factor == 0 && batches % factor == 0) jump--, factor = 1;
    v->objective.batch = (int)((long long)v->search->journal.count * jump % batches);
}

static bool run_stage(inversion *v, ws_error *error) {
    ws_search *search = v->search;
    const ws_search_stage *stage = &search->stages[v->at.stage];
    search->misfit.low_pass = stage->low_pass;
    if (stage->low_pass > 0 || search->stage_count > 1)
        ws_note(&search->journal.observer, "stage %d of %d: %s", v->at.stage + 1, search->stage_count,
                stage->low_pass > 0 ? ws_path_format("below %g Hz", stage->low_pass).text
                                    : "all frequencies");
    for (bool known = false; v->at.done < stage->iterations; known = v->objective.batches == 0) {
        choose_batch(v);
        if (!known && !evaluate(v, &v->misfit, v->gradient, error)) return false;
        double before = v->misfit;
        bool found;
        if (!search_line(v, &found, error)) return false;
        if (!found && v->lbfgs.added > 0) {
            v->lbfgs.added = 0;
            if (!search_line(v, &found, error)) return false;
        }
        if (!found && v->objective.batches == 0) {
            ws_note(&search->journal.observer, "no step lowers the misfit further, so this stage ends");
            break;
        }
        v->at.done++;
        ws_iteration done = {v->at.stage, v->evaluations, stage->low_pass, before, v->misfit};
        v->evaluations = 0;
        if (!ws_record_iteration(&search->journal, done, v->space, v->model, error)) return false;
    }
    return true;
}

static bool measure_all(ws_search *search, double *misfit, ws_error *error) {
    ws_objective objective = ws_objective_of(&search->misfit);
    search->misfit.low_pass = 0;
    return ws_sum_over_shots(search->derivatives, &objective, misfit, NULL, error);
}

/* Iterations may be added. */
static uint64_t identify(const ws_search *search) {
    uint64_t hash = ws_space_identity(search->space, search->journal.identity);
    for (const ws_search_stage *stage = search->stages; stage < search->stages + search->stage_count; stage++)
        hash = ws_hash(ws_hash(hash, &stage->low_pass, sizeof(double)), &stage->resolution,
                       sizeof stage->resolution);
    return ws_hash(hash, &search->batch, sizeof search->batch);
}

static bool run_stages(inversion *v, ws_error *error) {
    ws_search *search = v->search;
    if (search->resume &&
        !(ws_resume_journal(&search->journal, v->space, error) && return_to_model(v, error)))
        return false;
    for (; v->at.stage < search->stage_count; v->at.stage++) {
        if (!run_stage(v, error)) return false;
        v->at.done = v->lbfgs.added = 0;
        v->at.first_move = FIRST_MOVE;
    }
    return measure_all(search, &search->final_misfit, error);
}

bool ws_invert(ws_search *search, ws_error *error) {
    ws_space *space = search->space;
    inversion v = {.search = search,
                   .space = space,
                   .lbfgs = {space, ws_new_vectors(space, WS_LBFGS_PAIRS),
                             ws_new_vectors(space, WS_LBFGS_PAIRS), ws_new_vectors(space, 1), 0},
                   .objective = ws_objective_of(&search->misfit),
                   .at.first_move = FIRST_MOVE,
                   .model = ws_new_vectors(space, 1),
                   .gradient = ws_new_vectors(space, 1),
                   .direction = ws_new_vectors(space, 1),
                   .trial_gradient = ws_new_vectors(space, 1)};
    if (space->arena.failed) return ws_out_of_memory(error);
    memcpy(v.model, space->start, vector_bytes(&v));
    if (!measure_all(search, &search->initial_misfit, error)) return false;
    search->journal.identity = identify(search);
    search->journal.initial_misfit = search->initial_misfit;
    search->journal.state = (const ws_state_block[]){{&v.at, sizeof v.at, 0},
                                                     {&v.lbfgs.added, sizeof v.lbfgs.added, 0},
                                                     {v.model, 0, 1},
                                                     {v.lbfgs.steps, 0, WS_LBFGS_PAIRS},
                                                     {v.lbfgs.turns, 0, WS_LBFGS_PAIRS},
                                                     {0}};
    bool ok = run_stages(&v, error);
    search->journal.state = NULL;
    return ok;
}

/* The public calls for derivatives and inversions. */
#include "dsl/api/operations/keys.h"

static wavesmith_status perform(wavesmith *w, ws_operation_kind kind, const ws_objective *loss) {
    if (w->busy_since == 0) w->busy_since = ws_now();
    ws_context_rewind(w->context);
    bool ok = ws_problem_of(w) && ws_run_operation(w, w->context, &w->settings, kind, loss, &w->error);
    w->busy_since = 0;
    return ws_end_call(w, ok);
}

typedef struct {
    const ws_problem *problem;
    wavesmith_loss *loss;
    void *context;
} callers_loss;

static bool ask_caller(void *context, const ws_shot_results *results, double *value, ws_error *error) {
    const callers_loss *caller = context;
    const ws_problem *problem = caller->problem;
    int count = problem->record_count + problem->final_count;
    ws_arena arena = {0};
    wavesmith_loss_term *terms = WS_NEW(&arena, wavesmith_loss_term, count);
    for (int k = 0, traces = problem->record_count; terms && k < count; k++)
        terms[k] = (wavesmith_loss_term){
            ws_loss_term_name(problem, k, &arena),
            ws_public_array(k < traces ? &results->traces[k] : &results->finals[k - traces]),
            (k < traces ? results->by_traces[k] : results->by_finals[k - traces]).data};
    bool ok = arena.failed
                  ? ws_out_of_memory(error)
                  : caller->loss(caller->context, results->shot, terms, count, value) ||
                        ws_runtime_error(error, "the loss stopped the gradient at shot %d", results->shot);
    ws_arena_free(&arena);
    return ok;
}

wavesmith_status wavesmith_gradient(wavesmith *w, wavesmith_loss *loss, void *context) {
    ws_objective objective = {.evaluate = ask_caller,
                              .context = &(callers_loss){&w->context->problem, loss, context}};
    return perform(w, WS_OPERATION_GRADIENT, loss ? &objective : NULL);
}

wavesmith_status wavesmith_born(wavesmith *w) { return perform(w, WS_OPERATION_BORN, NULL); }
wavesmith_status wavesmith_hessian(wavesmith *w) { return perform(w, WS_OPERATION_HESSIAN, NULL); }
wavesmith_status wavesmith_migrate(wavesmith *w) { return perform(w, WS_OPERATION_MIGRATE, NULL); }
wavesmith_status wavesmith_invert(wavesmith *w) { return perform(w, WS_OPERATION_INVERT, NULL); }

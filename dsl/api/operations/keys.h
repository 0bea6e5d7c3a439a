/* Derivatives and inversions on a context, for the C API and for a script's methods alike. */
#ifndef WS_API_KEYS_H
#define WS_API_KEYS_H

#include "dsl/api/handle.h"
#include "runtime/inversion/optimiser/optimiser.h"

/* What the problem's keys say about them, in the context's storage. */
struct ws_operation_keys {
    const double *weights; /* of each recorded quantity */
    bool weighted, illumination;
    ws_objective loss;        /* cannot be evaluated unless the script gives one */
    const ws_array *observed; /* each recorded quantity, then sources and receivers, which may be empty */
    double observed_interval;
    ws_input changes[WS_WAVELETS];
    ws_unknowns changed;
    ws_array wavelet_change;

    const ws_bounds *bounds;
    ws_frequency_stage
        *bands; /* the first has the keys outside `stages`; iterations are -1 if none are given */
    int bounds_count, band_count, minibatch;
    ws_input mask;

    /* Kept from call to call, while the others stay the same. */
    ws_derivatives *derivatives;
    ws_gradient_options options;
    ws_cuts cuts;
    size_t tape;                /* the number of the one that they may hold */
    int taped_first, taped_end; /* its segment */
    bool by_state; /* a segment's gradient is wanted by its state too, which needs no other plan */
};

/* For each operation, the keys that a script's call of it takes besides settings. */
extern const char *const *const ws_call_keys[];

/* The names of the results that are one number. */
extern const char *const ws_number_results[];

bool ws_read_operation_keys(ws_context *context, ws_value *call, ws_error *error);
ws_process ws_read_process(ws_given given, ws_tree *owner);
/* The recorded quantities come first, and then the final fields. */
const char *ws_loss_term_name(const ws_problem *problem, int index, ws_arena *arena);

/* Takes an open context, and fills its results. `loss` may be NULL. */
bool ws_run_operation(wavesmith *w, ws_context *context, const ws_user_settings *settings,
                      ws_operation_kind kind, const ws_objective *loss, ws_error *error);

#endif

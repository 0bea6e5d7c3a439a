/* Derivatives and searches on a job, for the C API and for a script's methods alike. */
#ifndef WS_STUDY_H
#define WS_STUDY_H

#include "dsl/api/handle.h"
#include "runtime/inversion/optimiser/optimiser.h"

typedef enum {
    WS_TASK_GRADIENT,
    WS_TASK_BORN,
    WS_TASK_HESSIAN,
    WS_TASK_MIGRATE,
    WS_TASK_INVERT
} ws_task_kind;
/* Ends with NULL. */
extern const char *const ws_task_names[];

/* What the script says about them, in the job's arena. */
struct ws_study {
    ws_misfit misfit; /* its kind, weights and function */
    bool weighted;
    ws_objective loss; /* has no judge unless the script gives one */
    const ws_array *observed;
    double observed_interval;
    ws_input changes[WS_WAVELETS];
    ws_unknowns changed;
    ws_array wavelet_change;

    const ws_bounds *bounds;
    ws_band *bands; /* iterations are -1 where the script gives none */
    int bounds_count, band_count, minibatch;
    ws_input mask;

    /* Kept from call to call, while the others stay the same. */
    ws_derivatives *derivatives;
    ws_unknowns by;
    ws_gradient_options options;
    ws_cuts cuts;
};

/* Takes a job that is described already, and fills its results. `loss` may be NULL. */
bool ws_api_job_study(wavesmith *w, ws_context *job, const ws_choices *choices, ws_task_kind kind,
                      const ws_objective *loss, ws_error *error);

#endif

/* The misfit between modelled and observed traces, and its adjoint sources. For each shot, the modelled
 * traces pass the estimated source filter, both kinds pass the trace operators, and a measure compares them.
 */
#ifndef WS_MISFIT_H
#define WS_MISFIT_H

#include "runtime/inversion/derivatives/derivatives.h"
#include "runtime/inversion/misfit/estimation.h"
#include "runtime/inversion/misfit/measures.h"
#include "runtime/inversion/observed.h"

/* How traces are compared. Each stage of an inversion has its own. */
typedef struct {
    ws_misfit_kind kind;
    /* `which` counts the recorded quantities. A dead trace is zeros in both gathers. */
    bool (*own)(void *context, const ws_gather_pair *pair, int shot, int which, double *value);
    void *context;
    double low_pass; /* in Hz; 0 for none */
    ws_process process;
    bool estimates_wavelets;
    double lags[2]; /* of that filter, as for ws_place_filter_taps */
} ws_misfit_method;

typedef struct {
    const ws_problem *problem;
    ws_plan *plan;
    const ws_observed *observed; /* NULL for a Hessian, to which all traces count */
    const double *weights;       /* of each recorded quantity's misfit */
    ws_misfit_method method;
    bool scattered; /* the observed data are already differences from the modelled ones */
} ws_misfit;

/* Refuses a method that cannot act on the plan's traces. */
bool ws_check_method(const ws_misfit *misfit, const ws_misfit_method *method, ws_error *error);
/* Refuses one whose misfit is no quadratic in the traces. `user` names what needs that. */
bool ws_check_quadratic(const ws_misfit *misfit, const char *user, ws_error *error);

/* These borrow the misfit, and are over all shots. */
ws_objective ws_objective_of(const ws_misfit *misfit);
/* Its derivative is the Hessian of the L2 misfit by the traces, times them. */
ws_objective ws_quadratic_part_of(const ws_misfit *misfit);
/* Its derivative is seeded noise, whose covariance is that Hessian, but for any normalisation. */
typedef struct {
    const ws_misfit *misfit;
    uint64_t seed;
} ws_noise;
ws_objective ws_noise_objective(const ws_noise *noise);

/* One shot's gathers as they are compared. Free its arena either way. */
typedef struct {
    double value;
    ws_gather_pair *pairs; /* by recorded quantity; one that counts for nothing has no values */
    ws_processing *processings;
    ws_estimation estimation; /* has no filter unless one is estimated */
    ws_arena arena;
} ws_shot_fit;

/* Unless it is NULL, `by_traces` lends the pairs their derivatives' zeroed arrays. */
bool ws_fit_shot(const ws_misfit *misfit, int shot, const ws_array *traces, const ws_array *by_traces,
                 ws_shot_fit *fit, ws_error *error);

#endif

/* Exact gradients of any loss on traces and final fields, by the transpose of the discrete program. They have
 * the same bits on every back end, schedule, batch size and memory cap. The layers' tuning and dt are
 * constants. */
#ifndef WS_GRADIENT_H
#define WS_GRADIENT_H

#include "runtime/plan/plan.h"

typedef struct {
    bool materials[WS_MAX_MATERIALS]; /* those to differentiate by */
    bool initial[WS_MAX_FIELDS];
    /* Bytes of the engine's memory for fields, checkpoints and tapes together; 0 takes half of what there is.
     * Checkpoints that do not fit go to a temporary file. */
    double memory;
    /* These two change the result. Only every n-th step adds to the gradient, n times over; 0 is 1. */
    int every;
    /* Checkpoints keep eight bits of each value, in half the room of float32. */
    bool compressed;
    bool traces_only; /* the loss is not shown the final fields */
} ws_gradient_options;

/* Callbacks come on the calling thread, in the order of the shots. All but `judge` may be NULL. */
typedef struct {
    bool (*wants_shot)(void *context, int shot);
    /* Gets each recorded quantity as (receivers, samples) and each final field, as a run would give them, and
     * fills the zeroed float64 arrays of the same shapes with the loss's derivatives by them. */
    bool (*judge)(void *context, int shot, const ws_array *traces, ws_array *by_traces,
                  const ws_array *finals, ws_array *by_finals, ws_error *error);
    /* The derivative by the wavelet's values at first + k * step, as ws_wavelet.sample gave them. It comes
     * once or twice for a source, since the two leapfrog groups take it at different times. */
    bool (*by_wavelet)(void *context, int shot, int source, double first, double step, size_t count,
                       const double *values, ws_error *error);
    bool (*by_initial)(void *context, int shot, int field, const ws_array *values, ws_error *error);
    void *context;
    /* What by_initial adds to. Ranks that split the shots add these up with their own totals. */
    const ws_array *totals;
    int total_count;
} ws_loss;

typedef struct {
    int batch, checkpoints, taped_steps;
    bool spills;
    double bytes;
    double forward_runs; /* steps taken forwards, as a multiple of one run's */
} ws_gradient_budget;

typedef struct ws_gradient ws_gradient;

/* Snapshots are left out, and an aperture is refused. NULL on a fault. */
ws_gradient *ws_plan_gradient(const ws_problem *problem, const ws_settings *settings,
                              const ws_gradient_options *options, ws_error *error);
/* Fetches the model again, like ws_plan_reload. */
bool ws_reload_gradient(ws_gradient *gradient, ws_error *error);
/* Creates by_material[m], a float64 array on the grid, for each material asked for: the sum over the wanted
 * shots. The caller frees them. */
bool ws_take_gradient(ws_gradient *gradient, const ws_loss *loss, ws_array *by_material, ws_error *error);
/* For its report and positions, and for ws_plan_run: forward runs on the same model and kernels. */
ws_plan *ws_plan_of_gradient(const ws_gradient *gradient);
const ws_gradient_budget *ws_budget_of_gradient(const ws_gradient *gradient);
/* Then every rank judges every shot, and gradients on the grid are of its portion. Under either split, one
 * rank alone gets each call of by_wavelet. */
bool ws_is_in_slabs(const ws_gradient *gradient);
void ws_free_gradient(ws_gradient *gradient);

#endif

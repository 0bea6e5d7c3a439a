/* A plan's exact derivatives. They have the same bits on every back end, schedule, batch size and memory cap.
 * The layers' tuning and dt are constants. */
#ifndef WS_PLAN_DERIVATIVES_H
#define WS_PLAN_DERIVATIVES_H

#include "runtime/exec/executor.h"
#include "runtime/plan/plan.h"

/* Unknowns are numbered: the materials, the initial fields, and then all wavelets as one. */
enum {
    WS_FIRST_INITIAL = WS_MAX_MATERIALS,
    WS_WAVELETS = WS_FIRST_INITIAL + WS_MAX_FIELDS,
    WS_UNKNOWN_COUNT
};

typedef struct {
    bool has[WS_UNKNOWN_COUNT];
} ws_unknowns;

/* A tangent or a gradient. An array with no data is absent. Materials and fields are on the planes that this
 * rank holds; wavelets are (shots, sources, samples), traces with the record's sampling that add to the
 * problem's. */
typedef struct {
    ws_array of[WS_UNKNOWN_COUNT];
} ws_variation;

/* An array with no data, of the whole grid. `samples` counts only for wavelets. */
ws_array ws_unknown_shape(const ws_problem *problem, int samples, int unknown);
void ws_variation_free(ws_variation *variation);

typedef struct {
    const ws_variation *changes; /* on the host */
    int first_plane;             /* that those on the grid hold */
    double scale;                /* a power of two that brings them into range for the stepping */
    bool keeps_scale;            /* in the results too */
} ws_tangent;

/* Gives the sink the derivative of each of a run's results along the tangent, at the present model. */
bool ws_jvp(ws_plan *plan, const ws_tangent *tangent, const ws_sink *sink, ws_error *error);
/* Plans that beforehand. What it gives, or NULL on a fault, belongs to the plan and has that run's report. */
ws_plan *ws_prepare_jvp(ws_plan *plan, const ws_tangent *tangent, ws_error *error);

/* For a plan of gradients: that of its linearised problem, loaded with the tangent. The gradients of that one
 * are second derivatives, times the tangent's scale. Its wavelets are each shot's own, and then their
 * changes. */
ws_plan *ws_load_jvp_reverse(ws_plan *plan, const ws_tangent *tangent, ws_error *error);

/* A plan with these takes no snapshots. With an aperture, its batches are of one shot. */
typedef struct ws_gradient_options {
    ws_unknowns by;
    /* Bytes of the device's memory for fields, checkpoints and tapes together; 0 takes half of what there is.
     * Checkpoints that do not fit go to a temporary file. */
    double memory;
    /* Only every n-th step adds to the gradient, n times over. With 0 the plan chooses n, and filters the
     * cotangents so that the error stays under 1e-5. */
    int every;
    bool compressed;  /* checkpoints are bfloat16 */
    bool keeps_tapes; /* of all shots at once, if there is room */
    bool on_device;   /* where the gradient then stays */
    bool iterates;    /* an optimiser calls it, and goes on while faster kernels compile */
    bool traces_only; /* the final fields are no outputs */
    bool in_segments; /* states are inputs and outputs */
} ws_gradient_options;

const ws_checkpoint_schedule *ws_checkpoints_of(const ws_plan *plan);

/* Room for ws_forward to keep a batch of at most so many shots: their outputs, and if it is `reversible` what
 * ws_vjp needs. The model must stay as it is while the tape is in use. NULL on a fault. */
ws_tape *ws_open_tape(ws_plan *plan, int shots, bool reversible, ws_error *error);
/* A shot's outputs are its traces of each recorded quantity, and then its final fields. */
int ws_output_count(const ws_plan *plan);
/* Lends them, on the host, until the next call. NULL on a fault. */
const ws_array *ws_outputs_on_tape(ws_tape *tape, int shot, ws_error *error);
void ws_close_tape(ws_tape *tape);

/* Sums over shots, in float64 and in the order that they come in. */
typedef struct ws_gradient ws_gradient;

/* Lends a cotangent for each of a shot's outputs, which are still on the tape. NULL on a fault. */
typedef const ws_array *ws_cotangent_source(void *context, int shot, ws_error *error);

ws_gradient *ws_open_gradient(ws_plan *plan, ws_error *error);
/* Adds the product of the cotangents and the Jacobian of the tape's shots. That uses the tape up. */
bool ws_vjp(ws_tape *tape, ws_cotangent_source *source, void *context, ws_gradient *gradient,
            ws_error *error);
/* Whether the interval that the plan chose was too long for the cotangents. The sums are then of no use. */
bool ws_needs_every_step(const ws_gradient *gradient);
/* Sets that interval aside, or takes it up again. It reloads the plan, which must have no open tape. */
bool ws_take_every_step(ws_plan *plan, bool wanted, ws_error *error);
/* Creates an array for each unknown. */
bool ws_finish_gradient(ws_gradient *gradient, ws_variation *result, ws_error *error);
void ws_close_gradient(ws_gradient *gradient);

/* For those that add up the shots of several gradients. */
typedef struct {
    ws_array sums;            /* that every shot adds to */
    ws_array by_shot[2];      /* in which each shot has its own part, and the rest is 0 */
    ws_imaging_error imaging; /* the largest of any shot */
    /* If set, it is called after each shot has been added. */
    bool (*after_shot)(void *context, ws_error *error);
    void *context;
} ws_partial_sums;

ws_partial_sums *ws_partial_sums_of(ws_gradient *gradient);

#endif

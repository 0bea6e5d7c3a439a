/* Both modes of derivative of one problem, planned when first needed and kept for later calls. */
#ifndef WS_DERIVATIVES_H
#define WS_DERIVATIVES_H

#include "runtime/inversion/derivatives/variation.h"

/* One shot's results, and zeroed float64 arrays of their shapes for the derivatives by them. */
typedef struct {
    int shot;
    double sample;
    const ws_array *traces, *finals;
    ws_array *by_traces, *by_finals;
} ws_shot_results;

/* A sum over the shots whose number leaves `batch` when divided by `batches`; over all if that is 0. */
typedef struct {
    bool (*evaluate)(void *context, const ws_shot_results *results, double *value, ws_error *error);
    void *context;
    int batch, batches;
} ws_objective;

typedef struct ws_derivatives ws_derivatives;

/* The settings give the gradient's options. They and the problem are copied, but not what the problem points
 * to. The first plan fixes dt and the layers, unless the problem has them. NULL on a fault. */
ws_derivatives *ws_open_derivatives(const ws_problem *problem, const ws_settings *settings,
                                    const ws_portion *portion, ws_error *error);
void ws_close_derivatives(ws_derivatives *derivatives);

/* Plans the reverse mode, or has its plan read the model again. Call it before those below. */
bool ws_load_reverse(ws_derivatives *derivatives, ws_error *error);
/* Creates a float64 array in `gradient` for each unknown. With a NULL `gradient` it only runs forwards. */
bool ws_sum_over_shots(ws_derivatives *derivatives, const ws_objective *objective, double *value,
                       ws_variation *gradient, ws_error *error);
/* Runs forwards, and calls `visit` on rank 0 with each shot's traces in turn. All ranks then get its
 * `result`. */
typedef bool ws_shot_visitor(void *context, int shot, const ws_array *traces, ws_error *error);
bool ws_visit_shots(ws_derivatives *derivatives, ws_shot_visitor *visit, void *context, void *result,
                    size_t bytes, ws_error *error);
/* Runs every shot in one process, and keeps their tapes if there is room. They last until they are used, or
 * the model is loaded again. */
bool ws_run_with_tapes(ws_derivatives *derivatives, const ws_sink *sink, ws_error *error);
bool ws_holds_tapes(const ws_derivatives *derivatives);
void ws_drop_tapes(ws_derivatives *derivatives);
/* On those tapes, or else on new ones. */
bool ws_apply_vjp(ws_derivatives *derivatives, ws_cotangent_source *source, void *context,
                  ws_variation *gradient, ws_error *error);
/* As ws_run_forward, in one process. */
bool ws_apply_jvp(ws_derivatives *derivatives, const ws_variation *changes, const ws_sink *sink,
                  ws_error *error);
/* The derivative of ws_apply_vjp's gradient along the changes, with the cotangents held fixed. */
bool ws_apply_hvp(ws_derivatives *derivatives, const ws_variation *changes, ws_cotangent_source *source,
                  void *context, ws_variation *product, ws_error *error);
/* J' W J times the changes, where J is the traces' derivative, and W that of the objective's by the traces,
 * which must be linear. */
bool ws_gauss_newton(ws_derivatives *derivatives, const ws_objective *quadratic, const ws_variation *changes,
                     ws_variation *product, ws_error *error);

/* Checks the changes, and plans the forward mode for them. Call it before the next. */
bool ws_load_forward(ws_derivatives *derivatives, const ws_variation *changes, ws_tangent *tangent,
                     ws_error *error);
/* Gives rank 0's sink the derivative of each of a run's results along the tangent. */
bool ws_run_forward(ws_derivatives *derivatives, const ws_tangent *tangent, const ws_sink *sink,
                    ws_error *error);

/* That of the mode loaded last, or NULL. */
const ws_plan *ws_plan_of_derivatives(const ws_derivatives *derivatives);
ws_plan *ws_reverse_plan(ws_derivatives *derivatives);
/* By the last gradient. */
const ws_checkpoint_schedule *ws_checkpoints_used(const ws_derivatives *derivatives);
/* Makes that plan's report give the time of all the stepping since the last such call. */
void ws_report_stepping(ws_derivatives *derivatives);

#endif

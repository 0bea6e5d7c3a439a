/* The parts of a gradient's plan. */
#ifndef WS_GRADIENT_INTERNAL_H
#define WS_GRADIENT_INTERNAL_H

#include "codegen/rewrite/reverse.h"
#include "runtime/plan/gradient/gradient.h"
#include "runtime/plan/sources.h"

/* The derivatives of some static expressions by the materials: one root for each leaf. */
typedef struct {
    ws_formula formula;
    const ws_node *leaves;
    int count;
} ws_chain;

struct ws_gradient {
    ws_problem problem; /* the caller's, with an array for every material asked for */
    const ws_problem *given;
    ws_gradient_options options;
    ws_plan *plan;
    ws_model model; /* held, for the chain rule */
    ws_gradient_budget budget;
    struct ws_constant_input *inputs;
    struct ws_communicator *communicator; /* if it is split */
    struct ws_domain *domain;             /* if that is into slabs; `plan` and `model` are then the slab's */
    const struct ws_portion *portion;     /* and then of the gradients */

    ws_chain coefficients;   /* reads the gradient by coefficient c as WS_UNKNOWN c */
    ws_formula *by_channels; /* for each record: reads the derivative by it as WS_UNKNOWN channel_count */
    struct ws_gain_chain *gains;
};

typedef struct {
    size_t material, node;
    double amount;
} ws_addition;

/* Sums over shots, in float64. */
typedef struct {
    double *by_coefficient; /* each on the whole box */
    ws_array *by_material;
    ws_text *additions; /* if set, lists what would be added to by_material, for later */
} ws_totals;

/* budget.c */
bool ws_plan_budget(ws_gradient *gradient, ws_error *error);
/* Of `pieces` that are to be reversed with `slots` checkpoints to spare, how many to pass before using one.
 */
int ws_split_pieces(int pieces, int slots);

/* checkpoints.c */
typedef struct ws_shelf ws_shelf;
ws_shelf *ws_open_shelf(const ws_gradient *gradient, ws_flight *flight, ws_error *error);
bool ws_shelve(ws_shelf *shelf, int slot, ws_error *error);
bool ws_unshelve(ws_shelf *shelf, int slot, ws_error *error);
void ws_close_shelf(ws_shelf *shelf);

/* traces.c */
bool ws_prepare_trace_adjoints(ws_gradient *gradient);
/* The transpose of ws_make_traces. It fills its channels of `by_series`, which is laid out like the series.
 */
bool ws_pull_traces(const ws_gradient *gradient, int record, const void *series, int rows,
                    const ws_array *by_traces, double *by_series);

/* points.c */
/* The transposed points of a shot, all but the signals. `previous` may be NULL. */
bool ws_find_adjoint_points(ws_gradient *gradient, int shot, const ws_shot_points *previous,
                            ws_shot_points *points, ws_arena *arena);
/* From the adjoint's series on the cells of a shot's sources, which is `scale` times too large. */
bool ws_pull_sources(ws_gradient *gradient, int shot, const ws_shot_points *forward, const ws_array *series,
                     double scale, const ws_loss *loss, ws_totals *totals, ws_error *error);

/* materials.c */
bool ws_prepare_chain(ws_gradient *gradient, const ws_seed *seeds, int count, ws_chain *chain);
/* Adds `weight` times a chain's results on a span of cells to the gradients by the materials. */
void ws_add_to_materials(const ws_gradient *gradient, const ws_chain *chain, double *registers,
                         const int *cell, int count, double weight, ws_totals *totals);
bool ws_prepare_coefficient_chain(ws_gradient *gradient);
bool ws_pull_coefficients(const ws_gradient *gradient, ws_totals *totals);

/* sweep.c */
bool ws_sweep_shots(ws_gradient *gradient, const ws_loss *loss, ws_totals *totals, ws_error *error);

#endif

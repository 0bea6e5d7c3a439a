/* Fits a model to observed data: full-waveform inversion and migration. */
#ifndef WS_OPTIMISER_H
#define WS_OPTIMISER_H

#include "codegen/ir/formula.h"
#include "codegen/support/hash.h"
#include "runtime/inversion/derivatives/variation.h"
#include "runtime/inversion/misfit/fit.h"

#include <pthread.h>

/* The model as the optimiser sees it: one vector of the fitted materials' values, one material after the
 * other. Under MPI, a rank's vectors hold only its own planes. */

typedef struct {
    int material;
    double low, high; /* both 0: a quarter beyond the range of the starting model */
    ws_place place;
} ws_bounds;

/* In metres; 0 for none. */
typedef struct {
    double smoothing[WS_AXES]; /* the standard deviation of a Gaussian */
    double spacing[WS_AXES];   /* of the grid that updates are interpolated from */
} ws_resolution;

typedef struct {
    ws_problem problem; /* reads its model from `materials` */
    ws_portion portion;
    ws_array materials[WS_MAX_MATERIALS];
    ws_loan loans[WS_MAX_MATERIALS];
    int count; /* of fitted materials */
    ws_bounds bounds[WS_MAX_MATERIALS];
    double scales[WS_MAX_MATERIALS]; /* each one's mean magnitude */
    size_t nodes, size;
    double *model, *start;
    int threads;
    double *lines;        /* each thread's scratch for the preconditioner */
    size_t line_room;     /* of one thread */
    double *shares;       /* of each plane in a dot product */
    ws_array mask;        /* its square root, which applies on both sides of the smoothing */
    double *compensation; /* NULL, or a vector that makes up for uneven illumination in the same way */
    ws_formula conditions;
    double *registers;
    ws_arena arena;
} ws_parameterisation;

/* Starts at the problem's model. Cells where the mask is 0 never change. NULL on a fault. */
ws_parameterisation *ws_open_parameterisation(const ws_problem *problem, const ws_portion *portion,
                                              const ws_bounds *bounds, int count, const ws_input *mask,
                                              ws_error *error);
/* Before the first use of the preconditioner. A lack of memory shows in the arena. */
void ws_prepare_threads(ws_parameterisation *params, const ws_plan *plan);
void ws_close_parameterisation(ws_parameterisation *params);
/* Zeroed, and freed with the parameterisation. NULL if memory ran out. */
double *ws_new_vectors(ws_parameterisation *params, int count);
/* The part of a vector that belongs to the k-th fitted material, borrowed. */
ws_array ws_part_of(const ws_parameterisation *params, const double *vector, int k);
/* Moves a gradient by the materials into a vector, and frees it. */
void ws_pack_gradient(const ws_parameterisation *params, ws_variation *gradient, double *vector);
double ws_dot(const ws_parameterisation *params, const double *a, const double *b);
/* The largest magnitude in the k-th part. */
double ws_largest_in_part(const ws_parameterisation *params, const double *vector, int k);
/* A hash of the starting model, the bounds and the mask. */
uint64_t ws_parameterisation_identity(const ws_parameterisation *params, uint64_t seed);

/* bounds.c */
bool ws_prepare_conditions(ws_parameterisation *params, ws_error *error);
/* Refuses a start outside the bounds, and settles dt and the layers for all models inside them. */
bool ws_plan_for_bounds(ws_parameterisation *params, const ws_settings *settings, ws_error *error);
/* Makes the model `from` plus `length` times `direction`, cut off at the bounds. A cell that would break one
 * of the equations' conditions stays as it is in `from`. */
void ws_step_model(ws_parameterisation *params, const double *from, double length, const double *direction);
/* Zeroes `vector` where the gradient would take the model past a bound. */
void ws_zero_active_bounds(const ws_parameterisation *params, const double *gradient, double *vector);

/* precondition.c */
enum { WS_MOST_SMOOTHING_RADIUS = 1024 };
/* Turns a gradient into a direction: masks, smooths and coarsens it, by a symmetric positive operator. With
 * `scaled`, each material counts relative to its scale. */
void ws_precondition(const ws_parameterisation *params, const ws_resolution *resolution, bool scaled,
                     double *vector);

/* Makes it also divide by the diagonal of the Gauss-Newton Hessian, smoothed. That costs four gradients. */
bool ws_measure_illumination(ws_parameterisation *params, ws_derivatives *derivatives,
                             const ws_misfit *misfit, ws_error *error);

/* total_variation.c */
/* Gives the model's, times the weight, and adds its derivative to the gradient. */
bool ws_add_total_variation(const ws_parameterisation *params, double weight, double *value, double *gradient,
                            ws_error *error);

/* What the optimiser writes after each iteration, in the subfolder `iterations` of its results: the model, a
 * row of misfit.csv, and a checkpoint to resume from. */

typedef struct {
    int band, evaluations;
    double low_pass;
    double before, after; /* the misfit of this iteration's shots and frequencies */
} ws_iteration;

/* Part of the optimiser's state: `count` bytes that are equal on all ranks, or some model vectors. */
typedef struct {
    void *bytes;
    size_t count;
    int vectors;
} ws_state_block;

/* The caller sets `folder`, `observer`, `read_only`, `clear` and a seed for `identity`. */
typedef struct {
    const char *folder; /* of the results; NULL writes nothing */
    ws_observer observer;
    bool read_only;               /* another rank writes */
    uint64_t identity;            /* a hash of the settings, which a checkpoint must share */
    double initial_misfit;        /* a fingerprint of the equations, the survey and the data */
    const ws_state_block *state;  /* ends with an empty block */
    void (*clear)(void *context); /* deletes earlier iterations before the first is written; may be NULL */
    void *context;
    ws_iteration *log;
    int count;
    bool is_carried_over; /* it was resumed from another scheme, so only its model still holds */
    struct {
        pthread_t thread;
        bool is_running, ok;
        const ws_parameterisation *params;
        const double *model;
        ws_state_block *state; /* with copies of all but the vectors */
        ws_arena arena;
        ws_error error;
    } saving;
} ws_history;

/* The first iteration replaces the files of any earlier run. They are written in the background, so the model
 * and the state's vectors must stay as they are until the next call below. */
bool ws_record_iteration(ws_history *history, ws_iteration iteration, const ws_parameterisation *params,
                         const double *model, ws_error *error);
bool ws_await_history(ws_history *history, ws_error *error);
/* Reads the checkpoint. `is_revised` says that release 0.1.0 had another scheme for this problem. */
bool ws_resume_history(ws_history *history, const ws_parameterisation *params, bool is_revised,
                       ws_error *error);
/* The log as a table with a header. */
bool ws_write_log(const ws_history *history, const char *path, ws_error *error);
void ws_close_history(ws_history *history);

/* A frequency band of an inversion, which scripts call a stage. */
typedef struct {
    ws_misfit_method method;
    int iterations;
    ws_resolution resolution;
    double total_variation; /* its weight, as a share of the misfit that the stage starts with */
    bool has_own_misfit;    /* which a setting does not replace */
} ws_frequency_stage;

typedef struct {
    ws_parameterisation *params;
    ws_derivatives *derivatives; /* of params->problem by its materials, with the reverse mode loaded */
    ws_misfit misfit;            /* with the method that is given outside the stages */
    const ws_frequency_stage *bands;
    int band_count;
    int minibatch; /* shots an iteration; 0 is all */
    bool resume;   /* from the history's checkpoint, if there is one */
    bool illumination, draws;
    ws_picture_options pictures;
    ws_history history;
    /* Over all shots and frequencies, before and after. The last two are an inversion's: see
     * ws_skipped_share. */
    double initial_misfit, final_misfit, initial_skipped, final_skipped;
} ws_optimiser;

/* Fills the state and the log from the checkpoint, if there is one. Refuses that of another problem. */
bool ws_resume_optimiser(ws_optimiser *optimiser, ws_error *error);
/* Bounded L-BFGS, band by band. The result is in params->model. */
bool ws_invert(ws_optimiser *optimiser, ws_error *error);
/* The first band's iterations of conjugate gradients on the Born problem; with none, the plain image. The
 * image is left in params->model. */
bool ws_migrate(ws_optimiser *optimiser, ws_error *error);

/* pictures.c */
/* Any signed array on the grid, such as a gradient or an image. */
bool ws_draw_kernel(const ws_problem *problem, const char *title, const ws_array *values, const char *path,
                    ws_picture_options options, ws_error *error);
/* The k-th fitted material: at the start, and now. */
bool ws_draw_inverted_model(const ws_parameterisation *params, int k, const ws_array *start,
                            const ws_array *model, const char *path, ws_picture_options options,
                            ws_error *error);
bool ws_draw_misfits(const ws_history *history, const char *path, ws_picture_options options,
                     ws_error *error);

#endif

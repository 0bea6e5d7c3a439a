/* Plan a problem once, then run it as often as needed. derivatives.h has a plan's other two operations. */
#ifndef WS_PLAN_H
#define WS_PLAN_H

#include "codegen/support/text.h"
#include "runtime/device/gpu.h"
#include "runtime/exec/sink.h"
#include "runtime/plan/problem.h"

typedef struct ws_plan ws_plan;
typedef struct ws_tape ws_tape;

typedef enum { WS_AUTO, WS_CPU, WS_TCC, WS_CUDA, WS_REFERENCE } ws_backend;
typedef enum { WS_UNSPLIT, WS_SPLIT_SHOTS, WS_SPLIT_DOMAIN } ws_split;

typedef struct ws_settings ws_settings;
struct ws_settings {
    ws_backend backend;
    int threads;          /* 0: all cores */
    int device;           /* which GPU, or WS_ANY_GPU */
    const char *schedule; /* NULL: the tuned one if there is one, else the default */
    ws_observer observer;
    bool reloads;           /* new models will come, so a kernel that checks them is worth compiling */
    bool compares_contacts; /* of those models with the first one's */
    bool takes_shot_models; /* the caller knows of them; a gradient that keeps its tapes does too */
    bool has_first_layout;  /* that of the saved states of 0.1.0 */
    bool without_kernels;   /* until the plan first runs; it then needs no GPU either */
    const struct ws_gradient_options *gradient; /* NULL unless the plan is for ws_vjp */
    const struct ws_limits *limits;             /* if set, the caller has checked the model and the points */
    const ws_allocator *allocator;              /* of large blocks on a GPU; may be NULL */
    /* runtime/mpi sets the function, which then plans in place of this folder. */
    ws_plan *(*plan_on_ranks)(const ws_problem *problem, const ws_settings *settings, ws_error *error);
    ws_split split;
    struct ws_communicator *communicator;
    const struct ws_portion *portion; /* fixes the subdomains; NULL leaves them to the plan */
    int ranks_sharing_memory;
};

typedef struct {
    const char *backend;
    char schedule[160], device[160];
    bool tuned;
    int threads, ranks;
    double dt, stable_dt;   /* the limit is the first model's, or 0 where none can be derived */
    int steps, early_steps; /* from time 0 on, and before it */
    double sample;
    int samples;
    int snapshot_times, snapshot_size[WS_AXES];
    double cells; /* of one shot, layers included */
    struct {
        double setup, compile, stepping;
        double first_step; /* from the start of planning */
    } seconds;
} ws_report;

/* Checks the problem, fixes dt and the layers, and compiles. NULL on a fault. */
ws_plan *ws_plan_create(const ws_problem *problem, const ws_settings *settings, ws_error *error);
/* Fetches the model again and refuses it if the plan's dt is unstable for it. Compiles nothing. */
bool ws_plan_reload(ws_plan *plan, ws_error *error);
/* Whether the model that was last reloaded has its strong contrasts elsewhere than the plan's first, and so
 * needs a new plan. Only with `compares_contacts`. */
bool ws_has_other_contacts(const ws_plan *plan);
/* Runs the shots that the sink wants. The tape may be NULL; otherwise it keeps those shots, which must be
 * one batch, in place of any before. */
bool ws_forward(ws_plan *plan, const ws_sink *sink, ws_tape *tape, ws_error *error);
/* NULL unless the problem is to run a segment now. */
const ws_segment *ws_segment_of_problem(const ws_problem *problem);
/* The number of values in each shot's state. */
size_t ws_state_size(const ws_plan *plan);
/* The times cover the last run. */
const ws_report *ws_plan_report(const ws_plan *plan);
/* The GPU that a plan's own kernels run on, or NULL. */
ws_device *ws_gpu_of_plan(const ws_plan *plan);
/* For the host's work between steps. */
int ws_threads_between_steps(const ws_plan *plan);
/* ws_hold_memory, on the device that steps. */
void ws_hold_plan_memory(ws_plan *plan, bool holds);
/* Where a quantity's values lie within a cell. */
ws_position ws_plan_position(const ws_plan *plan, ws_quantity quantity);
/* Makes a problem state the plan's dt and layers, so that any plan of it takes the same steps. */
void ws_fix_discretisation(const ws_plan *plan, ws_problem *problem);
/* Whether release 0.1.0 may have given other results for this problem than rounding explains. */
bool ws_scheme_is_revised(const ws_plan *plan);
void ws_plan_free(ws_plan *plan);

void ws_note(const ws_observer *observer, const char *format, ...) WS_PRINTF(2);
void ws_warn(const ws_observer *observer, ws_place place, const char *format, ...) WS_PRINTF(3);

#endif

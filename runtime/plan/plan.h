/* Plan a problem once, then run it as often as needed. */
#ifndef WS_PLAN_H
#define WS_PLAN_H

#include "runtime/device/gpu.h"
#include "runtime/plan/problem.h"

typedef enum { WS_AUTO, WS_CPU, WS_TCC, WS_CUDA, WS_REFERENCE } ws_backend;

typedef enum { WS_UNSPLIT, WS_SPLIT_SHOTS, WS_SPLIT_DOMAIN } ws_split;

/* Callbacks come on the calling thread, and any may be NULL. */
typedef struct {
    void (*note)(void *context, const char *message);
    void (*warning)(void *context, const char *message);
    /* Work is counted in cell updates. Returning false stops the run, which then fails. */
    bool (*progress)(void *context, double done, double total);
    void *context;
} ws_observer;

void ws_note(const ws_observer *observer, const char *format, ...) WS_PRINTF(2);

/* Inputs of a problem that lie on the plan's GPU already. Their `fetch` must still work. */
typedef struct {
    const ws_problem *problem;
    /* False if this one does not. The values are ready once the work that is on the stream now is done. */
    bool (*find)(void *context, const ws_input *input, ws_array *values, void **stream);
    void *context;
} ws_gpu_inputs;

typedef struct {
    ws_backend backend;
    int threads;          /* 0: all cores */
    int device;           /* which GPU, or WS_ANY_GPU */
    const char *schedule; /* NULL: the tuned one if there is one, else the default */
    ws_observer observer;
    bool reloads; /* new models will come, so code that checks them is worth compiling */
    ws_gpu_inputs on_gpu;
    const bool *differentiated; /* set only by ws_plan_gradient */
    /* Only what cluster/ plans is split. */
    ws_split split;
    struct ws_communicator *communicator;
    const struct ws_portion *portion; /* fixes the slabs; NULL leaves them to the plan */
} ws_settings;

typedef struct {
    const char *backend;
    char schedule[160], device[160];
    bool tuned;
    int threads, ranks;
    double dt, stable_dt; /* the limit is the first model's, or 0 where none can be derived */
    int steps;
    double sample;
    int samples;
    int snapshot_times, snapshot_size[WS_AXES];
    double cells; /* of one shot, layers included */
    struct {
        double setup, compile, stepping;
        double first_step; /* from the start of planning */
    } seconds;
} ws_report;

/* Where results go; any callback may be NULL. An array is lent for the call, and has the grid's dimensions
 * or, for traces, (receivers, samples). `which` counts in the problem's own lists. Shots finish in order, but
 * several may be under way at once. */
typedef struct {
    bool (*wants_shot)(void *context, int shot);
    bool (*traces)(void *context, int shot, int which, const ws_array *values, ws_error *error);
    bool (*snapshot)(void *context, int shot, int which, int time, const ws_array *values, ws_error *error);
    bool (*final)(void *context, int shot, int which, const ws_array *values, ws_error *error);
    /* Takes a snapshot, or with a time of -1 a final field, in runs of planes along x. Slabs use it in place
     * of those two, so that the array is never whole in memory. */
    bool (*planes)(void *context, int shot, int which, int time, int first, const ws_array *values,
                   ws_error *error);
    /* All that a longer run needs to go on from the end of this shot, as bytes with their own header. */
    bool (*save_state)(void *context, int shot, const void *bytes, size_t count, ws_error *error);
    /* Gives such bytes back, in a block that the plan frees. The shot then starts from them. */
    bool (*load_state)(void *context, int shot, void **bytes, size_t *count, ws_error *error);
    bool (*shot_done)(void *context, int shot, ws_error *error);
    void *context;
} ws_sink;

typedef struct ws_plan ws_plan;

/* Checks the problem, fixes dt and the layers, and compiles. NULL on a fault. */
ws_plan *ws_plan_create(const ws_problem *problem, const ws_settings *settings, ws_error *error);
/* Fetches the model again and refuses it if the plan's dt is unstable for it. Compiles nothing. */
bool ws_plan_reload(ws_plan *plan, ws_error *error);
bool ws_plan_run(ws_plan *plan, const ws_sink *sink, ws_error *error);
/* The times cover the last run. */
const ws_report *ws_plan_report(const ws_plan *plan);
/* Where a quantity's values lie within a cell. */
ws_position ws_plan_position(const ws_plan *plan, ws_quantity quantity);
void ws_plan_free(ws_plan *plan);

/* The kernels that a run on WS_CPU or WS_CUDA would compile. Needs no GPU. */
bool ws_emit_kernels(const ws_problem *problem, const ws_settings *settings, ws_text *source,
                     ws_error *error);

#endif

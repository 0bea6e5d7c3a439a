/* The one time loop. It carries out actions on a batch of shots, on any engine, and stays a chunk of steps
 * ahead of the host. */
#ifndef WS_EXECUTOR_H
#define WS_EXECUTOR_H

#include "runtime/exec/job.h"
#include "runtime/exec/sink.h"

typedef enum {
    WS_RESTART, /* from the initial values, or from the sink's saved state */
    WS_ADVANCE, /* to `step`. Results are taken, and the fields checked, the first time that a step is reached
                 */
    WS_TAPE_TO, /* the same, and writes the tape from its start */
    WS_SAVE,    /* the state as checkpoint `slot` */
    WS_RESTORE, /* that of `step` from there */
    WS_REVERSE, /* takes the adjoint back through the tape, which began at `step` */
    WS_REVERSE_INIT
} ws_action_kind;

typedef struct {
    ws_action_kind kind;
    int step, slot;
} ws_action;

typedef WS_VECTOR(ws_action) ws_actions;

/* How a run is reversed: in segments that fit the tape, from checkpoints. */
typedef struct {
    int batch, checkpoints, taped_steps;
    int every;       /* only every so many steps are taped */
    bool filters;    /* the cotangents are cut to the band that those steps sample, by ws_interpolator */
    bool holds_all;  /* there is room for a tape of every shot at once */
    bool compressed; /* checkpoints are bfloat16 */
    bool spills;     /* they go to a file */
    double bytes;
    double forward_runs; /* steps taken forwards, as a multiple of one run's */
} ws_checkpoint_schedule;

/* actions.c. The first WS_REVERSE comes when the last step has been reached. */
ws_actions ws_list_actions(const ws_job *job, const ws_checkpoint_schedule *schedule);
/* The most times that any segment is passed, and the steps forwards as a multiple of one run's. */
int ws_count_repeats(int segments, int checkpoints);
double ws_count_forward_runs(int steps, int taped_steps, int checkpoints);

typedef struct {
    const ws_job *job;
    ws_engine *engine;
    ws_run_inputs inputs;
    ws_observer observer;
    const ws_halo_hooks *hooks;             /* may be NULL */
    int capacity;                           /* shots in a batch */
    bool keeps_outputs;                     /* for ws_read_output */
    const ws_checkpoint_schedule *schedule; /* NULL unless it is to reverse, which needs the outputs kept */
    int checkpoint_file;                    /* open for reading and writing, if the schedule spills */
    const ws_descriptor
        *first_release;   /* the arrays in the states of 0.1.0, if the scheme has changed since */
    double slope_to_flux; /* from their memory of a second derivative's inner one to today's */
} ws_executor_setup;

typedef struct {
    double stepping, first_step_at;
} ws_run_times;

typedef struct ws_executor ws_executor;

/* NULL on a fault. After a fault in any other call, only close it. */
ws_executor *ws_open_executor(const ws_executor_setup *setup, ws_error *error);
void ws_close_executor(ws_executor *executor);
/* Progress and times count from here, towards the end of so many shots. The sink is copied. */
void ws_begin_run(ws_executor *executor, const ws_sink *sink, int shots);
bool ws_load_shots(ws_executor *executor, const int *shots, int count, ws_error *error);
/* Then it waits for the device, and fails if a value is not finite. */
bool ws_execute(ws_executor *executor, const ws_action *actions, int count, ws_error *error);
/* Once the last step has been reached: hands over the traces, and says that the shots are done. */
bool ws_finish_shots(ws_executor *executor, ws_error *error);

const ws_wavefield *ws_wavefield_of(const ws_executor *executor, bool adjoint);
int ws_step_of(const ws_executor *executor);
ws_run_times ws_times_of(const ws_executor *executor);

/* All of that, for every shot that the sink wants. */
bool ws_run_shots(ws_executor_setup setup, const ws_sink *sink, ws_run_times *times, ws_error *error);

/* A shot's outputs are its traces of each quantity, and then its final fields. This lends one, on the host,
 * until the same output of another shot is read. */
const ws_array *ws_read_output(ws_executor *executor, int slot, int output, ws_error *error);

/* adjoint.c */
/* Measures of a gradient's size, and of the error that imaging at an interval makes in it. */
typedef struct {
    double size, error;
} ws_imaging_error;

typedef struct {
    double scale; /* by which the adjoint is too large, which keeps it in range */
    ws_imaging_error imaging;
} ws_seeding;

/* Replaces a shot's outputs by what the adjoint injects for these cotangents of them, which may lie anywhere.
 * Shots come in order, and all `seeding`s are filled when the last is done. */
bool ws_seed_adjoint(ws_executor *executor, int slot, const ws_array *cotangents, ws_seeding *seeding,
                     ws_error *error);
/* When all are seeded. The adjoint's raw traces are the derivatives by the signals, from the last step back.
 */
bool ws_start_adjoint(ws_executor *executor, bool by_signals, bool by_weights, ws_error *error);

/* point_scales.c. Once the adjoint has reached step 0: the derivatives by the sources' weights, on the host,
 * as (shots, weights). They have no data unless they were asked for. Call it once. */
bool ws_read_by_weights(ws_executor *executor, ws_array *by_weights, ws_error *error);

/* segment.c. Once the adjoint has reached step 0: `weight` times it is the gradient by a shot's state. */
bool ws_give_state_gradient(ws_executor *executor, int slot, double weight, ws_error *error);

#endif

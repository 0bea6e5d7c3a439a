/* A planned run as plain data, and the one time loop that carries it out on any engine. */
#ifndef WS_JOB_H
#define WS_JOB_H

#include "runtime/exec/batch.h"
#include "runtime/exec/formula.h"
#include "runtime/plan/plan.h"

/* Row r is the sum of weights[k] * input[first[r] + k]. Input before the start is 0, or if `reflects`, the
 * start's own continued by point reflection. */
typedef struct {
    int rows, width;
    const int *first;
    const double *const *weights;
    bool reflects;
} ws_filter;

/* A quantity as a formula of channels, which are its WS_UNKNOWN leaves. */
typedef struct {
    const ws_channel *channels;
    int first_channel, channel_count;
    ws_formula formula;
} ws_recipe;

typedef struct {
    int dimensions, grid_start[WS_AXES], grid_size[WS_AXES];
    bool absorbs[WS_AXES][2]; /* has a C-PML, in which waves might grow */
    ws_span draining; /* the steps from the end of the sources until all waves should have left, if the run
                         lasts so long */
    double dt, cells;
    const double *parameters; /* the materials that are numbers */
    int steps;
    int total_steps; /* with those that interpolation needs past the end */
    int shot_count;

    /* A step's series has each channel's receivers in turn. */
    const ws_recipe *records;
    int record_count;
    ws_filter to_whole_steps, to_samples;

    const ws_recipe *views;
    int view_count, view_times;
    double view_every; /* in steps */
    int view_first[WS_AXES], view_stride[WS_AXES], view_size[WS_AXES];

    const int *finals; /* arrays */
    int final_count;

    /* Fills a shot's points, with memory from the arena. `previous` is the shot before in the batch, or -1.
     */
    bool (*find_points)(void *context, int shot, int previous, ws_shot_points *points, ws_arena *arena,
                        ws_error *error);
    /* Writes the initial values into a batch at rest. */
    bool (*set_initial)(void *context, ws_flight *flight, ws_error *error);
    void *context;
} ws_job;

typedef struct {
    double stepping, first_step_at;
} ws_job_times;

bool ws_run_job(const ws_job *job, ws_engine *engine, const ws_sink *sink, const ws_observer *observer,
                ws_job_times *times, ws_error *error);

/* The same in pieces, for callers that act between steps. After a fault, only close it. */
typedef struct ws_run ws_run;

typedef struct {
    ws_flight *flight; /* NULL between batches */
    const int *shots;
    int step, shots_left; /* those of the batch included */
    ws_job_times times;
} ws_run_state;

ws_run *ws_open_run(const ws_job *job, ws_engine *engine, const ws_sink *sink, const ws_observer *observer,
                    int most_shots, ws_error *error);
bool ws_start_batch(ws_run *r, ws_error *error);
/* Nothing of `step` itself is delivered yet, so the caller may still change the state. */
bool ws_advance_batch(ws_run *r, int step, ws_error *error);
/* Waits for the engine and looks for a blow-up. Time until the resumption does not count as stepping. */
bool ws_pause_batch(ws_run *r, ws_error *error);
void ws_resume_batch(ws_run *r);
bool ws_finish_batch(ws_run *r, ws_error *error);
ws_run_state ws_state_of_run(ws_run *r);
void ws_close_run(ws_run *r);

/* loop.c: for other drivers of a flight */
ws_array ws_grid_array(const ws_job *job, const int *size, ws_type type, void *data);
bool ws_report_blow_up(ws_flight *flight, const int *shots, int step, ws_error *error);
/* False, with the engine's error, if it has one. */
bool ws_engine_status(const ws_engine *engine, ws_error *error);

/* traces.c */
/* Lagrange weights on `count` values around `at`, none before value 0. Gives the first, and makes the count 1
 * if `at` is a whole number. */
int ws_time_weights(double at, int *count, double *weights);
/* `series` is one shot's, on the host. `traces` is (receivers, samples). */
bool ws_make_traces(const ws_job *job, const ws_recipe *recipe, const void *series, int rows, int threads,
                    ws_array *traces);
/* Leaves of a recipe other than its channels. */
void ws_read_job_constant(const ws_job *job, const ws_node *leaf, int count, double *values);

/* growth.c */
/* Warns, once a flight, if a finished shot's traces show waves that grow in a layer. */
void ws_watch_for_growth(const ws_job *job, ws_flight *flight, int slot, int shot, const ws_array *traces,
                         const ws_observer *observer);

/* snapshots.c */
typedef struct ws_album ws_album;
/* Snapshots that need steps before `start` are left out. NULL if memory ran out. */
ws_album *ws_open_album(const ws_job *job, ws_flight *flight, int start, const ws_observer *observer);
/* The next step after `step` whose state a snapshot needs; INT_MAX if none. */
int ws_next_exposure(const ws_album *album, int step);
void ws_expose(ws_album *album, int step);
/* Hands over those that were complete at the last mark. */
bool ws_deliver_snapshots(ws_album *album, const int *shots, const ws_sink *sink, ws_error *error);
void ws_close_album(ws_album *album);
/* The last step whose state any snapshot needs. */
int ws_last_exposure(const ws_job *job);

/* state.c */
bool ws_save_state(const ws_job *job, ws_flight *flight, int slot, int shot, const ws_sink *sink,
                   ws_error *error);
/* Into the batch's only shot. Gives the step that it was saved at. */
bool ws_load_state(const ws_job *job, ws_flight *flight, int shot, const ws_sink *sink, int *step,
                   ws_error *error);

#endif

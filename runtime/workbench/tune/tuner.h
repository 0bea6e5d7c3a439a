/* The tuner's parts: which schedules to try, how to time one, and what to say of them. */
#ifndef WS_TUNER_H
#define WS_TUNER_H

#include "runtime/workbench/internal.h"

typedef enum { WS_WAITING, WS_TIMED, WS_PRUNED, WS_SPILLS, WS_FAULTY, WS_WRONG_BITS } ws_candidate_status;

typedef struct {
    ws_schedule schedule;
    ws_candidate_status status;
    bool compiled, expanded, checked, is_default;
    bool is_listed; /* by the user, so it is timed whatever the cost model says */
    double rate;    /* cell updates a second */
    ws_kernel_cost cost;
} ws_candidate;

/* What trials run on: the plan's coefficients and shots, and a wavefield. A gradient has two, and a short
 * tape. */
typedef struct {
    ws_plan *plan;
    ws_executor_setup setup;
    ws_device *device;
    ws_engine *engine; /* the plan's, or one with other kernels */
    ws_arena arena;
    ws_shot_points *points;
    int *shots, found, steps;
    ws_array noise;
    ws_wavefield field, adjoint;
    const ws_checkpoint_schedule *checkpoints; /* NULL unless it is a gradient */
    ws_shot_points *adjoint_points;
    void *tape;
} ws_bench;

enum { WS_MAX_CANDIDATES = 2048 };

typedef struct {
    ws_plan *plan;
    const ws_compilation *compilation;
    const ws_descriptor *descriptor;
    const ws_report *report;
    bool gpu;
    ws_bench bench;
    double bandwidth; /* bytes read and written a second */
    double start, budget, longest_compile, longest_trial, best_rate, least_rate;
    ws_error *error;
    int count;
    ws_candidate candidates[WS_MAX_CANDIDATES];
} ws_tuning;

/* candidates.c */
/* Adds it unless it is known. NULL if it cannot run. */
ws_candidate *ws_propose(ws_tuning *search, ws_schedule schedule);
void ws_propose_seeds(ws_tuning *search);
void ws_propose_neighbours(ws_tuning *search, ws_schedule schedule);
/* The least that one cell update moves to or from memory. */
double ws_bytes_an_update(const ws_tuning *search, const ws_schedule *schedule);

/* trial.c */
bool ws_open_bench(ws_bench *bench, ws_plan *plan, bool is_gradient, ws_error *error);
double ws_measure_bandwidth(ws_bench *bench);
/* The least of some timings that take about `seconds` together, as cell updates a second. */
bool ws_time_schedule(ws_bench *bench, const ws_schedule *schedule, double seconds, double expected_rate,
                      double *rate, ws_error *error);
/* A hash of the state and the raw traces after `steps` steps from a rough start. */
bool ws_checksum_schedule(ws_bench *bench, const ws_schedule *schedule, int steps,
                          unsigned long long *checksum, ws_error *error);
void ws_close_bench(ws_bench *bench);

/* report.c: the candidates are in order of rate */
void ws_tabulate_search(const ws_tuning *search, ws_text *table);
bool ws_draw_search(const ws_tuning *search, const char *path, ws_picture_options options, ws_error *error);

#endif

/* The tuner's parts: which schedules to try, how to time one, and what to say of them. */
#ifndef WS_TUNER_H
#define WS_TUNER_H

#include "runtime/workbench/internal.h"

typedef enum { WS_WAITING, WS_TIMED, WS_PRUNED, WS_SPILLS, WS_FAULTY, WS_WRONG_BITS } ws_candidate_status;

enum { WS_MOST_ROUNDS = 64 };

typedef struct {
    ws_schedule schedule;
    ws_candidate_status status;
    bool compiled, expanded, checked, is_default, is_stored, is_winner;
    bool is_listed; /* it is timed whatever the budget and the cost model say */
    double rate;    /* cell updates a second */
    double seconds; /* that its last timing took */
    ws_kernel_cost cost;
    /* Of a finalist: its rate in each round of the final, of which `rate` is then the median. */
    double rates[WS_MOST_ROUNDS];
    int rounds;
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
    bool has_map;    /* its block sizes have been proposed */
    ws_path kept_in; /* "" if the cache cannot be written */
    int count;
    ws_candidate candidates[WS_MAX_CANDIDATES];
} ws_tuning;

/* tune.c */
/* False, with a message, once the user has asked to stop. */
bool ws_keeps_tuning(const ws_tuning *t);
/* Gives its rate, or 0 if it cannot run. */
double ws_time_candidate(ws_tuning *t, ws_candidate *candidate);

/* final.c */
/* A share of the other's rate, and how much of that may be noise; NaN if they were not timed in turn. */
typedef struct {
    double share, noise;
} ws_gain;

ws_gain ws_gain_over(const ws_candidate *candidate, const ws_candidate *other);
/* Sorts the candidates by rate, and marks the winner. */
bool ws_choose_winner(ws_tuning *t);
/* Each gives NULL if there is none. */
const ws_candidate *ws_winner_of(const ws_tuning *t);
const ws_candidate *ws_default_of(const ws_tuning *t);
const ws_candidate *ws_stored_of(const ws_tuning *t);

/* stored.c */
void ws_store_winner(ws_tuning *t, const char *script);

/* candidates.c */
/* Adds it unless it is known. NULL if it cannot run. */
ws_candidate *ws_propose(ws_tuning *t, ws_schedule schedule);
void ws_propose_seeds(ws_tuning *t);
void ws_propose_neighbours(ws_tuning *t, ws_schedule schedule);
/* The two sizes of a block that matter most to a kind of schedule, and their names. */
typedef struct {
    int *values[2];
    const char *names[2];
} ws_block_sizes;

ws_block_sizes ws_block_sizes_of(const ws_tuning *t, ws_schedule *schedule);
/* A lattice of those sizes around a schedule's. */
void ws_propose_map(ws_tuning *t, ws_schedule schedule);
/* The least that one cell update moves to or from memory. */
double ws_bytes_an_update(const ws_tuning *t, const ws_schedule *schedule);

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

/* report.c and picture.c: the candidates are in order of rate */
void ws_tabulate_search(const ws_tuning *t, ws_text *table);
bool ws_draw_search(const ws_tuning *t, const char *path, ws_picture_options options, ws_error *error);

#endif

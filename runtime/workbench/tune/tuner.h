/* The tuner's parts: which schedules to try, how to time one, and what to say of them. */
#ifndef WS_TUNER_H
#define WS_TUNER_H

#include "codegen/emit/emit.h"
#include "runtime/plan/parts.h"

typedef enum { WS_WAITING, WS_TIMED, WS_PRUNED, WS_SPILLS, WS_FAULTY, WS_WRONG_BITS } ws_candidate_status;

typedef struct {
    ws_schedule schedule;
    ws_candidate_status status;
    bool compiled, expanded, checked, is_default;
    bool is_listed; /* by the user, so it is timed whatever the cost model says */
    double rate;    /* cell updates a second */
    ws_kernel_cost cost;
} ws_candidate;

enum { WS_MAX_CANDIDATES = 2048 };

typedef struct {
    ws_plan *plan;
    double bandwidth; /* bytes read and written a second */
    int count;
    ws_candidate candidates[WS_MAX_CANDIDATES];
} ws_tuning;

static inline bool ws_tunes_gpu(const ws_plan *plan) { return ws_target_of_plan(plan)->backend == WS_CUDA; }

/* candidates.c */
/* Adds it unless it is known. NULL if it cannot run. */
ws_candidate *ws_propose(ws_tuning *search, ws_schedule schedule);
void ws_propose_seeds(ws_tuning *search);
void ws_propose_neighbours(ws_tuning *search, ws_schedule schedule);
/* The least that one cell update moves to or from memory. */
double ws_bytes_an_update(const ws_plan *plan, const ws_schedule *schedule);

/* trial.c */
typedef struct ws_bench ws_bench;
/* Uses the plan's engine and coefficients. */
ws_bench *ws_open_bench(ws_plan *plan, ws_error *error);
double ws_measure_bandwidth(ws_bench *bench);
/* The least of some timings that take about `seconds` together, as cell updates a second. */
bool ws_time_schedule(ws_bench *bench, const ws_schedule *schedule, double seconds, double expected_rate,
                      double *rate, ws_error *error);
/* A hash of the state and the raw traces after `steps` steps from a rough start. */
bool ws_checksum_schedule(ws_bench *bench, const ws_schedule *schedule, int steps, unsigned long long *digest,
                          ws_error *error);
void ws_close_bench(ws_bench *bench);

/* report.c: the candidates are in order of rate */
void ws_tabulate_search(const ws_tuning *search, ws_text *table);
bool ws_draw_search(const ws_tuning *search, const char *path, ws_error *error);

#endif

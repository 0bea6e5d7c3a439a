/* A planned run, read back from the inputs that emit wrote. It stands in for the planner. */
#ifndef WS_STANDALONE_H
#define WS_STANDALONE_H

#include "runtime/exec/executor.h"

#define WS_PLAN_FILE "plan.bin"
#define WS_SHOT_FILE "shot_%d.bin"
#define WS_COEFFICIENTS_FILE "coefficients.npy"

typedef struct {
    int array;
    const char *initial; /* the file of its first values; NULL if they are 0 */
} ws_standalone_field;

typedef struct {
    const char *file;
    ws_array array; /* shots first; only the survey's positions come with data */
} ws_standalone_result;

/* What a shot's file holds. */
typedef struct {
    ws_shot_points points;
    const void *signals; /* (steps, signals) */
    int stable_from;     /* the first step from which it must not grow */
} ws_standalone_shot;

/* What the plan's file holds. */
typedef struct {
    ws_descriptor descriptor;
    ws_job job;
    ws_schedule schedule;
    ws_array numbers;     /* WS_MAP_NUMBERS */
    const void *gpu_code; /* NULL for the processor */
    const ws_standalone_field *fields;
    int field_count;
    /* In order: traces, snapshots, final fields, and then the sources' and the receivers' positions. */
    const ws_standalone_result *results;
    int result_count;
} ws_standalone_plan;

typedef struct {
    ws_arena arena;
    const char *inputs;
    uint64_t kernels;
    ws_standalone_plan *plan;
    ws_executor_setup setup;
    ws_array coefficients, numbers;
    const ws_standalone_shot **shots; /* each is valid while its batch is */
} ws_standalone;

/* Defined beside the kernels, since it names them. The engine has a new device. NULL on an error. */
typedef ws_engine *ws_engine_maker(const ws_standalone_plan *plan, ws_error *error);

/* The structure must not move while it is open. Close it even after an error. */
bool ws_open_standalone(ws_standalone *standalone, const char *inputs, uint64_t kernels,
                        ws_engine_maker *make_engine, ws_error *error);
void ws_close_standalone(ws_standalone *standalone);

/* Runs every shot, and writes the results as a run does. They take their names only when all is written. */
bool ws_run_standalone(ws_standalone *standalone, const char *out, ws_run_times *times, ws_error *error);

#endif

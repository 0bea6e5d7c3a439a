/* A planned run, read back from the inputs that emit wrote. It stands in for the planner. */
#ifndef WS_KIT_H
#define WS_KIT_H

#include "runtime/exec/job.h"
#include "runtime/workbench/emit/kit/results.h"

#define WS_KIT_PLAN "plan.bin"
#define WS_KIT_SHOT "shot_%d.bin"
#define WS_KIT_COEFFICIENTS "coefficients.npy"

typedef struct {
    int array;
    const char *initial; /* the file of its first values; NULL if they are 0 */
} ws_kit_field;

/* The root of the plan's image. That of a shot's is its ws_shot_points. */
typedef struct {
    ws_descriptor descriptor;
    ws_job job;
    ws_schedule schedule;
    const void *gpu_code; /* NULL for the processor */
    const ws_kit_field *fields;
    int field_count;
    ws_kit_results results;
} ws_kit_plan;

typedef struct {
    ws_arena arena;
    const char *inputs;
    uint64_t kernels;
    ws_kit_plan *plan;
    ws_engine *engine;
} ws_kit;

/* Defined beside the kernels, since it names them. NULL on a fault. */
typedef ws_engine *ws_kit_engine_maker(const ws_kit_plan *plan, ws_error *error);

/* The kit must stay where it is. Close it either way. */
bool ws_open_kit(ws_kit *kit, const char *inputs, uint64_t kernels, ws_kit_engine_maker *make_engine,
                 ws_error *error);
void ws_close_kit(ws_kit *kit);

/* Runs every shot, and writes the results as a run does. They take their names only when all is written. */
bool ws_run_kit(ws_kit *kit, const char *out, ws_job_times *times, ws_error *error);

#endif

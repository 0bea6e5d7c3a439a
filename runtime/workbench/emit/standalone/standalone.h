/* A planned run, read back from the inputs that emit wrote. It stands in for the planner. */
#ifndef WS_STANDALONE_H
#define WS_STANDALONE_H

#include "codegen/support/hash.h"
#include "runtime/exec/executor.h"
#include "runtime/io/npy_header.h"
#include "runtime/system/disk.h"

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

/* A file of structures as they lie in memory, with offsets in place of their pointers. It holds a
 * header, the structures, and then the place of every pointer. The first structure is the root. */

_Static_assert(sizeof(void *) == sizeof(uint64_t) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "these files are for little-endian 64-bit machines");

#define WS_SERIALISED_MAGIC "wavesmith image"

typedef struct {
    char magic[16];
    uint64_t kernels;  /* a hash of those that it was made for */
    uint64_t checksum; /* of all that follows it */
    uint64_t size, pointer_count;
} ws_serialised_header;

static inline uint64_t ws_serialised_checksum(const char *bytes, size_t size) {
    size_t start = offsetof(ws_serialised_header, size);
    return ws_hash(WS_HASH_START, bytes + start, size - start);
}

/* Gives the root, in the arena, or NULL. */
void *ws_load_serialised(const char *path, uint64_t kernels, ws_arena *arena, ws_error *error);

#endif

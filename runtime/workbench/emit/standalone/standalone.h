/* A planned run, read back from the inputs that emit wrote. It stands in for the planner. */
#ifndef WS_STANDALONE_H
#define WS_STANDALONE_H

#include "codegen/ir/formula.h"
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

/* What one of a source's cells adds to an entry of its shot's matrix: `weight` times a gain there. */
typedef struct {
    int cell[WS_AXES], gain, entry;
    int first_fixed; /* among the shot's `fixed` */
    double weight;
} ws_standalone_tap;

typedef struct {
    const char *name;
    bool varies;
} ws_standalone_material;

/* How the values that kernels read follow from a model. Materials past the script's own are ratios of 1. */
typedef struct {
    const char *refusal; /* why there can be no other model, or NULL */
    ws_grid grid;
    const ws_standalone_material *materials;
    ws_formula conditions, uniforms, coefficients;
    const char *const *complaints; /* of the conditions */
    const int *arrays;             /* of the coefficients */
    const ws_formula *gains;
    int material_count, condition_count, uniform_count, coefficient_count, gain_count;
} ws_standalone_model;

/* Whether a leaf of such a formula has a value that no model changes, and that a shot's file holds. */
static inline bool ws_is_fixed_leaf(ws_op op) { return op == WS_PROFILE || op == WS_EDGE || op == WS_WITHIN; }

/* What a shot's file holds. */
typedef struct {
    ws_shot_points points;
    const void *signals; /* (steps, signals) */
    int stable_from;     /* the first step from which it must not grow */
    const ws_standalone_tap *taps;
    const double *fixed; /* for each tap, those leaves of its gain in order */
    int tap_count, fixed_count;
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
    ws_standalone_model model;
    /* In order: traces, snapshots, final fields, and then the sources' and the receivers' positions. */
    const ws_standalone_result *results;
    int result_count;
} ws_standalone_plan;

/* What differs between C and CUDA. It is defined beside the kernels, since it names them. */
typedef struct {
    /* The engine has a new device. On a GPU, so has the caller's stream. NULL on an error. */
    ws_engine *(*open_engine)(const ws_standalone_plan *plan, ws_device **caller, ws_error *error);
    bool (*use_stream)(ws_device *caller, void *stream, ws_error *error);
    /* Refuses an array that does not lie on the device. */
    bool (*holds)(ws_device *caller, const ws_array *array, const char *what, ws_error *error);
} ws_standalone_target;

typedef struct {
    ws_arena arena;
    const char *inputs;
    uint64_t kernels;
    const ws_standalone_target *target;
    ws_device *caller; /* NULL on the host */
    ws_standalone_plan *plan;
    ws_executor_setup setup;
    ws_array coefficients, numbers;
    ws_array *materials;              /* on the host; NULL until a model is set */
    const ws_standalone_shot **shots; /* each is valid while its batch is */
} ws_standalone;

/* The structure must not move while it is open. Close it even after an error. */
bool ws_open_standalone(ws_standalone *standalone, const char *inputs, uint64_t kernels,
                        const ws_standalone_target *target, ws_error *error);
void ws_close_standalone(ws_standalone *standalone);

/* Copies each material's values, which are in the run's precision. A model that is refused changes nothing.
 */
bool ws_set_standalone_model(ws_standalone *standalone, const void *const *values, bool on_device,
                             ws_error *error);
/* Gives a shot's sources the weights of the model that was set. */
bool ws_weigh_standalone_shot(const ws_standalone *standalone, const ws_standalone_shot *shot,
                              ws_error *error);
void ws_free_standalone_model(const ws_standalone *standalone, ws_array *materials);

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

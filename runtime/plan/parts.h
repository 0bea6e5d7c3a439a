/* What those that study or distribute a plan may know of its parts: the compiled problem, the limits that the
 * model sets, the job, the schedule and the kernels. */
#ifndef WS_PLAN_PARTS_H
#define WS_PLAN_PARTS_H

#include "codegen/analysis/symbol.h"
#include "codegen/ir/layout.h"
#include "codegen/passes/passes.h"
#include "runtime/device/jit/cache.h"
#include "runtime/exec/cuda/gpu.h"
#include "runtime/plan/derivatives.h"

/* All that follows from the shape of a problem, whatever its values. Only fusion changes it. */
typedef struct ws_compilation {
    const ws_problem *problem;
    ws_compile_options options;
    ws_program *program;
    ws_layout layout;
    ws_descriptor descriptor;
    const ws_symbol *symbol; /* NULL unless the equations are linear */
    const ws_symbol *system; /* the whole symbol; NULL unless they are also stepped by Runge-Kutta */
    const ws_symbol
        *coupled; /* the whole symbol of a leapfrog whose fields drive each other with no derivative */
    bool reads_coordinates;
    /* Of a window: the problem that it is cut from, which places the points, and its first node there. */
    const struct ws_compilation *whole;
    int first_node[WS_AXES];
    struct ws_model_formulas *formulas;
} ws_compilation;

/* Of the settings it reads the back end, `reloads` and `gradient`. NULL on a fault. */
ws_compilation *ws_compile_problem(const ws_problem *problem, const ws_settings *settings, ws_error *error);
/* For a GPU, before anything is allocated: see ws_fuse. Streams take the stages as they are, so it leaves all
 * but 3D programs alone. */
bool ws_fuse_compilation(ws_compilation *compilation, bool may_copy, ws_error *error);
/* The symbol that has all that shapes a wave, or NULL. */
const ws_symbol *ws_symbol_of_waves(const ws_compilation *compilation);
/* If so, the fields hold no frequency that the wavelets lack. */
static inline bool ws_only_sources_drive(const ws_compilation *compilation) {
    return !compilation->program->is_forced && ws_starts_at_rest(compilation->problem);
}
/* Whether two fields drive each other with no derivative. */
bool ws_has_local_coupling(const ws_program *program);
void ws_free_compilation(ws_compilation *compilation);
/* Where a point lies along an axis, in cells of the box. */
double ws_place_of(const ws_compilation *compilation, const ws_point *point, int axis);
bool ws_check_points(const ws_compilation *compilation, const ws_observer *observer, ws_error *error);

/* "cell (17, 42), at x = 170, z = 420" */
typedef struct {
    char text[160];
} ws_node_text;
ws_node_text ws_describe_node(const ws_compilation *compilation, const int *node);

static inline int ws_model_count(const ws_compilation *c) {
    return c->options.has_shot_models ? c->problem->shot_count : 1;
}

/* A material with no array is its number. */
typedef struct {
    ws_array values[WS_MAX_MATERIALS];
    double dt, numbers[WS_MAX_MATERIALS];
} ws_materials;

void ws_release_materials(ws_materials *materials);
/* Borrows the values of one of the models. */
ws_array ws_material_in_model(const ws_compilation *c, const ws_materials *all, int material, int model);
void ws_select_model(const ws_compilation *c, const ws_materials *all, int model, ws_materials *one);

/* What a scan of the model's nodes found. Each is 0 where it cannot be derived. */
typedef struct ws_limits {
    double stable_dt, fastest_speed, slowest_speed;
    double highest_frequency; /* angular, of a uniform medium like the stiffest node */
    double oscillation;       /* angular: the fastest that terms without derivatives make */
    bool has_higher_derivatives;
    double damping;           /* with Runge-Kutta: the fastest decay in the equations, a second */
    int stiffest[WS_AXES];    /* the node that sets the stable step */
    int oscillating[WS_AXES]; /* the node with the fastest oscillation */
    int slowest[WS_AXES];     /* the node with the slowest speed */
    bool has_several_waves;   /* in some absorbing layer, as a solid has */
    bool cpml_may_grow;
    ws_contacts contacts;
} ws_limits;

/* One rank's part in scanning a model that no rank holds whole. */
typedef struct {
    int axis, first, end; /* its own nodes; it also holds those within ws_scan_reach of them */
    int rank, ranks;
    /* Each byte is 0 on all ranks but one, and is that one's on all afterwards. */
    bool (*allreduce)(void *context, void *data, size_t bytes);
    void *context;
} ws_scan_share;

typedef struct {
    const ws_compilation *compilation;
    const ws_materials *materials; /* on the host */
    int threads;
    const ws_observer *observer;
    const ws_scan_share *share; /* NULL if the materials are whole */
} ws_scan;

/* Refuses a model that breaks a condition, or in which the equations are ill-posed. */
bool ws_scan_model(const ws_scan *scan, ws_limits *limits, ws_error *error);
int ws_scan_reach(const ws_compilation *compilation);
bool ws_check_stable(const ws_compilation *compilation, const ws_limits *limits, double dt, ws_error *error);

/* Where a plan runs. */
typedef struct {
    ws_backend backend; /* never WS_AUTO */
    int threads;
    ws_cuda *cuda; /* NULL without a GPU */
    ws_gpu gpu;
} ws_target;

int ws_thread_count(const ws_settings *settings);

const ws_compilation *ws_compilation_of(const ws_plan *plan);
const ws_limits *ws_limits_of(const ws_plan *plan);
const ws_job *ws_job_of(const ws_plan *plan);
const ws_target *ws_target_of_plan(const ws_plan *plan);
const ws_observer *ws_observer_of_plan(const ws_plan *plan);
/* The highest that any wavelet is centred on; 0 with no sources. */
double ws_dominant_frequency(const ws_plan *plan);
bool ws_removes_step_error(const ws_plan *plan);
/* One of the layers' profiles, on any cell of its axis. */
double ws_layer_profile_at(const ws_plan *plan, int profile, int cell);
/* ws_plan_create with that setting. */
ws_plan *ws_plan_without_kernels(const ws_problem *problem, const ws_settings *settings, ws_error *error);
/* Fetches and scans the model, and leaves the plan's kernels with the one that they have. */
bool ws_scan_plan(ws_plan *plan, ws_limits *limits, ws_error *error);
/* A symbol's coefficients on one node at some step, for a plan without kernels. False if memory ran out. */
bool ws_symbol_terms_at(const ws_plan *plan, const ws_symbol *symbol, const int *node, double dt,
                        double *coefficients);
bool ws_has_aperture(const ws_problem *problem);

/* schedules.c */
const ws_schedule *ws_schedule_of(const ws_plan *plan);
/* The one that the settings ask for, the tuned one or the default. It stays chosen even if it does not fit.
 */
bool ws_choose_schedule(ws_plan *plan, ws_error *error);
bool ws_choose_default_schedule(const ws_plan *plan, ws_schedule *schedule, ws_error *error);
ws_schedule ws_default_schedule(const ws_plan *plan, ws_schedule_kind kind);
/* From text, with defaults for what it leaves out. Refuses one that cannot run the plan, with the reason. */
bool ws_read_schedule(const ws_plan *plan, const char *text, ws_schedule *schedule, ws_error *error);
/* The vectors that a streaming thread keeps between rows, in a kind of tile. */
int ws_live_vectors(const ws_plan *plan, int steps, int kind);
/* Gives a small streaming batch shorter tiles, so that there are enough of them. */
void ws_fit_rows(const ws_plan *plan, ws_schedule *schedule);
/* In bytes, on this processor. */
int ws_widest_vector(void);
/* Of the device's memory. */
double ws_bytes_needed(const ws_plan *plan, const ws_schedule *schedule);
double ws_bytes_available(const ws_plan *plan);
/* In place of the plan's own, as when ranks must step alike. */
void ws_use_checkpoints(ws_plan *plan, const ws_checkpoint_schedule *schedule);
void ws_limit_batch(ws_plan *plan, int shots);

/* tunings.c */
/* Gives the file that keeps it. False if the cache cannot be written. */
bool ws_remember_schedule(const ws_plan *plan, const ws_schedule *schedule, const char *description,
                          ws_path *path);
/* Zeroes the schedule if none is stored. */
bool ws_recall_schedule(const ws_plan *plan, ws_schedule *schedule);
/* `description` may be NULL. */
bool ws_read_tuning(const ws_cache_key *key, ws_path *schedule, ws_text *description);

/* kernels/ */
/* Compiles the kernels and loads the model, unless that is done. With `interpreted` it takes the reference
 * back end, but keeps the layout of the plan's own. */
bool ws_prepare_plan(ws_plan *plan, bool interpreted, ws_error *error);
/* What runs the shots of a plan that is prepared. */
ws_executor_setup ws_setup_of(ws_plan *plan);
/* The engine that steps for a plan that has kernels. NULL on a fault. */
ws_engine *ws_engine_of(ws_plan *plan, ws_error *error);
/* Other kernels on that plan's device. NULL on a fault. */
ws_engine *ws_open_engine(ws_plan *plan, const ws_schedule *schedule, ws_error *error);
/* Waits for the fastest kernels of an engine, or with NULL of the plan's. */
void ws_await_optimised(const ws_plan *plan, ws_engine *engine);
/* All but the images. False if memory ran out. */
bool ws_plan_launches(const ws_compilation *compilation, const ws_schedule *schedule, ws_gpu_code *code);
/* The first step from which a shot must not grow, or INT_MAX if the equations may make it. */
bool ws_find_stable_from(ws_plan *plan, int shot, int *step, ws_error *error);

/* What one of a source's cells adds to a weight of its shot's matrix: `weight` times a gain there. */
typedef struct {
    int cell[WS_AXES], gain, source, entry, model;
    double weight;
} ws_source_tap;

/* These three are for a plan that is prepared. A gain is a formula in the materials; NULL past the last. */
const ws_source_tap *ws_taps_of_shot(const ws_plan *plan, int shot, int *count);
const ws_formula *ws_gain_of_sources(const ws_plan *plan, int gain);
/* What a leaf of a gain reads on a tap's cell. */
double ws_leaf_of_gain(const ws_plan *plan, const ws_node *leaf, const ws_source_tap *tap);

/* A box of a plan's grid as a problem of its own, with the whole's step and layers. */
typedef struct {
    int first[WS_AXES], size[WS_AXES]; /* nodes; along a periodic x they may wrap round */
    ws_box own;                        /* the whole's nodes whose snapshots it takes */
    ws_side sides[WS_AXES][2];
    const ws_shot *shots;
    int first_shot, shot_count;
    const ws_materials *materials; /* the whole's; those that are not held are fetched */
    const ws_halo_hooks *hooks;    /* may be NULL */
} ws_window;

/* All of the plan's grid and shots. */
ws_window ws_whole_window(const ws_plan *whole);
/* The samples of the whole's snapshots along an axis that lie on nodes from `first` up to `end`. */
ws_span ws_snapshot_span(const ws_plan *whole, int axis, int first, int end);
/* The whole, and what the window points to, must outlive the plan. NULL on a fault. */
ws_plan *ws_plan_window(const ws_plan *whole, const ws_window *window, const ws_settings *settings,
                        ws_error *error);

/* Between the arrays of a subdomain and those that the plan's caller sees. */
typedef enum { WS_JOIN_FINAL, WS_CUT_FINAL, WS_JOIN_GRADIENT, WS_JOIN_WAVELETS } ws_conversion;

/* Makes a plan do its operations another way. What is NULL is done as before. */
typedef struct {
    bool (*scan)(void *context, ws_limits *limits, ws_error *error);
    bool (*reload)(void *context, ws_error *error);
    bool (*forward)(void *context, const ws_sink *sink, ws_error *error);
    bool (*convert)(void *context, ws_conversion conversion, ws_array *values, ws_error *error);
    void (*close)(void *context);
    void *context;
    ws_plan *inner;       /* that steps in its place */
    ws_settings settings; /* that a plan of its tangent takes */
} ws_plan_wrapper;

void ws_wrap_plan(ws_plan *plan, const ws_plan_wrapper *wrapper);
/* NULL unless the plan is wrapped. */
const ws_plan_wrapper *ws_wrapper_of(const ws_plan *plan);
/* ws_forward with no tape, as it is without the wrapper. */
bool ws_forward_unwrapped(ws_plan *plan, const ws_sink *sink, ws_error *error);
ws_report *ws_mutable_report(ws_plan *plan);

#endif

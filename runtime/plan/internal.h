/* A plan's parts, for the files that make and use them. */
#ifndef WS_PLAN_INTERNAL_H
#define WS_PLAN_INTERNAL_H

#include "codegen/analysis/ceiling.h"
#include "codegen/analysis/symbol.h"
#include "runtime/exec/job.h"
#include "runtime/plan/engines/engines.h"

/* One rank's part in surveying a model that no rank holds whole. */
typedef struct {
    int axis, first, end; /* its own nodes; it also holds those within ws_survey_reach of them */
    int rank, ranks;
    /* Each byte is 0 on all ranks but one, and is that one's on all afterwards. */
    bool (*pool)(void *context, void *data, size_t bytes);
    void *context;
} ws_share;

/* Setting up this many takes less time than waking other threads may. */
enum { WS_FEW_CELLS = 1 << 18 };

/* A few values of a model that lies elsewhere, in the order of their keys. */
typedef struct {
    int64_t *keys;
    const double *values;
    size_t count;
} ws_samples;

/* The materials, while they are held. */
typedef struct {
    ws_array values[WS_MAX_MATERIALS];
    const ws_share *share;     /* NULL if they are whole */
    const ws_samples *samples; /* if set, these are all that there is */
} ws_model;

static inline bool ws_owns_node(const ws_model *model, const int *node) {
    const ws_share *share = model->share;
    return !share || (node[share->axis] >= share->first && node[share->axis] < share->end);
}

static inline bool ws_pool_findings(const ws_model *model, void *data, size_t bytes) {
    return !model->share || model->share->pool(model->share->context, data, bytes);
}

/* A run of planes of a larger grid, whose plan has checked the model and the points, and places the points.
 */
typedef struct ws_slab {
    const ws_plan *whole;
    int axis, first_node; /* before the whole's first, if that axis is periodic */
} ws_slab;

/* What a pass over the model's nodes found. Each is 0 where it cannot be derived. */
typedef struct {
    double stable_dt, fastest_speed, slowest_speed;
    int stiffest[WS_AXES]; /* the node that sets the stable step */
    int slowest[WS_AXES];  /* the node with the slowest speed */
    bool mixes_waves; /* of different speeds, as a solid does; if not, energy always follows the crests */
    /* On the faces of an axis, the sharpest rise of the slowest speed away from a free side, as a ratio. */
    double speed_step[WS_AXES];
} ws_model_facts;

enum { WS_SURVEY_SCORE, WS_SURVEY_SLOWEST, WS_SURVEY_FIRST_CHECK };

/* The expressions in the materials that a plan evaluates, so that a new model builds nothing. */
typedef struct {
    ws_formula survey;       /* score, slowest speed squared, materials, then conditions */
    ws_formula terms;        /* the symbol's coefficients */
    ws_formula coefficients; /* in the order of their variables */
    ws_formula audit;        /* those, then the patch's factors, then whether all checks pass */
    ws_formula staged_audit; /* reads the leaves of that, for its compiled code */
    ws_formula uniforms;
    ws_formula factors; /* of the patch */
    ws_patch patch;     /* with no fields unless the materials vary, and there is a symbol */
    int coefficient_count, *coefficient_variables, check_count;
} ws_model_formulas;

typedef struct ws_source_cache ws_source_cache;

struct ws_plan {
    const ws_problem *problem;
    ws_settings settings;
    ws_backend backend; /* never WS_AUTO */
    ws_report report;
    double started;
    ws_arena arena;

    ws_compile_options usage;
    ws_program *program;
    ws_layout layout;
    ws_descriptor descriptor;
    bool has_symbol;
    ws_symbol symbol;
    ws_model_formulas formulas;

    double parameters[WS_MAX_MATERIALS];
    ws_model_facts facts;      /* of the model that it was made with */
    bool refused;              /* the last model was, so the engine holds none */
    double frequency;          /* the highest that any wavelet is centred on; 0 with no sources */
    ws_side sides[WS_AXES][2]; /* with the layers' tuning filled in */
    ws_job job;

    ws_arena source_arena; /* renewed with the model */
    ws_points *sources;    /* of each shot */
    ws_source_cache *source_cache;

    ws_cuda *cuda;
    ws_gpu gpu;
    ws_schedule schedule;
    ws_engine *engine;
    struct ws_gpu_audit *gpu_audit;
    struct ws_aperture *aperture; /* set if shots run on windows of the model */
};

void ws_warn(const ws_plan *plan, ws_place place, const char *format, ...) WS_PRINTF(3);

/* plan.c, in the order of planning; each needs those before */
/* Checks the problem and compiles its program. With `needs_device` false, WS_CUDA needs no GPU. */
ws_plan *ws_begin_plan(const ws_problem *problem, const ws_settings *settings, bool needs_device,
                       ws_error *error);
/* Fixes the step and the layers from the model, and fills the job. */
bool ws_settle_plan(ws_plan *plan, const ws_model *model, ws_error *error);
ws_engine *ws_open_engine(ws_plan *plan, const ws_schedule *schedule, ws_error *error);
bool ws_install_model(ws_plan *plan, const ws_model *model, ws_error *error);

/* ws_plan_create and ws_plan_reload, which leave the model for the caller to release, even after a fault. */
ws_plan *ws_create_plan(const ws_problem *problem, const ws_settings *settings, ws_model *model,
                        ws_error *error);
bool ws_reload_plan(ws_plan *plan, ws_model *model, ws_error *error);
void ws_report_times(ws_plan *plan, ws_job_times times);

/* model/formulas.c */
bool ws_prepare_formulas(ws_plan *plan, ws_error *error);

/* model/survey.c */
bool ws_fetch_material(const ws_plan *plan, int material, ws_array *values, ws_error *error);
bool ws_fetch_model(ws_plan *plan, ws_model *model, ws_error *error);
void ws_release_model(ws_model *model);
/* Refuses a model that breaks a condition. */
bool ws_survey_model(ws_plan *plan, const ws_model *model, ws_model_facts *facts, ws_error *error);
/* The symbol's coefficients on one node. */
bool ws_terms_at(const ws_plan *plan, const ws_model *model, const int *node, double *coefficients);
/* Reads the leaves of static expressions on a span of cells of the box. */
typedef struct {
    const ws_plan *plan;
    const ws_model *model;
    int cell[WS_AXES];
} ws_model_reader;
ws_leaf_reader ws_read_model;
/* Of the value that a WS_MATERIAL leaf has on a cell: its node's number * WS_MAX_MATERIALS + the material. */
int64_t ws_sample_key(const ws_plan *plan, const ws_node *leaf, const int *cell);
int ws_compare_keys(const void *a, const void *b);
/* The node of the grid whose materials a cell of the box takes. */
int ws_node_of(const ws_plan *plan, int axis, int cell);
/* "cell (17, 42), at x = 170, z = 420" */
typedef struct {
    char text[160];
} ws_node_text;
ws_node_text ws_describe_node(const ws_plan *plan, const int *node);
bool ws_model_varies(const ws_plan *plan);

/* model/contrasts.c */
/* How far past a node the survey may read. */
int ws_survey_reach(const ws_plan *plan);
/* Room for the patch's arrays on a box of cells, at most a span long, and after them its factors there. Free
 * it; NULL if memory ran out. */
double *ws_load_patch(const ws_plan *plan, const ws_model *model, const int *first, const int *size,
                      double **factors);
/* Lowers the stable step where the model demands it. False if memory ran out. */
bool ws_limit_step_at_contrasts(const ws_plan *plan, const ws_model *model, ws_model_facts *facts);

/* model/guides.c */
/* Finds `mixes_waves` and `speed_step`, given the other facts. False if memory ran out. */
bool ws_survey_guides(ws_plan *plan, const ws_model *model, ws_model_facts *facts);

/* layers.c */
bool ws_tune_layers(ws_plan *plan, ws_error *error);
/* Before the late step, or from it on. */
double ws_profile_at(const ws_plan *plan, int index, int cell, bool late);

/* model/on_gpu.c */
bool ws_audits_on_gpu(const ws_plan *plan);
/* Compiles what the next needs, unless that is done. */
bool ws_open_gpu_audit(ws_plan *plan, ws_error *error);
/* Installs a new model. One that it has any doubt of is left `installed` false, for the host.
 */
bool ws_reload_on_gpu(ws_plan *plan, bool *installed, ws_error *error);
void ws_close_gpu_audit(ws_plan *plan);
/* False, with nothing done, unless the field lies on the GPU, in the run's precision, and is finite. */
bool ws_copy_initial_on_gpu(ws_plan *plan, int field, ws_view to);

/* model/proof.c */
/* Whether the plan's step is certain to be stable. It spoils the peaks. With no model, they alone must show
 * it. */
bool ws_prove_stable(const ws_plan *plan, const ws_model *model, ws_factor_peaks *peaks);

/* model/coefficients.c */
/* What is seen of a model while its coefficients are worked out. */
typedef struct {
    bool same_numbers; /* as in the last model, whose uniforms and profiles therefore stay */
    bool doubtful;     /* a condition fails somewhere */
    ws_factor_peaks peaks;
} ws_audit;
/* Fills the engine's shared pool. `audit` may be NULL. */
bool ws_write_coefficients(ws_plan *plan, ws_engine *engine, const ws_model *model, ws_audit *audit,
                           ws_error *error);

/* model/initial.c */
bool ws_write_initial(void *plan, ws_flight *flight, ws_error *error);

/* timing.c */
bool ws_plan_time(ws_plan *plan, ws_error *error);
bool ws_check_stable(ws_plan *plan, const ws_model_facts *facts, double dt, ws_error *error);
bool ws_find_frequency(ws_plan *plan, ws_error *error);
void ws_check_resolution(const ws_plan *plan);

/* points.c */
bool ws_check_points(ws_plan *plan, ws_error *error);
bool ws_weigh_sources(ws_plan *plan, const ws_model *model, ws_error *error);
bool ws_find_points(void *plan, int shot, int previous, ws_shot_points *points, ws_arena *arena,
                    ws_error *error);

/* schedules.c */
ws_schedule ws_default_schedule(ws_plan *plan, ws_schedule_kind kind);
/* Refuses a schedule that cannot run this plan, with the reason. */
bool ws_check_schedule(ws_plan *plan, const ws_schedule *schedule, ws_error *error);
/* From text, with defaults for what it leaves out; checked. */
bool ws_read_schedule(ws_plan *plan, const char *text, ws_schedule *schedule, ws_error *error);
/* The vectors that a streaming thread keeps between rows, in a kind of tile. */
int ws_live_vectors(ws_plan *plan, int steps, int kind);
/* Gives a small streaming batch shorter tiles, so that there are enough of them. */
/* In bytes, on this processor. */
int ws_widest_vector(void);
void ws_fit_rows(const ws_plan *plan, ws_schedule *schedule);
bool ws_choose_default_schedule(ws_plan *plan, ws_error *error);
bool ws_choose_schedule(ws_plan *plan, ws_error *error);
void ws_remember_schedule(ws_plan *plan, const ws_schedule *schedule);
/* Of the engine's memory. */
double ws_bytes_needed(const ws_plan *plan, const ws_schedule *schedule);
double ws_bytes_available(const ws_plan *plan);

/* aperture.c */
bool ws_has_aperture(const ws_problem *problem);
ws_plan *ws_plan_apertures(const ws_problem *problem, const ws_settings *settings, ws_error *error);
bool ws_reload_apertures(ws_plan *plan, ws_error *error);
bool ws_run_apertures(ws_plan *plan, const ws_sink *sink, ws_error *error);
void ws_free_aperture(struct ws_aperture *aperture);

#endif

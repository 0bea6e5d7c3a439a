/* A simulation as plain data. Whoever fills it owns it, and keeps it alive as long as its plans.
 * Indices and counts must be in range and numbers finite; planning checks what depends on their meaning. */
#ifndef WS_PROBLEM_H
#define WS_PROBLEM_H

#include "codegen/ir/scheme.h"
#include "runtime/device/array.h"
#include "runtime/system/map_frame.h"

/* Values on the grid. They are fetched when needed and freed at once, so that they add nothing to the peak
 * memory of a run. `fetch` gives one value a node, on the host or on a GPU, and is only called on the thread
 * that called the plan. */
typedef struct {
    double constant; /* used if there is no `fetch` */
    bool (*fetch)(void *context, ws_array *values, ws_error *error);
    void *context;
    ws_place place;
    /* May be NULL. Gives `count` planes of x from `first` on, or else all of them. */
    bool (*fetch_planes)(void *context, int first, int count, ws_array *values, ws_error *error);
    /* NULL unless it is a function. A point has a number for each axis of the grid. False if the function
     * gives no number there, or never the same twice, as a fetch may have shown. */
    bool (*sample)(void *context, const double *points, int count, double *values);
    /* NULL unless it is a file that is resampled. It gives its values on the grid refined by `factors`, or
     * without `values` raises those to what would hold all of it. */
    bool (*refine)(void *context, int *factors, ws_array *values, ws_error *error);
    void *sample_context; /* of both */
    bool by_shot;         /* `fetch` gives each shot's values in turn */
    bool is_left_out;     /* of an initial field: it is then 0 at time 0, even if it lives on half steps */
} ws_input;

/* A formula in time, or else a trace, which is interpolated within its band and is 0 outside its ends. The
 * callbacks come like an input's. Sources with the same wavelet should share its context. */
typedef struct {
    /* `step` is how finely the formula is being sampled. */
    bool (*formula)(void *context, const double *times, size_t count, double step, double *values,
                    ws_error *error);
    bool (*fetch)(void *context, ws_array *samples, ws_error *error);
    void *context;
    double start, interval; /* of the trace; an interval of 0 is the step */
    double frequency;       /* dominant; 0 has it measured */
    bool differentiated;    /* its time derivative is injected */
    bool may_change;        /* between the runs of one plan */
} ws_wavelet;

/* Adds coefficient * wavelet * delta to a field's right-hand side. The coefficient reads no field. */
typedef struct {
    int field;
    ws_expr coefficient;
} ws_source_term;

typedef struct {
    ws_point point;
    ws_wavelet wavelet;
    double delay;
    const ws_source_term *terms;
    int term_count;
    ws_place place;
} ws_source;

/* What a receiver with a direction reads of an observable that has components: a weighted sum over some
 * points, of each component times the direction along its axes. A fibre's channel has points all along its
 * gauge. */
typedef struct {
    ws_point point;
    double direction[WS_AXES], weight;
} ws_gauge_point;

typedef struct {
    const ws_gauge_point *points;
    int count;
} ws_gauge;

typedef struct {
    const ws_source *sources;
    const ws_point *receivers; /* shots with the same receivers should share the list */
    int source_count, receiver_count;
    ws_place receivers_place;
    const ws_gauge *gauges; /* NULL unless the receivers have directions; then one for each */
    int revision;           /* of the first shot: raised when the shots are replaced in place */
} ws_shot;

typedef enum { WS_KEEP_DISPERSION, WS_REMOVE_DISPERSION, WS_REMOVE_IF_LINEAR } ws_time_dispersion;

/* 0 stands for not given; `steps` counts only where `by_steps` is set. */
typedef struct {
    double duration, dt, sample;
    int steps;
    bool by_steps;
    ws_time_dispersion dispersion;
    double corrected_band; /* set by a plan: see ws_discretisation */
    ws_place place;
} ws_time;

typedef struct {
    const ws_quantity *quantities;
    int count;
    double every;
    ws_box window; /* grid indices; a slice is a window one cell thick */
    int stride[WS_AXES];
    ws_place place;
} ws_snapshots;

typedef struct {
    const ws_equations *equations;
    ws_scheme scheme;
    ws_input model[WS_MAX_MATERIALS];
    ws_input initial[WS_MAX_FIELDS];
    /* Each has one z for each column of the grid. */
    bool has_topography, has_seafloor;
    ws_input topography, seafloor;
    bool is_rewritten; /* it is an earth's */
    ws_time time;
    const ws_shot *shots; /* at least one */
    int shot_count;
    /* NULL, or the survey that they are picked from. Its wavelets then set the plan's band. */
    const ws_shot *all_shots;
    int all_shot_count;
    /* Metres of model kept on each side of a shot's sources; 0 keeps the whole axis. */
    double aperture[WS_AXES];
    const ws_quantity *record;
    int record_count;
    ws_snapshots snapshots;
    const int *final; /* fields */
    int final_count;
    ws_place place;
    ws_map_frame map; /* of the positions in trace headers */
    /* May be NULL. It is read at each run, so a plan serves all the segments, and the whole. */
    const struct ws_segment *segment;
} ws_problem;

/* Where pictures slice a cube, as x, y and z: at the shot's first source. NULL, for the middle, if it has
 * none. */
static inline const double *ws_slicing_point(const ws_problem *problem, int shot) {
    bool has_source = problem->equations->dimensions == 3 && problem->shots[shot].source_count > 0;
    return has_source ? problem->shots[shot].sources[0].point.at : NULL;
}

static inline bool ws_has_terrain(const ws_problem *problem) {
    return problem->has_topography || problem->has_seafloor;
}

/* Whether a material or an initial field is given for each shot. Every shot then has a model of its own. */
bool ws_has_shot_models(const ws_problem *problem);
/* Such shots share one grid, which nothing may fit to the model. */
bool ws_allows_shot_models(const ws_problem *problem);

/* Of one shot. Fewer fit if they read several arrays, which only a plan can tell. */
enum { WS_MAX_RECEIVERS = (1 << 21) - 1 };

/* Gives `count` planes of x from `first` on, or else all of them, as it does with a `count` of 0. */
bool ws_fetch_on_host(const ws_input *input, int first, int count, ws_array *values, ws_error *error);
/* Initial values, and those that a wall holds, are the state at time 0, so a run with any starts there. */
bool ws_starts_at_rest(const ws_problem *problem);
/* Leaves the hash as it is if there are none. */
uint64_t ws_hash_gauges(uint64_t hash, const ws_shot *shot);
/* Whether any receiver reads more than one point. */
bool ws_has_fibre(const ws_problem *problem);
bool ws_validate_problem(const ws_problem *problem, ws_error *error);
/* A bit for each ws_weight_family that the equations' derivatives take. */
unsigned ws_weight_families_used(ws_equations *equations);

/* The samples from `first` up to, but without, `end` make a trace's value at one time, each with its weight
 * over the width. */
typedef struct {
    size_t first, end;
    double at, width; /* in samples */
} ws_sinc;

/* `step` is how finely the trace is being sampled. */
ws_sinc ws_place_sinc(size_t samples, double start, double interval, double time, double step);
double ws_sinc_weight(const ws_sinc *sinc, size_t sample);
double ws_interpolate_trace(const ws_array *samples, double start, double interval, double time, double step);
bool ws_evaluate_wavelet(const ws_wavelet *wavelet, const double *times, size_t count, double step,
                         double *values, ws_error *error);
/* At first + k * step. A differentiated wavelet gives its difference over a step. */
bool ws_sample_wavelet(const ws_wavelet *wavelet, double first, double step, size_t count, double *values,
                       ws_error *error);

#endif

/* A simulation as plain data. Whoever fills it owns it, and keeps it alive as long as its plans.
 * Indices and counts must be in range and numbers finite; planning checks what depends on their meaning. */
#ifndef WS_PROBLEM_H
#define WS_PROBLEM_H

#include "codegen/ir/scheme.h"
#include "runtime/device/array.h"

/* Values on the grid. They are fetched when needed and freed at once, so that they add nothing to the peak
 * memory of a run. `fetch` gives one value a node, and is only called on the thread that called the plan. */
typedef struct {
    double constant; /* used if there is no `fetch` */
    bool (*fetch)(void *context, ws_array *values, ws_error *error);
    void *context;
    ws_place place;
    /* May be NULL. Gives `count` planes of x from `first` on, or else all of them. */
    bool (*fetch_planes)(void *context, int first, int count, ws_array *values, ws_error *error);
} ws_input;

typedef struct {
    /* Fills values[k] with the wavelet at first + k * step. Called like `fetch`. */
    bool (*sample)(void *context, double first, double step, size_t count, double *values, ws_error *error);
    void *context;
    double frequency; /* dominant; 0 has it measured from the samples */
    bool differenced; /* `sample` gives the difference over a step of what the user wrote */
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

typedef struct {
    const ws_source *sources;
    const ws_point *receivers; /* shots with the same receivers should share the list */
    int source_count, receiver_count;
    ws_place receivers_place;
} ws_shot;

/* 0 stands for not given; `steps` counts only where `by_steps` is set. */
typedef struct {
    double duration, dt, sample;
    int steps;
    bool by_steps;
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
    ws_time time;
    const ws_shot *shots; /* at least one */
    int shot_count;
    /* Metres of model kept on each side of a shot's sources; 0 keeps the whole axis. */
    double aperture[WS_AXES];
    const ws_quantity *record;
    int record_count;
    ws_snapshots snapshots;
    const int *final; /* fields */
    int final_count;
    ws_place place;
    const struct ws_slab *slab; /* set if this is one rank's piece of a larger problem */
} ws_problem;

#endif

/* A model's parts, for its own files. */
#ifndef WS_MODEL_INTERNAL_H
#define WS_MODEL_INTERNAL_H

#include "runtime/plan/model/model.h"

/* A source has a signal for each time in a step at which it acts. */
enum { WS_MOST_SIGNALS_A_SOURCE = 3 };

/* What an array gains from one term of a source, as an expression in the materials. */
typedef struct {
    ws_source_term term;
    int response;
    ws_formula formula, partials; /* the latter has a root for each leaf */
    const ws_node *leaves;        /* that read a differentiated material */
    int leaf_count;
} ws_source_gain;

typedef struct {
    ws_points points;
    int first_tap;
    size_t first_weight, first_signal;
} ws_shot_sources;

typedef struct {
    ws_shot_sources *shots; /* and one more, where they end */
    WS_VECTOR(ws_source_tap) taps;
    WS_VECTOR(ws_source_gain) gains;
    /* The values that the gains read: a row for each, in order of material and node. */
    ws_band gather;
    int first_sample[WS_MAX_MATERIALS + 1];
    double *samples;
    /* The first receivers that were placed, and their shot. Most surveys have no others. */
    ws_points receivers;
    const ws_shot *receivers_of;
} ws_source_table;

/* The matrix from a trace's samples to a signal. */
typedef struct {
    struct {
        double samples, start, interval, first;
        bool differentiated, transposed;
    } key;
    ws_band matrix;
    ws_band_product product;
} ws_resampler;

enum { WS_RESAMPLERS = 2 * WS_MOST_SIGNALS_A_SOURCE };

typedef struct {
    const double **kept; /* each signal's values, if it is a formula's and there was room */
    size_t kept_bytes;
    ws_resampler resamplers[WS_RESAMPLERS];
    int next_resampler;
    ws_resampler warps[2]; /* from signals to those with the step's error, and the transpose */
} ws_signal_cache;

struct ws_model {
    const ws_discretisation *discretisation;
    const ws_compilation *compilation;
    const ws_descriptor *descriptor;
    ws_engine *engine;
    ws_device *device;
    ws_arena arena, contact_arena; /* the first holds what follows from the survey */
    bool keeps_materials, is_accepted, contacts_have_moved;
    ws_materials materials; /* on the device; its numbers are always kept */
    ws_array coefficients, numbers;
    ws_contact_map *contacts;     /* of each model */
    ws_array *contacts_on_device; /* likewise, once a later model is compared with them */
    ws_source_table sources;
    ws_signal_cache signals;
    /* What is known of growth so far. */
    bool is_nonlinear;
    double gain; /* a second; NaN until it is found */
};

static inline int ws_signals_a_source(const ws_model *model) {
    return ws_source_times(model->compilation->program);
}

static inline int ws_shot_index(const ws_model *model, int shot) {
    return shot - model->discretisation->job.first_shot;
}

static inline int ws_model_of_shot(const ws_model *model, int index) {
    return model->compilation->options.has_shot_models ? index : 0;
}

static inline const ws_shot *ws_shot_of(const ws_model *model, int shot) {
    return &model->compilation->problem->shots[ws_shot_index(model, shot)];
}

/* model.c */
typedef struct {
    ws_operand list[WS_MAP_MATERIALS + WS_MAX_MATERIALS];
} ws_operands;

/* Runs a map of one model's materials on cells of the box from `first` on. */
void ws_run_model_map(const ws_model *model, int number, int map, ws_operands *o, const int *first,
                      const int *size);

/* contacts.c */
bool ws_open_contacts(ws_model *model, const ws_materials *materials, ws_error *error);
/* With those of the materials on the device. */
bool ws_compare_contacts(ws_model *model, ws_error *error);
void ws_free_contacts(ws_model *model);

/* sources.c */
/* False if memory ran out. */
bool ws_list_sources(ws_model *model);
bool ws_weigh_sources(ws_model *model, ws_error *error);
/* Adds to the materials' cotangents, on the device. */
void ws_transpose_weights(const ws_model *model, const double *by_weights, ws_array *by_materials);
bool ws_find_points(void *model, int shot, int previous, ws_shot_points *points, ws_arena *arena,
                    ws_error *error);
void ws_free_sources(ws_model *model);

/* signals.c */
bool ws_write_signals(void *model, ws_wavefield *field, const int *shots, ws_error *error);
void ws_free_signals(ws_model *model);

/* initial.c */
bool ws_write_initial(void *model, ws_wavefield *field, ws_error *error);

/* gains.c */
bool ws_find_gains(void *model, const ws_wavefield *field, const ws_gains *gains, ws_error *error);

/* growth.c */
bool ws_allows_growth(void *model, const ws_wavefield *field, const ws_growth *growth, ws_error *error);

#endif

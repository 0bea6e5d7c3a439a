/* The choices that are made once for a plan: the step, the samples and the layers. Nothing changes them. */
#ifndef WS_DISCRETISATION_H
#define WS_DISCRETISATION_H

#include "runtime/plan/scan/scan.h"

#include <math.h>

typedef struct ws_discretisation {
    const ws_compilation *compilation;
    ws_limits limits; /* of the model that it was made with */
    ws_job job;
    double sample;
    int samples;
    double frequency;          /* the highest that any wavelet is centred on; 0 with no sources */
    double later_frequency;    /* the highest that the grid carries, if the wavelets may change; or 0 */
    double corrected_band;     /* in radians a step, up to which traces lose the step's error; or 0 */
    ws_side sides[WS_AXES][2]; /* with the layers' tuning filled in */
} ws_discretisation;

typedef struct {
    ws_limits limits;
    bool is_checked;                     /* the caller answers for the step being stable */
    const ws_observer *observer;         /* NULL for no warnings or notes */
    const ws_discretisation *whole;      /* of a window */
    int first_shot;                      /* that its shots are counted from */
    const ws_gradient_options *gradient; /* may be NULL */
    double available_bytes;
} ws_discretise_request;

/* NULL on a fault. */
ws_discretisation *ws_discretise(const ws_compilation *compilation, const ws_discretise_request *request,
                                 ws_error *error);
void ws_free_discretisation(ws_discretisation *d);

/* Writes its choices into a problem, so that every plan of that takes the same steps. */
void ws_state_choices(const ws_discretisation *d, ws_problem *problem);
/* In anything but plain stencils, images at the sides and a C-PML of first derivatives. */
bool ws_departs_from_textbook(const ws_discretisation *d);
bool ws_has_initial_values(const ws_compilation *compilation);

/* A ratio that is whole but for rounding counts as whole. */
static inline double ws_whole_below(double ratio) { return floor(ratio + fmax(1e-9, 4e-16 * ratio)); }
static inline double ws_whole_above(double ratio) { return ceil(ratio - fmax(1e-9, 4e-16 * ratio)); }

/* dispersion.c */
bool ws_removes_dispersion(const ws_compilation *compilation);
bool ws_choose_dispersion(ws_discretisation *d, const ws_observer *observer, ws_error *error);

/* The resampling in frequency of signals, or its inverse for traces. A band of 0 is none. */
typedef struct {
    double band;
    bool of_traces;
} ws_warp;

/* The steps whose error is corrected at a step. It stops growing in very long runs. */
double ws_warp_age(const ws_warp *warp, double step);
/* The most steps over which rows may be interpolated. */
double ws_warp_interval(const ws_warp *warp);
/* Where a plain row starts in the corrected one, and the length of that. */
ws_span ws_warp_padding(const ws_warp *warp, int width, double ratio, double age);
/* Corrects a row whose result lies `at` steps after its first weight. */
void ws_warp_row(const ws_warp *warp, const double *plain, int width, double ratio, double at, double age,
                 ws_span padding, double *row);

/* filters.c */
enum { WS_FILTER_SAMPLES = 25 }; /* on each side of a sample, that its low-pass filter reads */
/* If so many samples or fewer span a whole number of steps, a filter's rows repeat, and it is quick to make.
 */
enum { WS_LONGEST_PERIOD = 8 };

/* Row r gives the value at step start + r * ratio. */
typedef struct {
    int rows;
    double start, ratio;
    bool reflects; /* the input goes on before its start by point reflection, and is not 0 there */
    int columns;   /* of the input, or 0 for as many as the rows need */
    ws_warp warp;
    bool ends_at_zero; /* of its window, whose jump of 0.2% would hide a step's fourth order */
} ws_filter;

/* False if memory ran out. */
bool ws_make_filter(ws_filter filter, ws_band *matrix);

/* wavelets.c */
/* The steps before time 0 that the earliest trace needs. */
double ws_count_early_steps(const ws_discretisation *d, bool by_wavelets);
/* Finds the frequency, and warns of wavelets that are cut at time 0 or too short for the grid. */
bool ws_analyse_wavelets(ws_discretisation *d, const ws_observer *observer, ws_error *error);
/* Raises `step` to that after which the wavelets of some shots hardly change, within so many steps. */
bool ws_find_end_of_sources(const ws_discretisation *d, const ws_shot *shots, int count, int steps,
                            double *step, ws_error *error);

/* layers.c */
void ws_tune_layers(ws_discretisation *d, const ws_observer *observer);
double ws_profile_at(const ws_discretisation *d, int index, int cell);

/* oscillation.c: shortens a step that is being chosen until it follows what oscillates without derivatives,
 * or warns of a given one that does not. The observer may be NULL. */
double ws_resolve_oscillation(const ws_discretisation *d, double dt, const ws_observer *observer);

#endif

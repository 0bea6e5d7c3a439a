/* The choices that are made once for a plan: the step, the samples and the layers. Nothing changes them. */
#ifndef WS_DISCRETISATION_H
#define WS_DISCRETISATION_H

#include "runtime/plan/scan/scan.h"

typedef struct ws_discretisation {
    const ws_compilation *compilation;
    ws_limits limits; /* of the model that it was made with */
    ws_job job;
    double sample;
    int samples;
    double frequency;          /* the highest that any wavelet is centred on; 0 with no sources */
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

/* wavelets.c */
/* The steps before time 0 that the earliest trace needs. */
double ws_count_early_steps(const ws_discretisation *d, bool by_wavelets);
/* Finds the frequency, and warns of wavelets that are cut at time 0 or too short for the grid. */
bool ws_analyse_wavelets(ws_discretisation *d, const ws_observer *observer, ws_error *error);
/* Raises `step` to that after which the wavelets of some shots hardly change, within so many steps. */
bool ws_find_end_of_sources(const ws_discretisation *d, const ws_shot *shots, int count, int steps,
                            double *step, ws_error *error);

/* layers.c */
bool ws_tune_layers(ws_discretisation *d, const ws_observer *observer, ws_error *error);
/* Before the late step, or from it on. */
double ws_profile_at(const ws_discretisation *d, int index, int cell, bool late);

#endif

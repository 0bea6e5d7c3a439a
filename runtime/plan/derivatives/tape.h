/* What vjp.c and windows.c share. */
#ifndef WS_TAPE_H
#define WS_TAPE_H

#include "runtime/plan/internal.h"

struct ws_tape {
    ws_plan *outer, *plan; /* the second steps */
    ws_run_job run;
    ws_executor *executor;
    ws_earth_sink on_grid;
    int file, capacity;
    ws_actions actions;
    int first_reverse; /* of those */
    /* Of the batch. */
    int *shots, count;
    ws_array *outputs;
    /* With an aperture, each shot has a tape on its window's plan, and this one no executor. */
    ws_tape *window;
    bool reversible;
};

struct ws_gradient {
    ws_plan *outer, *plan;
    /* Its sums are for each model: by the coefficients, and then by the initial fields. Its parts by shot are
     * the sources' weights, on the host, and the wavelets. With an aperture, the sums are by each unknown on
     * the grid. */
    ws_partial_sums partial;
};

enum { WS_BY_WEIGHTS, WS_BY_WAVELETS };

/* Takes an output from the rows that follow a terrain to the user's grid, or a cotangent back. */
bool ws_resample_output(const ws_plan *outer, int output, bool transposed, ws_array *values, ws_error *error);
/* `holds_all` tells that no other shots add to the gradient. */
bool ws_reverse_tape(ws_tape *tape, ws_cotangent_source *source, void *context, ws_gradient *gradient,
                     bool holds_all, ws_error *error);

/* windows.c */
bool ws_record_window(ws_tape *tape, const ws_sink *sink, ws_error *error);
/* Replaces an array on the whole grid by that on the window, or the other way. */
bool ws_change_grid(const ws_plan *whole, bool to_window, ws_array *values, ws_error *error);
bool ws_open_window_sums(ws_gradient *gradient, ws_error *error);
/* The part of those that is by one unknown. */
ws_array ws_window_sums_by(const ws_gradient *gradient, int unknown);
/* The cotangents are NULL after a fault. */
bool ws_reverse_window(ws_tape *tape, const ws_array *cotangents, ws_gradient *gradient, ws_error *error);

#endif

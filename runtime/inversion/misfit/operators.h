/* Trace operators: what is done to modelled and observed traces before they are compared. */
#ifndef WS_OPERATORS_H
#define WS_OPERATORS_H

#include "runtime/plan/butterworth.h"
#include "runtime/plan/plan.h"

/* A time that depends on the offset: straight between its points, and beyond them. */
typedef struct {
    const double (*points)[2]; /* offsets, which rise, and times */
    int count;                 /* 0 if there is no such line */
} ws_mute_line;

typedef enum { WS_BAND_PASS, WS_MUTE, WS_GAIN, WS_NORMALISE, WS_POINT_TO_LINE } ws_operator_kind;

/* Numbers that its kind does not use are 0. */
typedef struct {
    ws_operator_kind kind;
    struct {
        ws_pass_band band;
        double nearer, farther, taper;   /* of a mute; a taper below 0 is half a period */
        double time_power, offset_power; /* of a gain */
        double speed, delay,
            are_reflected; /* of the correction from a point source; a speed of 0 is unknown */
    } numbers;
    ws_mute_line before, after;
    ws_place place;
} ws_trace_operator;

typedef struct {
    const ws_trace_operator *operators;
    int count;
} ws_process;

/* What is known of the traces of one quantity and one shot. Their values are float64, trace after trace. */
typedef struct {
    size_t traces, samples;
    double sample, period; /* the period is the wavelets' dominant one, or 0 */
    const double *offsets;
    ws_plan *plan; /* on whose device convolutions run */
    int threads;
    ws_arena *arena;
    ws_error *error;
} ws_gather_layout;

/* From the shot's first source, or 0 if it has none. */
double ws_offset_of(const ws_shot *shot, int receiver);
/* Zeroed. NULL, with the gather's error, if memory ran out. */
double *ws_new_values(const ws_gather_layout *gather, size_t count);
double ws_dot_traces(const double *a, const double *b, size_t count);
/* The sum of each trace's squares, in a new array, and that of all. */
bool ws_find_energies(const ws_gather_layout *gather, const double *traces, double **each, double *total);
/* Sample k becomes the sum of weights[j] times sample k + first + j. */
bool ws_convolve_gather(const ws_gather_layout *gather, const double *weights, int first, int length,
                        double *traces);

/* A process, made ready for one gather. */
typedef struct {
    ws_gather_layout gather;
    struct ws_process_step *steps;
    int count;
} ws_processing;

/* The traces are first multiplied by the `window`, which it borrows, and then pass the stage's `low_pass`. */
bool ws_prepare_processing(const ws_gather_layout *gather, const double *window, double low_pass,
                           ws_process process, ws_processing *processing);
/* The observed traces come first, since the linear form below takes their sizes. */
bool ws_process_observed(ws_processing *processing, double *traces);
bool ws_process_modelled(ws_processing *processing, double *traces);
/* The transpose of the derivative of the last ws_process_modelled. */
bool ws_transpose_process(const ws_processing *processing, double *cotangents);
/* The process or its transpose on `count` modelled traces of one row, with the observed trace's scale in
 * place of any normalisation. */
void ws_process_linearly(const ws_processing *processing, size_t row, bool transposed, double *traces,
                         size_t count);

bool ws_process_has(ws_process process, ws_operator_kind kind);
/* Refuses operators that cannot act on traces with the report's sampling. */
bool ws_check_process(ws_process process, const ws_problem *problem, const ws_report *report,
                      ws_error *error);
uint64_t ws_hash_process(uint64_t hash, ws_process process);

#endif

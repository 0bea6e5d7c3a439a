/* The parts of a comparison.
 *
 * A variant's whole error is that of its traces against a reference. It is also run at a half and a quarter
 * of its step, and extrapolated to dt = 0. That limit's distance from the reference is the error in space,
 * and its distance from the variant as given is the error in time. */
#ifndef WS_COMPARISON_H
#define WS_COMPARISON_H

#include "runtime/workbench/internal.h"

/* Traces in double precision, by quantity, by receiver through all shots, and by sample. */
typedef struct {
    double *values;
    int quantities, receivers, samples;
    double sample; /* seconds */
} ws_recording;

static inline double *ws_trace_of(const ws_recording *recording, int quantity, int receiver) {
    return recording->values +
           ((size_t)quantity * (size_t)recording->receivers + (size_t)receiver) * (size_t)recording->samples;
}

typedef struct {
    double error; /* NaN if the reference is all 0 */
    int quantity, receiver;
} ws_trace_error;

enum { WS_AS_GIVEN, WS_WITHOUT_STEP, WS_REFERENCE_TRACE, WS_SHOWN_TRACES };

/* The power of the spacing, or of the step, with which the errors fall; NaN if too few can be trusted. */
typedef struct {
    double total, part; /* the part from space, or from time */
} ws_rates;

typedef struct {
    ws_report report;
    ws_scheme scheme;
    double spacing;   /* along x */
    bool has_arrays;  /* in its model, whose interfaces lie midway between nodes */
    int same_problem; /* the first variant that the same script gives on another grid */
    uint64_t physics, bits;
    double frequency, duration, bytes, updates;
    ws_summary stepping, wall;
    ws_recording as_given, without_step;

    bool measured;
    double total, space, time; /* errors; NaN where there is none */
    int reference;             /* the number of its reference */
    double *shown[WS_SHOWN_TRACES];
    ws_rates rates; /* of the curve that it is first on */
} ws_variant_result;

typedef struct {
    int first, finest; /* of its variants */
    int order, refinement;
    double spacing, dt; /* along x; the shortest that was run */
    double uncertainty; /* an estimate of its own error */
    bool extrapolated;
    bool has_interfaces; /* or surfaces: errors that only a finer grid shows */
    bool has_zero_side;
    const char *obstacle; /* to a finer grid, or NULL */
} ws_reference_info;

typedef struct {
    const ws_sweep *sweep;
    int refinement;
    ws_presentation presentation;
    ws_arena arena;
    ws_observer observer;
    ws_variant_result *results;
    ws_reference_info *references;
    int reference_count;
    double wavelet_seconds; /* over which wavelets are told apart */
    bool own_receivers;     /* the script has none */
    ws_trace_error shown;   /* the trace in the pictures */
    const char *shown_name, *shown_unit;
    const ws_swept_option *along; /* the option that changes the spacing, or else the step; may be NULL */
    bool along_dt;
} ws_comparison;

/* A variant, ready to run. */
typedef struct {
    ws_problem problem; /* with receivers, if it is to be measured */
    const ws_problem *given;
    ws_settings settings;
} ws_trial;

/* compare.c */
bool ws_load_trial(ws_comparison *c, int k, int refinement, ws_trial *trial, ws_error *error);

/* recording.c */
/* Runs a plan. The hash, which may be NULL, covers all of its results. */
bool ws_record_run(ws_plan *plan, ws_recording *recording, uint64_t *hash, ws_error *error);
void ws_free_recording(ws_recording *recording);
#define ws_auto_recording __attribute__((cleanup(ws_free_recording))) ws_recording
/* `from` on the samples of `like`. */
bool ws_resample(const ws_recording *from, const ws_recording *like, ws_recording *to, ws_error *error);
/* Relative L2, at the worst receiver. Quantities of one unit count together, as components of a vector. */
ws_trace_error ws_worst_trace_error(const ws_problem *problem, const ws_recording *got,
                                    const ws_recording *exact);

/* lattice.c: gives a problem without traces receivers for its other outputs, on nodes of that grid */
bool ws_add_receivers(ws_problem *problem, const ws_grid *grid, ws_arena *arena);

/* limit.c */
/* False for a plain stencil that does not read dt. */
bool ws_has_time_error(const ws_problem *problem);
/* For runs that are not timed, and whose warnings the user's own problem has given already. */
ws_settings ws_quiet_settings(const ws_comparison *c);
/* The traces alone. */
bool ws_record_traces(const ws_comparison *c, ws_problem problem, ws_recording *recording, ws_error *error);
/* Decides whether a problem with that dominant frequency removes its step's error, before it is extrapolated.
 */
void ws_reduce_time_error(ws_problem *problem, double frequency);
#define WS_REMOVAL_ERROR 1e-4
/* The traces as the step goes to 0, from runs at the problem's step, which `first` gets, and at half of it.
 */
bool ws_record_limit(const ws_comparison *c, ws_problem problem, ws_recording *first, ws_recording *limit,
                     ws_error *error);

/* reference.c */
/* NULL if a finer grid would solve the same problem, or else the reason why not. */
const char *ws_why_not_refinable(const ws_problem *problem);
/* For the variants with the same physics as `first`. */
bool ws_measure_against_reference(ws_comparison *c, int first, ws_error *error);

/* rates.c. A curve joins the variants that differ only in `along`. */
void ws_fit_rates(ws_comparison *c);
bool ws_starts_curve(const ws_comparison *c, int k);
ws_caption ws_curve_label(const ws_comparison *c, int k);
/* The spacing or the step, and the part of the error that comes from it. */
ws_xy ws_point_on_curve(const ws_comparison *c, int k);

/* saving.c: each does nothing without a folder */
/* For the traces of a variant, and of the reference that it is the first of; and for the index. */
bool ws_claim_traces(const ws_comparison *c, int k, const ws_problem *problem, ws_error *error);
bool ws_save_traces(const ws_comparison *c, int k, bool of_reference, const ws_problem *problem,
                    const ws_recording *recording, ws_error *error);
bool ws_save_index(const ws_comparison *c, ws_error *error);
ws_caption ws_traces_name(int k, bool of_reference);

/* table.c and pictures.c */
/* Of variant k, against the first with the same options. */
double ws_speed_up(const ws_comparison *c, int k);
bool ws_varies_threads(const ws_comparison *c);
void ws_tabulate_comparison(const ws_comparison *c, ws_text *text);
json_t *ws_comparison_json(const ws_comparison *c);
extern const char *const ws_comparison_pictures[];
bool ws_draw_comparison(const ws_comparison *c, ws_error *error);

#endif

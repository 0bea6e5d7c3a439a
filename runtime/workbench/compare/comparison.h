/* The parts of a comparison.
 *
 * A variant's whole misfit is that of its traces against a reference. It is also run at a half and a quarter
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
    double misfit; /* NaN if the reference is all 0 */
    int quantity, receiver;
} ws_trace_error;

enum { WS_AS_GIVEN, WS_WITHOUT_STEP, WS_REFERENCE_TRACE, WS_SHOWN_TRACES };

typedef struct {
    ws_report report;
    ws_side sides[WS_AXES][2];
    uint64_t physics, bits;
    double duration, bytes, updates, stepping_seconds, wall_seconds;
    ws_recording as_given, without_step;

    bool measured;
    double total, space, time; /* misfits; NaN where there is none */
    int reference;             /* the number of its reference */
    double *shown[WS_SHOWN_TRACES];
} ws_variant_result;

typedef struct {
    int order, refinement;
    double dt;          /* the shortest that was run */
    double uncertainty; /* its misfit against a lower order */
    bool extrapolated;
    bool hides_errors; /* it shares the grid's error at interfaces or free surfaces */
} ws_reference_info;

typedef struct {
    const ws_compare_request *request;
    ws_arena arena;
    ws_observer observer;
    ws_variant_result *results;
    ws_reference_info *references;
    int reference_count;
    double wavelet_seconds; /* over which wavelets are told apart */
    bool own_receivers;     /* the script has none */
    ws_trace_error shown;   /* the trace in the pictures */
    const char *shown_name, *shown_unit;
} ws_comparison;

/* compare.c */
/* Adds to a message which run it is about, and is false. */
bool ws_name_run_in_error(const char *run, ws_error *error);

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

/* variations.c: each changes a copy of a problem */
/* Gives a problem without traces a lattice of receivers for its other outputs. */
bool ws_add_receivers(ws_problem *problem, ws_arena *arena);
/* NULL if a finer grid would solve the same problem, or else the reason why not. */
const char *ws_why_not_refinable(const ws_problem *problem);
bool ws_refine_grid(ws_problem *problem, int times, ws_arena *arena);

/* reference.c */
/* The traces alone, with another time axis. */
bool ws_record_at(const ws_comparison *c, ws_problem problem, ws_time time, ws_recording *recording,
                  ws_error *error);
/* The problem's traces as its step goes to 0, from runs at a half and a quarter of the given one. */
bool ws_record_without_step(const ws_comparison *c, const ws_problem *problem, ws_time time,
                            ws_recording *recording, ws_error *error);
/* For the variants with the same physics as `first`, whose problem this is. */
bool ws_measure_against_reference(ws_comparison *c, int first, const ws_problem *problem, ws_error *error);

/* table.c and pictures.c */
/* Of variant k, against the first with the same options. */
double ws_speed_up(const ws_comparison *c, int k);
bool ws_varies_threads(const ws_comparison *c);
void ws_tabulate_comparison(const ws_comparison *c, ws_text *text);
json_t *ws_comparison_json(const ws_comparison *c);
extern const char *const ws_comparison_pictures[];
bool ws_draw_comparison(const ws_comparison *c, ws_presentation presentation, ws_error *error);

#endif

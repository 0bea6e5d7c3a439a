/* What check derives from a plan. */
#ifndef WS_CHECK_ANALYSIS_H
#define WS_CHECK_ANALYSIS_H

#include "codegen/analysis/cost.h"
#include "codegen/analysis/phase.h"
#include "runtime/workbench/internal.h"

/* At one frequency: each error at its largest, and the wave whose speed is furthest out with both. */
typedef struct {
    ws_wave wave;
    ws_error_parts error;
    double points_per_wavelength; /* the fewest of any wave, on the coarsest axis */
} ws_worst_wave;

/* A scheme that just meets the wanted accuracy. */
typedef struct {
    int order, size[WS_AXES];
    double spacing[WS_AXES], dt, steps, cells, seconds, bytes;
    ws_error_parts pulse_error;
} ws_suggested_scheme;

typedef struct {
    /* The plan, and its parts. */
    ws_plan *plan;
    const ws_compilation *compilation;
    ws_program *program;
    const ws_symbol *symbol;
    const ws_report *report;
    const ws_target *target;
    const ws_limits *limits;
    int dimensions;

    ws_arena arena;
    ws_cost cost;
    double duration, frequency, bytes, seconds;

    /* Waves are followed on the model's slowest node, on the one that sets the stable step, and on any
     * that oscillates fastest. */
    double *coefficients[3], *at_step[3];
    int node_count;
    double oscillation_error; /* the step's, as a share of that frequency; NaN if there is none */
    ws_pulse *pulses;
    int pulse_count;        /* 0 where no waves can be derived, or there is no frequency */
    ws_worst_wave worst[2]; /* at the frequency, and at the top of its band */
    ws_error_parts pulse_error;
    bool removes_step_error;    /* from the traces, so that those two do not count it */
    const char *not_counted[5]; /* parts of the model whose errors no plane wave shows; ends with NULL */

    double accuracy;
    ws_suggested_scheme suggestions[WS_MAX_ORDER / 2];
    int suggestion_count, cheapest;
} ws_analysis;

static inline double ws_phase_speed(const ws_wave *wave) {
    return 2 * M_PI * wave->frequency / wave->wavenumber;
}
/* What a wave has gained by the end of the run, in degrees. */
static inline double ws_phase_error(const ws_analysis *a, const ws_wave *wave, double speed_error) {
    return 360 * wave->frequency * a->duration * speed_error;
}

/* check.c */
/* Free the analysis either way. */
bool ws_analyse_problem(const ws_problem *problem, const ws_settings *settings, double frequency,
                        ws_analysis *analysis, ws_error *error);
void ws_free_analysis(ws_analysis *analysis);
double ws_coarsest_spacing(const ws_program *program);
/* Each part is that of the worst pulse. */
ws_error_parts ws_worst_pulse_error(const ws_analysis *a, const ws_symbol *symbol, ws_time_step step);
/* Gives the waves the coefficients of that step. False if memory ran out. */
bool ws_use_step(const ws_analysis *a, double dt);
/* Of all shots, from nominal rates of the plan's device. */
double ws_estimate_seconds(const ws_analysis *a, ws_cost cost, double cells, double steps);
/* The families of weights that the step uses, as bits. */
unsigned ws_families_used(const ws_program *program);

/* suggest.c */
bool ws_suggest_schemes(ws_analysis *a, ws_error *error);

/* text.c and json.c */
void ws_print_analysis(const ws_analysis *a, ws_text *text);
/* That the errors of these parts of the model are missing. */
void ws_print_not_counted(const ws_analysis *a, ws_text *text);
json_t *ws_analysis_json(const ws_analysis *a);

/* cell.c and dispersion.c */
bool ws_draw_cell(const ws_program *program, const char *path, ws_picture_options options, ws_error *error);
bool ws_draw_speed_errors(const ws_analysis *a, const char *path, ws_picture_options options,
                          ws_error *error);
/* Adds the slowest wave of one variant to the charts that set several side by side, which start zeroed. */
enum { WS_SWEEP_CHARTS = 3 };
void ws_add_speed_errors(const ws_analysis *a, const char *label, ws_chart charts[WS_SWEEP_CHARTS]);

#endif

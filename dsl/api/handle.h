/* The public handle's contents. */
#ifndef WS_API_HANDLE_H
#define WS_API_HANDLE_H

#include "dsl/api/arrays.h"
#include "dsl/api/results.h"
#include "dsl/api/settings.h"
#include "dsl/lua/interpreter.h"
#include "runtime/mpi/split.h"
#include "runtime/plan/stepper.h"
#include "runtime/system/clock.h"
#include "runtime/workbench/workbench.h"

#include <stdatomic.h>

typedef struct ws_operation_keys ws_operation_keys;

enum { WS_SURVEY_ARRAYS = 3 };

/* The shots that bound arrays make of the given ones. Plans see them change in place. */
typedef struct {
    const ws_shot *given;
    int given_count;
    ws_shot *shots; /* NULL while nothing that changes them is bound */
    ws_arena arena; /* of what they point to */
    uint64_t hash;  /* of the arrays */
    double sample;  /* the problem's, when they were listed */
} ws_bound_survey;

/* One problem with its plan and results. A zeroed one is empty. */
typedef struct {
    wavesmith_problem *source;
    ws_problem problem; /* the source's, with the bound arrays and the settings applied */
    ws_tree storage;
    ws_bound_survey survey;
    ws_segment segment; /* of the call under way; the problem points to it */
    ws_model_summary *model_summary;
    ws_run_record record;
    ws_write_policy policy;
    ws_plan *plan;
    ws_operation_keys *keys;
    wavesmith_report report;
    ws_report last_report; /* owns the text of `report` */
    ws_results results;
    /* Of the run under way. */
    ws_folder *folder;
    ws_sink sink;
    ws_stepper *stepper;
    bool holds_contacts;  /* from the first derivative on, so that a loss is a smooth function of the model */
    bool serves_one_call; /* it has the keys of wavesmith_perform */
} ws_context;

typedef struct {
    wavesmith_watcher *call;
    void *context;
    int every;
    bool busy;
} ws_watcher;

struct wavesmith {
    ws_interpreter *interpreter; /* NULL until a script or a stock physics needs it */
    struct ws_script_run *script_run;
    wavesmith_problem *problem;
    bool owns_problem; /* else the interpreter does */
    ws_tree given_tree;
    ws_value *given;
    ws_text script_name, script_text; /* of the last script, for sweeps; a file has no text */
    bool has_late_option;             /* one that no script has been loaded with */
    ws_error error;
    atomic_bool stopping;
    wavesmith_callbacks callbacks;
    ws_watcher watcher;
    ws_user_settings settings;
    ws_bound_array *bound, *changes, *observed;
    void *stream;   /* the caller's */
    ws_device *gpu; /* that its arrays lie on, once there is one */
    ws_allocator allocator;
    unsigned long long calls; /* that have ended */
    ws_context context[1];
    double kept_sample; /* of a plan that other bound names outdated, or of another handle; or 0 */
    double busy_since;  /* what a run's total time counts from; 0 between runs */
    ws_text text;
};

ws_observer ws_observer_of(wavesmith *w);
/* Opens the handle's context, unless that is done. NULL on a fault, which the handle then has. */
const ws_problem *ws_problem_of(wavesmith *w);
void ws_unload(wavesmith *w);
/* Opens the handle's communicator, if the settings split the work. */
bool ws_join_ranks(wavesmith *w, ws_user_settings *settings, ws_error *error);
/* Ends a call. One that failed also clears a request to stop. */
wavesmith_status ws_end_call(wavesmith *w, bool ok);
#define ws_refuse_call(w, ...) ws_end_call(w, ws_input_error(&(w)->error, WS_NOWHERE, __VA_ARGS__))
/* Ends a call that gives the handle's text. */
wavesmith_status ws_give_text(wavesmith *w, bool ok, const char **text);
ws_presentation ws_presentation_of(wavesmith *w, bool json);

void ws_context_keep_report(ws_context *context, const ws_plan *plan);
/* Whether its samples are the steps, and those are chosen by the model's stable step. */
bool ws_samples_follow_model(const ws_problem *problem);
/* The interval that the handle's traces have or will have, or 0 if no plan has fixed it. */
double ws_sample_of(const wavesmith *w);
/* Fills an empty context. `call` is NULL, or the table that a script gives to a method. */
bool ws_context_open(wavesmith *w, ws_context *context, wavesmith_problem *source,
                     const ws_user_settings *settings, ws_value *call, ws_error *error);
/* Notes the script's name and options for run.json. */
bool ws_context_describe_script(wavesmith *w, ws_context *context, ws_error *error);
/* Refuses, on every rank, problems that differ between them. */
bool ws_context_compare_ranks(ws_context *context, const ws_user_settings *settings, ws_error *error);
/* Adds the files that the script has read so far, also from its functions, to the policy. */
void ws_context_add_inputs(wavesmith *w, ws_context *context);
bool ws_use_bound_arrays(wavesmith *w, ws_context *context, ws_error *error);
bool ws_adjust_survey(wavesmith *w, ws_context *context, const ws_user_settings *settings, ws_error *error);
/* Gives the problem's shots, which are `shots`, the bound wavelets if there are any. */
bool ws_use_bound_wavelets(wavesmith *w, ws_shot *shots, const ws_problem *problem, ws_arena *arena,
                           ws_error *error);
/* Reads "shots", "sources" and "receivers" again, and drops the plans if they cannot follow. */
bool ws_use_bound_survey(wavesmith *w, ws_context *context, ws_error *error);
/* A material of such a name comes first. `equations` may be NULL. */
bool ws_names_survey(const ws_equations *equations, const char *name);
/* segments.c */
/* Whether it is one of the two names of a segment, as above. */
bool ws_names_segment(const ws_equations *equations, const char *name);
/* Reads "segment" again, and forgets the last call's states. */
bool ws_use_bound_segment(wavesmith *w, ws_error *error);
/* For a call that takes only whole runs. */
bool ws_check_whole_run(wavesmith *w, ws_error *error);
/* These do nothing for a whole run. The first lends the state that the plan is to start from, and its change
 * if `changes`. The second adds the state that it gives to the results, or with `gradient` the derivative by
 * the one that it takes. */
bool ws_start_segment(wavesmith *w, const ws_plan *plan, bool changes, ws_error *error);
bool ws_add_state_result(wavesmith *w, const ws_plan *plan, bool gradient, ws_error *error);
/* Refuses an array that does not have the shape of the plan's states. */
bool ws_check_state_shape(const wavesmith *w, const ws_plan *plan, const ws_array *values, const char *what,
                          ws_error *error);

bool ws_context_plan(wavesmith *w, ws_context *context, const ws_user_settings *settings, ws_error *error);
bool ws_context_run(wavesmith *w, ws_context *context, const ws_user_settings *settings, ws_error *error);
/* Brings the context's policy up to date, with all the files that have been read for it. */
const ws_write_policy *ws_context_policy(wavesmith *w, ws_context *context, const ws_user_settings *settings);
/* What comes before and after the steps of a run. `ok` says whether they all went well. */
bool ws_context_open_outputs(wavesmith *w, ws_context *context, const ws_user_settings *settings,
                             ws_error *error);
bool ws_context_close_outputs(wavesmith *w, ws_context *context, bool ok, ws_error *error);
/* Drops a run that is being stepped. */
void ws_context_rewind(ws_context *context);
/* Frees its plans, but keeps their dt and layers for the next, and contacts that it holds. */
void ws_context_drop_plans(ws_context *context);
/* Leaves it empty. */
void ws_context_clear(ws_context *context);

#endif

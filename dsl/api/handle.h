/* What stands behind the public handle. */
#ifndef WS_API_HANDLE_H
#define WS_API_HANDLE_H

#include "dsl/api/arrays.h"
#include "dsl/api/results.h"
#include "dsl/api/settings.h"
#include "dsl/include/wavesmith.h"
#include "runtime/device/external_memory.h"
#include "runtime/mpi/split.h"
#include "runtime/plan/stepper.h"
#include "runtime/system/clock.h"

#include <stdatomic.h>

typedef struct ws_operation_keys ws_operation_keys;

/* One simulation on its way from the script's table to results. A zeroed one is empty. */
typedef struct {
    ws_arena arena;    /* holds the problem's lists and names */
    size_t kept_bytes; /* in it, of what the script's functions and files gave */
    ws_equations equations;
    ws_problem problem;
    bool vtk, animation;
    ws_model_summary *model_summary;
    ws_run_record record;
    ws_write_policy policy;
    int description; /* a reference that keeps the script's functions and arrays alive, or 0 */
    ws_plan *plan;
    ws_split_plan *split; /* if set, it owns the plan */
    ws_operation_keys *keys;
    wavesmith_report report;
    ws_report last_report; /* holds that one's text */
    ws_results results;
    /* Of the run under way. */
    ws_folder *folder;
    ws_sink sink;
    ws_stepper *stepper;
} ws_context;

typedef struct {
    wavesmith_watcher *call;
    void *context;
    int every;
    bool busy;
} ws_watcher;

struct wavesmith {
    struct lua_State *lua;
    size_t lua_bytes;
    int simulation; /* a reference to what the script returned, or 0 */
    ws_error error;
    ws_error raised; /* the last fault that C threw into Lua, which keeps no status */
    atomic_bool stopping;
    wavesmith_callbacks callbacks;
    ws_watcher watcher;
    ws_user_settings settings;
    ws_bound_array *bound, *changes, *observed;
    ws_external_gpu gpu;
    unsigned long long calls; /* that have ended */
    ws_context *context;
    double busy_since; /* what a run's total time counts from; 0 between runs */
    ws_text text;
};

ws_observer ws_observer_of(wavesmith *w);
wavesmith_array ws_public_array(const ws_array *values);
/* Reads the loaded script into the handle's context, unless that is done. */
bool ws_describe_handle(wavesmith *w);
/* Ends a call. A request to stop is spent on the call that it failed. */
wavesmith_status ws_end_call(wavesmith *w, bool ok);

void ws_context_keep_report(ws_context *context, const ws_plan *plan);
/* A context that is described already. */
bool ws_adjust_survey(wavesmith *w, ws_context *context, const ws_user_settings *settings, ws_error *error);
bool ws_context_plan(wavesmith *w, ws_context *context, const ws_user_settings *settings, ws_error *error);
bool ws_context_run(wavesmith *w, ws_context *context, const ws_user_settings *settings, ws_error *error);
bool ws_context_reload(ws_context *context, ws_error *error);
/* Brings the context's policy up to date, with all the files that have been read for it. */
const ws_write_policy *ws_context_policy(wavesmith *w, ws_context *context, const ws_user_settings *settings);
/* What comes before and after the steps of a run. `ok` says whether they all went well. */
bool ws_context_open_outputs(wavesmith *w, ws_context *context, const ws_user_settings *settings,
                             ws_error *error);
bool ws_context_close_outputs(wavesmith *w, ws_context *context, bool ok, ws_error *error);
/* Drops a run that is being stepped. */
void ws_context_rewind(ws_context *context);
/* Frees its plans, but keeps their dt and layers for the next. */
void ws_context_drop_plans(ws_context *context);
/* Leaves it empty. */
void ws_context_clear(wavesmith *w, ws_context *context);

#endif

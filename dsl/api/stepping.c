/* Runs, whole or a few steps at a time. */
#include "dsl/api/handle.h"
#include "runtime/system/text/spelling.h"

#include <string.h>

/* Plans, or has the plan read the bound arrays again. */
static bool get_ready(wavesmith *w) {
    if (w->busy_since == 0) w->busy_since = ws_now();
    ws_context_rewind(w->context);
    ws_results_free(&w->context->results);
    if (w->context->plan && !ws_problem_of(w)) return false;
    if (w->context->plan && w->bound && !ws_plan_reload(w->context->plan, &w->error)) {
        if (ws_uses_ranks(&w->settings)) ws_abort_ranks(w->settings.communicator, &w->error);
        return false;
    }
    if (w->context->plan && ws_has_other_contacts(w->context->plan)) ws_context_drop_plans(w->context);
    return w->context->plan || !wavesmith_plan(w);
}

static bool start_stepping(wavesmith *w) {
    ws_context *context = w->context;
    if (ws_uses_ranks(&w->settings))
        return ws_input_error(&w->error, WS_NOWHERE,
                              "a run that is split over ranks cannot be stepped or watched; use snapshots");
    return ws_check_whole_run(w, &w->error) && get_ready(w) &&
           ws_context_open_outputs(w, context, &w->settings, &w->error) &&
           (context->stepper = ws_open_stepper(context->plan, &context->sink, &w->error));
}

static bool step(wavesmith *w, int steps, wavesmith_moment *now) {
    ws_context *context = w->context;
    ws_moment moment = {0};
    bool ok =
        (context->stepper || start_stepping(w)) && ws_take_steps(context->stepper, steps, &moment, &w->error);
    *now = (wavesmith_moment){moment.shot, moment.step, moment.step * context->report.dt, moment.finished};
    if (ok && !moment.finished) return true;
    ok = context->plan && ws_context_close_outputs(w, context, ok, &w->error);
    w->busy_since = 0;
    return ok;
}

static bool refuse_in_watcher(wavesmith *w) {
    return ws_input_error(&w->error, WS_NOWHERE, "a watcher may read fields, but not step or run");
}

wavesmith_status wavesmith_step(wavesmith *w, int steps, wavesmith_moment *now) {
    if (w->watcher.busy) return ws_end_call(w, refuse_in_watcher(w));
    if (steps < 0) return ws_refuse_call(w, "steps must be 0 or more, not %d", steps);
    wavesmith_moment ignored;
    return ws_end_call(w, step(w, steps, now ? now : &ignored));
}

void wavesmith_rewind(wavesmith *w) {
    if (!w->watcher.busy) ws_context_rewind(w->context);
}

void wavesmith_set_watcher(wavesmith *w, int every, wavesmith_watcher *watcher, void *context) {
    w->watcher.call = watcher;
    w->watcher.every = every;
    w->watcher.context = context;
}

static bool run_watched(wavesmith *w) {
    ws_watcher watcher = w->watcher;
    if (watcher.every < 1)
        return ws_input_error(&w->error, WS_NOWHERE, "a watcher comes every 1 or more steps, not %d",
                              watcher.every);
    ws_context_rewind(w->context);
    for (wavesmith_moment now; step(w, watcher.every, &now);) {
        if (now.finished) return true;
        w->watcher.busy = true;
        bool goes_on = watcher.call(watcher.context, w, &now);
        w->watcher.busy = false;
        if (goes_on && w->context->stepper) continue;
        ws_context_rewind(w->context);
        return ws_runtime_error(&w->error, "stopped by the watcher at step %d of shot %d", now.step,
                                now.shot);
    }
    return false;
}

wavesmith_status wavesmith_run(wavesmith *w) {
    if (w->watcher.busy) return ws_end_call(w, refuse_in_watcher(w));
    bool ok = w->watcher.call ? run_watched(w)
                              : get_ready(w) && ws_context_run(w, w->context, &w->settings, &w->error);
    w->busy_since = 0;
    return ws_end_call(w, ok);
}

static const ws_array *find_field(wavesmith *w, const char *name) {
    const ws_equations *equations = w->context->problem.equations;
    ws_spelling spelling = {.word = name};
    for (int f = 0; f < equations->field_count; f++) {
        if (strcmp(name, equations->fields[f].name) == 0)
            return ws_view_field(w->context->stepper, f, &w->error);
        ws_spelling_offer(&spelling, equations->fields[f].name);
    }
    (void)ws_input_error(&w->error, WS_NOWHERE, "the equations have no field '%s'%s", name,
                         ws_spelling_suggestion(&spelling).text);
    return NULL;
}

wavesmith_status wavesmith_get_field(wavesmith *w, const char *name, wavesmith_array *values) {
    if (!w->context->stepper)
        return ws_refuse_call(w, "no run is under way; read fields between steps, or in a watcher");
    const ws_array *found = find_field(w, name);
    if (found) *values = ws_public_array(found);
    return ws_end_call(w, found);
}

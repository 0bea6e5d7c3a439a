/* The calls that describe, check, emit and tune a problem. */
#include "runtime/workbench/workbench.h"
#include "dsl/api/operations/operation.h"

#include <math.h>
#include <string.h>

wavesmith_status ws_give_text(wavesmith *w, bool ok, const char **text) {
    if (ok) *text = ws_text_string(&w->text);
    return ws_end_call(w, ok && (!w->text.failed || ws_out_of_memory(&w->error)));
}

static bool settings_for_target(wavesmith *w, const char *target, ws_settings *settings) {
    bool cuda = strcmp(target, "cuda") == 0;
    if (!cuda && strcmp(target, "c") != 0)
        return ws_input_error(&w->error, WS_NOWHERE, "the target must be c or cuda, not '%s'", target);
    *settings = ws_settings_for_plan(&w->settings, ws_observer_of(w));
    settings->backend = cuda ? WS_CUDA : WS_CPU;
    return ws_check_whole_run(w, &w->error) && ws_problem_of(w);
}

wavesmith_status wavesmith_emit_stage(wavesmith *w, const char *target, const char *stage,
                                      const char **text) {
    ws_settings settings;
    ws_text_free(&w->text);
    bool ok = settings_for_target(w, target, &settings) &&
              ws_show_pass(&w->context->problem, &settings, stage, &w->text, &w->error);
    return ws_give_text(w, ok, text);
}

static bool settings_for_folder(wavesmith *w, const char *target, ws_settings *settings) {
    if (!settings_for_target(w, target, settings)) return false;
    if (w->context->source->vtk || w->context->source->animation)
        settings->observer.warning(
            w, "the emitted program writes snapshots only as .npy, without vtk or animation");
    return true;
}

wavesmith_status wavesmith_emit_folder(wavesmith *w, const char *target, const char *folder) {
    return wavesmith_emit_prefixed(w, target, folder, NULL);
}

wavesmith_status wavesmith_emit_prefixed(wavesmith *w, const char *target, const char *folder,
                                         const char *prefix) {
    ws_settings settings;
    return ws_end_call(w, settings_for_folder(w, target, &settings) &&
                              ws_emit_folder(&w->context->problem, &settings, folder,
                                             prefix ? prefix : WS_DEFAULT_PREFIX,
                                             ws_context_policy(w, w->context, &w->settings), &w->error));
}

wavesmith_status wavesmith_emit_plain(wavesmith *w, const char *target, bool adjoint, const char *folder) {
    ws_settings settings;
    return ws_end_call(w, settings_for_folder(w, target, &settings) &&
                              ws_emit_plain_source(&w->context->problem, &settings, adjoint, folder,
                                                   ws_context_policy(w, w->context, &w->settings), NULL,
                                                   &w->error));
}

wavesmith_status wavesmith_emit_plain_kernels(wavesmith *w, const char *target, bool adjoint,
                                              const char **text) {
    ws_settings settings;
    ws_text_free(&w->text);
    bool ok = settings_for_target(w, target, &settings) &&
              ws_emit_plain_source(&w->context->problem, &settings, adjoint, NULL, NULL, &w->text, &w->error);
    return ws_give_text(w, ok, text);
}

ws_presentation ws_presentation_of(wavesmith *w, bool json) {
    return (ws_presentation){json, w->settings.pictures ? w->settings.out : NULL,
                             ws_context_policy(w, w->context, &w->settings),
                             ws_settings_for_pictures(&w->settings), w->settings.out};
}

wavesmith_status wavesmith_check(wavesmith *w, double frequency, double accuracy, bool json,
                                 const char **report) {
    if (!(frequency >= 0 && isfinite(frequency) && accuracy >= 0 && accuracy < 1))
        return ws_refuse_call(w, "the frequency must be 0 or more, and the accuracy from 0 to below 1");
    ws_settings settings = ws_settings_for_plan(&w->settings, ws_observer_of(w));
    ws_text_free(&w->text);
    bool ok = ws_check_whole_run(w, &w->error) && ws_problem_of(w) &&
              ws_check_problem(&w->context->problem, &settings, frequency, accuracy,
                               ws_presentation_of(w, json), &w->text, &w->error);
    return ws_give_text(w, ok, report);
}

static wavesmith_status tune(wavesmith *w, bool is_gradient, double seconds, const char **table) {
    if (!(seconds > 0 && isfinite(seconds)))
        return ws_refuse_call(w, "the budget must be a positive number of seconds");
    ws_settings settings = ws_settings_for_plan(&w->settings, ws_observer_of(w));
    ws_text_free(&w->text);
    bool ok = ws_check_whole_run(w, &w->error) && ws_problem_of(w);
    ws_operation gradient = {w, w->context, w->context->keys, &w->settings, .kind = WS_OPERATION_GRADIENT};
    if (is_gradient) settings.gradient = &gradient.options;
    ok = ok && (!is_gradient || ws_request_options(&gradient, &w->error)) &&
         ws_tune(&w->context->problem, &settings, seconds, w->context->record.script,
                 ws_presentation_of(w, false), &w->text, &w->error);
    ws_arena_free(&gradient.arena);
    return ws_give_text(w, ok, table);
}

wavesmith_status wavesmith_tune(wavesmith *w, double seconds, const char **table) {
    return tune(w, false, seconds, table);
}

wavesmith_status wavesmith_tune_gradient(wavesmith *w, double seconds, const char **table) {
    return tune(w, true, seconds, table);
}

wavesmith_status wavesmith_list_tunings(wavesmith *w, const char **list) {
    ws_text_free(&w->text);
    ws_list_tunings(&w->text);
    return ws_give_text(w, true, list);
}

wavesmith_status wavesmith_forget_tunings(wavesmith *w, const char *which, const char **report) {
    ws_text_free(&w->text);
    return ws_give_text(w, ws_forget_tunings(which, &w->text, &w->error), report);
}

wavesmith_status wavesmith_describe_devices(wavesmith *w, const char **description) {
    ws_text_free(&w->text);
    ws_describe_devices(&w->text);
    return ws_give_text(w, true, description);
}

/* Loads problems and scripts, and does the operations that scripts call. */
#include "dsl/api/operations/keys.h"
#include "runtime/system/text/spelling.h"

#include <stdlib.h>
#include <string.h>

/* The last run of a script, whose plan the next one reuses if nothing has changed. */
struct ws_script_run {
    ws_context context;
    ws_user_settings settings;
    uint64_t hash;
};

/* Frees the handle's run, and gives it another or NULL. */
static void replace_run(wavesmith *w, struct ws_script_run *run) {
    if (w->script_run) ws_context_clear(&w->script_run->context);
    free(w->script_run);
    w->script_run = run;
}

/* NULL restores the default. */
static const char *setting_text(const ws_setting *setting, ws_given given, ws_arena *arena) {
    bool is_text = setting->type == WS_SETTING_TEXT;
    if (given.kind == WS_VALUE_BOOLEAN && given.number == 0) return is_text ? NULL : "false";
    if (given.kind == WS_VALUE_BOOLEAN && !is_text) return "true";
    if (given.kind == WS_VALUE_NUMBER && !is_text)
        return ws_arena_format(arena, "%s", ws_number(given.number, false).text);
    if (given.kind != WS_VALUE_TABLE || strcmp(setting->name, "by") != 0) return ws_as_text(given);
    const char *list = "";
    for (size_t k = 0, count = ws_as_list(given, "a list of names");
         k < count && ws_as_text(ws_item(given, k)); k++)
        list = ws_arena_format(arena, "%s%s%s", list, k ? "," : "", ws_item(given, k).text);
    return list;
}

static void refuse_key(ws_given call, ws_operation_kind kind, const char *key) {
    const char *names[2 * WS_MAX_SETTINGS] = {0};
    int count = 0;
    for (; ws_call_keys[kind][count]; count++) names[count] = ws_call_keys[kind][count];
    for (const ws_setting *setting = ws_all_settings; setting->name; setting++)
        if (ws_acts_on(setting, kind) && ws_find_name(names, setting->name) < 0)
            names[count++] = setting->name;
    if (ws_find_name(ws_simulation_keys, key) >= 0)
        ws_reject(call, "takes no %s, which is a key of the simulation; write sim:with { %s = ... }:%s()",
                  key, key, call.name);
    ws_reject(call, "takes no %s; %s", key, ws_suggest(key, names).text);
}

/* Changes the settings by those of the call's entries that are not its own keys. */
static bool read_settings(ws_value *table, ws_operation_kind kind, ws_user_settings *settings,
                          ws_error *error) {
    ws_given call = ws_given_of(table, ws_operation_names[kind], error);
    call.bare = true;
    error->status = WS_OK;
    for (size_t k = 0; ws_is_ok(call) && k < table->count; k++) {
        const char *key = table->items[k]->key ? table->items[k]->key : "value without a name";
        ws_given given = ws_item(call, k);
        const ws_setting *setting = ws_find_setting(key, &(ws_error){0});
        bool is_own = ws_find_name(ws_call_keys[kind], key) >= 0;
        if (is_own && (given.kind != WS_VALUE_TEXT || !setting)) {
            if (setting) ws_change_setting(settings, setting, NULL, error); /* the call overrides it */
            continue;
        }
        if (!setting || !ws_acts_on(setting, kind)) refuse_key(call, kind, key);
        const char *text = setting ? setting_text(setting, given, &table->tree->arena) : NULL;
        if (ws_is_ok(call)) ws_change_setting(settings, setting, text, error);
    }
    if (ws_has(ws_at(call, "loss"))) {
        settings->observed = NULL;
        settings->misfit = WS_UNSET;
    }
    for (const char *const *key =
             WS_NAMES("format", "pictures", "picture_format", "picture_size", "overwrite");
         !settings->out && *key; key++)
        if (ws_at(call, *key).text || ws_at(call, *key).number != 0)
            ws_reject(ws_at(call, *key), "is about files; give out too");
    settings->keep = ws_setting_or(settings->keep, !settings->resume || kind != WS_OPERATION_RUN);
    return ws_is_ok(call);
}

/* The arrays pass to the tree. */
static bool give_results(ws_context *context, ws_operation_kind kind, ws_value *results, ws_error *error) {
    bool has_misfit = kind != WS_OPERATION_RUN && kind != WS_OPERATION_BORN;
    for (int k = 0; k < context->results.count; k++) {
        ws_result *result = &context->results.all[k];
        if (has_misfit && ws_find_name(ws_number_results, result->name) >= 0) {
            wavesmith_put_number(results, result->name, ws_array_get(&result->values, 0));
        } else {
            ws_put_array(results, result->name, result->values);
            result->values = (ws_array){0};
        }
    }
    const wavesmith_report *report = &context->report;
    ws_value *table = wavesmith_put_table(results, "report");
    wavesmith_put_text(table, "backend", report->backend);
    wavesmith_put_text(table, "schedule", report->schedule);
    ws_put_value(table, "steps", (ws_value){WS_VALUE_NUMBER, .is_integer = true, .number = report->steps});
    ws_put_value(table, "samples",
                 (ws_value){WS_VALUE_NUMBER, .is_integer = true, .number = report->samples});
    wavesmith_put_number(table, "dt", report->dt);
    wavesmith_put_number(table, "stable_dt", report->stable_dt);
    wavesmith_put_number(table, "sample", report->sample);
    wavesmith_put_number(table, "cells", report->cells);
    wavesmith_put_number(table, "compile_seconds", report->compile_seconds);
    wavesmith_put_number(table, "stepping_seconds", report->stepping_seconds);
    return !results->tree->arena.failed || ws_out_of_memory(error);
}

/* Leaves the context open, with the last run's plan if nothing has changed. */
static bool open_run(wavesmith *w, struct ws_script_run *run, wavesmith_problem *problem,
                     ws_operation_kind kind, ws_value *call, const ws_user_settings *settings,
                     ws_error *error) {
    ws_context *context = &run->context;
    bool reusable = kind == WS_OPERATION_RUN && !w->bound && context->source == problem && context->plan &&
                    ws_plan_alike(settings, &run->settings) && settings->pictures == run->settings.pictures;
    ws_context_rewind(context);
    if (!reusable) ws_context_clear(context);
    ws_refresh_inputs(problem);
    uint64_t before = run->hash;
    bool exact = false;
    if (kind == WS_OPERATION_RUN) run->hash = ws_hash_problem(problem, &exact);
    run->settings = *settings;
    if (reusable && exact && run->hash == before) return ws_context_describe_script(w, context, error);
    ws_context_clear(context);
    return ws_context_open(w, context, problem, settings, call, error);
}

static bool run_for_script(void *data, wavesmith_problem *problem, const char *operation, ws_value *call,
                           ws_value *results, ws_error *error) {
    wavesmith *w = data;
    ws_operation_kind kind = (ws_operation_kind)ws_max(ws_find_name(ws_operation_names, operation), 0);
    if (!w->settings.script_runs)
        return ws_input_error(
            error, WS_NOWHERE,
            "the script calls sim:%s, but only wavesmith run lets it; return the simulation instead",
            operation);
    /* A function of the script may start a run of its own within this one. */
    struct ws_script_run *run = w->script_run ? w->script_run : calloc(1, sizeof *run);
    if (!run) return ws_out_of_memory(error);
    w->script_run = NULL;
    w->busy_since = ws_now();
    ws_context *context = &run->context;
    ws_user_settings settings = w->settings;
    bool ok = read_settings(call, kind, &settings, error) && ws_join_ranks(w, &settings, error) &&
              open_run(w, run, problem, kind, call, &settings, error);
    if (ok && kind == WS_OPERATION_RUN)
        ok = (context->plan || ws_context_plan(w, context, &settings, error)) &&
             ws_context_run(w, context, &settings, error);
    else if (ok)
        ok = ws_run_operation(w, context, &settings, kind, NULL, error);
    ok = ok && give_results(context, kind, results, error);
    replace_run(w, run);
    if (!ok || kind != WS_OPERATION_RUN) replace_run(w, NULL);
    return ok;
}

static bool open_interpreter(wavesmith *w) {
    if (!w->interpreter)
        w->interpreter = ws_open_interpreter(
            (ws_script_host){run_for_script, w, &w->stopping, ws_observer_of(w), &w->given});
    return w->interpreter || ws_out_of_memory(&w->error);
}

void ws_unload(wavesmith *w) {
    replace_run(w, NULL);
    ws_context_clear(w->context);
    w->kept_sample = 0;
    if (w->owns_problem) wavesmith_problem_destroy(w->problem);
    w->problem = NULL;
    w->owns_problem = false;
}

wavesmith_status wavesmith_set_option(wavesmith *w, const char *name, const char *value) {
    w->has_late_option = true;
    return ws_end_call(w,
                       open_interpreter(w) && ws_set_script_option(w->interpreter, name, value, &w->error));
}

wavesmith_table *wavesmith_given(wavesmith *w) {
    if (!w->given) w->given = ws_new_table(&w->given_tree);
    return w->given;
}

/* The text may be the one that is kept. */
static void keep_text(ws_text *kept, const char *text) {
    ws_text copy = {0};
    if (text) ws_text_append(&copy, text, strlen(text));
    ws_text_free(kept);
    *kept = copy;
}

wavesmith_status wavesmith_load_text(wavesmith *w, const char *name, const char *text) {
    ws_unload(w);
    w->has_late_option = false;
    w->busy_since = ws_now();
    bool ok = open_interpreter(w) && ws_load_script(w->interpreter, name, text, &w->problem, &w->error);
    replace_run(w, NULL);
    keep_text(&w->script_name, name);
    keep_text(&w->script_text, text);
    return ws_end_call(w, ok);
}

wavesmith_status wavesmith_perform(wavesmith *w, const char *operation, const char *keys) {
    int found = ws_find_name(ws_operation_names, operation);
    if (found <= WS_OPERATION_RUN)
        return ws_refuse_call(w, "the operation must be %s, not '%s'",
                              ws_join_names(ws_operation_names + 1, "or").text, operation);
    if (!w->problem || w->owns_problem || w->has_late_option)
        return ws_refuse_call(w,
                              "keys as text need a script's simulation; set any options, and load it first");
    ws_operation_kind kind = (ws_operation_kind)found;
    ws_context *context = w->context;
    ws_context_clear(context);
    w->busy_since = ws_now();
    ws_user_settings settings = w->settings;
    ws_value *list = ws_new_table(&context->storage);
    bool ok =
        (list || ws_out_of_memory(&w->error)) && ws_evaluate_keys(w->interpreter, keys, list, &w->error) &&
        ((list->count == 1 && list->items[0]->kind == WS_VALUE_TABLE) ||
         ws_input_error(&w->error, WS_NOWHERE, "the keys of %s must be a table", operation)) &&
        read_settings(list->items[0], kind, &settings, &w->error) && ws_join_ranks(w, &settings, &w->error) &&
        ws_context_open(w, context, w->problem, &settings, list->items[0], &w->error) &&
        ws_run_operation(w, context, &settings, kind, NULL, &w->error);
    context->serves_one_call = true;
    w->busy_since = 0;
    return ws_end_call(w, ok);
}

wavesmith_status wavesmith_load_file(wavesmith *w, const char *path) {
    return wavesmith_load_text(w, path, NULL);
}

static bool build(wavesmith *w, wavesmith_problem *problem) {
    ws_given physics = ws_at(ws_keys_of(problem, &problem->error), "equations");
    if (ws_has(physics) && problem->equations.field_count + problem->equations.material_count > 0)
        ws_reject(physics, "names a stock physics, but the problem has equations of its own");
    bool writes = ws_has(physics) && ws_is_ok(physics);
    if (writes && !(open_interpreter(w) && ws_write_physics(w->interpreter, problem, &w->error)))
        return false;
    if (ws_build_problem(problem)) return true;
    w->error = problem->error;
    return false;
}

wavesmith_status wavesmith_load_problem(wavesmith *w, wavesmith_problem *problem) {
    ws_unload(w);
    w->busy_since = ws_now();
    w->owns_problem = problem ? build(w, problem) : ws_out_of_memory(&w->error);
    w->problem = w->owns_problem ? problem : NULL;
    if (!w->owns_problem) wavesmith_problem_destroy(problem);
    return ws_end_call(w, w->owns_problem);
}

/* The calls that load a script once for every combination of the swept values. */
#include "dsl/api/handle.h"

#include <math.h>
#include <string.h>

enum { MOST_SWEEPS = 32, MOST_VARIANTS = 256, MOST_REFINEMENT = 8 };

/* Options vary slowest and threads fastest, so that runs to be set against each other are neighbours. */
typedef enum { OPTION, SETTING, THREADS, KIND_COUNT } sweep_kind;

typedef struct {
    wavesmith *w;
    const char *script;
    wavesmith_sweep sweeps[MOST_SWEEPS]; /* in order of kind */
    int count, combinations[KIND_COUNT];
    bool loaded[MOST_VARIANTS]; /* by variant */
    ws_variant variants[MOST_VARIANTS];
    ws_swept_option options[MOST_SWEEPS];
    ws_user_settings before;
    ws_arena arena;
} sweeping;

static sweep_kind kind_of(const wavesmith_sweep *sweep) {
    return !sweep->is_setting ? OPTION : strcmp(sweep->name, "threads") == 0 ? THREADS : SETTING;
}

static const char *value_in(const sweeping *s, int variant, int sweep) {
    for (int later = sweep + 1; later < s->count; later++) variant /= s->sweeps[later].count;
    return s->sweeps[sweep].values[variant % s->sweeps[sweep].count];
}

static bool load_script(sweeping *s, bool warns) {
    wavesmith_callbacks callbacks = s->w->callbacks;
    if (!warns) s->w->callbacks.warning = s->w->callbacks.note = NULL;
    const char *text = s->script || !s->w->script_text.length ? NULL : ws_text_string(&s->w->script_text);
    bool ok = !wavesmith_load_text(s->w, s->script ? s->script : ws_text_string(&s->w->script_name), text) &&
              ws_check_whole_run(s->w, &s->w->error) && ws_problem_of(s->w);
    s->w->callbacks = callbacks;
    return ok;
}

static bool load_variant(void *context, int variant, int refinement, ws_loaded_variant *loaded,
                         ws_error *error) {
    sweeping *s = context;
    wavesmith *w = s->w;
    bool ok = true;
    for (int k = 0; ok && k < s->count; k++)
        ok = !(s->sweeps[k].is_setting ? wavesmith_set : wavesmith_set_option)(w, s->sweeps[k].name,
                                                                               value_in(s, variant, k));
    ok = ok && (refinement == 1 || ws_set_script_refinement(w->interpreter, refinement, &w->error));
    /* A script's own warnings would come again with every load. */
    ok = ok && load_script(s, !s->loaded[variant] &&
                                  variant % (s->combinations[SETTING] * s->combinations[THREADS]) == 0);
    s->loaded[variant] = true;
    if (refinement > 1) ws_set_script_refinement(w->interpreter, 1, &(ws_error){0});
    *loaded = (ws_loaded_variant){&w->context->problem, ws_settings_for_plan(&w->settings, ws_observer_of(w)),
                                  ok && w->problem->overrides.spacing > 0};
    if (ok) ws_context_policy(w, w->context, &w->settings); /* what may be replaced, given the files read */
    if (!ok) *error = w->error;
    return ok;
}

static bool is_sweepable(const char *name) {
    return ws_find_name(WS_NAMES("threads", "backend", "schedule", "device"), name) >= 0;
}

/* threads=1,2 means the setting, unless the script asks for an option of that name. */
static void find_settings(sweeping *s) {
    wavesmith *w = s->w;
    bool any = false;
    for (wavesmith_sweep *sweep = s->sweeps; sweep < s->sweeps + s->count; sweep++) {
        any |= !sweep->is_setting && is_sweepable(sweep->name);
        if (!is_sweepable(sweep->name)) wavesmith_set_option(w, sweep->name, sweep->values[0]);
    }
    any = any && load_script(s, false);
    for (wavesmith_sweep *sweep = s->sweeps; any && sweep < s->sweeps + s->count; sweep++) {
        bool asked = false;
        for (int k = 0; k < w->context->record.option_count; k++)
            asked |= strcmp(w->context->record.options[k].name, sweep->name) == 0;
        sweep->is_setting |= is_sweepable(sweep->name) && !asked;
    }
}

static bool check_sweeps(const sweeping *s, ws_error *error) {
    double variants = 1;
    for (const wavesmith_sweep *sweep = s->sweeps; sweep < s->sweeps + s->count; sweep++) {
        variants *= sweep->count;
        if (sweep->count < 1) return ws_input_error(error, WS_NOWHERE, "%s has no values", sweep->name);
        if (sweep->is_setting && !is_sweepable(sweep->name))
            return ws_input_error(
                error, WS_NOWHERE,
                "of the settings, only threads, backend, schedule and device can be swept, not '%s'",
                sweep->name);
        for (const wavesmith_sweep *other = s->sweeps; other < sweep; other++)
            if (other->is_setting == sweep->is_setting && strcmp(other->name, sweep->name) == 0)
                return ws_input_error(error, WS_NOWHERE,
                                      "%s is given twice; list its values once, with commas", sweep->name);
    }
    return variants <= MOST_VARIANTS ||
           ws_input_error(error, WS_NOWHERE, "these values make %.0f runs, and at most %d can be compared",
                          variants, MOST_VARIANTS);
}

static void sort_sweeps(sweeping *s) {
    wavesmith_sweep sorted[MOST_SWEEPS];
    for (int kind = 0, done = 0; kind < KIND_COUNT; kind++) {
        s->combinations[kind] = 1;
        for (int k = 0; k < s->count; k++) {
            if ((int)kind_of(&s->sweeps[k]) != kind) continue;
            sorted[done++] = s->sweeps[k];
            s->combinations[kind] *= s->sweeps[k].count;
        }
    }
    memcpy(s->sweeps, sorted, (size_t)s->count * sizeof *sorted);
}

/* Names only what varies. */
static const char *label_of(sweeping *s, int variant, bool with_settings) {
    const char *label = "";
    for (int k = 0; k < s->count; k++)
        if (s->sweeps[k].count > 1 && (with_settings || !s->sweeps[k].is_setting))
            label = ws_arena_format(&s->arena, "%s%s%s=%s", label, *label ? " " : "", s->sweeps[k].name,
                                    value_in(s, variant, k));
    return *label ? label : "the script";
}

static bool begin(sweeping *s, const wavesmith_sweep *sweeps, int count, ws_sweep *sweep, ws_error *error) {
    ws_text_free(&s->w->text);
    s->before = s->w->settings;
    if (count < 0 || count > MOST_SWEEPS)
        return ws_input_error(error, WS_NOWHERE, "at most %d names can be given values", MOST_SWEEPS);
    for (; s->count < count; s->count++) s->sweeps[s->count] = sweeps[s->count];
    if (!check_sweeps(s, error)) return false;
    find_settings(s);
    if (!check_sweeps(s, error)) return false; /* a name that has become a setting may now be there twice */
    sort_sweeps(s);
    int threads = s->combinations[THREADS], settings = s->combinations[SETTING] * threads;
    *sweep = (ws_sweep){s->variants,
                        s->options,
                        s->combinations[OPTION] * settings,
                        0,
                        load_variant,
                        s,
                        ws_settings_for_plan(&s->w->settings, (ws_observer){0})};
    for (int k = 0; k < sweep->count; k++)
        s->variants[k] =
            (ws_variant){label_of(s, k, true), label_of(s, k, false), k - k % settings, k - k % threads};
    for (int k = 0, stride = sweep->count; k < s->count && !s->sweeps[k].is_setting; k++) {
        const wavesmith_sweep *own = &s->sweeps[k];
        stride /= own->count;
        s->options[sweep->option_count++] = (ws_swept_option){own->name, own->values, own->count, stride};
    }
    return true;
}

static wavesmith_status end(sweeping *s, bool ok, const ws_error *error, const char **text) {
    wavesmith *w = s->w;
    ws_context_clear(w->context);
    for (int k = 0; k < s->count; k++)
        if (!s->sweeps[k].is_setting) wavesmith_set_option(w, s->sweeps[k].name, NULL);
    w->has_late_option = false;
    w->settings = s->before;
    ws_arena_free(&s->arena);
    w->error = ok ? (ws_error){0} : *error;
    return ws_give_text(w, ok, text);
}

wavesmith_status wavesmith_compare(wavesmith *w, const char *path, const wavesmith_sweep *sweeps, int count,
                                   int refinement, bool json, const char **table) {
    if (refinement < 0 || refinement > MOST_REFINEMENT)
        return ws_refuse_call(w, "the reference's grid can be 1 to %d times finer, not %d", MOST_REFINEMENT,
                              refinement);
    sweeping s = {.w = w, .script = path};
    ws_sweep sweep;
    ws_error error;
    bool ok = begin(&s, sweeps, count, &sweep, &error) &&
              ws_compare_variants(&sweep, refinement, ws_presentation_of(w, json), &w->text, &error);
    return end(&s, ok, &error, table);
}

wavesmith_status wavesmith_check_sweep(wavesmith *w, const char *path, const wavesmith_sweep *sweeps,
                                       int count, double frequency, bool json, const char **table) {
    if (!(frequency >= 0 && isfinite(frequency))) return ws_refuse_call(w, "the frequency must be 0 or more");
    sweeping s = {.w = w, .script = path};
    ws_sweep sweep;
    ws_error error;
    bool ok = begin(&s, sweeps, count, &sweep, &error) &&
              ws_check_variants(&sweep, frequency, ws_presentation_of(w, json), &w->text, &error);
    return end(&s, ok, &error, table);
}

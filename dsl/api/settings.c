#include "dsl/api/settings.h"

#include "dsl/api/spelling.h"
#include "runtime/mpi/split.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_WORDS = 6, MAX_COUNT = 4096 };

static const struct {
    const char *name;
    const char *words[MAX_WORDS]; /* none: any text */
    bool is_count;
} known[WS_SETTING_COUNT] = {
    [WS_SET_BACKEND] = {.name = "backend",
                        .words = {[WS_AUTO] = "auto",
                                  [WS_CPU] = "cpu",
                                  [WS_TCC] = "tcc",
                                  [WS_CUDA] = "cuda",
                                  [WS_REFERENCE] = "reference"}},
    [WS_SET_THREADS] = {.name = "threads", .is_count = true},
    [WS_SET_DEVICE] = {.name = "device", .is_count = true},
    [WS_SET_SCHEDULE] = {.name = "schedule"},
    [WS_SET_SHOT] = {.name = "shot", .is_count = true},
    [WS_SET_SPLIT] =
        {.name = "split",
         .words = {[WS_UNSPLIT] = "none", [WS_SPLIT_SHOTS] = "shots", [WS_SPLIT_DOMAIN] = "domain"}},
    [WS_SET_OUT] = {.name = "out"},
    [WS_SET_KEEP] = {.name = "keep", .words = {"false", "true"}},
    [WS_SET_FORMAT] = {.name = "format", .words = {"npy", "segy", "su"}},
    [WS_SET_PICTURES] = {.name = "pictures", .words = {"false", "true"}},
    [WS_SET_RESUME] = {.name = "resume", .words = {"false", "true"}},
    [WS_SET_SAVE_STATE] = {.name = "save_state", .words = {"false", "true"}},
    [WS_SET_CONTINUE] = {.name = "continue"},
    [WS_SET_SCRIPT_RUNS] = {.name = "script_runs", .words = {"false", "true"}},
    [WS_SET_BY] = {.name = "by"},
    [WS_SET_OBSERVED] = {.name = "observed"},
    [WS_SET_SCATTERED] = {.name = "scattered", .words = {"false", "true"}},
    [WS_SET_MISFIT] = {.name = "misfit", .words = {"l2", "correlation"}},
    [WS_SET_MEMORY] = {.name = "memory"},
    [WS_SET_EVERY] = {.name = "every", .is_count = true},
    [WS_SET_COMPRESSED] = {.name = "compressed", .words = {"false", "true"}},
    [WS_SET_ITERATIONS] = {.name = "iterations", .is_count = true},
    [WS_SET_BATCH] = {.name = "batch", .is_count = true},
};

const char *ws_setting_name(ws_setting setting) { return known[setting].name; }

bool ws_setting_named(const char *name, ws_setting *setting, ws_error *error) {
    ws_spelling spelling = {.word = name};
    for (*setting = 0; *setting < WS_SETTING_COUNT; ++*setting) {
        if (strcmp(name, known[*setting].name) == 0) return true;
        ws_spelling_offer(&spelling, known[*setting].name);
    }
    return ws_input_error(error, WS_NOWHERE, "there is no setting '%s'%s", name,
                          ws_spelling_suggestion(&spelling).text);
}

/* A count, or the index of a word; -1 if the text is neither. */
static int meaning(ws_setting setting, const char *value) {
    if (known[setting].is_count) {
        char *end;
        long count = strtol(value, &end, 10);
        return end == value || *end || count < 0 || count > MAX_COUNT ? -1 : (int)count;
    }
    for (int k = 0; known[setting].words[k]; k++)
        if (strcmp(value, known[setting].words[k]) == 0) return k;
    return -1;
}

static bool check(ws_setting setting, const char *value, ws_error *error) {
    const char *name = known[setting].name, *const *words = known[setting].words;
    if (!*value) return ws_input_error(error, WS_NOWHERE, "%s is empty; give it a value", name);
    if (meaning(setting, value) >= 0 || !(known[setting].is_count || words[0])) return true;
    if (known[setting].is_count)
        return ws_input_error(error, WS_NOWHERE, "%s must be a whole number from 0 to %d, not '%s'", name,
                              MAX_COUNT, value);
    ws_text list = {0};
    for (int k = 0; words[k]; k++)
        ws_text_format(&list, "%s%s", k == 0 ? "" : words[k + 1] ? ", " : " or ", words[k]);
    ws_error_set(error, WS_BAD_INPUT, WS_NOWHERE, "%s must be %s, not '%s'", name, ws_text_string(&list),
                 value);
    ws_text_free(&list);
    return false;
}

bool ws_choices_set(ws_choices *choices, ws_setting setting, const char *value, ws_error *error) {
    if (value && !check(setting, value, error)) return false;
    char *copy = value ? strdup(value) : NULL;
    if (value && !copy) return ws_out_of_memory(error);
    free(choices->values[setting]);
    choices->values[setting] = copy;
    return true;
}

bool ws_choices_copy(ws_choices *copy, const ws_choices *choices, ws_error *error) {
    copy->communicator = choices->communicator;
    for (ws_setting setting = 0; setting < WS_SETTING_COUNT; setting++)
        if (!ws_choices_set(copy, setting, choices->values[setting], error)) return false;
    return true;
}

void ws_choices_free(ws_choices *choices) {
    for (ws_setting setting = 0; setting < WS_SETTING_COUNT; setting++) free(choices->values[setting]);
    *choices = (ws_choices){0};
}

int ws_chosen(const ws_choices *choices, ws_setting setting, int fallback) {
    return choices->values[setting] ? meaning(setting, choices->values[setting]) : fallback;
}

bool ws_choices_let_scripts_run(const ws_choices *choices) {
    return ws_chosen(choices, WS_SET_SCRIPT_RUNS, true);
}

int ws_choices_only_shot(const ws_choices *choices) { return ws_chosen(choices, WS_SET_SHOT, -1); }

bool ws_choices_keep_results(const ws_choices *choices) {
    return ws_chosen(choices, WS_SET_KEEP, !choices->values[WS_SET_OUT]);
}

bool ws_choices_agree(const ws_choices *choices, ws_error *error) {
    bool resume = ws_chosen(choices, WS_SET_RESUME, false);
    bool needs_folder =
        resume || ws_chosen(choices, WS_SET_SAVE_STATE, false) || choices->values[WS_SET_CONTINUE];
    if (needs_folder && !choices->values[WS_SET_OUT])
        return ws_input_error(error, WS_NOWHERE, "resume, save_state and continue need a folder; set out");
    if (resume && ws_choices_keep_results(choices))
        return ws_input_error(
            error, WS_NOWHERE,
            "a resumed run skips shots, so its results are only in its folder; set keep to false");
    return true;
}

ws_settings ws_choices_for_plan(const ws_choices *choices, ws_observer observer) {
    ws_settings settings = {.backend = (ws_backend)ws_chosen(choices, WS_SET_BACKEND, WS_AUTO),
                            .threads = ws_chosen(choices, WS_SET_THREADS, 0),
                            .device = ws_chosen(choices, WS_SET_DEVICE, 0),
                            .schedule = choices->values[WS_SET_SCHEDULE],
                            .observer = observer,
                            .split = (ws_split)ws_chosen(choices, WS_SET_SPLIT, WS_UNSPLIT),
                            .communicator = choices->communicator};
    if (ws_is_split(&settings)) ws_share_machine(&settings, choices->values[WS_SET_DEVICE]);
    return settings;
}

bool ws_choices_split(const ws_choices *choices) {
    return ws_chosen(choices, WS_SET_SPLIT, WS_UNSPLIT) != WS_UNSPLIT &&
           ws_ranks_of(choices->communicator).count > 1;
}

bool ws_choices_lead(const ws_choices *choices) {
    return !ws_choices_split(choices) || ws_ranks_of(choices->communicator).rank == 0;
}

ws_folder_options ws_choices_for_folder(const ws_choices *choices, ws_observer observer) {
    return (ws_folder_options){.path = choices->values[WS_SET_OUT],
                               .trace_format = choices->values[WS_SET_FORMAT],
                               .no_pictures = !ws_chosen(choices, WS_SET_PICTURES, true),
                               .resume = ws_chosen(choices, WS_SET_RESUME, false),
                               .save_state = ws_chosen(choices, WS_SET_SAVE_STATE, false),
                               .continue_from = choices->values[WS_SET_CONTINUE],
                               .observer = observer};
}

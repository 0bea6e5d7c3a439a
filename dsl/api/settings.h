/* How to run. The command line, the C API and sim:run{...} all set these by name, from text. */
#ifndef WS_SETTINGS_H
#define WS_SETTINGS_H

#include "runtime/output/folder.h"

typedef enum {
    /* A plan depends on these. */
    WS_SET_BACKEND,
    WS_SET_THREADS,
    WS_SET_DEVICE,
    WS_SET_SCHEDULE,
    WS_SET_SHOT,
    WS_SET_SPLIT,
    /* Only a run depends on these. */
    WS_SET_OUT,
    WS_SET_KEEP,
    WS_SET_FORMAT,
    WS_SET_PICTURES,
    WS_SET_RESUME,
    WS_SET_SAVE_STATE,
    WS_SET_CONTINUE,
    WS_SET_SCRIPT_RUNS,
    /* Only derivatives and searches depend on these. */
    WS_SET_BY,
    WS_SET_OBSERVED,
    WS_SET_SCATTERED,
    WS_SET_MISFIT,
    WS_SET_MEMORY,
    WS_SET_EVERY,
    WS_SET_COMPRESSED,
    WS_SET_ITERATIONS,
    WS_SET_BATCH,
    WS_SETTING_COUNT
} ws_setting;

/* Checked text, or NULL for the default. A zeroed one is all defaults. */
typedef struct {
    char *values[WS_SETTING_COUNT];
    struct ws_communicator *communicator; /* the handle's, once it has joined one */
} ws_choices;

bool ws_setting_named(const char *name, ws_setting *setting, ws_error *error);
bool ws_choices_set(ws_choices *choices, ws_setting setting, const char *value, ws_error *error);
bool ws_choices_copy(ws_choices *copy, const ws_choices *choices, ws_error *error);
void ws_choices_free(ws_choices *choices);

const char *ws_setting_name(ws_setting setting);
/* A count, or the index of a word among those that the setting takes. */
int ws_chosen(const ws_choices *choices, ws_setting setting, int fallback);

/* Refuses choices that contradict each other. */
bool ws_choices_agree(const ws_choices *choices, ws_error *error);
bool ws_choices_let_scripts_run(const ws_choices *choices);
/* Whether several ranks share the work; and whether this one writes and speaks, as any does that works alone.
 */
bool ws_choices_split(const ws_choices *choices);
bool ws_choices_lead(const ws_choices *choices);
/* -1 for all. */
int ws_choices_only_shot(const ws_choices *choices);
bool ws_choices_keep_results(const ws_choices *choices);
/* Both borrow their text from `choices`. */
ws_settings ws_choices_for_plan(const ws_choices *choices, ws_observer observer);
ws_folder_options ws_choices_for_folder(const ws_choices *choices, ws_observer observer);

#endif

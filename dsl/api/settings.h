/* How to run. The command line, the C API and a script's methods all set these by name, from text. */
#ifndef WS_API_SETTINGS_H
#define WS_API_SETTINGS_H

#include "runtime/output/folder.h"

typedef enum {
    WS_OPERATION_RUN,
    WS_OPERATION_GRADIENT,
    WS_OPERATION_BORN,
    WS_OPERATION_HESSIAN,
    WS_OPERATION_MIGRATE,
    WS_OPERATION_INVERT
} ws_operation_kind;
/* Ends with NULL. */
extern const char *const ws_operation_names[];

enum { WS_UNSET = -1, WS_MAX_SETTINGS = 40 };

/* wavesmith.h says what each means. A count or a word's index with no default is WS_UNSET until it is set. */
typedef struct {
    int backend, threads, device, shot, split;
    int keep, pictures, picture_format, resume, overwrite, save_state, script_runs;
    int scattered, misfit, every, compressed, iterations, batch;
    double dt, memory;
    const char *schedule, *out, *format, *picture_size, *continue_from, *by, *observed;
    const char *given[WS_MAX_SETTINGS]; /* each as it was written, or NULL */
    json_t *texts; /* the handle's; its keys are every text that was ever given, so that copies own nothing */
    struct ws_communicator *communicator; /* the handle's, once it has joined one */
} ws_user_settings;

/* What a new value of a setting outdates. */
typedef enum { WS_OUTDATES_NOTHING, WS_OUTDATES_ENGINE, WS_OUTDATES_PLAN } ws_setting_effect;

typedef struct {
    const char *name;
    size_t offset; /* in ws_user_settings */
    enum { WS_SETTING_TEXT, WS_SETTING_WORD, WS_SETTING_COUNT, WS_SETTING_SECONDS, WS_SETTING_BYTES } type;
    unsigned operations; /* a bit for each that it acts on */
    ws_setting_effect effect;
    const char *const *words; /* that it may be; the list ends with NULL */
    int initial, least, most; /* of a count, or of a word's index */
} ws_setting;

/* Ends with a NULL name. */
extern const ws_setting ws_all_settings[];

/* NULL on a fault. */
const ws_setting *ws_find_setting(const char *name, ws_error *error);
ws_user_settings ws_default_settings(void);
/* A NULL value restores the default. */
bool ws_change_setting(ws_user_settings *settings, const ws_setting *setting, const char *value,
                       ws_error *error);

static inline bool ws_acts_on(const ws_setting *setting, ws_operation_kind kind) {
    return setting->operations >> kind & 1;
}
static inline int ws_setting_or(int value, int fallback) { return value == WS_UNSET ? fallback : value; }
static inline bool ws_keeps_results(const ws_user_settings *settings) {
    return ws_setting_or(settings->keep, !settings->out);
}

/* Refuses settings that contradict each other, or the operation. */
bool ws_check_settings(const ws_user_settings *settings, ws_operation_kind kind, ws_error *error);
/* Whether a plan made under one serves under the other. */
bool ws_plan_alike(const ws_user_settings *a, const ws_user_settings *b);
/* Whether several ranks share the work. */
bool ws_uses_ranks(const ws_user_settings *settings);
/* Whether this process writes the folder: rank 0, or one that works alone. */
bool ws_is_lead_rank(const ws_user_settings *settings);
ws_picture_options ws_settings_for_pictures(const ws_user_settings *settings);
/* Both borrow their text from `settings`. */
ws_settings ws_settings_for_plan(const ws_user_settings *settings, ws_observer observer);
ws_folder_options ws_settings_for_folder(const ws_user_settings *settings, ws_observer observer);

#endif

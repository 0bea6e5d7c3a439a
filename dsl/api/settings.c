#include "dsl/api/settings.h"

#include "runtime/inversion/optimiser/optimiser.h"

#include "dsl/builder/value.h"
#include "runtime/mpi/split.h"
#include "runtime/system/text/spelling.h"
#include "runtime/system/text/words.h"

#include <limits.h>
#include <math.h>
#include <string.h>

const char *const ws_operation_names[] = {"run", "gradient", "born", "hessian", "migrate", "invert", NULL};

enum {
    RUN = 1 << WS_OPERATION_RUN,
    BORN = 1 << WS_OPERATION_BORN,
    MIGRATE = 1 << WS_OPERATION_MIGRATE,
    INVERT = 1 << WS_OPERATION_INVERT,
    WITH_MISFIT = 1 << WS_OPERATION_GRADIENT | MIGRATE | INVERT,
    WITH_ADJOINT = 1 << WS_OPERATION_HESSIAN | WITH_MISFIT,
    ALL = RUN | BORN | WITH_ADJOINT
};

static const char *const backends[] = {[WS_AUTO] = "auto",
                                       [WS_CPU] = "cpu",
                                       [WS_TCC] = "tcc",
                                       [WS_CUDA] = "cuda",
                                       [WS_REFERENCE] = "reference",
                                       NULL};
static const char *const splits[] = {
    [WS_UNSPLIT] = "none", [WS_SPLIT_SHOTS] = "shots", [WS_SPLIT_DOMAIN] = "domain", NULL};
static const char *const formats[] = {"npy", "segy", "su", NULL};
static const char *const truths[] = {"false", "true", NULL};

#define MEMBER(member, kind) .offset = offsetof(ws_user_settings, member), .type = WS_SETTING_##kind
#define SETTING(member, kind, acts_on) .name = #member, MEMBER(member, kind), .operations = (acts_on)

const ws_setting ws_all_settings[] = {
    {SETTING(backend, WORD, ALL), .effect = WS_OUTDATES_PLAN, .words = backends},
    {SETTING(threads, COUNT, ALL), .effect = WS_OUTDATES_PLAN, .most = 4096},
    {SETTING(device, COUNT, ALL), .effect = WS_OUTDATES_ENGINE, .initial = WS_UNSET, .most = 4096},
    {SETTING(schedule, TEXT, ALL), .effect = WS_OUTDATES_PLAN},
    {SETTING(shot, COUNT, ALL), .effect = WS_OUTDATES_PLAN, .initial = WS_UNSET, .most = INT_MAX},
    {SETTING(dt, SECONDS, ALL), .effect = WS_OUTDATES_PLAN},
    {SETTING(split, WORD, ALL), .effect = WS_OUTDATES_PLAN, .words = splits},
    {SETTING(out, TEXT, ALL)},
    {SETTING(keep, WORD, ALL), .words = truths, .initial = WS_UNSET},
    {SETTING(format, TEXT, RUN | BORN), .words = formats},
    {SETTING(pictures, WORD, ALL), .words = truths, .initial = true},
    {SETTING(picture_format, WORD, ALL), .words = ws_picture_formats},
    {SETTING(picture_size, TEXT, ALL)},
    {SETTING(resume, WORD, RUN | MIGRATE | INVERT), .words = truths},
    {SETTING(overwrite, WORD, ALL), .words = truths},
    {SETTING(save_state, WORD, RUN), .words = truths},
    {.name = "continue", MEMBER(continue_from, TEXT), .operations = RUN},
    {SETTING(script_runs, WORD, 0), .words = truths, .initial = true},
    {SETTING(by, TEXT, WITH_ADJOINT)},
    {SETTING(observed, TEXT, WITH_MISFIT)},
    {SETTING(scattered, WORD, MIGRATE), .words = truths},
    {SETTING(misfit, WORD, WITH_MISFIT), .words = ws_misfit_names, .initial = WS_UNSET},
    {SETTING(memory, BYTES, WITH_ADJOINT)},
    {SETTING(every, COUNT, WITH_ADJOINT), .least = 1, .most = 4096},
    {SETTING(compressed, WORD, WITH_ADJOINT), .words = truths},
    {SETTING(iterations, COUNT, MIGRATE | INVERT), .initial = WS_UNSET, .most = INT_MAX},
    {SETTING(batch, COUNT, INVERT), .initial = WS_UNSET, .most = INT_MAX},
    {0}};

_Static_assert(sizeof ws_all_settings / sizeof *ws_all_settings <= WS_MAX_SETTINGS, "`given` has room");

const ws_setting *ws_find_setting(const char *name, ws_error *error) {
    ws_spelling spelling = {.word = name};
    for (const ws_setting *setting = ws_all_settings; setting->name; setting++) {
        if (strcmp(name, setting->name) == 0) return setting;
        ws_spelling_offer(&spelling, setting->name);
    }
    ws_error_set(error, WS_BAD_INPUT, WS_NOWHERE, "there is no setting '%s'%s", name,
                 ws_spelling_suggestion(&spelling).text);
    return NULL;
}

static bool parse_bytes(const char *text, double *bytes) {
    static const char *const units[] = {"b", "k kb kib", "m mb mib", "g gb gib", "t tb tib"};
    size_t length = strlen(text);
    while (length > 0 && ws_is_letter(text[length - 1])) length--;
    ws_str unit = ws_str_of(text + length);
    if (!ws_parse_number(ws_str_trim((ws_str){text, length}), '.', bytes)) return false;
    if (!(*bytes > 0 && isfinite(*bytes))) return false;
    if (unit.length == 0) return *bytes >= 1e5; /* less is not meant as bytes */
    for (int power = 0; power < 5; power++)
        if (ws_str_among(unit, units[power])) {
            *bytes *= pow(unit.length == 3 ? 1024 : 1000, power);
            return true;
        }
    return false;
}

static bool parse(const ws_setting *setting, const char *text, double *number, ws_error *error) {
    const char *name = setting->name;
    if (!*text) return ws_input_error(error, WS_NOWHERE, "%s is empty; give it a value", name);
    if (setting->words)
        return (*number = ws_find_name(setting->words, text)) >= 0 ||
               ws_input_error(error, WS_NOWHERE, "%s must be %s, not '%s'", name,
                              ws_join_names(setting->words, "or").text, text);
    if (setting->offset == offsetof(ws_user_settings, picture_size))
        return ws_parse_picture_size(text, &(ws_picture_size){0}, error);
    if (setting->type == WS_SETTING_TEXT) return true;
    if (setting->type == WS_SETTING_BYTES)
        return parse_bytes(text, number) ||
               ws_input_error(error, WS_NOWHERE,
                              "%s must be a size with its unit, such as 200MB or 16GB, not '%s'", name, text);
    bool finite = !strchr(text, ',') && ws_parse_number(ws_str_of(text), '.', number) && isfinite(*number);
    if (setting->type == WS_SETTING_SECONDS)
        return (finite && *number > 0) ||
               ws_input_error(error, WS_NOWHERE, "%s must be a number of seconds above 0, not '%s'", name,
                              text);
    return (finite && *number == floor(*number) && *number >= setting->least && *number <= setting->most) ||
           ws_input_error(error, WS_NOWHERE, "%s must be a whole number from %d to %d, not '%s'", name,
                          setting->least, setting->most, text);
}

bool ws_change_setting(ws_user_settings *settings, const ws_setting *setting, const char *value,
                       ws_error *error) {
    double number = setting->initial;
    if (value && !parse(setting, value, &number, error)) return false;
    if (value) json_object_set_new_nocheck(settings->texts, value, json_null());
    const char *copy = value ? json_object_iter_key(json_object_iter_at(settings->texts, value)) : NULL;
    if (value && !copy) return ws_out_of_memory(error);
    settings->given[setting - ws_all_settings] = copy;
    void *member = (char *)settings + setting->offset;
    if (setting->type == WS_SETTING_TEXT)
        *(const char **)member = copy;
    else if (setting->type == WS_SETTING_WORD || setting->type == WS_SETTING_COUNT)
        *(int *)member = (int)number;
    else
        *(double *)member = number;
    return true;
}

ws_user_settings ws_default_settings(void) {
    ws_user_settings settings = {.texts = json_object()};
    for (const ws_setting *setting = ws_all_settings; setting->name; setting++)
        ws_change_setting(&settings, setting, NULL, NULL);
    return settings;
}

bool ws_check_settings(const ws_user_settings *settings, ws_operation_kind kind, ws_error *error) {
    bool runs = kind == WS_OPERATION_RUN;
    if (settings->continue_from && !runs)
        return ws_input_error(error, WS_NOWHERE, "only a run can continue from a saved state, and %s cannot",
                              ws_operation_names[kind]);
    if (!settings->out && (settings->resume || settings->continue_from || (runs && settings->save_state)))
        return ws_input_error(error, WS_NOWHERE, "resume, save_state and continue need a folder; set out");
    if (runs && settings->resume && ws_keeps_results(settings))
        return ws_input_error(
            error, WS_NOWHERE,
            "a resumed run skips shots, so its results are only in its folder; set keep to false");
    return true;
}

bool ws_plan_alike(const ws_user_settings *a, const ws_user_settings *b) {
    for (int k = 0; ws_all_settings[k].name; k++)
        if (ws_all_settings[k].effect != WS_OUTDATES_NOTHING && a->given[k] != b->given[k]) return false;
    return true;
}

bool ws_uses_ranks(const ws_user_settings *settings) {
    return settings->split != WS_UNSPLIT && ws_ranks_of(settings->communicator).count > 1;
}

bool ws_is_lead_rank(const ws_user_settings *settings) {
    return !ws_uses_ranks(settings) || ws_ranks_of(settings->communicator).rank == 0;
}

ws_settings ws_settings_for_plan(const ws_user_settings *settings, ws_observer observer) {
    ws_settings plan = {.backend = (ws_backend)settings->backend,
                        .threads = settings->threads,
                        .device = ws_setting_or(settings->device, WS_ANY_GPU),
                        .schedule = settings->schedule,
                        .observer = observer,
                        .split = (ws_split)settings->split,
                        .communicator = settings->communicator};
    if (ws_is_split(&plan)) ws_share_machine(&plan);
    return plan;
}

ws_picture_options ws_settings_for_pictures(const ws_user_settings *settings) {
    ws_picture_options options = {.format = (ws_picture_format)settings->picture_format};
    if (settings->picture_size) ws_parse_picture_size(settings->picture_size, &options.size, &(ws_error){0});
    return options;
}

ws_folder_options ws_settings_for_folder(const ws_user_settings *settings, ws_observer observer) {
    return (ws_folder_options){.path = settings->out,
                               .trace_format = settings->format,
                               .no_pictures = !settings->pictures,
                               .pictures = ws_settings_for_pictures(settings),
                               .resume = settings->resume,
                               .save_state = settings->save_state,
                               .continue_from = settings->continue_from,
                               .observer = observer};
}

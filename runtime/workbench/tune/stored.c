/* The tuning results that the cache holds: what each was for, their list, and forgetting them. */
#include "runtime/workbench/tune/tuner.h"

#include <stdlib.h>
#include <time.h>

enum { ID_LENGTH = 8 };

static ws_path full_path(const char *path) {
    ws_path full;
    return realpath(path, full.text) ? full : ws_path_format("%s", path);
}

void ws_store_winner(ws_tuning *t, const char *script) {
    const ws_candidate *winner = ws_winner_of(t), *usual = ws_default_of(t);
    const ws_scheme *scheme = &t->compilation->problem->scheme;
    ws_auto_text what = {0}, description = {0};
    for (int axis = 0; axis < WS_AXES; axis++)
        if (ws_axis_used(t->descriptor->dimensions, axis))
            ws_text_format(&what, "%d%s", scheme->grid.size[axis], axis == WS_FAST ? "" : " x ");
    ws_text_format(&what, " nodes at order %d%s, on %s (%s", scheme->order,
                   t->bench.checkpoints ? ", for gradients" : "", t->report->device, t->report->backend);
    if (!t->gpu)
        ws_text_format(&what, ", %d thread%s", t->report->threads, t->report->threads == 1 ? "" : "s");
    ws_text_add(&what, ")");
    json_t *about = json_pack(
        "{so so so so sI}", "script", ws_json_string(script ? full_path(script).text : NULL), "problem",
        ws_json_string(ws_text_string(&what)), "rate", ws_json_number(winner->rate), "gain",
        ws_json_number(usual ? ws_gain_over(winner, usual).share : NAN), "time", (json_int_t)time(NULL));
    if (ws_json_print(about, &description, &(ws_error){0}) &&
        ws_remember_schedule(t->plan, &winner->schedule, ws_text_string(&description), &t->kept_in))
        return;
    t->kept_in = (ws_path){""};
    ws_warn(ws_observer_of_plan(t->plan), WS_NOWHERE,
            "the cache cannot be written, so the result is not remembered; pass it as --schedule, or set "
            "WAVESMITH_CACHE");
}

static ws_caption id_of(const ws_cache_key *key) {
    return ws_caption_format("%.*s", ID_LENGTH, strchr(key->name, '-') + 1);
}

/* NULL for an entry of the first format, or one that is damaged. */
static json_t *read_entry(const ws_cache_key *key, ws_path *schedule) {
    ws_auto_text description = {0};
    *schedule = (ws_path){"not readable by this version"};
    return ws_read_tuning(key, schedule, &description) ? json_loads(ws_text_string(&description), 0, NULL)
                                                       : NULL;
}

static void list_entry(const ws_cache_key *key, ws_text *list) {
    ws_path schedule;
    json_auto_t *about = read_entry(key, &schedule);
    const char *script = ws_json_get_string(about, "script");
    ws_text_format(list, "%s  %s\n", id_of(key).text,
                   !about    ? "(no description was stored)"
                   : *script ? script
                             : "(no script)");
    if (about) {
        char date[32] = "";
        time_t when = (time_t)json_integer_value(json_object_get(about, "time"));
        struct tm parts;
        if (gmtime_r(&when, &parts)) strftime(date, sizeof date, "%Y-%m-%d", &parts);
        ws_text_format(list, "%*s  %s\n%*s  %s GPts/s on %s, %+.0f%% on the default\n", ID_LENGTH, "",
                       ws_json_get_string(about, "problem"), ID_LENGTH, "",
                       ws_digits(ws_json_get_number(about, "rate") / 1e9, 3).text, date,
                       100 * ws_json_get_number(about, "gain"));
    }
    ws_text_format(list, "%*s  %s\n", ID_LENGTH, "", schedule.text);
}

void ws_list_tunings(ws_text *list) {
    ws_cache_key *keys;
    ws_path folder;
    int count = ws_cache_list("tuned", &keys, &folder);
    for (int k = 0; k < count; k++) list_entry(&keys[k], list);
    ws_text_format(list, "%d tuning result%s in %s\n", count, count == 1 ? "" : "s",
                   *folder.text ? folder.text : "no cache");
    free(keys);
}

bool ws_forget_tunings(const char *which, ws_text *report, ws_error *error) {
    ws_cache_key *keys;
    ws_path folder, script = full_path(which), schedule;
    int count = ws_cache_list("tuned", &keys, &folder), forgotten = 0;
    bool all = strcmp(which, "all") == 0, ok = true;
    for (int k = 0; ok && k < count; k++) {
        json_auto_t *about = read_entry(&keys[k], &schedule);
        bool is_of_script = *which && strcmp(ws_json_get_string(about, "script"), script.text) == 0;
        if (!all && !is_of_script && strcmp(id_of(&keys[k]).text, which) != 0) continue;
        ok = ws_cache_remove(&keys[k]) ||
             ws_runtime_error(error, "%s/%s: cannot delete it", folder.text, keys[k].name);
        forgotten++;
    }
    free(keys);
    ws_text_format(report, "Forgot %d tuning result%s\n", forgotten, forgotten == 1 ? "" : "s");
    return ok &&
           (all || forgotten ||
            ws_input_error(
                error, WS_NOWHERE,
                "no tuning result has the identifier or the script '%s'; wavesmith tune --list shows them",
                which));
}

/* What a task is to do, from the settings and the script. */
#include "dsl/api/spelling.h"
#include "dsl/api/study/task.h"
#include "runtime/system/text/words.h"

#include <math.h>
#include <string.h>

enum { DEFAULT_ITERATIONS = 10 };

static bool find_unknown(ws_task *task, ws_str word, const char *user, int *unknown, ws_error *error) {
    ws_spelling spelling = {.word = ws_arena_format(&task->arena, "%.*s", (int)word.length, word.start)};
    for (*unknown = 0; *unknown < WS_UNKNOWN_COUNT; ++*unknown) {
        ws_path name = ws_unknown_name(&task->job->equations, *unknown);
        if (!name.text[0]) continue;
        if (strcmp(name.text, spelling.word) == 0) return true;
        ws_spelling_offer(&spelling, ws_arena_format(&task->arena, "%s", name.text));
    }
    return ws_input_error(error, WS_NOWHERE,
                          "%s names '%s', which is no material, initial_FIELD or wavelets%s", user,
                          spelling.word, ws_spelling_suggestion(&spelling).text);
}

static bool read_unknowns(ws_task *task, ws_error *error) {
    const char *list = task->choices->values[WS_SET_BY];
    bool searches = task->kind >= WS_TASK_MIGRATE, bounded = searches && task->study->bounds_count > 0;
    for (int k = 0; !list && k < (bounded ? task->study->bounds_count : task->job->equations.material_count);
         k++)
        task->by.has[bounded ? task->study->bounds[k].material : k] = true;
    if (!list && task->job->equations.material_count == 0 && task->kind != WS_TASK_BORN)
        return ws_input_error(error, task->job->problem.place, "the equations have no materials%s",
                              searches ? " to search for" : "; set by to initial_FIELD or wavelets");
    for (const char *word = list; word; word = strchr(word, ',') ? strchr(word, ',') + 1 : NULL) {
        int unknown;
        if (!find_unknown(task, ws_str_trim((ws_str){word, strcspn(word, ",")}), "by", &unknown, error))
            return false;
        if (searches && unknown >= WS_FIRST_INITIAL)
            return ws_input_error(error, WS_NOWHERE, "%s finds only materials; take the others out of by",
                                  ws_task_names[task->kind]);
        task->by.has[unknown] = true;
    }
    return true;
}

static bool read_memory(const char *text, double *bytes, ws_error *error) {
    static const char *const units[] = {"b", "k kb kib", "m mb mib", "g gb gib", "t tb tib"};
    size_t length = strlen(text);
    while (length > 0 && ws_is_letter(text[length - 1])) length--;
    ws_str unit = ws_str_of(text + length);
    bool ok =
        ws_parse_number(ws_str_trim((ws_str){text, length}), '.', bytes) && *bytes > 0 && isfinite(*bytes);
    if (ok && unit.length == 0 && *bytes >= 1e5) return true; /* less is not meant as bytes */
    for (int power = 0; ok && power < 5; power++)
        if (ws_str_among(unit, units[power])) {
            *bytes *= pow(unit.length == 3 ? 1024 : 1000, power);
            return true;
        }
    return ws_input_error(error, WS_NOWHERE,
                          "memory must be a size with its unit, such as 200MB or 16GB, not '%s'", text);
}

bool ws_request_options(ws_task *task, ws_error *error) {
    const char *memory = task->choices->values[WS_SET_MEMORY];
    task->options.every = ws_chosen(task->choices, WS_SET_EVERY, 1);
    task->options.compressed = ws_chosen(task->choices, WS_SET_COMPRESSED, false);
    task->options.traces_only = task->job->problem.record_count > 0 && task->job->problem.final_count > 0;
    if (task->options.every == 0) return ws_input_error(error, WS_NOWHERE, "every must be 1 or more");
    if (ws_chosen(task->choices, WS_SET_RESUME, false) && !task->choices->values[WS_SET_OUT])
        return ws_input_error(error, WS_NOWHERE, "resume needs a folder; set out");
    return read_unknowns(task, error) && (!memory || read_memory(memory, &task->options.memory, error));
}

bool ws_request_portion(ws_task *task, ws_error *error) {
    ws_settings settings = ws_choices_for_plan(task->choices, task->observer);
    bool ok = ws_apportion_derivatives(&task->job->problem, &task->by, &task->options,
                                       task->kind != WS_TASK_BORN, &settings, &task->portion, error);
    task->split = settings.split;
    return ok;
}

/* One of another shape is left for the check of the changes. */
static ws_array held_part(const ws_portion *portion, const ws_array *values) {
    bool fits = values->rank == portion->grid.rank &&
                memcmp(values->shape, portion->grid.shape, (size_t)values->rank * sizeof(size_t)) == 0;
    return fits ? ws_planes_of(portion, values, 0, portion->held) : *values;
}

bool ws_request_changes(ws_task *task, ws_error *error) {
    const ws_study *study = task->study;
    for (ws_bound_array *bound = task->w->changes; bound; bound = bound->next) {
        int unknown;
        if (!find_unknown(task, ws_str_of(bound->name), "a change", &unknown, error)) return false;
        ws_array values;
        if (!ws_read_bound(task->w, bound, &values, error)) return false;
        task->changes.of[unknown] = unknown == WS_WAVELETS ? values : held_part(&task->portion, &values);
    }
    for (int unknown = 0; unknown < WS_WAVELETS; unknown++)
        if (study->changed.has[unknown] &&
            !ws_fetch_input(&task->portion, &study->changes[unknown], &task->changes.of[unknown], error))
            return false;
    if (study->wavelet_change.data) task->changes.of[WS_WAVELETS] = study->wavelet_change;
    return true;
}

bool ws_request_observed(ws_task *task, ws_error *error) {
    const char *folder = task->choices->values[WS_SET_OBSERVED], *out = task->choices->values[WS_SET_OUT];
    ws_problem *problem = &task->job->problem;
    if (task->study->observed)
        task->observed =
            ws_borrow_observed(problem, task->study->observed, task->study->observed_interval, error);
    else if (!folder)
        return ws_input_error(error, WS_NOWHERE,
                              "%s needs observed data; name a folder as run writes it, with --observed DIR",
                              ws_task_names[task->kind]);
    else if (out && ws_same_file(folder, out))
        return ws_input_error(
            error, WS_IN_FILE(folder),
            "the results would replace the observed data; choose another folder with --out");
    else
        task->observed = ws_open_observed(problem, folder, error);
    if (!task->observed) return false;
    /* Otherwise the samples would follow the stable step, which differs from model to model. */
    if (problem->time.dt == 0 && problem->time.sample == 0 && problem->equations->form != WS_FORM_NEXT)
        *(problem->time.by_steps ? &problem->time.dt : &problem->time.sample) =
            ws_observed_interval(task->observed);
    return true;
}

/* Where the equations give no units, the data's own sizes tell. */
static bool differ_in_unit(const ws_task *task, int other) {
    const ws_problem *problem = &task->job->problem;
    const char *a = ws_quantity_unit(problem->equations, problem->record[0]),
               *b = ws_quantity_unit(problem->equations, problem->record[other]);
    if (a && b) return strcmp(a, b) != 0;
    double sizes[2] = {0};
    for (int k = 0; k < 2; k++) {
        ws_array traces = {0};
        ws_error ignored; /* the misfit will meet the same fault */
        if (ws_read_observed(task->observed, k * other, 0, &traces, &ignored))
            sizes[k] = ws_largest_size(&traces);
        ws_array_free(&traces);
    }
    return fmin(sizes[0], sizes[1]) > 0 && fmax(sizes[0], sizes[1]) > 1e3 * fmin(sizes[0], sizes[1]);
}

static void warn_of_mixed_units(const ws_task *task) {
    const ws_problem *problem = &task->job->problem;
    for (int k = 1; k < problem->record_count; k++) {
        if (!differ_in_unit(task, k)) continue;
        const char *a = ws_quantity_name(problem->equations, problem->record[0]),
                   *b = ws_quantity_name(problem->equations, problem->record[k]);
        ws_error message;
        ws_error_set(
            &message, WS_OK, problem->place,
            "the misfit adds %s and %s, which have different units, so one of them will swamp the other; "
            "give weights = { %s = ..., %s = ... }",
            a, b, a, b);
        task->observer.warning(task->observer.context, message.message);
        return;
    }
}

bool ws_request_misfit(ws_task *task, ws_error *error) {
    const ws_report *report = ws_plan_report(ws_plan_of_derivatives(task->optimiser.derivatives));
    ws_misfit *misfit = &task->optimiser.misfit;
    *misfit = task->study->misfit;
    misfit->observed = task->observed;
    misfit->kind = (ws_misfit_kind)ws_chosen(task->choices, WS_SET_MISFIT, (int)misfit->kind);
    misfit->scattered = ws_chosen(task->choices, WS_SET_SCATTERED, false);
    misfit->threads = report->threads;
    if (misfit->scattered && (misfit->kind != WS_L2 || task->kind != WS_TASK_MIGRATE))
        return ws_input_error(error, WS_NOWHERE, "scattered data can only be migrated, with the misfit l2");
    if (!ws_check_observed(task->observed, report, &task->observer, error)) return false;
    if (misfit->kind == WS_L2 && !task->study->weighted) warn_of_mixed_units(task);
    return true;
}

bool ws_request_optimiser(ws_task *task, ws_error *error) {
    const ws_study *study = task->study;
    ws_optimiser *optimiser = &task->optimiser;
    ws_bounds bounds[WS_MAX_MATERIALS];
    int count = 0;
    for (int m = 0; m < WS_MAX_MATERIALS; m++) {
        if (!task->by.has[m]) continue;
        bounds[count] = (ws_bounds){.material = m};
        for (int k = 0; k < study->bounds_count; k++)
            if (study->bounds[k].material == m) bounds[count] = study->bounds[k];
        count++;
    }
    /* The first of the script's stages holds what it says outside them, which is all that a migration takes.
     */
    bool staged = task->kind == WS_TASK_INVERT && study->band_count > 1;
    optimiser->band_count = staged ? study->band_count - 1 : 1;
    ws_band *bands = WS_NEW(&task->arena, ws_band, optimiser->band_count);
    if (!bands) return ws_out_of_memory(error);
    for (int k = 0; k < optimiser->band_count; k++) {
        bands[k] = study->bands[k + staged];
        if (bands[k].iterations < 0)
            bands[k].iterations = task->kind == WS_TASK_INVERT ? DEFAULT_ITERATIONS : 0;
        bands[k].iterations = ws_chosen(task->choices, WS_SET_ITERATIONS, bands[k].iterations);
    }
    optimiser->bands = bands;
    optimiser->minibatch = ws_chosen(task->choices, WS_SET_BATCH, study->minibatch);
    optimiser->resume = ws_chosen(task->choices, WS_SET_RESUME, false);
    optimiser->history = (ws_history){.folder = task->choices->values[WS_SET_OUT],
                                      .observer = task->observer,
                                      .read_only = !ws_choices_lead(task->choices)};
    optimiser->history.identity = 2 * (uint64_t)task->options.every + task->options.compressed;
    return (optimiser->params = ws_open_parameterisation(&task->job->problem, &task->portion, bounds, count,
                                                         &study->mask, error)) != NULL;
}

/* What an operation is to do, from the settings and the script. */
#include "dsl/api/operations/operation.h"
#include "runtime/system/text/spelling.h"
#include "runtime/system/text/words.h"

#include <math.h>
#include <string.h>

enum { DEFAULT_ITERATIONS = 10 };

static bool find_unknown(ws_operation *operation, ws_str word, const char *user, int *unknown,
                         ws_error *error) {
    ws_spelling spelling = {.word = ws_arena_format(&operation->arena, "%.*s", (int)word.length, word.start)};
    for (*unknown = 0; *unknown < WS_UNKNOWN_COUNT; ++*unknown) {
        ws_path name = ws_unknown_name(operation->context->problem.equations, *unknown);
        if (!name.text[0]) continue;
        if (strcmp(name.text, spelling.word) == 0) return true;
        ws_spelling_offer(&spelling, ws_arena_format(&operation->arena, "%s", name.text));
    }
    return ws_input_error(error, WS_NOWHERE,
                          "%s names '%s', which is no material, initial_FIELD or wavelets%s", user,
                          spelling.word, ws_spelling_suggestion(&spelling).text);
}

static bool read_unknowns(ws_operation *operation, ws_error *error) {
    const ws_problem *problem = &operation->context->problem;
    const ws_operation_keys *keys = operation->keys;
    const char *list = operation->settings->by;
    bool optimises = operation->kind >= WS_OPERATION_MIGRATE, bounded = optimises && keys->bounds_count > 0;
    operation->keys->by_state = false;
    for (int k = 0; !list && k < (bounded ? keys->bounds_count : problem->equations->material_count); k++)
        operation->options.by.has[bounded ? keys->bounds[k].material : k] = true;
    if (!list && problem->equations->material_count == 0 && operation->kind != WS_OPERATION_BORN)
        return ws_input_error(error, problem->place, "the equations have no materials%s",
                              optimises ? " to fit" : "; set by to initial_FIELD or wavelets");
    for (const char *word = list; word; word = strchr(word, ',') ? strchr(word, ',') + 1 : NULL) {
        ws_str name = ws_str_trim((ws_str){word, strcspn(word, ",")});
        int unknown;
        if (operation->context->segment.end && name.length == strlen(WS_BOUND_STATE) &&
            strncmp(name.start, WS_BOUND_STATE, name.length) == 0) {
            operation->keys->by_state = true;
            continue;
        }
        if (!find_unknown(operation, name, "by", &unknown, error)) return false;
        if (optimises && unknown >= WS_FIRST_INITIAL)
            return ws_input_error(error, WS_NOWHERE, "%s finds only materials; take the others out of by",
                                  ws_operation_names[operation->kind]);
        operation->options.by.has[unknown] = true;
    }
    return true;
}

bool ws_request_options(ws_operation *operation, ws_error *error) {
    operation->options.memory = operation->settings->memory;
    operation->options.every = operation->settings->every;
    operation->options.iterates = operation->kind >= WS_OPERATION_MIGRATE;
    operation->options.compressed = operation->settings->compressed;
    operation->options.traces_only =
        operation->context->problem.record_count > 0 && operation->context->problem.final_count > 0;
    return ws_check_settings(operation->settings, operation->kind, error) && read_unknowns(operation, error);
}

bool ws_request_portion(ws_operation *operation, ws_error *error) {
    ws_settings settings = ws_settings_for_plan(operation->settings, operation->observer);
    if (operation->kind != WS_OPERATION_BORN) settings.gradient = &operation->options;
    bool ok = ws_apportion(&operation->context->problem, &settings, &operation->portion, error);
    operation->split = settings.split;
    return ok;
}

/* One of another shape is left for the check of the changes. */
static ws_array held_part(const ws_portion *portion, const ws_array *values) {
    bool fits = values->rank == portion->grid.rank &&
                memcmp(values->shape, portion->grid.shape, (size_t)values->rank * sizeof(size_t)) == 0;
    return fits ? ws_planes_of(portion, values, 0, portion->held) : *values;
}

bool ws_request_bound_changes(ws_operation *operation, ws_error *error) {
    for (ws_bound_array *bound = operation->w->changes; bound; bound = bound->next) {
        int unknown;
        if (operation->context->segment.end && strcmp(bound->name, WS_BOUND_STATE) == 0) continue;
        if (!find_unknown(operation, ws_str_of(bound->name), "a change", &unknown, error)) return false;
        ws_array values;
        if (!ws_read_bound(operation->w, bound, &values, error)) return false;
        operation->changes.of[unknown] =
            unknown == WS_WAVELETS ? values : held_part(&operation->portion, &values);
    }
    return true;
}

bool ws_request_changes(ws_operation *operation, ws_error *error) {
    const ws_operation_keys *keys = operation->keys;
    if (!ws_request_bound_changes(operation, error)) return false;
    for (int unknown = 0; unknown < WS_WAVELETS; unknown++)
        if (keys->changed.has[unknown] && !ws_fetch_input(&operation->portion, &keys->changes[unknown],
                                                          &operation->changes.of[unknown], error))
            return false;
    if (keys->wavelet_change.data) operation->changes.of[WS_WAVELETS] = keys->wavelet_change;
    return true;
}

/* A quantity that has none takes another's traces, with a weight of 0. */
static bool borrow_bound_traces(ws_operation *operation, ws_error *error) {
    const ws_problem *problem = &operation->context->problem;
    int count = problem->record_count;
    const char **names = WS_NEW(&operation->arena, const char *, count + 4);
    ws_array *traces = WS_NEW(&operation->arena, ws_array, count + 3), values;
    double *weights = WS_NEW(&operation->arena, double, count);
    if (operation->arena.failed) return ws_out_of_memory(error);
    for (int k = 0; k < count; k++) names[k] = ws_quantity_name(problem->equations, problem->record[k]);
    names[count] = "sources";
    names[count + 1] = "receivers";
    names[count + 2] = "time.sample";
    for (ws_bound_array *bound = operation->w->observed; bound; bound = bound->next) {
        int which = ws_find_name(names, bound->name);
        if (which < 0)
            return ws_input_error(error, WS_NOWHERE,
                                  "%s is observed, but the simulation does not record it; %s", bound->name,
                                  ws_suggest(bound->name, names).text);
        if (!ws_read_bound(operation->w, bound, &values, error)) return false;
        for (int k = 0; which < count && k < count; k++)
            if (!traces[k].data) traces[k] = values;
        traces[which] = values;
        if (which < count) weights[which] = operation->keys->weights[which];
    }
    if (count == 0 || !traces[0].data)
        return ws_input_error(error, WS_NOWHERE, "the observed data hold no traces");
    const ws_array *sample = &traces[count + 2];
    double interval = sample->data ? ws_array_get(sample, 0) : 0;
    if (sample->data && !(ws_array_count(sample) == 1 && interval > 0 && isfinite(interval)))
        return ws_input_error(error, WS_NOWHERE, "the observed time.sample must be one positive number");
    operation->optimiser.misfit.weights = weights;
    operation->observed = ws_borrow_observed(problem, traces, traces + count, interval, error);
    return operation->observed;
}

bool ws_request_observed(ws_operation *operation, ws_error *error) {
    const char *folder = operation->settings->observed, *out = operation->settings->out;
    ws_problem *problem = &operation->context->problem;
    if (operation->keys->observed)
        operation->observed = ws_borrow_observed(problem, operation->keys->observed,
                                                 operation->keys->observed + problem->record_count,
                                                 operation->keys->observed_interval, error);
    else if (operation->w->observed)
        borrow_bound_traces(operation, error);
    else if (!folder)
        return ws_input_error(
            error, WS_NOWHERE,
            "%s needs observed data; give --observed FILE, or --observed DIR for a folder as run writes it",
            ws_operation_names[operation->kind]);
    else if (out && ws_same_file(folder, out))
        return ws_input_error(
            error, WS_IN_FILE(folder),
            "the results would replace the observed data; choose another folder with --out");
    else
        operation->observed = ws_open_observed(problem, folder, error);
    if (!operation->observed) return false;
    bool is_planned = operation->context->plan && operation->kind == WS_OPERATION_GRADIENT;
    if (is_planned || !ws_samples_follow_model(problem)) return true;
    *(problem->time.by_steps ? &problem->time.dt : &problem->time.sample) =
        ws_observed_interval(operation->observed);
    return ws_use_bound_survey(operation->w, operation->context, error);
}

/* Where the equations give no units, the data's own sizes tell. */
static bool differ_in_unit(const ws_operation *operation, int other) {
    const ws_problem *problem = &operation->context->problem;
    const char *a = ws_quantity_unit(problem->equations, problem->record[0]),
               *b = ws_quantity_unit(problem->equations, problem->record[other]);
    if (a && b) return strcmp(a, b) != 0;
    double sizes[] = {ws_observed_peak(operation->observed, 0), ws_observed_peak(operation->observed, other)};
    return fmin(sizes[0], sizes[1]) > 0 && fmax(sizes[0], sizes[1]) > 1e3 * fmin(sizes[0], sizes[1]);
}

static void warn_of_mixed_units(const ws_operation *operation) {
    const ws_problem *problem = &operation->context->problem;
    const double *weights = operation->optimiser.misfit.weights;
    for (int k = 1; k < problem->record_count; k++) {
        if (weights[0] == 0 || weights[k] == 0 || !differ_in_unit(operation, k)) continue;
        const char *a = ws_quantity_name(problem->equations, problem->record[0]),
                   *b = ws_quantity_name(problem->equations, problem->record[k]);
        ws_warn(&operation->observer, problem->place,
                "the misfit adds %s and %s, which have different units, so one of them will swamp the other; "
                "give weights = { %s = ..., %s = ... }",
                a, b, a, b);
        return;
    }
}

static ws_misfit_method method_of(const ws_operation *operation, const ws_frequency_stage *band) {
    ws_misfit_method method = band->method;
    if (!band->has_own_misfit)
        method.kind = (ws_misfit_kind)ws_setting_or(operation->settings->misfit, (int)method.kind);
    return method;
}

bool ws_request_misfit(ws_operation *operation, ws_error *error) {
    ws_optimiser *optimiser = &operation->optimiser;
    ws_misfit *misfit = &optimiser->misfit;
    *misfit = (ws_misfit){&operation->context->problem,
                          ws_reverse_plan(optimiser->derivatives),
                          operation->observed,
                          misfit->weights ? misfit->weights : operation->keys->weights,
                          method_of(operation, operation->keys->bands),
                          operation->settings->scattered};
    misfit->method.low_pass = 0;
    if (operation->kind == WS_OPERATION_HESSIAN) {
        misfit->method = (ws_misfit_method){.process = misfit->method.process};
        return ws_check_method(misfit, &misfit->method, error) &&
               ws_check_quadratic(misfit, "a Hessian", error);
    }
    if (misfit->scattered && (misfit->method.kind != WS_L2 || operation->kind != WS_OPERATION_MIGRATE))
        return ws_input_error(error, WS_NOWHERE, "scattered data can only be migrated, with the misfit l2");
    if ((misfit->scattered && !ws_check_quadratic(misfit, "a migration of scattered data", error)) ||
        !ws_check_method(misfit, &misfit->method, error) ||
        !ws_check_observed(operation->observed, ws_plan_report(misfit->plan), &operation->observer, error))
        return false;
    for (int k = 0; operation->kind == WS_OPERATION_INVERT && k < optimiser->band_count; k++)
        if (!ws_check_method(misfit, &optimiser->bands[k].method, error)) return false;
    bool keeps_units = (misfit->method.kind == WS_L2 || misfit->method.kind == WS_ENVELOPE) &&
                       !ws_process_has(misfit->method.process, WS_NORMALISE);
    if (keeps_units && !operation->keys->weighted) warn_of_mixed_units(operation);
    return true;
}

bool ws_request_optimiser(ws_operation *operation, ws_error *error) {
    const ws_operation_keys *keys = operation->keys;
    ws_optimiser *optimiser = &operation->optimiser;
    ws_bounds bounds[WS_MAX_MATERIALS];
    int count = 0;
    for (int m = 0; m < WS_MAX_MATERIALS; m++) {
        if (!operation->options.by.has[m]) continue;
        bounds[count] = (ws_bounds){.material = m};
        for (int k = 0; k < keys->bounds_count; k++)
            if (keys->bounds[k].material == m) bounds[count] = keys->bounds[k];
        count++;
    }
    /* Band 0 holds the keys outside `stages`, and is the only one of a migration. */
    bool staged = operation->kind == WS_OPERATION_INVERT && keys->band_count > 1;
    optimiser->band_count = staged ? keys->band_count - 1 : 1;
    ws_frequency_stage *bands = WS_NEW(&operation->arena, ws_frequency_stage, optimiser->band_count);
    if (!bands) return ws_out_of_memory(error);
    for (int k = 0; k < optimiser->band_count; k++) {
        bands[k] = keys->bands[k + staged];
        bands[k].method = method_of(operation, &bands[k]);
        if (bands[k].iterations < 0)
            bands[k].iterations = operation->kind == WS_OPERATION_INVERT ? DEFAULT_ITERATIONS : 0;
        bands[k].iterations = ws_setting_or(operation->settings->iterations, bands[k].iterations);
    }
    optimiser->bands = bands;
    optimiser->minibatch = ws_setting_or(operation->settings->batch, keys->minibatch);
    optimiser->illumination = keys->illumination;
    optimiser->draws = operation->settings->pictures;
    optimiser->pictures = ws_settings_for_pictures(operation->settings);
    optimiser->resume = operation->settings->resume;
    optimiser->history = (ws_history){.folder = operation->settings->out,
                                      .observer = operation->observer,
                                      .read_only = !ws_is_lead_rank(operation->settings)};
    optimiser->history.identity = 2 * (uint64_t)ws_max(operation->options.every, 1) +
                                  operation->options.compressed + ((uint64_t)keys->illumination << 40);
    return (optimiser->params = ws_open_parameterisation(&operation->context->problem, &operation->portion,
                                                         bounds, count, &keys->mask, error)) != NULL;
}

/* Reads what derivatives and inversions take from a problem's keys, and from those of a script's call. */
#include "dsl/api/operations/keys.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#define METHOD_KEYS "misfit", "process", "estimate_wavelets"
#define BAND_KEYS METHOD_KEYS, "iterations", "smoothing", "spacing", "low_pass", "total_variation"
#define INVERSION_KEYS "bounds", "mask", "stages", "batch", "illumination", BAND_KEYS

const char *const *const ws_call_keys[] = {
    [WS_OPERATION_RUN] = (const char *const[]){NULL},
    [WS_OPERATION_GRADIENT] = WS_NAMES("observed", "weights", METHOD_KEYS, "loss"),
    [WS_OPERATION_BORN] = WS_NAMES("change"),
    [WS_OPERATION_HESSIAN] = WS_NAMES("change", "weights", "process"),
    [WS_OPERATION_MIGRATE] = WS_NAMES("observed", "weights", METHOD_KEYS, "mask", "illumination",
                                      "iterations", "smoothing", "spacing"),
    [WS_OPERATION_INVERT] = WS_NAMES("observed", "weights", INVERSION_KEYS)};

/* The call's value, or else that of the other table. */
static ws_given first_of(ws_given call, ws_given table, const char *key) {
    return ws_has(ws_at(call, key)) ? ws_at(call, key) : ws_at(table, key);
}

/* A misfit or a loss that is a function. */
typedef struct {
    const ws_problem *problem;
    ws_given given;
} script_function;

/* Adds the table `about` to the arguments, and gives the derivative that the function returns after its
 * value. */
static ws_given call_function(const script_function *own, ws_value *arguments, const char *quantity, int shot,
                              double sample, double *value, ws_error *error) {
    ws_value *about = wavesmith_put_table(arguments, NULL);
    ws_put_value(about, "shot", (ws_value){WS_VALUE_NUMBER, .is_integer = true, .number = shot + 1});
    if (quantity) wavesmith_put_text(about, "name", quantity);
    wavesmith_put_number(about, "sample", sample);
    ws_given given = own->given;
    given.error = error;
    error->status = WS_OK;
    ws_value *results = about ? ws_new_table(about->tree) : NULL;
    if (!results || results->tree->arena.failed) {
        (void)ws_out_of_memory(error);
        return given;
    }
    const ws_function *function = given.value->function;
    if (!function->call(function, arguments, results, error)) return given;
    if (results->count < 2 || results->items[0]->kind != WS_VALUE_NUMBER ||
        !isfinite(results->items[0]->number)) {
        ws_reject(given, "must return a finite number and its derivative");
        return given;
    }
    *value = results->items[0]->number;
    return ws_given_of(results->items[1],
                       quantity ? "the derivative that misfit returns" : "the loss's derivative", error);
}

static void take_derivative(ws_given given, ws_array *derivative) {
    if (!ws_is_ok(given) || !ws_has(given) || ws_array_count(derivative) == 0) return;
    ws_array array = ws_as_array(given, given.value->tree);
    bool fits = ws_is_ok(given) && array.rank == derivative->rank &&
                memcmp(array.shape, derivative->shape, (size_t)array.rank * sizeof *array.shape) == 0;
    for (size_t k = 0, count = ws_array_count(derivative); fits && k < count; k++) {
        ws_array_set(derivative, k, ws_array_get(&array, k));
        fits = isfinite(ws_array_get(&array, k));
    }
    if (!fits)
        ws_reject(given, "must be an array or nested lists of %s finite numbers",
                  ws_shape_name(derivative->rank, derivative->shape).text);
}

static bool call_misfit(void *data, const ws_gather_pair *pair, int shot, int which, double *value) {
    const script_function *own = data;
    const ws_gather_layout *gather = &pair->gather;
    ws_error *error = gather->error;
    ws_tree scratch = {.place = own->given.place};
    ws_value *arguments = ws_new_table(&scratch);
    ws_array values = {2, {gather->traces, gather->samples}, WS_FLOAT64, .data = pair->modelled};
    ws_put_array(arguments, NULL, values);
    values.data = pair->observed;
    ws_put_array(arguments, NULL, values);
    values.data = pair->derivative;
    const char *name = ws_quantity_name(own->problem->equations, own->problem->record[which]);
    take_derivative(call_function(own, arguments, name, shot, gather->sample, value, error), &values);
    ws_free_tree(&scratch);
    return error->status == WS_OK;
}

static bool call_loss(void *data, const ws_shot_results *results, double *value, ws_error *error) {
    const script_function *own = data;
    const ws_problem *problem = own->problem;
    int traces = problem->record_count, count = traces + problem->final_count;
    ws_tree scratch = {.place = own->given.place};
    ws_value *arguments = ws_new_table(&scratch), *arrays = wavesmith_put_table(arguments, NULL);
    const char *names[2 * WS_MAX_FIELDS + WS_MAX_OBSERVABLES + 1] = {0};
    for (int k = 0; k < count; k++) {
        names[k] = ws_loss_term_name(problem, k, &scratch.arena);
        ws_put_array(arrays, names[k],
                     ws_array_borrow(k < traces ? &results->traces[k] : &results->finals[k - traces]));
    }
    ws_given by_name = call_function(own, arguments, NULL, results->shot, results->sample, value, error);
    bool is_table = ws_as_table(by_name, names, "result");
    for (int k = 0; is_table && k < count; k++)
        take_derivative(ws_at(by_name, names[k]),
                        k < traces ? &results->by_traces[k] : &results->by_finals[k - traces]);
    ws_free_tree(&scratch);
    return error->status == WS_OK;
}

const char *ws_loss_term_name(const ws_problem *problem, int index, ws_arena *arena) {
    if (index < problem->record_count) return ws_quantity_name(problem->equations, problem->record[index]);
    return ws_arena_format(arena, "final_%s",
                           problem->equations->fields[problem->final[index - problem->record_count]].name);
}

static script_function *read_function(ws_context *context, ws_given given) {
    if (given.kind != WS_VALUE_FUNCTION || !given.value->function->call)
        ws_expected(given, "a function that gives a value and its derivative");
    script_function *own = WS_NEW_FOR(given, &context->storage, script_function, 1);
    if (own) *own = (script_function){&context->problem, given};
    return own;
}

static void read_observed(ws_context *context, ws_given given, const char *const *recorded) {
    ws_operation_keys *keys = context->keys;
    int count = context->problem.record_count;
    if (given.kind != WS_VALUE_TABLE) ws_expected(given, "a file, a folder, or the results of a run");
    ws_array *arrays = WS_NEW_FOR(given, &context->storage, ws_array, count + 2);
    for (int k = 0; ws_is_ok(given) && k < count + 2; k++) {
        ws_given array = ws_at(given, k < count ? recorded[k] : k == count ? "sources" : "receivers");
        if (ws_has(array))
            arrays[k] = ws_as_array(array, &context->storage);
        else if (k < count)
            ws_reject(given, "has no traces of %s, which the simulation records", recorded[k]);
    }
    keys->observed = arrays;
    keys->observed_interval = ws_as_positive(ws_at(ws_at(given, "report"), "sample"));
}

static void read_misfit(ws_context *context, ws_given own, ws_given call) {
    ws_operation_keys *keys = context->keys;
    ws_given loss = first_of(call, own, "loss"), weights = first_of(call, own, "weights");
    if (ws_has(loss))
        keys->loss = (ws_objective){.evaluate = call_loss, .context = read_function(context, loss)};
    /* A call that says anything of a misfit means the misfit. */
    for (const char *const *name = WS_NAMES("observed", "weights", METHOD_KEYS); *name; name++) {
        if (!ws_has(ws_at(call, *name))) continue;
        if (ws_has(ws_at(call, "loss")))
            ws_reject(ws_at(call, *name), "has no use beside a loss; give one or the other");
        keys->loss = (ws_objective){0};
    }

    const char *recorded[WS_MAX_FIELDS + WS_MAX_OBSERVABLES + 1] = {0};
    double *values = WS_NEW_FOR(own, &context->storage, double, context->problem.record_count);
    for (int k = 0; values && k < context->problem.record_count; k++) {
        recorded[k] = ws_quantity_name(context->problem.equations, context->problem.record[k]);
        ws_given weight = ws_at(weights, recorded[k]);
        values[k] = ws_read_or(ws_as_not_negative, weight, 1);
        keys->weighted |= ws_has(weight);
    }
    ws_as_table(ws_at(call, "weights"), recorded, "recorded quantity");
    keys->weights = values;
    ws_given observed = ws_at(call, "observed");
    if (ws_has(observed) && observed.kind != WS_VALUE_TEXT) read_observed(context, observed, recorded);
}

static void read_changes(ws_context *context, ws_given given) {
    const ws_equations *equations = context->problem.equations;
    const char *names[WS_UNKNOWN_COUNT + 1] = {0};
    for (int unknown = 0, count = 0; ws_has(given) && unknown < WS_UNKNOWN_COUNT; unknown++) {
        ws_path name = ws_unknown_name(equations, unknown);
        if (!name.text[0]) continue;
        names[count++] = ws_arena_format(&context->storage.arena, "%s", name.text);
        ws_given change = ws_at(given, name.text);
        if (!ws_has(change)) continue;
        if (unknown == WS_WAVELETS) {
            context->keys->wavelet_change = ws_as_array(change, &context->storage);
            continue;
        }
        ws_position position =
            unknown < WS_FIRST_INITIAL ? 0 : equations->fields[unknown - WS_FIRST_INITIAL].position;
        context->keys->changes[unknown] =
            ws_read_input(context->source, change, position, 0, &context->storage);
        context->keys->changed.has[unknown] = true;
    }
    ws_as_table(given, names, "material, initial field or wavelets");
}

static void read_bounds(ws_context *context, ws_given given) {
    const char *const *names = context->source->material_names;
    ws_as_table(given, names, "material");
    ws_bounds *bounds =
        WS_NEW_FOR(given, &context->storage, ws_bounds, context->problem.equations->material_count);
    for (int m = 0; bounds && names[m]; m++) {
        ws_given own = ws_at(given, names[m]);
        double ends[2];
        if (!ws_as_pair(own, "{ lowest, highest }", ends)) continue;
        if (ends[0] >= ends[1]) ws_reject(own, "must be { lowest, highest }");
        bounds[context->keys->bounds_count++] = (ws_bounds){m, ends[0], ends[1], own.place};
    }
    context->keys->bounds = bounds;
}

/* What the table leaves out stays as it is. */
static void read_method(ws_context *context, ws_given given, ws_misfit_method *method) {
    ws_given kind = ws_at(given, "misfit"), estimate = ws_at(given, "estimate_wavelets");
    if (ws_has(kind)) {
        bool is_own = kind.kind == WS_VALUE_FUNCTION;
        method->kind = is_own ? WS_OWN_MISFIT : (ws_misfit_kind)ws_as_word(kind, ws_misfit_names);
        method->own = call_misfit;
        method->context = is_own ? read_function(context, kind) : NULL;
    }
    if (ws_has(ws_at(given, "process")))
        method->process = ws_read_process(ws_at(given, "process"), &context->storage);
    if (!ws_has(estimate)) return;
    memset(method->lags, 0, sizeof method->lags);
    method->estimates_wavelets = ws_has_keys(estimate) || ws_as_boolean(estimate);
    if (ws_has_keys(estimate) && ws_as_table(estimate, WS_NAMES("lags"), "key") &&
        ws_as_pair(ws_need(estimate, "lags"), "{ earliest, latest }, in seconds", method->lags) &&
        method->lags[0] >= method->lags[1])
        ws_reject(ws_at(estimate, "lags"), "must be { earliest, latest }");
}

static ws_frequency_stage read_band(ws_context *context, ws_given given, ws_frequency_stage band) {
    int dimensions = context->problem.equations->dimensions;
    read_method(context, given, &band.method);
    band.method.low_pass = ws_read_or(ws_as_positive, ws_at(given, "low_pass"), band.method.low_pass);
    band.total_variation =
        ws_read_or(ws_as_not_negative, ws_at(given, "total_variation"), band.total_variation);
    if (ws_has(ws_at(given, "iterations")))
        band.iterations = ws_as_integer(ws_at(given, "iterations"), 0, INT_MAX);
    ws_per_axis(ws_at(given, "smoothing"), dimensions, ws_as_not_negative, band.resolution.smoothing);
    ws_per_axis(ws_at(given, "spacing"), dimensions, ws_as_not_negative, band.resolution.spacing);
    return band;
}

static void read_inversion(ws_context *context, ws_given own, ws_given call) {
    ws_operation_keys *keys = context->keys;
    ws_given given = ws_at(own, "inversion");
    keys->illumination = ws_as_boolean(first_of(call, given, "illumination"));
    ws_as_table(given, WS_NAMES(INVERSION_KEYS), "key");
    keys->minibatch = (int)ws_as_count(first_of(call, given, "batch"));
    keys->mask = ws_read_input(context->source, first_of(call, given, "mask"), 0, 1, &context->storage);
    read_bounds(context, first_of(call, given, "bounds"));
    ws_given stages = first_of(call, given, "stages");
    keys->band_count = 1 + (int)ws_as_list(stages, "a list of stages");
    ws_frequency_stage *bands = keys->bands =
        WS_NEW_FOR(given, &context->storage, ws_frequency_stage, keys->band_count);
    ws_frequency_stage outside = {.iterations = -1};
    read_method(context, own, &outside.method);
    if (bands) bands[0] = read_band(context, call, read_band(context, given, outside));
    for (int k = 1; bands && k < keys->band_count; k++) {
        ws_given stage = ws_item(stages, (size_t)k - 1);
        bands[k] = read_band(context, stage, bands[0]);
        bands[k].has_own_misfit = ws_has(ws_at(stage, "misfit"));
        if (stage.kind == WS_VALUE_NUMBER)
            bands[k].method.low_pass = ws_as_positive(stage);
        else
            ws_as_table(stage, WS_NAMES(BAND_KEYS), "key");
    }
}

bool ws_read_operation_keys(ws_context *context, ws_value *call, ws_error *error) {
    ws_error fault = {0};
    ws_given own = ws_keys_of(context->source, &fault), given = ws_given_of(call, "the call", &fault);
    given.bare = true;
    if ((context->keys = WS_NEW_FOR(own, &context->storage, ws_operation_keys, 1))) {
        read_misfit(context, own, given);
        read_changes(context, ws_at(given, "change"));
        read_inversion(context, own, given);
    }
    if (!ws_is_ok(own)) *error = fault;
    return ws_is_ok(own);
}

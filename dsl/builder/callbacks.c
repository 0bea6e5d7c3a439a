/* A calling program's functions, as formulas, equations, kinds of source, misfits and losses. */
#include "dsl/builder/internal.h"

#include <stdio.h>

enum { MOST_SOURCE_NUMBERS = 64 };

typedef struct {
    union {
        wavesmith_formula *formula;
        wavesmith_writer *write;
        wavesmith_terms *terms;
        wavesmith_objective *objective;
    };
    void *context;
} callback;

static void put(ws_value *table, const char *key, ws_value_kind kind, ws_function function, callback own) {
    callback *copy = table ? WS_NEW(&table->tree->arena, callback, 1) : NULL;
    if (!copy) return;
    *copy = own;
    function.context = copy;
    ws_put_value(table, key, (ws_value){kind, .text = "equations", .function = &function});
}

static bool evaluate(const ws_function *function, ws_evaluation *at, ws_error *error) {
    const callback *own = function->context;
    at->done = at->count;
    return own->formula(own->context, at->points, at->rank, at->count, at->values) ||
           ws_runtime_error(error, "stopped by a function of the problem");
}

void wavesmith_put_formula(wavesmith_table *table, const char *key, wavesmith_formula *formula, void *context,
                           const char *parameters) {
    ws_function function = {.evaluate = evaluate};
    snprintf(function.parameters, sizeof function.parameters, "%.3s", parameters ? parameters : "");
    put(table, key, WS_VALUE_FUNCTION, function, (callback){.formula = formula, .context = context});
}

void wavesmith_put_equations(wavesmith_table *table, const char *key, wavesmith_writer *write,
                             void *context) {
    put(table, key, WS_VALUE_OTHER, (ws_function){0}, (callback){.write = write, .context = context});
}

void ws_write_given_equations(wavesmith_problem *p, const ws_value *equations) {
    const callback *own = equations->function->context;
    if (!own->write(own->context, p, p->equations.dimensions))
        (void)ws_runtime_error(&p->error, "stopped by the function that writes the equations");
}

static bool call_terms(const ws_function *function, const ws_value *arguments, ws_value *results,
                       ws_error *error) {
    const callback *own = function->context;
    error->status = WS_OK;
    ws_given given = ws_given_of(arguments->items[0], arguments->items[0]->key, error);
    const char *keys[MOST_SOURCE_NUMBERS] = {0}, *wanted = "a number, or a list or table of 1 to 64 numbers";
    double numbers[MOST_SOURCE_NUMBERS] = {given.number};
    bool has_keys = ws_has_keys(given), is_number = given.kind == WS_VALUE_NUMBER;
    size_t count = is_number ? 0 : has_keys ? given.value->count : ws_as_list(given, wanted);
    if (!is_number && (count < 1 || count > MOST_SOURCE_NUMBERS)) ws_expected(given, wanted);
    for (size_t k = 0; ws_is_ok(given) && k < count; k++) {
        if (has_keys) keys[k] = given.value->items[k]->key;
        numbers[k] = ws_as_number(ws_item(given, k));
    }
    if (!ws_is_ok(given)) return false;
    ws_value *coefficients = wavesmith_put_table(results, NULL);
    if (!coefficients) return ws_out_of_memory(error);
    return own->terms(own->context, (int)count, keys, numbers, coefficients) ||
           ws_runtime_error(error, "stopped by a kind of source");
}

void wavesmith_source(wavesmith_problem *p, const char *kind, wavesmith_terms *terms, void *context,
                      bool differentiate) {
    ws_value *options = wavesmith_options(p);
    put(options, "terms", WS_VALUE_FUNCTION, (ws_function){.call = call_terms},
        (callback){.terms = terms, .context = context});
    wavesmith_put_boolean(options, "differentiate", differentiate);
    if (options) ws_add_source_kind(p, kind, options);
}

static bool refuse_evaluation(const ws_function *function, ws_evaluation *at, ws_error *error) {
    (void)at;
    return ws_input_error(error, function->place,
                          "a misfit or a loss cannot give values on the grid, or a wavelet");
}

/* A misfit's arguments are two arrays and a table about them. A loss's are a table of arrays, and that one.
 */
static bool call_objective(const ws_function *function, const ws_value *arguments, ws_value *results,
                           ws_error *error) {
    const callback *own = function->context;
    if (arguments->count < 2) return refuse_evaluation(function, NULL, error);
    bool is_misfit = arguments->count == 3;
    ws_given about = ws_given_of(arguments->items[arguments->count - 1], "about", error);
    const ws_value *inputs = is_misfit ? arguments : arguments->items[0];
    size_t count = is_misfit ? 1 : inputs->count;
    wavesmith_loss_term *terms = WS_NEW(&results->tree->arena, wavesmith_loss_term, count);
    ws_value *value = ws_put_value(results, NULL, (ws_value){.kind = WS_VALUE_NUMBER}),
             *derivatives = is_misfit ? results : wavesmith_put_table(results, NULL);
    for (size_t k = 0; terms && k < count; k++) {
        const ws_value *input = inputs->items[k];
        ws_array derivative;
        if (!ws_array_create(&derivative, input->array->rank, input->array->shape, WS_FLOAT64, error))
            return false;
        terms[k] = (wavesmith_loss_term){is_misfit ? ws_at(about, "name").text : input->key,
                                         ws_public_array(input->array), derivative.data};
        ws_put_array(derivatives, input->key, derivative);
    }
    if (results->tree->arena.failed) return ws_out_of_memory(error);
    wavesmith_array observed = ws_public_array(is_misfit ? arguments->items[1]->array : &(ws_array){0});
    return own->objective(own->context, (int)ws_at(about, "shot").number - 1, ws_at(about, "sample").number,
                          terms, (int)count, is_misfit ? &observed : NULL, &value->number) ||
           ws_runtime_error(error, "stopped by the %s", is_misfit ? "misfit" : "loss");
}

void wavesmith_put_objective(wavesmith_table *table, const char *key, wavesmith_objective *objective,
                             void *context) {
    put(table, key, WS_VALUE_FUNCTION, (ws_function){.evaluate = refuse_evaluation, .call = call_objective},
        (callback){.objective = objective, .context = context});
}

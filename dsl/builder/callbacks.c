/* A calling program's functions, as formulas, equations and kinds of source. */
#include "dsl/builder/internal.h"

#include <stdio.h>

enum { MOST_SOURCE_NUMBERS = 64 };

typedef struct {
    union {
        wavesmith_formula *formula;
        wavesmith_writer *write;
        wavesmith_terms *terms;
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

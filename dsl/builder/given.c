/* Reads trees of values, and refuses what is not as wanted. */
#include "dsl/builder/value.h"
#include "runtime/system/text/spelling.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { LARGEST_COUNT = 2000000000 };

ws_given ws_given_of(ws_value *value, const char *name, ws_error *error) {
    ws_given given = {.error = error, .value = value};
    if (value) {
        given.kind = value->kind;
        given.number = value->number;
        given.text = value->text;
        given.place = value->place;
    }
    snprintf(given.name, sizeof given.name, "%s", name);
    return given;
}

static ws_given member(const ws_given *parent, ws_value *value, const char *key, size_t index) {
    ws_given given = ws_given_of(value, "", parent->error);
    if (!given.place.file) given.place = parent->place;
    if (!key)
        snprintf(given.name, sizeof given.name, "%.100s[%zu]", parent->name, index + 1);
    else if (parent->bare)
        snprintf(given.name, sizeof given.name, "%s", key);
    else
        snprintf(given.name, sizeof given.name, "%.62s.%.64s", parent->name, key);
    return given;
}

static ws_value *find(const ws_value *table, const char *key) {
    for (size_t k = 0; k < table->count; k++)
        if (table->items[k]->key && strcmp(table->items[k]->key, key) == 0) return table->items[k];
    return NULL;
}

ws_given ws_at(ws_given table, const char *key) {
    return member(&table, table.kind == WS_VALUE_TABLE ? find(table.value, key) : NULL, key, 0);
}

ws_given ws_need(ws_given table, const char *key) {
    ws_given given = ws_at(table, key);
    given.required = true;
    return given;
}

ws_given ws_item(ws_given list, size_t index) {
    if (list.kind == WS_VALUE_TABLE)
        return member(&list, list.value->items[index], list.value->items[index]->key, index);
    const ws_array *array = list.value->array;
    ws_given part = member(&list, list.value, NULL, index);
    part.depth = list.depth + 1;
    part.offset = list.offset * array->shape[list.depth] + index;
    if (part.depth < array->rank) return part;
    part.kind = WS_VALUE_NUMBER;
    part.number = ws_array_get(array, part.offset);
    return part;
}

bool ws_has_keys(ws_given given) {
    return given.kind == WS_VALUE_TABLE && given.value->count > 0 && given.value->items[0]->key;
}

bool ws_same_value(ws_given a, ws_given b) {
    if (a.kind != b.kind) return false;
    if (a.kind == WS_VALUE_TEXT) return strcmp(a.text, b.text) == 0;
    return a.value == b.value || (a.value->reference && a.value->reference == b.value->reference);
}

int ws_find_name(const char *const *names, const char *name) {
    for (int k = 0; names[k]; k++)
        if (strcmp(names[k], name) == 0) return k;
    return -1;
}

const char *const *ws_axis_names(int dimensions) {
    static const char *const names[WS_AXES][WS_AXES + 1] = {{"x"}, {"x", "z"}, {"x", "y", "z"}};
    return names[dimensions - 1];
}

void ws_reject(ws_given given, const char *format, ...) {
    if (!ws_is_ok(given)) return;
    char rest[sizeof given.error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(rest, sizeof rest, format, arguments);
    va_end(arguments);
    ws_error_set(given.error, WS_BAD_INPUT, given.place, "%s %s", given.name, rest);
}

static ws_path describe(ws_given given) {
    switch (given.kind) {
    case WS_VALUE_NUMBER: return ws_path_format("%s", ws_show_number(given.number).text);
    case WS_VALUE_BOOLEAN: return ws_path_format("%s", given.number != 0 ? "true" : "false");
    case WS_VALUE_TEXT: return ws_path_format("\"%.60s\"", given.text);
    case WS_VALUE_TABLE: return (ws_path){"a table"};
    case WS_VALUE_ARRAY: return (ws_path){"a list"};
    case WS_VALUE_FUNCTION: return (ws_path){"a function"};
    case WS_VALUE_EXPRESSION: return (ws_path){"an expression"};
    case WS_VALUE_WAVELET: return (ws_path){"a wavelet"};
    default: return ws_path_format("%s", given.text);
    }
}

void ws_expected(ws_given given, const char *wanted) {
    if (ws_has(given)) ws_reject(given, "must be %s, not %s", wanted, describe(given).text);
    if (given.required) ws_reject(given, "is missing; give %s", wanted);
}

/* False after any fault, and for a missing value. */
static bool accept(ws_given given, bool is_right, const char *wanted) {
    if (!is_right) ws_expected(given, wanted);
    return is_right && ws_is_ok(given);
}

static bool is_finite(ws_given given) { return given.kind == WS_VALUE_NUMBER && isfinite(given.number); }

double ws_as_number(ws_given given) {
    return accept(given, is_finite(given), "a finite number") ? given.number : 0;
}

double ws_as_positive(ws_given given) {
    return accept(given, is_finite(given) && given.number > 0, "a number above 0") ? given.number : 0;
}

double ws_as_not_negative(ws_given given) {
    return accept(given, is_finite(given) && given.number >= 0, "a number, 0 or more") ? given.number : 0;
}

double ws_as_count(ws_given given) { return ws_as_integer(given, 1, LARGEST_COUNT); }

int ws_as_integer(ws_given given, int least, int most) {
    char wanted[64];
    snprintf(wanted, sizeof wanted, "a whole number from %d to %d", least, most);
    double n = given.number;
    return accept(given, is_finite(given) && n == floor(n) && n >= least && n <= most, wanted) ? (int)n : 0;
}

bool ws_as_boolean(ws_given given) {
    return accept(given, given.kind == WS_VALUE_BOOLEAN, "true or false") && given.number != 0;
}

const char *ws_as_text(ws_given given) {
    if (!accept(given, given.kind == WS_VALUE_TEXT && *given.text, "text in quotes")) return NULL;
    for (const char *c = given.text; *c; c++)
        if ((unsigned char)*c < ' ')
            ws_reject(given, "holds a control character; a backslash is written \\\\ between quotes");
    return ws_is_ok(given) ? given.text : NULL;
}

int ws_as_word(ws_given given, const char *const *words) {
    ws_path wanted = ws_path_format("%s in quotes", ws_join_names(words, "or").text);
    if (!accept(given, given.kind == WS_VALUE_TEXT, wanted.text)) return 0;
    int index = ws_find_name(words, given.text);
    if (index < 0)
        ws_reject(given, "cannot be \"%.60s\"; %s", given.text, ws_suggest(given.text, words).text);
    return ws_max(index, 0);
}

bool ws_as_table(ws_given given, const char *const *keys, const char *noun) {
    if (given.kind != WS_VALUE_TABLE)
        return accept(given, false, ws_path_format("a table of %s", ws_join_names(keys, "and").text).text);
    for (size_t k = 0; ws_is_ok(given) && k < given.value->count; k++) {
        const ws_value *item = given.value->items[k];
        if (item->place.file) given.place = item->place;
        if (!item->key)
            ws_reject(given, "holds a value with no name; write name = value, with the names %s",
                      ws_join_names(keys, "and").text);
        else if (ws_find_name(keys, item->key) < 0)
            ws_reject(given, "has no %s '%s'; %s", noun, item->key, ws_suggest(item->key, keys).text);
        else if (find(given.value, item->key) != item)
            ws_reject(given, "is given the %s '%s' twice", noun, item->key);
    }
    return ws_is_ok(given);
}

size_t ws_as_list(ws_given given, const char *wanted) {
    if (!accept(given, given.kind == WS_VALUE_TABLE || given.kind == WS_VALUE_ARRAY, wanted)) return 0;
    if (given.kind == WS_VALUE_ARRAY) return given.value->array->shape[given.depth];
    for (size_t k = 0; k < given.value->count; k++)
        if (given.value->items[k]->key)
            ws_reject(given, "must be %s, but has the key \"%.60s\"", wanted, given.value->items[k]->key);
    return ws_is_ok(given) ? given.value->count : 0;
}

bool ws_as_pair(ws_given given, const char *wanted, double pair[2]) {
    if (ws_as_list(given, wanted) != 2) {
        if (ws_has(given)) ws_reject(given, "must be %s", wanted);
        return false;
    }
    for (size_t k = 0; k < 2; k++) pair[k] = ws_as_number(ws_item(given, k));
    return ws_is_ok(given);
}

void ws_as_vector(ws_given given, int dimensions, ws_number_reader *read, double values[WS_AXES]) {
    const char *const *axes = ws_axis_names(dimensions);
    const char *wanted = dimensions == 1 ? "{ x }" : dimensions == 2 ? "{ x, z }" : "{ x, y, z }";
    bool by_name = ws_has_keys(given), alone = dimensions == 1 && given.kind == WS_VALUE_NUMBER;
    size_t count = by_name || alone ? (size_t)dimensions : ws_as_list(given, wanted);
    if (!ws_has(given) || (by_name && !ws_as_table(given, axes, "axis"))) return;
    if (count != (size_t)dimensions)
        ws_reject(given, "must be %s on this %dD grid, but has %zu number%s", wanted, dimensions, count,
                  count == 1 ? "" : "s");
    for (size_t k = 0; ws_is_ok(given) && k < count; k++)
        values[ws_axis_named(dimensions, *axes[k])] = read(alone     ? given
                                                           : by_name ? ws_need(given, axes[k])
                                                                     : ws_item(given, k));
}

void ws_per_axis(ws_given given, int dimensions, ws_number_reader *read, double values[WS_AXES]) {
    if (given.kind == WS_VALUE_TABLE || given.kind == WS_VALUE_ARRAY)
        ws_as_vector(given, dimensions, read, values);
    else if (ws_has(given) || given.required)
        for (int axis = 0; axis < WS_AXES; axis++)
            if (ws_axis_used(dimensions, axis)) values[axis] = read(given);
}

static void fill(ws_given given, ws_array *array, int depth, size_t offset) {
    if (depth == array->rank) {
        ws_array_set(array, offset, ws_as_number(given));
        return;
    }
    size_t count = array->shape[depth];
    if (ws_as_list(given, "a list") != count)
        ws_reject(given, "must be a list of %zu items, like the first", count);
    for (size_t k = 0; ws_is_ok(given) && k < count; k++)
        fill(ws_item(given, k), array, depth + 1, offset * count + k);
}

ws_array ws_as_array(ws_given given, ws_tree *owner) {
    ws_array shaped = {.type = WS_FLOAT64};
    if (given.kind == WS_VALUE_ARRAY && given.depth == 0) return ws_array_borrow(given.value->array);
    for (ws_given first = given; shaped.rank < WS_MAX_RANK; first = ws_item(first, 0)) {
        if (shaped.rank > 0 && first.kind != WS_VALUE_TABLE && first.kind != WS_VALUE_ARRAY) break;
        if (!(shaped.shape[shaped.rank++] = ws_as_list(first, "an array, or nested lists of numbers")))
            return shaped;
    }
    shaped.data = WS_NEW_FOR(given, owner, double, ws_array_count(&shaped));
    if (shaped.data) fill(given, &shaped, 0, 0);
    return shaped.data ? shaped : (ws_array){0};
}

ws_number_text ws_show_number(double number) {
    ws_number_text shown = {"NaN"};
    if (!isnan(number)) snprintf(shown.text, sizeof shown.text, "%.10g", number);
    return shown;
}

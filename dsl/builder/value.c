/* Makes trees of values. */
#include "dsl/builder/value.h"

#include <string.h>

struct ws_owned_array {
    struct ws_owned_array *next;
    ws_array values;
};

void ws_free_tree(ws_tree *tree) {
    for (struct ws_owned_array *array = tree->arrays; array; array = array->next)
        ws_array_free(&array->values);
    ws_arena_free(&tree->arena);
    *tree = (ws_tree){0};
}

ws_array *ws_own_array(ws_tree *tree) {
    struct ws_owned_array *array = WS_NEW(&tree->arena, struct ws_owned_array, 1);
    if (!array) return NULL;
    array->next = tree->arrays;
    tree->arrays = array;
    return &array->values;
}

void ws_set_place(ws_tree *tree, const char *file, int line) {
    if (!file || !tree->place.file || strcmp(file, tree->place.file) != 0)
        tree->place.file = file ? ws_arena_format(&tree->arena, "%s", file) : NULL;
    tree->place.line = line;
}

ws_value *ws_new_table(ws_tree *tree) {
    ws_value *value = WS_NEW(&tree->arena, ws_value, 1);
    if (value) *value = (ws_value){.kind = WS_VALUE_TABLE, .place = tree->place, .tree = tree};
    return value;
}

void ws_share_value(ws_value *table, ws_value *value) {
    bool is_full = (table->count & (table->count - 1)) == 0; /* its room is a power of two */
    if (is_full) {
        ws_value **items = WS_NEW(&table->tree->arena, ws_value *, table->count ? 2 * table->count : 1);
        if (!items) return;
        for (size_t k = 0; k < table->count; k++) items[k] = table->items[k];
        table->items = items;
    }
    table->items[table->count++] = value;
}

ws_value *ws_put_value(ws_value *table, const char *key, ws_value_kind kind) {
    ws_value *value = table ? ws_new_table(table->tree) : NULL;
    if (!value) return NULL;
    value->kind = kind;
    value->key = key ? ws_arena_format(&table->tree->arena, "%s", key) : NULL;
    ws_share_value(table, value);
    return value;
}

static void put_number(ws_value *table, const char *key, ws_value_kind kind, double number) {
    ws_value *value = ws_put_value(table, key, kind);
    if (value) value->number = number;
}

static void put_text(ws_value *table, const char *key, ws_value_kind kind, const char *text) {
    ws_value *value = ws_put_value(table, key, kind);
    if (value) value->text = ws_arena_format(&table->tree->arena, "%s", text);
}

wavesmith_table *wavesmith_put_table(wavesmith_table *table, const char *key) {
    return ws_put_value(table, key, WS_VALUE_TABLE);
}

void wavesmith_put_number(wavesmith_table *table, const char *key, double number) {
    put_number(table, key, WS_VALUE_NUMBER, number);
}

void wavesmith_put_boolean(wavesmith_table *table, const char *key, bool truth) {
    put_number(table, key, WS_VALUE_BOOLEAN, truth);
}

void wavesmith_put_expr(wavesmith_table *table, const char *key, wavesmith_expr e) {
    put_number(table, key, WS_VALUE_EXPRESSION, e);
}

void wavesmith_put_text(wavesmith_table *table, const char *key, const char *text) {
    put_text(table, key, text ? WS_VALUE_TEXT : WS_VALUE_OTHER, text ? text : "NULL");
}

ws_array ws_borrow_array(const ws_array *array) {
    ws_array borrowed = *array;
    borrowed.owned = NULL;
    borrowed.mapped_bytes = 0;
    return borrowed;
}

ws_array ws_callers_array(const wavesmith_array *array) {
    bool has_type = array->type == WAVESMITH_FLOAT32 || array->type == WAVESMITH_FLOAT64;
    if (!array->data || !has_type || array->rank < 1 || array->rank > WS_MAX_RANK) return (ws_array){0};
    ws_array values = {.rank = array->rank,
                       .type = array->type == WAVESMITH_FLOAT64 ? WS_FLOAT64 : WS_FLOAT32,
                       .data = (void *)array->data};
    memcpy(values.shape, array->shape, (size_t)array->rank * sizeof *array->shape);
    return values;
}

ws_array *ws_put_borrowed_array(ws_value *table, const char *key, const ws_array *array) {
    ws_array *own = table ? ws_own_array(table->tree) : NULL;
    ws_value *value = own ? ws_put_value(table, key, WS_VALUE_ARRAY) : NULL;
    if (value) *(value->array = own) = ws_borrow_array(array);
    return value ? own : NULL;
}

void wavesmith_put_array(wavesmith_table *table, const char *key, const wavesmith_array *array) {
    ws_array values = array && array->memory == WAVESMITH_HOST ? ws_callers_array(array) : (ws_array){0};
    if (!values.data) {
        put_text(table, key, WS_VALUE_OTHER, "an array that lacks a type, a rank or data on the host");
        return;
    }
    void *copy = table ? ws_arena_alloc(&table->tree->arena, ws_array_bytes(&values), 1) : NULL;
    if (!copy) return;
    values.data = memcpy(copy, values.data, ws_array_bytes(&values));
    ws_put_borrowed_array(table, key, &values);
}

static bool call_back(const ws_function *function, ws_evaluation *evaluation, ws_error *error) {
    evaluation->done = evaluation->count;
    return function->callback(function->context, evaluation->points, evaluation->count, evaluation->values) ||
           ws_runtime_error(error, "stopped by a function of the problem");
}

void wavesmith_put_function(wavesmith_table *table, const char *key, wavesmith_function *function,
                            void *context) {
    ws_function *own = table && function ? WS_NEW(&table->tree->arena, ws_function, 1) : NULL;
    ws_value *value = own ? ws_put_value(table, key, WS_VALUE_FUNCTION) : NULL;
    if (value)
        *(value->function = own) =
            (ws_function){.evaluate = call_back, .context = context, .callback = function};
    if (!function) put_text(table, key, WS_VALUE_OTHER, "NULL");
}

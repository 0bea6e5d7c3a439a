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

static void *copy_into(ws_tree *tree, const void *bytes, size_t size) {
    void *copy = ws_arena_alloc(&tree->arena, size, 1);
    return copy ? memcpy(copy, bytes, size) : NULL;
}

ws_array *ws_own_array(ws_tree *tree, ws_array values) {
    struct ws_owned_array *own = copy_into(tree, &(struct ws_owned_array){tree->arrays, values}, sizeof *own);
    if (!own) ws_array_free(&values);
    return own ? &(tree->arrays = own)->values : NULL;
}

void ws_set_place(ws_tree *tree, const char *file, int line) {
    if (!file || !tree->place.file || strcmp(file, tree->place.file) != 0)
        tree->place.file = file ? ws_arena_format(&tree->arena, "%s", file) : NULL;
    tree->place.line = line;
}

ws_value *ws_new_table(ws_tree *tree) {
    return copy_into(tree, &(ws_value){WS_VALUE_TABLE, .place = tree->place, .tree = tree}, sizeof(ws_value));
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

ws_value *ws_put_value(ws_value *table, const char *key, ws_value value) {
    ws_value *own = table ? copy_into(table->tree, &value, sizeof value) : NULL;
    if (!own) return NULL;
    own->tree = table->tree;
    own->place = table->tree->place;
    own->key = key ? ws_arena_format(&table->tree->arena, "%s", key) : NULL;
    if (value.text) own->text = ws_arena_format(&table->tree->arena, "%s", value.text);
    if (value.function) own->function = copy_into(table->tree, value.function, sizeof *value.function);
    if (!table->tree->arena.failed) ws_share_value(table, own);
    return own;
}

wavesmith_table *wavesmith_put_table(wavesmith_table *table, const char *key) {
    return ws_put_value(table, key, (ws_value){.kind = WS_VALUE_TABLE});
}

void wavesmith_put_number(wavesmith_table *table, const char *key, double number) {
    ws_put_value(table, key, (ws_value){WS_VALUE_NUMBER, .number = number});
}

void wavesmith_put_boolean(wavesmith_table *table, const char *key, bool truth) {
    ws_put_value(table, key, (ws_value){WS_VALUE_BOOLEAN, .number = truth});
}

void wavesmith_put_expr(wavesmith_table *table, const char *key, wavesmith_expr e) {
    ws_put_value(table, key, (ws_value){WS_VALUE_EXPRESSION, .number = e});
}

void wavesmith_put_text(wavesmith_table *table, const char *key, const char *text) {
    ws_put_value(table, key, (ws_value){text ? WS_VALUE_TEXT : WS_VALUE_OTHER, .text = text ? text : "NULL"});
}

wavesmith_array ws_public_array(const ws_array *values) {
    wavesmith_array array = {.data = values->data,
                             .type = values->type == WS_FLOAT64 ? WAVESMITH_FLOAT64 : WAVESMITH_FLOAT32,
                             .rank = values->rank};
    array.memory = ws_is_host(values->device) ? WAVESMITH_HOST : WAVESMITH_CUDA;
    memcpy(array.shape, values->shape, sizeof array.shape);
    return array;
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

void ws_put_array(ws_value *table, const char *key, ws_array values) {
    if (table)
        ws_put_value(table, key, (ws_value){WS_VALUE_ARRAY, .array = ws_own_array(table->tree, values)});
}

void wavesmith_put_array(wavesmith_table *table, const char *key, const wavesmith_array *array) {
    static const char fault[] = "an array that lacks a type, a rank or data on the host";
    ws_array values = array && array->memory == WAVESMITH_HOST ? ws_callers_array(array) : (ws_array){0};
    if (!values.data)
        ws_put_value(table, key, (ws_value){WS_VALUE_OTHER, .text = fault});
    else if (table && (values.data = copy_into(table->tree, values.data, ws_array_bytes(&values))))
        ws_put_array(table, key, values);
}

static bool call_back(const ws_function *function, ws_evaluation *evaluation, ws_error *error) {
    evaluation->done = evaluation->count;
    return function->callback(function->context, evaluation->points, evaluation->count, evaluation->values) ||
           ws_runtime_error(error, "stopped by a function of the problem");
}

void wavesmith_put_function(wavesmith_table *table, const char *key, wavesmith_function *function,
                            void *context) {
    ws_function own = {.evaluate = call_back, .context = context, .callback = function};
    ws_put_value(table, key,
                 (ws_value){function ? WS_VALUE_FUNCTION : WS_VALUE_OTHER, .text = "NULL", .function = &own});
}

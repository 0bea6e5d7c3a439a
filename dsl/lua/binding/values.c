/* Lua's values as the builder's trees and back, and its functions as the builder calls them. */
#include "dsl/lua/binding/binding.h"

#include <string.h>

static const char tree_type[] = "wavesmith.tree";

typedef struct {
    ws_tree tree;
    ws_value *root;
} rooted_tree;

static int free_tree(lua_State *lua) {
    rooted_tree *own = lua_touserdata(lua, 1);
    ws_free_tree(&own->tree);
    own->root = NULL;
    return 0;
}

ws_value *ws_lua_new_tree(lua_State *lua) {
    rooted_tree *own = ws_lua_new_object(lua, sizeof *own, tree_type, WS_LUA_FINALISER(free_tree));
    if (!(own->root = ws_new_table(&own->tree))) luaL_error(lua, "out of memory");
    return own->root;
}

ws_value *ws_lua_to_tree(lua_State *lua, int index) {
    return lua_isnoneornil(lua, index) ? NULL : ((rooted_tree *)luaL_checkudata(lua, index, tree_type))->root;
}

/* Takes a table that it keeps alive, and perhaps a file and a line. Gives the tree and its root. */
static int new_tree(lua_State *lua) {
    lua_settop(lua, 3);
    ws_value *root = ws_lua_new_tree(lua);
    ws_set_place(root->tree, lua_tostring(lua, 2), (int)lua_tointeger(lua, 3));
    root->place = root->tree->place;
    lua_pushvalue(lua, 1);
    lua_setiuservalue(lua, -2, 1);
    lua_pushlightuserdata(lua, root);
    return 2;
}

static void push_original(lua_State *lua, int reference) {
    lua_getfield(lua, LUA_REGISTRYINDEX, WS_LUA_ORIGINALS);
    lua_rawgeti(lua, -1, reference);
    lua_remove(lua, -2);
}

static void push_array(lua_State *lua, ws_array *values) {
    ws_array *array = ws_lua_new_array(lua);
    ws_error error = {0};
    if (values->owned) {
        *array = *values;
        *values = (ws_array){0};
    } else if (ws_array_create(array, values->rank, values->shape, values->type, &error) &&
               ws_array_bytes(array)) {
        memcpy(array->data, values->data, ws_array_bytes(array)); /* the script may keep it */
    }
    ws_lua_check(lua, &error);
    ws_lua_count_memory(lua, ws_array_bytes(array));
}

void ws_lua_push_value(lua_State *lua, ws_value *value) {
    luaL_checkstack(lua, 4, NULL);
    if (value->reference) {
        push_original(lua, value->reference);
        return;
    }
    switch (value->kind) {
    case WS_VALUE_NUMBER:
        if (value->is_integer)
            lua_pushinteger(lua, (lua_Integer)value->number);
        else
            lua_pushnumber(lua, value->number);
        return;
    case WS_VALUE_BOOLEAN: lua_pushboolean(lua, value->number != 0); return;
    case WS_VALUE_TEXT: lua_pushstring(lua, value->text); return;
    case WS_VALUE_ARRAY: push_array(lua, value->array); return;
    case WS_VALUE_TABLE: lua_newtable(lua); break;
    default: lua_pushnil(lua); return;
    }
    for (size_t k = 0; k < value->count; k++) {
        ws_lua_push_value(lua, value->items[k]);
        if (value->items[k]->key)
            lua_setfield(lua, -2, value->items[k]->key);
        else
            lua_rawseti(lua, -2, (lua_Integer)k + 1);
    }
}

typedef struct {
    const ws_function *function;
    const ws_value *arguments;
    ws_value *results;
} function_call;

static int evaluate_in_lua(lua_State *lua) {
    ws_interpreter *interpreter = ws_lua_interpreter(lua);
    ws_evaluation *at = interpreter->evaluation;
    push_original(lua, ((const function_call *)lua_touserdata(lua, 1))->function->reference);
    for (const double *point = at->points; at->done < at->count; at->done++) {
        interpreter->seeded = false;
        lua_pushvalue(lua, -1);
        for (int k = 0; k < at->rank; k++) lua_pushnumber(lua, *point++);
        lua_call(lua, at->rank, 1);
        if (lua_type(lua, -1) != LUA_TNUMBER) break;
        at->values[at->done] = lua_tonumber(lua, -1);
        lua_pop(lua, 1);
    }
    at->not_a_number = lua_isnil(lua, -1)       ? "nothing"
                       : lua_isboolean(lua, -1) ? "a boolean"
                       : lua_isstring(lua, -1)  ? "text"
                                                : "a table or a function";
    return 0;
}

static bool evaluate(const ws_function *function, ws_evaluation *evaluation, ws_error *error) {
    ws_interpreter *interpreter = function->context;
    ws_evaluation *outer = interpreter->evaluation;
    interpreter->evaluation = evaluation;
    interpreter->seed = function->seed;
    bool ok = ws_lua_protect(interpreter, evaluate_in_lua, &(function_call){.function = function}, error);
    interpreter->evaluation = outer;
    return ok;
}

/* Called before each use of the random generator. In a wavelet it gives true, and the first time at each
 * point also two integers to seed with. */
static int before_random(lua_State *lua) {
    ws_interpreter *interpreter = ws_lua_interpreter(lua);
    ws_evaluation *at = interpreter->evaluation;
    if (!at) return 0;
    at->used_random = true;
    if (!at->allows_random) return luaL_error(lua, "no random number can be drawn yet");
    lua_pushboolean(lua, at->in_time);
    if (!at->in_time || interpreter->seeded) return 1;
    interpreter->seeded = true;
    /* As a float, so that the ways of computing a time round alike. */
    union {
        float time;
        uint32_t bits;
    } rounded = {(float)at->points[at->done]};
    lua_pushinteger(lua, (lua_Integer)interpreter->seed);
    lua_pushinteger(lua, rounded.bits);
    return 3;
}

static int call_in_lua(lua_State *lua) {
    const function_call *call = lua_touserdata(lua, 1);
    ws_place place = call->results->place;
    ws_lua_push_entry(lua, "call");
    lua_pushlightuserdata(lua, call->results);
    lua_pushstring(lua, place.file);
    lua_pushinteger(lua, place.line);
    push_original(lua, call->function->reference);
    for (size_t k = 0; k < call->arguments->count; k++) ws_lua_push_value(lua, call->arguments->items[k]);
    lua_call(lua, 4 + (int)call->arguments->count, 0);
    return 0;
}

static bool call(const ws_function *function, const ws_value *arguments, ws_value *results, ws_error *error) {
    return ws_lua_protect(function->context, call_in_lua, &(function_call){function, arguments, results},
                          error);
}

/* Takes a table of a tree, a key or nil, a file or nil, a line, a reference and a kind; then the value, and
 * for a function its parameters and seed. The kind "same" repeats a value of the tree. Gives the new value.
 */
static int put(lua_State *lua) {
    /* In the order of ws_value_kind. */
    const char *const *kinds = WS_NAMES("same", "number", "boolean", "string", "table", "array", "function",
                                        "expression", "wavelet", "other");
    luaL_checktype(lua, 1, LUA_TLIGHTUSERDATA);
    ws_value *table = lua_touserdata(lua, 1);
    ws_tree *tree = table->tree;
    if (lua_isstring(lua, 3)) ws_set_place(tree, lua_tostring(lua, 3), (int)lua_tointeger(lua, 4));
    ws_value value = {(ws_value_kind)luaL_checkoption(lua, 6, NULL, kinds),
                      .reference = (int)lua_tointeger(lua, 5),
                      .number = lua_isboolean(lua, 7) ? lua_toboolean(lua, 7) : lua_tonumber(lua, 7),
                      .text = lua_type(lua, 7) == LUA_TSTRING ? lua_tostring(lua, 7) : NULL,
                      .array = (ws_array *)ws_lua_to_array(lua, 7)};
    value.is_integer = lua_isinteger(lua, 7) && value.number < 0x1p63;
    value.from_lists = value.array && lua_toboolean(lua, 8);
    ws_function function = {evaluate, call, ws_lua_interpreter(lua), .reference = value.reference,
                            .seed = (uint64_t)lua_tointeger(lua, 9)};
    if (value.kind == WS_VALUE_FUNCTION) {
        snprintf(function.parameters, sizeof function.parameters, "%.3s", luaL_checkstring(lua, 8));
        value.function = &function;
    }
    if (value.kind == WS_VALUE_WAVELET) value.wavelet = ws_lua_to_tree(lua, 7)->wavelet;
    const ws_value *same = value.kind == WS_VALUE_MISSING ? lua_touserdata(lua, 7) : NULL;
    ws_value *own = ws_put_value(table, lua_tostring(lua, 2), same ? *same : value);
    if (tree->arena.failed) return luaL_error(lua, "out of memory");
    if (same) own->function = same->function; /* sources with one wavelet share its samples */
    lua_pushlightuserdata(lua, own);
    return 1;
}

const luaL_Reg ws_lua_value_functions[] = {
    {"new_tree", new_tree}, {"put", put}, {"before_random", before_random}, {NULL, NULL}};

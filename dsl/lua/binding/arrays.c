/* Arrays as scripts see them: read-only nested lists, indexed from 1, with a `shape`. */
#include "dsl/lua/binding/binding.h"

#include <string.h>

static const char type_name[] = "wavesmith.array";

const ws_array *ws_lua_to_array(lua_State *lua, int index) { return luaL_testudata(lua, index, type_name); }

static int push_shape(lua_State *lua, const ws_array *array) {
    lua_createtable(lua, array->rank, 0);
    for (int k = 0; k < array->rank; k++) {
        lua_pushinteger(lua, (lua_Integer)array->shape[k]);
        lua_rawseti(lua, -2, k + 1);
    }
    return 1;
}

static int get_item(lua_State *lua) {
    const ws_array *array = luaL_checkudata(lua, 1, type_name);
    if (lua_type(lua, 2) == LUA_TSTRING)
        return strcmp(lua_tostring(lua, 2), "shape") == 0 ? push_shape(lua, array) : 0;
    size_t index = (size_t)lua_tointeger(lua, 2) - 1;
    if (index >= array->shape[0]) return 0;
    if (array->rank == 1) {
        lua_pushnumber(lua, ws_array_get(array, index));
        return 1;
    }
    ws_array *part = ws_lua_new_array(lua);
    *part = (ws_array){.rank = array->rank - 1, .type = array->type};
    memcpy(part->shape, array->shape + 1, (size_t)part->rank * sizeof *part->shape);
    part->data = (char *)array->data + index * ws_array_bytes(part);
    lua_pushvalue(lua, 1);
    lua_setiuservalue(lua, -2, 1); /* a part keeps the whole alive */
    return 1;
}

static int set_item(lua_State *lua) {
    return luaL_error(lua, "arrays are read-only; copy the values into a table to change them");
}

static int length(lua_State *lua) {
    const ws_array *array = luaL_checkudata(lua, 1, type_name);
    lua_pushinteger(lua, (lua_Integer)array->shape[0]);
    return 1;
}

static int collect(lua_State *lua) {
    ws_array_free(luaL_checkudata(lua, 1, type_name));
    return 0;
}

ws_array *ws_lua_new_array(lua_State *lua) {
    static const luaL_Reg methods[] = {
        {"__index", get_item}, {"__newindex", set_item}, {"__len", length}, {"__gc", collect}, {NULL, NULL}};
    return ws_lua_new_object(lua, sizeof(ws_array), type_name, methods);
}

/* Of the value on top of the stack; 0 unless it is an array, or a table with only a list's indices. */
static size_t list_length(lua_State *lua) {
    if (ws_lua_to_array(lua, -1)) return (size_t)luaL_len(lua, -1);
    lua_Integer count = lua_istable(lua, -1) ? luaL_len(lua, -1) : 0;
    for (lua_pushnil(lua); count > 0 && lua_next(lua, -2); lua_pop(lua, 1)) {
        if (lua_isinteger(lua, -2) && lua_tointeger(lua, -2) >= 1 && lua_tointeger(lua, -2) <= count)
            continue;
        lua_pop(lua, 2);
        return 0;
    }
    if (count <= 0) lua_pop(lua, 1);
    return count > 0 ? (size_t)count : 0;
}

/* From the value on top of the stack, which it pops. */
static bool fill(lua_State *lua, const ws_array *array, int depth, double **next) {
    bool ok =
        depth < array->rank ? list_length(lua) == array->shape[depth] : lua_type(lua, -1) == LUA_TNUMBER;
    if (ok && depth == array->rank) *(*next)++ = lua_tonumber(lua, -1);
    for (size_t k = 0; ok && depth < array->rank && k < array->shape[depth]; k++) {
        lua_geti(lua, -1, (lua_Integer)k + 1);
        ok = fill(lua, array, depth + 1, next);
    }
    lua_pop(lua, 1);
    return ok;
}

/* Gives an array as it is, nested lists of numbers of equal lengths as a float64 array, and else nothing. */
static int to_array(lua_State *lua) {
    lua_settop(lua, 1);
    if (ws_lua_to_array(lua, 1)) return 1;
    size_t shape[WS_MAX_RANK];
    int rank = 0;
    for (; rank < WS_MAX_RANK && (shape[rank] = list_length(lua)) > 0; rank++) lua_geti(lua, -1, 1);
    if (rank == 0 || lua_type(lua, -1) != LUA_TNUMBER) return 0;
    ws_array *array = ws_lua_new_array(lua);
    ws_error error;
    if (!ws_array_create(array, rank, shape, WS_FLOAT64, &error)) ws_lua_check(lua, &error);
    ws_lua_count_memory(lua, ws_array_bytes(array));
    lua_pushvalue(lua, 1);
    return fill(lua, array, 0, &(double *){array->data});
}

const luaL_Reg ws_lua_array_functions[] = {{"to_array", to_array}, {NULL, NULL}};

/* Arrays as scripts see them: read-only nested lists, indexed from 1, with a `shape`. */
#include "dsl/lua/binding/binding.h"

#include <limits.h>
#include <math.h>
#include <string.h>

static const char type_name[] = "wavesmith.array";

ws_array *ws_lua_new_array(lua_State *lua) {
    ws_array *array = lua_newuserdatauv(lua, sizeof *array, 1);
    *array = (ws_array){0};
    luaL_setmetatable(lua, type_name);
    return array;
}

void ws_lua_weigh_array(lua_State *lua, const ws_array *array) {
    size_t kilobytes = ws_array_bytes(array) / 1024;
    if (kilobytes > 0) lua_gc(lua, LUA_GCSTEP, kilobytes < INT_MAX ? (int)kilobytes : INT_MAX);
}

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

static int is_array(lua_State *lua) {
    lua_pushboolean(lua, ws_lua_to_array(lua, 1) != NULL);
    return 1;
}

/* From a list of numbers, or from an array of one axis. */
static int to_array(lua_State *lua) {
    size_t count = (size_t)luaL_len(lua, 1);
    ws_array *array = ws_lua_new_array(lua);
    ws_error error;
    if (!ws_array_create(array, 1, &count, WS_FLOAT64, &error)) return ws_lua_raise(lua, &error);
    for (size_t k = 0; k < count; k++) {
        lua_geti(lua, 1, (lua_Integer)k + 1);
        ws_array_set(array, k, lua_tonumber(lua, -1));
        lua_pop(lua, 1);
    }
    return 1;
}

static size_t list_length(lua_State *lua) {
    return lua_istable(lua, -1) || ws_lua_to_array(lua, -1) ? (size_t)luaL_len(lua, -1) : 0;
}

/* From the value on top of the stack, which it pops. */
static bool fill_dense(lua_State *lua, const ws_array *array, int depth, double **next) {
    bool ok = depth < array->rank
                  ? list_length(lua) == array->shape[depth]
                  : lua_type(lua, -1) == LUA_TNUMBER && isfinite(*(*next)++ = lua_tonumber(lua, -1));
    for (size_t k = 0; ok && depth < array->rank && k < array->shape[depth]; k++) {
        lua_geti(lua, -1, (lua_Integer)k + 1);
        ok = fill_dense(lua, array, depth + 1, next);
    }
    lua_pop(lua, 1);
    return ok;
}

/* Takes nested lists or an array, and perhaps a shape. Gives a float64 array, or nothing if they do not fit.
 */
static int to_dense_array(lua_State *lua) {
    size_t shape[WS_MAX_RANK];
    int rank = 0;
    bool given = lua_istable(lua, 2);
    for (lua_pushvalue(lua, 1); given ? rank < ws_min((int)lua_rawlen(lua, 2), WS_MAX_RANK)
                                      : rank < WS_MAX_RANK && list_length(lua) > 0;
         rank++) {
        if (!given) shape[rank] = list_length(lua);
        lua_geti(lua, given ? 2 : -1, given ? rank + 1 : 1);
        if (given) shape[rank] = (size_t)lua_tointeger(lua, -1);
    }
    ws_array *array = ws_lua_new_array(lua);
    ws_error error;
    if (!ws_array_create(array, rank, shape, WS_FLOAT64, &error)) return ws_lua_raise(lua, &error);
    ws_lua_weigh_array(lua, array);
    lua_pushvalue(lua, 1);
    return rank > 0 && fill_dense(lua, array, 0, &(double *){array->data});
}

/* Takes the samples, their interval and start, a time, and the step at which it is being sampled. */
static int interpolate_trace(lua_State *lua) {
    ws_trace trace = {.samples = *(const ws_array *)luaL_checkudata(lua, 1, type_name),
                      .interval = luaL_checknumber(lua, 2),
                      .start = luaL_checknumber(lua, 3)};
    double value;
    ws_trace_sample(&trace, luaL_checknumber(lua, 4), luaL_optnumber(lua, 5, trace.interval), 1, &value);
    lua_pushnumber(lua, value);
    return 1;
}

void ws_lua_add_arrays(lua_State *lua) {
    static const luaL_Reg methods[] = {
        {"__index", get_item}, {"__newindex", set_item}, {"__len", length}, {"__gc", collect}, {NULL, NULL}};
    static const luaL_Reg functions[] = {{"is_array", is_array},
                                         {"to_array", to_array},
                                         {"to_dense_array", to_dense_array},
                                         {"interpolate_trace", interpolate_trace},
                                         {NULL, NULL}};
    luaL_newmetatable(lua, type_name);
    luaL_setfuncs(lua, methods, 0);
    lua_pop(lua, 1);
    luaL_setfuncs(lua, functions, 0);
}

/* Reads members of the table on top of the stack. */
#include "dsl/lua/binding/binding.h"

double ws_lua_number(lua_State *lua, const char *key) {
    lua_getfield(lua, -1, key);
    double value = lua_tonumber(lua, -1);
    lua_pop(lua, 1);
    return value;
}

int ws_lua_int(lua_State *lua, const char *key) { return (int)ws_lua_number(lua, key); }

bool ws_lua_flag(lua_State *lua, const char *key) {
    lua_getfield(lua, -1, key);
    bool value = lua_toboolean(lua, -1);
    lua_pop(lua, 1);
    return value;
}

const char *ws_lua_string(lua_State *lua, const char *key) {
    const char *value = lua_getfield(lua, -1, key) == LUA_TSTRING ? lua_tostring(lua, -1) : NULL;
    lua_pop(lua, 1);
    return value;
}

ws_place ws_lua_place(lua_State *lua, const char *key) {
    ws_place place = WS_NOWHERE;
    if (lua_getfield(lua, -1, key) == LUA_TTABLE)
        place = (ws_place){ws_lua_string(lua, "file"), ws_lua_int(lua, "line")};
    lua_pop(lua, 1);
    return place;
}

int ws_lua_enter(lua_State *lua, const char *key) {
    luaL_checkstack(lua, LUA_MINSTACK, NULL);
    return lua_getfield(lua, -1, key) == LUA_TTABLE ? (int)lua_rawlen(lua, -1) : 0;
}

int ws_lua_numbers(lua_State *lua, const char *key, double *values, int room) {
    int count = ws_lua_enter(lua, key);
    WS_EACH_ITEM(lua, k, ws_min(count, room)) { values[k] = lua_tonumber(lua, -1); }
    lua_pop(lua, 1);
    return count;
}

void ws_lua_to_axes(lua_State *lua, int dimensions, double values[WS_AXES]) {
    for (int axis = 0, item = 1; axis < WS_AXES; axis++) {
        if (!ws_axis_used(dimensions, axis)) continue;
        lua_rawgeti(lua, -1, item++);
        values[axis] = lua_tonumber(lua, -1);
        lua_pop(lua, 1);
    }
}

void ws_lua_axes(lua_State *lua, const char *key, int dimensions, double values[WS_AXES]) {
    if (ws_lua_enter(lua, key) > 0) ws_lua_to_axes(lua, dimensions, values);
    lua_pop(lua, 1);
}

void ws_lua_set_integer(lua_State *lua, const char *key, int value) {
    lua_pushinteger(lua, value);
    lua_setfield(lua, -2, key);
}

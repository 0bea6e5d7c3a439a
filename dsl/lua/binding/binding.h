/* What the files of the Lua binding share. Everything here may raise a Lua error, but for ws_lua_protect. */
#ifndef WS_LUA_BINDING_H
#define WS_LUA_BINDING_H

#include "dsl/lua/interpreter.h"

#include <lauxlib.h>
#include <lua.h>

struct ws_interpreter {
    lua_State *lua;
    size_t bytes;
    ws_script_host host;
    ws_path script;  /* the name of the last one */
    ws_error raised; /* the last fault that C threw into Lua, which keeps no status */
    /* Of the script's function that is being evaluated, if any. */
    ws_evaluation *evaluation;
    uint64_t seed;
    bool seeded; /* for the point that it is at */
};

static inline ws_interpreter *ws_lua_interpreter(lua_State *lua) {
    return *(ws_interpreter **)lua_getextraspace(lua);
}

/* Tables in the registry: language/script.lua, and by their references the Lua values that trees were made
 * from. */
#define WS_LUA_ENTRIES "wavesmith.entries"
#define WS_LUA_ORIGINALS "wavesmith.originals"

/* The Lua files of language/ and physics/, which CMake compiles in. The list ends with a NULL name. */
extern const ws_hole ws_lua_modules[];

/* Calls `function` with `context` as a light userdata, and turns a Lua error into a fault. */
bool ws_lua_protect(ws_interpreter *self, lua_CFunction function, void *context, ws_error *error);
/* If there is a fault, throws it into Lua so that it comes out of ws_lua_protect with its status, and clears
 * it. */
void ws_lua_check(lua_State *lua, ws_error *error);
/* Pushes a function of language/script.lua. */
void ws_lua_push_entry(lua_State *lua, const char *name);
/* Pushes a zeroed userdata, whose metatable is registered as `type` and has these methods. */
void *ws_lua_new_object(lua_State *lua, size_t size, const char *type, const luaL_Reg *methods);
#define WS_LUA_FINALISER(function) ((const luaL_Reg[]){{"__gc", function}, {NULL, NULL}})
/* Tells the collector of memory that an object holds outside Lua. */
void ws_lua_count_memory(lua_State *lua, size_t bytes);

/* Pushes an array for scripts, empty until the caller fills it. It is freed with the Lua value. */
ws_array *ws_lua_new_array(lua_State *lua);
/* NULL if the value is no array. */
const ws_array *ws_lua_to_array(lua_State *lua, int index);

/* Pushes an empty tree, and gives its root. */
ws_value *ws_lua_new_tree(lua_State *lua);
/* The root of the tree at that index; NULL for nil. */
ws_value *ws_lua_to_tree(lua_State *lua, int index);
/* An array that the value owns passes to Lua. */
void ws_lua_push_value(lua_State *lua, ws_value *value);
/* Pushes a place for a problem, which it only borrows. */
wavesmith_problem **ws_lua_new_problem(lua_State *lua);
wavesmith_problem *ws_lua_to_problem(lua_State *lua, int index);

/* The functions of the module wavesmith.native. */
extern const luaL_Reg ws_lua_array_functions[], ws_lua_value_functions[], ws_lua_reader_functions[],
    ws_lua_problem_functions[];

#endif

#include "dsl/lua/binding/interpreter.h"

#include "dsl/lua/binding/binding.h"
#include "dsl/lua/binding/modules.h"
#include "runtime/system/text/spelling.h"

#include <lualib.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(LUA_VERSION_NUM == 504, "the language is Lua 5.4");

enum { MEMORY_LIMIT_MIB = 1024, INSTRUCTIONS_BETWEEN_POLLS = 100000 };
static const size_t memory_limit = (size_t)MEMORY_LIMIT_MIB << 20;

#define TOO_MUCH_MEMORY                                                                                      \
    "the script needs more than the %d MiB of memory that it may have; look for a loop that never ends, "    \
    "and give large models as files or functions, not as tables"

static const char entries_key[] = "wavesmith.entries", script_key[] = "wavesmith.script_name";

static void poll_script(lua_State *lua, lua_Debug *event);

static void poll_every(lua_State *lua, int instructions) {
    lua_sethook(lua, poll_script, LUA_MASKCOUNT, instructions);
}

/* A failed allocation has no line, so what doubles past the limit is granted, and the next instruction fails.
 */
static void *allocate(void *context, void *block, size_t old_size, size_t size) {
    wavesmith *w = context;
    size_t before = w->lua_bytes, others = before - (block ? old_size : 0);
    if (size == 0) {
        free(block);
        w->lua_bytes = others;
        return NULL;
    }
    void *moved = size <= 3 * memory_limit - others ? realloc(block, size) : NULL;
    if (moved) w->lua_bytes = others + size;
    if (w->lua_bytes > memory_limit && (before <= memory_limit || size > memory_limit / 1024))
        poll_every(w->lua, 1);
    return moved;
}

static void poll_script(lua_State *lua, lua_Debug *event) {
    wavesmith *w = ws_lua_handle(lua);
    if (w->stopping) {
        /* From now on the script fails at each instruction, so that no pcall can go on. Our own modules may
         * still tidy up. */
        if (lua_gethookcount(lua) == 1 && lua_getinfo(lua, "S", event) && event->source[0] == '=') return;
        poll_every(lua, 1);
        poll_every(w->lua, 1);
        lua_pushliteral(lua, "stopped");
        lua_error(lua);
    }
    if (w->lua_bytes > memory_limit) lua_gc(lua, LUA_GCCOLLECT);
    if (lua_gethookcount(lua) == 1) poll_every(lua, INSTRUCTIONS_BETWEEN_POLLS);
    if (w->lua_bytes <= memory_limit) return;
    lua_pushfstring(lua, TOO_MUCH_MEMORY, MEMORY_LIMIT_MIB);
    lua_error(lua);
}

int ws_lua_raise(lua_State *lua, const ws_error *error) {
    ws_lua_handle(lua)->raised = *error;
    lua_pushstring(lua, error->message);
    return lua_error(lua);
}

void ws_lua_push_entry(lua_State *lua, const char *name) {
    lua_getfield(lua, LUA_REGISTRYINDEX, entries_key);
    lua_getfield(lua, -1, name);
    lua_remove(lua, -2);
}

static int explain(lua_State *lua) {
    ws_lua_push_entry(lua, "explain");
    lua_insert(lua, 1);
    lua_call(lua, 1, 1);
    return 1;
}

bool ws_lua_protect(wavesmith *w, lua_CFunction function, void *context, ws_error *error) {
    lua_State *lua = w->lua;
    if (!lua_checkstack(lua, 3)) return ws_out_of_memory(error);
    int top = lua_gettop(lua);
    lua_pushcfunction(lua, explain);
    lua_pushcfunction(lua, function);
    lua_pushlightuserdata(lua, context);
    int code = lua_pcall(lua, 1, 0, top + 1);
    if (code != LUA_OK) {
        const char *message = lua_type(lua, -1) == LUA_TSTRING ? lua_tostring(lua, -1) : "the script failed";
        bool failed = w->stopping || (w->raised.status == WS_FAILED && strstr(message, w->raised.message));
        if (code == LUA_ERRMEM) {
            lua_rawgetp(lua, LUA_REGISTRYINDEX, script_key);
            ws_error_set(error, WS_BAD_INPUT, (ws_place){lua_tostring(lua, -1), 0}, TOO_MUCH_MEMORY,
                         MEMORY_LIMIT_MIB);
        } else {
            ws_error_set(error, failed ? WS_FAILED : WS_BAD_INPUT, WS_NOWHERE, "%s", message);
        }
    }
    lua_settop(lua, top);
    return code == LUA_OK;
}

static int call_upvalue(lua_State *lua) {
    lua_pushvalue(lua, lua_upvalueindex(1));
    lua_insert(lua, 1);
    lua_call(lua, lua_gettop(lua) - 1, LUA_MULTRET);
    return lua_gettop(lua);
}

/* A tail call to a Lua function would forget the caller's line; one to a C function keeps it. */
static int keep_caller(lua_State *lua) {
    lua_settop(lua, 1);
    lua_pushcclosure(lua, call_upvalue, 1);
    return 1;
}

static int nearest(lua_State *lua) {
    ws_spelling spelling = {.word = luaL_checkstring(lua, 1)};
    luaL_checktype(lua, 2, LUA_TTABLE);
    lua_settop(lua, 2);
    int count = (int)lua_rawlen(lua, 2);
    WS_EACH_ITEM(lua, k, count) {
        if (lua_type(lua, -1) == LUA_TSTRING) ws_spelling_offer(&spelling, lua_tostring(lua, -1));
    }
    lua_pushstring(lua, spelling.nearest);
    return 1;
}

static int warn(lua_State *lua) {
    const wavesmith_callbacks *callbacks = &ws_lua_handle(lua)->callbacks;
    if (callbacks->warning) callbacks->warning(callbacks->context, luaL_checkstring(lua, 1));
    return 0;
}

static int open_native(lua_State *lua) {
    static const luaL_Reg functions[] = {
        {"keep_caller", keep_caller}, {"nearest", nearest}, {"warn", warn}, {NULL, NULL}};
    lua_newtable(lua);
    luaL_setfuncs(lua, functions, 0);
    ws_lua_add_operators(lua);
    ws_lua_add_arrays(lua);
    ws_lua_add_files(lua);
    ws_lua_add_run(lua);
    return 1;
}

/* The upvalues are the module and its globals. */
static int open_module(lua_State *lua) {
    const ws_lua_module *module = lua_touserdata(lua, lua_upvalueindex(1));
    const char *chunk = lua_pushfstring(lua, "=%s", module->name);
    if (luaL_loadbufferx(lua, module->text, strlen(module->text), chunk, "t") != LUA_OK)
        return lua_error(lua);
    lua_pushvalue(lua, lua_upvalueindex(2));
    lua_setupvalue(lua, -2, 1);
    lua_call(lua, 0, 1);
    return 1;
}

/* Our modules get a copy of the globals, so that nothing a script assigns can break them. */
static int open_language(lua_State *lua) {
    luaL_checkversion(lua);
    luaL_openlibs(lua);
    luaL_getsubtable(lua, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    lua_pushcfunction(lua, open_native);
    lua_setfield(lua, -2, "wavesmith.native");
    lua_newtable(lua);
    lua_pushglobaltable(lua);
    for (lua_pushnil(lua); lua_next(lua, -2);) {
        lua_pushvalue(lua, -2);
        lua_insert(lua, -2);
        lua_rawset(lua, -5);
    }
    lua_pop(lua, 1);
    for (const ws_lua_module *module = ws_lua_modules; module->name; module++) {
        lua_pushlightuserdata(lua, (void *)module);
        lua_pushvalue(lua, -2);
        lua_pushcclosure(lua, open_module, 2);
        lua_setfield(lua, -3, module->name);
    }
    lua_getglobal(lua, "require");
    lua_pushliteral(lua, "wavesmith.script");
    lua_call(lua, 1, 1);
    lua_setfield(lua, LUA_REGISTRYINDEX, entries_key);
    return 0;
}

bool ws_lua_open(wavesmith *w) {
    w->lua = lua_newstate(allocate, w);
    if (!w->lua) return false;
    *(wavesmith **)lua_getextraspace(w->lua) = w;
    poll_every(w->lua, INSTRUCTIONS_BETWEEN_POLLS);
    lua_pushcfunction(w->lua, open_language);
    return lua_pcall(w->lua, 0, 0, 0) == LUA_OK;
}

void ws_lua_close(wavesmith *w) {
    if (w->lua) lua_close(w->lua);
    w->lua = NULL;
}

void ws_lua_release(wavesmith *w, int *reference) {
    if (*reference) luaL_unref(w->lua, LUA_REGISTRYINDEX, *reference);
    *reference = 0;
}

/* The context is an entry's name and its two arguments. What it returns, if anything, is the simulation. */
static int call_entry(lua_State *lua) {
    const char *const *words = lua_touserdata(lua, 1);
    if (strcmp(words[0], "load") == 0) {
        lua_pushstring(lua, words[1]);
        lua_rawsetp(lua, LUA_REGISTRYINDEX, script_key);
    }
    ws_lua_push_entry(lua, words[0]);
    lua_pushstring(lua, words[1]);
    lua_pushstring(lua, words[2]);
    lua_call(lua, 2, 1);
    if (!lua_isnil(lua, -1)) ws_lua_handle(lua)->simulation = luaL_ref(lua, LUA_REGISTRYINDEX);
    return 0;
}

bool ws_lua_set_option(wavesmith *w, const char *name, const char *value, ws_error *error) {
    return ws_lua_protect(w, call_entry, (const char *[]){"set_option", name, value}, error);
}

bool ws_lua_load_script(wavesmith *w, const char *name, const char *text, ws_error *error) {
    ws_lua_release(w, &w->simulation);
    return ws_lua_protect(w, call_entry, (const char *[]){"load", name, text}, error);
}

static int describe(lua_State *lua) {
    ws_context *job = lua_touserdata(lua, 1);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, ws_lua_handle(lua)->simulation);
    ws_read_simulation(lua, job);
    return 0;
}

bool ws_lua_describe(wavesmith *w, ws_context *job, ws_error *error) {
    return ws_lua_protect(w, describe, job, error);
}

#include "dsl/lua/binding/binding.h"

#include <limits.h>
#include <lualib.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(LUA_VERSION_NUM == 504, "the language is Lua 5.4");

enum { MEMORY_LIMIT_MIB = 1024, INSTRUCTIONS_BETWEEN_POLLS = 100000 };
static const size_t memory_limit = (size_t)MEMORY_LIMIT_MIB << 20;

#define TOO_MUCH_MEMORY                                                                                      \
    "the script needs more than the %d MiB of memory that it may have; look for a loop that never ends, "    \
    "and give large models as files or functions, not as tables"

static void poll_script(lua_State *lua, lua_Debug *event);

static void poll_every(lua_State *lua, int instructions) {
    lua_sethook(lua, poll_script, LUA_MASKCOUNT, instructions);
}

/* Lua reports a failed allocation without a line. So one that passes the limit is granted, up to three times
 * the limit, and the next instruction fails. */
static void *allocate(void *context, void *block, size_t old_size, size_t size) {
    ws_interpreter *self = context;
    size_t before = self->bytes, others = before - (block ? old_size : 0);
    if (size == 0) {
        free(block);
        self->bytes = others;
        return NULL;
    }
    void *moved = size <= 3 * memory_limit - others ? realloc(block, size) : NULL;
    if (moved) self->bytes = others + size;
    if (self->bytes > memory_limit && (before <= memory_limit || size > memory_limit / 1024))
        poll_every(self->lua, 1);
    return moved;
}

static void poll_script(lua_State *lua, lua_Debug *event) {
    ws_interpreter *self = ws_lua_interpreter(lua);
    if (*self->host.stopping) {
        /* From now on the script fails at each instruction, so that no pcall can go on. Our own modules may
         * still tidy up. */
        if (lua_gethookcount(lua) == 1 && lua_getinfo(lua, "S", event) && event->source[0] == '=') return;
        poll_every(lua, 1);
        poll_every(self->lua, 1);
        lua_pushliteral(lua, "stopped");
        lua_error(lua);
    }
    if (self->bytes > memory_limit) lua_gc(lua, LUA_GCCOLLECT);
    if (lua_gethookcount(lua) == 1) poll_every(lua, INSTRUCTIONS_BETWEEN_POLLS);
    if (self->bytes <= memory_limit) return;
    lua_pushfstring(lua, TOO_MUCH_MEMORY, MEMORY_LIMIT_MIB);
    lua_error(lua);
}

void ws_lua_check(lua_State *lua, ws_error *error) {
    if (error->status == WS_OK) return;
    ws_lua_interpreter(lua)->raised = *error;
    error->status = WS_OK;
    lua_pushstring(lua, error->message);
    lua_error(lua);
}

void *ws_lua_new_object(lua_State *lua, size_t size, const char *type, const luaL_Reg *methods) {
    void *object = memset(lua_newuserdatauv(lua, size, 1), 0, size);
    if (luaL_newmetatable(lua, type)) luaL_setfuncs(lua, methods, 0);
    lua_setmetatable(lua, -2);
    return object;
}

void ws_lua_count_memory(lua_State *lua, size_t bytes) {
    size_t kilobytes = bytes / 1024;
    if (kilobytes > 0) lua_gc(lua, LUA_GCSTEP, kilobytes < INT_MAX ? (int)kilobytes : INT_MAX);
}

void ws_lua_push_entry(lua_State *lua, const char *name) {
    lua_getfield(lua, LUA_REGISTRYINDEX, WS_LUA_ENTRIES);
    lua_getfield(lua, -1, name);
    lua_remove(lua, -2);
}

static int explain(lua_State *lua) {
    ws_lua_push_entry(lua, "explain");
    lua_insert(lua, 1);
    lua_call(lua, 1, 1);
    return 1;
}

bool ws_lua_protect(ws_interpreter *self, lua_CFunction function, void *context, ws_error *error) {
    lua_State *lua = self->lua;
    if (!lua_checkstack(lua, 3)) return ws_out_of_memory(error);
    int top = lua_gettop(lua);
    lua_pushcfunction(lua, explain);
    lua_pushcfunction(lua, function);
    lua_pushlightuserdata(lua, context);
    int code = lua_pcall(lua, 1, 0, top + 1);
    if (code != LUA_OK) {
        const char *message = lua_type(lua, -1) == LUA_TSTRING ? lua_tostring(lua, -1) : "the script failed";
        bool failed = *self->host.stopping ||
                      (self->raised.status == WS_FAILED && strstr(message, self->raised.message));
        if (code == LUA_ERRMEM)
            ws_error_set(error, WS_BAD_INPUT, WS_IN_FILE(self->script.text), TOO_MUCH_MEMORY,
                         MEMORY_LIMIT_MIB);
        else
            ws_error_set(error, failed ? WS_FAILED : WS_BAD_INPUT, WS_NOWHERE, "%s", message);
    }
    lua_settop(lua, top);
    return code == LUA_OK;
}

/* The upvalues are the function, its name, and how many arguments it takes; -1 is any number. */
static int call_checked(lua_State *lua) {
    int most = (int)lua_tointeger(lua, lua_upvalueindex(3)), count = lua_gettop(lua);
    while (most >= 0 && count > most && lua_isnil(lua, count)) count--;
    if (most >= 0 && count > most)
        return luaL_error(lua, "%s takes %d argument%s, but got %d", lua_tostring(lua, lua_upvalueindex(2)),
                          most, most == 1 ? "" : "s", count);
    lua_pushvalue(lua, lua_upvalueindex(1));
    lua_insert(lua, 1);
    lua_call(lua, lua_gettop(lua) - 1, LUA_MULTRET);
    return lua_gettop(lua);
}

/* Takes a function and its name, and gives one that refuses extra arguments. It also keeps the caller's line,
 * which a tail call to a Lua function would lose. */
static int expose(lua_State *lua) {
    lua_Debug info;
    luaL_checktype(lua, 1, LUA_TFUNCTION);
    lua_settop(lua, 2);
    lua_pushvalue(lua, 1);
    lua_getinfo(lua, ">u", &info);
    lua_pushinteger(lua, info.isvararg ? -1 : info.nparams);
    lua_pushcclosure(lua, call_checked, 3);
    return 1;
}

static int open_native(lua_State *lua) {
    static const luaL_Reg own[] = {{"expose", expose}, {"new_math", luaopen_math}, {NULL, NULL}};
    const luaL_Reg *lists[] = {own, ws_lua_array_functions, ws_lua_value_functions, ws_lua_reader_functions,
                               ws_lua_problem_functions};
    lua_newtable(lua);
    for (size_t k = 0; k < sizeof lists / sizeof *lists; k++) luaL_setfuncs(lua, lists[k], 0);
    luaL_getsubtable(lua, LUA_REGISTRYINDEX, WS_LUA_ORIGINALS);
    lua_setfield(lua, -2, "originals");
    lua_pushinteger(lua, WS_MAX_RECEIVERS);
    lua_setfield(lua, -2, "max_receivers");
    luaL_getsubtable(lua, -1, "simulation_keys");
    for (int k = 0; ws_simulation_keys[k]; k++) {
        lua_pushboolean(lua, true);
        lua_setfield(lua, -2, ws_simulation_keys[k]);
    }
    luaL_getsubtable(lua, -2, "sources");
    for (const ws_hole *module = ws_lua_modules; module->name; module++) {
        lua_pushstring(lua, module->text);
        lua_setfield(lua, -2, module->name);
    }
    lua_pop(lua, 2);
    return 1;
}

static int open_language(lua_State *lua) {
    extern const char ws_module_script[];
    luaL_checkversion(lua);
    luaL_openlibs(lua);
    luaL_requiref(lua, "wavesmith.native", open_native, false);
    if (luaL_loadbuffer(lua, ws_module_script, strlen(ws_module_script), "=wavesmith.script")) lua_error(lua);
    lua_call(lua, 0, 1);
    lua_setfield(lua, LUA_REGISTRYINDEX, WS_LUA_ENTRIES);
    return 0;
}

ws_interpreter *ws_open_interpreter(ws_script_host host) {
    ws_interpreter *self = calloc(1, sizeof *self);
    if (self) self->host = host;
    if (self && (self->lua = lua_newstate(allocate, self))) {
        *(ws_interpreter **)lua_getextraspace(self->lua) = self;
        lua_pushcfunction(self->lua, open_language);
        bool ok = lua_pcall(self->lua, 0, 0, 0) == LUA_OK;
        poll_every(self->lua, INSTRUCTIONS_BETWEEN_POLLS);
        if (ok) return self;
    }
    ws_close_interpreter(self);
    return NULL;
}

void ws_close_interpreter(ws_interpreter *self) {
    if (self && self->lua) lua_close(self->lua);
    free(self);
}

/* A call of language/script.lua, with a name and a text, a list, or a problem and its equations. */
typedef struct {
    const char *entry, *name, *text;
    ws_value *list;
    wavesmith_problem *problem; /* afterwards, the one that it returns */
} entry_call;

static int call_entry(lua_State *lua) {
    entry_call *call = lua_touserdata(lua, 1);
    ws_lua_push_entry(lua, call->entry);
    if (call->list) {
        lua_pushlightuserdata(lua, call->list);
        lua_pushstring(lua, call->text);
    } else if (call->problem) {
        *ws_lua_new_problem(lua) = call->problem;
        lua_pushinteger(lua, call->problem->equations.dimensions);
        ws_lua_push_value(lua, ws_at(ws_keys_of(call->problem, &call->problem->error), "equations").value);
    } else {
        lua_pushstring(lua, call->name);
        lua_pushstring(lua, call->text);
    }
    lua_call(lua, lua_gettop(lua) - 2, 1);
    call->problem = lua_isnil(lua, -1) ? NULL : ws_lua_to_problem(lua, -1);
    return 0;
}

bool ws_set_script_option(ws_interpreter *self, const char *name, const char *value, ws_error *error) {
    return ws_lua_protect(self, call_entry, &(entry_call){.entry = "set_option", .name = name, .text = value},
                          error);
}

bool ws_set_script_refinement(ws_interpreter *self, int times, ws_error *error) {
    ws_path text = ws_path_format("%d", times);
    return ws_lua_protect(self, call_entry, &(entry_call){.entry = "set_refinement", .name = text.text},
                          error);
}

bool ws_load_script(ws_interpreter *self, const char *name, const char *text, wavesmith_problem **problem,
                    ws_error *error) {
    self->script = ws_path_format("%s", name);
    entry_call call = {.entry = "load", .name = name, .text = text};
    bool ok = ws_lua_protect(self, call_entry, &call, error);
    *problem = call.problem;
    return ok;
}

bool ws_write_physics(ws_interpreter *self, wavesmith_problem *problem, ws_error *error) {
    return ws_lua_protect(self, call_entry, &(entry_call){.entry = "write_physics", .problem = problem},
                          error);
}

bool ws_evaluate_keys(ws_interpreter *self, const char *text, ws_value *list, ws_error *error) {
    return ws_lua_protect(self, call_entry,
                          &(entry_call){.entry = "evaluate_keys", .text = text, .list = list}, error);
}

bool ws_describe_script(ws_interpreter *self, ws_value *list, ws_error *error) {
    return ws_lua_protect(self, call_entry, &(entry_call){.entry = "describe", .list = list}, error);
}

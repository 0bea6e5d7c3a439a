/* sim:run{...}: a run that a script starts by itself. */
#include "dsl/api/operations/keys.h"
#include "dsl/lua/binding/binding.h"

#include <string.h>

static const char run_type[] = "wavesmith.run";

typedef struct {
    ws_context job;
    ws_user_settings settings;
} script_run;

static int close_run(lua_State *lua) {
    script_run *run = luaL_checkudata(lua, 1, run_type);
    ws_context_clear(ws_lua_handle(lua), &run->job);
    ws_free_settings(&run->settings);
    return 0;
}

/* The handle's settings, changed by a table of text in which false restores a default. */
static bool choose(lua_State *lua, int table, ws_user_settings *settings, ws_error *error) {
    if (!ws_lua_handle(lua)->settings.script_runs)
        return ws_input_error(
            error, WS_NOWHERE,
            "the script calls sim:run, but only wavesmith run lets it; return the simulation instead");
    if (!ws_copy_settings(settings, &ws_lua_handle(lua)->settings, error)) return false;
    for (lua_pushnil(lua); lua_next(lua, table); lua_pop(lua, 1)) {
        const ws_setting *setting = ws_find_setting(luaL_checkstring(lua, -2), error);
        if (!setting || !ws_change_setting(settings, setting, lua_tostring(lua, -1), error)) return false;
    }
    settings->keep = ws_setting_or(settings->keep, !settings->resume);
    return true;
}

static void set_number(lua_State *lua, const char *key, double value) {
    lua_pushnumber(lua, value);
    lua_setfield(lua, -2, key);
}

static void set_text(lua_State *lua, const char *key, const char *text) {
    lua_pushstring(lua, text);
    lua_setfield(lua, -2, key);
}

static void push_report(lua_State *lua, const wavesmith_report *report) {
    lua_newtable(lua);
    set_text(lua, "backend", report->backend);
    set_text(lua, "schedule", report->schedule);
    ws_lua_set_integer(lua, "steps", report->steps);
    ws_lua_set_integer(lua, "samples", report->samples);
    set_number(lua, "dt", report->dt);
    set_number(lua, "stable_dt", report->stable_dt);
    set_number(lua, "sample", report->sample);
    set_number(lua, "cells", report->cells);
    set_number(lua, "compile_seconds", report->compile_seconds);
    set_number(lua, "stepping_seconds", report->stepping_seconds);
}

/* The arrays pass to Lua. */
static void push_results(lua_State *lua, ws_results *results) {
    lua_newtable(lua);
    for (ws_result *result = results->all; result != NULL && result < results->all + results->count;
         result++) {
        ws_array *array = ws_lua_new_array(lua);
        *array = result->values;
        result->values = (ws_array){0};
        ws_lua_weigh_array(lua, array);
        lua_setfield(lua, -2, result->name);
    }
}

/* Takes a simulation, its settings and perhaps a task's name, and gives the results by name and the report.
 */
static int run_simulation(lua_State *lua) {
    wavesmith *w = ws_lua_handle(lua);
    luaL_checktype(lua, 2, LUA_TTABLE);
    int task = lua_isnoneornil(lua, 3) ? -1 : luaL_checkoption(lua, 3, NULL, ws_operation_names);
    script_run *run = lua_newuserdatauv(lua, sizeof *run, 0);
    memset(run, 0, sizeof *run);
    luaL_setmetatable(lua, run_type);
    lua_toclose(lua, -1);
    w->busy_since = ws_now();

    ws_error error;
    if (!choose(lua, 2, &run->settings, &error)) return ws_lua_raise(lua, &error);
    lua_pushvalue(lua, 1);
    ws_read_simulation(lua, &run->job);
    if (!ws_adjust_survey(w, &run->job, &run->settings, &error)) return ws_lua_raise(lua, &error);
    bool ok = task >= 0
                  ? ws_run_operation(w, &run->job, &run->settings, (ws_operation_kind)task, NULL, &error)
                  : ws_context_plan(w, &run->job, &run->settings, &error) &&
                        ws_context_run(w, &run->job, &run->settings, &error);
    if (!ok) return ws_lua_raise(lua, &error);
    push_results(lua, &run->job.results);
    push_report(lua, &run->job.report);
    return 2;
}

void ws_lua_add_run(lua_State *lua) {
    static const luaL_Reg methods[] = {{"__close", close_run}, {"__gc", close_run}, {NULL, NULL}};
    luaL_newmetatable(lua, run_type);
    luaL_setfuncs(lua, methods, 0);
    lua_pop(lua, 1);
    lua_pushcfunction(lua, run_simulation);
    lua_setfield(lua, -2, "run");
}

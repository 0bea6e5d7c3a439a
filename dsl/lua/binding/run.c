/* sim:run{...}: a run that a script starts by itself. */
#include "dsl/api/study/study.h"
#include "dsl/lua/binding/binding.h"

#include <string.h>

static const char run_type[] = "wavesmith.run";

typedef struct {
    ws_context job;
    ws_choices choices;
} script_run;

static int close_run(lua_State *lua) {
    script_run *run = luaL_checkudata(lua, 1, run_type);
    ws_api_job_clear(ws_lua_handle(lua), &run->job);
    ws_choices_free(&run->choices);
    return 0;
}

/* The handle's choices, changed by a table of text in which false restores a default. */
static bool choose(lua_State *lua, int table, ws_choices *choices, ws_error *error) {
    if (!ws_choices_let_scripts_run(&ws_lua_handle(lua)->choices))
        return ws_input_error(
            error, WS_NOWHERE,
            "the script calls sim:run, but only wavesmith run lets it; return the simulation instead");
    if (!ws_choices_copy(choices, &ws_lua_handle(lua)->choices, error)) return false;
    for (lua_pushnil(lua); lua_next(lua, table); lua_pop(lua, 1)) {
        ws_setting setting;
        if (!ws_setting_named(luaL_checkstring(lua, -2), &setting, error) ||
            !ws_choices_set(choices, setting, lua_tostring(lua, -1), error))
            return false;
    }
    const char *resume = choices->values[WS_SET_RESUME];
    bool whole = !resume || strcmp(resume, "true") != 0;
    return choices->values[WS_SET_KEEP] || ws_choices_set(choices, WS_SET_KEEP, whole ? "true" : NULL, error);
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
    int task = lua_isnoneornil(lua, 3) ? -1 : luaL_checkoption(lua, 3, NULL, ws_task_names);
    script_run *run = lua_newuserdatauv(lua, sizeof *run, 0);
    memset(run, 0, sizeof *run);
    luaL_setmetatable(lua, run_type);
    lua_toclose(lua, -1);
    w->busy_since = ws_now();

    ws_error error;
    if (!choose(lua, 2, &run->choices, &error)) return ws_lua_raise(lua, &error);
    lua_pushvalue(lua, 1);
    ws_read_simulation(lua, &run->job);
    if (!ws_adjust_survey(w, &run->job, &run->choices, &error)) return ws_lua_raise(lua, &error);
    bool ok = task >= 0 ? ws_api_job_study(w, &run->job, &run->choices, (ws_task_kind)task, NULL, &error)
                        : ws_api_job_plan(w, &run->job, &run->choices, &error) &&
                              ws_api_job_run(w, &run->job, &run->choices, &error);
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

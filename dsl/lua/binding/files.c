/* The runtime's file readers, for language/files.lua. Each takes a checked table with `file` and options. */
#include "dsl/lua/binding/binding.h"
#include "dsl/lua/binding/interpreter.h"
#include "runtime/io/survey.h"

static const char points_type[] = "wavesmith.points", files_read[] = "wavesmith.files_read";

ws_read_options ws_read_file_options(lua_State *lua) {
    ws_read_options options = {.format = ws_lua_string(lua, "format"),
                               .type = ws_lua_string(lua, "type"),
                               .byte_order = ws_lua_string(lua, "byte_order"),
                               .transpose = ws_lua_flag(lua, "transpose"),
                               .scale = ws_lua_number(lua, "scale"),
                               .resample = ws_lua_flag(lua, "resample"),
                               .node_for_node = ws_lua_flag(lua, "node_for_node")};
    double shape[WS_MAX_RANK] = {0};
    options.rank = ws_min(ws_lua_numbers(lua, "shape", shape, WS_MAX_RANK), WS_MAX_RANK);
    for (int k = 0; k < WS_MAX_RANK; k++) options.shape[k] = (size_t)shape[k];
    ws_lua_numbers(lua, "spacing", options.spacing, WS_MAX_RANK);
    options.has_origin = ws_lua_numbers(lua, "origin", options.origin, WS_MAX_RANK) > 0;
    return options;
}

static const char *path_argument(lua_State *lua) {
    luaL_checktype(lua, 1, LUA_TTABLE);
    lua_settop(lua, 1);
    const char *path = ws_lua_string(lua, "file");
    luaL_argcheck(lua, path, 1, "no file");
    return path;
}

static void note_rows(lua_State *lua, const char *path, const ws_table_summary *table) {
    ws_observer observer = ws_observer_of(ws_lua_handle(lua));
    if (table->rows)
        ws_note(&observer, "%s: read %zu row%s, and skipped %zu line%s of titles and comments", path,
                table->rows, table->rows == 1 ? "" : "s", table->skipped, table->skipped == 1 ? "" : "s");
}

static int read_array(lua_State *lua) {
    const char *path = path_argument(lua);
    ws_read_options options = ws_read_file_options(lua);
    options.summary = &(ws_table_summary){0};
    ws_array *array = ws_lua_new_array(lua);
    ws_error error;
    if (!ws_read_array(path, &options, array, NULL, &error)) return ws_lua_raise(lua, &error);
    ws_lua_weigh_array(lua, array);
    note_rows(lua, path, options.summary);
    return 1;
}

/* Gives the samples, their interval (0 if the file has none) and the time of the first. */
static int read_trace(lua_State *lua) {
    const char *path = path_argument(lua);
    ws_read_options options = ws_read_file_options(lua);
    options.summary = &(ws_table_summary){0};
    ws_array *samples = ws_lua_new_array(lua);
    ws_trace trace;
    ws_error error;
    if (!ws_read_trace(path, &options, &trace, &error)) return ws_lua_raise(lua, &error);
    *samples = trace.samples;
    note_rows(lua, path, options.summary);
    lua_pushnumber(lua, trace.interval);
    lua_pushnumber(lua, trace.start);
    return 3;
}

static int free_points(lua_State *lua) {
    ws_positions_free(luaL_checkudata(lua, 1, points_type));
    return 0;
}

/* Owned by Lua, so that an error while they are copied leaks nothing. */
static ws_positions *new_points(lua_State *lua) {
    ws_positions *points = lua_newuserdatauv(lua, sizeof *points, 0);
    *points = (ws_positions){0};
    luaL_setmetatable(lua, points_type);
    return points;
}

/* A list of groups, each a list of points. */
static void push_groups(lua_State *lua, const ws_positions *points, int dimensions) {
    lua_createtable(lua, points->group_count, 0);
    for (int group = 0; group < points->group_count; group++) {
        lua_newtable(lua);
        for (int k = points->starts[group]; k < points->starts[group + 1]; k++) {
            lua_createtable(lua, dimensions, 0);
            for (int axis = 0, item = 1; axis < WS_AXES; axis++) {
                if (!ws_axis_used(dimensions, axis)) continue;
                lua_pushnumber(lua, points->points[k].at[axis]);
                lua_rawseti(lua, -2, item++);
            }
            lua_rawseti(lua, -2, k - points->starts[group] + 1);
        }
        lua_rawseti(lua, -2, group + 1);
    }
}

static ws_column column(lua_State *lua, const char *key) {
    const char *name = ws_lua_string(lua, key);
    return (ws_column){name, name ? 0 : ws_lua_int(lua, key)};
}

static int read_points(lua_State *lua) {
    const char *path = path_argument(lua);
    int dimensions = ws_lua_int(lua, "dimensions");
    ws_positions_options options = {
        .shot = column(lua, "shot"), .scale = ws_lua_number(lua, "scale"), .summary = &(ws_table_summary){0}};
    for (int axis = 0; axis < WS_AXES; axis++)
        options.axes[axis] = column(lua, (const char[]){ws_axis_letter(dimensions, axis), 0});
    ws_positions *points = new_points(lua);
    ws_error error;
    if (!ws_read_positions(path, dimensions, &options, points, &error)) return ws_lua_raise(lua, &error);
    note_rows(lua, path, options.summary);
    push_groups(lua, points, dimensions);
    return 1;
}

/* Gives the sources and the receivers, each in one group a shot. */
static int read_survey(lua_State *lua) {
    const char *path = path_argument(lua);
    int dimensions = ws_lua_int(lua, "dimensions");
    ws_positions *sources = new_points(lua), *receivers = new_points(lua);
    ws_error error;
    if (!ws_read_survey(path, dimensions, sources, receivers, &error)) return ws_lua_raise(lua, &error);
    push_groups(lua, sources, dimensions);
    push_groups(lua, receivers, dimensions);
    return 2;
}

void ws_lua_add_files(lua_State *lua) {
    static const luaL_Reg functions[] = {{"read_array", read_array},
                                         {"read_trace", read_trace},
                                         {"read_points", read_points},
                                         {"read_survey", read_survey},
                                         {NULL, NULL}};
    luaL_newmetatable(lua, points_type);
    lua_pushcfunction(lua, free_points);
    lua_setfield(lua, -2, "__gc");
    lua_pop(lua, 1);
    luaL_setfuncs(lua, functions, 0);
    luaL_getsubtable(lua, LUA_REGISTRYINDEX, files_read);
    lua_setfield(lua, -2, "files_read");
}

void ws_lua_add_inputs(wavesmith *w, ws_write_policy *policy) {
    lua_State *lua = w->lua;
    int top = lua_gettop(lua);
    if (lua_checkstack(lua, 3) && lua_getfield(lua, LUA_REGISTRYINDEX, files_read) == LUA_TTABLE)
        for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1))
            ws_add_data_input(policy, lua_tostring(lua, -2));
    lua_settop(lua, top);
}

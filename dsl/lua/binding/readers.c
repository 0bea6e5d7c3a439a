/* The builder's checks and readers, for the language's functions. Each takes a tree and a name for it. */
#include "dsl/lua/binding/binding.h"
#include "runtime/system/text/spelling.h"

#include <string.h>

static ws_given tree_argument(lua_State *lua, ws_error *error) {
    luaL_checkany(lua, 1);
    return ws_given_of(ws_lua_to_tree(lua, 1), luaL_checkstring(lua, 2), error);
}

/* The strings of the list at that index, in an array that it pushes as a userdata. */
static const char *const *to_names(lua_State *lua, int index) {
    luaL_checktype(lua, index, LUA_TTABLE);
    size_t count = lua_rawlen(lua, index), kept = 0;
    const char **names = (const char **)lua_newuserdatauv(lua, (count + 1) * sizeof *names, 0);
    for (size_t k = 0; k < count; k++, lua_pop(lua, 1))
        if (lua_rawgeti(lua, index, (lua_Integer)k + 1) == LUA_TSTRING) names[kept++] = lua_tostring(lua, -1);
    names[kept] = NULL;
    return names;
}

/* Takes a word and a list of names. Gives advice for a message, and the nearest name if one is near. */
static int suggest(lua_State *lua) {
    ws_spelling spelling = {.word = luaL_tolstring(lua, 1, NULL)};
    const char *const *names = to_names(lua, 2);
    for (int k = 0; names[k]; k++) ws_spelling_offer(&spelling, names[k]);
    lua_pushstring(lua, ws_suggest(spelling.word, names).text);
    lua_pushstring(lua, spelling.nearest);
    return 2;
}

/* Checks the tree's only value. After the name come the kind of check and its arguments. */
static int check(lua_State *lua) {
    enum { NUMBER, POSITIVE, INTEGER, TEXT, TABLE, LIST, VECTOR, EXPECTED };
    ws_error error = {0};
    ws_value *root = tree_argument(lua, &error).value;
    ws_given given = ws_given_of(root->count ? root->items[0] : NULL, lua_tostring(lua, 2), &error);
    given.required = true;
    switch (luaL_checkoption(
        lua, 3, NULL,
        WS_NAMES("number", "positive", "integer", "text", "table", "list", "vector", "expected"))) {
    case NUMBER: ws_as_number(given); break;
    case POSITIVE: ws_as_positive(given); break;
    case INTEGER: ws_as_integer(given, (int)luaL_checkinteger(lua, 4), (int)luaL_checkinteger(lua, 5)); break;
    case TEXT: ws_as_text(given); break;
    case TABLE: ws_as_table(given, to_names(lua, 4), luaL_checkstring(lua, 5)); break;
    case LIST: ws_as_list(given, luaL_checkstring(lua, 4)); break;
    case VECTOR:
        ws_as_vector(given, ws_min(ws_max((int)luaL_checkinteger(lua, 4), 1), WS_AXES), ws_as_number,
                     (double[WS_AXES]){0});
        break;
    default: ws_expected(given, luaL_checkstring(lua, 4));
    }
    ws_lua_check(lua, &error);
    return 0;
}

static void end_reading(lua_State *lua, ws_given given) {
    ws_lua_check(lua, given.error);
    ws_give_notes(given.value->tree, &ws_lua_interpreter(lua)->host.observer);
}

/* Leaves the wavelet in the tree's root. */
static int make_wavelet(lua_State *lua) {
    ws_error error = {0};
    ws_given given = tree_argument(lua, &error);
    ws_wavelet *wavelet = WS_NEW(&given.value->tree->arena, ws_wavelet, 1);
    if (!wavelet) return luaL_error(lua, "out of memory");
    given.bare = true;
    *wavelet = ws_read_wavelet(given, given.value->tree);
    end_reading(lua, given);
    given.value->wavelet = wavelet;
    return 0;
}

/* Takes such a tree, and a time. */
static int wavelet_at(lua_State *lua) {
    const ws_wavelet *wavelet = ws_lua_to_tree(lua, 1)->wavelet;
    double time = luaL_checknumber(lua, 2), value = 0;
    ws_error error;
    if (!ws_evaluate_wavelet(wavelet, &time, 1, wavelet->interval, &value, &error)) ws_lua_check(lua, &error);
    lua_pushnumber(lua, value);
    return 1;
}

static int read_array(lua_State *lua) {
    ws_error error = {0};
    ws_given given = tree_argument(lua, &error);
    ws_array *array = ws_lua_new_array(lua);
    ws_read_array_file(given, given.value->tree, array);
    end_reading(lua, given);
    ws_lua_count_memory(lua, ws_array_bytes(array));
    return 1;
}

static int free_points(lua_State *lua) {
    ws_positions *points = lua_touserdata(lua, 1);
    for (int k = 0; k < 2; k++) ws_positions_free(&points[k]);
    return 0;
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

/* Gives the receivers, and for read_survey then the sources, each in one group a shot. */
static int read_points(lua_State *lua) {
    ws_error error = {0};
    ws_given given = tree_argument(lua, &error);
    /* Owned by Lua, so that an error while they are copied leaks nothing. */
    ws_positions *points =
        ws_lua_new_object(lua, 2 * sizeof *points, "wavesmith.points", WS_LUA_FINALISER(free_points));
    int dimensions = strcmp(given.name, "read_survey") == 0
                         ? ws_read_survey_file(given, given.value->tree, &points[1], &points[0])
                         : ws_read_points_file(given, 0, given.value->tree, &points[0]);
    end_reading(lua, given);
    for (int k = 0; k < 2; k++) push_groups(lua, &points[k], dimensions);
    return 2;
}

const luaL_Reg ws_lua_reader_functions[] = {{"suggest", suggest},           {"check", check},
                                            {"make_wavelet", make_wavelet}, {"wavelet_at", wavelet_at},
                                            {"read_array", read_array},     {"read_points", read_points},
                                            {"read_survey", read_points},   {NULL, NULL}};

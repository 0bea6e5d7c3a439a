/* The builder's calls and the host's operations. Each takes a problem first, and raises any fault. */
#include "dsl/lua/binding/binding.h"

static const char problem_type[] = "wavesmith.problem";

/* The userdata holds a pointer. It owns the problem if it has the trees of its keys as a user value. */
static int free_problem(lua_State *lua) {
    wavesmith_problem **problem = lua_touserdata(lua, 1);
    if (lua_getiuservalue(lua, 1, 1) != LUA_TNIL) wavesmith_problem_destroy(*problem);
    *problem = NULL;
    return 0;
}

wavesmith_problem **ws_lua_new_problem(lua_State *lua) {
    return (wavesmith_problem **)ws_lua_new_object(lua, sizeof(void *), problem_type,
                                                   WS_LUA_FINALISER(free_problem));
}

wavesmith_problem *ws_lua_to_problem(lua_State *lua, int index) {
    wavesmith_problem *problem = *(wavesmith_problem **)luaL_checkudata(lua, index, problem_type);
    luaL_argcheck(lua, problem, index, "it has been collected");
    return problem;
}

/* Takes a list of trees, which hold the keys and which it keeps alive, and a file and a line. Checks the
 * grid, and gives the problem and its dimensions. */
static int new_problem(lua_State *lua) {
    luaL_checktype(lua, 1, LUA_TTABLE);
    lua_settop(lua, 3);
    wavesmith_problem **slot = ws_lua_new_problem(lua), *p = *slot = ws_create_problem();
    if (!p) return luaL_error(lua, "out of memory");
    lua_pushvalue(lua, 1);
    lua_setiuservalue(lua, -2, 1);
    wavesmith_set_place(p, lua_tostring(lua, 2), (int)lua_tointeger(lua, 3));
    p->keys->place = p->tree.place;
    for (int k = 1; lua_rawgeti(lua, 1, k) != LUA_TNIL; k++, lua_pop(lua, 1)) {
        const ws_value *root = ws_lua_to_tree(lua, -1);
        for (size_t item = 0; item < root->count; item++) ws_share_value(p->keys, root->items[item]);
    }
    lua_pop(lua, 1);
    ws_read_grid(p);
    ws_lua_check(lua, &p->error);
    lua_pushinteger(lua, p->equations.dimensions);
    ws_lua_count_memory(lua, sizeof *p);
    return 2;
}

static wavesmith_expr to_expr(lua_State *lua, int index) {
    return (wavesmith_expr)luaL_checkinteger(lua, index);
}

/* With no place, a fault is put at the line that is running. */
static int give_expr(lua_State *lua, wavesmith_problem *p, wavesmith_expr e) {
    wavesmith_set_place(p, NULL, 0);
    ws_lua_check(lua, &p->error);
    lua_pushinteger(lua, e);
    return 1;
}

/* Takes a number, or else an operation and its operands. */
static int apply(lua_State *lua) {
    wavesmith_problem *p = ws_lua_to_problem(lua, 1);
    wavesmith_set_place(p, NULL, 0);
    if (lua_type(lua, 2) == LUA_TNUMBER)
        return give_expr(lua, p, wavesmith_constant(p, lua_tonumber(lua, 2)));
    wavesmith_expr operands[3];
    int count = ws_min(lua_gettop(lua) - 2, 3);
    for (int k = 0; k < count; k++) operands[k] = to_expr(lua, 3 + k);
    return give_expr(lua, p, wavesmith_apply(p, luaL_checkstring(lua, 2), count, operands));
}

/* Takes a file, a line, the name of a call and its arguments, of which the first is text. */
static int declare(lua_State *lua) {
    enum { FIELD, MATERIAL, OBSERVABLE, CONDITION, TRACTION, EQUATION, SOURCE, SHIFT };
    wavesmith_problem *p = ws_lua_to_problem(lua, 1);
    const char *text = lua_tostring(lua, 5);
    wavesmith_set_place(p, lua_tostring(lua, 2), (int)lua_tointeger(lua, 3));
    wavesmith_expr e = 0;
    switch (luaL_checkoption(lua, 4, NULL,
                             WS_NAMES("field", "material", "observable", "condition", "traction", "equation",
                                      "source", "shift"))) {
    case FIELD: e = wavesmith_field(p, text, lua_tostring(lua, 6), ws_lua_to_tree(lua, 7)); break;
    case MATERIAL: e = wavesmith_material(p, text, ws_lua_to_tree(lua, 6)); break;
    case OBSERVABLE: wavesmith_observable(p, text, to_expr(lua, 6), ws_lua_to_tree(lua, 7)); break;
    case CONDITION: wavesmith_condition(p, to_expr(lua, 6), text, lua_toboolean(lua, 7)); break;
    case TRACTION: wavesmith_traction(p, text, to_expr(lua, 6)); break;
    case EQUATION: wavesmith_equation(p, text, to_expr(lua, 6), to_expr(lua, 7)); break;
    case SOURCE: ws_add_source_kind(p, text, ws_lua_to_tree(lua, 6)); break;
    default: e = wavesmith_shift(p, to_expr(lua, 6), ws_lua_to_tree(lua, 7));
    }
    return give_expr(lua, p, e);
}

static ws_value *to_given(lua_State *lua, int index) {
    ws_value *table = *ws_lua_interpreter(lua)->host.given;
    const char *key = luaL_checkstring(lua, index);
    ws_value *value = ws_at(ws_given_of(table, "given", &(ws_error){0}), key).value;
    luaL_argcheck(lua, value, index, "the calling program has given nothing under this key");
    return value;
}

/* Takes only a key. Gives the caller's value, and whether it is equations. */
static int find_given(lua_State *lua) {
    ws_value *value = to_given(lua, 1);
    lua_pushlightuserdata(lua, value);
    lua_pushboolean(lua, ws_is_given_equations(value));
    return 2;
}

static int write_given(lua_State *lua) {
    wavesmith_problem *p = ws_lua_to_problem(lua, 1);
    const ws_value *value = to_given(lua, 2);
    luaL_argcheck(lua, ws_is_given_equations(value), 2, "these are no equations");
    ws_write_given_equations(p, value);
    return give_expr(lua, p, 0);
}

/* May take the overrides: an order, a refinement, a step and a spacing. */
static int build(lua_State *lua) {
    wavesmith_problem *p = ws_lua_to_problem(lua, 1);
    p->overrides = (ws_overrides){(int)lua_tointeger(lua, 2), (int)lua_tointeger(lua, 3),
                                  lua_tonumber(lua, 4), lua_tonumber(lua, 5)};
    ws_build_problem(p);
    ws_lua_check(lua, &p->error);
    return 0;
}

static int call_functions(lua_State *lua) {
    ws_error error;
    if (!ws_call_functions(ws_lua_to_problem(lua, 1), &error)) ws_lua_check(lua, &error);
    return 0;
}

/* Takes the operation's name and a tree of its keys and settings. Gives the results by name. */
static int run(lua_State *lua) {
    const ws_script_host *host = &ws_lua_interpreter(lua)->host;
    wavesmith_problem *p = ws_lua_to_problem(lua, 1);
    const char *operation = luaL_checkstring(lua, 2);
    ws_value *call = ws_lua_to_tree(lua, 3), *results = ws_lua_new_tree(lua);
    ws_error error;
    if (!host->run(host->context, p, operation, call, results, &error)) ws_lua_check(lua, &error);
    ws_lua_push_value(lua, results);
    return 1;
}

const luaL_Reg ws_lua_problem_functions[] = {{"new_problem", new_problem},
                                             {"apply", apply},
                                             {"declare", declare},
                                             {"build", build},
                                             {"call_functions", call_functions},
                                             {"find_given", find_given},
                                             {"write_given", write_given},
                                             {"run", run},
                                             {NULL, NULL}};

/* Turns the script's equations into the compiler's. */
#include "dsl/lua/binding/binding.h"

static const char *const operator_names[WS_OP_COUNT] = {
    [WS_DT] = "dt",
    [WS_SPACING] = "spacing",
    [WS_FIELD] = "field",
    [WS_RATE] = "rate",
    [WS_MATERIAL] = "material",
    [WS_NEG] = "neg",
    [WS_ABS] = "abs",
    [WS_SQRT] = "sqrt",
    [WS_EXP] = "exp",
    [WS_LOG] = "log",
    [WS_SIN] = "sin",
    [WS_COS] = "cos",
    [WS_ADD] = "add",
    [WS_SUB] = "sub",
    [WS_MUL] = "mul",
    [WS_DIV] = "div",
    [WS_POW] = "pow",
    [WS_MIN] = "min",
    [WS_MAX] = "max",
    [WS_LT] = "lt",
    [WS_LE] = "le",
    [WS_EQ] = "eq",
    [WS_WHERE] = "where",
    [WS_DERIVATIVE] = "derivative",
    [WS_SECOND_DERIVATIVE] = "second_derivative",
    [WS_INTERPOLATE] = "interpolate",
    [WS_HARMONIC] = "harmonic",
};

/* The Lua side takes the compiler's codes and limits from here, so that they stand in one place. */
void ws_lua_add_operators(lua_State *lua) {
    lua_newtable(lua);
    for (int op = 0; op < WS_OP_COUNT; op++)
        if (operator_names[op]) ws_lua_set_integer(lua, operator_names[op], op);
    lua_setfield(lua, -2, "operators");

    lua_newtable(lua);
    ws_lua_set_integer(lua, "Dt", WS_FORM_DT);
    ws_lua_set_integer(lua, "Dtt", WS_FORM_DTT);
    ws_lua_set_integer(lua, "Next", WS_FORM_NEXT);
    lua_setfield(lua, -2, "forms");

    lua_newtable(lua);
    ws_lua_set_integer(lua, "zero", WS_SIDE_ZERO);
    ws_lua_set_integer(lua, "absorb", WS_SIDE_ABSORB);
    ws_lua_set_integer(lua, "sponge", WS_SIDE_SPONGE);
    ws_lua_set_integer(lua, "free", WS_SIDE_FREE);
    ws_lua_set_integer(lua, "periodic", WS_SIDE_PERIODIC);
    ws_lua_set_integer(lua, "mirror", WS_SIDE_MIRROR);
    ws_lua_set_integer(lua, "fixed", WS_SIDE_FIXED);
    lua_setfield(lua, -2, "sides");

    lua_newtable(lua);
    ws_lua_set_integer(lua, "fields", WS_MAX_FIELDS);
    ws_lua_set_integer(lua, "materials", WS_MAX_MATERIALS);
    ws_lua_set_integer(lua, "observables", WS_MAX_OBSERVABLES);
    ws_lua_set_integer(lua, "conditions", WS_MAX_CONDITIONS);
    ws_lua_set_integer(lua, "order", WS_MAX_ORDER);
    ws_lua_set_integer(lua, "offset", WS_MAX_OFFSET);
    ws_lua_set_integer(lua, "nodes", WS_MAX_NODES);
    ws_lua_set_integer(lua, "depth", WS_MAX_DEPTH);
    ws_lua_set_integer(lua, "rank", WS_MAX_RANK);
    lua_setfield(lua, -2, "limits");
}

/* Reads the number or expression on top of the stack, and pops it. */
static ws_expr take_expression(ws_reader *reader) {
    lua_State *lua = reader->lua;
    ws_graph *graph = &reader->job->equations.graph;
    luaL_checkstack(lua, 4, NULL);
    ws_expr result;
    lua_pushvalue(lua, -1);
    if (lua_rawget(lua, reader->seen) != LUA_TNIL) {
        result = (ws_expr)lua_tointeger(lua, -1);
    } else if (!lua_istable(lua, -2)) {
        result = ws_constant(graph, lua_tonumber(lua, -2));
    } else {
        lua_copy(lua, -2, -1);
        ws_node node = {.op = (ws_op)ws_lua_int(lua, "op"), .index = ws_lua_int(lua, "index")};
        const char *axis = ws_lua_string(lua, "axis");
        if (axis) node.axis = ws_axis_named(reader->dimensions, axis[0]);
        if (node.axis < 0) luaL_error(lua, "the equations use d%s, but the grid has no axis %s", axis, axis);
        double offset[WS_AXES] = {0};
        ws_lua_axes(lua, "offset", reader->dimensions, offset);
        for (int k = 0; k < WS_AXES; k++) node.offset[k] = (int32_t)offset[k];
        for (int k = 0; k < ws_op_arity(node.op); k++) {
            lua_rawgeti(lua, -1, k + 1);
            node.operand[k] = take_expression(reader);
        }
        result = ws_graph_add(graph, node);
        lua_pushvalue(lua, -1);
        lua_pushinteger(lua, result);
        lua_rawset(lua, reader->seen);
    }
    lua_pop(lua, 2);
    return result;
}

ws_expr ws_read_expression(ws_reader *reader, const char *key) {
    lua_getfield(reader->lua, -1, key);
    ws_expr result = take_expression(reader);
    if (!reader->job->equations.graph.failed) return result;
    ws_error error;
    ws_error_set(&error, WS_BAD_INPUT, reader->job->problem.place,
                 "the equations and sources have more than %d operations, or nest them more than %d deep; "
                 "simplify them",
                 WS_MAX_NODES, WS_MAX_DEPTH);
    return ws_lua_raise(reader->lua, &error);
}

static unsigned axis_set(const ws_reader *reader, const char *key) {
    unsigned set = 0;
    for (const char *letter = ws_lua_string(reader->lua, key); letter && *letter; letter++) {
        int axis = ws_axis_named(reader->dimensions, *letter);
        if (axis >= 0) set |= 1U << axis;
    }
    return set;
}

void ws_read_equations(ws_reader *reader) {
    lua_State *lua = reader->lua;
    ws_equations *equations = &reader->job->equations;
    equations->dimensions = reader->dimensions;
    equations->form = (ws_form)ws_lua_int(lua, "form_code");
    if (!ws_graph_init(&equations->graph)) luaL_error(lua, "out of memory");

    equations->field_count = ws_lua_enter(lua, "fields");
    WS_EACH_ITEM(lua, k, equations->field_count) {
        equations->fields[k] = (ws_field){.name = ws_lua_string(lua, "name"),
                                          .unit = ws_lua_string(lua, "unit"),
                                          .position = axis_set(reader, "staggered"),
                                          .traction = axis_set(reader, "traction"),
                                          .place = ws_lua_place(lua, "place")};
    }
    lua_pop(lua, 1);

    equations->material_count = ws_lua_enter(lua, "materials");
    WS_EACH_ITEM(lua, k, equations->material_count) {
        equations->materials[k] = (ws_material){.name = ws_lua_string(lua, "name"),
                                                .unit = ws_lua_string(lua, "unit"),
                                                .place = ws_lua_place(lua, "place")};
    }
    lua_pop(lua, 1);

    equations->statement_count = ws_lua_enter(lua, "statements");
    WS_EACH_ITEM(lua, k, equations->statement_count) {
        equations->statements[k] = (ws_statement){.field = ws_lua_int(lua, "field"),
                                                  .right = ws_read_expression(reader, "right"),
                                                  .place = ws_lua_place(lua, "place")};
    }
    lua_pop(lua, 1);

    equations->observable_count = ws_lua_enter(lua, "observables");
    WS_EACH_ITEM(lua, k, equations->observable_count) {
        equations->observables[k] = (ws_observable){.name = ws_lua_string(lua, "name"),
                                                    .unit = ws_lua_string(lua, "unit"),
                                                    .value = ws_read_expression(reader, "value"),
                                                    .place = ws_lua_place(lua, "place")};
    }
    lua_pop(lua, 1);

    equations->condition_count = ws_lua_enter(lua, "conditions");
    WS_EACH_ITEM(lua, k, equations->condition_count) {
        equations->conditions[k] = (ws_condition){.holds = ws_read_expression(reader, "holds"),
                                                  .complaint = ws_lua_string(lua, "complaint"),
                                                  .only_warns = ws_lua_flag(lua, "only_warns"),
                                                  .place = ws_lua_place(lua, "place")};
    }
    lua_pop(lua, 1);
}

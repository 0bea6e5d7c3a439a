/* Reads what language/study.lua makes of a script's misfit, loss, changes and inversion. */
#include "dsl/api/operations/keys.h"
#include "dsl/lua/binding/binding.h"

#include <string.h>

typedef struct {
    wavesmith *w;
    const ws_context *job;
} script_function;

typedef struct {
    const script_function *function;
    ws_gather_pair *pair;
    const ws_shot_results *results;
    double value;
} script_call;

static void push_function(lua_State *lua, const script_call *call, const char *name) {
    lua_rawgeti(lua, LUA_REGISTRYINDEX, call->function->job->description);
    lua_getfield(lua, -1, "study");
    lua_getfield(lua, -1, name);
}

/* A copy, since the script may keep it. */
static void push_array(lua_State *lua, const ws_array *values) {
    ws_array *copy = ws_lua_new_array(lua);
    ws_error error;
    if (!ws_scaled_copy(values, 1, values->type, copy, &error)) ws_lua_raise(lua, &error);
    ws_lua_weigh_array(lua, copy);
}

/* The Lua side has checked its shape. Pops it. */
static void take_derivative(lua_State *lua, const ws_array *derivative) {
    const ws_array *given = ws_lua_to_array(lua, -1);
    if (given) memcpy(derivative->data, given->data, ws_array_bytes(derivative));
    lua_pop(lua, 1);
}

static int misfit_in_lua(lua_State *lua) {
    script_call *call = lua_touserdata(lua, 1);
    const ws_problem *problem = &call->function->job->problem;
    push_function(lua, call, "own_misfit");
    push_array(lua, &call->pair->modelled);
    push_array(lua, &call->pair->observed);
    lua_pushstring(lua, ws_quantity_name(problem->equations, problem->record[call->pair->which]));
    lua_pushinteger(lua, call->pair->shot + 1);
    lua_pushnumber(lua, call->pair->sample);
    lua_call(lua, 5, 2);
    take_derivative(lua, &call->pair->derivative);
    call->value = lua_tonumber(lua, -1);
    return 0;
}

static bool ask_misfit(void *context, ws_gather_pair *pair, double *value, ws_error *error) {
    script_call call = {.function = context, .pair = pair};
    bool ok = ws_lua_protect(call.function->w, misfit_in_lua, &call, error);
    *value = call.value;
    return ok;
}

static int loss_in_lua(lua_State *lua) {
    script_call *call = lua_touserdata(lua, 1);
    const ws_shot_results *results = call->results;
    int traces = call->function->job->problem.record_count,
        count = traces + call->function->job->problem.final_count;
    push_function(lua, call, "loss");
    lua_newtable(lua);
    for (int k = 0; k < count; k++) {
        push_array(lua, k < traces ? &results->traces[k] : &results->finals[k - traces]);
        lua_rawseti(lua, -2, k + 1);
    }
    lua_pushinteger(lua, traces);
    lua_pushinteger(lua, results->shot + 1);
    lua_pushnumber(lua, results->sample);
    lua_call(lua, 4, 2);
    for (int k = 0; k < count; k++) {
        lua_rawgeti(lua, -1, k + 1);
        take_derivative(lua, k < traces ? &results->by_traces[k] : &results->by_finals[k - traces]);
    }
    call->value = lua_tonumber(lua, -2);
    return 0;
}

static bool ask_loss(void *context, const ws_shot_results *results, double *value, ws_error *error) {
    script_call call = {.function = context, .results = results};
    bool ok = ws_lua_protect(call.function->w, loss_in_lua, &call, error);
    *value = call.value;
    return ok;
}

/* Of the value on top of the stack, which the description keeps alive; empty if it is no array. */
static ws_array borrow_array(lua_State *lua) {
    ws_array array = ws_lua_to_array(lua, -1) ? *ws_lua_to_array(lua, -1) : (ws_array){0};
    array.owned = NULL;
    array.mapped_bytes = 0;
    return array;
}

static void read_misfit(ws_reader *reader, ws_operation_keys *study) {
    lua_State *lua = reader->lua;
    int count = reader->job->problem.record_count;
    script_function *function = WS_READER_NEW(reader, script_function, 1);
    *function = (script_function){ws_lua_handle(lua), reader->job};
    double *weights = WS_READER_NEW(reader, double, count);
    ws_lua_numbers(lua, "weights", weights, count);
    study->weighted = ws_lua_flag(lua, "weighted");
    study->misfit = (ws_misfit){.count = count,
                                .weights = weights,
                                .kind = ws_lua_flag(lua, "own_misfit")    ? WS_OWN_MISFIT
                                        : ws_lua_flag(lua, "correlation") ? WS_CORRELATION
                                                                          : WS_L2,
                                .own = ask_misfit,
                                .context = function};
    if (ws_lua_flag(lua, "loss")) study->loss = (ws_objective){.judge = ask_loss, .context = function};
    study->observed_interval = ws_lua_number(lua, "observed_interval");
    if (ws_lua_enter(lua, "observed") > 0) {
        ws_array *observed = WS_READER_NEW(reader, ws_array, count + 2);
        WS_EACH_ITEM(lua, k, count + 2) { observed[k] = borrow_array(lua); }
        study->observed = observed;
    }
    lua_pop(lua, 1);
}

static void read_changes(ws_reader *reader, ws_operation_keys *study) {
    lua_State *lua = reader->lua;
    int count = ws_lua_enter(lua, "changes");
    WS_EACH_ITEM(lua, k, count) {
        int unknown = ws_lua_int(lua, "index") + (ws_lua_flag(lua, "is_field") ? WS_FIRST_INITIAL : 0);
        study->changed.has[unknown] = true;
        study->changes[unknown] = ws_read_input(reader);
    }
    lua_getfield(lua, -2, "wavelet_change");
    study->wavelet_change = borrow_array(lua);
    lua_pop(lua, 2);
}

static void read_inversion(ws_reader *reader, ws_operation_keys *study) {
    lua_State *lua = reader->lua;
    study->minibatch = ws_lua_int(lua, "batch");
    ws_lua_enter(lua, "mask");
    study->mask = ws_read_input(reader);
    lua_pop(lua, 1);

    study->bounds_count = ws_lua_enter(lua, "bounds");
    ws_bounds *bounds = WS_READER_NEW(reader, ws_bounds, study->bounds_count);
    WS_EACH_ITEM(lua, k, study->bounds_count) {
        bounds[k] = (ws_bounds){ws_lua_int(lua, "index"), ws_lua_number(lua, "low"),
                                ws_lua_number(lua, "high"), ws_lua_place(lua, "place")};
    }
    study->bounds = bounds;
    lua_pop(lua, 1);

    study->band_count = ws_lua_enter(lua, "stages");
    study->bands = WS_READER_NEW(reader, ws_band, study->band_count);
    WS_EACH_ITEM(lua, k, study->band_count) {
        ws_band *band = &study->bands[k];
        band->low_pass = ws_lua_number(lua, "low_pass");
        band->iterations = ws_lua_int(lua, "iterations");
        ws_lua_axes(lua, "smoothing", reader->dimensions, band->resolution.smoothing);
        ws_lua_axes(lua, "spacing", reader->dimensions, band->resolution.spacing);
    }
    lua_pop(lua, 1);
}

void ws_read_study(ws_reader *reader) {
    ws_operation_keys *study = reader->job->keys = WS_READER_NEW(reader, ws_operation_keys, 1);
    ws_lua_enter(reader->lua, "study");
    read_misfit(reader, study);
    read_changes(reader, study);
    read_inversion(reader, study);
    lua_pop(reader->lua, 1);
}

/* Turns the description that language/simulation.lua makes into a problem for the runtime.
 * The problem borrows its strings from the description, which the job keeps alive. */
#include "dsl/lua/binding/binding.h"

#include <string.h>

void *ws_reader_alloc(ws_reader *reader, int count, size_t size) {
    void *block = ws_arena_alloc(&reader->job->arena, (size_t)count, size);
    if (!block) luaL_error(reader->lua, "out of memory");
    return block;
}

static void read_side(ws_reader *reader, ws_side *side) {
    lua_State *lua = reader->lua;
    *side = (ws_side){.kind = (ws_side_kind)ws_lua_int(lua, "kind"),
                      .cells = ws_lua_int(lua, "cells"),
                      .speed = ws_lua_number(lua, "speed"),
                      .frequency = ws_lua_number(lua, "frequency"),
                      .damping = ws_lua_number(lua, "damping"),
                      .late_step = ws_lua_flag(lua, "undamped") ? WS_NEVER : 0,
                      .place = ws_lua_place(lua, "place")};
    side->held_count = ws_lua_enter(lua, "held");
    ws_held_value *held = WS_READER_NEW(reader, ws_held_value, side->held_count);
    WS_EACH_ITEM(lua, k, side->held_count) {
        held[k] = (ws_held_value){ws_lua_int(lua, "field"), ws_lua_number(lua, "value")};
    }
    side->held = held;
    lua_pop(lua, 1);
}

/* Unused axes get `fallback`. */
static void read_cells(const ws_reader *reader, const char *key, int fallback, int cells[WS_AXES]) {
    double values[WS_AXES] = {fallback, fallback, fallback};
    ws_lua_axes(reader->lua, key, reader->dimensions, values);
    for (int axis = 0; axis < WS_AXES; axis++) cells[axis] = (int)values[axis];
}

static void read_scheme(ws_reader *reader, ws_scheme *scheme) {
    static const char *const families[WS_WEIGHT_FAMILIES] = {
        [WS_STAGGERED] = "staggered", [WS_CENTRED] = "centred", [WS_SECOND] = "second"};
    lua_State *lua = reader->lua;
    scheme->order = ws_lua_int(lua, "order");
    scheme->type = ws_lua_flag(lua, "float64") ? WS_FLOAT64 : WS_FLOAT32;

    ws_lua_enter(lua, "grid");
    scheme->grid = (ws_grid){.spacing = {1, 1, 1}};
    read_cells(reader, "size", 1, scheme->grid.size);
    ws_lua_axes(lua, "spacing", reader->dimensions, scheme->grid.spacing);
    ws_lua_axes(lua, "origin", reader->dimensions, scheme->grid.origin);
    lua_pop(lua, 1);

    ws_lua_enter(lua, "weights");
    scheme->weights.points_per_wavelength = ws_lua_number(lua, "points_per_wavelength");
    for (int family = 0; family < WS_WEIGHT_FAMILIES; family++)
        ws_lua_numbers(lua, families[family], scheme->weights.given[family], WS_MAX_ORDER / 2);
    lua_pop(lua, 1);

    ws_lua_enter(lua, "sides");
    for (int axis = 0; axis < WS_AXES; axis++)
        for (int end = WS_LOW; end <= WS_HIGH && ws_axis_used(reader->dimensions, axis); end++) {
            ws_lua_enter(lua, ws_side_name(reader->dimensions, axis, end));
            read_side(reader, &scheme->sides[axis][end]);
            lua_pop(lua, 1);
        }
    lua_pop(lua, 1);
}

static void read_inputs(ws_reader *reader, const char *key, ws_input *inputs) {
    int count = ws_lua_enter(reader->lua, key);
    WS_EACH_ITEM(reader->lua, k, count) { inputs[k] = ws_read_input(reader); }
    lua_pop(reader->lua, 1);
}

static ws_time read_time(lua_State *lua) {
    ws_lua_enter(lua, "time");
    ws_time time = {.duration = ws_lua_number(lua, "duration"),
                    .dt = ws_lua_number(lua, "dt"),
                    .sample = ws_lua_number(lua, "sample"),
                    .steps = ws_lua_int(lua, "steps"),
                    .by_steps = ws_lua_flag(lua, "steps"),
                    .place = ws_lua_place(lua, "place")};
    lua_pop(lua, 1);
    return time;
}

static void read_source(ws_reader *reader, void *item) {
    lua_State *lua = reader->lua;
    ws_source *source = item;
    ws_lua_axes(lua, "at", reader->dimensions, source->point.at);
    source->wavelet = ws_read_wavelet(reader);
    source->delay = ws_lua_number(lua, "delay");
    source->place = ws_lua_place(lua, "place");
    source->term_count = ws_lua_enter(lua, "terms");
    ws_source_term *terms = WS_READER_NEW(reader, ws_source_term, source->term_count);
    WS_EACH_ITEM(lua, k, source->term_count) {
        terms[k] = (ws_source_term){ws_lua_int(lua, "field"), ws_read_expression(reader, "coefficient")};
    }
    source->terms = terms;
    lua_pop(lua, 1);
}

static void read_point(ws_reader *reader, void *item) {
    ws_lua_to_axes(reader->lua, reader->dimensions, ((ws_point *)item)->at);
}

static void read_quantity(ws_reader *reader, void *item) {
    *(ws_quantity *)item =
        (ws_quantity){ws_lua_flag(reader->lua, "is_observable"), ws_lua_int(reader->lua, "index")};
}

static void read_field_index(ws_reader *reader, void *item) {
    *(int *)item = ws_lua_int(reader->lua, "index");
}

static void read_path(ws_reader *reader, void *item) { *(const char **)item = lua_tostring(reader->lua, -1); }

static void read_option(ws_reader *reader, void *item) {
    *(ws_named_text *)item =
        (ws_named_text){ws_lua_string(reader->lua, "name"), ws_lua_string(reader->lua, "text")};
}

/* A list that several shots share is read once, and stays shared. */
static const void *read_list(ws_reader *reader, const char *key, size_t item_size,
                             void (*read_item)(ws_reader *, void *), int *count) {
    lua_State *lua = reader->lua;
    *count = ws_lua_enter(lua, key);
    const void *list = lua_topointer(lua, -1);
    lua_rawgetp(lua, reader->seen, list);
    char *items = lua_touserdata(lua, -1);
    lua_pop(lua, 1);
    if (!items) {
        items = ws_reader_alloc(reader, *count, item_size);
        WS_EACH_ITEM(lua, k, *count) { read_item(reader, items + (size_t)k * item_size); }
        lua_pushlightuserdata(lua, items);
        lua_rawsetp(lua, reader->seen, list);
    }
    lua_pop(lua, 1);
    return items;
}

static void read_shot(ws_reader *reader, void *item) {
    ws_shot *shot = item;
    shot->sources = read_list(reader, "sources", sizeof(ws_source), read_source, &shot->source_count);
    shot->receivers = read_list(reader, "receivers", sizeof(ws_point), read_point, &shot->receiver_count);
    shot->receivers_place = ws_lua_place(reader->lua, "receivers_place");
}

static void read_snapshots(ws_reader *reader, ws_snapshots *snapshots) {
    lua_State *lua = reader->lua;
    ws_lua_enter(lua, "snapshots");
    snapshots->quantities =
        read_list(reader, "quantities", sizeof(ws_quantity), read_quantity, &snapshots->count);
    snapshots->every = ws_lua_number(lua, "every");
    read_cells(reader, "low", 0, snapshots->window.low);
    read_cells(reader, "high", 1, snapshots->window.high);
    read_cells(reader, "stride", 1, snapshots->stride);
    snapshots->place = ws_lua_place(lua, "place");
    reader->job->vtk = ws_lua_flag(lua, "vtk");
    reader->job->animation = ws_lua_flag(lua, "animation");
    lua_pop(lua, 1);
}

static void read_record(ws_reader *reader, ws_run_record *record) {
    record->script = ws_lua_string(reader->lua, "script");
    record->options = read_list(reader, "options", sizeof(ws_named_text), read_option, &record->option_count);
    record->inputs = read_list(reader, "files", sizeof(const char *), read_path, &record->input_count);
}

static void push_bound_names(lua_State *lua) {
    lua_newtable(lua);
    for (const ws_bound_array *bound = ws_lua_handle(lua)->bound; bound; bound = bound->next) {
        if (strcmp(bound->name, WS_BOUND_WAVELETS) == 0) continue;
        lua_pushboolean(lua, true);
        lua_setfield(lua, -2, bound->name);
    }
}

void ws_read_simulation(lua_State *lua, ws_context *job) {
    lua_newtable(lua);
    ws_reader reader = {.lua = lua, .job = job, .seen = lua_gettop(lua)};
    ws_lua_push_entry(lua, "describe");
    lua_pushvalue(lua, reader.seen - 1);
    push_bound_names(lua);
    lua_call(lua, 2, 1);
    lua_pushvalue(lua, -1);
    job->description = luaL_ref(lua, LUA_REGISTRYINDEX);

    ws_problem *problem = &job->problem;
    reader.dimensions = ws_lua_int(lua, "dimensions");
    problem->place = ws_lua_place(lua, "place");
    problem->equations = &job->equations;
    ws_lua_enter(lua, "equations");
    ws_read_equations(&reader);
    lua_pop(lua, 1);
    read_scheme(&reader, &problem->scheme);
    read_inputs(&reader, "model", problem->model);
    read_inputs(&reader, "initial", problem->initial);
    problem->time = read_time(lua);
    problem->shots = read_list(&reader, "shots", sizeof(ws_shot), read_shot, &problem->shot_count);
    ws_lua_axes(lua, "aperture", reader.dimensions, problem->aperture);
    problem->record =
        read_list(&reader, "record", sizeof(ws_quantity), read_quantity, &problem->record_count);
    problem->final = read_list(&reader, "final", sizeof(int), read_field_index, &problem->final_count);
    read_snapshots(&reader, &problem->snapshots);
    read_record(&reader, &job->record);
    ws_read_study(&reader);
    lua_pop(lua, 2);
}

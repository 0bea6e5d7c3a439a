/* Models, initial fields and wavelets, which the runtime fetches from the script when it needs them. */
#include "dsl/lua/binding/binding.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MOST_KEPT_BYTES = 32 << 20 };

/* A table of the description, which keeps it alive. */
typedef struct {
    wavesmith *w;
    ws_context *job;
    int index; /* in the description's list `lazy` */
    const char *label;
    ws_place place;
    /* What it gave before, where runs are repeated with bound arrays. */
    ws_array kept;
} lazy_value;

static lazy_value *read_lazy(ws_reader *reader) {
    lua_State *lua = reader->lua;
    lazy_value *lazy = WS_READER_NEW(reader, lazy_value, 1);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, reader->job->description);
    int index = ws_lua_enter(lua, "lazy") + 1;
    lua_pushvalue(lua, -3);
    lua_rawseti(lua, -2, index);
    lua_pop(lua, 2);
    *lazy = (lazy_value){.w = ws_lua_handle(lua),
                         .job = reader->job,
                         .index = index,
                         .label = ws_lua_string(lua, "label"),
                         .place = ws_lua_place(lua, "place")};
    return lazy;
}

static void push_lazy(lua_State *lua, const lazy_value *lazy) {
    lua_rawgeti(lua, LUA_REGISTRYINDEX, lazy->job->description);
    lua_getfield(lua, -1, "lazy");
    lua_rawgeti(lua, -1, lazy->index);
}

/* What the value on top of the stack is, for a message that wanted a number. */
static const char *not_a_number(lua_State *lua) {
    if (lua_type(lua, -1) == LUA_TNUMBER) return isnan(lua_tonumber(lua, -1)) ? "NaN" : "an infinity";
    return lua_isnil(lua, -1) ? "nothing" : lua_pushfstring(lua, "a %s", luaL_typename(lua, -1));
}

typedef struct {
    const lazy_value *lazy;
    ws_array *values;
    int rank;
    size_t shape[WS_AXES], cell[WS_AXES], filled;
    size_t first_plane, planes; /* a function is evaluated only on these; 0 planes is all */
    bool ok;
    ws_error *error;
} grid_request;

typedef struct {
    char text[96];
} short_text;

static short_text shape_text(int rank, const size_t *shape) {
    short_text result = {"a single value"};
    for (int k = 0, used = 0; k < rank && used < (int)sizeof result.text; k++)
        used += snprintf(result.text + used, sizeof result.text - (size_t)used, "%s%zu", k ? " x " : "",
                         shape[k]);
    return result;
}

static bool borrow(grid_request *request, const ws_array *array) {
    if (array->rank != request->rank ||
        memcmp(array->shape, request->shape, (size_t)array->rank * sizeof(size_t)) != 0)
        return ws_input_error(request->error, request->lazy->place,
                              "%s is %s, but the grid is %s; arrays are indexed [x][y][z]",
                              request->lazy->label, shape_text(array->rank, array->shape).text,
                              shape_text(request->rank, request->shape).text);
    *request->values = *array;
    request->values->owned = NULL;
    request->values->mapped_bytes = 0;
    return true;
}

static short_text indices_text(const grid_request *request, int depth) {
    short_text result = {""};
    for (int k = 0, used = 0; k < depth; k++)
        used +=
            snprintf(result.text + used, sizeof result.text - (size_t)used, "[%zu]", request->cell[k] + 1);
    return result;
}

/* Copies the nested lists on top of the stack. */
static bool copy_lists(lua_State *lua, grid_request *request, int depth) {
    const lazy_value *lazy = request->lazy;
    if (depth == request->rank) {
        ws_array_set(request->values, request->filled++, lua_tonumber(lua, -1));
        return lua_type(lua, -1) == LUA_TNUMBER ||
               ws_input_error(request->error, lazy->place, "%s%s is %s, not a number", lazy->label,
                              indices_text(request, depth).text, not_a_number(lua));
    }
    bool is_list = lua_istable(lua, -1) || ws_lua_to_array(lua, -1);
    if (!is_list || (size_t)luaL_len(lua, -1) != request->shape[depth])
        return ws_input_error(
            request->error, lazy->place,
            "%s%s must be a list of %zu items, since the grid is %s; arrays are indexed [x][y][z], "
            "from 1",
            lazy->label, indices_text(request, depth).text, request->shape[depth],
            shape_text(request->rank, request->shape).text);
    for (size_t k = 0; k < request->shape[depth]; k++) {
        request->cell[depth] = k;
        lua_geti(lua, -1, (lua_Integer)k + 1);
        if (!copy_lists(lua, request, depth + 1)) return false;
        lua_pop(lua, 1);
    }
    return true;
}

static bool evaluate(lua_State *lua, grid_request *request) {
    double first[WS_AXES] = {0}, spacing[WS_AXES] = {0};
    ws_lua_numbers(lua, "first", first, WS_AXES);
    ws_lua_numbers(lua, "spacing", spacing, WS_AXES);
    lua_getfield(lua, -1, "formula");
    for (size_t count = ws_array_count(request->values), next = 0; next < count; next++) {
        lua_pushvalue(lua, -1);
        for (int k = 0; k < request->rank; k++)
            lua_pushnumber(lua, first[k] + (double)request->cell[k] * spacing[k]);
        lua_call(lua, request->rank, 1);
        if (lua_type(lua, -1) != LUA_TNUMBER) {
            ws_text position = {0};
            const char *given = not_a_number(lua);
            for (int k = 0; k < request->rank; k++)
                ws_text_format(&position, "%s%s", k ? ", " : "",
                               ws_number(first[k] + (double)request->cell[k] * spacing[k], true).text);
            ws_error_set(request->error, WS_BAD_INPUT, request->lazy->place,
                         "the function for %s returns %s at (%s); it must return a number everywhere",
                         request->lazy->label, given, ws_text_string(&position));
            ws_text_free(&position);
            return false;
        }
        ws_array_set(request->values, next, lua_tonumber(lua, -1));
        lua_pop(lua, 1);
        for (int k = request->rank - 1; k >= 0 && ++request->cell[k] == request->shape[k]; k--)
            request->cell[k] = 0;
    }
    return true;
}

static bool read_file(lua_State *lua, grid_request *request, const char *path) {
    const ws_problem *problem = &request->lazy->job->problem;
    ws_read_options options = ws_read_file_options(lua);
    ws_error *error = request->error;
    if (ws_read_onto_grid(path, &options, request->rank, &problem->scheme.grid, request->values, error))
        return true;
    ws_error_set(error, error->status, request->lazy->place, "%s: %s", request->lazy->label, error->message);
    return false;
}

static bool fill(lua_State *lua, grid_request *request) {
    const char *path = ws_lua_string(lua, "file"), *bound = ws_lua_string(lua, "bound");
    if (path) return read_file(lua, request, path);
    wavesmith *w = request->lazy->w;
    ws_array lent;
    if (bound)
        return ws_read_bound(w, ws_find_bound(w, bound), &lent, request->error) && borrow(request, &lent);
    lua_getfield(lua, -1, "values");
    if (ws_lua_to_array(lua, -1)) return borrow(request, ws_lua_to_array(lua, -1));
    ws_type type = request->lazy->job->problem.scheme.type;
    size_t shape[WS_AXES] = {request->shape[0], request->shape[1], request->shape[2]};
    if (request->planes && lua_isnil(lua, -1)) {
        shape[0] = request->planes;
        request->cell[0] = request->first_plane;
    }
    if (!ws_array_create(request->values, request->rank, shape, type, request->error)) return false;
    if (!lua_isnil(lua, -1)) return copy_lists(lua, request, 0);
    lua_pop(lua, 1);
    return evaluate(lua, request);
}

static int fetch_in_lua(lua_State *lua) {
    grid_request *request = lua_touserdata(lua, 1);
    push_lazy(lua, request->lazy);
    request->ok = fill(lua, request);
    return 0;
}

static bool fetch_planes(void *context, int first, int count, ws_array *values, ws_error *error) {
    const lazy_value *lazy = context;
    grid_request request = {.lazy = lazy,
                            .values = values,
                            .first_plane = (size_t)first,
                            .planes = (size_t)count,
                            .error = error};
    for (int axis = 0; axis < WS_AXES; axis++)
        if (ws_axis_used(lazy->job->equations.dimensions, axis))
            request.shape[request.rank++] = (size_t)lazy->job->problem.scheme.grid.size[axis];
    *values = (ws_array){0};
    if (ws_lua_protect(lazy->w, fetch_in_lua, &request, error) && request.ok) return true;
    ws_array_free(values);
    return false;
}

/* Asking Lua again would cost more than all else that a small repeated run does before it steps. NULL if the
 * values are not kept. */
static void *keep(const lazy_value *lazy, const void *values, size_t bytes) {
    if (!lazy->w->bound || lazy->job->kept_bytes + bytes > MOST_KEPT_BYTES) return NULL;
    lazy->job->kept_bytes += bytes;
    void *copy = ws_arena_alloc(&lazy->job->arena, bytes, 1);
    return copy ? memcpy(copy, values, bytes) : NULL;
}

static bool fetch(void *context, ws_array *values, ws_error *error) {
    lazy_value *lazy = context;
    if (lazy->kept.data) {
        *values = lazy->kept;
        return true;
    }
    if (!fetch_planes(context, 0, 0, values, error)) return false;
    lazy->kept = (ws_array){.rank = values->rank,
                            .type = values->type,
                            .data = values->owned ? keep(lazy, values->data, ws_array_bytes(values)) : NULL};
    memcpy(lazy->kept.shape, values->shape, sizeof values->shape);
    return true;
}

ws_input ws_read_input(ws_reader *reader) {
    ws_input input = {.constant = ws_lua_number(reader->lua, "constant"),
                      .place = ws_lua_place(reader->lua, "place")};
    if (!ws_lua_flag(reader->lua, "constant")) {
        input.fetch = fetch;
        input.fetch_planes = fetch_planes;
        input.context = read_lazy(reader);
    }
    return input;
}

typedef struct {
    const lazy_value *lazy;
    const double *times;
    double step, *values;
    size_t count;
} wavelet_request;

static int sample_in_lua(lua_State *lua) {
    const wavelet_request *request = lua_touserdata(lua, 1);
    push_lazy(lua, request->lazy);
    lua_getfield(lua, -1, "value_at");
    for (size_t k = 0; k < request->count; k++) {
        double time = request->times[k];
        lua_pushvalue(lua, -1);
        lua_pushnumber(lua, time);
        lua_pushnumber(lua, request->step);
        lua_call(lua, 2, 1);
        request->values[k] = lua_tonumber(lua, -1);
        if (lua_type(lua, -1) != LUA_TNUMBER || !isfinite(request->values[k])) {
            ws_error error;
            ws_error_set(&error, WS_BAD_INPUT, request->lazy->place,
                         "%s returns %s at t = %s s; it must return a finite number at every time",
                         request->lazy->label, not_a_number(lua), ws_number(time, true).text);
            return ws_lua_raise(lua, &error);
        }
        lua_pop(lua, 1);
    }
    return 0;
}

static bool call_formula(void *context, const double *times, size_t count, double step, double *values,
                         ws_error *error) {
    const lazy_value *lazy = context;
    return ws_lua_protect(lazy->w, sample_in_lua, &(wavelet_request){lazy, times, step, values, count},
                          error);
}

static bool lend_samples(void *context, ws_array *samples, ws_error *error) {
    (void)error;
    *samples = ((const lazy_value *)context)->kept;
    return true;
}

ws_wavelet ws_read_wavelet(ws_reader *reader) {
    lua_State *lua = reader->lua;
    lazy_value *lazy = read_lazy(reader);
    lua_getfield(lua, -1, "samples");
    const ws_array *samples = ws_lua_to_array(lua, -1);
    lua_pop(lua, 1);
    if (samples)
        lazy->kept = (ws_array){
            .rank = 1, .shape = {ws_array_count(samples)}, .type = samples->type, .data = samples->data};
    return (ws_wavelet){.formula = samples ? NULL : call_formula,
                        .fetch = samples ? lend_samples : NULL,
                        .context = lazy,
                        .start = ws_lua_number(lua, "start"),
                        .interval = ws_lua_number(lua, "interval"),
                        .frequency = ws_lua_number(lua, "frequency"),
                        .differentiated = ws_lua_flag(lua, "differentiated")};
}

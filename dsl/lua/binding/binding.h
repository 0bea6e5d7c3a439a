/* What the files of the Lua binding share. Everything here may raise a Lua error, but for ws_lua_protect. */
#ifndef WS_BINDING_H
#define WS_BINDING_H

#include "dsl/api/handle.h"
#include "runtime/io/io.h"

#include <lauxlib.h>
#include <lua.h>

static inline wavesmith *ws_lua_handle(lua_State *lua) { return *(wavesmith **)lua_getextraspace(lua); }

/* Calls `function` with `context` as a light userdata, and turns a Lua error into a fault. */
bool ws_lua_protect(wavesmith *w, lua_CFunction function, void *context, ws_error *error);
/* Throws a fault into Lua, so that it comes out of ws_lua_protect with its status. */
int ws_lua_raise(lua_State *lua, const ws_error *error);
/* Pushes a function of language/script.lua. */
void ws_lua_push_entry(lua_State *lua, const char *name);

/* Members of the table on top of the stack, which the Lua side has checked. Absent ones are 0 or NULL. */
double ws_lua_number(lua_State *lua, const char *key);
int ws_lua_int(lua_State *lua, const char *key);
bool ws_lua_flag(lua_State *lua, const char *key);
/* Lasts as long as the table does. */
const char *ws_lua_string(lua_State *lua, const char *key);
ws_place ws_lua_place(lua_State *lua, const char *key);
/* Gives the length of a list of numbers, of which at most `room` are stored. */
int ws_lua_numbers(lua_State *lua, const char *key, double *values, int room);
/* Pushes a member and gives its length, which is 0 if it is absent. */
int ws_lua_enter(lua_State *lua, const char *key);
/* Spreads the list on top of the stack, one number an axis of the grid, over the program's three axes. */
void ws_lua_to_axes(lua_State *lua, int dimensions, double values[WS_AXES]);
void ws_lua_axes(lua_State *lua, const char *key, int dimensions, double values[WS_AXES]);
void ws_lua_set_integer(lua_State *lua, const char *key, int value);

/* Runs the body with each item of the list on top of the stack pushed in turn. */
#define WS_EACH_ITEM(lua, k, count)                                                                          \
    for (int k = 0; k < (count) && lua_rawgeti(lua, -1, k + 1); k++, lua_pop(lua, 1))

/* Reads a description, as language/simulation.lua makes it, into a job. */
typedef struct {
    lua_State *lua;
    ws_context *job;
    int dimensions;
    int seen; /* stack index of a table from what has been read already to what it became */
} ws_reader;

void *ws_reader_alloc(ws_reader *reader, int count, size_t size);
#define WS_READER_NEW(reader, type, count) ((type *)ws_reader_alloc(reader, count, sizeof(type)))

/* Each reads the value on top of the stack, and leaves it there. */
void ws_read_simulation(lua_State *lua, ws_context *job);
void ws_read_equations(ws_reader *reader);
/* Reads a member of the description, once the rest of it is read. */
void ws_read_study(ws_reader *reader);
ws_input ws_read_input(ws_reader *reader);
ws_wavelet ws_read_wavelet(ws_reader *reader);
ws_read_options ws_read_file_options(lua_State *lua);
/* A member of the table on top of the stack. */
ws_expr ws_read_expression(ws_reader *reader, const char *key);

/* Pushes an array for scripts, empty until the caller fills it. It is freed with the Lua value. */
ws_array *ws_lua_new_array(lua_State *lua);
/* Tells the collector how much memory a filled array holds. */
void ws_lua_weigh_array(lua_State *lua, const ws_array *array);
/* NULL if the value is no array. */
const ws_array *ws_lua_to_array(lua_State *lua, int index);

/* Each adds its members to the module wavesmith.native, which is on top of the stack. */
void ws_lua_add_operators(lua_State *lua);
void ws_lua_add_arrays(lua_State *lua);
void ws_lua_add_files(lua_State *lua);
void ws_lua_add_run(lua_State *lua);

#endif

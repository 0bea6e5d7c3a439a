/* The handle's Lua interpreter, as the rest of the library sees it. No Lua error passes these functions. */
#ifndef WS_INTERPRETER_H
#define WS_INTERPRETER_H

#include "dsl/api/handle.h"

bool ws_lua_open(wavesmith *w);
void ws_lua_close(wavesmith *w);
/* Lets go of a referenced value, and sets the reference to 0. */
void ws_lua_release(wavesmith *w, int *reference);

bool ws_lua_set_option(wavesmith *w, const char *name, const char *value, ws_error *error);
/* With no text, `name` is the file to read. Sets w->simulation. */
bool ws_lua_load_script(wavesmith *w, const char *name, const char *text, ws_error *error);
/* Fills an empty job from w->simulation. */
bool ws_lua_describe(wavesmith *w, ws_context *job, ws_error *error);
/* Adds the files that the script has read so far, also from its functions. */
void ws_lua_add_inputs(wavesmith *w, ws_write_policy *policy);

#endif

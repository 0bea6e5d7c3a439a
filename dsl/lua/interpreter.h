/* The Lua interpreter that runs scripts. No Lua error passes these functions. */
#ifndef WS_LUA_INTERPRETER_H
#define WS_LUA_INTERPRETER_H

#include "dsl/builder/builder.h"

#include <stdatomic.h>

typedef struct ws_interpreter ws_interpreter;

/* What scripts need of the library around them. */
typedef struct {
    /* Does sim:run{...}, sim:gradient{...} and so on, and adds the arrays and the report to `results`. */
    bool (*run)(void *context, wavesmith_problem *problem, const char *operation, ws_value *call,
                ws_value *results, ws_error *error);
    void *context;
    const atomic_bool *stopping;
    ws_observer observer;
    ws_value *const *given; /* where the caller's table is, once it has one */
} ws_script_host;

/* NULL if memory ran out. */
ws_interpreter *ws_open_interpreter(ws_script_host host);
void ws_close_interpreter(ws_interpreter *self);

bool ws_set_script_option(ws_interpreter *self, const char *name, const char *value, ws_error *error);
/* Makes the grid of the problems that scripts return from now on that many times finer. */
bool ws_set_script_refinement(ws_interpreter *self, int times, ws_error *error);
/* With no text, `name` is the file to read. Gives the problem that the script returns, or NULL; it lasts
 * until the next load, and so does the last one that the script ran. */
bool ws_load_script(ws_interpreter *self, const char *name, const char *text, wavesmith_problem **problem,
                    ws_error *error);
/* Writes the stock physics that the problem's key `equations` names. */
bool ws_write_physics(ws_interpreter *self, wavesmith_problem *problem, ws_error *error);
/* Adds to the list the table that `text` gives. It lasts until the next such call. */
bool ws_evaluate_keys(ws_interpreter *self, const char *text, ws_value *list, ws_error *error);
/* Adds three items to the list: the script's name, its options by name, and the files that it has read so
 * far. */
bool ws_describe_script(ws_interpreter *self, ws_value *list, ws_error *error);

#endif

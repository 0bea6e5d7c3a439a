/* The problem that a plan solves in place of the user's: on a grid that follows the ground and the sea floor,
 * and with a model that is a function averaged over the cells. All that is planned from it knows neither. */
#ifndef WS_EARTH_H
#define WS_EARTH_H

#include "runtime/exec/executor.h"
#include "runtime/plan/problem.h"

typedef struct ws_terrain ws_terrain;
typedef struct ws_averaging ws_averaging;

typedef struct ws_earth {
    ws_problem problem;
    ws_equations equations;
    const ws_problem *given;
    ws_terrain *terrain;     /* NULL on the user's own grid */
    ws_averaging *averaging; /* NULL unless some material is a function */
    ws_arena arena;
} ws_earth;

/* Whether a material is a function or a finer file, to be averaged over the cells. */
bool ws_averages_model(const ws_problem *given);
/* `earth` is NULL if the problem can be planned as it is. */
bool ws_open_earth(const ws_problem *given, ws_earth **earth, ws_error *error);
void ws_close_earth(ws_earth *earth);
/* A material that the user does not see. Gives its index, or -1 if there is no room. */
int ws_add_hidden_material(ws_earth *earth, const char *name, ws_input input);
/* `count` planes of x, or with 0 all, of an array on a problem's grid; it has no data. */
ws_array ws_planes_shape(const ws_problem *problem, int count, ws_type type);

/* Replaces an array by a copy of some of its planes, unless it owns just those. */
bool ws_keep_planes(ws_array *values, int first, int count, ws_error *error);
/* Just those planes of an input on the problem's grid, on the host. */
bool ws_fetch_planes(const ws_problem *problem, const ws_input *input, int first, int count, ws_array *values,
                     ws_error *error);

/* terrain.c */
bool ws_follow_terrain(ws_earth *earth, ws_error *error);

/* Columns of cells from the node (x, y) on, with strides. Along z the user's have a window and a stride too.
 */
typedef struct {
    ws_position position;
    int first[WS_AXES], stride[WS_AXES], size[WS_AXES]; /* of the user's array */
} ws_column_set;

/* Whole planes of x. */
ws_column_set ws_columns_of(const ws_earth *earth, ws_position position, int first_plane, int planes);

/* A model is interpolated linearly, so that it stays within its bounds, and a field more accurately. */
typedef enum { WS_MODEL_ONTO_ROWS, WS_FIELD_ONTO_ROWS, WS_FIELD_ONTO_GRID } ws_resampling;

/* Gives a new array on the host. Each side of a sea floor reads only itself, and nothing reads above the
 * ground. */
bool ws_resample_columns(const ws_earth *earth, ws_resampling how, bool transposed,
                         const ws_column_set *columns, const ws_array *from, ws_array *to, ws_error *error);
/* The same for whole arrays, in place. Without a terrain it does nothing. */
bool ws_resample_array(const ws_earth *earth, ws_resampling how, bool transposed, ws_position position,
                       ws_array *values, ws_error *error);

/* results.c */
typedef struct {
    const ws_earth *earth;
    const ws_sink *given;
    ws_sink sink;
} ws_earth_sink;

/* A sink that hands `given` its snapshots and final fields on the user's grid. It lives in `room`. */
const ws_sink *ws_sink_on_grid(const ws_earth *earth, const ws_sink *given, ws_earth_sink *room);
/* Along z, on the user's grid. */
int ws_snapshot_rows(const ws_problem *given);

/* finer.c. The points a cell, along each axis, that hold all of the model's files. False if all are 1. */
bool ws_find_refinement(const ws_problem *problem, int *factors);

/* averaging.c. The first comes before a terrain is followed, and the second after. */
bool ws_open_averaging(ws_earth *earth, ws_error *error);
bool ws_average_functions(ws_earth *earth, ws_error *error);
void ws_free_averaging(ws_averaging *averaging);

#endif

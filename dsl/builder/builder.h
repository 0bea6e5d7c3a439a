/* Builds a problem from calls that write its equations and a tree of its keys, and checks both. */
#ifndef WS_DSL_BUILDER_H
#define WS_DSL_BUILDER_H

#include "codegen/ir/algebra.h"
#include "dsl/builder/value.h"
#include "runtime/io/io.h"
#include "runtime/plan/butterworth.h"
#include "runtime/plan/plan.h"

enum { WS_MAX_SOURCE_KINDS = 64 };

typedef struct {
    const char *name;
    ws_function terms; /* from the user's value to a table of coefficients by field */
    bool differentiates;
} ws_source_kind;

/* What replaces a script's own choices, for trying others. What is 0 stays. */
typedef struct {
    int order, refinement; /* the spacing is divided by the refinement */
    double dt, spacing;    /* along x; the other axes keep their ratios to it */
} ws_overrides;

struct wavesmith_problem {
    ws_tree tree;
    ws_error error; /* the first fault */

    ws_value *keys;
    ws_equations equations;
    ws_problem problem;
    ws_overrides overrides;
    ws_grid given_grid; /* the keys', on which their arrays lie */
    bool vtk, animation, drops_weights;
    /* Each list ends with NULL. */
    const char *field_names[WS_MAX_FIELDS + 1], *material_names[WS_MAX_MATERIALS + 1];
    const char *quantity_names[WS_MAX_FIELDS + WS_MAX_OBSERVABLES + 1]; /* fields, then observables */

    /* Expressions as they were written. Only those that are used go into the equations, in the order of use,
     * so that the order of writing changes nothing. */
    ws_graph draft;
    ws_memo copied;
    double field_defaults[WS_MAX_FIELDS], material_defaults[WS_MAX_MATERIALS]; /* a material's may be NaN */
    const char *condition_materials[WS_MAX_CONDITIONS]; /* whose range each is, or NULL */
    ws_observable
        components[WS_MAX_OBSERVABLES]; /* which go after the observables, once those are all known */
    int component_count;
    ws_source_kind kinds[WS_MAX_SOURCE_KINDS];
    int kind_count;

    struct ws_grid_input *inputs; /* the model's and the initial fields' functions and files, in order */
    bool uses_random;             /* one of those functions has asked for a random number */
    bool has_wavelet_function;
};

/* The keys of a simulation. */
extern const char *const ws_simulation_keys[];

/* For a client that learns the dimensions from the keys. NULL if memory ran out. */
wavesmith_problem *ws_create_problem(void);
/* Checks the names of the keys, and the grid. */
bool ws_read_grid(wavesmith_problem *p);
/* `options` holds the function `terms`, and perhaps `differentiate`. */
void ws_add_source_kind(wavesmith_problem *p, const char *name, ws_value *options);
/* Whether wavesmith_put_equations made it. */
static inline bool ws_is_given_equations(const ws_value *value) {
    return value->kind == WS_VALUE_OTHER && value->function && !value->function->evaluate;
}
void ws_write_given_equations(wavesmith_problem *p, const ws_value *equations);
/* Reads all the keys, once the equations are written. */
bool ws_build_problem(wavesmith_problem *p);
/* A copy for one plan, which borrows from `p`. Warns of what is odd in a problem that is about to run. */
ws_problem ws_problem_to_plan(wavesmith_problem *p, const ws_observer *observer);
ws_given ws_keys_of(const wavesmith_problem *p, ws_error *error);

/* Makes the next fetch read files and call functions again. Random functions keep their values. */
void ws_refresh_inputs(wavesmith_problem *p);
/* Calls every function of the model, the initial fields and the sources at least once. */
bool ws_call_functions(wavesmith_problem *p, ws_error *error);
/* A hash of the survey, the equations and the inputs. `exact` tells whether it covers all that can change
 * from one refresh to the next: it leaves out what is too large to keep, and wavelets that are functions. */
uint64_t ws_hash_problem(wavesmith_problem *p, bool *exact);

/* Values on the grid: a number, a function, a file or an array. A missing one is `fallback`; if that is NaN,
 * it is refused when it is fetched, since an array may be bound before then. */
ws_input ws_read_input(wavesmith_problem *p, ws_given given, ws_position position, double fallback,
                       ws_tree *owner);
/* Refuses an array of another shape than the grid. */
bool ws_check_on_grid(const ws_problem *problem, const ws_array *array, const char *name, ws_place place,
                      ws_error *error);
ws_wavelet ws_read_wavelet(ws_given given, ws_tree *owner);
/* A table with one of these keys. */
#define WS_FILTER_KEYS "band_pass", "low_pass", "high_pass"
ws_pass_band ws_read_filter(ws_given given);

/* Sends the owner's notes to the observer, and clears them. */
void ws_give_notes(ws_tree *owner, const ws_observer *observer);
/* Each takes a path, or a table of `file` and options. */
void ws_read_array_file(ws_given given, ws_tree *owner, ws_array *array);
/* With 0 dimensions the table may give them. Gives how many there are. */
int ws_read_points_file(ws_given given, int dimensions, ws_tree *owner, ws_positions *points);
int ws_read_survey_file(ws_given given, ws_tree *owner, ws_positions *sources, ws_positions *receivers);

#endif

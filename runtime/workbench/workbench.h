/* The commands check, compare, emit and tune. */
#ifndef WS_WORKBENCH_H
#define WS_WORKBENCH_H

#include "runtime/plan/plan.h"
#include "runtime/plot/plot.h"
#include "runtime/system/replace.h"

typedef struct {
    bool json;
    const char *pictures; /* the folder for them, or NULL */
    const ws_write_policy *policy;
    ws_picture_options options;
    const char *folder; /* for other results, or NULL */
} ws_presentation;

/* What a run would do and cost, with nothing run and no field allocated. `frequency` (Hz) replaces the
 * wavelets' own, and `accuracy` asks for the cheapest scheme with that error; either may be 0. */
bool ws_check_problem(const ws_problem *problem, const ws_settings *settings, double frequency,
                      double accuracy, ws_presentation presentation, ws_text *report, ws_error *error);

/* The program after the named pass, for the back end WS_CPU or WS_CUDA. */
bool ws_show_pass(const ws_problem *problem, const ws_settings *settings, const char *pass, ws_text *text,
                  ws_error *error);

/* One combination of the swept values. */
typedef struct {
    const char *label, *options_label; /* with and without its settings */
    /* The first variant with the same options; and the first that differs at most in its threads. */
    int same_options, same_but_threads;
} ws_variant;

/* The values of an option. Variants that differ only in it lie `stride` apart. */
typedef struct {
    const char *name;
    const char *const *values;
    int count, stride;
} ws_swept_option;

typedef struct {
    const ws_problem *problem;
    ws_settings settings;
    bool overrides_spacing; /* it is the script's own problem, on another grid */
} ws_loaded_variant;

typedef struct {
    const ws_variant *variants;
    const ws_swept_option *options;
    int count, option_count;
    /* Gives a variant on a grid that is `refinement` times finer. It lasts until the next call. */
    bool (*load)(void *context, int variant, int refinement, ws_loaded_variant *loaded, ws_error *error);
    void *context;
    ws_settings untimed; /* for the references, and the other runs that are not timed */
} ws_sweep;

/* What ws_check_problem finds for each variant, side by side. */
bool ws_check_variants(const ws_sweep *sweep, double frequency, ws_presentation presentation, ws_text *report,
                       ws_error *error);

/* Times each variant and, if their options differ, measures it against a converged reference, whose grid is
 * `refinement` times finer than the finest; 0 chooses. */
bool ws_compare_variants(const ws_sweep *sweep, int refinement, ws_presentation presentation, ws_text *report,
                         ws_error *error);

#define WS_DEFAULT_PREFIX "simulation"

/* Writes source and inputs that build and run without Wavesmith, for the back end WS_CPU or WS_CUDA. Needs no
 * GPU. The prefix starts the names of its header and of all that that declares. */
bool ws_emit_folder(const ws_problem *problem, const ws_settings *settings, const char *path,
                    const char *prefix, const ws_write_policy *policy, ws_error *error);

/* Writes the problem as one source file for people to read, with its data and, with `adjoint`, the transposed
 * kernels. Without a folder it only adds the kernels to the text. */
bool ws_emit_plain_source(const ws_problem *problem, const ws_settings *settings, bool adjoint,
                          const char *folder, const ws_write_policy *policy, ws_text *kernels,
                          ws_error *error);

/* Times schedules on the problem for about `seconds`, remembers the fastest that gives the plain schedule's
 * bits, and describes them all in `table`. settings->schedule may list some to try first, separated by
 * semicolons. `script` names the result in the list, and may be NULL. */
bool ws_tune(const ws_problem *problem, const ws_settings *settings, double seconds, const char *script,
             ws_presentation presentation, ws_text *table, ws_error *error);
void ws_list_tunings(ws_text *list);
/* `which` is an identifier from that list, a script's path, or "all". */
bool ws_forget_tunings(const char *which, ws_text *report, ws_error *error);

#endif

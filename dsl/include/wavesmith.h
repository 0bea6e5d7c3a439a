/* Wavesmith: simulate waves from equations, written in Lua or by the calls below.
 *
 *     wavesmith *w = wavesmith_create();
 *     wavesmith_array vz;
 *     if (wavesmith_load_file(w, "shot.lua") || wavesmith_run(w) || wavesmith_get_result(w, "vz", &vz))
 *         fprintf(stderr, "%s\n", wavesmith_message(w));
 *     wavesmith_destroy(w);
 *
 * The library never prints or exits, and has no global state: handles on different threads are independent.
 * Strings are copied on the way in. */
#ifndef WAVESMITH_H
#define WAVESMITH_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One problem, with its settings, its plan and the results of its last run. */
typedef struct wavesmith wavesmith;

/* After any status but WAVESMITH_OK, wavesmith_message says what happened, and the handle is still usable. */
typedef enum {
    WAVESMITH_OK = 0,
    WAVESMITH_FAILED = 1,   /* the run failed or was stopped */
    WAVESMITH_BAD_INPUT = 2 /* a fault in the call, the script or an input, found before stepping */
} wavesmith_status;

typedef enum { WAVESMITH_FLOAT32, WAVESMITH_FLOAT64 } wavesmith_type;

/* Where data lie. CUDA memory is that of the GPU which the setting `device` names, in its primary context:
 * the one that the CUDA runtime, PyTorch and CuPy use. */
typedef enum { WAVESMITH_HOST, WAVESMITH_CUDA } wavesmith_memory;

enum { WAVESMITH_MAX_RANK = 6 };

/* A dense array in C order: (nx, [ny,] nz) for values on the grid. Those that the library gives are on the
 * host. */
typedef struct {
    const void *data;
    wavesmith_type type;
    int rank;
    size_t shape[WAVESMITH_MAX_RANK];
    wavesmith_memory memory;
} wavesmith_array;

/* Any may be NULL. They come on the thread that called the library. */
typedef struct {
    void (*note)(void *context, const char *message);
    void (*warning)(void *context, const char *message);
    /* Work is counted in cell updates. Return false to stop the run. */
    bool (*progress)(void *context, double done, double total);
    void *context;
} wavesmith_callbacks;

/* Later versions add members at the end only. Times are in seconds, and cover the last run. */
typedef struct {
    const char *backend, *schedule, *device;
    int threads, shots, steps, samples;
    double dt, sample;
    double stable_dt; /* for the model that was planned with; 0 where no limit can be derived */
    double cells;     /* of one shot, layers included */
    double compile_seconds, stepping_seconds;
} wavesmith_report;

const char *wavesmith_version(void);

/* NULL if memory ran out. */
wavesmith *wavesmith_create(void);
void wavesmith_destroy(wavesmith *w);
/* Waits for kernels that are compiling in the background. A program whose other threads leave handles open
 * calls it before exit; for the main thread, exit does so itself. */
void wavesmith_stop_compiling(void);
/* Of the last call that did not succeed. */
const char *wavesmith_message(const wavesmith *w);
void wavesmith_set_callbacks(wavesmith *w, const wavesmith_callbacks *callbacks);

/* How to run. A NULL value restores the default, which is given first.
 *
 *     backend     auto, cpu, tcc, cuda or reference
 *     threads     0 (all cores), or how many
 *     device      0, or which GPU
 *     schedule    none (the tuned or default one), or a schedule as a report gives it
 *     shot        all, or the only one to run, from 0
 *     dt          the simulation's, or the step in seconds for one that gives none
 *     split       none, shots or domain: how the ranks that mpiexec started share the work
 *     out         none, or the folder to write
 *     keep        whether results stay in memory: true with no folder, false with one
 *     format      npy, segy or su, for traces
 *     pictures    true or false
 *     picture_format  png, svg or pdf
 *     picture_size    chosen, or a width and perhaps a height: "85mm", "7x4.5in" or "1200x800px"
 *     resume      false or true: skip the shots that an interrupted run finished
 *     overwrite   false or true: replace files, unfinished work and other calls' results that are in the way.
 *                 An input is never replaced
 *     save_state  false or true: write all that a later run needs to go on from the end of this one
 *     continue    none, or the folder of such a run
 *     script_runs true or false: whether a script may call sim:run while it loads */
wavesmith_status wavesmith_set(wavesmith *w, const char *setting, const char *value);

/* This process's rank, once split is set; else 0. Every rank makes the same calls and gets the same results,
 * but only rank 0 writes the folder and gets callbacks. A fault on one rank fails the call on all, and later
 * ones. */
int wavesmith_mpi_rank(const wavesmith *w);

/* What the script's option(name, default) will give. Load a script afterwards: until then, runs are refused.
 */
wavesmith_status wavesmith_set_option(wavesmith *w, const char *name, const char *value);

/* Runs a script, and keeps the simulation that it returns. `name` stands for the text in messages. */
wavesmith_status wavesmith_load_file(wavesmith *w, const char *path);
wavesmith_status wavesmith_load_text(wavesmith *w, const char *name, const char *text);
/* False after a script that returned nothing. */
bool wavesmith_has_simulation(const wavesmith *w);

/* A problem without a script: equations, and a table of the same keys as a script's simulation { ... }. These
 * calls return no status. The first fault makes later calls do nothing, and wavesmith_load_problem reports
 * it. */
typedef struct wavesmith_problem wavesmith_problem;
typedef struct wavesmith_table wavesmith_table;
typedef int wavesmith_expr;

/* NULL if memory ran out, which every call accepts. */
wavesmith_problem *wavesmith_problem_create(int dimensions);
/* Checks it, and takes it over whatever the status. */
wavesmith_status wavesmith_load_problem(wavesmith *w, wavesmith_problem *problem);
/* For one that is never loaded. */
void wavesmith_problem_destroy(wavesmith_problem *p);
/* Messages about what later calls add start with this file and line. */
void wavesmith_set_place(wavesmith_problem *p, const char *file, int line);

/* The problem's keys; and an empty table, for the options of a call below. Tables last as long as the
 * problem. */
wavesmith_table *wavesmith_keys(wavesmith_problem *p);
wavesmith_table *wavesmith_options(wavesmith_problem *p);

/* Fills values[k] for each of `count` points: positions, with one number an axis, or a wavelet's times. It is
 * called when values are needed, on the thread that called the library. Return false to stop. */
typedef bool wavesmith_function(void *context, const double *points, size_t count, double *values);

/* Each adds a value to a table. A NULL key makes it the next item of a list. Arrays, on the host, are copied,
 * and also stand for lists of numbers. */
wavesmith_table *wavesmith_put_table(wavesmith_table *table, const char *key);
void wavesmith_put_number(wavesmith_table *table, const char *key, double number);
void wavesmith_put_boolean(wavesmith_table *table, const char *key, bool truth);
void wavesmith_put_text(wavesmith_table *table, const char *key, const char *text);
void wavesmith_put_array(wavesmith_table *table, const char *key, const wavesmith_array *array);
void wavesmith_put_function(wavesmith_table *table, const char *key, wavesmith_function *function,
                            void *context);
/* For a source's `into`, where it may read materials. */
void wavesmith_put_expr(wavesmith_table *table, const char *key, wavesmith_expr e);

/* As the language's functions of these names. `axes` and `options` may be NULL. */
wavesmith_expr wavesmith_field(wavesmith_problem *p, const char *name, const char *axes,
                               wavesmith_table *options);
wavesmith_expr wavesmith_material(wavesmith_problem *p, const char *name, wavesmith_table *options);
void wavesmith_observable(wavesmith_problem *p, const char *name, wavesmith_expr value,
                          wavesmith_table *options);
void wavesmith_traction(wavesmith_problem *p, const char *axis, wavesmith_expr field);
wavesmith_expr wavesmith_constant(wavesmith_problem *p, double number);
/* An operation by its name in the language, such as "*", "sqrt", "where", "Dx" or, with no operands, "dt".
 * "Dt" reads a field's rate, and "x", "y" and "z" are the coordinates. */
wavesmith_expr wavesmith_apply(wavesmith_problem *p, const char *operation, int count,
                               const wavesmith_expr *operands);
/* A neighbour: `cells` has a number for any of "x", "y" and "z". */
wavesmith_expr wavesmith_shift(wavesmith_problem *p, wavesmith_expr e, wavesmith_table *cells);
/* The form is "Dt", "Dtt" or "Next". */
void wavesmith_equation(wavesmith_problem *p, const char *form, wavesmith_expr field, wavesmith_expr right);
/* The language's `ensure`, or its `advise`. */
void wavesmith_condition(wavesmith_problem *p, wavesmith_expr holds, const char *complaint, bool only_warns);

/* A kind of source, as the language's `source`. `terms` gets a source's value, which is one number if `count`
 * is 0, and else `count` of them with their keys, NULL in a list. It puts a coefficient for each field. */
typedef bool wavesmith_terms(void *context, int count, const char *const *keys, const double *numbers,
                             wavesmith_table *coefficients);
void wavesmith_source(wavesmith_problem *p, const char *kind, wavesmith_terms *terms, void *context,
                      bool differentiate);

/* Values that a script gets with require("wavesmith.given")(key), and can use among its keys. They last as
 * long as the handle. */
wavesmith_table *wavesmith_given(wavesmith *w);
/* Equations for that table. `write` makes the calls above, each time that a script uses them. */
typedef bool wavesmith_writer(void *context, wavesmith_problem *p, int dimensions);
void wavesmith_put_equations(wavesmith_table *table, const char *key, wavesmith_writer *write, void *context);
/* A function that is also told how many numbers a point has. `parameters` has a letter for each that it
 * takes, such as "xz", or "-" for a longer name; they must agree with the grid's axes. */
typedef bool wavesmith_formula(void *context, const double *points, int rank, size_t count, double *values);
void wavesmith_put_formula(wavesmith_table *table, const char *key, wavesmith_formula *formula, void *context,
                           const char *parameters);

/* Supplies a material, "initial_FIELD" or "wavelets", in place of the script's. Wavelets are every source's,
 * as (shots, sources, samples) from time 0 at the sampling of the traces. The data stay the caller's, and are
 * read at each plan and run, so they may change in between. A NULL array undoes it. A material or an initial
 * field may have a first axis of shots, for wavesmith_run and for a gradient in two calls.
 *
 * "shots" lists the numbers of the shots to run, in any order. "sources" and "receivers" move their points,
 * and are shaped like those results. A change of these three compiles nothing, and keeps dt and the layers.
 *
 * "segment" is two numbers, and has wavesmith_run and the calls for automatic differentiation give only the
 * samples from the first up to the second, and the result "state". Bind that as "state" for the segment that
 * starts at the second. It may be among the names of `by`, of the cotangents and of the changes. Neither
 * compiles anything.
 */
wavesmith_status wavesmith_bind(wavesmith *w, const char *name, const wavesmith_array *values);

/* Describes the memory of a DLPack tensor, with no copy. It gives NULL, or why the library cannot read it. */
struct DLManagedTensor;
const char *wavesmith_from_dlpack(const struct DLManagedTensor *tensor, wavesmith_array *values);

/* The CUstream or cudaStream_t that orders the caller's work on CUDA memory; at first NULL, the default
 * stream. A call reads such memory after all that is on the stream, and has finished with it when it returns.
 */
void wavesmith_set_stream(wavesmith *w, void *stream);

/* A pool that large blocks of a GPU's memory then come from. Nothing may still be running on a block that it
 * gives; nothing is on one that it gets back. */
typedef struct {
    void *(*allocate)(void *context, int gpu, size_t bytes); /* NULL if it has no room */
    void (*release)(void *context, void *memory);
    void *context;
    size_t spare_bytes; /* that it holds and has not given out, which a plan counts as free */
} wavesmith_allocator;
void wavesmith_set_allocator(wavesmith *w, const wavesmith_allocator *allocator);

/* What the script asks for; `sources` and `receivers` are the most in any shot. It needs no plan. */
typedef struct {
    int dimensions, shots, sources, receivers;
    bool allows_shot_models; /* an array may be bound with a first axis of shots */
} wavesmith_outline;
wavesmith_status wavesmith_get_outline(wavesmith *w, wavesmith_outline *outline);

/* Checks everything, fixes the time step and compiles. The plan serves every later run, until a script is
 * loaded, another material, initial field or the wavelets are bound, or a setting above `out` is set. Binding
 * keeps the times of the samples, and a new `device` keeps dt and the layers. */
wavesmith_status wavesmith_plan(wavesmith *w);
/* If the last call refused a model that is too fast for the step that Wavesmith chose, this has the next call
 * plan anew, with the same samples. False if that was not so. */
bool wavesmith_shorten_step(wavesmith *w);
/* For two handles of one simulation that gives neither dt nor sample. If only the other has been planned,
 * this one's samples will lie at the same times, whatever its model. */
void wavesmith_share_samples(wavesmith *w, const wavesmith *other);
/* Runs every shot, planning first if need be. */
wavesmith_status wavesmith_run(wavesmith *w);
/* Makes the load or run under way fail soon. Safe in a signal handler, and from another thread. */
void wavesmith_stop(wavesmith *w);

/* Where a run stands. The fields of the first leapfrog group are half a step behind `time`. */
typedef struct {
    int shot, step;
    double time;
    bool finished; /* the results are ready, and there are no fields any more */
} wavesmith_moment;

/* Runs one shot at a time, for `steps` more steps or to the shot's end. The call after that goes on to the
 * next shot, or finishes the run. With no run under way it starts one. The results are a whole run's, bit for
 * bit. `now` may be NULL. */
wavesmith_status wavesmith_step(wavesmith *w, int steps, wavesmith_moment *now);
/* Drops the run under way, if there is one, and keeps the plan. */
void wavesmith_rewind(wavesmith *w);
/* A field on the grid, between steps or in a watcher. Its data last until the next step. */
wavesmith_status wavesmith_get_field(wavesmith *w, const char *name, wavesmith_array *values);

/* Has wavesmith_run call the watcher every so many steps (1 or more), and at the end of each shot. It may
 * read fields, and returns false to stop the run. A NULL watcher undoes it. */
typedef bool wavesmith_watcher(void *context, wavesmith *w, const wavesmith_moment *now);
void wavesmith_set_watcher(wavesmith *w, int every, wavesmith_watcher *watcher, void *context);

/* A result of the last run, named and shaped like its file: "vz", "snapshots_vz", "final_vz", "sources" or
 * "receivers". Its data last until the next run or plan. */
wavesmith_status wavesmith_get_result(wavesmith *w, const char *name, wavesmith_array *result);
/* The same where it lies, which may be the GPU if an array on it is bound. There it is not to be read, but
 * copied. */
wavesmith_status wavesmith_find_result(wavesmith *w, const char *name, wavesmith_array *result);
/* Copies it to the caller's memory, which must have exactly its size. */
wavesmith_status wavesmith_copy_result(wavesmith *w, const char *name, void *destination, size_t bytes,
                                       wavesmith_memory memory);
/* Counts from 0, and gives NULL after the last. */
const char *wavesmith_result_name(const wavesmith *w, int index);
/* NULL while there is no plan. It lasts as long as the plan. */
const wavesmith_report *wavesmith_get_report(const wavesmith *w);

/* JSON with the unit and the axes of each material and initial field, under "inputs"; and once there is a
 * plan, of each result of a run, under "results". An axis has a label, a unit, an origin and a spacing. */
wavesmith_status wavesmith_describe_arrays(wavesmith *w, const char **json);

/* Reads a file of traces, as the setting `observed` would. The results are "traces", "sources" and
 * "receivers" with x, y and z, "starts" and "weights" by shot and receiver, and "sample". Padding has the
 * weight 0, as a dead trace does. */
wavesmith_status wavesmith_read_traces(wavesmith *w, const char *path);

typedef struct {
    const char *label, *unit;
    double origin, spacing;
} wavesmith_axis;

/* An array of up to three axes, on the host. The style is "gather", "field", "kernel" or "model". */
typedef struct {
    const char *style, *title, *quantity;
    wavesmith_array values;
    wavesmith_axis axes[3];
    const double *receivers; /* NULL, or x, y and z of each trace of a gather, in place of its first axis */
} wavesmith_picture;

/* Writes a .png, .svg or .pdf file, of the size that the setting `picture_size` gives. */
wavesmith_status wavesmith_draw(wavesmith *w, const wavesmith_picture *picture, const char *path);

/* The processor and each GPU, for people. This text, and that of the calls below, lasts until the next such
 * call. */
wavesmith_status wavesmith_describe_devices(wavesmith *w, const char **description);

/* The program after a pass: "equations", "lower", "hoist", "round", "fuse", "layout", "kernels" or, for CUDA,
 * "ptx". The target is "c" or "cuda". */
wavesmith_status wavesmith_emit_stage(wavesmith *w, const char *target, const char *stage, const char **text);

/* What a run would do and cost, for people or as JSON. It runs nothing; with a folder set, it draws there.
 * A `frequency` in Hz replaces the wavelets' own. An `accuracy`, such as 0.01, asks for the cheapest order,
 * spacing and step with that error. Either may be 0. */
wavesmith_status wavesmith_check(wavesmith *w, double frequency, double accuracy, bool json,
                                 const char **report);

/* Values to try for an option, or for the setting threads, backend, schedule or device. A name among those
 * four that the script does not ask for counts as the setting in any case. Every script has the options
 * order, dt and spacing. */
typedef struct {
    const char *name;
    const char *const *values;
    int count;
    bool is_setting;
} wavesmith_sweep;

/* What wavesmith_check finds for the script in that file with every combination of the values, side by side.
 * Here and below, a NULL path is the script that was loaded last.
 */
wavesmith_status wavesmith_check_sweep(wavesmith *w, const char *path, const wavesmith_sweep *sweeps,
                                       int count, double frequency, bool json, const char **table);

/* Runs the script in that file with every combination of the values, and measures each against a converged
 * reference, whose grid is `refinement` times finer than the finest; 0 chooses. With a folder set, it saves
 * the traces and draws there. Afterwards the swept options are unset. */
wavesmith_status wavesmith_compare(wavesmith *w, const char *path, const wavesmith_sweep *sweeps, int count,
                                   int refinement, bool json, const char **table);

/* Writes source, inputs and a Makefile that build and run without Wavesmith, and give a run's bits. Files
 * that it did not write, or that have changed since, make it refuse. */
wavesmith_status wavesmith_emit_folder(wavesmith *w, const char *target, const char *folder);
/* The same, with a prefix in place of "simulation" in the names of the header and of all that it declares. */
wavesmith_status wavesmith_emit_prefixed(wavesmith *w, const char *target, const char *folder,
                                         const char *prefix);

/* Writes simulate.c or simulate.cu, one source file for people to read, and the data that it reads. With
 * `adjoint` it also has the transposed kernels, and computes a gradient. The second gives the kernels alone.
 */
wavesmith_status wavesmith_emit_plain(wavesmith *w, const char *target, bool adjoint, const char *folder);
wavesmith_status wavesmith_emit_plain_kernels(wavesmith *w, const char *target, bool adjoint,
                                              const char **text);

/* Times schedules for about `seconds`, and remembers the fastest for later plans. With a folder set, it draws
 * a picture there. */
wavesmith_status wavesmith_tune(wavesmith *w, double seconds, const char **table);
/* The same for gradients by the setting `by`, which have schedules of their own. */
wavesmith_status wavesmith_tune_gradient(wavesmith *w, double seconds, const char **table);
/* The stored results, for people. `which` is an identifier from that list, a script's path, or "all". */
wavesmith_status wavesmith_list_tunings(wavesmith *w, const char **list);
wavesmith_status wavesmith_forget_tunings(wavesmith *w, const char *which, const char **report);

/* Derivatives. They are exact for the discrete program, with dt and the layers' tuning held fixed. Each call
 * plans if need be, reads bound arrays again, and replaces the last results. More settings apply:
 *
 *     by          every material, or a list such as "vp,rho,initial_vz,wavelets"
 *     observed    none, a file of traces, or a folder as a run writes it
 *     scattered   false or true: the observed data hold only what the background model does not explain
 *     misfit      the script's, l2, correlation, envelope, traveltime or transport
 *     memory      chosen for the problem, or a cap such as "200MB"
 *     every       n: only every n-th step adds to a gradient; unset, as few as keep it to about 1e-5
 *     compressed  false or true: checkpoints are stored as bfloat16, which changes it too
 *     iterations  the script's, or how many: of least-squares migration, or of each stage of an inversion
 *     batch       the script's, or how many shots each iteration of an inversion takes */

/* One result of one shot, and room for a loss's derivative by it. */
typedef struct {
    const char *name;       /* such as "vz" or "final_vz" */
    wavesmith_array values; /* (receivers, samples), or the grid */
    double *derivative;     /* zeroed, and of the same shape */
} wavesmith_loss_term;

/* Gets the recorded quantities and then the final fields of each shot in turn. It fills their derivatives,
 * and may set the shot's share of the loss. Return false to stop. */
typedef bool wavesmith_loss(void *context, int shot, const wavesmith_loss_term *terms, int count,
                            double *loss);

/* The same as the key `loss`, where `observed` is NULL; or as a key `misfit`, where it has one quantity's
 * term and that quantity's observed traces. `sample` is the traces' sampling. */
typedef bool wavesmith_objective(void *context, int shot, double sample, const wavesmith_loss_term *terms,
                                 int count, const wavesmith_array *observed, double *value);
void wavesmith_put_objective(wavesmith_table *table, const char *key, wavesmith_objective *objective,
                             void *context);

/* With a NULL loss, it takes the script's, or else the misfit to the observed data. The results are "misfit"
 * and, for each name in `by`, "gradient_NAME". Materials and initial fields are on the grid, and summed over
 * the shots. "gradient_wavelets" is (shots, sources, samples): for a trace with the record's sampling that is
 * added to each wavelet, so for the values of a wavelet sampled(values, sample). */
wavesmith_status wavesmith_gradient(wavesmith *w, wavesmith_loss *loss, void *context);

/* A gradient in two calls, for a loss that is worked out in between. The first is wavesmith_run, and keeps
 * what the second needs for the names in `by`, if there is room. It gives the tape's number, or else 0. The
 * values of the bound arrays must stay as they are until the second. Binding other memory drops the tape. */
wavesmith_status wavesmith_run_with_tape(wavesmith *w, size_t *tape);
/* Takes the loss's derivative by some of the traces and final fields, each shaped like that result, on the
 * host or the GPU. The results are "gradient_NAME", in float64. It uses the tape up; with 0, or one that is
 * gone, it runs anew. */
wavesmith_status wavesmith_vjp(wavesmith *w, size_t tape, const char *const *names,
                               const wavesmith_array *cotangents, int count);
/* Frees that tape, if it is still kept. */
void wavesmith_drop_tape(wavesmith *w, size_t tape);

/* Supplies the observed traces of a recorded quantity, as (shots, receivers, samples), in place of the
 * setting `observed`. Quantities that get none then count for nothing. With "sources" and "receivers" too, as
 * a run gives them, traces are matched by position. With "time.sample", their interval in seconds, they are
 * resampled where the run's differs. The data stay the caller's; NULL undoes it. */
wavesmith_status wavesmith_bind_observed(wavesmith *w, const char *name, const wavesmith_array *values);

/* Supplies a change of a material, of "initial_FIELD" or of "wavelets", shaped like the gradient by it. The
 * data stay the caller's. A NULL array undoes it. */
wavesmith_status wavesmith_bind_change(wavesmith *w, const char *name, const wavesmith_array *values);
/* Born modelling: the results are named like a run's, and are their derivatives along the changes. */
wavesmith_status wavesmith_born(wavesmith *w);
/* For automatic differentiation, on the plan of wavesmith_vjp. The first is wavesmith_born, for traces and
 * final fields. The second gives the derivative of wavesmith_vjp's results along the changes, at fixed
 * cotangents. */
wavesmith_status wavesmith_jvp(wavesmith *w);
wavesmith_status wavesmith_hvp(wavesmith *w, const char *const *names, const wavesmith_array *cotangents,
                               int count);
/* The Gauss-Newton Hessian of the weighted L2 misfit, times the changes: "hessian_NAME" for each of `by`. */
wavesmith_status wavesmith_hessian(wavesmith *w);

/* Reverse-time migration, or with iterations its least-squares form: "image_MATERIAL" and "misfit". */
wavesmith_status wavesmith_migrate(wavesmith *w);
/* Full-waveform inversion, as the script's `inversion` key lays it out: "model_MATERIAL" and "misfit". */
wavesmith_status wavesmith_invert(wavesmith *w);

/* What a script's sim:invert { ... } does, or its gradient, born, hessian or migrate. `keys` is the text of
 * that table. It makes a plan for this call alone, and drops the handle's. */
wavesmith_status wavesmith_perform(wavesmith *w, const char *operation, const char *keys);

#ifdef __cplusplus
}
#endif

#endif

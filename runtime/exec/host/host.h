/* The engine for the processor. It orders boxes of cells among threads; what updates a box is up to its
 * maker. */
#ifndef WS_HOST_H
#define WS_HOST_H

#include "runtime/exec/engine.h"
#include "runtime/system/machine.h"

#include <stdatomic.h>

/* `box` has the lows, then the highs. */
typedef void ws_stage_function(void *state, const void *shared, void *tape, int odd, const int *box);

/* `spans` has one for each of the map's reads, then for each write, then its scratch. */
typedef void ws_map_function(double *spans, int count);

typedef struct ws_host {
    ws_engine engine;
    /* Either table may be replaced at any moment by functions that give the same bits. */
    _Atomic(ws_stage_function *const *) functions;
    _Atomic(ws_map_function *const *) maps;
    /* Used where there are none. */
    void (*interpret)(void *context, int stage, void *state, const void *shared, void *tape, int odd,
                      const int *box);
    void (*interpret_map)(const void *program, int map, double *spans, int count);
    const void *program;
    void (*close_context)(void *context);
    void *context;
} ws_host;

/* NULL if memory ran out. */
ws_host *ws_open_host(ws_device *device, const ws_descriptor *descriptor, const ws_schedule *schedule);

/* For the engine's own files. */

void ws_add_host_kernels(ws_engine *engine);

/* One advance of a batch. */
typedef struct {
    ws_host *host;
    const ws_batch *batch;
    ws_phase phase;
    int step, count;
} ws_step_range;

/* What is known of the cells that one shot's waves have reached. */
typedef struct {
    bool is_known;
    bool is_steady;  /* a whole step has shown that the others stay as they are */
    bool skips;      /* in this advance, */
    int whole_steps; /* after so many steps */
    bool has_cone;   /* this advance of an adjoint may leave out what cannot reach the sources */
    struct ws_row_block *blocks;
    const int *period;
    int count[2], reach[WS_AXES]; /* of the blocks, and of a step; along y both are in blocks */
    ws_box sources;               /* for an adjoint, around the forward run's */
} ws_reached;

typedef struct {
    int *row_starts;
    int shots;
    ws_reached reached[];
} ws_batch_index;

/* skipping.c. The first comes before each advance, and the others are for a shot that skips. */
void ws_prepare_skipping(const ws_step_range *range, int shot, int threads);
/* Gives the part of a box that may change in the range's `level`-th step, or false if none may. */
bool ws_narrow_box(const ws_step_range *range, int shot, int level, const int *box, int *near);
/* Looks for new values in what a stage has written. */
void ws_track_cells(const ws_step_range *range, int shot, int level, ws_accesses written, const int *box);

/* cone.c, for the adjoint that undoes `step`. The first gives a box around the forward run's sources, or
 * false if all cells matter. The second narrows a box, or gives false if none of it matters. */
bool ws_find_cone(const ws_descriptor *descriptor, const ws_points *sources, int step, ws_box *box);
bool ws_narrow_to_cone(const ws_descriptor *descriptor, const ws_box *sources, int step, int *box);

/* One shot's arrays, at one stage of one step. */
typedef struct {
    const ws_host *host;
    void *state, *tape;
    const void *shared;
    int stage, odd;
} ws_stage_call;

static inline void ws_call_stage(const ws_stage_call *call, int stage, const int *box) {
    ws_stage_function *const *functions = atomic_load_explicit(&call->host->functions, memory_order_acquire);
    if (functions)
        functions[stage](call->state, call->shared, call->tape, call->odd, box);
    else
        call->host->interpret(call->host->context, stage, call->state, call->shared, call->tape, call->odd,
                              box);
}

/* sparse_tape.c. `near` is the part of the box that may change, or NULL for none. */
void ws_tape_box(const ws_descriptor *descriptor, const ws_stage_call *call, const int *box, const int *near);
void ws_image_box(const ws_descriptor *descriptor, const ws_stage_call *call, const int *box);

/* Samples, updates and injects one box, for the `substep`-th stage of the range. With `wraps` it also
 * refreshes the box's periodic images, which needs whole rows if the fast axis is periodic. */
void ws_do_box(const ws_step_range *range, int shot, int substep, const int *box, bool wraps);

/* Cells that an array has, each of which is stored `shift` cells before its own place. */
typedef struct {
    ws_box box;
    int shift[WS_AXES];
} ws_stored_part;

/* Gives the number of a box's parts, which is up to two for an edge array. */
int ws_stored_parts(const ws_descriptor *descriptor, const ws_array_info *array, const int *box,
                    ws_stored_part *parts);

/* periodic.c */
void ws_wrap_box(const ws_descriptor *descriptor, char *state, ws_accesses wrapped, int step, const int *box);
void ws_wrap_on_host(ws_engine *engine, const ws_batch *batch, ws_accesses wrapped, int step);

void ws_index_points(ws_engine *engine, ws_batch *batch);
void ws_run_plain(const ws_step_range *range, int first_shot, int shots, int most_threads);
/* False if memory ran out. */
bool ws_run_wavefront(const ws_step_range *range, int threads);

/* In a waiting loop, leaves the core to its other hardware thread. */
static inline void ws_relax(void) {
#ifdef __SSE2__
    __builtin_ia32_pause();
#endif
}

/* Float32 flushes denormals, as the GPU does. The mode belongs to a thread; the first gives the one to
 * restore. */
unsigned ws_enter_float_mode(ws_type type);
void ws_leave_float_mode(unsigned mode);

#endif

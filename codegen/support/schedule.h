/* A schedule says in which order cells are done. It never changes a result. */
#ifndef WS_SCHEDULE_H
#define WS_SCHEDULE_H

#include "codegen/support/abi.h"

#include <stddef.h>

typedef enum {
    WS_PLAIN,     /* processor: one pass over the box for each stage */
    WS_WAVEFRONT, /* processor: skewed tiles, several steps a pass, in place */
    WS_SWEEP,     /* GPU: one pass for each stage; threads walk along x */
    WS_STREAM,    /* GPU, 2D: a warp walks along x and takes several steps in registers */
} ws_schedule_kind;

typedef struct {
    ws_schedule_kind kind;
    int steps;         /* in one pass */
    int passes;        /* of a wavefront that are under way together */
    int tile[WS_AXES]; /* cells; for a sweep, threads of a block along y and z */
    int batch;         /* shots under way at once */
    int lanes;         /* cells a GPU thread holds along z */
    int warps;         /* in a streaming block */
    int resident;      /* warps that a multiprocessor must have registers for */
    int unroll;        /* of the walk along x */
    int ahead;         /* rows, or on a processor cache lines, that loads are requested in advance */
    int vector;        /* bytes that a processor takes at once */
    int band;          /* cells along y that a 3D sweep takes through all of x before the next */
    int back;          /* steps in a streaming pass of an adjoint */
    /* What a streaming thread loads a row before it needs it, besides the fields: 1, also layer memory and
     * the first step's coefficients; 2, every step's; 3, the first step's, which it then keeps for the
     * others. In a sweep, any but 0 loads all that a stage overwrites before the first store. */
    int early;
} ws_schedule;

/* In one pass of a stream. A step that writes or reads a tape is bound by that, and goes alone. */
static inline int ws_steps_of(const ws_schedule *schedule, ws_phase phase) {
    return phase == WS_STEP ? schedule->steps : phase == WS_ADJOINT ? schedule->back : 1;
}

/* Lines of blocks in a band, such that the bands of `size` cells are nearly equal. */
static inline int ws_band_lines(const ws_schedule *schedule, int size) {
    int lines = (size + schedule->tile[1] - 1) / schedule->tile[1],
        bands = (size + schedule->band - 1) / schedule->band;
    return (lines + bands - 1) / bands;
}

static inline bool ws_is_gpu_schedule(ws_schedule_kind kind) { return kind == WS_SWEEP || kind == WS_STREAM; }

static inline int ws_steps_a_pass(const ws_schedule *schedule, bool backwards) {
    return ws_max(backwards ? schedule->back : schedule->steps, 1);
}

/* Steps are best taken in multiples of this. On a GPU an even number of passes ends on the same copy of the
 * state, with the time levels in their first places, and a taped step ends a pass. */
static inline int ws_steps_a_round(const ws_schedule *schedule, bool backwards, int every) {
    if (ws_is_gpu_schedule(schedule->kind)) return every > 1 ? every : 2 * schedule->steps;
    return ws_steps_a_pass(schedule, backwards) * ws_max(schedule->passes, 1);
}

#endif

/* The engine for the processor. It orders boxes of cells among threads; what updates a box is up to its
 * maker. */
#ifndef WS_HOST_H
#define WS_HOST_H

#include "runtime/exec/engine.h"
#include "runtime/system/machine.h"

#include <stdatomic.h>

/* `box` has the lows, then the highs. */
typedef void ws_stage_function(void *state, const void *shared, void *tape, int odd, const int *box);

enum { WS_IDLE_BLOCKS = 16 };

typedef struct ws_host {
    ws_engine engine;
    /* May be replaced at any moment by functions that give the same bits. */
    _Atomic(ws_stage_function *const *) functions;
    /* Used in their place if there are none. */
    void (*interpret)(void *context, int stage, void *state, const void *shared, void *tape, int odd,
                      const int *box);
    void (*close_context)(void *context);
    void *context;
    /* Small blocks wait here for the next run, since the system takes long to hand their pages back. */
    char *idle[WS_IDLE_BLOCKS];
    int next_idle;
} ws_host;

/* NULL if memory ran out. */
ws_host *ws_open_host(const ws_descriptor *descriptor, const ws_schedule *schedule, int threads);

/* For the engine's own files. */

/* One advance of a batch. */
typedef struct {
    ws_host *host;
    const ws_batch *batch;
    ws_phase phase;
    int step, count;
} ws_march;

/* Samples, updates and injects one box, for the `substep`-th stage since the march began. */
void ws_do_box(const ws_march *march, int shot, int substep, const int *box);
void ws_index_points(ws_engine *engine, ws_batch *batch);
/* By all threads together if `shared`, else by this one. False if memory ran out. */
bool ws_run_wavefront(const ws_march *march, int first_shot, int shots, int threads);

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

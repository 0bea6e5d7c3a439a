/* Several steps in one pass over memory, in place, with nothing computed twice.
 *
 * Each stage trails the one before it, along every axis, by as far as their reads of each other's arrays
 * reach. A tile then depends only on tiles before it, and overwrites nothing that they still need. A thread
 * takes a column of tiles and moves a front along x through all the stages of a pass, while its cells are in
 * cache. It stays behind the columns before it, and behind the previous pass. */
#include "runtime/exec/host/host.h"

#include <sched.h>
#include <stdlib.h>

typedef struct {
    _Alignas(64) atomic_int fronts_done;
} progress;

typedef struct {
    const ws_step_range *range;
    int depth;           /* substeps in a pass */
    int (*lag)[WS_AXES]; /* of each substep, and then of the next pass */
    int tile[WS_AXES], count[WS_AXES];
    int lead[WS_AXES];    /* tiles by which the previous pass must be ahead */
    int passes, together; /* in all, and in a group */
    int first_shot, shots;
    progress *done; /* by pass, column and shot */
} wavefront;

static void plan_axis(wavefront *w, int axis) {
    const ws_engine *engine = &w->range->host->engine;
    ws_span phase = engine->descriptor->phases[w->range->phase];
    const ws_stage_info *stages = engine->descriptor->stages + phase.first;
    int unit = axis == WS_FAST ? WS_VECTOR_CELLS : 1, size = engine->descriptor->size[axis];
    int tile = w->tile[axis] = ws_min(ws_round_up(engine->schedule.tile[axis], unit), size);
    for (int h = 0; h < w->depth; h++)
        w->lag[h + 1][axis] =
            tile < size ? w->lag[h][axis] + ws_round_up(stages[h % phase.count].lag[axis], unit) : 0;
    w->count[axis] = (size + w->lag[w->depth - 1][axis] + tile - 1) / tile;
    w->lead[axis] = (w->lag[w->depth][axis] + tile - 1) / tile;
    /* Columns of equal width keep the threads equally busy. */
    if (axis > 0)
        w->tile[axis] =
            ws_round_up((size + w->lag[w->depth - 1][axis] + w->count[axis] - 1) / w->count[axis], unit);
    if (axis > 0) w->lead[axis] = (w->lag[w->depth][axis] + w->tile[axis] - 1) / w->tile[axis];
}

static progress *progress_of(const wavefront *w, int pass, int j, int k, int shot) {
    return &w->done[(((size_t)pass * (size_t)w->count[1] + (size_t)j) * (size_t)w->count[2] + (size_t)k) *
                        (size_t)w->shots +
                    (size_t)shot];
}

typedef struct {
    progress *other;
    int lead, seen;
} dependence;

static void wait_for(dependence *d, int fronts) {
    for (int tries = 0; d->seen < fronts; tries++) {
        d->seen = atomic_load_explicit(&d->other->fronts_done, memory_order_acquire);
        if (d->seen < fronts) ws_relax();
        /* With more threads than cores, the one awaited may need this core. */
        if (tries > 2000) sched_yield();
    }
}

static void do_front(const wavefront *w, int shot, int pass, const int *place) {
    const ws_step_range *range = w->range;
    const ws_descriptor *descriptor = range->host->engine.descriptor;
    int depth = ws_min(w->depth, range->count * descriptor->phases[range->phase].count - pass * w->depth);
    for (int h = 0; h < depth; h++) {
        int box[2 * WS_AXES];
        bool empty = false;
        for (int axis = 0; axis < WS_AXES; axis++) {
            int low = place[axis] * w->tile[axis] - w->lag[h][axis];
            box[axis] = ws_max(low, 0);
            box[WS_AXES + axis] = ws_min(low + w->tile[axis], descriptor->size[axis]);
            empty |= box[axis] >= box[WS_AXES + axis];
        }
        if (!empty) ws_do_box(range, w->first_shot + shot, pass * w->depth + h, box);
    }
}

/* The passes of a group follow each other as closely along y as they may, so that one thread finds in the
 * shared cache what another has just left. Some places on these diagonals lie outside the box. */
static int diagonals(const wavefront *w) { return w->count[1] + (w->together - 1) * w->lead[1]; }

static int take_digit(int64_t *number, int base) {
    int digit = (int)(*number % base);
    *number /= base;
    return digit;
}

static void do_column(const wavefront *w, int64_t task) {
    int shot = take_digit(&task, w->shots), k = take_digit(&task, w->count[2]);
    int place = take_digit(&task, w->together), j = take_digit(&task, diagonals(w)) - place * w->lead[1];
    int pass = (int)task * w->together + place;
    if (j < 0 || j >= w->count[1] || pass >= w->passes) return;
    dependence before[3];
    int dependences = 0, fronts = w->count[0];
    if (j > 0) before[dependences++] = (dependence){progress_of(w, pass, j - 1, k, shot), 0, 0};
    if (k > 0) before[dependences++] = (dependence){progress_of(w, pass, j, k - 1, shot), 0, 0};
    if (pass > 0)
        before[dependences++] = (dependence){progress_of(w, pass - 1, ws_min(j + w->lead[1], w->count[1] - 1),
                                                         ws_min(k + w->lead[2], w->count[2] - 1), shot),
                                             w->lead[0], 0};
    for (int i = 0; i < fronts; i++) {
        for (int d = 0; d < dependences; d++) wait_for(&before[d], ws_min(i + 1 + before[d].lead, fronts));
        do_front(w, shot, pass, (int[]){i, j, k});
        atomic_store_explicit(&progress_of(w, pass, j, k, shot)->fronts_done, i + 1, memory_order_release);
    }
}

bool ws_run_wavefront(const ws_step_range *range, int first_shot, int shots, int threads) {
    const ws_engine *engine = &range->host->engine;
    int steps = ws_min(engine->schedule.steps, range->count), passes = (range->count + steps - 1) / steps;
    wavefront w = {.range = range,
                   .depth = steps * engine->descriptor->phases[range->phase].count,
                   .passes = passes,
                   .together = ws_min(engine->schedule.passes, passes),
                   .first_shot = first_shot,
                   .shots = shots};
    w.lag = calloc((size_t)w.depth + 1, sizeof *w.lag);
    if (!w.lag) return false;
    for (int axis = 0; axis < WS_AXES; axis++) plan_axis(&w, axis);
    int64_t columns = (int64_t)passes * w.count[1] * w.count[2] * shots,
            tasks = (int64_t)ws_round_up(passes, w.together) * diagonals(&w) * w.count[2] * shots;
    w.done = aligned_alloc(sizeof *w.done, (size_t)columns * sizeof *w.done);
    bool ok = w.done != NULL;
    for (int64_t k = 0; ok && k < columns; k++) atomic_init(&w.done[k].fronts_done, 0);
    /* Tasks are taken in order and wait only for earlier ones, so some thread can always go on. */
    atomic_llong next = ok ? 0 : tasks;
#pragma omp parallel num_threads(threads)
    {
        unsigned mode = ws_enter_float_mode(engine->descriptor->type);
        for (int64_t task; (task = atomic_fetch_add(&next, 1)) < tasks;) do_column(&w, task);
        ws_leave_float_mode(mode);
    }
    free(w.done);
    free(w.lag);
    return ok;
}

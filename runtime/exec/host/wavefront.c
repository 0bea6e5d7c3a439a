/* Several steps in one pass over memory, in place, with nothing computed twice.
 *
 * Each stage trails the one before it, along every axis, by as far as their reads of each other's arrays
 * reach. A tile then depends only on tiles before it, and overwrites nothing that they still need. A thread
 * takes a column of tiles and moves a front along x through all the stages of a pass, while its cells are in
 * cache. It stays behind the columns before it, and behind the previous pass.
 *
 * Columns in layers are slower, and would hold up all that follow them. So a thread that has caught up leaves
 * its column for one that has room to go on, unless passes are to stay together. */
#include "runtime/exec/host/host.h"

#include <sched.h>
#include <stdlib.h>

typedef struct {
    _Alignas(64) atomic_int fronts_done;
    _Alignas(64) atomic_bool is_taken;
} progress;

typedef struct {
    const ws_step_range *range;
    int depth;           /* substeps in a pass */
    int (*lag)[WS_AXES]; /* of each substep, and then of the next pass */
    int tile[WS_AXES], count[WS_AXES];
    int lead[WS_AXES];    /* tiles by which the previous pass must be ahead */
    int passes, together; /* in all, and in a group */
    int first_shot, shots;
    progress *done;        /* by pass, column and shot */
    int64_t tasks, window; /* in all, and how many from the oldest on are looked at for work */
    int worth_moving;      /* fronts; 0 if threads keep their columns */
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

typedef struct {
    progress *own, *before[3]; /* `own` is NULL for none */
    int leads[3], dependences;
    int shot, pass, place[WS_AXES];
} column;

static column column_of(const wavefront *w, int64_t task) {
    int shot = take_digit(&task, w->shots), k = take_digit(&task, w->count[2]);
    int place = take_digit(&task, w->together), j = take_digit(&task, diagonals(w)) - place * w->lead[1];
    column c = {.shot = shot, .pass = (int)task * w->together + place, .place = {0, j, k}};
    if (j < 0 || j >= w->count[1] || c.pass >= w->passes) return c;
    c.own = progress_of(w, c.pass, j, k, shot);
    if (j > 0) c.before[c.dependences++] = progress_of(w, c.pass, j - 1, k, shot);
    if (k > 0) c.before[c.dependences++] = progress_of(w, c.pass, j, k - 1, shot);
    if (c.pass == 0) return c;
    c.leads[c.dependences] = w->lead[0];
    c.before[c.dependences++] = progress_of(w, c.pass - 1, ws_min(j + w->lead[1], w->count[1] - 1),
                                            ws_min(k + w->lead[2], w->count[2] - 1), shot);
    return c;
}

static int fronts_done(const progress *p) {
    return atomic_load_explicit(&p->fronts_done, memory_order_acquire);
}

/* The fronts that the others allow it so far. */
static int limit_of(const wavefront *w, const column *c) {
    int limit = w->count[0];
    for (int d = 0; d < c->dependences; d++) {
        int done = fronts_done(c->before[d]);
        if (done < w->count[0]) limit = ws_min(limit, done - c->leads[d]);
    }
    return limit;
}

/* The oldest that no thread has and, with `room`, that can go on for so many fronts or to its end. Tasks
 * before `oldest` are known to need no thread. The oldest that is unfinished always can, so some thread
 * always goes on. */
static column take_column(const wavefront *w, int64_t *oldest, int room) {
    for (int64_t task = *oldest; task < w->tasks && (!room || task < *oldest + w->window); task++) {
        column c = column_of(w, task);
        bool is_taken = !c.own || atomic_load_explicit(&c.own->is_taken, memory_order_relaxed);
        if (task == *oldest && is_taken && (!c.own || !w->worth_moving || fronts_done(c.own) == w->count[0]))
            ++*oldest;
        if (is_taken || (room && limit_of(w, &c) < ws_min(fronts_done(c.own) + room, w->count[0]))) continue;
        if (!atomic_exchange(&c.own->is_taken, true)) return c;
    }
    return (column){0};
}

/* Until it is finished, or left for another, which it gives. */
static column do_column(const wavefront *w, column c, int64_t *oldest) {
    for (int limit = 0, *i = &c.place[0]; (*i = fronts_done(c.own)) < w->count[0];) {
        for (int tries = 0; limit <= *i && (limit = limit_of(w, &c)) <= *i; tries++) {
            column other =
                w->worth_moving && tries % 256 == 32 ? take_column(w, oldest, w->worth_moving) : (column){0};
            if (other.own) return atomic_store(&c.own->is_taken, false), other;
            ws_relax();
            /* With more threads than cores, the one awaited may need this core. */
            if (tries > 2000) sched_yield();
        }
        do_front(w, c.shot, c.pass, c.place);
        atomic_store_explicit(&c.own->fronts_done, *i + 1, memory_order_release);
    }
    return (column){0};
}

static void do_columns(const wavefront *w) {
    int64_t oldest = 0;
    for (column c = {0};; c = do_column(w, c, &oldest)) {
        if (!c.own && w->worth_moving) c = take_column(w, &oldest, w->worth_moving);
        if (!c.own) c = take_column(w, &oldest, 0);
        if (!c.own) return;
    }
}

bool ws_run_wavefront(const ws_step_range *range, int first_shot, int shots, int threads) {
    const ws_engine *engine = &range->host->engine;
    int steps = ws_min(ws_is_backwards(range->phase) ? engine->schedule.back : engine->schedule.steps,
                       range->count),
        passes = (range->count + steps - 1) / steps;
    wavefront w = {.range = range,
                   .depth = steps * engine->descriptor->phases[range->phase].count,
                   .passes = passes,
                   .together = ws_min(engine->schedule.passes, passes),
                   .first_shot = first_shot,
                   .shots = shots};
    w.lag = calloc((size_t)w.depth + 1, sizeof *w.lag);
    if (!w.lag) return false;
    for (int axis = 0; axis < WS_AXES; axis++) plan_axis(&w, axis);
    int64_t columns = (int64_t)passes * w.count[1] * w.count[2] * shots;
    w.tasks = (int64_t)ws_round_up(passes, w.together) * diagonals(&w) * w.count[2] * shots;
    w.window = 6 * (int64_t)threads;
    /* A move loads again the planes that a front spans. */
    if (w.together == 1 && threads > 1)
        w.worth_moving = (ws_max(w.lag[w.depth][0], 16) + w.tile[0] - 1) / w.tile[0];
    w.done = aligned_alloc(sizeof *w.done, (size_t)columns * sizeof *w.done);
    bool ok = w.done != NULL;
    for (int64_t k = 0; ok && k < columns; k++) {
        atomic_init(&w.done[k].fronts_done, 0);
        atomic_init(&w.done[k].is_taken, false);
    }
#pragma omp parallel num_threads(threads)
    {
        unsigned mode = ws_enter_float_mode(engine->descriptor->type);
        if (ok) do_columns(&w);
        ws_leave_float_mode(mode);
    }
    free(w.done);
    free(w.lag);
    return ok;
}

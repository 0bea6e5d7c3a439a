/* Several steps in one pass over memory, in place, with nothing computed twice.
 *
 * Each stage trails the one before it, along every axis, by as far as their reads of each other's arrays
 * reach. A tile then depends only on tiles before it, and overwrites nothing that they still need. A thread
 * takes a column of tiles and moves a front along x through all the stages of a pass, while its cells are in
 * cache. It stays behind the columns before it, and behind the previous pass.
 *
 * Columns in layers are slower, and would hold up all that follow them. So a thread that has caught up leaves
 * its column for one that has room to go on, unless passes are to stay together. A thread that has finished
 * its shot helps with the others.
 *
 * Along a periodic axis each stage also starts further on than the one before, and goes once round. So the
 * cells that it needs from across the ends are done by then. Tiles never cut a periodic fast axis. */
#include "runtime/exec/host/host.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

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
    int shot;
    progress *done;        /* by pass and column */
    int64_t tasks, window; /* in all, and how many from the oldest on are looked at for work */
    int worth_moving;      /* fronts; 0 if threads keep their columns */
} wavefront;

static void plan_axis(wavefront *w, int axis) {
    const ws_engine *engine = &w->range->host->engine;
    ws_span phase = engine->descriptor->phases[w->range->phase];
    const ws_stage_info *stages = engine->descriptor->stages + phase.first;
    int unit = axis == WS_FAST ? WS_VECTOR_CELLS : 1, size = engine->descriptor->size[axis];
    bool is_periodic = engine->descriptor->period[axis];
    int tile = ws_min(ws_round_up(engine->schedule.tile[axis], unit), size);
    for (int h = 0; h < w->depth; h++)
        w->lag[h + 1][axis] =
            tile < size ? w->lag[h][axis] + ws_round_up(stages[h % phase.count].lag[axis], unit) : 0;
    int length = size + (1 + is_periodic) * w->lag[w->depth - 1][axis];
    w->count[axis] = (length + tile - 1) / tile;
    /* Columns of equal width keep the threads equally busy. */
    if (axis > 0) tile = ws_round_up((length + w->count[axis] - 1) / w->count[axis], unit);
    w->tile[axis] = tile;
    w->lead[axis] = ((1 + is_periodic) * w->lag[w->depth][axis] + tile - 1) / tile;
}

static progress *progress_of(const wavefront *w, int pass, int j, int k) {
    return &w->done[((size_t)pass * (size_t)w->count[1] + (size_t)j) * (size_t)w->count[2] + (size_t)k];
}

/* A box may go past the end of a periodic axis, from this one on. */
static void do_pieces(const wavefront *w, int substep, const int *box, int axis) {
    const int *size = w->range->host->engine.descriptor->size;
    while (axis < WS_AXES && box[WS_AXES + axis] <= size[axis]) axis++;
    if (axis == WS_AXES) {
        ws_do_box(w->range, w->shot, substep, box, true);
        return;
    }
    int piece[2 * WS_AXES];
    memcpy(piece, box, sizeof piece);
    piece[WS_AXES + axis] = size[axis];
    do_pieces(w, substep, piece, axis + 1);
    piece[axis] = 0;
    piece[WS_AXES + axis] = box[WS_AXES + axis] - size[axis];
    do_pieces(w, substep, piece, axis + 1);
}

static void do_front(const wavefront *w, int pass, const int *place) {
    const ws_step_range *range = w->range;
    const ws_descriptor *descriptor = range->host->engine.descriptor;
    int depth = ws_min(w->depth, range->count * descriptor->phases[range->phase].count - pass * w->depth);
    for (int h = 0; h < depth; h++) {
        int box[2 * WS_AXES];
        bool empty = false;
        for (int axis = 0; axis < WS_AXES; axis++) {
            int size = descriptor->size[axis], start = descriptor->period[axis] ? w->lag[h][axis] : 0,
                low = place[axis] * w->tile[axis] - w->lag[h][axis],
                cells = ws_min(low + w->tile[axis], start + size) - ws_max(low, start);
            box[axis] = ws_max(low, start);
            if (descriptor->period[axis])
                box[axis] = (int)((box[axis] + (int64_t)pass * w->lag[w->depth][axis]) % size);
            box[WS_AXES + axis] = box[axis] + cells;
            empty |= cells <= 0;
        }
        if (!empty) do_pieces(w, pass * w->depth + h, box, 0);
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
    int pass, place[WS_AXES];
} column;

static column column_of(const wavefront *w, int64_t task) {
    int k = take_digit(&task, w->count[2]);
    int place = take_digit(&task, w->together), j = take_digit(&task, diagonals(w)) - place * w->lead[1];
    column c = {.pass = (int)task * w->together + place, .place = {0, j, k}};
    if (j < 0 || j >= w->count[1] || c.pass >= w->passes) return c;
    c.own = progress_of(w, c.pass, j, k);
    if (j > 0) c.before[c.dependences++] = progress_of(w, c.pass, j - 1, k);
    if (k > 0) c.before[c.dependences++] = progress_of(w, c.pass, j, k - 1);
    if (c.pass == 0) return c;
    c.leads[c.dependences] = w->lead[0];
    c.before[c.dependences++] = progress_of(w, c.pass - 1, ws_min(j + w->lead[1], w->count[1] - 1),
                                            ws_min(k + w->lead[2], w->count[2] - 1));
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
        do_front(w, c.pass, c.place);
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

bool ws_run_wavefront(const ws_step_range *range, int threads) {
    const ws_engine *engine = &range->host->engine;
    /* A short last pass would cost nearly as much as the others, so all are about equal. */
    int most = ws_steps_a_pass(&engine->schedule, ws_is_backwards(range->phase)),
        passes = (range->count + most - 1) / most, steps = (range->count + passes - 1) / passes;
    wavefront w = {.range = range,
                   .depth = steps * engine->descriptor->phases[range->phase].count,
                   .passes = passes,
                   .together = ws_min(engine->schedule.passes, passes)};
    w.lag = calloc((size_t)w.depth + 1, sizeof *w.lag);
    if (!w.lag) return false;
    for (int axis = 0; axis < WS_AXES; axis++) plan_axis(&w, axis);
    int64_t columns = (int64_t)passes * w.count[1] * w.count[2], shots = range->batch->count;
    w.tasks = (int64_t)ws_round_up(passes, w.together) * diagonals(&w) * w.count[2];
    w.window = 6 * (int64_t)threads;
    /* A move loads again the planes that a front spans. */
    if (w.together == 1 && threads > 1)
        w.worth_moving = (ws_max(w.lag[w.depth][0], 16) + w.tile[0] - 1) / w.tile[0];
    w.done = aligned_alloc(sizeof *w.done, (size_t)(columns * shots) * sizeof *w.done);
    bool ok = w.done != NULL;
    for (int64_t k = 0; ok && k < columns * shots; k++) {
        atomic_init(&w.done[k].fronts_done, 0);
        atomic_init(&w.done[k].is_taken, false);
    }
#pragma omp parallel num_threads(threads)
    {
        unsigned mode = ws_enter_float_mode(engine->descriptor->type);
        int64_t first = shots * omp_get_thread_num() / omp_get_num_threads();
        for (int64_t k = first; ok && k < first + shots; k++) {
            wavefront own = w;
            own.shot = (int)(k % shots);
            own.done += own.shot * columns;
            do_columns(&own);
        }
        ws_leave_float_mode(mode);
    }
    free(w.done);
    free(w.lag);
    return ok;
}

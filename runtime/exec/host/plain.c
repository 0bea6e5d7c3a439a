/* One pass over the grid for each stage. Each thread keeps its share of the cells, and after a stage waits
 * only for the threads whose cells lie within reach of those. */
#include "runtime/exec/host/host.h"
#include "runtime/system/clock.h"

#include <sched.h>
#include <unistd.h>

typedef struct {
    _Alignas(64) atomic_int passes_done;
} progress;

/* The slowest axis that is long enough. */
static int axis_to_cut(const int *size, int threads) {
    return size[0] >= 2 * threads ? 0 : size[1] >= 2 * threads ? 1 : WS_FAST;
}

static int unit_along(int axis) { return axis == WS_FAST ? WS_VECTOR_CELLS : 1; }

static void share_of_rows(const ws_descriptor *descriptor, ws_span rows, int thread, int threads, int *box) {
    const int first[WS_AXES] = {rows.first},
              size[WS_AXES] = {rows.count, descriptor->size[1], descriptor->size[2]};
    int axis = axis_to_cut(size, threads), unit = unit_along(axis), units = size[axis] / unit;
    for (int k = 0; k < WS_AXES; k++) box[k] = first[k], box[WS_AXES + k] = first[k] + size[k];
    box[axis] = first[axis] + (int)((int64_t)units * thread / threads) * unit;
    box[WS_AXES + axis] = first[axis] + (int)((int64_t)units * (thread + 1) / threads) * unit;
}

/* The threads on either side that one must wait for. Those are all if an axis is periodic, or if the shares
 * change from stage to stage. */
static int threads_in_reach(const ws_step_range *range, int threads) {
    const ws_descriptor *d = range->host->engine.descriptor;
    int axis = axis_to_cut(d->size, threads),
        least = d->size[axis] / unit_along(axis) / threads * unit_along(axis);
    if (!least || range->batch->part != WS_ALL_ROWS || d->period[0] || d->period[1] || d->period[2])
        return threads;
    return ws_max((d->halo[axis] + least - 1) / least, 1);
}

/* OpenMP's barrier spins for milliseconds, which makes a small run crawl beside other work. This soon gives
 * up its core. */
static void finish_pass(progress *all, int thread, ws_span others, int passes_done) {
    /* Longer than a sleep really takes, or each sleeper would send its neighbours to sleep in turn. */
    const double seconds_before_sleep = 3e-4;
    double since = 0;
    atomic_store_explicit(&all[thread].passes_done, passes_done, memory_order_release);
    for (int k = others.first, tries = 0; k < others.first + others.count; k++)
        for (; atomic_load_explicit(&all[k].passes_done, memory_order_acquire) < passes_done; tries++) {
            ws_relax();
            if (tries > 500) sched_yield();
            if (tries == 500) since = ws_now();
            if (tries > 500 && ws_now() - since > seconds_before_sleep) usleep(20);
        }
}

void ws_run_plain(const ws_step_range *range, int first_shot, int shots, int most_threads) {
    const ws_engine *engine = &range->host->engine;
    const ws_descriptor *descriptor = engine->descriptor;
    ws_span phase = descriptor->phases[range->phase];
    /* The last vector of a periodic row holds images, which the thread that updates it overwrites. */
    bool wraps_later = descriptor->period[WS_FAST] && most_threads > 1;
    progress all[most_threads];
    for (int k = 0; k < most_threads; k++) atomic_init(&all[k].passes_done, 0);
#pragma omp parallel num_threads(most_threads)
    {
        unsigned mode = ws_enter_float_mode(descriptor->type);
        int thread = omp_get_thread_num(), threads = omp_get_num_threads(), passes = 0;
        int reach = threads_in_reach(range, threads), first = ws_max(thread - reach, 0);
        ws_span others = {first, ws_min(thread + reach + 1, threads) - first};
        for (int substep = 0; substep < range->count * phase.count; substep++) {
            ws_span rows[2];
            int boxes[2][2 * WS_AXES],
                count = ws_rows_of_part(descriptor, range->batch, range->phase, substep, rows);
            for (int k = 0; k < count; k++) share_of_rows(descriptor, rows[k], thread, threads, boxes[k]);
            for (int k = 0; k < count * shots; k++)
                ws_do_box(range, first_shot + k / count, substep, boxes[k % count], !wraps_later);
            ws_accesses wrapped = descriptor->stages[phase.first + substep % phase.count].wrapped;
            finish_pass(all, thread, others, ++passes);
            if (!wraps_later || !wrapped.count) continue;
            for (int k = 0; k < count * shots; k++)
                ws_wrap_box(descriptor, ws_shot_state(engine, range->batch, first_shot + k / count), wrapped,
                            range->step + substep / phase.count, boxes[k % count]);
            finish_pass(all, thread, others, ++passes);
        }
        ws_leave_float_mode(mode);
    }
}

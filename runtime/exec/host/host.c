#include "runtime/exec/host/host.h"

#include <math.h>
#include <omp.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef __SSE__
#include <xmmintrin.h>
#endif

#ifdef __SSE__
enum { FLUSH = 0x8040 };
static unsigned float_mode(void) { return _mm_getcsr(); }
void ws_leave_float_mode(unsigned mode) { _mm_setcsr(mode); }
#elif defined __aarch64__
enum { FLUSH = 1 << 24 };
static unsigned float_mode(void) {
    unsigned long mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return (unsigned)mode;
}
void ws_leave_float_mode(unsigned mode) { __asm__ volatile("msr fpcr, %0" ::"r"((unsigned long)mode)); }
#else
#error                                                                                                       \
    "Wavesmith must flush denormals to give the same bits everywhere, and knows how only on x86-64 and AArch64"
#endif

unsigned ws_enter_float_mode(ws_type type) {
    unsigned mode = float_mode();
    ws_leave_float_mode(type == WS_FLOAT64 ? mode & ~(unsigned)FLUSH : mode | FLUSH);
    return mode;
}

static void forget_batch(ws_engine *engine, ws_batch *batch) {
    (void)engine;
    ws_batch_index *index = batch->index;
    for (int shot = 0; shot < index->shots; shot++) free(index->reached[shot].blocks);
    free(index->row_starts);
    free(index);
}

/* A thread's share of some rows, cut along the slowest axis that is long enough. */
static void share_of_rows(const ws_descriptor *descriptor, ws_span rows, int thread, int threads, int *box) {
    const int first[WS_AXES] = {rows.first},
              size[WS_AXES] = {rows.count, descriptor->size[1], descriptor->size[2]};
    int axis = size[0] >= 2 * threads ? 0 : size[1] >= 2 * threads ? 1 : WS_FAST;
    int unit = axis == WS_FAST ? WS_VECTOR_CELLS : 1, units = size[axis] / unit;
    for (int k = 0; k < WS_AXES; k++) box[k] = first[k], box[WS_AXES + k] = first[k] + size[k];
    box[axis] = first[axis] + (int)((int64_t)units * thread / threads) * unit;
    box[WS_AXES + axis] = first[axis] + (int)((int64_t)units * (thread + 1) / threads) * unit;
}

/* OpenMP's barrier spins for milliseconds, which makes a small run crawl beside other work. This one soon
 * gives up its core. `goal` is the thread's own count of the arrivals that it has waited for. */
static void barrier(atomic_llong *arrivals, long long *goal) {
    *goal += omp_get_num_threads();
    atomic_fetch_add(arrivals, 1);
    for (int tries = 0; atomic_load(arrivals) < *goal; tries++) {
        ws_relax();
        if (tries > 500) sched_yield();
        if (tries > 600) usleep(20);
    }
}

static void run_plain(const ws_step_range *range, int first_shot, int shots, int threads) {
    const ws_engine *engine = &range->host->engine;
    const ws_descriptor *descriptor = engine->descriptor;
    ws_span phase = descriptor->phases[range->phase];
    /* The last vector of a periodic row holds images, which the thread that updates it overwrites. */
    bool wraps_later = descriptor->period[WS_FAST] && threads > 1;
    atomic_llong arrivals = 0;
#pragma omp parallel num_threads(threads)
    {
        unsigned mode = ws_enter_float_mode(descriptor->type);
        long long goal = 0;
        for (int substep = 0; substep < range->count * phase.count; substep++) {
            ws_span rows[2];
            int boxes[2][2 * WS_AXES],
                count = ws_rows_of_part(descriptor, range->batch, range->phase, substep, rows);
            for (int k = 0; k < count; k++)
                share_of_rows(descriptor, rows[k], omp_get_thread_num(), omp_get_num_threads(), boxes[k]);
            for (int k = 0; k < count * shots; k++)
                ws_do_box(range, first_shot + k / count, substep, boxes[k % count], !wraps_later);
            ws_accesses wrapped = descriptor->stages[phase.first + substep % phase.count].wrapped;
            barrier(&arrivals, &goal);
            if (!wraps_later || !wrapped.count) continue;
            for (int k = 0; k < count * shots; k++)
                ws_wrap_box(descriptor, ws_shot_state(engine, range->batch, first_shot + k / count), wrapped,
                            range->step + substep / phase.count, boxes[k % count]);
            barrier(&arrivals, &goal);
        }
        ws_leave_float_mode(mode);
    }
}

static int threads_for(const ws_engine *engine, int shots) {
    return (int)fmin(engine->device->threads,
                     fmax(shots, ceil(ws_box_cells(engine->descriptor) * shots / 2000)));
}

static void advance(ws_engine *engine, ws_batch *batch, ws_phase phase, int step, int count) {
    if (!ws_device_ok(engine->device) || !engine->descriptor->phases[phase].count) return;
    ws_step_range range = {(ws_host *)engine, batch, phase, step, count};
    int threads = threads_for(engine, batch->count);
#pragma omp parallel for schedule(static) num_threads(batch->count > 1 ? threads : 1)
    for (int shot = 0; shot < batch->count; shot++)
        ws_prepare_skipping(&range, shot, batch->count > 1 ? 1 : threads);
    if (engine->schedule.kind == WS_WAVEFRONT && ws_is_stepping(phase)) {
        if (!ws_run_wavefront(&range, threads)) (void)ws_out_of_memory(&engine->device->error);
        return;
    }
    /* Whole shots need no waiting between threads, so each takes its own for as long as all have one. */
    int whole = batch->count / threads * threads;
#pragma omp parallel for schedule(static) num_threads(whole ? threads : 1)
    for (int shot = 0; shot < whole; shot++) run_plain(&range, shot, 1, 1);
    if (whole < batch->count)
        run_plain(&range, whole, batch->count - whole, threads_for(engine, batch->count - whole));
}

static void close_host(ws_engine *engine) {
    ws_host *host = (ws_host *)engine;
    if (host->close_context) host->close_context(host->context);
    free(host);
}

ws_host *ws_open_host(ws_device *device, const ws_descriptor *descriptor, const ws_schedule *schedule) {
    ws_host *host = calloc(1, sizeof *host);
    if (!host) return NULL;
    host->engine = (ws_engine){descriptor,
                               *schedule,
                               device,
                               .wrap = ws_wrap_on_host,
                               .index_batch = ws_index_points,
                               .forget_batch = forget_batch,
                               .advance = advance,
                               .close = close_host};
    ws_add_host_kernels(&host->engine);
    return host;
}

#include "runtime/exec/host/host.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>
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
    for (int shot = 0; shot < whole; shot++) ws_run_plain(&range, shot, 1, 1);
    if (whole < batch->count)
        ws_run_plain(&range, whole, batch->count - whole, threads_for(engine, batch->count - whole));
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

#include "runtime/exec/host/host.h"

#include "runtime/exec/formula.h"

#include <math.h>
#include <omp.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef __SSE__
#include <xmmintrin.h>
#endif

#define REAL float
#define NAME(name) name##32
#define FMA fmaf
#include "runtime/exec/host/cells.h"
#define REAL double
#define NAME(name) name##64
#define FMA fma
#include "runtime/exec/host/cells.h" // NOLINT(readability-duplicate-include)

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

/* A block's size is kept in front of it, and as much room behind lets a wide vector overhang. Large ones are
 * mapped, to be returned whole and to get huge pages.
 */
enum { FRONT = 64, LARGE = 1 << 21 };

static void zero(ws_engine *engine, void *memory, size_t bytes) {
    size_t pieces = bytes / LARGE + 1;
#pragma omp parallel for schedule(static) num_threads(pieces > 2 ? engine->threads : 1)
    for (size_t k = 0; k < pieces; k++)
        memset((char *)memory + k * LARGE, 0, k + 1 < pieces ? LARGE : bytes % LARGE);
}

static size_t size_of_block(const char *block) {
    size_t total;
    memcpy(&total, block, sizeof total);
    return total;
}

static char *take_small_block(ws_host *host, size_t total) {
    for (int k = 0; k < WS_IDLE_BLOCKS; k++) {
        char *block = host->idle[k];
        if (!block || size_of_block(block) != total) continue;
        host->idle[k] = NULL;
        return block;
    }
    return aligned_alloc(FRONT, total);
}

static void keep_small_block(ws_host *host, char *block) {
    for (int tried = 0; tried <= WS_IDLE_BLOCKS && host->idle[host->next_idle]; tried++)
        host->next_idle = (host->next_idle + 1) % WS_IDLE_BLOCKS;
    free(host->idle[host->next_idle]);
    host->idle[host->next_idle] = block;
}

static char *allocate(ws_engine *engine, size_t bytes) {
    if (!ws_engine_ok(engine)) return NULL;
    size_t total = (bytes + 3 * FRONT - 1) / FRONT * FRONT;
    char *block = total < LARGE
                      ? take_small_block((ws_host *)engine, total)
                      : mmap(NULL, total, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!block || block == MAP_FAILED) {
        (void)ws_runtime_error(&engine->error, "out of memory: %.3g GB more were needed",
                               (double)bytes / 1e9);
        return NULL;
    }
    if (total >= LARGE) madvise(block, total, MADV_HUGEPAGE);
    /* This is also the first touch, which spreads the pages over the threads' memory banks. */
    zero(engine, block, total);
    memcpy(block, &total, sizeof total);
    return block + FRONT;
}

static void release(ws_engine *engine, void *memory) {
    if (!memory) return;
    char *block = (char *)memory - FRONT;
    if (size_of_block(block) < LARGE)
        keep_small_block((ws_host *)engine, block);
    else
        munmap(block, size_of_block(block));
}

static void transfer(ws_engine *engine, void *to, const void *from, size_t bytes) {
    if (ws_engine_ok(engine) && bytes) memcpy(to, from, bytes);
}

static void duplicate(ws_engine *engine, void *to, const void *from, size_t bytes) {
    size_t pieces = ws_engine_ok(engine) ? bytes / LARGE + 1 : 0;
#pragma omp parallel for schedule(static) num_threads(pieces > 1 ? engine->threads : 1)
    for (size_t k = 0; k < pieces; k++)
        memcpy((char *)to + k * LARGE, (const char *)from + k * LARGE,
               k + 1 < pieces ? LARGE : bytes % LARGE);
}

static void pack(ws_engine *engine, void *packed, void *values, size_t count, bool packing) {
    ws_type type = engine->descriptor->type;
    uint16_t *halves = packed;
    if (!ws_engine_ok(engine)) return;
#pragma omp parallel for schedule(static) num_threads(count > LARGE / 8 ? engine->threads : 1)
    for (size_t k = 0; k < count; k++) {
        ws_float_bits number;
        if (packing) {
            number.value = type == WS_FLOAT64 ? (float)((double *)values)[k] : ((float *)values)[k];
            halves[k] = WS_LEADING_HALF(number.bits);
            continue;
        }
        number.bits = (unsigned)halves[k] << 16;
        if (type == WS_FLOAT64)
            ((double *)values)[k] = number.value;
        else
            ((float *)values)[k] = number.value;
    }
}

static void nothing_to_wait_for(ws_engine *engine) { (void)engine; }

static int threads_for(const ws_engine *engine, const int *size) {
    return (double)size[0] * size[1] * size[2] > 1e5 && !omp_in_parallel() ? engine->threads : 1;
}

static void *row_of(ws_view view, int64_t row, const int *size, size_t value_size) {
    return (char *)view.start +
           (row / size[1] * view.stride[0] + row % size[1] * view.stride[1]) * (int64_t)value_size;
}

static void copy(ws_engine *engine, ws_view to, ws_view from, const int *size, double weight, bool add) {
    ws_type type = engine->descriptor->type;
    size_t value_size = ws_value_size(engine->descriptor);
    if (!ws_engine_ok(engine)) return;
#pragma omp parallel num_threads(threads_for(engine, size))
    {
        unsigned mode = ws_enter_float_mode(type);
#pragma omp for schedule(static)
        for (int64_t row = 0; row < (int64_t)size[0] * size[1]; row++) {
            void *target = row_of(to, row, size, value_size), *source = row_of(from, row, size, value_size);
            if (type == WS_FLOAT64)
                copy_row64(target, to.stride[2], source, from.stride[2], size[2], weight, add);
            else
                copy_row32(target, to.stride[2], source, from.stride[2], size[2], (float)weight, add);
        }
        ws_leave_float_mode(mode);
    }
}

static void scan(ws_engine *engine, ws_view view, const int *size, int *flag, int mark) {
    bool finite = true;
#pragma omp parallel for schedule(static) reduction(&& : finite) num_threads(threads_for(engine, size))
    for (int64_t row = 0; row < (int64_t)size[0] * size[1]; row++) {
        const void *values = row_of(view, row, size, ws_value_size(engine->descriptor));
        finite = finite && (engine->descriptor->type == WS_FLOAT64 ? is_finite_row64(values, size[2])
                                                                   : is_finite_row32(values, size[2]));
    }
    if (!finite && *flag == 0) *flag = mark;
}

static void digest(ws_engine *engine, ws_view view, const int *size, unsigned long long *sum) {
    ws_type type = engine->descriptor->type;
    unsigned long long total = 0;
#pragma omp parallel for schedule(static) reduction(+ : total) num_threads(threads_for(engine, size))
    for (int64_t row = 0; row < (int64_t)size[0] * size[1]; row++) {
        const char *values = row_of(view, row, size, ws_value_size(engine->descriptor));
        for (int k = 0; k < size[2]; k++) {
            unsigned long long bits = 0;
            if (type == WS_FLOAT64)
                memcpy(&bits, values + sizeof(double) * (size_t)k, sizeof(double));
            else
                memcpy(&bits, values + sizeof(float) * (size_t)k, sizeof(float));
            total += WS_DIGEST(bits, row * size[2] + k);
        }
    }
    *sum += total;
}

static void multiply(ws_engine *engine, const ws_product *products, int count, int most_rows, int in_step,
                     int out_step, int steps) {
    ws_type type = engine->descriptor->type;
#pragma omp parallel num_threads(threads_for(engine, (int[]){8 * count, most_rows, steps}))
    {
        unsigned mode = ws_enter_float_mode(type);
#pragma omp for schedule(static)
        for (int k = 0; k < count * steps; k++)
            (type == WS_FLOAT64 ? multiply_step64 : multiply_step32)(
                &products[k / steps], in_step + k % steps, out_step + k % steps);
        ws_leave_float_mode(mode);
    }
}

static void forget_batch(ws_engine *engine, ws_batch *batch) {
    (void)engine;
    free(batch->index);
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
static void meet(atomic_llong *arrivals, long long *goal) {
    *goal += omp_get_num_threads();
    atomic_fetch_add(arrivals, 1);
    for (int tries = 0; atomic_load(arrivals) < *goal; tries++) {
        ws_relax();
        if (tries > 500) sched_yield();
        if (tries > 600) usleep(20);
    }
}

static void run_plain(const ws_march *march, int first_shot, int shots, int threads) {
    ws_engine *engine = &march->host->engine;
    const ws_descriptor *descriptor = engine->descriptor;
    ws_span phase = descriptor->phases[march->phase];
    ws_batch part = *march->batch;
    part.state = ws_shot_state(engine, march->batch, first_shot);
    part.count = shots;
    atomic_llong arrivals = 0;
#pragma omp parallel num_threads(threads)
    {
        unsigned mode = ws_enter_float_mode(descriptor->type);
        long long goal = 0;
        for (int substep = 0; substep < march->count * phase.count; substep++) {
            ws_span rows[2];
            for (int k = ws_rows_of_part(descriptor, march->batch, march->phase, substep, rows); k--;) {
                int box[2 * WS_AXES];
                share_of_rows(descriptor, rows[k], omp_get_thread_num(), omp_get_num_threads(), box);
                for (int shot = first_shot; shot < first_shot + shots; shot++)
                    ws_do_box(march, shot, substep, box);
            }
            ws_touches wrapped = descriptor->stages[phase.first + substep % phase.count].wrapped;
            meet(&arrivals, &goal);
            if (!wrapped.count) continue;
            if (omp_get_thread_num() == 0)
                ws_wrap(engine, &part, wrapped, march->step + substep / phase.count);
            meet(&arrivals, &goal);
        }
        ws_leave_float_mode(mode);
    }
}

static bool run_shots(const ws_march *march, int first_shot, int shots, int threads) {
    if (march->host->engine.schedule.kind == WS_WAVEFRONT && ws_is_stepping(march->phase))
        return ws_run_wavefront(march, first_shot, shots, threads);
    run_plain(march, first_shot, shots, threads);
    return true;
}

static void advance(ws_engine *engine, ws_batch *batch, ws_phase phase, int step, int count) {
    if (!ws_engine_ok(engine) || !engine->descriptor->phases[phase].count) return;
    ws_march march = {(ws_host *)engine, batch, phase, step, count};
    /* Whole shots need no waiting between threads, so each takes its own for as long as all have one. */
    int whole = engine->threads > 1 ? batch->count / engine->threads * engine->threads : 0;
    bool ok = true;
#pragma omp parallel for schedule(static) reduction(&& : ok) num_threads(whole ? engine->threads : 1)
    for (int shot = 0; shot < whole; shot++) ok = ok && run_shots(&march, shot, 1, 1);
    double cells = ws_box_cells(engine->descriptor) * (batch->count - whole);
    if (cells > 0)
        ok = ok &&
             run_shots(&march, whole, batch->count - whole, (int)fmin(engine->threads, ceil(cells / 2000)));
    if (!ok) (void)ws_out_of_memory(&engine->error);
}

static void close_host(ws_engine *engine) {
    ws_host *host = (ws_host *)engine;
    if (host->close_context) host->close_context(host->context);
    release(engine, engine->shared);
    for (int k = 0; k < WS_IDLE_BLOCKS; k++) free(host->idle[k]);
    free(host);
}

ws_host *ws_open_host(const ws_descriptor *descriptor, const ws_schedule *schedule, int threads) {
    ws_host *host = calloc(1, sizeof *host);
    if (!host) return NULL;
    host->engine = (ws_engine){.descriptor = descriptor,
                               .schedule = *schedule,
                               .on_host = true,
                               .threads = threads,
                               .allocate = allocate,
                               .release = release,
                               .allocate_staging = allocate,
                               .release_staging = release,
                               .zero = zero,
                               .upload = transfer,
                               .mark = nothing_to_wait_for,
                               .download = transfer,
                               .upload_ahead = transfer,
                               .finish = nothing_to_wait_for,
                               .duplicate = duplicate,
                               .pack = pack,
                               .copy = copy,
                               .scan = scan,
                               .digest = digest,
                               .multiply = multiply,
                               .index_batch = ws_index_points,
                               .forget_batch = forget_batch,
                               .advance = advance,
                               .close = close_host};
    return host;
}

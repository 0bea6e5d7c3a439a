#include "runtime/device/jit/units.h"

#include "codegen/support/vector.h"
#include "runtime/device/gpu.h"
#include "runtime/system/clock.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

typedef enum { IDLE, COMPILING, DONE, FAILED } unit_state;

typedef struct {
    ws_text source, image;
    unit_state state;
    bool is_requested;
    ws_error error;
} unit;

struct ws_units {
    int architecture, workers;
    double next_start; /* of a worker's compilation */
    WS_VECTOR(unit) list;
    WS_VECTOR(int) queue;
    int ordered; /* requests */
};

/* These guard every unit's state, and the counts of workers. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int all_workers;
static atomic_bool is_stopped;

ws_units *ws_open_units(int architecture) {
    ws_units *units = calloc(1, sizeof *units);
    if (units) units->architecture = architecture;
    return units;
}

int ws_add_unit(ws_units *units, ws_text source) {
    unit u = {.source = source};
    ws_error ignored;
    units->list.failed |= source.failed;
    if (!source.failed && ws_compile_cuda(source.data, units->architecture, false, NULL, NULL, &ignored))
        u.state = ws_compile_cuda(source.data, units->architecture, false, &u.image, NULL, &u.error) ? DONE
                                                                                                     : FAILED;
    WS_APPEND(&units->list, u);
    if (!units->list.failed) return units->list.count - 1;
    ws_text_free(&u.source);
    ws_text_free(&u.image);
    return -1;
}

void ws_request_unit(ws_units *units, int number) {
    pthread_mutex_lock(&lock);
    unit *u = number < 0 ? NULL : &units->list.items[number];
    if (u && u->state == IDLE && !u->is_requested) WS_APPEND(&units->queue, number);
    if (u) u->is_requested = true;
    pthread_mutex_unlock(&lock);
}

void ws_order_by_length(ws_units *units) {
    int first = units->ordered;
    units->ordered = units->queue.count;
    const unit *list = units->list.items;
    int *queue = units->queue.items;
    for (int k = first + 1; k < units->queue.count; k++) {
        int number = queue[k], at = k;
        for (; at > first && list[queue[at - 1]].source.length < list[number].source.length; at--)
            queue[at] = queue[at - 1];
        queue[at] = number;
    }
}

static void await_none(const int *workers) {
    pthread_mutex_lock(&lock);
    while (*workers) pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
}

void ws_stop_compiling(void) {
    is_stopped = true;
    await_none(&all_workers);
    is_stopped = false;
}

static void forget_workers(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    all_workers = 0;
}

static void stop_at_exit(void *unused) {
    (void)unused;
    ws_stop_compiling();
}

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *in_library);

/* NVRTC must not be taken down under a worker. It sets its exit handlers as it goes, and the last runs first,
 * but the main thread's own destructors come before them all. */
static void guard_exit(void) {
    static bool is_guarded, is_main_guarded;
    if (!is_guarded) atexit(ws_stop_compiling), pthread_atfork(NULL, NULL, forget_workers);
    is_guarded = true;
    if (is_main_guarded || gettid() != getpid()) return;
    is_main_guarded = __cxa_thread_atexit_impl(stop_at_exit, NULL, &all_workers) == 0;
}

/* With the lock, which it gives up meanwhile. */
static void compile(const ws_units *units, unit *u) {
    u->state = COMPILING;
    pthread_mutex_unlock(&lock);
    ws_text image = {0};
    bool ok = ws_compile_cuda(u->source.data, units->architecture, false, &image, NULL, &u->error);
    pthread_mutex_lock(&lock);
    u->image = image;
    u->state = ok ? DONE : FAILED;
    pthread_cond_broadcast(&changed);
}

static unit *first_idle(const ws_units *units) {
    for (int k = 0; k < units->queue.count && !is_stopped; k++)
        if (units->list.items[units->queue.items[k]].state == IDLE)
            return &units->list.items[units->queue.items[k]];
    return NULL;
}

/* NVRTC parses one source at a time, in no order among those that wait. So each starts when the one before
 * has nearly been parsed. */
static void *work(void *context) {
    static const double SECONDS_A_SOURCE = 0.015, SECONDS_A_BYTE = 6e-7;
    ws_units *units = context;
    pthread_mutex_lock(&lock);
    for (unit *u; (u = first_idle(units));) {
        double now = ws_now(), left = units->next_start - now;
        if (left <= 0) {
            units->next_start = now + SECONDS_A_SOURCE + SECONDS_A_BYTE * (double)u->source.length;
            compile(units, u);
            continue;
        }
        pthread_mutex_unlock(&lock);
        usleep((useconds_t)(1e6 * fmin(left, 0.05)));
        pthread_mutex_lock(&lock);
    }
    units->workers--;
    all_workers--;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    return NULL;
}

bool ws_compile_units(ws_units *units, int threads, ws_error *error) {
    if (units->list.failed || units->queue.failed) return ws_out_of_memory(error);
    pthread_mutex_lock(&lock);
    guard_exit();
    int idle = 0;
    for (int k = 0; k < units->queue.count; k++)
        idle += units->list.items[units->queue.items[k]].state == IDLE;
    for (pthread_t thread;
         units->workers < threads && idle-- > 0 && pthread_create(&thread, NULL, work, units) == 0;
         all_workers++) {
        pthread_detach(thread);
        units->workers++;
    }
    pthread_mutex_unlock(&lock);
    return true;
}

const void *ws_image_of_unit(ws_units *units, int number, bool waits, ws_error *error) {
    unit *u = &units->list.items[number];
    pthread_mutex_lock(&lock);
    if (waits && u->state == IDLE) compile(units, u);
    while (waits && u->state == COMPILING) pthread_cond_wait(&changed, &lock);
    unit_state state = u->state;
    pthread_mutex_unlock(&lock);
    if (state == FAILED) *error = u->error;
    return state == DONE ? u->image.data : NULL;
}

void ws_close_units(ws_units *units) {
    if (!units) return;
    pthread_mutex_lock(&lock);
    units->queue.count = 0;
    pthread_mutex_unlock(&lock);
    await_none(&units->workers);
    for (unit *u = units->list.items; u < units->list.items + units->list.count; u++) {
        ws_text_free(&u->source);
        ws_text_free(&u->image);
    }
    free(units->list.items);
    free(units->queue.items);
    free(units);
}

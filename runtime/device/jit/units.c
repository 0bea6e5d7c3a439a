#include "runtime/device/jit/units.h"

#include "codegen/support/vector.h"
#include "runtime/device/gpu.h"

#include <pthread.h>

typedef enum { UNWANTED, WAITING, COMPILING, DONE, FAILED } unit_state;

typedef struct {
    ws_text source, image;
    unit_state state;
    bool was_sought; /* in the cache */
    ws_error error;
} unit;

struct ws_units {
    int architecture, workers;
    WS_VECTOR(unit) list;
};

/* These guard every unit's state, and the counts of workers. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int all_workers;

ws_units *ws_open_units(int architecture) {
    ws_units *units = calloc(1, sizeof *units);
    if (units) units->architecture = architecture;
    return units;
}

int ws_add_unit(ws_units *units, ws_text source, bool is_wanted) {
    units->list.failed |= source.failed;
    WS_APPEND(&units->list, (unit){source, .state = is_wanted ? WAITING : UNWANTED});
    if (units->list.failed) ws_text_free(&source);
    return units->list.count - 1;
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

static void *work(void *context) {
    ws_units *units = context;
    pthread_mutex_lock(&lock);
    for (unit *u = units->list.items; u < units->list.items + units->list.count; u++)
        if (u->state == WAITING) compile(units, u);
    units->workers--;
    all_workers--;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    return NULL;
}

static void await_none(const int *workers) {
    pthread_mutex_lock(&lock);
    while (*workers) pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
}

static void await_all_workers(void) { await_none(&all_workers); }

static void forget_workers(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    all_workers = 0;
}

/* NVRTC must not be taken down under a worker. This comes after its own handlers are set, and so runs first. */
static void guard_exit(void) {
    atexit(await_all_workers);
    pthread_atfork(NULL, NULL, forget_workers);
}

bool ws_compile_units(ws_units *units, int threads, ws_error *error) {
    if (units->list.failed) return ws_out_of_memory(error);
    pthread_mutex_lock(&lock);
    for (pthread_t thread; units->workers < threads && units->workers < units->list.count && pthread_create(&thread, NULL, work, units) == 0; all_workers++) {
        pthread_detach(thread);
        units->workers++;
    }
    pthread_mutex_unlock(&lock);
    return true;
}

const void *ws_image_of_unit(ws_units *units, int number, bool waits, ws_error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    unit *u = &units->list.items[number];
    pthread_mutex_lock(&lock);
    if (!u->was_sought && u->state < DONE) waits |= ws_compile_cuda(u->source.data, units->architecture, false, NULL, NULL, &(ws_error){0});
    u->was_sought = true;
    if (waits && u->state < COMPILING) compile(units, u);
    while (waits && u->state == COMPILING) pthread_cond_wait(&changed, &lock);
    unit_state state = u->state;
    pthread_mutex_unlock(&lock);
    if (state == DONE) pthread_once(&once, guard_exit);
    if (state == FAILED) *error = u->error;
    return state == DONE ? u->image.data : NULL;
}

void ws_await_units(ws_units *units) { await_none(&units->workers); }

void ws_close_units(ws_units *units) {
    if (!units) return;
    pthread_mutex_lock(&lock);
    for (unit *u = units->list.items; u < units->list.items + units->list.count; u++)
        if (u->state == WAITING) u->state = UNWANTED;
    pthread_mutex_unlock(&lock);
    ws_await_units(units);
    for (unit *u = units->list.items; u < units->list.items + units->list.count; u++) {
        ws_text_free(&u->source);
        ws_text_free(&u->image);
    }
    free(units->list.items);
    free(units);
}

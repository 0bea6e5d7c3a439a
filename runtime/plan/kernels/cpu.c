/* Generated C on the host. TinyCC's code starts at once, and a thread puts the system compiler's in its place
 * when that is ready. Both give the same bits, so the change may come in the middle of a step. */
#include "codegen/emit/emit.h"
#include "runtime/device/jit/compilers.h"
#include "runtime/plan/kernels/kernels.h"
#include "runtime/system/clock.h"
#include "runtime/system/text/words.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* A shorter run is not worth waiting for the compiler, just to fill the cache. */
static const double WORTH_CACHING_SECONDS = 0.15;
/* Nor is any run worth more, and an enormous expression can take the compiler hours. */
enum { LONGEST_WAIT_SECONDS = 30 };
/* A longer map is interpreted, as all are until the system compiler is done. */
enum { LONGEST_COMPILED_MAP = 2000 };

typedef struct {
    ws_host *host;
    const ws_observer *observer;
    ws_text source;
    ws_compiler compiler;
    int cores; /* for the compiler */
    ws_module instant, optimised;
    pthread_t thread;
    pid_t process; /* that has the thread */
    bool compiling, reported;
    atomic_bool cancel, failed;
    ws_error complaint;
    void (*advance)(ws_engine *, ws_batch *, ws_phase, int, int);
    double seconds_stepping;
    bool is_deferred; /* the compiler starts, and is awaited, only after so many more cell updates */
    double updates_left;
} kernels;

static kernels *kernels_of(const ws_engine *engine) { return ((const ws_host *)engine)->context; }

static void use_optimised(kernels *k) {
    atomic_store_explicit(&k->host->maps, dlsym(k->optimised.handle, "wavesmith_maps"), memory_order_release);
    atomic_store_explicit(&k->host->functions, k->optimised.functions, memory_order_release);
}

/* With OMP_PROC_BIND, this thread and the compiler's processes would inherit the first thread's one core. */
static void use_all_places(void) {
    cpu_set_t cores;
    CPU_ZERO(&cores);
    for (int place = 0; place < omp_get_num_places(); place++) {
        int ids[CPU_SETSIZE], count = omp_get_place_num_procs(place);
        if (count > CPU_SETSIZE) continue;
        omp_get_place_proc_ids(place, ids);
        for (int k = 0; k < count; k++) CPU_SET((size_t)ids[k], &cores);
    }
    if (CPU_COUNT(&cores)) sched_setaffinity(0, sizeof cores, &cores);
}

static void *compile_in_background(void *context) {
    kernels *k = context;
    use_all_places();
    if (ws_compile_with_system(&k->compiler, k->source.data, k->cores, &k->cancel, &k->optimised,
                               &k->complaint))
        use_optimised(k);
    else
        atomic_store(&k->failed, true);
    return NULL;
}

static void start_compiling(kernels *k, bool has_compiler) {
    if (!has_compiler)
        (void)ws_runtime_error(&k->complaint,
                               "there is no C compiler; install gcc or clang, run pip install ziglang beside "
                               "the Python package, or name one in WAVESMITH_CC");
    if (has_compiler) {
        k->process = getpid();
        k->compiling = pthread_create(&k->thread, NULL, compile_in_background, k) == 0;
        if (!k->compiling)
            (void)ws_runtime_error(&k->complaint, "no thread could be started for the compiler");
    }
    /* The first step reports it, since planning may yet replace this engine. */
    if (!k->compiling) atomic_store(&k->failed, true);
}

/* The compiler's thread does not survive a fork, so the child starts its own. */
static void restart_after_fork(kernels *k) {
    if (!k->compiling || k->process == getpid()) return;
    k->compiling = false;
    if (k->optimised.functions || ws_load_cached(&k->compiler, k->source.data, &k->optimised))
        use_optimised(k);
    else if (!atomic_load(&k->failed))
        start_compiling(k, true);
}

static void join(kernels *k) {
    if (k->compiling) pthread_join(k->thread, NULL);
    k->compiling = false;
}

static void report_failure(kernels *k) {
    if (!atomic_load(&k->failed) || k->reported || !k->observer->warning) return;
    char message[sizeof k->complaint.message + 100];
    snprintf(message, sizeof message, "staying on TinyCC's code, which is many times slower, because %s",
             k->complaint.message);
    k->observer->warning(k->observer->context, message);
    k->reported = true;
}

static void compile_deferred(kernels *k) {
    if (!k->is_deferred) return;
    k->is_deferred = false;
    k->cores = 1;
    start_compiling(k, true);
    join(k);
}

static void advance(ws_engine *engine, ws_batch *batch, ws_phase phase, int step, int count) {
    kernels *k = kernels_of(engine);
    restart_after_fork(k);
    if ((k->updates_left -= ws_box_cells(engine->descriptor) * batch->count * count) < 0) compile_deferred(k);
    double start = ws_now();
    k->advance(engine, batch, phase, step, count);
    k->seconds_stepping += ws_now() - start;
    report_failure(k);
}

static void close_kernels(void *context) {
    kernels *k = context;
    if (k->process != getpid()) k->compiling = false;
    struct timespec deadline = {.tv_sec = time(NULL) + LONGEST_WAIT_SECONDS};
    if (k->compiling && k->seconds_stepping >= WORTH_CACHING_SECONDS)
        k->compiling = pthread_timedjoin_np(k->thread, NULL, &deadline) != 0;
    atomic_store(&k->cancel, true);
    join(k);
    if (k->instant.handle) k->instant.unload(k->instant.handle);
    if (k->optimised.handle) k->optimised.unload(k->optimised.handle);
    ws_text_free(&k->source);
    free(k);
}

static bool load_kernels(kernels *k, const ws_engine_request *request, bool optimise, ws_error *error) {
    const ws_compilation *c = request->compilation;
    if (!ws_emit_c(c->program, &c->layout, &request->schedule, &k->source, error)) return false;
    /* Maps that run only once gain nothing from being compiled. */
    bool repeats = c->program->check_map >= 0 || c->options.has_adjoint;
    if (optimise)
        ws_emit_c_maps(c->program, repeats ? c->program->maps.count : c->program->output_map_count,
                       LONGEST_COMPILED_MAP, &k->source);
    if (k->source.failed) return ws_out_of_memory(error);
    bool has_compiler = optimise && ws_find_compiler(&k->compiler);
    if (has_compiler && ws_load_cached(&k->compiler, k->source.data, &k->optimised)) {
        use_optimised(k);
        return true;
    }
    if (!ws_compile_with_tinycc(k->source.data, &k->instant, error)) {
        if (!has_compiler ||
            !ws_compile_with_system(&k->compiler, k->source.data, k->cores, NULL, &k->optimised, error))
            return false;
        use_optimised(k);
        return true;
    }
    k->host->functions = k->instant.functions;
    k->reported = !optimise;
    atomic_store(&k->failed, !optimise);
    const char *updates = has_compiler ? getenv("WAVESMITH_TCC_UPDATES") : NULL;
    k->is_deferred = updates && *updates;
    if (k->is_deferred &&
        !(ws_parse_number(ws_str_of(updates), '.', &k->updates_left) && k->updates_left >= 0))
        return ws_input_error(error, WS_NOWHERE,
                              "WAVESMITH_TCC_UPDATES must be a number of cell updates, not '%s'", updates);
    if (optimise && !k->is_deferred) start_compiling(k, has_compiler);
    return true;
}

ws_engine *ws_open_cpu(const ws_engine_request *request, bool optimise, ws_error *error) {
    ws_host *host = ws_open_bare_host(request);
    kernels *k = host ? calloc(1, sizeof *k) : NULL;
    if (k) {
        k->host = host;
        k->observer = request->observer;
        k->cores = ws_min(request->device->threads, omp_get_num_procs());
        k->advance = host->engine.advance;
        host->engine.advance = advance;
        host->context = k;
        host->close_context = close_kernels;
    }
    if (k ? load_kernels(k, request, optimise, error) : ws_out_of_memory(error)) return &host->engine;
    if (host) host->engine.close(&host->engine);
    return NULL;
}

void ws_await_system_compiler(ws_engine *engine) {
    restart_after_fork(kernels_of(engine));
    compile_deferred(kernels_of(engine));
    join(kernels_of(engine));
    report_failure(kernels_of(engine));
}

bool ws_is_optimising(const ws_engine *engine) { return !atomic_load(&kernels_of(engine)->failed); }

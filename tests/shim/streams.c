/* Streams, events and graphs. Work runs as late as its stream and events allow. */
#include "runtime/device/cuda/driver.h"
#include "tests/shim/shim.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_STREAMS = 64, ARGUMENT_BYTES = 4096 };

typedef struct queue queue;

/* Reached once `count` of the stream's tasks are done. */
typedef struct {
    queue *stream;
    size_t count;
} event;

typedef struct {
    enum { LAUNCH, FILL, UPLOAD, DOWNLOAD, AWAIT } kind;
    const shim_kernel *kernel;
    shim_index grid, block;
    _Alignas(16) char arguments[ARGUMENT_BYTES];
    void *to;
    const void *from;
    size_t bytes;
    unsigned char filling;
    event awaited;
} task;

/* A stream or a graph. `retired` counts the tasks that came before `tasks`. */
struct queue {
    task *tasks;
    size_t count, capacity, done, retired;
};

static queue *streams[MAX_STREAMS];

static void add(queue *q, const task *t) {
    if (!q) shim_fault("the default stream was used, which waits for every other");
    if (q->count == q->capacity &&
        !(q->tasks = realloc(q->tasks, (q->capacity = 2 * q->capacity + 16) * sizeof *t)))
        shim_fault("the host is out of memory");
    q->tasks[q->count++] = *t;
}

static size_t slot_size(size_t bytes) { return (bytes + 15) / 16 * 16; }

static void run_kernel(task *t) {
    void *arguments[SHIM_MAX_ARGUMENTS];
    char *next = t->arguments;
    for (int k = 0; k < t->kernel->argument_count; next += slot_size(t->kernel->argument_sizes[k++]))
        arguments[k] = next;
    shim_run_grid(t->kernel, t->grid, t->block, arguments);
}

static void run_until(event e) {
    for (queue *q = e.stream; q && q->retired + q->done < e.count;) {
        task *t = &q->tasks[q->done++];
        if (t->kind == AWAIT) run_until(t->awaited);
        if (t->kind == LAUNCH) run_kernel(t);
        if (t->bytes) shim_check_device(t->kind == DOWNLOAD ? t->from : t->to, t->bytes);
        if (t->kind == FILL) memset(t->to, t->filling, t->bytes);
        if (t->kind == UPLOAD || t->kind == DOWNLOAD) memcpy(t->to, t->from, t->bytes);
    }
}

static event end_of(queue *q) { return (event){q, q->retired + q->count}; }

static void finish(queue *q) {
    if (!q->count) return;
    shim_open_memory(true);
    run_until(end_of(q));
    shim_open_memory(false);
    q->retired += q->count;
    q->count = q->done = 0;
}

void shim_finish_streams(void) {
    for (int k = 0; k < MAX_STREAMS; k++)
        if (streams[k]) finish(streams[k]);
}

static int discard(queue *q) {
    free(q->tasks);
    free(q);
    return 0;
}

static int submit(queue *q, const task *t, bool waits) {
    add(q, t);
    if (waits) finish(q);
    return shim_leave(0);
}

int cuStreamCreate(queue **made, unsigned flags) {
    (void)flags;
    shim_enter();
    for (int k = 0; k < MAX_STREAMS; k++) {
        if (streams[k]) continue;
        *made = streams[k] = shim_new(sizeof **made);
        return shim_leave(0);
    }
    return shim_leave(SHIM_OUT_OF_MEMORY);
}

int cuStreamDestroy_v2(queue *q) {
    shim_enter();
    shim_finish_streams();
    for (int k = 0; k < MAX_STREAMS; k++)
        if (streams[k] == q) streams[k] = NULL;
    return shim_leave(discard(q));
}

int cuStreamSynchronize(queue *q) {
    shim_enter();
    finish(q);
    return shim_leave(0);
}

int cuMemsetD8Async(void *to, unsigned char value, size_t bytes, queue *q) {
    shim_enter();
    return submit(q, &(task){.kind = FILL, .to = to, .filling = value, .bytes = bytes}, false);
}

/* Only copies with pinned memory may outlast their call. */
int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t bytes, queue *q) {
    shim_enter();
    return submit(q, &(task){.kind = UPLOAD, .to = to, .from = from, .bytes = bytes},
                  !shim_is_pinned(from, bytes));
}

int cuMemcpyDtoDAsync_v2(void *to, const void *from, size_t bytes, queue *q) {
    shim_enter();
    shim_check_device(from, bytes);
    return submit(q, &(task){.kind = UPLOAD, .to = to, .from = from, .bytes = bytes}, false);
}

/* For tests of what stays on the device. */
size_t shim_bytes_downloaded;

int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t bytes, queue *q) {
    shim_enter();
    shim_bytes_downloaded += bytes;
    return submit(q, &(task){.kind = DOWNLOAD, .to = to, .from = from, .bytes = bytes},
                  !shim_is_pinned(to, bytes));
}

static bool fits(shim_index size, shim_index most) {
    return size.x && size.y && size.z && size.x <= most.x && size.y <= most.y && size.z <= most.z;
}

int cuLaunchKernel(const shim_kernel *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes, queue *q,
                   void **arguments, void **extra) {
    task t = {.kind = LAUNCH,
              .kernel = kernel,
              .grid = {grid_x, grid_y, grid_z},
              .block = {block_x, block_y, block_z}};
    shim_enter();
    if (!kernel || shared_bytes || extra || !fits(t.grid, (shim_index){0x7fffffff, 65535, 65535}) ||
        !fits(t.block, (shim_index){1024, 1024, 64}) || block_x * block_y * block_z > SHIM_MAX_THREADS ||
        block_x * block_y * block_z > (unsigned)kernel->most_threads)
        return shim_leave(SHIM_INVALID_VALUE);
    size_t used = 0;
    for (int k = 0; k < kernel->argument_count; used += slot_size(kernel->argument_sizes[k++])) {
        if (used + kernel->argument_sizes[k] > ARGUMENT_BYTES) shim_fault("the arguments outgrew the shim");
        memcpy(t.arguments + used, arguments[k], kernel->argument_sizes[k]);
    }
    return submit(q, &t, false);
}

int cuEventCreate(event **made, unsigned flags) {
    (void)flags;
    shim_enter();
    *made = shim_new(sizeof **made);
    return shim_leave(0);
}

int cuEventDestroy_v2(event *e) {
    free(e);
    return 0;
}

int cuEventRecord(event *e, queue *q) {
    shim_enter();
    *e = end_of(q);
    return shim_leave(0);
}

int cuStreamWaitEvent(queue *q, const event *e, unsigned flags) {
    (void)flags;
    shim_enter();
    return submit(q, &(task){.kind = AWAIT, .awaited = *e}, false);
}

/* There is no stream capture, which another thread's synchronisation would break. */
int cuGraphCreate(queue **graph, unsigned flags) {
    *graph = shim_new(sizeof **graph);
    return flags ? SHIM_INVALID_VALUE : 0;
}

/* For tests that graphs are used. */
size_t shim_graph_nodes;

int cuGraphAddKernelNode(size_t *node, queue *graph, const size_t *after, size_t count,
                         const ws_kernel_node *n) {
    if (graph->count ? count != 1 || *after != graph->count : count != 0)
        shim_fault("a node does not depend on the one before it");
    *node = graph->count + 1;
    shim_graph_nodes++;
    return cuLaunchKernel(n->kernel, n->grid[0], n->grid[1], n->grid[2], n->block[0], n->block[1],
                          n->block[2], n->shared_bytes, graph, n->arguments, n->extra);
}

int cuGraphLaunch(const queue *graph, queue *q) {
    shim_enter();
    for (size_t k = 0; k < graph->count; k++) add(q, &graph->tasks[k]);
    return shim_leave(0);
}

int cuGraphInstantiateWithFlags(queue **launchable, const queue *graph, unsigned long long flags) {
    (void)flags;
    return cuGraphLaunch(graph, *launchable = shim_new(sizeof *graph));
}

int cuGraphDestroy(queue *graph) { return discard(graph); }
int cuGraphExecDestroy(queue *launchable) { return discard(launchable); }

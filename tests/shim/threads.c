/* Runs a grid, a block at a time. Each thread is a fiber that gives way at barriers and shuffles. Launches
 * take their blocks and threads forwards and backwards in turn, so that a race changes the answer. */
#include "tests/shim/shim.h"

#include <stdint.h>
#include <sys/mman.h>

enum { STACK_BYTES = 2 << 20, GUARD_BYTES = 64 << 10, PAGE_BYTES = 4096 };

static _Noreturn void fiber_main(void);

#ifdef __x86_64__
#include <xmmintrin.h>

/* swapcontext makes a system call, which would be nearly all of a shuffle's cost. */
typedef void *context;
void shim_switch(context *from, context *to) __attribute__((visibility("hidden")));
__asm__(".text\n.globl shim_switch\n.hidden shim_switch\nshim_switch:\n"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov (%rsi), %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n");

static void prepare(context *c, char *stack) {
    void (**top)(void) = (void (**)(void))(stack + STACK_BYTES);
    top[-2] = fiber_main;
    *c = top - 8;
}

enum { FLUSH_BITS = 0x8040 };
static uint64_t float_mode(void) { return _mm_getcsr(); }
static void set_float_mode(uint64_t mode) { _mm_setcsr((unsigned)mode); }
#else
#include <ucontext.h>

typedef ucontext_t context;
static void shim_switch(context *from, context *to) { swapcontext(from, to); }

static void prepare(context *c, char *stack) {
    getcontext(c);
    c->uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    makecontext(c, fiber_main, 0);
}

enum { FLUSH_BITS = 1 << 24 };
static uint64_t float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
static void set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#endif

typedef struct {
    context context;
    shim_index index;
    bool prepared, finished, waiting;
    unsigned exchanges;
    unsigned long long offered[2]; /* by the parity of `exchanges`: a lane is at most one ahead of another */
} fiber;

static struct {
    fiber fibers[SHIM_MAX_THREADS], *running;
    context scheduler;
    shim_device device;
    const shim_kernel *kernel;
    void **arguments;
    unsigned threads, unfinished, turn;
    bool backwards;
} block;

/* The context of the next thread that can move in this round, or else the scheduler's. */
static context *next_turn(void) {
    while (block.turn < block.threads) {
        unsigned k = block.turn++;
        block.running = &block.fibers[block.backwards ? block.threads - 1 - k : k];
        if (block.running->finished || block.running->waiting) continue;
        block.device.thread = block.running->index;
        return &block.running->context;
    }
    return &block.scheduler;
}

static void give_way(void) {
    context *own = &block.running->context;
    shim_switch(own, next_turn());
}

static void fiber_main(void) {
    for (;;) {
        block.kernel->run(&block.device, block.arguments);
        block.running->finished = true;
        block.unfinished--;
        give_way();
    }
}

static void barrier(void) {
    block.running->waiting = true;
    give_way();
}

/* Every thread has one turn a round, so lanes that have not diverged go through their shuffles in step. */
static unsigned long long exchange(unsigned mask, unsigned long long value, unsigned from) {
    fiber *own = block.running;
    unsigned number = (unsigned)(own - block.fibers), first = number / SHIM_WARP * SHIM_WARP;
    unsigned count = ++own->exchanges;
    own->offered[count % 2] = value;
    give_way();
    const fiber *giver = &block.fibers[first + from];
    if (first + from >= block.threads || !(mask >> from & 1) || giver->exchanges - count > 1)
        shim_fault("thread %u shuffles from lane %u, which takes no part", number, from);
    return giver->offered[count % 2];
}

static void start_fiber(fiber *f, shim_index index) {
    if (!f->prepared) {
        char *guard = mmap(NULL, GUARD_BYTES + STACK_BYTES + PAGE_BYTES, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (guard == MAP_FAILED) shim_fault("the host is out of memory");
        mprotect(guard, GUARD_BYTES, PROT_NONE);
        /* Staggered, or the tops of all stacks would share a few lines of the cache. */
        prepare(&f->context, guard + GUARD_BYTES + (f - block.fibers) * 320 % PAGE_BYTES);
    }
    f->index = index;
    f->prepared = true;
    f->finished = false;
    f->exchanges = 0;
}

static shim_index index_in(shim_index size, uint64_t number) {
    return (shim_index){(unsigned)(number % size.x), (unsigned)(number / size.x % size.y),
                        (unsigned)(number / size.x / size.y)};
}

static void run_block(void) {
    for (unsigned k = 0; k < block.threads; k++)
        start_fiber(&block.fibers[k], index_in(block.device.block_size, k));
    for (block.unfinished = block.threads; block.unfinished;) {
        block.turn = 0;
        context *first = next_turn();
        if (first != &block.scheduler)
            shim_switch(&block.scheduler, first);
        else
            for (unsigned k = 0; k < block.threads; k++) block.fibers[k].waiting = false;
    }
}

void shim_run_grid(const shim_kernel *kernel, shim_index grid, shim_index size, void **arguments) {
    static unsigned launches;
    block.device = (shim_device){.block_size = size,
                                 .grid_size = grid,
                                 .barrier = barrier,
                                 .exchange = exchange,
                                 .check_read = shim_check_device};
    block.kernel = kernel;
    block.arguments = arguments;
    block.threads = size.x * size.y * size.z;
    block.backwards = __builtin_parity(launches++); /* no period, so that every stage gets both orders */
    uint64_t mode = float_mode(), blocks = (uint64_t)grid.x * grid.y * grid.z;
    set_float_mode(kernel->flushes_denormals ? mode | FLUSH_BITS : mode & ~(uint64_t)FLUSH_BITS);
    for (uint64_t k = 0; k < blocks; k++) {
        block.device.block = index_in(grid, block.backwards ? blocks - 1 - k : k);
        run_block();
    }
    set_float_mode(mode);
}

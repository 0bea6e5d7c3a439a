#include "runtime/device/mapped_blocks.h"

#include "runtime/device/memory.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* Some systems take offered pages at once, or break up their huge pages. So a loop of calls offers none. */
enum { SECONDS_BEFORE_OFFER = 2 };
enum { MARK_AS_WRITTEN = 23 }; /* MADV_POPULATE_WRITE, which older headers lack */

static atomic_size_t bytes_not_offered;

size_t ws_idle_host_bytes(void) { return bytes_not_offered; }

static void *offer_later(void *context) {
    ws_mapped_blocks *blocks = context;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += SECONDS_BEFORE_OFFER;
    do {
        if (sem_timedwait(&blocks->stop, &deadline) == 0) return NULL;
    } while (errno == EINTR);
    for (ws_idle_block *block = blocks->idle; block < blocks->idle + WS_IDLE_BLOCKS; block++) {
        if (!block->start || block->is_offered || madvise(block->start, block->size, MADV_FREE) != 0)
            continue;
        block->is_offered = true;
        bytes_not_offered -= block->size;
    }
    return NULL;
}

static void start_thread(ws_mapped_blocks *blocks) {
    bool is_needed = false;
    for (int k = 0; k < WS_IDLE_BLOCKS; k++)
        is_needed |= blocks->idle[k].start && !blocks->idle[k].is_offered;
    if (is_needed && sem_init(&blocks->stop, 0, 0) == 0 &&
        pthread_create(&blocks->thread, NULL, offer_later, blocks) == 0)
        blocks->thread_process = getpid();
}

/* A child of fork does not have it. */
static void stop_thread(ws_mapped_blocks *blocks) {
    if (blocks->thread_process == getpid()) {
        sem_post(&blocks->stop);
        pthread_join(blocks->thread, NULL);
        sem_destroy(&blocks->stop);
    }
    blocks->thread_process = 0;
}

static char *take(ws_idle_block *block) {
    char *start = block->start;
    if (!block->is_offered) bytes_not_offered -= block->size;
    block->start = NULL;
    return start;
}

/* Gives its slot, or NULL if there is none. */
static ws_idle_block *unmap_smallest(ws_mapped_blocks *blocks) {
    ws_idle_block *smallest = NULL;
    for (ws_idle_block *block = blocks->idle; block < blocks->idle + WS_IDLE_BLOCKS; block++)
        if (block->start && (!smallest || block->size < smallest->size)) smallest = block;
    if (!smallest) return NULL;
    munmap(take(smallest), smallest->size);
    blocks->mapped -= smallest->size;
    return smallest;
}

/* Else the pages could go before a run's later steps or batches need them. A sparse tape has never needed
 * some of its pages, so only those in memory are marked. */
static void withdraw_offer(ws_idle_block *block, int threads) {
    size_t size = block->size;
    block->is_offered = false;
    bytes_not_offered += size;
#pragma omp parallel for schedule(static) num_threads(size > 16 * (size_t)WS_HUGE_PAGE ? threads : 1)
    for (size_t at = 0; at < size; at += WS_HUGE_PAGE) {
        unsigned char is_resident;
        if (mincore(block->start + at, 1, &is_resident) == 0 && is_resident & 1)
            madvise(block->start + at, size - at < WS_HUGE_PAGE ? size - at : WS_HUGE_PAGE, MARK_AS_WRITTEN);
    }
}

static char *map_new(ws_mapped_blocks *blocks, size_t size, size_t peak) {
    while (blocks->mapped + size > peak + peak / 16 && unmap_smallest(blocks)) {
    }
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return NULL;
    madvise(start, size, MADV_HUGEPAGE);
    blocks->mapped += size;
    return start;
}

char *ws_map_block(ws_mapped_blocks *blocks, size_t size, int threads) {
    char *start = NULL;
    stop_thread(blocks);
    for (ws_idle_block *block = blocks->idle; block < blocks->idle + WS_IDLE_BLOCKS; block++) {
        if (!block->start || block->size != size) continue;
        if (block->is_offered) withdraw_offer(block, threads);
        if (!start) start = take(block);
    }
    size_t peak = blocks->most_used > blocks->used + size ? blocks->most_used : blocks->used + size;
    if (start || (start = map_new(blocks, size, peak))) {
        blocks->used += size;
        blocks->most_used = peak;
    }
    start_thread(blocks);
    return start;
}

void ws_keep_block(ws_mapped_blocks *blocks, char *start, size_t size) {
    stop_thread(blocks);
    ws_idle_block *slot = blocks->idle;
    while (slot < blocks->idle + WS_IDLE_BLOCKS && slot->start) slot++;
    if (slot == blocks->idle + WS_IDLE_BLOCKS) slot = unmap_smallest(blocks);
    *slot = (ws_idle_block){start, size, false};
    blocks->used -= size;
    bytes_not_offered += size;
    start_thread(blocks);
}

void ws_unmap_idle_blocks(ws_mapped_blocks *blocks) {
    stop_thread(blocks);
    while (unmap_smallest(blocks)) {
    }
}

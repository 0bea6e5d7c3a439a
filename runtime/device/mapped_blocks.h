/* Large blocks of the host's memory. New pages cost as much as the steps that fill them, so idle blocks are
 * kept for the next run. They never raise the peak by much, and after a moment the system may take their
 * pages back. */
#ifndef WS_MAPPED_BLOCKS_H
#define WS_MAPPED_BLOCKS_H

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum { WS_HUGE_PAGE = 1 << 21, WS_IDLE_BLOCKS = 256 };

typedef struct {
    char *start; /* NULL for a free slot */
    size_t size;
    bool is_offered; /* to the system */
} ws_idle_block;

/* A zeroed one is empty. */
typedef struct {
    ws_idle_block idle[WS_IDLE_BLOCKS];
    size_t mapped, used, most_used;
    /* While this thread waits to offer the idle blocks, they are its own. */
    pthread_t thread;
    pid_t thread_process; /* 0 if there is no thread */
    sem_t stop;
} ws_mapped_blocks;

/* NULL if memory ran out. */
char *ws_map_block(ws_mapped_blocks *blocks, size_t size, int threads);
void ws_keep_block(ws_mapped_blocks *blocks, char *start, size_t size);
void ws_unmap_idle_blocks(ws_mapped_blocks *blocks);

#endif

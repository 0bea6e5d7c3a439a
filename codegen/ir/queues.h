/* Expressions on neighbouring cells, and the register queues in which a thread that walks along x keeps what
 * it will need again. */
#ifndef WS_QUEUES_H
#define WS_QUEUES_H

#include "codegen/ir/program.h"

/* The value that `code` has on the cell at that offset. */
ws_expr ws_shift(ws_graph *graph, ws_expr code, const int32_t *offset);

/* Place k of a queue has what `newest` gave k rows ago. */
typedef struct {
    ws_expr newest;
    int length;
    ws_expr newest_in_updates; /* the same, with the other queues in use */
} ws_queue;

typedef WS_VECTOR(ws_queue) ws_queues;

/* Finds what the updates work out on several rows. Each such value but the newest becomes a WS_UNKNOWN, whose
 * index is the queue and whose first offset is the place. If the queues would have more than `most`
 * places, there are none. The caller frees the list. */
ws_queues ws_plan_queues(ws_graph *graph, ws_update *updates, int count, int most);

/* Vectors of four cells that a thread has registers for. */
enum { WS_MOST_QUEUED = 18 };

#endif

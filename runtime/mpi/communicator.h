/* The ranks of an MPI job, and the messages between them. A rank that waits receives every message, so
 * sending cannot deadlock. An abort on any rank ends every wait, with that rank's error. */
#ifndef WS_COMMUNICATOR_H
#define WS_COMMUNICATOR_H

#include "runtime/mpi/library.h"

typedef struct ws_communicator ws_communicator;

/* Messages with one tag from one rank arrive in order. */
typedef enum {
    WS_TAG_ABORT,
    WS_TAG_CLOSE,
    WS_TAG_COLLECTIVE,
    WS_TAG_WARNING,
    WS_TAG_WORK,
    WS_TAG_GATHER,
    WS_TAG_READY, /* rank 0 is ready to receive */
    WS_TAG_PLANES,
    WS_TAG_HALO, /* and the next, for the other side */
} ws_tag;

typedef struct {
    int tag, from;
    int numbers[4];
    size_t bytes;
    void *data; /* the receiver frees it */
} ws_message;

/* Outside a launcher, a communicator of one rank. NULL on an error. */
ws_communicator *ws_open_communicator(ws_error *error);
/* Waits for the other ranks. Any that still waits for this one fails, with `last` if that holds an error. */
void ws_close_communicator(ws_communicator *communicator, const ws_error *last);
/* Takes NULL, for a single rank. */
ws_ranks ws_ranks_of(const ws_communicator *communicator);

/* Tells the other ranks of this one's error. The communicator then does no more work. */
void ws_abort_ranks(ws_communicator *communicator, const ws_error *error);
/* Queues the messages that have arrived, and is false if any rank has aborted. */
bool ws_poll_ranks(ws_communicator *communicator, ws_error *error);

void ws_send(ws_communicator *communicator, int to, ws_message message);
bool ws_receive(ws_communicator *communicator, int from, int tag, ws_message *message, ws_error *error);
/* The same for a message whose size is known. */
bool ws_receive_sized(ws_communicator *communicator, int from, int tag, size_t bytes, ws_message *message,
                      ws_error *error);
bool ws_receive_into(ws_communicator *communicator, int from, int tag, void *data, size_t bytes,
                     ws_error *error);
/* Takes a message that is already queued, if there is one. */
bool ws_try_receive(ws_communicator *communicator, int from, int tag, ws_message *message);

/* Bytes for a rank, and room for as many from it. */
typedef struct {
    int rank, out_tag, in_tag;
    size_t bytes;
    void *out, *in;
    void *on_host; /* takes the place of `in`, which may be a GPU's, for bytes that came before they were
                      awaited */
} ws_sendrecv;

/* Whether `out` and `in` may lie on the current GPU. */
bool ws_sends_gpu_memory(const ws_communicator *communicator);

enum { WS_MAX_SENDRECV = 2 };

/* Does not wait. The communicator takes no other call until ws_end_sendrecv. With `in_background`, a thread
 * keeps the transfer going meanwhile. */
void ws_begin_sendrecv(ws_communicator *communicator, const ws_sendrecv *items, int count,
                       bool in_background);
/* Gives, for each item, where its bytes have arrived. */
bool ws_end_sendrecv(ws_communicator *communicator, const void **arrived, ws_error *error);

/* Collectives: every rank calls these together. */
bool ws_broadcast(ws_communicator *communicator, int from, void *data, size_t bytes, ws_error *error);
/* A bitwise or. Where each byte is 0 on all ranks but one, every rank ends with all the values. */
bool ws_allreduce_or(ws_communicator *communicator, void *data, size_t bytes, ws_error *error);
/* Of the first `ranks`, which alone call it. A value is NaN if it is on any. */
bool ws_allreduce_max(ws_communicator *communicator, int ranks, double *values, int count, ws_error *error);
bool ws_barrier(ws_communicator *communicator, ws_error *error);
/* False on every rank, with the error of the first that is not `ok`. Unlike an abort, work can go on. */
bool ws_allreduce_ok(ws_communicator *communicator, bool ok, ws_error *error);
/* Rank 0 gets the bytes of each of the first `ranks` in order, and holds only one other rank's at a time. */
typedef bool ws_gather_callback(void *context, int rank, const void *data, size_t bytes, ws_error *error);
bool ws_gather(ws_communicator *communicator, int ranks, const void *data, size_t bytes,
               ws_gather_callback *take, void *context, ws_error *error);

#endif

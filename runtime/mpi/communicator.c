#include "runtime/mpi/communicator.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* MPI counts bytes in an int, so contents go in pieces. */
enum { HEADER, CONTENTS, PIECE_BYTES = 1 << 30, MOST_PIECES = 1024 };

typedef struct queued_message {
    ws_message message;
    struct queued_message *next;
} queued_message;

/* MPI reads the header in place until the send is done. */
typedef struct {
    ws_message header;
    ws_mpi_handle requests[1 + MOST_PIECES];
    int count, done;
} pending_send;

/* A sendrecv under way, and the thread that keeps it moving. */
typedef struct {
    pending_send out[WS_MAX_SENDRECV];
    ws_message in[WS_MAX_SENDRECV];
    void *on_host[WS_MAX_SENDRECV];
    bool awaited[WS_MAX_SENDRECV], early[WS_MAX_SENDRECV];
    int count;
    pthread_t progress_thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool has_thread, stopping;
} transfer;

struct ws_communicator {
    ws_mpi *mpi;
    ws_ranks ranks;
    ws_message header;
    ws_mpi_handle header_request;
    queued_message *queue, **end;
    ws_error fault;
    bool aborted; /* this rank has passed the error on */
    bool broken;  /* MPI failed, or there was no room for a message; it takes no more */
    transfer transfer;
    int closed_ranks;
};

/* Yields at first, for speed, and then sleeps, since ranks may share cores. */
static void back_off(int *rounds) {
    enum { EAGER = 2000 };
    if (*rounds < EAGER) ++*rounds;
    if (*rounds < EAGER)
        sched_yield();
    else
        usleep(100);
}

static void receive_next_header(ws_communicator *communicator) {
    ws_mpi_receive(communicator->mpi, WS_ANY_RANK, HEADER, &communicator->header, sizeof communicator->header,
                   &communicator->header_request);
}

ws_communicator *ws_open_communicator(ws_error *error) {
    ws_communicator *communicator = calloc(1, sizeof *communicator);
    if (!(communicator ? ws_open_mpi(&communicator->mpi, &communicator->ranks, error)
                       : ws_out_of_memory(error))) {
        free(communicator);
        return NULL;
    }
    communicator->end = &communicator->queue;
    pthread_mutex_init(&communicator->transfer.lock, NULL);
    pthread_cond_init(&communicator->transfer.wake, NULL);
    if (communicator->mpi) receive_next_header(communicator);
    return communicator;
}

ws_ranks ws_ranks_of(const ws_communicator *communicator) {
    return communicator ? communicator->ranks : WS_SINGLE_RANK;
}

static int piece_bytes(size_t bytes, size_t at) {
    return (int)(bytes - at < PIECE_BYTES ? bytes - at : PIECE_BYTES);
}

static void record_abort(ws_communicator *communicator, int from, const ws_error *error) {
    if (communicator->fault.status != WS_OK) return;
    if (error->status == WS_OK)
        (void)ws_runtime_error(&communicator->fault,
                               "rank %d left the job early; every rank must make the same calls", from);
    else if (from == 0)
        communicator->fault = *error;
    else
        ws_error_set(&communicator->fault, error->status, WS_NOWHERE, "rank %d: %s", from, error->message);
}

static bool is_broken(ws_communicator *communicator) {
    ws_error fault;
    if (!communicator->broken && !ws_mpi_ok(communicator->mpi, &fault)) {
        communicator->broken = true;
        if (communicator->fault.status == WS_OK) communicator->fault = fault;
    }
    return communicator->broken;
}

static void receive_contents(ws_communicator *communicator, ws_message message) {
    receive_next_header(communicator);
    for (size_t at = 0; at < message.bytes; at += PIECE_BYTES) {
        ws_mpi_handle request;
        ws_mpi_receive(communicator->mpi, message.from, CONTENTS, (char *)message.data + at,
                       piece_bytes(message.bytes, at), &request);
        for (int rounds = 0; !ws_mpi_is_done(communicator->mpi, &request);) back_off(&rounds);
    }
}

/* Receives straight into the buffer of a sendrecv that awaits this message. */
static bool receive_awaited(ws_communicator *communicator) {
    transfer *t = &communicator->transfer;
    for (int k = 0; k < t->count; k++) {
        const ws_message *in = &t->in[k], *arrived = &communicator->header;
        if (!t->awaited[k] || in->from != arrived->from || in->tag != arrived->tag ||
            in->bytes != arrived->bytes)
            continue;
        receive_contents(communicator, *in);
        t->awaited[k] = false;
        return true;
    }
    return false;
}

/* Without room for the contents, the sender cannot be released: only ending the process ends the job. */
static bool receive_any(ws_communicator *communicator) {
    if (!communicator->mpi || communicator->broken ||
        !ws_mpi_is_done(communicator->mpi, &communicator->header_request) || is_broken(communicator))
        return false;
    if (receive_awaited(communicator)) return !is_broken(communicator);
    ws_message message = communicator->header;
    queued_message *queued = malloc(sizeof *queued);
    message.data = calloc(message.bytes + 1, 1);
    if (queued && message.data) {
        receive_contents(communicator, message);
    } else {
        communicator->broken = true;
        (void)ws_runtime_error(&communicator->fault, "out of memory for a message of %.3g GB",
                               (double)message.bytes / 1e9);
    }
    bool whole = queued && message.data && !is_broken(communicator);
    if (whole && message.tag > WS_TAG_CLOSE) {
        *queued = (queued_message){message, NULL};
        *communicator->end = queued;
        communicator->end = &queued->next;
        return true;
    }
    communicator->closed_ranks += whole && message.tag == WS_TAG_CLOSE;
    if (whole) record_abort(communicator, message.from, message.data);
    free(message.data);
    free(queued);
    return whole;
}

static void start_send(ws_communicator *communicator, int to, ws_message message, pending_send *d) {
    d->count = d->done = 0;
    if (!communicator->broken && message.bytes > (size_t)MOST_PIECES * PIECE_BYTES) {
        communicator->broken = true;
        (void)ws_runtime_error(&communicator->fault, "a message of %.3g GB is too large; use more ranks",
                               (double)message.bytes / 1e9);
    }
    if (communicator->broken) return;
    d->header = message;
    d->header.from = communicator->ranks.rank;
    ws_mpi_send(communicator->mpi, to, HEADER, &d->header, sizeof d->header, &d->requests[d->count++]);
    for (size_t at = 0; at < message.bytes; at += PIECE_BYTES)
        ws_mpi_send(communicator->mpi, to, CONTENTS, (char *)message.data + at,
                    piece_bytes(message.bytes, at), &d->requests[d->count++]);
}

static bool is_sent(ws_communicator *communicator, pending_send *d) {
    while (d->done < d->count && ws_mpi_is_done(communicator->mpi, &d->requests[d->done])) d->done++;
    return is_broken(communicator) || d->done == d->count;
}

static void finish_send(ws_communicator *communicator, pending_send *d) {
    for (int rounds = 0; !is_sent(communicator, d);)
        if (!receive_any(communicator)) back_off(&rounds);
}

void ws_send(ws_communicator *communicator, int to, ws_message message) {
    pending_send d;
    start_send(communicator, to, message, &d);
    finish_send(communicator, &d);
}

/* Other ranks tell rank 0, which tells them all. */
static void send_error(ws_communicator *communicator, int tag, const ws_error *error) {
    ws_error copy = *error;
    ws_message message = {.tag = tag, .bytes = sizeof copy, .data = &copy};
    if (communicator->ranks.rank) ws_send(communicator, 0, message);
    for (int to = 1; !communicator->ranks.rank && to < communicator->ranks.count; to++)
        ws_send(communicator, to, message);
}

void ws_abort_ranks(ws_communicator *communicator, const ws_error *error) {
    if (!communicator || !communicator->mpi || communicator->aborted) return;
    bool own = communicator->fault.status == WS_OK;
    communicator->aborted = true;
    if (own) communicator->fault = *error;
    if (own || communicator->ranks.rank == 0) send_error(communicator, WS_TAG_ABORT, &communicator->fault);
}

static bool no_abort(ws_communicator *communicator, ws_error *error) {
    if (communicator->fault.status == WS_OK) return true;
    *error = communicator->fault;
    ws_abort_ranks(communicator, error);
    return false;
}

bool ws_poll_ranks(ws_communicator *communicator, ws_error *error) {
    while (receive_any(communicator)) {
    }
    return no_abort(communicator, error);
}

bool ws_try_receive(ws_communicator *communicator, int from, int tag, ws_message *message) {
    for (queued_message **link = &communicator->queue; *link; link = &(*link)->next) {
        queued_message *queued = *link;
        if (queued->message.tag != tag || (from != WS_ANY_RANK && queued->message.from != from)) continue;
        *message = queued->message;
        if (!(*link = queued->next)) communicator->end = link;
        free(queued);
        return true;
    }
    return false;
}

bool ws_receive(ws_communicator *communicator, int from, int tag, ws_message *message, ws_error *error) {
    for (int rounds = 0; !ws_try_receive(communicator, from, tag, message);) {
        if (!no_abort(communicator, error)) return false;
        if (!receive_any(communicator)) back_off(&rounds);
    }
    return true;
}

bool ws_receive_sized(ws_communicator *communicator, int from, int tag, size_t bytes, ws_message *message,
                      ws_error *error) {
    if (!ws_receive(communicator, from, tag, message, error)) return false;
    if (message->bytes == bytes) return true;
    free(message->data);
    return no_abort(communicator, error) &&
           ws_runtime_error(
               error, "rank %d runs another simulation; give every rank the same script, options and files",
               from);
}

bool ws_receive_into(ws_communicator *communicator, int from, int tag, void *data, size_t bytes,
                     ws_error *error) {
    ws_message message;
    if (!ws_receive_sized(communicator, from, tag, bytes, &message, error)) return false;
    if (bytes) memcpy(data, message.data, bytes);
    free(message.data);
    return true;
}

static bool is_queued(const ws_communicator *communicator, int from, int tag) {
    for (const queued_message *queued = communicator->queue; queued; queued = queued->next)
        if (queued->message.from == from && queued->message.tag == tag) return true;
    return false;
}

static bool is_transfer_done(ws_communicator *communicator) {
    transfer *t = &communicator->transfer;
    bool over = true;
    while (receive_any(communicator)) {
    }
    for (int k = 0; k < t->count; k++) over &= is_sent(communicator, &t->out[k]) && !t->awaited[k];
    return over;
}

/* MPI moves large messages only while it is being called. The pauses leave the cores to the stepping. */
static void *drive_transfer(void *context) {
    enum { PAUSE = 100000, SECOND = 1000000000 };
    ws_communicator *communicator = context;
    transfer *t = &communicator->transfer;
    pthread_mutex_lock(&t->lock);
    while (!t->stopping && !is_transfer_done(communicator)) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        long later = now.tv_nsec + PAUSE;
        pthread_cond_timedwait(&t->wake, &t->lock,
                               &(struct timespec){now.tv_sec + later / SECOND, later % SECOND});
    }
    pthread_mutex_unlock(&t->lock);
    return NULL;
}

bool ws_sends_gpu_memory(const ws_communicator *communicator) {
    return communicator->mpi && ws_mpi_takes_gpu_memory(communicator->mpi);
}

void ws_begin_sendrecv(ws_communicator *communicator, const ws_sendrecv *items, int count,
                       bool in_background) {
    transfer *t = &communicator->transfer;
    for (int k = 0; k < count; k++) {
        const ws_sendrecv *item = &items[k];
        t->in[k] =
            (ws_message){.tag = item->in_tag, .from = item->rank, .bytes = item->bytes, .data = item->in};
        t->early[k] = is_queued(communicator, item->rank, item->in_tag); /* from a rank that is ahead */
        t->awaited[k] = !t->early[k];
        t->on_host[k] = item->on_host;
        start_send(communicator, item->rank,
                   (ws_message){.tag = item->out_tag, .bytes = item->bytes, .data = item->out}, &t->out[k]);
    }
    t->count = count;
    t->stopping = false;
    t->has_thread = in_background && ws_mpi_allows_threads(communicator->mpi) &&
                    !pthread_create(&t->progress_thread, NULL, drive_transfer, communicator);
}

static void stop_thread(transfer *t) {
    pthread_mutex_lock(&t->lock);
    t->stopping = true;
    pthread_cond_signal(&t->wake);
    pthread_mutex_unlock(&t->lock);
    pthread_join(t->progress_thread, NULL);
}

bool ws_end_sendrecv(ws_communicator *communicator, const void **arrived, ws_error *error) {
    transfer *t = &communicator->transfer;
    if (t->has_thread) stop_thread(t);
    bool ok = true;
    for (int k = 0; k < t->count; k++) {
        const ws_message *in = &t->in[k];
        for (int rounds = 0; ok && t->awaited[k] && !is_queued(communicator, in->from, in->tag);)
            if ((ok = no_abort(communicator, error)) && !receive_any(communicator)) back_off(&rounds);
        /* One of another size is still awaited, and is refused here. */
        bool was_queued = t->early[k] || t->awaited[k];
        if (ok && was_queued)
            ok = ws_receive_into(communicator, in->from, in->tag, t->on_host[k], in->bytes, error);
        arrived[k] = was_queued ? t->on_host[k] : in->data;
    }
    for (int k = 0; k < t->count; k++) finish_send(communicator, &t->out[k]);
    t->count = 0;
    return ok && no_abort(communicator, error);
}

/* Rank 0 goes last, so that it can give its message before the launcher sees any rank fail. */
static void close_together(ws_communicator *communicator, const ws_error *last) {
    bool first = communicator->ranks.rank == 0;
    if (first && !communicator->aborted) send_error(communicator, WS_TAG_ABORT, last);
    if (!first) send_error(communicator, WS_TAG_CLOSE, last);
    for (int rounds = 0;
         communicator->closed_ranks < (first ? communicator->ranks.count - 1 : 1) && !communicator->broken;)
        if (!receive_any(communicator)) back_off(&rounds);
    if (first) send_error(communicator, WS_TAG_CLOSE, last);
    if (communicator->broken) return;
    ws_mpi_cancel(communicator->mpi, &communicator->header_request);
    ws_close_mpi(communicator->mpi);
}

void ws_close_communicator(ws_communicator *communicator, const ws_error *last) {
    if (!communicator) return;
    if (communicator->mpi && !ws_mpi_has_ended(communicator->mpi)) close_together(communicator, last);
    pthread_mutex_destroy(&communicator->transfer.lock);
    pthread_cond_destroy(&communicator->transfer.wake);
    for (queued_message *next; communicator->queue; communicator->queue = next) {
        next = communicator->queue->next;
        free(communicator->queue->message.data);
        free(communicator->queue);
    }
    free(communicator);
}

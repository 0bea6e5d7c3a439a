#include "runtime/mpi/communicator.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* MPI counts bytes in an int, so contents go in pieces. */
enum { ENVELOPE, CONTENTS, PIECE_BYTES = 1 << 30, MOST_PIECES = 1024 };

typedef struct held_letter {
    ws_letter letter;
    struct held_letter *next;
} held_letter;

/* A letter on its way. MPI reads the envelope in place. */
typedef struct {
    ws_letter envelope;
    ws_mpi_handle requests[1 + MOST_PIECES];
    int count, done;
} dispatch;

/* A trade under way, and the thread that keeps it moving. */
typedef struct {
    dispatch out[WS_MOST_TRADED];
    ws_letter in[WS_MOST_TRADED];
    bool awaited[WS_MOST_TRADED], early[WS_MOST_TRADED];
    int count;
    pthread_t courier;
    pthread_mutex_t lock;
    pthread_cond_t recall;
    bool has_courier, recalled;
} trade;

struct ws_communicator {
    ws_mpi *mpi;
    ws_ranks ranks;
    ws_letter envelope;
    ws_mpi_handle listening;
    held_letter *mailbox, **end;
    ws_error fault;
    bool alarmed; /* this rank has passed the fault on */
    bool deaf;    /* MPI failed, or there was no room for a letter; it takes no more */
    trade trade;
    int farewells;
};

/* Yields at first, for speed, and then sleeps, since ranks may share cores. */
static void rest(int *rounds) {
    enum { EAGER = 2000 };
    if (*rounds < EAGER) ++*rounds;
    if (*rounds < EAGER)
        sched_yield();
    else
        usleep(100);
}

static void listen_for_letters(ws_communicator *communicator) {
    ws_mpi_receive(communicator->mpi, WS_ANY_RANK, ENVELOPE, &communicator->envelope,
                   sizeof communicator->envelope, &communicator->listening);
}

ws_communicator *ws_open_communicator(ws_error *error) {
    ws_communicator *communicator = calloc(1, sizeof *communicator);
    if (!(communicator ? ws_open_mpi(&communicator->mpi, &communicator->ranks, error)
                       : ws_out_of_memory(error))) {
        free(communicator);
        return NULL;
    }
    communicator->end = &communicator->mailbox;
    pthread_mutex_init(&communicator->trade.lock, NULL);
    pthread_cond_init(&communicator->trade.recall, NULL);
    if (communicator->mpi) listen_for_letters(communicator);
    return communicator;
}

ws_ranks ws_ranks_of(const ws_communicator *communicator) {
    return communicator ? communicator->ranks : (ws_ranks){.count = 1, .local_count = 1};
}

static int piece_bytes(size_t bytes, size_t at) {
    return (int)(bytes - at < PIECE_BYTES ? bytes - at : PIECE_BYTES);
}

static void note_fault(ws_communicator *communicator, int from, const ws_error *error) {
    if (communicator->fault.status != WS_OK) return;
    if (error->status == WS_OK)
        (void)ws_runtime_error(&communicator->fault,
                               "rank %d left the job early; every rank must make the same calls", from);
    else if (from == 0)
        communicator->fault = *error;
    else
        ws_error_set(&communicator->fault, error->status, WS_NOWHERE, "rank %d: %s", from, error->message);
}

static bool is_deaf(ws_communicator *communicator) {
    ws_error fault;
    if (!communicator->deaf && !ws_mpi_is_well(communicator->mpi, &fault)) {
        communicator->deaf = true;
        if (communicator->fault.status == WS_OK) communicator->fault = fault;
    }
    return communicator->deaf;
}

static void receive_contents(ws_communicator *communicator, ws_letter letter) {
    listen_for_letters(communicator);
    for (size_t at = 0; at < letter.bytes; at += PIECE_BYTES) {
        ws_mpi_handle request;
        ws_mpi_receive(communicator->mpi, letter.from, CONTENTS, (char *)letter.data + at,
                       piece_bytes(letter.bytes, at), &request);
        for (int rounds = 0; !ws_mpi_is_done(communicator->mpi, &request);) rest(&rounds);
    }
}

/* Straight to its place, if the trade awaits it. */
static bool take_in_traded(ws_communicator *communicator) {
    trade *t = &communicator->trade;
    for (int k = 0; k < t->count; k++) {
        const ws_letter *in = &t->in[k], *come = &communicator->envelope;
        if (!t->awaited[k] || in->from != come->from || in->kind != come->kind || in->bytes != come->bytes)
            continue;
        receive_contents(communicator, *in);
        t->awaited[k] = false;
        return true;
    }
    return false;
}

/* Without room for the contents, the sender cannot be released: only ending the process ends the job. */
static bool take_in(ws_communicator *communicator) {
    if (!communicator->mpi || communicator->deaf ||
        !ws_mpi_is_done(communicator->mpi, &communicator->listening) || is_deaf(communicator))
        return false;
    if (take_in_traded(communicator)) return !is_deaf(communicator);
    ws_letter letter = communicator->envelope;
    held_letter *held = malloc(sizeof *held);
    letter.data = calloc(letter.bytes + 1, 1);
    if (held && letter.data) {
        receive_contents(communicator, letter);
    } else {
        communicator->deaf = true;
        (void)ws_runtime_error(&communicator->fault, "out of memory for a message of %.3g GB",
                               (double)letter.bytes / 1e9);
    }
    bool whole = held && letter.data && !is_deaf(communicator);
    if (whole && letter.kind > WS_MAIL_FAREWELL) {
        *held = (held_letter){letter, NULL};
        *communicator->end = held;
        communicator->end = &held->next;
        return true;
    }
    communicator->farewells += whole && letter.kind == WS_MAIL_FAREWELL;
    if (whole) note_fault(communicator, letter.from, letter.data);
    free(letter.data);
    free(held);
    return whole;
}

static void post(ws_communicator *communicator, int to, ws_letter letter, dispatch *d) {
    d->count = d->done = 0;
    if (!communicator->deaf && letter.bytes > (size_t)MOST_PIECES * PIECE_BYTES) {
        communicator->deaf = true;
        (void)ws_runtime_error(&communicator->fault, "a message of %.3g GB is too large; use more ranks",
                               (double)letter.bytes / 1e9);
    }
    if (communicator->deaf) return;
    d->envelope = letter;
    d->envelope.from = communicator->ranks.rank;
    ws_mpi_send(communicator->mpi, to, ENVELOPE, &d->envelope, sizeof d->envelope, &d->requests[d->count++]);
    for (size_t at = 0; at < letter.bytes; at += PIECE_BYTES)
        ws_mpi_send(communicator->mpi, to, CONTENTS, (char *)letter.data + at, piece_bytes(letter.bytes, at),
                    &d->requests[d->count++]);
}

static bool has_gone(ws_communicator *communicator, dispatch *d) {
    while (d->done < d->count && ws_mpi_is_done(communicator->mpi, &d->requests[d->done])) d->done++;
    return is_deaf(communicator) || d->done == d->count;
}

static void see_off(ws_communicator *communicator, dispatch *d) {
    for (int rounds = 0; !has_gone(communicator, d);)
        if (!take_in(communicator)) rest(&rounds);
}

void ws_send(ws_communicator *communicator, int to, ws_letter letter) {
    dispatch d;
    post(communicator, to, letter, &d);
    see_off(communicator, &d);
}

/* Rank 0 speaks for all. */
static void send_error(ws_communicator *communicator, int kind, const ws_error *error) {
    ws_error copy = *error;
    ws_letter letter = {.kind = kind, .bytes = sizeof copy, .data = &copy};
    if (communicator->ranks.rank) ws_send(communicator, 0, letter);
    for (int to = 1; !communicator->ranks.rank && to < communicator->ranks.count; to++)
        ws_send(communicator, to, letter);
}

void ws_raise_alarm(ws_communicator *communicator, const ws_error *error) {
    if (!communicator || !communicator->mpi || communicator->alarmed) return;
    bool own = communicator->fault.status == WS_OK;
    communicator->alarmed = true;
    if (own) communicator->fault = *error;
    if (own || communicator->ranks.rank == 0) send_error(communicator, WS_MAIL_ALARM, &communicator->fault);
}

static bool report_fault(ws_communicator *communicator, ws_error *error) {
    if (communicator->fault.status == WS_OK) return true;
    *error = communicator->fault;
    ws_raise_alarm(communicator, error);
    return false;
}

bool ws_team_is_well(ws_communicator *communicator, ws_error *error) {
    while (take_in(communicator)) {
    }
    return report_fault(communicator, error);
}

bool ws_take_letter(ws_communicator *communicator, int from, int kind, ws_letter *letter) {
    for (held_letter **link = &communicator->mailbox; *link; link = &(*link)->next) {
        held_letter *held = *link;
        if (held->letter.kind != kind || (from != WS_ANY_RANK && held->letter.from != from)) continue;
        *letter = held->letter;
        if (!(*link = held->next)) communicator->end = link;
        free(held);
        return true;
    }
    return false;
}

bool ws_receive(ws_communicator *communicator, int from, int kind, ws_letter *letter, ws_error *error) {
    for (int rounds = 0; !ws_take_letter(communicator, from, kind, letter);) {
        if (!report_fault(communicator, error)) return false;
        if (!take_in(communicator)) rest(&rounds);
    }
    return true;
}

bool ws_receive_sized(ws_communicator *communicator, int from, int kind, size_t bytes, ws_letter *letter,
                      ws_error *error) {
    if (!ws_receive(communicator, from, kind, letter, error)) return false;
    if (letter->bytes == bytes) return true;
    free(letter->data);
    return report_fault(communicator, error) &&
           ws_runtime_error(
               error, "rank %d runs another simulation; give every rank the same script, options and files",
               from);
}

bool ws_receive_into(ws_communicator *communicator, int from, int kind, void *data, size_t bytes,
                     ws_error *error) {
    ws_letter letter;
    if (!ws_receive_sized(communicator, from, kind, bytes, &letter, error)) return false;
    if (bytes) memcpy(data, letter.data, bytes);
    free(letter.data);
    return true;
}

static bool has_letter(const ws_communicator *communicator, int from, int kind) {
    for (const held_letter *held = communicator->mailbox; held; held = held->next)
        if (held->letter.from == from && held->letter.kind == kind) return true;
    return false;
}

static bool is_trade_over(ws_communicator *communicator) {
    trade *t = &communicator->trade;
    bool over = true;
    while (take_in(communicator)) {
    }
    for (int k = 0; k < t->count; k++) over &= has_gone(communicator, &t->out[k]) && !t->awaited[k];
    return over;
}

/* MPI moves large messages only while it is being called. The pauses leave the cores to the stepping. */
static void *run_courier(void *context) {
    enum { PAUSE = 100000, SECOND = 1000000000 };
    ws_communicator *communicator = context;
    trade *t = &communicator->trade;
    pthread_mutex_lock(&t->lock);
    while (!t->recalled && !is_trade_over(communicator)) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        long later = now.tv_nsec + PAUSE;
        pthread_cond_timedwait(&t->recall, &t->lock,
                               &(struct timespec){now.tv_sec + later / SECOND, later % SECOND});
    }
    pthread_mutex_unlock(&t->lock);
    return NULL;
}

void ws_begin_trade(ws_communicator *communicator, const ws_traded *items, int count, bool in_background) {
    trade *t = &communicator->trade;
    for (int k = 0; k < count; k++) {
        const ws_traded *item = &items[k];
        t->in[k] =
            (ws_letter){.kind = item->in_kind, .from = item->rank, .bytes = item->bytes, .data = item->in};
        t->early[k] = has_letter(communicator, item->rank, item->in_kind); /* from a rank that is ahead */
        t->awaited[k] = !t->early[k];
        post(communicator, item->rank,
             (ws_letter){.kind = item->out_kind, .bytes = item->bytes, .data = item->out}, &t->out[k]);
    }
    t->count = count;
    t->recalled = false;
    t->has_courier = in_background && ws_mpi_allows_threads(communicator->mpi) &&
                     !pthread_create(&t->courier, NULL, run_courier, communicator);
}

static void recall_courier(trade *t) {
    pthread_mutex_lock(&t->lock);
    t->recalled = true;
    pthread_cond_signal(&t->recall);
    pthread_mutex_unlock(&t->lock);
    pthread_join(t->courier, NULL);
}

bool ws_end_trade(ws_communicator *communicator, ws_error *error) {
    trade *t = &communicator->trade;
    if (t->has_courier) recall_courier(t);
    bool ok = true;
    for (int k = 0; k < t->count; k++) {
        const ws_letter *in = &t->in[k];
        for (int rounds = 0; ok && t->awaited[k] && !has_letter(communicator, in->from, in->kind);)
            if ((ok = report_fault(communicator, error)) && !take_in(communicator)) rest(&rounds);
        /* One of another size is still awaited, and is refused here. */
        if (ok && (t->early[k] || t->awaited[k]))
            ok = ws_receive_into(communicator, in->from, in->kind, in->data, in->bytes, error);
    }
    for (int k = 0; k < t->count; k++) see_off(communicator, &t->out[k]);
    t->count = 0;
    return ok && report_fault(communicator, error);
}

/* Rank 0 goes last, so that it can give its message before the launcher sees any rank fail. */
static void say_farewell(ws_communicator *communicator, const ws_error *last) {
    bool first = communicator->ranks.rank == 0;
    if (first && !communicator->alarmed) send_error(communicator, WS_MAIL_ALARM, last);
    if (!first) send_error(communicator, WS_MAIL_FAREWELL, last);
    for (int rounds = 0;
         communicator->farewells < (first ? communicator->ranks.count - 1 : 1) && !communicator->deaf;)
        if (!take_in(communicator)) rest(&rounds);
    if (first) send_error(communicator, WS_MAIL_FAREWELL, last);
    if (communicator->deaf) return;
    ws_mpi_cancel(communicator->mpi, &communicator->listening);
    ws_close_mpi(communicator->mpi);
}

void ws_close_communicator(ws_communicator *communicator, const ws_error *last) {
    if (!communicator) return;
    if (communicator->mpi && !ws_mpi_has_ended(communicator->mpi)) say_farewell(communicator, last);
    pthread_mutex_destroy(&communicator->trade.lock);
    pthread_cond_destroy(&communicator->trade.recall);
    for (held_letter *next; communicator->mailbox; communicator->mailbox = next) {
        next = communicator->mailbox->next;
        free(communicator->mailbox->letter.data);
        free(communicator->mailbox);
    }
    free(communicator);
}

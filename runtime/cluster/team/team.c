#include "runtime/cluster/team/team.h"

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

struct ws_team {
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

static void listen_for_letters(ws_team *team) {
    ws_mpi_receive(team->mpi, WS_ANY_RANK, ENVELOPE, &team->envelope, sizeof team->envelope,
                   &team->listening);
}

ws_team *ws_join_team(ws_error *error) {
    ws_team *team = calloc(1, sizeof *team);
    if (!(team ? ws_open_mpi(&team->mpi, &team->ranks, error) : ws_out_of_memory(error))) {
        free(team);
        return NULL;
    }
    team->end = &team->mailbox;
    pthread_mutex_init(&team->trade.lock, NULL);
    pthread_cond_init(&team->trade.recall, NULL);
    if (team->mpi) listen_for_letters(team);
    return team;
}

ws_ranks ws_ranks_of(const ws_team *team) {
    return team ? team->ranks : (ws_ranks){.count = 1, .local_count = 1};
}

static int piece_bytes(size_t bytes, size_t at) {
    return (int)(bytes - at < PIECE_BYTES ? bytes - at : PIECE_BYTES);
}

static void note_fault(ws_team *team, int from, const ws_error *error) {
    if (team->fault.status != WS_OK) return;
    if (error->status == WS_OK)
        (void)ws_fail(&team->fault, "rank %d left the job early; every rank must make the same calls", from);
    else if (from == 0)
        team->fault = *error;
    else
        ws_error_set(&team->fault, error->status, WS_NOWHERE, "rank %d: %s", from, error->message);
}

static bool is_deaf(ws_team *team) {
    ws_error fault;
    if (!team->deaf && !ws_mpi_is_well(team->mpi, &fault)) {
        team->deaf = true;
        if (team->fault.status == WS_OK) team->fault = fault;
    }
    return team->deaf;
}

static void receive_contents(ws_team *team, ws_letter letter) {
    listen_for_letters(team);
    for (size_t at = 0; at < letter.bytes; at += PIECE_BYTES) {
        ws_mpi_handle request;
        ws_mpi_receive(team->mpi, letter.from, CONTENTS, (char *)letter.data + at,
                       piece_bytes(letter.bytes, at), &request);
        for (int rounds = 0; !ws_mpi_is_done(team->mpi, &request);) rest(&rounds);
    }
}

/* Straight to its place, if the trade awaits it. */
static bool take_in_traded(ws_team *team) {
    trade *t = &team->trade;
    for (int k = 0; k < t->count; k++) {
        const ws_letter *in = &t->in[k], *come = &team->envelope;
        if (!t->awaited[k] || in->from != come->from || in->kind != come->kind || in->bytes != come->bytes)
            continue;
        receive_contents(team, *in);
        t->awaited[k] = false;
        return true;
    }
    return false;
}

/* Without room for the contents, the sender cannot be released: only ending the process ends the job. */
static bool take_in(ws_team *team) {
    if (!team->mpi || team->deaf || !ws_mpi_is_done(team->mpi, &team->listening) || is_deaf(team))
        return false;
    if (take_in_traded(team)) return !is_deaf(team);
    ws_letter letter = team->envelope;
    held_letter *held = malloc(sizeof *held);
    letter.data = calloc(letter.bytes + 1, 1);
    if (held && letter.data) {
        receive_contents(team, letter);
    } else {
        team->deaf = true;
        (void)ws_fail(&team->fault, "out of memory for a message of %.3g GB", (double)letter.bytes / 1e9);
    }
    bool whole = held && letter.data && !is_deaf(team);
    if (whole && letter.kind > WS_MAIL_FAREWELL) {
        *held = (held_letter){letter, NULL};
        *team->end = held;
        team->end = &held->next;
        return true;
    }
    team->farewells += whole && letter.kind == WS_MAIL_FAREWELL;
    if (whole) note_fault(team, letter.from, letter.data);
    free(letter.data);
    free(held);
    return whole;
}

static void post(ws_team *team, int to, ws_letter letter, dispatch *d) {
    d->count = d->done = 0;
    if (!team->deaf && letter.bytes > (size_t)MOST_PIECES * PIECE_BYTES) {
        team->deaf = true;
        (void)ws_fail(&team->fault, "a message of %.3g GB is too large; use more ranks",
                      (double)letter.bytes / 1e9);
    }
    if (team->deaf) return;
    d->envelope = letter;
    d->envelope.from = team->ranks.rank;
    ws_mpi_send(team->mpi, to, ENVELOPE, &d->envelope, sizeof d->envelope, &d->requests[d->count++]);
    for (size_t at = 0; at < letter.bytes; at += PIECE_BYTES)
        ws_mpi_send(team->mpi, to, CONTENTS, (char *)letter.data + at, piece_bytes(letter.bytes, at),
                    &d->requests[d->count++]);
}

static bool has_gone(ws_team *team, dispatch *d) {
    while (d->done < d->count && ws_mpi_is_done(team->mpi, &d->requests[d->done])) d->done++;
    return is_deaf(team) || d->done == d->count;
}

static void see_off(ws_team *team, dispatch *d) {
    for (int rounds = 0; !has_gone(team, d);)
        if (!take_in(team)) rest(&rounds);
}

void ws_send(ws_team *team, int to, ws_letter letter) {
    dispatch d;
    post(team, to, letter, &d);
    see_off(team, &d);
}

/* Rank 0 speaks for all. */
static void send_error(ws_team *team, int kind, const ws_error *error) {
    ws_error copy = *error;
    ws_letter letter = {.kind = kind, .bytes = sizeof copy, .data = &copy};
    if (team->ranks.rank) ws_send(team, 0, letter);
    for (int to = 1; !team->ranks.rank && to < team->ranks.count; to++) ws_send(team, to, letter);
}

void ws_raise_alarm(ws_team *team, const ws_error *error) {
    if (!team || !team->mpi || team->alarmed) return;
    bool own = team->fault.status == WS_OK;
    team->alarmed = true;
    if (own) team->fault = *error;
    if (own || team->ranks.rank == 0) send_error(team, WS_MAIL_ALARM, &team->fault);
}

static bool report_fault(ws_team *team, ws_error *error) {
    if (team->fault.status == WS_OK) return true;
    *error = team->fault;
    ws_raise_alarm(team, error);
    return false;
}

bool ws_team_is_well(ws_team *team, ws_error *error) {
    while (take_in(team)) {
    }
    return report_fault(team, error);
}

bool ws_take_letter(ws_team *team, int from, int kind, ws_letter *letter) {
    for (held_letter **link = &team->mailbox; *link; link = &(*link)->next) {
        held_letter *held = *link;
        if (held->letter.kind != kind || (from != WS_ANY_RANK && held->letter.from != from)) continue;
        *letter = held->letter;
        if (!(*link = held->next)) team->end = link;
        free(held);
        return true;
    }
    return false;
}

bool ws_receive(ws_team *team, int from, int kind, ws_letter *letter, ws_error *error) {
    for (int rounds = 0; !ws_take_letter(team, from, kind, letter);) {
        if (!report_fault(team, error)) return false;
        if (!take_in(team)) rest(&rounds);
    }
    return true;
}

bool ws_receive_sized(ws_team *team, int from, int kind, size_t bytes, ws_letter *letter, ws_error *error) {
    if (!ws_receive(team, from, kind, letter, error)) return false;
    if (letter->bytes == bytes) return true;
    free(letter->data);
    return report_fault(team, error) &&
           ws_fail(error,
                   "rank %d runs another simulation; give every rank the same script, options and files",
                   from);
}

bool ws_receive_into(ws_team *team, int from, int kind, void *data, size_t bytes, ws_error *error) {
    ws_letter letter;
    if (!ws_receive_sized(team, from, kind, bytes, &letter, error)) return false;
    if (bytes) memcpy(data, letter.data, bytes);
    free(letter.data);
    return true;
}

static bool has_letter(const ws_team *team, int from, int kind) {
    for (const held_letter *held = team->mailbox; held; held = held->next)
        if (held->letter.from == from && held->letter.kind == kind) return true;
    return false;
}

static bool is_trade_over(ws_team *team) {
    trade *t = &team->trade;
    bool over = true;
    while (take_in(team)) {
    }
    for (int k = 0; k < t->count; k++) over &= has_gone(team, &t->out[k]) && !t->awaited[k];
    return over;
}

/* MPI moves large messages only while it is being called. The pauses leave the cores to the stepping. */
static void *run_courier(void *context) {
    enum { PAUSE = 100000, SECOND = 1000000000 };
    ws_team *team = context;
    trade *t = &team->trade;
    pthread_mutex_lock(&t->lock);
    while (!t->recalled && !is_trade_over(team)) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        long later = now.tv_nsec + PAUSE;
        pthread_cond_timedwait(&t->recall, &t->lock,
                               &(struct timespec){now.tv_sec + later / SECOND, later % SECOND});
    }
    pthread_mutex_unlock(&t->lock);
    return NULL;
}

void ws_begin_trade(ws_team *team, const ws_traded *items, int count, bool in_background) {
    trade *t = &team->trade;
    for (int k = 0; k < count; k++) {
        const ws_traded *item = &items[k];
        t->in[k] =
            (ws_letter){.kind = item->in_kind, .from = item->rank, .bytes = item->bytes, .data = item->in};
        t->early[k] = has_letter(team, item->rank, item->in_kind); /* from a rank that is ahead */
        t->awaited[k] = !t->early[k];
        post(team, item->rank, (ws_letter){.kind = item->out_kind, .bytes = item->bytes, .data = item->out},
             &t->out[k]);
    }
    t->count = count;
    t->recalled = false;
    t->has_courier = in_background && ws_mpi_allows_threads(team->mpi) &&
                     !pthread_create(&t->courier, NULL, run_courier, team);
}

static void recall_courier(trade *t) {
    pthread_mutex_lock(&t->lock);
    t->recalled = true;
    pthread_cond_signal(&t->recall);
    pthread_mutex_unlock(&t->lock);
    pthread_join(t->courier, NULL);
}

bool ws_end_trade(ws_team *team, ws_error *error) {
    trade *t = &team->trade;
    if (t->has_courier) recall_courier(t);
    bool ok = true;
    for (int k = 0; k < t->count; k++) {
        const ws_letter *in = &t->in[k];
        for (int rounds = 0; ok && t->awaited[k] && !has_letter(team, in->from, in->kind);)
            if ((ok = report_fault(team, error)) && !take_in(team)) rest(&rounds);
        /* One of another size is still awaited, and is refused here. */
        if (ok && (t->early[k] || t->awaited[k]))
            ok = ws_receive_into(team, in->from, in->kind, in->data, in->bytes, error);
    }
    for (int k = 0; k < t->count; k++) see_off(team, &t->out[k]);
    t->count = 0;
    return ok && report_fault(team, error);
}

/* Rank 0 goes last, so that it can give its message before the launcher sees any rank fail. */
static void say_farewell(ws_team *team, const ws_error *last) {
    bool first = team->ranks.rank == 0;
    if (first && !team->alarmed) send_error(team, WS_MAIL_ALARM, last);
    if (!first) send_error(team, WS_MAIL_FAREWELL, last);
    for (int rounds = 0; team->farewells < (first ? team->ranks.count - 1 : 1) && !team->deaf;)
        if (!take_in(team)) rest(&rounds);
    if (first) send_error(team, WS_MAIL_FAREWELL, last);
    if (team->deaf) return;
    ws_mpi_cancel(team->mpi, &team->listening);
    ws_close_mpi(team->mpi);
}

void ws_leave_team(ws_team *team, const ws_error *last) {
    if (!team) return;
    if (team->mpi && !ws_mpi_has_ended(team->mpi)) say_farewell(team, last);
    pthread_mutex_destroy(&team->trade.lock);
    pthread_cond_destroy(&team->trade.recall);
    for (held_letter *next; team->mailbox; team->mailbox = next) {
        next = team->mailbox->next;
        free(team->mailbox->letter.data);
        free(team->mailbox);
    }
    free(team);
}

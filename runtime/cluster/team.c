#include "runtime/cluster/team.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* MPI counts bytes in an int, so contents go in pieces. */
enum { ENVELOPE, CONTENTS, PIECE_BYTES = 1 << 30, MOST_PIECES = 1024 };

typedef struct held_letter {
    ws_letter letter;
    struct held_letter *next;
} held_letter;

struct ws_team {
    ws_mpi *mpi;
    ws_ranks ranks;
    ws_letter envelope;
    ws_mpi_handle listening;
    held_letter *mailbox, **end;
    ws_error fault;
    bool alarmed; /* this rank has passed the fault on */
    bool deaf;    /* it had no room for a letter, and takes no more */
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
    team->listening = 0;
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

/* Without room for the contents, the sender cannot be released: only ending the process ends the job. */
static bool take_in(ws_team *team) {
    if (!team->mpi || team->deaf || !ws_mpi_is_done(team->mpi, &team->listening)) return false;
    ws_letter letter = team->envelope;
    held_letter *held = malloc(sizeof *held);
    letter.data = calloc(letter.bytes + 1, 1);
    if (!held || !letter.data) {
        free(held);
        free(letter.data);
        team->deaf = true;
        return ws_fail(&team->fault, "out of memory for a message of %.3g GB", (double)letter.bytes / 1e9);
    }
    listen_for_letters(team);
    for (size_t at = 0; at < letter.bytes; at += PIECE_BYTES) {
        ws_mpi_handle request = 0;
        ws_mpi_receive(team->mpi, letter.from, CONTENTS, (char *)letter.data + at,
                       piece_bytes(letter.bytes, at), &request);
        for (int rounds = 0; !ws_mpi_is_done(team->mpi, &request);) rest(&rounds);
    }
    if (letter.kind > WS_MAIL_FAREWELL) {
        *held = (held_letter){letter, NULL};
        *team->end = held;
        team->end = &held->next;
        return true;
    }
    team->farewells += letter.kind == WS_MAIL_FAREWELL;
    note_fault(team, letter.from, letter.data);
    free(letter.data);
    free(held);
    return true;
}

void ws_send(ws_team *team, int to, ws_letter letter) {
    ws_mpi_handle requests[1 + MOST_PIECES];
    int count = 1;
    if (team->deaf) return;
    letter.from = team->ranks.rank;
    requests[0] = 0;
    ws_mpi_send(team->mpi, to, ENVELOPE, &letter, sizeof letter, &requests[0]);
    for (size_t at = 0; at < letter.bytes && count <= MOST_PIECES; at += PIECE_BYTES) {
        requests[count] = 0;
        ws_mpi_send(team->mpi, to, CONTENTS, (char *)letter.data + at, piece_bytes(letter.bytes, at),
                    &requests[count++]);
    }
    for (int k = 0, rounds = 0; k < count; k++)
        while (!ws_mpi_is_done(team->mpi, &requests[k]) && !team->deaf)
            if (!take_in(team)) rest(&rounds);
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

static bool receive_sized(ws_team *team, int from, int kind, size_t bytes, ws_letter *letter,
                          ws_error *error) {
    if (!ws_receive(team, from, kind, letter, error)) return false;
    if (letter->bytes == bytes) return true;
    free(letter->data);
    return ws_fail(
        error, "rank %d runs another simulation; give every rank the same script, options and files", from);
}

bool ws_receive_into(ws_team *team, int from, int kind, void *data, size_t bytes, ws_error *error) {
    ws_letter letter;
    if (!receive_sized(team, from, kind, bytes, &letter, error)) return false;
    if (bytes) memcpy(data, letter.data, bytes);
    free(letter.data);
    return true;
}

bool ws_broadcast(ws_team *team, int from, void *data, size_t bytes, ws_error *error) {
    if (team->ranks.rank != from) return ws_receive_into(team, from, WS_MAIL_POOL, data, bytes, error);
    for (int to = 0; to < team->ranks.count; to++)
        if (to != from) ws_send(team, to, (ws_letter){.kind = WS_MAIL_POOL, .bytes = bytes, .data = data});
    return true;
}

bool ws_pool_bytes(ws_team *team, void *data, size_t bytes, ws_error *error) {
    if (team->ranks.rank) ws_send(team, 0, (ws_letter){.kind = WS_MAIL_POOL, .bytes = bytes, .data = data});
    for (int from = 1; !team->ranks.rank && from < team->ranks.count; from++) {
        ws_letter letter;
        if (!receive_sized(team, from, WS_MAIL_POOL, bytes, &letter, error)) return false;
        for (size_t k = 0; k < bytes; k++)
            ((unsigned char *)data)[k] |= ((const unsigned char *)letter.data)[k];
        free(letter.data);
    }
    return ws_broadcast(team, 0, data, bytes, error);
}

bool ws_agree(ws_team *team, ws_error *error) { return ws_pool_bytes(team, NULL, 0, error); }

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
    if (team->mpi) say_farewell(team, last);
    for (held_letter *next; team->mailbox; team->mailbox = next) {
        next = team->mailbox->next;
        free(team->mailbox->letter.data);
        free(team->mailbox);
    }
    free(team);
}

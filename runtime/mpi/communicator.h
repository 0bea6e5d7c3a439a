/* The ranks of a job, and the letters between them. A rank that waits takes in every letter, so sending
 * cannot deadlock; and a fault on any rank ends every wait, with that rank's message. */
#ifndef WS_TEAM_H
#define WS_TEAM_H

#include "runtime/mpi/library.h"

typedef struct ws_communicator ws_communicator;

/* Letters of one kind from one rank arrive in order. */
typedef enum {
    WS_MAIL_ALARM,
    WS_MAIL_FAREWELL,
    WS_MAIL_POOL,
    WS_MAIL_WARNING,
    WS_MAIL_WORK,
    WS_MAIL_PIECE,
    WS_MAIL_TURN,
    WS_MAIL_PLANES,
    WS_MAIL_TOTALS,
    WS_MAIL_HALO, /* and the next, for the other side */
} ws_mail;

typedef struct {
    int kind, from;
    int numbers[4];
    size_t bytes;
    void *data; /* the receiver frees it */
} ws_letter;

/* Outside a launcher, a communicator of one. NULL on a fault. */
ws_communicator *ws_open_communicator(ws_error *error);
/* Waits for the others. Any that still waits for this rank fails, with `last` if that holds a fault. */
void ws_close_communicator(ws_communicator *communicator, const ws_error *last);
/* Takes NULL, for a communicator of one. */
ws_ranks ws_ranks_of(const ws_communicator *communicator);

/* Tells the communicator of this rank's fault. The communicator then does no more work. */
void ws_raise_alarm(ws_communicator *communicator, const ws_error *error);
/* Takes in what has come, and is false if any rank has failed. */
bool ws_team_is_well(ws_communicator *communicator, ws_error *error);

void ws_send(ws_communicator *communicator, int to, ws_letter letter);
bool ws_receive(ws_communicator *communicator, int from, int kind, ws_letter *letter, ws_error *error);
/* The same for a letter whose size is known. */
bool ws_receive_sized(ws_communicator *communicator, int from, int kind, size_t bytes, ws_letter *letter,
                      ws_error *error);
bool ws_receive_into(ws_communicator *communicator, int from, int kind, void *data, size_t bytes,
                     ws_error *error);
/* Does not wait. */
bool ws_take_letter(ws_communicator *communicator, int from, int kind, ws_letter *letter);

/* Bytes for a rank, and room for as many from it. */
typedef struct {
    int rank, out_kind, in_kind;
    size_t bytes;
    void *out, *in;
} ws_traded;

enum { WS_MOST_TRADED = 2 };

/* Does not wait. Until the end, the communicator takes no other call; `in_background`, a thread drives it
 * meanwhile.
 */
void ws_begin_trade(ws_communicator *communicator, const ws_traded *items, int count, bool in_background);
bool ws_end_trade(ws_communicator *communicator, ws_error *error);

/* Every rank calls these together. */
bool ws_broadcast(ws_communicator *communicator, int from, void *data, size_t bytes, ws_error *error);
/* Each byte is 0 on all ranks but its owner, and is the owner's on all afterwards. */
bool ws_pool_bytes(ws_communicator *communicator, void *data, size_t bytes, ws_error *error);
/* True once every rank has come this far. */
bool ws_agree(ws_communicator *communicator, ws_error *error);
/* The same, but false on all with the error of the first that is not `ok`. The communicator can go on after
 * that. */
bool ws_agree_on_outcome(ws_communicator *communicator, bool ok, ws_error *error);
/* Rank 0 takes the bytes of each of the first `ranks` in turn, and never holds those of two others. */
typedef bool ws_taker(void *context, int rank, const void *data, size_t bytes, ws_error *error);
bool ws_gather_in_turn(ws_communicator *communicator, int ranks, const void *data, size_t bytes,
                       ws_taker *take, void *context, ws_error *error);

#endif

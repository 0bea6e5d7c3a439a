/* A gradient's shots, dealt out as ranks come free. Each shot's share goes to rank 0, which adds the shares
 * in the order of the shots, and so keeps those that come early. A rank waits only if there is no room for
 * that. */
#include "runtime/mpi/gradient.h"
#include "runtime/mpi/internal.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The gradients by the coefficients and by the initial fields, and last the additions at the sources. */
enum { MOST_PARTS = 2 + WS_MAX_FIELDS };

typedef struct {
    ws_message parts[MOST_PARTS];
} share;

typedef struct ws_tally {
    ws_communicator *communicator;
    ws_ranks ranks;
    int shots, dealt;
    ws_span hand;
    ws_array totals[MOST_PARTS]; /* the sweep's own, borrowed */
    int count;                   /* of those */
    ws_text additions;

    /* Rank 0's. */
    double *sums[MOST_PARTS];
    share **early;    /* by shot */
    ws_span *offered; /* by rank: the batch that it waits to hand in */
    int added, kept, room;
} tally;

int ws_batch_size(const ws_gradient *gradient, int shots) {
    int ranks = gradient->domain ? 1 : ws_ranks_of(gradient->communicator).count;
    return ws_min(gradient->budget.batch, (shots + ranks - 1) / ranks);
}

static bool open_sums(const ws_sweep *sweep, tally *t) {
    double bytes = 1, memory = sweep->gradient->options.memory;
    bool ok = (t->early = calloc((size_t)t->shots, sizeof(share *))) &&
              (t->offered = calloc((size_t)t->ranks.count, sizeof *t->offered));
    for (int k = 0; ok && k < t->count; k++) {
        bytes += (double)ws_array_bytes(&t->totals[k]);
        ok = (t->sums[k] = calloc(ws_array_count(&t->totals[k]) + 1, sizeof(double))) != NULL;
    }
    if (!(memory > 0)) memory = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE) / 2;
    t->room = memory / 4 < bytes * t->shots ? (int)(memory / 4 / bytes) : t->shots;
    return ok;
}

bool ws_open_tally(ws_sweep *sweep, int shots) {
    if (!sweep->gradient->communicator || sweep->gradient->domain) return true;
    const ws_plan *plan = sweep->plan;
    tally *t = sweep->tally = calloc(1, sizeof *t);
    if (!t) return ws_out_of_memory(sweep->error);
    t->ranks = ws_ranks_of(t->communicator = sweep->gradient->communicator);
    t->shots = shots;
    t->totals[t->count++] = (ws_array){
        .rank = 2,
        .shape = {(size_t)plan->formulas.coefficient_count, (size_t)ws_box_cells(&plan->descriptor)},
        .type = WS_FLOAT64,
        .data = sweep->totals->by_coefficient};
    for (int k = 0; k < sweep->loss->total_count; k++)
        if (sweep->loss->totals[k].data) t->totals[t->count++] = sweep->loss->totals[k];
    sweep->totals->additions = &t->additions;
    /* Every rank works out the first round for itself. */
    for (int rank = 0; rank < t->ranks.count; rank++) {
        ws_span hand = ws_next_hand(&t->dealt, shots, sweep->forward.capacity, t->ranks.count - rank);
        if (rank == t->ranks.rank) t->hand = hand;
    }
    return t->ranks.rank || open_sums(sweep, t) || ws_out_of_memory(sweep->error);
}

static void free_share(share *s) {
    for (int k = 0; s && k < MOST_PARTS; k++) free(s->parts[k].data);
    free(s);
}

static void add_share(const ws_sweep *sweep, const share *s) {
    tally *t = sweep->tally;
    for (int k = 0; k < t->count; k++) {
        const double *values = s->parts[k].data;
        for (size_t n = 0, count = ws_array_count(&t->totals[k]); n < count; n++) t->sums[k][n] += values[n];
    }
    const ws_addition *additions = s->parts[t->count].data;
    for (size_t n = 0; n < s->parts[t->count].bytes / sizeof *additions; n++)
        ((double *)sweep->totals->by_material[additions[n].material].data)[additions[n].node] +=
            additions[n].amount;
    t->added++;
}

static void add_early_shares(const ws_sweep *sweep) {
    tally *t = sweep->tally;
    for (share *s; t->added < t->shots && (s = t->early[t->added]); t->kept--) {
        t->early[t->added] = NULL;
        add_share(sweep, s);
        free_share(s);
    }
}

/* A place for a shot's share; NULL if memory ran out. */
static share *keep(tally *t, int shot) {
    t->kept++;
    return t->early[shot] = calloc(1, sizeof(share));
}

static bool has_room(const tally *t, ws_span hand) {
    return hand.first == t->added || t->kept + hand.count <= t->room;
}

/* Rank 0 stays with the rank until its batch is in, since it would not be back for a whole chunk of steps. */
static bool take_batch(ws_sweep *sweep, int from) {
    tally *t = sweep->tally;
    ws_span hand = t->offered[from];
    t->offered[from].count = 0;
    ws_send(t->communicator, from, (ws_message){.tag = WS_TAG_READY});
    for (int shot = hand.first; shot < hand.first + hand.count; shot++) {
        share *s = keep(t, shot);
        if (!s) return ws_out_of_memory(sweep->error);
        for (int k = 0; k <= t->count; k++) {
            ws_message message;
            if (!(k < t->count ? ws_receive_sized(t->communicator, from, WS_TAG_TOTALS,
                                                  ws_array_bytes(&t->totals[k]), &message, sweep->error)
                               : ws_receive(t->communicator, from, WS_TAG_TOTALS, &message, sweep->error)))
                return false;
            s->parts[k] = message;
        }
        add_early_shares(sweep);
    }
    sweep->done += sweep->total * hand.count / t->shots;
    hand = ws_next_hand(&t->dealt, t->shots, sweep->forward.capacity, t->ranks.count);
    ws_send(t->communicator, from, (ws_message){.tag = WS_TAG_WORK, .bytes = sizeof hand, .data = &hand});
    return true;
}

static void note_offer(tally *t, ws_message message) {
    t->offered[message.from] = (ws_span){message.numbers[0], message.numbers[1]};
    free(message.data);
}

/* Takes the batches on offer that there is room for, the earliest first. */
static bool take_offers(ws_sweep *sweep) {
    tally *t = sweep->tally;
    for (ws_message message; ws_try_receive(t->communicator, WS_ANY_RANK, WS_TAG_WORK, &message);)
        note_offer(t, message);
    for (;;) {
        int first = 0;
        for (int rank = 1; rank < t->ranks.count; rank++)
            if (t->offered[rank].count && (!first || t->offered[rank].first < t->offered[first].first))
                first = rank;
        if (!first || !has_room(t, t->offered[first])) return true;
        if (!take_batch(sweep, first)) return false;
    }
}

/* Until there is room for a batch. */
static bool serve(ws_sweep *sweep, ws_span hand) {
    tally *t = sweep->tally;
    for (ws_message message; take_offers(sweep); note_offer(t, message)) {
        if (has_room(t, hand)) return true;
        if (!ws_receive(t->communicator, WS_ANY_RANK, WS_TAG_WORK, &message, sweep->error)) return false;
    }
    return false;
}

bool ws_sweep_is_well(ws_sweep *sweep) {
    return (!sweep->gradient->communicator || ws_poll_ranks(sweep->gradient->communicator, sweep->error)) &&
           (!sweep->tally || sweep->tally->ranks.rank || take_offers(sweep));
}

static bool take_own(ws_sweep *sweep, const share *own, int shot) {
    tally *t = sweep->tally;
    if (shot == t->added) {
        add_share(sweep, own);
        add_early_shares(sweep);
        return true;
    }
    share *s = keep(t, shot);
    for (int k = 0; s && k <= t->count; k++) {
        size_t bytes = s->parts[k].bytes = own->parts[k].bytes;
        if (!(s->parts[k].data = malloc(bytes + 1))) return ws_out_of_memory(sweep->error);
        if (bytes) memcpy(s->parts[k].data, own->parts[k].data, bytes);
    }
    return s || ws_out_of_memory(sweep->error);
}

static bool await_turn(ws_sweep *sweep) {
    tally *t = sweep->tally;
    if (t->ranks.rank == 0) return serve(sweep, t->hand);
    ws_send(t->communicator, 0, (ws_message){.tag = WS_TAG_WORK, .numbers = {t->hand.first, t->hand.count}});
    return ws_receive_into(t->communicator, 0, WS_TAG_READY, NULL, 0, sweep->error);
}

bool ws_hand_in_shot(ws_sweep *sweep, int slot) {
    tally *t = sweep->tally;
    if (!t) return true;
    if (t->additions.failed) return ws_out_of_memory(sweep->error);
    if (slot == 0 && !await_turn(sweep)) return false;
    share own = {0};
    for (int k = 0; k < t->count; k++)
        own.parts[k] = (ws_message){
            .tag = WS_TAG_TOTALS, .bytes = ws_array_bytes(&t->totals[k]), .data = t->totals[k].data};
    own.parts[t->count] =
        (ws_message){.tag = WS_TAG_TOTALS, .bytes = t->additions.length, .data = t->additions.data};
    for (int k = 0; t->ranks.rank && k <= t->count; k++) ws_send(t->communicator, 0, own.parts[k]);
    bool ok = t->ranks.rank || take_own(sweep, &own, t->hand.first + slot);
    for (int k = 0; k < t->count; k++) memset(t->totals[k].data, 0, ws_array_bytes(&t->totals[k]));
    t->additions.length = 0;
    return ok;
}

bool ws_draw_batch(ws_sweep *sweep, int shots, ws_span *hand) {
    tally *t = sweep->tally;
    if (!t) {
        int done = hand->first + hand->count;
        *hand = (ws_span){done, ws_min(sweep->forward.capacity, shots - done)};
        return true;
    }
    if (hand->count && t->ranks.rank &&
        !ws_receive_into(t->communicator, 0, WS_TAG_WORK, &t->hand, sizeof t->hand, sweep->error))
        return false;
    if (hand->count && !t->ranks.rank) {
        if (!ws_sweep_is_well(sweep)) return false;
        t->hand = ws_next_hand(&t->dealt, shots, sweep->forward.capacity, t->ranks.count);
    }
    *hand = t->hand;
    return true;
}

static bool publish(ws_sweep *sweep) {
    tally *t = sweep->tally;
    /* There is room for this only when all are added. */
    bool ok = t->ranks.rank || serve(sweep, (ws_span){t->shots, t->room + 1});
    for (int k = 0; ok && k < t->count; k++) {
        if (t->sums[k]) memcpy(t->totals[k].data, t->sums[k], ws_array_bytes(&t->totals[k]));
        ok = ws_broadcast(t->communicator, 0, t->totals[k].data, ws_array_bytes(&t->totals[k]), sweep->error);
    }
    for (int m = 0; ok && m < sweep->plan->program->equations->material_count; m++) {
        const ws_array *values = &sweep->totals->by_material[m];
        ok = !values->data ||
             ws_broadcast(t->communicator, 0, values->data, ws_array_bytes(values), sweep->error);
    }
    return ok;
}

bool ws_close_tally(ws_sweep *sweep, bool ok) {
    tally *t = sweep->tally;
    if (!t) return ok;
    ok = ok && publish(sweep);
    sweep->totals->additions = NULL;
    for (int shot = 0; t->early && shot < t->shots; shot++) free_share(t->early[shot]);
    for (int k = 0; k < t->count; k++) free(t->sums[k]);
    ws_text_free(&t->additions);
    free(t->early);
    free(t->offered);
    free(t);
    return ok;
}

/* The final. The fastest few, the default and the stored winner are timed in turn, round after round, so that
 * the machine's drift hits all alike. A challenger wins only by more than the noise. */
#include "runtime/workbench/tune/tuner.h"

#include <stdlib.h>

enum { CHALLENGERS = 5, LAST_CHALLENGERS = 2, LEAST_ROUNDS = 3 };

static int faster_first(const void *left, const void *right) {
    const ws_candidate *a = left, *b = right;
    /* One timing may have been lucky, so those that were timed again come first. */
    bool a_is_finalist = a->status == WS_TIMED && a->rounds,
         b_is_finalist = b->status == WS_TIMED && b->rounds;
    if (a_is_finalist != b_is_finalist) return b_is_finalist - a_is_finalist;
    double own = a->status == WS_TIMED ? a->rate : 0, other = b->status == WS_TIMED ? b->rate : 0;
    return (own < other) - (own > other);
}

static bool check_bits(ws_tuning *t, ws_candidate *candidate) {
    ws_schedule plainest = ws_default_schedule(t->plan, t->gpu ? WS_SWEEP : WS_PLAIN);
    plainest.batch = candidate->schedule.batch;
    unsigned long long own = 0, expected = 0;
    int steps = candidate->schedule.steps + 1;
    if (!ws_checksum_schedule(&t->bench, &candidate->schedule, steps, &own, t->error) ||
        !ws_checksum_schedule(&t->bench, &plainest, steps, &expected, t->error))
        return false;
    candidate->checked = own == expected;
    if (candidate->checked) return true;
    char text[160];
    ws_format_schedule(&candidate->schedule, text, sizeof text);
    ws_warn(ws_observer_of_plan(t->plan), WS_NOWHERE,
            "%s changes the result, so it is rejected. That is a fault in Wavesmith or in the machine; "
            "please report it",
            text);
    candidate->status = WS_WRONG_BITS;
    return true;
}

/* The noise is the half width of a 98% interval, by Student's t on the logarithms of the rounds' ratios. */
ws_gain ws_gain_over(const ws_candidate *candidate, const ws_candidate *other) {
    int n = ws_min(candidate->rounds, other->rounds);
    if (n < 2) return (ws_gain){candidate->rate / other->rate - 1, NAN};
    double mean = 0, squares = 0, student = 2.33 + 9 / pow(n - 1, 1.25);
    for (int k = 0; k < n; k++) mean += log(candidate->rates[k] / other->rates[k]) / n;
    for (int k = 0; k < n; k++) squares += pow(log(candidate->rates[k] / other->rates[k]) - mean, 2);
    return (ws_gain){expm1(mean), exp(mean) * student * sqrt(squares / (n - 1) / n)};
}

static bool beats(const ws_candidate *candidate, const ws_candidate *other) {
    const double worth_having = 0.005;
    ws_gain gain = ws_gain_over(candidate, other);
    return gain.share > gain.noise && gain.share > worth_having;
}

static bool is_holder(const ws_candidate *c) { return c->is_default || c->is_stored; }

typedef struct {
    ws_candidate *list[CHALLENGERS + 2];
    int count, challengers;
} finalists;

static void time_round(ws_tuning *t, finalists *f, int round) {
    for (int n = 0; n < f->count; n++) {
        /* Each goes first in turn, since one run leaves the caches and the clock in its own state. */
        ws_candidate *c = f->list[(n + round) % f->count];
        double rate = c->status == WS_TIMED ? ws_time_candidate(t, c) : 0, sorted[WS_MOST_ROUNDS];
        if (!(rate > 0)) continue;
        c->rates[c->rounds++] = rate;
        memcpy(sorted, c->rates, sizeof sorted);
        c->rate = ws_summarise(sorted, c->rounds).median;
    }
}

static void drop_slowest_challenger(finalists *f) {
    int slowest = -1;
    for (int k = 0; k < f->count; k++)
        if (!is_holder(f->list[k]) && (slowest < 0 || f->list[k]->rate < f->list[slowest]->rate)) slowest = k;
    if (slowest < 0) return;
    f->list[slowest] = f->list[--f->count];
    f->challengers--;
}

/* It goes on while there is time. The first rounds are needed even if there is none. */
static bool run_final(ws_tuning *t, finalists *f) {
    double trial = t->candidates->seconds, end = t->start + t->budget - trial, round_seconds = 0;
    int most = (int)fmin(fmax((end - ws_now()) / (2 * LEAST_ROUNDS * trial) - 2, 1), CHALLENGERS);
    for (ws_candidate *c = t->candidates; c < t->candidates + t->count && c->status == WS_TIMED; c++) {
        if (!is_holder(c) && f->challengers == most) continue;
        f->challengers += !is_holder(c);
        f->list[f->count++] = c;
    }
    for (int round = 0;
         f->count > 1 && round < WS_MOST_ROUNDS && (round < LEAST_ROUNDS || ws_now() + round_seconds < end);
         round++) {
        double start = ws_now();
        if (!ws_keeps_tuning(t)) return false;
        if (round >= LEAST_ROUNDS && f->challengers > LAST_CHALLENGERS) drop_slowest_challenger(f);
        time_round(t, f, round);
        round_seconds = ws_now() - start;
    }
    return true;
}

/* The stored winner holds its place, or else the default does, until another clearly beats it. */
static ws_candidate *find_leader(const finalists *f) {
    ws_candidate *holder = NULL, *leader = NULL;
    for (int k = 0; k < f->count; k++)
        if (f->list[k]->status == WS_TIMED && (f->list[k]->is_stored || (f->list[k]->is_default && !holder)))
            holder = f->list[k];
    for (int k = 0; k < f->count; k++) {
        ws_candidate *c = f->list[k];
        if (c->status == WS_TIMED && c != holder && (!holder || beats(c, holder)) &&
            (!leader || ws_gain_over(c, leader).share > 0))
            leader = c;
    }
    return leader ? leader : holder;
}

bool ws_choose_winner(ws_tuning *t) {
    finalists f = {0};
    qsort(t->candidates, (size_t)t->count, sizeof *t->candidates, faster_first);
    if (!run_final(t, &f)) return false;
    ws_candidate *winner;
    do {
        if (!(winner = find_leader(&f)))
            return ws_runtime_error(t->error, "no schedule gave the plain one's result");
        if (!check_bits(t, winner)) return false;
    } while (!winner->checked);
    winner->is_winner = true;
    qsort(t->candidates, (size_t)t->count, sizeof *t->candidates, faster_first);
    return true;
}

static const ws_candidate *find_marked(const ws_tuning *t, size_t mark) {
    for (const ws_candidate *c = t->candidates; c < t->candidates + t->count; c++)
        if (c->status == WS_TIMED && *(const bool *)((const char *)c + mark)) return c;
    return NULL;
}

const ws_candidate *ws_winner_of(const ws_tuning *t) {
    return find_marked(t, offsetof(ws_candidate, is_winner));
}
const ws_candidate *ws_default_of(const ws_tuning *t) {
    return find_marked(t, offsetof(ws_candidate, is_default));
}
const ws_candidate *ws_stored_of(const ws_tuning *t) {
    return find_marked(t, offsetof(ws_candidate, is_stored));
}

/* A search as a ranked table, and its outcome in words. */
#include "runtime/workbench/tune/tuner.h"

enum { MOST_ROWS = 15 };

static ws_caption text_of(const ws_candidate *c) {
    ws_caption text;
    ws_format_schedule(&c->schedule, text.text, sizeof text.text);
    return text;
}

static void add_row(const ws_tuning *t, int rank, ws_text *table) {
    const ws_candidate *c = &t->candidates[rank];
    double share = t->bandwidth > 0 ? c->rate * ws_bytes_an_update(t, &c->schedule) / t->bandwidth : 0;
    ws_text_format(table, "%4d %9s %8d %9.0f%%", rank + 1, ws_digits(c->rate / 1e9, 3).text,
                   ws_max(c->rounds, 1), 100 * share);
    if (t->gpu) ws_text_format(table, " %10d %8d", c->cost.registers, c->cost.spilled_bytes);
    ws_text_format(table, "  %s%s%s%s\n", text_of(c).text, c->is_default ? "  (default)" : "",
                   c->is_stored ? "  (stored)" : "", c->is_winner ? "  (winner)  (bits checked)" : "");
}

static void add_gain(const ws_candidate *winner, const ws_candidate *other, const char *name, ws_text *text) {
    if (!other || other == winner) return;
    ws_gain gain = ws_gain_over(winner, other);
    ws_text_format(text, "It is %s%% %s than %s, give or take %s%%.\n",
                   ws_digits(100 * fabs(gain.share), 2).text, gain.share < 0 ? "slower" : "faster", name,
                   ws_digits(100 * gain.noise, 2).text);
}

static void add_outcome(const ws_tuning *t, ws_text *text) {
    const ws_candidate *winner = ws_winner_of(t), *stored = ws_stored_of(t), *nearest = NULL;
    ws_text_format(text, "\nThe winner is %s, at %s GPts/s.\n", text_of(winner).text,
                   ws_digits(winner->rate / 1e9, 3).text);
    for (const ws_candidate *c = t->candidates; c < t->candidates + t->count && !nearest; c++)
        if (c != winner && c->status == WS_TIMED && c->rounds) nearest = c;
    if (winner->is_stored || (winner->is_default && !stored)) {
        ws_text_format(text, "That is %s, which nothing beat by more than the noise",
                       !winner->is_stored   ? "the default"
                       : winner->is_default ? "the default and the stored winner"
                                            : "the stored winner");
        ws_gain gain = nearest ? ws_gain_over(nearest, winner) : (ws_gain){0};
        if (nearest)
            ws_text_format(text, ": the nearest was %s%% %s, give or take %s%%",
                           ws_digits(100 * fabs(gain.share), 2).text, gain.share < 0 ? "slower" : "faster",
                           ws_digits(100 * gain.noise, 2).text);
        ws_text_add(text, ".\n");
    }
    add_gain(winner, ws_default_of(t), "the default", text);
    if (stored && !stored->is_default) add_gain(winner, stored, "the stored winner that it replaces", text);
    if (t->kept_in.text[0])
        ws_text_format(text, "It is kept in %s, and later runs of this shape use it.\n", t->kept_in.text);
}

void ws_tabulate_search(const ws_tuning *t, ws_text *table) {
    int counts[WS_WRONG_BITS + 1] = {0};
    ws_text_format(
        table,
        "%s, %s; copies %.0f GB/s, read plus written\n\nrank    GPts/s  timings  bandwidth%s  schedule\n",
        t->report->device, t->report->backend, t->bandwidth / 1e9, t->gpu ? "  registers  spilled" : "");
    for (int k = 0; k < t->count; k++) {
        const ws_candidate *c = &t->candidates[k];
        counts[c->status]++;
        if (c->status == WS_TIMED && (k < MOST_ROWS || c->is_listed)) add_row(t, k, table);
    }
    ws_text_format(
        table,
        "\nTimed %d in %s. Pruned %d by the cost model and %d by spills; %d could not run, and %d were "
        "left for lack of time.\n",
        counts[WS_TIMED], ws_seconds_text(ws_now() - t->start).text, counts[WS_PRUNED], counts[WS_SPILLS],
        counts[WS_FAULTY] + counts[WS_WRONG_BITS], counts[WS_WAITING]);
    ws_text_add(
        table,
        "The finalists come first, with the median of their timings; a single timing may have been lucky.\n"
        "Bandwidth is the share of the copy rate that the schedule's least traffic would take.\n");
    add_outcome(t, table);
}

/* Shots dealt out as ranks come free. Rank 0 runs shots too, and between its steps it deals and writes. */
#include "runtime/mpi/internal.h"

#include <stdlib.h>

/* A message's first number. The others are the shot, the quantity and the time. */
typedef enum { TRACES, SNAPSHOT, FINAL, SAVE, LOAD, DONE, MORE } subject;

typedef struct {
    ws_plan *plan;
    ws_communicator *communicator;
    ws_ranks ranks;
    const ws_order *order;
    ws_observer observer; /* the plan's own */
    ws_span hand;         /* of the order's shots */
    ws_error fault;       /* one that came while stepping */

    /* Rank 0's. */
    const ws_sink *sink;
    bool *done; /* by shot */
    int dealt, finished, delivered, working;
} dealer;

ws_span ws_next_hand(int *dealt, int shots, int batch, int rivals) {
    ws_span hand = {*dealt, ws_min(ws_max(batch, 1), (shots - *dealt + rivals - 1) / rivals)};
    *dealt += hand.count;
    return hand;
}

static ws_span next_hand(dealer *d, int batch, int rivals) {
    return ws_next_hand(&d->dealt, d->order->count, batch, rivals);
}

static bool finish_shot(dealer *d, int shot, ws_error *error) {
    d->done[shot] = true;
    d->finished++;
    for (; d->delivered < d->order->count && d->done[d->order->shots[d->delivered]]; d->delivered++)
        if (d->sink->shot_done && !d->sink->shot_done(d->sink->context, d->order->shots[d->delivered], error))
            return false;
    return true;
}

static bool send_state(const dealer *d, int to, int shot, ws_error *error) {
    ws_message reply = {.tag = WS_TAG_WORK};
    if (!d->sink->load_state(d->sink->context, shot, &reply.data, &reply.bytes, error)) return false;
    ws_send(d->communicator, to, reply);
    free(reply.data);
    return true;
}

static bool answer(dealer *d, const ws_message *message, ws_error *error) {
    const ws_sink *sink = d->sink;
    const ws_job *job = &d->plan->job;
    int shot = message->numbers[1], which = message->numbers[2];
    subject about = (subject)message->numbers[0];
    ws_array values = ws_grid_array(job, about == FINAL ? job->grid_size : job->view_size,
                                    d->plan->descriptor.type, message->data);
    if (about == TRACES) {
        values.rank = 2;
        values.shape[0] = (size_t)d->plan->problem->shots[shot].receiver_count;
        values.shape[1] = (size_t)d->plan->report.samples;
    }
    if (about <= FINAL && ws_array_bytes(&values) != message->bytes)
        return ws_runtime_error(error, "rank %d's results for shot %d have another shape than rank 0's",
                                message->from, shot);
    switch (about) {
    case TRACES: return sink->traces(sink->context, shot, which, &values, error);
    case SNAPSHOT: return sink->snapshot(sink->context, shot, which, message->numbers[3], &values, error);
    case FINAL: return sink->final(sink->context, shot, which, &values, error);
    case SAVE: return sink->save_state(sink->context, shot, message->data, message->bytes, error);
    case LOAD: return send_state(d, message->from, shot, error);
    case DONE: return finish_shot(d, shot, error);
    default: break;
    }
    ws_span hand = next_hand(d, which, d->ranks.count);
    d->working -= hand.count == 0;
    ws_send(d->communicator, message->from,
            (ws_message){.tag = WS_TAG_WORK, .bytes = sizeof hand, .data = &hand});
    return true;
}

/* With `to_the_end`, until every rank has been told that no shot is left. A rank at the end of its hand has
 * several messages to send, and is heard out, since each would otherwise wait for a chunk of rank 0's steps.
 */
static bool serve(dealer *d, bool to_the_end, ws_error *error) {
    for (int speaker = WS_ANY_RANK; d->working;) {
        ws_message message;
        if (!ws_poll_ranks(d->communicator, error)) return false;
        if (!ws_try_receive(d->communicator, speaker, WS_TAG_WORK, &message)) {
            if (!to_the_end && speaker == WS_ANY_RANK) break;
            if (!ws_receive(d->communicator, speaker, WS_TAG_WORK, &message, error)) return false;
        }
        bool ends_hand = message.numbers[0] == TRACES || message.numbers[0] == DONE;
        speaker =
            ends_hand && !to_the_end && !d->order->loads && !d->plan->aperture ? message.from : WS_ANY_RANK;
        bool ok = answer(d, &message, error);
        free(message.data);
        if (!ok) return false;
    }
    return true;
}

static bool on_progress(void *context, double done, double total) {
    dealer *d = context;
    if (!ws_poll_ranks(d->communicator, &d->fault) || !serve(d, false, &d->fault)) return false;
    double shot = total / d->hand.count, share = d->finished * shot + done, all = d->order->count * shot;
    return !d->observer.progress || d->observer.progress(d->observer.context, share < all ? share : all, all);
}

static void on_warning(void *context, const char *message) {
    const ws_observer *observer = &((dealer *)context)->observer;
    if (observer->warning) observer->warning(observer->context, message);
}

static bool is_in_hand(void *context, int shot) {
    const dealer *d = context;
    const int *shots = d->order->shots + d->hand.first;
    for (int k = 0; k < d->hand.count; k++)
        if (shots[k] == shot) return true;
    return false;
}

static bool report(dealer *d, ws_message message, ws_error *error) {
    message.tag = WS_TAG_WORK;
    if (d->ranks.rank == 0) return answer(d, &message, error);
    ws_send(d->communicator, 0, message);
    return true;
}

static bool on_traces(void *d, int shot, int which, const ws_array *values, ws_error *error) {
    return report(d, (ws_message){0, 0, {TRACES, shot, which}, ws_array_bytes(values), values->data}, error);
}

static bool on_snapshot(void *d, int shot, int which, int time, const ws_array *values, ws_error *error) {
    return report(d, (ws_message){0, 0, {SNAPSHOT, shot, which, time}, ws_array_bytes(values), values->data},
                  error);
}

static bool on_final(void *d, int shot, int which, const ws_array *values, ws_error *error) {
    return report(d, (ws_message){0, 0, {FINAL, shot, which}, ws_array_bytes(values), values->data}, error);
}

static bool on_save(void *d, int shot, const void *bytes, size_t count, ws_error *error) {
    return report(d, (ws_message){0, 0, {SAVE, shot}, count, (void *)bytes}, error);
}

static bool on_done(void *d, int shot, ws_error *error) {
    return report(d, (ws_message){.numbers = {DONE, shot}}, error);
}

static bool on_load(void *context, int shot, void **bytes, size_t *count, ws_error *error) {
    dealer *d = context;
    if (d->ranks.rank == 0) return d->sink->load_state(d->sink->context, shot, bytes, count, error);
    ws_message reply;
    if (!report(d, (ws_message){.numbers = {LOAD, shot}}, error) ||
        !ws_receive(d->communicator, 0, WS_TAG_WORK, &reply, error))
        return false;
    *bytes = reply.data;
    *count = reply.bytes;
    return true;
}

static bool draw(dealer *d, int batch, ws_error *error) {
    if (d->ranks.rank)
        return report(d, (ws_message){.numbers = {MORE, 0, batch}}, error) &&
               ws_receive_into(d->communicator, 0, WS_TAG_WORK, &d->hand, sizeof d->hand, error);
    if (!serve(d, false, error)) return false;
    d->hand = next_hand(d, batch, d->ranks.count);
    return true;
}

static bool play(dealer *d, ws_error *error) {
    const ws_order *order = d->order;
    ws_sink sink = {.wants_shot = is_in_hand,
                    .traces = order->traces ? on_traces : NULL,
                    .snapshot = order->snapshots ? on_snapshot : NULL,
                    .final = order->finals ? on_final : NULL,
                    .save_state = order->saves ? on_save : NULL,
                    .load_state = order->loads ? on_load : NULL,
                    .shot_done = on_done,
                    .context = d};
    /* Every rank works out the first round for itself, so that none waits for rank 0 to start. */
    int own_batch = d->plan->schedule.batch, batch = own_batch;
    if (!ws_broadcast(d->communicator, 0, &batch, sizeof batch, error)) return false;
    for (int rank = 0; rank < d->ranks.count; rank++) {
        ws_span hand = next_hand(d, batch, d->ranks.count - rank);
        if (rank == d->ranks.rank) d->hand = hand;
    }
    do {
        if (d->hand.count && !ws_plan_run(d->plan, &sink, error)) return false;
        if (!draw(d, own_batch, error)) return false;
    } while (d->hand.count);
    return serve(d, true, error);
}

bool ws_deal_shots(ws_plan *plan, ws_communicator *communicator, const ws_order *order, const ws_sink *sink,
                   ws_error *error) {
    dealer d = {.plan = plan,
                .communicator = communicator,
                .ranks = ws_ranks_of(communicator),
                .order = order,
                .sink = sink,
                .observer = plan->settings.observer};
    d.working = d.ranks.rank ? 0 : d.ranks.count - 1;
    if (!(d.done = calloc((size_t)plan->problem->shot_count, sizeof *d.done))) return ws_out_of_memory(error);
    plan->settings.observer = (ws_observer){.warning = on_warning, .progress = on_progress, .context = &d};
    double start = ws_now();
    bool ok = play(&d, error);
    plan->report.seconds.stepping = ws_now() - start;
    plan->settings.observer = d.observer;
    if (d.fault.status != WS_OK) *error = d.fault;
    free(d.done);
    return ok;
}

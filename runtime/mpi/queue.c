/* Batches of shots, given out as ranks come free. Rank 0 runs shots too, and between its steps it answers the
 * others. It adds their sums in the order of the shots, and so keeps those that come early; a rank waits only
 * if there is no room for that. */
#include "runtime/mpi/split.h"
#include "runtime/system/machine.h"

#include <stdlib.h>
#include <string.h>

/* A message's first number. The second is a shot, counted among the wanted ones for OFFER and SUMS. */
typedef enum { RESULT, LOAD, DONE, OFFER, SUMS, MORE } subject;

/* The values follow in a message of their own. */
typedef struct {
    ws_result_id id;
    ws_array shape;
} result_header;

typedef struct {
    ws_communicator *communicator;
    ws_ranks ranks;
    const ws_shot_work *work;
    int *shots, count; /* the wanted ones */
    ws_span batch;     /* this rank's, of those */
    int summed;        /* of the batch */
    ws_error fault;    /* one that came while stepping */

    /* Rank 0's. */
    int given, finished, working;
    bool *done; /* by shot */
    int delivered;
    ws_array total;
    double **early;  /* the sums of each wanted shot that came before its turn */
    ws_span *offers; /* by rank: the batch that it waits to send */
    int added, kept, room;
} queue;

/* Smaller towards the end, so that the ranks finish together. */
static ws_span next_batch(queue *q, int most, int ranks) {
    ws_span batch = {q->given, ws_min(ws_max(most, 1), (q->count - q->given + ranks - 1) / ranks)};
    q->given += batch.count;
    return batch;
}

static bool finish_shot(queue *q, int shot, ws_error *error) {
    const ws_sink *sink = &q->work->sink;
    q->done[shot] = true;
    q->finished++;
    for (; q->delivered < q->count && q->done[q->shots[q->delivered]]; q->delivered++)
        if (sink->shot_done && !sink->shot_done(sink->context, q->shots[q->delivered], error)) return false;
    return true;
}

/* Takes the sums over. */
static void add_in_order(queue *q, int number, double *sums) {
    q->early[number] = sums;
    q->finished++;
    for (q->kept++; q->added < q->count && q->early[q->added]; q->kept--) {
        for (size_t k = 0; k < q->total.shape[0]; k++) ((double *)q->total.data)[k] += q->early[q->added][k];
        free(q->early[q->added]);
        q->early[q->added++] = NULL;
    }
}

static bool receive_result(const queue *q, const ws_message *first, ws_error *error) {
    result_header header = *(const result_header *)first->data;
    ws_message values;
    if (!ws_receive_sized(q->communicator, first->from, WS_TAG_WORK, ws_array_bytes(&header.shape), &values,
                          error))
        return false;
    header.shape.data = values.data;
    bool ok = q->work->sink.take(q->work->sink.context, header.id, &header.shape, error);
    free(values.data);
    return ok;
}

static bool answer(queue *q, ws_message *message, ws_error *error) {
    const ws_sink *sink = &q->work->sink;
    ws_message reply = {.tag = WS_TAG_WORK};
    int shot = message->numbers[1];
    switch ((subject)message->numbers[0]) {
    case RESULT: return receive_result(q, message, error);
    case DONE: return finish_shot(q, shot, error);
    case OFFER: q->offers[message->from] = (ws_span){shot, message->numbers[2]}; return true;
    case SUMS:
        if (message->bytes != ws_array_bytes(&q->total))
            return ws_runtime_error(error, "rank %d's gradient has another shape than rank 0's",
                                    message->from);
        add_in_order(q, shot, message->data ? message->data : malloc(1));
        message->data = NULL;
        return true;
    case LOAD:
        if (!sink->load_state(sink->context, shot, &reply.data, &reply.bytes, error)) return false;
        ws_send(q->communicator, message->from, reply);
        free(reply.data);
        return true;
    default: break;
    }
    ws_span batch = next_batch(q, message->numbers[2], q->ranks.count);
    q->working -= batch.count == 0;
    ws_send(q->communicator, message->from,
            (ws_message){.tag = WS_TAG_WORK, .bytes = sizeof batch, .data = &batch});
    return true;
}

static bool has_room(const queue *q, ws_span batch) {
    return batch.first == q->added || q->kept + batch.count <= q->room;
}

/* Gives the rank that is to send its sums now: that with the earliest batch, if there is room for it. */
static int accept_offer(queue *q) {
    int first = 0;
    for (int rank = 1; q->offers && rank < q->ranks.count; rank++)
        if (q->offers[rank].count && (!first || q->offers[rank].first < q->offers[first].first)) first = rank;
    if (!first || !has_room(q, q->offers[first])) return WS_ANY_RANK;
    q->offers[first].count = 0;
    ws_send(q->communicator, first, (ws_message){.tag = WS_TAG_READY});
    return first;
}

typedef enum { NO_WAIT, UNTIL_ROOM, UNTIL_END } patience;

/* A rank at the end of its batch has several messages to send. Rank 0 stays with it, since each would
 * otherwise wait for a chunk of rank 0's steps. */
static bool serve(queue *q, patience waits, ws_error *error) {
    for (int sender = WS_ANY_RANK; ws_poll_ranks(q->communicator, error);) {
        ws_message message;
        if (!q->working) return true;
        if (sender == WS_ANY_RANK) sender = accept_offer(q);
        if (!ws_try_receive(q->communicator, sender, WS_TAG_WORK, &message)) {
            if (sender == WS_ANY_RANK && (waits == NO_WAIT || (waits == UNTIL_ROOM && has_room(q, q->batch))))
                return true;
            if (!ws_receive(q->communicator, sender, WS_TAG_WORK, &message, error)) return false;
        }
        subject about = (subject)message.numbers[0];
        bool ends_batch = about == SUMS || about == DONE ||
                          (about == RESULT && ((result_header *)message.data)->id.kind == WS_RESULT_TRACES);
        sender = ends_batch ? message.from : WS_ANY_RANK;
        bool ok = answer(q, &message, error);
        free(message.data);
        if (!ok) return false;
    }
    return false;
}

static void send_work(const queue *q, ws_message message) {
    message.tag = WS_TAG_WORK;
    ws_send(q->communicator, 0, message);
}

static bool is_in_batch(void *context, int shot) {
    const queue *q = context;
    return q->work->wanted[shot] && shot >= q->shots[q->batch.first] &&
           shot <= q->shots[q->batch.first + q->batch.count - 1];
}

static bool take(void *context, ws_result_id id, const ws_array *values, ws_error *error) {
    const queue *q = context;
    if (q->ranks.rank == 0) return q->work->sink.take(q->work->sink.context, id, values, error);
    result_header header;
    memset(&header, 0, sizeof header);
    header.id = id;
    header.shape = (ws_array){values->rank, .type = values->type};
    memcpy(header.shape.shape, values->shape, sizeof values->shape);
    send_work(q, (ws_message){.numbers = {RESULT}, .bytes = sizeof header, .data = &header});
    send_work(q, (ws_message){.bytes = ws_array_bytes(values), .data = values->data});
    return true;
}

static bool load_state(void *context, int shot, void **bytes, size_t *count, ws_error *error) {
    const queue *q = context;
    if (q->ranks.rank == 0) return q->work->sink.load_state(q->work->sink.context, shot, bytes, count, error);
    ws_message reply;
    send_work(q, (ws_message){.numbers = {LOAD, shot}});
    if (!ws_receive(q->communicator, 0, WS_TAG_WORK, &reply, error)) return false;
    *bytes = reply.data;
    *count = reply.bytes;
    return true;
}

static bool shot_done(void *context, int shot, ws_error *error) {
    queue *q = context;
    if (q->ranks.rank == 0) return finish_shot(q, shot, error);
    send_work(q, (ws_message){.numbers = {DONE, shot}});
    return true;
}

static bool report_progress(void *context, double done, double total) {
    queue *q = context;
    double shot = total / q->batch.count, all = q->count * shot;
    return serve(q, NO_WAIT, &q->fault) &&
           ws_tell_progress(&q->work->sink, q->work->observer,
                            q->finished * shot + done < all ? q->finished * shot + done : all, all);
}

static bool await_turn(queue *q, ws_error *error) {
    if (q->ranks.rank == 0) return serve(q, UNTIL_ROOM, error);
    send_work(q, (ws_message){.numbers = {OFFER, q->batch.first, q->batch.count}});
    return ws_receive_into(q->communicator, 0, WS_TAG_READY, NULL, 0, error);
}

/* The sums hold one shot, and are empty again afterwards. */
static bool send_sums(void *context, ws_error *error) {
    queue *q = context;
    const ws_array *sums = &q->work->sums->sums;
    int number = q->batch.first + q->summed++;
    ws_array own = {0};
    bool ok = (number > q->batch.first || await_turn(q, error)) &&
              ws_array_create(&own, 1, sums->shape, WS_FLOAT64, error) && ws_array_copy(&own, sums, error);
    if (sums->device)
        sums->device->zero(sums->device, sums->data, ws_array_bytes(sums));
    else
        memset(sums->data, 0, ws_array_bytes(sums));
    if (ok && q->ranks.rank)
        send_work(q,
                  (ws_message){.numbers = {SUMS, number}, .bytes = ws_array_bytes(&own), .data = own.data});
    if (ok && !q->ranks.rank)
        add_in_order(q, number, own.data);
    else
        ws_array_free(&own);
    return ok;
}

static bool open_sums(queue *q, ws_error *error) {
    ws_partial_sums *sums = q->work->sums;
    double bytes = (double)ws_array_bytes(&sums->sums) + 1,
           memory = q->work->memory > 0 ? q->work->memory : ws_memory_limit() / 2;
    sums->after_shot = send_sums;
    sums->context = q;
    if (q->ranks.rank) return true;
    q->room = memory / 4 < bytes * q->count ? (int)(memory / 4 / bytes) : q->count;
    return ws_array_create(&q->total, 1, sums->sums.shape, WS_FLOAT64, error);
}

/* Gives every rank the sums of all shots. */
static bool share_sums(queue *q, ws_error *error) {
    ws_partial_sums *sums = q->work->sums;
    bool ok = (q->total.data || ws_array_create(&q->total, 1, sums->sums.shape, WS_FLOAT64, error)) &&
              ws_broadcast(q->communicator, 0, q->total.data, ws_array_bytes(&q->total), error) &&
              ws_array_copy(&sums->sums, &q->total, error);
    for (const ws_array *own = sums->by_shot; ok && own < sums->by_shot + 2; own++) {
        if (!own->data) continue;
        ws_array all = ws_array_borrow(own);
        ok = ws_array_move(&all, NULL, error) &&
             ws_allreduce_or(q->communicator, all.data, ws_array_bytes(&all), error) &&
             (all.data == own->data || ws_array_copy(own, &all, error));
        ws_array_free(&all);
    }
    return ok;
}

static bool ask_for_batch(queue *q, ws_error *error) {
    q->summed = 0;
    if (q->ranks.rank) {
        send_work(q, (ws_message){.numbers = {MORE, 0, q->work->batch}});
        return ws_receive_into(q->communicator, 0, WS_TAG_WORK, &q->batch, sizeof q->batch, error);
    }
    if (!serve(q, NO_WAIT, error)) return false;
    q->batch = next_batch(q, q->work->batch, q->ranks.count);
    return true;
}

static bool run_batches(queue *q, ws_error *error) {
    const ws_shot_work *work = q->work;
    ws_sink sink = {work->sink.kinds,
                    .loads_states = work->sink.loads_states,
                    .wants_shot = is_in_batch,
                    .take = take,
                    .load_state = load_state,
                    .shot_done = work->sums ? NULL : shot_done,
                    .progress = report_progress,
                    .context = q};
    /* Every rank works out the first round for itself, so that none waits for rank 0 to start. */
    double least = -work->batch;
    if (!ws_allreduce_max(q->communicator, q->ranks.count, &least, 1, error)) return false;
    for (int rank = 0; rank < q->ranks.count; rank++) {
        ws_span batch = next_batch(q, (int)-least, q->ranks.count - rank);
        if (rank == q->ranks.rank) q->batch = batch;
    }
    do {
        if ((q->batch.count && !work->run(work->context, &sink, error)) || !ask_for_batch(q, error))
            return false;
    } while (q->batch.count);
    return serve(q, UNTIL_END, error);
}

bool ws_share_shots(ws_communicator *communicator, const ws_shot_work *work, ws_error *error) {
    queue q = {communicator,
               ws_ranks_of(communicator),
               work,
               .shots = calloc((size_t)work->shot_count, sizeof(int)),
               .done = calloc((size_t)work->shot_count, sizeof(bool)),
               .early = calloc((size_t)work->shot_count + 1, sizeof *q.early)};
    q.offers = calloc((size_t)q.ranks.count, sizeof *q.offers);
    q.working = q.ranks.rank ? 0 : q.ranks.count - 1;
    for (int shot = 0; q.shots && shot < work->shot_count; shot++)
        if (work->wanted[shot]) q.shots[q.count++] = shot;
    bool ok = ((q.shots && q.done && q.early && q.offers) || ws_out_of_memory(error)) &&
              (!work->sums || open_sums(&q, error)) && run_batches(&q, error) &&
              (!work->sums || share_sums(&q, error));
    if (q.fault.status != WS_OK) *error = q.fault;
    if (work->sums) work->sums->after_shot = NULL;
    for (int k = 0; q.early && k < q.count; k++) free(q.early[k]);
    ws_array_free(&q.total);
    free(q.early);
    free(q.offers);
    free(q.done);
    free(q.shots);
    return ok;
}

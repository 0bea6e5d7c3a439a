/* Collectives built on ws_send and ws_receive, so that an abort ends them too. */
#include "runtime/mpi/communicator.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool ws_broadcast(ws_communicator *communicator, int from, void *data, size_t bytes, ws_error *error) {
    if (ws_ranks_of(communicator).rank != from)
        return ws_receive_into(communicator, from, WS_TAG_COLLECTIVE, data, bytes, error);
    for (int to = 0; to < ws_ranks_of(communicator).count; to++)
        if (to != from)
            ws_send(communicator, to, (ws_message){.tag = WS_TAG_COLLECTIVE, .bytes = bytes, .data = data});
    return true;
}

bool ws_allreduce_or(ws_communicator *communicator, void *data, size_t bytes, ws_error *error) {
    if (ws_ranks_of(communicator).rank)
        ws_send(communicator, 0, (ws_message){.tag = WS_TAG_COLLECTIVE, .bytes = bytes, .data = data});
    for (int from = 1; !ws_ranks_of(communicator).rank && from < ws_ranks_of(communicator).count; from++) {
        ws_message message;
        if (!ws_receive_sized(communicator, from, WS_TAG_COLLECTIVE, bytes, &message, error)) return false;
        for (size_t k = 0; k < bytes; k++)
            ((unsigned char *)data)[k] |= ((const unsigned char *)message.data)[k];
        free(message.data);
    }
    return ws_broadcast(communicator, 0, data, bytes, error);
}

bool ws_allreduce_max(ws_communicator *communicator, int ranks, double *values, int count, ws_error *error) {
    ws_message own = {.tag = WS_TAG_COLLECTIVE, .bytes = (size_t)count * sizeof *values, .data = values},
               other;
    if (ws_ranks_of(communicator).rank) {
        ws_send(communicator, 0, own);
        return ws_receive_into(communicator, 0, WS_TAG_COLLECTIVE, values, own.bytes, error);
    }
    for (int from = 1; from < ranks; from++) {
        if (!ws_receive_sized(communicator, from, WS_TAG_COLLECTIVE, own.bytes, &other, error)) return false;
        const double *given = other.data;
        for (int k = 0; k < count; k++)
            if (given[k] > values[k] || isnan(given[k])) values[k] = given[k];
        free(other.data);
    }
    for (int to = 1; to < ranks; to++) ws_send(communicator, to, own);
    return true;
}

bool ws_barrier(ws_communicator *communicator, ws_error *error) {
    return ws_allreduce_or(communicator, NULL, 0, error);
}

bool ws_allreduce_ok(ws_communicator *communicator, bool ok, ws_error *error) {
    ws_ranks ranks = ws_ranks_of(communicator);
    bool *failed = calloc((size_t)ranks.count, sizeof *failed);
    if (!failed) return ws_out_of_memory(error);
    failed[ranks.rank] = !ok;
    bool reduced = ws_allreduce_or(communicator, failed, (size_t)ranks.count * sizeof *failed, error);
    int first = 0;
    while (first < ranks.count && !failed[first]) first++;
    free(failed);
    if (!reduced || first == ranks.count) return reduced;
    ws_error fault;
    memset(&fault, 0, sizeof fault);
    if (first == ranks.rank && first)
        ws_error_set(&fault, error->status, WS_NOWHERE, "rank %d: %s", first, error->message);
    if (first == ranks.rank && !first) fault = *error;
    if (ws_allreduce_or(communicator, &fault, sizeof fault, error)) *error = fault;
    return false;
}

bool ws_gather(ws_communicator *communicator, int ranks, const void *data, size_t bytes,
               ws_gather_callback *take, void *context, ws_error *error) {
    if (ws_ranks_of(communicator).rank) {
        if (!ws_receive_into(communicator, 0, WS_TAG_READY, NULL, 0, error)) return false;
        ws_send(communicator, 0, (ws_message){.tag = WS_TAG_GATHER, .bytes = bytes, .data = (void *)data});
        return true;
    }
    bool ok = take(context, 0, data, bytes, error);
    for (int from = 1; ok && from < ranks; from++) {
        ws_message message;
        ws_send(communicator, from, (ws_message){.tag = WS_TAG_READY});
        if (!ws_receive(communicator, from, WS_TAG_GATHER, &message, error)) return false;
        ok = take(context, from, message.data, message.bytes, error);
        free(message.data);
    }
    return ok;
}

/* A shot's full state as bytes: a header, each carried array as a dense box, and the series so far. It does
 * not depend on the back end or the schedule. */
#include "codegen/support/hash.h"
#include "runtime/exec/job.h"

#include <stdlib.h>

enum { STATE_VERSION = 1 };

typedef struct {
    char magic[16];
    uint32_t version, step;
    uint64_t shape; /* a hash of the arrays and receivers */
    double dt;
    uint64_t checksum; /* of the whole, with 0 here */
} header;

/* Eight bytes at a time, since a state may be gigabytes. */
static uint64_t checksum_of(header h, const char *bytes, size_t count) {
    h.checksum = 0;
    uint64_t sum = ws_hash(WS_HASH_START, &h, sizeof h), word;
    size_t at = sizeof h;
    for (; at + sizeof word <= count; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        sum = (sum ^ word) * 0x100000001b3;
        sum ^= sum >> 29;
    }
    return ws_hash(sum, bytes + at, count - at);
}

static size_t box_size(const ws_array_facts *array, int *size) {
    size_t cells = 1;
    for (int axis = 0; axis < WS_AXES; axis++)
        cells *= (size_t)(size[axis] = array->stored.high[axis] - array->stored.low[axis]);
    return cells;
}

static bool is_saved(const ws_array_facts *array) { return array->carried && array->pool == WS_POOL_STATE; }

/* Also gives the bytes of the arrays, and those of one step's series. */
static header header_for(const ws_job *job, const ws_flight *flight, int slot, size_t *arrays,
                         size_t *series) {
    const ws_descriptor *descriptor = flight->engine->descriptor;
    const ws_points *receivers = &flight->batch.shots[slot].receivers;
    header h = {"wavesmith state", STATE_VERSION, (uint32_t)job->steps, WS_HASH_START, job->dt, 0};
    *arrays = 0;
    *series = (size_t)receivers->matrix.rows * ws_value_size(descriptor);
    for (const ws_array_facts *array = descriptor->arrays;
         array < descriptor->arrays + descriptor->array_count; array++) {
        int size[WS_AXES] = {0};
        if (!is_saved(array)) continue;
        *arrays += box_size(array, size) * ws_value_size(descriptor);
        h.shape = ws_hash(ws_hash_text(h.shape, array->name), size, sizeof size);
    }
    for (int k = 0; k < receivers->count; k++)
        h.shape = ws_hash(h.shape, receivers->quads[k].cell, sizeof receivers->quads[k].cell);
    h.shape = ws_hash(ws_hash(h.shape, arrays, sizeof *arrays), series, sizeof *series);
    return h;
}

static void transfer_arrays(ws_flight *flight, int slot, int step, char *bytes, bool saving) {
    ws_engine *engine = flight->engine;
    const ws_descriptor *descriptor = engine->descriptor;
    for (int a = 0; a < descriptor->array_count; a++) {
        int size[WS_AXES];
        if (!is_saved(&descriptor->arrays[a])) continue;
        const ws_array_facts *array = ws_storage_of(descriptor, a, false, step);
        ws_view view = ws_array_view(descriptor, array, ws_shot_state(engine, &flight->batch, slot),
                                     array->stored.low, NULL);
        size_t cells = box_size(array, size);
        if (saving) ws_read_cells(engine, bytes, view, size);
        if (!saving) ws_write_cells(engine, view, bytes, descriptor->type, size);
        if (!saving && array->whole)
            ws_wrap(engine, &flight->batch, (ws_touches){&(ws_touch){.array = a}, 1}, step);
        bytes += cells * ws_value_size(descriptor);
    }
}

bool ws_save_state(const ws_job *job, ws_flight *flight, int slot, int shot, const ws_sink *sink,
                   ws_error *error) {
    size_t arrays, series;
    header h = header_for(job, flight, slot, &arrays, &series);
    size_t count = sizeof h + arrays + series * h.step;
    char *bytes = malloc(count);
    if (!bytes) return ws_out_of_memory(error);
    transfer_arrays(flight, slot, job->steps, bytes + sizeof h, true);
    flight->engine->download(flight->engine, bytes + sizeof h + arrays, ws_series_of(flight, slot),
                             series * h.step);
    h.checksum = checksum_of(h, bytes, count);
    memcpy(bytes, &h, sizeof h);
    bool ok =
        ws_engine_status(flight->engine, error) && sink->save_state(sink->context, shot, bytes, count, error);
    free(bytes);
    return ok;
}

static bool check_header(const header *found, const header *wanted, bool whole, int shot, ws_error *error) {
    if (memcmp(found->magic, wanted->magic, sizeof found->magic) != 0)
        return ws_input_error(error, WS_NOWHERE, "the saved state of shot %d is not one that Wavesmith wrote",
                              shot);
    if (found->version != STATE_VERSION)
        return ws_input_error(error, WS_NOWHERE,
                              "the saved state of shot %d has format %u, which needs a later Wavesmith", shot,
                              found->version);
    if (!whole)
        return ws_input_error(error, WS_NOWHERE,
                              "the saved state of shot %d is truncated or damaged; copy or save it again",
                              shot);
    if (found->shape != wanted->shape)
        return ws_input_error(
            error, WS_NOWHERE,
            "the saved state of shot %d is of another simulation; keep the equations, grid, "
            "order, precision, "
            "boundaries, receivers and outputs as they were",
            shot);
    if (found->dt != wanted->dt)
        return ws_input_error(error, WS_NOWHERE, "the saved state of shot %d has dt = %.17g; give that dt",
                              shot, found->dt);
    return found->step <= wanted->step ||
           ws_input_error(
               error, WS_NOWHERE,
               "shot %d was saved at step %u, past this run's %u steps; give the whole duration, from time 0",
               shot, found->step, wanted->step);
}

bool ws_load_state(const ws_job *job, ws_flight *flight, int shot, const ws_sink *sink, int *step,
                   ws_error *error) {
    void *bytes;
    size_t count, arrays, series;
    if (!sink->load_state(sink->context, shot, &bytes, &count, error)) return false;
    header wanted = header_for(job, flight, 0, &arrays, &series), found = {.version = 0};
    if (count >= sizeof found) memcpy(&found, bytes, sizeof found);
    bool whole = count >= sizeof found && found.checksum == checksum_of(found, bytes, count),
         ok = check_header(&found, &wanted, whole, shot, error);
    if (ok && count != sizeof found + arrays + series * found.step)
        ok =
            ws_input_error(error, WS_NOWHERE, "the saved state of shot %d has %zu bytes, but should have %zu",
                           shot, count, sizeof found + arrays + series * found.step);
    if (ok) {
        *step = (int)found.step;
        transfer_arrays(flight, 0, *step, (char *)bytes + sizeof found, false);
        flight->engine->upload(flight->engine, ws_series_of(flight, 0), (char *)bytes + sizeof found + arrays,
                               series * found.step);
    }
    free(bytes);
    return ok && ws_engine_status(flight->engine, error);
}

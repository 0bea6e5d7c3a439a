/* A shot's full state as bytes: a header, each carried array as a dense box, and the raw traces so far. It
 * does not depend on the back end or the schedule. */
#include "codegen/support/hash.h"
#include "runtime/exec/internal.h"

#include <stdlib.h>

enum { STATE_VERSION = 1 };

typedef struct {
    char magic[16];
    uint16_t version, scheme; /* the latter is WS_SCHEME_REVISION, or 0 from release 0.1.0 */
    uint32_t step;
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

size_t ws_saved_bytes(const ws_descriptor *descriptor, int end) {
    size_t bytes = 0;
    for (const ws_array_info *array = descriptor->arrays; array < descriptor->arrays + end; array++)
        if (ws_is_saved(array)) bytes += ws_stored_size(array, (int[WS_AXES]){0}) * ws_type_size(array->type);
    return bytes;
}

/* Also gives the bytes of the arrays, and those of one step of the raw traces. */
static header header_for(const ws_executor *e, int slot, size_t *arrays, size_t *raw) {
    const ws_descriptor *descriptor = e->descriptor;
    const ws_points *receivers = &e->forward.batch.shots[slot].receivers;
    header h = {"wavesmith state",
                STATE_VERSION,
                WS_SCHEME_REVISION,
                (uint32_t)e->job->final_step,
                WS_HASH_START,
                e->job->dt,
                0};
    *arrays = ws_saved_bytes(descriptor, descriptor->array_count);
    *raw = (size_t)receivers->matrix.rows * ws_value_size(descriptor);
    for (const ws_array_info *array = descriptor->arrays;
         array < descriptor->arrays + descriptor->array_count; array++) {
        int size[WS_AXES] = {0};
        if (!ws_is_saved(array)) continue;
        ws_stored_size(array, size);
        h.shape = ws_hash(ws_hash_text(h.shape, array->name), size, sizeof size);
    }
    for (int k = 0; k < receivers->count; k++)
        h.shape = ws_hash(h.shape, receivers->quads[k].cell, sizeof receivers->quads[k].cell);
    h.shape = ws_hash(ws_hash(h.shape, arrays, sizeof *arrays), raw, sizeof *raw);
    if (e->job->lead) h.shape = ws_hash(h.shape, &e->job->lead, sizeof e->job->lead);
    return h;
}

static void transfer_arrays(ws_executor *e, int slot, char *bytes, bool saving) {
    for (int a = 0; a < e->descriptor->array_count; a++) {
        const ws_array_info *array = &e->descriptor->arrays[a];
        int size[WS_AXES];
        if (!ws_is_saved(array)) continue;
        ws_view view = ws_field_view(&e->forward, slot, a, e->step, array->stored.low);
        ws_array values = {1, {ws_stored_size(array, size)}, array->type, .data = bytes};
        if (saving) ws_read_cells(e->engine, &values, view, size);
        if (!saving) ws_write_cells(e->engine, view, &values, size);
        if (!saving && array->edge_axis < 0)
            e->engine->wrap(e->engine, &e->forward.batch, (ws_accesses){&(ws_access){.array = a}, 1},
                            e->step);
        bytes += ws_array_bytes(&values);
    }
}

double ws_step_of_first_release(const void *state, size_t count) {
    header h = {.dt = 0};
    if (count >= sizeof h) memcpy(&h, state, sizeof h);
    return h.version == STATE_VERSION && h.scheme == 0 && h.dt > 0 ? h.dt : 0;
}

bool ws_save_state(ws_executor *e, int slot) {
    size_t arrays, raw;
    header h = header_for(e, slot, &arrays, &raw);
    size_t count = sizeof h + arrays + raw * h.step;
    ws_array words;
    if (!ws_array_create(&words, 1, (size_t[]){count / sizeof(float)}, WS_FLOAT32, e->error)) return false;
    char *bytes = words.data;
    transfer_arrays(e, slot, bytes + sizeof h, true);
    ws_download(e->device, bytes + sizeof h + arrays, ws_raw_traces_of(&e->forward, slot).start,
                raw * h.step);
    h.checksum = checksum_of(h, bytes, count);
    memcpy(bytes, &h, sizeof h);
    bool ok = ws_deliver(e, (ws_result_id){WS_RESULT_STATE, .shot = e->shots[slot]}, &words);
    ws_array_free(&words);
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

bool ws_load_state(ws_executor *e) {
    void *bytes;
    size_t count, arrays, raw;
    if (!e->sink.load_state(e->sink.context, e->shots[0], &bytes, &count, e->error)) return false;
    header wanted = header_for(e, 0, &arrays, &raw), found = {.version = 0};
    if (count >= sizeof found) memcpy(&found, bytes, sizeof found);
    /* Its hash is of arrays and points that are now laid out otherwise, so only its size can vouch for it. */
    const ws_descriptor *old = found.scheme == 0 ? e->setup.first_release : NULL;
    if (old && count == sizeof found + (arrays = ws_saved_bytes(old, old->array_count)) + raw * found.step)
        wanted.shape = found.shape;
    bool whole = count >= sizeof found && found.checksum == checksum_of(found, bytes, count),
         ok = check_header(&found, &wanted, whole, e->shots[0], e->error);
    size_t expected = sizeof found + arrays + raw * found.step;
    if (ok && count != expected)
        ok = ws_input_error(e->error, WS_NOWHERE,
                            "the saved state of shot %d has %zu bytes, but should have %zu", e->shots[0],
                            count, expected);
    if (ok) {
        e->step = (int)found.step;
        if (!old) transfer_arrays(e, 0, (char *)bytes + sizeof found, false);
        if (old) ws_carry_over(e, (char *)bytes + sizeof found);
        e->device->transfer(e->device, e->forward.raw.data, (char *)bytes + sizeof found + arrays,
                            raw * found.step, WS_UPLOAD);
    }
    free(bytes);
    return ok && ws_device_status(e->device, e->error);
}

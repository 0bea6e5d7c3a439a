/* The executor's hooks for a slab. Halos come from the neighbours while the rows that need none take their
 * steps. */
#include "runtime/device/cuda/stream.h"
#include "runtime/mpi/domain/domain.h"

#include <string.h>

enum { OUT, IN };

/* Layers and closures along x exist only at the true ends of the grid, which no halo reaches. */
static bool is_exchanged(const ws_domain *domain, const ws_wavefield *field, const ws_array_info *array) {
    return array->carried && array->pool == field->batch.pool && !array->is_sum &&
           array->edge_axis != domain->cuts.axis;
}

static int row_of(const ws_domain *domain, int node) {
    return ws_job_of(domain->slab)->descriptor->grid_start[domain->cuts.axis] + node -
           domain->window.first[domain->cuts.axis];
}

static int neighbour(const ws_domain *domain, int side) {
    return ws_neighbour(&domain->cuts, domain->rank, side);
}

/* Packs the planes inside a cut, or unpacks those outside it. With nowhere to put them, it only counts bytes.
 */
static size_t move_planes(const ws_domain *domain, ws_wavefield *field, int step, int side, int direction,
                          char *packed) {
    ws_engine *engine = field->engine;
    const ws_descriptor *descriptor = engine->descriptor;
    const ws_cuts *cuts = &domain->cuts;
    size_t used = 0;
    for (int a = 0; a < descriptor->array_count; a++) {
        const ws_array_info *array = &descriptor->arrays[a];
        if (!is_exchanged(domain, field, array)) continue;
        int first[WS_AXES], size[WS_AXES];
        for (int k = 0; k < WS_AXES; k++) {
            /* The images along a periodic axis go with the cells. */
            bool has_images = array->read_nearby && descriptor->period[k];
            first[k] = has_images ? -descriptor->halo[k] : array->stored.low[k];
            size[k] = (has_images ? ws_max(descriptor->size[k], descriptor->period[k] + descriptor->halo[k])
                                  : array->stored.high[k]) -
                      first[k];
        }
        first[cuts->axis] =
            row_of(domain, domain->own[side]) - ((side == WS_HIGH) == (direction == OUT) ? cuts->halo : 0);
        size[cuts->axis] = cuts->halo;
        size_t bytes = (array->scale < 0 ? ws_cell_count(size) : (ws_cell_count(size) + 1) / 2) *
                       ws_value_size(descriptor);
        for (int slot = 0; slot < field->batch.count; slot++, used += bytes) {
            if (!packed) continue;
            ws_view cells = ws_field_view(field, slot, a, step, first),
                    dense = ws_dense_view(&(ws_array){.type = array->type, .data = packed + used}, 0, size);
            dense.scale = cells.scale;
            engine->copy(engine, direction == OUT ? dense : cells, direction == OUT ? cells : dense, size, 1,
                         false);
        }
    }
    return used;
}

void ws_release_halos(ws_domain *domain) {
    for (int k = 0; domain->device && k < 4; k++) {
        const ws_halo_buffer *buffer = &domain->buffers[k / 2][k % 2];
        ws_release(domain->device, buffer->on_device);
        if (!ws_is_host(domain->device)) ws_release_staging(domain->device, buffer->staging);
    }
    memset(domain->buffers, 0, sizeof domain->buffers);
    domain->room = 0;
}

static void make_room(ws_domain *domain, ws_device *device) {
    ws_release_halos(domain);
    domain->device = device;
    domain->is_direct = ws_is_host(device) || ws_sends_gpu_memory(domain->communicator);
    for (int k = 0; k < 4; k++) {
        ws_halo_buffer *buffer = &domain->buffers[k / 2][k % 2];
        if (neighbour(domain, k / 2) < 0) continue;
        buffer->on_device = ws_allocate(device, domain->bytes);
        if (ws_is_host(device))
            buffer->staging = buffer->on_device;
        else if (k % 2 == IN || !domain->is_direct)
            buffer->staging = ws_allocate_staging(device, domain->bytes);
    }
    if (ws_device_ok(device)) domain->room = domain->bytes;
}

static void begin_sendrecv(ws_domain *domain) {
    ws_device *device = domain->device;
    ws_sendrecv items[WS_MAX_SENDRECV];
    int count = 0;
    for (int side = 0; side < 2; side++) {
        const ws_halo_buffer *own = domain->buffers[side];
        if (neighbour(domain, side) < 0) continue;
        if (!domain->is_direct)
            device->transfer(device, own[OUT].staging, own[OUT].on_device, domain->bytes, WS_DOWNLOAD);
        items[count++] = (ws_sendrecv){neighbour(domain, side),
                                       WS_TAG_HALO + !side,
                                       WS_TAG_HALO + side,
                                       domain->bytes,
                                       domain->is_direct ? own[OUT].on_device : own[OUT].staging,
                                       domain->is_direct ? own[IN].on_device : own[IN].staging,
                                       own[IN].staging};
    }
    /* MPI knows nothing of the stream. The packing, and the last unpacking, precede the last event. */
    if (domain->is_direct) device->wait(device, false);
    if ((domain->exchanging = ws_device_ok(device)))
        ws_begin_sendrecv(domain->communicator, items, count, ws_is_host(device));
}

/* A GPU steps by itself, so this thread can wait for the planes and send them once the steps are launched. */
static void begin_exchange(void *context, ws_wavefield *field, int step) {
    ws_domain *domain = context;
    ws_device *device = field->engine->device;
    domain->bytes = move_planes(domain, field, step, WS_LOW, OUT, NULL);
    if (!domain->device || domain->bytes > domain->room) make_room(domain, device);
    for (int side = 0; side < 2; side++)
        move_planes(domain, field, step, side, OUT, domain->buffers[side][OUT].on_device);
    device->record_event(device);
    if (ws_is_host(device)) begin_sendrecv(domain);
}

static void end_exchange(void *context, ws_wavefield *field, int step) {
    ws_domain *domain = context;
    ws_device *device = domain->device;
    ws_error fault;
    const void *arrived[WS_MAX_SENDRECV] = {0};
    /* MPI needs the GPU's context to reach its memory. */
    bool entered = !ws_is_host(device) && ws_enter_gpu((ws_gpu_device *)device);
    if (!ws_is_host(device)) begin_sendrecv(domain);
    if (domain->exchanging && !ws_end_sendrecv(domain->communicator, arrived, &fault) && ws_device_ok(device))
        device->error = fault;
    if (entered) ws_leave_gpu((ws_gpu_device *)device, 0, "exchanging halos");
    for (int side = 0, item = 0; side < 2; side++) {
        const ws_halo_buffer *in = &domain->buffers[side][IN];
        if (neighbour(domain, side) < 0) continue;
        if (arrived[item++] != in->on_device)
            device->transfer(device, in->on_device, in->staging, domain->bytes, WS_UPLOAD_AHEAD);
        move_planes(domain, field, step, side, IN, in->on_device);
    }
}

static bool largest(void *context, double *values, int count, ws_error *error) {
    const ws_domain *domain = context;
    return ws_allreduce_max(domain->communicator, domain->cuts.count, values, count, error);
}

static bool join_traces(void *context, int shot, const ws_array *raw, ws_error *error) {
    const ws_domain *domain = context;
    const ws_compilation *whole = ws_compilation_of(domain->whole);
    const ws_shot *given = &whole->problem->shots[shot];
    for (size_t column = 0; column < raw->shape[1]; column++) {
        if (ws_owner_of(whole, &domain->cuts, &given->receivers[column % (size_t)given->receiver_count]) ==
            domain->rank)
            continue;
        for (size_t step = 0; step < raw->shape[0]; step++)
            ws_array_set((ws_array *)raw, step * raw->shape[1] + column, 0);
    }
    return ws_allreduce_or(domain->communicator, raw->data, ws_array_bytes(raw), error);
}

void ws_set_halo_hooks(ws_domain *domain, bool keeps_all_receivers) {
    const int *size = ws_job_of(domain->slab)->descriptor->size;
    int axis = domain->cuts.axis;
    ws_box own = {{0}, {size[0], size[1], size[2]}};
    if (neighbour(domain, WS_LOW) >= 0) own.low[axis] = row_of(domain, domain->own[WS_LOW]);
    if (neighbour(domain, WS_HIGH) >= 0) own.high[axis] = row_of(domain, domain->own[WS_HIGH]);
    /* A line has no rows, and a halo of a few values. */
    ws_span inner = {own.low[axis], axis == WS_FAST ? 0 : own.high[axis] - own.low[axis]};
    domain->hooks = (ws_halo_hooks){domain->cuts.interval,
                                    own,
                                    inner,
                                    begin_exchange,
                                    end_exchange,
                                    largest,
                                    keeps_all_receivers ? join_traces : NULL,
                                    domain};
}

/* Renews a slab's halos from its neighbours, while the rows that need none of them take their steps. */
#include "runtime/mpi/internal.h"

#include <stdlib.h>

enum { OUT, IN };

typedef struct {
    ws_relay relay;
    const ws_domain *domain;
    const ws_plan *plan;
    size_t bytes;                       /* of one side */
    char *packed[2][2], *staging[2][2]; /* by side and direction; on the host they are the same */
    bool trading;
} halos;

/* No step reads the sums of a gradient, so they never spoil their neighbours. */
static bool is_sum(const ws_plan *plan, int array) {
    for (int c = 0; plan->settings.differentiated && c < plan->formulas.coefficient_count; c++)
        if (plan->program->adjoint_of[plan->formulas.coefficient_variables[c]] == array) return true;
    return false;
}

/* Layers and closures along x exist only at the true ends of the grid, which no halo reaches. */
static bool is_exchanged(const halos *h, const ws_flight *flight, int array) {
    const ws_array_facts *facts = &flight->engine->descriptor->arrays[array];
    return facts->carried && facts->pool == flight->batch.pool && !is_sum(h->plan, array) &&
           (facts->whole || h->plan->program->variables[array].edge_axis != h->domain->cuts.axis);
}

static int row_of(const halos *h, int node) {
    return h->plan->job.grid_start[h->domain->cuts.axis] + node - h->domain->slab.first_node;
}

/* Packs the planes inside a cut, or unpacks those outside it. With nowhere to put them, it only counts bytes.
 */
static size_t move_planes(const halos *h, ws_flight *flight, int step, int side, int direction) {
    ws_engine *engine = flight->engine;
    const ws_descriptor *descriptor = engine->descriptor;
    const ws_cuts *cuts = &h->domain->cuts;
    char *packed = h->packed[side][direction];
    size_t used = 0;
    for (int a = 0; a < descriptor->array_count; a++) {
        if (!is_exchanged(h, flight, a)) continue;
        const ws_array_facts *array = ws_storage_of(descriptor, a, false, step);
        int first[WS_AXES], size[WS_AXES];
        for (int k = 0; k < WS_AXES; k++) size[k] = array->stored.high[k] - (first[k] = array->stored.low[k]);
        /* The images along a periodic axis go with the cells. */
        for (int k = 0; k < WS_AXES && h->plan->layout.storage[a].read_nearby; k++) {
            if (!descriptor->period[k]) continue;
            first[k] = -descriptor->halo[k];
            size[k] = ws_max(descriptor->size[k], descriptor->period[k] + descriptor->halo[k]) +
                      descriptor->halo[k];
        }
        first[cuts->axis] =
            row_of(h, h->domain->own[side]) - ((side == WS_HIGH) == (direction == OUT) ? cuts->halo : 0);
        size[cuts->axis] = cuts->halo;
        for (int shot = 0; shot < flight->batch.count; shot++) {
            if (packed) {
                ws_view cells = ws_array_view(descriptor, array, ws_shot_state(engine, &flight->batch, shot),
                                              first, NULL),
                        dense = ws_dense_view(packed + used, size);
                engine->copy(engine, direction == OUT ? dense : cells, direction == OUT ? cells : dense, size,
                             1, false);
            }
            used += (size_t)size[0] * (size_t)size[1] * (size_t)size[2] * ws_value_size(descriptor);
        }
    }
    return used;
}

static int neighbour(const halos *h, int side) {
    return ws_neighbour(&h->domain->cuts, h->domain->rank, side);
}

static void begin_trade(halos *h, ws_engine *engine) {
    ws_sendrecv items[WS_MAX_SENDRECV];
    int count = 0;
    for (int side = 0; side < 2; side++) {
        if (neighbour(h, side) < 0) continue;
        if (!engine->on_host) engine->download(engine, h->staging[side][OUT], h->packed[side][OUT], h->bytes);
        items[count++] = (ws_sendrecv){neighbour(h, side), WS_TAG_HALO + !side,   WS_TAG_HALO + side,
                                       h->bytes,           h->staging[side][OUT], h->staging[side][IN]};
    }
    if ((h->trading = ws_engine_ok(engine)))
        ws_begin_sendrecv(h->domain->communicator, items, count, engine->on_host);
}

/* A GPU steps by itself, so this thread can wait for the planes and trade them once the steps are launched.
 */
static void begin(ws_flight *flight, int step) {
    halos *h = (halos *)flight->relay;
    for (int side = 0; side < 2; side++) h->bytes = move_planes(h, flight, step, side, OUT);
    flight->engine->mark(flight->engine);
    if (flight->engine->on_host) begin_trade(h, flight->engine);
}

static void end(ws_flight *flight, int step) {
    halos *h = (halos *)flight->relay;
    ws_engine *engine = flight->engine;
    ws_error fault;
    if (!engine->on_host) begin_trade(h, engine);
    if (h->trading && !ws_end_sendrecv(h->domain->communicator, &fault) && ws_engine_ok(engine))
        engine->error = fault;
    for (int side = 0; side < 2; side++) {
        if (neighbour(h, side) < 0) continue;
        if (!engine->on_host)
            engine->upload_ahead(engine, h->packed[side][IN], h->staging[side][IN], h->bytes);
        move_planes(h, flight, step, side, IN);
    }
}

static void close_halos(ws_flight *flight) {
    halos *h = (halos *)flight->relay;
    for (int k = 0; k < 4; k++) {
        flight->engine->release(flight->engine, h->packed[k / 2][k % 2]);
        if (!flight->engine->on_host)
            flight->engine->release_staging(flight->engine, h->staging[k / 2][k % 2]);
    }
    free(h);
}

static bool open_halos(const ws_domain *domain, const ws_plan *plan, ws_flight *flight, ws_error *error) {
    ws_engine *engine = flight->engine;
    halos *h = calloc(1, sizeof *h);
    if (!h) return ws_out_of_memory(error);
    *h = (halos){{.begin = begin, .end = end, .close = close_halos}, .domain = domain, .plan = plan};
    flight->relay = &h->relay;
    size_t room =
        move_planes(h, flight, 0, WS_LOW, OUT) / (size_t)flight->batch.count * (size_t)flight->capacity;
    for (int k = 0; k < 4; k++) {
        if (neighbour(h, k / 2) < 0) continue;
        char *packed = h->packed[k / 2][k % 2] = engine->allocate(engine, room);
        h->staging[k / 2][k % 2] = engine->on_host ? packed : engine->allocate_staging(engine, room);
    }
    /* A line has no rows, and a halo of a few values. */
    if (domain->cuts.axis != WS_FAST) {
        int first = neighbour(h, WS_LOW) < 0 ? 0 : row_of(h, domain->own[WS_LOW]),
            last = neighbour(h, WS_HIGH) < 0 ? engine->descriptor->size[0] : row_of(h, domain->own[WS_HIGH]);
        h->relay.inner = (ws_span){first, last - first};
    }
    return ws_engine_status(engine, error);
}

bool ws_renew_halos(const ws_domain *domain, const ws_plan *plan, ws_flight *flight, ws_error *error) {
    if (domain->cuts.count == 1) return true;
    return (flight->relay || open_halos(domain, plan, flight, error)) && (flight->relay->due = true);
}

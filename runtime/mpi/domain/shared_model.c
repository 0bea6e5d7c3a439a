/* A model that no rank holds whole. Its arrays have the whole's addresses, so the scan of one process serves
 * as it is; but pages that nothing writes take no memory. */
#include "codegen/support/hash.h"
#include "runtime/mpi/domain/domain.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static bool reserve(const ws_descriptor *whole, ws_type type, ws_array *array, ws_error *error) {
    *array = ws_grid_shape(whole->dimensions, whole->grid_size, type);
    void *pages = mmap(NULL, ws_array_bytes(array), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) return ws_out_of_memory(error);
    array->owned = array->data = pages;
    array->mapped_bytes = ws_array_bytes(array);
    return true;
}

/* The planes from `first` to `end`, which past the grid's ends wrap round or are left out. */
static bool fetch_planes(const ws_cuts *cuts, const ws_descriptor *whole, const ws_input *input, int first,
                         int end, ws_array *array, ws_error *error) {
    size_t plane = ws_plane_values(cuts, whole->grid_size);
    if (!cuts->periodic || end - first >= cuts->nodes) {
        first = cuts->periodic ? 0 : ws_max(first, 0);
        end = cuts->periodic ? cuts->nodes : ws_min(end, cuts->nodes);
    }
    for (int count; first < end; first += count) {
        int start = (first % cuts->nodes + cuts->nodes) % cuts->nodes;
        count = ws_min(end - first, cuts->nodes - start);
        ws_array part = {0};
        bool ok = ws_fetch_on_host(input, start, count, &part, error) &&
                  (array->data || reserve(whole, part.type, array, error));
        size_t bytes = plane * ws_type_size(part.type), at = (size_t)start * bytes;
        bool is_whole = ws_array_count(&part) == plane * (size_t)cuts->nodes;
        if (ok)
            memcpy((char *)array->data + at, (char *)part.data + (is_whole ? at : 0), (size_t)count * bytes);
        ws_array_free(&part);
        if (!ok) return false;
    }
    return true;
}

typedef struct {
    ws_communicator *communicator;
    ws_error fault;
} reduction;

static bool allreduce(void *context, void *data, size_t bytes) {
    reduction *r = context;
    /* A rank that has refused its part of the model comes here once more, to say so. */
    return r->fault.status == WS_OK && ws_allreduce_ok(r->communicator, true, &r->fault) &&
           ws_allreduce_or(r->communicator, data, bytes, &r->fault);
}

static void forward_warning(void *communicator, const char *message) {
    ws_send(communicator, 0,
            (ws_message){.tag = WS_TAG_WARNING, .bytes = strlen(message) + 1, .data = (void *)message});
}

/* Of the ranks' checksums of their own planes. */
static bool take_checksums(ws_domain *domain, const ws_problem *problem, ws_error *error) {
    size_t ranks = (size_t)ws_ranks_of(domain->communicator).count,
           materials = (size_t)problem->equations->material_count;
    size_t plane = ws_plane_values(&domain->cuts, problem->scheme.grid.size);
    uint32_t *all = calloc(materials * ranks + 1, sizeof *all);
    if (!all) return ws_out_of_memory(error);
    for (size_t m = 0; problem->shot_count > 1 && m < materials; m++) {
        const ws_array *values = &domain->model.values[m];
        size_t bytes = plane * ws_type_size(values->type);
        if (values->data)
            all[m * ranks + (size_t)domain->rank] =
                (uint32_t)ws_hash(WS_HASH_START, (char *)values->data + (size_t)domain->own[WS_LOW] * bytes,
                                  (size_t)(domain->own[WS_HIGH] - domain->own[WS_LOW]) * bytes);
    }
    bool ok = ws_allreduce_or(domain->communicator, all, materials * ranks * sizeof *all, error);
    for (size_t m = 0; m < materials; m++)
        domain->checksums[m] = (uint32_t)ws_hash(WS_HASH_START, all + m * ranks, ranks * sizeof *all);
    free(all);
    return ok;
}

bool ws_scan_together(ws_domain *domain, const ws_compilation *whole, const ws_settings *settings, double dt,
                      ws_limits *limits, ws_error *error) {
    const ws_problem *problem = whole->problem;
    int margin = ws_max(domain->cuts.halo, ws_scan_reach(whole));
    ws_release_materials(&domain->model);
    domain->model.dt = dt;
    for (int m = 0; m < problem->equations->material_count; m++) {
        const ws_input *input = &problem->model[m];
        domain->model.numbers[m] = input->constant;
        if (input->fetch &&
            !fetch_planes(&domain->cuts, &whole->descriptor, input, domain->own[WS_LOW] - margin,
                          domain->own[WS_HIGH] + margin, &domain->model.values[m], error))
            return false;
    }
    reduction r = {.communicator = domain->communicator};
    ws_scan_share share = {domain->cuts.axis,
                           domain->own[WS_LOW],
                           domain->own[WS_HIGH],
                           domain->rank,
                           ws_ranks_of(domain->communicator).count,
                           allreduce,
                           &r};
    ws_observer observer = domain->rank
                               ? (ws_observer){.warning = forward_warning, .context = domain->communicator}
                               : settings->observer;
    bool ok = ws_scan_model(&(ws_scan){whole, &domain->model, ws_thread_count(settings), &observer, &share},
                            limits, error);
    if (r.fault.status != WS_OK) *error = r.fault;
    ok = r.fault.status == WS_OK && ws_allreduce_ok(domain->communicator, ok, error) &&
         take_checksums(domain, problem, error);
    for (ws_message message; ws_try_receive(domain->communicator, WS_ANY_RANK, WS_TAG_WARNING, &message);
         free(message.data))
        ws_warn(&settings->observer, WS_NOWHERE, "%s", (const char *)message.data);
    return ok;
}

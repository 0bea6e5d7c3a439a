/* A model that no rank holds whole. Its arrays have the whole's addresses, so the survey of one process
 * serves as it is; but pages that nothing writes take no memory. */
#include "codegen/support/hash.h"
#include "runtime/mpi/internal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static bool reserve(const ws_plan *whole, ws_type type, ws_array *array, ws_error *error) {
    *array = ws_grid_array(&whole->job, whole->job.grid_size, type, NULL);
    void *pages = mmap(NULL, ws_array_bytes(array), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) return ws_out_of_memory(error);
    array->owned = array->data = pages;
    array->mapped_bytes = ws_array_bytes(array);
    return true;
}

/* The planes from `first` to `end`, which past the grid's ends wrap round or are left out. */
static bool fetch_planes(const ws_domain *domain, const ws_input *input, int first, int end, ws_array *array,
                         ws_error *error) {
    const ws_cuts *cuts = &domain->cuts;
    size_t plane = ws_plane_values(cuts, domain->whole->job.grid_size);
    if (!cuts->periodic || end - first >= cuts->nodes) {
        first = cuts->periodic ? 0 : ws_max(first, 0);
        end = cuts->periodic ? cuts->nodes : ws_min(end, cuts->nodes);
    }
    for (int count; first < end; first += count) {
        int start = (first % cuts->nodes + cuts->nodes) % cuts->nodes;
        count = ws_min(end - first, cuts->nodes - start);
        ws_array part = {0};
        bool ok = input->fetch_planes ? input->fetch_planes(input->context, start, count, &part, error)
                                      : input->fetch(input->context, &part, error);
        ok = ok && (array->data || reserve(domain->whole, part.type, array, error));
        size_t bytes = plane * ws_type_size(part.type), at = (size_t)start * bytes;
        bool is_whole = ws_array_count(&part) == plane * (size_t)cuts->nodes;
        if (ok)
            memcpy((char *)array->data + at, (char *)part.data + (is_whole ? at : 0), (size_t)count * bytes);
        ws_array_free(&part);
        if (!ok) return false;
    }
    return true;
}

bool ws_fetch_for_slab(void *context, ws_array *values, ws_error *error) {
    const ws_slab_input *wanted = context;
    const ws_domain *domain = wanted->domain;
    const int *size = domain->problem.scheme.grid.size;
    int first = domain->slab.first_node, count = size[domain->cuts.axis], nodes = domain->cuts.nodes;
    ws_array fetched = {0};
    const ws_array *from = wanted->held ? wanted->held : &fetched;
    bool ok = wanted->held || fetch_planes(domain, wanted->input, first, first + count, &fetched, error);
    size_t bytes = ws_plane_values(&domain->cuts, size) * ws_type_size(from->type);
    ws_array shape = ws_grid_array(&domain->whole->job, size, from->type, NULL);
    if (wanted->held && first >= 0 && first + count <= nodes) {
        *values = shape;
        values->data = (char *)from->data + (size_t)first * bytes;
        return true;
    }
    ok = ok && from->data && ws_array_create(values, shape.rank, shape.shape, from->type, error);
    for (int k = 0; ok && k < count; k++)
        memcpy((char *)values->data + (size_t)k * bytes,
               (char *)from->data + (size_t)((first + k + nodes) % nodes) * bytes, bytes);
    ws_array_free(&fetched);
    return ok;
}

typedef struct {
    ws_domain *domain;
    ws_error fault;
} pooling;

static bool pool(void *context, void *data, size_t bytes) {
    pooling *p = context;
    /* A rank that has refused its part of the model comes here once more, to say so. */
    return p->fault.status == WS_OK && ws_allreduce_ok(p->domain->communicator, true, &p->fault) &&
           ws_allreduce_or(p->domain->communicator, data, bytes, &p->fault);
}

static void forward_warning(void *communicator, const char *message) {
    ws_send(communicator, 0,
            (ws_message){.tag = WS_TAG_WARNING, .bytes = strlen(message) + 1, .data = (void *)message});
}

/* Of the ranks' checksums of their own planes. */
static bool take_checksums(ws_domain *domain, ws_error *error) {
    size_t ranks = (size_t)ws_ranks_of(domain->communicator).count,
           materials = (size_t)domain->whole->problem->equations->material_count;
    size_t plane = ws_plane_values(&domain->cuts, domain->whole->job.grid_size);
    uint32_t *all = calloc(materials * ranks + 1, sizeof *all);
    if (!all) return ws_out_of_memory(error);
    for (size_t m = 0; domain->whole->problem->shot_count > 1 && m < materials; m++) {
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

bool ws_survey_together(ws_domain *domain, ws_model_facts *facts, ws_error *error) {
    ws_plan *whole = domain->whole;
    int margin = ws_max(domain->cuts.halo, ws_survey_reach(whole));
    ws_release_model(&domain->model);
    for (int m = 0; m < whole->problem->equations->material_count; m++) {
        const ws_input *input = &whole->problem->model[m];
        whole->parameters[m] = input->constant;
        if (input->fetch && !fetch_planes(domain, input, domain->own[WS_LOW] - margin,
                                          domain->own[WS_HIGH] + margin, &domain->model.values[m], error))
            return false;
    }
    pooling p = {.domain = domain};
    ws_share share = {domain->cuts.axis,
                      domain->own[WS_LOW],
                      domain->own[WS_HIGH],
                      domain->rank,
                      ws_ranks_of(domain->communicator).count,
                      pool,
                      &p};
    ws_observer observer = whole->settings.observer;
    if (domain->rank)
        whole->settings.observer = (ws_observer){.warning = forward_warning, .context = domain->communicator};
    domain->model.share = &share;
    bool ok = ws_survey_model(whole, &domain->model, facts, error);
    domain->model.share = NULL;
    whole->settings.observer = observer;
    if (p.fault.status != WS_OK) *error = p.fault;
    ok = p.fault.status == WS_OK && ws_allreduce_ok(domain->communicator, ok, error) &&
         take_checksums(domain, error);
    for (ws_message message; ws_try_receive(domain->communicator, WS_ANY_RANK, WS_TAG_WARNING, &message);
         free(message.data))
        ws_warn(whole, WS_NOWHERE, "%s", (const char *)message.data);
    return ok;
}

bool ws_survey_portions(ws_plan *whole, const ws_portion *portion, ws_model_facts *facts, ws_error *error) {
    ws_domain *domain = calloc(1, sizeof *domain);
    if (!domain) return ws_out_of_memory(error);
    domain->communicator = portion->communicator;
    domain->whole = whole;
    domain->cuts = portion->cuts;
    domain->rank = ws_ranks_of(portion->communicator).rank;
    for (int side = 0; side < 2; side++) domain->own[side] = ws_cut_at(&domain->cuts, domain->rank + side);
    bool ok = ws_survey_together(domain, facts, error);
    ws_release_model(&domain->model);
    free(domain);
    return ok;
}

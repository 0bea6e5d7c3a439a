/* Puts the slabs' arrays together: a run's for rank 0's sink, and a gradient's for every rank. */
#include "runtime/mpi/domain/domain.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    ws_domain *domain;
    ws_sink sink;
    bool *wanted;
    /* The result on its way. The whole has data only if the sink takes no parts. */
    ws_result_id id;
    ws_array whole;
} assembly;

static const ws_compilation *compilation_of(const ws_domain *domain) {
    return ws_compilation_of(domain->whole);
}

static bool refuse_shape(const assembly *a, int rank, ws_error *error) {
    return ws_runtime_error(error, "rank %d's results for shot %d have another shape than rank 0's", rank,
                            a->id.shot);
}

/* Each rank's traces are in the order of the receivers, so each is placed by counting. */
static bool place_traces(void *context, int rank, const void *data, size_t bytes, ws_error *error) {
    const assembly *a = context;
    const ws_shot *shot = &compilation_of(a->domain)->problem->shots[a->id.shot];
    size_t trace = a->whole.shape[1] * ws_type_size(a->whole.type), used = 0;
    for (int r = 0; r < shot->receiver_count; r++) {
        if (ws_owner_of(compilation_of(a->domain), &a->domain->cuts, &shot->receivers[r]) != rank) continue;
        if (used + trace > bytes) return refuse_shape(a, rank, error);
        memcpy((char *)a->whole.data + (size_t)r * trace, (const char *)data + used, trace);
        used += trace;
    }
    return true;
}

static ws_span planes_of(const assembly *a, int rank) {
    const ws_cuts *cuts = &a->domain->cuts;
    int first = ws_cut_at(cuts, rank), end = ws_cut_at(cuts, rank + 1);
    return a->id.kind == WS_RESULT_FINAL ? (ws_span){first, end - first}
                                         : ws_snapshot_span(a->domain->whole, cuts->axis, first, end);
}

static size_t plane_bytes(const assembly *a) { return ws_array_bytes(&a->whole) / a->whole.shape[0]; }

static bool place_planes(void *context, int rank, const void *data, size_t bytes, ws_error *error) {
    const assembly *a = context;
    ws_span planes = planes_of(a, rank);
    if (bytes != (size_t)planes.count * plane_bytes(a)) return refuse_shape(a, rank, error);
    if (a->whole.data && bytes)
        memcpy((char *)a->whole.data + (size_t)planes.first * plane_bytes(a), data, bytes);
    ws_array part = a->whole;
    ws_result_id id = a->id;
    part.shape[0] = (size_t)planes.count;
    part.data = (void *)data;
    id.is_part = true;
    id.first_plane = planes.first;
    return a->whole.data || !bytes || a->sink.take(a->sink.context, id, &part, error);
}

static bool take(void *context, ws_result_id id, const ws_array *values, ws_error *error) {
    assembly *a = context;
    const ws_domain *domain = a->domain;
    const ws_job *job = ws_job_of(domain->whole);
    bool is_traces = id.kind == WS_RESULT_TRACES,
         joins = domain->rank == 0 && (is_traces || !a->sink.takes_parts);
    ws_array shape =
        is_traces ? (ws_array){2,
                               {(size_t)compilation_of(domain)->problem->shots[id.shot].receiver_count,
                                values->shape[1]},
                               .type = values->type}
                  : ws_grid_shape(job->descriptor->dimensions,
                                  id.kind == WS_RESULT_FINAL ? job->descriptor->grid_size : job->view_size,
                                  values->type);
    a->id = id;
    a->whole = shape;
    size_t skipped =
               id.kind == WS_RESULT_FINAL
                   ? (size_t)(domain->own[WS_LOW] - domain->window.first[domain->cuts.axis]) * plane_bytes(a)
                   : 0,
           bytes =
               is_traces ? ws_array_bytes(values) : (size_t)planes_of(a, domain->rank).count * plane_bytes(a);
    bool ok = (!joins || ws_array_create(&a->whole, shape.rank, shape.shape, shape.type, error)) &&
              ws_gather(domain->communicator, domain->cuts.count, (const char *)values->data + skipped, bytes,
                        is_traces ? place_traces : place_planes, a, error) &&
              (!joins || a->sink.take(a->sink.context, id, &a->whole, error));
    ws_array_free(&a->whole);
    return ok;
}

static bool wants_shot(void *context, int shot) { return ((const assembly *)context)->wanted[shot]; }

static bool shot_done(void *context, int shot, ws_error *error) {
    const assembly *a = context;
    return a->domain->rank || !a->sink.shot_done || a->sink.shot_done(a->sink.context, shot, error);
}

static bool report_progress(void *context, double done, double total) {
    const assembly *a = context;
    double scale = ws_plan_report(a->domain->whole)->cells / ws_plan_report(a->domain->slab)->cells;
    return ws_tell_progress(&a->sink, ws_observer_of_plan(a->domain->whole), done * scale, total * scale);
}

bool ws_forward_in_slabs(void *context, const ws_sink *sink, ws_error *error) {
    ws_domain *domain = context;
    assembly a = {domain, *sink, .wanted = NULL};
    bool ok = ws_broadcast_request(domain->communicator, ws_job_of(domain->whole)->shot_count, &a.sink,
                                   &a.wanted, error);
    if (ok && (a.sink.loads_states || ws_sink_takes(&a.sink, WS_RESULT_STATE)))
        ok = ws_input_error(error, WS_NOWHERE,
                            "--save-state and --continue do not work with --split domain; split the shots, "
                            "or run in one piece");
    ws_sink own = {a.sink.kinds,           .wants_shot = wants_shot,    .take = take,
                   .shot_done = shot_done, .progress = report_progress, .context = &a};
    ok = ok && (!domain->slab || ws_forward(domain->slab, &own, NULL, error));
    free(a.wanted);
    return ok && ws_barrier(domain->communicator, error);
}

/* Only the slab that owns a source has its wavelet's gradient right. */
static bool join_wavelets(const ws_domain *domain, const ws_array *values, ws_error *error) {
    const ws_problem *problem = compilation_of(domain)->problem;
    for (int shot = 0; shot < problem->shot_count; shot++)
        for (int s = 0; s < problem->shots[shot].source_count; s++)
            if (ws_owner_of(compilation_of(domain), &domain->cuts, &problem->shots[shot].sources[s].point) !=
                domain->rank)
                memset((double *)values->data +
                           ((size_t)shot * values->shape[1] + (size_t)s) * values->shape[2],
                       0, values->shape[2] * sizeof(double));
    return ws_allreduce_or(domain->communicator, values->data, ws_array_bytes(values), error);
}

bool ws_convert_for_slabs(void *context, ws_conversion conversion, ws_array *values, ws_error *error) {
    const ws_domain *domain = context;
    ws_span planes = {domain->window.first[domain->cuts.axis], domain->window.size[domain->cuts.axis]};
    ws_array given = *values;
    if (conversion == WS_JOIN_WAVELETS) return join_wavelets(domain, values, error);
    if (conversion == WS_CUT_FINAL) return *values = ws_planes_of(&domain->portion, &given, 0, planes), true;
    bool ok = (conversion == WS_JOIN_FINAL ? ws_join_planes : ws_spread_planes)(&domain->portion, &given,
                                                                                planes.first, values, error);
    ws_array_free(&given);
    return ok;
}

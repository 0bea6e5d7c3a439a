/* Runs the slabs in step, and hands their results to rank 0. */
#include "runtime/mpi/internal.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    ws_domain *domain;
    const ws_order *order;
    const ws_sink *sink;
    int next; /* of the order's shots */
} assembly;

static bool wants_shot(void *context, int shot) {
    assembly *a = context;
    bool wanted = a->next < a->order->count && a->order->shots[a->next] == shot;
    a->next += wanted;
    return wanted;
}

/* Each rank's traces are in the order of the receivers, so each is put by counting. */
static bool on_traces(void *context, int shot, int which, const ws_array *values, ws_error *error) {
    const assembly *a = context;
    const ws_domain *domain = a->domain;
    if (domain->rank) {
        ws_send(domain->communicator, 0,
                (ws_message){.tag = WS_TAG_GATHER, .bytes = ws_array_bytes(values), .data = values->data});
        return true;
    }
    const ws_shot *given = &domain->whole->problem->shots[shot];
    size_t trace = values->shape[1] * ws_type_size(values->type);
    int *owners = malloc(((size_t)given->receiver_count + 1) * sizeof *owners);
    ws_array all = {0};
    bool ok = owners ? ws_array_create(&all, 2, (size_t[]){(size_t)given->receiver_count, values->shape[1]},
                                       values->type, error)
                     : ws_out_of_memory(error);
    for (int r = 0; ok && r < given->receiver_count; r++)
        owners[r] = ws_owner_of(domain->whole, &domain->cuts, &given->receivers[r]);
    for (int rank = 0; ok && rank < domain->cuts.count; rank++) {
        ws_message message = {.bytes = ws_array_bytes(values)};
        ok = !rank || ws_receive(domain->communicator, rank, WS_TAG_GATHER, &message, error);
        const char *from = rank ? message.data : values->data;
        size_t used = 0;
        for (int r = 0; ok && r < given->receiver_count; r++) {
            if (owners[r] != rank) continue;
            ok = used + trace <= message.bytes ||
                 ws_runtime_error(error, "rank %d has other receivers than rank 0", rank);
            if (ok) memcpy((char *)all.data + (size_t)r * trace, from + used, trace);
            used += trace;
        }
        free(message.data);
    }
    ok = ok && a->sink->traces(a->sink->context, shot, which, &all, error);
    ws_array_free(&all);
    free(owners);
    return ok;
}

static ws_span node_share(const ws_domain *domain, int rank) {
    int first = ws_cut_at(&domain->cuts, rank);
    return (ws_span){first, ws_cut_at(&domain->cuts, rank + 1) - first};
}

/* A snapshot, or with a time of -1 a final field, on its way to rank 0's sink. */
typedef struct {
    const assembly *a;
    int shot, which, time;
    ws_array all; /* has data only if the sink cannot take planes */
} picture;

static ws_span share_of(const picture *p, int rank) {
    return (p->time < 0 ? node_share : ws_snapshot_share)(p->a->domain, rank);
}

static const int *size_of(const picture *p) {
    const ws_job *job = &p->a->domain->whole->job;
    return p->time < 0 ? job->grid_size : job->view_size;
}

static size_t plane_bytes(const picture *p) {
    return ws_plane_values(&p->a->domain->cuts, size_of(p)) * ws_type_size(p->all.type);
}

static bool take_planes(void *context, int rank, const void *data, size_t bytes, ws_error *error) {
    const picture *p = context;
    const ws_sink *sink = p->a->sink;
    ws_span share = share_of(p, rank);
    if (bytes != (size_t)share.count * plane_bytes(p))
        return ws_runtime_error(error, "rank %d's results for shot %d have another shape than rank 0's", rank,
                                p->shot);
    if (p->all.data) {
        memcpy((char *)p->all.data + (size_t)share.first * plane_bytes(p), data, bytes);
        return true;
    }
    ws_array planes = p->all;
    planes.shape[0] = (size_t)share.count;
    planes.data = (void *)data;
    return !bytes || sink->planes(sink->context, p->shot, p->which, p->time, share.first, &planes, error);
}

/* This rank's planes start at plane `first` of `values`. */
static bool hand_in(picture p, const ws_array *values, int first, ws_error *error) {
    const ws_domain *domain = p.a->domain;
    const ws_sink *sink = p.a->sink;
    ws_array shape = p.all = ws_grid_array(&domain->whole->job, size_of(&p), values->type, NULL);
    bool assembles = domain->rank == 0 && !sink->planes;
    bool ok = (!assembles || ws_array_create(&p.all, shape.rank, shape.shape, shape.type, error)) &&
              ws_gather(domain->communicator, domain->cuts.count,
                        (const char *)values->data + (size_t)first * plane_bytes(&p),
                        (size_t)share_of(&p, domain->rank).count * plane_bytes(&p), take_planes, &p, error);
    if (ok && assembles)
        ok = p.time < 0 ? sink->final(sink->context, p.shot, p.which, &p.all, error)
                        : sink->snapshot(sink->context, p.shot, p.which, p.time, &p.all, error);
    ws_array_free(&p.all);
    return ok;
}

static bool on_snapshot(void *context, int shot, int which, int time, const ws_array *values,
                        ws_error *error) {
    return hand_in((picture){context, shot, which, time, {0}}, values, 0, error);
}

static bool on_final(void *context, int shot, int which, const ws_array *values, ws_error *error) {
    const ws_domain *domain = ((assembly *)context)->domain;
    return hand_in((picture){context, shot, which, -1, {0}}, values,
                   domain->own[WS_LOW] - domain->slab.first_node, error);
}

static bool on_done(void *context, int shot, ws_error *error) {
    const assembly *a = context;
    return a->domain->rank || !a->sink->shot_done || a->sink->shot_done(a->sink->context, shot, error);
}

static bool run_batch(const ws_domain *domain, ws_run *run, ws_error *error) {
    if (!ws_start_batch(run, error)) return false;
    for (int step = 0, last = domain->plan->job.total_steps;;
         step = ws_min(step + domain->cuts.interval, last)) {
        if (!ws_advance_batch(run, step, error) ||
            !ws_renew_halos(domain, domain->plan, ws_state_of_run(run).flight, error))
            return false;
        if (step == last) return ws_finish_batch(run, error);
    }
}

/* Slabs differ in size, so they may have chosen different batches. */
static bool agree_on_batch(const ws_domain *domain, int *batch, ws_error *error) {
    int ranks = ws_ranks_of(domain->communicator).count, *batches = calloc((size_t)ranks, sizeof *batches);
    if (!batches) return ws_out_of_memory(error);
    batches[domain->rank] = domain->plan ? domain->plan->schedule.batch : INT_MAX;
    bool ok = ws_allreduce_or(domain->communicator, batches, (size_t)ranks * sizeof *batches, error);
    *batch = INT_MAX;
    for (int rank = 0; rank < ranks; rank++) *batch = ws_min(*batch, batches[rank]);
    free(batches);
    return ok;
}

static bool on_progress(void *context, double done, double total) {
    const ws_domain *domain = context;
    const ws_observer *observer = &domain->whole->settings.observer;
    double scale = domain->whole->job.cells / domain->plan->job.cells;
    return !observer->progress || observer->progress(observer->context, done * scale, total * scale);
}

bool ws_run_domain(ws_domain *domain, const ws_order *order, const ws_sink *sink, ws_error *error) {
    if (order->saves || order->loads)
        return ws_input_error(
            error, WS_NOWHERE,
            "--save-state and --continue do not work with --split domain; split the shots, or "
            "run in one piece");
    int batch;
    if (!agree_on_batch(domain, &batch, error)) return false;
    ws_plan *plan = domain->plan;
    if (!plan) return true;
    assembly a = {domain, order, sink, 0};
    ws_sink own = {.wants_shot = wants_shot,
                   .traces = order->traces ? on_traces : NULL,
                   .snapshot = order->snapshots ? on_snapshot : NULL,
                   .final = order->finals ? on_final : NULL,
                   .shot_done = on_done,
                   .context = &a};
    ws_observer observer = {.progress = on_progress, .context = domain};
    plan->engine->error.status = WS_OK;
    ws_run *run = ws_open_run(&plan->job, plan->engine, &own, &observer, batch, error);
    bool ok = run != NULL;
    while (ok && ws_state_of_run(run).shots_left) ok = run_batch(domain, run, error);
    if (ok) ws_report_times(plan, ws_state_of_run(run).times);
    ws_close_run(run);
    ws_report *report = &domain->whole->report;
    memcpy(report->schedule, plan->report.schedule, sizeof report->schedule);
    report->backend = plan->report.backend;
    report->tuned = plan->report.tuned;
    report->seconds = plan->report.seconds;
    return ok;
}

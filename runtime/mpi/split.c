#include "runtime/mpi/domain/domain.h"
#include "runtime/system/clock.h"
#include "runtime/system/machine.h"

#include <stdlib.h>
#include <string.h>

bool ws_broadcast_request(ws_communicator *communicator, int shots, ws_sink *sink, bool **wanted,
                          ws_error *error) {
    unsigned kinds[] = {sink->kinds, sink->loads_states};
    if (!(*wanted = calloc((size_t)shots, sizeof **wanted))) return ws_out_of_memory(error);
    for (int shot = 0; shot < shots; shot++) (*wanted)[shot] = ws_sink_wants(sink, shot);
    if (!ws_broadcast(communicator, 0, kinds, sizeof kinds, error)) return false;
    sink->kinds = kinds[0];
    sink->loads_states = kinds[1];
    return ws_broadcast(communicator, 0, *wanted, (size_t)shots * sizeof **wanted, error);
}

static bool run_own_shots(void *plan, const ws_sink *batch, ws_error *error) {
    return ws_forward_unwrapped(plan, batch, error);
}

static bool forward_by_shots(void *plan, const ws_sink *sink, ws_error *error) {
    ws_communicator *communicator = ws_wrapper_of(plan)->settings.communicator;
    const ws_problem *problem = ws_compilation_of(plan)->problem;
    bool *wanted = NULL;
    ws_shot_work work = {.shot_count = problem->shot_count,
                         .run = run_own_shots,
                         .context = plan,
                         .observer = ws_observer_of_plan(plan),
                         .sink = *sink};
    bool ok = ws_broadcast_request(communicator, problem->shot_count, &work.sink, &wanted, error);
    work.wanted = wanted;
    work.batch = work.sink.loads_states || ws_has_aperture(problem) ? 1 : ws_schedule_of(plan)->batch;
    double start = ws_now();
    ok = ok && ws_share_shots(communicator, &work, error);
    ws_mutable_report(plan)->seconds.stepping = ws_now() - start;
    free(wanted);
    return ok && ws_barrier(communicator, error);
}

static ws_plan *plan_by_shots(const ws_problem *problem, const ws_settings *settings, ws_error *error) {
    ws_settings own = *settings;
    own.plan_on_ranks = NULL;
    ws_plan *plan = ws_plan_create(problem, &own, error);
    int ranks = ws_ranks_of(settings->communicator).count;
    if (plan)
        ws_wrap_plan(plan,
                     &(ws_plan_wrapper){.forward = forward_by_shots, .context = plan, .settings = *settings});
    if (plan && problem->shot_count < ranks && !settings->without_kernels && !settings->gradient)
        ws_note(&settings->observer, "only %d of the %d ranks have a shot; --split domain shares each one",
                problem->shot_count, ranks);
    return plan;
}

static bool check_alike(const ws_plan *plan, ws_communicator *communicator, ws_error *error) {
    const ws_job *job = ws_job_of(plan);
    const ws_descriptor *d = job->descriptor;
    const double own[] = {job->dt,        job->total_steps,    job->shot_count, d->record_count,
                          d->final_count, job->snapshot_count, d->cells,        d->type};
    double first[sizeof own / sizeof *own];
    memcpy(first, own, sizeof own);
    if (!ws_broadcast(communicator, 0, first, sizeof first, error)) return false;
    for (size_t k = 0; k < sizeof own / sizeof *own; k++)
        if (own[k] != first[k])
            return ws_input_error(
                error, WS_NOWHERE,
                "this is not rank 0's simulation; give every rank the same script, options and files");
    return ws_barrier(communicator, error);
}

static ws_plan *plan_on_ranks(const ws_problem *problem, const ws_settings *settings, ws_error *error) {
    ws_settings own = *settings;
    if (own.split == WS_SPLIT_DOMAIN && ws_has_fibre(problem)) {
        ws_warn(&own.observer, WS_NOWHERE,
                "this is split by shots, because a fibre's gauges may cross the cuts");
        own.split = WS_SPLIT_SHOTS;
    }
    ws_plan *plan = (own.split == WS_SPLIT_DOMAIN ? ws_plan_in_slabs : plan_by_shots)(problem, &own, error);
    if (plan) ws_mutable_report(plan)->ranks = ws_ranks_of(settings->communicator).count;
    if (plan && check_alike(plan, settings->communicator, error)) return plan;
    ws_plan_free(plan);
    return NULL;
}

void ws_share_machine(ws_settings *settings) {
    ws_ranks ranks = ws_ranks_of(settings->communicator);
    if (!settings->threads && !getenv("OMP_NUM_THREADS"))
        settings->threads = ws_max(ws_core_count() / ranks.sharing_cores, 1);
    int gpus = settings->backend == WS_AUTO || settings->backend == WS_CUDA ? ws_count_gpus() : 0;
    bool spreads = gpus && settings->device == WS_ANY_GPU;
    if (spreads) settings->device = ranks.local_rank % gpus;
    settings->ranks_sharing_memory = spreads ? (ranks.local_count + gpus - 1) / gpus : ranks.local_count;
    settings->plan_on_ranks = plan_on_ranks;
}

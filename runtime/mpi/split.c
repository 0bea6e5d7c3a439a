#include "runtime/exec/host/host.h"
#include "runtime/mpi/internal.h"

#include <stdlib.h>
#include <string.h>

struct ws_split_plan {
    ws_communicator *communicator;
    ws_plan *plan;     /* of the whole */
    ws_domain *domain; /* if that is what is split */
};

void ws_share_machine(ws_settings *settings) {
    ws_ranks ranks = ws_ranks_of(settings->communicator);
    if (!settings->threads && !getenv("OMP_NUM_THREADS"))
        settings->threads = ws_max(ws_core_count() / ranks.sharing_cores, 1);
    bool may_use_gpu = settings->backend == WS_AUTO || settings->backend == WS_CUDA;
    int gpus = may_use_gpu && settings->device == WS_ANY_GPU ? ws_count_gpus() : 0;
    if (gpus) settings->device = ranks.local_rank % gpus;
}

static bool check_alike(ws_split_plan *split, ws_error *error) {
    const ws_job *job = &split->plan->job;
    const double own[] = {job->dt,          job->total_steps, job->shot_count, job->record_count,
                          job->final_count, job->view_times,  job->cells,      split->plan->descriptor.type};
    double first[sizeof own / sizeof *own];
    memcpy(first, own, sizeof own);
    if (!ws_broadcast(split->communicator, 0, first, sizeof first, error)) return false;
    for (size_t k = 0; k < sizeof own / sizeof *own; k++)
        if (own[k] != first[k])
            return ws_input_error(
                error, WS_NOWHERE,
                "this is not rank 0's simulation; give every rank the same script, options and files");
    return ws_barrier(split->communicator, error);
}

ws_split_plan *ws_plan_split(const ws_problem *problem, const ws_settings *settings, ws_error *error) {
    ws_split_plan *split = calloc(1, sizeof *split);
    if (!split) {
        (void)ws_out_of_memory(error);
        return NULL;
    }
    split->communicator = settings->communicator;
    if (settings->split == WS_SPLIT_SHOTS) {
        split->plan = ws_plan_create(problem, settings, error);
    } else if ((split->domain = ws_cut_domain(problem, settings, error)) &&
               ws_plan_slab(split->domain, error)) {
        split->plan = split->domain->whole;
    }
    if (!split->plan || !check_alike(split, error)) {
        ws_free_split(split);
        return NULL;
    }
    int ranks = split->plan->report.ranks = ws_ranks_of(split->communicator).count;
    if (!split->domain && problem->shot_count < ranks)
        ws_note(&split->plan->settings.observer,
                "only %d of the %d ranks have a shot; --split domain shares each one", problem->shot_count,
                ranks);
    return split;
}

ws_plan *ws_plan_of_split(const ws_split_plan *split) { return split->plan; }

const uint32_t *ws_checksums_of_split(const ws_split_plan *split) {
    return split->domain ? split->domain->checksums : NULL;
}

bool ws_reload_split(ws_split_plan *split, ws_error *error) {
    return split->domain ? ws_reload_domain(split->domain, error) : ws_plan_reload(split->plan, error);
}

bool ws_run_split(ws_split_plan *split, const ws_sink *sink, ws_error *error) {
    int all = split->plan->problem->shot_count, *shots = calloc((size_t)all, sizeof *shots);
    if (!shots) return ws_out_of_memory(error);
    ws_order order = {sink->traces, sink->snapshot, sink->final, sink->save_state, sink->load_state, 0, NULL};
    for (int shot = 0; shot < all; shot++)
        if (!sink->wants_shot || sink->wants_shot(sink->context, shot)) shots[order.count++] = shot;
    bool ok = ws_broadcast(split->communicator, 0, &order, sizeof order, error) &&
              ws_broadcast(split->communicator, 0, shots, (size_t)all * sizeof *shots, error);
    order.shots = shots;
    ok = ok && (split->domain ? ws_run_domain(split->domain, &order, sink, error)
                              : ws_deal_shots(split->plan, split->communicator, &order, sink, error));
    free(shots);
    return ok && ws_barrier(split->communicator, error);
}

void ws_free_split(ws_split_plan *split) {
    if (!split) return;
    if (split->domain)
        ws_free_domain(split->domain);
    else
        ws_plan_free(split->plan);
    free(split);
}

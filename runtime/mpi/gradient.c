#include "runtime/mpi/gradient.h"

#include "runtime/mpi/internal.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

const ws_problem *ws_split_gradient(ws_gradient *gradient, const ws_settings *settings, ws_error *error) {
    if (!ws_is_split(settings)) return &gradient->problem;
    gradient->communicator = settings->communicator;
    if (!(gradient->portion = settings->portion)) return &gradient->problem;
    gradient->domain = ws_cut_domain(&gradient->problem, settings, error);
    return gradient->domain ? &gradient->domain->problem : NULL;
}

int ws_ranks_sharing_memory(const ws_gradient *gradient) {
    int ranks = ws_ranks_of(gradient->communicator).local_count;
    int devices = ranks > 1 && gradient->plan->backend == WS_CUDA ? ws_max(ws_count_gpus(), 1) : 1;
    return (ranks + devices - 1) / devices;
}

bool ws_agree_on_budget(ws_gradient *gradient, ws_error *error) {
    if (!gradient->communicator) return true;
    ws_report *report = &gradient->plan->report;
    report->ranks = ws_ranks_of(gradient->communicator).count;
    if (gradient->domain) report->cells = gradient->domain->whole->report.cells;
    ws_gradient_budget *all = calloc((size_t)report->ranks, sizeof *all), *own = &gradient->budget;
    if (!all) return ws_out_of_memory(error);
    all[ws_ranks_of(gradient->communicator).rank] = *own;
    bool ok = ws_allreduce_or(gradient->communicator, all, (size_t)report->ranks * sizeof *all, error);
    /* Slabs must step alike, so all take the budget of the one that is shortest of room. */
    const ws_gradient_budget *tightest = all;
    for (const ws_gradient_budget *other = all; other < all + report->ranks; other++)
        if (other->batch < tightest->batch ||
            (other->batch == tightest->batch && other->forward_runs > tightest->forward_runs))
            tightest = other;
    if (gradient->domain) *own = *tightest;
    own->batch = tightest->batch;
    free(all);
    return ok;
}

bool ws_reload_gradient_plan(ws_gradient *gradient, ws_error *error) {
    ws_domain *domain = gradient->domain;
    if (!domain) return ws_reload_plan(gradient->plan, &gradient->model, error);
    for (int m = 0; m < WS_MAX_MATERIALS; m++)
        domain->problem.model[m].constant = gradient->problem.model[m].constant;
    ws_model_facts facts;
    return ws_survey_together(domain, &facts, error) &&
           ws_check_stable(domain->whole, &facts, domain->whole->job.dt, error) &&
           ws_allreduce_ok(gradient->communicator, ws_reload_plan(gradient->plan, &gradient->model, error),
                           error);
}

void ws_unsplit_gradient(ws_gradient *gradient) {
    ws_free_domain(gradient->domain);
    gradient->domain = NULL;
}

int ws_steps_to_exchange(const ws_sweep *sweep, int step, bool forwards) {
    const ws_domain *domain = sweep->gradient->domain;
    if (!domain) return INT_MAX / 2;
    int interval = domain->cuts.interval;
    return forwards ? interval - step % interval : (step + interval - 1) % interval + 1;
}

bool ws_exchange(const ws_sweep *sweep, ws_flight *flight) {
    const ws_domain *domain = sweep->gradient->domain;
    return !domain || ws_renew_halos(domain, sweep->plan, flight, sweep->error);
}

bool ws_join_series(const ws_sweep *sweep, int shot, const ws_array *series) {
    const ws_domain *domain = sweep->gradient->domain;
    if (!domain) return true;
    const ws_shot *given = &domain->problem.shots[shot];
    size_t rows = series->shape[1], receivers = (size_t)given->receiver_count;
    for (size_t row = 0; row < rows; row++) {
        if (ws_owner_of(domain->whole, &domain->cuts, &given->receivers[row % receivers]) == domain->rank)
            continue;
        for (size_t step = 0; step < series->shape[0]; step++)
            ws_array_set((ws_array *)series, step * rows + row, 0);
    }
    return ws_allreduce_or(domain->communicator, series->data, ws_array_bytes(series), sweep->error);
}

bool ws_leave_slab(const ws_gradient *gradient, bool whole, ws_array *values, ws_error *error) {
    if (!gradient->domain) return true;
    ws_array slab = *values;
    bool ok = (whole ? ws_join_planes : ws_spread_planes)(gradient->portion, &slab,
                                                          gradient->domain->slab.first_node, values, error);
    ws_array_free(&slab);
    return ok;
}

const void *ws_slab_within(const ws_gradient *gradient, const ws_array *whole) {
    const ws_domain *domain = gradient->domain;
    return domain ? ws_planes_of(gradient->portion, whole, 0, (ws_planes){domain->slab.first_node, 0}).data
                  : whole->data;
}

bool ws_owns_source(const ws_gradient *gradient, const ws_source *source) {
    const ws_domain *domain = gradient->domain;
    return !domain || ws_owner_of(domain->whole, &domain->cuts, &source->point) == domain->rank;
}

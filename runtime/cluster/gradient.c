#include "runtime/cluster/gradient.h"

#include "runtime/cluster/internal.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static bool by_shots(const ws_gradient *gradient) { return gradient->team && !gradient->domain; }

/* Why slabs would not give one process's bits, or NULL. */
static const char *obstacle(const ws_gradient *gradient) {
    const ws_cuts *cuts = &gradient->domain->cuts;
    if (cuts->count < ws_ranks_of(gradient->team).count) return "the grid is too narrow for a slab a rank";
    if (cuts->periodic) return "x is periodic";
    return gradient->options.compressed ? "checkpoints are compressed" : NULL;
}

const ws_problem *ws_split_gradient(ws_gradient *gradient, const ws_settings *settings, ws_error *error) {
    if (!ws_is_split(settings)) return &gradient->problem;
    gradient->team = settings->team;
    if (settings->split == WS_SPLIT_SHOTS) return &gradient->problem;
    if (!(gradient->domain = ws_cut_domain(&gradient->problem, settings, error))) return NULL;
    if (!obstacle(gradient)) return &gradient->domain->problem;
    ws_warn(gradient->domain->whole, WS_NOWHERE, "this gradient is split by shots, because %s",
            obstacle(gradient));
    ws_unsplit_gradient(gradient);
    return &gradient->problem;
}

bool ws_agree_on_budget(ws_gradient *gradient, ws_error *error) {
    if (!gradient->team) return true;
    ws_report *report = &gradient->plan->report;
    report->ranks = ws_ranks_of(gradient->team).count;
    if (gradient->domain) report->cells = gradient->domain->whole->report.cells;
    ws_gradient_budget *all = calloc((size_t)report->ranks, sizeof *all), *own = &gradient->budget;
    if (!all) return ws_out_of_memory(error);
    all[ws_ranks_of(gradient->team).rank] = *own;
    bool ok = ws_pool_bytes(gradient->team, all, (size_t)report->ranks * sizeof *all, error);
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

bool ws_resurvey_gradient(ws_gradient *gradient, ws_error *error) {
    ws_domain *domain = gradient->domain;
    if (!domain) return true;
    for (int m = 0; m < WS_MAX_MATERIALS; m++)
        domain->problem.model[m].constant = gradient->problem.model[m].constant;
    ws_model_facts facts;
    return ws_survey_together(domain, &facts, error) &&
           ws_check_stable(domain->whole, &facts, domain->whole->job.dt, error);
}

void ws_unsplit_gradient(ws_gradient *gradient) {
    ws_free_domain(gradient->domain);
    gradient->domain = NULL;
}

bool ws_sweep_is_well(const ws_sweep *sweep) {
    return !sweep->gradient->team || ws_team_is_well(sweep->gradient->team, sweep->error);
}

int ws_batch_size(const ws_gradient *gradient, int shots) {
    int ranks = by_shots(gradient) ? ws_ranks_of(gradient->team).count : 1;
    return ws_min(gradient->budget.batch, (shots + ranks - 1) / ranks);
}

static int taker_of(const ws_gradient *gradient, int batch) {
    return batch % ws_ranks_of(gradient->team).count;
}

bool ws_takes_batch(const ws_gradient *gradient, int batch) {
    return !by_shots(gradient) || taker_of(gradient, batch) == ws_ranks_of(gradient->team).rank;
}

/* Counts from 0, and is false after the last. One that is not taken has no data. */
static bool total_numbered(const ws_sweep *sweep, int number, ws_array *total) {
    const ws_plan *plan = sweep->plan;
    int materials = plan->program->equations->material_count;
    if (number == 0)
        *total = (ws_array){
            .rank = 2,
            .shape = {(size_t)plan->formulas.coefficient_count, (size_t)ws_box_cells(&plan->anatomy)},
            .float64 = true,
            .data = sweep->totals->by_coefficient};
    else if (number <= materials)
        *total = sweep->totals->by_material[number - 1];
    else if (number <= materials + sweep->loss->total_count)
        *total = sweep->loss->totals[number - materials - 1];
    return number <= materials + sweep->loss->total_count;
}

bool ws_await_totals(const ws_sweep *sweep, int batch) {
    const ws_gradient *gradient = sweep->gradient;
    ws_array total = {0};
    for (int k = 0; by_shots(gradient) && batch > 0 && total_numbered(sweep, k, &total); k++)
        if (total.data && !ws_receive_into(gradient->team, taker_of(gradient, batch - 1), WS_MAIL_TOTALS,
                                           total.data, ws_array_bytes(&total), sweep->error))
            return false;
    return true;
}

bool ws_pass_totals(const ws_sweep *sweep, int batch, bool last) {
    const ws_gradient *gradient = sweep->gradient;
    ws_array total = {0};
    for (int k = 0; by_shots(gradient) && total_numbered(sweep, k, &total); k++) {
        if (!total.data) continue;
        ws_letter letter = {.kind = WS_MAIL_TOTALS, .bytes = ws_array_bytes(&total), .data = total.data};
        if (!last && ws_takes_batch(gradient, batch))
            ws_send(gradient->team, taker_of(gradient, batch + 1), letter);
        if (last &&
            !ws_broadcast(gradient->team, taker_of(gradient, batch), letter.data, letter.bytes, sweep->error))
            return false;
    }
    return true;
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
    return ws_pool_bytes(domain->team, series->data, ws_array_bytes(series), sweep->error);
}

static size_t plane_bytes(const ws_domain *domain, const ws_array *values) {
    return ws_plane_values(&domain->cuts, domain->whole->job.grid_size) * ws_real_size(values->float64);
}

bool ws_join_slabs(const ws_gradient *gradient, ws_array *values, ws_error *error) {
    const ws_domain *domain = gradient->domain;
    if (!domain) return true;
    ws_array whole,
        shape = ws_grid_array(&domain->whole->job, domain->whole->job.grid_size, values->float64, NULL);
    if (!ws_array_create(&whole, shape.rank, shape.shape, shape.float64, error)) return false;
    size_t plane = plane_bytes(domain, values);
    bool ok = true;
    for (int rank = 0; ok && rank < domain->cuts.count; rank++) {
        int first = ws_cut_at(&domain->cuts, rank);
        size_t bytes = (size_t)(ws_cut_at(&domain->cuts, rank + 1) - first) * plane;
        char *planes = (char *)whole.data + (size_t)first * plane;
        if (rank == domain->rank)
            memcpy(planes, (char *)values->data + (size_t)(first - domain->slab.first_node) * plane, bytes);
        ok = ws_broadcast(domain->team, rank, planes, bytes, error);
    }
    ws_array_free(values);
    *values = whole;
    return ok;
}

const void *ws_slab_within(const ws_gradient *gradient, const ws_array *whole) {
    const ws_domain *domain = gradient->domain;
    return (const char *)whole->data +
           (domain ? (size_t)domain->slab.first_node * plane_bytes(domain, whole) : 0);
}

bool ws_owns_source(const ws_gradient *gradient, const ws_source *source) {
    const ws_domain *domain = gradient->domain;
    return !domain || ws_owner_of(domain->whole, &domain->cuts, &source->point) == domain->rank;
}

/* Plans the whole, which fixes the step and the layers, and then this rank's slab as a window of it. */
#include "runtime/mpi/domain/domain.h"

#include <stdlib.h>
#include <string.h>

/* Every slab keeps every source, for the part of it that falls there, but only its own receivers. */
static bool cut_receivers(ws_domain *domain) {
    const ws_compilation *whole = ws_compilation_of(domain->whole);
    ws_shot *shots = WS_NEW(&domain->arena, ws_shot, whole->problem->shot_count);
    for (int k = 0; shots && k < whole->problem->shot_count; k++) {
        const ws_shot *given = &whole->problem->shots[k];
        bool repeats = k > 0 && given->receivers == given[-1].receivers &&
                       given->receiver_count == given[-1].receiver_count;
        ws_point *own = repeats ? NULL : WS_NEW(&domain->arena, ws_point, given->receiver_count);
        shots[k] = *given;
        shots[k].receivers = repeats ? shots[k - 1].receivers : own;
        shots[k].receiver_count = repeats ? shots[k - 1].receiver_count : 0;
        ws_gauge *gauges =
            repeats || !given->gauges ? NULL : WS_NEW(&domain->arena, ws_gauge, given->receiver_count);
        shots[k].gauges = repeats ? shots[k - 1].gauges : gauges;
        for (int r = 0; own && r < given->receiver_count; r++) {
            if (ws_owner_of(whole, &domain->cuts, &given->receivers[r]) != domain->rank) continue;
            if (gauges) gauges[shots[k].receiver_count] = given->gauges[r];
            own[shots[k].receiver_count++] = given->receivers[r];
        }
    }
    domain->window.shots = shots;
    return !domain->arena.failed;
}

static void cut_window(ws_domain *domain) {
    const ws_cuts *cuts = &domain->cuts;
    ws_window *window = &domain->window;
    int axis = cuts->axis, ends[2];
    *window = ws_whole_window(domain->whole);
    for (int side = 0; side < 2; side++) {
        bool is_cut = ws_neighbour(cuts, domain->rank, side) >= 0;
        ends[side] = domain->own[side] + (!is_cut ? 0 : side == WS_LOW ? -cuts->halo : cuts->halo);
        /* A layer at a cut is there only for its code. On the fast axis, its width keeps vectors in place. */
        if (is_cut && axis != WS_FAST)
            window->sides[axis][side].cells = ws_min(window->sides[axis][side].cells, 1);
    }
    window->first[axis] = ends[WS_LOW];
    window->size[axis] = ends[WS_HIGH] - ends[WS_LOW];
    window->own.low[axis] = domain->own[WS_LOW];
    window->own.high[axis] = domain->own[WS_HIGH];
    window->materials = &domain->model;
    window->hooks = cuts->count > 1 ? &domain->hooks : NULL;
}

/* Slabs must step alike, so all take the batch and the checkpoints of the one that is shortest of room. */
static bool agree_on_schedule(ws_domain *domain, bool is_gradient, ws_error *error) {
    size_t ranks = (size_t)ws_ranks_of(domain->communicator).count;
    ws_checkpoint_schedule *all = calloc(ranks, sizeof *all), *tightest = all;
    if (!all) return ws_out_of_memory(error);
    if (is_gradient) all[domain->rank] = *ws_checkpoints_of(domain->slab);
    if (domain->slab) all[domain->rank].batch = ws_schedule_of(domain->slab)->batch;
    bool ok = ws_allreduce_or(domain->communicator, all, ranks * sizeof *all, error);
    for (ws_checkpoint_schedule *other = all; other < all + domain->cuts.count; other++)
        if (other->batch < tightest->batch ||
            (other->batch == tightest->batch && other->forward_runs > tightest->forward_runs))
            tightest = other;
    if (ok && is_gradient) ws_use_checkpoints(domain->slab, tightest);
    if (ok && domain->slab) ws_limit_batch(domain->slab, tightest->batch);
    free(all);
    return ok;
}

static bool plan_slab(ws_domain *domain, const ws_settings *settings, ws_error *error) {
    const ws_cuts *cuts = &domain->cuts;
    int ranks = ws_ranks_of(domain->communicator).count;
    if (cuts->count < ranks)
        ws_note(&settings->observer,
                "only %d of the %d ranks have a slab, since each needs %d of the %d nodes along x",
                cuts->count, ranks, cuts->halo * (1 + cuts->periodic), cuts->nodes);
    if (domain->rank < cuts->count) {
        cut_window(domain);
        /* A loss is of whole shots, so a gradient's slabs keep all receivers. */
        if (!settings->gradient && !cut_receivers(domain)) return ws_out_of_memory(error);
        if (!(domain->slab = ws_plan_window(domain->whole, &domain->window, settings, error))) return false;
        ws_set_halo_hooks(domain, settings->gradient);
    }
    return agree_on_schedule(domain, settings->gradient, error);
}

static bool scan(void *context, ws_limits *limits, ws_error *error) {
    ws_domain *domain = context;
    return ws_scan_together(domain, ws_compilation_of(domain->whole), &ws_wrapper_of(domain->whole)->settings,
                            ws_job_of(domain->whole)->dt, limits, error);
}

/* A gradient's slab borrows the model, for the chain rule. */
static void release_unused_model(ws_domain *domain, const ws_settings *settings) {
    if (!settings->gradient) ws_release_materials(&domain->model);
}

static bool reload(void *context, ws_error *error) {
    ws_domain *domain = context;
    const ws_settings *settings = &ws_wrapper_of(domain->whole)->settings;
    ws_limits limits;
    bool ok =
        (settings->limits ||
         (scan(domain, &limits, error) &&
          ws_check_stable(ws_compilation_of(domain->whole), &limits, ws_job_of(domain->whole)->dt, error))) &&
        ws_allreduce_ok(domain->communicator, !domain->slab || ws_plan_reload(domain->slab, error), error) &&
        (!settings->gradient || agree_on_schedule(domain, true, error));
    release_unused_model(domain, settings);
    return ok;
}

static void close_domain(void *context) {
    ws_domain *domain = context;
    ws_release_halos(domain);
    ws_plan_free(domain->slab);
    ws_release_materials(&domain->model);
    ws_arena_free(&domain->arena);
    free(domain);
}

static bool choose_cuts(ws_domain *domain, const ws_compilation *c, const ws_portion *portion,
                        ws_error *error) {
    int ranks = ws_ranks_of(domain->communicator).count;
    if (portion) domain->portion = *portion;
    domain->cuts = portion ? portion->cuts : ws_choose_cuts(c, ranks);
    for (int side = 0; side < 2; side++) domain->own[side] = ws_cut_at(&domain->cuts, domain->rank + side);
    return !portion || ws_fit_cuts(c, portion->margin, &domain->cuts) ||
           ws_input_error(error, c->problem->place,
                          "these equations reach too far for %d slabs; use fewer ranks, or --split shots",
                          ranks);
}

static bool plan_whole(ws_domain *domain, const ws_problem *problem, const ws_settings *settings,
                       ws_error *error) {
    if (ws_has_aperture(problem))
        return ws_input_error(error, problem->place,
                              "an aperture cuts the grid already; use --split shots with it");
    ws_compilation *c = ws_compile_problem(problem, settings, error);
    ws_limits limits = settings->limits ? *settings->limits : (ws_limits){0};
    bool ok = c && choose_cuts(domain, c, settings->portion, error) &&
              (settings->limits || (ws_check_points(c, &settings->observer, error) &&
                                    ws_scan_together(domain, c, settings, problem->time.dt, &limits, error)));
    ws_free_compilation(c);
    ws_settings own = *settings;
    own.plan_on_ranks = NULL;
    own.without_kernels = true;
    own.limits = &limits;
    return ok && (domain->whole = ws_plan_create(problem, &own, error)) &&
           (settings->limits ||
            ws_check_stable(ws_compilation_of(domain->whole), &limits, ws_job_of(domain->whole)->dt, error));
}

/* The model may have asked for another program, which reaches further. Each rank then needs other planes. */
static bool fit_cuts_to_plan(ws_domain *domain, const ws_settings *settings, ws_error *error) {
    const ws_compilation *c = ws_compilation_of(domain->whole);
    ws_cuts before = domain->cuts;
    if (!choose_cuts(domain, c, settings->portion, error)) return false;
    bool holds_enough = domain->cuts.halo <= ws_max(before.halo, ws_scan_reach(c));
    for (int rank = 0; rank < ws_ranks_of(domain->communicator).count; rank++)
        holds_enough &= ws_cut_at(&before, rank) == ws_cut_at(&domain->cuts, rank);
    ws_settings quiet = *settings;
    quiet.observer = (ws_observer){0};
    return settings->limits || holds_enough ||
           ws_scan_together(domain, c, &quiet, ws_job_of(domain->whole)->dt, &(ws_limits){0}, error);
}

ws_plan *ws_plan_in_slabs(const ws_problem *problem, const ws_settings *settings, ws_error *error) {
    ws_domain *domain = calloc(1, sizeof *domain);
    if (!domain) return (void)ws_out_of_memory(error), NULL;
    domain->rank = ws_ranks_of(domain->communicator = settings->communicator).rank;
    bool ok = plan_whole(domain, problem, settings, error) && fit_cuts_to_plan(domain, settings, error) &&
              (settings->without_kernels || plan_slab(domain, settings, error));
    ws_plan *whole = domain->whole;
    release_unused_model(domain, settings);
    if (ok) {
        ws_wrap_plan(whole, &(ws_plan_wrapper){scan, reload, ws_forward_in_slabs, ws_convert_for_slabs,
                                               close_domain, domain, domain->slab, *settings});
        return whole;
    }
    close_domain(domain);
    ws_plan_free(whole);
    return NULL;
}

const uint32_t *ws_model_checksums(const ws_plan *plan) {
    const ws_plan_wrapper *wrapper = ws_wrapper_of(plan);
    return wrapper && wrapper->close == close_domain ? ((const ws_domain *)wrapper->context)->checksums
                                                     : NULL;
}

/* Plans a rank's slab. The whole fixes the step and the layers, and says where points lie. */
#include "runtime/mpi/internal.h"

#include <stdlib.h>
#include <string.h>

static int planes_before(const ws_domain *domain, int node) {
    const ws_job *job = &domain->whole->job;
    int axis = domain->cuts.axis, stride = job->view_stride[axis];
    int distance = ws_max(node - domain->whole->problem->snapshots.window.low[axis], 0);
    return ws_min((distance + stride - 1) / stride, job->view_size[axis]);
}

ws_span ws_snapshot_share(const ws_domain *domain, int rank) {
    int first = planes_before(domain, ws_cut_at(&domain->cuts, rank));
    return (ws_span){first, planes_before(domain, ws_cut_at(&domain->cuts, rank + 1)) - first};
}

/* A slab that misses the snapshots still takes them, of one plane, so that it keeps step with the others. */
static void cut_snapshots(ws_domain *domain) {
    int axis = domain->cuts.axis, stride = domain->whole->job.view_stride[axis];
    ws_box *window = &domain->problem.snapshots.window;
    ws_span share = ws_snapshot_share(domain, domain->rank);
    window->low[axis] = share.count ? window->low[axis] + share.first * stride - domain->slab.first_node : 0;
    window->high[axis] = window->low[axis] + ws_max(share.count - 1, 0) * stride + 1;
}

/* Every slab keeps every source, for the part of it that falls there, but only its own receivers. */
static bool cut_receivers(ws_domain *domain) {
    const ws_problem *whole = domain->whole->problem;
    ws_shot *shots = WS_NEW(&domain->arena, ws_shot, whole->shot_count);
    for (int k = 0; shots && k < whole->shot_count; k++) {
        const ws_shot *given = &whole->shots[k];
        bool repeats = k > 0 && given->receivers == given[-1].receivers &&
                       given->receiver_count == given[-1].receiver_count;
        ws_point *own = repeats ? NULL : WS_NEW(&domain->arena, ws_point, given->receiver_count);
        shots[k] = *given;
        shots[k].receivers = repeats ? shots[k - 1].receivers : own;
        shots[k].receiver_count = repeats ? shots[k - 1].receiver_count : 0;
        for (int r = 0; own && r < given->receiver_count; r++)
            if (ws_owner_of(domain->whole, &domain->cuts, &given->receivers[r]) == domain->rank)
                own[shots[k].receiver_count++] = given->receivers[r];
    }
    domain->problem.shots = shots;
    return !domain->arena.failed;
}

static void cut_grid(ws_domain *domain) {
    const ws_cuts *cuts = &domain->cuts;
    ws_scheme *scheme = &domain->problem.scheme;
    int axis = cuts->axis, ends[2];
    memcpy(scheme->sides, domain->whole->sides, sizeof scheme->sides);
    for (int side = 0; side < 2; side++) {
        bool cut = ws_neighbour(cuts, domain->rank, side) >= 0;
        ends[side] = domain->own[side] + (!cut ? 0 : side == WS_LOW ? -cuts->halo : cuts->halo);
        /* A layer at a cut is there only for its code. On the fast axis, its width keeps vectors in place. */
        if (cut && axis != WS_FAST)
            scheme->sides[axis][side].cells = ws_min(scheme->sides[axis][side].cells, 1);
    }
    domain->slab = (ws_slab){domain->whole, axis, ends[WS_LOW]};
    scheme->grid.size[axis] = ends[WS_HIGH] - ends[WS_LOW];
    scheme->grid.origin[axis] += ends[WS_LOW] * scheme->grid.spacing[axis];
}

static void describe_slab(ws_domain *domain) {
    const ws_problem *whole = domain->whole->problem;
    ws_problem *problem = &domain->problem;
    *problem = *whole;
    problem->slab = &domain->slab;
    problem->time.dt = domain->whole->job.dt;
    cut_grid(domain);
    if (problem->snapshots.count) cut_snapshots(domain);
    for (int m = 0; m < WS_MAX_MATERIALS; m++)
        domain->inputs[m] = (ws_slab_input){domain, &whole->model[m], &domain->model.values[m]};
    for (int f = 0; f < WS_MAX_FIELDS; f++)
        domain->inputs[WS_MAX_MATERIALS + f] = (ws_slab_input){domain, &whole->initial[f], NULL};
    for (ws_slab_input *input = domain->inputs; input < domain->inputs + WS_MAX_MATERIALS + WS_MAX_FIELDS;
         input++)
        if (input->input->fetch)
            *(input->held ? &problem->model[input->input - whole->model]
                          : &problem->initial[input->input - whole->initial]) =
                (ws_input){.fetch = ws_fetch_for_slab, .context = input, .place = input->input->place};
}

static bool plan_whole(ws_domain *domain, const ws_problem *problem, const ws_settings *settings,
                       ws_error *error) {
    if (ws_has_aperture(problem))
        return ws_input_error(error, problem->place,
                              "an aperture cuts the grid already; use --split shots with it");
    ws_plan *whole = domain->whole = ws_begin_plan(problem, settings, false, error);
    if (!whole) return false;
    ws_ranks ranks = ws_ranks_of(domain->communicator = settings->communicator);
    domain->rank = ranks.rank;
    const ws_portion *portion = settings->portion;
    domain->cuts = portion ? portion->cuts : ws_choose_cuts(whole, ranks.count);
    if (portion && !ws_fit_cuts(whole, portion->margin, &domain->cuts))
        return ws_input_error(error, problem->place,
                              "these equations reach too far for %d slabs; use fewer ranks, or --split shots",
                              ranks.count);
    for (int side = 0; side < 2; side++) domain->own[side] = ws_cut_at(&domain->cuts, ranks.rank + side);
    if (!ws_survey_together(domain, &whole->facts, error) || !ws_plan_time(whole, error) ||
        !ws_find_frequency(whole, error) || !ws_tune_layers(whole, error))
        return false;
    ws_check_resolution(whole);
    return true;
}

ws_domain *ws_cut_domain(const ws_problem *problem, const ws_settings *settings, ws_error *error) {
    ws_domain *domain = calloc(1, sizeof *domain);
    if (domain ? plan_whole(domain, problem, settings, error) : ws_out_of_memory(error)) {
        if (domain->rank < domain->cuts.count) describe_slab(domain);
        return domain;
    }
    ws_free_domain(domain);
    return NULL;
}

bool ws_plan_slab(ws_domain *domain, ws_error *error) {
    int ranks = ws_ranks_of(domain->communicator).count;
    if (domain->cuts.count < ranks)
        ws_note(&domain->whole->settings.observer,
                "only %d of the %d ranks have a slab, since each needs %d of the %d nodes along x",
                domain->cuts.count, ranks, domain->cuts.halo * (1 + domain->cuts.periodic),
                domain->cuts.nodes);
    if (domain->rank < domain->cuts.count) {
        if (!cut_receivers(domain)) return ws_out_of_memory(error);
        if (!(domain->plan = ws_plan_create(&domain->problem, &domain->whole->settings, error))) return false;
    }
    ws_release_model(&domain->model);
    return true;
}

bool ws_reload_domain(ws_domain *domain, ws_error *error) {
    ws_model_facts facts;
    bool ok = ws_survey_together(domain, &facts, error) &&
              ws_check_stable(domain->whole, &facts, domain->whole->job.dt, error) &&
              (!domain->plan || ws_plan_reload(domain->plan, error));
    ws_release_model(&domain->model);
    return ok;
}

void ws_free_domain(ws_domain *domain) {
    if (!domain) return;
    ws_plan_free(domain->plan);
    ws_plan_free(domain->whole);
    ws_release_model(&domain->model);
    ws_arena_free(&domain->arena);
    free(domain);
}

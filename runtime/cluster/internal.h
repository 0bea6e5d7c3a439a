/* The parts of a split plan. */
#ifndef WS_CLUSTER_INTERNAL_H
#define WS_CLUSTER_INTERNAL_H

#include "runtime/cluster/split.h"
#include "runtime/plan/internal.h"

/* What rank 0's sink asks for. */
typedef struct {
    bool traces, snapshots, finals, saves, loads;
    int count; /* of shots */
    int *shots;
} ws_order;

/* deal.c */
bool ws_deal_shots(ws_plan *plan, ws_team *team, const ws_order *order, const ws_sink *sink, ws_error *error);

/* Where the grid is cut along x. Ranks from `count` on have no slab. */
typedef struct {
    int axis, nodes, count;
    int low_layer, high_layer; /* cells, which weigh on the outer slabs */
    int halo;                  /* nodes that a slab keeps beyond each cut */
    int interval;              /* steps between exchanges */
    bool periodic;
} ws_cuts;

/* cuts.c */
ws_cuts ws_choose_cuts(const ws_plan *whole, int ranks);
/* The first node that a rank owns. It owns those before the next rank's. */
int ws_cut_at(const ws_cuts *cuts, int rank);
int ws_owner_of(const ws_plan *whole, const ws_cuts *cuts, const ws_point *point);
/* The rank across a cut, or -1. */
int ws_neighbour(const ws_cuts *cuts, int rank, int side);

typedef struct ws_domain ws_domain;

/* An input of the whole grid, as the slab sees it. */
typedef struct {
    ws_domain *domain;
    const ws_input *input;
    const ws_array *held; /* if it is a material */
} ws_slab_input;

struct ws_domain {
    ws_team *team;
    ws_plan *whole; /* has no engine */
    ws_cuts cuts;
    int rank, own[2]; /* nodes */
    ws_model model;   /* shaped like the whole, but only the planes near the slab take memory */
    uint32_t checksums[WS_MAX_MATERIALS];

    ws_slab slab;
    ws_problem problem;
    ws_slab_input inputs[WS_MAX_MATERIALS + WS_MAX_FIELDS];
    ws_plan *plan; /* NULL on a rank with no slab */
    ws_arena arena;
};

/* shared_model.c */
/* Reads this rank's part of the model, and finds the whole's facts together with the others. */
bool ws_survey_together(ws_domain *domain, ws_model_facts *facts, ws_error *error);
/* A ws_input's fetch, for a ws_slab_input. */
bool ws_fetch_for_slab(void *context, ws_array *values, ws_error *error);
/* The values in one plane across the axis of the cuts. */
size_t ws_plane_values(const ws_cuts *cuts, const int *size);

/* slab.c */
/* Plans the whole, and describes this rank's slab in `problem`. */
ws_domain *ws_cut_domain(const ws_problem *problem, const ws_settings *settings, ws_error *error);
bool ws_plan_slab(ws_domain *domain, ws_error *error);
bool ws_reload_domain(ws_domain *domain, ws_error *error);
/* The planes of a snapshot that a rank owns. */
ws_span ws_snapshot_share(const ws_domain *domain, int rank);
void ws_free_domain(ws_domain *domain);

/* halos.c */
/* Has the flight's next steps begin with right halos in all its carried arrays. Until then, only the part
 * that steps do not use up is right. */
bool ws_renew_halos(const ws_domain *domain, const ws_plan *plan, ws_flight *flight, ws_error *error);

/* assemble.c */
bool ws_run_domain(ws_domain *domain, const ws_order *order, const ws_sink *sink, ws_error *error);

#endif

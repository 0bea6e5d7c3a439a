/* The parts of a split plan. */
#ifndef WS_CLUSTER_INTERNAL_H
#define WS_CLUSTER_INTERNAL_H

#include "runtime/mpi/domain/portion.h"
#include "runtime/mpi/split.h"
#include "runtime/plan/internal.h"

/* What rank 0's sink asks for. */
typedef struct {
    bool traces, snapshots, finals, saves, loads;
    int count; /* of shots */
    int *shots;
} ws_order;

/* deal.c */
/* A batch at a time, and less towards the end, so that the ranks finish together. */
ws_span ws_next_hand(int *dealt, int shots, int batch, int rivals);
bool ws_deal_shots(ws_plan *plan, ws_communicator *communicator, const ws_order *order, const ws_sink *sink,
                   ws_error *error);

typedef struct ws_domain ws_domain;

/* An input of the whole grid, as the slab sees it. */
typedef struct {
    ws_domain *domain;
    const ws_input *input;
    const ws_array *held; /* if it is a material */
} ws_slab_input;

struct ws_domain {
    ws_communicator *communicator;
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

/* slabs/shared_model.c */
/* Reads this rank's part of the model, and finds the whole's facts together with the others. */
bool ws_survey_together(ws_domain *domain, ws_model_facts *facts, ws_error *error);
/* The same for a plan that has no slab. */
bool ws_survey_portions(ws_plan *whole, const ws_portion *portion, ws_model_facts *facts, ws_error *error);
/* A ws_input's fetch, for a ws_slab_input. */
bool ws_fetch_for_slab(void *context, ws_array *values, ws_error *error);

/* slabs/slab.c */
/* Plans the whole, and describes this rank's slab in `problem`. */
ws_domain *ws_cut_domain(const ws_problem *problem, const ws_settings *settings, ws_error *error);
bool ws_plan_slab(ws_domain *domain, ws_error *error);
bool ws_reload_domain(ws_domain *domain, ws_error *error);
/* The planes of a snapshot that a rank owns. */
ws_span ws_snapshot_share(const ws_domain *domain, int rank);
void ws_free_domain(ws_domain *domain);

/* slabs/halos.c */
/* Has the flight's next steps begin with right halos in all its carried arrays. Until then, only the part
 * that steps do not use up is right. */
bool ws_renew_halos(const ws_domain *domain, const ws_plan *plan, ws_flight *flight, ws_error *error);

/* slabs/assemble.c */
bool ws_run_domain(ws_domain *domain, const ws_order *order, const ws_sink *sink, ws_error *error);

#endif

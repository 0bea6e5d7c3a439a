/* A plan whose grid is cut into slabs along x, one for each rank. */
#ifndef WS_DOMAIN_H
#define WS_DOMAIN_H

#include "runtime/mpi/domain/portion.h"
#include "runtime/mpi/split.h"

/* Packed planes for one side and direction. On the host, the two are the same. Planes that a GPU sends itself
 * need no staging. */
typedef struct {
    char *on_device, *staging;
} ws_halo_buffer;

typedef struct {
    ws_communicator *communicator;
    ws_plan *whole; /* has no kernels, and owns the domain */
    ws_plan *slab;  /* NULL on a rank with none */
    ws_cuts cuts;
    ws_portion portion; /* of a gradient */
    int rank, own[2];   /* nodes */
    ws_window window;
    ws_materials model; /* shaped like the whole, but only the planes near the slab take memory */
    uint32_t checksums[WS_MAX_MATERIALS];
    ws_arena arena;

    ws_halo_hooks hooks;
    ws_device *device;
    ws_halo_buffer buffers[2][2];
    size_t room, bytes; /* of each buffer, and of the exchange under way */
    bool exchanging;
    bool is_direct; /* MPI takes the device's own memory */
} ws_domain;

/* domain.c. NULL on a fault. */
ws_plan *ws_plan_in_slabs(const ws_problem *problem, const ws_settings *settings, ws_error *error);

/* shared_model.c: reads this rank's part of the model, and finds the whole's limits together with the others.
 */
bool ws_scan_together(ws_domain *domain, const ws_compilation *whole, const ws_settings *settings, double dt,
                      ws_limits *limits, ws_error *error);

/* halos.c */
/* Once the slab is planned. */
void ws_set_halo_hooks(ws_domain *domain, bool keeps_all_receivers);
void ws_release_halos(ws_domain *domain);

/* assemble.c: a ws_plan_wrapper's. */
bool ws_forward_in_slabs(void *domain, const ws_sink *sink, ws_error *error);
bool ws_convert_for_slabs(void *domain, ws_conversion conversion, ws_array *values, ws_error *error);

/* ../split.c: gives the sink the kinds that rank 0's takes, and a new list of the shots that it wants. */
bool ws_broadcast_request(ws_communicator *communicator, int shots, ws_sink *sink, bool **wanted,
                          ws_error *error);

#endif

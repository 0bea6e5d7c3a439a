/* Where to cut the grid, and how wide the halos are.
 *
 * A slab is an ordinary simulation, with the whole's kinds of sides so that its kernels round alike. What a
 * side does at a cut is wrong, and the error moves inwards by one step's reach each step. The halo is wide
 * enough that it has not come near the slab's own cells by the next exchange. */
#include "runtime/mpi/domain/cuts.h"

#include <math.h>

enum { LONGEST_INTERVAL = 32, HALO_SHARE = 8, AVERAGING = 2, POINT_REACH = 5 };

/* How far from a receiver its channels read. */
static int receiver_reach(const ws_program *program, int axis) {
    int reach = 0;
    for (const ws_channel *channel = program->channels; channel < program->channels + program->channel_count;
         channel++)
        for (const ws_channel_term *term = channel->terms; term < channel->terms + channel->count; term++) {
            const ws_stencil *stencil = term->stencil < 0 ? NULL : &program->stencils[term->stencil];
            if (stencil && stencil->axis == axis)
                reach = ws_max(reach, ws_max(-stencil->first, stencil->first + stencil->count));
        }
    /* Near a contact, a point's weights depend on the model all around it. */
    return POINT_REACH * (program->scheme.contacts.axes ? 2 : 1) + reach;
}

/* The part of a halo that steps do not use up. */
static int fixed_halo(const ws_compilation *whole, int axis) {
    const ws_extent *extent = &whole->program->extents[axis];
    int edge = ws_max(ws_max(extent->low_end - extent->grid_start, 0),
                      extent->grid_start + whole->descriptor.grid_size[axis] - extent->high_start);
    int reads =
        ws_max(receiver_reach(whole->program, axis), ws_phase_reach(&whole->descriptor, WS_SNAPSHOT, axis));
    return edge + (axis == WS_FAST ? WS_VECTOR_CELLS : 0) + AVERAGING +
           ws_max(reads, ws_phase_reach(&whole->descriptor, WS_INIT, axis) +
                             ws_phase_reach(&whole->descriptor, WS_INIT_ADJOINT, axis));
}

/* An adjoint step reads tapes that forward steps wrote, so their errors add up. */
static int step_reach(const ws_compilation *whole, int axis) {
    int forward = ws_max(ws_phase_reach(&whole->descriptor, WS_STEP, axis),
                         ws_phase_reach(&whole->descriptor, WS_TAPING, axis));
    return ws_max(forward + ws_phase_reach(&whole->descriptor, WS_IMAGING, axis),
                  ws_max(ws_phase_reach(&whole->descriptor, WS_INIT, axis), 1));
}

/* Along the fast axis, slabs start on whole vectors, so that their edges do. */
static int unit_of(const ws_cuts *cuts) { return cuts->axis == WS_FAST ? WS_VECTOR_CELLS : 1; }

int ws_cut_at(const ws_cuts *cuts, int rank) {
    if (rank == 0 || rank >= cuts->count) return rank ? cuts->nodes : 0;
    int64_t cells = (int64_t)cuts->nodes + cuts->low_layer + cuts->high_layer;
    return (int)(cells * rank / cuts->count - cuts->low_layer) / unit_of(cuts) * unit_of(cuts);
}

static int thinnest(const ws_cuts *cuts) {
    int least = cuts->nodes;
    for (int rank = 0; rank < cuts->count; rank++)
        least = ws_min(least, ws_cut_at(cuts, rank + 1) - ws_cut_at(cuts, rank));
    /* Round a ring, a slab's two halos must not meet. */
    return cuts->periodic ? least / 2 : least;
}

ws_cuts ws_choose_cuts(const ws_compilation *whole, int ranks) {
    int axis = ws_axis_named(whole->descriptor.dimensions, 'x'), fixed = fixed_halo(whole, axis);
    int reach = step_reach(whole, axis);
    const ws_extent *extent = &whole->program->extents[axis];
    ws_cuts cuts = {.axis = axis,
                    .nodes = whole->descriptor.grid_size[axis],
                    .periodic = extent->period != 0,
                    .interval = 1};
    cuts.halo = ws_round_up(fixed + reach, unit_of(&cuts));
    for (cuts.count = ranks; cuts.count > 1; cuts.count--) {
        cuts.low_layer = extent->grid_start - extent->wall[WS_LOW];
        cuts.high_layer = extent->wall[WS_HIGH] + 1 - extent->grid_start - cuts.nodes;
        if (thinnest(&cuts) >= cuts.halo) break;
        cuts.low_layer = cuts.high_layer = 0;
        if (thinnest(&cuts) >= cuts.halo) break;
    }
    /* Longer intervals let the schedules block in time, and cost steps that two ranks both take. */
    for (int room = thinnest(&cuts); cuts.interval < LONGEST_INTERVAL; cuts.interval *= 2) {
        int used = 2 * cuts.interval * reach, halo = ws_round_up(fixed + used, unit_of(&cuts));
        if (halo > room || (cuts.interval > 1 && used > room / HALO_SHARE)) break;
        cuts.halo = halo;
    }
    return cuts;
}

bool ws_fit_cuts(const ws_compilation *whole, int widest, ws_cuts *cuts) {
    int fixed = fixed_halo(whole, cuts->axis), reach = step_reach(whole, cuts->axis);
    cuts->halo = ws_max(cuts->halo, ws_round_up(fixed + reach, unit_of(cuts)));
    cuts->interval = LONGEST_INTERVAL;
    while (fixed + cuts->interval * reach > cuts->halo) cuts->interval /= 2;
    return cuts->halo <= ws_min(widest, thinnest(cuts));
}

int ws_owner_of(const ws_compilation *whole, const ws_cuts *cuts, const ws_point *point) {
    double node = floor(ws_place_of(whole, point, cuts->axis)) - whole->descriptor.grid_start[cuts->axis];
    int low = 0;
    for (int high = cuts->count; high - low > 1;) {
        int middle = (low + high) / 2;
        *(ws_cut_at(cuts, middle) <= node ? &low : &high) = middle;
    }
    return low;
}

int ws_neighbour(const ws_cuts *cuts, int rank, int side) {
    int other = side == WS_LOW ? rank - 1 : rank + 1;
    if (cuts->periodic && cuts->count > 1) return (other + cuts->count) % cuts->count;
    return other < cuts->count ? other : -1;
}

size_t ws_plane_values(const ws_cuts *cuts, const int *size) {
    return cuts->axis == WS_FAST ? 1 : (size_t)size[1] * (size_t)size[2];
}

/* Tunes the absorbing layers, and gives their profiles. */
#include "runtime/plan/internal.h"

#include <math.h>

/* What a wave keeps after crossing a layer and back, in theory. A sponge that aimed lower would reflect more.
 */
static const double PML_REFLECTION = 1e-5, SPONGE_REFLECTION = 1e-3;

void ws_tune_layers(ws_plan *plan) {
    const ws_scheme *scheme = &plan->program->scheme;
    for (int axis = 0; axis < WS_AXES; axis++)
        for (int s = 0; s < 2; s++) {
            ws_side *side = &plan->sides[axis][s];
            double spacing = scheme->grid.spacing[axis];
            *side = scheme->sides[axis][s];
            /* Where no speed can be derived, a stable step bounds it. */
            if (!(side->speed > 0))
                side->speed =
                    plan->facts.fastest_speed > 0 ? plan->facts.fastest_speed : 0.5 * spacing / plan->job.dt;
            if (!(side->frequency > 0))
                side->frequency = plan->frequency > 0 ? plan->frequency : side->speed / (30 * spacing);
        }
}

double ws_profile_at(const ws_plan *plan, int index, int cell) {
    const ws_profile *profile = &plan->program->profiles[index];
    const ws_extent *extent = &plan->program->extents[profile->axis];
    if (profile->kind == WS_PROFILE_GIVEN) return profile->values[ws_edge_row(extent, cell)];
    const ws_grid *grid = &plan->program->scheme.grid;
    double at = cell + 0.5 * profile->half - extent->grid_start, dt = plan->job.dt;
    const ws_side *side = &plan->sides[profile->axis][at > 0];
    double depth = at > 0 ? at - (grid->size[profile->axis] - 1) : -at;
    bool sponge = profile->kind == WS_PROFILE_SPONGE;
    if (side->kind != (sponge ? WS_SIDE_SPONGE : WS_SIDE_ABSORB) || depth <= 0 || depth > side->cells)
        return sponge;
    double share = depth / side->cells, thickness = side->cells * grid->spacing[profile->axis];
    double damping =
        -1.5 * side->speed * log(sponge ? SPONGE_REFLECTION : PML_REFLECTION) / thickness * share * share;
    double shift = sponge ? 0 : M_PI * side->frequency * (1 - share),
           decay = ws_op_apply(WS_EXP, -(damping + shift) * dt, 0, 0);
    return profile->kind == WS_PROFILE_GAIN ? damping / (damping + shift) * (decay - 1) : decay;
}

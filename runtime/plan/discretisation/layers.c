/* Tunes the absorbing layers, and gives their profiles.
 *
 * C-PML damps a wave by the direction of its crests, so it amplifies one whose energy goes the other way.
 * Layered solids guide such waves, and above order 2 so does a sea floor. Only a loss that is not matched to
 * the medium stops them, and that reflects. So a layer has it from the start only where such waves
 * are to be expected, and otherwise takes it on late, once all that was sent out has left.
 */
#include "runtime/plan/discretisation/discretisation.h"

#include <math.h>
#include <stdlib.h>

/* What a wave keeps after crossing a layer and back, in theory. A sponge that aimed lower would reflect more.
 */
static const double PML_REFLECTION = 1e-5, SPONGE_REFLECTION = 1e-3;
/* Shares of a layer's strength. A sea floor's slow waves turn back in the first cells, so need a loss there.
 */
static const double LATE_DAMPING = 0.3, LATE_FLOOR = 0.01;
/* The least that kept soft ground over rock stable. The limits are not round, so that no
 * round model lies on one. */
static const double MILD_STEP = 1.64872, MILD_DAMPING = 0.1, STRONG_STEP = 2.71828, STRONG_DAMPING = 0.3;
/* It is late when, since the sources ended, the fastest and the slowest wave have crossed the box this often.
 */
static const double FAST_CROSSINGS = 10, SLOW_CROSSINGS = 3;

static bool reflects(const ws_side *side) {
    return side->kind == WS_SIDE_FREE || side->kind == WS_SIDE_ZERO || side->kind == WS_SIDE_FIXED;
}

static double damping_needed(const ws_discretisation *d, int axis) {
    const ws_program *program = d->compilation->program;
    if (!d->limits.mixes_waves) return 0;
    for (int across = 0; across < WS_AXES; across++) {
        const ws_side *sides = program->scheme.sides[across];
        if (ws_axis_used(program->equations->dimensions, across) && reflects(&sides[WS_LOW]) &&
            reflects(&sides[WS_HIGH]))
            return STRONG_DAMPING;
    }
    double step = d->limits.speed_step[axis];
    return step > STRONG_STEP ? STRONG_DAMPING : step > MILD_STEP ? MILD_DAMPING : 0;
}

static double seconds_to_drain(const ws_discretisation *d, double fastest) {
    double squares = 0;
    for (int axis = 0; axis < WS_AXES; axis++) {
        const int *wall = d->compilation->program->extents[axis].wall;
        double length = (wall[WS_HIGH] - wall[WS_LOW]) * d->compilation->program->scheme.grid.spacing[axis];
        squares += length * length;
    }
    double slowest = d->limits.slowest_speed > 0 ? d->limits.slowest_speed : fastest;
    return sqrt(squares) * fmax(FAST_CROSSINGS / fastest, SLOW_CROSSINGS / slowest);
}

static bool choose_late_step(ws_discretisation *d, ws_error *error) {
    const ws_problem *problem = d->compilation->problem;
    double fastest = 0, end = 0;
    for (int k = 0; k < 2 * WS_AXES; k++) {
        const ws_side *side = &d->sides[k / 2][k % 2];
        if (side->kind == WS_SIDE_ABSORB && !side->late_step) fastest = fmax(fastest, side->speed);
    }
    double step = fastest > 0 && d->limits.mixes_waves ? seconds_to_drain(d, fastest) / d->job.dt : INFINITY;
    if (step < d->job.final_step) {
        if (!ws_find_end_of_sources(d, problem->shots, problem->shot_count, d->job.final_step, &end, error))
            return false;
        /* A round number, so that a slightly different model gets the same. */
        double unit = fmax(ldexp(1, ilogb(step + end) - 2), 1);
        step = unit * ceil((step + end) / unit);
    }
    bool lasts = step < d->job.final_step;
    for (int k = 0; k < 2 * WS_AXES; k++) {
        ws_side *side = &d->sides[k / 2][k % 2];
        if (!side->late_step) side->late_step = lasts ? (int)step : WS_NEVER;
    }
    return true;
}

bool ws_tune_layers(ws_discretisation *d, const ws_observer *observer, ws_error *error) {
    const ws_scheme *scheme = &d->compilation->program->scheme;
    double added = 0;
    for (int axis = 0; axis < WS_AXES; axis++)
        for (int s = 0; s < 2; s++) {
            ws_side *side = &d->sides[axis][s];
            double spacing = scheme->grid.spacing[axis];
            *side = scheme->sides[axis][s];
            /* Where no speed can be derived, a stable step bounds it. */
            if (!(side->speed > 0))
                side->speed =
                    d->limits.fastest_speed > 0 ? d->limits.fastest_speed : 0.5 * spacing / d->job.dt;
            if (!(side->frequency > 0))
                side->frequency = d->frequency > 0 ? d->frequency : side->speed / (30 * spacing);
            if (side->kind == WS_SIDE_ABSORB && !side->late_step && side->damping == 0)
                added = fmax(added, side->damping = damping_needed(d, axis));
        }
    if (added > 0 && observer)
        ws_note(observer,
                "this model guides waves that could grow in absorb(), so the layers that they reach have "
                "damping = %g, "
                "and echo more; absorb(cells, { damping = 0 }) leaves it out",
                added);
    return choose_late_step(d, error);
}

/* What the fields lose at a share of the way through a layer, over its strength. */
static double loss_at(const ws_side *side, double share, bool late) {
    double square = share * share;
    if (side->kind == WS_SIDE_SPONGE) return square;
    double own = side->damping * square * square * square;
    return late && ws_damps_late(side) ? own + LATE_FLOOR + LATE_DAMPING * square * square : own;
}

double ws_profile_at(const ws_discretisation *d, int index, int cell, bool late) {
    const ws_profile *profile = &d->compilation->program->profiles[index];
    const ws_extent *extent = &d->compilation->program->extents[profile->axis];
    if (profile->kind == WS_PROFILE_GIVEN) return profile->values[ws_edge_row(extent, cell)];
    const ws_grid *grid = &d->compilation->program->scheme.grid;
    double at = cell + 0.5 * profile->half - extent->grid_start, dt = d->job.dt;
    const ws_side *side = &d->sides[profile->axis][at > 0];
    double depth = at > 0 ? at - (grid->size[profile->axis] - 1) : -at;
    bool scales = profile->kind == WS_PROFILE_SPONGE;
    if (!(scales ? ws_damps_fields(side) : side->kind == WS_SIDE_ABSORB) || depth <= 0 || depth > side->cells)
        return scales;
    double share = depth / side->cells, thickness = side->cells * grid->spacing[profile->axis];
    double strength = -1.5 * side->speed *
                      log(side->kind == WS_SIDE_SPONGE ? SPONGE_REFLECTION : PML_REFLECTION) / thickness;
    if (scales) return ws_op_apply(WS_EXP, -strength * loss_at(side, share, late) * dt, 0, 0);
    double damping = strength * share * share, shift = M_PI * side->frequency * (1 - share),
           decay = ws_op_apply(WS_EXP, -(damping + shift) * dt, 0, 0);
    return profile->kind == WS_PROFILE_GAIN ? damping / (damping + shift) * (decay - 1) : decay;
}

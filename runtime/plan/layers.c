/* Tunes the absorbing layers, and gives their profiles.
 *
 * C-PML damps a wave by the direction of its crests, so it amplifies one whose energy goes the other way.
 * Layered solids guide such waves, and above order 2 so does a sea floor. Only a loss that is not matched to
 * the medium stops them, and that reflects. So a layer has it from the start only where such waves
 * are to be expected, and otherwise takes it on late, once all that was sent out has left.
 */
#include "runtime/plan/internal.h"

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

static double damping_needed(const ws_plan *plan, int axis) {
    const ws_program *program = plan->program;
    if (!plan->facts.mixes_waves) return 0;
    for (int across = 0; across < WS_AXES; across++) {
        const ws_side *sides = program->scheme.sides[across];
        if (ws_axis_used(program->equations->dimensions, across) && reflects(&sides[WS_LOW]) &&
            reflects(&sides[WS_HIGH]))
            return STRONG_DAMPING;
    }
    double step = plan->facts.speed_step[axis];
    return step > STRONG_STEP ? STRONG_DAMPING : step > MILD_STEP ? MILD_DAMPING : 0;
}

static double seconds_to_drain(const ws_plan *plan, double fastest) {
    double squares = 0;
    for (int axis = 0; axis < WS_AXES; axis++) {
        const int *wall = plan->program->extents[axis].wall;
        double length = (wall[WS_HIGH] - wall[WS_LOW]) * plan->program->scheme.grid.spacing[axis];
        squares += length * length;
    }
    double slowest = plan->facts.slowest_speed > 0 ? plan->facts.slowest_speed : fastest;
    return sqrt(squares) * fmax(FAST_CROSSINGS / fastest, SLOW_CROSSINGS / slowest);
}

/* The step after a wavelet's last change of over a thousandth of its largest. */
static int last_change(const double *values, int steps) {
    double largest = 0;
    for (int k = 0; k < steps; k++) largest = fmax(largest, fabs(values[k + 1] - values[k]));
    while (steps > 0 && fabs(values[steps] - values[steps - 1]) <= 1e-3 * largest) steps--;
    return steps;
}

static bool find_end_of_sources(const ws_plan *plan, double *step, ws_error *error) {
    const ws_problem *problem = plan->problem;
    int steps = plan->job.steps, end = 0;
    double *values = malloc(((size_t)steps + 1) * sizeof *values);
    const ws_wavelet *sampled = NULL;
    bool ok = values || ws_out_of_memory(error);
    for (const ws_shot *shot = problem->shots; shot < problem->shots + problem->shot_count; shot++)
        for (int s = 0; ok && s < shot->source_count; s++) {
            const ws_wavelet *wavelet = &shot->sources[s].wavelet;
            if (!sampled || sampled->differentiated != wavelet->differentiated ||
                sampled->context != wavelet->context) {
                ok = ws_sample_wavelet(wavelet, 0, plan->job.dt, (size_t)steps + 1, values, error);
                end = ok ? last_change(values, steps) : 0;
                sampled = wavelet;
            }
            *step = fmax(*step, end + shot->sources[s].delay / plan->job.dt);
        }
    free(values);
    return ok;
}

static bool choose_late_step(ws_plan *plan, ws_error *error) {
    double fastest = 0, end = 0;
    for (int k = 0; k < 2 * WS_AXES; k++) {
        const ws_side *side = &plan->sides[k / 2][k % 2];
        if (side->kind == WS_SIDE_ABSORB) fastest = fmax(fastest, side->speed);
    }
    double step =
        fastest > 0 && plan->facts.mixes_waves ? seconds_to_drain(plan, fastest) / plan->job.dt : INFINITY;
    if (step < plan->job.steps) {
        if (!find_end_of_sources(plan, &end, error)) return false;
        /* A round number, so that a slightly different model gets the same. */
        double unit = fmax(ldexp(1, ilogb(step + end) - 2), 1);
        step = unit * ceil((step + end) / unit);
    }
    bool lasts = step < plan->job.steps;
    if (lasts) plan->job.draining = (ws_span){(int)end, (int)step - (int)end};
    if (plan->problem->slab) plan->job.draining = plan->problem->slab->whole->job.draining;
    for (int k = 0; k < 2 * WS_AXES; k++) {
        ws_side *side = &plan->sides[k / 2][k % 2];
        if (!side->late_step) side->late_step = lasts ? (int)step : WS_NEVER;
    }
    return true;
}

bool ws_tune_layers(ws_plan *plan, ws_error *error) {
    const ws_scheme *scheme = &plan->program->scheme;
    double added = 0;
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
            if (side->kind == WS_SIDE_ABSORB && !side->late_step && side->damping == 0)
                added = fmax(added, side->damping = damping_needed(plan, axis));
        }
    if (added > 0)
        ws_note(&plan->settings.observer,
                "this model guides waves that could grow in absorb(), so the layers that they reach have "
                "damping = %g, "
                "and echo more; absorb(cells, { damping = 0 }) leaves it out",
                added);
    return choose_late_step(plan, error);
}

/* What the fields lose at a share of the way through a layer, over its strength. */
static double loss_at(const ws_side *side, double share, bool late) {
    double square = share * share;
    if (side->kind == WS_SIDE_SPONGE) return square;
    double own = side->damping * square * square * square;
    return late && ws_damps_late(side) ? own + LATE_FLOOR + LATE_DAMPING * square * square : own;
}

double ws_profile_at(const ws_plan *plan, int index, int cell, bool late) {
    const ws_profile *profile = &plan->program->profiles[index];
    const ws_extent *extent = &plan->program->extents[profile->axis];
    if (profile->kind == WS_PROFILE_GIVEN) return profile->values[ws_edge_row(extent, cell)];
    const ws_grid *grid = &plan->program->scheme.grid;
    double at = cell + 0.5 * profile->half - extent->grid_start, dt = plan->job.dt;
    const ws_side *side = &plan->sides[profile->axis][at > 0];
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

/* Another order, step or spacing for a simulation, which otherwise stays the same problem. */
#include "dsl/builder/internal.h"

#include <limits.h>
#include <math.h>

static int x_axis(const wavesmith_problem *p) { return ws_axis_named(p->equations.dimensions, 'x'); }

static double wanted_spacing(const wavesmith_problem *p, int axis) {
    const double *given = p->given_grid.spacing;
    return p->overrides.spacing > 0 ? p->overrides.spacing * (given[axis] / given[x_axis(p)]) : given[axis];
}

/* The box keeps its size, so a spacing that does not divide it gives way to the nearest that does. */
void ws_override_grid(wavesmith_problem *p, ws_given keys) {
    ws_grid *grid = &p->problem.scheme.grid;
    p->given_grid = *grid;
    if (!(p->overrides.spacing > 0) && p->overrides.refinement < 2) return;
    ws_read_sides(p, ws_at(keys, "boundary"));
    for (int axis = 0; axis < WS_AXES; axis++) {
        int ends = p->problem.scheme.sides[axis][WS_LOW].kind != WS_SIDE_PERIODIC,
            given = grid->size[axis] - ends;
        if (!ws_axis_used(p->equations.dimensions, axis) || given == 0) continue;
        double length = given * grid->spacing[axis], cells = round(length / wanted_spacing(p, axis));
        if (!(cells >= 1 && cells * ws_max(p->overrides.refinement, 1) < WS_MAX_NODES_AN_AXIS)) {
            ws_reject(ws_at(keys, "grid"), "is %g m long along %c, so a spacing of %g m gives it %g cells",
                      length, ws_axis_letter(p->equations.dimensions, axis), wanted_spacing(p, axis), cells);
            return;
        }
        cells *= ws_max(p->overrides.refinement, 1);
        if (cells != given) grid->spacing[axis] = length / cells;
        grid->size[axis] = (int)cells + ends;
    }
}

/* A finer grid keeps a layer's thickness. A coarser one keeps the cells of `absorb`, since fewer would echo.
 */
static void scale_layers(wavesmith_problem *p) {
    ws_scheme *scheme = &p->problem.scheme;
    for (int k = 0; k < 2 * WS_AXES; k++) {
        ws_side *side = &scheme->sides[k / 2][k % 2];
        double cells = round(side->cells * p->given_grid.spacing[k / 2] / scheme->grid.spacing[k / 2]);
        if (side->cells)
            side->cells =
                (int)fmin(fmax(cells, side->kind == WS_SIDE_ABSORB ? side->cells : 1), WS_MAX_LAYER_CELLS);
    }
}

/* A given step keeps its Courant number. A Next stencil may diffuse, and then needs the spacing's square. */
static double step_ratio(const wavesmith_problem *p) {
    const ws_equations *equations = &p->equations;
    double ratio = p->problem.scheme.grid.spacing[x_axis(p)] / p->given_grid.spacing[x_axis(p)];
    for (int k = 0; equations->form == WS_FORM_NEXT && k < equations->statement_count; k++)
        if (ws_contains(&equations->graph, equations->statements[k].right, WS_BIT(WS_SECOND_DERIVATIVE)))
            return fmin(ratio, ratio * ratio);
    return ratio;
}

void ws_override_scheme(wavesmith_problem *p, ws_given keys) {
    ws_scheme *scheme = &p->problem.scheme;
    ws_time *time = &p->problem.time;
    if (p->overrides.order && p->overrides.order != scheme->order) {
        scheme->order = p->overrides.order;
        for (int family = 0; family < WS_WEIGHT_FAMILIES; family++) {
            p->drops_weights |= scheme->weights.given[family][0] != 0;
            memset(scheme->weights.given[family], 0, sizeof scheme->weights.given[family]);
        }
        if (ws_at(keys, "weights").kind == WS_VALUE_TEXT && scheme->weights.points_per_wavelength > 0)
            scheme->weights.points_per_wavelength = ws_optimised_points(scheme->order);
    }
    scale_layers(p);
    double ratio = step_ratio(p);
    if (p->overrides.dt > 0) {
        ratio = time->dt > 0 ? p->overrides.dt / time->dt : 1;
        if (!ws_has(ws_at(ws_at(keys, "time"), "dispersion"))) time->dispersion = WS_KEEP_DISPERSION;
    }
    time->dt = p->overrides.dt > 0 ? p->overrides.dt : time->dt * ratio;
    /* The run keeps its length. A Next stencil that is given no step has no time but its steps. */
    if (time->dt > 0 || p->equations.form != WS_FORM_NEXT)
        time->steps = (int)fmin(ceil(time->steps / ratio - 1e-9), INT_MAX);
}

void ws_note_overrides(const wavesmith_problem *p, const ws_observer *observer) {
    const ws_scheme *scheme = &p->problem.scheme;
    if (p->drops_weights)
        ws_note(observer, "the script's own weights are for its own order, so order %d takes Taylor's",
                scheme->order);
    for (int axis = 0; p->overrides.refinement < 2 && axis < WS_AXES; axis++)
        if (scheme->grid.size[axis] > 1 &&
            fabs(scheme->grid.spacing[axis] / wanted_spacing(p, axis) - 1) > 1e-6)
            ws_note(observer, "a spacing of %g m does not divide the grid along %c, so it is %.6g m there",
                    wanted_spacing(p, axis), ws_axis_letter(p->equations.dimensions, axis),
                    scheme->grid.spacing[axis]);
}

/* Chooses and tunes the absorbing layers, and gives the profiles that depend on their tuning. */
#include "runtime/plan/discretisation/discretisation.h"

#include <math.h>
#include <stdlib.h>

/* What a wave keeps after crossing a layer and back, in theory. A sponge that aimed lower would reflect more.
 */
static const double PML_REFLECTION = 1e-5, SPONGE_REFLECTION = 1e-3;
/* The fastest decay of a C-PML's memory, in a Runge-Kutta step at its limit. */
static const double RK4_LAYER_RATE = 1.5;
/* A supergrid layer needs more cells for waves longer than this many, and a thin one is doubled up to so
 * many. */
enum { LONG_WAVE_CELLS = 48, MOST_DOUBLINGS = 4, THINNEST_SUPERGRID = 12 };

/* Each doubling of the wavelength adds half of the cells that were asked for. They come in fours, so that a
 * slightly different model gets the same. */
static int supergrid_cells(const ws_side *side, double spacing) {
    double doublings =
        fmin(log2(side->speed / (side->frequency * spacing * LONG_WAVE_CELLS)), MOST_DOUBLINGS);
    int cells = ws_max(side->cells, ws_min(2 * side->cells, THINNEST_SUPERGRID));
    return cells + 4 * (int)fmax(round(ws_min(cells, 24) * doublings / 8), 0);
}

/* Differences that are written out with offsets have no derivative that a layer could stretch. */
static bool has_only_offsets(ws_program *program, int axis) {
    bool has_offsets = false, has_derivatives = false;
    for (int k = 0; k < program->equations->statement_count; k++) {
        int count;
        ws_expr *order = ws_graph_order(&program->graph, &program->equations->statements[k].right, 1, &count);
        for (int n = 0; n < count; n++) {
            const ws_node *node = &program->graph.nodes[order[n]];
            has_offsets |= node->op == WS_FIELD && node->offset[axis];
            has_derivatives |= (node->op == WS_DERIVATIVE || node->op == WS_SECOND_DERIVATIVE) &&
                               node->axis == axis && ws_contains(&program->graph, order[n], WS_BIT(WS_FIELD));
        }
        free(order);
    }
    return has_offsets && !has_derivatives;
}

/* Two fields of one group that drive each other, as in a plasma. */
static bool has_resonance(const ws_program *program) {
    const ws_coupling *coupling = &program->coupling;
    bool found = false;
    for (int a = 0; program->equations->form == WS_FORM_DT && a < program->equations->field_count; a++)
        for (int b = 0; b < a; b++)
            found |= coupling->goes_first[a] == coupling->goes_first[b] && coupling->reads[a][b] &&
                     coupling->reads[b][a];
    return found;
}

/* A C-PML amplifies any wave whose energy travels against its crests. Flow, resonance and dispersion can
 * all make such waves, in any model. */
static bool may_grow_in_cpml(const ws_discretisation *d) {
    const ws_compilation *c = d->compilation;
    return d->limits.cpml_may_grow || !c->program->coupling.fits_leapfrog ||
           d->limits.has_higher_derivatives || (c->symbol && has_resonance(c->program));
}

/* A held value or a constant force is a step in time, which is mostly long waves. */
static double frequency_to_absorb(const ws_discretisation *d, double speed, double spacing) {
    double usual = d->frequency > 0 ? d->frequency : speed / (30 * spacing);
    if (!d->compilation->program->is_forced) return usual;
    return fmin(usual, speed / (spacing * (LONG_WAVE_CELLS << MOST_DOUBLINGS)));
}

void ws_tune_layers(ws_discretisation *d, const ws_observer *observer) {
    ws_program *program = d->compilation->program;
    const ws_scheme *scheme = &program->scheme;
    int widened = 0;
    bool has_sponge = false;
    for (int k = 0; k < 2 * WS_AXES; k++) {
        ws_side *side = &d->sides[k / 2][k % 2];
        double spacing = scheme->grid.spacing[k / 2];
        *side = scheme->sides[k / 2][k % 2];
        /* Where no speed can be derived, a stable step bounds it. */
        if (!(side->speed > 0))
            side->speed = d->limits.fastest_speed > 0 ? d->limits.fastest_speed : 0.5 * spacing / d->job.dt;
        if (!(side->frequency > 0)) side->frequency = frequency_to_absorb(d, side->speed, spacing);
        if (side->kind != WS_SIDE_ABSORB || side->method != WS_UNCHOSEN_LAYER) continue;
        if (has_only_offsets(program, k / 2)) {
            side->kind = WS_SIDE_SPONGE;
            has_sponge = true;
            continue;
        }
        side->method = may_grow_in_cpml(d) ? WS_SUPERGRID : WS_CPML;
        int cells = side->method == WS_SUPERGRID ? supergrid_cells(side, spacing) : side->cells;
        if (cells > side->cells) widened = ws_max(widened, side->cells = cells);
    }
    if (widened && observer)
        ws_note(observer,
                "waves could grow in a C-PML in this model, so absorb() is a supergrid layer, widened to %d "
                "cells",
                widened);
    if (has_sponge && observer)
        ws_note(observer,
                "differences that are written with offsets cannot be stretched, so absorb() is a sponge, "
                "which reflects more; give it more cells if its echo matters");
}

/* The dissipation of all axes together may take 1.9 of the 2 that a step allows. A shorter step takes less,
 * so that as much is lost in a second. */
static double supergrid_dissipation(const ws_discretisation *d, const ws_side *side, int axis) {
    const ws_program *program = d->compilation->program;
    const double *spacing = program->scheme.grid.spacing;
    double squares = 0;
    for (int k = 0; k < WS_AXES; k++)
        if (ws_axis_used(program->equations->dimensions, k)) squares += 1 / (spacing[k] * spacing[k]);
    double highest =
        side->speed * sqrt(squares) * ws_weights_response(WS_STAGGERED, program->sbp.interior, M_PI);
    double total = 1.9 * fmin(highest * d->job.dt / 2, 1);
    /* Runge-Kutta has 2.78 a step for this and the equations' own damping together. */
    total = fmax(fmin(total, 2.7 - d->limits.damping * d->job.dt), 0);
    /* Slowing need not lower the frequencies of such equations, so it leaves no room by itself. */
    if (program->equations->method == WS_LEAPFROG && d->limits.has_higher_derivatives)
        total = fmax(fmin(total, 1.9 - 0.475 * pow(d->limits.highest_frequency * d->job.dt, 2)), 0);
    return total / (squares * spacing[axis] * spacing[axis]);
}

double ws_profile_at(const ws_discretisation *d, int index, int cell) {
    const ws_profile *profile = &d->compilation->program->profiles[index];
    const ws_extent *extent = &d->compilation->program->extents[profile->axis];
    if (profile->kind == WS_PROFILE_GIVEN) return profile->values[ws_edge_row(extent, cell)];
    const ws_grid *grid = &d->compilation->program->scheme.grid;
    double at = cell + 0.5 * profile->half - extent->grid_start, dt = d->job.dt;
    const ws_side *side = &d->sides[profile->axis][at > 0];
    if (profile->kind == WS_PROFILE_DISSIPATION)
        return supergrid_dissipation(d, &d->sides[profile->axis][2 * at >= grid->size[profile->axis] - 1],
                                     profile->axis);
    double depth = at > 0 ? at - (grid->size[profile->axis] - 1) : -at;
    bool scales = profile->kind == WS_PROFILE_SPONGE;
    if (!(scales ? ws_damps_fields(side) : ws_is_layer(side, WS_CPML)) || depth <= 0 || depth > side->cells)
        return scales;
    double share = depth / side->cells, square = share * share,
           thickness = side->cells * grid->spacing[profile->axis];
    double strength = -1.5 * side->speed *
                      log(side->kind == WS_SIDE_SPONGE ? SPONGE_REFLECTION : PML_REFLECTION) / thickness;
    double loss = side->kind == WS_SIDE_SPONGE ? square : side->damping * square * square * square;
    bool is_runge_kutta = d->compilation->program->equations->method == WS_RK4;
    if (scales) return ws_op_apply(WS_EXP, -strength * loss * (is_runge_kutta ? dt / 2 : dt), 0, 0);
    double damping = strength * share * share, shift = M_PI * side->frequency * (1 - share),
           decay = ws_op_apply(WS_EXP, -(damping + shift) * dt, 0, 0);
    if (!is_runge_kutta)
        return profile->kind == WS_PROFILE_GAIN ? damping / (damping + shift) * (decay - 1) : decay;
    /* The step is explicit in the memory too, so a thin layer must be weaker. */
    double most = RK4_LAYER_RATE / (d->limits.stable_dt > 0 ? d->limits.stable_dt : dt);
    damping = fmin(damping, most);
    return -dt * (profile->kind == WS_PROFILE_GAIN ? damping : fmin(damping + shift, most));
}

#include "codegen/ir/walls.h"

#include <math.h>
#include <stdlib.h>

void ws_add_tap(ws_taps *taps, int cell, double weight) {
    int k = 0;
    while (k < taps->count && taps->cell[k] != cell) k++;
    if (weight == 0 || k == WS_MAX_TAPS) return;
    if (k == taps->count) taps->weight[taps->count++] = 0;
    taps->cell[k] = cell;
    taps->weight[k] += weight;
}

void ws_add_image(ws_taps *taps, ws_line line, int cell, double weight) {
    const int *wall = line.extent->wall;
    int side = cell < wall[WS_LOW] ? WS_LOW : WS_HIGH;
    bool beyond = side == WS_LOW || cell + line.half > wall[WS_HIGH];
    ws_closure closure = beyond ? line.closure[side] : WS_ZERO_BEYOND;
    if (closure == WS_ZERO_BEYOND || ws_is_one_sided(closure)) {
        ws_add_tap(taps, cell, weight);
        return;
    }
    if (closure == WS_ODD_ABOUT_WALL) ws_add_tap(taps, wall[side], 2 * weight);
    ws_add_image(taps, line, 2 * wall[side] - line.half - cell, closure == WS_EVEN ? weight : -weight);
}

static ws_taps centred_row(ws_line line, int family, const ws_pair_weights *weights, int cell) {
    ws_taps taps = {0};
    int before = cell + ws_first_before(family, line.half);
    int after = before + (int)(2 * ws_pair_distance(family, 0));
    for (int k = 0; k < weights->radius; k++) {
        double weight = weights->pair[k];
        ws_add_image(&taps, line, after + k, weight);
        ws_add_image(&taps, line, before - k,
                     family == WS_STAGGERED || family == WS_CENTRED ? -weight : weight);
        if (family == WS_SECOND) ws_add_tap(&taps, cell, -2 * weight);
    }
    return taps;
}

ws_taps ws_interior_row(const ws_scheme *scheme, int family, bool operand_half) {
    const ws_closure open[2] = {WS_ZERO_BEYOND, WS_ZERO_BEYOND};
    ws_pair_weights weights = ws_scheme_weights(scheme, family);
    return centred_row((ws_line){&(ws_extent){0}, open, operand_half}, family, &weights, 0);
}

/* The cell that is `rank` values in from a wall. */
static int cell_from_wall(ws_line line, int side, int rank) {
    return side == WS_LOW ? line.extent->wall[WS_LOW] + rank : line.extent->wall[WS_HIGH] - line.half - rank;
}

/* Fits a polynomial to the `count` data nearest a wall, one of which may be the wall's own. */
static ws_taps one_sided_row(ws_line line, int side, int count, ws_datum wanted, double *slope_share) {
    ws_datum known[WS_MAX_SYSTEM] = {{0}};
    double weights[WS_MAX_SYSTEM];
    bool wall_datum = slope_share || (line.half && line.closure[side] == WS_ONE_SIDED_ZERO);
    int cells = count - wall_datum;
    for (int k = 0; k < cells; k++) known[k] = (ws_datum){cell_from_wall(line, side, k) + 0.5 * line.half, 0};
    if (wall_datum) known[cells] = (ws_datum){line.extent->wall[side], slope_share != NULL};
    ws_polynomial_weights(known, count, wanted, weights);
    if (slope_share) *slope_share = weights[cells];
    ws_taps taps = {0};
    for (int k = 0; k < cells; k++) ws_add_tap(&taps, cell_from_wall(line, side, k), weights[k]);
    return taps;
}

/* How many of the array's values lie strictly between a place and a wall, the wall included. */
static int values_outside(ws_line line, int side, double at) {
    double depth = side == WS_LOW ? at - line.extent->wall[WS_LOW] : line.extent->wall[WS_HIGH] - at;
    return (int)ceil(depth - 0.5 * line.half);
}

/* One-sided rows conserve energy only nearly. Where free sides meet in 3D, or meet and also face each other,
 * waves are trapped and some then grow; so above order 2 such a block takes images, which conserve it
 * exactly. */
static bool is_free_block(const ws_program *program) {
    int axes = 0;
    bool facing = false;
    for (int axis = 0; axis < WS_AXES; axis++) {
        const ws_side *sides = program->scheme.sides[axis];
        axes += sides[WS_LOW].kind == WS_SIDE_FREE || sides[WS_HIGH].kind == WS_SIDE_FREE;
        facing |= sides[WS_LOW].kind == WS_SIDE_FREE && sides[WS_HIGH].kind == WS_SIDE_FREE;
    }
    return axes > 1 && (facing || program->equations->dimensions == 3) && program->scheme.order > 2;
}

ws_taps ws_operator_row(const ws_program *program, ws_line line, int family, int cell, double *slope_share) {
    bool crosses = family == WS_STAGGERED || family == WS_MIDPOINT;
    double at = cell + 0.5 * (line.half != crosses);
    if (at < line.extent->wall[WS_LOW] - line.extent->margin[WS_LOW] ||
        at > line.extent->wall[WS_HIGH] + line.extent->margin[WS_HIGH])
        return (ws_taps){0};
    ws_pair_weights weights = ws_scheme_weights(&program->scheme, family);
    ws_closure closure[2] = {line.closure[WS_LOW], line.closure[WS_HIGH]};
    line.closure = closure;
    for (int side = 0; side < 2; side++) {
        int room = values_outside(line, side, at), accurate = ws_min(weights.radius, 2);
        if (ws_is_one_sided(closure[side]) && is_free_block(program) && (room || !slope_share))
            closure[side] = closure[side] == WS_ONE_SIDED ? WS_EVEN : WS_ODD;
        if (!ws_is_one_sided(line.closure[side]) || room >= weights.radius) continue;
        if (room < accurate) {
            ws_datum wanted = {at, family == WS_MIDPOINT ? 0 : family == WS_SECOND ? 2 : 1};
            return one_sided_row(line, side, 2 * accurate + (family != WS_MIDPOINT), wanted, slope_share);
        }
        weights = ws_taylor_weights(family, room);
    }
    return centred_row(line, family, &weights, cell);
}

enum { POINT_RADIUS = 4, ONE_SIDED_POINTS = 4 };

static ws_taps lagrange_taps(ws_line line, double at, int radius) {
    ws_taps taps = {0};
    double index = at - 0.5 * line.half;
    int first = (int)floor(index) - radius + 1, period = line.extent->period;
    for (int k = first; k < first + 2 * radius; k++) {
        double weight = 1;
        for (int j = first; j < first + 2 * radius; j++)
            if (j != k) weight *= (index - j) / (k - j);
        ws_add_image(&taps, line, period ? (k % period + period) % period : k, weight);
    }
    return taps;
}

ws_taps ws_point_taps(ws_line line, double at) {
    const ws_extent *extent = line.extent;
    if (fabs(2 * at - round(2 * at)) < 1e-8) at = round(2 * at) / 2;
    int radius = POINT_RADIUS, values = extent->wall[WS_HIGH] - extent->wall[WS_LOW] + 1 - line.half;
    bool on_a_value = at - 0.5 * line.half == floor(at);
    for (int side = 0; side < 2 && !on_a_value && !extent->period; side++) {
        if (line.closure[side] != WS_ZERO_BEYOND && !ws_is_one_sided(line.closure[side])) continue;
        int room = values_outside(line, side, at);
        if (room < ONE_SIDED_POINTS / 2)
            return one_sided_row(line, side, ws_min(ONE_SIDED_POINTS, values), (ws_datum){at, 0}, NULL);
        radius = ws_min(radius, room);
    }
    return lagrange_taps(line, at, radius);
}

enum { DUAL_ROWS = WS_MAX_SYSTEM, CORRECTED_ROWS = 10 };

/* One-sided rows are not symmetric, so by reciprocity a source near them does not meet the powers of depth,
 * but what the transposed derivative makes of them: each power's dual is the integral of the one below. That
 * of 1 is the quadrature rule. Even powers go with velocities, and odd ones with tractions. */
static void find_dual(const ws_program *program, bool half, int power, bool of_traction, double *dual) {
    const ws_extent deep = {.size = 4 * DUAL_ROWS, .wall = {0, 4 * DUAL_ROWS - 1}};
    const ws_closure closure[2] = {of_traction ? WS_ONE_SIDED : WS_ONE_SIDED_ZERO, WS_ZERO_BEYOND};
    /* A traction on the wall is no unknown: it is 0. */
    int first_row = of_traction && !half, first_cell = !of_traction && half;
    long double system[WS_MAX_SYSTEM][WS_MAX_SYSTEM + 1] = {{0}};
    for (int k = 0; power && k < DUAL_ROWS; k++)
        system[k][DUAL_ROWS] = -power * program->duals[!half][power - 1][first_cell + k];
    for (int row = first_row; row < 2 * DUAL_ROWS; row++) {
        ws_taps taps = ws_operator_row(program, (ws_line){&deep, closure, !half}, WS_STAGGERED, row,
                                       first_row ? &(double){0} : NULL);
        int unknown = ws_min(row - first_row, DUAL_ROWS);
        for (int k = 0; k < taps.count; k++) {
            int equation = taps.cell[k] - first_cell;
            if (equation < 0 || equation >= DUAL_ROWS) continue;
            system[equation][unknown] +=
                taps.weight[k] * (unknown < DUAL_ROWS ? 1 : -pow(row + 0.5 * half, power));
        }
    }
    ws_solve_numeric(DUAL_ROWS, system);
    dual[0] = 0;
    dual[DUAL_ROWS] = pow(DUAL_ROWS + 0.5 * half, power);
    for (int k = 0; k < DUAL_ROWS; k++) dual[first_row + k] = (double)system[k][DUAL_ROWS];
}

/* A velocity along the wall has a slope there too, whose dual differs from a traction's on the wall alone: it
 * puts that row a little below the wall. The dipole takes this away, and leaves the other moments. */
static void find_dipole(ws_program *program) {
    double slope[DUAL_ROWS + 1];
    find_dual(program, false, 1, false, slope);
    long double system[WS_MAX_SYSTEM][WS_MAX_SYSTEM + 1] = {{0}};
    for (int power = 0; power < WS_MOMENTS; power++)
        for (int k = 0; k < WS_MOMENTS; k++)
            system[power][k] = power == 1 ? slope[k] : program->duals[0][power][k];
    system[1][WS_MOMENTS] = -slope[0];
    ws_solve_numeric(WS_MOMENTS, system);
    for (int k = 0; k < WS_MOMENTS; k++) program->wall_dipole[k] = (double)system[k][WS_MOMENTS];
}

void ws_find_duals(ws_program *program) {
    for (int power = 0; power < WS_MOMENTS; power++)
        for (int half = 0; half < 2; half++)
            find_dual(program, half, power, power % 2, program->duals[half][power]);
    find_dipole(program);
}

/* Divides by the quadrature rule, and then changes the cells around the source until it has its moments. */
static void fit_to_wall(const ws_program *program, ws_line line, int side, double at, ws_taps *taps) {
    double depth = fabs(at - line.extent->wall[side]);
    const double(*duals)[WS_MAX_SYSTEM + 1] = program->duals[line.half];
    if (depth > CORRECTED_ROWS) return;
    int first = ws_max((int)floor(depth - 0.5 * line.half + 1 - WS_MOMENTS / 2.0), 0);
    long double system[WS_MAX_SYSTEM][WS_MAX_SYSTEM + 1] = {{0}};
    for (int power = 0; power < WS_MOMENTS; power++) {
        system[power][WS_MOMENTS] = pow(depth, power);
        for (int k = 0; k < taps->count; k++) {
            int rank = abs(taps->cell[k] - cell_from_wall(line, side, 0));
            if (power == 0) taps->weight[k] /= duals[0][rank];
            system[power][WS_MOMENTS] -= taps->weight[k] * duals[power][rank];
        }
        for (int k = 0; k < WS_MOMENTS; k++) system[power][k] = duals[power][first + k];
    }
    ws_solve_numeric(WS_MOMENTS, system);
    for (int k = 0; k < WS_MOMENTS; k++)
        ws_add_tap(taps, cell_from_wall(line, side, first + k), (double)system[k][WS_MOMENTS]);
}

ws_taps ws_delta_taps(const ws_program *program, ws_line line, double at) {
    const int *wall = line.extent->wall;
    int nearer = 2 * at > wall[WS_LOW] + wall[WS_HIGH];
    int side = ws_is_one_sided(line.closure[nearer]) ? nearer : !nearer;
    /* A traction's own zero on the wall is among the duals already. */
    ws_closure closure[2];
    for (int k = 0; k < 2; k++)
        closure[k] = ws_is_one_sided(line.closure[k]) ? WS_ONE_SIDED : line.closure[k];
    line.closure = closure;
    ws_taps taps = ws_point_taps(line, at);
    if (closure[side] == WS_ONE_SIDED) fit_to_wall(program, line, side, at, &taps);
    for (int k = 0; k < taps.count; k++)
        for (side = 0; side < 2; side++)
            if (closure[side] == WS_EVEN && !line.half && taps.cell[k] == wall[side]) taps.weight[k] *= 2;
    return taps;
}

ws_taps ws_dipole_taps(const ws_program *program, ws_line line, const ws_taps *delta) {
    ws_taps taps = {0};
    for (int side = 0; side < 2 && !line.half; side++)
        for (int k = 0; k < delta->count && ws_is_one_sided(line.closure[side]); k++)
            for (int rank = 0; rank < WS_MOMENTS && delta->cell[k] == line.extent->wall[side]; rank++)
                ws_add_tap(&taps, cell_from_wall(line, side, rank),
                           delta->weight[k] * program->wall_dipole[rank]);
    return taps;
}

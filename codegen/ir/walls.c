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
    ws_closure closure = ws_is_beyond(line, side, cell) ? line.closure[side] : WS_ZERO_BEYOND;
    if (closure == WS_ZERO_BEYOND || ws_is_one_sided(closure)) {
        ws_add_tap(taps, cell, weight);
        return;
    }
    if (closure == WS_ODD_ABOUT_WALL) ws_add_tap(taps, wall[side], 2 * weight);
    ws_add_image(taps, line, 2 * wall[side] - line.half - cell, closure == WS_EVEN ? weight : -weight);
}

ws_taps ws_centred_row(ws_line line, int family, const ws_pair_weights *weights, int cell) {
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
    return ws_centred_row((ws_line){&(ws_extent){0}, open, .half = operand_half}, family, &weights, 0);
}

/* The cell that is `rank` values in from a wall. */
static int cell_from_wall(ws_line line, int side, int rank) {
    return side == WS_LOW ? line.extent->wall[WS_LOW] + rank : line.extent->wall[WS_HIGH] - line.half - rank;
}

/* Fits a polynomial to the `count` data nearest a wall, one of which may be the wall's own. */
static ws_taps one_sided_row(ws_line line, int side, int count, ws_datum wanted) {
    ws_datum known[WS_MAX_SYSTEM] = {{0}};
    double weights[WS_MAX_SYSTEM];
    bool wall_datum = line.half && line.closure[side] == WS_ONE_SIDED_ZERO;
    int cells = count - wall_datum;
    for (int k = 0; k < cells; k++) known[k] = (ws_datum){cell_from_wall(line, side, k) + 0.5 * line.half, 0};
    if (wall_datum) known[cells] = (ws_datum){line.extent->wall[side], 0};
    ws_polynomial_weights(known, count, wanted, weights);
    ws_taps taps = {0};
    for (int k = 0; k < cells; k++) ws_add_tap(&taps, cell_from_wall(line, side, k), weights[k]);
    return taps;
}

/* How many of the array's values lie strictly between a place and a wall, the wall included. */
static int values_outside(ws_line line, int side, double at) {
    double depth = side == WS_LOW ? at - line.extent->wall[WS_LOW] : line.extent->wall[WS_HIGH] - at;
    return (int)ceil(depth - 0.5 * line.half);
}

ws_sbp_axis ws_sbp_axis_of(const ws_program *program, ws_line line) {
    const ws_extent *extent = line.extent;
    return (ws_sbp_axis){&program->sbp,
                         {extent->wall[WS_LOW], extent->wall[WS_HIGH]},
                         {ws_is_one_sided(line.closure[WS_LOW]), ws_is_one_sided(line.closure[WS_HIGH])},
                         extent->seafloor,
                         extent->contacts,
                         extent->contact_count};
}

/* What is odd in a mirror is 0 on it. A sum of odd and even parts, such as a tilted medium's shear stress, is
 * not, and would make interpolation from the nodes differ from the transpose of that to them. */
static void drop_odd_walls(ws_taps *taps, ws_line line) {
    for (int k = 0; k < taps->count && !line.half; k++)
        for (int side = 0; side < 2; side++)
            if (line.closure[side] == WS_ODD && taps->cell[k] == line.extent->wall[side]) taps->weight[k] = 0;
}

static ws_taps sbp_row(const ws_sbp_axis *axis, ws_line line, int family, int cell) {
    ws_taps taps = {0};
    for (int from = cell - WS_BAND; from <= cell + WS_BAND; from++)
        ws_add_image(&taps, line, from,
                     family == WS_MIDPOINT ? ws_sbp_interpolation(axis, line.half, cell, from)
                                           : ws_sbp_derivative(axis, line.half, line.is_weak, cell, from));
    if (family == WS_MIDPOINT) drop_odd_walls(&taps, line);
    return taps;
}

ws_taps ws_operator_row(const ws_program *program, ws_line line, int family, int cell) {
    bool crosses = family == WS_STAGGERED || family == WS_MIDPOINT;
    double at = cell + 0.5 * (line.half != crosses);
    if (at < line.extent->wall[WS_LOW] - line.extent->margin[WS_LOW] ||
        at > line.extent->wall[WS_HIGH] + line.extent->margin[WS_HIGH])
        return (ws_taps){0};
    ws_sbp_axis axis = ws_sbp_axis_of(program, line);
    if (crosses && ws_has_special_rows(&axis)) return sbp_row(&axis, line, family, cell);
    ws_pair_weights weights = ws_scheme_weights(&program->scheme, family);
    for (int side = 0; side < 2; side++) {
        int room = values_outside(line, side, at), accurate = ws_min(weights.radius, 2);
        if (!axis.is_face[side] || room >= weights.radius) continue;
        if (room < accurate)
            return one_sided_row(line, side, 2 * accurate + 1, (ws_datum){at, family == WS_SECOND ? 2 : 1});
        weights = ws_taylor_weights(family, room);
    }
    ws_taps taps = ws_centred_row(line, family, &weights, cell);
    if (family == WS_MIDPOINT) drop_odd_walls(&taps, line);
    return taps;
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
    bool on_a_value =
        at - 0.5 * line.half == floor(at) && at >= extent->wall[WS_LOW] && at <= extent->wall[WS_HIGH];
    for (int side = 0; side < 2 && !on_a_value && !extent->period; side++) {
        if (line.closure[side] != WS_ZERO_BEYOND && !ws_is_one_sided(line.closure[side])) continue;
        int room = values_outside(line, side, at);
        if (room < ONE_SIDED_POINTS / 2)
            return one_sided_row(line, side, ws_min(ONE_SIDED_POINTS, values), (ws_datum){at, 0});
        radius = ws_min(radius, room);
    }
    return lagrange_taps(line, at, radius);
}

ws_taps ws_point_taps_within(ws_line line, double at, int first, int last) {
    ws_extent extent = *line.extent;
    ws_closure closure[2] = {line.closure[WS_LOW], line.closure[WS_HIGH]};
    const int cuts[2] = {first, last + line.half};
    bool is_far = at - first > POINT_RADIUS && last - at >= POINT_RADIUS;
    for (int side = 0; side < 2 && !is_far; side++) {
        if (!line.extent->period &&
            (side == WS_LOW ? first <= extent.wall[side] : cuts[side] >= extent.wall[side]))
            continue;
        extent.wall[side] = cuts[side];
        extent.period = 0;
        closure[side] = WS_ZERO_BEYOND;
    }
    return ws_point_taps((ws_line){&extent, closure, .half = line.half}, at);
}

void ws_cancel_sawtooth(const ws_program *program, ws_line line, ws_taps *taps) {
    static const double difference[] = {1, -4, 6, -4, 1};
    if (!program->scheme.is_mapped || !line.is_weak || line.half) return;
    ws_sbp_axis axis = ws_sbp_axis_of(program, line);
    /* The top, the bottom, and the solid's side of a sea floor. */
    for (int side = 0; side < 3; side++) {
        if (side < 2 ? line.closure[side] != WS_ONE_SIDED : !axis.seafloor) continue;
        int face = side < 2 ? axis.wall[side] : axis.seafloor + 1, inwards = side == WS_HIGH ? -1 : 1;
        double response = 0, unit = 0;
        for (int k = 0; k < taps->count; k++)
            if (!axis.seafloor || (taps->cell[k] > axis.seafloor) == (side != WS_LOW))
                response += taps->weight[k] * ws_sawtooth(&axis, face, taps->cell[k]);
        for (int k = 0; k < 5; k++) unit += difference[k] * ws_sawtooth(&axis, face, face + k * inwards);
        for (int k = 0; fabs(response) > 1e-4 && k < 5; k++)
            ws_add_tap(taps, face + k * inwards, -response / unit * difference[k]);
    }
}

void ws_divide_by_quadrature(const ws_program *program, ws_line line, ws_taps *taps) {
    ws_sbp_axis axis = ws_sbp_axis_of(program, line);
    for (int k = 0; k < taps->count; k++) {
        taps->weight[k] /= ws_quadrature_weight(&axis, line.half, taps->cell[k]);
        for (int side = 0; side < 2; side++)
            if (line.closure[side] == WS_EVEN && !line.half && taps->cell[k] == axis.wall[side])
                taps->weight[k] *= 2;
    }
}

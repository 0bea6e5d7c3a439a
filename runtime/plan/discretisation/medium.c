/* The cells of a point's own medium. Near a contact or a sea floor, a point reads and drives only those. */
#include "runtime/plan/discretisation/taps.h"

#include <math.h>
#include <string.h>

enum { MIDDLE = WS_MEDIUM_SIDE / 2 - 1, UNCUT = 1 << 28 };

/* A cell is one of the whole's. Outside the map it has no contacts, and is not empty. */
static unsigned node_at(const ws_medium *m, const int *cell) {
    const ws_compilation *c = m->compilation, *whole = ws_placing(c);
    int node[WS_AXES];
    unsigned bits = ~0U;
    for (int axis = 0; axis < WS_AXES; axis++) {
        int own = cell[axis] - whole->descriptor.grid_start[axis] - c->first_node[axis],
            period = whole->descriptor.period[axis];
        if (period) own = (own % period + period) % period;
        if (own < 0) bits &= ~(1U << axis);
        node[axis] = ws_node_of(c, axis, own + c->descriptor.grid_start[axis]);
    }
    int row = node[WS_FAST] - m->map->first_row;
    size_t column =
        m->map->is_flat ? 0 : (size_t)node[0] * (size_t)c->descriptor.grid_size[1] + (size_t)node[1];
    return row < 0 || row >= m->map->rows ? 1U << WS_AXES
                                          : m->map->nodes[column * (size_t)m->map->rows + (size_t)row] & bits;
}

/* The nearest corner of the point's cell that is not empty. Midway, it is the one with the more kinds of
 * wave, or for a pressure the fewer. */
static void find_own_node(const ws_medium *m, bool is_pressure, int *own) {
    double best = INFINITY;
    for (unsigned corner = 0; corner < 8; corner++) {
        int cell[WS_AXES];
        double score = 0;
        for (int axis = 0; axis < WS_AXES; axis++) {
            cell[axis] = m->origin[axis] + MIDDLE + (int)(corner >> axis & 1);
            double distance = fabs(cell[axis] - m->at[axis]);
            score += distance > 1 - 1e-6 ? INFINITY : distance * distance;
        }
        unsigned stiffnesses = node_at(m, cell) >> WS_AXES;
        score += !stiffnesses ? WS_AXES : (is_pressure ? 1e-5 : -1e-5) * stiffnesses;
        for (int axis = 0; score <= best && axis < WS_AXES; axis++) own[axis] = cell[axis] - m->origin[axis];
        best = fmin(best, score);
    }
}

/* Marks the nodes that can be reached without crossing a contact. True if it met one. */
static bool flood(ws_medium *m, int i, int j, int k) {
    bool met = false;
    m->is_own[i][j][k] = true;
    for (int move = 0; move < 2 * WS_AXES; move++) {
        int axis = move / 2, next[WS_AXES] = {i, j, k};
        int lower[WS_AXES] = {m->origin[0] + i, m->origin[1] + j, m->origin[2] + k};
        next[axis] += move % 2 ? 1 : -1;
        lower[axis] -= move % 2 == 0;
        bool spreads = axis == WS_FAST ||
                       (!m->map->is_flat && ws_axis_used(m->compilation->descriptor.dimensions, axis));
        if (!spreads || next[axis] < 0 || next[axis] == WS_MEDIUM_SIDE ||
            m->is_own[next[0]][next[1]][next[2]])
            continue;
        met |= node_at(m, lower) >> axis & 1 || flood(m, next[0], next[1], next[2]);
    }
    return met;
}

void ws_find_medium(const ws_compilation *c, const ws_contact_map *map, const ws_point *point,
                    bool is_pressure, ws_medium *m) {
    const ws_compilation *whole = ws_placing(c);
    int seafloor = whole->program->extents[WS_FAST].seafloor;
    m->compilation = c;
    m->map = map;
    for (int axis = 0; axis < WS_AXES; axis++) m->at[axis] = ws_place_of(whole, point, axis);
    double *depth = &m->at[WS_FAST];
    if (seafloor && fabs(*depth - seafloor - 0.5) < 0.25) *depth = seafloor + !is_pressure;
    for (int axis = 0; axis < WS_AXES; axis++) m->origin[axis] = (int)floor(m->at[axis] + 1e-6) - MIDDLE;
    int row = m->origin[WS_FAST] + MIDDLE - whole->descriptor.grid_start[WS_FAST] - c->first_node[WS_FAST] -
              map->first_row;
    m->is_near_contact = map->rows && row >= -1 && row <= map->rows;
    if (!m->is_near_contact) return;
    memset(m->is_own, 0, sizeof m->is_own);
    find_own_node(m, is_pressure, m->own);
    m->is_near_contact = flood(m, m->own[0], m->own[1], m->own[2]);
}

typedef struct {
    const ws_medium *medium;
    const ws_line *lines;
    ws_taps taps[WS_AXES];
    ws_taps_visitor *visit;
    void *context;
} spread;

/* A value between nodes belongs to the medium if any of them does. `cell` counts from the medium's origin. */
static bool is_own_value(const spread *s, const int *cell) {
    bool found = false;
    for (int corner = 0; corner < 8; corner++) {
        int node[WS_AXES];
        for (int axis = 0; axis < WS_AXES; axis++)
            node[axis] = s->medium->map->is_flat && axis != WS_FAST
                             ? s->medium->own[axis]
                             : cell[axis] + (corner >> axis & s->lines[axis].half);
        found |= s->medium->is_own[node[0]][node[1]][node[2]];
    }
    return found;
}

static ws_span find_run(const spread *s, int axis, int *cell);

/* Whether the later axes can give a value at the point's place along them. */
static bool is_usable(const spread *s, int axis, int *cell, int index) {
    cell[axis] = index;
    return axis == WS_FAST ? is_own_value(s, cell) : find_run(s, axis + 1, cell).count > 0;
}

/* The usable cells along an axis that adjoin the point, given those along earlier axes. */
static ws_span find_run(const spread *s, int axis, int *cell) {
    const ws_medium *m = s->medium;
    if (!ws_axis_used(m->compilation->descriptor.dimensions, axis))
        return (ws_span){MIDDLE, is_usable(s, axis, cell, MIDDLE)};
    double at = m->at[axis] - m->origin[axis] - 0.5 * s->lines[axis].half;
    int first = (int)floor(at + 0.5);
    for (int tries = 1; !is_usable(s, axis, cell, first); tries++) {
        first += (first <= at ? 1 : -1) * tries;
        if (fabs(first - at) > 1 + 1e-6) return (ws_span){0};
    }
    int end = first + 1;
    while (first > 0 && is_usable(s, axis, cell, first - 1)) first--;
    while (end < WS_MEDIUM_SIDE - 1 && is_usable(s, axis, cell, end)) end++;
    return (ws_span){first, end - first};
}

/* From the cells `first` to `last` at most, and from the point's own side of a sea floor. */
static ws_taps taps_along(const spread *s, int axis, int first, int last) {
    ws_line line = s->lines[axis];
    int seafloor = line.extent->seafloor;
    double at = s->medium->at[axis];
    if (!ws_axis_used(s->medium->compilation->descriptor.dimensions, axis)) return (ws_taps){1, {0}, {1}};
    if (seafloor && at < seafloor + 0.5) last = ws_min(last, seafloor - line.half);
    if (seafloor && at > seafloor + 0.5) first = ws_max(first, seafloor + 1);
    ws_taps taps = ws_point_taps_within(line, at, first, last);
    if (axis == WS_FAST && !s->medium->is_near_contact)
        ws_cancel_sawtooth(ws_placing(s->medium->compilation)->program, line, &taps);
    return taps;
}

/* Each line of cells along the fast axis gets weights of its own, unless contacts are flat. */
static void spread_from(spread *s, int axis, int *cell) {
    const ws_medium *m = s->medium;
    bool is_plain = !m->is_near_contact || (m->map->is_flat && axis != WS_FAST);
    ws_span run = is_plain ? (ws_span){0, WS_MEDIUM_SIDE} : find_run(s, axis, cell);
    if (!run.count) return;
    int first = run.first ? m->origin[axis] + run.first : -UNCUT;
    int last =
        run.first + run.count < WS_MEDIUM_SIDE - 1 ? m->origin[axis] + run.first + run.count - 1 : UNCUT;
    /* A staircase is too rough to extrapolate along more than a straight line. */
    double at = m->at[axis] - 0.5 * s->lines[axis].half;
    if (!is_plain && !m->map->is_flat && at < first) last = ws_min(last, first + 1);
    if (!is_plain && !m->map->is_flat && at > last) first = ws_max(first, last - 1);
    const ws_taps taps = s->taps[axis] = taps_along(s, axis, first, last);
    if (axis == WS_FAST) s->visit(s->context, s->taps);
    if (axis < WS_FAST && is_plain) spread_from(s, axis + 1, cell);
    for (int k = 0; axis < WS_FAST && !is_plain && k < taps.count; k++) {
        int period = s->lines[axis].extent->period, index = taps.cell[k] - m->origin[axis];
        cell[axis] =
            ws_min(ws_max(period ? (index % period + period) % period : index, 0), WS_MEDIUM_SIDE - 2);
        s->taps[axis] = (ws_taps){1, {taps.cell[k]}, {taps.weight[k]}};
        spread_from(s, axis + 1, cell);
    }
}

void ws_spread_point(const ws_medium *medium, const ws_line lines[WS_AXES], ws_taps_visitor *visit,
                     void *context) {
    spread s = {medium, lines, .visit = visit, .context = context};
    spread_from(&s, 0, (int[WS_AXES]){0});
}

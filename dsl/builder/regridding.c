/* Carries values to a grid of another spacing. A function is called at the new points; an array, or a
 * function that draws random numbers, is interpolated between the nodes that it was given on. */
#include "dsl/builder/internal.h"
#include "runtime/plan/parts.h"

#include <math.h>

enum { POINTS = 6 };

typedef struct {
    ws_regridding r;
    ws_array *values; /* on the given grid */
} regridded;

static double value_at(const regridded *g, const int *node) {
    size_t at = 0;
    for (int axis = 0; axis < WS_AXES; axis++) {
        int size = g->r.from.size[axis];
        at = at * (size_t)size + (size_t)(g->r.periodic[axis] ? (node[axis] % size + size) % size
                                                              : ws_min(ws_max(node[axis], 0), size - 1));
    }
    return ws_array_get(g->values, at);
}

/* Each node fills its own cell, with slopes that van Leer's monotonised central limiter takes from its
 * neighbours. So a smooth medium stays smooth, and an interface stays sharp. */
static double medium_at(const regridded *g, const double *place) {
    int node[WS_AXES];
    for (int axis = 0; axis < WS_AXES; axis++) {
        node[axis] = (int)floor(place[axis] + 0.5 + 1e-9);
        if (!g->r.periodic[axis]) node[axis] = ws_min(ws_max(node[axis], 0), g->r.from.size[axis] - 1);
    }
    double own = value_at(g, node), value = own, low = own, high = own;
    for (int axis = 0; axis < WS_AXES; axis++) {
        if (g->r.from.size[axis] < 3) continue;
        int middle =
            g->r.periodic[axis] ? node[axis] : ws_min(ws_max(node[axis], 1), g->r.from.size[axis] - 2);
        double line[3];
        for (int k = 0; k < 3; k++) {
            int other[WS_AXES] = {node[0], node[1], node[2]};
            other[axis] = middle + k - 1;
            line[k] = value_at(g, other);
            low = fmin(low, line[k]);
            high = fmax(high, line[k]);
        }
        double before = line[1] - line[0], after = line[2] - line[1];
        double slope = fmin(fabs(before + after) / 2, 2 * fmin(fabs(before), fabs(after)));
        if (before * after > 0) value += copysign(slope, after) * (place[axis] - node[axis]);
    }
    return isfinite(own) ? fmin(fmax(value, low), high) : own;
}

static double smooth_at(const regridded *g, const double *place) {
    double weights[WS_AXES][POINTS], sum = 0;
    int first[WS_AXES], count[WS_AXES];
    for (int axis = 0; axis < WS_AXES; axis++) {
        int size = g->r.from.size[axis];
        count[axis] = g->r.periodic[axis] ? POINTS : ws_min(POINTS, size);
        first[axis] = (int)floor(place[axis] + 1e-9) - (count[axis] - 1) / 2;
        if (!g->r.periodic[axis]) first[axis] = ws_min(ws_max(first[axis], 0), size - count[axis]);
        for (int k = 0; k < count[axis]; k++) {
            weights[axis][k] = 1;
            for (int j = 0; j < count[axis]; j++)
                if (j != k) weights[axis][k] *= (place[axis] - first[axis] - j) / (k - j);
        }
    }
    for (int i = 0; i < count[0]; i++)
        for (int j = 0; j < count[1]; j++)
            for (int k = 0; k < count[2]; k++)
                sum += weights[0][i] * weights[1][j] * weights[2][k] *
                       value_at(g, (int[]){first[0] + i, first[1] + j, first[2] + k});
    return sum;
}

static bool sample(void *context, const double *points, int count, double *values) {
    const regridded *g = context;
    const ws_regridding *r = &g->r;
    if (!g->values->data && !ws_fetch_on_host(&r->given, 0, 0, g->values, &(ws_error){0})) return false;
    for (int k = 0; k < count; k++) {
        if (r->given.sample &&
            r->given.sample(r->given.sample_context, points + k * r->dimensions, 1, values + k))
            continue;
        const double *point = points + k * r->dimensions;
        double place[WS_AXES] = {0};
        for (int axis = 0; axis < WS_AXES; axis++)
            if (ws_axis_used(r->dimensions, axis))
                place[axis] = (*point++ - r->from.origin[axis]) / r->from.spacing[axis] -
                              0.5 * (r->position >> axis & 1);
        values[k] = (r->is_medium ? medium_at : smooth_at)(g, place);
    }
    return true;
}

static bool fetch_planes(void *context, int first, int count, ws_array *values, ws_error *error) {
    const regridded *g = context;
    const ws_regridding *r = &g->r;
    if (!g->values->data && !ws_fetch_on_host(&r->given, 0, 0, g->values, error)) return false;
    ws_array shape = ws_grid_shape(r->dimensions, r->to.size, g->values->type);
    size_t start = (size_t)first * (ws_array_count(&shape) / shape.shape[0]);
    if (count) shape.shape[0] = (size_t)count;
    if (!ws_array_create(values, shape.rank, shape.shape, shape.type, error)) return false;
    for (size_t k = 0, total = ws_array_count(values); k < total; k++) {
        double point[WS_AXES], *next = point + r->dimensions, value = 0;
        size_t rest = start + k;
        for (int axis = WS_FAST; axis >= 0; rest /= (size_t)r->to.size[axis--])
            if (ws_axis_used(r->dimensions, axis))
                *--next = r->to.origin[axis] +
                          ((double)(rest % (size_t)r->to.size[axis]) + 0.5 * (r->position >> axis & 1)) *
                              r->to.spacing[axis];
        sample(context, point, 1, &value);
        ws_array_set(values, k, value);
    }
    return true;
}

static bool fetch(void *context, ws_array *values, ws_error *error) {
    return fetch_planes(context, 0, 0, values, error);
}

ws_input ws_regrid(ws_regridding regridding, ws_given given, ws_tree *owner) {
    ws_array *values = ws_own_array(owner, (ws_array){0});
    regridded *g = WS_NEW_FOR(given, owner, regridded, 1);
    if (!g) return (ws_input){0};
    *g = (regridded){regridding, values};
    return (ws_input){.fetch = fetch,
                      .fetch_planes = fetch_planes,
                      .context = g,
                      .place = given.place,
                      .sample = regridding.is_medium || regridding.given.sample ? sample : NULL,
                      .sample_context = g};
}

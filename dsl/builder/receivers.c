/* Receivers: plain points, points with a direction, and the channels of a fibre. */
#include "dsl/builder/internal.h"

#include <math.h>
#include <string.h>

/* A fast path for large arrays. False if ws_as_vector must read the point, or refuse it. */
static bool copy_point(ws_given list, size_t index, int dimensions, ws_point *point) {
    const ws_array *array = list.value->array;
    if (list.kind != WS_VALUE_ARRAY || array->rank > 2 ||
        ws_array_count(array) != array->shape[0] * (size_t)dimensions)
        return false;
    size_t next = index * (size_t)dimensions;
    for (int axis = 0; axis < WS_AXES; axis++)
        if (ws_axis_used(dimensions, axis) && !isfinite(point->at[axis] = ws_array_get(array, next++)))
            return false;
    return true;
}

static ws_positions read_points(wavesmith_problem *p, ws_given given) {
    int dimensions = p->equations.dimensions;
    ws_positions file = {0};
    bool in_file = ws_names_file(given);
    if (in_file) ws_read_points_file(given, dimensions, &p->tree, &file);
    size_t count = in_file ? (size_t)file.count : ws_as_list(given, "a list of points, or a file");
    ws_positions own = {.count = (int)count, .group_count = ws_max(file.group_count, 1)};
    own.points = WS_NEW_FOR(given, &p->tree, ws_point, count);
    own.starts = WS_NEW_FOR(given, &p->tree, int, own.group_count + 1);
    if (ws_is_ok(given)) own.starts[1] = own.count;
    if (ws_is_ok(given) && in_file && count > 0) {
        memcpy(own.points, file.points, count * sizeof *own.points);
        memcpy(own.starts, file.starts, ((size_t)own.group_count + 1) * sizeof *own.starts);
    }
    ws_positions_free(&file);
    if (!in_file && count > 0 && dimensions > 1 && ws_item(given, 0).kind == WS_VALUE_NUMBER)
        ws_reject(given, "is a list, also of one point: { { %s } }", ws_axes_text(dimensions));
    for (size_t k = 0; !in_file && ws_is_ok(given) && k < count; k++)
        if (!copy_point(given, k, dimensions, &own.points[k]))
            ws_as_vector(ws_item(given, k), dimensions, ws_as_number, own.points[k].at);
    return own;
}

static double length_of(const double *vector) { return hypot(hypot(vector[0], vector[1]), vector[2]); }

/* One direction for all points, or one for each. */
static ws_receivers read_directed(wavesmith_problem *p, ws_given given) {
    ws_as_table(given, WS_NAMES("directed", "direction"), "key");
    ws_positions own = read_points(p, ws_at(given, "directed"));
    ws_given list = ws_need(given, "direction");
    size_t count = ws_as_list(list, "a vector, or a list with one for each point");
    bool is_shared = count == 0 || ws_item(list, 0).kind == WS_VALUE_NUMBER;
    if (!is_shared && count != (size_t)own.count)
        ws_reject(list, "lists %zu vectors for %d points", count, own.count);
    ws_gauge *gauges = WS_NEW_FOR(given, &p->tree, ws_gauge, own.count);
    ws_gauge_point *points = WS_NEW_FOR(given, &p->tree, ws_gauge_point, own.count);
    for (int k = 0; ws_is_ok(given) && k < own.count; k++) {
        ws_given direction = is_shared ? list : ws_item(list, (size_t)k);
        points[k] = (ws_gauge_point){own.points[k], .weight = 1};
        ws_as_vector(direction, p->equations.dimensions, ws_as_number, points[k].direction);
        double length = length_of(points[k].direction);
        if (!isnormal(length)) ws_reject(direction, "has no length, so it points nowhere");
        for (int axis = 0; axis < WS_AXES; axis++) points[k].direction[axis] /= length;
        gauges[k] = (ws_gauge){&points[k], 1};
    }
    return (ws_receivers){own, gauges};
}

/* A fibre's corners, and how far along it each lies. */
typedef struct {
    const ws_point *corners;
    double *distances;
    int count;
} fibre;

/* The straight part that goes on from a distance, or the last that has a length. */
static int part_at(const fibre *f, double distance) {
    int low = 0;
    for (int high = f->count - 1; high - low > 1;) {
        int middle = (low + high) / 2;
        bool is_before =
            f->distances[middle] <= distance && f->distances[middle] < f->distances[f->count - 1];
        *(is_before ? &low : &high) = middle;
    }
    return low;
}

static ws_gauge_point point_at(const fibre *f, double distance, double weight) {
    int part = part_at(f, distance);
    ws_gauge_point point = {.weight = weight};
    for (int axis = 0; axis < WS_AXES; axis++) {
        point.direction[axis] = (f->corners[part + 1].at[axis] - f->corners[part].at[axis]) /
                                (f->distances[part + 1] - f->distances[part]);
        point.point.at[axis] =
            f->corners[part].at[axis] + (distance - f->distances[part]) * point.direction[axis];
    }
    return point;
}

/* The mean from `first` on, by Gauss's two points on each straight piece of at most a cell. Gives their
 * number, and fills `points` unless that is NULL. */
static int spread_gauge(const fibre *f, double first, double gauge, double cell, ws_gauge_point *points) {
    int count = 0;
    for (int part = part_at(f, first); part < f->count - 1 && f->distances[part] < first + gauge; part++) {
        double from = fmax(f->distances[part], first),
               length = fmin(f->distances[part + 1], first + gauge) - from;
        int pieces = length > 1e-9 * gauge ? (int)ceil(length / cell * (1 - 1e-9)) : 0;
        for (int k = 0; points && k < 2 * pieces; k++)
            points[count + k] =
                point_at(f, from + length / pieces * (floor(k / 2.0) + 0.5 + (k % 2 - 0.5) / sqrt(3)),
                         length / gauge / (2 * pieces));
        count += 2 * pieces;
    }
    return count;
}

static fibre read_corners(wavesmith_problem *p, ws_given given) {
    ws_positions corners = read_points(p, given);
    fibre f = {corners.points, WS_NEW_FOR(given, &p->tree, double, corners.count + 1), corners.count};
    for (int k = 1; ws_is_ok(given) && k < f.count; k++) {
        const double *a = f.corners[k - 1].at, *b = f.corners[k].at;
        f.distances[k] = f.distances[k - 1] + length_of((double[]){b[0] - a[0], b[1] - a[1], b[2] - a[2]});
    }
    if (corners.group_count > 1) ws_reject(given, "tells shots apart; give each shot its own fibre");
    if (ws_is_ok(given) && (f.count < 2 || f.distances[f.count - 1] == 0))
        ws_reject(given, "needs two different points or more");
    return f;
}

/* The first gauge starts at the fibre's first point, and each lies whole on it. */
static ws_receivers read_fibre(wavesmith_problem *p, ws_given given) {
    const double most_points = 1e7;
    ws_as_table(given, WS_NAMES("fibre", "gauge", "spacing"), "key");
    fibre f = read_corners(p, ws_at(given, "fibre"));
    double gauge = ws_as_not_negative(ws_need(given, "gauge")),
           spacing = ws_as_positive(ws_need(given, "spacing")), cell = INFINITY;
    if (!ws_is_ok(given)) return (ws_receivers){0};
    for (int axis = 0; axis < WS_AXES; axis++)
        if (ws_axis_used(p->equations.dimensions, axis))
            cell = fmin(cell, p->problem.scheme.grid.spacing[axis]);
    double length = f.distances[f.count - 1], channels = floor((length - gauge) / spacing + 1e-6) + 1;
    if (channels < 1)
        ws_reject(ws_at(given, "gauge"), "is longer than the fibre, which has %s m",
                  ws_show_number(length).text);
    if (!(channels <= WS_MAX_RECEIVERS &&
          2 * channels * gauge * (1 / cell + f.count / length) <= most_points))
        ws_reject(given,
                  "has %.3g channels of %.3g cells each, which is too many; gauge and spacing are in metres",
                  channels, gauge / cell);
    ws_positions own = {.count = ws_is_ok(given) ? (int)channels : 0, .group_count = 1};
    own.points = WS_NEW_FOR(given, &p->tree, ws_point, own.count);
    own.starts = WS_NEW_FOR(given, &p->tree, int, 2);
    ws_gauge *gauges = WS_NEW_FOR(given, &p->tree, ws_gauge, own.count);
    for (int k = 0; ws_is_ok(given) && k < own.count; k++) {
        double first = fmax(fmin(k * spacing, length - gauge), 0);
        int count = spread_gauge(&f, first, gauge, cell, NULL);
        ws_gauge_point *points = WS_NEW_FOR(given, &p->tree, ws_gauge_point, count + 1);
        if (!points) break;
        points[0] = point_at(&f, first + gauge / 2, 1);
        own.points[k] = points[0].point;
        own.starts[1] = k + 1;
        gauges[k] = (ws_gauge){points, ws_max(spread_gauge(&f, first, gauge, cell, points), 1)};
    }
    return (ws_receivers){own, gauges};
}

ws_receivers ws_read_receivers(wavesmith_problem *p, ws_given given) {
    if (ws_has(ws_at(given, "fibre"))) return read_fibre(p, given);
    if (ws_has(ws_at(given, "directed"))) return read_directed(p, given);
    return (ws_receivers){read_points(p, given), NULL};
}

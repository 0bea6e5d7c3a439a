/* Takes the positions in trace headers from map coordinates to a grid's. */
#include "runtime/io/io.h"

#include <math.h>

/* The k-th of all sources and receivers, or NULL if that has no position. */
static double *position(const ws_trace_table *table, size_t k) {
    ws_trace_row *row = &table->rows[k / 2];
    return row->shot >= 0 && ws_trace_table_locates(table, (ws_trace_end)(k % 2)) ? row->at[k % 2] : NULL;
}

/* Some files leave the source's y at 0 on a line whose receivers have another. */
bool ws_traces_leave_x_axis(const ws_trace_table *table) {
    double line = NAN;
    for (const ws_trace_row *row = table->rows; row < table->rows + table->count; row++) {
        if (row->shot < 0) continue;
        double source = row->at[WS_AT_SOURCE][1], receiver = row->at[WS_AT_RECEIVER][1];
        if (isnan(line)) line = receiver;
        if (receiver != line || (source != line && source != 0)) return true;
    }
    return false;
}

typedef struct {
    double first, last, aside; /* along x, and the farthest from that axis */
} extent;

static extent extent_in(const ws_trace_table *table, const ws_map_frame *map) {
    extent e = {INFINITY, -INFINITY, 0};
    for (size_t k = 0; k < 2 * table->count; k++) {
        const double *at = position(table, k);
        if (!at) continue;
        double xyz[] = {at[0], at[1], 0};
        ws_from_map(map, xyz);
        e = (extent){fmin(e.first, xyz[0]), fmax(e.last, xyz[0]), fmax(e.aside, fabs(xyz[1]))};
    }
    return e;
}

ws_map_frame ws_fit_line(const ws_trace_table *table) {
    double count = 0, east = 0, north = 0, stretch = 0, shear = 0;
    for (size_t k = 0; k < 2 * table->count; k++) {
        const double *at = position(table, k);
        if (!at) continue;
        double a = at[0] - east, b = at[1] - north, share = count / (count + 1);
        stretch += share * (a * a - b * b);
        shear += share * 2 * a * b;
        east += a / ++count;
        north += b / count;
    }
    /* It is rounded as a note prints it, and starts a little early so that no point gets a negative x. */
    ws_map_frame line = {true, {east, north}, round(1e6 * (90 - atan2(shear, stretch) * 90 / M_PI)) / 1e6};
    double start[] = {extent_in(table, &line).first - 1e-4, 0, 0};
    ws_onto_map(&line, start);
    for (int k = 0; k < 2; k++) line.origin[k] = round(1e4 * start[k]) / 1e4;
    return line;
}

bool ws_project_traces(ws_trace_table *table, const ws_map_frame *map, int dimensions, ws_path *note,
                       ws_error *error) {
    if (table->angular)
        return ws_file_error(error, table->path,
                             "its coordinates are latitudes and longitudes; project them to metres");
    extent e = extent_in(table, map);
    if (!map->is_given || e.first > e.last) return true;
    ws_path frame =
        ws_path_format("map = { origin = { %s, %s }, azimuth = %s }", ws_number(map->origin[0], false).text,
                       ws_number(map->origin[1], false).text, ws_number(map->azimuth, false).text);
    if (dimensions < 3 && e.aside > 0.1 * (e.last - e.first) + 1)
        return ws_file_error(
            error, table->path,
            "its points lie up to %.6g m off the line of %s, along which they span %.6g m; the grid "
            "has no y axis, so give another map, or use a 3D grid",
            e.aside, frame.text, e.last - e.first);
    if (dimensions < 3 && note)
        *note = ws_path_format(
            "%s: along the line of %s, the survey runs from x = %.2f to %.2f m, and is projected "
            "from up to %.2f m aside",
            table->path, frame.text, e.first, e.last, e.aside);
    for (size_t k = 0; k < 2 * table->count; k++) {
        double *at = position(table, k);
        if (at) ws_from_map(map, at);
        if (at && dimensions < 3) at[1] = 0;
    }
    /* The roundings of both coordinates add up. */
    for (int k = 0; k < 4; k++) table->resolution[k / 2][k % 2] *= M_SQRT2;
    return true;
}

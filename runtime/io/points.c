/* Reads the positions of sources and receivers. */
#include "runtime/io/tables/table.h"

#include <limits.h>

/* With room for each point to be a group. */
static bool reserve(const char *path, size_t count, ws_positions *points, ws_error *error) {
    if (count >= INT_MAX) return ws_file_error(error, path, "%zu points are too many", count);
    points->points = calloc(count + 1, sizeof *points->points);
    points->starts = calloc(count + 2, sizeof *points->starts);
    return (points->points && points->starts) || ws_out_of_memory(error);
}

static void add_point(ws_positions *points, ws_point point, bool starts_group) {
    if (starts_group) points->group_count++;
    points->points[points->count++] = point;
    points->starts[points->group_count] = points->count;
}

void ws_positions_free(ws_positions *points) {
    free(points->points);
    free(points->starts);
    memset(points, 0, sizeof *points);
}

static bool read_row(const ws_table *table, const ws_columns *columns, const double *scales, size_t row,
                     ws_point *point, ws_error *error) {
    for (int axis = 0; axis < WS_AXES; axis++) {
        if (columns->axes[axis] < 0) continue;
        size_t column = (size_t)columns->axes[axis];
        if (!ws_table_number(table, row, column, ws_table_cell(table, row, column), &point->at[axis], error))
            return false;
        point->at[axis] *= scales[axis];
        if (!isfinite(point->at[axis]))
            return ws_line_error(error, table, table->rows[row].number, "column %zu is not a finite number",
                                 column + 1);
    }
    return true;
}

static bool read_shot(const ws_table *table, size_t row, size_t column, ws_group_key *key, ws_error *error) {
    ws_str cell = ws_table_cell(table, row, column);
    double number;
    if (!cell.length) return ws_table_number(table, row, column, cell, &number, error);
    if (ws_parse_number(cell, table->decimal_mark, &number) && isfinite(number))
        key->numbers[0] = number;
    else
        key->label = cell;
    return true;
}

static bool points_of_table(const ws_table *table, int dimensions, const ws_positions_options *options,
                            ws_positions *points, ws_error *error) {
    ws_columns columns;
    size_t count = table->row_count;
    if (!ws_choose_columns(table, dimensions, options, &columns, error) ||
        !reserve(table->path, count, points, error))
        return false;
    double scales[WS_AXES];
    for (int axis = 0; axis < WS_AXES; axis++) {
        scales[axis] = options->scale;
        if (options->scale == 0 && columns.axes[axis] >= 0 &&
            !ws_table_unit(table, (size_t)columns.axes[axis], ws_metres_in, &scales[axis], error))
            return false;
    }

    ws_auto_arena arena = {0};
    ws_group_key *keys = WS_NEW(&arena, ws_group_key, count);
    if (!keys) return ws_out_of_memory(error);
    for (size_t row = 0; row < count; row++) {
        keys[row].row = row;
        if (columns.shot >= 0 && !read_shot(table, row, (size_t)columns.shot, &keys[row], error))
            return false;
    }
    ws_sort_into_groups(keys, count);
    for (size_t k = 0; k < count; k++) {
        ws_point point = {{0}};
        if (!read_row(table, &columns, scales, keys[k].row, &point, error)) return false;
        add_point(points, point, keys[k].row == keys[k].first_row);
    }
    return true;
}

/* In (shots, points, axes), rows of NaN pad the shorter shots. */
static bool points_of_array(const char *path, const ws_array *array, int dimensions,
                            const ws_positions_options *options, ws_positions *points, ws_error *error) {
    size_t width = array->rank > 1 ? array->shape[array->rank - 1] : 1, columns[WS_AXES] = {0};
    bool fits = array->rank <= 3 && !options->shot.name && !options->shot.number;
    for (int axis = 0, k = 0; axis < WS_AXES; axis++) {
        if (!ws_axis_used(dimensions, axis)) continue;
        int chosen = options->axes[axis].number;
        columns[axis] = (size_t)(chosen ? chosen - 1 : k);
        fits &= !options->axes[axis].name && (chosen ? columns[axis] < width : width == (size_t)dimensions);
        k++;
    }
    if (!fits)
        return ws_file_error(
            error, path,
            "the array is %s, but positions are (points, %d) or (shots, points, %d); its columns "
            "can be chosen only by number, and only for the axes",
            ws_shape_name(array->rank, array->shape).text, dimensions, dimensions);
    size_t count = ws_array_count(array) / width, each = array->rank == 3 ? array->shape[1] : count;
    if (!reserve(path, count, points, error)) return false;

    for (size_t row = 0; row < count; row++) {
        ws_point point = {{0}};
        int missing = 0;
        for (int axis = 0; axis < WS_AXES; axis++) {
            if (!ws_axis_used(dimensions, axis)) continue;
            point.at[axis] = ws_array_get(array, row * width + columns[axis]);
            if (options->scale != 0) point.at[axis] *= options->scale;
            missing += !isfinite(point.at[axis]);
        }
        if (row % each == 0) points->starts[++points->group_count] = points->count;
        if (missing == dimensions && array->rank == 3) continue;
        if (missing) return ws_file_error(error, path, "point %zu is not finite", row);
        add_point(points, point, false);
    }
    return true;
}

ws_point ws_point_at(const double *xyz, int dimensions) {
    if (dimensions == 1) return (ws_point){{0, 0, xyz[0]}};
    return (ws_point){{xyz[0], dimensions == 3 ? xyz[1] : 0, xyz[2]}};
}

static bool place_survey(ws_trace_table *traces, int dimensions, const ws_positions_options *options,
                         ws_error *error) {
    if (!ws_trace_table_locates(traces, WS_AT_SOURCE) && !ws_trace_table_locates(traces, WS_AT_RECEIVER))
        return ws_file_error(error, traces->path,
                             "its traces have no source or receiver positions; give them in a table");
    ws_map_frame map = options->map;
    if (!map.is_given && dimensions < 3 && ws_traces_leave_x_axis(traces)) map = ws_fit_line(traces);
    return ws_project_traces(traces, &map, dimensions, options->note, error);
}

static bool survey_of(const ws_trace_table *traces, int dimensions, ws_positions *sources,
                      ws_positions *receivers, ws_error *error) {
    if (!reserve(traces->path, (size_t)traces->shot_count, sources, error) ||
        !reserve(traces->path, traces->count, receivers, error))
        return false;
    ws_group_key *keys = calloc(traces->count + 1, sizeof *keys);
    if (!keys) return ws_out_of_memory(error);
    for (size_t k = 0; k < traces->count; k++)
        keys[k] = (ws_group_key){.numbers = {traces->rows[k].shot}, .row = k};
    ws_sort_into_groups(keys, traces->count);
    for (size_t k = 0; k < traces->count; k++) {
        const ws_trace_row *row = &traces->rows[keys[k].row];
        if (row->shot < 0) continue;
        bool first = keys[k].row == keys[k].first_row;
        if (first) add_point(sources, ws_point_at(row->at[WS_AT_SOURCE], dimensions), true);
        add_point(receivers, ws_point_at(row->at[WS_AT_RECEIVER], dimensions), first);
    }
    free(keys);
    return true;
}

static const ws_positions_options defaults = {0};

bool ws_read_survey(const char *path, int dimensions, const ws_positions_options *options,
                    ws_positions *sources, ws_positions *receivers, ws_error *error) {
    *sources = *receivers = (ws_positions){0};
    ws_trace_table traces;
    bool ok = ws_trace_table_read(path, NULL, &traces, error) &&
              place_survey(&traces, dimensions, options ? options : &defaults, error) &&
              survey_of(&traces, dimensions, sources, receivers, error);
    ws_trace_table_free(&traces);
    if (ok) return true;
    ws_positions_free(sources);
    ws_positions_free(receivers);
    return false;
}

bool ws_read_positions(const char *path, int dimensions, const ws_positions_options *options,
                       ws_positions *points, ws_error *error) {
    if (!options) options = &defaults;
    *points = (ws_positions){0};
    ws_format format;
    bool ok = ws_format_of_input(path, NULL, &format, error),
         on_map = ok && options->map.is_given && !ws_has_trace_headers(format);
    int axes = on_map ? WS_AXES : dimensions;
    if (ok && ws_has_trace_headers(format)) {
        const ws_column *chosen[] = {&options->axes[0], &options->axes[1], &options->axes[2], &options->shot};
        for (int k = 0; k < 4; k++)
            if (chosen[k]->name || chosen[k]->number)
                return ws_file_error(error, path, "trace headers have no columns to choose; leave them out");
        ws_positions sources;
        ok = ws_read_survey(path, dimensions, options, &sources, points, error);
        ws_positions_free(&sources);
        for (int k = 0; ok && options->scale != 0 && k < points->count; k++)
            for (int axis = 0; axis < WS_AXES; axis++) points->points[k].at[axis] *= options->scale;
    } else if (ok && (format == WS_NPY || format == WS_RSF)) {
        ws_auto_array array = {0};
        ok = ws_read_array(path, NULL, &array, NULL, error) &&
             points_of_array(path, &array, axes, options, points, error);
    } else if (ok) {
        ws_auto_mapping file = {0};
        ws_auto_table table = {0};
        ok = ws_map_file(path, &file, error) && ws_table_read(&file, options->summary, &table, error) &&
             points_of_table(&table, axes, options, points, error);
    }
    for (int k = 0; ok && on_map && k < points->count; k++) {
        ws_from_map(&options->map, points->points[k].at);
        points->points[k] = ws_point_at(points->points[k].at, dimensions);
    }
    if (!ok) ws_positions_free(points);
    return ok;
}

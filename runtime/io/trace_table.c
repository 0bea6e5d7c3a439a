#include "runtime/io/segy.h"

#include <limits.h>

static bool add_rows(ws_trace_table *table, size_t count, size_t samples, ws_error *error) {
    if (count >= INT_MAX) return ws_file_error(error, table->path, "%zu traces are too many", count);
    table->count = count;
    table->samples = samples;
    table->rows = calloc(count + 1, sizeof *table->rows);
    return table->rows || ws_out_of_memory(error);
}

/* A shot is a record number with a source position, since files often fill in only one of the two. */
static bool number_shots(ws_trace_table *table, ws_error *error) {
    ws_group_key *keys = calloc(table->count, sizeof *keys);
    if (!keys) return ws_out_of_memory(error);
    size_t count = 0;
    for (const ws_trace_row *row = table->rows; row < table->rows + table->count; row++) {
        const double *at = row->at[WS_AT_SOURCE];
        if (row->shot == 0)
            keys[count++] = (ws_group_key){.numbers = {row->record, at[0], at[1], at[2]}, .row = row->place};
    }
    ws_sort_into_groups(keys, count);
    for (size_t k = 0; k < count; k++) {
        table->shot_count += keys[k].row == keys[k].first_row;
        table->rows[keys[k].row].shot = table->shot_count - 1;
    }
    free(keys);
    return true;
}

static bool read_headers(ws_trace_table *table, bool su, const char *byte_order, ws_error *error) {
    ws_segy *segy = table->segy = calloc(1, sizeof *segy);
    if (!segy) return ws_out_of_memory(error);
    if (!ws_map_file(table->path, &segy->file, error) ||
        !ws_segy_open(&segy->file, su, byte_order, segy, error) ||
        !add_rows(table, segy->traces, segy->samples, error))
        return false;
    table->interval = segy->interval;
    ws_segy_describe(segy, table);
    return number_shots(table, error);
}

/* Of (shots, points, axes). Gives false for a point of NaN, which pads a shot. */
static bool copy_point(const ws_array *points, size_t shot, size_t point, double *xyz) {
    size_t axes = points->shape[2],
           first = ((points->shape[0] > 1 ? shot : 0) * points->shape[1] + point) * axes;
    for (size_t k = 0; k < axes; k++)
        if (!isfinite(ws_array_get(points, first + k))) return false;
    for (size_t k = 0; k < axes; k++) xyz[axes == 2 ? 2 * k : k] = ws_array_get(points, first + k);
    return true;
}

/* Without the axis of shots, each shot has one source, and all share the receivers. */
static ws_array with_three_axes(ws_array points, ws_trace_end end) {
    if (points.rank != 2) return points;
    points.rank = 3;
    points.shape[2] = points.shape[1];
    points.shape[end == WS_AT_SOURCE ? 0 : 1] = points.shape[0];
    points.shape[end == WS_AT_SOURCE ? 1 : 0] = 1;
    return points;
}

static bool refuse_positions(const ws_trace_table *table, const ws_array *positions, int end,
                             ws_error *error) {
    return ws_file_error(
        error, table->path,
        "it is %s, but the positions of its %s are %s; they must be (shots, points, axes) of "
        "the same survey",
        ws_shape_name(table->values.rank, table->values.shape).text,
        end == WS_AT_SOURCE ? "sources" : "receivers",
        ws_shape_name(positions[end].rank, positions[end].shape).text);
}

/* (traces, samples) has no padding, and only its receivers tell where a shot ends. */
static bool describe_array(ws_trace_table *table, const ws_array positions[2], ws_error *error) {
    const ws_array *values = &table->values;
    bool padded = values->rank == 3;
    if (!padded && values->rank != 2)
        return ws_file_error(error, table->path,
                             "it is %s, but traces are (shots, receivers, samples) or (traces, samples)",
                             ws_shape_name(values->rank, values->shape).text);
    if (!add_rows(table, ws_shape_count(values->rank - 1, values->shape), values->shape[values->rank - 1],
                  error))
        return false;
    ws_array points[2];
    bool known[2];
    for (int end = WS_AT_RECEIVER; end >= 0; end--) {
        points[end] = with_three_axes(positions[end], (ws_trace_end)end);
        known[end] =
            points[end].data && ws_array_count(&points[end]) && (padded || end || known[WS_AT_RECEIVER]);
        if (known[end] && (points[end].rank != 3 || points[end].shape[2] > 3))
            return refuse_positions(table, positions, end, error);
        for (int k = 0; k < 3; k++) table->resolution[end][k] = known[end] ? 0 : INFINITY;
    }
    const ws_array *sources = &points[WS_AT_SOURCE], *receivers = &points[WS_AT_RECEIVER];
    size_t each = known[WS_AT_RECEIVER] ? receivers->shape[1] : padded ? values->shape[1] : table->count;
    size_t shots = padded ? values->shape[0] : each ? table->count / each : 0, place = 0;
    if (!padded && known[WS_AT_RECEIVER] && receivers->shape[0] > 1) shots = receivers->shape[0];
    if (known[WS_AT_SOURCE] && sources->shape[0] != shots)
        return refuse_positions(table, positions, WS_AT_SOURCE, error);
    if (known[WS_AT_RECEIVER] && receivers->shape[0] != shots && positions[WS_AT_RECEIVER].rank == 3)
        return refuse_positions(table, positions, WS_AT_RECEIVER, error);
    for (size_t k = 0; k < shots * each && place <= table->count; k++) {
        ws_trace_row row = {.record = (int)(k / each) + 1, .channel = (int)(k % each) + 1, .place = place};
        bool present =
            !known[WS_AT_RECEIVER] || copy_point(receivers, k / each, k % each, row.at[WS_AT_RECEIVER]);
        if (known[WS_AT_SOURCE]) copy_point(sources, k / each, 0, row.at[WS_AT_SOURCE]);
        row.shot = present ? row.record - 1 : -1;
        row.weight = present;
        if (present || padded) table->rows[place++] = row;
    }
    table->shot_count = (int)shots;
    return place == table->count || refuse_positions(table, positions, WS_AT_RECEIVER, error);
}

bool ws_trace_table_borrow(const char *name, const ws_array *values, const ws_array positions[2],
                           ws_trace_table *table, ws_error *error) {
    *table = (ws_trace_table){.path = name, .values = ws_array_borrow(values)};
    return describe_array(table, positions, error);
}

/* Unlike ws_read_array, it takes an array with no values, as for a run with no sources. */
static bool read_npy(const char *path, ws_array *array, ws_error *error) {
    ws_auto_mapping file = {0};
    return ws_map_file(path, &file, error) && ws_npy_read(&file, array, error);
}

static bool read_from_folder(ws_trace_table *table, ws_error *error) {
    json_auto_t *report = NULL;
    if (!ws_load_report(ws_path_beside(table->path, "run.json").text, &report, error)) return false;
    if (json_object_get(json_object_get(report, "arrays"), ws_path_name(table->path)))
        table->interval = ws_json_get_number(report, "sample");
    ws_path sources_path = ws_path_beside(table->path, "sources.npy"),
            receivers_path = ws_path_beside(table->path, "receivers.npy");
    ws_auto_array sources = {0}, receivers = {0};
    if (!read_npy(table->path, &table->values, error)) return false;
    if (ws_path_exists(sources_path.text) && !read_npy(sources_path.text, &sources, error)) return false;
    if (ws_path_exists(receivers_path.text) && !read_npy(receivers_path.text, &receivers, error))
        return false;
    return describe_array(table, (ws_array[]){sources, receivers}, error);
}

bool ws_trace_table_read(const char *path, const ws_read_options *options, ws_trace_table *table,
                         ws_error *error) {
    *table = (ws_trace_table){.path = path};
    ws_format format;
    if (!ws_format_of_input(path, options ? options->format : NULL, &format, error)) return false;
    if (format == WS_NPY) return read_from_folder(table, error);
    if (format == WS_SEG2) return ws_seg2_open(table, error) && number_shots(table, error);
    if (format != WS_SEGY && format != WS_SU)
        return ws_file_error(error, path,
                             "traces are read from a .sgy, .segy, .su or .npy file, or from SEG-2");
    return read_headers(table, format == WS_SU, options ? options->byte_order : NULL, error);
}

void ws_trace_table_free(ws_trace_table *table) {
    if (table->segy) ws_unmap(&table->segy->file);
    free(table->segy);
    ws_seg2_close(table->seg2);
    free(table->rows);
    ws_array_free(&table->values);
    *table = (ws_trace_table){0};
}

void ws_trace_table_samples(const ws_trace_table *table, const ws_trace_row *row, double *samples) {
    size_t count = table->samples, first = row->place * count;
    if (table->segy) {
        ws_segy_decode(table->segy, row->place, &(ws_array){.type = WS_FLOAT64, .data = samples}, 0);
    } else if (table->seg2) {
        ws_seg2_decode(table, row->place, samples);
    } else if (table->values.type == WS_FLOAT64) {
        memcpy(samples, (const double *)table->values.data + first, count * sizeof *samples);
    } else {
        const float *values = (const float *)table->values.data + first;
#pragma omp simd
        for (size_t k = 0; k < count; k++) samples[k] = values[k];
    }
}

void ws_trace_table_release(const ws_trace_table *table) {
    ws_release_pages(table->segy
                         ? &table->segy->file
                         : &(ws_mapping){.bytes = table->values.owned, .size = table->values.mapped_bytes});
}

bool ws_trace_table_locates(const ws_trace_table *table, ws_trace_end end) {
    return isfinite(table->resolution[end][0]);
}

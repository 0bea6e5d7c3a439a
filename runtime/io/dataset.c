#include "runtime/io/segy.h"

#include "runtime/system/text/report.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static size_t row_count(const ws_array *values) {
    return values->rank ? ws_array_count(values) / values->shape[values->rank - 1] : 1;
}

static void copy_string(const json_t *object, const char *key, char *to, size_t room) {
    snprintf(to, room, "%s", ws_json_get_string(object, key));
}

/* True if the run's report describes this very array. */
static bool adopt_description(const json_t *report, ws_dataset *dataset) {
    const json_t *entry = json_object_get(json_object_get(report, "arrays"), ws_path_name(dataset->path));
    if (!entry) return false;
    copy_string(entry, "name", dataset->name, sizeof dataset->name);
    copy_string(entry, "unit", dataset->unit, sizeof dataset->unit);
    ws_file_axis axes[WS_MAX_RANK] = {{0}};
    const json_t *list = json_object_get(entry, "axes");
    if (json_array_size(list) != (size_t)dataset->values.rank) return false;
    for (int k = 0; k < dataset->values.rank; k++) {
        const json_t *axis = json_array_get(list, (size_t)k);
        if (ws_json_get_number(axis, "size") != (double)dataset->values.shape[k]) return false;
        axes[k].spacing = ws_json_get_number(axis, "spacing");
        axes[k].origin = ws_json_get_number(axis, "origin");
        copy_string(axis, "label", axes[k].label, sizeof axes[k].label);
        copy_string(axis, "unit", axes[k].unit, sizeof axes[k].unit);
    }
    memcpy(dataset->axes, axes, sizeof axes);
    return true;
}

static void to_xyz(const ws_array *points, size_t shot, size_t point, double *xyz) {
    size_t dimensions = points->shape[2];
    for (size_t k = 0; k < dimensions; k++)
        xyz[dimensions == 2 ? 2 * k : k] =
            ws_array_get(points, (shot * points->shape[1] + point) * dimensions + k);
}

static bool read_positions(const ws_dataset *dataset, const char *name, ws_array *points) {
    ws_error ignored; /* traces are of use without them */
    return ws_read_array(ws_path_beside(dataset->path, name).text, NULL, points, NULL, &ignored) &&
           points->rank == 3 && points->shape[0] == dataset->values.shape[0] && points->shape[2] <= 3;
}

static bool adopt_survey(ws_dataset *dataset, ws_error *error) {
    ws_array sources = {0}, receivers = {0};
    size_t each = dataset->values.shape[1], rows = row_count(&dataset->values);
    bool has_sources = read_positions(dataset, "sources.npy", &sources), ok = true;
    if (read_positions(dataset, "receivers.npy", &receivers) && receivers.shape[1] == each) {
        dataset->geometry = calloc(rows, sizeof *dataset->geometry);
        ok = dataset->geometry || ws_out_of_memory(error);
    }
    for (size_t row = 0; dataset->geometry && row < rows; row++) {
        ws_trace_geometry *at = &dataset->geometry[row];
        if (has_sources && !isnan(ws_array_get(&sources, row / each * sources.shape[1] * sources.shape[2])))
            to_xyz(&sources, row / each, 0, at->source);
        to_xyz(&receivers, row / each, row % each, at->receiver);
        at->shot = (int)(row / each) + 1;
        at->channel = isnan(at->receiver[0]) ? -1 : (int)(row % each) + 1;
    }
    ws_array_free(&sources);
    ws_array_free(&receivers);
    return ok;
}

static bool adopt_run(ws_dataset *dataset, ws_error *error) {
    ws_path path = ws_path_beside(dataset->path, "run.json");
    json_t *report;
    if (!ws_load_report(path.text, &report, error)) return false;
    bool described = adopt_description(report, dataset);
    json_decref(report);
    return !described || dataset->values.rank != 3 || strcmp(dataset->axes[1].label, "receiver") != 0 ||
           adopt_survey(dataset, error);
}

static bool adopt_headers(ws_dataset *dataset, const ws_read_options *options, ws_error *error) {
    ws_format format;
    ws_byte_order order;
    if (!ws_format_choose(dataset->path, options->format, &format, error)) return false;
    if (format != WS_SEGY && format != WS_SU) return true;
    ws_mapping file = {0};
    ws_segy segy;
    dataset->from_su = format == WS_SU;
    bool ok = ws_byte_order_named(dataset->path, options->byte_order, &order, error) &&
              ws_map(dataset->path, &file, error) &&
              ws_segy_open(&file, dataset->from_su, order, &segy, error);
    if (ok && segy.traces == row_count(&dataset->values)) {
        dataset->in_feet = segy.in_feet;
        dataset->geometry = calloc(segy.traces, sizeof *dataset->geometry);
        dataset->headers = calloc(segy.traces, sizeof *dataset->headers);
        ok = (dataset->geometry && dataset->headers) || ws_out_of_memory(error);
        for (size_t trace = 0; ok && trace < segy.traces; trace++) {
            dataset->geometry[trace] = ws_segy_geometry(&segy, trace);
            dataset->headers[trace] = ws_segy_header(&segy, trace);
        }
    }
    ws_unmap(&file);
    return ok;
}

bool ws_dataset_read(const char *path, const ws_read_options *options, ws_dataset *dataset, ws_error *error) {
    static const ws_read_options defaults = {0};
    if (!options) options = &defaults;
    *dataset = (ws_dataset){.path = path};
    const char *name = ws_path_name(path), *extension = ws_path_extension(path);
    snprintf(dataset->name, sizeof dataset->name, "%.*s", (int)(*extension ? extension - name - 1 : 60),
             name);
    if (!ws_read_array(path, options, &dataset->values, dataset->axes, error)) return false;
    if (options->transpose) return true; /* rows are no longer traces */
    if (!adopt_run(dataset, error) || !adopt_headers(dataset, options, error)) return false;
    if (options->scale != 0 && options->scale != 1) dataset->unit[0] = '\0';
    for (int k = 0; k < dataset->values.rank; k++) {
        if (options->spacing[k] != 0) dataset->axes[k].spacing = options->spacing[k];
        if (options->has_origin) dataset->axes[k].origin = options->origin[k];
    }
    return true;
}

void ws_dataset_free(ws_dataset *dataset) {
    ws_array_free(&dataset->values);
    free(dataset->geometry);
    free(dataset->headers);
    *dataset = (ws_dataset){0};
}

/* Moves no values, so that picking from a large mapped file reads only what is picked. */
static void keep_rows(ws_dataset *dataset, size_t first, size_t count) {
    ws_array *values = &dataset->values;
    values->data =
        (char *)values->data + first * values->shape[values->rank - 1] * ws_type_size(values->type);
    if (dataset->geometry)
        memmove(dataset->geometry, dataset->geometry + first, count * sizeof *dataset->geometry);
    if (dataset->headers)
        memmove(dataset->headers, dataset->headers + first, count * sizeof *dataset->headers);
}

static bool refuse_entry(const ws_dataset *dataset, size_t entry, const char *what, size_t count,
                         ws_error *error) {
    return ws_input_error(error, WS_IN_FILE(dataset->path),
                          "there is no %s %zu; it holds %zu, counted from 0", what, entry, count);
}

bool ws_dataset_pick(ws_dataset *dataset, size_t entry, const char *what, ws_error *error) {
    ws_array *values = &dataset->values;
    if (values->rank < 2 || entry >= values->shape[0])
        return refuse_entry(dataset, entry, what, values->rank < 2 ? 0 : values->shape[0], error);
    size_t rows = row_count(values) / values->shape[0];
    keep_rows(dataset, entry * rows, rows);
    values->rank--;
    memmove(values->shape, values->shape + 1, (size_t)values->rank * sizeof *values->shape);
    memmove(dataset->axes, dataset->axes + 1, (size_t)values->rank * sizeof *dataset->axes);
    return true;
}

static size_t end_of_shot(const ws_dataset *dataset, size_t first) {
    const ws_trace_geometry *rows = dataset->geometry;
    size_t end = first + 1;
    while (end < dataset->values.shape[0] && rows[end].shot == rows[first].shot &&
           rows[end].source[0] == rows[first].source[0] && rows[end].source[1] == rows[first].source[1])
        end++;
    return end;
}

static bool has_shot_axis(const ws_dataset *dataset) {
    return dataset->values.rank > 2 || strcmp(dataset->axes[0].label, "shot") == 0;
}

/* In a stacked section each trace has a source of its own, and the whole is taken as one gather. */
size_t ws_dataset_shot_count(const ws_dataset *dataset) {
    if (has_shot_axis(dataset)) return dataset->values.shape[0];
    size_t count = 0;
    for (size_t row = 0; dataset->headers && row < dataset->values.shape[0]; row = end_of_shot(dataset, row))
        count++;
    return count && count < dataset->values.shape[0] ? count : 1;
}

bool ws_dataset_pick_shot(ws_dataset *dataset, size_t shot, ws_error *error) {
    size_t *rows = &dataset->values.shape[0], count = ws_dataset_shot_count(dataset);
    if (shot >= count) return refuse_entry(dataset, shot, "shot", count, error);
    if (has_shot_axis(dataset)) {
        if (!ws_dataset_pick(dataset, shot, "shot", error)) return false;
        while (dataset->geometry && !dataset->headers && *rows && dataset->geometry[*rows - 1].channel < 0)
            --*rows;
        return *rows || ws_input_error(error, WS_IN_FILE(dataset->path), "shot %zu has no receivers", shot);
    }
    if (count == 1) return true;
    size_t first = 0;
    while (shot--) first = end_of_shot(dataset, first);
    *rows = end_of_shot(dataset, first) - first;
    keep_rows(dataset, first, *rows);
    return true;
}

#include "runtime/io/formats/formats.h"

static size_t row_count(const ws_array *values) {
    return values->rank ? ws_array_count(values) / values->shape[values->rank - 1] : 1;
}

static void copy_string(const json_t *object, const char *key, char *to, size_t room) {
    snprintf(to, room, "%s", ws_json_get_string(object, key));
}

/* True if the run's report describes this very array. */
static bool read_description(const json_t *report, ws_dataset *dataset) {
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

/* Traces are those of a file with trace headers, or those that a run's report lists. */
static bool describe(ws_dataset *dataset, const ws_read_options *options, ws_error *error) {
    json_auto_t *report = NULL;
    ws_format format;
    if (!ws_format_of_input(dataset->path, options->format, &format, error) ||
        !ws_load_report(ws_path_beside(dataset->path, "run.json").text, &report, error))
        return false;
    bool seismic = ws_has_trace_headers(format);
    ws_file_axis time = dataset->axes[1];
    bool listed = read_description(report, dataset);
    if (listed && seismic) dataset->axes[1] = time; /* the headers may have been edited since */
    if (!seismic && !(format == WS_NPY && listed && strcmp(dataset->axes[1].label, "receiver") == 0))
        return true;
    ws_trace_table *traces = &dataset->traces;
    if (!ws_trace_table_read(dataset->path, options, traces, error)) return false;
    if (traces->count != row_count(&dataset->values) ||
        !(seismic || ws_trace_table_locates(traces, WS_AT_RECEIVER)))
        ws_trace_table_free(traces);
    return true;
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
    if (!describe(dataset, options, error)) return false;
    if (options->scale != 0 && options->scale != 1) dataset->unit[0] = '\0';
    return true;
}

void ws_dataset_free(ws_dataset *dataset) {
    ws_array_free(&dataset->values);
    ws_trace_table_free(&dataset->traces);
    *dataset = (ws_dataset){0};
}

static bool refuse_entry(const ws_dataset *dataset, size_t entry, const char *what, size_t count,
                         ws_error *error) {
    return ws_file_error(error, dataset->path, "there is no %s %zu; it holds %zu, counted from 0", what,
                         entry, count);
}

/* Moves no values, so that picking from a large mapped file reads only what is picked. */
bool ws_dataset_pick(ws_dataset *dataset, size_t entry, const char *what, ws_error *error) {
    ws_array *values = &dataset->values;
    if (values->rank < 2 || entry >= values->shape[0])
        return refuse_entry(dataset, entry, what, values->rank < 2 ? 0 : values->shape[0], error);
    ws_trace_table *traces = &dataset->traces;
    traces->count /= values->shape[0];
    if (traces->rows)
        memmove(traces->rows, traces->rows + entry * traces->count, traces->count * sizeof *traces->rows);
    values->data = ws_array_entry(values, entry).data;
    values->rank--;
    memmove(values->shape, values->shape + 1, (size_t)values->rank * sizeof *values->shape);
    memmove(dataset->axes, dataset->axes + 1, (size_t)values->rank * sizeof *dataset->axes);
    return true;
}

static bool has_shot_axis(const ws_dataset *dataset) {
    return dataset->values.rank > 2 || strcmp(dataset->axes[0].label, "shot") == 0;
}

/* In a stacked section each trace has a source of its own, and the whole is taken as one gather. */
size_t ws_dataset_shot_count(const ws_dataset *dataset) {
    if (has_shot_axis(dataset)) return dataset->values.shape[0];
    size_t count = dataset->traces.segy ? (size_t)dataset->traces.shot_count : 0;
    return count && count < dataset->traces.count ? count : 1;
}

static void keep_traces_of(ws_dataset *dataset, int shot) {
    ws_trace_table *traces = &dataset->traces;
    size_t kept = 0;
    for (size_t k = 0; k < traces->count; k++) {
        if (traces->rows[k].shot != shot) continue;
        ws_array from = ws_array_entry(&dataset->values, k);
        if (kept < k) memcpy(ws_array_entry(&dataset->values, kept).data, from.data, ws_array_bytes(&from));
        traces->rows[kept++] = traces->rows[k];
    }
    dataset->values.shape[0] = traces->count = kept;
    traces->shot_count = 1;
    if (!isnan(dataset->axes[1].origin)) return;
    dataset->axes[1].origin = traces->rows[0].start;
    for (size_t k = 0; k < kept; k++)
        if (traces->rows[k].start != traces->rows[0].start) dataset->axes[1].origin = NAN;
}

bool ws_dataset_pick_shot(ws_dataset *dataset, size_t shot, ws_error *error) {
    size_t count = ws_dataset_shot_count(dataset);
    if (shot >= count) return refuse_entry(dataset, shot, "shot", count, error);
    bool by_axis = has_shot_axis(dataset);
    if (by_axis && !ws_dataset_pick(dataset, shot, "shot", error)) return false;
    if (by_axis ? dataset->traces.rows && !dataset->traces.segy : count > 1)
        keep_traces_of(dataset, (int)shot);
    return dataset->values.shape[0] || ws_file_error(error, dataset->path, "shot %zu has no receivers", shot);
}

bool ws_dataset_check_starts(const ws_dataset *dataset, ws_error *error) {
    for (int k = 0; k < dataset->values.rank; k++)
        if (isnan(dataset->axes[k].origin))
            return ws_file_error(
                error, dataset->path,
                "its traces start at different times, and only SEG-Y and SU keep a delay for "
                "each; pick a shot, or give --ignore-delays to take the samples as they are");
    return true;
}

void ws_add_run_inputs(ws_write_policy *policy, const char *path) {
    static const char *const names[] = {"run.json", "sources.npy", "receivers.npy"};
    for (size_t k = 0; k < sizeof names / sizeof *names; k++) {
        ws_path beside = ws_path_beside(path, names[k]);
        if (ws_path_exists(beside.text)) ws_add_input(policy, beside.text);
    }
}

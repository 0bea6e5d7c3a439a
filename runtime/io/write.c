/* Writes a dataset in any format. */
#include "runtime/io/segy.h"

typedef struct {
    const ws_dataset *dataset;
    ws_segy_layout layout;
    size_t traces_a_shot;
    double delay; /* milliseconds; NaN where each trace keeps its own */
} trace_export;

/* For the row of the dataset that becomes that trace of the file. */
static ws_trace_header header_of(const trace_export *job, size_t row, size_t trace) {
    const ws_dataset *dataset = job->dataset;
    const ws_trace_table *traces = &dataset->traces;
    ws_trace_row numbered = {.record = (int)(row / job->traces_a_shot) + 1,
                             .channel = (int)(row % job->traces_a_shot) + 1};
    if (dataset->values.rank > 1 && strcmp(dataset->axes[dataset->values.rank - 2].unit, "m") == 0) {
        const ws_file_axis *axis = &dataset->axes[dataset->values.rank - 2];
        numbered.at[WS_AT_RECEIVER][dataset->values.rank > 2 && axis->label[0] == 'y'] =
            axis->origin + (numbered.channel - 1) * axis->spacing;
    }
    ws_trace_header header =
        traces->segy
            ? ws_segy_copy_header(traces->segy, traces->rows[row].place, job->layout.su)
            : ws_segy_make_header(&job->layout, trace, traces->rows ? &traces->rows[row] : &numbered);
    if (!traces->segy && (!traces->rows || (traces->seg2 && isinf(traces->resolution[WS_AT_RECEIVER][2]))))
        segy_set_field(header.bytes, SEGY_TR_ELEV_SCALAR, 0); /* the depths are unknown */
    if (traces->seg2 && traces->rows && traces->rows[row].weight == 0)
        segy_set_field(header.bytes, SEGY_TR_TRACE_ID, 2);
    if (isnan(job->delay)) return header;
    segy_set_field(header.bytes, SEGY_TR_DELAY_REC_TIME, (int)lround(job->delay));
    if (!job->layout.su) segy_set_field(header.bytes, SEGY_TR_SCALAR_TRACE_HEADER, 0);
    return header;
}

static double largest_coordinate(const ws_dataset *dataset) {
    int across = dataset->values.rank - 2;
    double largest = 0;
    if (across >= 0)
        largest = fabs(dataset->axes[across].origin) +
                  fabs(dataset->axes[across].spacing) * (double)dataset->values.shape[across];
    for (size_t row = 0; !dataset->traces.segy && row < dataset->traces.count; row++)
        for (int k = 0; k < 6; k++) largest = fmax(largest, fabs(dataset->traces.rows[row].at[k / 3][k % 3]));
    return largest;
}

static bool write_traces(const ws_dataset *dataset, const char *path, bool su, ws_error *error) {
    const ws_array *values = &dataset->values;
    const ws_file_axis *along = &dataset->axes[values->rank ? values->rank - 1 : 0];
    size_t samples = values->rank ? values->shape[values->rank - 1] : 1,
           rows = ws_array_count(values) / samples;
    bool in_depth = along->unit[0] ? strcmp(along->unit, "m") == 0 : along->spacing > 0.1;
    double seconds = in_depth ? 1e-3 : 1;
    trace_export job = {.dataset = dataset,
                        .traces_a_shot = values->rank > 1 ? values->shape[values->rank - 2] : 1};
    if (!ws_segy_plan(su, samples, along->spacing * seconds, largest_coordinate(dataset), WS_IN_FILE(path),
                      &job.layout, error))
        return false;
    const ws_segy *source = dataset->traces.segy;
    /* Copied headers keep their delays. SU has no scalar for them, so there they must be whole ms. */
    bool copied = source;
    for (size_t row = 0; copied && !isnan(along->origin) && row < rows; row++)
        copied = dataset->traces.rows[row].start == along->origin;
    job.delay = copied ? NAN : along->origin * seconds * 1e3;
    for (size_t row = 0; row < (!copied ? 1 : su || source->extra_headers ? rows : 0); row++) {
        double delay = copied ? dataset->traces.rows[row].start * 1e3 : job.delay;
        if (!(fabs(delay) <= INT16_MAX && fabs(delay - round(delay)) < 1e-6))
            return ws_file_error(
                error, path,
                "trace headers cannot hold a first sample at %g %s; set the origin to 0, or use npy",
                delay / seconds / 1e3, along->unit);
    }
    job.layout.in_feet = source && ws_segy_copies_feet(source, su);
    if (source) job.traces_a_shot = rows / ws_dataset_shot_count(dataset);
    ws_auto_writer writer = {0};
    if (!ws_writer_open(&writer, path, error)) return false;
    if (!ws_segy_write_file_header(writer.temporary.text, &job.layout, dataset->name, job.traces_a_shot,
                                   error))
        return ws_runtime_error(error, "%s was not written: %s", path, error->message);
    ws_writer_seek(&writer, ws_segy_offset(&job.layout, 0));
    for (size_t row = 0, trace = 0; row < rows; row++) {
        bool is_padding = dataset->traces.rows && !source && dataset->traces.rows[row].shot < 0;
        if (!is_padding) ws_segy_add_trace(&writer, &job.layout, header_of(&job, row, trace++), values, row);
    }
    return ws_writer_commit(&writer, error);
}

bool ws_dataset_write(const ws_dataset *dataset, const char *path, const char *format, const char *type,
                      ws_error *error) {
    ws_format chosen;
    if (!ws_format_choose(path, format, &chosen, error)) return false;
    if (chosen == WS_UNKNOWN_FORMAT) chosen = WS_RAW;
    if (chosen != WS_SEGY && chosen != WS_SU && !ws_dataset_check_starts(dataset, error)) return false;
    if (type && chosen != WS_RAW)
        return ws_file_error(error, path, "a type can only be chosen for a raw file");
    ws_str kind = ws_str_of(format && strcmp(format, "text") != 0 ? format : ws_path_extension(path));
    const char *separator = ws_str_among(kind, "csv") ? "," : ws_str_among(kind, "tsv") ? "\t" : " ";
    switch (chosen) {
    case WS_RAW: return ws_raw_write(path, &dataset->values, type, error);
    case WS_NPY: return ws_npy_write(path, &dataset->values, error);
    case WS_TEXT: return ws_plain_text_write(path, &dataset->values, *separator, error);
    case WS_RSF: return ws_rsf_write(path, &dataset->values, dataset->axes, error);
    case WS_SEGY:
    case WS_SU: return write_traces(dataset, path, chosen == WS_SU, error);
    case WS_SEG2: return ws_file_error(error, path, "SEG-2 is read but not written; use SEG-Y");
    default:
        return ws_vtk_write(path, chosen == WS_VTK, dataset->name, &dataset->values, dataset->axes, error);
    }
}

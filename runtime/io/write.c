/* Writes a dataset in any format. */
#include "runtime/io/dataset.h"
#include "runtime/io/formats/formats.h"
#include "runtime/io/segy.h"
#include "runtime/system/text/words.h"

#include <math.h>
#include <segyio/segy.h>
#include <string.h>

typedef struct {
    const ws_dataset *dataset;
    ws_segy_layout layout;
    size_t traces_a_shot, first_row, first_trace; /* the last two: of the run of rows being written */
    double delay;                                 /* milliseconds; NaN where each trace keeps its own */
} trace_export;

static ws_trace_header header_of(const void *context, size_t offset) {
    const trace_export *job = context;
    const ws_dataset *dataset = job->dataset;
    const ws_trace_table *traces = &dataset->traces;
    size_t row = job->first_row + offset;
    ws_trace_row numbered = {.record = (int)(row / job->traces_a_shot) + 1,
                             .channel = (int)(row % job->traces_a_shot) + 1};
    if (dataset->values.rank > 1 && strcmp(dataset->axes[dataset->values.rank - 2].unit, "m") == 0) {
        const ws_file_axis *axis = &dataset->axes[dataset->values.rank - 2];
        numbered.at[WS_AT_RECEIVER][dataset->values.rank > 2 && axis->label[0] == 'y'] =
            axis->origin + (numbered.channel - 1) * axis->spacing;
    }
    ws_trace_header header = traces->segy
                                 ? ws_segy_copy_header(traces->segy, traces->rows[row].place, job->layout.su)
                                 : ws_segy_make_header(&job->layout, job->first_trace + offset,
                                                       traces->rows ? &traces->rows[row] : &numbered);
    if (!traces->rows) segy_set_field(header.bytes, SEGY_TR_ELEV_SCALAR, 0); /* the depths are unknown */
    if (isnan(job->delay)) return header;
    segy_set_field(header.bytes, SEGY_TR_DELAY_REC_TIME, (int)lround(job->delay));
    if (!job->layout.su) segy_set_field(header.bytes, SEGY_TR_SCALAR_TRACE_HEADER, 0);
    return header;
}

static bool is_padding(const ws_trace_table *traces, size_t row) {
    return traces->rows && !traces->segy && traces->rows[row].shot < 0;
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

static bool put_traces(trace_export *job, const char *path, size_t rows, ws_error *error) {
    const ws_array *values = &job->dataset->values;
    size_t samples = (size_t)job->layout.samples;
    for (size_t row = 0; row < rows; row++) {
        job->first_row = row;
        while (row < rows && !is_padding(&job->dataset->traces, row)) row++;
        ws_array run = {.rank = 2,
                        .shape = {row - job->first_row, samples},
                        .type = values->type,
                        .data = (char *)values->data + job->first_row * samples * ws_type_size(values->type)};
        if (!ws_segy_put(path, &job->layout, job->first_trace, &run, header_of, job, error)) return false;
        job->first_trace += run.shape[0];
    }
    return ws_segy_write_file_header(path, &job->layout, job->dataset->name, job->traces_a_shot, error);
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
    /* Copied headers keep their delays. One with a scalar, which SU lacks, must be whole milliseconds there.
     */
    bool copied = source;
    for (size_t row = 0; copied && !isnan(along->origin) && row < rows; row++)
        copied = dataset->traces.rows[row].start == along->origin;
    job.delay = copied ? NAN : along->origin * seconds * 1e3;
    for (size_t row = 0; row < (!copied ? 1 : su || source->extra_headers ? rows : 0); row++) {
        double delay = copied ? dataset->traces.rows[row].start * 1e3 : job.delay;
        if (!(fabs(delay) <= INT16_MAX && fabs(delay - round(delay)) < 1e-6))
            return ws_input_error(
                error, WS_IN_FILE(path),
                "trace headers cannot hold a first sample at %g %s; set the origin to 0, or use npy",
                delay / seconds / 1e3, along->unit);
    }
    job.layout.in_feet = source && ws_segy_copies_feet(source, su);
    if (source) job.traces_a_shot = rows / ws_dataset_shot_count(dataset);
    ws_writer writer;
    if (!ws_writer_open(&writer, path, error)) return false;
    if (put_traces(&job, writer.temporary.text, rows, error)) return ws_writer_commit(&writer, error);
    ws_writer_discard(&writer);
    return ws_runtime_error(error, "%s was not written: %s", path, error->message);
}

bool ws_dataset_write(const ws_dataset *dataset, const char *path, const char *format, const char *type,
                      ws_error *error) {
    ws_format chosen;
    if (!ws_format_choose(path, format, &chosen, error)) return false;
    if (chosen == WS_UNKNOWN_FORMAT) chosen = WS_RAW;
    if (chosen != WS_SEGY && chosen != WS_SU && !ws_dataset_check_starts(dataset, error)) return false;
    if (type && chosen != WS_RAW)
        return ws_input_error(error, WS_IN_FILE(path), "a type can only be chosen for a raw file");
    ws_str kind = ws_str_of(format && strcmp(format, "text") != 0 ? format : ws_path_extension(path));
    const char *separator = ws_str_among(kind, "csv") ? "," : ws_str_among(kind, "tsv") ? "\t" : " ";
    switch (chosen) {
    case WS_RAW: return ws_raw_write(path, &dataset->values, type, error);
    case WS_NPY: return ws_npy_write(path, &dataset->values, error);
    case WS_TEXT: return ws_plain_text_write(path, &dataset->values, *separator, error);
    case WS_RSF: return ws_rsf_write(path, &dataset->values, dataset->axes, error);
    case WS_SEGY:
    case WS_SU: return write_traces(dataset, path, chosen == WS_SU, error);
    default:
        return ws_vtk_write(path, chosen == WS_VTK, dataset->name, &dataset->values, dataset->axes, error);
    }
}

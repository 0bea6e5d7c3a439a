/* Reads an array in any format, and applies the options. */
#include "runtime/io/segy.h"

static bool read_seismic(const ws_mapping *file, bool su, const char *byte_order, ws_array *array,
                         ws_file_axis *axes, ws_error *error) {
    ws_segy segy;
    if (!ws_segy_open(file, su, byte_order, &segy, error)) return false;
    axes[0] = (ws_file_axis){.label = "trace"};
    axes[1] = (ws_file_axis){segy.interval, ws_segy_start(&segy, 0), "time", "s"};
    for (size_t trace = 1; trace < segy.traces; trace++)
        if (ws_segy_start(&segy, trace) != axes[1].origin) axes[1].origin = NAN;
    return ws_segy_samples(&segy, array, error);
}

static bool read_stored(ws_mapping *file, const ws_read_options *options, bool as_trace, ws_array *array,
                        ws_file_axis *axes, ws_error *error) {
    ws_format format;
    if (!ws_format_detect(file, options, &format, error)) return false;
    if (options->type && format != WS_RAW)
        return ws_file_error(error, file->path,
                             "a type is only for raw files, and this one states its own; leave it out");
    if (options->byte_order &&
        (format == WS_NPY || format == WS_TEXT || format == WS_RSF || format == WS_SEG2))
        return ws_file_error(error, file->path,
                             "a byte order is only for raw, SEG-Y and SU files; leave it out");
    switch (format) {
    case WS_RAW: return ws_raw_read(file, options, array, error);
    case WS_NPY: return ws_npy_read(file, array, error);
    case WS_TEXT: return ws_plain_text_read(file, as_trace, options->summary, array, error);
    case WS_RSF: return ws_rsf_read(file, array, axes, error);
    case WS_SEGY:
    case WS_SU: return read_seismic(file, format == WS_SU, options->byte_order, array, axes, error);
    case WS_SEG2: return ws_seg2_read(file->path, array, axes, error);
    case WS_UNKNOWN_FORMAT:
        return ws_file_error(
            error, file->path,
            "its name does not tell its format; give the format (npy, raw, text, segy, su, seg2 or "
            "rsf; --from on the command line), or the shape of a raw file");
    default: return ws_file_error(error, file->path, "VTK files are written but not read; use .npy");
    }
}

/* A shape may split or join axes, but one that only reorders them would scramble the values. */
static bool apply_shape(const char *path, const ws_read_options *options, ws_array *array, ws_file_axis *axes,
                        ws_error *error) {
    size_t bytes = (size_t)options->rank * sizeof(size_t);
    if (!options->rank || (options->rank == array->rank && memcmp(options->shape, array->shape, bytes) == 0))
        return true;
    if (options->rank == array->rank ||
        ws_shape_count(options->rank, options->shape) != ws_array_count(array))
        return ws_file_error(error, path, "it holds %s values, but the shape given is %s",
                             ws_shape_name(array->rank, array->shape).text,
                             ws_shape_name(options->rank, options->shape).text);
    bool keeps_last = array->rank && array->shape[array->rank - 1] == options->shape[options->rank - 1];
    ws_file_axis last = keeps_last ? axes[array->rank - 1] : (ws_file_axis){0};
    memset(axes, 0, WS_MAX_RANK * sizeof *axes);
    array->rank = options->rank;
    memcpy(array->shape, options->shape, bytes);
    axes[array->rank - 1] = last;
    return true;
}

/* Madagascar's cubes usually run z, x, y from the fastest axis. */
bool ws_order_by_labels(ws_array *array, ws_file_axis *axes, ws_error *error) {
    static const char *const labels[] = {"x distance lateral", "y", "z depth"};
    int order[WS_MAX_RANK] = {0}, sorted[WS_MAX_RANK] = {0}, count = 0;
    bool labelled[WS_MAX_RANK] = {0};
    for (int letter = 0; letter < 3; letter++)
        for (int k = 0; k < array->rank; k++) {
            if (!ws_str_among(ws_str_of(axes[k].label), labels[letter])) continue;
            labelled[k] = true;
            sorted[count++] = k;
        }
    for (int k = 0, next = 0; k < array->rank; k++) order[k] = labelled[k] ? sorted[next++] : k;
    return ws_array_permute(array, axes, order, error);
}

static bool apply_options(const char *path, const ws_read_options *options, ws_array *array,
                          ws_file_axis *axes, ws_error *error) {
    size_t count = ws_array_count(array);
    if (count == 0) return ws_file_error(error, path, "the array has no values");
    if (!apply_shape(path, options, array, axes, error) || !ws_order_by_labels(array, axes, error))
        return false;
    if (options->transpose && !ws_array_transpose(array, axes, error)) return false;
    if (options->scale != 0 && options->scale != 1)
        for (size_t k = 0; k < count; k++) ws_array_set(array, k, ws_array_get(array, k) * options->scale);
    return true;
}

bool ws_read_any(const char *path, const ws_read_options *options, bool as_trace, ws_array *array,
                 ws_file_axis *axes, ws_error *error) {
    static const ws_read_options defaults = {0};
    ws_file_axis unwanted[WS_MAX_RANK];
    if (!options) options = &defaults;
    if (!axes) axes = unwanted;
    memset(axes, 0, sizeof unwanted);
    *array = (ws_array){0};
    ws_auto_mapping file = {0};
    bool ok = ws_map_file(path, &file, error) && read_stored(&file, options, as_trace, array, axes, error) &&
              apply_options(path, options, array, axes, error);
    if (!ok) ws_array_free(array);
    return ok;
}

bool ws_read_array(const char *path, const ws_read_options *options, ws_array *array, ws_file_axis *axes,
                   ws_error *error) {
    return ws_read_any(path, options, false, array, axes, error);
}

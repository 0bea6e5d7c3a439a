/* One sampled trace, such as a wavelet. */
#include "runtime/io/formats/formats.h"

static bool split_times(const char *path, double scale, ws_trace *trace, ws_error *error) {
    ws_array *table = &trace->samples;
    size_t count = table->shape[0];
    double start = ws_array_get(table, 0),
           step = (ws_array_get(table, 2 * count - 2) - start) / (double)(count - 1);
    for (size_t k = 0; k < count; k++) {
        double time = ws_array_get(table, 2 * k);
        /* Printed times are rounded, but a missing row moves some by half a step. */
        if (!(step > 0 && fabs(time - start - (double)k * step) <= 0.2 * step))
            return ws_file_error(
                error, path,
                "of two columns the first must be evenly rising times, but row %zu has %g; resample "
                "the trace, or give one column (with decimal points) and its interval",
                k + 1, time);
        ws_array_set(table, k, ws_array_get(table, 2 * k + 1) * scale);
    }
    trace->start = start;
    trace->interval = step;
    return true;
}

static bool interpret(const char *path, const ws_file_axis *axes, double scale, ws_trace *trace,
                      ws_error *error) {
    ws_array *samples = &trace->samples;
    size_t count = ws_array_count(samples);
    int along = 0;
    while (along < samples->rank && samples->shape[along] != count) along++;
    if (along < samples->rank) {
        if (count > 8 && ws_array_get(samples, 0) == (double)(count - 1) &&
            fabs(ws_array_get(samples, 1)) < (double)count / 2)
            return ws_file_error(
                error, path, "its first value, %zu, looks like a count of the samples that follow; remove it",
                count - 1);
        if (axes[along].unit[0] && strcmp(axes[along].unit, "s") != 0)
            return ws_file_error(error, path, "its axis is in '%s', which is no known unit of time",
                                 axes[along].unit);
        trace->interval = fmax(axes[along].spacing, 0);
        trace->start = axes[along].origin;
        for (size_t k = 0; k < count; k++) ws_array_set(samples, k, ws_array_get(samples, k) * scale);
    } else if (samples->rank == 2 && samples->shape[1] == 2 && axes[1].spacing == 0) {
        if (!split_times(path, scale, trace, error)) return false;
        count /= 2;
    } else {
        return ws_file_error(
            error, path,
            "it holds %s values; a trace is one row or column, or two columns of times and values",
            ws_shape_name(samples->rank, samples->shape).text);
    }
    samples->rank = 1;
    samples->shape[0] = count;
    for (size_t k = 0; k < count; k++)
        if (!isfinite(ws_array_get(samples, k)))
            return ws_file_error(error, path, "sample %zu is not a finite number", k);
    return true;
}

bool ws_read_trace(const char *path, const ws_read_options *options, ws_trace *trace, ws_error *error) {
    ws_read_options unscaled = options ? *options : (ws_read_options){0};
    double scale = unscaled.scale != 0 ? unscaled.scale : 1;
    unscaled.scale = 0; /* it must not reach a column of times */
    ws_file_axis axes[WS_MAX_RANK];
    *trace = (ws_trace){0};
    bool ok =
        ws_read_any(path, &unscaled, !unscaled.rank && !unscaled.transpose, &trace->samples, axes, error) &&
        interpret(path, axes, scale, trace, error);
    if (!ok) ws_array_free(&trace->samples);
    return ok;
}

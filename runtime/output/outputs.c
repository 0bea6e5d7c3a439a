/* Decides the name, shape and axes of every array that a run writes. */
#include "runtime/output/outputs.h"

static void add_axis(ws_output_file *output, size_t size, ws_file_axis axis) {
    output->axes[output->shape.rank] = axis;
    output->shape.shape[output->shape.rank++] = size;
}

static void add_space_axes(const ws_outputs *outputs, ws_position position, ws_output_file *output) {
    const ws_problem *problem = outputs->problem;
    ws_grid_axes grid = ws_axes_of_problem(problem);
    for (int axis = 0, k = 0; axis < WS_AXES; axis++) {
        if (!ws_axis_used(grid.rank, axis)) continue;
        if (position >> axis & 1) grid.axes[k].origin += grid.axes[k].spacing / 2;
        if (output->kind == WS_RESULT_SNAPSHOT) {
            grid.shape[k] = (size_t)outputs->report->snapshot_size[axis];
            grid.axes[k].origin += problem->snapshots.window.low[axis] * grid.axes[k].spacing;
            grid.axes[k].spacing *= ws_max(problem->snapshots.stride[axis], 1);
        }
        add_axis(output, grid.shape[k], grid.axes[k]);
        k++;
    }
}

static bool describe(const ws_outputs *outputs, const ws_plan *plan, ws_result_kind kind,
                     ws_quantity quantity, ws_output_file *output, ws_error *error) {
    static const char *const prefixes[] = {"", "snapshots_", "final_"};
    const ws_problem *problem = outputs->problem;
    const ws_report *report = outputs->report;
    *output = (ws_output_file){.kind = kind,
                               .name = ws_quantity_name(problem->equations, quantity),
                               .unit = ws_quantity_unit(problem->equations, quantity),
                               .shape.type = problem->scheme.type};
    ws_stem stem = ws_file_stem(output->name);
    if (!stem.text[0])
        return ws_input_error(error, problem->place,
                              "the name '%.60s' is empty or too long for a file; rename it", output->name);
    const char *extension = outputs->layout.su ? "su" : "sgy";
    if (!ws_output_is_seismic(outputs, output)) extension = "npy";
    snprintf(output->stem, sizeof output->stem, "%s%s", prefixes[kind], stem.text);
    snprintf(output->file, sizeof output->file, "%s%s.%s", prefixes[kind], stem.text, extension);
    add_axis(output, (size_t)problem->shot_count, (ws_file_axis){.label = "shot"});
    if (kind == WS_RESULT_TRACES) {
        add_axis(output, outputs->most_receivers, (ws_file_axis){.label = "receiver"});
        add_axis(output, (size_t)report->samples, (ws_file_axis){report->sample, 0, "time", "s"});
        return true;
    }
    if (kind == WS_RESULT_SNAPSHOT)
        add_axis(output, (size_t)report->snapshot_times,
                 (ws_file_axis){problem->snapshots.every, 0, "time", "s"});
    add_space_axes(outputs, ws_plan_position(plan, quantity), output);
    return true;
}

static bool check_name_is_free(const ws_outputs *outputs, const ws_output_file *output, ws_error *error) {
    bool taken = strcmp(output->file, "sources.npy") == 0 || strcmp(output->file, "receivers.npy") == 0;
    for (const ws_output_file *other = outputs->list; other < output; other++)
        taken |= strcmp(other->file, output->file) == 0;
    return !taken || ws_input_error(error, outputs->problem->place,
                                    "two results would be written to %s; list '%s' once, or rename it",
                                    output->file, output->name);
}

static double reach_of(ws_point point, double reach) {
    for (int axis = 0; axis < WS_AXES; axis++) reach = fmax(reach, fabs(point.at[axis]));
    return reach;
}

static bool measure_survey(ws_outputs *outputs, ws_error *error) {
    const ws_problem *problem = outputs->problem;
    outputs->first_trace = calloc((size_t)problem->shot_count + 1, sizeof(size_t));
    if (!outputs->first_trace) return ws_out_of_memory(error);
    double reach = 0;
    for (int number = 0; number < problem->shot_count; number++) {
        const ws_shot *shot = &problem->shots[number];
        outputs->first_trace[number + 1] = outputs->first_trace[number] + (size_t)shot->receiver_count;
        outputs->most_sources = (size_t)ws_max((int)outputs->most_sources, shot->source_count);
        outputs->most_receivers = (size_t)ws_max((int)outputs->most_receivers, shot->receiver_count);
        for (int k = 0; k < shot->source_count; k++) reach = reach_of(shot->sources[k].point, reach);
        for (int k = 0; k < shot->receiver_count; k++) reach = reach_of(shot->receivers[k], reach);
    }
    const double *origin = problem->map.origin;
    if (problem->map.is_given)
        reach = M_SQRT2 * reach + fmax(fmax(fabs(origin[0]), fabs(origin[1])), fabs(origin[2]));
    ws_place place = problem->time.place.file ? problem->time.place : problem->place;
    return outputs->trace_format == WS_NPY || problem->record_count == 0 ||
           ws_segy_plan(outputs->trace_format == WS_SU, (size_t)outputs->report->samples,
                        outputs->report->sample, reach, place, &outputs->layout, error);
}

bool ws_outputs_plan(ws_outputs *outputs, const ws_problem *problem, const ws_plan *plan,
                     const char *trace_format, ws_error *error) {
    *outputs = (ws_outputs){.problem = problem, .report = ws_plan_report(plan), .staging.lock = -1};
    if (!trace_format) trace_format = "npy";
    if (!ws_str_among(ws_str_of(trace_format), "npy segy sgy su"))
        return ws_input_error(error, WS_NOWHERE, "unknown trace format '%s'; use npy, segy or su",
                              trace_format);
    if (!ws_format_choose("", trace_format, &outputs->trace_format, error) || !measure_survey(outputs, error))
        return false;
    const int counts[] = {problem->record_count, problem->snapshots.count, problem->final_count};
    outputs->list = calloc((size_t)(counts[0] + counts[1] + counts[2]) + 1, sizeof *outputs->list);
    if (!outputs->list) return ws_out_of_memory(error);
    for (ws_result_kind kind = 0; kind < WS_RESULT_STATE; kind++) {
        outputs->first[kind] = outputs->count;
        for (int k = 0; k < counts[kind]; k++) {
            ws_quantity quantity = kind == WS_RESULT_TRACES     ? problem->record[k]
                                   : kind == WS_RESULT_SNAPSHOT ? problem->snapshots.quantities[k]
                                                                : (ws_quantity){false, problem->final[k]};
            ws_output_file *output = &outputs->list[outputs->count++];
            if (!describe(outputs, plan, kind, quantity, output, error) ||
                !check_name_is_free(outputs, output, error))
                return false;
        }
    }
    return true;
}

void ws_outputs_free(ws_outputs *outputs) {
    ws_staging_close(&outputs->staging);
    free(outputs->list);
    free(outputs->first_trace);
}

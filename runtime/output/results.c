/* Decides the name, shape and axes of every array that a run writes. */
#include "runtime/output/results.h"

#include "runtime/files/words.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int ws_grid_axes(const ws_problem *problem, ws_position position, ws_file_axis *axes) {
    const ws_grid *grid = &problem->scheme.grid;
    int dimensions = problem->equations->dimensions, count = 0;
    for (int axis = 0; axis < WS_AXES; axis++) {
        if (!ws_axis_used(dimensions, axis)) continue;
        double origin = grid->origin[axis] + (position >> axis & 1 ? grid->spacing[axis] / 2 : 0);
        axes[count++] = (ws_file_axis){grid->spacing[axis], origin, {ws_axis_letter(dimensions, axis)}, "m"};
    }
    return count;
}

static void add_axis(ws_result *result, size_t size, ws_file_axis axis) {
    result->axes[result->shape.rank] = axis;
    result->shape.shape[result->shape.rank++] = size;
}

static void add_space_axes(const ws_results *results, ws_position position, ws_result *result) {
    const ws_problem *problem = results->problem;
    ws_file_axis space[WS_AXES] = {{0}}, *next = space;
    ws_grid_axes(problem, position, space);
    for (int axis = 0; axis < WS_AXES; axis++) {
        if (!ws_axis_used(problem->equations->dimensions, axis)) continue;
        int size = problem->scheme.grid.size[axis];
        if (result->kind == WS_SNAPSHOTS) {
            size = results->report->snapshot_size[axis];
            next->origin += problem->snapshots.window.low[axis] * next->spacing;
            next->spacing *= ws_max(problem->snapshots.stride[axis], 1);
        }
        add_axis(result, (size_t)size, *next++);
    }
}

static bool describe(const ws_results *results, const ws_plan *plan, ws_result_kind kind,
                     ws_quantity quantity, ws_result *result, ws_error *error) {
    static const char *const prefixes[] = {"", "snapshots_", "final_"};
    const ws_problem *problem = results->problem;
    const ws_report *report = results->report;
    *result = (ws_result){.kind = kind,
                          .name = ws_quantity_name(problem->equations, quantity),
                          .unit = ws_quantity_unit(problem->equations, quantity),
                          .shape.float64 = problem->scheme.float64};
    ws_stem stem = ws_file_stem(result->name);
    if (!stem.text[0])
        return ws_refuse(error, problem->place, "the name '%.60s' is empty or too long for a file; rename it",
                         result->name);
    const char *extension = !ws_result_is_seismic(results, result) ? "npy"
                            : results->layout.su                   ? "su"
                                                                   : "sgy";
    snprintf(result->stem, sizeof result->stem, "%s%s", prefixes[kind], stem.text);
    snprintf(result->file, sizeof result->file, "%s%s.%s", prefixes[kind], stem.text, extension);
    add_axis(result, (size_t)problem->shot_count, (ws_file_axis){.label = "shot"});
    if (kind == WS_TRACES) {
        add_axis(result, results->most_receivers, (ws_file_axis){.label = "receiver"});
        add_axis(result, (size_t)report->samples, (ws_file_axis){report->sample, 0, "time", "s"});
        return true;
    }
    if (kind == WS_SNAPSHOTS)
        add_axis(result, (size_t)report->snapshot_times,
                 (ws_file_axis){problem->snapshots.every, 0, "time", "s"});
    add_space_axes(results, ws_plan_position(plan, quantity), result);
    return true;
}

static bool check_name_is_free(const ws_results *results, const ws_result *result, ws_error *error) {
    bool taken = strcmp(result->file, "sources.npy") == 0 || strcmp(result->file, "receivers.npy") == 0;
    for (const ws_result *other = results->list; other < result; other++)
        taken |= strcmp(other->file, result->file) == 0;
    return !taken || ws_refuse(error, results->problem->place,
                               "two results would be written to %s; list '%s' once, or rename it",
                               result->file, result->name);
}

static double reach_of(ws_point point, double reach) {
    for (int axis = 0; axis < WS_AXES; axis++) reach = fmax(reach, fabs(point.at[axis]));
    return reach;
}

static bool measure_survey(ws_results *results, ws_error *error) {
    const ws_problem *problem = results->problem;
    results->first_trace = calloc((size_t)problem->shot_count + 1, sizeof(size_t));
    if (!results->first_trace) return ws_out_of_memory(error);
    double reach = 0;
    for (int number = 0; number < problem->shot_count; number++) {
        const ws_shot *shot = &problem->shots[number];
        results->first_trace[number + 1] = results->first_trace[number] + (size_t)shot->receiver_count;
        results->most_sources = (size_t)ws_max((int)results->most_sources, shot->source_count);
        results->most_receivers = (size_t)ws_max((int)results->most_receivers, shot->receiver_count);
        for (int k = 0; k < shot->source_count; k++) reach = reach_of(shot->sources[k].point, reach);
        for (int k = 0; k < shot->receiver_count; k++) reach = reach_of(shot->receivers[k], reach);
    }
    ws_place place = problem->time.place.file ? problem->time.place : problem->place;
    return results->trace_format == WS_NPY || problem->record_count == 0 ||
           ws_segy_plan(results->trace_format == WS_SU, (size_t)results->report->samples,
                        results->report->sample, reach, place, &results->layout, error);
}

bool ws_results_plan(ws_results *results, const ws_problem *problem, const ws_plan *plan,
                     const char *trace_format, ws_error *error) {
    *results = (ws_results){.problem = problem, .report = ws_plan_report(plan), .staging.lock = -1};
    if (!trace_format) trace_format = "npy";
    if (!ws_span_among(ws_span_of(trace_format), "npy segy sgy su"))
        return ws_refuse(error, WS_NOWHERE, "unknown trace format '%s'; use npy, segy or su", trace_format);
    if (!ws_format_choose("", trace_format, &results->trace_format, error) || !measure_survey(results, error))
        return false;
    const int counts[] = {problem->record_count, problem->snapshots.count, problem->final_count};
    for (int kind = 0; kind < WS_RESULT_KINDS; kind++)
        results->first[kind + 1] = results->first[kind] + counts[kind];
    results->list = calloc((size_t)results->first[WS_RESULT_KINDS] + 1, sizeof *results->list);
    if (!results->list) return ws_out_of_memory(error);
    for (ws_result_kind kind = 0; kind < WS_RESULT_KINDS; kind++) {
        for (int k = 0; k < counts[kind]; k++) {
            ws_quantity quantity = kind == WS_TRACES      ? problem->record[k]
                                   : kind == WS_SNAPSHOTS ? problem->snapshots.quantities[k]
                                                          : (ws_quantity){false, problem->final[k]};
            ws_result *result = &results->list[results->first[kind] + k];
            if (!describe(results, plan, kind, quantity, result, error) ||
                !check_name_is_free(results, result, error))
                return false;
        }
    }
    return true;
}

void ws_results_free(ws_results *results) {
    ws_staging_close(&results->staging);
    free(results->list);
    free(results->first_trace);
}

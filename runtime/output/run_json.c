/* run.json: what was run, what it took, and what the files beside it hold. */
#include "runtime/output/outputs.h"

#include <time.h>

static bool changed_within(const char *path, double seconds) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    double age = (double)now.tv_sec + 1e-9 * (double)now.tv_nsec - ws_modified_at(path);
    return age >= 0 && age < seconds;
}

/* Hashing at the start would hold up the first step, so a file that has changed since is marked. */
static json_t *describe_input(const char *path, double seconds) {
    ws_auto_mapping file = {0};
    ws_error ignored; /* a pipe, or a file that has gone, is no reason to lose the run */
    if (!ws_map_file(path, &file, &ignored)) return json_pack("{so}", "path", ws_json_string(path));
    return json_pack("{so sI so so*}", "path", ws_json_string(path), "bytes", (json_int_t)file.size, "crc32",
                     json_sprintf("%08" PRIx32, ws_file_checksum(&file)), "changed_during_run",
                     changed_within(path, seconds) ? json_true() : NULL);
}

static json_t *describe_request(const ws_outputs *outputs, const ws_folder_options *folder,
                                const ws_run_record *record, double seconds) {
    json_t *options = json_object(), *inputs = json_array();
    for (int k = 0; k < record->option_count; k++) {
        json_auto_t *name = ws_json_string(record->options[k].name);
        json_object_set_new(options, json_string_value(name), ws_json_string(record->options[k].value));
    }
    const char *identity;
    json_t *path;
    json_object_foreach (folder->policy->inputs, identity, path)
        json_array_append_new(inputs, describe_input(json_string_value(path), seconds));
    return json_pack(
        "{si ss so so so so* so* so}", "format", WS_REPORT_FORMAT, "version", WAVESMITH_VERSION, "command",
        ws_json_string(folder->command), "script", ws_json_string(record->script), "options", options,
        "continue", folder->continue_from ? ws_json_string(folder->continue_from) : NULL, "problem",
        outputs->identity ? json_sprintf("%016" PRIx64, outputs->identity) : NULL, "inputs", inputs);
}

static json_t *describe_axis(size_t size, const ws_file_axis *axis) {
    if (axis->spacing == 0) return json_pack("{ss sI}", "label", axis->label, "size", (json_int_t)size);
    return json_pack("{ss sI so so ss}", "label", axis->label, "size", (json_int_t)size, "origin",
                     ws_json_number(axis->origin), "spacing", ws_json_number(axis->spacing), "unit",
                     axis->unit);
}

static json_t *describe_axes(int rank, const size_t *shape, const ws_file_axis *axes) {
    json_t *list = json_array();
    for (int k = 0; k < rank; k++) json_array_append_new(list, describe_axis(shape[k], &axes[k]));
    return list;
}

static json_t *describe_scheme(const ws_problem *problem, const ws_report *report) {
    ws_grid_axes grid = ws_axes_of_problem(problem);
    return json_pack(
        "{si ss ss* so so so so* si so si si}", "order", problem->scheme.order, "precision",
        ws_type_name(problem->scheme.type), "storage", problem->scheme.stores_float16 ? "float16" : NULL,
        "grid", describe_axes(grid.rank, grid.shape, grid.axes), "cells", ws_json_number(report->cells), "dt",
        ws_json_number(report->dt), "stable_dt",
        report->stable_dt > 0 ? ws_json_number(report->stable_dt) : NULL, "steps", report->steps, "sample",
        ws_json_number(report->sample), "samples", report->samples, "shots", problem->shot_count);
}

static json_t *describe_effort(const ws_outputs *outputs, double seconds_before, double finishing) {
    const ws_report *report = outputs->report;
    if (seconds_before <= 0)
        seconds_before = report->seconds.setup + report->seconds.compile + report->seconds.stepping;
    json_t *seconds =
        json_pack("{sf sf sf sf sf sf}", "setup", report->seconds.setup, "compile", report->seconds.compile,
                  "first_step", report->seconds.first_step, "stepping", report->seconds.stepping, "finishing",
                  finishing, "total", seconds_before + finishing);
    return json_pack("{si ss so ss sb si si so}", "resumed_shots", outputs->resumed_shots, "backend",
                     report->backend, "device", ws_json_string(report->device), "schedule", report->schedule,
                     "tuned", report->tuned, "threads", report->threads, "ranks", report->ranks, "seconds",
                     seconds);
}

static json_t *describe_arrays(const ws_outputs *outputs) {
    json_t *arrays = json_object();
    for (const ws_output_file *output = outputs->list; output < outputs->list + outputs->count; output++) {
        json_t *axes = describe_axes(output->shape.rank, output->shape.shape, output->axes);
        json_object_set_new(arrays, output->file,
                            json_pack("{so so so}", "name", ws_json_string(output->name), "unit",
                                      ws_json_string(output->unit), "axes", axes));
    }
    return arrays;
}

json_t *ws_describe_run(const ws_outputs *outputs, const ws_folder_options *options,
                        const ws_run_record *record, double finishing_seconds) {
    json_t *run = describe_request(outputs, options, record, record->total_seconds + finishing_seconds);
    int failed = json_object_update_new(run, describe_scheme(outputs->problem, outputs->report));
    failed |= json_object_update_new(run, describe_effort(outputs, record->total_seconds, finishing_seconds));
    if (record->extra) failed |= json_object_update(run, record->extra);
    failed |= json_object_set_new(run, "arrays", describe_arrays(outputs));
    if (failed) json_decref(run);
    return failed ? NULL : run;
}

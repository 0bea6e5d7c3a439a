/* run.json: what was run, what it took, and what the files beside it hold. */
#include "runtime/output/outputs.h"
#include "runtime/system/text/report.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>

/* Starts a member of the innermost open object, or with no name an item of a list. */
static void start(ws_text *json, const char *name, const char *space) {
    bool first =
        json->length == 0 || json->data[json->length - 1] == '{' || json->data[json->length - 1] == '[';
    ws_text_format(json, "%s%s", first ? "" : ",", first && space[0] == ' ' ? "" : space);
    if (!name) return;
    ws_add_json_string(json, name);
    ws_text_add(json, ": ");
}

/* What comes before a member at the top, one level down, and on the same line. */
static const char top[] = "\n  ", nested[] = "\n    ", same_line[] = " ";

static void add_number(ws_text *json, const char *name, const char *space, double value) {
    start(json, name, space);
    if (value > -1e15 && value < 1e15 && value == (double)(long long)value)
        ws_text_format(json, "%lld", (long long)value);
    else
        ws_add_json_number(json, value);
}

static void add_string(ws_text *json, const char *name, const char *space, const char *value) {
    start(json, name, space);
    ws_add_json_string(json, value);
}

static void add_raw(ws_text *json, const char *name, const char *space, const char *value) {
    start(json, name, space);
    ws_text_add(json, value);
}

static bool changed_within(const char *path, double seconds) {
    struct stat status;
    struct timespec now;
    if (stat(path, &status) != 0 || !timespec_get(&now, TIME_UTC)) return false;
    double age =
        (double)(now.tv_sec - status.st_mtim.tv_sec) + 1e-9 * (double)(now.tv_nsec - status.st_mtim.tv_nsec);
    return age >= 0 && age < seconds;
}

/* Hashing at the start would hold up the first step, so a file that has changed since is marked. */
static void add_inputs(ws_text *json, const ws_run_record *record, double seconds) {
    add_raw(json, "inputs", top, "[");
    for (int k = 0; k < record->input_count; k++) {
        add_raw(json, NULL, nested, "{");
        add_string(json, "path", same_line, record->inputs[k]);
        ws_mapping file;
        ws_error ignored; /* a pipe, or a file that has gone, is no reason to lose the run */
        if (ws_map(record->inputs[k], &file, &ignored)) {
            add_number(json, "bytes", same_line, (double)file.size);
            add_string(json, "crc32", same_line, ws_path_format("%08" PRIx32, ws_file_checksum(&file)).text);
            ws_unmap(&file);
            if (changed_within(record->inputs[k], seconds))
                add_raw(json, "changed_during_run", same_line, "true");
        }
        ws_text_add(json, "}");
    }
    ws_text_add(json, "]");
}

static void add_request(ws_text *json, const ws_outputs *outputs, const ws_run_record *record) {
    add_number(json, "format", top, WS_REPORT_FORMAT);
    add_string(json, "version", top, WAVESMITH_VERSION);
    add_string(json, "command", top, record->command);
    add_string(json, "script", top, record->script);
    add_raw(json, "options", top, "{");
    for (int k = 0; k < record->option_count; k++)
        add_string(json, record->options[k].name, same_line, record->options[k].value);
    ws_text_add(json, "}");
    if (outputs->continued_from) add_string(json, "continue", top, outputs->continued_from);
    if (outputs->identity)
        add_string(json, "problem", top, ws_path_format("%016" PRIx64, outputs->identity).text);
}

static void add_axis(ws_text *json, const char *space, size_t size, const ws_file_axis *axis) {
    add_raw(json, NULL, space, "{");
    add_string(json, "label", same_line, axis->label);
    add_number(json, "size", same_line, (double)size);
    if (axis->spacing != 0) {
        add_number(json, "origin", same_line, axis->origin);
        add_number(json, "spacing", same_line, axis->spacing);
        add_string(json, "unit", same_line, axis->unit);
    }
    ws_text_add(json, "}");
}

static void add_scheme(ws_text *json, const ws_problem *problem, const ws_report *report) {
    add_number(json, "order", top, problem->scheme.order);
    add_string(json, "precision", top, ws_type_name(problem->scheme.type));
    ws_file_axis axes[WS_AXES];
    ws_grid_axes(problem, 0, axes);
    add_raw(json, "grid", top, "[");
    for (int axis = 0, k = 0; axis < WS_AXES; axis++)
        if (ws_axis_used(problem->equations->dimensions, axis))
            add_axis(json, nested, (size_t)problem->scheme.grid.size[axis], &axes[k++]);
    ws_text_add(json, "]");
    add_number(json, "cells", top, report->cells);
    add_number(json, "dt", top, report->dt);
    if (report->stable_dt > 0) add_number(json, "stable_dt", top, report->stable_dt);
    add_number(json, "steps", top, report->steps);
    add_number(json, "sample", top, report->sample);
    add_number(json, "samples", top, report->samples);
    add_number(json, "shots", top, problem->shot_count);
}

static void add_effort(ws_text *json, const ws_outputs *outputs, double seconds_before, double finishing) {
    const ws_report *report = outputs->report;
    add_number(json, "resumed_shots", top, outputs->resumed_shots);
    add_string(json, "backend", top, report->backend);
    add_string(json, "device", top, report->device);
    add_string(json, "schedule", top, report->schedule);
    add_raw(json, "tuned", top, report->tuned ? "true" : "false");
    add_number(json, "threads", top, report->threads);
    add_number(json, "ranks", top, report->ranks);
    if (seconds_before <= 0)
        seconds_before = report->seconds.setup + report->seconds.compile + report->seconds.stepping;
    add_raw(json, "seconds", top, "{");
    add_number(json, "setup", nested, report->seconds.setup);
    add_number(json, "compile", nested, report->seconds.compile);
    add_number(json, "first_step", nested, report->seconds.first_step);
    add_number(json, "stepping", nested, report->seconds.stepping);
    add_number(json, "finishing", nested, finishing);
    add_number(json, "total", nested, seconds_before + finishing);
    ws_text_add(json, "}");
}

static void add_arrays(ws_text *json, const ws_outputs *outputs) {
    add_raw(json, "arrays", top, "{");
    for (const ws_output *output = outputs->list; output < outputs->list + outputs->first[WS_OUTPUT_KINDS];
         output++) {
        add_raw(json, output->file, nested, "{");
        add_string(json, "name", same_line, output->name);
        add_string(json, "unit", same_line, output->unit);
        add_raw(json, "axes", same_line, "[");
        for (int k = 0; k < output->shape.rank; k++)
            add_axis(json, "\n      ", output->shape.shape[k], &output->axes[k]);
        ws_text_add(json, "]}");
    }
    ws_text_add(json, "}");
}

bool ws_compose_run_json(const ws_outputs *outputs, const ws_run_record *record, double finishing_seconds,
                         ws_text *json, ws_error *error) {
    ws_text_add(json, "{");
    add_request(json, outputs, record);
    add_inputs(json, record, record->total_seconds + finishing_seconds);
    add_scheme(json, outputs->problem, outputs->report);
    add_effort(json, outputs, record->total_seconds, finishing_seconds);
    for (int k = 0; k < record->extra_count; k++)
        add_raw(json, record->extra[k].name, top, record->extra[k].value);
    add_arrays(json, outputs);
    ws_text files = {0};
    bool ok = ws_staging_list(&outputs->staging, &files, error);
    start(json, "files", top);
    ws_text_format(json, "[%s]\n}\n", ws_text_string(&files));
    ws_text_free(&files);
    return ok && (!json->failed || ws_out_of_memory(error));
}

/* The analysis as text. */
#include "codegen/analysis/fractions.h"
#include "runtime/workbench/check/analysis.h"

#define ROW "  %-24s"

/* "401 x 201", or one value if `merge` and all are the same. */
static ws_path along_axes(const ws_analysis *a, const double *values, bool merge) {
    ws_path list = {""};
    for (int axis = 0; axis < WS_AXES; axis++) {
        if (!ws_axis_used(a->dimensions, axis)) continue;
        merge &= values[axis] == values[WS_FAST];
        list = ws_path_format("%s%s%s", list.text, *list.text ? " x " : "", ws_digits(values[axis], 6).text);
    }
    return merge ? ws_path_format("%s", ws_digits(values[WS_FAST], 6).text) : list;
}

static ws_path nodes_text(const ws_analysis *a, const int *size) {
    return along_axes(a, (double[]){size[0], size[1], size[2]}, false);
}

static void print_fields(const ws_program *program, ws_text *text) {
    const ws_equations *equations = program->equations;
    for (int idle = 0; idle < 2; idle++)
        for (int f = 0, printed = 0; f < equations->field_count; f++) {
            const ws_field *field = &equations->fields[f];
            if ((program->variable_of[f] < 0) != idle) continue;
            if (idle)
                ws_text_format(
                    text, "%s%s",
                    printed++ ? ", " : "  No output needs these, so they cost nothing: ", field->name);
            else
                ws_text_format(text, ROW "at %-24s time %s\n", field->name,
                               ws_describe_position(equations->dimensions, field->position).text,
                               ws_spell_time_level(program, f));
        }
    if (!text->failed && text->data[text->length - 1] != '\n') ws_text_add(text, "\n");
}

static void print_stages(const ws_analysis *a, ws_text *text) {
    ws_program *program = a->program;
    ws_span step = program->phases[WS_STEP];
    for (int s = step.first; s < step.first + step.count; s++) {
        const ws_stage *stage = &program->stages[s];
        ws_cost cost = ws_stage_cost(program, stage);
        ws_text_format(text, "  Stage %d: %d flops a cell; reads %d array%s and writes %d%s\n",
                       s - step.first + 1, cost.flops, cost.reads, cost.reads == 1 ? "" : "s", cost.writes,
                       cost.writes ? "" : ", since it works only on the edges");
        for (int k = 0; k < stage->count; k++) {
            const ws_variable *variable = &program->variables[stage->updates[k].variable];
            if (variable->role == WS_TEMPORARY)
                ws_text_format(text, "    %s, for a later stage\n", variable->name);
            if (stage->updates[k].statement < 0) continue;
            ws_text_add(text, "    ");
            ws_print_statement(text, program->equations, stage->updates[k].statement);
            ws_text_add(text, "\n");
        }
        ws_text_add(text, "    reach in cells, edges included:");
        for (int axis = 0; axis < WS_AXES; axis++)
            if (ws_axis_used(a->dimensions, axis))
                ws_text_format(text, " %c %d%s", ws_axis_letter(a->dimensions, axis),
                               a->compilation->descriptor.stages[s].reach[axis],
                               axis == WS_FAST ? "\n" : ",");
    }
}

static void print_weights(const ws_program *program, ws_text *text) {
    const ws_scheme *scheme = &program->scheme;
    unsigned families = ws_families_used(program);
    if (families) ws_text_add(text, "\nWeights, for a spacing of 1 and the nearest pair of points first\n");
    for (int family = 0; family < WS_FAMILY_COUNT; family++) {
        if (!(families >> family & 1)) continue;
        ws_text_format(text, ROW, ws_family_name(family));
        if (family == WS_SECOND)
            ws_text_format(text, "%s in the middle; ", ws_spell_weight(scheme, family, -1).text);
        for (int k = 0; k < scheme->order / 2; k++)
            ws_text_format(text, "%s%s", k ? ", " : "", ws_spell_weight(scheme, family, k).text);
        ws_text_format(text, "  (%s; reach %s cells)\n", ws_weights_origin(scheme, family),
                       ws_digits(ws_pair_distance(family, scheme->order / 2 - 1), 3).text);
    }
}

static void print_time(const ws_analysis *a, ws_text *text) {
    const ws_report *report = a->report;
    bool varies = false;
    for (int m = 0; m < WS_MAX_MATERIALS; m++) varies |= a->compilation->options.varies[m];
    ws_text_format(text, "\nTime\n" ROW, "stable step (CFL)");
    if (report->stable_dt > 0)
        ws_text_format(text, "%s s%s%s\n", ws_digits(report->stable_dt, 5).text, varies ? ", set by " : "",
                       varies ? ws_describe_node(a->compilation, a->limits->stiffest).text : "");
    else
        ws_text_add(text, "unknown: it is derived only for linear Dt and Dtt equations\n");
    ws_text_format(text, ROW "%s s", "dt", ws_digits(report->dt, 5).text);
    if (report->stable_dt > 0)
        ws_text_format(text, ", %s of the limit", ws_percent(report->dt / report->stable_dt).text);
    if (a->limits->oscillation > 0)
        ws_text_format(text, "\n" ROW "%s Hz, from terms without derivatives", "own oscillation",
                       ws_digits(a->limits->oscillation / (2 * M_PI), 4).text);
    if (isfinite(a->oscillation_error))
        ws_text_format(
            text, "\n" ROW "%s of that frequency, which is %s degrees over the run",
            "its error from the step", ws_percent(a->oscillation_error).text,
            ws_digits(fabs(a->oscillation_error) * a->limits->oscillation * a->duration * 180 / M_PI, 3)
                .text);
    ws_text_format(text, "\n" ROW "%d, to %s s\n", "steps", report->steps, ws_digits(a->duration, 5).text);
    if (a->compilation->descriptor.record_count)
        ws_text_format(text, ROW "%d, every %s s\n", "samples", report->samples,
                       ws_digits(report->sample, 5).text);
}

static void print_wave(const ws_analysis *a, const ws_worst_wave *worst, ws_text *text) {
    const ws_wave *wave = &worst->wave;
    if (worst->points_per_wavelength == 0) return; /* none travels at that frequency */
    double phase = ws_phase_error(a, wave, worst->error.both);
    ws_text_format(text, "  %7s Hz %15s %12s %12s %12s   %s degrees %s, at %s m/s\n",
                   ws_digits(wave->frequency, 3).text, ws_digits(worst->points_per_wavelength, 3).text,
                   ws_percent(worst->error.space).text, ws_percent(worst->error.time).text,
                   ws_percent(worst->error.both).text, ws_digits(fabs(phase), 3).text,
                   phase > 0 ? "early" : "late", ws_digits(ws_phase_speed(wave), 4).text);
}

void ws_print_not_counted(const ws_analysis *a, ws_text *text) {
    for (const char *const *part = a->not_counted; *part; part++)
        ws_text_format(text, "%s%s%s",
                       part == a->not_counted ? "  This cannot count the errors at "
                       : part[1]              ? ", at "
                                              : " and at ",
                       *part, part[1] ? "" : ". wavesmith compare measures them.\n");
}

static void print_accuracy(const ws_analysis *a, ws_text *text) {
    if (!a->coefficients[0]) return;
    ws_text_add(text, "\nAccuracy, each figure for the plane wave that it is worst for\n");
    if (!a->pulse_count) {
        ws_text_add(text, a->frequency > 0
                              ? "  No wave travels at this frequency.\n"
                              : "  There is no wavelet to take a frequency from; add --frequency HZ.\n");
        return;
    }
    ws_text_format(text, "  %10s %15s %38s\n  %10s %15s %12s %12s %12s   %s\n", "", "points per",
                   "error of the speed, from", "frequency", "wavelength", "space", "time", "both",
                   "phase error over the run");
    print_wave(a, &a->worst[0], text);
    print_wave(a, &a->worst[1], text);
    ws_text_format(text,
                   "  A pulse that travels for the whole run has an error of %s: %s from space alone, %s "
                   "from time alone.\n",
                   ws_percent(a->pulse_error.both).text, ws_percent(a->pulse_error.space).text,
                   ws_percent(a->pulse_error.time).text);
    if (a->pulse_error.time > 2 * a->pulse_error.space)
        ws_text_add(text,
                    "  The step's error is the larger, so a smaller dt helps more than a higher order.\n");
    if (a->pulse_error.space > 2 * a->pulse_error.time)
        ws_text_add(text,
                    "  The stencils' error is the larger, so a higher order or a finer grid helps most.\n");
    if (a->removes_step_error)
        ws_text_add(text,
                    "  The step's error is removed from the traces; snapshots and final fields keep it.\n");
    ws_print_not_counted(a, text);
}

static void print_cost(const ws_analysis *a, ws_text *text) {
    const ws_report *report = a->report;
    int shots = a->compilation->problem->shot_count;
    ws_text_format(text,
                   "\nCost\n" ROW "%d flops and %d bytes, away from the edges and without time blocking\n",
                   "a cell, each step", a->cost.flops, a->cost.bytes);
    ws_text_format(text, ROW "%.0f with the layers, for %d shot%s\n", "cells", report->cells, shots,
                   shots == 1 ? "" : "s");
    ws_text_format(text, ROW "%s\n" ROW "%s", "memory", ws_bytes_text(a->bytes).text, "back end",
                   report->backend);
    if (a->target->backend == WS_CUDA)
        ws_text_format(text, ", on %s\n", a->target->cuda ? report->device : "an H100, say: no GPU is here");
    else
        ws_text_format(text, ", on %d thread%s\n", report->threads, report->threads == 1 ? "" : "s");
    ws_text_format(text, ROW "%s%s\n", "schedule", report->schedule, report->tuned ? " (tuned)" : "");
    ws_text_format(text, ROW "roughly %s of stepping\n", "estimated time", ws_seconds_text(a->seconds).text);
}

static void print_suggestions(const ws_analysis *a, ws_text *text) {
    ws_text_format(text, "\nFor an error of %s\n  %5s %14s %10s %20s %8s %10s %10s\n",
                   ws_percent(a->accuracy).text, "order", "spacing (m)", "dt (s)", "nodes", "error", "memory",
                   "time");
    for (const ws_suggested_scheme *s = a->suggestions; s < a->suggestions + a->suggestion_count; s++)
        ws_text_format(text, "  %5d %14s %10s %20s %8s %10s %10s\n", s->order,
                       along_axes(a, s->spacing, true).text, ws_digits(s->dt, 3).text,
                       nodes_text(a, s->size).text, ws_percent(s->pulse_error.both).text,
                       ws_bytes_text(s->bytes).text, ws_seconds_text(s->seconds).text);
    const ws_suggested_scheme *best = &a->suggestions[a->cheapest];
    ws_text_format(text,
                   "  The cheapest is order %d, spacing %s m and dt %s s.\n"
                   "  Interfaces and surface waves can need a finer grid; wavesmith compare measures that.\n",
                   best->order, along_axes(a, best->spacing, true).text, ws_digits(best->dt, 3).text);
}

void ws_print_analysis(const ws_analysis *a, ws_text *text) {
    const ws_scheme *scheme = &a->program->scheme;
    ws_text_format(text, "Order %d in %s%s, on %s nodes %s m apart%s\n\nFields%s\n", scheme->order,
                   ws_type_name(scheme->type), scheme->stores_float16 ? " with fields stored in float16" : "",
                   nodes_text(a, scheme->grid.size).text, along_axes(a, scheme->grid.spacing, true).text,
                   scheme->is_mapped ? ", in rows that follow the surfaces" : "",
                   a->program->equations->form == WS_FORM_DT ? ", in two leapfrog groups" : "");
    print_fields(a->program, text);
    ws_text_add(text, "\nOne step\n");
    print_stages(a, text);
    print_weights(a->program, text);
    print_time(a, text);
    print_accuracy(a, text);
    print_cost(a, text);
    if (a->suggestion_count) print_suggestions(a, text);
}

/* The findings, for programs. Keys that run.json also has mean the same. */
#include "codegen/analysis/fractions.h"
#include "codegen/ir/dump.h"
#include "codegen/ir/print.h"
#include "runtime/workbench/check/findings.h"
#include "runtime/workbench/figures.h"

static void list_axes(ws_json_writer *json, const char *key, int dimensions, const double *values) {
    ws_json_open(json, key, '[');
    for (int axis = 0; axis < WS_AXES; axis++)
        if (ws_axis_used(dimensions, axis)) ws_json_put_number(json, NULL, values[axis]);
    ws_json_close(json, ']');
}

static void list_cells(ws_json_writer *json, const char *key, int dimensions, const int *cells) {
    list_axes(json, key, dimensions, (double[]){cells[0], cells[1], cells[2]});
}

static void list_parts(ws_json_writer *json, const char *key, ws_error_parts parts, double scale) {
    ws_json_open(json, key, '{');
    ws_json_put_number(json, "space", scale * parts.space);
    ws_json_put_number(json, "time", scale * parts.time);
    ws_json_put_number(json, "both", scale * parts.both);
    ws_json_close(json, '}');
}

static void list_fields(ws_json_writer *json, const ws_program *program) {
    const ws_equations *equations = program->equations;
    ws_json_open(json, "fields", '[');
    for (int f = 0; f < equations->field_count; f++) {
        double offset[WS_AXES];
        for (int axis = 0; axis < WS_AXES; axis++)
            offset[axis] = equations->fields[f].position >> axis & 1 ? 0.5 : 0;
        ws_json_open(json, NULL, '{');
        ws_json_put_string(json, "name", equations->fields[f].name);
        list_axes(json, "position", equations->dimensions, offset);
        ws_json_put_number(json, "time", program->coupling.goes_first[f] ? 0.5 : 0);
        ws_json_put_word(json, "stepped", program->variable_of[f] >= 0 ? "true" : "false");
        ws_json_close(json, '}');
    }
    ws_json_close(json, ']');
}

static void list_stage(ws_json_writer *json, const ws_plan *plan, int index) {
    const ws_stage *stage = &plan->program->stages[index];
    ws_cost cost = ws_stage_cost(plan->program, stage);
    ws_json_open(json, NULL, '{');
    ws_json_open(json, "equations", '[');
    for (int k = 0; k < stage->count; k++) {
        ws_text equation = {0};
        if (stage->updates[k].statement < 0) continue;
        ws_print_statement(&equation, plan->program->equations, stage->updates[k].statement);
        ws_json_put_string(json, NULL, ws_text_string(&equation));
        ws_text_free(&equation);
    }
    ws_json_close(json, ']');
    list_cells(json, "reach", plan->job.dimensions, plan->descriptor.stages[index].reach);
    ws_json_put_number(json, "flops", cost.flops);
    ws_json_put_number(json, "arrays_read", cost.reads);
    ws_json_put_number(json, "arrays_written", cost.writes);
    ws_json_close(json, '}');
}

static void list_weights(ws_json_writer *json, const ws_scheme *scheme, int family) {
    ws_json_open(json, ws_family_name(family), '{');
    ws_json_put_string(json, "origin", ws_weights_origin(scheme, family));
    ws_json_put_number(json, "reach", ws_pair_distance(family, scheme->order / 2 - 1));
    ws_spelt_weight weights[WS_MAX_RADIUS];
    ws_json_open(json, "values", '[');
    for (int k = 0; k < scheme->order / 2; k++) {
        weights[k] = ws_spell_weight(scheme, family, k);
        ws_json_put_number(json, NULL, weights[k].value);
    }
    ws_json_close(json, ']');
    ws_json_open(json, "fractions", '[');
    for (int k = 0; k < scheme->order / 2; k++) ws_json_put_string(json, NULL, weights[k].text);
    ws_json_close(json, ']');
    if (family == WS_SECOND) ws_json_put_number(json, "middle", ws_spell_weight(scheme, family, -1).value);
    ws_json_close(json, '}');
}

static void list_scheme(ws_json_writer *json, const ws_plan *plan) {
    const ws_program *program = plan->program;
    ws_json_put_number(json, "order", program->scheme.order);
    ws_json_put_string(json, "precision", ws_type_name(program->scheme.type));
    list_cells(json, "nodes", plan->job.dimensions, program->scheme.grid.size);
    list_axes(json, "spacing", plan->job.dimensions, program->scheme.grid.spacing);
    list_fields(json, program);
    ws_json_open(json, "stages", '[');
    for (int s = 0; s < program->phases[WS_STEP].count; s++)
        list_stage(json, plan, program->phases[WS_STEP].first + s);
    ws_json_close(json, ']');
    ws_json_open(json, "weights", '{');
    for (int family = 0; family < WS_FAMILY_COUNT; family++)
        if (ws_families_used(program) >> family & 1) list_weights(json, &program->scheme, family);
    ws_json_close(json, '}');
}

static void list_accuracy(ws_json_writer *json, const ws_findings *f) {
    ws_json_put_number(json, "points_per_wavelength",
                       f->pulse_count ? f->worst[1].points_per_wavelength : NAN);
    ws_json_open(json, "worst_waves", '[');
    for (const ws_worst_wave *worst = f->worst; f->pulse_count && worst < f->worst + 2; worst++) {
        ws_json_open(json, NULL, '{');
        ws_json_put_number(json, "frequency", worst->wave.frequency);
        ws_json_put_number(json, "points_per_wavelength", worst->points_per_wavelength);
        ws_json_put_number(json, "speed", ws_phase_speed(&worst->wave));
        list_axes(json, "direction", f->plan->job.dimensions, worst->wave.direction);
        list_parts(json, "speed_error", worst->error, 1);
        list_parts(json, "phase_error_degrees", worst->error, ws_phase_error(f, &worst->wave, 1));
        ws_json_close(json, '}');
    }
    ws_json_close(json, ']');
    if (f->pulse_count)
        list_parts(json, "misfit", f->misfit, 1);
    else
        ws_json_put_word(json, "misfit", "null");
}

static void list_suggestion(ws_json_writer *json, const char *key, int dimensions, const ws_suggestion *s) {
    ws_json_open(json, key, '{');
    ws_json_put_number(json, "order", s->order);
    list_axes(json, "spacing", dimensions, s->spacing);
    ws_json_put_number(json, "dt", s->dt);
    list_cells(json, "nodes", dimensions, s->size);
    list_parts(json, "misfit", s->misfit, 1);
    ws_json_put_number(json, "memory_bytes", round(s->bytes));
    ws_json_put_number(json, "estimated_seconds", s->seconds);
    ws_json_close(json, '}');
}

void ws_list_findings(const ws_findings *f, ws_text *text) {
    const ws_plan *plan = f->plan;
    const ws_report *report = &plan->report;
    ws_json_writer json = {.text = text};
    ws_json_open(&json, NULL, '{');
    list_scheme(&json, plan);
    const struct {
        const char *key;
        double value;
    } numbers[] = {{"stable_dt", report->stable_dt > 0 ? report->stable_dt : NAN},
                   {"dt", report->dt},
                   {"steps", report->steps},
                   {"sample", report->sample},
                   {"samples", report->samples},
                   {"shots", plan->problem->shot_count},
                   {"cells", report->cells},
                   {"flops_per_cell", f->cost.flops},
                   {"bytes_per_cell", f->cost.bytes},
                   {"memory_bytes", round(f->bytes)},
                   {"estimated_seconds", f->seconds},
                   {"threads", report->threads}};
    for (size_t k = 0; k < sizeof numbers / sizeof *numbers; k++)
        ws_json_put_number(&json, numbers[k].key, numbers[k].value);
    ws_json_put_string(&json, "backend", report->backend);
    ws_json_put_string(&json, "schedule", report->schedule);
    ws_json_put_word(&json, "tuned", report->tuned ? "true" : "false");
    list_accuracy(&json, f);
    if (f->suggestion_count) {
        ws_json_open(&json, "suggestions", '[');
        for (int k = 0; k < f->suggestion_count; k++)
            list_suggestion(&json, NULL, plan->job.dimensions, &f->suggestions[k]);
        ws_json_close(&json, ']');
        list_suggestion(&json, "cheapest", plan->job.dimensions, &f->suggestions[f->cheapest]);
    }
    ws_json_close(&json, '}');
}

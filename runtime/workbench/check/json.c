/* The analysis, for programs. Keys that run.json also has mean the same. */
#include "codegen/analysis/fractions.h"
#include "runtime/workbench/check/analysis.h"

static json_t *list_axes(int dimensions, const double *values) {
    json_t *list = json_array();
    for (int axis = 0; axis < WS_AXES; axis++)
        if (ws_axis_used(dimensions, axis)) json_array_append_new(list, ws_json_number(values[axis]));
    return list;
}

static json_t *list_cells(int dimensions, const int *cells) {
    return list_axes(dimensions, (double[]){cells[0], cells[1], cells[2]});
}

static json_t *list_parts(ws_error_parts parts, double scale) {
    return json_pack("{so so so}", "space", ws_json_number(scale * parts.space), "time",
                     ws_json_number(scale * parts.time), "both", ws_json_number(scale * parts.both));
}

static json_t *list_field(const ws_program *program, int f) {
    const ws_equations *equations = program->equations;
    double offset[WS_AXES];
    for (int axis = 0; axis < WS_AXES; axis++)
        offset[axis] = equations->fields[f].position >> axis & 1 ? 0.5 : 0;
    return json_pack("{so so so sb}", "name", ws_json_string(equations->fields[f].name), "position",
                     list_axes(equations->dimensions, offset), "time",
                     ws_json_number(ws_is_on_half_steps(program->equations, &program->coupling, f) ? 0.5 : 0),
                     "stepped", program->variable_of[f] >= 0);
}

static json_t *list_stage(const ws_analysis *a, int index) {
    const ws_stage *stage = &a->program->stages[index];
    ws_cost cost = ws_stage_cost(a->program, stage);
    json_t *equations = json_array();
    for (int k = 0; k < stage->count; k++) {
        ws_auto_text equation = {0};
        if (stage->updates[k].statement < 0) continue;
        ws_print_statement(&equation, a->program->equations, stage->updates[k].statement);
        json_array_append_new(equations, ws_json_string(ws_text_string(&equation)));
    }
    return json_pack("{so so so so so}", "equations", equations, "reach",
                     list_cells(a->dimensions, a->compilation->descriptor.stages[index].reach), "flops",
                     ws_json_number(cost.flops), "arrays_read", ws_json_number(cost.reads), "arrays_written",
                     ws_json_number(cost.writes));
}

static json_t *list_weights(const ws_scheme *scheme, int family) {
    json_t *values = json_array(), *fractions = json_array();
    for (int k = 0; k < scheme->order / 2; k++) {
        ws_spelt_weight weight = ws_spell_weight(scheme, family, k);
        json_array_append_new(values, ws_json_number(weight.value));
        json_array_append_new(fractions, json_string(weight.text));
    }
    return json_pack("{ss so so so so*}", "origin", ws_weights_origin(scheme, family), "reach",
                     ws_json_number(ws_pair_distance(family, scheme->order / 2 - 1)), "values", values,
                     "fractions", fractions, "middle",
                     family == WS_SECOND ? ws_json_number(ws_spell_weight(scheme, family, -1).value) : NULL);
}

static json_t *list_scheme(const ws_analysis *a) {
    const ws_program *program = a->program;
    json_t *fields = json_array(), *stages = json_array(), *weights = json_object();
    for (int f = 0; f < program->equations->field_count; f++)
        json_array_append_new(fields, list_field(program, f));
    for (int s = 0; s < program->phases[WS_STEP].count; s++)
        json_array_append_new(stages, list_stage(a, program->phases[WS_STEP].first + s));
    for (int family = 0; family < WS_FAMILY_COUNT; family++)
        if (ws_families_used(program) >> family & 1)
            json_object_set_new(weights, ws_family_name(family), list_weights(&program->scheme, family));
    return json_pack("{si ss so so so so so}", "order", program->scheme.order, "precision",
                     ws_type_name(program->scheme.type), "nodes",
                     list_cells(a->dimensions, program->scheme.grid.size), "spacing",
                     list_axes(a->dimensions, program->scheme.grid.spacing), "fields", fields, "stages",
                     stages, "weights", weights);
}

static json_t *list_wave(const ws_analysis *a, const ws_worst_wave *worst) {
    return json_pack("{so so so so so so}", "frequency", ws_json_number(worst->wave.frequency),
                     "points_per_wavelength", ws_json_number(worst->points_per_wavelength), "speed",
                     ws_json_number(ws_phase_speed(&worst->wave)), "direction",
                     list_axes(a->dimensions, worst->wave.direction), "speed_error",
                     list_parts(worst->error, 1), "phase_error_degrees",
                     list_parts(worst->error, ws_phase_error(a, &worst->wave, 1)));
}

static json_t *list_accuracy(const ws_analysis *a) {
    if (!a->pulse_count) return json_pack("{sn s[] sn}", "points_per_wavelength", "worst_waves", "misfit");
    return json_pack("{so s[oo] so}", "points_per_wavelength",
                     ws_json_number(a->worst[1].points_per_wavelength), "worst_waves",
                     list_wave(a, &a->worst[0]), list_wave(a, &a->worst[1]), "misfit",
                     list_parts(a->pulse_error, 1));
}

static json_t *list_suggestion(int dimensions, const ws_suggested_scheme *s) {
    return json_pack("{si so so so so so so}", "order", s->order, "spacing",
                     list_axes(dimensions, s->spacing), "dt", ws_json_number(s->dt), "nodes",
                     list_cells(dimensions, s->size), "misfit", list_parts(s->pulse_error, 1), "memory_bytes",
                     ws_json_number(round(s->bytes)), "estimated_seconds", ws_json_number(s->seconds));
}

json_t *ws_analysis_json(const ws_analysis *a) {
    const ws_report *report = a->report;
    json_t *json = list_scheme(a);
    const struct {
        const char *key;
        double value;
    } numbers[] = {{"stable_dt", report->stable_dt > 0 ? report->stable_dt : NAN},
                   {"oscillation_frequency", a->limits->oscillation / (2 * M_PI)},
                   {"oscillation_error", a->oscillation_error},
                   {"dt", report->dt},
                   {"steps", report->steps},
                   {"sample", report->sample},
                   {"samples", report->samples},
                   {"shots", a->compilation->problem->shot_count},
                   {"cells", report->cells},
                   {"flops_per_cell", a->cost.flops},
                   {"bytes_per_cell", a->cost.bytes},
                   {"memory_bytes", round(a->bytes)},
                   {"estimated_seconds", a->seconds},
                   {"threads", report->threads}};
    for (size_t k = 0; k < sizeof numbers / sizeof *numbers; k++)
        json_object_set_new(json, numbers[k].key, ws_json_number(numbers[k].value));
    json_object_update_new(json, json_pack("{ss ss sb}", "backend", report->backend, "schedule",
                                           report->schedule, "tuned", report->tuned));
    json_object_update_new(json, list_accuracy(a));
    json_t *not_counted = json_array();
    for (const char *const *part = a->not_counted; *part; part++)
        json_array_append_new(not_counted, json_string(*part));
    json_object_set_new(json, "not_counted", not_counted);
    if (!a->suggestion_count) return json;
    json_t *suggestions = json_array();
    for (int k = 0; k < a->suggestion_count; k++)
        json_array_append_new(suggestions, list_suggestion(a->dimensions, &a->suggestions[k]));
    json_object_set_new(json, "suggestions", suggestions);
    json_object_set_new(json, "cheapest", list_suggestion(a->dimensions, &a->suggestions[a->cheapest]));
    return json;
}

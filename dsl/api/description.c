/* The units and axes of a problem's arrays. */
#include "dsl/api/operations/keys.h"
#include "runtime/output/outputs.h"
#include "runtime/system/text/json.h"

static void add(json_t *arrays, const char *prefix, const char *name, const char *unit, int rank,
                const ws_file_axis *axes) {
    json_t *list = json_array();
    for (const ws_file_axis *axis = axes; axis < axes + rank; axis++)
        json_array_append_new(list, json_pack("{ss ss sf sf}", "label", axis->label, "unit", axis->unit,
                                              "origin", axis->origin, "spacing", axis->spacing));
    json_object_set_new(arrays, ws_path_format("%s%s", prefix, name).text,
                        json_pack("{so so}", "unit", ws_json_string(unit ? unit : ""), "axes", list));
}

static json_t *describe_inputs(const ws_problem *problem) {
    const ws_equations *equations = problem->equations;
    json_t *inputs = json_object();
    ws_grid_axes nodes = ws_axes_of_problem(problem);
    for (int k = 0; k < equations->material_count; k++)
        add(inputs, "", equations->materials[k].name, equations->materials[k].unit, nodes.rank, nodes.axes);
    for (const ws_field *field = equations->fields; field < equations->fields + equations->field_count;
         field++) {
        ws_grid_axes own = nodes;
        for (int axis = 0, k = 0; axis < WS_AXES; axis++) {
            if (!ws_axis_used(own.rank, axis)) continue;
            if (field->position >> axis & 1) own.axes[k].origin += own.axes[k].spacing / 2;
            k++;
        }
        add(inputs, "initial_", field->name, field->unit, own.rank, own.axes);
    }
    return inputs;
}

static json_t *describe_results(const ws_context *context) {
    static const char *const prefixes[] = {"", "snapshots_", "final_"};
    const ws_plan *plan = context->plan;
    if (!plan && context->keys && context->keys->derivatives)
        plan = ws_plan_of_derivatives(context->keys->derivatives);
    json_t *results = json_object();
    if (!plan) return results;
    /* A name that is unfit for a file ends the list, which is no fault here. */
    ws_outputs outputs;
    ws_outputs_plan(&outputs, &context->problem, plan, NULL, &(ws_error){0});
    for (ws_output_file *own = outputs.list; own && own < outputs.list + outputs.count; own++) {
        if (own->kind == WS_RESULT_TRACES)
            own->axes[2].origin += context->segment.first * own->axes[2].spacing;
        add(results, prefixes[own->kind], own->name, own->unit, own->shape.rank, own->axes);
    }
    if (context->segment.end)
        add(results, "", WS_BOUND_STATE, "", 2,
            (const ws_file_axis[]){{.label = "shot", .unit = ""}, {.label = "value", .unit = ""}});
    ws_outputs_free(&outputs);
    return results;
}

wavesmith_status wavesmith_describe_arrays(wavesmith *w, const char **json) {
    ws_text_free(&w->text);
    bool ok = (w->problem || ws_problem_of(w)) &&
              ws_json_print(json_pack("{so so}", "inputs", describe_inputs(&w->problem->problem), "results",
                                      describe_results(w->context)),
                            &w->text, &w->error);
    return ws_give_text(w, ok, json);
}

/* What an emitted program needs in order to take another model. */
#include "runtime/workbench/emit/sources.h"

#include <math.h>

/* That each material is finite, and then the equations' own. */
static bool describe_conditions(const ws_compilation *c, ws_arena *arena, ws_standalone_model *model) {
    ws_graph *graph = &c->program->graph;
    const ws_equations *equations = c->program->equations;
    ws_expr roots[WS_MAX_MATERIALS + WS_MAX_CONDITIONS];
    const char **complaints = WS_NEW(arena, const char *, model->material_count + equations->condition_count);
    int count = 0;
    if (!(model->complaints = complaints)) return false;
    for (int m = 0; m < model->material_count; m++) {
        ws_expr size = ws_unary(graph, WS_ABS, ws_leaf(graph, WS_MATERIAL, m));
        complaints[count] = ws_arena_format(arena, "%s must be finite", model->materials[m].name);
        roots[count++] = ws_binary(graph, WS_LT, size, ws_constant(graph, INFINITY));
    }
    for (const ws_condition *condition = equations->conditions;
         condition < equations->conditions + equations->condition_count; condition++) {
        if (condition->only_warns) continue;
        complaints[count] = condition->complaint;
        roots[count++] = ws_lower_static(c->program, c->options.varies, condition->holds, 0);
    }
    return ws_flatten(graph, roots, model->condition_count = count, arena, &model->conditions);
}

static bool describe_factors(ws_program *program, ws_arena *arena, ws_standalone_model *model) {
    ws_expr *roots = WS_NEW(arena, ws_expr, program->variable_count + program->uniform_count);
    int *arrays = WS_NEW(arena, int, program->variable_count);
    if (!roots || !(model->arrays = arrays)) return false;
    for (int k = 0; k < program->uniform_count; k++) roots[k] = program->uniforms[k].definition;
    if (!ws_flatten(&program->graph, roots, model->uniform_count = program->uniform_count, arena,
                    &model->uniforms))
        return false;
    for (int v = 0; v < program->variable_count; v++)
        if (program->variables[v].role == WS_COEFFICIENT) {
            roots[model->coefficient_count] = program->variables[v].definition;
            arrays[model->coefficient_count++] = v;
        }
    return ws_flatten(&program->graph, roots, model->coefficient_count, arena, &model->coefficients);
}

bool ws_describe_model(const ws_plan *plan, const ws_problem *given, ws_arena *arena,
                       ws_standalone_model *model) {
    const ws_compilation *c = ws_compilation_of(plan);
    const char *refusal =
        "with topography or seafloor the model cannot be replaced; emit again with the new one";
    ws_standalone_material *materials =
        WS_NEW(arena, ws_standalone_material, given->equations->material_count);
    *model = (ws_standalone_model){ws_has_terrain(given) ? refusal : NULL, c->program->scheme.grid, materials,
                                   .material_count = given->equations->material_count};
    while (ws_gain_of_sources(plan, model->gain_count)) model->gain_count++;
    ws_formula *gains = WS_NEW(arena, ws_formula, model->gain_count);
    if (!materials || !(model->gains = gains)) return false;
    for (int k = 0; k < model->gain_count; k++) gains[k] = *ws_gain_of_sources(plan, k);
    for (int m = 0; m < model->material_count; m++)
        materials[m] = (ws_standalone_material){given->equations->materials[m].name, c->options.varies[m]};
    return describe_conditions(c, arena, model) && describe_factors(c->program, arena, model) &&
           !c->program->graph.failed;
}

bool ws_describe_taps(const ws_plan *plan, int number, ws_arena *arena, ws_standalone_shot *shot) {
    const ws_source_tap *taps = ws_taps_of_shot(plan, number, &shot->tap_count);
    ws_standalone_tap *own = WS_NEW(arena, ws_standalone_tap, shot->tap_count);
    WS_VECTOR(double) fixed = {0};
    for (int k = 0; own && k < shot->tap_count; k++) {
        const ws_source_tap *tap = &taps[k];
        const ws_formula *gain = ws_gain_of_sources(plan, tap->gain);
        own[k] = (ws_standalone_tap){
            {tap->cell[0], tap->cell[1], tap->cell[2]}, tap->gain, tap->entry, fixed.count, tap->weight};
        for (const ws_instruction *step = gain->code; step < gain->code + gain->count; step++)
            if (ws_is_fixed_leaf(step->node.op)) WS_APPEND(&fixed, ws_leaf_of_gain(plan, &step->node, tap));
    }
    double *kept = WS_NEW(arena, double, shot->fixed_count = fixed.count);
    if (kept && fixed.items) memcpy(kept, fixed.items, (size_t)fixed.count * sizeof *kept);
    free(fixed.items);
    shot->taps = own;
    shot->fixed = kept;
    return own && kept && !fixed.failed;
}

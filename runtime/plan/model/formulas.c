/* Flattens the expressions in the materials that a plan evaluates. */
#include "codegen/ir/algebra.h"
#include "runtime/plan/flatten.h"
#include "runtime/plan/model/audit.h"

#include <math.h>

/* That each material is finite, and then the equations' conditions. */
static void list_checks(ws_plan *plan, ws_expr *checks) {
    ws_graph *graph = &plan->program->graph;
    const ws_equations *equations = plan->program->equations;
    for (int m = 0; m < equations->material_count; m++) {
        ws_expr size =
            ws_unary(graph, WS_ABS, ws_leaf(graph, plan->usage.varies[m] ? WS_MATERIAL : WS_PARAMETER, m));
        *checks++ = ws_binary(graph, WS_LT, size, ws_constant(graph, INFINITY));
    }
    for (int c = 0; c < equations->condition_count; c++)
        *checks++ = ws_lower_static(plan->program, plan->usage.varies, equations->conditions[c].holds, 0);
}

static bool flatten(ws_plan *plan, const ws_expr *roots, int count, ws_formula *formula) {
    return ws_flatten(&plan->program->graph, roots, count, &plan->arena, formula);
}

static bool flatten_survey(ws_plan *plan) {
    ws_expr roots[WS_SURVEY_FIRST_CHECK + WS_MAX_MATERIALS + WS_MAX_CONDITIONS] = {0};
    if (plan->has_symbol) {
        roots[WS_SURVEY_SCORE] = ws_stiffness_score(plan->program, &plan->symbol);
        roots[WS_SURVEY_SLOWEST] = ws_slowest_speed_squared(plan->program, &plan->symbol);
    }
    list_checks(plan, roots + WS_SURVEY_FIRST_CHECK);
    return flatten(plan, roots, WS_SURVEY_FIRST_CHECK + plan->formulas.check_count, &plan->formulas.survey);
}

static bool flatten_coefficients(ws_plan *plan) {
    ws_program *program = plan->program;
    ws_model_formulas *formulas = &plan->formulas;
    ws_patch *patch = &formulas->patch;
    if (!plan->has_symbol || !ws_model_varies(plan) || !ws_find_patch(program, plan->usage.varies, patch))
        *patch = (ws_patch){0};
    ws_expr *roots = WS_NEW(&plan->arena, ws_expr,
                            program->variable_count + patch->factor_count + formulas->check_count + 1);
    formulas->coefficient_variables = WS_NEW(&plan->arena, int, program->variable_count);
    if (plan->arena.failed) return false;
    int count = 0;
    for (int v = 0; v < program->variable_count; v++)
        if (program->variables[v].role == WS_COEFFICIENT) {
            roots[count] = program->variables[v].definition;
            formulas->coefficient_variables[count++] = v;
        }
    formulas->coefficient_count = count;
    for (int f = 0; f < patch->factor_count; f++) roots[count++] = patch->factors[f];
    list_checks(plan, roots + count);
    ws_expr all_pass = WS_ONE;
    for (int c = 0; c < formulas->check_count; c++)
        all_pass = ws_where(&program->graph, roots[count + c], all_pass, WS_ZERO);
    roots[count++] = all_pass;
    return flatten(plan, roots, formulas->coefficient_count, &formulas->coefficients) &&
           flatten(plan, patch->factors, patch->factor_count, &formulas->factors) &&
           flatten(plan, roots, count, &formulas->audit) &&
           ws_stage_audit(&formulas->audit, &plan->arena, &formulas->staged_audit);
}

bool ws_prepare_formulas(ws_plan *plan, ws_error *error) {
    ws_program *program = plan->program;
    ws_model_formulas *formulas = &plan->formulas;
    formulas->check_count = program->equations->material_count + program->equations->condition_count;
    plan->has_symbol =
        !program->equations->linearised && ws_find_symbol(program, plan->usage.varies, &plan->symbol);
    /* A limit that itself depends on the step is none that could choose it. */
    for (int t = 0; plan->has_symbol && t < plan->symbol.term_count; t++)
        if (ws_contains(&program->graph, plan->symbol.terms[t].coefficient, WS_BIT(WS_DT)) &&
            !(plan->problem->time.dt > 0))
            plan->has_symbol = false;
    int terms = plan->has_symbol ? plan->symbol.term_count : 0;
    ws_expr *roots = WS_NEW(&plan->arena, ws_expr, terms + program->uniform_count);
    if (!roots) return ws_out_of_memory(error);
    for (int t = 0; t < terms; t++) roots[t] = plan->symbol.terms[t].coefficient;
    bool ok = flatten(plan, roots, terms, &formulas->terms);
    for (int k = 0; k < program->uniform_count; k++) roots[k] = program->uniforms[k].definition;
    ok = ok && flatten(plan, roots, program->uniform_count, &formulas->uniforms) && flatten_survey(plan) &&
         flatten_coefficients(plan);
    if (program->graph.failed)
        return ws_input_error(
            error, plan->problem->place,
            "the equations' factors grow past the limit of %d operations, nested %d deep; simplify them",
            WS_MAX_NODES, WS_MAX_DEPTH);
    return ok || ws_out_of_memory(error);
}

/* Fetches the materials, checks them, and finds what they imply for the step. */
#include "codegen/equations/algebra.h"
#include "runtime/plan/flatten.h"
#include "runtime/plan/internal.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool ws_fetch_model(ws_plan *plan, ws_model *model, ws_error *error) {
    const ws_problem *problem = plan->problem;
    const int *size = problem->scheme.grid.size;
    memset(model, 0, sizeof *model);
    for (int m = 0; m < problem->equations->material_count; m++) {
        const ws_input *input = &problem->model[m];
        plan->parameters[m] = input->constant;
        if (!plan->usage.varies[m]) continue;
        if (!input->fetch(input->context, &model->values[m], error)) return false;
        if (ws_array_count(&model->values[m]) != (size_t)size[0] * (size_t)size[1] * (size_t)size[2])
            return ws_refuse(error, input->place, "%s does not have one value for each node of the grid",
                             problem->equations->materials[m].name);
    }
    return true;
}

void ws_release_model(ws_model *model) {
    for (int m = 0; m < WS_MAX_MATERIALS; m++) ws_array_free(&model->values[m]);
}

int ws_node_of(const ws_plan *plan, int axis, int cell) {
    const ws_extent *extent = &plan->program->extents[axis];
    int node = cell - extent->grid_start, nodes = plan->program->scheme.grid.size[axis];
    return extent->period ? (node % nodes + nodes) % nodes : ws_min(ws_max(node, 0), nodes - 1);
}

WS_VECTORISED static void read_material(const ws_model_reader *reader, const ws_node *leaf, int count,
                                        double *values) {
    const ws_plan *plan = reader->plan;
    const int *size = plan->program->scheme.grid.size;
    const ws_array *array = &reader->model->values[leaf->index];
    size_t row = (size_t)ws_node_of(plan, 0, reader->cell[0] + leaf->offset[0]) * (size_t)size[1] +
                 (size_t)ws_node_of(plan, 1, reader->cell[1] + leaf->offset[1]);
    row *= (size_t)size[2];
    int cell = reader->cell[2] + leaf->offset[2], first = cell - plan->program->extents[WS_FAST].grid_start;
    int begin = ws_min(ws_max(-first, 0), count), end = ws_max(ws_min(size[2] - first, count), begin);
    for (int k = 0; k < begin; k++)
        values[k] = ws_array_get(array, row + (size_t)ws_node_of(plan, 2, cell + k));
    if (array->float64 && begin < end)
        memcpy(values + begin, (const double *)array->data + row + (first + begin),
               (size_t)(end - begin) * sizeof *values);
    if (!array->float64) {
        const float *from = (const float *)array->data + row;
#pragma omp simd
        for (int k = begin; k < end; k++) values[k] = from[first + k];
    }
    for (int k = end; k < count; k++)
        values[k] = ws_array_get(array, row + (size_t)ws_node_of(plan, 2, cell + k));
}

void ws_read_model(void *context, const ws_node *leaf, int count, double *values) {
    const ws_model_reader *reader = context;
    const ws_plan *plan = reader->plan;
    if (leaf->op == WS_MATERIAL) {
        read_material(reader, leaf, count, values);
    } else if (leaf->op == WS_DT || leaf->op == WS_PARAMETER) {
        ws_fill_span(values, count, leaf->op == WS_DT ? plan->job.dt : plan->parameters[leaf->index]);
    } else {
        for (int k = 0; k < count; k++) {
            int cell = reader->cell[leaf->axis] + (leaf->axis == WS_FAST ? k : 0);
            unsigned segment = ws_segment_of(&plan->program->extents[leaf->axis], cell);
            values[k] = leaf->op == WS_EDGE     ? (segment & (unsigned)leaf->index) != 0
                        : leaf->op == WS_WITHIN ? cell >= leaf->offset[0] && cell < leaf->offset[1]
                        : segment == WS_MIDDLE  ? 0
                                                : ws_profile_at(plan, leaf->index, cell, false);
        }
    }
}

enum { SCORE, SLOWEST, FIRST_CHECK };

static bool flatten_survey(ws_plan *plan) {
    ws_program *program = plan->program;
    ws_graph *graph = &program->graph;
    const ws_equations *equations = program->equations;
    ws_expr roots[FIRST_CHECK + WS_MAX_MATERIALS + WS_MAX_CONDITIONS] = {0};
    int count = FIRST_CHECK;
    if (plan->has_symbol) {
        roots[SCORE] = ws_stiffness_score(program, &plan->symbol);
        roots[SLOWEST] = ws_slowest_speed_squared(program, &plan->symbol);
    }
    for (int m = 0; m < equations->material_count; m++) {
        ws_expr size =
            ws_unary(graph, WS_ABS, ws_leaf(graph, plan->usage.varies[m] ? WS_MATERIAL : WS_PARAMETER, m));
        roots[count++] = ws_binary(graph, WS_LT, size, ws_constant(graph, INFINITY));
    }
    for (int c = 0; c < equations->condition_count; c++)
        roots[count++] = ws_lower_static(program, plan->usage.varies, equations->conditions[c].holds, 0);
    return ws_flatten(graph, roots, count, &plan->arena, &plan->formulas.survey);
}

static bool flatten_patch(ws_plan *plan) {
    ws_patch *patch = &plan->formulas.patch;
    bool varies = false;
    for (int m = 0; m < WS_MAX_MATERIALS; m++) varies |= plan->usage.varies[m];
    if (!plan->has_symbol || !varies || !ws_find_patch(plan->program, plan->usage.varies, patch))
        *patch = (ws_patch){0};
    return ws_flatten(&plan->program->graph, patch->factors, patch->factor_count, &plan->arena,
                      &plan->formulas.factors);
}

bool ws_prepare_formulas(ws_plan *plan, ws_error *error) {
    ws_program *program = plan->program;
    ws_model_formulas *formulas = &plan->formulas;
    plan->has_symbol =
        !program->equations->linearised && ws_find_symbol(program, plan->usage.varies, &plan->symbol);
    /* A limit that itself depends on the step is none that could choose it. */
    for (int t = 0; plan->has_symbol && t < plan->symbol.term_count; t++)
        if (ws_contains(&program->graph, plan->symbol.terms[t].coefficient, WS_BIT(WS_DT)) &&
            !(plan->problem->time.dt > 0))
            plan->has_symbol = false;
    int terms = plan->has_symbol ? plan->symbol.term_count : 0;
    ws_expr *roots = WS_NEW(&plan->arena, ws_expr, terms + program->variable_count + program->uniform_count);
    formulas->coefficient_variables = WS_NEW(&plan->arena, int, program->variable_count);
    if (plan->arena.failed) return ws_out_of_memory(error);
    for (int t = 0; t < terms; t++) roots[t] = plan->symbol.terms[t].coefficient;
    bool ok = ws_flatten(&program->graph, roots, terms, &plan->arena, &formulas->terms);
    for (int k = 0; k < program->uniform_count; k++) roots[k] = program->uniforms[k].definition;
    ok = ok && ws_flatten(&program->graph, roots, program->uniform_count, &plan->arena, &formulas->uniforms);
    for (int v = 0; v < program->variable_count; v++)
        if (program->variables[v].role == WS_COEFFICIENT) {
            roots[formulas->coefficient_count] = program->variables[v].definition;
            formulas->coefficient_variables[formulas->coefficient_count++] = v;
        }
    ok = ok && ws_flatten(&program->graph, roots, formulas->coefficient_count, &plan->arena,
                          &formulas->coefficients);
    ok = ok && flatten_survey(plan) && flatten_patch(plan);
    if (program->graph.failed)
        return ws_refuse(
            error, plan->problem->place,
            "the equations' factors grow past the limit of %d operations, nested %d deep; simplify them",
            WS_MAX_NODES, WS_MAX_DEPTH);
    return ok || ws_out_of_memory(error);
}

/* The model is surveyed in a fixed number of parts, so that the threads change nothing. */
enum { PARTS = 32, CANDIDATES = 4 };

typedef struct {
    double score, slowest;
    int64_t stiffest, slowest_node; /* nodes are numbered as in the model's arrays */
    int64_t *first_bad;             /* for each check, or -1 */
} part;

static void node_numbered(const ws_plan *plan, int64_t number, int *node) {
    const int *size = plan->program->scheme.grid.size;
    node[0] = (int)(number / size[2] / size[1]);
    node[1] = (int)(number / size[2] % size[1]);
    node[2] = (int)(number % size[2]);
}

static ws_model_reader reader_at(const ws_plan *plan, const ws_model *model, const int *node) {
    ws_model_reader reader = {plan, model, {0}};
    for (int axis = 0; axis < WS_AXES; axis++)
        reader.cell[axis] = node[axis] + plan->program->extents[axis].grid_start;
    return reader;
}

WS_VECTORISED static void take_stock(const ws_formula *formula, double *registers, int checks, int64_t at,
                                     int count, part *p) {
    const double *score = ws_formula_result(formula, registers, SCORE),
                 *slowest = ws_formula_result(formula, registers, SLOWEST);
    double least = p->slowest;
    for (int k = 0; k < count; k++) {
        if (score[k] > p->score) p->score = score[k], p->stiffest = at + k;
        if (slowest[k] < least) least = slowest[k], p->slowest_node = at + k;
    }
    p->slowest = least;
    for (int c = 0; c < checks; c++) {
        const double *holds = ws_formula_result(formula, registers, FIRST_CHECK + c);
        double failures = 0;
#pragma omp simd reduction(+ : failures)
        for (int k = 0; k < count; k++) failures += holds[k] == 0 ? 1.0 : 0.0;
        for (int k = 0; failures > 0 && p->first_bad[c] < 0; k++)
            if (holds[k] == 0) p->first_bad[c] = at + k;
    }
}

static bool survey_part(const ws_plan *plan, const ws_model *model, int64_t first, int64_t end, int checks,
                        part *p) {
    const ws_formula *formula = &plan->formulas.survey;
    double *registers = malloc((size_t)formula->register_count * WS_SPAN * sizeof *registers);
    for (int64_t at = first; registers && at < end;) {
        int node[WS_AXES];
        node_numbered(plan, at, node);
        int count = ws_min(WS_SPAN, plan->program->scheme.grid.size[2] - node[2]);
        if (count > end - at) count = (int)(end - at);
        ws_model_reader reader = reader_at(plan, model, node);
        ws_run_formula(formula, registers, count, ws_read_model, &reader);
        take_stock(formula, registers, checks, at, count, p);
        at += count;
    }
    bool ok = registers != NULL;
    free(registers);
    return ok;
}

const char *ws_describe_node(ws_plan *plan, const int *node) {
    const ws_slab *slab = plan->problem->slab;
    const ws_grid *grid = &(slab ? slab->whole : plan)->program->scheme.grid;
    const char *indices = "", *metres = "";
    for (int axis = 0; axis < WS_AXES; axis++) {
        char letter = ws_axis_letter(plan->program->equations->dimensions, axis);
        if (letter == '-') continue;
        int index = slab && axis == slab->axis
                        ? (node[axis] + slab->first_node + grid->size[axis]) % grid->size[axis]
                        : node[axis];
        indices = ws_arena_format(&plan->arena, "%s%s%d", indices, *indices ? ", " : "", index);
        metres = ws_arena_format(&plan->arena, "%s%s%c = %g", metres, *metres ? ", " : "", letter,
                                 grid->origin[axis] + index * grid->spacing[axis]);
    }
    return ws_arena_format(&plan->arena, "cell (%s), at %s", indices, metres);
}

static bool report_check(ws_plan *plan, const ws_model *model, int check, int64_t number, ws_error *error) {
    const ws_equations *equations = plan->program->equations;
    ws_graph *graph = &plan->program->graph;
    const ws_condition *condition =
        check < equations->material_count ? NULL : &equations->conditions[check - equations->material_count];
    const char *values = "";
    bool varies = false;
    for (int m = 0; m < equations->material_count; m++) {
        if (condition ? !ws_depends_on(graph, condition->holds, ws_leaf(graph, WS_MATERIAL, m)) : m != check)
            continue;
        varies |= plan->usage.varies[m];
        values = ws_arena_format(
            &plan->arena, "%s%s%s = %g", values, *values ? ", " : "", equations->materials[m].name,
            plan->usage.varies[m] ? ws_array_get(&model->values[m], (size_t)number) : plan->parameters[m]);
    }
    int node[WS_AXES];
    node_numbered(plan, number, node);
    if (varies) values = ws_arena_format(&plan->arena, "%s in %s", values, ws_describe_node(plan, node));
    if (!condition)
        return ws_refuse(error, plan->problem->model[check].place,
                         "%s; every value of the model must be a finite number", values);
    if (!condition->only_warns)
        return ws_refuse(error, condition->place, "%s: %s", values, condition->complaint);
    ws_warn(plan, condition->place, "%s: %s", values, condition->complaint);
    return true;
}

bool ws_terms_at(const ws_plan *plan, const ws_model *model, const int *node, double *coefficients) {
    const ws_formula *formula = &plan->formulas.terms;
    double *registers = malloc((size_t)formula->register_count * WS_SPAN * sizeof *registers);
    if (!registers) return false;
    ws_model_reader reader = reader_at(plan, model, node);
    ws_run_formula(formula, registers, 1, ws_read_model, &reader);
    for (int t = 0; t < plan->symbol.term_count; t++)
        coefficients[t] = *ws_formula_result(formula, registers, t);
    free(registers);
    return true;
}

/* The score only ranks nodes, so the best few get their exact spectrum. */
static bool find_limits(const ws_plan *plan, const ws_model *model, part *parts, ws_model_facts *facts) {
    double *coefficients = malloc((size_t)plan->symbol.term_count * sizeof *coefficients), slowest = INFINITY,
           highest = 0;
    bool ok = coefficients != NULL;
    for (int k = 0; k < PARTS; k++) {
        if (parts[k].slowest < slowest) node_numbered(plan, parts[k].slowest_node, facts->slowest);
        slowest = fmin(slowest, parts[k].slowest);
    }
    for (int tried = 0; ok && tried < CANDIDATES; tried++) {
        part best = {.score = -INFINITY};
        for (int k = 0; k < PARTS; k++)
            if (parts[k].score > best.score) best = parts[k];
        if (best.score == -INFINITY) break;
        for (int k = 0; k < PARTS; k++)
            if (parts[k].score == best.score) parts[k].score = -INFINITY;
        int node[WS_AXES];
        node_numbered(plan, best.stiffest, node);
        size_t bytes = (size_t)plan->symbol.term_count * sizeof *coefficients;
        memset(coefficients, 0, bytes);
        ok = (!ws_owns_node(model, node) || ws_terms_at(plan, model, node, coefficients)) &&
             ws_pool_findings(model, coefficients, bytes);
        if (!ok) break;
        double frequency = ws_highest_frequency(&plan->symbol, coefficients);
        if (frequency > highest) memcpy(facts->stiffest, node, sizeof node);
        highest = fmax(highest, frequency);
        facts->fastest_speed = fmax(facts->fastest_speed, ws_fastest_speed(&plan->symbol, coefficients));
    }
    free(coefficients);
    facts->stable_dt = highest > 0 && isfinite(highest) ? 2 / highest : 0;
    facts->slowest_speed = isfinite(slowest) ? sqrt(slowest) : 0;
    if (ok && facts->stable_dt > 0 && plan->formulas.patch.fields)
        ok = ws_limit_step_at_contrasts(plan, model, facts);
    return ok;
}

/* Merges the ranks' parts in the order of their nodes, which finds what one pass would. */
static bool pool_parts(const ws_model *model, part *parts, int checks) {
    const ws_share *share = model->share;
    size_t ranks = (size_t)share->ranks, marks = PARTS * (size_t)checks;
    part(*all)[PARTS] = calloc(ranks, sizeof *all);
    int64_t *bad = calloc(ranks * marks + 1, sizeof *bad), *own_bad = parts[0].first_bad;
    bool ok = all && bad;
    if (ok) memcpy(all[share->rank], parts, sizeof *all);
    if (ok) memcpy(bad + (size_t)share->rank * marks, own_bad, marks * sizeof *bad);
    ok = ok && ws_pool_findings(model, all, ranks * sizeof *all) &&
         ws_pool_findings(model, bad, ranks * marks * sizeof *bad);
    for (size_t rank = ranks; ok && rank--;) {
        for (part *p = parts, *other = all[rank]; p < parts + PARTS; p++, other++) {
            if (other->score >= p->score) p->score = other->score, p->stiffest = other->stiffest;
            if (other->slowest <= p->slowest)
                p->slowest = other->slowest, p->slowest_node = other->slowest_node;
        }
        for (size_t k = 0; k < marks; k++)
            if (bad[rank * marks + k] >= 0) own_bad[k] = bad[rank * marks + k];
    }
    free(all);
    free(bad);
    return ok;
}

bool ws_survey_model(ws_plan *plan, const ws_model *model, ws_model_facts *facts, ws_error *error) {
    const ws_equations *equations = plan->program->equations;
    const int *size = plan->program->scheme.grid.size;
    int checks = equations->material_count + equations->condition_count;
    int64_t nodes = 1, *first_bad = malloc(PARTS * (size_t)(checks + 1) * sizeof *first_bad);
    if (!first_bad) return ws_out_of_memory(error);
    memset(first_bad, 0xff, PARTS * (size_t)(checks + 1) * sizeof *first_bad);
    for (int m = 0; m < equations->material_count; m++)
        if (plan->usage.varies[m]) nodes = (int64_t)size[0] * size[1] * size[2];
    const ws_share *share = model->share;
    int64_t plane = share && share->axis != WS_FAST ? (int64_t)size[1] * size[2] : 1;
    int64_t own_first = share ? share->first * plane : 0, own_end = share ? share->end * plane : nodes;
    part parts[PARTS];
    bool ok = true;
#pragma omp parallel for schedule(dynamic) reduction(&& : ok) num_threads(nodes > WS_FEW_CELLS ? plan->report.threads : 1)
    for (int k = 0; k < PARTS; k++) {
        parts[k] = (part){-INFINITY, INFINITY, 0, 0, first_bad + k * checks};
        int64_t first = nodes * k / PARTS, end = nodes * (k + 1) / PARTS;
        ok = survey_part(plan, model, first > own_first ? first : own_first, end < own_end ? end : own_end,
                         checks, &parts[k]) &&
             ok;
    }
    ok = ok && (!share || pool_parts(model, parts, checks));
    if (!ok) (void)ws_out_of_memory(error);
    for (int c = 0; ok && c < checks; c++) {
        int k = 0;
        while (k < PARTS && parts[k].first_bad[c] < 0) k++;
        if (k < PARTS && parts[k].first_bad[c] >= own_first && parts[k].first_bad[c] < own_end)
            ok = report_check(plan, model, c, parts[k].first_bad[c], error);
    }
    free(first_bad);
    *facts = (ws_model_facts){0};
    return ok && (!plan->has_symbol ||
                  (find_limits(plan, model, parts, facts) && ws_survey_guides(plan, model, facts)) ||
                  ws_out_of_memory(error));
}

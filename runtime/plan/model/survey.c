/* Fetches the materials, checks them, and finds what they imply for the step. */
#include "codegen/ir/algebra.h"
#include "runtime/plan/internal.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool ws_fetch_material(const ws_plan *plan, int material, ws_array *values, ws_error *error) {
    const ws_problem *problem = plan->problem;
    const ws_input *input = &problem->model[material];
    const int *size = problem->scheme.grid.size;
    return input->fetch(input->context, values, error) &&
           (ws_array_count(values) == (size_t)size[0] * (size_t)size[1] * (size_t)size[2] ||
            ws_input_error(error, input->place, "%s does not have one value for each node of the grid",
                           problem->equations->materials[material].name));
}

bool ws_fetch_model(ws_plan *plan, ws_model *model, ws_error *error) {
    memset(model, 0, sizeof *model);
    for (int m = 0; m < plan->problem->equations->material_count; m++) {
        plan->parameters[m] = plan->problem->model[m].constant;
        if (plan->usage.varies[m] && !ws_fetch_material(plan, m, &model->values[m], error)) return false;
    }
    return true;
}

void ws_release_model(ws_model *model) {
    for (int m = 0; m < WS_MAX_MATERIALS; m++) ws_array_free(&model->values[m]);
}

bool ws_model_varies(const ws_plan *plan) {
    return memchr(plan->usage.varies, true, sizeof plan->usage.varies);
}

int ws_node_of(const ws_plan *plan, int axis, int cell) {
    const ws_extent *extent = &plan->program->extents[axis];
    int node = cell - extent->grid_start, nodes = plan->program->scheme.grid.size[axis];
    return extent->period ? (node % nodes + nodes) % nodes : ws_min(ws_max(node, 0), nodes - 1);
}

/* Cells of a row that lie past one end of the grid. */
static inline void read_beyond(const ws_plan *plan, const ws_array *array, size_t row, int cell, int count,
                               double *values) {
    if (plan->program->extents[WS_FAST].period)
        for (int k = 0; k < count; k++)
            values[k] = ws_array_get(array, row + (size_t)ws_node_of(plan, WS_FAST, cell + k));
    else if (count)
        ws_fill_span(values, count, ws_array_get(array, row + (size_t)ws_node_of(plan, WS_FAST, cell)));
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
    read_beyond(plan, array, row, cell, begin, values);
    if (array->type == WS_FLOAT64 && begin < end)
        memcpy(values + begin, (const double *)array->data + row + (first + begin),
               (size_t)(end - begin) * sizeof *values);
    if (array->type == WS_FLOAT32) {
        const float *from = (const float *)array->data + row;
#pragma omp simd
        for (int k = begin; k < end; k++) values[k] = from[first + k];
    }
    read_beyond(plan, array, row, cell + end, count - end, values + end);
}

int64_t ws_sample_key(const ws_plan *plan, const ws_node *leaf, const int *cell) {
    int64_t node = 0;
    for (int axis = 0; axis < WS_AXES; axis++)
        node = node * plan->job.grid_size[axis] + ws_node_of(plan, axis, cell[axis] + leaf->offset[axis]);
    return node * WS_MAX_MATERIALS + leaf->index;
}

int ws_compare_keys(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static void read_samples(const ws_model_reader *reader, const ws_node *leaf, int count, double *values) {
    const ws_samples *samples = reader->model->samples;
    for (int k = 0; k < count; k++) {
        int64_t key =
            ws_sample_key(reader->plan, leaf, (int[]){reader->cell[0], reader->cell[1], reader->cell[2] + k});
        const int64_t *found = bsearch(&key, samples->keys, samples->count, sizeof key, ws_compare_keys);
        values[k] = found ? samples->values[found - samples->keys] : NAN;
    }
}

void ws_read_model(void *context, const ws_node *leaf, int count, double *values) {
    const ws_model_reader *reader = context;
    const ws_plan *plan = reader->plan;
    if (leaf->op == WS_MATERIAL) {
        (reader->model->samples ? read_samples : read_material)(reader, leaf, count, values);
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
    const double *score = ws_formula_result(formula, registers, WS_SURVEY_SCORE),
                 *slowest = ws_formula_result(formula, registers, WS_SURVEY_SLOWEST);
    double least = p->slowest;
    for (int k = 0; k < count; k++) {
        if (score[k] > p->score) p->score = score[k], p->stiffest = at + k;
        if (slowest[k] < least) least = slowest[k], p->slowest_node = at + k;
    }
    p->slowest = least;
    for (int c = 0; c < checks; c++) {
        const double *holds = ws_formula_result(formula, registers, WS_SURVEY_FIRST_CHECK + c);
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
    double *registers = ws_new_registers(formula);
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

ws_node_text ws_describe_node(const ws_plan *plan, const int *node) {
    const ws_slab *slab = plan->problem->slab;
    const ws_grid *grid = &(slab ? slab->whole : plan)->program->scheme.grid;
    ws_text indices = {0}, metres = {0};
    for (int axis = 0; axis < WS_AXES; axis++) {
        char letter = ws_axis_letter(plan->program->equations->dimensions, axis);
        if (letter == '-') continue;
        int index = slab && axis == slab->axis
                        ? (node[axis] + slab->first_node + grid->size[axis]) % grid->size[axis]
                        : node[axis];
        ws_text_format(&indices, "%s%d", indices.length ? ", " : "", index);
        ws_text_format(&metres, "%s%c = %g", metres.length ? ", " : "", letter,
                       grid->origin[axis] + index * grid->spacing[axis]);
    }
    ws_node_text result;
    snprintf(result.text, sizeof result.text, "cell (%s), at %s", ws_text_string(&indices),
             ws_text_string(&metres));
    ws_text_free(&indices);
    ws_text_free(&metres);
    return result;
}

static bool report_check(ws_plan *plan, const ws_model *model, int check, int64_t number, ws_error *error) {
    const ws_equations *equations = plan->program->equations;
    ws_graph *graph = &plan->program->graph;
    const ws_condition *condition =
        check < equations->material_count ? NULL : &equations->conditions[check - equations->material_count];
    ws_text values = {0};
    bool varies = false;
    for (int m = 0; m < equations->material_count; m++) {
        if (condition ? !ws_depends_on(graph, condition->holds, ws_leaf(graph, WS_MATERIAL, m)) : m != check)
            continue;
        varies |= plan->usage.varies[m];
        ws_text_format(&values, "%s%s = %g", values.length ? ", " : "", equations->materials[m].name,
                       plan->usage.varies[m] ? ws_array_get(&model->values[m], (size_t)number)
                                             : plan->parameters[m]);
    }
    int node[WS_AXES];
    node_numbered(plan, number, node);
    if (varies) ws_text_format(&values, " in %s", ws_describe_node(plan, node).text);
    const char *text = ws_text_string(&values);
    if (!condition)
        (void)ws_input_error(error, plan->problem->model[check].place,
                             "%s; every value of the model must be a finite number", text);
    else if (condition->only_warns)
        ws_warn(plan, condition->place, "%s: %s", text, condition->complaint);
    else
        (void)ws_input_error(error, condition->place, "%s: %s", text, condition->complaint);
    ws_text_free(&values);
    return condition && condition->only_warns;
}

bool ws_terms_at(const ws_plan *plan, const ws_model *model, const int *node, double *coefficients) {
    const ws_formula *formula = &plan->formulas.terms;
    double *registers = ws_new_registers(formula);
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
    if (ok && facts->stable_dt > 0 && plan->formulas.patch.fields && ws_model_varies(plan))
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

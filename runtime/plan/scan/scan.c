/* Checks a model's nodes, and finds what they imply for the step. */
#include "runtime/plan/scan/scan.h"

#include "codegen/analysis/growth.h"
#include "codegen/analysis/runge_kutta.h"
#include "codegen/ir/algebra.h"

#include <math.h>
#include <string.h>

/* The model is scanned in a fixed number of parts, so that the threads change nothing. */
enum { PARTS = 32, CANDIDATES = 4 };
/* Nodes are ranked by their waves, by their own oscillation, by the waves that a closure raises, and by the
 * terms within groups. */
enum { OF_ALL, OSCILLATING, NEAR_FACES, WITHIN_GROUPS, RANKINGS };

typedef struct {
    double score;
    int64_t node; /* numbered as in the model's arrays */
} candidate;

typedef struct {
    candidate stiffest[RANKINGS];
    double slowest;
    int64_t slowest_node;
    int64_t *first_bad; /* for each check, or -1 */
} part;

WS_VECTORISED static void add_span(const ws_formula *formula, double *registers, int checks, int64_t at,
                                   int count, part *p) {
    const double *score = ws_formula_result(formula, registers, WS_SCAN_SCORE),
                 *slowest = ws_formula_result(formula, registers, WS_SCAN_SLOWEST);
    double least = p->slowest;
    for (int k = 0; k < count; k++) {
        if (score[k] > p->stiffest->score) *p->stiffest = (candidate){score[k], at + k};
        if (slowest[k] < least) least = slowest[k], p->slowest_node = at + k;
    }
    p->slowest = least;
    for (int c = 0; c < checks; c++) {
        const double *holds = ws_formula_result(formula, registers, WS_SCAN_FIRST_CHECK + c);
        double failures = 0;
#pragma omp simd reduction(+ : failures)
        for (int k = 0; k < count; k++) failures += holds[k] == 0 ? 1.0 : 0.0;
        for (int k = 0; failures > 0 && p->first_bad[c] < 0; k++)
            if (holds[k] == 0) p->first_bad[c] = at + k;
    }
}

static bool is_near_face(const ws_program *program, int row) {
    const ws_scheme *scheme = &program->scheme;
    int depth = ws_corner_rows(scheme->order) + scheme->order + 4;
    return (scheme->sides[WS_FAST][WS_LOW].kind == WS_SIDE_FREE && row < depth) ||
           (scheme->seafloor && abs(row - scheme->seafloor) <= depth) ||
           (scheme->sides[WS_FAST][WS_HIGH].kind == WS_SIDE_FREE &&
            row >= scheme->grid.size[WS_FAST] - depth);
}

static bool scan_part(const ws_scan *scan, int64_t first, int64_t end, int checks, part *p) {
    const ws_formula *formula = &scan->compilation->formulas->scan;
    double *registers = ws_new_registers(formula);
    for (int64_t at = first; registers && at < end;) {
        int node[WS_AXES];
        ws_node_numbered(scan->compilation, at, node);
        int count = ws_min(WS_SPAN, scan->compilation->program->scheme.grid.size[2] - node[2]);
        if (count > end - at) count = (int)(end - at);
        ws_material_reader reader = ws_reader_at_node(scan, node);
        ws_run_formula(formula, registers, count, ws_read_materials, &reader);
        add_span(formula, registers, checks, at, count, p);
        const double *score = ws_formula_result(formula, registers, WS_SCAN_SCORE);
        for (int k = 0; scan->compilation->program->frequency_gain > 1 && k < count; k++)
            if (score[k] > p->stiffest[NEAR_FACES].score &&
                is_near_face(scan->compilation->program, node[2] + k))
                p->stiffest[NEAR_FACES] = (candidate){score[k], at + k};
        score = ws_formula_result(formula, registers, WS_SCAN_WITHIN_GROUPS);
        for (int k = 0; scan->compilation->system && k < count; k++)
            if (score[k] > p->stiffest[WITHIN_GROUPS].score)
                p->stiffest[WITHIN_GROUPS] = (candidate){score[k], at + k};
        score = ws_formula_result(formula, registers, WS_SCAN_OSCILLATION);
        for (int k = 0; scan->compilation->formulas->may_oscillate && k < count; k++)
            if (score[k] > p->stiffest[OSCILLATING].score)
                p->stiffest[OSCILLATING] = (candidate){score[k], at + k};
        at += count;
    }
    bool ok = registers != NULL;
    free(registers);
    return ok;
}

static bool report_check(const ws_scan *scan, int check, int64_t number, ws_error *error) {
    const ws_equations *equations = scan->compilation->program->equations;
    ws_graph *graph = &scan->compilation->program->graph;
    const ws_condition *condition =
        check < equations->material_count ? NULL : &equations->conditions[check - equations->material_count];
    ws_text values = {0};
    bool varies = false;
    for (int m = 0; m < equations->material_count; m++) {
        if (condition ? !ws_depends_on(graph, condition->holds, ws_leaf(graph, WS_MATERIAL, m)) : m != check)
            continue;
        varies |= scan->materials->values[m].data != NULL;
        ws_text_format(&values, "%s%s = %g", values.length ? ", " : "", equations->materials[m].name,
                       scan->materials->values[m].data
                           ? ws_array_get(&scan->materials->values[m], (size_t)number)
                           : scan->materials->numbers[m]);
    }
    int node[WS_AXES];
    ws_node_numbered(scan->compilation, number, node);
    if (varies) ws_text_format(&values, " in %s", ws_describe_node(scan->compilation, node).text);
    const char *text = ws_text_string(&values);
    if (!condition)
        (void)ws_input_error(error, scan->compilation->problem->model[check].place,
                             "%s; every value of the model must be a finite number", text);
    else if (condition->only_warns)
        ws_warn(scan->observer, condition->place, "%s: %s", text, condition->complaint);
    else
        (void)ws_input_error(error, condition->place, "%s: %s", text, condition->complaint);
    ws_text_free(&values);
    return condition && condition->only_warns;
}

bool ws_terms_at(const ws_scan *scan, const ws_symbol *symbol, const int *node, double *coefficients) {
    const ws_model_formulas *formulas = scan->compilation->formulas;
    const ws_formula *formula = symbol->is_whole ? &formulas->system_terms : &formulas->terms;
    double *registers = ws_new_registers(formula);
    if (!registers) return false;
    ws_material_reader reader = ws_reader_at_node(scan, node);
    ws_run_formula(formula, registers, 1, ws_read_materials, &reader);
    for (int t = 0; t < symbol->term_count; t++) coefficients[t] = *ws_formula_result(formula, registers, t);
    free(registers);
    return true;
}

double *ws_shared_terms_at(const ws_scan *scan, const ws_symbol *symbol, const int *node) {
    double *terms = calloc((size_t)symbol->term_count, sizeof *terms);
    if (terms && (!ws_owns_node(scan, node) || ws_terms_at(scan, symbol, node, terms)) &&
        ws_share_findings(scan, terms, (size_t)symbol->term_count * sizeof *terms))
        return terms;
    free(terms);
    return NULL;
}

/* Takes the best node out of a ranking, with its equals. False if none is left. */
static bool take_best(const ws_scan *scan, part *parts, int ranking, int *node) {
    candidate best = {.score = -INFINITY};
    for (int k = 0; k < PARTS; k++)
        if (parts[k].stiffest[ranking].score > best.score) best = parts[k].stiffest[ranking];
    for (int k = 0; k < PARTS; k++)
        if (parts[k].stiffest[ranking].score == best.score) parts[k].stiffest[ranking].score = -INFINITY;
    ws_node_numbered(scan->compilation, best.node, node);
    return best.score > -INFINITY;
}

/* The score only ranks nodes, so the best few get their exact spectrum. Gives the highest frequency, 0 if
 * there is none, or NaN on a fault. */
static double find_highest(const ws_scan *scan, part *parts, int ranking, ws_limits *limits) {
    const ws_symbol *symbol = scan->compilation->symbol;
    double highest = 0;
    for (int tried = 0, node[WS_AXES]; tried < CANDIDATES && take_best(scan, parts, ranking, node); tried++) {
        double *coefficients = ws_shared_terms_at(scan, symbol, node);
        if (!coefficients) return NAN;
        double frequency = ws_highest_frequency(symbol, coefficients);
        if (frequency > highest) memcpy(limits->stiffest, node, sizeof node);
        highest = fmax(highest, frequency);
        limits->fastest_speed = fmax(limits->fastest_speed, ws_fastest_speed(symbol, coefficients));
        free(coefficients);
    }
    return isfinite(highest) ? highest : 0;
}

static bool find_limits(const ws_scan *scan, part *parts, ws_limits *limits) {
    double slowest = INFINITY, highest = find_highest(scan, parts, OF_ALL, limits),
           gain = scan->compilation->program->frequency_gain;
    for (int k = 0; k < PARTS; k++) {
        if (parts[k].slowest < slowest)
            ws_node_numbered(scan->compilation, parts[k].slowest_node, limits->slowest);
        slowest = fmin(slowest, parts[k].slowest);
    }
    limits->stable_dt = highest > 0 ? 2 / highest : 0;
    limits->highest_frequency = highest;
    limits->has_higher_derivatives = ws_has_higher_derivatives(scan->compilation->symbol);
    limits->slowest_speed = isfinite(slowest) ? sqrt(slowest) : 0;
    if (!(highest > 0)) return highest == 0;
    if (scan->compilation->formulas->patch.fields && ws_model_varies(scan->compilation) &&
        !ws_limit_step_at_contrasts(scan, limits))
        return false;
    if (gain == 1 || !ws_model_varies(scan->compilation)) return limits->stable_dt /= gain, true;
    /* Only the media near a closure ring faster for it, unless a contact there adds to that. */
    ws_limits near = *limits;
    const ws_contacts *contacts = &limits->contacts;
    for (int row = contacts->first_row; row < contacts->end_row; row++)
        if (is_near_face(scan->compilation->program, row)) return limits->stable_dt /= gain, true;
    highest = gain * find_highest(scan, parts, NEAR_FACES, &near);
    if (highest * limits->stable_dt > 2) {
        *limits = near;
        limits->stable_dt = 2 / highest;
    }
    return !isnan(highest);
}

/* Merges the ranks' parts in the order of their nodes, which finds what one pass would. */
static bool merge_parts(const ws_scan *scan, part *parts, int checks) {
    const ws_scan_share *share = scan->share;
    size_t ranks = (size_t)share->ranks, marks = PARTS * (size_t)checks;
    part(*all)[PARTS] = calloc(ranks, sizeof *all);
    int64_t *bad = calloc(ranks * marks + 1, sizeof *bad), *own_bad = parts[0].first_bad;
    bool ok = all && bad;
    if (ok) memcpy(all[share->rank], parts, sizeof *all);
    if (ok) memcpy(bad + (size_t)share->rank * marks, own_bad, marks * sizeof *bad);
    ok = ok && ws_share_findings(scan, all, ranks * sizeof *all) &&
         ws_share_findings(scan, bad, ranks * marks * sizeof *bad);
    for (size_t rank = ranks; ok && rank--;) {
        for (part *p = parts, *other = all[rank]; p < parts + PARTS; p++, other++) {
            for (int k = 0; k < RANKINGS; k++)
                if (other->stiffest[k].score >= p->stiffest[k].score) p->stiffest[k] = other->stiffest[k];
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

static bool check_well_posed(const ws_scan *scan, const int *node, ws_error *error) {
    const ws_compilation *c = scan->compilation;
    bool is_split = c->program->coupling.fits_leapfrog && c->symbol;
    const ws_symbol *symbol = is_split ? c->symbol : c->system;
    if (!symbol) return true;
    double *terms = ws_shared_terms_at(scan, symbol, node), direction[WS_AXES] = {0};
    bool ok = terms != NULL;
    const ws_time *time = &c->problem->time;
    double rate =
        ok ? (is_split ? ws_find_ill_posed_growth : ws_find_ill_posed_system)(symbol, terms, direction) : 0;
    /* A run with a given step may be too short for it to show. */
    bool is_ill_posed = rate > 0 && (!(time->dt > 0) ||
                                     rate * (time->by_steps ? time->steps * time->dt : time->duration) > 5);
    free(terms);
    if (!is_ill_posed) return ok || ws_out_of_memory(error);
    ws_text axes = {0};
    for (int axis = 0; axis < WS_AXES; axis++)
        if (fabs(direction[axis]) > 0.1)
            ws_text_format(&axes, "%s%c", axes.length ? " and " : "",
                           ws_axis_letter(c->descriptor.dimensions, axis));
    bool varies = ws_model_varies(c);
    (void)ws_input_error(error, c->program->equations->statements[0].place,
                         "the equations are ill-posed%s%s: waves along %s grow in place of travelling, "
                         "whatever the step. Look for a wrong sign in a "
                         "term with a derivative along %s, or a material that makes a stiffness negative",
                         varies ? " in " : "", varies ? ws_describe_node(c, node).text : "",
                         ws_text_string(&axes), ws_text_string(&axes));
    ws_text_free(&axes);
    return false;
}

bool ws_scan_at_step(const ws_scan *scan, bool reports, ws_limits *limits, ws_error *error) {
    const ws_equations *equations = scan->compilation->program->equations;
    const int *size = scan->compilation->program->scheme.grid.size;
    int checks = equations->material_count + equations->condition_count;
    int64_t nodes = 1, *first_bad = malloc(PARTS * (size_t)(checks + 1) * sizeof *first_bad);
    if (!first_bad) return ws_out_of_memory(error);
    memset(first_bad, 0xff, PARTS * (size_t)(checks + 1) * sizeof *first_bad);
    for (int m = 0; m < equations->material_count; m++)
        if (scan->materials->values[m].data) nodes = (int64_t)size[0] * size[1] * size[2];
    if (scan->compilation->reads_coordinates) nodes = (int64_t)size[0] * size[1] * size[2];
    const ws_scan_share *share = scan->share;
    int64_t plane = share && share->axis != WS_FAST ? (int64_t)size[1] * size[2] : 1;
    int64_t own_first = share ? share->first * plane : 0, own_end = share ? share->end * plane : nodes;
    part parts[PARTS];
    bool ok = true;
#pragma omp parallel for schedule(dynamic) reduction(&& : ok) num_threads(nodes > WS_FEW_CELLS ? scan->threads : 1)
    for (int k = 0; k < PARTS; k++) {
        parts[k] = (part){{{.score = -INFINITY}, {.score = 0}, {.score = -INFINITY}, {.score = -INFINITY}},
                          INFINITY,
                          0,
                          first_bad + k * checks};
        int64_t first = nodes * k / PARTS, end = nodes * (k + 1) / PARTS;
        ok = scan_part(scan, first > own_first ? first : own_first, end < own_end ? end : own_end, checks,
                       &parts[k]) &&
             ok;
    }
    ok = ok && (!share || merge_parts(scan, parts, checks));
    if (!ok) (void)ws_out_of_memory(error);
    for (int c = 0; ok && reports && c < checks; c++) {
        int k = 0;
        while (k < PARTS && parts[k].first_bad[c] < 0) k++;
        if (k < PARTS && parts[k].first_bad[c] >= own_first && parts[k].first_bad[c] < own_end)
            ok = report_check(scan, c, parts[k].first_bad[c], error);
    }
    free(first_bad);
    *limits = (ws_limits){0};
    if (!ok || (reports && scan->compilation->symbol && !ws_check_seafloor(scan, error))) return false;
    for (int k = 0; k < PARTS; k++)
        limits->oscillation = fmax(limits->oscillation, sqrt(parts[k].stiffest[OSCILLATING].score));
    take_best(scan, parts, OSCILLATING, limits->oscillating);
    int node[WS_AXES];
    if (scan->compilation->symbol) ok = find_limits(scan, parts, limits) && ws_scan_faces(scan, limits);
    if (ok && scan->compilation->system && take_best(scan, parts, WITHIN_GROUPS, node))
        ok = ws_limit_system(scan, node, limits);
    if (!ok) return ws_out_of_memory(error);
    return !reports || (check_well_posed(scan, limits->stiffest, error) &&
                        check_well_posed(scan, limits->slowest, error));
}

bool ws_check_stable(const ws_compilation *c, const ws_limits *limits, double dt, ws_error *error) {
    if (!(limits->stable_dt > 0) || dt <= limits->stable_dt * (1 + 1e-7)) return true;
    bool varies = ws_model_varies(c);
    ws_error_set(error, WS_BAD_INPUT, c->problem->time.place,
                 "dt = %g s is unstable: at order %d the limit for this model is %.5g s%s%s. Use a "
                 "smaller step%s",
                 dt, c->program->scheme.order, limits->stable_dt, varies ? ", set by " : "",
                 varies ? ws_describe_node(c, limits->stiffest).text : "",
                 c->symbol && ws_symbol_reads_dt(c->symbol) ? "" : ", or leave dt out to have one chosen");
    error->needs_shorter_step = true;
    return false;
}

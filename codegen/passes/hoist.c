/* Moves all that depends on materials alone out of the stages. Each value is collected into a sum of
 * coefficient * atom; coefficients that differ by a common factor share an array, into which the step, the
 * spacing and the leading weight are folded. Where the equations' own brackets need far fewer arrays than
 * that, those stay. */
#include "codegen/passes/builder.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* number * dt^power * uniform * varying */
typedef struct {
    double number;
    int power;
    ws_expr uniform, varying;
} factor;

typedef struct {
    factor coefficient;
    ws_expr atom; /* WS_ONE for the part that reads no array */
} term;

typedef struct {
    const term *terms;
    int count;
} sum;

typedef struct {
    factor folded; /* what the array holds */
    int variable;  /* -1 until the second pass */
    bool gives_sign;
} array;

typedef struct {
    ws_builder *builder;
    ws_graph *graph;
    ws_arena arena;
    /* The first pass only finds which uniform factor, if any, all uses of an array have in common. */
    bool is_first_pass;
    bool keeps_brackets; /* around sums that a varying factor multiplies */
    ws_memo sum_of, array_of, hoisted;
    sum *sums;
    int sum_count, array_count;
    array arrays[WS_MAX_VARIABLES];
} hoister;

static const factor unit = {1, 0, WS_ONE, WS_ONE};

static factor times(ws_graph *g, factor a, factor b) {
    return (factor){a.number * b.number, a.power + b.power, ws_mul(g, a.uniform, b.uniform),
                    ws_mul(g, a.varying, b.varying)};
}

static factor over(ws_graph *g, factor a, factor b) {
    return (factor){a.number / b.number, a.power - b.power,
                    a.uniform == b.uniform ? WS_ONE : ws_div(g, a.uniform, b.uniform),
                    ws_div(g, a.varying, b.varying)};
}

/* Splits the top few products only, which also bounds the work on shared powers. */
static factor factor_of(ws_graph *g, ws_expr e, int depth) {
    ws_node node = g->nodes[e];
    if (node.op == WS_CONSTANT) return (factor){node.value, 0, WS_ONE, WS_ONE};
    if (node.op == WS_DT) return (factor){1, 1, WS_ONE, WS_ONE};
    if (depth < 6 && (node.op == WS_NEG || node.op == WS_MUL || node.op == WS_DIV)) {
        factor a = factor_of(g, node.operand[0], depth + 1);
        if (node.op == WS_NEG) return (factor){-a.number, a.power, a.uniform, a.varying};
        return (node.op == WS_MUL ? times : over)(g, a, factor_of(g, node.operand[1], depth + 1));
    }
    return ws_contains(g, e, WS_BIT(WS_MATERIAL)) ? (factor){1, 0, WS_ONE, e} : (factor){1, 0, e, WS_ONE};
}

/* Ratios that are whole but for rounding become so, or equal coefficients would look different. */
static double tidy(double number) {
    return fabs(number - round(number)) < 1e-15 * fabs(number) ? round(number) : number;
}

static ws_expr expression_of(ws_graph *g, factor f) {
    ws_expr step = ws_binary(g, WS_POW, ws_leaf(g, WS_DT, 0), ws_constant(g, f.power));
    return ws_mul(g, ws_mul(g, ws_mul(g, ws_constant(g, tidy(f.number)), step), f.uniform), f.varying);
}

static factor plus(ws_graph *g, factor a, factor b) {
    if (a.power == b.power && a.uniform == b.uniform && a.varying == b.varying)
        return (factor){a.number + b.number, a.power, a.uniform, a.varying};
    if (a.number == 0) return b;
    factor common = {a.number, a.power, a.uniform == b.uniform ? a.uniform : WS_ONE,
                     a.varying == b.varying ? a.varying : WS_ONE};
    if (a.varying == b.varying) a.varying = b.varying = WS_ONE;
    factor scale = {common.number, common.power, common.uniform, WS_ONE};
    ws_expr rest = ws_add(g, expression_of(g, over(g, a, scale)), expression_of(g, over(g, b, scale)));
    return times(g, common, factor_of(g, rest, 6));
}

static factor choose(ws_graph *g, ws_expr condition, factor yes, factor no) {
    factor common = yes.number != 0 ? (factor){yes.number, yes.power, WS_ONE, WS_ONE}
                                    : (factor){no.number, no.power, WS_ONE, WS_ONE};
    if (common.number == 0) return common;
    ws_expr rest =
        ws_where(g, condition, expression_of(g, over(g, yes, common)), expression_of(g, over(g, no, common)));
    return times(g, common, factor_of(g, rest, 6));
}

static sum single(hoister *h, factor coefficient, ws_expr atom) {
    term *only = WS_NEW(&h->arena, term, 1);
    if (only) *only = (term){coefficient, atom};
    return (sum){only, only != NULL};
}

static sum scaled(hoister *h, sum a, factor by, bool divide) {
    term *terms = WS_NEW(&h->arena, term, a.count);
    for (int k = 0; terms && k < a.count; k++)
        terms[k] = (term){(divide ? over : times)(h->graph, a.terms[k].coefficient, by), a.terms[k].atom};
    return (sum){terms, terms ? a.count : 0};
}

static int find_atom(sum a, ws_expr atom) {
    for (int k = 0; k < a.count; k++)
        if (a.terms[k].atom == atom) return k;
    return -1;
}

/* a + b, or with a condition, a where it holds and b elsewhere. */
static sum merged(hoister *h, sum a, sum b, ws_expr condition) {
    const factor nothing = {0, 0, WS_ONE, WS_ONE};
    term *terms = WS_NEW(&h->arena, term, a.count + b.count);
    int count = 0;
    for (int k = 0; terms && k < a.count + b.count; k++) {
        term t = k < a.count ? a.terms[k] : b.terms[k - a.count];
        int other = find_atom(k < a.count ? b : a, t.atom);
        if (k >= a.count && other >= 0) continue;
        factor left = k < a.count ? t.coefficient : nothing;
        factor right = k >= a.count ? t.coefficient : other >= 0 ? b.terms[other].coefficient : nothing;
        if (condition != WS_NONE)
            t.coefficient = choose(h->graph, condition, left, right);
        else if (other >= 0)
            t.coefficient = plus(h->graph, left, right);
        if (t.coefficient.number != 0) terms[count++] = t;
    }
    return (sum){terms, count};
}

static ws_expr hoist(hoister *h, ws_expr e);
static ws_expr hoist_sum(hoister *h, sum s);
static sum collect(hoister *h, ws_expr e);

/* One term for the whole sum. If no coefficient varies, the first stays outside, to be folded into an array.
 */
static sum bracketed(hoister *h, sum s) {
    bool varies = false;
    for (int k = 0; k < s.count; k++) varies |= s.terms[k].coefficient.varying != WS_ONE;
    if (!s.count || (s.count == 1 && !varies)) return s;
    factor lead = varies ? unit : s.terms[0].coefficient;
    return single(h, lead, hoist_sum(h, scaled(h, s, lead, true)));
}

static sum collect_product(hoister *h, ws_expr dynamic, ws_expr by, bool divide) {
    factor f = factor_of(h->graph, by, 0);
    sum s = collect(h, dynamic);
    return scaled(h, h->keeps_brackets && f.varying != WS_ONE ? bracketed(h, s) : s, f, divide);
}

/* Sums longer than this stay as written, so that the work stays linear. */
enum { LONGEST_SUM = 96 };

static sum collect_operator(hoister *h, ws_expr e) {
    ws_graph *g = h->graph;
    ws_node node = g->nodes[e];
    ws_expr a = node.operand[0], b = node.operand[1];
    const factor minus = {-1, 0, WS_ONE, WS_ONE};
    bool a_static = !ws_contains(g, a, WS_DYNAMIC), b_static = !ws_contains(g, b, WS_DYNAMIC);
    if (node.op == WS_NEG) return scaled(h, collect(h, a), minus, false);
    if ((node.op == WS_ADD || node.op == WS_SUB) && collect(h, a).count + collect(h, b).count <= LONGEST_SUM)
        return merged(h, collect(h, a),
                      node.op == WS_ADD ? collect(h, b) : scaled(h, collect(h, b), minus, false), WS_NONE);
    if (node.op == WS_MUL && a_static) return collect_product(h, b, a, false);
    if ((node.op == WS_MUL || node.op == WS_DIV) && b_static)
        return collect_product(h, a, b, node.op == WS_DIV);
    if (node.op == WS_WHERE && a_static) return merged(h, collect(h, b), collect(h, node.operand[2]), a);
    for (int k = 0; k < ws_op_arity(node.op); k++) node.operand[k] = hoist(h, node.operand[k]);
    return single(h, unit, ws_graph_add(g, node));
}

static sum collect(hoister *h, ws_expr e) {
    int known = ws_memo_get(&h->sum_of, e);
    if (known >= 0) return h->sums[known];
    if (e == WS_ZERO || h->graph->failed) return (sum){0};
    sum result = ws_contains(h->graph, e, WS_DYNAMIC) ? collect_operator(h, e)
                                                      : single(h, factor_of(h->graph, e, 0), WS_ONE);
    h->sums[h->sum_count] = result;
    ws_memo_set(&h->sum_of, h->graph, e, h->sum_count++);
    return result;
}

static ws_expr uniform_value(hoister *h, factor f) {
    ws_program *program = h->builder->program;
    ws_expr definition = expression_of(h->graph, f);
    if (h->graph->nodes[definition].op == WS_CONSTANT || h->is_first_pass) return definition;
    int k = 0;
    while (k < program->uniform_count && program->uniforms[k].definition != definition) k++;
    if (k == program->uniform_count) {
        k = ws_next_index(h->builder, &program->uniform_count, WS_MAX_UNIFORMS, "uniform coefficients");
        program->uniforms[k] = (ws_uniform){ws_arena_format(&program->arena, "k%d", k + 1), definition};
    }
    return ws_leaf(h->graph, WS_UNIFORM, k);
}

static array *array_for(hoister *h, factor f) {
    int k = ws_memo_get(&h->array_of, f.varying);
    if (k < 0) {
        k = ws_memo_set(&h->array_of, h->graph, f.varying,
                        ws_next_index(h->builder, &h->array_count, WS_MAX_VARIABLES, "arrays"));
        h->arrays[k] = (array){f, .variable = -1};
    }
    array *a = &h->arrays[k];
    if (h->is_first_pass && a->folded.uniform != f.uniform) a->folded.uniform = WS_ONE;
    if (!h->is_first_pass && a->variable < 0) {
        a->variable = ws_add_variable(h->builder, h->builder->subject, "_coef", WS_COEFFICIENT, 0);
        h->builder->program->variables[a->variable].definition = expression_of(h->graph, a->folded);
    }
    return a;
}

/* A factor lt(0, v) needs no array where v has one. Gives WS_NONE for any other. */
static ws_expr sign_from_array(hoister *h, ws_expr varying) {
    ws_graph *g = h->graph;
    ws_node test = g->nodes[varying];
    int k = test.op == WS_LT && test.operand[0] == WS_ZERO ? ws_memo_get(&h->array_of, test.operand[1]) : -1;
    if (h->is_first_pass || k < 0 || h->arrays[k].folded.uniform != WS_ONE) return WS_NONE;
    array *a = array_for(h, h->arrays[k].folded);
    ws_program *program = h->builder->program;
    if (!a->gives_sign) {
        /* So that no positive value rounds to 0. */
        double least = copysign(program->scheme.type == WS_FLOAT64 ? DBL_MIN : FLT_MIN, a->folded.number);
        ws_expr *definition = &program->variables[a->variable].definition;
        *definition = ws_add(g, *definition, ws_where(g, varying, ws_constant(g, least), WS_ZERO));
        a->gives_sign = true;
    }
    ws_expr value = ws_leaf(g, WS_LOAD, a->variable);
    return a->folded.number > 0 ? ws_binary(g, WS_LT, WS_ZERO, value) : ws_binary(g, WS_LT, value, WS_ZERO);
}

/* total + scale * value, with a subtraction in place of a factor of -1. */
static ws_expr accumulate(hoister *h, ws_expr total, factor scale, ws_expr value) {
    bool negative = tidy(scale.number) == -1 && scale.power == 0 && scale.uniform == WS_ONE;
    if (negative) return ws_sub(h->graph, total, value);
    return ws_add(h->graph, total, ws_mul(h->graph, uniform_value(h, scale), value));
}

static bool same_scale(factor a, factor b) {
    return a.power == b.power && a.uniform == b.uniform && fabs(tidy(a.number / b.number)) == 1;
}

/* Adds to `total` the terms from `first` on that share its varying factor, less `folded`. */
static ws_expr add_family(hoister *h, ws_expr total, sum s, bool *done, int first, factor folded) {
    for (int k = first; k < s.count; k++) {
        factor lead = s.terms[k].coefficient;
        if (done[k] || lead.varying != folded.varying) continue;
        ws_expr atoms = WS_ZERO;
        for (int j = k; j < s.count; j++) {
            factor f = s.terms[j].coefficient;
            if (done[j] || f.varying != lead.varying || (j != k && !same_scale(f, lead))) continue;
            /* Terms with no factor at all go straight into the total. */
            if (j != k && same_scale(over(h->graph, lead, folded), unit)) continue;
            atoms = ws_binary(h->graph, f.number / lead.number < 0 ? WS_SUB : WS_ADD, atoms, s.terms[j].atom);
            done[j] = true;
        }
        factor scale = over(h->graph, lead, folded);
        scale.varying = WS_ONE;
        total = accumulate(h, total, scale, atoms);
    }
    return total;
}

static ws_expr hoist_sum(hoister *h, sum s) {
    bool *done = WS_NEW(&h->arena, bool, s.count);
    if (!done) return WS_ZERO;
    ws_expr total = add_family(h, WS_ZERO, s, done, 0, unit);
    for (int k = 0; k < s.count; k++) {
        if (done[k]) continue;
        for (int j = k + 1; h->is_first_pass && j < s.count; j++)
            if (s.terms[j].coefficient.varying == s.terms[k].coefficient.varying)
                array_for(h, s.terms[j].coefficient);
        factor folded = {1, 0, WS_ONE, s.terms[k].coefficient.varying};
        ws_expr coefficient = sign_from_array(h, folded.varying);
        if (coefficient == WS_NONE) {
            const array *a = array_for(h, s.terms[k].coefficient);
            folded = a->folded;
            coefficient = ws_leaf(h->graph, WS_LOAD, a->variable);
        }
        total = ws_add(h->graph, total,
                       ws_mul(h->graph, coefficient, add_family(h, WS_ZERO, s, done, k, folded)));
    }
    return total;
}

static ws_expr hoist(hoister *h, ws_expr e) {
    ws_expr known = ws_memo_get(&h->hoisted, e);
    return known != WS_NONE ? known : ws_memo_set(&h->hoisted, h->graph, e, hoist_sum(h, collect(h, e)));
}

static void hoist_phase(hoister *h, ws_phase phase) {
    ws_program *program = h->builder->program;
    const ws_stage *stage = &program->stages[program->phases[phase].first];
    for (int s = 0; s < program->phases[phase].count; s++)
        for (ws_update *update = stage[s].updates; update < stage[s].updates + stage[s].count; update++) {
            h->builder->subject = program->variables[update->variable].name;
            ws_expr value = hoist(h, update->value);
            if (!h->is_first_pass) update->value = value;
        }
}

/* Gives the number of arrays. */
static int make_pass(hoister *h, bool is_first, bool keeps_brackets) {
    h->is_first_pass = is_first;
    h->keeps_brackets = keeps_brackets;
    h->sum_count = 0;
    if (is_first) ws_memo_free(&h->array_of), h->array_count = 0;
    /* The step goes first, so that the arrays are scaled to suit it. */
    hoist_phase(h, WS_STEP);
    hoist_phase(h, WS_INIT);
    hoist_phase(h, WS_SNAPSHOT);
    ws_memo_free(&h->sum_of);
    ws_memo_free(&h->hoisted);
    return h->array_count;
}

void ws_hoist(ws_builder *builder) {
    hoister *h = WS_NEW(&builder->program->arena, hoister, 1);
    if (!h) return;
    h->builder = builder;
    h->graph = builder->graph;
    h->sums = WS_NEW(&h->arena, sum, h->graph->count);
    if (h->sums) {
        /* Brackets cost arithmetic, and a gradient more tapes. */
        enum { LEAST_SAVED = 4 };
        int with_brackets = make_pass(h, true, true);
        bool keeps_brackets = with_brackets + LEAST_SAVED <= make_pass(h, true, false);
        if (builder->options->whole) keeps_brackets = builder->options->whole->keeps_brackets;
        builder->program->keeps_brackets = keeps_brackets;
        if (keeps_brackets) make_pass(h, true, true);
        make_pass(h, false, keeps_brackets);
    }
    builder->program->arena.failed |= h->arena.failed;
    ws_memo_free(&h->array_of);
    ws_arena_free(&h->arena);
}

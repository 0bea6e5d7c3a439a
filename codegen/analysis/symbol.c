/* Finds the terms of the symbol, and builds expressions from them. */
#include "codegen/analysis/symbol.h"

#include "codegen/ir/staggering.h"
#include "codegen/passes/passes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_TERMS = 4096, MAX_VISITS = 1 << 20, MAX_NEW_NODES = 1 << 17 };

typedef struct {
    ws_program *program;
    ws_graph *graph;
    ws_staggering staggering;
    ws_rewriter freezer;
    ws_symbol *symbol;
    int visits, first_node;
} finder;

static ws_expr freeze(ws_rewriter *rewriter, ws_expr e) {
    ws_node node = rewriter->graph->nodes[e];
    if (node.op == WS_DERIVATIVE || node.op == WS_SECOND_DERIVATIVE) return WS_ZERO;
    if (ws_moves_operand(node.op) && node.op != WS_HARMONIC_TANGENT)
        return ws_rewrite(rewriter, node.operand[0]);
    return ws_is_on_grid(node.op)
               ? ws_graph_add(rewriter->graph,
                              (ws_node){.op = node.op, .index = node.index, .axis = node.axis})
               : WS_NONE;
}

static bool add_term(finder *f, ws_symbol_term *term) {
    const ws_coupling *coupling = &f->program->coupling;
    ws_symbol *symbol = f->symbol;
    term->is_within_group = f->program->equations->form == WS_FORM_DT &&
                            coupling->goes_first[term->target] == coupling->goes_first[term->source];
    bool damping = term->is_within_group && !symbol->is_whole;
    if (damping || term->coefficient == WS_ZERO || coupling->statement[term->source] < 0) return true;
    for (ws_symbol_term *t = symbol->terms; t < symbol->terms + symbol->term_count; t++)
        if (t->target == term->target && t->source == term->source &&
            !memcmp(t->applied, term->applied, sizeof t->applied) &&
            !memcmp(t->shift, term->shift, sizeof t->shift)) {
            t->coefficient = ws_add(f->graph, t->coefficient, term->coefficient);
            return f->graph->nodes[t->coefficient].depth < WS_MAX_DEPTH / 2;
        }
    if (symbol->term_count == MAX_TERMS) return false;
    symbol->terms[symbol->term_count++] = *term;
    return true;
}

static bool expand(finder *f, ws_expr e, ws_position position, ws_symbol_term term);

static bool expand_scaled(finder *f, ws_expr e, ws_position position, ws_symbol_term term,
                          ws_expr coefficient) {
    term.coefficient = coefficient;
    return expand(f, e, position, term);
}

static bool expand_operator(finder *f, ws_expr e, ws_position position, ws_symbol_term term) {
    ws_node node = f->graph->nodes[e];
    ws_position from = ws_operand_position(&f->staggering, e, position);
    if (node.op == WS_HARMONIC && position) return false;
    if (node.op == WS_SECOND_DERIVATIVE) term.applied[node.axis][WS_SECOND]++;
    if (node.op == WS_DERIVATIVE) term.applied[node.axis][from != position ? WS_STAGGERED : WS_CENTRED]++;
    for (int axis = 0; node.op == WS_INTERPOLATE && axis < WS_AXES; axis++)
        if ((from ^ position) >> axis & 1) term.applied[axis][WS_MIDPOINT]++;
    return expand(f, node.operand[0], from, term);
}

static bool expand(finder *f, ws_expr e, ws_position position, ws_symbol_term term) {
    ws_graph *g = f->graph;
    if (!ws_contains(g, e, WS_BIT(WS_FIELD))) return true;
    if (++f->visits > MAX_VISITS || g->count - f->first_node > MAX_NEW_NODES) return false;
    ws_node node = g->nodes[e];
    ws_expr a = node.operand[0], b = node.operand[1], scale = term.coefficient;
    bool a_static = !ws_contains(g, a, WS_FIELD_READS), b_static = !ws_contains(g, b, WS_FIELD_READS);
    if (node.op >= WS_DERIVATIVE) return expand_operator(f, e, position, term);
    switch (node.op) {
    case WS_FIELD:
        term.source = node.index;
        for (int axis = 0; axis < WS_AXES; axis++) term.shift[axis] = node.offset[axis];
        return add_term(f, &term);
    case WS_NEG: return expand_scaled(f, a, position, term, ws_unary(g, WS_NEG, scale));
    case WS_ADD: return expand(f, a, position, term) && expand(f, b, position, term);
    case WS_SUB:
        return expand(f, a, position, term) &&
               expand_scaled(f, b, position, term, ws_unary(g, WS_NEG, scale));
    case WS_MUL:
        if (a_static)
            return expand_scaled(f, b, position, term, ws_mul(g, scale, ws_rewrite(&f->freezer, a)));
        /* fall through */
    case WS_DIV:
        return b_static &&
               expand_scaled(f, a, position, term, ws_binary(g, node.op, scale, ws_rewrite(&f->freezer, b)));
    case WS_WHERE: {
        if (!a_static) return false;
        ws_expr condition = ws_rewrite(&f->freezer, a);
        return expand_scaled(f, b, position, term,
                             ws_mul(g, scale, ws_where(g, condition, WS_ONE, WS_ZERO))) &&
               expand_scaled(f, node.operand[2], position, term,
                             ws_mul(g, scale, ws_where(g, condition, WS_ZERO, WS_ONE)));
    }
    default: return false;
    }
}

/* Drops the fields that drive nothing or that nothing drives, such as memory variables. */
static void keep_cycles(ws_symbol *symbol) {
    for (int before = -1; before != symbol->term_count;) {
        bool drives[WS_MAX_FIELDS] = {0}, driven[WS_MAX_FIELDS] = {0};
        before = symbol->term_count;
        for (int k = 0; k < before; k++)
            drives[symbol->terms[k].source] = driven[symbol->terms[k].target] = true;
        symbol->term_count = 0;
        for (int k = 0; k < before; k++)
            if (drives[symbol->terms[k].target] && driven[symbol->terms[k].source])
                symbol->terms[symbol->term_count++] = symbol->terms[k];
    }
}

/* Numbers the smaller leapfrog group first. */
static bool renumber(const ws_program *program, ws_symbol *symbol) {
    bool used[WS_MAX_FIELDS] = {0};
    int number[WS_MAX_FIELDS] = {0}, counts[2] = {0};
    for (int k = 0; k < symbol->term_count; k++) used[symbol->terms[k].target] = true;
    static const bool one_group[WS_MAX_FIELDS];
    const bool *goes_first = symbol->is_whole ? one_group : program->coupling.goes_first;
    for (int f = 0; f < WS_MAX_FIELDS; f++)
        if (used[f]) number[f] = counts[goes_first[f]]++;
    bool outer = counts[true] > 0 && counts[true] <= counts[false];
    symbol->size = counts[outer];
    symbol->inner = counts[!outer];
    for (int f = 0; f < WS_MAX_FIELDS; f++) number[f] += goes_first[f] == outer ? 0 : symbol->size;
    for (int k = 0; k < symbol->term_count; k++) {
        symbol->terms[k].target = number[symbol->terms[k].target];
        symbol->terms[k].source = number[symbol->terms[k].source];
    }
    return symbol->size + symbol->inner <= WS_MAX_WAVE_FIELDS;
}

static bool find_symbol(ws_program *program, const bool *varies, bool is_whole, ws_symbol *symbol) {
    const ws_equations *equations = program->equations;
    *symbol = (ws_symbol){.program = program, .is_whole = is_whole};
    if (equations->form != WS_FORM_NEXT) symbol->terms = WS_NEW(&program->arena, ws_symbol_term, MAX_TERMS);
    for (int family = 0; family < WS_FAMILY_COUNT; family++)
        symbol->weights[family] = ws_scheme_weights(&program->scheme, family);
    finder f = {
        .program = program, .graph = &program->graph, .symbol = symbol, .first_node = program->graph.count};
    f.staggering = (ws_staggering){.equations = equations, .graph = f.graph};
    f.freezer = (ws_rewriter){.graph = f.graph, .replace = freeze};
    bool linear = symbol->terms != NULL;
    for (int k = 0; linear && k < equations->statement_count; k++) {
        int field = equations->statements[k].field;
        linear = program->variable_of[field] < 0 ||
                 expand(&f, equations->statements[k].right, equations->fields[field].position,
                        (ws_symbol_term){.target = field, .coefficient = WS_ONE});
    }
    ws_staggering_free(&f.staggering);
    ws_memo_free(&f.freezer.done);
    if (!linear) return false;
    keep_cycles(symbol);
    for (int k = 0; k < symbol->term_count; k++)
        symbol->terms[k].coefficient = ws_lower_static(program, varies, symbol->terms[k].coefficient, 0);
    return renumber(program, symbol) && symbol->term_count > 0;
}

bool ws_find_symbol(ws_program *program, const bool *varies, ws_symbol *symbol) {
    return find_symbol(program, varies, false, symbol);
}

bool ws_find_whole_symbol(ws_program *program, const bool *varies, ws_symbol *symbol) {
    return find_symbol(program, varies, true, symbol);
}

static void multiply(ws_graph *g, const ws_expr *a, const ws_expr *b, int n, int rows, ws_expr *product) {
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < rows; j++) {
            ws_expr sum = WS_ZERO;
            for (int k = 0; k < n; k++) sum = ws_add(g, sum, ws_mul(g, a[i * n + k], b[k * n + j]));
            product[i * n + j] = sum;
        }
}

/* The wave matrix with each term's operators replaced by a real `gain`; rows are size + inner apart. */
static void real_wave_matrix(ws_graph *g, const ws_symbol *symbol,
                             double (*gain)(const ws_symbol *, const ws_symbol_term *, const double *),
                             const double *direction, ws_expr *matrix) {
    int n = symbol->size + symbol->inner;
    ws_expr step[WS_MAX_WAVE_FIELDS * WS_MAX_WAVE_FIELDS] = {0};
    for (const ws_symbol_term *t = symbol->terms; t < symbol->terms + symbol->term_count; t++) {
        ws_expr *entry = &step[t->target * n + t->source];
        *entry = ws_add(g, *entry, ws_mul(g, ws_constant(g, gain(symbol, t, direction)), t->coefficient));
    }
    if (symbol->inner)
        multiply(g, step, step, n, symbol->size, matrix);
    else
        memcpy(matrix, step, sizeof step);
}

static int derivative_count(const signed char *applied) {
    return applied[WS_STAGGERED] + applied[WS_CENTRED] + 2 * applied[WS_SECOND];
}

bool ws_has_higher_derivatives(const ws_symbol *symbol) {
    bool found = false;
    for (const ws_symbol_term *t = symbol->terms; t < symbol->terms + symbol->term_count; t++)
        found |= derivative_count(t->applied[0]) + derivative_count(t->applied[1]) +
                     derivative_count(t->applied[2]) >
                 (symbol->inner ? 1 : 2);
    return found;
}

bool ws_symbol_reads_dt(const ws_symbol *symbol) {
    bool found = false;
    for (int t = 0; t < symbol->term_count; t++)
        found |= ws_contains(&symbol->program->graph, symbol->terms[t].coefficient, WS_BIT(WS_DT));
    return found;
}

/* Each pair of fields that drive each other adds its own, unless damping prevents it. */
ws_expr ws_oscillation_squared(ws_program *program, const ws_symbol *symbol, bool all) {
    ws_graph *g = &program->graph;
    ws_expr local[WS_MAX_WAVE_FIELDS][WS_MAX_WAVE_FIELDS] = {{0}}, sum = WS_ZERO;
    for (const ws_symbol_term *t = symbol->terms; t < symbol->terms + symbol->term_count; t++)
        if ((all || (symbol->is_whole && t->is_within_group)) &&
            !(derivative_count(t->applied[0]) + derivative_count(t->applied[1]) +
              derivative_count(t->applied[2])))
            local[t->target][t->source] = ws_add(g, local[t->target][t->source], t->coefficient);
    bool is_second_order = program->equations->form == WS_FORM_DTT;
    for (int i = 0; i < symbol->size + symbol->inner; i++)
        for (int j = is_second_order ? i : 0; j < i + is_second_order; j++) {
            ws_expr product = is_second_order ? local[i][i] : ws_mul(g, local[i][j], local[j][i]);
            ws_expr gap = ws_mul(g, ws_constant(g, 0.5), ws_sub(g, local[i][i], local[j][j]));
            if (product == WS_ZERO) continue;
            if (!is_second_order) product = ws_add(g, product, ws_mul(g, gap, gap));
            sum = ws_sub(g, sum, ws_binary(g, WS_MIN, product, WS_ZERO));
        }
    return sum;
}

/* Short waves along the diagonal. In a Dtt equation two derivatives change the sign against a plain read. */
static double short_wave_gain(const ws_symbol *symbol, const ws_symbol_term *term, const double *k) {
    double gain = 1;
    int derivatives = 0;
    for (int axis = 0; axis < WS_AXES; axis++) {
        derivatives += derivative_count(term->applied[axis]);
        gain *=
            pow(k[axis] / symbol->program->scheme.grid.spacing[axis], derivative_count(term->applied[axis])) *
            pow(0.7, term->applied[axis][WS_MIDPOINT]) * (term->shift[axis] % 2 ? -1 : 1);
    }
    return derivatives / 2 % 2 ? -gain : gain;
}

ws_expr ws_stiffness_score(ws_program *program, const ws_symbol *symbol) {
    ws_graph *g = &program->graph;
    int n = symbol->size + symbol->inner;
    ws_expr matrix[WS_MAX_WAVE_FIELDS * WS_MAX_WAVE_FIELDS], square[WS_MAX_WAVE_FIELDS * WS_MAX_WAVE_FIELDS],
        trace = WS_ZERO;
    real_wave_matrix(g, symbol, short_wave_gain, (double[]){2.2, 2.2, 2.2}, matrix);
    /* The trace of a power tends to the largest eigenvalue; the fourth is within a percent in an elastic
     * solid. */
    const ws_expr *half = matrix;
    if (symbol->size > 1 && symbol->size <= 6) {
        for (int i = 0; i < symbol->size; i++)
            for (int j = symbol->size; j < n; j++) matrix[i * n + j] = matrix[j * n + i] = WS_ZERO;
        multiply(g, matrix, matrix, n, symbol->size, square);
        half = square;
    }
    for (int i = 0; i < symbol->size; i++)
        for (int j = 0; j < symbol->size; j++)
            trace = ws_add(g, trace, ws_mul(g, half[i * n + j], half[j * n + i]));
    return trace;
}

/* The terms that give the squared speeds in a direction. */
static double speed_gain(const ws_symbol *symbol, const ws_symbol_term *term, const double *direction) {
    double gain = 1;
    int derivatives = 0;
    for (int axis = 0; axis < WS_AXES; axis++) {
        derivatives += derivative_count(term->applied[axis]);
        gain *= pow(direction[axis], derivative_count(term->applied[axis]));
    }
    return derivatives == (symbol->inner ? 1 : 2) ? gain : 0;
}

static ws_expr differ(ws_graph *g, ws_expr a, ws_expr b) {
    return ws_binary(g, WS_LT, ws_mul(g, ws_constant(g, 1e-6), ws_unary(g, WS_ABS, a)),
                     ws_unary(g, WS_ABS, ws_sub(g, a, b)));
}

/* From the sums of the squared speeds and of their squares, which are traces. */
void ws_wave_kinds(ws_program *program, const ws_symbol *symbol, ws_expr *has_several,
                   ws_expr *is_anisotropic) {
    enum { MOST_WAVES = 8 };
    static const double directions[][WS_AXES] = {{0, 0, 1},      {1, 0, 0}, {0.6, 0, 0.8},
                                                 {-0.8, 0, 0.6}, {0, 1, 0}, {0.48, 0.6, 0.64}};
    ws_graph *g = &program->graph;
    int n = symbol->size + symbol->inner, dimensions = program->equations->dimensions;
    ws_expr matrix[WS_MAX_WAVE_FIELDS * WS_MAX_WAVE_FIELDS], first[2] = {0};
    *has_several = *is_anisotropic = symbol->size > MOST_WAVES ? WS_ONE : WS_ZERO;
    for (int d = 0; symbol->size <= MOST_WAVES && dimensions > 1 && d < 2 * dimensions; d++) {
        ws_expr sums[2] = {0};
        real_wave_matrix(g, symbol, speed_gain, directions[d], matrix);
        for (int i = 0; i < symbol->size; i++) {
            sums[0] = ws_add(g, sums[0], matrix[i * n + i]);
            for (int j = 0; j < symbol->size; j++)
                sums[1] = ws_add(g, sums[1], ws_mul(g, matrix[i * n + j], matrix[j * n + i]));
        }
        if (d == 0) memcpy(first, sums, sizeof sums);
        *has_several = ws_binary(g, WS_MAX, *has_several, differ(g, ws_mul(g, sums[0], sums[0]), sums[1]));
        for (int k = 0; k < 2; k++)
            *is_anisotropic = ws_binary(g, WS_MAX, *is_anisotropic, differ(g, first[k], sums[k]));
    }
}

ws_expr ws_slowest_speed_squared(ws_program *program, const ws_symbol *symbol) {
    ws_graph *g = &program->graph;
    ws_expr matrix[WS_MAX_WAVE_FIELDS * WS_MAX_WAVE_FIELDS] = {0}, none = ws_constant(g, INFINITY),
                                        least = none, total = WS_ZERO;
    /* Along an axis on which the waves separate. Under a slope that is only x. */
    bool is_mapped = program->scheme.is_mapped;
    real_wave_matrix(g, symbol, speed_gain, (double[]){is_mapped, 0, !is_mapped}, matrix);
    int stride = symbol->size + symbol->inner + 1;
    for (int at = 0; at < symbol->size * stride; at += stride) total = ws_add(g, total, matrix[at]);
    /* What rounding leaves of a speed that is 0 does not count. */
    ws_expr noise = ws_mul(g, total, ws_constant(g, 1e-9));
    for (int at = 0; at < symbol->size * stride; at += stride)
        least = ws_binary(g, WS_MIN, least,
                          ws_where(g, ws_binary(g, WS_LT, noise, matrix[at]), matrix[at], none));
    return least;
}

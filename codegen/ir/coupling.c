#include "codegen/ir/coupling.h"

#include "codegen/ir/staggering.h"

#include <string.h>

typedef struct {
    const ws_equations *equations;
    ws_graph *graph;
    ws_coupling *coupling;
    int system[WS_MAX_FIELDS]; /* the first field of those whose groups follow from each other */
    int field;                 /* whose equation is being walked */
    ws_memo seen;
    ws_error *error;
} walk;

static void note_reads(walk *w, ws_expr e, unsigned how, unsigned flips) {
    int key = e * 32 + (int)(how / 2 * 8 + flips);
    if (!ws_contains(w->graph, e, WS_FIELD_READS) || ws_memo_get(&w->seen, key) == w->field) return;
    ws_memo_set(&w->seen, w->graph, key, w->field);
    ws_node node = w->graph->nodes[e];
    if (node.op == WS_FIELD || node.op == WS_RATE) {
        if (node.offset[0] || node.offset[1] || node.offset[2]) how |= WS_READ_NEARBY;
        if (!how) how = WS_READ_HERE;
        for (int axis = 0; axis < WS_AXES; axis++)
            how |= (flips >> axis & 1 ? (unsigned)WS_READ_ODD : (unsigned)WS_READ_EVEN) << 2 * axis;
        w->coupling->reads[w->field][node.index] |= (unsigned short)how;
        if (w->coupling->first_read[w->field] < 0 && node.index != w->field)
            w->coupling->first_read[w->field] = node.index;
        return;
    }
    if (node.op == WS_DERIVATIVE) flips ^= 1U << node.axis;
    if (node.op == WS_DERIVATIVE || node.op == WS_SECOND_DERIVATIVE) how |= WS_READ_DERIVATIVE;
    if (ws_moves_operand(node.op)) how |= WS_READ_NEARBY;
    for (int k = 0; k < ws_op_arity(node.op); k++) note_reads(w, node.operand[k], how, flips);
}

static bool linked(const ws_coupling *coupling, int a, int b, unsigned how) {
    return (coupling->reads[a][b] | coupling->reads[b][a]) & how;
}

static bool placed_by_derivative(const walk *w, int field) {
    for (int other = 0; other < w->equations->field_count; other++)
        if (linked(w->coupling, field, other, WS_READ_DERIVATIVE)) return true;
    return false;
}

static void place(walk *w, int *group, int field, int value, int system) {
    group[field] = value;
    w->system[field] = system;
    for (int other = 0; other < w->equations->field_count; other++)
        if (group[other] < 0 && linked(w->coupling, field, other, WS_READ_DERIVATIVE))
            place(w, group, other, !value, system);
}

/* Follows first reads to a field whose group is settled, or which may choose its own. */
static int leader_of(const walk *w, const int *group, int field) {
    for (int hops = 0; hops < w->equations->field_count; hops++) {
        if (group[field] >= 0 || placed_by_derivative(w, field) || w->coupling->first_read[field] < 0) break;
        field = w->coupling->first_read[field];
    }
    return field;
}

static void find_groups(walk *w) {
    int group[WS_MAX_FIELDS];
    memset(group, 0xff, sizeof group);
    memset(w->system, 0xff, sizeof w->system);
    for (int k = 0; k < w->equations->statement_count; k++) {
        int field = w->equations->statements[k].field, leader = leader_of(w, group, field);
        if (group[leader] < 0) place(w, group, leader, 0, field);
        group[field] = group[leader];
        w->system[field] = w->system[leader];
    }
    for (int f = 0; f < w->equations->field_count; f++) w->coupling->goes_first[f] = group[f] == 0;
}

/* With no equations, every field counts. */
static bool is_solved_for(const walk *w, const ws_node *node) {
    if (!w->equations) return true;
    if (w->equations->form == WS_FORM_DTT) return node->op == WS_RATE;
    return node->op == WS_FIELD && w->coupling->statement[node->index] >= 0 &&
           w->coupling->goes_first[node->index] == w->coupling->goes_first[w->field];
}

enum { NONLINEAR = 2 };

/* The degree of `e` in the values that the step solves for. */
static int degree(walk *w, ws_expr e) {
    if (!ws_contains(w->graph, e, WS_FIELD_READS)) return 0;
    int known = ws_memo_get(&w->seen, e);
    if (known >= 0) return known;
    ws_node node = w->graph->nodes[e];
    int d[3] = {0}, result;
    for (int k = 0; k < ws_op_arity(node.op); k++) d[k] = degree(w, node.operand[k]);
    switch (node.op) {
    case WS_FIELD:
    case WS_RATE: result = is_solved_for(w, &node); break;
    case WS_NEG:
    case WS_INSIDE:
    case WS_ADD:
    case WS_SUB: result = ws_max(d[0], d[1]); break;
    case WS_DERIVATIVE:
    case WS_SECOND_DERIVATIVE:
    case WS_INTERPOLATE: result = d[0] && w->equations ? NONLINEAR : d[0]; break;
    case WS_MUL: result = ws_min(d[0] + d[1], NONLINEAR); break;
    case WS_DIV: result = d[1] ? NONLINEAR : d[0]; break;
    case WS_WHERE: result = d[0] ? NONLINEAR : ws_max(d[1], d[2]); break;
    default: result = d[0] || d[1] ? NONLINEAR : 0;
    }
    return ws_memo_set(&w->seen, w->graph, e, result);
}

bool ws_is_linear(ws_graph *graph, ws_expr e) {
    walk w = {.graph = graph};
    bool linear = degree(&w, e) < NONLINEAR;
    ws_memo_free(&w.seen);
    return linear;
}

static bool check_leapfrog(const walk *w, const ws_statement *statement) {
    const ws_coupling *coupling = w->coupling;
    const char *name = w->equations->fields[w->field].name;
    for (int other = 0; other < w->equations->field_count; other++) {
        unsigned how = coupling->reads[w->field][other];
        if (coupling->goes_first[other] != coupling->goes_first[w->field] || coupling->statement[other] < 0)
            continue;
        const char *other_name = w->equations->fields[other].name;
        if (how & WS_READ_DERIVATIVE)
            return ws_input_error(
                w->error, statement->place,
                "these equations fit no leapfrog grouping: %s is driven by a space derivative of "
                "%s, so the two must lie half a step apart, but %s. Give time = { method = "
                "\"rk4\" }, which steps any Dt equations, or write the step yourself with Next[%s] = ...",
                name, other_name,
                other == w->field ? "they are one field" : "the other equations put them in one group", name);
        if (how & WS_READ_NEARBY)
            return ws_input_error(
                w->error, statement->place,
                "%s reads %s, of its own leapfrog group, at another position; such reads must be at "
                "one position. Give time = { method = \"rk4\" }, which steps any Dt equations, give both "
                "fields the same axes, or write the step with Next",
                name, other_name);
    }
    return true;
}

static bool check_statement(walk *w, const ws_statement *statement) {
    ws_form form = w->equations->form;
    w->field = statement->field;
    const char *name = w->equations->fields[w->field].name;
    if (form != WS_FORM_DTT && ws_contains(w->graph, statement->right, WS_BIT(WS_RATE)))
        return ws_input_error(
            w->error, statement->place,
            "only a Dtt equation can read Dt[...]; write out that field's right-hand side instead");
    if (form == WS_FORM_NEXT) return true;
    if (form == WS_FORM_DT && !check_leapfrog(w, statement)) return false;
    ws_memo_free(&w->seen);
    if (degree(w, statement->right) < NONLINEAR) return true;
    return ws_input_error(
        w->error, statement->place,
        "the equation of %s must be linear in %s, and read them at one position, since the step "
        "solves for them. For anything else, %sgive time = { method = \"rk4\" }, or write the step with Next",
        name, form == WS_FORM_DT ? "the fields of its own leapfrog group" : "the rates Dt[...]",
        form == WS_FORM_DT ? "" : "use Dt equations and ");
}

static int count_refusals(walk *w) {
    int count = 0;
    for (int k = 0; k < w->equations->statement_count; k++)
        count += !check_statement(w, &w->equations->statements[k]);
    return count;
}

static void exchange_groups(const walk *w, int system) {
    for (int f = 0; f < w->equations->field_count; f++) w->coupling->goes_first[f] ^= w->system[f] == system;
}

/* A system that no derivative ties to the first may have its groups either way round. */
static void align_systems(walk *w) {
    ws_error *error = w->error, ignored;
    w->error = &ignored;
    for (int k = 1, refusals = count_refusals(w); refusals && k < w->equations->statement_count; k++) {
        int field = w->equations->statements[k].field;
        if (w->system[field] != field) continue;
        exchange_groups(w, field);
        int exchanged = count_refusals(w);
        if (exchanged >= refusals) exchange_groups(w, field);
        refusals = ws_min(refusals, exchanged);
    }
    w->error = error;
}

/* Gives the signs that follow from one field's, and counts them. */
static void spread_sign(const walk *w, int axis, int *sign, int field, int value, int *counts) {
    sign[field] = value;
    counts[value]++;
    for (int other = 0; other < w->equations->field_count; other++) {
        bool flips = linked(w->coupling, field, other, (unsigned)WS_READ_ODD << 2 * axis);
        if (sign[other] < 0 &&
            (flips || linked(w->coupling, field, other, (unsigned)WS_READ_EVEN << 2 * axis)))
            spread_sign(w, axis, sign, other, value ^ flips, counts);
    }
}

/* With no staggering to tell, the normal components are the smaller of the two classes of fields. */
static void sign_collocated(const walk *w, int axis, bool *odd) {
    int sign[WS_MAX_FIELDS];
    bool done[WS_MAX_FIELDS] = {0};
    memset(sign, 0xff, sizeof sign);
    for (int k = 0; k < w->equations->statement_count; k++) {
        int field = w->equations->statements[k].field, counts[2] = {0};
        if (sign[field] >= 0) continue;
        spread_sign(w, axis, sign, field, 1, counts);
        for (int f = 0; f < w->equations->field_count; f++) {
            if (sign[f] >= 0 && !done[f]) odd[f] = sign[f] == (counts[1] <= counts[0]);
            done[f] = sign[f] >= 0;
        }
    }
}

static void find_symmetry(const walk *w, int axis) {
    const ws_equations *equations = w->equations;
    bool *odd = w->coupling->odd[axis], staggered = false, symmetric = true;
    for (int f = 0; f < equations->field_count; f++)
        staggered |= odd[f] = equations->fields[f].position >> axis & 1;
    if (!staggered && equations->form != WS_FORM_NEXT) sign_collocated(w, axis, odd);
    for (int a = 0; a < equations->field_count; a++)
        for (int b = 0; b < equations->field_count; b++)
            if (w->coupling->reads[a][b] & (odd[a] == odd[b] ? WS_READ_ODD : WS_READ_EVEN) << 2 * axis)
                symmetric = false;
    if (!staggered && !symmetric) memset(odd, 0, sizeof w->coupling->odd[axis]);
    w->coupling->symmetric[axis] = symmetric;
}

/* The whole leapfrog group that has the tractions, or with none, the second. */
static void find_weak_fields(const ws_equations *equations, ws_coupling *coupling) {
    bool has_traction[2] = {false, false};
    for (int f = 0; f < equations->field_count; f++)
        has_traction[coupling->goes_first[f]] |= equations->fields[f].traction != 0;
    bool by_group = equations->form == WS_FORM_DT && !(has_traction[0] && has_traction[1]);
    for (int f = 0; f < equations->field_count; f++)
        coupling->is_weak[f] =
            by_group ? coupling->goes_first[f] == has_traction[true] : equations->fields[f].traction != 0;
}

bool ws_find_coupling(const ws_equations *equations, ws_graph *graph, ws_coupling *coupling,
                      ws_error *error) {
    memset(coupling, 0, sizeof *coupling);
    memset(coupling->statement, 0xff, sizeof coupling->statement);
    memset(coupling->first_read, 0xff, sizeof coupling->first_read);
    walk w = {.equations = equations, .graph = graph, .coupling = coupling};
    w.error = equations->method == WS_RK4 ? &(ws_error){0} : error;
    for (int k = 0; k < equations->statement_count; k++) {
        w.field = equations->statements[k].field;
        coupling->statement[w.field] = k;
        note_reads(&w, equations->statements[k].right, 0, 0);
    }
    if (equations->form == WS_FORM_DT) {
        find_groups(&w);
        align_systems(&w);
    }
    for (int axis = 0; axis < WS_AXES; axis++) find_symmetry(&w, axis);
    find_weak_fields(equations, coupling);
    bool ok = true;
    for (int k = 0; ok && k < equations->statement_count; k++)
        ok = check_statement(&w, &equations->statements[k]);
    ws_memo_free(&w.seen);
    coupling->fits_leapfrog = ok;
    return ok || equations->method == WS_RK4;
}

static void need(const ws_equations *equations, const ws_coupling *coupling, bool *needed, int field) {
    needed[field] = true;
    if (equations->fields[field].is_rate) need(equations, coupling, needed, equations->fields[field].rate_of);
    for (int other = 0; other < equations->field_count; other++)
        if (coupling->reads[field][other] && !needed[other]) need(equations, coupling, needed, other);
}

void ws_close_needed(const ws_equations *equations, const ws_coupling *coupling, bool *needed) {
    for (int f = 0; f < equations->field_count; f++)
        if (needed[f]) need(equations, coupling, needed, f);
}

#include "codegen/rewrite/reverse.h"

#include <stdlib.h>

/* A branch taken on the way down from a root. Guard 0 is the roots' own. */
typedef struct {
    ws_node choice; /* with 0 for both branches */
    int branch, parent, depth;
} guard;

/* A node's derivative is a sum of terms, each of which counts under its guard. */
enum { MOST_TERMS = 6 };
typedef struct {
    int count, guards[MOST_TERMS];
    ws_expr values[MOST_TERMS];
} terms;

typedef struct {
    ws_graph *graph;
    guard *guards;
    int guard_count, guard_capacity;
} reverse_pass;

ws_expr ws_add_on_edges(ws_graph *graph, ws_expr a, ws_expr b) {
    ws_node left = graph->nodes[a], right = graph->nodes[b];
    if (a == WS_ZERO || right.op != WS_EDGE || right.operand[1] != WS_ZERO) return ws_add(graph, a, b);
    bool same_edges = left.op == WS_EDGE && left.axis == right.axis && left.index == right.index;
    right.operand[0] = ws_add_on_edges(graph, same_edges ? left.operand[0] : a, right.operand[0]);
    right.operand[1] = same_edges ? left.operand[1] : a;
    return ws_graph_add(graph, right);
}

static bool is_branch(const guard *g, const ws_node *choice, int branch) {
    return g->branch == branch && g->choice.op == choice->op && g->choice.axis == choice->axis &&
           g->choice.index == choice->index && g->choice.operand[0] == choice->operand[0];
}

static int guard_under(reverse_pass *s, int parent, ws_node choice, int branch) {
    choice.operand[1] = choice.operand[choice.op == WS_WHERE ? 2 : 0] = WS_ZERO;
    for (int g = parent; g > 0; g = s->guards[g].parent)
        if (is_branch(&s->guards[g], &choice, branch)) return parent;
    for (int g = 1; g < s->guard_count; g++)
        if (s->guards[g].parent == parent && is_branch(&s->guards[g], &choice, branch)) return g;
    if (s->guard_count == s->guard_capacity) {
        s->graph->failed = true;
        return parent;
    }
    s->guards[s->guard_count] = (guard){choice, branch, parent, s->guards[parent].depth + 1};
    return s->guard_count++;
}

/* Applies the guards from `from` up to, but without, `to`. */
static ws_expr guarded(const reverse_pass *s, ws_expr value, int from, int to) {
    for (int g = from; g != to; g = s->guards[g].parent) {
        ws_node choice = s->guards[g].choice;
        choice.operand[s->guards[g].branch] = value;
        value = ws_graph_add(s->graph, choice);
    }
    return value;
}

static int common_guard(const reverse_pass *s, int a, int b) {
    while (a != b)
        if (s->guards[a].depth > s->guards[b].depth)
            a = s->guards[a].parent;
        else
            b = s->guards[b].parent;
    return a;
}

/* Merges every term that lies under `g` into one. */
static void gather(const reverse_pass *s, terms *t, int g) {
    ws_expr sum = WS_ZERO;
    int kept = 0;
    for (int k = 0; k < t->count; k++)
        if (t->guards[k] == g) sum = t->values[k];
    for (int k = 0; k < t->count; k++) {
        if (common_guard(s, t->guards[k], g) != g) {
            t->guards[kept] = t->guards[k];
            t->values[kept++] = t->values[k];
        } else if (t->guards[k] != g) {
            sum = ws_add_on_edges(s->graph, sum, guarded(s, t->values[k], t->guards[k], g));
        }
    }
    t->guards[kept] = g;
    t->values[kept] = sum;
    t->count = kept + 1;
}

static void add_term(const reverse_pass *s, terms *t, int g, ws_expr value) {
    if (value == WS_ZERO) return;
    int k = 0;
    while (k < t->count && t->guards[k] != g) k++;
    if (k == t->count) t->values[t->count++] = WS_ZERO;
    t->guards[k] = g;
    t->values[k] = ws_add(s->graph, t->values[k], value);
    if (t->count < MOST_TERMS) return;
    for (k = 0; k < t->count; k++) g = common_guard(s, g, t->guards[k]);
    gather(s, t, g);
}

/* A node that counts under a guard is safe to evaluate there, so terms under narrower ones can join it. */
static void simplify(const reverse_pass *s, terms *t) {
    for (int k = 0; k < t->count; k++)
        for (int j = 0; j < t->count; j++)
            if (j != k && common_guard(s, t->guards[j], t->guards[k]) == t->guards[k]) {
                gather(s, t, t->guards[k]);
                k = -1;
                break;
            }
}

static void pass_down(reverse_pass *s, ws_expr e, int g, ws_expr value, int operand, terms *into) {
    ws_node node = s->graph->nodes[e];
    if ((node.op == WS_WHERE && operand > 0) || (node.op == WS_EDGE && operand == 0)) {
        add_term(s, into, guard_under(s, g, node, operand), value);
        return;
    }
    ws_expr change[3] = {0};
    change[operand] = value;
    add_term(s, into, g, ws_chain_rule(s->graph, e, change));
}

ws_partial *ws_reverse(ws_graph *graph, const ws_seed *seeds, int seed_count, uint64_t by, int *count) {
    ws_expr *roots = calloc((size_t)seed_count + 1, sizeof *roots);
    for (int k = 0; roots && k < seed_count; k++) roots[k] = seeds[k].value;
    int nodes = 0;
    ws_expr *order = roots ? ws_graph_order(graph, roots, seed_count, &nodes) : NULL;
    reverse_pass s = {graph, calloc(8 * (size_t)nodes + 64, sizeof(guard)), 1, 8 * nodes + 64};
    terms *all = calloc((size_t)nodes + 1, sizeof *all);
    int *place = calloc((size_t)graph->count, sizeof *place);
    ws_partial *partials =
        order && s.guards && all && place ? calloc((size_t)nodes + 1, sizeof *partials) : NULL;
    graph->failed |= !partials;
    *count = 0;
    for (int n = 0; partials && n < nodes; n++) place[order[n]] = n;
    for (int k = 0; partials && k < seed_count; k++) {
        ws_node choice = graph->nodes[ws_max(seeds[k].guard, 0)];
        add_term(&s, &all[place[roots[k]]],
                 seeds[k].guard == WS_NONE ? 0 : guard_under(&s, 0, choice, choice.op == WS_WHERE),
                 seeds[k].weight);
    }
    for (int n = nodes - 1; partials && n >= 0 && !graph->failed; n--) {
        ws_node node = graph->nodes[order[n]];
        terms *own = &all[n];
        if (!own->count || !(node.ops & by)) continue;
        simplify(&s, own);
        for (int k = 0; k < ws_op_arity(node.op); k++)
            for (int t = 0; t < own->count && ws_contains(graph, node.operand[k], by); t++)
                pass_down(&s, order[n], own->guards[t], own->values[t], k, &all[place[node.operand[k]]]);
        if (!(WS_BIT(node.op) & by)) continue;
        gather(&s, own, 0);
        if (own->values[0] != WS_ZERO) partials[(*count)++] = (ws_partial){order[n], own->values[0]};
    }
    free(roots);
    free(order);
    free(s.guards);
    free(all);
    free(place);
    return partials;
}

#include "codegen/ir/graph.h"

#include "templates/math.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    int arity;
} operators[WS_OP_COUNT] = {
    [WS_CONSTANT] = {"constant", 0},
    [WS_DT] = {"dt", 0},
    [WS_SPACING] = {"spacing", 0},
    [WS_FIELD] = {"field", 0},
    [WS_RATE] = {"Dt", 0},
    [WS_MATERIAL] = {"material", 0},
    [WS_COORDINATE] = {"coordinate", 0},
    [WS_NEG] = {"-", 1},
    [WS_ABS] = {"abs", 1},
    [WS_SQRT] = {"sqrt", 1},
    [WS_EXP] = {"exp", 1},
    [WS_LOG] = {"log", 1},
    [WS_SIN] = {"sin", 1},
    [WS_COS] = {"cos", 1},
    [WS_ADD] = {"+", 2},
    [WS_SUB] = {"-", 2},
    [WS_MUL] = {"*", 2},
    [WS_DIV] = {"/", 2},
    [WS_POW] = {"pow", 2},
    [WS_MIN] = {"min", 2},
    [WS_MAX] = {"max", 2},
    [WS_LT] = {"lt", 2},
    [WS_LE] = {"le", 2},
    [WS_EQ] = {"eq", 2},
    [WS_WHERE] = {"where", 3},
    [WS_FMA] = {"fma", 3},
    [WS_DERIVATIVE] = {"D", 1},
    [WS_SECOND_DERIVATIVE] = {"D", 1},
    [WS_INTERPOLATE] = {"interpolate", 1},
    [WS_NEARBY] = {"nearby", 1},
    [WS_INSIDE] = {"inside", 1},
    [WS_HARMONIC] = {"harmonic", 1},
    [WS_HARMONIC_TANGENT] = {"harmonic_change", 2},
    [WS_PARAMETER] = {"parameter", 0},
    [WS_NAMED] = {"named", 1},
    [WS_WEIGHT] = {"weight", 0},
    [WS_LOAD] = {"load", 0},
    [WS_STENCIL] = {"stencil", 0},
    [WS_PROFILE] = {"profile", 0},
    [WS_UNIFORM] = {"uniform", 0},
    [WS_UNKNOWN] = {"unknown", 0},
    [WS_EDGE] = {"edge", 2},
    [WS_WITHIN] = {"within", 2},
};

int ws_op_arity(ws_op op) { return operators[op].arity; }
const char *ws_op_name(ws_op op) { return operators[op].name; }

double ws_op_apply(ws_op op, double a, double b, double c) {
    switch (op) {
    case WS_NEG: return -a;
    case WS_ABS: return fabs(a);
    case WS_SQRT: return sqrt(a);
    case WS_EXP: return ws_exp(a);
    case WS_LOG: return ws_log(a);
    case WS_SIN: return ws_sin(a);
    case WS_COS: return ws_cos(a);
    case WS_ADD: return a + b;
    case WS_SUB: return a - b;
    case WS_MUL: return a * b;
    case WS_DIV: return a / b;
    case WS_POW: return ws_pow(a, b);
    case WS_MIN: return a < b ? a : b;
    case WS_MAX: return b < a ? a : b;
    case WS_LT: return a < b;
    case WS_LE: return a <= b;
    case WS_EQ: return a == b;
    case WS_WHERE: return a != 0 ? b : c;
    case WS_FMA: return fma(a, b, c);
    default: return NAN;
    }
}

/* A node's identity is all that precedes its depth; the struct has no padding there. */
enum { IDENTITY_BYTES = offsetof(ws_node, depth) };

static ws_expr *find_bucket(const ws_graph *graph, const ws_node *node) {
    uint32_t words[IDENTITY_BYTES / 4];
    memcpy(words, node, sizeof words);
    uint64_t hash = 0;
    for (size_t k = 0; k < IDENTITY_BYTES / 4; k++)
        hash = (hash ^ (hash >> 29) ^ words[k]) * 0x9e3779b97f4a7c15;
    size_t mask = 2 * (size_t)graph->capacity - 1, slot = (hash >> 32) & mask;
    while (graph->buckets[slot] != WS_NONE &&
           memcmp((const void *)&graph->nodes[graph->buckets[slot]], (const void *)node, IDENTITY_BYTES) != 0)
        slot = (slot + 1) & mask;
    return &graph->buckets[slot];
}

static bool grow(ws_graph *graph, int32_t capacity) {
    ws_node *nodes = realloc(graph->nodes, (size_t)capacity * sizeof *nodes);
    if (nodes) graph->nodes = nodes;
    ws_expr *buckets = nodes ? malloc(2 * (size_t)capacity * sizeof *buckets) : NULL;
    if (!buckets) return false;
    memset(buckets, 0xff, 2 * (size_t)capacity * sizeof *buckets);
    free(graph->buckets);
    graph->buckets = buckets;
    graph->capacity = capacity;
    for (ws_expr e = 0; e < graph->count; e++) *find_bucket(graph, &nodes[e]) = e;
    return true;
}

ws_expr ws_graph_intern(ws_graph *graph, ws_node node) {
    ws_expr known = *find_bucket(graph, &node);
    if (known != WS_NONE) return known;
    node.depth = 0;
    node.ops = WS_BIT(node.op) | (node.op == WS_COORDINATE ? WS_BIT(WS_MATERIAL) : 0);
    for (int k = 0; k < ws_op_arity(node.op); k++) {
        node.depth = ws_max(node.depth, graph->nodes[node.operand[k]].depth + 1);
        node.ops |= graph->nodes[node.operand[k]].ops;
    }
    if (node.depth > WS_MAX_DEPTH || graph->count == WS_MAX_NODES) graph->failed = true;
    if (!graph->failed && graph->count == graph->capacity) graph->failed = !grow(graph, 2 * graph->capacity);
    if (graph->failed) return WS_ZERO;
    graph->nodes[graph->count] = node;
    *find_bucket(graph, &node) = graph->count;
    return graph->count++;
}

bool ws_graph_init(ws_graph *graph) {
    *graph = (ws_graph){0};
    if (!grow(graph, 256)) return false;
    ws_constant(graph, 0);
    ws_constant(graph, 1);
    return true;
}

bool ws_graph_copy(ws_graph *copy, const ws_graph *graph) {
    *copy = (ws_graph){.count = graph->count, .failed = graph->failed};
    copy->nodes = malloc((size_t)graph->capacity * sizeof *copy->nodes);
    if (!copy->nodes) return false;
    memcpy(copy->nodes, graph->nodes, (size_t)graph->count * sizeof *copy->nodes);
    return grow(copy, graph->capacity);
}

void ws_graph_free(ws_graph *graph) {
    free(graph->nodes);
    free(graph->buckets);
    *graph = (ws_graph){0};
}

/* Whole and half powers become products and roots, which are faster and exactly rounded. */
static ws_expr simple_power(ws_graph *graph, ws_expr base, double exponent) {
    if (!(fabs(exponent) <= 16) || 2 * exponent != floor(2 * exponent)) return WS_NONE;
    if (exponent < 0) return ws_div(graph, WS_ONE, simple_power(graph, base, -exponent));
    ws_expr result = exponent == floor(exponent) ? WS_ONE : ws_unary(graph, WS_SQRT, base);
    for (int n = (int)exponent; n > 0; n /= 2) {
        if (n % 2) result = ws_mul(graph, result, base);
        if (n > 1) base = ws_mul(graph, base, base);
    }
    return result;
}

/* WS_NONE if no identity applies. */
static ws_expr simplify(ws_graph *graph, const ws_node *node) {
    ws_expr a = node->operand[0], b = node->operand[1], c = node->operand[2];
    const ws_node first = graph->nodes[a], second = graph->nodes[b];
    switch (node->op) {
    case WS_NEG: return first.op == WS_NEG ? first.operand[0] : WS_NONE;
    case WS_ADD: return a == WS_ZERO ? b : b == WS_ZERO ? a : WS_NONE;
    case WS_SUB: return b == WS_ZERO ? a : a == WS_ZERO ? ws_unary(graph, WS_NEG, b) : WS_NONE;
    case WS_MUL: return a == WS_ZERO || b == WS_ZERO ? WS_ZERO : a == WS_ONE ? b : b == WS_ONE ? a : WS_NONE;
    case WS_DIV: return a == WS_ZERO || b == WS_ONE ? a : WS_NONE;
    case WS_POW: return second.op == WS_CONSTANT ? simple_power(graph, a, second.value) : WS_NONE;
    case WS_WHERE: return b == c ? b : first.op != WS_CONSTANT ? WS_NONE : first.value != 0 ? b : c;
    case WS_DERIVATIVE:
    case WS_SECOND_DERIVATIVE: return first.op == WS_CONSTANT ? WS_ZERO : WS_NONE;
    case WS_INTERPOLATE:
    case WS_NEARBY:
    case WS_HARMONIC: return first.op == WS_CONSTANT ? a : WS_NONE;
    case WS_INSIDE: return first.ops & (WS_BIT(WS_FIELD) | WS_BIT(WS_RATE)) ? WS_NONE : a;
    case WS_EDGE:
    case WS_WITHIN: return a == b ? a : WS_NONE;
    default: return WS_NONE;
    }
}

static bool is_constant_arithmetic(const ws_graph *graph, const ws_node *node) {
    if (node->op < WS_NEG || node->op > WS_FMA) return false;
    for (int k = 0; k < ws_op_arity(node->op); k++)
        if (graph->nodes[node->operand[k]].op != WS_CONSTANT) return false;
    return true;
}

ws_expr ws_graph_add(ws_graph *graph, ws_node node) {
    if (ws_op_arity(node.op) == 0) {
        if (node.value == 0) node.value = 0; /* one zero, of one sign */
        return ws_graph_intern(graph, node);
    }
    bool folds = is_constant_arithmetic(graph, &node);
    ws_expr simpler = folds && node.op != WS_POW ? WS_NONE : simplify(graph, &node);
    if (simpler != WS_NONE) return simpler;
    if (!folds) return ws_graph_intern(graph, node);
    const ws_node *nodes = graph->nodes;
    return ws_constant(graph, ws_op_apply(node.op, nodes[node.operand[0]].value, nodes[node.operand[1]].value,
                                          nodes[node.operand[2]].value));
}

static void visit(const ws_graph *graph, ws_expr e, bool *seen, ws_expr *order, int *count) {
    if (seen[e]) return;
    seen[e] = true;
    const ws_node *node = &graph->nodes[e];
    for (int k = 0; k < ws_op_arity(node->op); k++) visit(graph, node->operand[k], seen, order, count);
    order[(*count)++] = e;
}

ws_expr *ws_graph_order(ws_graph *graph, const ws_expr *roots, int root_count, int *count) {
    bool *seen = calloc((size_t)graph->count, sizeof *seen);
    ws_expr *order = seen ? malloc((size_t)graph->count * sizeof *order) : NULL;
    *count = 0;
    if (!order) graph->failed = true;
    for (int k = 0; order && k < root_count; k++) visit(graph, roots[k], seen, order, count);
    free(seen);
    return order;
}

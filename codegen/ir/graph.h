/* The interned expression graph. Equal expressions are one node, and a node's operands precede it. */
#ifndef WS_GRAPH_H
#define WS_GRAPH_H

#include "codegen/support/axes.h"

#include <stddef.h>
#include <stdint.h>

typedef int32_t ws_expr;

/* Every graph starts with these constants. */
enum { WS_ZERO = 0, WS_ONE = 1, WS_NONE = -1 };

enum { WS_MAX_NODES = 1 << 20, WS_MAX_DEPTH = 2000 };

typedef enum {
    /* Leaves of equations. */
    WS_CONSTANT, /* value */
    WS_DT,
    WS_SPACING,    /* axis */
    WS_FIELD,      /* index, offset */
    WS_RATE,       /* index: Dt[u], read by a Dtt equation */
    WS_MATERIAL,   /* index, offset */
    WS_COORDINATE, /* axis, offset. It varies as a material does, so its `ops` have WS_MATERIAL too */

    /* Arithmetic on one cell. A comparison gives 1 or 0. */
    WS_NEG,
    WS_ABS,
    WS_SQRT,
    WS_EXP,
    WS_LOG,
    WS_SIN,
    WS_COS,
    WS_ADD,
    WS_SUB,
    WS_MUL,
    WS_DIV,
    WS_POW,
    WS_MIN,
    WS_MAX,
    WS_LT,
    WS_LE,
    WS_EQ,
    WS_WHERE,
    WS_FMA,

    /* Operators of equations, which lowering removes. */
    WS_DERIVATIVE,        /* axis */
    WS_SECOND_DERIVATIVE, /* axis */
    WS_INTERPOLATE, /* index: the axes along which it moves its operand, where nothing else decides that */
    WS_NEARBY, /* whether its operand, 0 or 1, is 1 on any node that interpolation joins to this position */
    WS_INSIDE, /* its operand, which reads a field, but 0 beyond the walls */
    WS_HARMONIC,
    WS_HARMONIC_TANGENT, /* the tangent of harmonic(first operand), given that operand's */

    /* Only in a discrete program. */
    WS_PARAMETER, /* index: a material given as one number */
    WS_NAMED,     /* index of a label: its operand, kept whole by every pass */
    WS_WEIGHT,    /* value, and the index of its label */
    WS_LOAD,      /* index of an array, offset */
    WS_STENCIL,   /* index of an array; offset[0] is the stencil */
    WS_PROFILE,   /* index, axis: varies along that axis, and exists only on its edges */
    WS_UNIFORM,   /* index: one value for all cells, known when the model is */
    WS_UNKNOWN,   /* index: stands for something while a pass solves for it */
    WS_EDGE,      /* axis; index is a set of sides: the first operand on those edges, else the second */
    WS_WITHIN,    /* axis: the first operand in rows offset[0] to offset[1] - 1, else the second */
    WS_OP_COUNT
} ws_op;

/* WS_PROFILE, WS_EDGE and WS_WITHIN speak of the cell that lies offset[WS_SHIFT] further along their axis. */
enum { WS_SHIFT = 2 };

#define WS_BIT(op) (UINT64_C(1) << (op))

typedef struct {
    double value;
    ws_op op;
    ws_expr operand[3]; /* unused ones are 0 */
    int32_t index, axis, offset[WS_AXES];
    /* Set by the graph. */
    int32_t depth;
    uint64_t ops; /* WS_BIT of every operator in the expression */
} ws_node;

typedef struct {
    ws_node *nodes;
    int32_t count, capacity;
    ws_expr *buckets;
    /* Set when memory or a limit above ran out. From then on new expressions are WS_ZERO. */
    bool failed;
} ws_graph;

bool ws_graph_init(ws_graph *graph);
bool ws_graph_copy(ws_graph *copy, const ws_graph *graph);
void ws_graph_free(ws_graph *graph);

/* Whether a leaf has a fixed value on each node, and can be read at offsets. */
static inline bool ws_is_on_grid(ws_op op) { return op == WS_MATERIAL || op == WS_COORDINATE; }

static inline bool ws_has_shift(ws_op op) { return op == WS_PROFILE || op == WS_EDGE || op == WS_WITHIN; }

int ws_op_arity(ws_op op);
const char *ws_op_name(ws_op op);

/* Adds a node, folding constants and identities such as x * 1. */
ws_expr ws_graph_add(ws_graph *graph, ws_node node);
/* Adds a node as it is, for passes that must not change a rounding or the sign of a zero. */
ws_expr ws_graph_intern(ws_graph *graph, ws_node node);

static inline ws_expr ws_constant(ws_graph *graph, double value) {
    return ws_graph_add(graph, (ws_node){.op = WS_CONSTANT, .value = value});
}
static inline ws_expr ws_leaf(ws_graph *graph, ws_op op, int index) {
    return ws_graph_add(graph, (ws_node){.op = op, .index = index});
}
static inline ws_expr ws_unary(ws_graph *graph, ws_op op, ws_expr a) {
    return ws_graph_add(graph, (ws_node){.op = op, .operand = {a}});
}
static inline ws_expr ws_binary(ws_graph *graph, ws_op op, ws_expr a, ws_expr b) {
    return ws_graph_add(graph, (ws_node){.op = op, .operand = {a, b}});
}
static inline ws_expr ws_where(ws_graph *graph, ws_expr condition, ws_expr yes, ws_expr no) {
    return ws_graph_add(graph, (ws_node){.op = WS_WHERE, .operand = {condition, yes, no}});
}
static inline ws_expr ws_add(ws_graph *graph, ws_expr a, ws_expr b) { return ws_binary(graph, WS_ADD, a, b); }
static inline ws_expr ws_sub(ws_graph *graph, ws_expr a, ws_expr b) { return ws_binary(graph, WS_SUB, a, b); }
static inline ws_expr ws_mul(ws_graph *graph, ws_expr a, ws_expr b) { return ws_binary(graph, WS_MUL, a, b); }
static inline ws_expr ws_div(ws_graph *graph, ws_expr a, ws_expr b) { return ws_binary(graph, WS_DIV, a, b); }

static inline bool ws_contains(const ws_graph *graph, ws_expr e, uint64_t ops) {
    return (graph->nodes[e].ops & ops) != 0;
}

/* One arithmetic operator in double precision, with the functions that kernels use. */
double ws_op_apply(ws_op op, double a, double b, double c);

/* The nodes that `roots` use, operands first. The caller frees the list; NULL marks the graph failed. */
ws_expr *ws_graph_order(ws_graph *graph, const ws_expr *roots, int root_count, int *count);

#endif

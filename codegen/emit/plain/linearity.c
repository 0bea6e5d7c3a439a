/* Finds out whether parts of a program are linear in the wavefield. */
#include "codegen/emit/plain/writer.h"

#include <string.h>

typedef enum { ZERO, CONSTANT, LINEAR, OTHER } dependence;

static dependence either(dependence a, dependence b) {
    return a == ZERO ? b : b == ZERO || a == b ? a : OTHER;
}

static dependence dependence_of(ws_plain_writer *w, ws_memo *known, ws_expr e) {
    if (e == WS_ZERO) return ZERO;
    if (ws_memo_get(known, e) >= 0) return (dependence)ws_memo_get(known, e);
    ws_node node = w->graph->nodes[e];
    dependence of[3] = {ZERO, ZERO, ZERO}, result;
    for (int k = 0; k < ws_op_arity(node.op); k++) of[k] = dependence_of(w, known, node.operand[k]);
    bool is_constant = of[0] <= CONSTANT && of[1] <= CONSTANT;
    switch (node.op) {
    case WS_LOAD:
        result = w->program->variables[node.index].role == WS_COEFFICIENT ? CONSTANT : LINEAR;
        break;
    case WS_STENCIL:
    case WS_UNKNOWN: result = LINEAR; break;
    case WS_NEG:
    case WS_NAMED:
    case WS_ADD:
    case WS_SUB:
    case WS_EDGE:
    case WS_WITHIN: result = either(of[0], of[1]); break;
    case WS_WHERE: result = of[0] <= CONSTANT ? either(of[1], of[2]) : OTHER; break;
    case WS_MUL: result = of[0] == CONSTANT ? of[1] : of[1] == CONSTANT ? of[0] : OTHER; break;
    case WS_DIV: result = of[1] == CONSTANT ? of[0] : OTHER; break;
    default: result = is_constant ? CONSTANT : OTHER;
    }
    return (dependence)ws_memo_set(known, w->graph, e, (int)result);
}

bool ws_is_linear_value(ws_plain_writer *w, ws_expr e) {
    ws_memo known = {0};
    bool is_linear = either(dependence_of(w, &known, e), LINEAR) == LINEAR;
    ws_memo_free(&known);
    return is_linear;
}

bool ws_is_linear_phase(ws_plain_writer *w, ws_phase phase) {
    bool is_linear = true;
    for (int s = 0; s < w->program->phases[phase].count; s++) {
        const ws_stage *stage = &w->program->stages[w->program->phases[phase].first + s];
        for (const ws_update *update = stage->updates; update < stage->updates + stage->count; update++)
            is_linear &= w->program->variables[update->variable].role == WS_TAPE ||
                         ws_is_linear_value(w, update->value);
    }
    return is_linear;
}

bool ws_needs_start(ws_plain_writer *w) {
    const ws_compile_options *options = w->run->options;
    return memchr(options->has_initial, true, sizeof options->has_initial) || !ws_is_linear_phase(w, WS_INIT);
}

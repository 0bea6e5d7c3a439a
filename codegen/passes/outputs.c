/* Splits what is recorded into channels: sums of arrays that share a time level. Receivers read those
 * straight from the arrays, and the rest of an observable is worked out after interpolation. */
#include "codegen/ir/algebra.h"
#include "codegen/ir/coupling.h"
#include "codegen/passes/builder.h"

#include <stdlib.h>

enum { WHOLE_STEP = 1, HALF_STEP = 2, MAX_TERMS = 64 };

typedef struct {
    ws_builder *builder;
    bool whole_grid;
    ws_position position;
    int first_channel, component;
    ws_memo levels;
} splitter;

static ws_expr definition_of(const ws_builder *builder, int variable) {
    for (int k = 0; k < builder->substep.pending_count; k++)
        if (builder->substep.pending[k].update.variable == variable)
            return builder->substep.pending[k].update.value;
    return WS_ZERO;
}

/* A field less its value a step before: the rate, which belongs to the half step between. */
static bool is_backward_difference(const ws_builder *builder, const ws_node *node) {
    const ws_node *a = &builder->graph->nodes[node->operand[0]],
                  *b = &builder->graph->nodes[node->operand[1]];
    return node->op == WS_SUB && a->op == WS_LOAD && b->op == WS_LOAD &&
           builder->program->variables[a->index].partner == b->index;
}

static unsigned time_levels(ws_builder *builder, ws_memo *known, ws_expr e) {
    if (ws_memo_get(known, e) >= 0) return (unsigned)ws_memo_get(known, e);
    ws_node node = builder->graph->nodes[e];
    unsigned levels = 0;
    if (is_backward_difference(builder, &node)) return HALF_STEP;
    if (node.op == WS_LOAD || node.op == WS_STENCIL) {
        const ws_variable *variable = &builder->program->variables[node.index];
        levels = variable->role == WS_TEMPORARY
                     ? time_levels(builder, known, definition_of(builder, node.index))
                 : variable->half_step ? HALF_STEP
                                       : WHOLE_STEP;
    }
    for (int k = 0; k < ws_op_arity(node.op); k++) levels |= time_levels(builder, known, node.operand[k]);
    return (unsigned)ws_memo_set(known, builder->graph, e, (int)levels);
}

/* Lists `weight` times `e` as terms, if it is such a sum. */
static bool list_terms(const splitter *s, ws_expr e, double weight, ws_channel_term *terms, int *count) {
    const ws_node *nodes = s->builder->graph->nodes, *node = &nodes[e];
    ws_expr a = node->operand[0], b = node->operand[1];
    switch (node->op) {
    case WS_LOAD:
    case WS_STENCIL: {
        bool bare = node->op == WS_LOAD;
        if (*count == MAX_TERMS ||
            (bare ? node->offset[0] || node->offset[1] || node->offset[2] : s->whole_grid))
            return false;
        terms[(*count)++] = (ws_channel_term){node->index, bare ? -1 : node->offset[0], weight};
        return true;
    }
    case WS_NEG: return list_terms(s, a, -weight, terms, count);
    case WS_ADD:
    case WS_SUB:
        return list_terms(s, a, weight, terms, count) &&
               list_terms(s, b, node->op == WS_ADD ? weight : -weight, terms, count);
    case WS_MUL:
        if (nodes[a].op == WS_CONSTANT) return list_terms(s, b, weight * nodes[a].value, terms, count);
        return nodes[b].op == WS_CONSTANT && list_terms(s, a, weight * nodes[b].value, terms, count);
    case WS_DIV: return nodes[b].op == WS_CONSTANT && list_terms(s, a, weight / nodes[b].value, terms, count);
    default: return false;
    }
}

static ws_expr add_channel(const splitter *s, const ws_channel_term *terms, int count, unsigned levels) {
    ws_program *program = s->builder->program;
    ws_channel_term *kept = WS_NEW(&program->arena, ws_channel_term, count);
    if (!kept) return WS_ZERO;
    for (int k = 0; k < count; k++) kept[k] = terms[k];
    int channel = ws_next_index(s->builder, &program->channel_count, WS_MAX_CHANNELS, "recorded terms");
    program->channels[channel] = (ws_channel){kept, count, levels == HALF_STEP, s->position, s->component};
    return ws_leaf(s->builder->graph, WS_UNKNOWN, channel - s->first_channel);
}

static ws_expr split(ws_rewriter *rewriter, ws_expr e) {
    splitter *s = rewriter->context;
    ws_builder *builder = s->builder;
    unsigned levels = time_levels(builder, &s->levels, e);
    ws_op op = builder->graph->nodes[e].op;
    bool arithmetic = op >= WS_NEG && op <= WS_FMA;
    if (levels == (WHOLE_STEP | HALF_STEP)) {
        if (!arithmetic)
            ws_build_error(
                builder, builder->place,
                "%s interpolates or differentiates a mix of fields that lie half a step apart; apply "
                "that to each of them separately",
                builder->subject);
        return WS_NONE;
    }
    ws_channel_term terms[MAX_TERMS];
    int count = 0;
    if (list_terms(s, e, 1, terms, &count)) return add_channel(s, terms, count, levels);
    /* A product with a material may be smooth where its factors jump, so it is formed on the grid. */
    if (arithmetic &&
        !ws_contains(builder->graph, e, WS_BIT(WS_MATERIAL) | (s->whole_grid ? WS_BIT(WS_STENCIL) : 0)))
        return WS_NONE;
    return add_channel(s, &(ws_channel_term){ws_store(builder, e, s->position), -1, 1}, 1, levels);
}

/* `component` is -1, or the quantity's index if that is a component of what is recorded. */
static ws_expr split_quantity(ws_builder *builder, ws_quantity quantity, bool whole_grid, int first_channel,
                              int component) {
    splitter s = {builder,       whole_grid, ws_quantity_position(&builder->staggering, quantity),
                  first_channel, component,  {0}};
    builder->subject = ws_quantity_name(builder->equations, quantity);
    ws_expr value = ws_leaf(builder->graph, WS_FIELD, quantity.index);
    if (quantity.is_observable) {
        builder->place = builder->equations->observables[quantity.index].place;
        value = builder->equations->observables[quantity.index].value;
    }
    ws_rewriter rewriter = {
        .graph = builder->graph, .replace = split, .context = &s, .only = WS_DYNAMIC | WS_BIT(WS_MATERIAL)};
    value = ws_rewrite_once(rewriter, ws_lower(builder, value, s.position));
    ws_memo_free(&s.levels);
    /* The direction weighs the channels, which is the same only if the rest is linear in them. */
    if (component >= 0 && !ws_is_linear(builder->graph, builder->equations->observables[component].value))
        ws_build_error(builder, builder->place, "the components of %s must be linear in the fields",
                       builder->subject);
    return value;
}

ws_output *ws_build_outputs(ws_builder *builder, const ws_quantity *quantities, int count, bool whole_grid) {
    ws_program *program = builder->program;
    ws_output *outputs = WS_NEW(&program->arena, ws_output, count);
    ws_begin_substep(builder, whole_grid ? "view" : "observe", false);
    builder->substep.is_output = true;
    builder->substep.is_recorded = !whole_grid;
    for (int k = 0; outputs && k < count; k++) {
        int first = program->channel_count,
            components = ws_component_count(builder->equations, quantities[k]);
        for (int c = 0; c == 0 || c < components; c++) {
            ws_quantity own = ws_component_of(builder->equations, quantities[k], c);
            ws_expr value = split_quantity(builder, own, whole_grid, first, components ? own.index : -1);
            outputs[k].value = c ? ws_add(builder->graph, outputs[k].value, value) : value;
        }
        outputs[k].channels = (ws_span){first, program->channel_count - first};
    }
    ws_end_substep(builder, 0);
    return outputs;
}

#include "codegen/analysis/patch.h"

#include "codegen/ir/staggering.h"
#include "codegen/ir/walls.h"
#include "codegen/passes/passes.h"
#include "codegen/support/vectorised.h"

#include <math.h>
#include <string.h>

enum { MAX_STEPS = WS_MAX_PATCH_STEPS, NOTHING = -1 };

/* Until arrays are assigned, a value is a field's number, or `fields` more than its step's. */
typedef struct {
    ws_program *program;
    const bool *varies;
    ws_patch *patch;
    ws_staggering staggering;
    ws_memo values;
    int input_of[WS_MAX_FIELDS];
    bool too_long;
} finder;

static int add_step(finder *f, ws_patch_step step) {
    if (step.operand == NOTHING) return step.addend;
    f->too_long |= f->patch->step_count == MAX_STEPS;
    if (f->too_long) return NOTHING;
    f->patch->steps[f->patch->step_count] = step;
    return f->patch->fields + f->patch->step_count++;
}

static ws_patch_step weighted(double weight, int operand, int addend) {
    return (ws_patch_step){
        .operand = operand, .addend = addend, .factor = NOTHING, .count = 1, .weights = {weight}};
}

static int add_product(finder *f, ws_expr factor, ws_position position, int operand, int addend) {
    ws_patch *patch = f->patch;
    if (operand == NOTHING || patch->factor_count == MAX_STEPS) return addend;
    ws_patch_step step = weighted(1, operand, addend);
    factor = ws_lower_static(f->program, f->varies, factor, position);
    for (step.factor = 0; step.factor < patch->factor_count && patch->factors[step.factor] != factor;)
        step.factor++;
    if (step.factor == patch->factor_count) patch->factors[patch->factor_count++] = factor;
    return add_step(f, step);
}

static int add_stencil(finder *f, int operand, ws_position from, int axis, int family, double scale) {
    ws_taps taps = ws_interior_row(&f->program->scheme, family, from >> axis & 1);
    ws_patch_step step = {.operand = operand,
                          .addend = NOTHING,
                          .factor = NOTHING,
                          .axis = axis,
                          .first = -WS_BAND,
                          .count = WS_BAND_WIDTH};
    for (int k = 0; k < taps.count; k++) step.weights[WS_BAND + taps.cell[k]] = scale * taps.weight[k];
    return add_step(f, step);
}

static int value_of(finder *f, ws_expr e, ws_position position, bool in_first_group);

static int right_side(finder *f, int field) {
    const ws_equations *equations = f->program->equations;
    const ws_coupling *coupling = &f->program->coupling;
    return value_of(f, equations->statements[coupling->statement[field]].right,
                    equations->fields[field].position, coupling->goes_first[field]);
}

/* The second group reads what the first has just made of the input. */
static int field_value(finder *f, const ws_node *node, bool in_first_group) {
    const ws_coupling *coupling = &f->program->coupling;
    bool first = coupling->goes_first[node->index];
    if (coupling->statement[node->index] < 0 ||
        (f->program->equations->form == WS_FORM_DT && first == in_first_group))
        return NOTHING;
    int value = first ? right_side(f, node->index) : f->input_of[node->index];
    for (int axis = 0; axis < WS_AXES; axis++) {
        ws_patch_step shift = weighted(1, value, NOTHING);
        shift.axis = axis;
        shift.first = node->offset[axis];
        if (shift.first) value = add_step(f, shift);
    }
    return value;
}

static int operator_value(finder *f, ws_expr e, ws_position position, bool in_first_group) {
    ws_node node = f->program->graph.nodes[e];
    ws_position from = ws_operand_position(&f->staggering, e, position);
    int value = value_of(f, node.operand[0], from, in_first_group);
    double spacing = f->program->scheme.grid.spacing[node.axis];
    if (node.op == WS_SECOND_DERIVATIVE)
        return add_stencil(f, value, from, node.axis, WS_SECOND, 1 / (spacing * spacing));
    if (node.op == WS_DERIVATIVE)
        return add_stencil(f, value, from, node.axis, from != position ? WS_STAGGERED : WS_CENTRED,
                           1 / spacing);
    for (int axis = 0; axis < WS_AXES; axis++)
        if ((from ^ position) >> axis & 1) value = add_stencil(f, value, from, axis, WS_MIDPOINT, 1);
    return value;
}

static int arithmetic_value(finder *f, const ws_node *node, ws_position position, bool in_first_group) {
    ws_graph *g = &f->program->graph;
    ws_expr a = node->operand[0], b = node->operand[1];
    int values[3];
    for (int k = 0; k < 3; k++) values[k] = value_of(f, node->operand[k], position, in_first_group);
    switch (node->op) {
    case WS_NEG: return add_step(f, weighted(-1, values[0], NOTHING));
    case WS_ADD: return add_step(f, weighted(1, values[1], values[0]));
    case WS_SUB: return add_step(f, weighted(-1, values[1], values[0]));
    case WS_MUL:
        return values[0] == NOTHING ? add_product(f, a, position, values[1], NOTHING)
                                    : add_product(f, b, position, values[0], NOTHING);
    case WS_DIV: return add_product(f, ws_div(g, WS_ONE, b), position, values[0], NOTHING);
    case WS_WHERE: {
        int yes = add_product(f, ws_where(g, a, WS_ONE, WS_ZERO), position, values[1], NOTHING);
        return add_product(f, ws_where(g, a, WS_ZERO, WS_ONE), position, values[2], yes);
    }
    default: return NOTHING;
    }
}

static int value_of(finder *f, ws_expr e, ws_position position, bool in_first_group) {
    ws_graph *graph = &f->program->graph;
    if (f->too_long || !ws_contains(graph, e, WS_BIT(WS_FIELD))) return NOTHING;
    int key = 16 * e + 8 * in_first_group + (int)position, known = ws_memo_get(&f->values, key);
    if (known >= 0) return known + NOTHING;
    ws_node node = graph->nodes[e];
    int value = node.op == WS_FIELD        ? field_value(f, &node, in_first_group)
                : node.op >= WS_DERIVATIVE ? operator_value(f, e, position, in_first_group)
                                           : arithmetic_value(f, &node, position, in_first_group);
    ws_memo_set(&f->values, graph, key, value - NOTHING);
    return value;
}

/* An array is used again after the last step that reads it. Those of the input and the results never are. */
static void assign_arrays(ws_patch *patch) {
    enum { VALUES = WS_MAX_FIELDS + MAX_STEPS };
    int last_use[VALUES] = {0}, array_of[VALUES] = {0}, busy_until[VALUES] = {0};
    for (int s = 0; s < patch->step_count; s++) {
        last_use[patch->steps[s].operand] = s;
        if (patch->steps[s].addend != NOTHING) last_use[patch->steps[s].addend] = s;
    }
    for (int k = 0; k < patch->fields; k++) {
        busy_until[array_of[k] = k] = MAX_STEPS;
        if (patch->outputs[k] != NOTHING) last_use[patch->outputs[k]] = MAX_STEPS;
    }
    patch->array_count = patch->fields;
    for (int s = 0; s < patch->step_count; s++) {
        ws_patch_step *step = &patch->steps[s];
        while (step->result < patch->array_count && busy_until[step->result] >= s) step->result++;
        patch->array_count = ws_max(patch->array_count, step->result + 1);
        busy_until[step->result] = last_use[patch->fields + s];
        array_of[patch->fields + s] = step->result;
        step->operand = array_of[step->operand];
        if (step->addend != NOTHING) step->addend = array_of[step->addend];
    }
    for (int k = 0; k < patch->fields; k++)
        if (patch->outputs[k] != NOTHING) patch->outputs[k] = array_of[patch->outputs[k]];
}

bool ws_find_patch(ws_program *program, const bool *varies, ws_patch *patch) {
    const ws_coupling *coupling = &program->coupling;
    *patch = (ws_patch){.steps = WS_NEW(&program->arena, ws_patch_step, MAX_STEPS),
                        .factors = WS_NEW(&program->arena, ws_expr, MAX_STEPS)};
    if (!patch->steps || !patch->factors) return false;
    finder f = {.program = program, .varies = varies, .patch = patch};
    f.staggering = (ws_staggering){.equations = program->equations, .graph = &program->graph};
    for (int field = 0; field < program->equations->field_count; field++) {
        bool is_input = program->variable_of[field] >= 0 && coupling->statement[field] >= 0 &&
                        !coupling->goes_first[field];
        f.input_of[field] = is_input ? patch->fields++ : NOTHING;
    }
    /* Through a step of its own, so that no result is an array of the input. */
    for (int field = 0; field < program->equations->field_count; field++)
        if (f.input_of[field] != NOTHING)
            patch->outputs[f.input_of[field]] = add_step(&f, weighted(1, right_side(&f, field), NOTHING));
    ws_staggering_free(&f.staggering);
    ws_memo_free(&f.values);
    assign_arrays(patch);
    return !f.too_long;
}

/* In runs of four, which compilers vectorise at any level that vectorises at all. */
static inline void add_scaled(double *restrict to, const double *restrict from, double weight, int count) {
    for (; count >= 4; count -= 4, to += 4, from += 4)
        for (int k = 0; k < 4; k++) to[k] += weight * from[k];
    for (int k = 0; k < count; k++) to[k] += weight * from[k];
}

WS_VECTORISED static void add_multiplied(double *restrict to, const double *restrict a,
                                         const double *restrict b, int count) {
    for (; count >= 4; count -= 4, to += 4, a += 4, b += 4)
        for (int k = 0; k < 4; k++) to[k] += a[k] * b[k];
    for (int k = 0; k < count; k++) to[k] += a[k] * b[k];
}

WS_VECTORISED static void add_shifted(double *to, const double *from, double weight, const int *size,
                                      int axis, int shift) {
    int inner = 1, outer = 1;
    for (int k = 0; k < WS_AXES; k++) *(k < axis ? &outer : &inner) *= size[k];
    int away = shift * (inner / size[axis]), first = ws_max(-away, 0), end = ws_min(inner - away, inner);
    for (int row = 0; first < end && row < outer; row++, to += inner, from += inner)
        add_scaled(to + first, from + first + away, weight, end - first);
}

void ws_apply_patch(const ws_patch *patch, const int *size, const double *factors, double *arrays,
                    bool unsigned_weights) {
    int cells = size[0] * size[1] * size[2];
    size_t bytes = (size_t)cells * sizeof *arrays;
    for (const ws_patch_step *step = patch->steps; step < patch->steps + patch->step_count; step++) {
        double *result = arrays + step->result * cells;
        const double *operand = arrays + step->operand * cells;
        if (step->addend == NOTHING) memset(result, 0, bytes);
        if (step->addend != NOTHING) memcpy(result, arrays + step->addend * cells, bytes);
        if (step->factor != NOTHING) {
            add_multiplied(result, factors + step->factor * cells, operand, cells);
            continue;
        }
        for (int k = 0; k < step->count; k++)
            if (step->weights[k] != 0)
                add_shifted(result, operand, unsigned_weights ? fabs(step->weights[k]) : step->weights[k],
                            size, step->axis, step->first + k);
    }
    for (int k = 0; k < patch->fields; k++)
        if (patch->outputs[k] == NOTHING)
            memset(arrays + k * cells, 0, bytes);
        else
            memcpy(arrays + k * cells, arrays + patch->outputs[k] * cells, bytes);
}

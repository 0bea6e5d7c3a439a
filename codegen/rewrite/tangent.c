#include "codegen/rewrite/tangent.h"

#include "codegen/ir/staggering.h"

#include <string.h>

/* In a wall's mirror, lowering takes these functions of a field as even. Their tangents must be too, which
 * max(t, t) makes them without altering a value. */
static ws_expr with_same_parity(ws_graph *graph, ws_expr e, ws_expr change) {
    const uint64_t even = WS_BIT(WS_ABS) | WS_BIT(WS_SQRT) | WS_BIT(WS_EXP) | WS_BIT(WS_LOG) |
                          WS_BIT(WS_COS) | WS_BIT(WS_POW) | WS_BIT(WS_MIN) | WS_BIT(WS_MAX);
    bool is_even = WS_BIT(graph->nodes[e].op) & even && ws_contains(graph, e, WS_FIELD_READS);
    return is_even ? ws_binary(graph, WS_MAX, change, change) : change;
}

static ws_expr replace_by_tangent(ws_rewriter *rewriter, ws_expr e) {
    const ws_linearised *linearised = rewriter->context;
    ws_graph *graph = rewriter->graph;
    ws_node node = graph->nodes[e];
    ws_expr change[3] = {0};
    for (int k = 0; k < ws_op_arity(node.op); k++) change[k] = ws_rewrite(rewriter, node.operand[k]);
    switch (node.op) {
    case WS_FIELD:
    case WS_RATE: node.index += linearised->original->field_count; break;
    case WS_MATERIAL:
        if (!linearised->changes[node.index]) return WS_ZERO;
        node.index += linearised->original->material_count;
        break;
    case WS_DERIVATIVE:
    case WS_SECOND_DERIVATIVE:
    case WS_INTERPOLATE: node.operand[0] = change[0]; break;
    case WS_HARMONIC:
        if (change[0] == WS_ZERO) return WS_ZERO;
        node.op = WS_HARMONIC_TANGENT;
        node.operand[1] = change[0];
        break;
    default: return with_same_parity(graph, e, ws_chain_rule(graph, e, change));
    }
    return ws_graph_add(graph, node);
}

ws_expr ws_tangent_of(ws_linearised *linearised, ws_expr e) { return ws_rewrite(&linearised->rewriter, e); }

static const char *tangent_name(ws_linearised *linearised, const char *name) {
    return ws_arena_format(&linearised->names, "%s_change", name);
}

static void add_declarations(ws_linearised *linearised) {
    const ws_equations *original = linearised->original;
    ws_equations *doubled = &linearised->equations;
    for (int k = 0; k < original->field_count; k++) {
        ws_field field = original->fields[k];
        field.name = tangent_name(linearised, field.name);
        field.rate_of += original->field_count;
        doubled->fields[doubled->field_count++] = field;
    }
    for (int k = 0; k < original->material_count; k++) {
        ws_material material = original->materials[k];
        material.name = tangent_name(linearised, material.name);
        doubled->materials[doubled->material_count++] = material;
    }
    for (int k = 0; k < original->observable_count; k++) {
        ws_observable observable = original->observables[k];
        observable.name = tangent_name(linearised, observable.name);
        observable.value = ws_tangent_of(linearised, observable.value);
        doubled->observables[doubled->observable_count++] = observable;
    }
}

/* With Next, a tangent goes just before its field, so that it reads the values that the field's own statement
 * reads. Otherwise the tangents go last, and the originals keep their leapfrog groups. */
static void add_statements(ws_linearised *linearised) {
    const ws_equations *original = linearised->original;
    ws_equations *doubled = &linearised->equations;
    bool in_turn = original->form == WS_FORM_NEXT;
    for (int k = 0; k < original->statement_count; k++) {
        ws_statement statement = original->statements[k];
        doubled->statements[in_turn ? 2 * k + 1 : k] = statement;
        statement.field += original->field_count;
        statement.right = ws_tangent_of(linearised, statement.right);
        doubled->statements[in_turn ? 2 * k : original->statement_count + k] = statement;
    }
    doubled->statement_count *= 2;
}

bool ws_tangent_equations(const ws_equations *original, const bool *changes, ws_linearised *result,
                          ws_error *error) {
    memset(result, 0, sizeof *result);
    ws_place place = original->statements[0].place;
    if (2 * original->field_count > WS_MAX_FIELDS || 2 * original->material_count > WS_MAX_MATERIALS ||
        2 * original->observable_count > WS_MAX_OBSERVABLES)
        return ws_input_error(error, place,
                              "Born modelling doubles the equations, so they may have at most %d fields, %d "
                              "materials and %d observables",
                              WS_MAX_FIELDS / 2, WS_MAX_MATERIALS / 2, WS_MAX_OBSERVABLES / 2);
    result->equations = *original;
    result->equations.linearised = true;
    result->original = original;
    memcpy(result->changes, changes, sizeof result->changes);
    ws_graph *graph = &result->equations.graph;
    if (!ws_graph_copy(graph, &original->graph)) return ws_out_of_memory(error);
    result->rewriter = (ws_rewriter){.graph = graph, .replace = replace_by_tangent, .context = result};
    add_declarations(result);
    add_statements(result);
    for (ws_correction *c = result->equations.corrections;
         c < result->equations.corrections + original->correction_count; c++) {
        ws_expr change = ws_tangent_of(result, c->of);
        if (change != WS_ZERO)
            result->equations.corrections[result->equations.correction_count++] =
                (ws_correction){change, c->position, c->material};
    }
    if (result->names.failed) return ws_out_of_memory(error);
    return !graph->failed ||
           ws_input_error(
               error, place,
               "the changes of these equations pass the limit of %d operations, nested %d deep; simplify "
               "them",
               WS_MAX_NODES, WS_MAX_DEPTH);
}

void ws_linearised_free(ws_linearised *linearised) {
    ws_memo_free(&linearised->rewriter.done);
    ws_graph_free(&linearised->equations.graph);
    ws_arena_free(&linearised->names);
}

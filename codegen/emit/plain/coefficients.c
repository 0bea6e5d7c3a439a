/* The function that works out the coefficients from the materials, and its transpose. Both run on the host.
 */
#include "codegen/emit/plain/writer.h"
#include "codegen/ir/print.h"
#include "codegen/rewrite/reverse.h"

#include <string.h>

const char *ws_position_words(ws_plain_writer *w, ws_position position) {
    const char *list = "";
    for (unsigned axis = 0; axis < WS_AXES; axis++)
        list = ws_join(w, list, ", ", ws_for_axes(w, 1U << axis, position >> axis & 1 ? "@ + 1/2" : "@", ""));
    return ws_words(w, "(%s)", list);
}

/* Describes each coefficient that is a factor of `e`, as the script wrote that. */
static void describe_factors(ws_plain_writer *w, ws_expr e, ws_position position, ws_memo *seen,
                             const char **descriptions) {
    ws_program *program = w->program;
    ws_node node = w->graph->nodes[e];
    if (!(node.ops & WS_BIT(WS_MATERIAL)) || ws_memo_get(seen, e) >= 0) return;
    ws_memo_set(seen, w->graph, e, 1);
    if (node.ops & (WS_BIT(WS_FIELD) | WS_BIT(WS_RATE))) {
        for (int k = 0; node.op < WS_DERIVATIVE && k < ws_op_arity(node.op); k++)
            describe_factors(w, node.operand[k], position, seen, descriptions);
        return;
    }
    ws_expr lowered = ws_lower_static(program, w->run->options->varies, e, position);
    for (int v = 0; v < program->variable_count; v++) {
        if (program->variables[v].role != WS_COEFFICIENT || program->variables[v].definition != lowered)
            continue;
        ws_text words = {0};
        ws_print_expression(&words, program->equations, w->graph, e);
        descriptions[v] = ws_words(w, "%s is %s at %s.", w->variables[v], ws_text_string(&words),
                                   ws_position_words(w, position));
        ws_text_free(&words);
    }
}

static ws_kernel write_host_loop(ws_plain_writer *w, const char *name, const ws_assignment *assignments,
                                 int count, const bool *written) {
    ws_text body = {0}, *out = w->out;
    int names = w->names.count;
    w->out = &body, w->indent = 1, w->locals = 0, w->in_double = true;
    ws_open_loops(w, ws_whole_box(w));
    ws_write_assignments(w, assignments, count);
    ws_close_loops(w);
    w->out = out, w->names.count = names;
    ws_kernel function = ws_write_function(w, "", name, &body, written);
    w->in_double = false;
    return function;
}

static void write_coefficients(ws_plain_writer *w) {
    ws_program *program = w->program;
    const ws_equations *equations = program->equations;
    ws_assignment *assignments = WS_NEW(&w->arena, ws_assignment, program->variable_count);
    const char *descriptions[WS_MAX_VARIABLES] = {0};
    bool written[WS_MAX_VARIABLES] = {0};
    int count = 0;
    for (int v = 0; assignments && v < program->variable_count; v++)
        if ((written[v] = program->variables[v].role == WS_COEFFICIENT))
            assignments[count++] = (ws_assignment){ws_words(w, "%s[i]", w->variables[v]),
                                                   ws_tidy(w, program->variables[v].definition),
                                                   .old = WS_NONE, .result = WS_NONE};
    if (!count) return;
    for (const ws_statement *s = equations->statements;
         s < equations->statements + equations->statement_count; s++) {
        ws_memo seen = {0};
        if (program->variable_of[s->field] >= 0)
            describe_factors(w, s->right, equations->fields[s->field].position, &seen, descriptions);
        ws_memo_free(&seen);
    }
    ws_text_add(w->out, "/* The factors that depend on the materials alone are worked out once. Between "
                        "nodes, they take a mean.");
    if (equations->correction_count)
        ws_text_add(
            w->out,
            "\n * A cell_ratio corrects such a mean for what the script's model does within the cell.");
    for (int v = 0; v < program->variable_count; v++)
        if (descriptions[v]) ws_text_format(w->out, "\n *     %s", descriptions[v]);
    ws_text_add(w->out, " */\n");
    w->coefficients = write_host_loop(w, "compute_coefficients", assignments, count, written);
}

static void write_chain_rule(ws_plain_writer *w) {
    ws_program *program = w->program;
    ws_seed *seeds = WS_NEW(&w->arena, ws_seed, program->variable_count);
    int seed_count = 0, partial_count = 0, count = 0;
    for (int v = 0; seeds && v < program->variable_count; v++) {
        if (program->variables[v].role != WS_COEFFICIENT || program->adjoint_of[v] < 0) continue;
        /* Where nothing depends on a coefficient, its own derivative may be infinite. */
        ws_expr bar = ws_leaf(w->graph, WS_LOAD, program->adjoint_of[v]);
        seeds[seed_count++] = (ws_seed){program->variables[v].definition,
                                        ws_mul(w->graph, ws_leaf(w->graph, WS_UNKNOWN, 0), bar),
                                        ws_where(w->graph, bar, WS_ONE, WS_ZERO)};
    }
    ws_partial *partials = ws_reverse(w->graph, seeds, seed_count, WS_BIT(WS_MATERIAL), &partial_count);
    ws_assignment *assignments = WS_NEW(&w->arena, ws_assignment, partial_count);
    for (int n = 0; assignments && n < partial_count * program->equations->material_count; n++) {
        int k = partial_count - 1 - n % partial_count;
        ws_node leaf = w->graph->nodes[partials[k].leaf];
        if (leaf.index == n / partial_count && w->gradients[leaf.index])
            assignments[count++] = (ws_assignment){ws_words(w, "%s[NODE%s]", w->gradients[leaf.index],
                                                            ws_cell_code(w, leaf.offset) + strlen("AT")),
                                                   ws_tidy(w, partials[k].derivative), .old = WS_NONE,
                                                   .result = WS_NONE, .adds = true};
    }
    free(partials);
    if (!count) return;
    ws_comment(w, "The chain rule through compute_coefficients. The sources' weights count as fixed. A cell "
                  "outside the grid adds to the nearest node.");
    w->unknowns = (const char *const[]){"scale"};
    w->chain_rule = write_host_loop(w, "add_to_gradients", assignments, count, NULL);
    w->unknowns = NULL;
}

void ws_write_coefficient_functions(ws_plain_writer *w) {
    write_coefficients(w);
    if (w->run->options->has_adjoint) write_chain_rule(w);
}

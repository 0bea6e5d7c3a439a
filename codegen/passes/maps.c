/* The maps around the time step: materials to coefficients, and channels to the quantities that are written
 * out. Their transposes are derived from them. */
#include "codegen/passes/builder.h"
#include "codegen/rewrite/reverse.h"

#include <stdlib.h>

/* Value k goes to component k of an operand. A last value, if `fault` is not WS_NONE, goes to WS_MAP_FAULT.
 */
static int add_map(ws_program *program, const char *purpose, ws_expr *values, int count, int operand,
                   ws_expr fault) {
    ws_map_access *targets = WS_NEW(&program->arena, ws_map_access, count + 1);
    if (!targets || !WS_RESERVE(&program->maps, 1)) return program->arena.failed = true, -1;
    for (int k = 0; k < count; k++) targets[k] = (ws_map_access){operand, k, {0}};
    if (fault != WS_NONE) targets[count].operand = WS_MAP_FAULT, values[count++] = fault;
    ws_map *map = &program->maps.items[program->maps.count];
    *map = (ws_map){.purpose = purpose};
    program->arena.failed |= !ws_make_map(&program->graph, values, targets, count, &program->arena, map);
    return program->maps.count++;
}

static ws_expr shift_read(ws_rewriter *rewriter, ws_expr e) {
    const int32_t *by = rewriter->context;
    ws_node node = rewriter->graph->nodes[e];
    if (!ws_is_on_grid(node.op) && node.op != WS_UNKNOWN) return WS_NONE;
    for (int axis = 0; axis < WS_AXES; axis++) node.offset[axis] -= by[axis];
    return ws_graph_add(rewriter->graph, node);
}

/* Adds to sums[i] what array i, read by the operator `by`, gains on a cell from every cell that reads it. The
 * cotangents come multiplied by `scales`, unless that is NULL. */
static void transpose(ws_program *program, const ws_expr *values, const ws_expr *scales, int count, ws_op by,
                      ws_expr *sums) {
    ws_graph *graph = &program->graph;
    ws_seed *seeds = WS_NEW(&program->arena, ws_seed, count);
    for (int k = 0; seeds && k < count; k++) {
        /* Where nothing depends on a value, its own derivative may be infinite. */
        ws_expr cotangent = ws_leaf(graph, WS_UNKNOWN, WS_FIRST_COTANGENT + k);
        seeds[k] = (ws_seed){values[k], ws_div(graph, cotangent, scales ? scales[k] : WS_ONE),
                             ws_where(graph, cotangent, WS_ONE, WS_ZERO)};
    }
    int partial_count = 0;
    ws_partial *partials = seeds ? ws_reverse(graph, seeds, count, WS_BIT(by), &partial_count) : NULL;
    for (int k = 0; k < partial_count; k++) {
        ws_node leaf = graph->nodes[partials[k].leaf];
        ws_rewriter shifter = {.graph = graph, .replace = shift_read, .context = leaf.offset};
        sums[leaf.index] = ws_add(graph, sums[leaf.index], ws_rewrite_once(shifter, partials[k].derivative));
    }
    free(partials);
}

static void add_output_maps(ws_program *program, ws_output *outputs, int count, bool transposed) {
    for (ws_output *output = outputs; output < outputs + count; output++) {
        output->map = output->transposed_map = -1;
        if (program->graph.nodes[output->value].op == WS_UNKNOWN) continue;
        output->map =
            add_map(program, "An output from its channels", &output->value, 1, WS_MAP_OUTPUTS, WS_NONE);
        if (!transposed) continue;
        ws_expr sums[WS_MAX_CHANNELS] = {0};
        transpose(program, &output->value, NULL, 1, WS_UNKNOWN, sums);
        output->transposed_map =
            add_map(program, "The transpose of that", sums, output->channels.count, WS_MAP_OUTPUTS, WS_NONE);
    }
}

/* 1 where any of the conditions fails. */
static ws_expr any_fails(ws_graph *graph, const ws_expr *conditions, int count) {
    ws_expr fails = WS_ZERO;
    for (int k = 0; k < count; k++) fails = ws_where(graph, conditions[k], fails, WS_ONE);
    return fails;
}

static void add_coefficient_maps(ws_program *program, const bool *differentiated) {
    ws_graph *graph = &program->graph;
    ws_expr values[WS_MAX_VARIABLES + 1], in_range[WS_MAX_VARIABLES], sums[WS_MAX_MATERIALS] = {0};
    ws_expr limit = ws_constant(graph, ws_type_max(program->scheme.type));
    int count = 0, wanted = 0;
    for (const ws_variable *v = program->variables; v < program->variables + program->variable_count; v++) {
        if (v->role != WS_COEFFICIENT) continue;
        in_range[count] = ws_binary(graph, WS_LE, ws_unary(graph, WS_ABS, v->definition), limit);
        values[count++] = v->definition;
    }
    if (count)
        program->coefficient_map = add_map(program, "The coefficients from the materials", values, count,
                                           WS_MAP_OUTPUTS, any_fails(graph, in_range, count));
    if (!differentiated) return;
    count = 0;
    ws_expr scales[WS_MAX_VARIABLES] = {0};
    for (int v = 0; v < program->variable_count; v++) {
        if (program->variables[v].role != WS_COEFFICIENT || program->adjoint_of[v] < 0) continue;
        values[count] = program->variables[v].definition;
        scales[count] = program->variables[program->adjoint_of[v]].scaled_by < 0 ? WS_ONE : values[count];
        count++;
    }
    transpose(program, values, scales, count, WS_MATERIAL, sums);
    for (int m = 0; m < program->equations->material_count; m++)
        if (differentiated[m]) sums[wanted++] = sums[m];
    if (count)
        program->material_map =
            add_map(program, "The gradients by the materials from those by the coefficients", sums, wanted,
                    WS_MAP_OUTPUTS, WS_NONE);
}

void ws_build_maps(ws_builder *builder) {
    ws_program *program = builder->program;
    add_output_maps(program, program->records, program->record_count, builder->options->has_adjoint);
    add_output_maps(program, program->views, program->view_count, false);
    program->output_map_count = program->maps.count;
    add_coefficient_maps(program, builder->options->has_adjoint ? builder->options->differentiated : NULL);
}

void ws_add_check_map(ws_program *program, const ws_expr *factors, int factor_count,
                      const ws_expr *conditions, int condition_count) {
    ws_expr *values = WS_NEW(&program->arena, ws_expr, factor_count + 1);
    for (int k = 0; values && k < factor_count; k++) values[k] = factors[k];
    if (values)
        program->check_map = add_map(
            program,
            "What a new model is checked by: its conditions, and the factors that bound its frequencies",
            values, factor_count, WS_MAP_PEAKS, any_fails(&program->graph, conditions, condition_count));
}

void ws_add_contact_map(ws_program *program, ws_expr differs) {
    program->contact_map = add_map(program, "Whether a new model has other strong contrasts than the plan",
                                   (ws_expr[1]){0}, 0, WS_MAP_OUTPUTS, differs);
}

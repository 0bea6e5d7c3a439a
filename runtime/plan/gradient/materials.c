/* The chain rule from coefficients and source gains to the script's own materials, through their averaging
 * and their continuation into the layers. */
#include "runtime/plan/flatten.h"
#include "runtime/plan/gradient/internal.h"

#include <stdlib.h>
#include <string.h>

bool ws_prepare_chain(ws_gradient *gradient, const ws_seed *seeds, int seed_count, ws_chain *chain) {
    ws_plan *plan = gradient->plan;
    ws_graph *graph = &plan->program->graph;
    int count, kept = 0;
    ws_partial *partials = ws_reverse(graph, seeds, seed_count, WS_BIT(WS_MATERIAL), &count);
    ws_node *leaves = WS_NEW(&plan->arena, ws_node, count);
    ws_expr *roots = WS_NEW(&plan->arena, ws_expr, count);
    for (int k = 0; !plan->arena.failed && k < count; k++) {
        leaves[kept] = graph->nodes[partials[k].leaf];
        roots[kept] = partials[k].derivative;
        kept += gradient->options.materials[leaves[kept].index];
    }
    free(partials);
    *chain = (ws_chain){.leaves = leaves, .count = kept};
    return !plan->arena.failed && ws_flatten(graph, roots, kept, &plan->arena, &chain->formula) &&
           !graph->failed;
}

void ws_add_to_materials(const ws_gradient *gradient, const ws_chain *chain, double *registers,
                         const int *cell, int count, double weight, ws_totals *totals) {
    const ws_plan *plan = gradient->plan;
    const int *size = plan->job.grid_size;
    for (int k = 0; k < chain->count; k++) {
        const int32_t *offset = chain->leaves[k].offset;
        const double *values = ws_formula_result(&chain->formula, registers, k);
        size_t row = (size_t)ws_node_of(plan, 0, cell[0] + offset[0]) * (size_t)size[1] +
                     (size_t)ws_node_of(plan, 1, cell[1] + offset[1]);
        size_t material = (size_t)chain->leaves[k].index;
        double *to = totals->by_material[material].data;
        int first = cell[2] + offset[2] - plan->job.grid_start[2];
        for (int j = 0; j < count; j++) {
            int z = first + j >= 0 && first + j < size[2] ? first + j
                                                          : ws_node_of(plan, 2, cell[2] + offset[2] + j);
            ws_addition addition = {material, row * (size_t)size[2] + (size_t)z, weight * values[j]};
            if (totals->additions)
                ws_text_append(totals->additions, (const char *)&addition, sizeof addition);
            else
                to[addition.node] += addition.amount;
        }
    }
}

bool ws_prepare_coefficient_chain(ws_gradient *gradient) {
    ws_plan *plan = gradient->plan;
    ws_graph *graph = &plan->program->graph;
    ws_seed *seeds = WS_NEW(&plan->arena, ws_seed, plan->formulas.coefficient_count);
    for (int c = 0; seeds && c < plan->formulas.coefficient_count; c++) {
        /* Where nothing depends on a coefficient, its own derivative may be infinite. */
        ws_expr weight = ws_leaf(graph, WS_UNKNOWN, c);
        seeds[c] = (ws_seed){plan->program->variables[plan->formulas.coefficient_variables[c]].definition,
                             weight, ws_where(graph, weight, WS_ONE, WS_ZERO)};
    }
    return seeds &&
           ws_prepare_chain(gradient, seeds, plan->formulas.coefficient_count, &gradient->coefficients);
}

typedef struct {
    ws_model_reader model;
    const double *by_coefficient; /* at the current cell */
    size_t cells;
} reader;

static void read_leaf(void *context, const ws_node *leaf, int count, double *values) {
    reader *r = context;
    if (leaf->op == WS_UNKNOWN)
        memcpy(values, r->by_coefficient + (size_t)leaf->index * r->cells, (size_t)count * sizeof *values);
    else
        ws_read_model(&r->model, leaf, count, values);
}

bool ws_pull_coefficients(const ws_gradient *gradient, ws_totals *totals) {
    const ws_chain *chain = &gradient->coefficients;
    const int *size = gradient->plan->descriptor.size;
    double *registers = malloc((size_t)chain->formula.register_count * WS_SPAN * sizeof *registers);
    if (!registers) return false;
    reader r = {{gradient->plan, &gradient->model, {0}},
                totals->by_coefficient,
                (size_t)ws_box_cells(&gradient->plan->descriptor)};
    int *cell = r.model.cell;
    for (cell[0] = 0; cell[0] < size[0]; cell[0]++)
        for (cell[1] = 0; cell[1] < size[1]; cell[1]++)
            for (cell[2] = 0; cell[2] < size[2]; cell[2] += WS_SPAN) {
                int count = ws_min(WS_SPAN, size[2] - cell[2]);
                ws_run_formula(&chain->formula, registers, count, read_leaf, &r);
                /* Cells past a period are images, which must not count again. */
                int period = gradient->plan->descriptor.period[WS_FAST];
                ws_add_to_materials(gradient, chain, registers, cell,
                                    period ? ws_min(count, period - cell[2]) : count, 1, totals);
                r.by_coefficient += count;
            }
    free(registers);
    return true;
}

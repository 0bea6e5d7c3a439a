#include "codegen/rewrite/factors.h"

#include "codegen/ir/staggering.h"

#include <stdlib.h>

typedef struct {
    const ws_equations *equations;
    ws_graph *graph;
    const ws_coupling *coupling;
    int field; /* whose equation is being read */
    ws_wave_factors found;
} finder;

/* A wave needs a derivative of the field itself, or of one whose equation differentiates that field in turn.
 */
static bool carries_waves(const finder *f, const ws_node *derivative) {
    bool found = false;
    for (int other = 0; other < f->equations->field_count && !found; other++) {
        bool answers = f->equations->form == WS_FORM_DTT
                           ? other == f->field
                           : f->coupling->reads[other][f->field] & WS_READ_ODD << 2 * derivative->axis;
        found =
            answers && ws_depends_on(f->graph, derivative->operand[0], ws_leaf(f->graph, WS_FIELD, other));
    }
    return found;
}

static void add_factors(finder *f, ws_expr root, unsigned axes) {
    int count;
    ws_expr *order = ws_graph_order(f->graph, &root, 1, &count);
    for (int n = 0; n < count; n++) {
        ws_node node = f->graph->nodes[order[n]];
        if ((node.op != WS_DERIVATIVE && node.op != WS_SECOND_DERIVATIVE) || !(axes >> node.axis & 1) ||
            !carries_waves(f, &node))
            continue;
        ws_expr factor = ws_differentiate(f->graph, root, order[n]);
        if (factor == WS_ZERO) continue;
        if (f->equations->form == WS_FORM_DTT) add_factors(f, node.operand[0], 1U << node.axis);
        int k = 0;
        while (k < f->found.count && f->found.list[k] != factor) k++;
        bool is_static = ws_contains(f->graph, factor, WS_BIT(WS_MATERIAL)) &&
                         !ws_contains(f->graph, factor, WS_FIELD_READS | WS_BIT(WS_DT));
        if (is_static && k == f->found.count && k < WS_MAX_WAVE_FACTORS)
            f->found.list[f->found.count++] = factor;
    }
    free(order);
}

ws_wave_factors ws_find_wave_factors(const ws_equations *equations, ws_graph *graph,
                                     const ws_coupling *coupling, unsigned axes) {
    finder f = {equations, graph, .coupling = coupling};
    for (int k = 0; k < equations->statement_count && equations->form != WS_FORM_NEXT; k++) {
        f.field = equations->statements[k].field;
        if (!equations->linearised || f.field < equations->field_count / 2)
            add_factors(&f, equations->statements[k].right, axes);
    }
    return f.found;
}

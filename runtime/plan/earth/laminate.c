/* A cell that holds layers of a solid is anisotropic (Backus, 1962). The fitted materials give it the right
 * stiffness across the layers. Ratios on the normal stresses' factors give it the rest. */
#include "runtime/plan/earth/averaging.h"

#include "codegen/ir/algebra.h"
#include "codegen/ir/staggering.h"

#include <math.h>
#include <stdlib.h>

bool ws_is_continuous(const ws_equations *equations, const ws_coupling *coupling, int field, int axis) {
    bool found = false;
    for (int other = 0; other < equations->field_count; other++)
        found |= (coupling->reads[other][field] & WS_READ_ODD << 2 * axis) != 0;
    return found;
}

/* Of the one field on the nodes that is a traction along this axis alone, or NULL. */
static ws_statement *normal_stress(ws_equations *equations, const ws_coupling *coupling, int axis) {
    ws_statement *found = NULL;
    for (ws_statement *s = equations->statements; s < equations->statements + equations->statement_count;
         s++) {
        const ws_field *field = &equations->fields[s->field];
        if (field->position || field->traction != 1U << axis ||
            !ws_is_continuous(equations, coupling, s->field, axis))
            continue;
        if (found) return NULL;
        found = s;
    }
    return found;
}

/* The one derivative along the axis that has a factor in an expression, or WS_NONE. */
static ws_expr normal_strain(ws_graph *graph, ws_expr right, int axis) {
    int count, found = 0;
    ws_expr *order = ws_graph_order(graph, &right, 1, &count), strain = WS_NONE;
    for (int n = 0; n < count; n++)
        if (graph->nodes[order[n]].op == WS_DERIVATIVE && graph->nodes[order[n]].axis == axis &&
            ws_differentiate(graph, right, order[n]) != WS_ZERO)
            found++, strain = order[n];
    free(order);
    return found == 1 ? strain : WS_NONE;
}

static ws_expr drop_strains(ws_rewriter *rewriter, ws_expr e) {
    const ws_expr *strains = rewriter->context;
    if (e == strains[0] || e == strains[1] || e == strains[2]) return WS_ZERO;
    return ws_moves_operand(rewriter->graph->nodes[e].op) ? e : WS_NONE;
}

void ws_add_laminate_ratios(ws_earth *earth, const ws_coupling *coupling, ws_laminate *laminate) {
    ws_equations *equations = &earth->equations;
    ws_graph *g = &equations->graph;
    ws_statement *stresses[WS_AXES] = {0};
    ws_expr strains[WS_AXES] = {WS_NONE, WS_NONE, WS_NONE}, rests[WS_AXES] = {0};
    ws_laminate own = {.exists = true};
    if (equations->form != WS_FORM_DT || equations->material_count > WS_MAX_MATERIALS / 4) return;
    for (int i = 0; i < WS_AXES; i++)
        if (ws_axis_used(equations->dimensions, i) &&
            (!(stresses[i] = normal_stress(equations, coupling, i)) ||
             (strains[i] = normal_strain(g, stresses[i]->right, i)) == WS_NONE))
            return;
    for (int k = 0; k < WS_AXES * WS_AXES; k++) {
        int i = k / WS_AXES, j = k % WS_AXES;
        if (!stresses[i] || !stresses[j]) continue;
        ws_expr entry = own.entries[i][j] = ws_differentiate(g, stresses[i]->right, strains[j]);
        rests[i] = ws_rewrite_once((ws_rewriter){g, drop_strains, .context = strains}, stresses[i]->right);
        if (ws_contains(g, entry, WS_FIELD_READS | WS_BIT(WS_DT) | WS_BIT(WS_COORDINATE)) ||
            ws_depends_on(g, rests[i], strains[j]) || (j < i && entry != own.entries[j][i]))
            return;
    }
    for (int k = 0; k < WS_AXES * WS_AXES; k++) {
        int i = k / WS_AXES, j = k % WS_AXES;
        if (!stresses[i] || !stresses[j]) continue;
        const char *name =
            ws_arena_format(&earth->arena, "cell_ratio_%c%c", ws_axis_letter(equations->dimensions, i),
                            ws_axis_letter(equations->dimensions, j));
        own.ratios[i][j] =
            j < i ? own.ratios[j][i]
                  : ws_add_hidden_material(earth, name, (ws_input){.place = earth->given->place});
        ws_expr factor = ws_mul(g, own.entries[i][j], ws_leaf(g, WS_MATERIAL, own.ratios[i][j]));
        stresses[i]->right = rests[i] = ws_add(g, rests[i], ws_mul(g, factor, strains[j]));
    }
    *laminate = own;
}

/* Exchanges the stress and the strain along one axis. Layers average in that form, and it is its own inverse.
 */
static void exchange(double matrix[WS_AXES][WS_AXES], int n) {
    double pivot = matrix[n][n];
    for (int k = 0; k < WS_AXES * WS_AXES; k++)
        if (k / WS_AXES != n && k % WS_AXES != n)
            matrix[k / WS_AXES][k % WS_AXES] -= matrix[k / WS_AXES][n] * matrix[n][k % WS_AXES] / pivot;
    for (int k = 0; k < WS_AXES; k++) {
        matrix[k][n] /= pivot;
        matrix[n][k] /= -pivot;
    }
    matrix[n][n] = 1 / pivot;
}

static double entry_of(const ws_model_planes *p, int k, int medium) {
    return ws_formula_result(&p->averaging->factors, p->registers,
                             p->averaging->factor_count + 1 + k)[medium];
}

void ws_add_to_laminate(const ws_model_planes *p, int medium, double share, ws_blend *blend) {
    double matrix[WS_AXES][WS_AXES];
    for (int k = 0; k < WS_AXES * WS_AXES; k++) matrix[k / WS_AXES][k % WS_AXES] = entry_of(p, k, medium);
    exchange(matrix, blend->normal);
    for (int k = 0; k < WS_AXES * WS_AXES; k++)
        blend->exchanged[k] += share * matrix[k / WS_AXES][k % WS_AXES];
}

void ws_find_laminate_ratios(const ws_model_planes *p, const ws_blend *blend, int medium, double *materials) {
    const ws_laminate *laminate = &p->averaging->laminate;
    double matrix[WS_AXES][WS_AXES];
    for (int k = 0; k < WS_AXES * WS_AXES; k++)
        matrix[k / WS_AXES][k % WS_AXES] = blend->exchanged[k] / blend->total;
    exchange(matrix, blend->normal);
    /* Layers of fluids must stay exactly a fluid. */
    bool differs = false, is_sound = true;
    for (int k = 0; k < WS_AXES * WS_AXES; k++) {
        double *ratio = &matrix[k / WS_AXES][k % WS_AXES];
        *ratio = *ratio == entry_of(p, k, medium) ? 1 : *ratio / entry_of(p, k, medium);
        differs |= fabs(*ratio - 1) > 1e-3;
        is_sound &= fabs(*ratio) < 1e3;
    }
    for (int k = 0; differs && is_sound && k < WS_AXES * WS_AXES; k++)
        if (laminate->ratios[k / WS_AXES][k % WS_AXES])
            materials[laminate->ratios[k / WS_AXES][k % WS_AXES]] = matrix[k / WS_AXES][k % WS_AXES];
}

/* The checks that need a whole problem, but no plan. */
#include "runtime/plan/problem.h"

#include "codegen/ir/staggering.h"
#include "codegen/support/hash.h"
#include "runtime/plan/internal.h"

static bool check_statements(const ws_equations *equations, ws_error *error) {
    bool has_statement[WS_MAX_FIELDS] = {0};
    for (int k = 0; k < equations->statement_count; k++) has_statement[equations->statements[k].field] = true;
    const char *form = equations->form == WS_FORM_DT ? "Dt" : equations->form == WS_FORM_DTT ? "Dtt" : "Next";
    for (int f = 0; f < equations->field_count; f++) {
        const ws_field *field = &equations->fields[f];
        if (has_statement[f] || field->is_rate) continue;
        return ws_input_error(
            error, field->place,
            "the field %s has no equation; give it one, or write %s[%s] = %s if it is to keep its "
            "initial value",
            field->name, form, field->name, equations->form == WS_FORM_NEXT ? field->name : "0");
    }
    return true;
}

static bool check_sides(const ws_problem *problem, ws_error *error) {
    int dimensions = problem->equations->dimensions;
    for (int axis = 0; axis < WS_AXES; axis++) {
        const ws_side *sides = problem->scheme.sides[axis];
        bool low = sides[WS_LOW].kind == WS_SIDE_PERIODIC, high = sides[WS_HIGH].kind == WS_SIDE_PERIODIC;
        if (low != high)
            return ws_input_error(
                error, sides[high].place,
                "boundary makes only one of %s and %s \"periodic\"; make both so, or neither",
                ws_side_name(dimensions, axis, WS_LOW), ws_side_name(dimensions, axis, WS_HIGH));
    }
    return true;
}

uint64_t ws_hash_gauges(uint64_t hash, const ws_shot *shot) {
    for (int r = 0; shot->gauges && r < shot->receiver_count; r++)
        hash = ws_hash(hash, shot->gauges[r].points, (size_t)shot->gauges[r].count * sizeof(ws_gauge_point));
    return hash;
}

bool ws_has_fibre(const ws_problem *problem) {
    for (const ws_shot *shot = problem->shots; shot < problem->shots + problem->shot_count; shot++)
        for (int r = 0; shot->gauges && r < shot->receiver_count; r++)
            if (shot->gauges[r].count > 1) return true;
    return false;
}

bool ws_validate_problem(const ws_problem *problem, ws_error *error) {
    if (problem->equations->graph.failed)
        return ws_input_error(
            error, problem->place,
            "the equations and sources have more than %d operations, or nest them more than %d deep; "
            "simplify them",
            WS_MAX_NODES, WS_MAX_DEPTH);
    for (const ws_shot *shot = problem->shots; shot < problem->shots + problem->shot_count; shot++)
        if (shot->receiver_count > WS_MAX_RECEIVERS)
            return ws_input_error(error, shot->receivers_place,
                                  "%d receivers are too many for one shot; use snapshots for whole fields",
                                  shot->receiver_count);
    return check_statements(problem->equations, error) && check_sides(problem, error);
}

bool ws_has_shot_models(const ws_problem *problem) {
    bool any = false;
    for (int m = 0; m < problem->equations->material_count; m++) any |= problem->model[m].by_shot;
    for (int f = 0; f < problem->equations->field_count; f++) any |= problem->initial[f].by_shot;
    return any;
}

bool ws_allows_shot_models(const ws_problem *problem) {
    return !ws_has_terrain(problem) && !ws_averages_model(problem) && !ws_has_aperture(problem);
}

static unsigned families_in(ws_staggering *staggering, ws_expr e, ws_position position) {
    if (!ws_contains(staggering->graph, e, WS_BIT(WS_DERIVATIVE) | WS_BIT(WS_SECOND_DERIVATIVE))) return 0;
    int key = e * 8 + (int)position;
    if (ws_memo_get(&staggering->checked, key) >= 0) return 0; /* counted already */
    ws_memo_set(&staggering->checked, staggering->graph, key, 1);
    ws_node node = staggering->graph->nodes[e];
    ws_position inner = ws_operand_position(staggering, e, position);
    unsigned families = 0;
    if (node.op == WS_DERIVATIVE) families = 1U << (inner == position ? WS_CENTRED : WS_STAGGERED);
    if (node.op == WS_SECOND_DERIVATIVE) families = 1U << WS_SECOND;
    for (int k = 0; k < ws_op_arity(node.op); k++)
        families |= families_in(staggering, node.operand[k], inner);
    return families;
}

unsigned ws_weight_families_used(ws_equations *equations) {
    ws_staggering staggering = {.equations = equations, .graph = &equations->graph};
    unsigned families = 0;
    for (const ws_statement *s = equations->statements;
         s < equations->statements + equations->statement_count; s++)
        families |= families_in(&staggering, s->right, equations->fields[s->field].position);
    for (int k = 0; k < equations->observable_count; k++)
        families |= families_in(&staggering, equations->observables[k].value,
                                ws_quantity_position(&staggering, (ws_quantity){true, k}));
    ws_staggering_free(&staggering);
    return families;
}

bool ws_fetch_on_host(const ws_input *input, int first, int count, ws_array *values, ws_error *error) {
    return (count && input->fetch_planes ? input->fetch_planes(input->context, first, count, values, error)
                                         : input->fetch(input->context, values, error)) &&
           ws_array_move(values, NULL, error);
}

bool ws_starts_at_rest(const ws_problem *problem) {
    bool at_rest = true;
    for (int f = 0; f < problem->equations->field_count; f++)
        at_rest &= !problem->initial[f].fetch && problem->initial[f].constant == 0;
    for (int k = 0; k < 2 * WS_AXES; k++) at_rest &= !ws_drives_fields(&problem->scheme.sides[k / 2][k % 2]);
    return at_rest;
}

#include "codegen/ir/equations.h"

#include <string.h>

static bool is_taken(const ws_equations *equations, const char *name) {
    bool taken = false;
    for (int k = 0; k < equations->field_count; k++) taken |= strcmp(equations->fields[k].name, name) == 0;
    for (int k = 0; k < equations->observable_count; k++)
        taken |= strcmp(equations->observables[k].name, name) == 0;
    return taken;
}

void ws_add_rate_fields(ws_equations *equations, ws_arena *arena) {
    /* Room is left for Born modelling, which doubles the fields. */
    if (equations->form != WS_FORM_DTT ||
        equations->field_count + equations->statement_count > WS_MAX_FIELDS / 2)
        return;
    for (int k = 0; k < equations->statement_count; k++) {
        int of = equations->statements[k].field;
        const ws_field *field = &equations->fields[of];
        ws_field rate = {.name = ws_arena_format(arena, "%s_rate", field->name),
                         .unit = field->unit ? ws_arena_format(arena, "%s/s", field->unit) : NULL,
                         .position = field->position,
                         .is_rate = true,
                         .rate_of = of,
                         .place = field->place};
        if (!is_taken(equations, rate.name)) equations->fields[equations->field_count++] = rate;
    }
}

int ws_rate_field(const ws_equations *equations, int field) {
    for (int k = 0; k < equations->field_count; k++)
        if (equations->fields[k].is_rate && equations->fields[k].rate_of == field) return k;
    return -1;
}

bool ws_reads_coordinates(const ws_equations *equations) {
    for (ws_expr e = 0; e < equations->graph.count; e++)
        if (equations->graph.nodes[e].op == WS_COORDINATE) return true;
    return false;
}

/* Lets a sweep skip the cells that no wave has reached. Each shot has a box around its sources and all its
 * values that are not 0. The first step of an advance skips nothing, and so shows that the cells outside stay
 * 0 while their neighbours are. In a run, a negative zero counts as a value, so that no bit changes. */
#include "codegen/emit/cuda.h"

bool ws_skips_cells(const ws_program *program, ws_phase phase) {
    return program->equations->dimensions == 3 && ws_is_stepping(phase) && program->starts_at_rest &&
           !program->in_parts &&
           (ws_is_backwards(phase) ? program->phases[WS_ADJOINT].count > 0 : !ws_reuses_temporaries(program));
}

void ws_write_skip(ws_coder *coder, ws_phase phase) {
    ws_program *program = coder->program;
    int reach[WS_AXES] = {0};
    for (int s = 0; s < program->phases[phase].count; s++) {
        const ws_stage *stage = &program->stages[program->phases[phase].first + s];
        ws_reach own = ws_reach_of(program, stage->updates, stage->count, -1);
        for (int axis = 0; axis < WS_AXES; axis++) reach[axis] += ws_reach_along(own, axis);
    }
    ws_write_comment(coder, "Cells that no wave can reach in this step stay as they are.");
    ws_put(coder, "int *const reached = (int *)launch.reached + blockIdx.y * WS_BOX_WORDS;");
    ws_put(coder, "const cells own = {{first, y, z}, {end, y + 1, z + LANES}}, known = fetch_box(reached);");
    ws_put(coder, "const bool is_known = own.lie_in(known);");
    const char *growth[WS_AXES];
    for (int axis = 0; axis < WS_AXES; axis++) {
        growth[axis] = ws_code(coder, "%d", reach[axis]);
        if (program->extents[axis].period)
            growth[axis] = ws_code(coder, "known.periodic_reach(%d, %d, SIZE_%d)", axis, reach[axis], axis);
    }
    ws_put(coder, "if (launch.skips && !own.meet(known, %s, %s, %s)) return;", growth[0], growth[1],
           growth[2]);
}

void ws_write_tracking(ws_coder *coder, ws_phase phase, int place) {
    ws_program *program = coder->program;
    const ws_stage *stage = &program->stages[program->phases[phase].first + place];
    ws_needs used = {0}, needs = {0};
    ws_add_needs(coder, stage->updates, stage->count, &used);
    for (int v = 0; v < program->variable_count; v++) {
        const ws_variable *variable = &program->variables[v];
        if (used.variables[v] && !variable->is_sum && variable->adjoint == ws_is_backwards(phase) &&
            (variable->role == WS_STATE || variable->role == WS_TEMPORARY))
            needs.variables[v] = needs.blocks[coder->layout->storage[v].block] = true;
    }
    ws_put(coder, "if (is_known) return;");
    ws_write_time_levels(coder, &needs, phase, place);
    ws_put(coder, "bool moves = false;");
    ws_put(coder, "for (int x = first; x < end; x++) {");
    ws_write_block_pointers(coder, &needs, phase);
    for (int v = 0; v < program->variable_count; v++) {
        if (!needs.variables[v]) continue;
        bool has_signs = program->variables[v].role == WS_STATE && !ws_is_backwards(phase);
        ws_put(coder, "moves |= has_value<%s>(%s);", has_signs ? "true" : "false",
               ws_cuda_read(coder, "load", ws_exists_code(coder, v, WS_WHOLE_BOX),
                            ws_cell_address(coder, ws_block_name(coder, v), v, NULL)));
    }
    ws_put(coder, "}");
    ws_put(coder, "if (moves) own.add_to(reached);");
}

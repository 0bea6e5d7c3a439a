/* Keeps an adjoint's stages few. An update that reads the last stage's results only on its own cell takes
 * their expressions, and joins it. */
#include "codegen/passes/adjoint/transposer.h"

#include <string.h>

/* Sources are added after a stage, and would be missed. */
static bool can_join(ws_builder *builder, const ws_stage *last, const ws_update *update) {
    const ws_substep *substep = &builder->substep;
    const ws_variable *variables = builder->program->variables;
    bool can = !update->takes_sources && !update->swaps && variables[update->variable].sampled_before < 0 &&
               (variables[update->variable].edges || variables[update->variable].role == WS_TEMPORARY);
    for (const ws_update *other = last->updates; can && other < last->updates + last->count; other++)
        can = !ws_reads_variable(builder->graph, update->value, other->variable,
                                 !other->takes_sources && !variables[other->variable].edges) &&
              !(other->swaps && ws_reads_variable(builder->graph, update->value,
                                                  variables[other->variable].partner, false)) &&
              !ws_reads_variable(builder->graph, other->value, update->variable, true);
    for (const ws_pending *other = substep->pending; can && other < substep->pending + substep->pending_count;
         other++)
        can = &other->update == update ||
              !ws_reads_variable(builder->graph, other->update.value, update->variable, false);
    return can;
}

void ws_join_substep(ws_builder *builder) {
    ws_program *program = builder->program;
    ws_substep *substep = &builder->substep;
    ws_stage *last = &program->stages[program->stage_count - 1], joined = *last;
    ws_expr *loads = WS_NEW(&program->arena, ws_expr, 2 * last->count + 1), *values = loads + last->count;
    bool *joins = WS_NEW(&program->arena, bool, substep->pending_count + 1);
    joined.updates = WS_NEW(&program->arena, ws_update, last->count + substep->pending_count + 1);
    if (program->arena.failed) return;
    memcpy(joined.updates, last->updates, (size_t)last->count * sizeof *last->updates);
    for (int k = 0; k < last->count; k++) {
        loads[k] = ws_leaf(builder->graph, WS_LOAD, last->updates[k].variable);
        values[k] = last->updates[k].value;
    }
    int left = 0;
    for (int k = 0; program->stage_count > program->phases[WS_IMAGING].first && k < substep->pending_count;
         k++)
        joins[k] = can_join(builder, last, &substep->pending[k].update);
    for (int k = 0; k < substep->pending_count; k++) {
        ws_update update = substep->pending[k].update;
        update.value =
            joins[k] ? ws_substitute(builder->graph, update.value, loads, values, last->count) : update.value;
        *(joins[k] ? &joined.updates[joined.count++] : &substep->pending[left++].update) = update;
    }
    *last = joined;
    substep->pending_count = left;
    ws_end_substep(builder, 0);
}

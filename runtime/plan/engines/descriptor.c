#include "codegen/ir/regions.h"
#include "runtime/plan/engines/engines.h"

static ws_array_facts facts_of(const ws_program *program, const ws_layout *layout, int v) {
    const ws_variable *variable = &program->variables[v];
    const ws_block *block = &layout->blocks[layout->storage[v].block];
    ws_array_facts facts = {.name = variable->field >= 0 ? program->equations->fields[variable->field].name
                                                         : variable->name,
                            .pool = block->pool,
                            .origin = block->origin + layout->storage[v].offset,
                            .stride = {block->stride[0], block->stride[1]},
                            .twin = variable->twin,
                            .carried = variable->role == WS_STATE && !ws_is_scratch_twin(program, v),
                            .whole = !variable->edges};
    for (int axis = 0; axis < WS_AXES; axis++) facts.stored.high[axis] = program->extents[axis].size;
    if (!variable->edges) return facts;
    int axis = variable->edge_axis;
    const ws_extent *extent = &program->extents[axis];
    if (!(variable->edges & WS_LOW_EDGE)) facts.stored.low[axis] = extent->high_start - layout->skip[axis];
    facts.stored.high[axis] =
        variable->edges & WS_HIGH_EDGE ? extent->size - layout->skip[axis] : extent->low_end;
    return facts;
}

static ws_stage_facts stage_facts(ws_program *program, const ws_layout *layout, ws_phase phase, int place) {
    const ws_stage *stage = &program->stages[program->phases[phase].first + place];
    ws_touch *sampled = WS_NEW(&program->arena, ws_touch, program->variable_count);
    ws_touch *injected = WS_NEW(&program->arena, ws_touch, stage->count),
             *wrapped = WS_NEW(&program->arena, ws_touch, stage->count);
    ws_stage_facts facts = {.sampled = {sampled, 0}, .injected = {injected, 0}, .wrapped = {wrapped, 0}};
    if (program->arena.failed) return facts;
    ws_reach reach = ws_reach_of(program, stage->updates, stage->count, -1);
    for (int axis = 0; axis < WS_AXES; axis++) facts.reach[axis] = ws_reach_along(reach, axis);
    for (int v = 0; ws_is_stepping(phase) && v < program->variable_count; v++)
        if (program->variables[v].sampled_before == place &&
            program->variables[v].adjoint == (phase == WS_ADJOINT))
            sampled[facts.sampled.count++] =
                (ws_touch){v, layout->storage[v].sample_set, ws_has_traded(program, phase, place, v)};
    for (int k = 0; k < stage->count; k++) {
        int v = stage->updates[k].variable;
        ws_touch touch = {v, layout->storage[v].inject_set, ws_has_traded(program, phase, place + 1, v)};
        if (stage->updates[k].takes_sources) injected[facts.injected.count++] = touch;
        if (ws_is_periodic(program) && layout->storage[v].read_nearby) wrapped[facts.wrapped.count++] = touch;
    }
    return facts;
}

bool ws_describe_anatomy(ws_program *program, const ws_layout *layout, ws_descriptor *descriptor) {
    ws_array_facts *arrays = WS_NEW(&program->arena, ws_array_facts, program->variable_count);
    ws_stage_facts *stages = WS_NEW(&program->arena, ws_stage_facts, program->stage_count);
    if (!arrays || !stages) return false;
    *descriptor = (ws_descriptor){.type = program->scheme.type,
                                  .arrays = arrays,
                                  .stages = stages,
                                  .tables_size = layout->tables_size,
                                  .late_step = ws_late_step(&program->scheme),
                                  .array_count = program->variable_count,
                                  .set_count = layout->set_count};
    for (int axis = 0; axis < WS_AXES; axis++) {
        descriptor->size[axis] = program->extents[axis].size;
        descriptor->period[axis] = program->extents[axis].period;
        descriptor->halo[axis] = layout->halo[axis];
    }
    for (ws_pool pool = 0; pool < WS_POOL_COUNT; pool++)
        descriptor->pool_size[pool] = layout->pool_size[pool];
    for (int v = 0; v < program->variable_count; v++) arrays[v] = facts_of(program, layout, v);
    for (ws_phase phase = 0; phase < WS_PHASE_COUNT; phase++) {
        descriptor->phases[phase] = program->phases[phase];
        for (int place = 0; place < program->phases[phase].count; place++)
            stages[program->phases[phase].first + place] = stage_facts(program, layout, phase, place);
    }
    return !program->arena.failed && !program->graph.failed;
}

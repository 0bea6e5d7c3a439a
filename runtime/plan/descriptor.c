/* Describes a program to the executor. */
#include "codegen/ir/lags.h"
#include "codegen/ir/regions.h"
#include "runtime/plan/internal.h"

#include <string.h>

static ws_array_info array_info(const ws_compilation *c, int v) {
    const ws_program *program = c->program;
    const ws_layout *layout = &c->layout;
    const ws_variable *variable = &program->variables[v];
    const ws_block *block = &layout->blocks[layout->storage[v].block];
    ws_array_info info = {.name = variable->field >= 0 ? program->equations->fields[variable->field].name
                                                       : variable->name,
                          .pool = block->pool,
                          .type = block->type,
                          .origin = block->origin + layout->storage[v].offset,
                          .stride = {block->stride[0], block->stride[1]},
                          .partner = variable->partner,
                          .adjoint = c->options.has_adjoint && !variable->adjoint && variable->role != WS_TAPE
                                         ? program->adjoint_of[v]
                                         : -1,
                          .edge_axis = variable->edges ? variable->edge_axis : -1,
                          .scale = variable->is_float16 ? variable->scale : -1,
                          .scaled_by = variable->scaled_by,
                          .carried = variable->role == WS_STATE && !program->variables[v].is_scratch,
                          .read_nearby = layout->storage[v].read_nearby};
    for (int axis = 0; axis < WS_AXES; axis++) info.stored.high[axis] = program->extents[axis].size;
    info.live = info.stored;
    for (const ws_node *mask = &program->graph.nodes[variable->mask]; mask->op == WS_WITHIN;
         mask = &program->graph.nodes[mask->operand[0]]) {
        info.live.low[mask->axis] = ws_max(info.live.low[mask->axis], mask->offset[0]);
        info.live.high[mask->axis] = ws_min(info.live.high[mask->axis], mask->offset[1]);
    }
    if (!variable->edges) return info;
    int axis = variable->edge_axis;
    const ws_extent *extent = &program->extents[axis];
    if (!(variable->edges & WS_LOW_EDGE)) info.stored.low[axis] = extent->high_start - layout->skip[axis];
    info.stored.high[axis] =
        variable->edges & WS_HIGH_EDGE ? extent->size - layout->skip[axis] : extent->low_end;
    return info;
}

/* The fields that sources and initial values drive stand for all that they depend on. Where there are none, a
 * wall may drive all. A tangent may start from nearly nothing, and is as stable as its field. */
static void mark_watched(const ws_compilation *c, ws_array_info *arrays) {
    const ws_equations *equations = c->program->equations;
    bool driven[WS_MAX_FIELDS] = {0}, covered[WS_MAX_FIELDS];
    int count = equations->field_count / (equations->linearised ? 2 : 1);
    for (int f = 0; f < count; f++)
        driven[f] =
            c->program->variable_of[f] >= 0 && (c->options.has_source[f] || c->options.has_initial[f]);
    memcpy(covered, driven, sizeof covered);
    ws_close_needed(equations, &c->program->coupling, covered);
    for (int f = 0; f < count; f++)
        if (c->program->variable_of[f] >= 0)
            arrays[c->program->variable_of[f]].is_watched =
                driven[f] || (!covered[f] && !equations->fields[f].is_rate);
}

static ws_stage_info stage_info(ws_program *program, const ws_layout *layout, ws_phase phase, int place) {
    const ws_stage *stage = &program->stages[program->phases[phase].first + place];
    ws_access *sampled = WS_NEW(&program->arena, ws_access, program->variable_count);
    ws_access *written = WS_NEW(&program->arena, ws_access, stage->count),
              *injected = WS_NEW(&program->arena, ws_access, stage->count),
              *wrapped = WS_NEW(&program->arena, ws_access, stage->count);
    ws_stage_info info = {
        .sampled = {sampled, 0}, .written = {written, 0}, .injected = {injected, 0}, .wrapped = {wrapped, 0}};
    if (program->arena.failed) return info;
    ws_reach reach = ws_reach_of(program, stage->updates, stage->count, -1);
    for (int axis = 0; axis < WS_AXES; axis++) info.reach[axis] = ws_reach_along(reach, axis);
    for (int v = 0; ws_is_stepping(phase) && v < program->variable_count; v++)
        if (program->variables[v].sampled_before == place &&
            program->variables[v].adjoint == ws_is_backwards(phase))
            sampled[info.sampled.count++] =
                (ws_access){v, layout->storage[v].sample_set, ws_has_swapped(program, phase, place, v)};
    for (int k = 0; k < stage->count; k++) {
        int v = stage->updates[k].variable;
        ws_access access = {v, layout->storage[v].inject_set, ws_has_swapped(program, phase, place + 1, v)};
        if (program->variables[v].role == WS_STATE && !program->variables[v].is_sum)
            written[info.written.count++] = access;
        info.writes_tapes |= program->variables[v].role == WS_TAPE;
        if (stage->updates[k].takes_sources) injected[info.injected.count++] = access;
        if (ws_is_periodic(program) && layout->storage[v].read_nearby) wrapped[info.wrapped.count++] = access;
    }
    return info;
}

static const ws_output_info *output_infos(ws_program *program, const ws_output *outputs, int count) {
    ws_output_info *infos = WS_NEW(&program->arena, ws_output_info, count);
    for (int k = 0; infos && k < count; k++)
        infos[k] = (ws_output_info){&program->channels[outputs[k].channels.first], outputs[k].channels.first,
                                    outputs[k].channels.count, outputs[k].map, outputs[k].transposed_map};
    return infos;
}

bool ws_describe_program(ws_compilation *c) {
    ws_program *program = c->program;
    const ws_layout *layout = &c->layout;
    ws_array_info *arrays = WS_NEW(&program->arena, ws_array_info, program->variable_count);
    ws_stage_info *stages = WS_NEW(&program->arena, ws_stage_info, program->stage_count);
    ws_map_info *maps = WS_NEW(&program->arena, ws_map_info, program->maps.count);
    int *finals = WS_NEW(&program->arena, int, c->options.final_count),
        *sets = WS_NEW(&program->arena, int, layout->set_count);
    ws_descriptor *d = &c->descriptor;
    *d = (ws_descriptor){.type = program->scheme.type,
                         .dimensions = program->equations->dimensions,
                         .cells = 1,
                         .reuses_temporaries = ws_reuses_temporaries(program),
                         .arrays = arrays,
                         .stages = stages,
                         .maps = maps,
                         .finals = finals,
                         .adjoint_sets = sets,
                         .records = output_infos(program, program->records, program->record_count),
                         .views = output_infos(program, program->views, program->view_count),
                         .array_count = program->variable_count,
                         .stage_count = program->stage_count,
                         .map_count = program->maps.count,
                         .record_count = program->record_count,
                         .view_count = program->view_count,
                         .final_count = c->options.final_count,
                         .set_count = layout->set_count,
                         .scale_count = ws_scale_count(program)};
    if (program->arena.failed) return false;
    for (int axis = 0; axis < WS_AXES; axis++) {
        const ws_extent *extent = &program->extents[axis];
        d->size[axis] = extent->size;
        d->period[axis] = extent->period;
        d->halo[axis] = layout->halo[axis];
        d->middle[axis][WS_LOW] = extent->low_end;
        d->middle[axis][WS_HIGH] = extent->high_start;
        d->skip[axis] = layout->skip[axis];
        d->grid_start[axis] = extent->grid_start;
        d->grid_size[axis] = program->scheme.grid.size[axis];
        d->cells *= extent->wall[WS_HIGH] - extent->wall[WS_LOW] + 1;
    }
    for (ws_pool pool = 0; pool < WS_POOL_COUNT; pool++) d->pool_size[pool] = layout->pool_size[pool];
    for (int k = 0; k < d->final_count; k++) finals[k] = program->variable_of[c->options.finals[k]];
    for (int k = 0; k < d->map_count; k++) maps[k] = program->maps.items[k].info;
    for (int v = 0; v < d->array_count; v++) arrays[v] = array_info(c, v);
    for (int v = 0; v < d->array_count; v++) {
        if (arrays[v].adjoint < 0) continue;
        const ws_storage *own = &layout->storage[v], *adjoint = &layout->storage[arrays[v].adjoint];
        arrays[arrays[v].adjoint].is_sum = arrays[v].pool == WS_POOL_SHARED;
        if (own->sample_set >= 0) sets[own->sample_set] = adjoint->inject_set;
        if (own->inject_set >= 0) sets[own->inject_set] = adjoint->sample_set;
    }
    mark_watched(c, arrays);
    for (ws_phase phase = 0; phase < WS_PHASE_COUNT; phase++) {
        d->phases[phase] = program->phases[phase];
        int lags[WS_MAX_STAGES][WS_AXES];
        if (ws_is_stepping(phase) && !ws_find_lags(program, phase, lags)) return false;
        for (int place = 0; place < program->phases[phase].count; place++) {
            ws_stage_info *own = &stages[program->phases[phase].first + place];
            *own = stage_info(program, layout, phase, place);
            if (ws_is_stepping(phase)) memcpy(own->lag, lags[place], sizeof own->lag);
        }
    }
    if (c->options.for_c_kernels) ws_describe_skipping(program, d, stages);
    return !program->arena.failed && !program->graph.failed;
}

#include "codegen/emit/pipeline.h"

#include "codegen/ir/algebra.h"
#include "codegen/ir/update_groups.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

ws_region ws_tile_region(int kind) {
    return (ws_region){{kind & WS_TILE_X_EDGE ? WS_EVERYWHERE : WS_MIDDLE, WS_MIDDLE,
                        WS_MIDDLE | (kind & WS_TILE_Z_LOW ? WS_LOW_EDGE : 0U) |
                            (kind & WS_TILE_Z_HIGH ? WS_HIGH_EDGE : 0U)}};
}

typedef struct {
    ws_program *program;
    ws_phase phase;
    ws_region region;
    ws_arena *arena;
    ws_pipeline *pipeline;
    int *current;       /* the version of each variable, or -1 */
    ws_reach **reaches; /* of each task, by variable */
    int early;
} planner;

static int add_version(ws_pipeline *pipeline, ws_version version) {
    pipeline->versions[pipeline->version_count] = version;
    return pipeline->version_count++;
}

static void add_task(planner *p, const ws_update *updates, int count, int level, const int *reads) {
    ws_pipeline *pipeline = p->pipeline;
    ws_reach *reaches = p->reaches[pipeline->task_count] =
        WS_NEW(p->arena, ws_reach, p->program->variable_count);
    if (!reaches) return;
    int lag = INT_MIN, halo[2] = {0};
    for (int v = 0; v < p->program->variable_count; v++) {
        if (reads[v] < 0) continue;
        ws_reach reach = reaches[v] = ws_reach_of(p->program, updates, count, v);
        ws_version *read = &pipeline->versions[reads[v]];
        if (!reach.any) continue;
        if (!read->loaded) lag = ws_max(lag, read->lag + reach.high[0]);
        halo[0] = ws_max(halo[0], read->halo[0] - reach.low[WS_FAST]);
        halo[1] = ws_max(halo[1], read->halo[1] + reach.high[WS_FAST]);
        read->read_nearby |= ws_reach_along(reach, 0) || ws_reach_along(reach, WS_FAST);
        pipeline->overlap.reach = ws_max(pipeline->overlap.reach, ws_reach_along(reach, WS_FAST));
    }
    if (lag == INT_MIN) lag = 0;
    pipeline->tasks[pipeline->task_count++] =
        (ws_task){level, lag, updates, count, reads, pipeline->version_count};
    for (int k = 0; k < count; k++) {
        int v = updates[k].variable;
        if (updates[k].swaps) p->current[p->program->variables[v].partner] = reads[v];
        int version = add_version(
            pipeline, (ws_version){.variable = v, .level = level, .lag = lag, .halo = {halo[0], halo[1]}});
        if (p->program->variables[v].role == WS_TAPE)
            pipeline->outlets[pipeline->outlet_count++] = (ws_outlet){version, v, -1};
        else
            p->current[v] = version;
    }
}

static void add_stage(planner *p, int place, int level) {
    ws_program *program = p->program;
    const ws_stage *stage = &program->stages[program->phases[p->phase].first + place];
    for (int v = 0; v < program->variable_count; v++)
        if (program->variables[v].sampled_before == place && p->current[v] >= 0)
            p->pipeline->outlets[p->pipeline->outlet_count++] = (ws_outlet){p->current[v], v, level};
    ws_update *updates = WS_NEW(p->arena, ws_update, stage->count),
              *sorted = WS_NEW(p->arena, ws_update, stage->count);
    int *group = WS_NEW(p->arena, int, stage->count), *reads = WS_NEW(p->arena, int, program->variable_count);
    if (p->arena->failed) return;
    memcpy(reads, p->current, (size_t)program->variable_count * sizeof *reads);
    int count = ws_specialise_stage(program, stage, p->region, updates);
    ws_group_updates(&program->graph, updates, count, group);
    for (int root = 0; root < count; root++) {
        int size = 0;
        for (int k = 0; k < count; k++)
            if (group[k] == root) sorted[size++] = updates[k];
        if (size) add_task(p, sorted, size, level, reads);
        sorted += size;
    }
}

static bool is_carried(const planner *p, const ws_variable *variable) {
    return variable->role == WS_STATE && variable->adjoint == ws_is_backwards(p->phase) &&
           (!variable->is_sum || p->phase == WS_IMAGING) &&
           (!variable->edges || variable->edges & p->region.segments[variable->edge_axis]);
}

/* Coefficients and tapes that are loaded early get queues too. The others are read where they are used. */
static void queue_constants(const planner *p, int level) {
    for (int v = 0; v < p->program->variable_count; v++) {
        ws_role role = p->program->variables[v].role;
        bool is_tape = role == WS_TAPE && p->phase == WS_IMAGING;
        if ((!is_tape && role != WS_COEFFICIENT) || (!is_tape && level > 0 && p->early == 3)) continue;
        bool early = p->early > (level > 0 && !is_tape);
        p->current[v] =
            early ? add_version(p->pipeline, (ws_version){.variable = v, .level = level, .loaded = true})
                  : -1;
    }
}

/* A load lags as little as its first use allows. */
static void place_loads(const planner *p) {
    ws_pipeline *pipeline = p->pipeline;
    for (int k = 0; k < pipeline->version_count; k++) {
        if (!pipeline->versions[k].loaded) continue;
        int lag = INT_MAX;
        for (int t = 0; t < pipeline->task_count; t++)
            for (int v = 0; v < p->program->variable_count; v++)
                if (pipeline->tasks[t].reads[v] == k && p->reaches[t][v].any)
                    lag = ws_min(lag, pipeline->tasks[t].lag - p->reaches[t][v].high[0]);

        ws_version *version = &pipeline->versions[k];
        version->lead = p->early || !p->program->variables[version->variable].edges;
        version->lag = (lag == INT_MAX ? 0 : lag) - version->lead;
    }
}

static void trace_needs(const planner *p) {
    ws_pipeline *pipeline = p->pipeline;
    ws_overlap *overlap = &pipeline->overlap;
    for (const ws_outlet *outlet = pipeline->outlets; outlet < pipeline->outlets + pipeline->outlet_count;
         outlet++) {
        ws_version *version = &pipeline->versions[outlet->version];
        version->length = 1 + version->lead;
        overlap->walk_after = ws_max(overlap->walk_after, version->lag + version->length - 1);
        for (int end = 0; end < 2; end++) overlap->halo[end] = ws_max(overlap->halo[end], version->halo[end]);
    }
    for (int t = pipeline->task_count - 1; t >= 0; t--) {
        const ws_task *task = &pipeline->tasks[t];
        int before = 0, after = 0;
        for (int k = 0; k < task->count; k++) {
            ws_version *written = &pipeline->versions[task->first_written + k];
            written->length = ws_max(written->length, 1);
            before = ws_max(before, written->rows_before);
            after = ws_max(after, written->rows_after);
        }
        for (int v = 0; v < p->program->variable_count; v++) {
            ws_reach reach = p->reaches[t][v];
            if (!reach.any) continue;
            ws_version *read = &pipeline->versions[task->reads[v]];
            read->length = ws_max(read->length, task->lag - reach.low[0] - read->lag + 1);
            read->rows_before = ws_max(read->rows_before, before - reach.low[0]);
            read->rows_after = ws_max(read->rows_after, after + reach.high[0]);
        }
    }
}

static void measure_walk(ws_pipeline *pipeline) {
    ws_overlap *overlap = &pipeline->overlap;
    int least_lag = 0, most_lag = 0;
    for (const ws_version *v = pipeline->versions; v < pipeline->versions + pipeline->version_count; v++) {
        if (!v->length) continue;
        overlap->walk_before = ws_max(overlap->walk_before, v->rows_before - v->lag + (v->loaded ? 0 : 1));
        overlap->need_before = ws_max(overlap->need_before, v->rows_before);
        overlap->need_after = ws_max(overlap->need_after, v->rows_after);
        least_lag = ws_min(least_lag, v->lag);
        most_lag = ws_max(most_lag, v->lag);
    }
    overlap->first_position = least_lag - 1;
    overlap->touch_before = overlap->walk_before + most_lag;
    overlap->touch_after = overlap->walk_after - least_lag;
}

static void list_lookups(ws_pipeline *pipeline) {
    for (const ws_task *task = pipeline->tasks; task < pipeline->tasks + pipeline->task_count; task++)
        for (int k = 0; k < task->count; k++)
            if (task->updates[k].takes_sources)
                pipeline->lookups[WS_SOURCES][pipeline->lookup_counts[WS_SOURCES]++] =
                    (ws_lookup){task->updates[k].variable, task->level, task->lag - 1};
    for (const ws_outlet *outlet = pipeline->outlets; outlet < pipeline->outlets + pipeline->outlet_count;
         outlet++) {
        const ws_version *version = &pipeline->versions[outlet->version];
        if (outlet->level >= 0)
            pipeline->lookups[WS_SAMPLES][pipeline->lookup_counts[WS_SAMPLES]++] =
                (ws_lookup){outlet->variable, outlet->level, version->lag + version->lead - 1};
    }
}

bool ws_plan_pipeline(ws_program *program, ws_phase phase, const ws_schedule *schedule, ws_region region,
                      ws_arena *arena, ws_pipeline *pipeline) {
    int steps = ws_steps_of(schedule, phase);
    int most = (steps + 1) * program->variable_count;
    *pipeline = (ws_pipeline){.versions = WS_NEW(arena, ws_version, 2 * most),
                              .tasks = WS_NEW(arena, ws_task, 2 * most),
                              .outlets = WS_NEW(arena, ws_outlet, 2 * most),
                              .lookups = {WS_NEW(arena, ws_lookup, most), WS_NEW(arena, ws_lookup, most)}};
    planner p = {program,
                 phase,
                 region,
                 arena,
                 pipeline,
                 WS_NEW(arena, int, program->variable_count),
                 WS_NEW(arena, ws_reach *, 2 * most),
                 schedule->early};
    if (arena->failed) return false;
    for (int v = 0; v < program->variable_count; v++)
        p.current[v] = is_carried(&p, &program->variables[v])
                           ? add_version(pipeline, (ws_version){.variable = v, .level = -1, .loaded = true})
                           : -1;
    for (int level = 0; level < steps; level++) {
        queue_constants(&p, level);
        for (int place = 0; place < program->phases[phase].count && !arena->failed; place++)
            add_stage(&p, place, level);
    }
    if (arena->failed) return false;
    for (int v = 0; v < program->variable_count; v++)
        if (is_carried(&p, &program->variables[v]) && !program->variables[v].is_scratch)
            pipeline->outlets[pipeline->outlet_count++] = (ws_outlet){p.current[v], v, -1};
    place_loads(&p);
    trace_needs(&p);
    measure_walk(pipeline);
    list_lookups(pipeline);
    return true;
}

int ws_tile_operations(ws_program *program, ws_phase phase, int kind) {
    ws_span stages = program->phases[phase];
    int operations = 0;
    for (const ws_stage *stage = program->stages + stages.first;
         stage < program->stages + stages.first + stages.count; stage++) {
        ws_update *updates = malloc((size_t)(stage->count + 1) * sizeof *updates);
        program->graph.failed |= !updates;
        int nodes, count = updates ? ws_specialise_stage(program, stage, ws_tile_region(kind), updates) : 0;
        free(ws_order_of_updates(&program->graph, updates, count, &nodes));
        free(updates);
        operations += nodes;
    }
    return operations;
}

/* The two edges of z get code of their own if one is much simpler, as a layer is beside a free surface. No
 * warp may then reach both. */
static bool has_unlike_edges(ws_program *program, int lanes) {
    const ws_extent *z = &program->extents[WS_FAST];
    int least = ws_min(ws_tile_operations(program, WS_STEP, WS_TILE_Z_LOW),
                       ws_tile_operations(program, WS_STEP, WS_TILE_Z_HIGH));
    return z->high_start - z->low_end >= 32 * lanes &&
           least < 0.8 * ws_tile_operations(program, WS_STEP, WS_TILE_Z_EDGE);
}

bool ws_tile_kind_occurs(ws_program *program, int lanes, int kind) {
    const ws_extent *x = &program->extents[0], *z = &program->extents[WS_FAST];
    int z_edges = kind & WS_TILE_Z_EDGE;
    bool is_one_sided = z_edges != WS_TILE_Z_EDGE;
    bool has_rows = kind & WS_TILE_X_EDGE || x->high_start > x->low_end;
    if (z->period) return has_rows && !z_edges;
    if (z_edges && is_one_sided != (!(kind & WS_TILE_X_EDGE) && has_unlike_edges(program, lanes)))
        return false;
    return has_rows && (z_edges || z->high_start - z->low_end >= 2 * 32 * lanes);
}

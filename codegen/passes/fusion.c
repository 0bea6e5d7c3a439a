/* Moves work between the stages of a step, wherever the estimate for a GPU says that it pays. Temporaries
 * that nothing reads any more are dropped. An array that a stage then overwrites while it reads its
 * neighbours gets a second copy to swap with. No bit of any result changes. */
#include "codegen/passes/fusion.h"

#include "codegen/ir/regions.h"
#include "codegen/ir/update_groups.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double LEAST_GAIN = 0.5;
/* These bound the search. */
enum { FURTHEST_MOVE = 2, MOST_PARTS = 16, MOST_ROUNDS = 64, MOST_NODES = 590 };

typedef struct {
    ws_move move;
    double times[2], gain;
} candidate;

/* A move's outcome depends on its two stages, so it is weighed again only if they change. */
typedef struct {
    const ws_update *first, *second;
    int moved_variable; /* of the first update that moves, or a negative number for the kind of move */
    double times[2];
} outcome;

typedef struct {
    ws_step_stages step;
    double times[WS_MAX_STAGES];
    WS_VECTOR(outcome) outcomes;
    candidate best;
} fuser;

static ws_stage without_occasional(ws_program *program, ws_stage stage) {
    ws_stage usual = {stage.name, WS_NEW(&program->arena, ws_update, stage.count + 1), 0, stage.source_time};
    for (int k = 0; usual.updates && k < stage.count; k++)
        if (!stage.updates[k].is_occasional) usual.updates[usual.count++] = stage.updates[k];
    return usual;
}

/* Once it is sure to be over the limit, it need not be exact. */
static double time_of(ws_program *program, ws_stage stage, double limit) {
    ws_stage usual = without_occasional(program, stage);
    double time = ws_sweep_time(program, &usual, limit);
    if (usual.count == stage.count || time > limit) return time;
    return (3 * time + ws_sweep_time(program, &stage, INFINITY)) / 4;
}

/* A run waits for its largest kernel. */
static bool compiles_quickly(const ws_step_stages *step, const ws_move *move) {
    int most = MOST_NODES;
    for (int k = 0; k < 2; k++)
        most = ws_max(most, ws_stage_size(step->program, &step->stages[move->places[k]]));
    return ws_stage_size(step->program, &move->stages[0]) <= most &&
           ws_stage_size(step->program, &move->stages[1]) <= most;
}

enum { WHOLE_STAGE = -1, EDGE_TEMPORARIES = -2, EDGE_ARRAYS = -3 };

static void weigh(fuser *f, int to, int from, int kind, ws_stage moved) {
    const ws_step_stages *step = &f->step;
    outcome own = {step->stages[to].updates, step->stages[from].updates, kind, {INFINITY}};
    const outcome *known = NULL;
    for (const outcome *other = f->outcomes.items; other < f->outcomes.items + f->outcomes.count; other++)
        if (other->first == own.first && other->second == own.second && other->moved_variable == kind)
            known = other;
    double before = f->times[to] + f->times[from];
    if (known && before - known->times[0] - known->times[1] <= f->best.gain) return;
    ws_move move;
    bool can = kind < WHOLE_STAGE ? ws_plan_postponement(step, to, kind == EDGE_TEMPORARIES, &move)
                                  : ws_plan_advance(step, to, from, moved, &move);
    can = can && compiles_quickly(step, &move);
    if (can && known) own = *known;
    if (can && !known) {
        own.times[0] = time_of(step->program, move.stages[0], before);
        if (own.times[0] < before)
            own.times[1] = time_of(step->program, move.stages[1], before - own.times[0]);
    }
    if (!known) WS_APPEND(&f->outcomes, own);
    double gain = before - own.times[0] - own.times[1];
    if (can && gain > f->best.gain) f->best = (candidate){move, {own.times[0], own.times[1]}, gain};
}

static bool covers_the_box(const ws_program *program, const ws_stage *stage) {
    bool covers = false;
    for (int k = 0; k < stage->count; k++) covers |= !program->variables[stage->updates[k].variable].edges;
    return covers;
}

static void weigh_moves_from(fuser *f, int from) {
    ws_program *program = f->step.program;
    ws_stage stage = f->step.stages[from], *parts = WS_NEW(&program->arena, ws_stage, stage.count + 1);
    int count = parts ? ws_split_stage(program, &stage, 0, &program->arena, parts) : 0;
    weigh(f, from - 1, from, EDGE_TEMPORARIES, stage);
    weigh(f, from - 1, from, EDGE_ARRAYS, stage);
    for (int to = ws_max(from - FURTHEST_MOVE, 0); to < from; to++) {
        weigh(f, to, from, WHOLE_STAGE, stage);
        /* A part that is only on edges saves too little to be worth weighing. */
        for (int k = 0; count > 1 && count <= MOST_PARTS && k < count; k++)
            if (covers_the_box(program, &parts[k]))
                weigh(f, to, from, parts[k].updates[0].variable, parts[k]);
    }
}

static void remove_stage(fuser *f, int place) {
    ws_step_stages *step = &f->step;
    for (int v = 0; v < step->program->variable_count; v++) {
        ws_variable *variable = &step->program->variables[v];
        variable->sampled_before -=
            variable->adjoint == step->is_backwards && variable->sampled_before > place;
    }
    size_t later = (size_t)(--step->count - place);
    memmove(step->stages + place, step->stages + place + 1, later * sizeof *step->stages);
    memmove(f->times + place, f->times + place + 1, later * sizeof *f->times);
    step->stages[step->count] = (ws_stage){.name = ""};
}

static bool make_best_move(fuser *f) {
    ws_program *program = f->step.program;
    f->best = (candidate){.gain = LEAST_GAIN};
    for (int from = 1; from < f->step.count && !program->graph.failed; from++) weigh_moves_from(f, from);
    ws_move *move = &f->best.move;
    if (!move->places[1]) return false;
    for (int v = 0; v < program->variable_count; v++)
        if (ws_moves_samples(&f->step, move, v)) program->variables[v].sampled_before = move->places[0];
    if (!move->stages[1].count)
        move->stages[0].name =
            ws_arena_format(&program->arena, "%s, %s", move->stages[0].name, move->stages[1].name);
    for (int k = 0; k < 2; k++) {
        f->step.stages[move->places[k]] = move->stages[k];
        f->times[move->places[k]] = f->best.times[k];
    }
    if (!move->stages[1].count) remove_stage(f, move->places[1]);
    return true;
}

static void give_second_copy(ws_builder *builder, ws_update *update) {
    ws_add_second_copy(builder, update->variable);
    update->swaps = true;
    update->is_occasional = false;
}

static void fuse_phases(ws_builder *builder, bool may_copy, ws_phase whole, ws_phase usual) {
    ws_program *program = builder->program;
    ws_stage *stages = program->stages + program->phases[whole].first,
             *others = program->stages + program->phases[usual].first;
    fuser f = {.step = {program, ws_is_backwards(whole), may_copy, stages, program->phases[whole].count}};
    for (int place = 0; place < f.step.count; place++) {
        ws_update *updates = WS_NEW(&program->arena, ws_update, stages[place].count + 1);
        if (!updates) return;
        for (int k = 0; k < stages[place].count; k++) {
            updates[k] = stages[place].updates[k];
            updates[k].is_occasional = !ws_stage_writes(program, &others[place], updates[k].variable);
        }
        stages[place].updates = updates;
        f.times[place] = time_of(program, stages[place], INFINITY);
    }
    for (int round = 0; round < MOST_ROUNDS; round++)
        if (!make_best_move(&f)) break;
    program->graph.failed |= f.outcomes.failed;
    free(f.outcomes.items);
    for (ws_stage *stage = stages; stage < stages + f.step.count; stage++)
        for (ws_update *update = stage->updates; update < stage->updates + stage->count; update++)
            if (!builder->failed && ws_reads_nearby(program, stage, ws_target_of(program, update)))
                give_second_copy(builder, update);
    for (int place = 0; place < program->phases[usual].count; place++)
        others[place] = without_occasional(program, stages[place]);
    program->phases[whole].count = program->phases[usual].count = f.step.count;
}

static void mark_unused(ws_program *program) {
    for (int v = 0; v < program->variable_count; v++)
        program->variables[v].is_unused =
            program->variables[v].role == WS_TEMPORARY && !ws_is_output(program, v);
    for (const ws_stage *stage = program->stages; stage < program->stages + program->stage_count; stage++) {
        int count;
        ws_expr *order = ws_order_of_updates(&program->graph, stage->updates, stage->count, &count);
        for (int n = 0; n < count; n++)
            if (program->graph.nodes[order[n]].op == WS_LOAD)
                program->variables[program->graph.nodes[order[n]].index].is_unused = false;
        for (int k = 0; k < stage->count; k++)
            program->variables[stage->updates[k].variable].is_unused = false;
        free(order);
    }
}

static bool meets_an_edge(ws_program *program, int axis) {
    ws_region region = WS_WHOLE_BOX;
    region.segments[axis] = WS_MIDDLE;
    bool meets = false;
    for (const ws_stage *stage = program->stages; stage < program->stages + program->stage_count; stage++) {
        ws_update *updates = WS_NEW(&program->arena, ws_update, stage->count + 1);
        int count = 0;
        ws_expr *order =
            updates ? ws_order_of_updates(&program->graph, updates,
                                          ws_specialise_stage(program, stage, region, updates), &count)
                    : NULL;
        for (int n = 0; n < count; n++) {
            const ws_node *node = &program->graph.nodes[order[n]];
            meets |= ws_has_shift(node->op) && node->axis == axis && node->offset[WS_SHIFT];
        }
        free(order);
    }
    return meets;
}

/* Cells beside an edge may now work out values that lie on it. */
static void narrow_the_middle(ws_program *program, int axis) {
    int *inner = program->extents[axis].inner, unit = axis == WS_FAST ? WS_VECTOR_CELLS : 1;
    inner[WS_LOW] = program->extents[axis].low_end;
    inner[WS_HIGH] = program->extents[axis].high_start;
    while (inner[WS_LOW] < inner[WS_HIGH] && !program->graph.failed && meets_an_edge(program, axis)) {
        inner[WS_LOW] += unit;
        inner[WS_HIGH] = ws_max(inner[WS_HIGH] - unit, inner[WS_LOW]);
    }
}

void ws_fuse_stages(ws_builder *builder, bool may_copy) {
    ws_program *program = builder->program;
    const ws_span *phases = program->phases;
    ws_stage *unfused = WS_NEW(&program->arena, ws_stage, program->stage_count);
    if (!unfused) return;
    program->unfused = memcpy(unfused, program->stages, (size_t)program->stage_count * sizeof *unfused);
    /* Until the stages are known, only the centre of the middle is sure to be inner. */
    for (ws_extent *extent = program->extents; extent < program->extents + WS_AXES; extent++) {
        extent->inner[WS_LOW] = (extent->low_end + extent->high_start) / 2;
        extent->inner[WS_HIGH] = ws_min(extent->inner[WS_LOW] + 1, extent->high_start);
    }
    fuse_phases(builder, may_copy, phases[WS_TAPING].count ? WS_TAPING : WS_STEP, WS_STEP);
    fuse_phases(builder, may_copy, WS_IMAGING, phases[WS_ADJOINT].count ? WS_ADJOINT : WS_IMAGING);
    mark_unused(program);
    for (int axis = 0; axis < WS_AXES; axis++) narrow_the_middle(program, axis);
}

/* The ways in which work can move between the stages of a step, and when they are allowed. */
#include "codegen/ir/regions.h"
#include "codegen/passes/fusion.h"

#include <string.h>

static bool reads(const ws_step_stages *step, const ws_stage *stage, int variable) {
    return ws_reach_of(step->program, stage->updates, stage->count, variable).any;
}

static bool writes(const ws_step_stages *step, const ws_stage *stage, int variable) {
    return ws_stage_writes(step->program, stage, variable);
}

/* Whether a stage reads, or with `or_writes` also writes, anything that another writes. */
static bool depends_on(const ws_step_stages *step, const ws_stage *stage, const ws_stage *other,
                       bool or_writes) {
    for (const ws_update *update = other->updates; update < other->updates + other->count; update++)
        for (int k = 0; k <= update->swaps; k++) {
            int v = k ? ws_target_of(step->program, update) : update->variable;
            if (reads(step, stage, v) || (or_writes && writes(step, stage, v))) return true;
        }
    return false;
}

static const ws_stage *stage_after(const ws_step_stages *step, const ws_move *move, int place) {
    return place == move->places[0]   ? &move->stages[0]
           : place == move->places[1] ? &move->stages[1]
                                      : &step->stages[place];
}

/* Between the start of the move's first stage and that of its second. */
static bool is_sampled_between(const ws_step_stages *step, const ws_move *move, int variable) {
    const ws_variable *own = &step->program->variables[variable];
    return own->adjoint == step->is_backwards && own->sampled_before > move->places[0] &&
           own->sampled_before <= move->places[1];
}

bool ws_moves_samples(const ws_step_stages *step, const ws_move *move, int variable) {
    return is_sampled_between(step, move, variable) &&
           (writes(step, &move->moved, variable) ||
            (!move->stages[1].count && step->program->variables[variable].sampled_before == move->places[1]));
}

bool ws_is_output(const ws_program *program, int variable) {
    for (int c = 0; c < program->channel_count; c++)
        for (int t = 0; t < program->channels[c].count; t++)
            if (program->channels[c].terms[t].variable == variable) return true;
    return program->variables[variable].sampled_before >= 0 || program->variables[variable].injected;
}

/* After the move's first stage. */
static bool is_needed(const ws_step_stages *step, const ws_move *move, int variable) {
    if (step->program->variables[variable].role != WS_TEMPORARY || ws_is_output(step->program, variable))
        return true;
    for (int place = move->places[0] + 1; place < step->count; place++) {
        if (reads(step, stage_after(step, move, place), variable)) return true;
        if (writes(step, stage_after(step, move, place), variable)) return false;
    }
    return false;
}

/* An array that a stage overwrites while it reads its neighbours needs two copies, which swap once a step. */
static bool can_swap(const ws_step_stages *step, const ws_move *move, int variable) {
    const ws_variable *own = &step->program->variables[variable];
    int swaps = 0;
    for (int place = 0; place < step->count; place++) {
        const ws_stage *stage = stage_after(step, move, place);
        swaps += writes(step, stage, variable) && ws_reads_nearby(step->program, stage, variable);
    }
    return own->role == WS_STATE && own->partner < 0 && swaps == 1;
}

static bool changes_the_middle(ws_program *program, ws_update *update) {
    ws_region middle = {{WS_MIDDLE, WS_MIDDLE, WS_MIDDLE}};
    ws_update own;
    return ws_specialise_stage(program, &(ws_stage){.updates = update, .count = 1}, middle, &own) &&
           !ws_only_takes_sources(program, &own);
}

/* A whole array is not copied for the sake of masks or sources. */
static bool can_run(const ws_step_stages *step, const ws_move *move) {
    ws_program *program = step->program;
    for (const ws_stage *stage = move->stages; stage < move->stages + 2; stage++)
        for (ws_update *update = stage->updates; update < stage->updates + stage->count; update++)
            if (ws_reads_nearby(program, stage, ws_target_of(program, update)) &&
                !(can_swap(step, move, update->variable) &&
                  (program->variables[update->variable].edges ||
                   (step->may_copy && changes_the_middle(program, update)))))
                return false;
    return true;
}

static bool begin_move(const ws_step_stages *step, int first, int second, ws_move *move) {
    *move = (ws_move){.places = {first, second}};
    for (int k = 0; k < 2; k++) {
        move->stages[k] = step->stages[move->places[k]];
        move->stages[k].count = 0;
        move->stages[k].updates = WS_NEW(&step->program->arena, ws_update,
                                         step->stages[first].count + step->stages[second].count + 1);
    }
    return !step->program->arena.failed;
}

static ws_update *append(ws_stage *stage, ws_update update) {
    stage->updates[stage->count] = update;
    return &stage->updates[stage->count++];
}

static void keep_needed_updates(const ws_step_stages *step, ws_move *move) {
    const ws_stage *first = &step->stages[move->places[0]];
    for (const ws_update *update = first->updates; update < first->updates + first->count; update++)
        if (!writes(step, &move->moved, update->variable) && is_needed(step, move, update->variable))
            append(&move->stages[0], *update);
}

/* The moved updates take the place of the first stage's updates of the same variables. */
static bool append_moved(const ws_step_stages *step, ws_move *move) {
    const ws_stage *first = &step->stages[move->places[0]];
    for (int k = 0; k < move->moved.count; k++) {
        ws_update *own = append(&move->stages[0], move->moved.updates[k]);
        for (ws_update *earlier = first->updates; earlier < first->updates + first->count; earlier++) {
            if (!writes(step, &(ws_stage){.updates = own, .count = 1}, earlier->variable) &&
                ws_target_of(step->program, earlier) != own->variable)
                continue;
            if (earlier->takes_sources || earlier->swaps || own->swaps) return false;
            own->is_occasional &= earlier->is_occasional;
        }
    }
    ws_stage *joined = &move->stages[0];
    return ws_inline_stage(step->program, first, joined->updates + joined->count - move->moved.count,
                           move->moved.count);
}

bool ws_plan_advance(const ws_step_stages *step, int to, int from, ws_stage moved, ws_move *move) {
    for (const ws_stage *between = step->stages + to + 1; between < step->stages + from; between++)
        if (depends_on(step, &moved, between, true) || depends_on(step, between, &moved, false)) return false;
    if (!begin_move(step, to, from, move)) return false;
    const ws_stage *second = &step->stages[from];
    move->moved = moved;
    for (const ws_update *update = second->updates; update < second->updates + second->count; update++)
        if (!writes(step, &moved, update->variable)) append(&move->stages[1], *update);
    for (int v = 0; v < step->program->variable_count; v++)
        for (int place = to; place < from && ws_moves_samples(step, move, v); place++)
            if (writes(step, &step->stages[place], v)) return false;
    keep_needed_updates(step, move);
    return append_moved(step, move) && can_run(step, move);
}

typedef struct {
    const ws_step_stages *step;
    const ws_stage *stage; /* the updates that stay */
    bool is_refused;
} result_finder;

/* Gives a value in the arrays as they are after a stage. */
static ws_expr read_result(ws_rewriter *rewriter, ws_expr e) {
    result_finder *finder = rewriter->context;
    const ws_stage *stage = finder->stage;
    for (const ws_update *update = stage->updates; update < stage->updates + stage->count; update++) {
        const ws_variable *variable = &finder->step->program->variables[update->variable];
        if (update->code == e && variable->role == WS_TEMPORARY && !variable->edges &&
            !update->takes_sources && !update->is_occasional)
            return ws_leaf(rewriter->graph, WS_LOAD, update->variable);
    }
    const ws_node *node = &rewriter->graph->nodes[e];
    finder->is_refused |= node->op == WS_LOAD && writes(finder->step, stage, node->index);
    return WS_NONE;
}

static bool may_be_postponed(const ws_program *program, const ws_update *update, bool only_temporaries) {
    const ws_variable *variable = &program->variables[update->variable];
    return variable->edges && !update->swaps && !ws_is_output(program, update->variable) &&
           (variable->role == WS_TEMPORARY || (variable->role == WS_STATE && !only_temporaries));
}

/* Splits a stage into two that follow each other. An update that cannot go last may keep others back. */
static void split_off(const ws_step_stages *step, const ws_stage *stage, bool only_temporaries,
                      ws_stage *stay, ws_stage *go) {
    for (const ws_update *update = stage->updates; update < stage->updates + stage->count; update++)
        if (!may_be_postponed(step->program, update, only_temporaries)) append(stay, *update);
    for (int known = -1; known < stay->count;) {
        known = stay->count;
        go->count = 0;
        for (const ws_update *update = stage->updates; update < stage->updates + stage->count; update++) {
            if (writes(step, stay, update->variable)) continue;
            result_finder finder = {step, stay, false};
            ws_update own = *update;
            own.value = own.code = ws_rewrite_once((ws_rewriter){.graph = &step->program->graph,
                                                                 .replace = read_result,
                                                                 .context = &finder,
                                                                 .keep_bits = true},
                                                   own.code);
            append(finder.is_refused ? stay : go, finder.is_refused ? *update : own);
        }
    }
}

bool ws_plan_postponement(const ws_step_stages *step, int place, bool only_temporaries, ws_move *move) {
    ws_program *program = step->program;
    ws_stage *stages = WS_NEW(&program->arena, ws_stage, step->count), stay;
    if (!begin_move(step, place, place + 1, move)) return false;
    stay = move->stages[0];
    memcpy(stages, step->stages, (size_t)step->count * sizeof *stages);
    stages[place] = move->stages[1];
    split_off(step, &step->stages[place], only_temporaries, &stay, &stages[place]);
    /* The next stage joins what has been split off, and takes its place. */
    ws_step_stages split = *step;
    split.stages = stages;
    if (!stay.count || !stages[place].count ||
        !ws_plan_advance(&split, place, place + 1, stages[place + 1], move))
        return false;
    ws_stage joined = move->stages[0];
    joined.name = stages[place + 1].name;
    /* Edge arrays are too small to be worth the copy of a whole one. */
    for (const ws_update *update = joined.updates; update < joined.updates + joined.count; update++) {
        int target = ws_target_of(program, update);
        if (!program->variables[target].edges && ws_reads_nearby(program, &joined, target) &&
            !ws_reads_nearby(program, &step->stages[place + 1], target))
            return false;
    }
    *move = (ws_move){.places = {place, place + 1}, .stages = {stay, joined}};
    return can_run(step, move);
}

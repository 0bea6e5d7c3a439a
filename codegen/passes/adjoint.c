/* The transpose of a program, stage by stage. Operators apply only to whole arrays, so a stage's transpose
 * leaves what each operator received in a temporary, and a later stage applies the transposed operators.
 * Forward values that it multiplies by are written to tapes. */
#include "codegen/ir/regions.h"
#include "codegen/passes/builder.h"
#include "codegen/rewrite/reverse.h"

#include <stdlib.h>
#include <string.h>

/* Temporaries and tapes are used again by other stages and phases. */
typedef struct {
    int variable;
    ws_expr holds; /* WS_NONE while it is free */
} slot;

/* An adjoint's value that is not stored yet. Each array is written as seldom as possible. */
typedef struct {
    ws_expr value; /* WS_NONE if it is stored */
    bool takes_sources;
} deferred;

typedef struct {
    ws_builder *builder;
    ws_program *program;
    ws_graph *graph;
    int forward_count; /* variables */
    bool stepping;
    deferred adjoints[WS_MAX_VARIABLES]; /* by forward variable */
    int first_nearby[WS_MAX_VARIABLES];  /* the first stage that reads its neighbours */
    int temporary_count, tape_count;
    slot temporaries[WS_MAX_VARIABLES], tapes[WS_MAX_VARIABLES];
    /* For the stage in hand: its updates with the tapes', and what each adjoint gains on the cell and from
     * others. */
    ws_stage *taping;
    ws_expr here[WS_MAX_VARIABLES], nearby[WS_MAX_VARIABLES];
    ws_memo reads;
    ws_memo factors; /* the stage's forward values that cotangents are multiplied by */
} transposer;

typedef struct {
    int axis;
    unsigned edges;
} zone;

static ws_expr load(const transposer *t, int variable) { return ws_leaf(t->graph, WS_LOAD, variable); }

static bool is_wanted(const transposer *t, const ws_variable *coefficient) {
    for (int m = 0; m < t->program->equations->material_count; m++) {
        if (!t->builder->options->differentiated[m]) continue;
        int nodes;
        bool found = false;
        ws_expr *order = ws_graph_order(t->graph, &coefficient->definition, 1, &nodes);
        for (int n = 0; n < nodes; n++)
            found |= t->graph->nodes[order[n]].op == WS_MATERIAL && t->graph->nodes[order[n]].index == m;
        free(order);
        if (found) return true;
    }
    return false;
}

/* A coefficient's adjoint is the gradient by it, summed over the steps. */
static void add_adjoints(transposer *t) {
    ws_program *program = t->program;
    for (int v = 0; v < t->forward_count; v++) {
        const ws_variable *forward = &program->variables[v];
        bool used =
            forward->role == WS_COEFFICIENT ? is_wanted(t, forward) : !program->variables[v].is_scratch;
        int a = program->adjoint_of[v] =
            used ? ws_add_variable(t->builder, forward->name, "_bar",
                                   forward->role == WS_TEMPORARY ? WS_TEMPORARY : WS_STATE, forward->position)
                 : -1;
        if (a < 0) continue;
        program->variables[a].adjoint = true;
        program->variables[a].is_sum = forward->role == WS_COEFFICIENT;
        program->variables[a].edge_axis = forward->edge_axis;
        program->variables[a].edges = forward->edges;
    }
}

enum { READS_FORWARD = 1, READS_ADJOINT = 2 };

static int reads_of(transposer *t, ws_expr e) {
    if (ws_memo_get(&t->reads, e) >= 0) return ws_memo_get(&t->reads, e);
    ws_node node = t->graph->nodes[e];
    int reads = 0;
    if (node.op == WS_LOAD || node.op == WS_STENCIL)
        reads = node.index >= t->forward_count                             ? READS_ADJOINT
                : t->program->variables[node.index].role == WS_COEFFICIENT ? 0
                                                                           : READS_FORWARD;
    for (int k = 0; k < ws_op_arity(node.op); k++) reads |= reads_of(t, node.operand[k]);
    return ws_memo_set(&t->reads, t->graph, e, reads);
}

/* A slot that holds `value` already, or else a free or a new one. Gives whether it was empty. */
static bool take_slot(transposer *t, ws_role role, ws_expr value, zone where, int *variable) {
    slot *slots = role == WS_TAPE ? t->tapes : t->temporaries;
    int *count = role == WS_TAPE ? &t->tape_count : &t->temporary_count, free_slot = -1;
    for (int k = 0; k < *count; k++) {
        const ws_variable *v = &t->program->variables[ *variable = slots[k].variable];
        bool same_zone = v->edges == where.edges && (!v->edges || v->edge_axis == where.axis);
        if (slots[k].holds == value && (same_zone || !v->edges)) return false;
        if (slots[k].holds == WS_NONE && same_zone && free_slot < 0) free_slot = k;
    }
    if (free_slot < 0) {
        free_slot = ws_next_index(t->builder, count, WS_MAX_VARIABLES, "arrays");
        slots[free_slot].variable =
            ws_add_variable(t->builder, role == WS_TAPE ? "tape" : "pull", "", role, 0);
        ws_variable *v = &t->program->variables[slots[free_slot].variable];
        v->adjoint = role != WS_TAPE;
        v->edge_axis = where.edges ? where.axis : 0;
        v->edges = where.edges;
    }
    slots[free_slot].holds = value;
    *variable = slots[free_slot].variable;
    return true;
}

enum { HAS_FACTORS, IS_FACTOR };

static void mark_factors(transposer *t, ws_expr e) {
    int reads = reads_of(t, e);
    if (!(reads & READS_FORWARD) || ws_memo_get(&t->factors, e) >= 0) return;
    ws_memo_set(&t->factors, t->graph, e, reads == READS_FORWARD ? IS_FACTOR : HAS_FACTORS);
    for (int k = 0; reads != READS_FORWARD && k < ws_op_arity(t->graph->nodes[e].op); k++)
        mark_factors(t, t->graph->nodes[e].operand[k]);
}

typedef struct {
    transposer *t;
    zone where;
} taper;

static ws_expr put_on_tape(ws_rewriter *rewriter, ws_expr e) {
    const taper *own = rewriter->context;
    transposer *t = own->t;
    int reads = reads_of(t, e), tape;
    ws_node node = t->graph->nodes[e];
    if (!(reads & READS_FORWARD)) return e;
    /* A sum of two values that are taped anyway takes no tape. */
    if ((node.op == WS_ADD || node.op == WS_SUB) && ws_memo_get(&t->factors, node.operand[0]) == IS_FACTOR &&
        ws_memo_get(&t->factors, node.operand[1]) == IS_FACTOR)
        return WS_NONE;
    if (reads == READS_FORWARD) {
        if (take_slot(t, WS_TAPE, e, own->where, &tape) && !t->builder->failed)
            t->taping->updates[t->taping->count++] =
                (ws_update){.variable = tape, .value = e, .statement = -1};
        return load(t, tape);
    }
    if (node.op != WS_EDGE || node.operand[1] != WS_ZERO || own->where.edges) return WS_NONE;
    taper inner = {t, {node.axis, (unsigned)node.index}};
    node.operand[0] = ws_rewrite_once(
        (ws_rewriter){.graph = t->graph, .replace = put_on_tape, .context = &inner}, node.operand[0]);
    return ws_graph_add(t->graph, node);
}

static ws_expr with_tapes(transposer *t, ws_expr e) {
    return ws_rewrite_once(
        (ws_rewriter){.graph = t->graph, .replace = put_on_tape, .context = &(taper){t, {0}}}, e);
}

static unsigned layer_edges(const ws_program *program, int axis) {
    return ws_edges_of(&program->extents[axis], ws_sides_of_kind(program, axis, WS_SIDE_ABSORB));
}

static ws_expr difference(ws_graph *graph, ws_expr a, ws_expr b) {
    ws_node top = graph->nodes[a];
    for (int k = 0; k < 2; k++) {
        if (top.operand[k] != b) continue;
        if (top.op == WS_ADD) return top.operand[!k];
        if (top.op == WS_MUL) return ws_mul(graph, ws_sub(graph, top.operand[!k], WS_ONE), b);
    }
    return ws_sub(graph, a, b);
}

/* What an operand gains from a read of its neighbours whose cotangent is given. */
static ws_expr transposed_read(transposer *t, ws_node read, ws_expr cotangent) {
    ws_graph *graph = t->graph;
    ws_node top = graph->nodes[cotangent];
    zone where = {0};
    /* A cotangent that is 0 off an edge stays there, unless the read crosses that edge into a whole array. */
    const ws_variable *operand = &t->program->variables[read.index];
    bool crosses = (read.op == WS_STENCIL ? t->program->stencils[read.offset[0]].axis == top.axis
                                          : read.offset[top.axis] != 0) &&
                   !(operand->edges && operand->edge_axis == top.axis);
    /* The edge of a layer is deep enough to hold all that the layer adds to a stencil. In 3D, keeping that
     * apart saves whole arrays. In 2D they stay in cache or in registers, and a second stencil costs more. */
    bool in_layer = (top.operand[1] == WS_ZERO || t->program->equations->dimensions == 3) &&
                    top.op == WS_EDGE && read.op == WS_STENCIL &&
                    (unsigned)top.index == layer_edges(t->program, top.axis);
    if (crosses && in_layer && top.operand[1] != WS_ZERO) {
        ws_expr added = ws_on_edges(t->builder, top.axis, (unsigned)top.index,
                                    difference(graph, top.operand[0], top.operand[1]), WS_ZERO);
        ws_expr everywhere = transposed_read(t, read, top.operand[1]);
        return ws_add_on_edges(graph, everywhere, transposed_read(t, read, added));
    }
    if (top.op == WS_EDGE && top.operand[1] == WS_ZERO && (!crosses || in_layer)) {
        where = (zone){top.axis, (unsigned)top.index};
        top = graph->nodes[cotangent = top.operand[0]];
    }
    /* Reads that differ only by a weight share a temporary. */
    ws_expr weight = WS_ONE;
    for (int k = 0; k < 2 && top.op == WS_MUL && weight == WS_ONE; k++) {
        ws_op op = graph->nodes[top.operand[k]].op;
        if (op == WS_CONSTANT || op == WS_UNIFORM) weight = top.operand[k], cotangent = top.operand[!k];
    }
    int temporary;
    if (take_slot(t, WS_TEMPORARY, cotangent, where, &temporary))
        ws_add_update(t->builder, temporary, cotangent, false);
    ws_expr gain =
        read.op == WS_STENCIL
            ? ws_apply_transpose(t->builder, temporary, read.offset[0])
            : ws_graph_add(graph, (ws_node){.op = WS_LOAD,
                                            .index = temporary,
                                            .offset = {-read.offset[0], -read.offset[1], -read.offset[2]}});
    return ws_on_edges(t->builder, where.axis, where.edges, ws_mul(graph, weight, gain),
                       where.edges ? WS_ZERO : ws_mul(graph, weight, gain));
}

static bool is_nearby(const ws_node *node) {
    return node->op == WS_STENCIL ||
           (node->op == WS_LOAD && (node->offset[0] || node->offset[1] || node->offset[2]));
}

/* Marks the variables that `e` reads, or only those whose neighbours it reads. */
static void mark_reads(const transposer *t, ws_expr e, bool only_nearby, bool *marks) {
    int count;
    ws_expr *order = ws_graph_order(t->graph, &e, 1, &count);
    for (int n = 0; n < count; n++) {
        const ws_node *node = &t->graph->nodes[order[n]];
        if (is_nearby(node) || (node->op == WS_LOAD && !only_nearby)) marks[node->index] = true;
    }
    free(order);
}

static ws_expr current(const transposer *t, int forward) {
    int adjoint = t->program->adjoint_of[forward];
    return adjoint < 0                             ? WS_ZERO
           : t->adjoints[forward].value == WS_NONE ? load(t, adjoint)
                                                   : t->adjoints[forward].value;
}

static int seed_stage(transposer *t, const ws_stage *stage, ws_seed *seeds) {
    int count = 0;
    for (const ws_update *update = stage->updates; update < stage->updates + stage->count; update++) {
        const ws_variable *variable = &t->program->variables[update->variable];
        ws_expr guard = variable->edges
                            ? ws_on_edges(t->builder, variable->edge_axis, variable->edges, WS_ONE, WS_ZERO)
                            : WS_NONE;
        ws_expr *value = &t->adjoints[update->variable].value;
        /* The name keeps the sum whole for those that share it. */
        if (*value != WS_NONE && *value != WS_ZERO)
            *value = ws_named(t->builder, variable->name, "_bar_sum", *value);
        seeds[count++] = (ws_seed){update->value, current(t, update->variable), guard};
        if (update->swaps)
            seeds[count++] = (ws_seed){load(t, update->variable), current(t, variable->partner), WS_NONE};
    }
    return count;
}

static void stage_vjp(transposer *t, const ws_stage *stage) {
    ws_program *program = t->program;
    ws_seed *seeds = WS_NEW(&program->arena, ws_seed, 2 * stage->count);
    int count = 0;
    ws_partial *partials = seeds ? ws_reverse(t->graph, seeds, seed_stage(t, stage, seeds),
                                              WS_BIT(WS_LOAD) | WS_BIT(WS_STENCIL), &count)
                                 : NULL;
    for (const ws_partial *p = partials; p && p < partials + count; p++)
        if (program->adjoint_of[t->graph->nodes[p->leaf].index] >= 0) mark_factors(t, p->derivative);
    for (const ws_partial *p = partials; p && p < partials + count; p++) {
        ws_node read = t->graph->nodes[p->leaf];
        if (program->adjoint_of[read.index] < 0) continue;
        ws_expr cotangent = with_tapes(t, p->derivative);
        if (program->variables[read.index].role != WS_COEFFICIENT &&
            reads_of(t, p->derivative) & READS_FORWARD)
            program->adjoint_needs_tapes = true;
        if (!is_nearby(&read))
            t->here[read.index] = cotangent;
        else
            t->nearby[read.index] =
                ws_add_on_edges(t->graph, t->nearby[read.index], transposed_read(t, read, cotangent));
    }
    free(partials);
    ws_memo_free(&t->factors);
}

static void store(transposer *t, int forward) {
    deferred *own = &t->adjoints[forward];
    int adjoint = t->program->adjoint_of[forward];
    bool is_unused =
        t->program->variables[forward].role == WS_TEMPORARY && own->value == WS_ZERO && !own->takes_sources;
    if (adjoint < 0 || own->value == WS_NONE || is_unused) return;
    ws_add_update(t->builder, adjoint, own->value, false)->takes_sources = own->takes_sources;
    t->program->variables[adjoint].injected |= own->takes_sources;
    *own = (deferred){.value = WS_NONE};
}

/* A stage that stores the marked adjoints, or with NULL all. */
static void add_sums(transposer *t, const char *name, const bool *marks) {
    ws_begin_substep(t->builder, ws_arena_format(&t->program->arena, "sum_for_%s", name), false);
    for (int v = 0; v < t->forward_count; v++) {
        int partner = t->program->variables[v].partner;
        if (!marks || marks[v] || (partner >= 0 && marks[partner])) store(t, v);
    }
    ws_end_substep(t->builder, 0);
}

/* Whether an adjoint's new value can wait for a later stage that has to write it anyway. It must not read an
 * adjoint that may change meanwhile. */
static bool can_wait(const transposer *t, int v, int place) {
    const ws_variable *variables = t->program->variables;
    int partner = variables[v].partner < 0 ? v : variables[v].partner;
    bool marks[WS_MAX_VARIABLES] = {0}, waits = ws_min(t->first_nearby[v], t->first_nearby[partner]) <= place;
    mark_reads(t, t->here[v], false, marks);
    mark_reads(t, t->here[partner], false, marks);
    for (int a = t->forward_count; a < t->program->variable_count; a++)
        waits &= !marks[a] || !variables[a].adjoint || a == t->program->adjoint_of[v] ||
                 a == t->program->adjoint_of[partner];
    return waits;
}

/* Slots hold other values in another stage. Tapes stay taken. So do temporaries that are still to be read,
 * which lets this stage follow their reader cell by cell. */
static void release_slots(transposer *t) {
    bool marks[WS_MAX_VARIABLES] = {0};
    for (int v = 0; v < t->forward_count; v++)
        if (t->adjoints[v].value != WS_NONE) mark_reads(t, t->adjoints[v].value, false, marks);
    for (int k = 0; k < t->temporary_count; k++)
        t->temporaries[k].holds = marks[t->temporaries[k].variable] ? WS_ZERO : WS_NONE;
    for (int k = 0; k < t->tape_count; k++)
        if (t->tapes[k].holds != WS_NONE) t->tapes[k].holds = WS_ZERO;
}

/* Stores the adjoints that a stage's transpose reads. Only those of edge arrays are summed within it, since a
 * whole array's sum would take the registers that it needs. Where the forward stage injects, the transpose
 * samples. */
static void prepare_reads(transposer *t, const ws_stage *stage) {
    ws_program *program = t->program;
    const ws_update *end = stage->updates + stage->count;
    bool marks[WS_MAX_VARIABLES] = {0};
    for (const ws_update *update = stage->updates; update < end; update++)
        marks[update->variable] = !program->variables[update->variable].edges ||
                                  t->adjoints[update->variable].takes_sources || update->takes_sources;
    add_sums(t, stage->name, marks);
    for (const ws_update *update = stage->updates; update < end; update++)
        if (update->takes_sources)
            program->variables[program->adjoint_of[update->variable]].sampled_before =
                program->stage_count - program->phases[WS_IMAGING].first;
}

static void transpose_stage(transposer *t, const ws_stage *stage, int place) {
    ws_program *program = t->program;
    memset(t->here, 0, sizeof t->here);
    memset(t->nearby, 0, sizeof t->nearby);
    ws_begin_substep(t->builder, ws_arena_format(&program->arena, "undo_%s", stage->name), false);
    stage_vjp(t, stage);
    for (int v = 0; v < t->forward_count; v++) {
        if (program->adjoint_of[v] < 0) continue;
        deferred *own = &t->adjoints[v];
        bool written = ws_stage_writes(program, stage, v),
             sampled = t->stepping && program->variables[v].sampled_before == place;
        if (written && program->variables[v].role == WS_TEMPORARY) {
            own->value = WS_ZERO;
            continue;
        }
        if (written || t->here[v] != WS_ZERO)
            own->value = ws_add_on_edges(t->graph, written ? WS_ZERO : current(t, v), t->here[v]);
        if (sampled && t->nearby[v] == WS_ZERO) *own = (deferred){current(t, v), true};
        if ((own->value != WS_ZERO || own->takes_sources) && !can_wait(t, v, place)) store(t, v);
        if (t->nearby[v] != WS_ZERO)
            *own = (deferred){ws_add_on_edges(t->graph, current(t, v), t->nearby[v]),
                              own->takes_sources || sampled};
    }
    ws_end_substep(t->builder, 0);
}

static void start_phase(transposer *t, ws_span from) {
    for (int k = 0; k < t->tape_count; k++) t->tapes[k].holds = WS_NONE;
    for (int v = 0; v < t->forward_count; v++) {
        t->adjoints[v] =
            (deferred){.value = t->program->variables[v].role == WS_TEMPORARY ? WS_ZERO : WS_NONE};
        t->first_nearby[v] = from.count;
    }
    for (int place = from.count - 1; place >= 0; place--) {
        const ws_stage *stage = &t->program->stages[from.first + place];
        bool marks[WS_MAX_VARIABLES] = {0};
        for (int k = 0; k < stage->count; k++) mark_reads(t, stage->updates[k].value, true, marks);
        for (int v = 0; v < t->forward_count; v++)
            if (marks[v]) t->first_nearby[v] = place;
    }
}

/* Transposes the stages of `from` into a new phase, and adds the tapes' updates to them. */
static void transpose_phase(transposer *t, ws_phase from, ws_phase into) {
    ws_program *program = t->program;
    ws_stage *first = program->stages + program->phases[from].first;
    t->stepping = ws_is_stepping(into);
    start_phase(t, program->phases[from]);
    program->phases[into].first = program->stage_count;
    for (int place = program->phases[from].count - 1; place >= 0 && !t->builder->failed; place--) {
        ws_stage *stage = t->taping = first + place, forward = *stage;
        release_slots(t);
        prepare_reads(t, stage);
        if (!(stage->updates = WS_NEW(&program->arena, ws_update, forward.count + WS_MAX_VARIABLES))) return;
        memcpy(stage->updates, forward.updates, (size_t)forward.count * sizeof *forward.updates);
        transpose_stage(t, &forward, place);
    }
    add_sums(t, t->stepping ? "next_step" : "gradient", NULL);
    program->phases[into].count = program->stage_count - program->phases[into].first;
}

void ws_build_adjoint(ws_builder *builder) {
    ws_program *program = builder->program;
    transposer *t = WS_NEW(&program->arena, transposer, 1);
    if (!t) return;
    t->builder = builder;
    t->program = program;
    t->graph = builder->graph;
    t->forward_count = program->variable_count;
    add_adjoints(t);
    ws_span step = program->phases[WS_STEP];
    program->phases[WS_TAPING] = (ws_span){program->stage_count, step.count};
    for (int k = 0; k < step.count; k++)
        program->stages[ws_next_index(builder, &program->stage_count, WS_MAX_STAGES, "stages")] =
            program->stages[step.first + k];
    if (!builder->failed) transpose_phase(t, WS_TAPING, WS_IMAGING);
    if (!builder->failed && builder->options->subsamples && !program->adjoint_needs_tapes)
        ws_build_plain_adjoint(builder);
    if (!builder->failed) transpose_phase(t, WS_INIT, WS_INIT_ADJOINT);
    ws_memo_free(&t->reads);
}

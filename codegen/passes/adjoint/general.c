/* The transpose of a program, stage by stage. Operators apply only to whole arrays, so a stage's transpose
 * leaves what each operator received in a temporary, and a later stage applies the transposed operators. */
#include "codegen/ir/regions.h"
#include "codegen/passes/adjoint/transposer.h"

#include <stdlib.h>
#include <string.h>

/* An adjoint's value that is not stored yet. Each array is written as seldom as possible. */
typedef struct {
    ws_expr value; /* WS_NONE if it is stored */
    bool takes_sources;
} deferred;

typedef struct {
    ws_transposer *shared;
    ws_builder *builder;
    ws_program *program;
    ws_graph *graph;
    int forward_count; /* variables */
    bool stepping;
    deferred adjoints[WS_MAX_VARIABLES]; /* by forward variable */
    int first_nearby[WS_MAX_VARIABLES];  /* the first stage that reads its neighbours */
    /* What each adjoint gains from the stage in hand, on the cell and from others. */
    ws_expr here[WS_MAX_VARIABLES], nearby[WS_MAX_VARIABLES];
} transposer;

static ws_expr load(const transposer *t, int variable) { return ws_leaf(t->graph, WS_LOAD, variable); }

/* Marks the variables that `e` reads, or only those whose neighbours it reads. */
static void mark_reads(const transposer *t, ws_expr e, bool only_nearby, bool *marks) {
    int count;
    ws_expr *order = ws_graph_order(t->graph, &e, 1, &count);
    for (int n = 0; n < count; n++) {
        const ws_node *node = &t->graph->nodes[order[n]];
        if (ws_is_nearby(node) || (node->op == WS_LOAD && !only_nearby)) marks[node->index] = true;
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
        ws_expr *value = &t->adjoints[update->variable].value;
        /* The name keeps the sum whole for those that share it. */
        if (*value != WS_NONE && *value != WS_ZERO)
            *value = ws_named(t->builder, variable->name, "_bar_sum", *value);
        seeds[count++] =
            (ws_seed){update->value, current(t, update->variable), ws_guard_of(t->builder, variable)};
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
        if (program->adjoint_of[t->graph->nodes[p->leaf].index] >= 0)
            ws_announce_cotangent(t->shared, p->derivative);
    for (const ws_partial *p = partials; p && p < partials + count; p++) {
        ws_node read = t->graph->nodes[p->leaf];
        if (program->adjoint_of[read.index] < 0) continue;
        ws_expr cotangent = ws_with_tapes(t->shared, p->derivative);
        if (program->variables[read.index].role != WS_COEFFICIENT &&
            ws_reads_forward_state(t->shared, p->derivative))
            program->adjoint_needs_tapes = true;
        if (!ws_is_nearby(&read))
            t->here[read.index] = cotangent;
        else
            t->nearby[read.index] =
                ws_add_on_edges(t->graph, t->nearby[read.index], ws_pull_back(t->shared, read, cotangent));
    }
    free(partials);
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

/* Temporaries hold other values in another stage, unless they are still to be read. That lets this stage
 * follow their reader cell by cell. */
static void release_temporaries(transposer *t) {
    bool marks[WS_MAX_VARIABLES] = {0};
    for (int v = 0; v < t->forward_count; v++)
        if (t->adjoints[v].value != WS_NONE) mark_reads(t, t->adjoints[v].value, false, marks);
    for (ws_slot *slot = t->shared->temporaries; slot < t->shared->temporaries + t->shared->temporary_count;
         slot++)
        slot->holds = marks[slot->variable] ? WS_ZERO : WS_NONE;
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
    for (int k = 0; k < t->shared->tape_count; k++) t->shared->tapes[k].holds = WS_NONE;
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
        ws_stage forward = first[place];
        release_temporaries(t);
        prepare_reads(t, &forward);
        if (!ws_begin_taping(t->shared, first + place)) return;
        transpose_stage(t, &forward, place);
    }
    add_sums(t, t->stepping ? "next_step" : "gradient", NULL);
    program->phases[into].count = program->stage_count - program->phases[into].first;
}

void ws_transpose_stages(ws_transposer *shared) {
    ws_builder *builder = shared->builder;
    transposer *t = WS_NEW(&shared->program->arena, transposer, 1);
    if (!t) return;
    t->shared = shared;
    t->builder = builder;
    t->program = shared->program;
    t->graph = shared->graph;
    t->forward_count = shared->forward_count;
    transpose_phase(t, WS_TAPING, WS_IMAGING);
    if (!builder->failed && builder->options->subsamples && !t->program->adjoint_needs_tapes)
        ws_build_plain_adjoint(builder);
    if (!builder->failed) transpose_phase(t, WS_INIT, WS_INIT_ADJOINT);
}

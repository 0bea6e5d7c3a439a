/* Second copies of arrays, with which they swap storage once a step. No bit of any result changes. */
#include "codegen/ir/lags.h"
#include "codegen/ir/regions.h"
#include "codegen/passes/builder.h"

void ws_add_second_copy(ws_builder *builder, int variable) {
    ws_program *program = builder->program;
    ws_variable copy = program->variables[variable];
    int v = ws_add_variable(builder, copy.name, "_next", WS_STATE, copy.position);
    copy.name = program->variables[v].name;
    copy.field = copy.sampled_before = program->adjoint_of[v] = -1;
    copy.injected = false;
    copy.is_scratch = true;
    copy.partner = variable;
    program->variables[v] = copy;
    program->variables[variable].partner = v;
}

/* Makes a variable's updates in a phase swap, or stop doing so. Gives their number. */
static int set_swaps(ws_program *program, ws_phase phase, int variable, bool swaps) {
    const ws_stage *first = program->stages + program->phases[phase].first;
    int count = 0;
    for (const ws_stage *stage = first; stage < first + program->phases[phase].count; stage++)
        for (ws_update *update = stage->updates; update < stage->updates + stage->count; update++)
            if (update->variable == variable) update->swaps = swaps, count++;
    return count;
}

/* How far a step must trail the one before it, along x and y together. */
static int lag_of_step(ws_program *program, ws_phase phase) {
    int lags[WS_MAX_STAGES][WS_AXES], sum = 0;
    if (!ws_find_lags(program, phase, lags)) return program->graph.failed = true;
    for (int place = 0; place < program->phases[phase].count; place++) sum += lags[place][0] + lags[place][1];
    return sum;
}

/* To weigh a copy of a variable's adjoint, the variable itself stands for it. */
static void try_copy(ws_program *program, ws_phase phase, int forward, bool copies) {
    int adjoint = program->adjoint_of[forward];
    set_swaps(program, phase, adjoint, copies);
    program->variables[adjoint].partner = copies ? forward : -1;
    program->variables[forward].partner = copies ? adjoint : -1;
}

static bool may_copy(ws_program *program, ws_phase phase, int forward) {
    const ws_variable *own = &program->variables[forward];
    if (own->adjoint || own->role != WS_STATE || !own->edges || own->edge_axis == WS_FAST ||
        own->partner >= 0)
        return false;
    int adjoint = program->adjoint_of[forward];
    return adjoint >= 0 && set_swaps(program, phase, adjoint, false) == 1 &&
           set_swaps(program, WS_IMAGING, adjoint, false) == 1;
}

/* A linear adjoint reads the neighbours of the layers' memory. A stage that overwrites it next would have to
 * trail by that reach in the whole box, and a pass would need up to twice the cache. */
void ws_shorten_adjoint_lags(ws_builder *builder) {
    ws_program *program = builder->program;
    ws_phase phase = program->phases[WS_ADJOINT].count ? WS_ADJOINT : WS_IMAGING;
    int count = program->has_linear_adjoint ? program->variable_count : 0;
    bool copies[WS_MAX_VARIABLES];
    for (int v = 0; v < count; v++)
        if ((copies[v] = may_copy(program, phase, v))) try_copy(program, phase, v, true);
    int least = lag_of_step(program, phase);
    for (int v = 0; v < count; v++) {
        if (!copies[v]) continue;
        try_copy(program, phase, v, false);
        if ((copies[v] = lag_of_step(program, phase) > least)) try_copy(program, phase, v, true);
    }
    for (int v = 0; v < count; v++) {
        if (!copies[v]) continue;
        program->variables[v].partner = -1;
        set_swaps(program, WS_IMAGING, program->adjoint_of[v], true);
        ws_add_second_copy(builder, program->adjoint_of[v]);
    }
}

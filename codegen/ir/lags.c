#include "codegen/ir/lags.h"

#include "codegen/ir/layout.h"
#include "codegen/ir/regions.h"

#include <stdlib.h>
#include <string.h>

/* What a stage does with one array's storage, in a step whose time levels start in their own places. */
typedef struct {
    int before[WS_AXES], after[WS_AXES];
    bool writes;
} use;

static int storage_of(const ws_program *program, ws_phase phase, int place, int variable) {
    return ws_has_swapped(program, phase, place, variable) ? program->variables[variable].partner : variable;
}

static void find_uses(ws_program *program, ws_phase phase, int place, use *uses) {
    const ws_stage *stage = &program->stages[program->phases[phase].first + place];
    for (const ws_update *update = stage->updates; update < stage->updates + stage->count; update++) {
        uses[storage_of(program, phase, place, ws_target_of(program, update))].writes = true;
        /* Sources go into the new values. */
        uses[storage_of(program, phase, place + 1, update->variable)].writes = true;
    }
    int count;
    ws_expr *order = ws_order_of_updates(&program->graph, stage->updates, stage->count, &count);
    for (int n = 0; n < count; n++) {
        const ws_node *node = &program->graph.nodes[order[n]];
        if (node->op != WS_LOAD) continue;
        use *own = &uses[storage_of(program, phase, place, node->index)];
        for (int axis = 0; axis < WS_AXES; axis++) {
            own->before[axis] = ws_max(own->before[axis], -node->offset[axis]);
            own->after[axis] = ws_max(own->after[axis], node->offset[axis]);
            /* Round a periodic axis, a stage also ends just before the cells that the next one starts on. */
            if (program->extents[axis].period)
                own->before[axis] = own->after[axis] = ws_max(own->before[axis], own->after[axis]);
        }
    }
    free(order);
}

/* With `is_swapped`, an odd number of steps starts between the two stages. */
static int needed_lag(const ws_program *program, const use *earlier, const use *later, bool is_swapped,
                      int axis) {
    int lag = 0;
    for (int v = 0; v < program->variable_count; v++) {
        int partner = program->variables[v].partner;
        const use *own = &later[is_swapped && partner >= 0 ? partner : v];
        if (earlier[v].writes) lag = ws_max(lag, own->after[axis]);
        if (own->writes) lag = ws_max(lag, earlier[v].before[axis]);
    }
    return lag;
}

bool ws_find_lags(ws_program *program, ws_phase phase, int (*lags)[WS_AXES]) {
    int count = program->phases[phase].count;
    size_t each = (size_t)program->variable_count;
    use *uses = calloc((size_t)count * each + 1, sizeof *uses);
    if (!uses) return false;
    memset(lags, 0, (size_t)count * sizeof *lags);
    for (int place = 0; place < count; place++) find_uses(program, phase, place, uses + (size_t)place * each);
    /* Storage repeats after two steps. What a pair of stages lacks goes just before the later one. */
    for (int distance = 1; distance <= 2 * count; distance++)
        for (int k = 0; k < count * WS_AXES; k++) {
            int first = k / WS_AXES, axis = k % WS_AXES, last = first + distance,
                lack = needed_lag(program, uses + (size_t)first * each, uses + (size_t)(last % count) * each,
                                  last / count % 2, axis);
            for (int place = first; place < last; place++) lack -= lags[place % count][axis];
            lags[(last - 1) % count][axis] += ws_max(lack, 0);
        }
    free(uses);
    return true;
}

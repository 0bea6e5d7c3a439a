/* Finds what the host may leave out of a gradient without changing a bit: the rows of a tape that no wave has
 * reached, and the adjoint's cells that can no longer pass anything to a source. */
#include "codegen/ir/regions.h"
#include "runtime/plan/internal.h"

#include <math.h>

enum { NO_STAGE = -1, NOT_SPARSE = -2 };

/* The place of the one taping stage whose tapes an imaging stage reads. Tapes of zeros must make it the plain
 * stage, so only sums may read them. */
static int writer_of_tapes(ws_program *program, const ws_stage *imaging) {
    ws_span taping = program->phases[WS_TAPING];
    int writer = NO_STAGE;
    for (int place = 0; place < taping.count; place++) {
        const ws_stage *stage = &program->stages[taping.first + place];
        for (const ws_update *tape = stage->updates; tape < stage->updates + stage->count; tape++) {
            if (program->variables[tape->variable].role != WS_TAPE) continue;
            for (const ws_update *own = imaging->updates; own < imaging->updates + imaging->count; own++) {
                if (!ws_reach_of(program, own, 1, tape->variable).any) continue;
                if (!program->variables[own->variable].is_sum || (writer != NO_STAGE && writer != place))
                    return NOT_SPARSE;
                writer = place;
            }
        }
    }
    return writer;
}

/* Only a linear step that keeps a state of 0 has tapes of 0 there. */
static void make_tape_sparse(ws_program *program, ws_descriptor *d, ws_stage_info *stages) {
    ws_span taping = d->phases[WS_TAPING], imaging = d->phases[WS_IMAGING];
    int writers[WS_MAX_STAGES];
    if (!program->is_homogeneous) return;
    for (int place = 0; place < imaging.count; place++)
        if ((writers[place] = writer_of_tapes(program, &program->stages[imaging.first + place])) ==
            NOT_SPARSE)
            return;
    /* Frames start on cache lines. */
    int64_t values = ((int64_t)d->size[0] * d->size[1] + 63) / 64 * 64 / (int64_t)ws_value_size(d);
    for (int place = 0; place < imaging.count; place++) {
        if (writers[place] == NO_STAGE) continue;
        int64_t *own = &stages[taping.first + writers[place]].skipped_rows;
        if (!*own) *own = d->pool_size[WS_POOL_TAPE], d->pool_size[WS_POOL_TAPE] += values;
        stages[imaging.first + place].skipped_rows = *own;
    }
}

/* The furthest that a stage reads, with each axis in units of a whole step's reach along it. */
static double distance_read(ws_program *program, const ws_stage *stage, const int *reach) {
    int count;
    double most = 0;
    ws_expr *order = ws_order_of_updates(&program->graph, stage->updates, stage->count, &count);
    for (int n = 0; n < count; n++) {
        const ws_node *node = &program->graph.nodes[order[n]];
        double distance = 0;
        for (int axis = 0; node->op == WS_LOAD && axis < WS_AXES; axis++)
            distance += abs(node->offset[axis]) / (double)reach[axis];
        most = fmax(most, distance);
    }
    free(order);
    return most;
}

static void find_adjoint_speed(ws_program *program, ws_descriptor *d) {
    ws_span imaging = d->phases[WS_IMAGING];
    int reach[WS_AXES];
    double steps = 0;
    for (int axis = 0; axis < WS_AXES; axis++) reach[axis] = ws_max(ws_phase_reach(d, WS_IMAGING, axis), 1);
    for (int place = 0; place < imaging.count; place++)
        steps += distance_read(program, &program->stages[imaging.first + place], reach);
    for (int axis = 0; axis < WS_AXES; axis++) d->adjoint_speed[axis] = steps * reach[axis];
}

void ws_describe_skipping(ws_program *program, ws_descriptor *descriptor, ws_stage_info *stages) {
    make_tape_sparse(program, descriptor, stages);
    if (program->has_linear_adjoint) find_adjoint_speed(program, descriptor);
}

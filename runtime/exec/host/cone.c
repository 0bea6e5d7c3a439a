/* Near the start of a run, the adjoint matters only where it can still pass values to a source in the steps
 * that are left. The forward field is 0 elsewhere, for the same reason. So the adjoint's last steps leave the
 * cells outside that cone as they are, and no bit of the gradient changes. */
#include "runtime/exec/host/host.h"

#include <limits.h>

/* In steps: stale cells spoil one, a step's tapes lie one ahead, and the two steps start at different stages.
 */
enum { MARGIN = 4 };

static ws_box box_of_points(const ws_points *points) {
    ws_box box = {{INT_MAX, INT_MAX, INT_MAX}, {0}};
    for (const ws_quad *quad = points->quads; quad < points->quads + points->count; quad++)
        for (int axis = 0; axis < WS_AXES; axis++) {
            box.low[axis] = ws_min(box.low[axis], quad->cell[axis]);
            box.high[axis] = ws_max(box.high[axis], quad->cell[axis] + (axis == WS_FAST ? WS_QUAD : 1));
        }
    return box;
}

bool ws_find_cone(const ws_descriptor *d, const ws_points *sources, int step, ws_box *box) {
    if (!(d->adjoint_speed[0] > 0) || !sources->count) return false;
    double steps = 0;
    *box = box_of_points(sources);
    for (int axis = 0; axis < WS_AXES; axis++)
        steps += ws_max(box->low[axis], d->size[axis] - box->high[axis]) / d->adjoint_speed[axis];
    return step + MARGIN < steps;
}

bool ws_narrow_to_cone(const ws_descriptor *d, const ws_box *sources, int step, int *box) {
    double spare = step + MARGIN, needed[WS_AXES];
    for (int axis = 0; axis < WS_AXES; axis++) {
        int gap = ws_max(sources->low[axis] - box[WS_AXES + axis], box[axis] - sources->high[axis]);
        spare -= needed[axis] = d->period[axis] ? 0 : ws_max(gap, 0) / d->adjoint_speed[axis];
    }
    if (spare < 0) return false;
    for (int axis = 0; axis < WS_AXES; axis++) {
        double cells = (spare + needed[axis]) * d->adjoint_speed[axis];
        if (d->period[axis] || cells >= d->size[axis]) continue;
        int unit = axis == WS_FAST ? WS_VECTOR_CELLS : 1, reach = (int)cells + 2;
        box[axis] = ws_max(box[axis], ws_max(sources->low[axis] - reach, 0) / unit * unit);
        box[WS_AXES + axis] = ws_min(box[WS_AXES + axis], ws_round_up(sources->high[axis] + reach, unit));
    }
    return true;
}

/* A taped step skips the rows that no wave has reached, and notes them in its frame. Their tapes would be 0
 * and add nothing to the gradient, so imaging takes the plain adjoint's stage there. */
#include "runtime/exec/host/host.h"

#include <string.h>

static char *row_flags(const ws_descriptor *d, const ws_stage_call *call, int x) {
    return (char *)call->tape + d->stages[call->stage].skipped_rows * (int64_t)ws_value_size(d) +
           (int64_t)x * d->size[1];
}

static void set_flags(const ws_descriptor *d, const ws_stage_call *call, const int *box, bool is_skipped) {
    int rows = box[WS_AXES + 1] - box[1], planes = rows == d->size[1] ? box[WS_AXES] - box[0] : 1;
    for (int x = box[0]; x < box[WS_AXES]; x += planes)
        memset(row_flags(d, call, x) + box[1], is_skipped, (size_t)rows * (size_t)planes);
}

void ws_tape_box(const ws_descriptor *d, const ws_stage_call *call, const int *box, const int *near) {
    bool is_sparse = d->stages[call->stage].skipped_rows,
         has_whole_rows = box[WS_AXES + WS_FAST] - box[WS_FAST] == d->size[WS_FAST];
    int rows[2 * WS_AXES];
    memcpy(rows, box, sizeof rows);
    if (is_sparse && has_whole_rows) {
        set_flags(d, call, box, true);
        if (!near) return;
        for (int axis = 0; axis < WS_FAST; axis++)
            rows[axis] = near[axis], rows[WS_AXES + axis] = near[WS_AXES + axis];
    }
    if (is_sparse) set_flags(d, call, rows, false);
    ws_call_stage(call, call->stage, rows);
}

/* In 2D a plane is one row, so a single search is quicker than comparing them. */
static bool may_have_skipped_rows(const ws_descriptor *d, const ws_stage_call *call, const int *box) {
    size_t count = (size_t)(box[WS_AXES] - box[0]) * (size_t)d->size[1];
    return d->stages[call->stage].skipped_rows &&
           (d->size[1] > 1 || memchr(row_flags(d, call, box[0]), true, count));
}

void ws_image_box(const ws_descriptor *d, const ws_stage_call *call, const int *box) {
    if (!may_have_skipped_rows(d, call, box)) {
        ws_call_stage(call, call->stage, box);
        return;
    }
    int plain = call->stage - d->phases[WS_IMAGING].first + d->phases[WS_ADJOINT].first, part[2 * WS_AXES];
    size_t rows = (size_t)(box[WS_AXES + 1] - box[1]);
    memcpy(part, box, sizeof part);
    for (int *end = part + WS_AXES; part[0] < box[WS_AXES]; part[0] = end[0]) {
        const char *flags = row_flags(d, call, part[0]);
        end[0] = part[0] + 1;
        while (end[0] < box[WS_AXES] && !memcmp(row_flags(d, call, end[0]) + box[1], flags + box[1], rows))
            end[0]++;
        for (part[1] = box[1]; part[1] < box[WS_AXES + 1]; part[1] = end[1]) {
            end[1] = part[1] + 1;
            while (end[1] < box[WS_AXES + 1] && flags[end[1]] == flags[part[1]]) end[1]++;
            ws_call_stage(call, flags[part[1]] ? plain : call->stage, part);
        }
    }
}
